"""Each view in headless Chromium. Screenshots go to the folder in PRAMANA_TEST_SCREENSHOTS, if that is set."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from pramana_cli.web.reports import comparison_page, replay_page
from pramana_replayer.replay.verdicts import Divergence, Replayed, Verdict
from support.browser import chromium
from support.data import data_lines
from support.project import Project
from support.traces import refunds
from support.viewing import MARKUP, Scene, Ui, calls, compared, marked_up, result, said, two_processes

VIEWS = ("", "/conversation", "/timeline", "/agents")
AS_TEXT = MARKUP.partition("\x1b")[0] + "\\x1b[31m"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("site"))
    odd, (triage, billing) = marked_up(), two_processes()
    messages = [said("system", "Be kind."), said("user", "Refund me."), calls(("1", "refund", {"amount": 20}))]
    refund = Scene("support").converse([*messages, result("1", "R-1"), said("assistant", "Refunded.")]).close()
    with project.store() as store:
        store.add(entry for scene in (odd, triage, billing, refund) for entry in scene.entries)
        comparisons = [
            compared(store, [refund.id, triage.id, billing.id]),
            compared(store, [odd.id, refund.id], MARKUP),
        ]
        reports = [project.write(f"{at}.html", comparison_page(one)).as_uri() for at, one in enumerate(comparisons)]
    with Ui(project) as ui:
        yield SimpleNamespace(
            project=project,
            url=ui.url,
            **{name: f"{ui.url}/traces/{s.id}" for name, s in {"refund": refund, "triage": triage, "odd": odd}.items()},
            comparisons=[f"{ui.url}/comparisons/{one.heading.id}" for one in comparisons],
            reports=reports,
        )


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, site):
    """No page may load anything besides itself, or cause an error in the console."""
    with browser.new_context() as context:
        opened, faults = context.new_page(), []
        opened.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        opened.on("console", lambda message: faults.append(message.text))
        opened.on("pageerror", lambda error: faults.append(error))
        yield opened
    assert faults == []


def test_from_an_otel_trace_id_to_the_decision_by_keyboard_alone(site, page):
    otel_id = site.project.trace(site.refund.rpartition("/")[2]).open.otel_trace_id
    page.goto(site.url + "/")
    page.keyboard.press("/")
    page.keyboard.type(otel_id + "\n")
    page.wait_for_url(site.refund)
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("details[open] summary")).to_contain_text("agent.py:10 in handle()")
    expect(page.locator("details[open] pre")).to_have_text(['{ "amount": 20 }', "R-1"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.wait_for_url(site.refund + "/steps/2")
    for key, view in zip("1234", VIEWS, strict=True):
        page.keyboard.press(key)
        page.wait_for_url(site.refund + view)
    page.keyboard.press("t")
    page.wait_for_url(site.url + "/")
    page.keyboard.press("j")
    expect(page.locator("tbody a").first).to_be_focused()


def test_the_form_narrows_the_list_and_typing_is_no_shortcut(site, page):
    page.goto(site.url + "/")
    expect(page.locator("tbody tr")).to_have_count(4)
    page.get_by_label("Tool").press_sequentially("close_ticket\n")
    expect(page.locator("tbody .name")).to_have_text(["triage.py"])


def test_keys_turn_the_pages_of_a_long_trace(project, page):
    scene = refunds(250)
    with project.store() as store:
        store.add(scene.entries)
    with Ui(project) as ui:
        page.goto(f"{ui.url}/traces/{scene.id}")
        for key, number, shown in (("n", 2, "201 to 250 of 250"), ("p", 1, "1 to 200 of 250")):
            page.keyboard.press(key)
            page.wait_for_url(f"**page={number}")
            expect(page.locator(".pager")).to_contain_text(shown)


def test_the_conversation_has_each_turn_once_with_the_result_inline(site, page):
    page.goto(site.refund + "/conversation")
    expect(page.locator(".turn")).to_contain_text(["Be kind.", "Refund me.", "R-1", "Refunded."])
    expect(page.locator(".turn")).to_have_count(4)
    expect(page.locator(".by-call .preview")).to_have_text(["inamount=20", "outR-1"])


def test_the_timeline_has_a_row_for_each_lane_and_a_bar_opens_its_step(site, page):
    page.goto(site.triage + "/timeline")
    expect(page.locator(".lane .name")).to_contain_text(["triage", "billing"])
    first, last = (page.get_by_role("link", name=name).bounding_box() for name in ("classify", "close_ticket"))
    assert (first["y"], first["x"] + first["width"] < last["x"]) == (last["y"], True)
    page.get_by_role("link", name="refund").click()
    expect(page.locator("details[open] summary:focus")).to_contain_text("refund")


def test_arrows_run_from_one_lifeline_to_the_other(site, page):
    page.goto(site.triage + "/agents")
    expect(page.locator(".party")).to_have_text(["triage", "billing"])
    lifelines = [box["x"] + box["width"] / 2 for box in (one.bounding_box() for one in page.locator(".party").all())]
    for way, words in ((".rightward", "A-17"), (".leftward", "refunded")):
        expect(page.locator(way)).to_contain_text(words)
        box = page.locator(way).bounding_box()
        assert [box["x"], box["x"] + box["width"]] == pytest.approx(lifelines, abs=1)


@pytest.mark.parametrize("kind", ["comparisons", "reports"])
def test_a_comparison_served_or_as_a_report(site, page, kind):
    page.goto(getattr(site, kind)[0])
    counts = dict(tile.split()[1::-1] for tile in page.locator(".count").all_inner_texts())
    assert len(counts) == 9
    assert {name: n for name, n in counts.items() if n != "0"} == {
        "behavioural": "2",
        "halted": "2",
        "unstable": "1",
        "cosmetic": "1",
    }
    group = page.locator(".group").first
    expect(group.locator("h3").first).to_contain_text("2 of 3 traces")
    finding = group.locator(".finding").first
    expect(finding.locator("mark")).to_have_text([".amount", "20", "2000"])
    old, new = (finding.locator(side).bounding_box() for side in (".old", ".new"))
    assert (old["y"], old["x"] < new["x"]) == (new["y"], True)
    expect(finding.locator(".control")).to_contain_text("control: confirmed")
    expect(finding.locator(".steps")).to_be_hidden()
    finding.get_by_text("1 consequence").click()
    expect(finding.locator(".steps")).to_be_visible()
    expect(page.locator("#prose mark")).to_have_text(["is on its way", "has been sent"])
    expect(page.locator("#cost tbody tr")).to_have_text(["Recorded 33,000150", "Now 33,300210", "Control 33,000153"])
    expect(page.locator("#scope")).to_contain_text("refund.note")
    if kind == "reports":
        assert page.locator("a:not([href^='#'])").count() == 0
        finding.get_by_role("link").click()
        expect(page.locator("details:target .finding")).to_be_visible()


def test_a_replay_report_puts_the_worst_first_and_keeps_markup_as_text(site, page):
    changed = Divergence("", "agent.py:41 in handle()", "tool refund", "amount", 20, 2000)
    odd = Divergence(MARKUP, MARKUP, MARKUP), Divergence("", MARKUP, MARKUP, MARKUP, MARKUP, {MARKUP: 1})
    results = [
        Replayed("a" * 32, Verdict.EXACT, "fine"),
        Replayed("b" * 32, Verdict.INCOMPLETE, MARKUP, odd, (MARKUP,), (MARKUP,), blocked=(MARKUP,), output=MARKUP),
        Replayed("c" * 32, Verdict.DIVERGED, "checkout", (changed,), network_block="seccomp"),
    ]
    page.goto(site.project.write("replay.html", replay_page(results)).as_uri())
    expect(page.locator(".group .badge")).to_have_text(["diverged", "incomplete", "exact"])
    expect(page.locator(".count strong")).to_have_text(["1", "1", "0", "1"])
    expect(page.locator(".group").first.locator("mark")).to_have_text(["amount", "20", "2000"])
    expect(page.locator(".group").first).to_contain_text("network blocked by seccomp")
    expect(page.locator(".group").nth(1)).to_contain_text(AS_TEXT)
    assert page.locator("b, .stray").count() == 0


def test_markup_markdown_and_escapes_stay_text(site, page):
    compared_trace = f"{site.comparisons[1]}/{site.odd.rpartition('/')[2]}"
    traces = [site.odd + view for view in (*VIEWS, "/steps/1", "/steps/2")]
    for url in (site.url + "/", *traces, site.comparisons[1], compared_trace, site.reports[1]):
        page.goto(url)
        text = page.locator("main").text_content()
        assert AS_TEXT in text
        assert not set(text) & set("\x1b\x07\r\u202e")
        assert page.locator("b, .stray").count() == 0


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_real_conversations_fit_the_window_in_light_and_dark(site, page, scheme, width):
    longest = max(data_lines("conversations/airline.jsonl"), key=lambda line: len(line["messages"]))
    scene = Scene("airline", started=10**18).converse(longest["messages"]).close()
    project = Project(site.project.path / scheme)
    with project.store() as store:
        store.add(scene.entries)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    with Ui(project) as ui:
        real = [f"{ui.url}/traces/{scene.id}{view}" for view in VIEWS]
        for number, url in enumerate([*real, site.url + "/", site.triage + "/agents", site.odd, site.comparisons[0]]):
            page.goto(url)
            if folder := os.environ.get("PRAMANA_TEST_SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"{scheme}-{number}.png")
            page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == width, url
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].partition(",")[0])
    assert (red < 128) == (scheme == "dark")
