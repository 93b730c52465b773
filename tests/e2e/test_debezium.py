"""`envelope: debezium`, for JSON with and without its schema, and for Avro."""

import json
import random
from contextlib import closing
from decimal import Decimal

import pytest
from avro_samples import binary, container, framed
from debezium_events import (
    VARIABLE,
    as_json,
    avro_schema,
    decimal,
    envelope,
    event,
    exact_rows,
    field,
    lines,
    struct,
    time,
    unscaled,
    with_logical_types,
)
from delta_tables import table_rows
from harness import copy_pipeline
from schema_registry import Registry

UNAVAILABLE = "__debezium_unavailable_value"
MERGE = {"key": "id", "sequence_by": "_sequence", "delete_when": "_change_type = 'delete'"}
ID = {"id": field("int32")}

# Each column's schema, its value on the wire, the type that is inferred, and the value as weir writes it.
EVERY = {
    "id": (field("int64"), 1, "BIGINT", 1),
    "price": (decimal(2, 10), unscaled(-2000), "DECIMAL(10,2)", Decimal("-20.00")),
    "money": (decimal(2), unscaled(-128), "DECIMAL(38,2)", Decimal("-1.28")),
    "wide": (decimal(30, 65), unscaled(123456789015 * 10**29), "DECIMAL(38,18)", Decimal("12345678901.5")),
    "hundreds": (decimal(-2, 5), unscaled(12), "DECIMAL(38,0)", 1200),
    "free": (VARIABLE, {"scale": 4, "value": unscaled(-5)}, "DECIMAL(38,18)", Decimal("-0.0005")),
    "prices": (
        field("array", items=decimal(1, 4)),
        [unscaled(15), None],
        "ARRAY<DECIMAL(4,1)>",
        [Decimal("1.5"), None],
    ),
    "day": (time("int32", "Date"), -1, "DATE", "1969-12-31"),
    "ms": (time("int64", "Timestamp"), 1772366400123, "TIMESTAMP_NTZ", "2026-03-01T12:00:00.123"),
    "us": (time("int64", "MicroTimestamp"), -310391999876544, "TIMESTAMP_NTZ", "1960-03-01T12:00:00.123456"),
    "ns": (time("int64", "NanoTimestamp"), -1, "TIMESTAMP_NTZ", "1969-12-31T23:59:59.999999"),
    "zoned": (time("string", "ZonedTimestamp"), "2026-03-01T12:00:00.5+02:00", "TIMESTAMP", "2026-03-01T10:00:00.500Z"),
    "iso_day": (time("string", "IsoDate"), "2026-03-01Z", "DATE", "2026-03-01"),
    "iso": (time("string", "IsoTimestamp"), "2026-03-01T12:00:00Z", "TIMESTAMP_NTZ", "2026-03-01T12:00:00.000"),
    "c_day": (field("int32", "org.apache.kafka.connect.data.Date"), 20513, "DATE", "2026-03-01"),
    "c_ms": (field("int64", "org.apache.kafka.connect.data.Timestamp"), 5, "TIMESTAMP_NTZ", "1970-01-01T00:00:00.005"),
    "raw": (field("bytes"), b"\0\xff", "BINARY", "AP8="),
    "c_time": (field("int32", "org.apache.kafka.connect.data.Time"), 3723450, "STRING", "01:02:03.45"),
    "time_us": (time("int64", "MicroTime"), -3020399000000, "STRING", "-838:59:59"),
    "time_ns": (time("int64", "NanoTime"), 86399999999999, "STRING", "23:59:59.999999999"),
}
COLUMNS, ROW, TYPES, VALUES = ({name: spec[i] for name, spec in EVERY.items()} for i in range(4))
CHANGES = [event(op, ROW, lsn=lsn) for lsn, op in enumerate("rcud")]
CHANGE_TYPES = ["insert", "insert", "update_postimage", "delete"]


def from_files(ws, schema=None, steps=(), **source):
    spec = copy_pipeline(schema, steps, {"envelope": "debezium"} | source)
    if not schema:
        del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    return spec


def messages(ws):
    return [reject["message"] for reject in ws.rejects()]


