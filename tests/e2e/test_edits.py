"""Editing a pipeline that has a checkpoint, and the commands that look at it and clear it."""

import re
import shlex
import time

import pytest
from harness import KILLED, copy_pipeline, json_lines, unordered

SCHEMA = "id INT, key STRING, ts TIMESTAMP"
WATERMARK = {"watermark": {"column": "ts", "delay": "1 minute"}}
BY_DAY = ["window(ts, '10 seconds')", "to_date(ts) AS day"]


def counting(by=("window(ts, '10 seconds')", "key"), compute=("count(*) AS n",), before=(), **options):
    steps = [*before, {"aggregate": {"by": list(by), "compute": list(compute), **options}}, {"drop": ["window"]}]
    return copy_pipeline(SCHEMA, steps, WATERMARK)


def joining(condition="events.key = more.key", columns=("events.id", "more.id AS other")):
    spec = copy_pipeline(SCHEMA, [{"join": {"with": "more", "condition": condition}}, {"select": list(columns)}])
    spec["sources"]["more"] = spec["sources"]["events"] | {"path": "more"}
    return spec


def first_run(ws, spec):
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1, "key": "a", "ts": 1}])
    ws.run()


def reset(ws, *flags, **options):
    return ws.weir("reset", "--state-dir", "state", "pipeline.yaml", *flags, **options)


def inspect(ws, *flags, **options):
    return ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", *flags, **options).stdout


def refused_until_reset(ws, *words, path="pipeline.yaml"):
    """The run is refused with these words, twice over, and the last command that it names lets it start."""
    for _ in range(2):
        log = ws.run(status=78, path=path).log
    assert words[0] in ws.check(status=78, path=path).log
    for word in words:
        assert word in log
    command = re.findall(r"`weir (reset [^`]+)`", log)[-1]
    ws.weir(*shlex.split(command), "--yes")
    ws.run(path=path)


def test_stateless_steps_limits_trigger_and_delay_are_followed(ws):
    first_run(ws, counting())
    spec = counting(before=[{"filter": "id < 100"}, {"set": {"key": "lower(key)"}}])
    spec |= {"trigger": "5 seconds", "memory_limit": "1 MiB"}
    spec["sources"]["events"] |= {"max_files_per_trigger": 7, "watermark": {"column": "ts", "delay": "1 second"}}
    ws.pipeline(spec)
    ws.write("in/2.json", [{"id": 2, "key": "A", "ts": 2}, {"id": 100, "key": "a", "ts": 3}, {"id": 4, "ts": 11}])
    ws.run()
    assert ws.output() == [{"key": "a", "n": 2}]


def test_a_longer_delay_does_not_reopen_a_window(ws):
    first_run(ws, counting())
    ws.write("in/2.json", [{"id": 2, "key": "a", "ts": 75}])
    ws.run()
    spec = counting()
    spec["sources"]["events"]["watermark"] = {"column": "ts", "delay": "1 day"}
    ws.pipeline(spec)
    ws.write("in/3.json", [{"id": 3, "key": "a", "ts": 2}])
    ws.run()
    assert ws.output() == [{"key": "a", "n": 1}]
    assert [row["reason"] for row in ws.rejects()] == ["late"]


def test_a_new_source_sink_and_step_start_afresh(ws):
    first_run(ws, copy_pipeline(SCHEMA, [{"select": ["id"]}]))
    spec = copy_pipeline(SCHEMA, [{"union": ["more"]}, {"deduplicate": {"by": ["id"]}}, {"select": ["id"]}])
    spec["sources"]["more"] = spec["sources"]["events"] | {"path": "more"}
    spec["sinks"]["second"] = spec["sinks"]["out"] | {"path": "second"}
    ws.pipeline(spec)
    ws.write("more/1.json", [{"id": 1}, {"id": 2}, {"id": 2}])
    ws.run()
    assert ws.output() == [{"id": 1}, {"id": 1}, {"id": 2}]
    assert ws.output("second") == [{"id": 1}, {"id": 2}]


def test_compute_entries_are_matched_by_definition(ws):
    first_run(ws, counting(compute=["count(*) AS n", "min(id) AS low", "sum(id) AS total"]))
    ws.pipeline(counting(compute=["SUM( id ) AS ids", "max(id) AS high", "count(*) AS n"]))
    ws.write("in/2.json", [{"id": 2, "key": "a", "ts": 2}, {"id": 3, "key": "b", "ts": 2}])
    ws.run("--flush")
    assert unordered(ws.output()) == unordered(
        [{"key": "a", "ids": 3, "high": None, "n": 2}, {"key": "b", "ids": 3, "high": 3, "n": 1}]
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (counting(), counting(by=["window(ts, '10 seconds')", "id"])),
        (counting(), counting(by=["window(ts, '20 seconds')", "key"])),
        (counting(), counting(before=[{"set": {"key": "length(key)"}}])),
        (copy_pipeline(SCHEMA, [{"deduplicate": {"by": ["id"]}}]), copy_pipeline(SCHEMA, [{"deduplicate": {}}])),
        (counting(by=BY_DAY), counting(by=BY_DAY) | {"time_zone": "Europe/Paris"}),
        (joining(), joining(condition="events.id = more.id")),
    ],
    ids=["keys", "window", "key type", "deduplication keys", "time zone", "join condition"],
)
def test_an_edit_that_changes_what_state_means_is_refused(ws, before, after):
    first_run(ws, before)
    ws.pipeline(after)
    refused_until_reset(ws, "when its checkpoint was written, and is now", "--step result.")


