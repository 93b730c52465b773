"""The aggregate step beyond what Spark can record: rejects, limits, edits and messages."""

from datetime import UTC, datetime

import pytest
from harness import copy_pipeline, unordered

SCHEMA = "key STRING, n BIGINT, ts TIMESTAMP, gap STRING, m MAP<STRING,INT>"
WINDOW = "window(ts, '10 seconds')"
SLIDING = "window(ts, '30 seconds', '10 seconds')"
SESSION = "session_window(ts, '10 seconds')"
COUNT = "count(*) AS total"


def pipeline(by, compute, mode="append", watermark=True, after=(), **top_level):
    source = {"watermark": {"column": "ts", "delay": "0 seconds"}} if watermark else {}
    steps = [{"aggregate": {"by": by, "compute": compute}}, *after]
    spec = copy_pipeline(SCHEMA, steps, source, **top_level)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": mode}
    return spec


def feed(ws, rows, *flags, **options):
    """Runs one more file of rows, whose `ts` is in seconds."""
    ws.write(f"in/{len(list((ws / 'in').iterdir()))}.json", rows)
    return ws.run(*flags, **options)


def seconds(text):
    return datetime.fromisoformat(text).astimezone(UTC).timestamp()


def by_start(rows, window="window"):
    """Each row as a tuple that begins with its window's start, in seconds."""
    flat = [(seconds(row[window]["start"]), *(value for name, value in row.items() if name != window)) for row in rows]
    return sorted(flat, key=lambda row: (row[0], str(row[1])))


def rejected(ws):
    return sorted((row["origin"]["line"], row["reason"], row["message"]) for row in ws.rejects())


def test_a_row_that_fails_is_rejected_once_and_joins_no_group(ws):
    ws.pipeline(pipeline([WINDOW, "CAST(key AS INT) AS k"], [COUNT, "sum(10 div n) AS a", "max(7 % n) AS b"]))
    rows = [{"key": "1", "n": 5, "ts": 1}, {"key": "x", "n": 5, "ts": 1}, {"key": "1", "n": 0, "ts": 1}, {"key": "1"}]
    assert by_start(feed(ws, rows, "--flush").rows) == [(0, 1, 1, 2, 2)]
    rejects = rejected(ws)
    assert [row[:2] for row in rejects] == [(2, "error"), (3, "error"), (4, "error")]
    assert rejects[2][2] == "ts is null, so the row belongs to no window"
    assert {row["step"] for row in ws.rejects()} == {"result.aggregate.1"}


@pytest.mark.parametrize("mode", ["append", "update"])
def test_a_row_is_late_only_when_no_window_takes_it(ws, mode):
    ws.pipeline(pipeline([SLIDING], [COUNT], mode))
    feed(ws, [{"ts": 100}])
    rows = feed(ws, [{"ts": 80}, {"ts": 79}], "--flush").rows
    assert by_start(rows)[0] == (80, 2)
    [(line, reason, message)] = rejected(ws)
    assert (line, reason) == (2, "late")
    assert message.startswith("its last window's end, 1970-01-01T00:01:40.000Z, is not after the watermark")


@pytest.mark.parametrize("window", [SLIDING, SESSION])
def test_a_time_whose_window_cannot_be_written_is_rejected(ws, window):
    window = window.replace("ts,", "timestamp_micros(n),")
    ws.pipeline(pipeline([window, "key"], [COUNT], "complete", watermark=False))
    assert {row["total"] for row in feed(ws, [{"n": 2**63 - 2}, {"n": 0}]).rows} == {1}
    [(line, _, message)] = rejected(ws)
    assert line == 1
    assert "too far from 1970" in message


def test_a_row_without_a_usable_gap_is_rejected(ws):
    ws.pipeline(pipeline(["session_window(ts, gap)", "key"], [COUNT]))
    rows = [{"key": "a", "ts": 1, "gap": gap} for gap in ("5 seconds", None, "soon", "-1 second", "", "5 seconds")]
    assert by_start(feed(ws, rows, "--flush").rows, "session_window") == [(1, "a", 2)]
    rejects = rejected(ws)
    assert [line for line, _, _ in rejects] == [2, 3, 4, 5]
    for (_, _, message), words in zip(rejects, ["gap is null", "soon", "not above zero", "gap"], strict=True):
        assert words in message