def check_changes(ws, names):
    rows = exact_rows(ws)
    assert ws.rejects() == []
    assert [{name: row[name] for name in names} for row in rows] == [{name: VALUES[name] for name in names}] * 4
    assert [row["_change_type"] for row in rows] == CHANGE_TYPES
    assert {row["_commit_timestamp"] for row in rows} == {"2026-03-01T12:00:00.123Z"}
    assert [row["_sequence"] for row in rows] == sorted({row["_sequence"] for row in rows})


@pytest.mark.parametrize("form", ["json", "avro file", "avro topic"])
def test_infers_every_type_from_the_events_schema(ws, request, form):
    schema = avro_schema(envelope(COLUMNS), set())
    with closing(Registry()) as registry:
        if form == "json":
            ws.write("in/a", lines([*CHANGES, None], COLUMNS))
        elif form == "avro file":
            ws.write("in/a", container(schema, CHANGES))
        from_files(ws, format=form[:4])
        if form == "avro topic":
            mock = request.getfixturevalue("mock")
            number = registry.add("events-value", with_logical_types(schema))
            mock.send(mock.topic(), [*(framed(number, binary(schema, change)) for change in CHANGES), None])
            source = {"format": "avro", "schema": None, "schema_registry": registry.url, "envelope": "debezium"}
            ws.pipeline(mock.pipeline("events", source=source))
        log = ws.run(env={"no_proxy": "*"}).log
    assert "inferred the schema " + ", ".join(f"{name} {kind}" for name, kind in TYPES.items()) in log
    assert "tombstone" in log or form == "avro file"
    check_changes(ws, EVERY)


@pytest.mark.parametrize("option", ["schema", "schema_hints"])
def test_without_a_schema_the_columns_types_say_what_is_meant(ws, option):
    types = {name: kind for name, kind in TYPES.items() if kind != "STRING" and name not in ("wide", "hundreds")}
    units = {"ms": "epoch_millis", "c_ms": "epoch_millis", "us": "epoch_micros", "ns": "epoch_nanos"}
    ws.write("in/a", lines(CHANGES))
    declared = ", ".join(f"{name} {kind}" for name, kind in types.items())
    from_files(ws, **{option: declared}, timestamp_format=units, time_zone="Asia/Tokyo")
    assert "read with their column's scale" in ws.run().log
    check_changes(ws, types)


def test_declared_types_take_what_the_events_schema_means(ws):
    declared = "price DOUBLE, money STRING, hundreds INT, free DECIMAL(5,4), day STRING, ms TIMESTAMP, ns BIGINT"
    numeric = as_json(event("c", {"price": 12.5}), COLUMNS)
    ws.write("in/a", lines(CHANGES[:1], COLUMNS) + numeric + "\n" + lines([event("c", {"ms": 1772366400123})]))
    from_files(
        ws,
        declared,
        [{"select": "price, money, hundreds, free, day, ms, ns"}],
        time_zone="Asia/Tokyo",
        timestamp_format={"ms": "epoch_millis"},
    )
    ws.run()
    assert [[value for value in row.values() if value is not None] for row in ws.output()] == [
        [-20.0, "-1.28", 1200, -0.0005, "1969-12-31", "2026-03-01T03:00:00.123Z", -1],
        [12.5],
        ["2026-03-01T03:00:00.123Z"],
    ]


def test_what_is_ambiguous_is_rejected_and_the_advice_reads_it(ws):
    ws.write("in/a", lines(event("c", row) for row in [{"ts": 1772366400123456}, {"price": "9999"}, {"n": "B9A="}]))
    from_files(ws, "ts TIMESTAMP, price DECIMAL(10,2), n DOUBLE")
    ws.run()
    advice = ["set timestamp_format: {ts: epoch_micros}", "set decimal_handling", "DECIMAL with the database's scale"]
    assert [part in message for part, message in zip(advice, messages(ws), strict=True)] == [True] * 3
    ws.write("rejects.json", ws.rejects())
    from_files(
        ws,
        "ts TIMESTAMP, price DECIMAL(10,2), n DECIMAL(10,2)",
        timestamp_format={"ts": "epoch_micros"},
        decimal_handling="precise",
    )
    ws.weir("replay", "--state-dir", "state", "pipeline.yaml", "--source", "events", "rejects.json")
    assert [row["ts"] or row["price"] or row["n"] for row in ws.output()] == [
        "2026-03-01T12:00:00.123456Z",
        -5326.11,
        20,
    ]


