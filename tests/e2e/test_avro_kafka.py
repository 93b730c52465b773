"""Avro in Confluent's wire format, on the mock cluster and a local registry."""

import base64
import io
import json
import subprocess
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import fastavro
import pytest
from avro_samples import EVERY_ROW, EVERY_STEP, EVERY_TYPE, EVERY_VALUE, IDS, binary, container, framed, ids, record
from harness import copy_pipeline
from schema_registry import Registry

PASSWORD = "s3cr3t/p@ss"


@pytest.fixture
def registry(ws):
    ws.env["no_proxy"] = "*"
    with closing(Registry()) as server:
        yield server


def messages(registry, schema, rows, subject="events-value"):
    number = registry.add(subject, schema)
    return [framed(number, binary(schema, row)) for row in rows]


def from_avro(mock, registry, steps=(), **source):
    return mock.pipeline("events", steps, {"format": "avro", "schema": None, "schema_registry": registry.url} | source)


def to_avro(mock, registry, schema="id BIGINT", steps=(), **options):
    spec = copy_pipeline(schema, steps)
    sink = {"type": "kafka", "from": spec["sinks"]["out"]["from"], "brokers": mock.address, "delivery": "at_least_once"}
    spec["sinks"]["out"] = sink | {"format": "avro", "schema_registry": registry.url} | options
    return spec


def decoded(registry, message):
    assert message[0] == 0
    schema = json.loads(registry.schemas[int.from_bytes(message[1:5], "big")]["schema"])
    data = io.BytesIO(message[5:])
    value = fastavro.schemaless_reader(data, schema)
    assert data.read() == b""
    return value


def test_reads_every_type_under_any_subject_and_asks_once(ws, mock, registry):
    mock.send(mock.topic(), messages(registry, EVERY_TYPE, [EVERY_VALUE] * 50, "shop.Everything"))
    ws.pipeline(from_avro(mock, registry, [EVERY_STEP], max_offsets_per_trigger=10))
    ws.run()
    assert ws.output() == [EVERY_ROW] * 50
    assert (
        registry.requests.count("GET /schemas/ids/300?subject=events-value") == 2
    )  # For the sample, and for the five batches.


@pytest.mark.parametrize("trigger", [{}, {"trigger": "real_time"}], ids=["batches", "real_time"])
def test_columns_start_as_the_latest_version_and_grow(ws, mock, registry, trigger):
    second = record(key=("long", {"aliases": ["id"]}), unit=("string", {"default": "kg"}))
    third = record(key="long", unit="string", note="string")
    mock.send(mock.topic(), messages(registry, record(id="int"), ids(1)))
    registry.add("events-value", second)
    ws.pipeline(from_avro(mock, registry, [{"filter": "unit <> ''"}]) | trigger)
    daemon = ws.start()
    daemon.wait_until(ws.output)
    mock.send("events", messages(registry, third, [{"key": 1, "unit": "g", "note": "new"}]))
    daemon.wait_until(lambda: len(ws.output()) == 2)
    daemon.stop()
    assert ws.output() == [{"key": 0, "unit": "kg"}, {"key": 1, "unit": "g", "note": "new"}]

    registry.requests.clear()
    ws.pipeline(from_avro(mock, registry, [{"select": "notes"}]))
    assert "'note'" in ws.check(status=78).log
    assert registry.requests == []


def test_an_empty_topic_has_its_subjects_columns(ws, mock, registry):
    registry.add(f"{mock.topic()}-value", IDS)
    registry.add("events-key", "string")
    ws.pipeline(from_avro(mock, registry, [{"select": "upper(_metadata.key) AS key, idd"}], key_format="avro"))
    assert "did you mean 'id'" in ws.run(status=78).log


def test_references(ws, mock, registry):
    def refers(*names):
        return [{"name": name, "subject": f"types/{name} v", "version": 1} for name in names]

    registry.add("types/geo.Unit v", {"type": "enum", "name": "Unit", "namespace": "geo", "symbols": ["M", "KM"]})
    registry.add("types/geo.Span v", record("geo.Span", n="int", unit="Unit"), references=refers("geo.Unit"))
    schema = record(span="geo.Span", unit="geo.Unit")
    number = registry.add("events-value", schema, references=refers("geo.Span", "geo.Unit"))
    mock.send(mock.topic(), [framed(number, b"\x06\x02\x00")])
    ws.pipeline(from_avro(mock, registry))
    ws.run()
    assert ws.output() == [{"span": {"n": 3, "unit": "KM"}, "unit": "M"}]