def test_a_group_that_overflows_is_rejected_until_it_fits_again(ws):
    ws.pipeline(pipeline(["key"], ["sum(n) AS total"], "update"))
    big = {"key": "a", "n": 2**62}
    assert feed(ws, [big, big, {"key": "b", "n": 1}]).rows == [{"key": "b", "total": 1}]
    [reject] = ws.rejects()
    assert reject["message"].startswith("sum(n) overflows bigint for this group; cast its argument to DECIMAL(38,0)")
    assert (reject["record_format"], reject["record"]) == ("row", '{"key":"a","sum(n)":null}')
    assert feed(ws, [{"key": "a", "n": -1}]).rows == [{"key": "a", "total": 2**63 - 1}]


def test_flush_emits_the_group_of_a_null_time_key(ws):
    ws.pipeline(pipeline(["ts"], [COUNT]))
    assert feed(ws, [{}, {}]).rows == []
    assert ws.run("--flush").rows == [{"ts": None, "total": 2}]


def test_one_array_past_the_memory_limit_stops_the_pipeline_and_loses_nothing(ws):
    compute = ["size(reverse(collect_list(repeat(key, 100000)))) AS total"]
    ws.pipeline(pipeline(["key"], compute, "update", memory_limit="4 MiB"))
    log = feed(ws, [{"key": "a"}] * 200, status=1).log
    assert 'for the group key = "a", the array of collect_list(repeat(key, 100000)) would take 19' in log
    ws.pipeline(pipeline(["key"], compute, "update"))
    assert ws.run().rows == [{"key": "a", "total": 200}]


def test_compute_is_matched_by_definition(ws):
    ws.pipeline(pipeline(["key"], [COUNT, "avg(n) AS mean", "collect_list(n) AS ns", "min(n) AS low"], "update"))
    feed(ws, [{"key": "a", "n": 1}, {"key": "idle", "n": 7}])

    ws.pipeline(pipeline(["KEY AS k"], ["array_agg(N) AS every", "max(n) AS top", "mean(n) + count(1) AS x"], "update"))
    result = feed(ws, [{"key": "a", "n": 3}, {"key": "b", "n": 4}])
    assert unordered(result.rows) == [
        {"k": "a", "every": [1, 3], "top": None, "x": 4.0},
        {"k": "b", "every": [4], "top": 4, "x": 5.0},
    ]
    assert "max(n) of bigint is new, so it is null for the groups that are already open" in result.log

    # min(n) returns. It missed a row of a, and all of b, but nothing of the idle key.
    ws.pipeline(pipeline(["key"], ["min(n) AS low", "max(n) AS top", COUNT], "update"))
    rows = feed(ws, [{"key": key, "n": 9} for key in ("a", "b", "idle", "new")]).rows
    assert sorted(tuple(row.values()) for row in rows) == [
        ("a", None, None, 3),
        ("b", None, 9, 2),
        ("idle", 7, None, 2),
        ("new", 9, 9, 1),
    ]


def test_a_new_aggregate_is_null_only_for_the_windows_that_were_open(ws):
    ws.pipeline(pipeline([SLIDING], [COUNT]))
    feed(ws, [{"ts": 35, "n": 1}])
    ws.pipeline(pipeline([SLIDING], ["collect_list(n) AS ns", COUNT]))
    rows = feed(ws, [{"ts": 55, "n": 2}], "--flush").rows
    assert by_start(rows) == [(10, None, 1), (20, None, 1), (30, None, 2), (40, [2], 1), (50, [2], 1)]


def test_a_session_that_joins_an_older_one_takes_its_nulls(ws):
    def edit(*compute):
        spec = pipeline([SESSION, "key"], list(compute))
        spec["sources"]["events"]["watermark"]["delay"] = "1 hour"
        ws.pipeline(spec)

    edit(COUNT)
    feed(ws, [{"key": "a", "ts": 20}, {"key": "idle", "ts": 20}])
    edit(COUNT, "sum(n) AS n_sum")
    feed(ws, [{"key": "a", "ts": 0, "n": 1}, {"key": "a", "ts": 50, "n": 2}])
    rows = feed(ws, [{"key": "a", "ts": 10, "n": 4}], "--flush").rows
    assert by_start(rows, "session_window") == [(0, "a", 3, None), (20, "idle", 1, None), (50, "a", 1, 2)]


