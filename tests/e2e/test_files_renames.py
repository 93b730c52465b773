"""A file that was read is not read again under another name, whether or not weir saw the rename."""

import os
import sqlite3
from contextlib import closing

import pytest
from test_files_source import await_id, ids, put, start_watching, to_console


def rename(ws, *pairs):
    for old, new in pairs:
        (ws / "in" / old).rename(ws / "in" / new)


def test_a_file_or_subfolder_that_is_renamed_between_runs_is_not_read_again(ws):
    to_console(ws, recursive=True)
    put(ws, "a.json", 1)
    put(ws, "today/large.json", *range(10, 10000))
    ws.run()
    rename(ws, ("a.json", "a.done"), ("today", "monday"))
    put(ws, "b.json", 2)
    assert ids(ws.run()) == [2]
    rename(ws, ("a.done", "monday/a.json"))
    assert ids(ws.run()) == []
    assert ws.rejects() == []


@pytest.mark.parametrize("discovery", ["watch", "list"])
def test_a_subfolder_that_is_renamed_under_the_daemon_is_not_read_again(ws, discovery):
    to_console(ws, recursive=True, discovery=discovery, backfill_interval="50ms")
    put(ws, "today/a.json", 1)
    daemon = start_watching(ws)
    rename(ws, ("today", "monday"))
    put(ws, "monday/b.json", 2)
    await_id(daemon, 2)
    assert sorted(ids(daemon.stop())) == [0, 1, 2]


def test_files_that_are_rotated_between_runs_are_each_read_once(ws):
    to_console(ws)
    got = []
    for day in range(6):
        rename(ws, *[("export.1", "export.2"), ("export", "export.1")][max(0, 2 - day) :])
        put(ws, "export", day)
        if day != 1:
            got += ids(ws.run())
    assert (got, ws.rejects()) == ([0, 1, 2, 3, 4, 5], [])


def test_files_that_swap_their_names_are_not_read_again(ws):
    to_console(ws)
    put(ws, "a", 1)
    put(ws, "b", 2)
    ws.run()
    rename(ws, ("a", "c"), ("b", "a"), ("c", "b"))
    assert (ids(ws.run()), ws.rejects()) == ([], [])


def test_other_bytes_under_the_same_inode_size_and_time_are_a_new_file(ws):
    to_console(ws)
    old = put(ws, "a", 1).stat()
    ws.run()
    rename(ws, ("a", "b"))
    (ws / "in/b").write_text('{"id": 2}\n')
    os.utime(ws / "in/b", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert ids(ws.run()) == [2]


@pytest.mark.parametrize(("now", "read_after_rename"), [((2, 3), [2, 3]), ((1, 2), [])], ids=["replaced", "grown"])
def test_a_file_that_replaced_another_is_read_once_it_has_a_new_name(ws, now, read_after_rename):
    to_console(ws)
    put(ws, "export", 1)
    ws.run()
    put(ws, "export", *now)
    assert (ids(ws.run()), [row["reason"] for row in ws.rejects()]) == ([], ["changed"])
    rename(ws, ("export", "export.2"))
    assert (ids(ws.run()), ids(ws.run())) == (read_after_rename, [])


def test_the_daemon_reads_a_file_that_replaced_another_once_it_has_a_new_name(ws):
    to_console(ws, settle="10ms")
    put(ws, "export", 1)
    daemon = start_watching(ws)
    put(ws, "export", 2, 3)
    daemon.wait_until(ws.rejects, "the reject")
    rename(ws, ("export", "export.2"))
    await_id(daemon, 3)
    assert sorted(ids(daemon.stop())) == [0, 1, 2, 3]


def test_a_checkpoint_without_the_index_of_inodes_gets_one(ws):
    to_console(ws)
    for value in range(600):
        put(ws, value, value)
    ws.run()
    with closing(sqlite3.connect(ws / "state/pipeline.db")) as checkpoint, checkpoint:
        assert checkpoint.execute("DELETE FROM kv WHERE substr(key, 1, 2) = CAST('i/' AS BLOB)").rowcount == 600
    rename(ws, *[(str(value), f"{value}.done") for value in range(600)])
    assert ids(ws.run()) == []
