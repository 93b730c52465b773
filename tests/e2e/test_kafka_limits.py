"""Rows that a topic does not take, when the sink could not know that before their batch had committed."""

import base64
import json
import socket

import pytest
from harness import KILLED
from kafka_clusters import to_kafka

SCHEMA = "id BIGINT, pad STRING"
COMPACTED = {"cleanup.policy": "compact"}
KEYLESS = {"id": None, "pad": "keyless"}


def rows(*bounds, pad=""):
    return [{"id": number, "pad": pad} for number in range(*bounds)]


def undescribed_topic(broker, config):
    """The login has what the manual asks for, which DescribeConfigs is not among."""
    topic = broker.topic(config=config)
    broker.restrict(topic, "Read", "Write")
    return topic


def rejected(ws):
    return [json.loads(reject["record"]) for reject in ws.rejects()]


@pytest.mark.parametrize("crash_at", [None, "kafka_sent", "kafka_committed"])
def test_a_keyless_row_does_not_block_a_compacted_topic(ws, broker, crash_at):
    topic = undescribed_topic(broker, COMPACTED)
    ws.pipeline(to_kafka(None, SCHEMA, topic=topic, key="id", **broker.login()))
    ws.write("in/1.json", [*rows(3), KEYLESS, *rows(3, 6), KEYLESS])
    if crash_at:
        ws.run(crash_at=crash_at, status=KILLED)
    ws.run()
    assert (broker.rows(topic), rejected(ws)) == (rows(6), [KEYLESS, KEYLESS])
    assert "its key is null, which a compacted topic does not take" in ws.rejects()[0]["message"]


def test_only_the_rows_that_are_too_large_on_their_own_are_rejected(ws, broker):
    topic = undescribed_topic(broker, {"max.message.bytes": "5000"})
    ws.pipeline(to_kafka(None, SCHEMA, topic=topic, **broker.login()))
    fitting, too_large = rows(100, pad="x" * 100) + rows(100, 103, pad="x" * 4500), rows(2, pad="x" * 6000)
    ws.write("in/1.json", [*fitting[:50], too_large[0], *fitting[50:], too_large[1]])
    ws.run()
    assert (broker.rows(topic), rejected(ws)) == (fitting, too_large)
    assert "is too large: the topic has refused one of 6017" in ws.rejects()[0]["message"]


def test_each_topic_that_a_column_names_has_its_own_limits(ws, broker):
    compacted, small = broker.topic(config=COMPACTED), broker.topic(config={"max.message.bytes": "2000"})
    schema = f"{SCHEMA}, place STRING"
    ws.pipeline(to_kafka(broker.address, schema, topic_column="place", key="id", format="csv"))
    large = {"id": 1, "pad": "x" * 3000}
    ws.write("in/1.json", [row | {"place": place} for row in (KEYLESS, large) for place in (compacted, small)])
    ws.run()
    large_text = b"1," + b"x" * 3000
    assert [[r.value() for r in broker.settled(topic)] for topic in (compacted, small)] == [[large_text], [b",keyless"]]
    assert [base64.b64decode(record["value"]) for record in rejected(ws)] == [b",keyless", large_text]
    assert [reject["message"].split("'")[1] for reject in ws.rejects()] == [compacted, small]


def test_a_real_time_sink_gets_past_a_keyless_row(ws, broker):
    source, topic = broker.topic(), undescribed_topic(broker, COMPACTED)
    sink = {"type": "kafka", "topic": topic, "key": "id", "delivery": "at_least_once", **broker.login()}
    ws.pipeline(
        broker.pipeline(source, source={"schema": SCHEMA}, sink=sink, trigger="real_time", checkpoint_interval="200ms")
    )
    broker.send(source, [*rows(2), KEYLESS, *rows(2, 4)])
    daemon = ws.start()
    daemon.wait_until(lambda: ws.rejects() and {row["id"] for row in broker.rows(topic)} == {0, 1, 2, 3})
    daemon.stop()
    assert rejected(ws) == [KEYLESS]


def test_an_outage_at_the_start_makes_no_row_too_large(ws, broker):
    topic, large = broker.topic(config={"max.message.bytes": "3000000"}), rows(1, pad="x" * 2000000)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It never listens.
        ws.pipeline(to_kafka(f"127.0.0.1:{closed.getsockname()[1]}", SCHEMA, topic=topic))
        ws.write("in/1.json", [*large, *rows(1, 2, pad="x" * 4000000)])
        daemon = ws.start()
        daemon.wait_for_log("The batch is safe")
        daemon.stop()
    ws.pipeline(to_kafka(broker.address, SCHEMA, topic=topic))
    ws.run()
    assert (broker.rows(topic), [row["id"] for row in rejected(ws)]) == (large, [1])


def test_a_record_that_is_larger_than_the_send_queue_stops_the_run(ws, broker):
    ws.pipeline(to_kafka(broker.address, SCHEMA, topic=broker.topic(), properties={"queue.buffering.max.kbytes": 1}))
    ws.write("in/1.json", rows(1, pad="x" * 2000))
    assert "raise the property queue.buffering.max.kbytes" in ws.run(status=1).log
