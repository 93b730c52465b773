"""Avro container files in the files source, and schema resolution, which Kafka shares."""

import json
import random
import zlib

import pytest
from avro_samples import (
    EVERY_COLUMN,
    EVERY_ROW,
    EVERY_STEP,
    EVERY_TYPE,
    EVERY_VALUE,
    IDS,
    array,
    binary,
    container,
    ids,
    logical,
    record,
)
from harness import copy_pipeline

SYNC = b"0123456789abcdef"


def avro_pipeline(schema=None, steps=(), **source):
    spec = copy_pipeline(schema, steps, {"format": "avro", **source})
    if schema is None:
        del spec["sources"]["events"]["schema"]
    return spec


def by_hand(schema, *blocks, codec="null"):
    """Each block is its count and its bytes. `schema` is JSON data, or bytes for its very text."""
    text = schema if isinstance(schema, bytes) else json.dumps(schema).encode()
    header = binary({"type": "map", "values": "bytes"}, {"avro.schema": text, "avro.codec": codec.encode()})
    body = b"".join(binary("long", count) + binary("bytes", data) + SYNC for count, data in blocks)
    return b"Obj\x01" + header + SYNC + body


def reasons(ws):
    found = {}
    for row in ws.rejects():
        found.setdefault(row["origin"]["file"].rpartition("/")[2], []).append(row["message"])
    return found


@pytest.mark.parametrize("declared", [None, EVERY_COLUMN], ids=["learned", "declared"])
def test_every_type(ws, declared):
    ws.pipeline(avro_pipeline(declared, [EVERY_STEP]))
    ws.write("in/1.avro", container(EVERY_TYPE, [EVERY_VALUE] * 2))
    ws.run()
    assert ws.output() == [EVERY_ROW] * 2


def test_the_types_are_sparks(ws):
    ws.pipeline(avro_pipeline(steps=[{"select": f"typeof(struct({', '.join(EVERY_ROW)})) AS type"}]))
    ws.write("in/1.avro", container(EVERY_TYPE, [EVERY_VALUE]))
    ws.run()
    types = dict(column.split(" ") for column in EVERY_COLUMN.lower().split(", "))
    assert ws.output() == [{"type": f"struct<{','.join(f'{name}:{types[name]}' for name in EVERY_ROW)}>"}]


def test_any_field_can_be_skipped(ws):
    schema = EVERY_TYPE | {"fields": [*EVERY_TYPE["fields"], {"name": "id", "type": "int"}]}
    ws.pipeline(avro_pipeline("absent INT, unused INT, ID BIGINT", [{"select": "ID AS id, absent"}]))
    ws.write("in/1.avro", container(schema, [EVERY_VALUE | row for row in ids(3)]))
    ws.run()
    assert ws.output() == [row | {"absent": None} for row in ids(3)]


def test_every_codec_in_many_blocks(ws):
    schema, expected = record(id="long", pad="string"), []
    ws.pipeline(avro_pipeline("id BIGINT"))
    for codec in ["null", "deflate", "snappy", "zstandard"]:
        for block_size in [700, 300_000]:
            rows = ids(len(expected), len(expected) + 9000)
            data = container(schema, [row | {"pad": "x" * 40} for row in rows], codec=codec, sync_interval=block_size)
            ws.write(f"in/{codec}-{block_size}.avro", data)
            expected += rows
    ws.write("in/no-rows.avro", container(schema, []))
    ws.run("--threads", "3")
    assert ws.output() == expected
    assert ws.rejects() == []


