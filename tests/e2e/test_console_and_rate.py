"""The console sink, its spool, and the rate source."""

import os
import textwrap
from datetime import datetime, timedelta
from itertools import groupby

import pytest
from harness import KILLED, copy_pipeline, crash_points, json_lines

LARGE = [{"id": i} for i in range(30000)]  # More than a receipt or a pipe holds.


def to_console(ws, schema="id BIGINT", steps=(), name="pipeline.yaml", **sink):
    spec = copy_pipeline(schema, steps)
    spec["sinks"] = {"out": {"type": "console", "from": spec["sinks"]["out"]["from"], **sink}}
    ws.pipeline(spec, name)


def spooled_bytes(ws):
    return sum(path.stat().st_size for path in ws.path.glob("state/*.spool/*"))


def test_prints_an_aligned_table(ws):
    to_console(ws, "id INT, name STRING, tags ARRAY<INT>", max_rows=3, max_width=12)
    rows = [(1, "日本語", [1, None]), (1000, "a\n\x1b", None), (None, "x" * 20, []), (4, "", []), (5, "", [])]
    ws.write("in/1", [dict(zip(("id", "name", "tags"), row, strict=True)) for row in rows])
    assert ws.run().stdout == textwrap.dedent("""\
        out: batch 0
        +------+--------------+-----------+
        |   id | name         | tags      |
        +------+--------------+-----------+
        |    1 | 日本語       | [1, null] |
        | 1000 | a\\n\\u001b    | NULL      |
        | NULL | xxxxxxxxxxx… | []        |
        +------+--------------+-----------+
        2 more rows not shown; raise max_rows to see more

        """)


def test_a_table_shows_the_first_rows_of_many_pieces(ws):
    to_console(ws, max_rows=25000)
    ws.write("in/1", LARGE)
    lines = ws.run("--threads", 4).stdout.splitlines()
    assert [int(line.strip("|")) for line in lines[4:-3]] == list(range(25000))
    assert lines[-2].startswith("5000 more rows not shown")


@pytest.mark.parametrize(("mode", "want"), [("update", ""), ("complete", "out: batch 0\n+----+---+\n| id | n |\n")])
def test_only_complete_mode_prints_a_batch_without_rows(ws, mode, want):
    to_console(ws, steps=[{"filter": "id < 0"}, {"aggregate": {"by": "id", "compute": "count(*) AS n"}}], mode=mode)
    ws.write("in/1", [{"id": 1}])
    assert "".join(ws.run().stdout.splitlines(keepends=True)[:3]) == want


def test_json_takes_no_limits(ws):
    to_console(ws, format="json", max_rows=5)
    assert "max_rows is for 'format: table'" in ws.check(status=78).log


CRASHES = {  # How often the batch is printed by the run that crashes, and by the next.
    "spool_written": (0, 1),
    "batch_committed": (0, 1),
    "console_printed": (1, 1),
    "spool_released": (1, 0),
}


@pytest.mark.parametrize(
    "point", ["batch_committed", *crash_points("connectors/console"), "spool_written", "spool_released"]
)
def test_a_batch_is_printed_at_least_once_and_only_when_committed(ws, point):
    to_console(ws, format="json")
    ws.write("in/1", LARGE)
    printed = ws.run(crash_at=point, status=KILLED).rows, ws.run().rows
    assert printed == tuple(LARGE * times for times in CRASHES[point])
    assert spooled_bytes(ws) == 0
    assert ws.run().rows == []


def test_batches_of_different_pipelines_do_not_mix(ws):
    for name in "abc":
        to_console(ws, steps=[{"set": {"name": f"concat('{name}')"}}], name=f"{name}.yaml", format="json")
    ws.write("in/1", LARGE)
    runs = [(name, len(list(rows))) for name, rows in groupby(ws.run(path=".").rows, key=lambda row: row["name"])]
    assert sorted(runs) == [(name, len(LARGE)) for name in "abc"]


def test_a_closed_pipe_is_an_error_and_loses_nothing(ws):
    to_console(ws, format="json")
    ws.write("in/1", [{"id": 1}])
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert "standard output is closed" in ws.run(stdout=pipe, status=1).log
    assert ws.run().rows == [{"id": 1}]


def test_a_full_disk_is_an_error_and_loses_nothing(ws):
    to_console(ws, format="json")
    ws.write("in/1", [{"id": 1}])
    with open("/dev/full", "w") as full:
        daemon = ws.start(stdout=full)
    daemon.wait_for_log("cannot write to standard output: No space left")
    daemon.stop(status=None)
    assert ws.run().rows == [{"id": 1}]


def test_a_stalled_reader_does_not_block_stopping(ws):
    to_console(ws, format="json")
    ws.write("in/1", LARGE)
    reader, writer = os.pipe()
    daemon = ws.start(stdout=writer)
    os.close(writer)
    with os.fdopen(reader) as output:
        start = output.readline()
        daemon.stop()
        rows = json_lines(start + output.read())
    assert 0 < len(rows) < len(LARGE)
    assert rows == LARGE[: len(rows)]
    assert ws.run().rows == LARGE


def test_rate_counts_on_across_restarts(ws):
    ws.pipeline("""
        sources:
          ticks: {type: rate, rows_per_second: 5000}
        sinks:
          out: {type: files, from: ticks, path: out, format: json}
        """)
    ws.run()
    daemon = ws.start()
    daemon.wait_until(ws.parts)
    daemon.kill()
    before = len(ws.parts())
    daemon = ws.start()
    daemon.wait_until(lambda: len(ws.parts()) > before)
    daemon.stop()
    ws.run()
    rows = ws.output()
    assert len(rows) >= 10000
    assert len(rows) % 5000 == 0
    assert [row["value"] for row in rows] == list(range(len(rows)))
    times = [datetime.fromisoformat(row["timestamp"]) for row in rows]
    assert times == [times[0] + timedelta(microseconds=200 * i) for i in range(len(rows))]


def test_rate_goes_on_after_it_is_lowered_within_a_second(ws):
    def run_at(rate):
        sinks = {"out": {"type": "files", "from": "ticks", "path": "out", "format": "json"}}
        sources = {"ticks": {"type": "rate", "rows_per_second": rate}}
        ws.pipeline({"trigger": "real_time", "checkpoint_interval": "100ms", "sources": sources, "sinks": sinks})
        before, daemon = len(ws.output()), ws.start()
        daemon.wait_until(lambda: len(ws.output()) > before)
        daemon.stop()

    run_at(20_000)
    run_at(2)
    assert [row["value"] for row in ws.output()] == list(range(len(ws.output())))
