"""The tools for writing a pipeline: `weir explain`, `weir preview` and `weir test`."""

import re

import pytest
from harness import PIPELINE, ROOT, copy_pipeline

# Nothing listens at these addresses.
CLICKS = """
    sources:
      clicks:
        type: kafka
        brokers: 127.0.0.1:1
        topics: [clicks]
        format: json
        schema: page STRING, ts TIMESTAMP
        watermark: {column: ts, delay: 10 minutes}
    streams:
      counts:
        from: clicks
        steps:
          - aggregate:
              by: window(ts, '5 minutes'), page
              compute: count(*) AS views
          - select: page, views
    sinks:
      lake: {type: delta, from: counts, path: lake}
      hook: {type: http, from: rejects, url: "http://me:sesame-1234@127.0.0.1:1/"}
"""
CASE = """
    pipeline: ../pipeline.yaml
    runs:
      - rows:
          clicks: [{page: /, ts: 2026-03-01T12:00:00Z}, {page: /, ts: 2026-03-01T12:01:00Z}]
        expect: {lake: []}
      - flush: true
        expect:
          lake: [{page: /, views: 2}]
"""


def files_in(ws):
    return sorted(str(path.relative_to(ws.path)) for path in ws.path.rglob("*") if path.is_file())


def test_explain(ws):
    ws.pipeline(CLICKS)
    text = ws.weir("explain", PIPELINE).stdout
    for words in ("counts.aggregate.1", "views BIGINT", "10 minutes", "exactly once", "at least once"):
        assert words in text
    assert "sesame" not in text
    assert files_in(ws) == [PIPELINE]


def test_explain_shows_expressions_as_sql_and_a_merge_with_its_key(ws):
    steps = [
        {"filter": "id > 0 -- not the tests' rows\n  AND `a b` <> 'x  y'"},
        {"aggregate": {"by": ["id % 2 AS odd", "`a b`"], "compute": "sum(id) AS `the sum`"}},
    ]
    spec = copy_pipeline("id INT, `a b` STRING", steps)
    merge = {"key": ["odd", "a b"]}
    stream = spec["sinks"]["out"]["from"]
    spec["sinks"]["out"] = dict(type="sqlite", path="o.db", table="t", mode="update", merge=merge) | {"from": stream}
    ws.pipeline(spec)
    lines = ws.weir("explain", PIPELINE).stdout.splitlines()
    assert "    evaluates  id > 0 AND `a b` <> 'x  y'" in lines
    assert "    evaluates  sum(id) AS `the sum`" in lines
    assert "    state      groups by id % 2 of int, `a b` of string, kept for ever" in lines
    assert "    mode       merge by key odd, a b; it gets the rows of update mode" in lines


def test_preview_touches_no_checkpoint_sink_or_input(ws):
    steps = [{"aggregate": {"by": "window(ts, '1 minute')", "compute": "sum(id) AS ids"}}, {"select": "ids"}]
    source = {"after_read": "delete", "watermark": {"column": "ts", "delay": "1 hour"}}
    ws.pipeline(copy_pipeline("id INT, ts TIMESTAMP", steps, source))
    ws.write("in/1.json", [{"id": 1, "ts": 60}, {"id": 2, "ts": 61}, {"id": "x"}])
    before = files_in(ws)

    def preview(*flags, **options):
        return ws.weir("preview", PIPELINE, *flags, **options)

    assert re.search(r"\| +3 \|", preview().stdout)
    assert [row["id"] for row in preview("--stream", "events", "--format", "json", "--rows", 1).rows] == [1]
    assert [row["reason"] for row in preview("--stream", "rejects", "--format", "json").rows] == ["malformed"]
    assert "did you mean 'result'" in preview("--stream", "reslt", status=None).log
    assert files_in(ws) == before


def test_options_from_a_connection_are_tried_like_a_sources_own(ws):
    shared = {"type": "files", "after_read": "delete", "include_existing": False}
    spec = copy_pipeline(source={"connection": "drop"}, connections={"drop": shared})
    del spec["sources"]["events"]["type"]
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    assert ws.weir("preview", PIPELINE, "--format", "json").rows == [{"id": 1}]
    assert (ws / "in/1.json").exists()
    run = {"files": {"in/2.json": '{"id": 2}\n'}, "expect": {"out": [{"id": 2}]}}
    ws.pipeline({"pipeline": PIPELINE, "runs": [run]}, "case.yaml")
    assert "1 passed" in ws.weir("test", "case.yaml").stdout


def test_preview_of_kafka_moves_no_offset(ws, broker):
    topic = broker.topic()
    broker.send(topic, ['{"id": 1}', '{"id": 2}'])
    spec = copy_pipeline()
    spec["sources"]["events"] = {"type": "kafka", "brokers": broker.address, "topics": [topic]}
    spec["sources"]["events"] |= {"format": "json", "schema": "id INT"}
    ws.pipeline(spec)
    assert sorted(row["id"] for row in ws.weir("preview", PIPELINE, "--format", "json").rows) == [1, 2]
    ws.run()
    assert len(ws.output()) == 2


def test_a_case_gives_rows_to_kafka_and_expects_them_at_delta(ws):
    ws.pipeline(CLICKS)
    ws.pipeline(CASE, "cases/views.yaml")
    assert "1 passed" in ws.weir("test", "cases").stdout
    assert files_in(ws) == ["cases/views.yaml", PIPELINE]


def test_a_case_gives_records_and_expects_rejects(ws):
    ws.pipeline(CLICKS)
    case = {"records": {"clicks": '{"page": "/", "ts": "noon"}\n'}, "expect": {"hook": [{"reason": "malformed"}]}}
    ws.pipeline({"pipeline": PIPELINE, "runs": [case]}, "case.yaml")
    assert "1 passed" in ws.weir("test", "case.yaml").stdout


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("views: 2", "views: 3", r'views.yaml:8:.*\n(.*\n)*\s*- .*"views": ?3.*\n\s*\+ .*"views": ?2'),
        ("{lake: []}", "{lakes: []}", "no sink 'lakes'.*did you mean 'lake'"),
        ("clicks: [", "click: [", "no source or table 'click'.*did you mean 'clicks'"),
        ("views: 2", "view: 2", "'view'.*did you mean 'views'"),
    ],
)
def test_a_failure_says_what_differs(ws, old, new, pattern):
    ws.pipeline(CLICKS)
    ws.pipeline(CASE.replace(old, new), "cases/views.yaml")
    result = ws.weir("test", "cases", status=1)
    assert re.search(pattern, result.stdout + result.log), result.stdout


def test_a_case_that_cannot_fail_is_refused(ws):
    ws.pipeline(CLICKS)
    ws.pipeline({"pipeline": PIPELINE, "runs": [{"flush": True}]}, "case.yaml")
    result = ws.weir("test", "case.yaml", status=1)
    assert "expects nothing" in result.stdout + result.log


@pytest.mark.parametrize("folder", ["stateless", "join", "lookup", "refused", "expressions"])
def test_the_conformance_cases_are_cases(ws, folder):
    assert " 0 failed" in ws.weir("test", ROOT / "tests/conformance" / folder).stdout


def test_every_command_has_help_with_an_example(ws):
    commands = re.findall(r"^  (\w+)  ", ws.weir("--help").stdout, re.MULTILINE)
    assert len(commands) >= 15
    for command in commands:
        assert re.search(f"Example:\n  weir {command}", ws.weir(command, "--help").stdout)
