"""What becomes of a file after it was read: `after_read`, `on_change` and `forget_after`."""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import KILLED, copy_pipeline, crash_points
from test_files_source import ONLY_EVENTS, UNPRIVILEGED, await_id, ids, put, start_watching, to_console

ARCHIVE = {"archive": "done"}
ACROSS_FILESYSTEMS = {"after_read_copied", "after_read_original_removed"}
POINTS = [name for name in crash_points("connectors/files") if name.startswith("after_read_")]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def output_ids(ws):
    return sorted(row["id"] for row in ws.output())


def files_seen(ws):
    return int(ws.weir("inspect", "--state-dir", "state", "pipeline.yaml").stdout.split("files seen: ")[1].split()[0])


@pytest.fixture
def other_disk(ws):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        assert os.stat(folder).st_dev != ws.path.stat().st_dev
        yield Path(folder)


def test_a_deleted_file_is_forgotten_so_its_name_can_come_again(ws):
    to_console(ws, after_read="delete", **ONLY_EVENTS)
    daemon = start_watching(ws)
    for value in (1, 2, 3):
        put(ws, "same", value)
        await_id(daemon, value)
        daemon.wait_until(lambda: not os.listdir(ws / "in"))
    assert ids(daemon.stop()) == [0, 1, 2, 3]
    assert ws.rejects() == []
    assert files_seen(ws) == 0


def test_an_archive_keeps_subfolders_and_replaces_nothing(ws):
    to_console(ws, after_read={"archive": "in/_done"}, recursive=True)
    for value in range(4):
        put(ws, "sub/a", value)
        assert ids(ws.run()) == [value]
    names = ["a", "a.1", "a.2", "a.3"]
    assert files_in(ws / "in") == {f"_done/sub/{name}": f'{{"id": {n}}}\n' for n, name in enumerate(names)}


def test_delete_leaves_what_is_in_neither_rows_nor_rejects(ws):
    to_console(ws, after_read="delete", max_record_size=20)
    ws.write("in/bad-line", '{"id": 1}\nbad\n')
    ws.write("in/long-line", "x" * 5000 + "\n")
    ws.write("in/binary", b"PK\x03\x04" + bytes(100))
    ws.write("in/empty", "")
    ws.write("in/cut.gz", gzip.compress(b'{"id": 2}\n')[:15])
    result = ws.run()
    assert ids(result) == [1]
    assert sorted(os.listdir(ws / "in")) == ["binary", "cut.gz", "empty", "long-line"]
    assert "in/long-line is not deleted" in result.log


@pytest.mark.parametrize("how", ["appended", "replaced"])
def test_a_file_that_changed_before_its_release_stays(ws, how):
    ws.pipeline(copy_pipeline(source={"after_read": "delete"}))
    path = put(ws, "a", 1)
    ws.run(crash_at="batch_published:2", status=KILLED)
    if how == "replaced":
        put(ws, "a", 2)
    else:
        path.write_text('{"id": 1}\n{"id": 2}\n')
    ws.run()
    assert '{"id": 2}' in path.read_text()
    assert (output_ids(ws), [row["reason"] for row in ws.rejects()]) == ([1], ["changed"])


@pytest.mark.parametrize("point", [*POINTS, "batch_committed", "checkpoint_before_flush:3"])
@pytest.mark.parametrize("action", ["delete", "archive", "archive elsewhere"])
def test_a_crash_loses_and_repeats_nothing_though_names_come_again(ws, other_disk, action, point):
    archive = other_disk if action == "archive elsewhere" else ws / "done"
    ws.pipeline(copy_pipeline(source={"after_read": "delete" if action == "delete" else {"archive": str(archive)}}))
    values = [1, 2]
    for value in values:
        put(ws, f"file{value}", value)
    ws.run(crash_at=point, status=0 if point in ACROSS_FILESYSTEMS and archive != other_disk else KILLED)
    for value in (1, 2):
        if not (ws / f"in/file{value}").exists():
            put(ws, f"file{value}", value + 2)
            values.append(value + 2)
    ws.run()
    assert (output_ids(ws), ws.rejects(), os.listdir(ws / "in")) == (values, [], [])
    archived = [] if action == "delete" else [f'{{"id": {value}}}\n' for value in values]
    assert sorted(files_in(archive).values()) == archived


