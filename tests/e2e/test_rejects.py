"""No row vanishes unseen."""

import base64

import pytest
from harness import copy_pipeline

BAD_LINES = b"""{"id": 1, "n": 2}
{"id": 2, "n":
{"id": 3, "n": "many"}
{"id": 4, "n": 0}
{"id": 5, "n": 1, "note": "caf\xe9"}
{"id": 6, "n": 4}
"""
DIVIDE = [{"select": ["id", "8 / n AS share"]}]
CONSOLE = {"type": "console", "format": "json"}


def test_each_bad_row_is_rejected_alone_with_its_place(ws):
    ws.pipeline(copy_pipeline("id INT, n INT", DIVIDE))
    path = ws.write("in/1.json", BAD_LINES)
    result = ws.run()
    assert ws.output() == [{"id": 1, "share": 4.0}, {"id": 6, "share": 2.0}]

    rejects = sorted(ws.rejects(), key=lambda row: row["origin"]["line"])
    assert [(row["origin"]["line"], row["reason"], row["step"]) for row in rejects] == [
        (2, "malformed", "events"),
        (3, "malformed", "events"),
        (4, "error", "result.select.1"),
        (5, "malformed", "events"),
    ]
    assert {(row["origin"]["source"], row["origin"]["file"], row["pipeline"], row["batch_id"]) for row in rejects} == {
        ("events", str(path), "pipeline", 0)
    }
    lines = BAD_LINES.split(b"\n")
    assert [(row["record_format"], row["record"]) for row in rejects] == [
        *(("json", line.decode()) for line in lines[1:4]),
        ("base64", base64.b64encode(lines[4]).decode()),
    ]
    assert "division by zero" in rejects[2]["message"]
    assert f"{path} line 2" in result.log


def test_large_ids_and_old_times_are_exact(ws):
    rows = [
        {"id": 2**53 + 1, "ts": "1969-12-31T23:59:59.999999Z"},
        {"id": -(2**63), "ts": "1582-10-10T00:00:00.000Z"},
    ]
    ws.pipeline(copy_pipeline("id BIGINT, ts TIMESTAMP"))
    ws.write("in/1.json", rows)
    ws.run()
    assert ws.output() == rows


@pytest.mark.parametrize("threads", [1, 4])
def test_lines_are_right_far_into_a_file(ws, threads):
    bad = [1, 20_000, 59_999]
    ws.pipeline(copy_pipeline("id INT, n INT", DIVIDE))
    ws.write("in/1.json", [{"id": line, "n": int(line not in bad), "padding": "x" * 30} for line in range(1, 60_001)])
    ws.run("--threads", threads)
    assert [row["origin"]["line"] for row in ws.rejects()] == bad
    assert [row["id"] for row in ws.output()] == [line for line in range(1, 60_001) if line not in bad]


def test_a_row_keeps_its_origin_through_explode_and_a_join(ws):
    steps = [{"select": ["explode(ns) AS n"]}, {"join": {"with": "names", "using": ["n"]}}, {"select": ["8 / n AS x"]}]
    spec = copy_pipeline("ns ARRAY<INT>", steps)
    spec["tables"] = {"names": {"type": "files", "path": "names", "format": "json", "schema": "n INT"}}
    ws.pipeline(spec)
    ws.write("names/1.json", [{"n": 0}, {"n": 1}, {"n": 1}])
    ws.write("in/1.json", [{"ns": [1, 1]}, {"ns": []}, {"ns": [1, 0]}])
    ws.run()
    assert ws.output() == [{"x": 8.0}] * 6
    assert [(row["origin"]["line"], row["record"]) for row in ws.rejects()] == [(3, '{"ns": [1, 0]}')]


def test_after_a_stateful_step_the_record_is_the_row(ws):
    ws.pipeline(copy_pipeline("id INT, n INT", [{"deduplicate": {"by": ["id"]}}, *DIVIDE]))
    ws.write("in/1.json", [{"id": 1, "n": 0}])
    ws.run()
    assert [(row["origin"], row["record_format"], row["record"]) for row in ws.rejects()] == [
        (None, "row", '{"id":1,"n":0}')
    ]


