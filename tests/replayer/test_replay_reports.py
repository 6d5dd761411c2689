import json
from xml.etree import ElementTree

from pramana_cli.reports import files, replay_files
from pramana_replayer.replay.results import Results
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict

HOSTILE = "```\n@everyone <script>x</script> \x1b[2J\x00\uffff ]]>"


def written(tmp_path, replays, **options):
    paths = [tmp_path / "new folder" / f"réport{extension}" for extension in (".JSON", ".xml", ".md", ".html")]
    with Results(len(replays), **options) as results:
        for place, replayed in reversed(list(enumerate(replays))):
            results.add(place, replayed)
        files.write(paths, replay_files.FORMATS, results)
    texts = [path.read_text(encoding="utf-8") for path in paths]
    return json.loads(texts[0]), ElementTree.fromstring(texts[1]), *texts[2:]


def diverged(number, new=2000):
    divergence = Divergence("it differs", "agent.py:41 in handle()", "tool refund", f"items[{number}].amount", 20, new)
    return Replayed(f"{number:032x}", Verdict.DIVERGED, "handle", (divergence,))


ALL = [
    Replayed("a" * 32, Verdict.EXACT, "handle"),
    Replayed("b" * 32, Verdict.EQUIVALENT, "handle", drifts=("a call moved",)),
    Replayed("c" * 32, Verdict.INCOMPLETE, "handle", (Divergence("the trace has a gap"),)),
    diverged(1),
    diverged(2),
]


def test_every_format_has_the_verdicts_in_the_corpus_order(tmp_path):
    data, junit, markdown, page = written(tmp_path, ALL)
    assert [trace["verdict"] for trace in data["traces"]] == [replayed.verdict for replayed in ALL]
    assert data["counts"] == {"exact": 1, "equivalent": 1, "diverged": 2, "incomplete": 1}
    assert [junit.get(key) for key in ("tests", "failures", "errors")] == ["5", "2", "1"]
    assert "items[1].amount: recorded 20, now 2000" in junit.find(".//failure").text
    assert markdown.startswith("## Pramana replay: 5 traces: 1 exact, 1 equivalent, 2 diverged, 1 incomplete\n")
    assert "- 2 at `agent.py:41 in handle(), tool refund: items[].amount`" in markdown
    assert "items[2].amount" in page


def test_strict_makes_an_equivalent_trace_a_junit_failure(tmp_path):
    assert written(tmp_path, ALL, strict=True)[1].get("failures") == "3"


def test_recorded_text_stays_text(tmp_path):
    hostile = Replayed("d" * 32, Verdict.DIVERGED, HOSTILE, (Divergence(HOSTILE, HOSTILE, HOSTILE),), output=HOSTILE)
    data, junit, markdown, page = written(tmp_path, [hostile])
    assert data["traces"][0]["name"] == HOSTILE
    assert "<script>x</script>" in junit.find(".//failure").text
    assert "\x1b" not in markdown
    assert [line for line in markdown.splitlines() if line.startswith("`")] == ["````text", "````"]
    assert "- 1 at ```` ```" in markdown
    assert "<script>x" not in page


def test_markdown_fits_a_pull_request_and_says_what_it_left_out(tmp_path):
    markdown = written(tmp_path, [diverged(number, "long " * 100) for number in range(300)])[2]
    assert len(markdown) < 65_536
    assert f"{300 - markdown.count('```text')} more did not fit" in markdown
