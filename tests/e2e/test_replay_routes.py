"""A replayed record reaches only the step that rejected it, so no sink and no total gets a row twice."""

import json

import pytest
from harness import copy_pipeline
from test_replay import replay

POSITIVE = {"expect": {"positive": "id > 0"}}


def branches(ws, checks=(POSITIVE,), **source):
    """`out` has the rows that pass the checks, `inverse` fails on 0, and `all` counts every row."""
    spec = copy_pipeline("id BIGINT", checks, source)
    spec["streams"]["inverse"] = {"from": "events", "steps": [{"select": "id, 1 / id AS inverse"}]}
    spec["streams"]["all"] = {"from": "events", "steps": [{"aggregate": {"compute": "count(*) AS n"}}]}
    spec["sinks"]["inverse"] = spec["sinks"]["out"] | {"from": "inverse", "path": "inverse"}
    spec["sinks"]["all"] = {"type": "console", "from": "all", "mode": "complete", "format": "json"}
    ws.pipeline(spec)


def correct(ws, records, **columns):
    ws.write("corrected.json", [row | columns | {"record": records[row["record"]]} for row in ws.rejects()])


def ids(ws, folder="out"):
    return sorted(row["id"] for row in ws.output(folder))


def total(ws):
    return json.loads(ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", "--step", "all.aggregate.1").stdout)


def test_each_branch_gets_the_records_that_it_lacks(ws):
    branches(ws)
    ws.write("in/1.json", '{"id": 1}\n{"id": -2}\n{"id": 0}\n{"id": "four"}\n')
    ws.run()
    correct(ws, {'{"id": -2}': '{"id": 2}', '{"id": 0}': '{"id": 3}', '{"id": "four"}': '{"id": 4}'})
    for _ in range(2):
        replay(ws, "corrected.json")
        assert (ids(ws), ids(ws, "inverse"), list(total(ws).values())) == ([1, 2, 3, 4], [-2, 1, 3, 4], [4])


def test_csv_records_go_to_their_step_in_a_file_with_the_header(ws):
    branches(ws, format="csv")
    ws.write("in/1.csv", "id\n1\n-2\n-3\nfour\n")
    ws.run()
    assert "with --step STEP" in replay(ws, "state/pipeline.rejects", status=1).log
    assert {row["step"] for row in ws.rejects()} == {"result.expect.1", "events"}
    ws.write("positive.csv", "id\n2\n3\n")
    ws.write("malformed.csv", "id\n4\n")
    for _ in range(2):
        replay(ws, "--step", "result.expect.1", "positive.csv")
        replay(ws, "--step", "events", "malformed.csv")
        assert (ids(ws), ids(ws, "inverse"), list(total(ws).values())) == ([1, 2, 3, 4], [-3, -2, 1, 4], [4])


def test_a_step_that_is_gone_has_to_be_named_anew(ws):
    branches(ws)
    ws.write("in/1.json", [{"id": -2}])
    ws.run()
    branches(ws, [{"select": "id"}])
    correct(ws, {'{"id": -2}': '{"id": -2}'})
    assert "'result.expect.1' rejected some of these records" in replay(ws, "corrected.json", status=1).log
    correct(ws, {'{"id": -2}': '{"id": -2}'}, step="result.select.1")
    replay(ws, "corrected.json")
    assert (ids(ws), ids(ws, "inverse")) == ([-2], [-2])


def test_without_branches_a_step_that_is_gone_does_not_matter(ws):
    ws.pipeline(copy_pipeline("id BIGINT", [POSITIVE]))
    ws.write("in/1.json", [{"id": -2}])
    ws.run()
    ws.pipeline(copy_pipeline("id BIGINT"))
    replay(ws, "state/pipeline.rejects")
    assert ids(ws) == [-2]


@pytest.mark.parametrize(("bad", "rejected_part"), [([1, -2, 3], [2]), ([-1, -2, 3], [1, 2])])
def test_the_rows_of_a_record_that_passed_the_first_time_do_not_come_again(ws, bad, rejected_part):
    ws.pipeline(copy_pipeline("ids ARRAY<BIGINT>", [{"select": "explode(ids) AS id"}, POSITIVE]))
    ws.write("in/1.json", [{"ids": bad}])
    ws.run()
    correct(ws, {json.dumps({"ids": bad}): '{"ids": [1, 2, 3]}'})
    assert "Cut each `record` down" in replay(ws, "corrected.json", status=1).log
    correct(ws, {json.dumps({"ids": bad}): json.dumps({"ids": rejected_part})})
    replay(ws, "corrected.json")
    assert ids(ws) == [1, 2, 3]
