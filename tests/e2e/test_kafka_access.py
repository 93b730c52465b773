"""A login that lacks a permission, for good or for a moment."""

import pytest
from control import Fleet
from harness import unordered
from kafka_clusters import to_kafka

ROWS = [{"id": number} for number in range(4)]


@pytest.mark.parametrize("fail", [True, False])
def test_a_gap_in_an_acl_is_not_taken_for_a_deleted_topic(ws, broker, fail):
    prefix = broker.new_name()
    topics = [broker.topic(f"{prefix}.{name}") for name in "ab"]
    for topic, row in zip(topics, ROWS):
        broker.send(topic, [row])
    source = {"topic_pattern": rf"{prefix}\..", "discovery_interval": "100ms", "fail_on_data_loss": fail}
    ws.pipeline(broker.pipeline(None, source=broker.login() | source))
    ws.run()

    for topic in topics:
        broker.restrict(topic)
    assert "Topic authorization failed; allow Describe and Read on it" in ws.run(status=1).log
    daemon = ws.start()
    daemon.wait_for_log(f"cannot read topic '{prefix}.*Topic authorization failed")
    for topic, row in zip(topics, ROWS[2:]):
        broker.send(topic, [row])
        broker.restrict(topic, "Read")
    daemon.wait_until(lambda: len(ws.output()) >= len(ROWS))
    assert "deleted" not in daemon.stop().log
    assert unordered(ws.output()) == ROWS


def test_a_pattern_still_finds_deleted_topics_and_creates_none(ws, broker):
    prefix = broker.new_name()
    topics = [broker.topic(f"{prefix}.{name}") for name in "ab"]
    ws.pipeline(broker.pipeline(None, source=broker.login() | {"topic_pattern": rf"{prefix}\.."}))
    ws.run()
    for topic in topics:
        broker.delete(topic)
    assert "is gone: the topic was deleted" in ws.run(status=1).log
    assert not set(topics) & set(broker.admin.list_topics().topics)


@pytest.mark.parametrize("allowed", [[], ["Describe"]])
def test_a_topic_that_may_not_be_read_fails_a_run_and_holds_a_daemon(ws, broker, allowed):
    topic = broker.topic()
    broker.send(topic, ROWS)
    broker.restrict(topic, *allowed)
    ws.pipeline(broker.pipeline(topic, source=broker.login()))
    message = f"cannot read topic '{topic}': Broker: Topic authorization failed; allow Describe and Read on it"
    assert message in ws.run(status=1).log
    daemon = ws.start()
    daemon.wait_for_log(message)
    broker.restrict(topic, "Read")
    daemon.wait_until(ws.output)
    daemon.stop()
    assert ws.output() == ROWS


@pytest.mark.parametrize("allowed", [[], ["Read"]])
@pytest.mark.parametrize("delivery", ["exactly_once", "at_least_once"])
def test_a_topic_that_may_not_be_written_fails_a_run_and_rejects_no_row(ws, broker, delivery, allowed):
    topic = broker.topic()
    broker.restrict(topic, *allowed)
    ws.pipeline(to_kafka(None, topic=topic, delivery=delivery, **broker.login()))
    ws.write("in/1.json", ROWS)
    log = ws.run(status=1).log
    assert "Topic authorization failed; allow" in log and "trying again" not in log
    broker.restrict(topic, "Read", "Write")
    ws.run()
    assert (broker.rows(topic), ws.rejects()) == (ROWS, [])


def test_a_daemon_whose_login_is_refused_shows_as_waiting_until_it_is_let_in(ws, broker):
    topic, fleet = broker.topic(), Fleet(ws)
    broker.send(topic, ROWS)
    broker.restrict(topic)
    ws.pipeline(broker.pipeline(topic, source=broker.login()), "pipelines/denied.yaml")
    spec = broker.pipeline(topic, source=broker.login("wrong-secret"), sink={"type": "console"})
    ws.pipeline(spec, "pipelines/refused.yaml")
    daemon = fleet.start()
    daemon.wait_for_log("refused: .*check sasl.username and sasl.password")
    for name in ("denied", "refused"):
        fleet.wait_for(name, status="waiting")
    broker.restrict(topic, "Read")
    daemon.wait_until(lambda: ws.output("pipelines/out") == ROWS)
    fleet.wait_for("denied", status="running")
    assert fleet.status()["refused"]["status"] == "waiting"
    daemon.stop()
