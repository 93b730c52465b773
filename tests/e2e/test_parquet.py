"""Parquet both ways against pyarrow and DuckDB. Files go through weir from Parquet to Parquet unless JSON is named."""

import math
import random
import struct
import uuid
from datetime import time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import copy_pipeline
from parquet_samples import DDL, EPOCH, as_bytes, every_type


def pipeline(schema=None, steps=(), source=None, sink=None):
    spec = copy_pipeline(schema, steps, {"format": "parquet", **(source or {})}, {"format": "parquet", **(sink or {})})
    if schema is None:
        del spec["sources"]["events"]["schema"]
    return spec


def written(ws):
    return pa.concat_tables(pq.ParquetFile(part, page_checksum_verification=True).read() for part in ws.parts())


def through(ws, *files, schema=None, **options):
    ws.pipeline(pipeline(schema, **options))
    for number, contents in enumerate(files):
        ws.write(f"in/{number}.parquet", as_bytes(contents) if isinstance(contents, pa.Table) else contents)
    ws.run()
    return written(ws) if ws.parts() else None


def complaints(ws):
    return [(reject["origin"]["file"].rsplit("/", 1)[-1], reject["message"]) for reject in ws.rejects()]


def test_reads_every_type_in_every_layout_of_pyarrow(ws):
    table = every_type(700)
    deltas = dict.fromkeys(["i8", "i32", "i64", "ts", "grid.list.element.list.element"], "DELTA_BINARY_PACKED")
    deltas |= {"word": "DELTA_BYTE_ARRAY", "d38": "DELTA_BYTE_ARRAY", "blob": "DELTA_LENGTH_BYTE_ARRAY", "flag": "RLE"}
    split = dict.fromkeys(["f32", "f64", "i32", "i64", "d19"], "BYTE_STREAM_SPLIT")
    layouts = [
        {},
        {"compression": "none", "use_dictionary": False, "data_page_size": 100, "write_batch_size": 7},
        {"compression": "zstd", "data_page_version": "2.0", "row_group_size": 90, "write_page_checksum": True},
        {"compression": "gzip", "dictionary_pagesize_limit": 200, "write_batch_size": 16},
        {"compression": "lz4", "store_decimal_as_integer": True, "use_compliant_nested_type": False},
        {"use_dictionary": False, "column_encoding": deltas, "data_page_version": "2.0"},
        {"use_dictionary": False, "column_encoding": split, "data_page_size": 1000, "write_batch_size": 100},
        {"use_deprecated_int96_timestamps": True, "version": "1.0"},
    ]
    result = through(ws, *(as_bytes(table, **layout) for layout in layouts), schema=DDL)
    assert result.schema == table.schema
    assert result.equals(pa.concat_tables([table] * len(layouts)))
    assert ws.rejects() == []


@pytest.mark.parametrize(("version", "compression"), [("V1", "zstd"), ("V2", "gzip")])
def test_agrees_with_duckdb_both_ways_without_a_schema(ws, version, compression):
    table = every_type(5000, seed=2)
    database = duckdb.connect()
    database.register("original", table)
    database.sql(f"COPY original TO '{ws / 'duck'}' (FORMAT parquet, PARQUET_VERSION {version})")
    assert through(ws, (ws / "duck").read_bytes(), sink={"compression": compression}).equals(table)
    (part,) = ws.parts()
    assert pq.read_metadata(part).row_group(0).column(0).compression == compression.upper()
    assert database.sql(f"FROM '{part}'").to_arrow_table().equals(database.sql("FROM original").to_arrow_table())


def test_writes_json_rows_and_reads_them_back(ws):
    rows = [{"id": 1, "tags": ["a", None], "who": {"name": "Zoë"}}, {"id": 2, "tags": [], "who": None}]
    ws.pipeline(copy_pipeline("id INT, tags ARRAY<STRING>, who STRUCT<name: STRING>", sink={"format": "parquet"}))
    ws.write("in/1.json", rows)
    ws.run()
    assert written(ws).to_pylist() == rows
    assert [part.suffix for part in ws.parts()] == [".parquet"]
    assert pq.read_metadata(ws.parts()[0]).row_group(0).column(0).compression == "SNAPPY"
    ws.pipeline(pipeline(source={"path": "out"}, sink={"format": "json", "path": "back"}), "back.yaml")
    ws.run(path="back.yaml")
    assert ws.output("back") == rows


