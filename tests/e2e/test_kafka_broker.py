"""The kafka source on a real broker: what the mock cluster cannot do."""

import json
import random
import re
import time

import pytest
from harness import unordered, wait_until

CONSOLE = {"type": "console", "format": "json"}


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


@pytest.mark.parametrize("max_offsets", [1, 1000])
def test_reads_only_committed_records_and_steps_over_markers(ws, broker, max_offsets):
    topic = broker.topic()
    producer = broker.producer(transactional_id=topic)
    producer.init_transactions()
    for rows, end in [(ids(2), "commit"), (ids(90, 93), "abort"), (ids(2, 4), "commit"), (ids(93, 95), "abort")]:
        producer.begin_transaction()
        broker.send(topic, rows, producer=producer)
        getattr(producer, f"{end}_transaction")()
    producer.begin_transaction()
    broker.send(topic, ids(4, 6), producer=producer)
    broker.send(topic, ids(6, 7))  # Behind the open transaction.

    ws.pipeline(broker.pipeline(topic, source={"max_offsets_per_trigger": max_offsets}, sink=CONSOLE))
    assert ws.run().rows == ids(4)
    producer.commit_transaction()
    broker.settled(topic)
    assert ws.run().rows == ids(4, 7)
    assert ws.run().rows == []


def test_a_daemon_at_the_end_of_its_partitions_skips_only_markers_and_aborted_records(ws, broker):
    """Each fetch takes its whole wait, so ranges are planned before their records, and end in all kinds of gaps."""
    topic, chance, expected = broker.topic(partitions=3), random.Random(5), []
    plain, transactional = broker.producer(), broker.producer(transactional_id=topic)
    transactional.init_transactions()
    slow = {"fetch.min.bytes": 100000, "fetch.wait.max.ms": 150}
    ws.pipeline(broker.pipeline(topic, source={"discovery_interval": "100ms", "properties": slow}, sink=CONSOLE))
    daemon = ws.start()
    for number in range(40):
        end, partition = chance.choice([None, None, "commit", "abort"]), chance.randrange(3)
        if end:
            transactional.begin_transaction()
        broker.send(topic, [{"id": number}], partition, transactional if end else plain)
        if end:
            getattr(transactional, f"{end}_transaction")()
        expected += [] if end == "abort" else [{"id": number}]
        time.sleep(chance.uniform(0, 0.15))
    rows = daemon.stop().rows
    broker.settled(topic)
    assert unordered(rows + ws.run().rows) == unordered(expected)


def test_ranges_may_end_in_what_compaction_removed(ws, broker):
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0.0"}
    topic = broker.topic(config=config)
    broker.send(topic, ids(1), key="first")
    broker.send(topic, ids(1, 50), key="repeated")
    broker.send(topic, ids(50, 51), key="last")
    wait_until(lambda: len(broker.read(topic)) == 3, "compaction")
    ws.pipeline(broker.pipeline(topic, source={"max_offsets_per_trigger": 7}, sink=CONSOLE))
    assert ws.run().rows == [{"id": 0}, {"id": 49}, {"id": 50}]


def test_starts_at_a_timestamp(ws, broker):
    topic = broker.topic(partitions=2, config={"retention.ms": "-1"})
    noon_ms = 1772366400000
    for number in range(3):
        broker.send(topic, [{"id": number}], timestamp=noon_ms - 1 + number)
    broker.send(topic, ids(3, 4), 1, timestamp=noon_ms - 1)
    source = {"starting_offsets": "2026-03-01 13:00:00"}
    ws.pipeline(broker.pipeline(topic, source=source, sink=CONSOLE, time_zone="Europe/Berlin"))
    assert ws.run().rows == ids(1, 3)


def test_tells_the_brokers_timestamps_from_the_producers(ws, broker):
    topic = broker.topic(config={"message.timestamp.type": "LogAppendTime"})
    broker.send(topic, ids(1), timestamp=1000)
    steps = [{"select": "_metadata.timestampType AS kind, unix_millis(_metadata.timestamp) AS ms"}]
    ws.pipeline(broker.pipeline(topic, steps, sink=CONSOLE))
    assert ws.run().rows == [{"kind": 1, "ms": broker.read(topic)[0].timestamp()[1]}]


def test_added_partitions_are_read_from_their_start(ws, broker):
    topic = broker.topic()
    source = {"starting_offsets": "latest", "discovery_interval": "100ms", "group": topic}
    ws.pipeline(broker.pipeline(topic, source=source))
    daemon = ws.start()
    daemon.wait_for_log("starts at offset 0")
    broker.send(topic, ids(1))
    daemon.wait_until(ws.output)
    broker.add_partitions(topic, 2)
    broker.send(topic, ids(1, 3), 1)
    daemon.wait_until(lambda: broker.committed(topic, topic, 2) == [1, 2])
    daemon.stop()
    broker.add_partitions(topic, 3)
    broker.send(topic, ids(3, 5), 2)
    ws.run()
    assert unordered(ws.output()) == ids(5)


def status(ws):
    return json.loads(ws.weir("status", "--json", "--state-dir", "state", status=None).stdout)["pipelines"][0]["status"]


def test_a_topic_that_is_not_there_yet(ws, broker):
    topic = broker.new_name()
    ws.pipeline(broker.pipeline(topic, source={"starting_offsets": "latest", "discovery_interval": "100ms"}))
    assert f"topic '{topic}' does not exist" in ws.run(status=78).log
    daemon = ws.start()
    daemon.wait_for_log(f"topic '{topic}' does not exist; check the name, or create it; waiting")
    daemon.wait_until(lambda: status(ws) == "waiting")
    broker.send(broker.topic(topic), ids(3))
    daemon.wait_until(lambda: len(ws.output()) == 3 and status(ws) == "running")
    daemon.stop()


