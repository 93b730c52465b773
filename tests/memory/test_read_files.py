"""The files source, in each format but Parquet, and the rate source."""

import gzip
import json
import subprocess
import time

import pytest
from avro_samples import array, binary, record
from reading import ANY_OF_WIDE, ITEMS, WIDE, assert_too_large, summing, sums, with_items
from resident import on_1_and_16_threads, run_within_limit
from test_avro_files import by_hand

MIB = 1 << 20
pytestmark = on_1_and_16_threads


def zstd(contents, *flags):
    return subprocess.run(["zstd", "-1", *flags], input=contents, capture_output=True, check=True).stdout


LAYOUTS = {
    "lines": (lambda records: "\n".join(records) + "\n", {}),
    "array": (lambda records: "[" + ",\n ".join(records) + "]", {}),
    "rescued": (
        lambda records: "".join(text[:-1] + ',"new":1}\n' for text in records),
        {"rescued_data_column": "_rescued_data"},
    ),
    "debezium": (
        lambda records: "".join(f'{{"op":"c","source":{{"ts_ms":1}},"after":{text}}}\n' for text in records),
        {"envelope": "debezium"},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_items_that_take_few_bytes(ws, threads, layout):
    spell, options = LAYOUTS[layout]
    records = [with_items(number, 100) for number in range(600)]
    records[300:300] = [with_items(-1, 200000), with_items(-2, 1000)]
    ws.pipeline(summing(ITEMS, "size(items)", **options))
    ws.write("in/a.json", spell(records))
    result = run_within_limit(ws, threads)
    assert sums(result) == (601, 61000)
    assert_too_large(ws)


@pytest.mark.parametrize(("format", "header", "line"), [("json", "", '{"c7":"x"}\n'), ("csv", "c7\n", "x\n")])
def test_short_records_under_a_wide_schema(ws, threads, format, header, line):
    ws.pipeline(summing(WIDE, f"length({ANY_OF_WIDE})", format=format))
    ws.write("in/a", header + line * 8000)
    result = run_within_limit(ws, threads)
    assert sums(result) == (8000, 8000)


@pytest.mark.parametrize("on_change", [None, "follow"])
def test_empty_lines(ws, threads, on_change):
    ws.pipeline(summing(None, "length(value)", format="text", on_change=on_change))
    ws.write("in/a", "\n" * 2 * MIB + "abc\n")
    result = run_within_limit(ws, threads)
    assert sums(result) == (2 * MIB + 1, 3)


@pytest.mark.parametrize(
    ("schema", "format", "before", "after"),
    [
        ("value STRING", "json", '{"value":"', '"}\n'),
        ("value STRING", "csv", "value\n", "\n"),
        (None, "text", "", "\n"),
    ],
)
def test_long_records_in_many_small_compressed_files(ws, threads, schema, format, before, after):
    ws.pipeline(summing(schema, "octet_length(value)", format=format))
    fitting, too_long = (zstd((before + "a" * size * MIB + after).encode()) for size in (7, 15))
    # Each is too large to share a piece.
    padding = b"\x50\x2a\x4d\x18" + (150000).to_bytes(4, "little") + bytes(150000)
    for number in range(16):
        ws.write(f"in/{number}.zst", (too_long if number == 5 else fitting) + padding * (number % 4 > 0))
    result = run_within_limit(ws, threads)
    assert sums(result) == (15, 15 * 7 * MIB)
    assert_too_large(ws)


def test_zstd_windows(ws, threads):
    def packed(window_log, size):
        return zstd((b"a" * 1023 + b"\n") * 1024 * size, f"--zstd=wlog={window_log}")

    ws.pipeline(summing(None, "octet_length(value)", format="text"))
    ws.write("in/too_wide.zst", packed(27, 120))
    ws.write("in/hardly_filled.zst", packed(27, 1))
    ws.write("in/fitting.zst", packed(23, 20))
    result = run_within_limit(ws, threads)
    assert sums(result) == (21 * 1024, 21 * 1024 * 1023)
    assert_too_large(ws)


def test_a_schema_is_inferred_from_well_packed_records(ws, threads):
    row = {"id": 1, "items": [{f"f{number}": "x" for number in range(100)}]}
    ws.pipeline(summing(None, "size(items)"))
    ws.write("in/a.json.gz", gzip.compress("\n".join([json.dumps(row)] + [with_items(2, 100)] * 1000).encode()))
    result = run_within_limit(ws, threads)
    assert sums(result) == (1001, 100001)


def test_binary_files(ws, threads):
    ws.pipeline(summing(None, "length(content)", format="binary"))
    for number in range(17):
        with ws.write(f"in/{number}", "").open("r+b") as file:
            file.truncate((7 if number else 15) * MIB)
    result = run_within_limit(ws, threads)
    assert sums(result) == (16, 16 * 7 * MIB)
    assert_too_large(ws)


def test_avro_items_that_take_no_bytes(ws, threads):
    """The source's schema has 99 fields that the writer's lacks."""
    schema = record(id="int", items=array(record("Item", f0="null")))
    counts = [100] * 1000 + [2**40, 10**6, 1000] + [100] * 1000
    block = b"".join(binary("int", 1) + binary("long", count) + b"\0" for count in counts)
    ws.pipeline(summing(ITEMS, "size(items)", format="avro"))
    ws.write("in/a.avro", by_hand(schema, (len(counts), block)))
    result = run_within_limit(ws, threads)
    assert sums(result) == (2001, 201000)
    assert_too_large(ws, 2)


@pytest.mark.parametrize("codec", ["null", "zstandard"])
def test_large_avro_blocks(ws, threads, codec):
    pack = zstd if codec == "zstandard" else bytes
    fitting, too_long = ((size, pack(binary("string", "a" * (MIB - 10)) * size)) for size in (7, 15))
    ws.pipeline(summing("value STRING", "octet_length(value)", format="avro"))
    ws.write("in/a.avro", by_hand(record(value="string"), *[fitting] * 16, too_long, codec=codec))
    result = run_within_limit(ws, threads)
    assert sums(result) == (16 * 7, 16 * 7 * (MIB - 10))
    assert_too_large(ws)


def test_objects_are_fetched_a_bounded_way_ahead(ws, threads, bucket):
    contents = (b"a" * 1023 + b"\n") * 1024
    ws.pipeline(summing(None, "octet_length(value)", format="text", path=bucket.url("in"), **bucket.options))
    bucket.put("in/large", contents * 40)
    for number in range(12):
        bucket.put(f"in/{number}", contents * 4)
    result = run_within_limit(ws, threads)
    assert sums(result) == (88 * 1024, 88 * 1024 * 1023)


def test_a_backlog_of_the_rate_source(ws, threads):
    spec = summing(None, "value")
    spec["sources"]["events"] = {"type": "rate", "rows_per_second": 5000000}
    ws.pipeline(spec)
    ws.run()
    time.sleep(1)
    result = run_within_limit(ws, threads)
    count, total = sums(result)
    assert count >= 5000000 and total == count * (count - 1) // 2


def test_json_documents_side_by_side_on_one_line(ws, threads):
    ws.pipeline(summing("id INT", "id"))
    ws.write("in/a.json", "{}" * MIB + '{"id":7}\n')
    result = run_within_limit(ws, threads)
    assert sums(result) == (MIB + 1, 7)


def test_csv_lines_of_millions_of_cells(ws, threads):
    """Empty cells at the end of a row are what spreadsheets leave."""
    ws.pipeline(summing(None, "id", format="csv"))
    ws.write("in/a.csv", "id,name\n1,a\n2,b" + "," * 4 * MIB + "\n3,c\n")
    ws.write("in/b.csv", "id," * 2 * MIB + "\n4\n")
    result = run_within_limit(ws, threads)
    assert sums(result) == (3, 6)
    messages = [row["message"] for row in ws.rejects()]
    assert messages and all("too many cells to be read within memory_limit (32 MiB)" in text for text in messages)