def test_statistics_are_bounds_that_filters_can_rely_on(ws):
    table = every_type(300, seed=3).drop_columns(["grid", "spot", "spots", "named"])
    table = table.append_column("nan", pa.array([math.nan, 1.0, 2.0] * 100))
    table = table.append_column("zero", pa.array([0.0] * 300))
    table = table.append_column("top", pa.array(["a" + "\U0010ffff" * 30] * 300))
    through(ws, table)
    (part,) = ws.parts()
    group = pq.read_metadata(part).row_group(0)
    found = {name: group.column(i).statistics for i, name in enumerate(table.column_names)}
    assert not found.pop("nan").has_min_max
    assert duckdb.sql(f"SELECT count(*) FROM '{part}' WHERE nan > 5").fetchall() == [(100,)]
    assert struct.pack("dd", found["zero"].min, found["zero"].max) == struct.pack("dd", -0.0, 0.0)
    for name, statistics in found.items():
        values = table[name].drop_null().to_pylist()
        assert statistics.null_count == table[name].null_count, name
        if name in ("word", "top"):
            assert statistics.min <= min(values) and max(values) < statistics.max and len(statistics.max) < 70
        else:
            assert (statistics.min, statistics.max) == (min(values), max(values)), name
        for bound in ("min", "max"):
            query = f"SELECT count(*) FROM '{part}' WHERE {name} = (SELECT {bound}({name}) FROM '{part}')"
            assert duckdb.sql(query).fetchall() == [(values.count({"min": min, "max": max}[bound](values)),)], name
        assert pq.read_table(part, filters=[(name, ">=", max(values))]).num_rows == values.count(max(values)), name


def test_large_partitions_become_the_same_row_groups_on_any_number_of_threads(ws):
    count = 40_000
    table = pa.table({"id": range(count), "part": [max(0, i % 40 - 20) for i in range(count)]})
    steps = [{"select": ["id", "part", "repeat(concat(id, '-'), 160) AS body"]}]
    ws.write("in/1.parquet", as_bytes(table, row_group_size=15_000))
    contents = []
    for threads in (1, 4):
        sink = {"partition_by": ["part"], "path": f"out{threads}"}
        ws.pipeline(pipeline("id BIGINT, part BIGINT", steps, sink=sink), f"p{threads}.yaml")
        ws.run("--threads", threads, path=f"p{threads}.yaml")
        contents.append([part.read_bytes() for part in ws.parts(sink["path"])])
    assert len(contents[0]) == 20 and contents[0] == contents[1]
    assert pq.read_metadata(ws.parts("out4")[0]).num_row_groups > 1
    right = "body = repeat(id || '-', 160) AND part = greatest(0, id % 40 - 20)"
    query = f"SELECT count(*), count(DISTINCT id) FILTER ({right}) FROM '{ws / 'out4'}/*/*.parquet'"
    assert duckdb.sql(query).fetchall() == [(count, count)]


def test_one_file_of_many_row_groups_keeps_their_statistics_apart(ws):
    steps = [{"select": ["id", "array(repeat(concat(id, '-'), 1000)) AS body"]}]
    through(ws, as_bytes(pa.table({"id": range(16_000)}), row_group_size=500), steps=steps)
    (part,) = ws.parts()
    file = pq.ParquetFile(part)
    assert file.num_row_groups > 3 and file.metadata.num_rows == 16_000
    for number in range(file.num_row_groups):
        rows, statistics = file.read_row_group(number).to_pylist(), file.metadata.row_group(number).column(0).statistics
        assert rows == [{"id": i, "body": [f"{i}-" * 1000]} for i in range(statistics.min, statistics.max + 1)]


