"""A step that is added to a pipeline that has run never passes off a partial total as a whole one."""

import pytest
from harness import copy_pipeline
from test_edits import reset


def add_total(ws, schema="id BIGINT", source="events"):
    spec = copy_pipeline(schema)
    if not schema:
        del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    if source != "events":
        spec["sources"][source] = spec["sources"]["events"]
    spec["streams"] = {"total": {"from": source, "steps": [{"aggregate": {"compute": "sum(id) AS total"}}]}}
    spec["sinks"]["total"] = {"type": "console", "from": "total", "mode": "complete", "format": "json"}
    ws.pipeline(spec)
    ws.write("in/2.json", [{"id": 2}])


@pytest.mark.parametrize("schema", ["id BIGINT", None])
@pytest.mark.parametrize(("flags", "total"), [(["--all"], 3), (["--step", "total.aggregate.1"], 2)])
def test_a_new_aggregate_is_refused_until_a_reset_says_what_it_counts(ws, schema, flags, total):
    add_total(ws, schema)
    assert "step 'total.aggregate.1' is new" in ws.check(status=78).log
    assert " ".join(flags) in ws.run(status=78).log
    reset(ws, *flags, "--yes")
    assert ws.run().rows == [{"total": total}]


@pytest.mark.parametrize("schema", ["id BIGINT", None])
def test_a_new_aggregate_of_a_new_source_is_accepted(ws, schema):
    add_total(ws, schema, source="again")
    assert ws.run().rows == [{"total": 3}]


def test_a_new_join_of_streams_is_refused(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    spec = copy_pipeline(steps=[{"join": {"with": "more", "using": "id"}}])
    spec["sources"]["more"] = spec["sources"]["events"] | {"path": "more"}
    ws.pipeline(spec)
    assert "the rows that source 'events' has read already" in ws.run(status=78).log