def test_a_daemon_reads_the_topics_that_are_there(ws, broker):
    there, missing = broker.topic(), broker.new_name()
    broker.send(there, ids(3))
    ws.pipeline(broker.pipeline([there, missing]))
    assert f"topic '{missing}' does not exist" in ws.run(status=78).log
    daemon = ws.start()
    daemon.wait_until(lambda: len(ws.output()) == 3 and status(ws) == "running")
    assert f"topic '{missing}' does not exist; waiting for it" in daemon.stop().log


def test_a_pattern_that_matches_no_topic_is_a_warning(ws, broker):
    topic = broker.new_name()
    ws.pipeline(broker.pipeline(None, source={"topic_pattern": f"{topic}-."}))
    assert ws.run().log.count("topic_pattern matches no topic") == 1
    broker.send(broker.topic(f"{topic}-a"), ids(3))
    assert "matches no topic" not in ws.run().log and ws.output() == ids(3)


def recreate(broker, topic, rows):
    broker.delete(topic)
    broker.send(broker.topic(topic), rows)


def expire(broker, topic):
    broker.send(topic, ids(5, 10))
    broker.delete_before(topic, 8)


LOSSES = {
    "expired": (expire, "partition 0 is to be read from offset 5 but now starts at 8", ids(8, 10)),
    "shorter": (
        lambda broker, topic: recreate(broker, topic, ids(20, 22)),
        "partition 0 was read up to offset 5 but now ends at 2: the topic was re-created",
        ids(20, 22),
    ),
    "longer": (
        lambda broker, topic: recreate(broker, topic, ids(20, 27)),
        "partition 0 was read up to offset 5 and now ends at 7, but offset 4 holds another record",
        ids(20, 27),
    ),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_lost_records_stop_the_pipeline_unless_that_is_accepted(ws, broker, loss):
    lose, message, left = LOSSES[loss]
    topic = broker.topic()
    broker.send(topic, ids(5))
    ws.pipeline(broker.pipeline(topic, sink=CONSOLE))
    ws.run()
    lose(broker, topic)
    stopped = ws.run(status=1)
    assert message in stopped.log and "`weir reset pipeline.yaml --all" in stopped.log
    assert stopped.rows == []

    ws.pipeline(broker.pipeline(topic, source={"fail_on_data_loss": False}, sink=CONSOLE))
    accepted = ws.run()
    assert message in accepted.log
    assert accepted.rows == left
    assert message not in ws.run().log


def test_a_deleted_topic_stops_the_daemon_unless_that_is_accepted(ws, broker):
    gone, kept = broker.topic(), broker.topic()
    broker.send(gone, ids(2))
    source = {"discovery_interval": "100ms"}
    ws.pipeline(broker.pipeline([gone, kept], source=source))
    daemon = ws.start()
    daemon.wait_until(ws.output)
    broker.delete(gone)
    daemon.wait_for_log("partition 0 was read up to offset 2 but is gone: the topic was deleted. To accept")
    daemon.stop(status=None)

    ws.pipeline(broker.pipeline([gone, kept], source=source | {"fail_on_data_loss": False}))
    daemon = ws.start()
    broker.send(kept, ids(2, 3))
    daemon.wait_until(lambda: len(ws.output()) == 3)
    assert "going on without it" in daemon.stop().log
    assert gone not in broker.admin.list_topics().topics


def test_another_cluster_is_refused_until_the_source_is_reset(ws, broker, mock):
    topic = mock.topic(broker.topic())
    mock.send(topic, ids(3))
    broker.send(topic, ids(3, 8))
    ws.pipeline(mock.pipeline(topic, sink=CONSOLE))
    ws.run()
    ws.pipeline(broker.pipeline(topic, source={"starting_offsets": "latest"}, sink=CONSOLE))
    log = ws.run(status=78).log
    assert "the checkpoint holds offsets of cluster mockCluster" in log
    ws.weir(*re.search("were never read, run `weir (.*?)`", log)[1].split(), "--yes")
    assert ws.run().rows == ids(3, 8)


@pytest.mark.parametrize("fail", [True, False])
@pytest.mark.parametrize("loss", ["deleted before they were read", "the topic was deleted"])
def test_a_loss_inside_a_batch_is_found(ws, broker, loss, fail):
    topic = broker.topic()
    broker.send(topic, ids(200), producer=broker.producer(batch_num_messages=1))
    # One record a fetch, each after the whole wait.
    slow = {"max.partition.fetch.bytes": 100, "fetch.min.bytes": 100000, "fetch.wait.max.ms": 200}
    source = {"starting_offsets": {topic: {0: 0}}, "properties": slow, "fail_on_data_loss": fail}
    ws.pipeline(broker.pipeline(topic, source=source, sink=CONSOLE))
    daemon = ws.start("--available-now")
    daemon.wait_for_log("starts at offset 0")
    if "topic" in loss:
        broker.delete(topic)
    else:
        broker.delete_before(topic, 198)
    result = daemon.wait(status=1 if fail else 0)
    assert loss in result.log
    if fail:
        assert result.rows == []
    else:
        tail = [] if "topic" in loss else ids(198, 200)
        assert result.rows == ids(len(result.rows) - len(tail)) + tail