def test_types_that_only_other_writers_have(ws):
    key = uuid.UUID(int=0x0123456789ABCDEF << 60)
    columns = {
        "u8": (pa.array([255], pa.uint8()), 255),
        "u32": (pa.array([2**32 - 1], pa.uint32()), 2**32 - 1),
        "u64": (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
        "half": (pa.array([-1.5], pa.float32()).cast(pa.float16()), -1.5),
        "ns": (pa.array([-1], pa.timestamp("ns", "UTC")), EPOCH - timedelta(microseconds=1)),
        "ms": (pa.array([5], pa.timestamp("ms", "UTC")), EPOCH + timedelta(milliseconds=5)),
        "key": (pa.array([key.bytes], pa.uuid()), str(key)),
        "fixed": (pa.array([b"ab"], pa.binary(2)), b"ab"),
    }
    result = through(ws, pa.table({name: column for name, (column, _) in columns.items()}))
    assert result.to_pylist() == [{name: value for name, (_, value) in columns.items()}]


def test_matches_by_name_and_widens(ws):
    table = pa.table(
        {
            "unused": [time(1)] * 2,
            "who": [{"old": 1}, None],
            "PRICE": pa.array([Decimal("1.5"), None], pa.decimal128(2, 1)),
            "n": pa.array([1, 2], pa.int16()),
        }
    )
    result = through(ws, table, schema="n DOUBLE, price DECIMAL(20, 3), who STRUCT<new: INT>, absent ARRAY<INT>")
    assert result.to_pylist() == [
        {"n": 1.0, "price": Decimal("1.500"), "who": {"new": None}, "absent": None},
        {"n": 2.0, "price": None, "who": None, "absent": None},
    ]


def test_a_value_that_does_not_fit_costs_its_row(ws):
    table = pa.table({"n": [[1], [2, 2**40], [], [4]], "s": [b"a", b"b", b"\xff", b"d"]})
    assert through(ws, table, schema="n ARRAY<INT>, s STRING")["s"].to_pylist() == ["a", "d"]
    assert [(reject["origin"]["line"], reject["message"].split(";")[0]) for reject in ws.rejects()] == [
        (2, "column 'n' wants INT, but has 1099511627776"),
        (3, "column 's' wants STRING, but has bytes that are not UTF-8"),
    ]


def test_infers_new_and_wider_columns_and_keeps_them(ws):
    through(ws, b"junk", pa.table({"id": pa.array([1], pa.int32()), "note": [None]}))
    ws.write("in/2.parquet", as_bytes(pa.table({"note": ["hi"], "id": [2**40], "extra": [True]})))
    ws.write("in/3.parquet", as_bytes(pa.table({"id": ["text"], "never": [1]})))
    assert "column 'id' widens from INT to BIGINT" in ws.run().log
    ws.write("in/4.parquet", as_bytes(pa.table({"id": [3]})))
    ws.run()
    assert [row for part in ws.parts() for row in pq.read_table(part).to_pylist()] == [
        {"id": 1},
        {"id": 2**40, "note": "hi", "extra": True, "never": None},
        {"id": 3, "note": None, "extra": None, "never": None},
    ]
    assert [name for name, _ in complaints(ws)] == ["0.parquet", "3.parquet"]


def test_as_a_table(ws):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "names", "using": ["id"]}}])
    ws.pipeline(spec | {"tables": {"names": {"type": "files", "path": "names.parquet", "format": "parquet"}}})
    ws.write("names.parquet", as_bytes(pa.table({"id": [1, 2], "name": ["one", "two"]})))
    ws.write("in/1.json", [{"id": 2}, {"id": 3}])
    ws.run()
    assert ws.output() == [{"id": 2, "name": "two"}]


def test_each_bad_file_is_named_and_blocks_nothing(ws):
    good = pa.table({"id": [1, 2]})
    bad = [
        (as_bytes(good)[:-9], "cut short"),
        (b'{"id": 1}\n{"id": 2}\n', "not Parquet"),
        (as_bytes(good)[:-4] + b"PARE", "encrypted"),
        (as_bytes(good)[:-8] + b"\xff\xff\xff\x7fPAR1", "footer is damaged"),
        (as_bytes(good, compression="brotli"), "Brotli"),
        (pa.table({"id": [time(1)]}), "column 'id' holds Parquet's TIME"),
        (pa.table({"id": [1.5]}), "column 'id' wants BIGINT, but has 1.5"),
        (pa.table({"other": [1]}), "none of the columns"),
    ]
    assert through(ws, *(contents for contents, _ in bad), good, schema="id BIGINT").equals(good)
    assert [name for name, _ in complaints(ws)] == [f"{number}.parquet" for number in range(len(bad))]
    for (_, message), (_, words) in zip(complaints(ws), bad, strict=True):
        assert words in message


@pytest.mark.parametrize(("select", "lost"), [(["id", "n"], range(4096, 20_000)), (["id"], range(0))])
def test_damage_costs_the_rest_of_its_row_group_if_its_column_is_read(ws, select, lost):
    table = pa.table({"id": range(30_000), "n": range(10**6, 10**6 + 30_000)})
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True, "data_page_size": 8000}
    whole = as_bytes(table, row_group_size=20_000, **options)
    damaged = whole.replace(struct.pack("qq", 10**6 + 6000, 10**6 + 6001), bytes(16))
    result = through(ws, damaged, schema="id BIGINT, n BIGINT", steps=[{"select": select}])
    assert result["id"].to_pylist() == [i for i in range(30_000) if i not in lost]
    message = "rows 4097 to 20000 cannot be read: column 'n': a page is damaged: its checksum differs"
    assert complaints(ws) == ([("0.parquet", message)] if lost else [])


