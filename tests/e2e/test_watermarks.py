"""What weir adds to Spark's watermarks: one for each sink, idle inputs, `max_ahead`, and --flush."""

import time

from harness import copy_pipeline, unordered

SCHEMA = "key STRING, ts TIMESTAMP"
COUNT = [
    {"aggregate": {"by": ["window(ts, '1 second')"], "compute": ["count(*) AS n"]}},
    {"select": ["unix_timestamp(window.start) AS start", "n"]},
]


def watermarked(**options):
    return {"watermark": {"column": "ts", "delay": "0 seconds", **options}}


def two_inputs(**options):
    spec = copy_pipeline(SCHEMA, [{"union": ["quiet"]}, *COUNT], watermarked() | {"max_files_per_trigger": 1})
    spec["sources"]["quiet"] = spec["sources"]["events"] | {"path": "quiet"} | watermarked(**options)
    return spec


def test_each_sink_has_the_watermark_of_its_own_query(ws):
    spec = copy_pipeline(SCHEMA, COUNT, watermarked())
    spec["streams"]["only_a"] = {"from": "events", "steps": [{"filter": "key = 'a'"}, *COUNT]}
    spec["sinks"]["only_a"] = spec["sinks"]["out"] | {"from": "only_a", "path": "only_a"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"key": "a", "ts": 10}, {"key": "a", "ts": 20}, {"key": "b", "ts": 30}])
    ws.run()
    assert unordered(ws.output()) == [{"start": 10, "n": 1}, {"start": 20, "n": 1}]
    assert ws.output("only_a") == [{"start": 10, "n": 1}]


def test_a_filter_counts_wherever_the_latest_row_stands(ws):
    ws.pipeline(copy_pipeline(SCHEMA, [{"filter": "key = 'a'"}, *COUNT], watermarked()))
    others = [{"key": "b", "ts": 99}] * 500
    ws.write("in/1.json", [*others, {"key": "a", "ts": 20}, *others, {"key": "a", "ts": 10}])
    ws.run()
    assert ws.output() == [{"start": 10, "n": 1}]


def test_a_step_cannot_serve_two_modes_or_two_watermarks(ws):
    spec = copy_pipeline(SCHEMA, COUNT, watermarked())
    spec["sinks"]["live"] = {"type": "console", "from": "result", "mode": "update"}
    ws.pipeline(spec)
    assert "feeds sink 'out' in append mode and sink 'live' in update mode" in ws.check(status=78).log

    spec = copy_pipeline(SCHEMA, [{"deduplicate": {}}], watermarked())
    spec["sources"]["more"] = spec["sources"]["events"]
    spec["streams"]["both"] = {"from": "result", "steps": [{"union": ["more"]}]}
    spec["sinks"]["both"] = {"type": "console", "from": "both"}
    ws.pipeline(spec)
    assert "sinks that have different watermarks" in ws.check(status=78).log


def test_the_log_names_the_input_that_holds_the_watermark(ws):
    ws.pipeline(two_inputs() | {"trigger": "1ms"})
    for second in range(8):
        ws.write(f"in/{second}.json", [{"ts": second}])
    daemon = ws.start()
    daemon.wait_for_log("'result.aggregate.1' is waiting for the watermark, and input 'quiet' has had no rows yet")
    daemon.stop()
    assert ws.output() == []


def test_an_idle_input_stops_holding_the_watermark(ws):
    ws.pipeline(two_inputs(idle_after="200ms"))
    ws.write("in/1.json", [{"ts": 10}, {"ts": 20}])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    daemon.stop()
    assert ws.output() == [{"start": 10, "n": 1}]


def test_with_all_inputs_idle_the_watermark_moves_on_but_not_while_stopped(ws):
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked(idle_after="100ms")))
    ws.write("in/1.json", [{"ts": 10}])
    ws.run()
    time.sleep(1.2)
    ws.run()
    assert ws.output() == []
    daemon = ws.start()
    daemon.wait_until(ws.output)
    daemon.stop()
    assert ws.output() == [{"start": 10, "n": 1}]


def test_max_ahead_rejects_a_row_from_the_future(ws):
    now = int(time.time())
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked(max_ahead="1 hour")))
    ws.write("in/1.json", [{"ts": now - 10}, {"ts": now + 7200}, {"ts": now}])
    ws.run()
    assert ws.output() == [{"start": now - 10, "n": 1}]
    assert [(row["reason"], row["origin"]["line"]) for row in ws.rejects()] == [("ahead", 2)]


def test_flush_emits_open_windows_once_and_seals(ws):
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked(delay="1 hour")))
    ws.write("in/1.json", [{"ts": 10}, {"ts": 20}])
    assert "--flush" in ws.run().log
    assert ws.output() == []
    for _ in range(2):
        ws.run("--flush")
        assert unordered(ws.output()) == [{"start": 10, "n": 1}, {"start": 20, "n": 1}]

    ws.write("in/2.json", [{"ts": 20}])
    assert "weir reset pipeline.yaml --all" in ws.run(status=78).log


def test_flush_without_any_input_seals_nothing(ws):
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked()))
    assert "seals nothing" in ws.run("--flush").log
    ws.write("in/1.json", [{"ts": 10}])
    ws.run("--flush")
    assert ws.output() == [{"start": 10, "n": 1}]


def test_flush_goes_through_a_chain(ws):
    join = {"with": "more", "type": "left_outer", "condition": "key = k AND t BETWEEN ts AND ts + INTERVAL 1 HOUR"}
    spec = copy_pipeline(SCHEMA, [{"join": join}, {"drop": ["t"]}, *COUNT], watermarked())
    more = {"path": "more", "schema": "k STRING, t TIMESTAMP"} | watermarked(column="t")
    spec["sources"]["more"] = spec["sources"]["events"] | more
    ws.pipeline(spec)
    ws.write("in/1.json", [{"key": "a", "ts": 10}])
    ws.run("--flush")
    assert ws.output() == [{"start": 10, "n": 1}]
