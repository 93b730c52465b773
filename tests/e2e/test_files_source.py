"""The files source and table: which files are read, when, and what becomes of bad ones."""

import json
import os
import shutil
import signal
import time
from itertools import groupby
from pathlib import Path

import pytest
from harness import copy_pipeline, json_lines

# Root would open any file.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
# Neither settling nor a timed listing can then be what finds a file.
ONLY_EVENTS = {"settle": "1 hour", "backfill_interval": "1 hour"}


def to_console(ws, schema="id BIGINT", **source):
    spec = copy_pipeline(schema, source=source)
    spec["sinks"]["out"] = {"type": "console", "from": "events", "format": "json", "batch_id_column": "batch"}
    ws.pipeline(spec)


def put(ws, name, *ids):
    return ws.write(f"in/{name}", [{"id": value} for value in ids])


def ids(process):
    return [row["id"] for row in json_lines(process.stdout.rpartition("\n")[0])]


def batches(result):
    return [[row["id"] for row in rows] for _, rows in groupby(result.rows, key=lambda row: row["batch"])]


def await_id(daemon, value):
    daemon.wait_until(lambda: value in ids(daemon), f"row {value}")


def start_watching(ws, **options):
    """Returns once the first listing is over. Row 0 has then been printed."""
    put(ws, "first.json", 0)
    daemon = ws.start(**options)
    await_id(daemon, 0)
    return daemon


def test_reads_oldest_first_then_by_name_and_only_once(ws):
    to_console(ws, max_files_per_trigger=2)
    for name, value, seconds in [("z", 1, 100), ("b", 3, 200), ("a", 2, 200), ("c", 4, 300), ("0", 5, 400)]:
        os.utime(put(ws, name, value), (seconds, seconds))
    assert batches(ws.run()) == [[1, 2], [3, 4], [5]]
    os.utime(put(ws, "older", 6), (1, 1))
    assert ids(ws.run()) == [6]
    assert ids(ws.run()) == []


def test_a_batch_stays_within_the_byte_limit_but_has_one_file(ws):
    to_console(ws, max_bytes_per_trigger=20)
    for name, values in enumerate([[1], [2], [3], [4, 5, 6], [7]]):  # A row is 10 bytes.
        put(ws, name, *values)
    assert batches(ws.run()) == [[1, 2], [3], [4, 5, 6], [7]]


@pytest.mark.parametrize(
    ("options", "want"),
    [({}, [0, 1, 3]), ({"recursive": True}, [0, 1, 2, 3]), ({"recursive": True, "glob": "*.{json,js}"}, [0, 2, 3])],
)
def test_chooses_files_by_name(ws, options, want):
    to_console(ws, **options)
    names = ["a.json", "b.20260301", "sub/c.json", "_day=1/d.json", ".e.json", "_f.json", "g._COPYING_", "_tmp/h.json"]
    for value, name in enumerate(names):
        put(ws, name, value)
    result = ws.run()
    assert ids(result) == want
    assert ("'recursive: true' reads them" in result.log) == (not options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"glob": "*.{json"}, "has a '{' without a '}'"),
        ({"glob": "*/a.json"}, "needs 'recursive: true'"),
        ({"path": "in/*.json"}, "put the pattern in 'glob'"),
    ],
)
def test_refuses_options_that_would_match_nothing(ws, options, message):
    ws.write("pipeline.yaml", json.dumps(copy_pipeline(source=options)))
    assert message in ws.check(status=78).log


def test_include_existing_applies_to_the_first_start_only(ws):
    to_console(ws, include_existing=False)
    put(ws, "a", 1)
    assert ids(ws.run()) == []
    put(ws, "b", 2)
    assert ids(ws.run()) == [2]


@pytest.mark.parametrize(("when", "want"), [("earliest", [1, 2]), ("2001-01-01", [2]), ("latest", [])])
def test_a_reset_starts_at_the_files_of_a_time(ws, when, want):
    to_console(ws)
    os.utime(put(ws, "a", 1), (1, 1))
    put(ws, "b", 2)
    ws.run()
    assert "files seen: 2\n    newest: b\n" in ws.weir("inspect", "--state-dir", "state", "pipeline.yaml").stdout
    ws.weir("reset", "--state-dir", "state", "pipeline.yaml", "--source", "events", "--to", when, "--yes")
    assert ids(ws.run()) == want


@pytest.mark.parametrize("threads", [1, 4])
def test_large_and_small_files_keep_their_order_with_few_descriptors(ws, threads):
    to_console(ws)
    sizes, start = [1] * 150 + [60000, 3, 30000] + [2] * 50, 0
    for name, size in enumerate(sizes):
        put(ws, name, *range(start, start + size))
        start += size
    assert ids(ws.run("--threads", threads, under=["prlimit", "--nofile=40"])) == list(range(start))


