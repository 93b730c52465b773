"""The default trigger spaces small batches by what they cost; tests/unit/pace_test.c has the arithmetic."""

import json
import time

import pytest
from control import Fleet
from harness import KILLED, PIPELINE, copy_pipeline
from test_catching_up import COUNT, T

SPACED = "small batches are now spaced"
BY_ID = {"partition_by": "id"}


def feed_until_spaced(fleet, name="a", ids=range(30)):
    """A batch of 30 partitions costs a minute. On a slow machine the next rows may count as after a quiet time."""
    fed = 0
    while True:
        fleet.feed(name, *ids)
        fed += len(ids)

        def outcome(fed=fed):
            status = fleet.status()[name]
            return (status["nextBatchInMs"] or status["numInputRows"] == fed) and status

        if fleet.daemon.wait_until(outcome)["nextBatchInMs"]:
            return fed


@pytest.mark.parametrize("more", [True, False], ids=["a backlog", "a large file"])
def test_small_batches_wait_until_there_is_much_to_do(ws, more):
    fleet = Fleet(ws)
    fleet.define("a", sink=BY_ID, source={"max_files_per_trigger": 3})
    daemon = fleet.start()
    fed = feed_until_spaced(fleet)
    assert "the last made 30 files" in daemon.log
    assert "a: small batches are being spaced, and the next starts in" in fleet.tell("status").stdout
    due = time.monotonic() + fleet.status()["a"]["nextBatchInMs"] / 1000
    for _ in range(3 if more else 0):
        fleet.feed("a", 1)
    if not more:
        ws.write("in-a/large.json", [{"id": 1, "text": "x" * (4 << 20)}])
    fleet.wait_for("a", numInputRows=fed + (3 if more else 1), nextBatchInMs=None)
    assert time.monotonic() < due
    assert daemon.stop().log.count(SPACED) == 1


def test_a_stop_does_not_wait_and_the_next_start_reads_what_was_waiting(ws):
    fleet = Fleet(ws)
    fleet.define("a", sink=BY_ID)
    fleet.start()
    fed = feed_until_spaced(fleet)
    assert "still busy" not in fleet.daemon.stop().log
    assert len(ws.parts("out-a")) == fed - 30
    assert SPACED not in ws.run(path="pipelines").log
    assert len(ws.parts("out-a")) == fed


@pytest.mark.parametrize("trigger", ["0 seconds", "10ms"])
def test_an_interval_is_obeyed(ws, trigger):
    fleet = Fleet(ws)
    fleet.define("a", sink=BY_ID, trigger=trigger)
    fleet.start()
    for batch in (1, 2, 3):
        fleet.feed("a", *range(30))
        fleet.wait_for("a", numInputRows=30 * batch)
    assert SPACED not in fleet.daemon.stop().log


def test_the_files_of_every_sink_count_with_those_of_a_log_and_of_rejects(ws):
    fleet = Fleet(ws)
    lake = {"type": "delta", "from": "result", "path": "../lake", **BY_ID}
    fleet.define("a", [{"filter": "1 / id > 0"}], sink=BY_ID, sinks={"lake": lake})
    fleet.start()
    feed_until_spaced(fleet, ids=range(16))
    assert "the last made 32 files." in fleet.daemon.log


def test_a_merge_costs_what_it_rewrites(ws):
    spec = copy_pipeline("id BIGINT, v STRING", [{"set": {"v": "coalesce(v, sha2(cast(id AS STRING), 512))"}}])
    spec["sinks"]["out"] = {"type": "delta", "from": "result", "path": "out", "merge": {"key": "id"}}
    ws.pipeline(spec)
    ws.write("in/0.json", [{"id": key} for key in range(20_000)])
    ws.run()
    daemon = ws.start()
    for batch in range(1, 9):
        ws.write(f"in/{batch}.json", [{"id": batch, "v": "new"}])
        daemon.wait_until(lambda batch=batch: SPACED in daemon.log or f"batch {batch}:" in daemon.log)
    daemon.wait_for_log(r"the last made 2 files and rewrote [12][.\d]* MiB")


def test_rows_that_wait_upstream_are_not_taken_for_idleness(ws):
    """Otherwise the reader's watermark would follow the clock, and pass them."""
    fleet = Fleet(ws)
    fleet.define("a", [{"set": {"ts": f"timestamp_seconds({T} + 56)"}}], sink=BY_ID)
    watermark = {"column": "ts", "delay": "0 seconds", "idle_after": "3 seconds"}
    source = {"path": "../out-a", "schema": "ts TIMESTAMP", "recursive": True, "watermark": watermark}
    fleet.define("b", COUNT, source=source, trigger="10ms")
    fleet.start()
    fed = feed_until_spaced(fleet)
    fleet.wait_for("b", numInputRows=fed - 30)
    time.sleep(5.5)
    fleet.tell("pause", "a")
    fleet.tell("resume", "a")
    fleet.wait_for("b", numInputRows=fed, numLateRows=0)
    fleet.daemon.wait_until(lambda: ws.output("out-b"))
    assert [row["n"] for row in ws.output("out-b")] == [fed]


def test_explain_tells_the_rule_and_the_export_that_spark_lacks_it(ws):
    ws.pipeline(copy_pipeline())
    rule = "spaced by 2 seconds for each file made and 20 seconds for each MiB rewritten, up to 1 minute apart"
    assert rule in " ".join(ws.weir("explain", "--state-dir", "state", PIPELINE).stdout.split())
    assert "Spark does not space small batches" in ws.weir("export", "spark", PIPELINE).stdout


@pytest.mark.parametrize("point", [None, "rejects_drafted", "rejects_part_removed:500"])
def test_many_small_files_of_rejects_are_joined(ws, point):
    ws.pipeline(copy_pipeline())
    ws.write("in/1.json", '{"id": "0"x}\n{"id": 0}\n')
    ws.run()
    (first,) = ws.rejects()
    folder = ws / "state/pipeline.rejects"
    for number in range(1, 1010):
        (folder / f"part-{0:010}-{number:016x}.json").write_text(json.dumps(first | {"record": f'{{"id": {number}}}'}))
    (folder / "part-mine.json").write_text("")
    before = [row["record"] for row in ws.rejects()]
    for name in (2, 3):
        ws.write(f"in/{name}.json", '{"id": "bad"}\n{"id": 0}\n')
        ws.run(crash_at=point if name == 2 else None, status=KILLED if point and name == 2 else 0)
    assert sorted(row["record"] for row in ws.rejects()) == sorted(before + ['{"id": "bad"}'] * 2)
    assert len(ws.parts("state/pipeline.rejects")) == 14 and (folder / "part-mine.json").exists()
    assert max(ws.parts("state/pipeline.rejects"), key=lambda part: part.stat().st_size).stat().st_mode & 0o777 == 0o600
    if not point:
        ws.weir("replay", "--state-dir", "state", PIPELINE, "--source", "events", folder)
        assert sorted(row["id"] for row in ws.output()) == [0, 0, 0, *range(1, 1010)]