def test_a_block_of_very_many_records(ws):
    count = 400_000
    block = zlib.compress(b"\x02\x02a" * count, wbits=-15)
    spec = avro_pipeline(steps=[{"aggregate": {"compute": "sum(id) AS total, max(text) AS text"}}])
    spec["sinks"]["out"] = {"type": "console", "format": "json", "from": "result", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("in/1.avro", by_hand(record(id="long", text="string"), (count, block), (count, block), codec="deflate"))
    assert ws.run().rows == [{"total": 2 * count, "text": "a"}]


def test_a_wider_type_is_inferred_before_it_can_fail_the_batch(ws):
    ws.pipeline(avro_pipeline() | {"on_error": "fail"})
    for number, (kind, value) in enumerate([("int", 1), ("long", 2**40), ("double", 0.5)]):
        ws.write(f"in/{number}.avro", container(record(n=kind), [{"n": value}]))
        ws.run()
    assert ws.output() == [{"n": 1}, {"n": 2**40}, {"n": 0.5}]


def test_a_damaged_file_is_not_deleted_after_reading(ws):
    ws.pipeline(avro_pipeline(after_read="delete"))
    ws.write("in/whole", container(IDS, ids(2)))
    ws.write("in/cut", container(IDS, ids(2))[:-1])
    ws.run()
    assert [path.name for path in (ws / "in").iterdir()] == ["cut"]


def test_schemas_evolve_while_it_runs(ws):
    money = logical("bytes", "decimal", precision=4, scale=2)
    first = record(id="int", name="string", at=record("Place", x="float"), pick=["int", "string"])
    second = record(
        pick=["string", "boolean", "int"],
        full_name=("string", {"aliases": ["name"]}),
        id="long",
        at=record("Place", x="double", y=("int", {"default": 5})),
        tags=(array("string"), {"default": ["new"]}),
        fee=(money, {"default": "\u00ff"}),
        note=(["null", "string"], {"default": None}),
    )
    old = {"id": 1, "name": "Ann", "at": {"x": 0.5}, "pick": 3}
    new = {"id": 2**40, "full_name": "Bo", "at": {"x": 0.1, "y": 6}, "pick": 4, "tags": [], "fee": b"d", "note": "hi"}
    ws.pipeline(avro_pipeline())
    daemon = ws.start()
    for count, (schema, row) in enumerate([(first, old), (second, new)], 1):
        ws.write(f"in/{count}.avro", container(schema, [row]))
        daemon.wait_until(lambda count=count: len(ws.output()) == count)
    daemon.stop()
    ws.write("in/3.avro", container(first, [old]))
    ws.run()
    pick = {"member0": 3, "member1": None, "member2": None}
    assert ws.output() == [
        old | {"pick": {"member0": 3, "member1": None}},
        {"id": 2**40, "name": "Bo", "at": new["at"], "pick": pick | {"member0": 4}, "tags": [], "fee": 1, "note": "hi"},
        old | {"at": {"x": 0.5, "y": 5}, "pick": pick, "tags": ["new"], "fee": -0.01, "note": None},
    ]


def test_a_value_that_does_not_fit_costs_its_record_alone(ws):
    schema = record(n=["long", "string"], renamed=("bytes", {"aliases": ["text"]}), amount="int")
    rows = [(1, b"a", 9), (2**31, b"", 0), ("two", b"", 0), (4, b"\xff", 0), (5, b"", 10), (6, b"f", -9)]
    ws.pipeline(avro_pipeline("n INT, text STRING, amount DECIMAL(2,1)"))
    ws.write("in/1.avro", container(schema, [{"n": n, "renamed": text, "amount": amount} for n, text, amount in rows]))
    ws.run()
    assert ws.output() == [{"n": 1, "text": "a", "amount": 9}, {"n": 6, "text": "f", "amount": -9}]
    assert [(row["origin"]["line"], row["message"].split(";")[0]) for row in ws.rejects()] == [
        (2, "column 'n' wants INT, but has 2147483648"),
        (3, "column 'n' wants INT, but has \"two\""),
        (4, "column 'text' wants STRING, but has bytes that are not UTF-8"),
        (5, "column 'amount' wants DECIMAL(2,1), but has 10"),
    ]


def test_a_bad_file_is_rejected_by_name_and_blocks_nothing(ws):
    two_blocks = by_hand(IDS, (1, b"\x00"), (1, b"\x02"))
    chain = record("Link", next=["null", "Link"])
    bad = {
        "json": (b'{"id": 1}\n', "no Avro container"),
        "header": (two_blocks[:30], "header is cut short"),
        "cut": (two_blocks[:-3], "only 1 records, in the first"),
        "sync": (two_blocks[:-1] + b"?", "sync marker"),
        "codec": (by_hand(IDS, codec="bzip2"), "codec is bzip2"),
        "schema": (by_hand(b"{"), "not valid JSON"),
        "unnamed": (by_hand(record(id="Missing")), "'Missing', which it does not define"),
        "short": (by_hand(IDS, (3, b"\x00\x80"), (1, b"\x00")), "records 2 to 3"),
        "long": (by_hand(IDS, (1, b"\x00\x00")), "1 bytes follow"),
        "count": (by_hand(IDS, (2**30, b"\x00")), "too short for so many"),
        "nulls": (by_hand(record(id=array("null")), (1, binary("long", 2**40) + b"\0")), "too many items"),
        "deep": (by_hand(chain, (1, b"\x02" * 5000 + b"\0")), "nest too deeply"),
        "large": (container(record(a="string"), [{"a": "x" * 20000}]), "max_record_size"),
    }
    for codec in ["deflate", "snappy", "zstandard"]:
        bad[codec] = (by_hand(IDS, (1, b"\x07garbage"), codec=codec), "compressed bytes are damaged")
        bad[f"{codec}-swells"] = (container(record(a="string"), [{"a": "x" * 99999}], codec=codec), "max_record_size")
    ws.pipeline(avro_pipeline("id BIGINT", max_record_size="16 KiB"))
    for name, (data, _) in bad.items():
        ws.write(f"in/{name}", data)
    ws.write("in/good", container(IDS, [{"id": 7}]))
    ws.run()
    assert ws.output() == [{"id": 0}] * 5 + [{"id": 7}]
    found = reasons(ws)
    assert found.keys() == bad.keys()
    for name, (_, reason) in bad.items():
        assert len(found[name]) == 1 and reason in found[name][0], (name, found[name])


def test_a_schema_that_makes_no_columns_is_rejected(ws):
    doubling = record("T0", a="int")
    for level in range(1, 30):
        doubling = record(f"T{level}", a=doubling, b=f"T{level - 1}")
    bad = {
        "recursive": (record("Link", next=["null", "Link"]), "holds itself"),
        "doubling": (doubling, "more than 10000 columns"),
    }
    ws.pipeline(avro_pipeline())
    for name, (schema, _) in bad.items():
        ws.write(f"in/{name}", by_hand(schema))
    ws.write("in/good", container("string", ["bare"]))
    ws.run()
    assert ws.output() == [{"value": "bare"}]
    assert {name: bad[name][1] in found[0] for name, found in reasons(ws).items()} == dict.fromkeys(bad, True)


def test_types_of_no_bytes_and_the_empty_file(ws):
    ws.pipeline(avro_pipeline())
    row = {"nothing": None, "hollow": {}, "nothings": [None, None]}
    ws.write("in/0.avro", b"")
    ws.write("in/1.avro", container(record(nothing="null", hollow=record("Hollow"), nothings=array("null")), [row]))
    ws.run()
    ws.write("in/2.avro", container(record(nothing=["null", "int"]), [{"nothing": 1}]))
    ws.run()
    assert (ws.output(), ws.rejects()) == ([row, dict.fromkeys(row) | {"nothing": 1}], [])


def test_items_may_come_in_blocks_with_sizes(ws):
    data = binary("long", -2) + binary("bytes", b"\x02\x04") + b"\x02\x06\x00"
    ws.pipeline(avro_pipeline("b ARRAY<INT>"))
    ws.write("in/1.avro", by_hand(record(a=array("int"), b=array("int")), (1, data * 2)))
    ws.run()
    assert ws.output() == [{"b": [1, 2, 3]}]


def test_every_damaged_file_gives_rows_or_a_reject(ws):
    generator = random.Random(4)
    ws.pipeline(avro_pipeline(EVERY_COLUMN))
    originals = [container(EVERY_TYPE, [EVERY_VALUE] * 20, codec=c, sync_marker=SYNC) for c in ("null", "deflate")]
    for number in range(400):
        data = bytearray(originals[number % 8 == 0])
        for _ in range(generator.randint(1, 3)):
            data[generator.randrange(len(data))] = generator.choice([0, 1, 0x7F, 0xFF, generator.randrange(256)])
        ws.write(f"in/{number}", bytes(data))
    ws.run()
    rejected = reasons(ws)
    assert 100 < len(rejected) < 400
    assert 20 * (400 - len(rejected)) <= len(ws.output()) < 20 * 400


def test_a_table_infers_its_columns_too(ws):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "names", "using": ["id"]}}])
    ws.pipeline(spec | {"tables": {"names": {"type": "files", "path": "names.avro", "format": "avro"}}})
    ws.write("names.avro", container(record(id="long", name="string"), [{"id": 1, "name": "Ann"}]))
    ws.write("in/1.json", ids(3))
    ws.run()
    assert ws.output() == [{"id": 1, "name": "Ann"}]