def test_on_error_fail_stops_at_the_first_and_loses_nothing(ws):
    ws.pipeline(copy_pipeline("id INT, n INT", DIVIDE, on_error="fail"))
    ws.write("in/1.json", BAD_LINES)
    assert "1.json line 2" in ws.run(status=1).log
    assert ws.output() == ws.rejects() == []

    ws.pipeline(copy_pipeline("id INT, n INT", DIVIDE))
    ws.run()
    assert (len(ws.output()), len(ws.rejects())) == (2, 4)


@pytest.mark.parametrize(
    ("limit", "good", "bad", "status"),
    [
        (3, 0, 3, 0),
        (3, 100, 4, 1),
        ("50%", 0, 999, 0),
        ("50%", 1000, 1000, 0),
        ("50%", 999, 1000, 1),
        ("100%", 0, 30000, 0),
    ],
)
def test_max_rejects(ws, limit, good, bad, status):
    ws.pipeline(copy_pipeline(max_rejects=limit))
    ws.write("in/1.json", '{"id": 1}\n' * good + "?\n" * bad)
    log = ws.run(status=status).log
    assert (len(ws.output()), len(ws.rejects())) == ((0, 0) if status else (good, bad))
    assert ("more than max_rejects" in log) == bool(status)


def test_expectations(ws):
    rules = {"has_id": "id IS NOT NULL", "small": {"check": "n < 10", "on_fail": "warn"}, "positive": "n > 0"}
    ws.pipeline(copy_pipeline("id INT, n INT", [{"expect": rules}], on_error="fail", max_rejects=0))
    ws.write("in/1.json", [{"id": 1, "n": 1}, {"n": -1}, {"id": 3, "n": 50}, {"id": 4}])
    log = ws.run().log
    assert [row["id"] for row in ws.output()] == [1, 3]
    assert [(row["reason"], row["origin"]["line"], row["message"]) for row in ws.rejects()] == [
        ("expectation", 2, "the row breaks rule 'has_id' (id IS NOT NULL)"),
        ("expectation", 4, "the row breaks rule 'positive' (n > 0)"),
    ]
    assert "2 rows broke rule 'small'" in log


def test_an_expectation_can_stop_the_pipeline(ws):
    ws.pipeline(copy_pipeline("id INT", [{"expect": {"positive": {"check": "id > 0", "on_fail": "fail"}}}]))
    ws.write("in/1.json", [{"id": 1}, {"id": 0}])
    assert "1.json line 2: the row breaks rule 'positive'" in ws.run(status=1).log
    assert ws.output() == []


def test_a_stream_can_read_rejects_and_its_own_go_to_the_folder(ws):
    spec = copy_pipeline("id INT, n INT", DIVIDE)
    spec["streams"]["problems"] = {"from": "rejects", "steps": [{"select": ["reason", "6 div (origin.line - 3) AS x"]}]}
    spec["sinks"]["problems"] = CONSOLE | {"from": "problems"}
    ws.pipeline(spec)
    ws.write("in/1.json", BAD_LINES)
    assert sorted((row["x"], row["reason"]) for row in ws.run().rows) == [
        (-6, "malformed"),
        (3, "malformed"),
        (6, "error"),
    ]
    assert [(row["reason"], row["step"]) for row in ws.rejects()] == [("error", "problems.select.1")]


def test_a_full_rejects_folder_holds_the_pipeline(ws):
    ws.pipeline(copy_pipeline(rejects_limit=1))
    ws.write("in/1.json", '{"id":1}\nbad\n')
    ws.run()
    ws.write("in/2.json", '{"id":2}\nworse\n')
    daemon = ws.start()
    daemon.wait_for_log("paused, because a row has to be rejected")
    assert ws.output() == [{"id": 1}]
    ws.parts("state/pipeline.rejects")[0].unlink()
    daemon.wait_until(lambda: len(ws.output()) == 2 and ws.rejects())
    daemon.stop()
    assert [row["record"] for row in ws.rejects()] == ["worse"]
