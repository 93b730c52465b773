"""The kafka sink, on a real broker."""

import json
import random
import re
import shutil
import time

import pytest
from harness import KILLED, TIMEOUT, crash_points, unordered
from kafka_clusters import to_kafka


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


def test_writes_keys_headers_and_tombstones(ws, broker):
    topic = broker.new_name()  # The broker creates it.
    options = {"key": "10 div id", "tombstone_when": "note = 'gone'", "headers": {"note": "note", "next": "id + 1"}}
    ws.pipeline(to_kafka(broker.address, "id BIGINT, note STRING", topic=topic, **options))
    rows = [{"id": 1, "note": ""}, {"id": 2, "note": "gone"}, {"id": None, "note": None}]
    ws.write("in/1.json", [*rows, {"id": 0}, {"note": "gone"}])
    ws.run()
    assert [(r.key(), r.value() and json.loads(r.value()), r.headers()) for r in broker.settled(topic)] == [
        (b"10", rows[0], [("note", b""), ("next", b"2")]),
        (b"5", None, [("note", b"gone"), ("next", b"3")]),
        (None, rows[2], [("note", None), ("next", None)]),
    ]
    assert sorted((row["reason"], row["origin"]["line"]) for row in ws.rejects()) == [("error", 4), ("sink", 5)]


def test_relays_bytes_and_headers(ws, broker):
    source, target = broker.topic(), broker.topic()
    broker.send(source, ["text", ""], key=b"\xff", headers=[("a", b"\x00"), ("a", None)])
    steps = [{"select": "value, _metadata.key, _metadata.headers"}]
    sink = {"type": "kafka", "brokers": broker.address, "topic": target, "key": "key", "headers": "headers"}
    ws.pipeline(broker.pipeline(source, steps, {"format": "text", "schema": None}, sink))
    ws.run()
    assert [(r.key(), json.loads(r.value())["value"], r.headers()) for r in broker.settled(target)] == [
        (b"\xff", value, [("a", b"\x00"), ("a", None)]) for value in ("text", "")
    ]


