"""The figures of each part as Markdown tables, and each target with whether it is met."""

OURS = "Pramana"
VERIFIER = "pramana-verify 0.0.8"


def number(value):
    if isinstance(value, str):
        return value
    return (
        f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:.{2 if abs(value) < 10 else 1}f}"
    )


def table(head, rows):
    lines = [head, ["---"] * len(head), *([number(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def grid(corner, figures):
    """A row for each outer key, and a column for each inner one."""
    columns = list(dict.fromkeys(column for row in figures.values() for column in row))
    return table([corner, *columns], [[name, *(row.get(c, "") for c in columns)] for name, row in figures.items()])


def beside(line, unit, figures, times):
    """A line whose target is to be so many times below the best peer."""
    best, peer = min((value, name) for name, value in figures.items() if name != "bare" and OURS not in name)
    ours = figures[OURS]
    ratio = best / ours if ours > 0 else float("nan")  # within the noise, which meets no target
    return (
        line,
        f"{number(ours)} {unit}",
        f"{number(best)} {unit}, {peer}",
        f"{ratio:.1f}x",
        f"{times}x",
        ratio >= times,
    )


def under(line, unit, ours, limit):
    return line, f"{number(ours)} {unit}", "", "", f"under {limit} {unit}", ours < limit


def recording_targets(figures):
    for case, added in figures["added_cpu_us"].items():
        if case == "a library's read":
            yield under("Added CPU: a clock read that is no part of a run", "µs", added[OURS], 1)
        elif "pramana-sdk" in added:
            yield beside(f"Added CPU: {case}", "µs", added, 2 if "turns" in case else 3 if "tool" in case else 50)
    for turns, times in ((20, 10), (200, 50)):
        disk = figures["disk_bytes"][f"model call, {turns} turns"]
        yield beside(f"Disk: {turns} turns", "KB", {name: size / 1000 for name, size in disk.items()}, times)


def pacing_targets(figures):
    yield beside("Added CPU: model calls 1.1 s apart, 20 turns", "µs", figures["added_cpu_us"], 2)


def growth_targets(figures):
    disk = figures["disk_bytes_per_turn"]
    yield under("Disk for a turn: at 2,000 turns over 200", "times", disk["2000 turns"] / disk["200 turns"], 1.1)
    for case, megabytes in figures["resident_megabytes"].items():
        yield under(
            f"Peak memory, second half of a million decisions over the first: {case}",
            "MB",
            max(megabytes[5:]) - max(megabytes[:5]),
            5,
        )


def corpus_targets(figures):
    for case, times in (("20 turns", 10), ("200 turns", 2)):
        ms = figures[case]["cpu_ms_per_trace"]
        peers = {name: value for name, value in ms.items() if not name.startswith("pramana")}
        yield beside(f"Corpus replay, a trace: {case}", "ms", peers | {OURS: ms["pramana"]}, times)


def replay_calls_targets(figures):
    for case, times in figures.items():
        yield under(f"Replayed call over the bare SDK: {case}", "%", times["percent_more"], 10)


def verification_targets(figures):
    for what in ("record", "step"):
        us = {OURS: figures["ours"], VERIFIER: figures[VERIFIER]}
        us = {name: 1e6 / one[f"{what}s_per_second"] for name, one in us.items()}
        yield beside(f"Verification, a {what}", "µs", us, 3)
    growth = figures["ours, a million steps"]["peak_megabytes"] - figures["ours"]["peak_megabytes"]
    yield under("Verifier's memory growth, 100,000 steps to a million", "MB", growth, 5)


def startup_targets(figures):
    yield under("Start-up added by `opentelemetry-instrument`", "ms", figures["added"], 100)
    yield under("`pramana --help`", "ms", figures["pramana --help"], 150)


TARGETS = {
    "recording": recording_targets,
    "pacing": pacing_targets,
    "growth": growth_targets,
    "corpus": corpus_targets,
    "replay_calls": replay_calls_targets,
    "verification": verification_targets,
    "startup": startup_targets,
}


def _commands(figures):
    """Each cell is the CPU seconds at the usual size and at ten times that, then the peak memory of the larger."""
    rows = {}
    for column, sizes in figures.items():
        usual, large = sizes.values()
        for command, (seconds, megabytes, _) in large.items():
            rows.setdefault(command, {})[column] = f"{usual[command][0]:.1f}, {seconds:.1f} s; {megabytes:.0f} MB"
    return rows


def _turned(figures):
    columns = dict.fromkeys(column for row in figures.values() for column in row)
    return {column: {name: row[column] for name, row in figures.items() if column in row} for column in columns}


def _pairs(head, figures):
    return table(head, figures.items())


def _receiver(figures):
    names = ("steps_per_second", "peak_mb", "sent_bytes_per_step", "stored_bytes_per_step")
    rows = [
        [case, *map(one.get, names), ", ".join(f"{name} {us}" for name, us in one["cpu_us_per_step"].items())]
        for case, one in figures.items()
        if case != "fleet"
    ]
    return table(["Case", "Steps a second", "Peak MB", "Bytes sent", "Bytes stored", "CPU µs"], rows)


def _fleet(figures):
    rows = {
        name.replace("_", " "): ", ".join(f"{k} {v}" for k, v in value.items()) if isinstance(value, dict) else value
        for name, value in figures.get("fleet", {}).items()
    }
    return _pairs(["For 100 million steps a day", ""], rows)


def _runs(figures, *, every_command):
    return _commands(
        {case: sizes for case, sizes in figures.items() if ("export" in next(iter(sizes.values()))) == every_command}
    )


def _verifier(figures):
    rows = {name.replace("ours", OURS): one for name, one in figures.items() if name != "times the peer"}
    return grid("", {name: {key.replace("_", " "): value for key, value in one.items()} for name, one in rows.items()})


# Each table's part, and how to make it from that part's figures.
TABLES = {
    "added CPU": ("recording", lambda f: grid("µs a call", f["added_cpu_us"])),
    "disk": (
        "recording",
        lambda f: grid(
            "KB a run",
            {c: {n: v / 1000 for n, v in row.items()} for c, row in f["disk_bytes"].items() if "async" not in c},
        ),
    ),
    "pacing": (
        "pacing",
        lambda f: _pairs(
            ["Recorder", "µs a call"],
            f["added_cpu_us"] | {"Pramana, with `flush()` after each call and no pause": f["flushed_each_step_us"]},
        ),
    ),
    "disk growth": ("growth", lambda f: grid("", {"Bytes a turn": f["disk_bytes_per_turn"]})),
    "memory": (
        "growth",
        lambda f: grid(
            "Resident MB after",
            {
                c: {f"{n}00,000" if n < 10 else "1,000,000": mb[n - 1] for n in (1, 2, 5, 10)}
                for c, mb in f["resident_megabytes"].items()
            },
        ),
    ),
    "requests": ("requests_served", lambda f: _pairs(["Request", "Added µs"], f)),
    "start-up": ("startup", lambda f: _pairs(["Command", "CPU ms"], f)),
    "corpus": (
        "corpus",
        lambda f: grid("CPU ms a trace", {f"{o['traces']} traces of {c}": o["cpu_ms_per_trace"] for c, o in f.items()}),
    ),
    "replayed calls": (
        "replay_calls",
        lambda f: table(["µs a call", "Bare", "Replayed", "% more"], [[c, *o.values()] for c, o in f.items()]),
    ),
    "model-diff": ("model_diff", lambda f: _pairs(["CPU time", ""], f)),
    "verification": ("verification", _verifier),
    "large stores": ("large_stores", lambda f: grid("10,000 and 100,000 traces", _commands(f))),
    "large runs": ("large_runs", lambda f: grid("", _runs(f, every_command=True))),
    "other shapes": ("large_runs", lambda f: grid("", _runs(f, every_command=False))),
    "views": (
        "views",
        lambda f: grid("ms", _turned({s: {p: t["ms"] for p, t in pages.items()} for s, pages in f.items()})),
    ),
    "receiver": ("receiver", _receiver),
    "fleet": ("receiver", _fleet),
}


def tables(figures):
    lines = [line for part, targets in TARGETS.items() if part in figures for line in targets(figures[part])]
    head = ["Line", OURS, "Best peer", "Better by", "Target", "Met"]
    made = {name: make(figures[part]) for name, (part, make) in TABLES.items() if part in figures}
    return made | {"targets": table(head, [[*cells, "yes" if met else "**no**"] for *cells, met in lines])}