def test_decimals_as_strings(ws):
    ws.write("in/a", lines([event("c", {"price": "9999", "n": "-1.5"})]))
    from_files(ws, "price DECIMAL(10,2), n DOUBLE", [{"select": "price, n"}], decimal_handling="string")
    ws.run()
    assert ws.output() == [{"price": 9999, "n": -1.5}]


def test_what_is_no_change_of_a_row_is_rejected(ws):
    cases = [
        (event("t", None), "truncated"),
        ({"op": "m", "message": {}}, "logical decoding message"),
        (event("x", {"id": 1}), "`op` is 'x'"),
        ({"ts_ms": 1}, "heartbeats"),
        ({"id": 1}, "remove `envelope`"),
        (event("d", None), "REPLICA IDENTITY"),
        (event("u", None), "no row in `after`"),
        (event("c", '{"_id": 1}'), "MongoDB"),
        (event("c", {"ID": 1}), "none of the schema's columns"),
        ({"schema": envelope({"n": field("int32")}), "payload": event("c", {"n": 1})}, "none of the columns"),
        ({"schema": envelope(ID), "payload": event("c", {"id": 1, "n": 1})}, "a field that the schema lacks"),
        ({"schema": envelope(ID), "payload": event("c", {"id": "x"})}, "contradicts"),
        (7, "no object"),
    ]
    tombstones = [None, {"schema": None, "payload": None}]
    good = as_json({"schema": struct(), "payload": event("c", {"id": 5})})
    ws.write("in/a", lines([case for case, _ in cases] + tombstones) + '{"op":"c","after":{"id":1}\n' + good + good)
    from_files(ws, "id INT")
    ws.run()
    assert [row["id"] for row in ws.output()] == [5, 5]
    for want, message in zip([want for _, want in cases] + ["invalid JSON"], messages(ws), strict=True):
        assert want in message


def test_columns_grow_and_what_no_type_holds_is_rescued(ws):
    first = ID | {"price": decimal(2, 6), "day": time("int32", "Date")}
    second = first | {"price": decimal(4, 12), "at": time("int64", "MicroTimestamp"), "free": VARIABLE}
    ws.write("in/a", lines([event("c", {"id": 1, "price": unscaled(150)})], first))
    from_files(ws, steps=[{"drop": "_change_type, _sequence, _commit_timestamp"}])
    ws.run()
    odd = {"id": 3, "day": 2146033979, "at": -(2**63), "free": {"scale": 0, "value": unscaled(10**50)}}
    ws.write(
        "in/b",
        lines([event("u", {"id": 2, "price": unscaled(15)}), event("c", odd)], second)
        + lines([event("c", {"id": 4, "price": unscaled(150)})], first),
    )
    assert "widens from DECIMAL(6,2) to DECIMAL(12,4)" in ws.run().log
    rows = ws.output()
    assert [(row["id"], row["price"]) for row in rows] == [(1, 1.5), (2, 0.0015), (3, None), (4, 1.5)]
    rescued = json.loads(rows[2]["_rescued_data"])
    assert (rescued["day"], rescued["at"], rescued["free"]) == ("infinity", "-infinity", str(10**50))


def test_avro_columns_grow_and_other_records_are_rejected(ws, mock):
    first, second = ID, ID | {"price": decimal(2, 6)}
    with closing(Registry()) as registry:

        def send(schema, *values):
            schema = with_logical_types(avro_schema(schema, set()))
            number = registry.add("events-value", schema)
            mock.send("events", [framed(number, binary(schema, value)) for value in values])

        source = {"format": "avro", "schema": None, "schema_registry": registry.url, "envelope": "debezium"}
        ws.pipeline(mock.pipeline(mock.topic(), [{"drop": "_sequence, _commit_timestamp, _rescued_data"}], source))
        send(envelope(first), event("r", {"id": 1}))
        ws.run(env={"no_proxy": "*"})
        send(envelope(second), event("u", {"id": 1, "price": unscaled(150)}), event("t", None))
        send(struct("Heartbeat", ts_ms=field("int64")), {"ts_ms": 1})
        send(envelope(first), event("d", {"id": 1}))
        ws.run(env={"no_proxy": "*"})
    assert [tuple(row.values()) for row in ws.output()] == [
        (1, "insert"),
        (1, 1.5, "update_postimage"),
        (1, None, "delete"),
    ]
    assert [word in message for word, message in zip(["truncated", "heartbeats"], messages(ws), strict=True)] == [
        True
    ] * 2


