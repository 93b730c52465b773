"""Schemas and values for the Avro tests. fastavro writes and reads the bytes."""

import io
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro


def record(name="Event", /, **fields):
    """A field is its type, or a tuple of that and a dict of its other attributes."""
    pairs = {key: value if isinstance(value, tuple) else (value, {}) for key, value in fields.items()}
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": t, **more} for k, (t, more) in pairs.items()],
    }


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def array(items):
    return {"type": "array", "items": items}


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


def binary(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def framed(number, data):
    return b"\0" + number.to_bytes(4, "big") + data


def container(schema, rows, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, **options)
    return out.getvalue()


IDS = record(id="long")

EVERY_TYPE = record(
    "shop.Everything",
    flag="boolean",
    small="int",
    big="long",
    single="float",
    wide="double",
    raw="bytes",
    text="string",
    colour={"type": "enum", "name": "Colour", "symbols": ["RED", "GREEN"]},
    other_colour=["Colour", "null"],
    digest={"type": "fixed", "name": "Digest", "size": 2},
    price=logical("bytes", "decimal", precision=38, scale=2),
    cost=logical("fixed", "decimal", name="Cost", size=20, precision=9, scale=3),
    day=logical("int", "date"),
    millis=logical("long", "timestamp-millis"),
    micros=logical("long", "timestamp-micros"),
    local=logical("long", "local-timestamp-millis"),
    clock=logical("int", "time-millis"),
    odd=logical("string", "unheard-of"),
    whole=["int", "long"],
    either=["null", "long", "string"],
    lines=array(record("Line", sku="string", tags=array(["null", "int"]))),
    counts={"type": "map", "values": "shop.Line"},
)
EVERY_COLUMN = (
    "flag BOOLEAN, small INT, big BIGINT, single FLOAT, wide DOUBLE, raw BINARY, text STRING, colour STRING, "
    "other_colour STRING, digest BINARY, price DECIMAL(38,2), cost DECIMAL(9,3), day DATE, millis TIMESTAMP, "
    "micros TIMESTAMP, local TIMESTAMP_NTZ, clock INT, odd STRING, whole BIGINT, "
    "either STRUCT<member0:BIGINT,member1:STRING>, lines ARRAY<STRUCT<sku:STRING,tags:ARRAY<INT>>>, "
    "counts MAP<STRING,STRUCT<sku:STRING,tags:ARRAY<INT>>>"
)
_ALIKE = {
    "flag": True,
    "small": -(2**31),
    "big": 2**63 - 1,
    "single": 1.5,
    "wide": -0.1,
    "text": "größe",
    "colour": "GREEN",
    "other_colour": None,
    "clock": 1000,
    "odd": "",
    "whole": 7,
    "lines": [{"sku": "a", "tags": [1, None]}, {"sku": "b", "tags": []}],
    "counts": {"k": {"sku": "c", "tags": [3]}},
}
EVERY_VALUE = _ALIKE | {
    "raw": b"\xff\0",
    "digest": b"ab",
    "price": Decimal("-" + "9" * 36 + ".99"),
    "cost": Decimal("-0.128"),
    "day": date(1969, 12, 31),
    "millis": datetime(2026, 3, 1, 12, 0, 0, 250000, UTC),
    "micros": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
    "local": 1772366400250,
    "either": "right",
}
# Under EVERY_STEP, which keeps all the digits of `price` from Python's floats.
EVERY_STEP = {"set": {"price": "cast(price AS STRING)"}}
EVERY_ROW = _ALIKE | {
    "raw": "/wA=",
    "digest": "YWI=",
    "price": "-" + "9" * 36 + ".99",
    "cost": -0.128,
    "day": "1969-12-31",
    "millis": "2026-03-01T12:00:00.250Z",
    "micros": "1969-12-31T23:59:59.999999Z",
    "local": "2026-03-01T12:00:00.250",
    "either": {"member0": None, "member1": "right"},
}
