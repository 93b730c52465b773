"""In one daemon, a watermark waits for the pipelines whose output it reads while they are behind."""

import pytest
from harness import copy_pipeline
from test_catching_up import COUNT, WATERMARK, T, minutes, rows

BETWEEN = {
    "delta": ({"type": "delta"}, {"type": "delta"}),
    "files": ({"type": "files", "format": "json"}, {"type": "files", "format": "json", "schema": "ts TIMESTAMP"}),
}


def layers(ws, between="delta", trigger="50ms"):
    """bronze takes a file a batch from `in`, silver copies, and gold counts by the minute into `out`."""
    sink, source = BETWEEN[between]
    bronze = copy_pipeline("ts TIMESTAMP", source={"path": "../in", "max_files_per_trigger": 1}, trigger=trigger)
    bronze["sinks"]["out"] = sink | {"from": "events", "path": "../bronze"}
    silver = {
        "trigger": "10ms",
        "sources": {"events": source | {"path": "../bronze"}},
        "sinks": {"out": sink | {"from": "events", "path": "../silver"}},
    }
    gold = copy_pipeline(steps=COUNT, sink={"path": "../out"}, trigger="10ms")
    gold["sources"]["events"] = source | {"path": "../silver", "watermark": WATERMARK}
    for name, spec in {"bronze": bronze, "silver": silver, "gold": gold}.items():
        ws.pipeline(spec, f"all/{name}.yaml")


def newest_first(ws, count):
    times = [T + 60 * minute for minute in range(count)]
    for time in reversed(times):
        ws.write(f"in/{time}.json", rows([time]))
    return times


def assert_counted(ws, times):
    assert ws.rejects("gold") == []
    assert {row["start"]: row["n"] for row in ws.output()} == minutes(times)


@pytest.mark.parametrize("between", BETWEEN)
def test_a_backlog_upstream_makes_no_row_late(ws, between):
    layers(ws, between)
    times = newest_first(ws, 20)
    daemon = ws.start(path="all")
    daemon.wait_until(lambda: len(ws.output()) == 19 or ws.rejects("gold"))
    daemon.stop()
    assert_counted(ws, times[:-1])


def test_it_waits_through_a_pause_a_restart_and_an_edit(ws):
    layers(ws, trigger="1 hour")
    times = newest_first(ws, 8)
    for batch in range(3):  # Each start reads one file.
        daemon = ws.start(path="all")
        daemon.wait_for_log(r"gold: batch \d+: 1 rows? in")
        if batch < 2:
            daemon.stop()
    ws.weir("pause", "--state-dir", "state", "bronze")
    daemon.wait_for_log("waits until pipeline 'silver', which writes what source 'events' reads, has caught up")
    assert ws.output() == []

    layers(ws)
    ws.weir("resume", "--state-dir", "state", "bronze")
    daemon.wait_until(lambda: len(ws.output()) == 7 or ws.rejects("gold"))
    daemon.stop()
    assert_counted(ws, times[:-1])


def test_a_writer_that_is_removed_is_not_waited_for(ws):
    layers(ws, trigger="1 hour")
    ws.write("in/1.json", rows([T, T + 60]))
    ws.write("in/2.json", rows([T]))
    daemon = ws.start(path="all")
    daemon.wait_for_log("gold: batch 0")
    (ws / "all/bronze.yaml").unlink()
    ws.weir("reload", "--state-dir", "state")
    daemon.wait_until(ws.output)
    daemon.stop()
    assert_counted(ws, [T])


def test_a_writer_that_stays_behind_lets_windows_close(ws):
    layers(ws)
    written = newest_first(ws, 8)
    daemon = ws.start(path="all")

    def stay_ahead():
        while len(written) < len(list((ws / "bronze/_delta_log").glob("*.json"))) + 12:
            written.append(max(written) + 60)
            ws.write(f"in/{written[-1]}.json", rows(written[-1:]))
        return len(ws.output()) >= 16

    daemon.wait_until(stay_ahead)
    daemon.stop()
    assert_counted(ws, sorted(written)[: len(ws.output())])


def test_pipelines_in_a_cycle_do_not_wait_for_each_other(ws):
    there = copy_pipeline("ts TIMESTAMP", COUNT, {"path": "../in", "watermark": WATERMARK}, {"path": "../out"})
    back = copy_pipeline("n BIGINT", [{"filter": "n < 0"}], {"path": "../out"}, {"path": "../in"})
    ws.pipeline(there, "all/gold.yaml")
    ws.pipeline(back, "all/back.yaml")
    times = newest_first(ws, 3)
    daemon = ws.start(path="all")
    daemon.wait_until(lambda: len(ws.output()) == 2)
    daemon.stop()
    assert_counted(ws, times[:-1])