def test_partitions_keys_as_java_does(ws, broker):
    """The hashes are those that Apache Kafka's own tests pin for its murmur2."""
    hashes = {"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536}
    topic = broker.topic(partitions=7)
    ws.pipeline(to_kafka(broker.address, "name STRING", topic=topic, key="name"))
    ws.write("in/1.json", [{"name": name} for name in hashes])
    ws.run()
    found = {record.key().decode(): record.partition() for record in broker.settled(topic)}
    assert found == {name: (value & 0x7FFFFFFF) % 7 for name, value in hashes.items()}


def test_a_column_names_the_topic(ws, broker):
    made, unmade = broker.topic(), broker.new_name()
    ws.pipeline(to_kafka(broker.address, "id BIGINT, place STRING", topic_column="place"))
    ws.write("in/1.json", [{"id": n, "place": place} for n, place in enumerate([made, unmade, None, "a b", made])])
    ws.run(crash_at="kafka_committed", status=KILLED)
    ws.run()
    assert (broker.rows(made), broker.rows(unmade)) == ([{"id": 0}, {"id": 4}], [{"id": 1}])
    assert [(row["reason"], row["origin"]["line"]) for row in ws.rejects()] == [("sink", 3), ("sink", 4)]


def test_rows_that_the_topic_cannot_take_are_rejected(ws, broker):
    topic = broker.topic(config={"max.message.bytes": "2000", "cleanup.policy": "compact"})
    ws.pipeline(to_kafka(broker.address, "id BIGINT, pad STRING", topic=topic, key="id"))
    rows = [{"id": size, "pad": "x" * size} for size in range(1700, 2100, 5)]
    ws.write("in/1.json", [{"pad": ""}, *rows])
    ws.run()
    sent, (keyless, *too_large) = broker.rows(topic), ws.rejects()
    assert sent == rows[: len(sent)] and sent[-1]["id"] > 1800
    assert [json.loads(row["record"]) for row in too_large] == rows[len(sent) :]
    assert "is too large" in too_large[0]["message"] and "2000" in too_large[0]["message"]
    assert "compacted topic" in keyless["message"]


def test_a_batch_larger_than_the_send_queue_keeps_its_order(ws, broker):
    topic = broker.topic()
    ws.pipeline(to_kafka(broker.address, topic=topic, properties={"queue.buffering.max.messages": 500}))
    ws.write("in/1.json", ids(20000))
    ws.run()
    assert broker.rows(topic) == ids(20000)


def test_at_least_once_uses_no_transaction(ws, broker):
    topic = broker.topic()
    ws.pipeline(to_kafka(broker.address, topic=topic, delivery="at_least_once"))
    ws.write("in/1.json", ids(3))
    ws.run(crash_at="kafka_sent", status=KILLED)
    ws.run()
    assert [(r.offset(), json.loads(r.value())) for r in broker.read(topic)] == list(enumerate(ids(3) * 2))


@pytest.mark.parametrize(
    ("delivery", "properties"),
    [
        ("at_least_once", {"acks": 1, "max.in.flight.requests.per.connection": 10}),
        ("exactly_once", {"delivery.timeout.ms": 600000, "transaction.timeout.ms": 600000}),
    ],
)
def test_properties_that_pass_check_also_run(ws, broker, delivery, properties):
    topic = broker.topic()
    ws.pipeline(to_kafka(broker.address, topic=topic, delivery=delivery, properties=properties))
    ws.write("in/1.json", ids(3))
    ws.check()
    ws.run()
    assert broker.rows(topic) == ids(3)


def test_a_copy_of_the_checkpoint_fences_the_daemon_and_then_it_is_refused(ws, new_workspace, broker):
    topic, copy = broker.topic(), new_workspace()
    sources = {workspace: broker.topic() for workspace in (ws, copy)}
    for workspace, source in sources.items():
        sink = {"type": "kafka", "brokers": broker.address, "topic": topic}
        workspace.pipeline(broker.pipeline(source, sink=sink))
    ws.run()
    shutil.copytree(ws / "state", copy / "state")

    daemon = ws.start("--log-level", "debug")
    daemon.wait_for_log("is ready to write")
    broker.send(sources[copy], ids(3))
    copy.run()
    broker.send(sources[ws], ids(3))
    daemon.wait_for_log("fenced: another producer has taken the transactional id")
    daemon.stop(status=None)

    rightful = copy.start("--log-level", "debug")
    rightful.wait_for_log("is ready to write")
    log = ws.run(status=1).log
    assert "Kafka holds output up to batch 0 (in group 'weir-" in log and "last wrote another batch 0" in log
    assert "`weir reset pipeline.yaml --sink out" in log
    broker.send(sources[copy], ids(3, 5))
    rightful.wait_for_log("2 out")
    rightful.stop()
    assert broker.rows(topic) == ids(5)

    ws.weir("reset", "pipeline.yaml", "--sink", "out", "--yes", "--state-dir", "state")
    ws.run()
    broker.send(sources[ws], ids(7, 9))
    ws.run()
    assert broker.rows(topic)[-2:] == ids(7, 9)


def delete_group(broker, name):
    broker.admin.delete_consumer_groups([name])[name].result(TIMEOUT)


@pytest.mark.parametrize("earlier", [0, 2])
@pytest.mark.parametrize("arrived", [True, False])
def test_a_batch_in_doubt_is_not_sent_again_when_its_group_was_deleted(ws, broker, earlier, arrived):
    topic = broker.topic()
    ws.pipeline(to_kafka(broker.address, topic=topic, properties={"transactional.id": topic}))
    if earlier:
        ws.write("in/1.json", ids(earlier))
        ws.run()
    ws.write("in/2.json", ids(earlier, 5))
    ws.run(crash_at="kafka_committed" if arrived else "kafka_sent", status=KILLED)
    broker.producer(transactional_id=topic).init_transactions()  # As the time-out would, this ends the transaction.
    assert broker.rows(topic) == ids(5 if arrived else earlier)
    delete_group(broker, topic)

    log = ws.run(status=1).log
    assert f"its commit marker in group '{topic}' is gone" in log
    if arrived:
        ws.weir(*re.search("If they are there, run `weir (.*?)`", log)[1].split(), "--yes")
    else:
        assert "If they are not there, run once with delivery: at_least_once" in log
        ws.pipeline(to_kafka(broker.address, topic=topic, delivery="at_least_once"))
        ws.run()
        ws.pipeline(to_kafka(broker.address, topic=topic, properties={"transactional.id": topic}))
    ws.write("in/3.json", ids(5, 7))
    ws.run()
    assert broker.rows(topic) == ids(7)


@pytest.mark.parametrize("point", ["batch_committed", "kafka_first_mark", "kafka_sent", "kafka_committed"])
def test_a_group_that_is_deleted_between_batches_does_no_harm(ws, broker, point):
    topic = broker.topic()
    ws.pipeline(to_kafka(broker.address, topic=topic, properties={"transactional.id": topic}))
    ws.write("in/1.json", ids(2))
    ws.run()
    broker.settled(topic)
    delete_group(broker, topic)
    ws.write("in/2.json", ids(2, 5))
    ws.run(crash_at=point, status=KILLED)
    ws.run()
    assert broker.rows(topic) == ids(5)


class Counting:
    """Kafka to Kafka through an aggregate. Each `feed` closes a window, whose rows are too many to spool inline."""

    KEYS = 150

    def __init__(self, ws, broker):
        self._broker, self._producer, self.minutes = broker, broker.producer(), 0
        self.source, self.target = broker.topic(partitions=2), broker.topic(partitions=2)
        source = {"schema": "ts TIMESTAMP, id BIGINT", "watermark": {"column": "ts", "delay": "0 seconds"}}
        steps = [
            {"aggregate": {"by": "window(ts, '1 minute'), id", "compute": "count(*) AS n"}},
            {"select": "unix_seconds(window.start) div 60 AS minute, id, n, repeat('x', 500) AS pad"},
        ]
        sink = {"type": "kafka", "brokers": broker.address, "topic": self.target, "key": "id"}
        ws.pipeline(broker.pipeline(self.source, steps, source, sink))
        self.feed()

    def feed(self):
        rows = [{"ts": 60 * self.minutes + 1, "id": n % self.KEYS} for n in range(2 * self.KEYS)]
        self._broker.send(self.source, rows, self.minutes % 2, self._producer)
        self.minutes += 1

    def check(self):
        found = [{name: row[name] for name in ("minute", "id", "n")} for row in self._broker.rows(self.target)]
        closed = range(self.minutes - 1)
        assert unordered(found) == unordered({"minute": m, "id": n, "n": 2} for m in closed for n in range(self.KEYS))


def test_each_row_arrives_once_through_every_crash_point(ws, broker):
    counting, reached = Counting(ws, broker), set()
    for point in crash_points():
        if point.startswith(("files_", "after_read_", "console_")):
            continue
        counting.feed()
        status = ws.run(crash_at=point, status=None).status
        assert status in (0, KILLED)
        if status == KILLED:
            reached.add(point)
            ws.run()
    counting.check()
    every_batch = set(crash_points("connectors/kafka")) - {"kafka_first_mark"}
    assert {*every_batch, "spool_written", "spool_released", "sink_published"} <= reached
    assert len(broker.read(counting.target, "read_uncommitted")) > len(broker.read(counting.target))


def test_each_row_arrives_once_through_random_kills(ws, broker):
    counting, chance = Counting(ws, broker), random.Random(4)
    for _ in range(50):
        counting.feed()
        daemon = ws.start("--log-level", "debug")
        daemon.wait_for_log(chance.choice(["starting", "is ready to write", "rows in", "rows in"]))
        time.sleep(chance.uniform(0, 0.04))
        assert daemon.kill().status == KILLED
    ws.run()
    counting.check()


def test_each_row_arrives_once_through_a_broker_restart(ws, broker):
    counting = Counting(ws, broker)
    counting.feed()
    daemon = ws.start()
    daemon.wait_for_log(f"{counting.KEYS} out")
    counting.feed()
    broker.restart()
    counting.feed()
    expected = (counting.minutes - 1) * counting.KEYS
    daemon.wait_until(lambda: len(broker.read(counting.target)) >= expected)
    daemon.stop()
    counting.check()


def test_holds_the_pipeline_while_the_brokers_are_down(ws, mock):
    topic = mock.topic()
    ws.pipeline(to_kafka(mock.address, topic=topic, delivery="at_least_once"))
    ws.write("in/1.json", ids(3))
    mock.tell("down")
    stopped = ws.start()
    stopped.wait_for_log("sink 'out'.*cannot reach Kafka", 2)
    stopped.stop()
    daemon = ws.start()
    daemon.wait_for_log("cannot reach Kafka")
    mock.tell("up")
    daemon.wait_until(lambda: len(mock.read(topic)) == 3)
    daemon.stop()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "sink 'out' needs one of 'topic' and 'topic_column'"),
        ({"topic": "t", "topic_column": "id"}, "takes only one of"),
        ({"topic": "a b"}, "'a b' is no topic"),
        ({"topic_column": "idd"}, "there is no column 'idd'; did you mean 'id'?"),
        ({"topic_column": "id"}, "is of type bigint, but has to be a string"),
        ({"topic": "t", "key": "array(id)"}, "make text of it with to_json"),
        ({"topic": "t", "tombstone_when": "id = 1"}, "tombstone_when needs 'key'"),
        ({"topic": "t", "headers": "id"}, "headers is of type bigint"),
        ({"topic": "t", "delivery": "at_least_once", "properties": {"transactional.id": "x"}}, "is for delivery"),
        ({"topic": "t", "properties": {"acks": 1}}, "property 'acks': `acks` must be set to `all`"),
        ({"topic": "t", "properties": {"max.in.flight": 9}}, "leave this property out, or set delivery: at_least_once"),
        (
            {"topic": "t", "properties": {"client.id": "x", "delivery.timeout.ms": 600000}},
            "property 'delivery.timeout.ms': `message.timeout.ms` must be set <= `transaction.timeout.ms`; "
            "unless it is given, weir sets transaction.timeout.ms to 300000",
        ),
    ],
)
def test_check_explains_bad_options(ws, options, message):
    ws.pipeline(to_kafka("127.0.0.1:1", **options))
    assert message in ws.check(status=78).log
