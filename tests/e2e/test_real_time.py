"""`trigger: real_time`. An interval of an hour keeps a batch open, so whatever shows meanwhile came before a commit."""

import json
import random
import time
from collections import Counter

import pytest
from harness import copy_pipeline, json_lines, unordered

OPEN = {"trigger": "real_time", "checkpoint_interval": "1 hour"}
CONSOLE = {"type": "console", "format": "json"}


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


def printed(daemon):
    return json_lines(daemon.stdout.rpartition("\n")[0])


def await_rows(daemon, rows):
    daemon.wait_until(lambda: len(printed(daemon)) >= len(rows), f"{len(rows)} rows")
    assert printed(daemon) == rows


def with_console(spec, **options):
    spec["sinks"]["shown"] = CONSOLE | {"from": spec["sinks"]["out"]["from"]} | options
    return spec


def only_console(spec, **options):
    del with_console(spec, **options)["sinks"]["out"]
    return spec


def to_kafka(cluster, topic, delivery):
    return {"type": "kafka", "brokers": cluster.address, "topic": topic, "delivery": delivery}


def test_rows_show_at_once_and_a_stop_commits_them(ws):
    ws.pipeline(with_console(copy_pipeline(steps=[{"deduplicate": {"by": "id"}}], **OPEN)))
    daemon = ws.start("--log-format", "json")
    for count in (2, 3, 5):
        ws.write(f"in/{count}.json", ids(count))
        await_rows(daemon, ids(count))
    assert ws.output() == []
    assert [batch["numInputRows"] for batch in daemon.stop().batches] == [10]
    assert ws.output() == ids(5)
    ws.write("in/6.json", ids(6))
    assert ws.run().rows == ids(5, 6)


def test_nothing_of_an_open_batch_is_durable(ws):
    ws.pipeline(with_console(copy_pipeline(steps=[{"deduplicate": {"by": "id"}}], **OPEN)))
    ws.write("in/0.json", ids(1))
    ws.run()
    daemon = ws.start()
    ws.write("in/1.json", ids(3))
    await_rows(daemon, ids(1, 3))
    # The source notes these two in the checkpoint, and outside a batch it would flush them.
    ws.write("in/0.json", ids(1))
    (ws / "in/0.json").unlink()
    ws.write("in/2.json", ids(4))
    await_rows(daemon, ids(1, 4))
    daemon.kill()
    assert ws.run().rows == ids(1, 4)
    assert ws.output() == ids(4)


def test_files_are_deleted_only_after_the_commit(ws):
    ws.pipeline(with_console(copy_pipeline(source={"after_read": "delete"}, **OPEN)))
    daemon = ws.start()
    for number in range(2):
        ws.write(f"in/{number}.json", [{"id": number}])
        await_rows(daemon, ids(number + 1))
    assert sorted(path.name for path in (ws / "in").iterdir()) == ["0.json", "1.json"]
    daemon.stop()
    assert (ws.output(), list((ws / "in").iterdir())) == (ids(2), [])


def test_a_backlog_commits_in_ordinary_batches(ws):
    ws.pipeline(with_console(copy_pipeline(source={"max_files_per_trigger": 1}, **OPEN)))
    for number in range(3):
        ws.write(f"in/{number}.json", [{"id": number}])
    daemon = ws.start()
    await_rows(daemon, ids(3))
    assert ws.output() == ids(2)


def test_an_idle_pipeline_commits_nothing(ws):
    ws.pipeline(copy_pipeline(trigger="real_time", checkpoint_interval="10ms"))
    ws.write("in/1.json", ids(2))
    daemon = ws.start("--log-format", "json")
    daemon.wait_until(ws.output)
    time.sleep(0.2)
    assert len(daemon.stop().batches) == 1


def test_a_table_is_printed_for_each_round(ws):
    ws.pipeline(only_console(copy_pipeline(**OPEN), format="table"))
    daemon = ws.start()
    for number in (111, 222):
        ws.write(f"in/{number}.json", [{"id": number}])
        daemon.wait_until(lambda text=str(number): text in daemon.stdout)
    shown = daemon.stop().stdout
    assert (shown.count("shown: batch 0"), shown.count("111"), shown.count("222")) == (2, 1, 1)


def test_updates_do_not_wait_for_the_interval(ws):
    steps = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]
    ws.pipeline(only_console(copy_pipeline(steps=steps, **OPEN), mode="update"))
    daemon = ws.start()
    for count in (1, 2, 3):
        ws.write(f"in/{count}.json", ids(1))
        await_rows(daemon, [{"id": 0, "n": n + 1} for n in range(count)])


def test_a_window_is_emitted_when_the_batch_that_completes_it_closes(ws):
    steps = [{"aggregate": {"by": "window(ts, '1 minute')", "compute": "count(*) AS n"}}, {"select": "n"}]
    source = {"watermark": {"column": "ts", "delay": "0 seconds"}}
    spec = copy_pipeline("ts TIMESTAMP", steps, source, trigger="real_time", checkpoint_interval="50ms")
    ws.pipeline(only_console(spec))
    ws.write("in/1.json", [{"ts": f"2026-03-01T12:{moment}Z"} for moment in ("00:01", "00:02", "01:00")])
    await_rows(ws.start(), [{"n": 2}])