@pytest.mark.parametrize(
    ("narrow", "wide"), [("SMALLINT", "INT"), ("INT", "BIGINT"), ("INT", "DOUBLE"), ("BIGINT", "DOUBLE")]
)
def test_a_wider_number_keeps_its_aggregates_and_another_type_is_refused(ws, narrow, wide):
    def with_type(name):
        spec = counting(compute=["min(id) AS low", "max(id) AS high", "first(id) AS one", "sum(id) AS total"])
        spec["sources"]["events"]["schema"] = SCHEMA.replace("INT", name)
        return spec

    ws.write("in/0.json", [{"id": -3, "key": "a", "ts": 1}, {"key": "b", "ts": 1}])
    first_run(ws, with_type(narrow))
    ws.pipeline(with_type("DECIMAL(9,2)"))
    assert "(id) of another type" in ws.run(status=78).log
    ws.pipeline(with_type(wide))
    ws.write("in/2.json", [{"id": 0, "key": "a", "ts": 2}, {"id": 7, "key": "b", "ts": 2}])
    ws.run("--flush")
    assert sorted(ws.output(), key=lambda row: row["key"]) == [
        {"key": "a", "low": -3, "high": 1, "one": -3, "total": -2},
        {"key": "b", "low": 7, "high": 7, "one": None, "total": 7},
    ]


def test_another_event_time_column_is_refused(ws):
    def judged_by(column):
        watermark = {"watermark": {"column": column, "delay": "1s"}}
        return copy_pipeline(f"{SCHEMA}, seen TIMESTAMP", [{"deduplicate": {"by": ["id"]}}], watermark)

    first_run(ws, judged_by("ts"))
    ws.pipeline(judged_by("seen"))
    refused_until_reset(ws, "has judged its rows by the event time 'ts'")


def test_a_join_can_read_fewer_columns_but_not_more(ws):
    first_run(ws, joining(columns=["events.ts", "events.id", "more.id AS other"]))
    ws.pipeline(joining())
    ws.write("more/1.json", [{"id": 7, "key": "a"}])
    ws.run()
    assert ws.output() == [{"id": 1, "other": 7}]
    ws.pipeline(joining(columns=["events.ts", "events.id", "more.id AS other"]))
    refused_until_reset(ws, "now needs column", "of 'events'", "--step result.join.1")


def test_another_folder_under_an_old_id_is_refused(ws):
    first_run(ws, copy_pipeline())
    ws.pipeline(copy_pipeline(source={"path": "elsewhere"}))
    ws.write("elsewhere/1.json", [{"id": 2}])
    refused_until_reset(ws, "elsewhere", "--source events")
    ws.pipeline(copy_pipeline(source={"path": "elsewhere"}, sink={"path": "moved"}))
    ws.write("elsewhere/2.json", [{"id": 3}])
    refused_until_reset(ws, "moved", "--sink out")
    assert (ws.output(), ws.output("moved")) == ([{"id": 1}, {"id": 2}], [{"id": 3}])


def test_a_mistyped_path_can_be_corrected_before_anything_was_read(ws):
    ws.pipeline(copy_pipeline(source={"path": "typo"}, sink={"path": "typo2"}))
    ws.run()
    first_run(ws, copy_pipeline())
    assert ws.output() == [{"id": 1}]


def renamed_stream(spec):
    return spec | {
        "streams": {"other": spec["streams"]["result"]},
        "sinks": {"out": spec["sinks"]["out"] | {"from": "other"}},
    }


def test_a_renamed_step_keeps_its_state_under_its_old_id(ws):
    first_run(ws, counting())
    ws.pipeline(renamed_stream(counting()))
    assert "add `id: result.aggregate.1`" in ws.run(status=78).log
    ws.pipeline(renamed_stream(counting(id="result.aggregate.1")))
    ws.run("--flush")
    assert ws.output() == [{"key": "a", "n": 1}]


def test_state_that_nothing_claims_is_refused(ws):
    first_run(ws, counting())
    ws.pipeline(copy_pipeline(SCHEMA))
    refused_until_reset(ws, "holds the state of step 'result.aggregate.1'")


