"""Rows that weir itself keeps back, by spacing or by publishing file after file, do not become late."""

import time

import pytest
from control import Fleet
from harness import KILLED, copy_pipeline
from test_catching_up import COUNT, T
from test_trickle import BY_ID, feed_until_spaced

TIMED = [{"set": {"ts": f"timestamp_seconds({T} + id DIV 100 * 60)"}}]
WATERMARK = {"column": "ts", "delay": "0 seconds"}
BETWEEN = {"path": "../between"}


def counts(ws, folder="out-gold"):
    return [row["n"] for row in sorted(ws.output(folder), key=lambda row: row["start"])]


def start_with_two_writers(ws, between="files", is_indirect=False):
    """`a` is spaced and `b` is not. Both write what `gold` counts by the minute, which is an id's hundreds."""
    fleet = Fleet(ws)
    source = BETWEEN | {"schema": "ts TIMESTAMP", "recursive": True}
    fleet.define("a", TIMED, sink=BY_ID | ({} if is_indirect else BETWEEN))
    if is_indirect:
        fleet.define("middle", source=source | {"path": "../out-a"}, sink=BETWEEN, trigger="10ms")
    fleet.define("b", TIMED, sink=BETWEEN, trigger="10ms")
    gold = copy_pipeline("", COUNT, source | {"watermark": WATERMARK}, {"path": "../out-gold"}, trigger="10ms")
    if between == "delta":
        lake = {"type": "delta", "from": "result", "path": "../lake", **BY_ID}
        fleet.define("a", TIMED, sinks={"lake": lake})
        fleet.define("b", TIMED, sinks={"lake": lake}, trigger="10ms")
        gold["sources"]["events"] = {"type": "delta", "path": "../lake", "watermark": WATERMARK}
    ws.pipeline(gold, "pipelines/gold.yaml")
    fleet.start()
    return fleet


@pytest.mark.parametrize("case", [{"between": "delta"}, {"is_indirect": True}], ids=str)
def test_one_writer_does_not_overtake_the_rows_that_wait_in_another(ws, case):
    fleet = start_with_two_writers(ws, **case)
    fed = feed_until_spaced(fleet)
    time.sleep(3.5)  # Pipelines count as behind for a while after their start.
    for count, key in enumerate((100, 200, 300), 1):
        fleet.feed("b", key)
        fleet.wait_for("gold", numInputRows=fed - 30 + count)
    fleet.tell("pause", "a")
    fleet.tell("resume", "a")
    fleet.wait_for("gold", numInputRows=fed + 3)
    assert fleet.status()["gold"]["numLateRows"] == 0

    # The windows close though newer rows wait again, as on an endless trickle.
    fleet.feed("a", *range(300, 330))
    fleet.daemon.wait_until(lambda: len(counts(ws)) == 3)
    assert counts(ws) == [fed, 1, 1]


def test_a_spaced_writer_is_not_taken_for_a_quiet_input(ws):
    fleet = Fleet(ws)
    fleet.define("a", TIMED, sink=BY_ID)
    fleet.define("b", TIMED, trigger="10ms")
    source = {"schema": "ts TIMESTAMP", "watermark": WATERMARK, "path": "../out-a"}
    gold = copy_pipeline("", [{"union": "other"}, *COUNT], source, {"path": "../out-gold"}, trigger="10ms")
    gold["sources"]["other"] = gold["sources"]["events"] | {"path": "../out-b"}
    ws.pipeline(gold, "pipelines/gold.yaml")
    fleet.start()
    fed = feed_until_spaced(fleet)
    time.sleep(3.5)
    for count in range(1, 9):
        fleet.feed("b", 100 * count)
        fleet.wait_for("gold", numInputRows=fed - 30 + count)
    assert "waiting for the watermark" not in fleet.daemon.stop().log


@pytest.mark.parametrize("folder", ["mid", "mid/deeper"])
def test_half_a_batch_of_another_process_holds_the_watermark(ws, folder):
    ws.pipeline(copy_pipeline(steps=TIMED, sink=BY_ID | {"path": folder}), "writer.yaml")
    source = {"path": "mid", "watermark": WATERMARK, "recursive": True, "settle": "0 seconds"}
    ws.pipeline(copy_pipeline("ts TIMESTAMP", COUNT, source))
    ws.write("in/1.json", [{"id": key} for key in (300, 200, 100, 0)])
    ws.run(path="writer.yaml", crash_at="files_renamed:2", status=KILLED)
    ws.run()
    assert ws.output() == []
    ws.run(path="writer.yaml")
    ws.run()
    assert counts(ws, "out") == [1, 1, 1] and ws.rejects() == []


def test_a_batch_of_many_files_is_read_as_one(ws):
    fleet = Fleet(ws)
    fleet.define("a", TIMED, sink=BY_ID)
    fleet.define("gold", COUNT, {"path": "../out-a", "schema": "ts TIMESTAMP", "watermark": WATERMARK})
    fleet.start()
    time.sleep(3)
    fleet.feed("a", *range(400, 0, -2))
    fleet.wait_for("gold", numInputRows=200, numLateRows=0)
    fleet.daemon.wait_until(lambda: len(counts(ws)) == 4)
    assert counts(ws) == [49, 50, 50, 50]


def test_idle_time_runs_a_batch_only_when_a_window_closes(ws):
    ws.pipeline(
        copy_pipeline(steps=[*COUNT], schema="ts TIMESTAMP", source={"watermark": WATERMARK | {"idle_after": "100ms"}})
    )
    ws.write("in/1.json", [{"ts": "2024-01-01T00:00:57Z"}])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    assert [row["n"] for row in ws.output()] == [1]
    assert "batch 3" not in daemon.stop().log and "batches" not in daemon.log