@pytest.mark.parametrize(
    ("schema", "key", "options", "expected"),
    [
        ("string", "k", {}, "k"),
        (record("Key", a="int", b="string"), {"a": 1, "b": "x"}, {}, {"a": 1, "b": "x"}),
        (record("Key", a="int", b="string"), {"a": 1, "b": "x"}, {"key_schema": "b STRING"}, {"b": "x"}),
        ("long", 5, {"format": "json", "schema": "id BIGINT"}, 5),
        ("long", 5, {"format": "json"}, 5),
    ],
)
def test_keys_and_tombstones(ws, mock, registry, schema, key, options, expected):
    values = ids(1) if "format" in options else messages(registry, IDS, ids(1))
    mock.send(mock.topic(), [*values, None], key=messages(registry, schema, [key], "keys")[0])
    mock.send("events", values)
    mock.send("events", values, key=b"plain")
    ws.pipeline(
        from_avro(mock, registry, [{"select": "id, _metadata.key"}], key_format="avro", tombstones="keep", **options)
    )
    ws.run()
    assert ws.output() == [{"id": 0, "key": expected}, {"id": None, "key": expected}, {"id": 0, "key": None}]
    assert [row["message"][:40] for row in ws.rejects()] == ["in the key: it is not in Confluent's wir"]


def test_reads_what_confluents_serializer_writes_for_bytes(ws, mock, registry):
    number, payloads = registry.add("events-value", "bytes"), [b"", b"\2a", b"plain" * 100]
    mock.send(mock.topic(), [framed(number, data) for data in payloads], key=framed(number, b"key"))
    steps = [{"select": "string(value) AS value, string(_metadata.key) AS key"}]
    ws.pipeline(from_avro(mock, registry, steps, key_format="avro"))
    ws.run()
    assert ws.output() == [{"value": data.decode(), "key": "key"} for data in payloads]


def test_bytes_after_the_value_are_ignored(ws, mock, registry):
    mock.send(mock.topic(), [message + b"\0\0pad" for message in messages(registry, IDS, ids(3))])
    ws.pipeline(from_avro(mock, registry))
    ws.run()
    assert (ws.output(), ws.rejects()) == (ids(3), [])


def test_a_bad_record_is_rejected_alone(ws, mock, registry):
    good = messages(registry, IDS, ids(2))
    dangling = [{"name": "A", "subject": "gone", "version": 1}]
    bad = [
        (b'{"id": 1}', "looks like JSON"),
        (b"", "wire format"),
        (framed(9, b"\0"), f"schema 9 cannot be used: the schema registry at {registry.url} does not have it"),
        (framed(9, b"\2"), "schema 9"),
        (framed(2**32 - 1, b""), "so large an id"),
        (good[0][:5], "not a value of schema 300: at field 'id', the bytes end too soon"),
        (good[0][:5] + b"\xff" * 10 + b"\0", "impossible number"),
        (messages(registry, record(id="string"), [{"id": "x"}])[0], 'wants BIGINT, but has "x"'),
        (framed(registry.add("p", b"syntax", schemaType="PROTOBUF"), b""), "PROTOBUF, not Avro"),
        (framed(registry.add("r", record(a="A"), references=dangling), b""), "reference to subject 'gone'"),
    ]
    mock.send(mock.topic(), [good[0], *[data for data, _ in bad], good[1]])
    ws.pipeline(from_avro(mock, registry, schema="id BIGINT"))
    ws.run()
    assert ws.output() == ids(2)
    for row, (data, reason) in zip(ws.rejects(), bad, strict=True):
        assert reason in row["message"]
        assert base64.b64decode(row["record"]) == data
    assert registry.requests.count("GET /schemas/ids/9") > 1


@pytest.mark.parametrize(
    ("outage", "schema"), [((503, "busy"), None), ((404, {"error_code": 404}), "id BIGINT"), ((200, "hi"), "id BIGINT")]
)
def test_a_registry_that_fails_is_retried(ws, mock, registry, outage, schema):
    mock.send(mock.topic(), messages(registry, IDS, ids(3)))
    registry.outage = outage
    ws.pipeline(from_avro(mock, registry, schema=schema))
    daemon = ws.start()
    daemon.wait_for_log(f"schema registry at {registry.url} answers .* with HTTP {outage[0]}")
    registry.outage = None
    daemon.wait_until(ws.output)
    daemon.stop()
    assert (ws.output(), ws.rejects()) == (ids(3), [])


def test_a_brief_outage_of_the_registry_fails_no_batch(ws, mock, registry):
    mock.send(mock.topic(), messages(registry, IDS, ids(3)))
    registry.outage = (503, "busy")
    ws.pipeline(from_avro(mock, registry, schema="id BIGINT"))
    daemon = ws.start()
    daemon.wait_until(lambda: len(registry.requests) >= 2)
    registry.outage = None
    daemon.wait_until(ws.output)
    assert "HTTP 503" not in daemon.stop().log
    assert (ws.output(), ws.rejects()) == (ids(3), [])