def postgres_at(commit, lsn):
    return {"lsn": lsn, "sequence": json.dumps([commit and str(commit), str(lsn)])}


def sql_server_at(commit, change=None, serial=None):
    return {"commit_lsn": commit, "change_lsn": change, "event_serial_no": serial}


# One key's changes, oldest first. All have the same time, unless it is all that there is.
HISTORIES = {
    "postgres": [
        ("r", postgres_at(None, 900)),
        ("u", postgres_at(None, 900)),
        ("u", postgres_at(910, 890)),  # Logged before the snapshot, committed after it.
        ("u", postgres_at(910, 999)),
        ("d", postgres_at(1000, 1000)),
        ("c", postgres_at(1000, 1000)),  # Its primary key has changed.
        ("r", postgres_at(1000, 1100) | {"lsn": None, "snapshot": "incremental"}),
        ("u", postgres_at(1000, 1200)),
        ("r", postgres_at(None, 2**40)),
    ],
    "mysql": [
        ("r", {"file": "bin.000009", "pos": 154, "row": 0}),
        ("u", {"file": "bin.000009", "pos": 154, "row": 0}),
        ("u", {"file": "bin.000009", "pos": 154, "row": 10}),
        ("u", {"file": "bin.000009", "pos": 1000, "row": 2, "ts_ms": 5}),
        ("d", {"file": "bin.999999", "pos": 4, "row": 0}),
        ("c", {"file": "bin.1000000", "pos": 4, "row": 0}),
    ],
    "sql server": [
        ("r", sql_server_at(None)),
        ("r", sql_server_at("00000027:00000758:0005")),
        ("d", sql_server_at("00000027:00000ac0:0007", "00000027:00000700:0002", 1)),
        ("c", sql_server_at("00000027:00000ac0:0007", "00000027:00000700:0002", 2)),
        ("u", sql_server_at("00000027:00000ac0:0007", "00000027:00000ac0:0003", 1)),
        ("u", sql_server_at("00000028:00000001:0001", "00000027:00000ac0:0001", 2)),
    ],
    "oracle": [
        ("r", {"scn": "995"}),
        ("u", {"scn": "990", "commit_scn": "999", "rs_id": "0x000012.0000ffff.0010", "ssn": 0}),
        ("u", {"scn": "990", "commit_scn": "999", "rs_id": "0x000012.00010000.0010", "ssn": 0}),
        ("d", {"scn": "990", "commit_scn": "999", "rs_id": "0x000012.00010000.0010", "ssn": 1}),
        ("c", {"scn": "998", "commit_scn": "1000", "txSeq": 9}),
        ("d", {"scn": "998", "commit_scn": "1000", "txSeq": 10}),
    ],
    "any other": [("r", {"ts_ms": 99}), ("u", {"ts_ms": 9}), ("u", {"ts_ms": 9, "ts_us": 9001}), ("d", {"ts_ms": 10})],
}


def test_sequence_orders_one_keys_changes(ws):
    events = [
        event(op, {"db": name, "n": n}, **source)
        for name, history in HISTORIES.items()
        for n, (op, source) in enumerate(history)
    ]
    ws.write("in/a", lines(events))
    from_files(ws, "db STRING, n INT")
    ws.run()
    for name, history in HISTORIES.items():
        sequences = [row["_sequence"] for row in ws.output() if row["db"] == name]
        assert len(sequences) == len(history) and sequences == sorted(set(sequences)), name


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_merge_keeps_a_value_that_an_update_left_unchanged(ws, sqlite, wrapped):
    columns = ID | {"n": field("int64"), "body": field("string"), "raw": field("bytes")}
    columns["ints"] = field("array", items=field("int32"))
    unchanged = {"body": UNAVAILABLE, "raw": UNAVAILABLE.encode(), "ints": list(UNAVAILABLE.encode())}
    events, want = [], {}
    for key in range(20):
        want[key] = {"id": key, "n": 0, "body": f"text {key}", "raw": b"\xff", "ints": [key]}
        events.append(event("r", dict(want[key]), lsn=1))
    draws = random.Random(1)
    for lsn in range(1, 100):
        key = draws.randrange(20)
        changed = {"body": f"text at {lsn}"} if draws.random() < 0.2 else {}
        want[key] |= changed | {"n": lsn}
        events.append(event("u", want[key] | unchanged | changed, lsn=lsn))
    events.append(event("d", {"id": want.pop(7)["id"]}, lsn=100))
    for start in range(0, len(events), 50):
        ws.write(f"in/{start}", lines(events[start : start + 50], columns if wrapped else None))
    spec = from_files(
        ws, None if wrapped else "id INT, n INT, body STRING, raw BINARY, ints ARRAY<INT>", max_files_per_trigger=1
    )
    spec["streams"] = {"flat": {"from": "events", "steps": [{"drop": "ints"}]}}
    spec["sinks"] = {
        "lake": {"type": "delta", "from": "events", "path": "lake", "merge": MERGE},
        "db": sqlite.pipeline(merge=MERGE)["sinks"]["out"] | {"from": "flat"},
    }
    ws.pipeline(spec)
    ws.run()
    assert ws.rejects() == []
    assert {row["id"]: {name: row[name] for name in columns} for row in table_rows(ws / "lake")} == want
    assert sqlite.rows("SELECT id, n, body, raw FROM t ORDER BY 1") == [
        tuple(row.values())[:4] for row in want.values()
    ]


