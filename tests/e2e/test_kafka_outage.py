"""A real broker that dies inside a transaction."""

import signal

from confluent_kafka import TopicPartition
from harness import TIMEOUT
from kafka_clusters import kafka_broker

ROWS = [{"id": number} for number in range(1000)]


def freeze_inside_a_transaction(ws, broker, source, target):
    """A small queue that lingers makes the one batch take many seconds."""
    sink = {"type": "kafka", "brokers": broker.address, "topic": target}
    slowly = {"properties": {"queue.buffering.max.messages": 20, "linger.ms": 200}}
    ws.pipeline(broker.pipeline(source, sink=sink | slowly))
    daemon = ws.start()
    with broker.consumer(isolation_level="read_uncommitted") as consumer:
        daemon.wait_until(lambda: consumer.get_watermark_offsets(TopicPartition(target, 0), TIMEOUT)[1] > 0)
    daemon.process.send_signal(signal.SIGSTOP)
    assert broker.read(target) == []
    ws.pipeline(broker.pipeline(source, sink=sink))  # For the next start.
    return daemon


def test_a_batch_outlasts_the_broker_and_sigterm_works_meanwhile(new_workspace, broker):
    source, targets = broker.topic(), [broker.topic(), broker.topic()]
    broker.send(source, ROWS)
    patient_ws, stopped_ws = new_workspace(), new_workspace()
    with broker.restarting():
        patient = freeze_inside_a_transaction(patient_ws, broker, source, targets[0])
        stopped = freeze_inside_a_transaction(stopped_ws, broker, source, targets[1])
        kafka_broker("kill")
        for daemon in (patient, stopped):
            daemon.process.send_signal(signal.SIGCONT)
        for daemon in (patient, stopped):
            daemon.wait_for_log("sink 'out'.*cannot reach Kafka")
        stopped.stop()

        early = stopped_ws.start()
        early.wait_for_log("cannot reach Kafka")
        early.stop()
        waiting = stopped_ws.start()
        waiting.wait_for_log("cannot reach Kafka")

    for daemon, target in zip((patient, waiting), targets, strict=True):
        daemon.wait_until(lambda target=target: len(broker.read(target)) >= len(ROWS))
        daemon.stop()
        assert broker.rows(target) == ROWS