def test_options_of_other_formats_are_refused(ws):
    spec = avro_pipeline(delimiter=";", encoding="latin1", on_change="follow")
    spec["sinks"]["out"]["format"] = "avro"
    ws.pipeline(spec)
    log = ws.check(status=78).log
    for option in ["delimiter", "encoding"]:
        assert f"{option} is an option of format" in log
    assert "follow is for lines of text" in log
    spec["sources"] = copy_pipeline()["sources"]
    ws.pipeline(spec)
    assert "only a kafka sink writes Avro" in ws.check(status=78).log


@pytest.mark.parametrize("declared", [True, False])
def test_nanoseconds(ws, declared):
    schema = record(ts=logical("long", "timestamp-nanos"), wall=["null", logical("long", "local-timestamp-nanos")])
    rows = [{"ts": n, "wall": n} for n in (1772366400250001999, -1)]
    ws.write("in/1.avro", container(schema, rows))
    spec = copy_pipeline("ts TIMESTAMP, wall TIMESTAMP_NTZ", source={"format": "avro"})
    if not declared:
        del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.run()
    times = ["2026-03-01T12:00:00.250001", "1969-12-31T23:59:59.999999"]
    assert ws.output() == ([{"ts": time + "Z", "wall": time} for time in times] if declared else rows)
