"""Parquet files that are wide, have large pages, or stand for far more than their size."""

import io

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import ITEMS, assert_too_large, summing, sums
from resident import on_1_and_16_threads, run_within_limit

MIB = 1 << 20
pytestmark = on_1_and_16_threads


def parquet(columns, **options):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out, **options)
    return out.getvalue()


def lists(counts, values):
    return pa.ListArray.from_arrays(pa.array(np.cumsum([0, *counts]), pa.int32()), values)


@pytest.mark.parametrize(("width", "rows"), [(150, 50000), (1000, 6000)])
def test_wide_files(ws, threads, width, rows):
    """Each column holds a dictionary of all its values."""
    numbers = pa.array(np.arange(rows), mask=np.arange(rows) % 7 == 0)
    kinds = [numbers, numbers.cast(pa.string()), lists([1] * rows, numbers)]
    ws.write("in/a.parquet", parquet({f"c{number}": kinds[number % 3] for number in range(width)}))
    last = width // 3 * 3 - 3
    # The sum takes the last column of each kind, and reads all the others.
    firsts = [f"coalesce({', '.join(f'c{number}' for number in range(last + kind, -1, -3))})" for kind in range(3)]
    ws.pipeline(summing(None, "{} + CAST({} AS BIGINT) + {}[0]".format(*firsts), format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (rows, 3 * sum(number for number in range(rows) if number % 7))
    assert ws.rejects() == []


@pytest.mark.parametrize("encoding", ["dictionary", "DELTA_BYTE_ARRAY"])
def test_long_repeated_strings(ws, threads, encoding):
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 1200, pa.int32()), ["a" * 100000])
    layout = {} if encoding == "dictionary" else {"use_dictionary": False, "column_encoding": {"text": encoding}}
    columns = {"id": range(1200), "text": texts.cast(pa.string()) if layout else texts}
    ws.write("in/a.parquet", parquet(columns, store_schema=False, write_statistics=False, **layout))
    ws.pipeline(summing("id BIGINT, text STRING", "id + octet_length(concat(text, 'b'))", format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (1200, sum(range(1200)) + 1200 * 100001)


def test_long_lists(ws, threads):
    """The source's schema has 99 fields that the file lacks."""
    counts = [0] * 5000 + [100] * 1000 + [10**6, 1000] + [1] * 5000
    items = pa.StructArray.from_arrays([pa.nulls(sum(counts), pa.string())], ["f0"])
    schema = pa.schema([pa.field("id", pa.int32(), False), ("items", pa.list_(items.type))])
    table = pa.table([np.arange(len(counts), dtype="int32"), lists(counts, items)], schema)
    ws.write("in/a.parquet", parquet(table))
    ws.pipeline(summing(ITEMS, "id + size(items)", format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (len(counts) - 1, sum(range(len(counts))) - 6000 + sum(counts) - 10**6)
    assert_too_large(ws)
    assert ws.rejects()[0]["origin"]["line"] == 6001


def one_page(rows, length=2044, **options):
    plain = {"use_dictionary": False, "write_statistics": False, "compression": "zstd", "data_page_size": 1 << 30}
    return parquet({"text": pa.repeat("a" * length, rows)}, **plain, **options)


def test_large_pages_in_many_row_groups(ws, threads):
    ws.write("in/a.parquet", one_page(8 * 4, 7 * MIB, row_group_size=4))
    ws.pipeline(summing("text STRING", "octet_length(text)", format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (8 * 4, 8 * 4 * 7 * MIB)


@pytest.mark.parametrize("codec", ["snappy", "zstd", "uncompressed"])
def test_the_pages_of_duckdb(ws, threads, codec):
    """One column is a page of 100 MB, and the other has a dictionary of 45 MB."""
    path = ws.write("in/a.parquet", b"")
    columns = "repeat(md5(n::TEXT), 30) AS text, CASE WHEN n < 4500 THEN repeat(md5(n::TEXT), 320) END AS known"
    duckdb.sql(f"COPY (SELECT {columns} FROM range(105000) t(n)) TO '{path}' (COMPRESSION {codec})")
    value = "octet_length(text) + coalesce(octet_length(known), 0)"
    ws.pipeline(summing("text STRING, known STRING", value, format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (105000, 105000 * 960 + 4500 * 10240) and ws.rejects() == []


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY"])
def test_a_value_that_cannot_be_held_is_rejected_alone(ws, threads, encoding):
    layout = {"use_dictionary": False, "write_statistics": False, "column_encoding": {"text": encoding}}
    ws.write("in/a.parquet", parquet({"text": ["ab", "a" * 100 * MIB, "aaac"]}, compression="lz4", **layout))
    ws.pipeline(summing("text STRING", "octet_length(text)", format="parquet"))
    assert sums(run_within_limit(ws, threads)) == (2, 6)
    assert_too_large(ws)


def test_many_files_with_large_footers(ws, threads):
    contents = parquet({f"c{number}": range(40) for number in range(1000)}, row_group_size=1)
    for number in range(8):
        ws.write(f"in/{number}.parquet", contents)
    ws.pipeline(summing("c7 BIGINT", "c7", format="parquet"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (8 * 40, 8 * sum(range(40)))