@pytest.mark.parametrize("wrapped", [True, False])
def test_a_placeholder_never_passes_for_a_value(ws, wrapped):
    ints = field("array", items=field("int32"))
    columns = {"text": ints, "reals": ints, "body": field("string"), "raw": field("bytes")}
    rows = [{"text": list(UNAVAILABLE.encode())}, {"reals": list(UNAVAILABLE.encode())}, {"body": UNAVAILABLE}]
    rows += [{"raw": UNAVAILABLE.encode()}, {"text": [95, 95]}]
    ws.write("in/a", lines((event("u", row) for row in rows), columns if wrapped else None))
    steps = [{"select": "text, reals, length(body) + length(raw) AS size"}]
    from_files(ws, "text STRING, reals ARRAY<DOUBLE>, body STRING, raw STRING", steps)
    ws.run()
    assert [row["text"] for row in ws.output()] == [UNAVAILABLE, "[95,95]"]
    assert ["placeholder" in message for message in messages(ws)] == [True] * 3


def test_a_topic_with_wrapped_keys_and_batched_events(ws, mock):
    key = json.dumps({"schema": struct(day=time("int32", "Date")), "payload": {"day": 1}})
    batched = f"[{as_json(event('c', {'id': 1}), ID)},{as_json(event('d', {'id': 1}))}]"
    mock.send(mock.topic(), [batched, None, '{"schema":null,"payload":null}'], key=key)
    source = {"envelope": "debezium", "key_format": "json", "key_schema": "day DATE"}
    ws.pipeline(mock.pipeline("events", [{"select": "id, _change_type, _metadata.key.day"}], source))
    ws.run()
    assert [tuple(row.values()) for row in ws.output()] == [(1, "insert", "1970-01-02"), (1, "delete", "1970-01-02")]
    assert ws.rejects() == []


def test_a_key_that_is_too_large_to_decode_is_rejected(ws, mock):
    topic, producer = mock.topic(), mock.producer(message_max_bytes=10**7)
    for number, padding in enumerate([1, 3 << 20, 1]):
        key = json.dumps({"id": number, "pad": "x" * padding})
        mock.send(topic, [as_json(event("c", {"id": number}), ID)], producer=producer, key=key)
    source = {"envelope": "debezium", "schema": "id INT", "key_format": "json", "key_schema": "id INT"}
    ws.pipeline(mock.pipeline(topic, [{"select": "_metadata.key.id"}], source, memory_limit="32 MiB"))
    ws.run()
    assert ws.output() == [{"id": 0}, {"id": 2}]
    assert ["memory_limit (32 MiB)" in message for message in messages(ws)] == [True]


@pytest.mark.parametrize(
    ("source", "want"),
    [
        ({"format": "csv"}, "needs format: json or avro"),
        ({"schema": "id INT, _sequence INT"}, "adds the column '_sequence' itself"),
        ({"envelope": "none", "decimal_handling": "string"}, "decimal_handling is for"),
    ],
)
def test_refuses_options_that_do_not_go_with_it(ws, source, want):
    from_files(ws, **{"schema": "id INT"} | source)
    assert want in ws.check(status=78).log


def test_export_refuses_it_by_name(ws):
    from_files(ws, "id INT")
    assert "Debezium" in ws.weir("export", "spark", "pipeline.yaml", status=78).log
