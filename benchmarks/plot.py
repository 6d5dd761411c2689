"""The plot of docs/performance.md: what each recorder costs in CPU time and on disk, as bars."""

_WIDTH, _HEIGHT, _ROW, _NAMES, _BAR = 400, 185, 20, 110, 210


def plot(recording):
    panels = [
        (f"{title}, {turns} turns", recording[figure][f"model call, {turns} turns"], unit, size)
        for title, figure, unit, size in (
            ("Added CPU per model call", "added_cpu_us", "µs", 1),
            ("Disk per conversation", "disk_bytes", "KB", 1000),
        )
        for turns in (20, 200)
    ]
    body = "\n".join(_panel(place, *panel) for place, panel in enumerate(panels))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{2 * _WIDTH}" height="{2 * _HEIGHT}" '
        'font-family="sans-serif" font-size="12" fill="#222">\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n{body}\n</svg>\n'
    )


def _panel(place, title, figures, unit, size):
    bars = sorted((value / size, name) for name, value in figures.items() if name != "bare")
    parts = [f'<g transform="translate({place % 2 * _WIDTH} {place // 2 * _HEIGHT})">']
    parts.append(f'<text x="10" y="22" font-weight="bold">{title}</text>')
    for row, (value, name) in enumerate(bars):
        top, length = 34 + row * _ROW, max(_BAR * value / bars[-1][0], 1)
        colour = "#1f6feb" if name.startswith("Pramana") else "#adb5bd"
        parts += (
            f'<text x="{_NAMES - 6}" y="{top + 11}" text-anchor="end">{name}</text>',
            f'<rect x="{_NAMES}" y="{top}" width="{length:.0f}" height="14" fill="{colour}"/>',
            f'<text x="{_NAMES + length + 5:.0f}" y="{top + 11}">{value:,.0f} {unit}</text>',
        )
    return "\n".join([*parts, "</g>"])
