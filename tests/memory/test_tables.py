"""Lookup tables of every type, joins with them, sorts, and the Delta source."""

import os

import duckdb
import pyarrow as pa
import pytest
from delta_samples import commit, data_file, field, metadata, protocol, reading, vector
from harness import copy_pipeline
from resident import LIMIT, on_1_and_16_threads, run_within_limit

PADDED = "repeat('x', 400) || id"


def rows_of(query):
    return duckdb.sql(query).fetch_arrow_table()


def parquet(ws, name, query):
    (ws / name).parent.mkdir(exist_ok=True)
    duckdb.sql(f"COPY ({query}) TO '{ws / name}' (ROW_GROUP_SIZE 4096)")
    os.utime(ws / name, (1e6, 1e6))
    return {"type": "files", "path": name, "format": "parquet"}


def joining(ws, tables, keys, *compute, kind="inner"):
    """Joins `keys` with each table by `id`, and prints the number of results and what is computed of them."""
    steps = [{"join": {"with": name, "using": "id", "type": kind}} for name in tables]
    steps += [{"aggregate": {"compute": ["count(*) AS n", *(f"{text} AS c{i}" for i, text in enumerate(compute))]}}]
    spec = copy_pipeline("id BIGINT", steps, tables=tables, memory_limit=LIMIT)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": key} for key in keys])


def totals(ws, threads):
    return list(run_within_limit(ws, threads).rows[-1].values())


def padded_length(ids):
    return sum(400 + len(str(id)) for id in ids)


@on_1_and_16_threads
@pytest.mark.parametrize("type", ["files", "delta"])
def test_a_large_table(ws, threads, type):
    query = f"SELECT id, {PADDED} AS text FROM range(300000) t(id)"
    if type == "delta":
        file = data_file(ws, rows_of(query), deletionVector=vector(ws, [7]))
        commit(ws, protocol("deletionVectors"), metadata(field("id", "long"), field("text", "string")), {"add": file})
    table = parquet(ws, "t.parquet", query) if type == "files" else {"type": "delta", "path": "t"}
    keys = range(0, 400_000, 7)
    joining(ws, {"t": table}, keys, "sum(length(text))")
    found = [key for key in keys if key < 300_000 and (key != 7 or type == "files")]
    assert totals(ws, threads) == [len(found), padded_length(found)]


@on_1_and_16_threads
def test_many_tables_that_would_each_fit(ws, threads):
    tables = {
        f"t{n}": parquet(ws, f"{n}.parquet", f"SELECT id, {PADDED} AS text{n} FROM range(25000) t(id)")
        for n in range(9)
    }
    joining(ws, tables, range(1000), f"sum(length(concat({', '.join(f'text{n}' for n in range(9))})))")
    assert totals(ws, threads) == [1000, 9 * padded_length(range(1000))]


@on_1_and_16_threads
def test_one_key_with_millions_of_rows(ws, threads):
    table = parquet(ws, "t.parquet", "SELECT 1 AS id, v FROM range(2000000) t(v)")
    joining(ws, {"t": table}, [0, 1, 2], "sum(v)", kind="left_outer")
    assert totals(ws, threads) == [2_000_002, sum(range(2_000_000))]


@on_1_and_16_threads
@pytest.mark.parametrize("count", [2, 60], ids=["in memory", "spilled"])
def test_large_rows_that_many_rows_match(ws, threads, count):
    ws.write("t.json", "".join(f'{{"id": {id}, "text": "{"x" * 2_000_000}"}}\n' for id in range(count)))
    table = {"type": "files", "path": "t.json", "format": "json", "schema": "id BIGINT, text STRING"}
    joining(ws, {"t": table}, [id % count for id in range(120)], "sum(octet_length(text || 'y'))")
    assert totals(ws, threads) == [120, 120 * 2_000_001]


def fill(database, count, text):
    numbers = f"WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < {count - 1}) "
    return database.address | {
        "query": f"{numbers}SELECT id, {text} AS text FROM n",
        "schema": "id BIGINT, text STRING",
    }


def repeated(database, length):
    is_sqlite = database.address["type"] == "sqlite"
    return f"hex(zeroblob(({length}) / 2))" if is_sqlite else f"repeat('x', {length})"


@on_1_and_16_threads
def test_a_database_table_whose_rows_grow(ws, threads, database):
    database.run("CREATE TABLE unused (id INT)")
    table = fill(database, 9000, repeated(database, "CASE WHEN id < 8800 THEN 2 ELSE 600000 END"))
    joining(ws, {"t": table}, range(0, 9000, 100), "sum(length(text))")
    assert totals(ws, threads) == [90, 88 * 2 + 2 * 600_000]