@pytest.mark.parametrize("seed", [1, 2])
def test_mutated_files_give_rows_or_rejects(ws, seed):
    rng = random.Random(seed)
    table = every_type(40, seed)
    deltas = {"i64": "DELTA_BINARY_PACKED", "word": "DELTA_BYTE_ARRAY", "f64": "BYTE_STREAM_SPLIT"}
    layouts = [{}, {"use_dictionary": False, "column_encoding": deltas, "data_page_version": "2.0"}]
    plain = {"compression": "none", "store_schema": False, "write_statistics": False}
    originals = [as_bytes(table, **plain, **layout) for layout in layouts]
    files = [bytearray(rng.choice(originals)) for _ in range(300)]
    for file in files:
        for _ in range(rng.randint(1, 4)):
            file[rng.randrange(len(file))] = rng.choice([0, 1, 0x7F, 0xFF, rng.randrange(256)])
    steps = [{"select": ["*", "_metadata.file_name AS file"]}]
    result = through(ws, *map(bytes, files), schema=DDL, steps=steps)
    with_rows, with_rejects = set(result["file"].to_pylist()), {name for name, _ in complaints(ws)}
    assert with_rows and with_rejects and len(with_rows | with_rejects) == len(files)


def test_cut_files_and_huge_lengths_are_named_within_bounded_memory(ws):
    """Each byte in turn becomes a number of 2^31 - 1, as a length or a count may be."""
    table = pa.table({"id": [1, 2], "words": [["a", "bb"], []]})
    deltas = {"id": "DELTA_BINARY_PACKED", "words.list.element": "DELTA_BYTE_ARRAY"}
    plain = {"store_schema": False, "write_statistics": False}
    files = [as_bytes(pa.table({"words": [["x" * (260 << 20)]]}), compression="zstd", use_dictionary=False, **plain)]
    for layout in [{}, {"compression": "none", "use_dictionary": False, "column_encoding": deltas}]:
        whole = as_bytes(table, **plain, **layout)
        (footer_size,) = struct.unpack("<I", whole[-8:-4])
        footer_start, huge = len(whole) - 8 - footer_size, b"\xfe\xff\xff\xff\x0f"
        files += [whole[:at] + huge + whole[at + 5 :] for at in range(4, footer_start)]
        tail = struct.pack("<I", footer_size + 4) + b"PAR1"
        files += [whole[:at] + huge + whole[at + 1 : -8] + tail for at in range(footer_start, len(whole) - 8)]
        files += [whole[:at] for at in range(1, len(whole), 16)]
    steps = [{"select": ["*", "_metadata.file_name AS file"]}]
    ws.pipeline(pipeline("id BIGINT, words ARRAY<STRING>", steps, {"max_files_per_trigger": len(files)}))
    for number, contents in enumerate(files):
        ws.write(f"in/{number}.parquet", contents)
    # Asking for more ends the process with a report, whether the memory is touched or not.
    ws.run(env={"ASAN_OPTIONS": "max_allocation_size_mb=64"})
    named = dict(complaints(ws))
    assert "256 MiB" in named["0.parquet"]
    assert len(named) > len(files) / 2 and len({*named, *written(ws)["file"].to_pylist()}) == len(files)


def test_the_sink_rejects_text_that_is_not_utf8(ws):
    steps = [{"select": ["array(CAST(raw AS STRING)) AS texts"]}]
    result = through(ws, pa.table({"raw": [b"a", b"\xff", "é".encode()]}), steps=steps)
    assert result["texts"].to_pylist() == [["a"], ["é"]]
    assert ["not UTF-8" in message for _, message in complaints(ws)] == [True]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sink": {"format": "json", "compression": "snappy"}}, "snappy is for format parquet"),
        ({"sink": {"header": True}}, "header is an option of format csv"),
        ({"source": {"encoding": "latin1"}}, "encoding is an option of format json, csv or text"),
        ({"source": {"on_change": "follow"}}, "follow is for lines of text"),
    ],
)
def test_refuses_options_of_other_formats(ws, options, words):
    ws.pipeline(pipeline("id INT", **options))
    assert words in ws.check(status=78).log


def test_a_large_double_becomes_the_decimal_that_it_prints_as(ws):
    ws.pipeline(copy_pipeline("a DECIMAL(38,0)", source={"format": "parquet"}))
    (ws / "in").mkdir(exist_ok=True)
    pq.write_table(pa.table({"a": [float(2**57)]}), ws / "in/a.parquet")
    ws.run()
    assert ws.output() == [{"a": 2**57}]