def test_never_reads_its_own_checkpoint(ws):
    to_console(ws, path="state", recursive=True)
    ws.write("state/a.json", '{"id": 1}\nbad\n')
    assert ids(ws.run()) == [1]
    assert ids(ws.run()) == []
    assert len(ws.rejects()) == 1


def test_available_now_waits_for_files_that_were_just_written(ws):
    to_console(ws, settle="300ms")
    put(ws, "old", 1)
    (ws / "in/fresh").write_text('{"id": 2}\n')
    os.utime(put(ws, "future", 3), (2**32, 2**32))
    assert batches(ws.run()) == [[1, 2, 3]]


def test_a_file_is_read_when_it_is_closed_and_not_before(ws):
    to_console(ws, **ONLY_EVENTS)
    daemon = start_watching(ws)
    with (ws / "in/slow").open("wb", buffering=0) as slow:
        slow.write(b'{"id": 2}\n{"id"')
        put(ws, "renamed", 1)
        await_id(daemon, 1)
        slow.write(b": 3}\n")
    await_id(daemon, 3)
    assert ids(daemon.stop()) == [0, 1, 2, 3]
    assert ws.rejects() == []


def test_files_that_are_never_closed_here_are_read_once_settled(ws):
    to_console(ws, settle="20ms", backfill_interval="1 hour")
    daemon = start_watching(ws)
    os.link(ws.write("elsewhere", [{"id": 1}]), ws / "in/linked")
    await_id(daemon, 1)


def test_a_file_that_is_renamed_after_it_was_read_is_not_read_again(ws):
    to_console(ws, **ONLY_EVENTS)
    daemon = start_watching(ws)
    for value in (1, 2):
        (ws / "in/upload").write_text(f'{{"id": {value}}}\n')
        await_id(daemon, value)
        (ws / "in/upload").rename(ws / f"in/{value}.json")
        put(ws, f"after-{value}", value * 10)
        await_id(daemon, value * 10)
    assert ids(daemon.stop()) == [0, 1, 10, 2, 20]
    assert ids(ws.run()) == []
    assert ws.rejects() == []


def test_new_subfolders_are_watched(ws):
    to_console(ws, recursive=True, **ONLY_EVENTS)
    daemon = start_watching(ws)
    ws.write("ready/deep/a", [{"id": 1}])
    (ws / "ready").rename(ws / "in/ready")
    await_id(daemon, 1)
    put(ws, "ready/deep/b", 2)
    await_id(daemon, 2)


def test_waits_for_its_folder_and_follows_a_replacement(ws):
    to_console(ws, **ONLY_EVENTS)
    (ws / "in").rmdir()
    daemon = ws.start()
    daemon.wait_for_log("in does not exist; make it.*; waiting")
    for value, clear in enumerate([lambda: (ws / "in").rename(ws / "was-in"), lambda: shutil.rmtree(ws / "in"), None]):
        put(ws, f"{value}-listed", value * 2)
        await_id(daemon, value * 2)
        put(ws, f"{value}-watched", value * 2 + 1)
        await_id(daemon, value * 2 + 1)
        if clear:
            clear()
    assert ids(daemon.stop()) == list(range(6))


def test_a_file_whose_event_was_lost_is_found(ws):
    to_console(ws, **ONLY_EVENTS)
    daemon = start_watching(ws)
    noise = [ws.write("in/.a", ""), ws.write("in/.b", "")]
    daemon.process.send_signal(signal.SIGSTOP)
    for i in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100):
        os.utime(noise[i % 2])
    put(ws, "unannounced", 1)
    daemon.process.send_signal(signal.SIGCONT)
    await_id(daemon, 1)


def test_backfill_finds_a_file_that_no_event_announces(ws):
    to_console(ws, backfill_interval="50ms")
    (ws / "in/link").symlink_to(ws / "target")
    daemon = start_watching(ws)
    ws.write("target", [{"id": 1}])
    await_id(daemon, 1)


def test_a_changed_file_gives_one_reject(ws):
    to_console(ws)
    put(ws, "a", 1)
    put(ws, "same-size", 2)
    ws.run()
    put(ws, "a", 1, 3)
    put(ws, "same-size", 4)
    put(ws, "b", 5)
    assert ids(ws.run()) == [5]
    assert ids(ws.run()) == []
    assert [(row["reason"], row["origin"]["file"]) for row in ws.rejects()] == [
        ("changed", str(ws / "in/a")),
        ("changed", str(ws / "in/same-size")),
    ]
    assert "from 10 to 20 bytes" in ws.rejects()[0]["message"]


def test_new_times_or_inodes_alone_are_no_change(ws):
    to_console(ws, settle="10ms")
    put(ws, "small", 1)
    put(ws, "large", *range(2, 10000))
    daemon = start_watching(ws)
    os.utime(ws / "in/large", (5, 5))
    put(ws, "after", -1)
    await_id(daemon, -1)
    daemon.stop()
    os.utime(ws / "in/small", (5, 5))
    shutil.copytree((ws / "in").rename(ws / "old-disk"), ws / "in")
    assert ids(ws.run()) == []
    assert ws.rejects() == []