def test_an_aggregate_that_nothing_reads_is_kept(ws):
    compute = [COUNT, "sum(n) AS n_sum"]
    ws.pipeline(pipeline(["key"], compute, "update", after=[{"drop": "n_sum"}]))
    feed(ws, [{"key": "a", "n": 1}])
    ws.pipeline(pipeline(["key"], compute, "update"))
    assert feed(ws, [{"key": "a", "n": 2}]).rows == [{"key": "a", "total": 2, "n_sum": 3}]


def test_the_same_window_spelled_otherwise_and_another_mode_are_followed(ws):
    ws.pipeline(pipeline([SLIDING], [COUNT], "update"))
    feed(ws, [{"ts": 35}])
    feed(ws, [{"ts": 45}])
    ws.pipeline(pipeline(["WINDOW(TS, INTERVAL 30 SECONDS, '10000 milliseconds') AS w"], [COUNT]))
    assert by_start(ws.run("--flush").rows, "w") == [(20, 2), (30, 2), (40, 1)]


@pytest.mark.parametrize(
    ("by", "compute", "mode", "words"),
    [
        ([WINDOW, "key"], "max(n) AS x", "update", "has stored min(n) for 'x', which is now max(n)"),
        (["window(ts, '20 seconds')", "key"], "min(n) AS x", "update", "window(ts, 20 seconds)"),
        ([SLIDING, "key"], "min(n) AS x", "update", "30 seconds every 10 seconds"),
        ([WINDOW, "gap"], "min(n) AS x", "update", "gap of string"),
        ([WINDOW], "min(n) AS x", "update", "key of string"),
        ([WINDOW, "key"], "min(n) AS x", "complete", "kept for ever"),
    ],
)
def test_an_edit_that_changes_what_state_means_is_refused(ws, by, compute, mode, words):
    before = pipeline([WINDOW, "key"], ["min(n) AS x"], "update")
    ws.pipeline(before)
    feed(ws, [{"key": "a", "n": 1, "ts": 1}])
    ws.pipeline(pipeline(by, [compute], mode))
    log = feed(ws, [{"key": "a", "n": 2, "ts": 2}], status=78).log
    assert words in log
    assert "weir reset pipeline.yaml --step result.aggregate.1" in log
    ws.pipeline(before)
    assert by_start(ws.run().rows) == [(0, "a", 1)]


def test_inspect_shows_the_open_groups_also_after_an_edit(ws):
    ws.pipeline(pipeline([SLIDING, "key"], [COUNT], "update"))
    feed(ws, [{"key": "a", "ts": 35}, {"key": "b", "ts": 5}, {"key": "c", "ts": 25}])
    ws.pipeline(pipeline([SLIDING, "key"], [COUNT, "sum(n) AS x"], "update"))
    rows = ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", "--step", "result.aggregate.1").rows
    assert list(rows[0]) == ["window", "key", "count(1)", "sum(n)"]
    assert [row[:2] for row in by_start(rows)] == [(10, "a"), (10, "c"), (20, "a"), (20, "c"), (30, "a")]
    assert {row[2:] for row in by_start(rows)} == {(1, None)}


MISTAKES = [
    (["key"], ["n + count(*)"], "'n' is neither a key nor inside an aggregate function; add it to `by`"),
    (["upper(key)"], ["events.key"], "'events.key' is neither a key"),
    (["key"], ["count(DISTINCT n)"], "use approx_count_distinct(x), or size(collect_set(x)) for an exact count"),
    (["key"], ["summ(n)"], "unknown function 'summ'; did you mean 'sum'?"),
    (["key"], ["max(sum(n))"], "sum() cannot stand in a key or inside another aggregate"),
    (["key"], ["sum(ts)"], "sum() needs a number or an interval, but ts is timestamp"),
    (["key"], ["max(m)"], "max() needs values that can be ordered"),
    (["key"], ["bool_or(n)"], "bool_or() needs a condition, but n is bigint"),
    (["key"], ["max_by(n)"], "max_by() cannot take 1 argument; write max_by(x, y)"),
    (["key"], ["sum(n) IGNORE NULLS"], "sum() does not take IGNORE NULLS"),
    (["key"], ["sum(n) FILTER (WHERE n)"], "FILTER must be boolean"),
    (["key"], ["percentile(n, 95)"], "must be from 0 to 1: write 0.95 for the 95th percentile"),
    (["key"], ["percentile(n, n)"], "the fraction of percentile() must be a constant double"),
    (["key"], ["approx_percentile(n, 0.5, 0)"], "the accuracy of approx_percentile() must be from 1"),
    (["key"], ["approx_count_distinct(n, 2)"], "must be from 0.001 to 0.39"),
    ([], [], "aggregate needs `by`, `compute` or both"),
    (["m"], [COUNT], "a map cannot be a key"),
    ([WINDOW, SLIDING], [COUNT], "an aggregate can have only one window"),
    ([WINDOW, "ts"], [COUNT], "'window' and 'ts' are both event times"),
    ([WINDOW + ".start"], [COUNT], "window() must be a whole entry of `by`"),
    (["window(ts)"], [COUNT], "write a window as window(time, size[, slide[, offset]])"),
    (["window(n, '1 minute')"], [COUNT], "but n is bigint; convert it with timestamp_seconds()"),
    (["window(ts, 60)"], [COUNT], "a window's size must be a fixed duration in quotes"),
    (["window(ts, '1 month')"], [COUNT], "month"),
    (["window(ts, '0 seconds')"], [COUNT], "a window's size must be above zero"),
    (["window(ts, '1 minute', '5 minutes')"], [COUNT], "the slide (5 minutes) is longer than the window (1 minute)"),
    (["window(ts, '1 hour', '1 minute', '1 minute')"], [COUNT], "the offset (1 minute) must be shorter"),
    (["window(ts, '1 day', '1 second')"], [COUNT], "more than 10000 windows"),
    (["session_window(ts, '-1 second')", "key"], [COUNT], "a session's gap must be above zero"),
    (["session_window(ts, 30)", "key"], [COUNT], "a session's gap must be text such as '5 minutes'"),
]


