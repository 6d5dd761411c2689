"""The spool keeps every whole entry until it is delivered, and says so when it cannot."""

import os
import shutil

import pytest

from pramana_exporter import spool as spool_module
from pramana_exporter.spool import LOCAL, Spool, backlog, blank, catch_up, deliver_left_behind
from pramana_proto.errors import FormatTooNewError

ENTRIES = [b"first", b"second" * 50, b"third"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


def written(folder, entries=ENTRIES, *, ended=True, **options):
    spool = Spool(folder, **options)
    for entry in entries:
        spool.append(entry)
    if ended:
        for file in spool.files:
            file.close()
    return spool


def left_behind(folder, *suffix):
    delivered = []
    deliver_left_behind(folder, delivered.extend, *suffix)
    return delivered


def test_a_file_cut_off_anywhere_gives_its_whole_entries(folder):
    path = written(folder).files[0].path
    whole, seen = path.read_bytes(), []
    for size in range(1, len(whole) + 1):
        path.write_bytes(whole[:size])
        seen.append(len(delivered := left_behind(folder)))
        assert delivered == ENTRIES[: seen[-1]]
        assert not path.exists()
    assert seen == sorted(seen) and seen[-2:] == [2, 3]


def test_a_rotted_entry_does_not_take_its_neighbours(folder):
    path = written(folder).files[0].path
    path.write_bytes(path.read_bytes().replace(b"second", b"sec0nd", 1))
    assert left_behind(folder) == [b"first", b"third"]


def test_a_running_process_keeps_its_file_but_readers_see_it(folder):
    spool, seen = written(folder, ended=False), []
    assert left_behind(folder) == []
    catch_up(folder, seen.extend)
    spool.files[0].close()
    assert seen == left_behind(folder) == ENTRIES


def test_a_failed_delivery_keeps_the_file(folder):
    written(folder)
    with pytest.raises(ZeroDivisionError):
        deliver_left_behind(folder, lambda entries: 1 / 0)
    assert left_behind(folder) == ENTRIES


def test_what_was_meant_for_an_endpoint_does_not_drift_into_a_local_store(folder):
    written(folder, remote=True)
    assert (left_behind(folder, LOCAL), left_behind(folder)) == ([], ENTRIES)


def test_a_newer_format_is_refused_and_kept(folder):
    path = written(folder).files[0].path
    path.write_bytes(path.read_bytes().replace(b"spool 1", b"spool 2"))
    with pytest.raises(FormatTooNewError, match="upgrade"):
        left_behind(folder)
    assert path.exists()


def test_it_is_private(folder):
    file = written(folder).files[0].path
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_long_outage_holds_few_descriptors(folder, monkeypatch):
    monkeypatch.setattr(spool_module, "FILE_SIZE", 20)
    entries, before, delivered = [b"%d" % n for n in range(200)], len(os.listdir("/dev/fd")), []
    spool = written(folder, entries, ended=False)
    assert len(spool.files) == 200 and len(os.listdir("/dev/fd")) - before < 12
    for file in spool.files:
        file.deliver(delivered.extend)
        file.remove()
    assert (delivered, backlog(folder)) == (entries, 0)


def test_removing_the_folder_loses_nothing_that_a_running_process_wrote(folder):
    [file], delivered = written(folder, ended=False).files, []
    shutil.rmtree(folder)
    file.deliver(delivered.extend)
    file.remove()
    assert delivered == ENTRIES


def test_blanking_reaches_the_file_of_a_running_process(folder):
    spool = written(folder, ended=False)
    blank(folder, lambda entries: [b"second" in entry for entry in entries])
    spool.append(b"fourth")
    spool.files[0].close()
    assert b"second" not in spool.files[0].path.read_bytes()
    assert left_behind(folder) == [b"first", b"third", b"fourth"]