def test_an_empty_file_is_reported_and_read_once_it_is_filled(ws):
    to_console(ws)
    put(ws, "empty")
    put(ws, "b", 1)
    result = ws.run()
    assert ids(result) == [1]
    assert "in/empty is empty" in result.log
    assert "in/empty" not in ws.run().log
    put(ws, "empty", 2)
    assert ids(ws.run()) == [2]
    assert ws.rejects() == []


def test_an_unreadable_file_blocks_nothing_and_is_tried_again(ws):
    to_console(ws, max_files_per_trigger=1)
    put(ws, "locked", 1).chmod(0)
    put(ws, "b", 2)
    result = ws.run(under=UNPRIVILEGED)
    assert ids(result) == [2]
    assert "in/locked cannot be read" in result.log
    daemon = start_watching(ws, under=UNPRIVILEGED)
    (ws / "in/locked").chmod(0o600)
    await_id(daemon, 1)
    assert daemon.stop().log.count("in/locked cannot be read") == 1


def test_files_that_vanish_or_shrink_while_they_wait_block_nothing(ws):
    to_console(ws, max_files_per_trigger=1, settle="10ms")
    put(ws, "long", *range(10, 20000))
    put(ws, "read ahead", 5)
    put(ws, "gone", 1)
    put(ws, "cut", 2, 3)
    put(ws, "last", 4)
    reader, writer = os.pipe()
    daemon = ws.spawn("run", "--available-now", "--state-dir", "state", "pipeline.yaml", stdout=writer)
    os.close(writer)
    with os.fdopen(reader) as output:
        output.readline()  # The listing is over, and the full pipe holds the first batch.
        (ws / "in/gone").unlink()
        os.truncate(ws / "in/cut", 10)
        rest = [row["id"] for row in json_lines(output.read())]
    assert sorted(rest)[:4] == [2, 4, 5, 11]
    assert "in/gone vanished before it was read" in daemon.wait().log


def test_a_path_that_is_a_file_is_an_error(ws):
    to_console(ws)
    (ws / "in").rmdir()
    ws.write("in", [{"id": 1}])
    assert "in is not a folder" in ws.run(status=1).log


def with_table(ws, path, **table):
    spec = copy_pipeline(steps=[{"join": {"with": "names", "using": ["id"], "type": "left_outer"}}])
    spec["tables"] = {"names": {"type": "files", "path": path, "format": "csv", "schema": "id BIGINT, name STRING"}}
    spec["tables"]["names"] |= table
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json"}
    ws.pipeline(spec)


def look_up(ws, daemon, value):
    put(ws, value, value)
    await_id(daemon, value)
    return json_lines(daemon.stdout)[-1]["name"]


@pytest.mark.parametrize("path", ["names", "names/a.csv"])
def test_a_table_follows_its_files(ws, path):
    with_table(ws, path, settle="1 hour")
    ws.write("names/a.csv", "id,name\n1,old\n2,old\n")
    daemon = ws.start()
    assert look_up(ws, daemon, 1) == "old"
    (ws / "names/a.csv").write_text("id,name\n2,new\n")
    assert look_up(ws, daemon, 2) == "new"
    ws.write("names/b.csv", "id,name\n3,more\n4,more\n")
    assert look_up(ws, daemon, 3) == ("more" if path == "names" else None)
    (ws / "names/b.csv").unlink()
    assert look_up(ws, daemon, 4) is None


def test_a_half_written_table_is_never_used(ws):
    with_table(ws, "names.csv", settle="1 hour")
    ws.write("names.csv", "id,name\n1,old\n2,old\n")
    daemon = ws.start()
    assert look_up(ws, daemon, 1) == "old"
    with (ws / "names.csv").open("wb", buffering=0) as table:
        table.write(b"id,name\n2,ha")
        put(ws, "2", 2)
        time.sleep(0.3)  # Time for a wrong answer; a right one does not depend on it.
        table.write(b"lf and whole\n")
    await_id(daemon, 2)
    assert daemon.stop().rows[-1]["name"] in ("old", "half and whole")


def test_available_now_waits_for_a_table_that_was_just_written(ws):
    with_table(ws, "names.csv", settle="300ms")
    put(ws, "1", 1)
    (ws / "names.csv").write_text("id,name\n1,fresh\n")
    assert ws.run().rows == [{"id": 1, "name": "fresh"}]


def test_a_missing_table_is_an_error(ws):
    with_table(ws, "names.csv")
    put(ws, "1", 1)
    result = ws.run(status=1)
    assert "names.csv does not exist" in result.log
    assert result.rows == []