def test_a_renamed_source_is_refused_rather_than_read_again(ws):
    first_run(ws, copy_pipeline())
    spec = copy_pipeline(sink={"from": "renamed"})
    spec["sources"] = {"renamed": spec["sources"]["events"]}
    ws.pipeline(spec)
    assert "add `id: events`" in ws.run(status=78).log
    spec["sources"]["renamed"]["id"] = "events"
    ws.pipeline(spec)
    ws.run()
    assert ws.output() == [{"id": 1}]


def test_unpublished_output_that_nothing_claims_is_refused(ws):
    spec = copy_pipeline()
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run(crash_at="batch_committed", status=KILLED)
    ws.pipeline(spec | {"sinks": {"renamed": spec["sinks"]["out"]}})
    assert "holds unpublished output of sink 'out'" in ws.run(status=78).log
    ws.pipeline(spec | {"sinks": {"renamed": spec["sinks"]["out"] | {"id": "out"}}})
    ws.run()
    assert ws.output() == [{"id": 1}]


def test_a_renamed_file_is_refused(ws):
    first_run(ws, copy_pipeline())
    (ws / "pipeline.yaml").rename(ws / "renamed.yaml")
    assert "add `name: pipeline`" in ws.run(path="renamed.yaml", status=78).log
    ws.pipeline(copy_pipeline(name="pipeline"), "renamed.yaml")
    ws.run(path="renamed.yaml")
    assert ws.output() == [{"id": 1}]

    ws.pipeline(copy_pipeline(), "renamed.yaml")
    refused_until_reset(ws, "belongs to no file", path="renamed.yaml")
    assert ws.output() == [{"id": 1}, {"id": 1}]


def test_a_copy_of_a_file_is_another_pipeline(ws):
    first_run(ws, copy_pipeline())
    ws.pipeline(copy_pipeline(), "copy.yaml")
    ws.run(path="copy.yaml")
    assert ws.output() == [{"id": 1}, {"id": 1}]


def test_inspect_beside_the_daemon(ws):
    first_run(ws, counting())
    daemon = ws.start()
    ws.write("in/2.json", [{"id": 2, "key": "a", "ts": 2}, {"id": 3, "key": "b", "ts": 3}])
    daemon.wait_until(lambda: "newest: 2.json" in inspect(ws))
    assert re.search(r"step result.aggregate.1: .*\n +2 keys in ", inspect(ws))
    groups = json_lines(inspect(ws, "--step", "result.aggregate.1"))
    assert sorted((group["key"], group["window"]["end"]) for group in groups) == [
        ("a", "1970-01-01T00:00:10.000Z"),
        ("b", "1970-01-01T00:00:10.000Z"),
    ]
    assert (
        "result.aggregate.1" in ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", "--step", "x", status=1).log
    )
    assert str(daemon.process.pid) in reset(ws, "--all", "--yes", status=1).log
    daemon.stop()


def test_inspect_shows_the_state_of_a_join_and_of_deduplication(ws):
    spec = joining()
    spec["streams"]["result"]["steps"].insert(0, {"deduplicate": {"by": ["id"]}})
    first_run(ws, spec)
    assert json_lines(inspect(ws, "--step", "result.deduplicate.1")) == [{"id": 1, "_expires": None}]
    assert json_lines(inspect(ws, "--step", "result.join.1")) == [
        {"side": "events", "key": {"key": "a"}, "left": {"id": 1}, "right": None, "matched": False, "_expires": None}
    ]


def test_reset_changes_nothing_without_consent(ws):
    first_run(ws, counting())
    before = inspect(ws)
    assert "loses its state" in reset(ws, "--all", "--dry-run").stdout
    assert "add --yes" in reset(ws, "--all", status=1).log
    assert "did you mean 'events'" in reset(ws, "--source", "evnts", "--yes", status=1).log
    assert "not 'soon'" in reset(ws, "--source", "events", "--to", "soon", "--yes", status=1).log
    reset(ws, "--yes", status=2)
    assert inspect(ws) == before


@pytest.mark.parametrize(("when", "again"), [("earliest", [1, 2]), ("latest", []), ("second file", [2])])
def test_reset_moves_a_source_and_batch_ids_go_on(ws, when, again):
    first_run(ws, copy_pipeline(sink={"batch_id_column": "batch"}))
    second = ws.write("in/2.json", [{"id": 2}])
    ws.run()
    if when == "second file":
        when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second.stat().st_mtime))
    reset(ws, "--source", "events", "--to", when, "--yes")
    ws.run()
    assert ws.output() == [{"id": 1, "batch": 0}, {"id": 2, "batch": 1}] + [{"id": id, "batch": 2} for id in again]


def test_reset_all_lifts_the_seal_and_replays(ws):
    first_run(ws, counting())
    ws.run("--flush")
    reset(ws, "--all", "--yes")
    ws.run("--flush")
    assert ws.output() == [{"key": "a", "n": 1}] * 2
    assert ws.rejects() == []
