"""`weir check` tries a Delta sink against its table, where that is a local one."""

import pyarrow as pa
import pytest
from delta_tables import add_batch, delta_pipeline
from deltalake import write_deltalake

MERGE = {"merge": {"key": ["id"]}}


@pytest.fixture
def table(ws):
    schema = pa.schema(
        [pa.field("id", pa.decimal128(30, 2), nullable=False), ("total", pa.int64()), ("p", pa.string())]
    )
    write_deltalake(ws / "out", schema.empty_table(), partition_by="p")


def files_in(ws):
    return {path: path.stat().st_mtime_ns for path in ws.path.rglob("*")}


@pytest.mark.parametrize(
    ("schema", "sink", "message"),
    [
        ("id BIGINT, total DOUBLE", {}, "column 'total' is BIGINT in the table and DOUBLE in the rows"),
        ("id DECIMAL(30,2), total DOUBLE", MERGE, "column 'total' is BIGINT in the table and DOUBLE in the rows"),
        ("id BIGINT, more INT", {}, "the table has no column 'more'"),
        ("total BIGINT", {}, "the table's column 'id' is NOT NULL"),
        ("id BIGINT, total BIGINT", {"partition_by": "total"}, "the table is partitioned by"),
        ("id BIGINT", MERGE, "`merge` compares column 'id'"),
    ],
)
def test_it_refuses_what_a_run_would(ws, table, schema, sink, message):
    ws.pipeline(delta_pipeline(schema, **sink))
    before = files_in(ws)
    assert message in ws.check(status=78).log
    assert files_in(ws) == before
    refused = add_batch(ws, [{"id": 1}], status=None)
    assert refused.status != 0 and message in refused.log


@pytest.mark.parametrize(
    ("schema", "sink"),
    [("ID INT, total SMALLINT", {}), ("id BIGINT, more INT", {"merge_schema": True}), ("id DECIMAL(30,2)", MERGE)],
)
def test_it_takes_what_a_run_would(ws, table, schema, sink):
    ws.pipeline(delta_pipeline(schema, **sink))
    before = files_in(ws)
    ws.check()
    assert files_in(ws) == before
    add_batch(ws, [{"id": 1, "ID": 1}])


def test_a_table_that_is_missing_or_damaged_is_left_for_the_run(ws):
    ws.pipeline(delta_pipeline())
    ws.check()
    assert not (ws / "out").exists()
    ws.write(f"out/_delta_log/{0:020}.json", "{")
    ws.check()
    assert "log is damaged" in ws.run(status=1).log


def test_a_table_in_a_bucket_is_not_asked_for(ws, bucket):
    requests = []
    bucket.proxy.rule = lambda request, forward: requests.append(request) or forward(request)
    ws.pipeline(delta_pipeline(path=bucket.url("out"), **bucket.options))
    ws.check()
    assert requests == []
