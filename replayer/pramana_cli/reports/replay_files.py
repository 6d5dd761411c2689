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
    yield head
    room, left_out = markup.COMMENT_ROOM - len(head), 0
    for verdict in (Verdict.DIVERGED, Verdict.INCOMPLETE, Verdict.EQUIVALENT):
        for replayed in results if results.counts[verdict] else ():
            if replayed.verdict is verdict:
                piece = "\n" + markup.fenced(replay_report.lines(replayed))
                if len(piece) > room:
                    left_out += 1
                else:
                    room -= len(piece)
                    yield piece
    if left_out:
        yield f"\n{left_out} more did not fit here: see the JSON or HTML report.\n"


def _html(results: Results) -> Iterator[str]:
    from pramana_cli.web.reports import replay_page

    yield replay_page(list(results), results.not_run)


FORMATS: Formats[Results] = {".json": _json, ".xml": _junit, ".md": _markdown, ".html": _html}
