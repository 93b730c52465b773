"""The sinks that write files: `files` in each format, Delta here and in S3, and the rejects folder."""

import duckdb
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, operations, query
from deltalake import DeltaTable
from harness import copy_pipeline
from resident import LIMIT, on_1_and_16_threads, run_within_limit
from sink_input import DISTINCT, LONG_ORIGIN, SHAPES, TOTALS, VIEWS, Shape

FILES = {"type": "files", "path": "out"}
DELTA = {"type": "delta", "path": "out"}
READERS = {
    "json": "read_json('{}/**/part-*', format = 'newline_delimited', columns = {{id: 'INT', v: 'TEXT'}})",
    "csv": "read_csv('{}/**/part-*', header = true, sample_size = 2, max_line_size = 3000000)",
    "parquet": "read_parquet('{}/**/part-*')",
}


def totals(folder, file_format="parquet"):
    return duckdb.sql(f"{TOTALS} {READERS[file_format].format(folder)}").fetchall()[0]


@on_1_and_16_threads
@pytest.mark.parametrize(
    ("shape", "file_format", "compression"),
    [
        ("fanning out", "json", "zstd"),
        ("many", "csv", "zstd"),
        ("fanning out", "parquet", "gzip"),
        ("large", "json", "zstd"),
        ("large", "parquet", "zstd"),
        ("many", "parquet", "zstd"),
        ("wide", "json", "zstd"),
        ("wide", "parquet", "snappy"),
    ],
)
def test_files(ws, threads, shape, file_format, compression):
    ws.pipeline(SHAPES[shape].pipeline(ws, FILES | {"format": file_format, "compression": compression}))
    run_within_limit(ws, threads)
    assert totals(ws / "out", file_format) == SHAPES[shape].totals


@on_1_and_16_threads
@pytest.mark.parametrize("sink", [FILES | {"format": "parquet"}, DELTA], ids=["files", "delta"])
def test_a_thousand_partitions(ws, threads, sink):
    shape = Shape(20_000, 8, [VIEWS, {"set": {"p": "id % 1000"} | {f"c{i}": f"id + {i}" for i in range(100)}}])
    ws.pipeline(shape.pipeline(ws, sink | {"partition_by": "p"}))
    run_within_limit(ws, threads)
    assert len(ws.parts()) == 1000
    last = pq.ParquetFile(next((ws / "out/p=999").glob("part-*")))
    assert last.num_row_groups == 1 and last.read()["c99"].to_pylist() == list(range(1098, 20_099, 1000))
    assert totals(ws / "out") == shape.totals


def test_more_partitions_than_can_be_listed_stop_the_pipeline(ws):
    ws.pipeline(Shape(500_000, 8, [VIEWS]).pipeline(ws, DELTA | {"partition_by": "id"}))
    log = run_within_limit(ws, 1, status=1).log
    assert "sink 'out'" in log and "their list needs more than memory_limit (32 MiB)" in log


@on_1_and_16_threads
def test_many_sinks(ws, threads):
    shape = Shape(30_000, 200, [VIEWS, DISTINCT])
    spec = shape.pipeline(ws, {})
    sinks = [FILES | {"format": "parquet"}, DELTA] * 12
    spec["sinks"] = {f"s{i}": sink | {"from": "result", "path": f"out{i}"} for i, sink in enumerate(sinks)}
    ws.pipeline(spec)
    run_within_limit(ws, threads)
    assert {totals(ws / f"out{i}") for i in range(len(sinks))} == {shape.totals}


@pytest.mark.parametrize("layout", [{}, {"cluster_by": "id, v"}], ids=["plain", "clustered"])
def test_compaction_of_well_packed_files(ws, layout):
    shape = Shape(50, 50_000, [VIEWS])
    spec = shape.pipeline(ws, DELTA | layout | {"auto_compact": False})
    spec["sources"]["events"]["max_files_per_trigger"] = 1
    for number in range(2, 60):
        ws.write(f"in/{number}.json", (ws / "in/1.json").read_text())
    ws.pipeline(spec)
    ws.run()
    spec["sinks"]["out"]["auto_compact"] = True
    ws.pipeline(spec)
    for number in range(60, 64):
        ws.write(f"in/{number}.json", (ws / "in/1.json").read_text())
    run_within_limit(ws, 16)
    assert "OPTIMIZE" in operations(ws / "out")
    assert tuple(query(ws / "out", f"{TOTALS} t").to_pylist()[0].values()) == tuple(63 * n for n in shape.totals)


@pytest.mark.parametrize("partitions", [1, 40])
def test_uploads(ws, minio, bucket, partitions):
    noise = "concat(" + ", ".join(f"sha2(concat(id, '-{i}'), 512)" for i in range(2)) + ")"
    shape = Shape(350_000, 256, [VIEWS, {"set": {"v": noise, "p": f"id % {partitions}"}}])
    ws.pipeline(shape.pipeline(ws, DELTA | {"path": bucket.url("t"), "partition_by": "p", **bucket.options}))
    run_within_limit(ws, 16)
    table = DeltaTable(bucket.url("t"), storage_options=bucket.delta_rs_options).to_pyarrow_dataset()  # noqa: F841
    assert duckdb.sql(f'{TOTALS} "table"').fetchall()[0] == shape.totals


@on_1_and_16_threads
@pytest.mark.parametrize("after_state", [False, True], ids=["records", "rows"])
def test_every_row_is_rejected(ws, threads, after_state):
    shape = SHAPES["fanning out"] if after_state else LONG_ORIGIN
    steps = [{"aggregate": {"by": "text", "compute": "max(n) AS n"}}] * after_state
    spec = shape.pipeline(ws, {"type": "console", "mode": "update"}, [{"set": {"bad": "1 / (id - id)"}}])
    spec["streams"]["result"]["steps"][:0] = steps
    ws.pipeline(spec | {"max_rejects": "100%"})
    run_within_limit(ws, threads)
    rejects = f"read_json('{ws / 'state/pipeline.rejects'}/part-*', columns = {{record: 'TEXT'}})"
    count, shortest = duckdb.sql(f"SELECT count(*), min(length(record)) FROM {rejects}").fetchall()[0]
    assert count == shape.rows and shortest > shape.length + shape.record_pad


def test_long_bad_records_in_a_sample_are_rejected_once(ws):
    ws.write("in/1.json", '{"id": 1}\n' + f'{{"id": {"x" * 900_000}\n' * 5 + '{"id": 2}\n')
    spec = copy_pipeline(memory_limit=LIMIT)
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    run_within_limit(ws, 1)
    assert [row["id"] for row in ws.output()] == [1, 2] and len(ws.rejects()) == 5


def test_a_row_that_is_too_large_to_write_is_rejected(ws):
    columns = {f"c{i}": "v" for i in range(200)}
    ws.pipeline(Shape(1, 1_000_000, [VIEWS, {"set": columns}]).pipeline(ws, DELTA, max_rejects="100%"))
    run_within_limit(ws, 1)
    assert ["more than half of memory_limit (32 MiB)" in row["message"] for row in ws.rejects()] == [True]
    assert not (ws / "out/_delta_log").exists() or not actions(ws / "out", "add")
