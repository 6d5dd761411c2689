"""A replay's reports as files."""

from collections.abc import Iterator

from pramana_cli.reports import markup, replay_report
from pramana_cli.reports.files import Formats
from pramana_proto.text import one_line
from pramana_replayer.replay.results import Results, cause
from pramana_replayer.replay.verdicts import Replayed, Verdict

_MOST_CAUSES = 20


def _json(results: Results) -> Iterator[str]:
    head = {"selected": results.selected, "not_run": results.not_run, "counts": dict(results.counts)}
    return markup.json_document(head, results)


def _junit(results: Results) -> Iterator[str]:
    def kind(replayed: Replayed) -> str:
        return ("error" if replayed.verdict is Verdict.INCOMPLETE else "failure") * results.fails(replayed)

    def case(replayed: Replayed) -> markup.Case:
        lines, message = replay_report.lines(replayed), f"{replayed.verdict}: {cause(replayed)}"
        output = replay_report.output_lines(replayed) if kind(replayed) else lines
        return markup.Case(replayed.id, replayed.name, kind(replayed), message, lines, output, replayed.seconds)

    return markup.junit_document("pramana replay", list(map(kind, results)), map(case, results), results.not_run)


def _markdown(results: Results) -> Iterator[str]:
    head = f"## Pramana replay: {replay_report.headline(results)}\n"
    if causes := results.causes.most_common(_MOST_CAUSES):
        head += "\n" + "".join(f"- {count:,} at {markup.code(one_line(text, 300))}\n" for text, count in causes)
    if unchecked := replay_report.unchecked(results)[:_MOST_CAUSES]:
        head += "\n" + markup.fenced(unchecked)
    worst_first = filter(results.counts.get, (Verdict.DIVERGED, Verdict.INCOMPLETE, Verdict.EQUIVALENT))
    shown = (replayed for verdict in worst_first for replayed in results if replayed.verdict is verdict)
    return markup.markdown_comment(head, ("\n" + markup.fenced(replay_report.lines(replayed)) for replayed in shown))


def _html(results: Results) -> Iterator[str]:
    from pramana_cli.web.reports import replay_page

    yield replay_page(list(results), results.not_run)


FORMATS: Formats[Results] = {".json": _json, ".xml": _junit, ".md": _markdown, ".html": _html}