@pytest.mark.parametrize(("by", "compute", "words"), MISTAKES)
def test_a_mistake_is_explained(ws, by, compute, words):
    ws.pipeline(pipeline(by, compute, "update"))
    result = ws.check(status=78)
    assert words in result.log + result.stdout


def test_a_session_window_needs_another_key(ws):
    ws.pipeline(pipeline([SESSION], [COUNT]))
    result = ws.check(status=78)
    assert "a session window needs another key beside it" in result.log + result.stdout


@pytest.mark.parametrize(
    ("by", "mode", "warns"),
    [(["key"], "update", True), ([WINDOW], "complete", True), ([WINDOW], "update", False), ([], "update", False)],
)
def test_check_warns_of_unbounded_state(ws, by, mode, warns):
    ws.pipeline(pipeline(by, [COUNT], mode))
    result = ws.check()
    assert ("unbounded" in result.log + result.stdout) == warns


def test_a_mean_of_intervals_overflows_with_its_sum(ws):
    compute = "CAST(try_avg(id * INTERVAL '1' MONTH) AS STRING) AS mean"
    steps = [{"aggregate": {"by": "k", "compute": compute}}]
    sink = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(copy_pipeline("k INT, id INT", steps) | {"sinks": {"out": sink}})
    ws.write("in/1.json", [{"k": 0, "id": 2**31 - 1}, {"k": 0, "id": 1}, {"k": 1, "id": 12}, {"k": 1, "id": 15}])
    means = {row["k"]: row["mean"] for row in ws.run().rows}
    assert means == {0: None, 1: "INTERVAL '1-2' YEAR TO MONTH"}


@pytest.mark.parametrize("key", ["from_unixtime(id, 'yyyy-MM-dd')", "unix_timestamp(text)", "to_json(struct(ts))"])
def test_another_time_zone_is_refused_where_a_key_depends_on_it(ws, key):
    steps = [{"aggregate": {"by": f"{key} AS key", "compute": "count(*) AS n"}}]
    spec = copy_pipeline("id BIGINT, text STRING, ts TIMESTAMP", steps)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "mode": "update"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.pipeline(spec | {"time_zone": "Asia/Tokyo"})
    assert "Asia/Tokyo" in ws.run(status=78).log


def test_formatted_times_as_keys_differ_within_and_between_seconds(ws):
    by = ["date_format(ts, 'ss') AS second", "date_format(ts, 'ss.S') AS tenth"]
    ws.pipeline(pipeline(by, [COUNT], "update", watermark=False))
    rows = feed(ws, [{"ts": ts} for ts in (-0.5, -0.2, 0.2, 0.2, None, 0.5, 1.5, 0.2)]).rows
    want = {("59", "59.5"): 1, ("59", "59.8"): 1, ("00", "00.2"): 3, ("00", "00.5"): 1, ("01", "01.5"): 1}
    assert {(row["second"], row["tenth"]): row["total"] for row in rows} == want | {(None, None): 1}