def test_rate_gives_each_value_once_at_its_time(ws):
    ws.pipeline("""
        trigger: real_time
        checkpoint_interval: 1 hour
        sources:
          ticks: {type: rate, rows_per_second: 40}
        streams:
          timed: {from: ticks, steps: [select: "value, unix_millis(timestamp) AS ms"]}
        sinks:
          out: {type: console, from: timed, format: json}
        """)
    rows = []
    for count in (3, 45):
        daemon = ws.start()
        daemon.wait_until(lambda daemon=daemon, count=count: len(printed(daemon)) >= count)
        rows += daemon.stop().rows
    assert rows == [{"value": value, "ms": rows[0]["ms"] + 25 * value} for value in range(len(rows))]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trigger": "continuous"}, "use its successor 'real_time'"),
        ({"trigger": "realtime"}, "'real_time'"),
        ({"checkpoint_interval": "1s"}, "checkpoint_interval is for 'trigger: real_time'"),
        (OPEN, "a Kafka sink has to state its delivery"),
    ],
)
def test_refuses(ws, settings, message):
    spec = copy_pipeline(**settings)
    spec["sinks"]["out"] = {"type": "kafka", "from": "events", "brokers": "127.0.0.1:9092", "topic": "t"}
    ws.pipeline(spec)
    result = ws.check(status=None)
    assert result.status != 0 and message in result.stdout + result.log


def test_kafka_sinks_write_as_their_delivery_says(ws, broker):
    source, eager, exact = broker.topic(partitions=2), broker.topic(), broker.topic()
    options = {"group": source, "discovery_interval": "100ms"}
    spec = broker.pipeline(source, source=options, sink=to_kafka(broker, eager, "at_least_once"), **OPEN)
    spec["sinks"]["exact"] = to_kafka(broker, exact, "exactly_once") | {"from": "events"}
    ws.pipeline(spec)
    daemon = ws.start()
    for number in range(3):
        if number == 2:
            broker.add_partitions(source, 3)  # Its start is stored, which must not commit the rest.
        broker.send(source, [{"id": number}], partition=number)
        daemon.wait_until(lambda count=number + 1: broker.rows(eager) == ids(count))
    assert broker.rows(exact) == []
    assert max(broker.committed(source, source, 3)) <= 0
    daemon.kill()

    daemon = ws.start()
    daemon.wait_until(lambda: len(broker.rows(eager)) == 6)
    daemon.stop()
    ws.run()
    assert unordered(broker.rows(eager)) == unordered(2 * ids(3))
    assert unordered(broker.rows(exact)) == ids(3)
    assert broker.committed(source, source, 3) == [1, 1, 1]


def test_waits_for_a_sink_that_is_down_at_the_start(ws, mock):
    spec = copy_pipeline(**OPEN)
    spec["sinks"]["out"] = to_kafka(mock, mock.topic(), "at_least_once") | {"from": "events"}
    ws.pipeline(spec)
    ws.write("in/1.json", ids(2))
    mock.tell("down")
    daemon = ws.start()
    daemon.wait_for_log("The batch is safe")
    mock.tell("up")
    daemon.wait_until(lambda: len(mock.read("events")) == 2)
    ws.write("in/2.json", ids(2, 3))
    daemon.wait_until(lambda: [json.loads(record.value()) for record in mock.read("events")] == ids(3))
    daemon.stop()


def test_a_stop_gives_up_a_batch_that_cannot_be_delivered(ws, mock):
    spec = with_console(copy_pipeline(**OPEN))
    spec["sinks"]["out"] = to_kafka(mock, mock.topic(), "at_least_once") | {"from": "events"}
    ws.pipeline(spec)
    ws.write("in/1.json", ids(1))
    daemon = ws.start()
    daemon.wait_until(lambda: mock.read("events"))
    mock.tell("down")
    ws.write("in/2.json", ids(1, 2))
    await_rows(daemon, ids(2))
    daemon.stop()
    mock.tell("up")
    assert ws.run().rows == ids(2)
    assert [json.loads(record.value()) for record in mock.read("events")] == ids(1) + ids(2)


def test_kills_lose_nothing_and_state_counts_each_row_once(ws, broker):
    source, copies = broker.topic(partitions=3), broker.topic()
    steps = [{"aggregate": {"by": "id % 7 AS k", "compute": "count(*) AS n"}}]
    sink = CONSOLE | {"mode": "complete"}
    spec = broker.pipeline(source, steps, sink=sink, trigger="real_time", checkpoint_interval="60ms")
    spec["sinks"]["copies"] = to_kafka(broker, copies, "at_least_once") | {"from": "events"}
    spec["sinks"]["kept"] = {"type": "files", "from": "events", "path": "out", "format": "json"}
    ws.pipeline(spec)
    chance, producer, sent = random.Random(4), broker.producer(linger_ms=0), 0
    for _ in range(8):
        daemon = ws.start()
        broker.send(source, ids(sent, sent := sent + 1), producer=producer)
        daemon.wait_until(lambda daemon=daemon: printed(daemon), "a commit")
        for _ in range(chance.randrange(5, 40)):
            broker.send(source, ids(sent, sent := sent + 20), chance.randrange(3), producer)
            time.sleep(0.003)
        daemon.kill()
    broker.send(source, ids(sent, sent := sent + 1), producer=producer)
    assert {row["k"]: row["n"] for row in ws.run().rows[-7:]} == Counter(number % 7 for number in range(sent))
    assert unordered(ws.output()) == unordered(ids(sent))
    assert {row["id"] for row in broker.rows(copies)} == set(range(sent))