@pytest.mark.parametrize("locked", ["in", "done"])
def test_a_file_that_cannot_be_moved_blocks_nothing_and_is_tried_again(ws, locked):
    to_console(ws, after_read=ARCHIVE, max_files_per_trigger=1)
    put(ws, "a", 1)
    put(ws, "b", 2)
    (ws / "done").mkdir()
    (ws / locked).chmod(0o500)
    result = ws.run(under=UNPRIVILEGED)
    assert ids(result) == [1, 2]
    assert "in/a was read, but after_read has to try again later" in result.log
    (ws / locked).chmod(0o700)
    assert ids(ws.run()) == []
    assert (os.listdir(ws / "in"), sorted(os.listdir(ws / "done"))) == ([], ["a", "b"])


def test_turning_after_read_off_gives_back_a_file_that_was_on_its_way(ws):
    ws.pipeline(copy_pipeline(source={"after_read": "delete"}))
    put(ws, "a", 1)
    ws.run(crash_at="after_read_forgotten", status=KILLED)
    ws.pipeline(copy_pipeline())
    ws.run()
    assert (output_ids(ws), os.listdir(ws / "in")) == ([1], ["a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after_read": "archive"}, "after_read takes keep, delete or {archive: FOLDER}"),
        ({"after_read": {"archive": "in"}}, "would be read again"),
        ({"after_read": {"archive": "in/done"}, "recursive": True}, "would be read again"),
    ],
)
def test_refuses_what_cannot_work(ws, options, message):
    ws.pipeline(copy_pipeline(source=options))
    assert message in ws.check(status=78).log


def test_refuses_an_archive_that_is_a_link_to_the_folder(ws):
    to_console(ws, after_read=ARCHIVE)
    (ws / "done").symlink_to("in")
    assert "would be read again" in ws.run(status=1).log


@pytest.mark.parametrize(("on_change", "want"), [("reread", [1, 3]), ("ignore", [])])
def test_a_changed_file_is_read_again_or_ignored(ws, on_change, want):
    to_console(ws, on_change=on_change)
    put(ws, "a", 1)
    touched = put(ws, "touched", 2)
    ws.run()
    put(ws, "a", 1, 3)
    os.utime(touched, (5, 5))
    assert ids(ws.run()) == want
    assert ids(ws.run()) == []
    assert ws.rejects() == []


def test_a_file_is_read_again_only_when_its_writer_is_done(ws):
    to_console(ws, on_change="reread", **ONLY_EVENTS)
    daemon = start_watching(ws)
    with (ws / "in/first.json").open("wb", buffering=0) as file:
        file.write(b'{"id": 2}\n')
        put(ws, "other", 1)
        await_id(daemon, 1)
        file.write(b'{"id": 3}\n')
    await_id(daemon, 3)
    assert ids(daemon.stop()) == [0, 1, 2, 3]


def test_files_that_are_gone_are_forgotten_in_time(ws):
    to_console(ws)
    for value in range(1200):
        put(ws, value, value)
    ws.run()
    (ws / "in").rename(ws / "away")
    (ws / "in").mkdir()
    to_console(ws, forget_after="1ms")
    for _ in range(2):
        ws.run()  # An empty folder may be a disk that is not mounted.
    (ws / "away/0").rename(ws / "in/0")
    ws.run()
    to_console(ws)
    (ws / "away/1").rename(ws / "in/1")
    assert ids(ws.run()) == []
    assert files_seen(ws) == 1200
    to_console(ws, forget_after="1ms")
    ws.run()
    assert files_seen(ws) == 2
    put(ws, 2, -2)
    assert ids(ws.run()) == [-2]


@pytest.mark.parametrize("discovery", ["watch", "list"])
def test_listings_of_many_slices_find_each_file_once(ws, discovery):
    to_console(ws, discovery=discovery, backfill_interval="1ms", settle="1ms", max_files_per_trigger=5000)
    empty = ws.write("empty", "")
    for name in range(3000):
        os.link(empty, ws / f"in/{name}")
    for value in (1, 2, 3):
        (ws / f"in/link{value}").symlink_to(ws / f"target{value}")
    daemon = start_watching(ws)
    for value in (1, 2, 3):
        ws.write(f"target{value}", [{"id": value}])
        await_id(daemon, value)
    descriptors = subprocess.run(["ls", "-l", f"/proc/{daemon.process.pid}/fd"], capture_output=True, check=False)
    assert (b"inotify" in descriptors.stdout) == (discovery == "watch")
    assert ids(daemon.stop()) == [0, 1, 2, 3]