def test_an_id_is_looked_up_in_the_context_of_its_topic(ws, mock, registry):
    """Both contexts have the same ids and the subject `point`, for other schemas."""
    with closing(Registry()) as linked:
        registry.contexts[".linked"] = linked
        for context, topic, names in ((registry, "events", "xy"), (linked, "mirrored", "yx")):
            point = record("Point", **dict.fromkeys(names, "long"))
            context.add("point", point)
            refers = [{"name": "Point", "subject": "point", "version": 1}]
            number = context.add(f"{topic}-value", record(at="Point"), references=refers)
            key = messages(context, point, [{"x": 3, "y": 4}], f"{topic}-key")[0]
            mock.send(mock.topic(topic), [framed(number, binary(point, {"x": 1, "y": 2}))], key=key)
        steps = [{"select": "at.x, at.y, _metadata.key.x AS key"}]
        ws.pipeline(from_avro(mock, registry, steps, topics=["events", "mirrored"], key_format="avro"))
        ws.run()
    assert ws.output() == [{"x": 1, "y": 2, "key": 3}] * 2


def test_an_id_under_another_subject_is_found_in_a_strict_registry(ws, mock, registry):
    registry.strict = True
    mock.send(mock.topic(), messages(registry, IDS, ids(3), "shop.Order"))
    ws.pipeline(from_avro(mock, registry, schema="id BIGINT"))
    ws.run()
    assert ws.output() == ids(3)


@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize("schema", [None, "id BIGINT"])
def test_a_replica_that_lags_is_waited_for(ws, mock, registry, schema, stops):
    mock.send(mock.topic(), messages(registry, IDS, ids(3)))
    registry.outage = (404, {"error_code": 40403, "message": "Schema not found"})
    ws.pipeline(from_avro(mock, registry, schema=schema))
    daemon = ws.start()
    daemon.wait_until(lambda: registry.requests.count("GET /schemas/ids/300") >= 2 or ws.rejects())
    if stops:
        daemon.stop()
    registry.outage = None
    daemon = ws.start() if stops else daemon
    daemon.wait_until(lambda: ws.output() or ws.rejects())
    daemon.stop()
    assert (ws.output(), ws.rejects()) == (ids(3), [])


def test_stops_while_the_registry_hangs(ws, mock, registry):
    mock.send(mock.topic(), messages(registry, IDS, ids(3)))
    registry.answering.clear()
    ws.pipeline(from_avro(mock, registry, schema="id BIGINT"))
    daemon = ws.start()
    daemon.wait_until(lambda: registry.requests)
    assert "cannot ask" not in daemon.stop().log
    registry.answering.set()
    ws.run()
    assert (ws.output(), ws.rejects()) == (ids(3), [])


def test_certificates_and_passwords(ws, mock):
    ws.env["no_proxy"] = "*"
    pem = ws / "registry.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=registry"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    with closing(Registry(pem)) as registry:
        registry.login = f"ann:{PASSWORD}"
        mock.send(mock.topic(), messages(registry, IDS, ids(1)))
        in_url = registry.url.replace("//", "//ann:s3cr3t%2Fp%40ss@") + "/"
        trusting = {"url": registry.url, "ca_file": "registry.pem", "user": "ann"}
        for option, outcome in [
            (in_url, "certificate.*ca_file"),
            (trusting | {"password": PASSWORD + "?"}, "HTTP 401: check its user and password"),
            (trusting | {"password": PASSWORD}, "batch 0"),
            ({"url": in_url, "ca_file": "registry.pem"}, "batch 1"),
        ]:
            if outcome == "batch 1":
                mock.send("events", messages(registry, IDS, ids(1, 2)))
            ws.pipeline(from_avro(mock, registry, schema="id BIGINT", schema_registry=option))
            daemon = ws.start("--log-level", "debug")
            daemon.wait_for_log(outcome)
            assert "s3cr3t" not in daemon.stop().log
    assert (ws.output(), ws.rejects()) == (ids(2), [])


def test_writes_every_type_and_nulls(ws, mock, registry):
    spec = to_avro(mock, registry, topic=mock.topic())
    spec["sources"]["events"] = {"type": "files", "path": "in", "format": "avro"}
    ws.pipeline(spec)
    ws.write("in/1.avro", container(EVERY_TYPE, [EVERY_VALUE]))
    ws.write("in/2.avro", container(record(small="int"), [{"small": 1}]))
    ws.run()
    changed = {"either": {"member0": None, "member1": "right"}, "local": datetime(2026, 3, 1, 12, 0, 0, 250000)}
    assert [decoded(registry, message.value()) for message in mock.read("events")] == [
        EVERY_VALUE | changed,
        dict.fromkeys(EVERY_VALUE) | {"small": 1},
    ]
    assert registry.requests == ["POST /subjects/events-value", "POST /subjects/events-value/versions"]


