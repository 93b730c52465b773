"""Batches of changes that are several times memory_limit."""

import json

import duckdb
import pyarrow as pa
import pytest
from delta_tables import commit, query, set_properties
from deltalake import write_deltalake
from resident import on_1_and_16_threads, run_within_limit
from sink_input import LONG_ORIGIN, SHAPES, TOTALS, VIEWS, Shape

DELTA = {"type": "delta", "path": "out", "merge": {"key": "id"}, "change_feed": True}


def totals(ws):
    return tuple(query(ws / "out", f"{TOTALS} t").to_pylist()[0].values())


def feed_counts(ws):
    files = ws / "out/_change_data/**/*.parquet"
    return dict(duckdb.sql(f"SELECT _change_type, count(*) FROM '{files}' GROUP BY 1").fetchall())


@on_1_and_16_threads
@pytest.mark.parametrize("shape", SHAPES)
def test_delta_inserts_and_then_updates(ws, threads, shape):
    shape = SHAPES[shape]
    ws.pipeline(shape.pipeline(ws, DELTA))
    run_within_limit(ws, threads)
    ws.write("in/2.json", [{"n": shape.rows // 2, "text": "y" * (shape.length + 1)}])
    run_within_limit(ws, threads)
    assert totals(ws) == (*shape.totals[:2], shape.totals[2] + shape.rows // 2)
    assert feed_counts(ws) == {"update_preimage": shape.rows // 2, "update_postimage": shape.rows // 2}


@pytest.mark.parametrize("shape", SHAPES)
def test_delta_with_deletion_vectors_row_ids_and_a_constraint(ws, shape):
    shape = SHAPES[shape]
    properties = {"delta.enableRowTracking": True, "delta.constraints.short": "length(v) < 100000000"}
    ws.pipeline(shape.pipeline(ws, DELTA | {"deletion_vectors": True, "table_properties": properties}))
    ws.run()
    ws.write("in/2.json", [{"n": shape.rows // 2, "text": "y" * (shape.length + 1)}])
    run_within_limit(ws, 16)
    assert totals(ws) == (*shape.totals[:2], shape.totals[2] + shape.rows // 2)


def test_delta_rewrites_many_well_packed_files_that_have_more_columns(ws):
    more = {"note": pa.DictionaryArray.from_arrays([0] * 400, ["n" * 20_000]).cast(pa.string())}
    for first in range(1, 17):
        ids = pa.array(range(first, 16 * 400 + 1, 16), pa.int32())
        rows = pa.table({"id": ids, "v": ["old"] * 400, "p": [first] * 400, **more})
        write_deltalake(ws / "out", rows, mode="append", partition_by="p")
    ws.pipeline(Shape(3200, 8, [VIEWS]).pipeline(ws, DELTA))
    run_within_limit(ws, 16)
    assert totals(ws) == (6400, 6400 * 6401 // 2, 3200 * (8 + 3))
    assert feed_counts(ws) == {"update_preimage": 3200, "update_postimage": 3200}


@pytest.mark.parametrize(
    ("shape", "threads"),
    [(SHAPES["fanning out"], 1), (SHAPES["many"], 16), (LONG_ORIGIN, 16)],
    ids=["views", "many", "origin"],
)
def test_databases(ws, database, shape, threads):
    ws.pipeline(shape.pipeline(ws, database.address | {"table": "t", "merge": {"key": "id"}}))
    run_within_limit(ws, threads)
    assert database.rows(f"{TOTALS} t") == [shape.totals]


def test_delta_with_a_long_log(ws):
    """One commit lists 60,000 files, whose statistics show that they have none of the keys."""
    write_deltalake(ws / "out", pa.table({"id": pa.array([1], pa.int32()), "v": ["old"]}))
    stats = json.dumps({"numRecords": 1, "minValues": {"id": -9, "v": "a" * 700}, "maxValues": {"id": -1}})
    add = {"partitionValues": {}, "size": 1 << 28, "modificationTime": 1, "dataChange": True, "stats": stats}
    commit(ws / "out", *({"add": add | {"path": f"{number}.parquet"}} for number in range(60_000)))
    set_properties(ws / "out", checkpointInterval="2")
    ws.pipeline(Shape(2, 8, [VIEWS]).pipeline(ws, DELTA))
    run_within_limit(ws, 16)
    assert feed_counts(ws) == {"update_preimage": 1, "update_postimage": 1, "insert": 1}
    assert json.loads((ws / "out/_delta_log/_last_checkpoint").read_text())["numOfAddFiles"] == 60_002
