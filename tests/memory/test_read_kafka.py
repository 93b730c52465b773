"""The Kafka source, on the real broker: the mock cluster gives only one record batch a fetch."""

import gzip
import random

import pytest
from avro_samples import array, binary, framed, record
from reading import ITEMS, assert_too_large, summing, sums, with_items
from resident import LIMIT, on_1_and_16_threads, run_within_limit
from schema_registry import Registry

pytestmark = on_1_and_16_threads


def from_topic(cluster, topic, schema, value, **source):
    return summing(schema, value, type="kafka", path=None, brokers=cluster.address, topics=topic, **source)


@pytest.mark.parametrize(("codec", "partitions"), [("zstd", 4), ("lz4", 40)])
def test_a_backlog_that_packs_well(ws, threads, broker, codec, partitions):
    topic, producer = broker.topic(partitions=partitions), broker.producer(compression_type=codec, linger_ms=200)
    for partition in range(partitions):
        broker.send(topic, [b'{"id":1,"pad":"%s"}' % (b"a" * 50000)] * (4000 // partitions), partition, producer)
    ws.pipeline(from_topic(broker, topic, "id INT", "id", max_offsets_per_trigger=1000))
    result = run_within_limit(ws, threads)
    assert sums(result) == (4000, 4000)


def test_records_that_suddenly_pack_well(ws, threads, broker):
    topic, producer = broker.topic(), broker.producer(compression_type="zstd", linger_ms=200)
    noise = random.Random(1).randbytes
    broker.send(topic, [noise(50000) for _ in range(300)] + [b"a" * 50000] * 4000, producer=producer)
    ws.pipeline(from_topic(broker, topic, None, "length(value)", format=None))
    result = run_within_limit(ws, threads)
    assert sums(result) == (4300, 4300 * 50000)


def test_large_keys_of_small_values(ws, threads, broker):
    topic = broker.topic()
    broker.send(topic, [b"1"] * 4000, producer=broker.producer(compression_type="zstd"), key=b"k" * 50000)
    ws.pipeline(from_topic(broker, topic, None, "length(key)", format=None))
    result = run_within_limit(ws, threads)
    assert sums(result) == (4000, 4000 * 50000)


def test_json_messages_that_stand_for_much(ws, threads, broker):
    topic = broker.topic()
    many = [with_items(1, 100)] * 500
    broker.send(topic, [*many, with_items(2, 200000), gzip.compress(b"{}\n" * 2000000), with_items(3, 1000), *many])
    ws.pipeline(from_topic(broker, topic, ITEMS, "size(items)"))
    result = run_within_limit(ws, threads)
    assert sums(result) == (1001, 101000)
    assert_too_large(ws, 2)


def test_avro_messages_that_stand_for_much(ws, threads, broker):
    registry, topic = Registry(), broker.topic()
    try:
        number = registry.add(f"{topic}-value", record(id="int", items=array(record("Item", f0="null"))))
        counts = [100] * 1000 + [10**6, 1000] + [100] * 1000
        broker.send(topic, [framed(number, binary("int", 1) + binary("long", count) + b"\0") for count in counts])
        ws.pipeline(
            from_topic(broker, topic, ITEMS, "size(items)", format="avro", schema_registry={"url": registry.url})
        )
        result = run_within_limit(ws, threads)
    finally:
        registry.close()
    assert sums(result) == (2001, 201000)
    assert_too_large(ws)


def test_a_record_batch_that_cannot_be_held_stops_the_pipeline(ws, threads, broker):
    topic, large = broker.topic(), {"message_max_bytes": 10**9, "batch_size": 10**9, "linger_ms": 60000}
    broker.send(topic, [b"a" * 10**6] * 100, producer=broker.producer(compression_type="zstd", **large))
    ws.pipeline(from_topic(broker, topic, None, "length(value)", format=None))
    log = run_within_limit(ws, threads, status=1).log
    assert "partition 0 at offset 0" in log and f"unpacks to more than memory_limit ({LIMIT})" in log