def test_a_database_table_of_many_columns(ws, database):
    names = [f"c{n}" for n in range(1500)]
    database.run("CREATE TABLE unused (id INT)")
    table = fill(database, 300, ", ".join(f"'x' AS {name}" for name in names) + ", 'y'")
    table["schema"] += "".join(f", {name} STRING" for name in names)
    joining(ws, {"t": table}, range(300), f"sum(length(concat({', '.join(names)})))")
    assert totals(ws, 1) == [300, 300 * 1500]


def test_a_database_row_that_cannot_fit(ws, database):
    database.run("CREATE TABLE unused (id INT)")
    length = 200_000_000 if database.address["type"] == "sqlite" else 10_000_000
    joining(ws, {"t": fill(database, 1, repeated(database, length))}, [0], "max(text)")
    log = run_within_limit(ws, 1, status=1).log
    assert "table 't': a row is larger than 8 MiB, the most that memory_limit (32 MiB) allows" in log


@on_1_and_16_threads
def test_a_large_sort(ws, threads):
    steps = [{"aggregate": {"by": ["id"], "compute": ["count(*) AS n"]}}]
    steps += [{"select": ["id", "repeat('x', 4000) || id AS text"]}, {"sort": ["id DESC"]}]
    spec = copy_pipeline("id BIGINT", [*steps, {"select": ["id", "length(text) AS n"]}], memory_limit=LIMIT)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": id} for id in range(30_000)])
    expected = [{"id": id, "n": 4000 + len(str(id))} for id in reversed(range(30_000))]
    assert run_within_limit(ws, threads).rows == expected


def summing(ws, **source):
    steps = [{"aggregate": {"compute": ["count(*) AS n", "sum(length(text)) AS length"]}}]
    spec = reading(steps, **source) | {"memory_limit": LIMIT}
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)


@on_1_and_16_threads
def test_a_delta_source_with_a_large_file_and_its_changes(ws, threads):
    file = data_file(ws, rows_of(f"SELECT id, {PADDED} AS text FROM range(300000) t(id)"))
    feed = {"delta.enableChangeDataFeed": "true"}
    columns = metadata(field("id", "long"), field("text", "string"), configuration=feed)
    commit(ws, protocol("deletionVectors"), columns, {"add": file})
    commit(ws, {"remove": file}, {"add": file | {"deletionVector": vector(ws, range(1000))}})
    changes = rows_of(f"SELECT id, {PADDED} AS text, 'insert' AS _change_type FROM range(300000) t(id)")
    commit(ws, {"cdc": data_file(ws, changes, dataChange=False)})
    summing(ws, change_feed=True, starting_version=0)
    assert totals(ws, threads) == [601_000, 2 * padded_length(range(300_000)) + padded_length(range(1000))]


@on_1_and_16_threads
@pytest.mark.parametrize("as_table", [False, True], ids=["source", "table"])
def test_a_delta_file_whose_rows_share_one_long_string(ws, threads, as_table):
    text = pa.DictionaryArray.from_arrays([0] * 1500, ["x" * 100_000])
    file = data_file(ws, {"id": range(1500), "text": text}, deletionVector=vector(ws, [0, 1400]))
    commit(ws, protocol("deletionVectors"), metadata(field("id", "long"), field("text", "string")), {"add": file})
    if as_table:
        joining(ws, {"t": {"type": "delta", "path": "t"}}, range(1500), "sum(length(text))")
    else:
        summing(ws)
    assert totals(ws, threads) == [1498, 1498 * 100_000]


def add_many(ws, commits, files):
    """Each commit adds the same one-row file under `files` spellings of its path."""
    file = data_file(ws, {"text": ["abc"]})
    commit(ws, protocol(), metadata(field("text", "string")))
    for number in range(commits):
        paths = ("".join(["./", ".//"][int(bit)] for bit in f"{number * files + n:020b}") for n in range(files))
        commit(ws, *({"add": file | {"path": path + file["path"]}} for path in paths))


def test_a_delta_version_with_more_files_than_can_be_listed(ws):
    add_many(ws, 200, 1000)
    summing(ws)
    assert "files, whose list needs more than half of memory_limit (32 MiB)" in run_within_limit(ws, 1, status=1).log


def test_a_delta_backlog_of_many_files_in_one_batch(ws):
    add_many(ws, 150, 1000)
    summing(ws, starting_version=0, max_bytes_per_trigger="1 TiB")
    assert totals(ws, 1) == [150_000, 450_000]
