"""`pramana ui` over HTTP: its guard, its search and its errors, on both stores."""

import re
import socket
from urllib.parse import quote, urlsplit

import pytest

from pramana_exporter.store import open_store
from pramana_exporter.store.erasure import erase
from support.project import Project
from support.viewing import Scene, Ui, calls, compared, result, said

DAY = 86_400 * 10**9
NEW_YEAR = 1_798_761_600 * 10**9  # 2027-01-01, UTC


def listed(response):
    return re.findall(r'/traces/(\w{32})" data-row', response.text)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("empty"))
    with Ui(project) as ui:
        yield ui
    assert not (project.path / ".pramana").exists()
    assert (ui.process.returncode, len(ui.output().splitlines())) == (0, 2)


def test_it_listens_on_loopback_only_and_wants_its_token(empty):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}", empty.url)
    token = urlsplit(empty.url).path
    for path in ("/", "/comparisons", token[:-1] + "/", token + "0/", "/%C3%A9/", f"/?token={token[1:]}"):
        refused = empty.get(path, token=False)
        assert (refused.status, token in refused.text) == (403, False)
    assert empty.get().status == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9000", 200), ("[::1]:80", 200), ("example.com", 400), ("127.0.0.1.example.com", 400), ("", 400)],
)
def test_the_host_header_must_name_loopback(empty, host, status):
    assert empty.get(headers={"Host": host}).status == status


def test_it_only_reads_and_its_pages_are_not_kept_or_referred_from(empty):
    assert [empty.get(method=method).status for method in ("POST", "PUT", "DELETE")] == [405] * 3
    headers = empty.get().headers
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "default-src 'none'" in headers["content-security-policy"]


def test_an_empty_store_says_how_to_begin(empty):
    assert "pramana record -- python agent.py" in empty.get().text
    assert "pramana model-diff" in empty.get("/comparisons").text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/traces/abc123", 404, "No trace in this store has the id or OTel trace id abc123"),
        ("/traces/%00%3Cb%3E/timeline", 404, "is not a trace id"),
        ("/comparisons/abc123", 404, "No comparison in this store has the id abc123"),
        ("/elsewhere", 404, "no such page"),
        ("/?id=abc123", 404, "No trace matches"),
        ("/?id=hello", 400, "is not a trace id"),
        ("/?since=01/02/2027", 400, "could be day-month or month-day"),
        ("/?page=0", 400, "is not a page number"),
        ("/comparisons?page=" + "9" * 30, 400, "is not a page number"),
    ],
)
def test_mistakes_get_a_clear_page(empty, path, status, words):
    response = empty.get(path)
    assert (response.status, words in response.text) == (status, True)


def test_a_port_that_is_taken_is_a_usage_error(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in project.pramana("ui", "--port", port, expect=2).stderr


def test_search_paging_and_erasure_on_each_store(project, location):
    otel_id, shared_id = "00ab" * 8, "cd" * 16
    old = Scene("Café", NEW_YEAR - DAY, otel_trace_id=otel_id).ask(
        [said("user", "secret")], said("assistant", "hi"), "o3"
    )
    many = [Scene("handle", NEW_YEAR + n * 10**9, otel_trace_id=shared_id).tool("refund", {}, n) for n in range(60)]
    newest_first = [scene.id for scene in reversed([old, *many])]
    project.env["TZ"] = "UTC"
    with Ui(project, location) as ui, open_store(location, create=True) as store:
        store.add(entry for scene in (old, *many) for entry in scene.close().entries)
        assert listed(ui.get()) + listed(ui.get("/?page=2")) == newest_first
        for query in ("name=" + quote(" CAFÉ "), "model=O3", "until=2026-12-31", "name=caf&since=2026-12-31"):
            assert listed(ui.get(f"/?{query}")) == [old.id]
        for query in ("tool=refund", "since=2027-01-01", f"id={shared_id}"):
            assert f'href="?{query}&amp;page=2"' in ui.get(f"/?{query}").text
            assert listed(ui.get(f"/?{query}&page=2")) == newest_first[50:60]
        assert listed(ui.get("/?tool=refund&model=o3")) == []
        for typed in (old.id[:10].upper(), otel_id, otel_id.lstrip("0"), f" 00-{otel_id}-{'1' * 16}-01 "):
            assert ui.get(f"/?id={quote(typed)}").headers["location"].endswith(f"/traces/{old.id}")
        assert ui.get(f"/traces/{shared_id}").headers["location"].endswith(f"/?id={shared_id}")
        assert ui.get(f"/traces/{old.id}/steps/2").status == 404

        comparison = "/comparisons/" + compared(store, [old.id], "secret").heading.id
        pages = [f"/traces/{old.id}{view}" for view in ("", "/conversation", "/steps/1")] + [f"{comparison}/{old.id}"]
        assert all("secret" in ui.get(page).text for page in pages)
        erase(store, [old.id], project.path / "spool")
        for response in map(ui.get, pages):
            assert (response.status, "secret" in response.text, ">erased<" in response.text) == (200, False, True)


def test_a_long_trace_is_paged_without_losing_or_repeating_anything(project):
    messages = [said("user", "Count.")]
    for number in range(130):
        messages += [calls(("1", "count", {"n": number})), result("1", f"counted {number}.")]
    scene = Scene().converse([*messages, said("assistant", "Done.")]).close()
    with project.store() as store:
        store.add(scene.entries)
    with Ui(project) as ui:
        decisions = "".join(ui.get(f"/traces/{scene.id}?page={page}").text for page in (1, 2))
        assert re.findall(r'id="s-\w+-(\d+)"', decisions) == [str(number) for number in range(1, 262)]
        assert f'id="s-{scene.id}-261"' in ui.get(f"/traces/{scene.id}?at={scene.id}:261").text
        conversation = "".join(ui.get(f"/traces/{scene.id}/conversation?page={page}").text for page in (1, 2))
        assert re.findall(r"<pre>counted (\d+)\.</pre>", conversation) == [str(number) for number in range(130)]
        assert conversation.count("Count.") == 1
