"""Under a small memory_limit, Parquet's columns and large pages are spilled, and its stretches read in parts."""

import ctypes
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from parquet_samples import DDL, as_bytes, every_type
from test_parquet import pipeline, written

ROWS = 2000
BALLAST = [f"b{number}" for number in range(180)]


def with_ballast(table, values, names):
    return pa.table({**dict.fromkeys(names, values), **dict(zip(table.column_names, table.columns, strict=True))})


def read_with_ballast(ws, names, ddl, kept):
    """The ballast is read first, by a filter that keeps every row."""
    steps = [{"filter": f"coalesce({', '.join(names)}) IS NOT NULL"}, {"select": [f"`{name}`" for name in kept]}]
    ws.pipeline(pipeline(", ".join([*(f"{name} BINARY" for name in names), ddl]), steps) | {"memory_limit": "32 MiB"})


def creations_in(folder):
    """An inotify stream, which has the name of each file that is created there."""
    in_create, libc = 0x100, ctypes.CDLL(None)
    folder.mkdir(mode=0o700, exist_ok=True)
    events = os.fdopen(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0)
    assert libc.inotify_add_watch(events.fileno(), bytes(folder), in_create) >= 0
    return events


def wide(table, **layout):
    ballast = pa.array([b"%0100d" % number for number in range(ROWS)])
    return as_bytes(with_ballast(table, ballast, BALLAST), compression="zstd", **layout)


@pytest.mark.parametrize("layout", [{}, {"use_dictionary": False, "data_page_version": "2.0"}])
def test_spilled_columns_of_every_type(ws, layout):
    table = every_type(ROWS)
    ws.write("in/a.parquet", wide(table, **layout))
    read_with_ballast(ws, BALLAST, DDL, table.column_names)
    with creations_in(ws / "state") as events:
        ws.run("--threads", 4, env={"TMPDIR": str(ws / "missing")})
        assert b"pipeline.db.temp-" in events.read(1 << 16)
    assert not list((ws / "state").glob("*.temp-*"))
    assert written(ws).equals(table) and ws.rejects() == []


def test_damage_in_a_spilled_column_costs_only_the_rows_from_there(ws):
    table = pa.table({"text": [f"{number:04}" * 50 for number in range(ROWS)]})
    path = ws.write("in/a.parquet", wide(table, write_page_checksum=True, use_dictionary=False, data_page_size=200000))
    chunk = pq.read_metadata(path).row_group(0).column(len(BALLAST))
    contents = bytearray(path.read_bytes())
    contents[chunk.data_page_offset + chunk.total_compressed_size - 5] ^= 1
    ws.write("in/a.parquet", bytes(contents))
    read_with_ballast(ws, BALLAST, "text STRING", ["text"])
    ws.run()
    count = written(ws).num_rows
    assert 900 < count < ROWS and written(ws).equals(table.slice(0, count))
    assert [reject["message"] for reject in ws.rejects()] == [
        f"rows {count + 1} to {ROWS} cannot be read: column 'text': a page is damaged: its checksum differs"
    ]


def test_parts_of_every_type_around_a_row_that_is_too_large(ws):
    table = every_type(ROWS)
    choices = pa.array([2 if row == 700 else row // 500 % 2 for row in range(ROWS)], pa.int32())
    ballast = pa.DictionaryArray.from_arrays(choices, [b"a", b"b" * 30000, b"c" * (9 << 20)])
    ws.write("in/a.parquet", as_bytes(with_ballast(table, ballast, ["b0"]), store_schema=False, write_statistics=False))
    read_with_ballast(ws, ["b0"], DDL, table.column_names)
    ws.run("--threads", 4)
    assert written(ws).equals(pa.concat_tables([table.slice(0, 700), table.slice(701)]))
    (reject,) = ws.rejects()
    assert reject["origin"]["line"] == 701 and "memory_limit (32 MiB)" in reject["message"] and not reject.get("record")


def long_texts():
    """10 MB, with nulls, short and long runs, repeats from near and far, and stretches that do not pack."""
    rng = random.Random(1)
    kinds = [lambda: None, lambda: b"abc" * rng.randrange(4000), lambda: rng.randbytes(rng.randrange(9)) * 9]
    kinds += [lambda: rng.randbytes(rng.randrange(30000))]
    return pa.array([*(rng.choice(kinds)() for _ in range(ROWS - 2)), b"z" * 700000, rng.randbytes(700000)])


def in_one_page(table, **layout):
    sizes = {"data_page_size": 1 << 30, "dictionary_pagesize_limit": 1 << 30, "write_statistics": False}
    return as_bytes(table, **{"use_dictionary": False, "write_page_checksum": True} | sizes | layout)


@pytest.mark.parametrize(
    "layout",
    [
        *({"compression": codec} for codec in ["none", "snappy", "gzip", "zstd", "lz4"]),
        {"data_page_version": "2.0"},
        {"use_dictionary": True},
        {"column_encoding": "DELTA_BYTE_ARRAY"},
        {"column_encoding": "DELTA_LENGTH_BYTE_ARRAY"},
    ],
    ids=str,
)
def test_a_page_of_more_than_a_quarter_of_the_limit(ws, layout):
    table = pa.table({"text": long_texts()})
    ws.write("in/a.parquet", in_one_page(table, **layout))
    ws.pipeline(pipeline("text BINARY") | {"memory_limit": "32 MiB"})
    ws.run("--threads", 4)
    assert written(ws).equals(table) and ws.rejects() == []


@pytest.mark.parametrize("codec", ["snappy", "gzip", "zstd", "lz4"])
def test_damage_in_a_large_page_is_rejected(ws, codec):
    contents = in_one_page(pa.table({"text": ["abcdefgh" * 600] * ROWS}), compression=codec, write_page_checksum=False)
    ws.write("in/a.parquet", contents[:100] + bytes(200) + contents[300:])
    ws.pipeline(pipeline("text STRING") | {"memory_limit": "32 MiB", "max_rejects": "100%"})
    ws.run()
    assert [reject["message"] for reject in ws.rejects()] == [
        f"rows 1 to {ROWS} cannot be read: column 'text': a page is damaged: it does not decompress"
    ]


def test_a_spilled_value_that_is_too_large_costs_only_its_row(ws):
    texts = [b"a" * (9 << 20) if row == 1500 else b"%d" % row for row in range(ROWS)]
    table = pa.table({"text": texts})
    ws.write("in/a.parquet", wide(table, use_dictionary=False, write_statistics=False))
    read_with_ballast(ws, BALLAST, "text BINARY", ["text"])
    ws.run()
    assert written(ws)["text"].to_pylist() == texts[:1500] + texts[1501:]
    assert [reject["origin"]["line"] for reject in ws.rejects()] == [1501]