def test_reads_back_what_it_wrote_while_columns_had_no_type_and_after(ws, mock, registry):
    rows = [
        {"n": 1, "late": None, "who": {"age": None}, "tags": [None]},
        {"n": 1.5, "late": 9, "who": {"age": 3}, "tags": ["a"]},
    ]
    spec = to_avro(mock, registry, topic=mock.topic())
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec, "write.yaml")
    ws.pipeline(from_avro(mock, registry))
    for number, row in enumerate(rows):
        ws.write(f"in/{number}.json", [row])
        ws.run(path="write.yaml")
    ws.run()
    back = [row | json.loads(row.pop("_rescued_data") or "{}") for row in ws.output()]
    assert (back, ws.rejects()) == (rows, [])


def test_messages_of_several_writers_are_hinted_and_rescued_in_their_order(ws, mock, registry):
    whole, real, text = (record(n=kind, ts="long") for kind in ("long", "double", "string"))
    values = [(whole, 1), (real, 2.0), (text, "x"), (whole, 4), (real, 5.5)]
    mock.send(mock.topic(), [messages(registry, schema, [{"n": n, "ts": 1772366400}])[0] for schema, n in values])
    options = {
        "schema_hints": "n INT, ts TIMESTAMP",
        "timestamp_format": "epoch_seconds",
        "rescued_data_column": "rest",
    }
    ws.pipeline(from_avro(mock, registry, **options))
    ws.run()
    expected = [(1, None), (2, None), (None, '{"n":"x"}'), (4, None), (None, '{"n":5.5}')]
    assert ws.output() == [{"n": n, "ts": "2026-03-01T12:00:00.000Z", "rest": rest} for n, rest in expected]


def test_writes_the_bytes_that_fastavro_would_under_each_topics_subject(ws, mock, registry):
    amounts = [sign * 2**bits + step for bits in range(0, 126, 3) for sign in (1, -1) for step in (-1, 0)]
    steps = [{"select": "t, cast(n AS DECIMAL(38,0)) AS n, cast(unhex('61ff') AS STRING) AS text"}]
    options = {"topic_column": "t", "key": "'k'", "tombstone_when": "n IS NULL"}
    ws.pipeline(to_avro(mock, registry, "t STRING, n STRING", steps, **options))
    topics = [mock.topic("a"), mock.topic("b")]
    ws.write("in/1.json", [{"t": topic, "n": str(n)} for n in amounts for topic in topics] + [{"t": "b"}])
    ws.run()
    assert registry.subjects == {"a-value": [300], "b-value": [300]}
    expected = [{"n": Decimal(n), "text": "a\ufffd"} for n in amounts]
    assert [decoded(registry, message.value()) for message in mock.read("a")] == expected
    schema = json.loads(registry.schemas[300]["schema"])
    assert mock.read("b")[0].value() == framed(300, binary(schema, expected[0]))
    assert mock.read("b")[-1].value() is None


def test_the_sink_waits_for_the_registry_and_stops_when_refused(ws, mock, registry):
    ws.pipeline(to_avro(mock, registry, topic=mock.topic()))
    ws.write("in/1.json", ids(2))
    registry.outage, registry.frozen = (500, {"error_code": 50001, "message": "store is down"}), True
    daemon = ws.start()
    daemon.wait_for_log("HTTP 500: store is down")
    registry.outage = None
    assert "refuses the sink's schema for subject 'events-value' (Schema being" in daemon.wait(status=1).log
    registry.frozen = False
    ws.run()
    assert [decoded(registry, message.value()) for message in mock.read("events")] == ids(2)
    assert ws.rejects() == []


def test_mistakes_in_the_file(ws, mock, registry):
    for spec, message in [
        (from_avro(mock, registry, schema_registry=None), "needs schema_registry"),
        (from_avro(mock, registry, schema_registry="ftp://ann:s3cr3t@127.0.0.1"), "starts with http://"),
        (from_avro(mock, registry, schema_registry={"url": registry.url, "pasword": "x"}), "'password'"),
        (from_avro(mock, registry, format="text"), "schema_registry needs format: avro"),
        (to_avro(mock, registry, topic="t", format="json"), "schema_registry needs format: avro"),
        (to_avro(mock, registry, "`a b` INT", topic="t"), "rename 'a b'"),
        (to_avro(mock, registry, steps=[{"select": "map(1, 2) AS m"}], topic="t"), "keys of an Avro map"),
    ]:
        ws.pipeline(spec)
        log = ws.check(status=78).log
        assert message in log and "s3cr3t" not in log
