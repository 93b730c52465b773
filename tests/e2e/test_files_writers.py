"""A file is never read in part because its writer paused, or rewrote it at the wrong moment."""

import io
import os
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import copy_pipeline
from test_files_source import await_id, ids, start_watching, to_console

CSV = {"format": "csv", "settle": "10ms"}
STILL_OPEN = "still has it open for writing"


def begin_upload(ws):
    upload = (ws / "in/upload.csv").open("wb", buffering=0)
    upload.write(b"id\n100\n2")
    return upload


@pytest.mark.parametrize("after_read", ["keep", "delete"])
def test_a_scheduled_run_leaves_an_open_file_for_the_next(ws, after_read):
    to_console(ws, after_read=after_read, **CSV)
    ws.write("in/whole.csv", "id\n1\n")
    with begin_upload(ws) as upload:
        first = ws.run()
        upload.write(b"00\n300\n")
    assert (ids(first), ids(ws.run()), ws.rejects()) == ([1], [100, 200, 300], [])
    assert STILL_OPEN in first.log


@pytest.mark.parametrize("discovery", ["watch", "list"])
def test_a_daemon_waits_for_a_file_that_was_open_before_its_start(ws, discovery):
    to_console(ws, discovery=discovery, **CSV)
    with begin_upload(ws) as upload:
        daemon = ws.start()
        daemon.wait_until(lambda: STILL_OPEN in daemon.log or ids(daemon), "a look at the file")
        upload.write(b"00\n300\n")
    assert ids(daemon) != [100, 2]
    await_id(daemon, 300)
    assert (ids(daemon.stop()), ws.rejects()) == ([100, 200, 300], [])


def test_a_daemon_that_may_not_ask_the_kernel_goes_by_the_writes_that_it_saw(ws):
    to_console(ws, settle="10ms")
    is_root = os.geteuid() == 0  # Anyone else owns the file, and so may ask.
    daemon = start_watching(ws, under=["setpriv", "--bounding-set=-lease"] if is_root else [])
    with (ws / "in/slow").open("wb", buffering=0) as slow:
        if is_root:
            os.fchown(slow.fileno(), 65534, 65534)
        slow.write(b'{"id": 1}\n')
        daemon.wait_until(lambda: STILL_OPEN in daemon.log or 1 in ids(daemon), "a look at the file")
        assert ids(daemon) == [0]
        slow.write(b'{"id": 2}\n')
    await_id(daemon, 2)
    assert (ids(daemon.stop()), ws.rejects()) == ([0, 1, 2], [])


def test_flush_does_not_end_a_pipeline_that_has_left_a_file_for_later(ws):
    ws.pipeline(copy_pipeline(source=CSV))
    ws.write("in/whole.csv", "id\n1\n")
    with begin_upload(ws) as upload:
        assert "--flush has ended nothing" in ws.run("--flush", status=1).log
        upload.write(b"00\n")
    ws.run("--flush")
    assert [row["id"] for row in ws.output()] == [1, 100, 200]


# Answers each row, and at the very first one copies `next` over the file that is being read.
REWRITER = """
import os, shutil, sys
for line in sys.stdin:
    if os.path.exists("next"):
        shutil.copyfile("next", "in/export")
        os.remove("next")
    print("{}", flush=True)
"""


def export(file_format, value, count):
    padding = [f"{value}{number:0200}" for number in range(count)]
    if file_format == "csv":
        return "id,padding\n" + "".join(f"{value},{text}\n" for text in padding)
    out = io.BytesIO()
    pq.write_table(pa.table({"id": [value] * count, "padding": padding}), out, row_group_size=2000, compression="none")
    return out.getvalue()


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
@pytest.mark.parametrize("count", [10, 12000])
def test_a_file_that_is_rewritten_while_it_is_read_gives_one_whole_version(ws, file_format, count):
    call = {"command": [sys.executable, "-c", REWRITER], "args": "id", "returns": "unused INT"}
    steps = [{"call": call}, {"aggregate": {"by": "id", "compute": "count(padding) AS n"}}]
    spec = copy_pipeline("id BIGINT, padding STRING", steps, {"format": file_format, "settle": "10ms"})
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("in/export", export(file_format, 1, 12000))
    ws.write("next", export(file_format, 2, count))
    assert (ws.run("--threads", 1).rows, ws.rejects()) == ([{"id": 2, "n": count}], [])
