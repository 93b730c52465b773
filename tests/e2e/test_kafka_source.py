"""The kafka source, on the mock cluster. test_kafka_broker.py has what only a real broker can show."""

import base64
import os
import random
import re
import socket
import subprocess
import time

import pytest
from harness import KILLED, crash_points, unordered
from kafka_clusters import Cluster, librdkafka_version

CONSOLE = {"type": "console", "format": "json"}


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


def b64(data):
    return base64.b64encode(data).decode()


def test_weir_has_loaded_the_librdkafka_that_is_to_be_tested(ws):
    """`make test-librdkafka` names the version. Otherwise it is the one that weir was built with."""
    wanted = os.environ.get("LIBRDKAFKA_VERSION")
    wanted = wanted or subprocess.check_output(["pkg-config", "--modversion", "rdkafka"], text=True)
    assert librdkafka_version(ws) == tuple(map(int, wanted.split(".")))


def test_resumes_where_it_stopped_and_keeps_each_partition_in_order(ws, mock):
    topic = mock.topic(partitions=3)
    for partition in range(3):
        mock.send(topic, ids(partition, 30000, 3), partition)
    ws.pipeline(mock.pipeline(topic, source={"max_offsets_per_trigger": 7000}, sink=CONSOLE))
    rows = ws.run("--threads", "3").rows
    for partition in range(3):
        assert [row for row in rows if row["id"] % 3 == partition] == ids(partition, 30000, 3)

    mock.send(topic, ids(5), 1)
    assert ws.run().rows == ids(5)
    assert ws.run().rows == []


def test_a_backlog_is_shared_out_by_lag(ws, mock):
    topic = mock.topic(partitions=3)
    for partition, count in enumerate([900, 100, 1]):
        mock.send(topic, ids(count), partition)
    steps = [{"select": "_metadata.partition"}]
    sink = CONSOLE | {"batch_id_column": "batch"}
    ws.pipeline(mock.pipeline(topic, steps, {"max_offsets_per_trigger": 100}, sink))
    result = ws.run()
    first = [row["partition"] for row in result.rows if row["batch"] == 0]
    assert [first.count(partition) for partition in range(3)] == [89, 9, 1]
    assert len(result.rows) == 1001
    assert "lag 902 offsets" in result.log


def test_a_partition_that_is_fetched_far_ahead_of_its_range_loses_nothing(ws, mock):
    """With this many partitions, each may hold little, so fetching is stopped and started many times."""
    topic = mock.topic(partitions=300)
    producer = mock.producer(batch_num_messages=100)
    for partition in range(4):
        mock.send(topic, [{"id": n, "pad": "x" * 200} for n in range(partition, 8000, 4)], partition, producer)
    source = {"max_offsets_per_trigger": 500, "properties": {"fetch.wait.max.ms": 10, "queued.min.messages": 50}}
    ws.pipeline(mock.pipeline(topic, source=source, sink=CONSOLE))
    rows = ws.run().rows
    for partition in range(4):
        assert [row for row in rows if row["id"] % 4 == partition] == ids(partition, 8000, 4)


def test_without_a_format_the_columns_are_sparks(ws, mock):
    topic = mock.topic()
    mock.send(topic, [b"\xff\x00"], key=b"k", headers=[("a", b"1"), ("a", None)], timestamp=1772366400250)
    mock.send(topic, [b"", None], timestamp=1000)
    ws.pipeline(mock.pipeline(topic, source={"format": None, "schema": None, "tombstones": "keep"}, sink=CONSOLE))
    place = {"topic": topic, "partition": 0, "timestampType": 0}
    bare = place | {"key": None, "timestamp": "1970-01-01T00:00:01.000Z", "headers": None}
    rows = ws.run().rows
    assert " ".join(rows[0]) == "key value topic partition offset timestamp timestampType headers"
    headers = [{"key": "a", "value": b64(b"1")}, {"key": "a", "value": None}]
    assert rows == [
        place
        | {"key": b64(b"k"), "value": b64(b"\xff\x00"), "offset": 0}
        | {"timestamp": "2026-03-01T12:00:00.250Z", "headers": headers},
        bare | {"value": "", "offset": 1},
        bare | {"value": None, "offset": 2},
    ]


def test_metadata_shows_only_when_named(ws, mock):
    topic = mock.topic()
    mock.send(topic, ids(1), key=b"k", timestamp=1000)
    ws.pipeline(mock.pipeline(topic, [{"select": "*"}], sink=CONSOLE), "star.yaml")
    assert ws.run(path="star.yaml").rows == ids(1)
    ws.pipeline(mock.pipeline(topic, [{"select": "id, _metadata.*"}], sink=CONSOLE))
    assert ws.run().rows == [
        {"id": 0, "key": b64(b"k"), "topic": topic, "partition": 0, "offset": 0}
        | {"timestamp": "1970-01-01T00:00:01.000Z", "timestampType": 0, "headers": None, "tombstone": False}
    ]


def test_tombstones_are_skipped_and_counted(ws, mock):
    topic = mock.topic()
    mock.send(topic, [None, {"id": 1}, None], key="k")
    ws.pipeline(mock.pipeline(topic, sink=CONSOLE))
    result = ws.run()
    assert result.rows == [{"id": 1}]
    assert "skipped 2 tombstones" in result.log


@pytest.mark.parametrize(
    ("options", "key", "decoded"),
    [
        ({"key_format": "json", "key_schema": "user INT"}, '{"user": 7}', {"user": 7}),
        ({"key_format": "csv", "key_schema": "a INT, b STRING"}, "7,x", {"a": 7, "b": "x"}),
        ({"key_format": "text"}, "naïve", "naïve"),
    ],
)
def test_keys_are_decoded_also_for_kept_tombstones(ws, mock, options, key, decoded):
    topic = mock.topic()
    mock.send(topic, [{"id": 1}, None], key=key)
    mock.send(topic, [{"id": 2}])
    mock.send(topic, [{"id": 3}], key=b"\xff")
    steps = [{"select": "id, _metadata.key, _metadata.tombstone"}]
    ws.pipeline(mock.pipeline(topic, steps, options | {"tombstones": "keep"}, CONSOLE))
    assert ws.run().rows == [
        {"id": 1, "key": decoded, "tombstone": False},
        {"id": None, "key": decoded, "tombstone": True},
        {"id": 2, "key": None, "tombstone": False},
    ]
    (reject,) = ws.rejects()
    assert reject["origin"]["offset"] == 3 and reject["message"].startswith("in the key: ")


def test_a_bad_record_is_rejected_with_its_place(ws, mock):
    topic = mock.topic(partitions=2)
    mock.send(topic, [{"id": 1}, '{"id": ', {"id": "x"}, b"7", {"id": 2}], 1)
    ws.pipeline(mock.pipeline(topic, sink=CONSOLE))
    assert ws.run().rows == [{"id": 1}, {"id": 2}]
    found = [(r["reason"], r["origin"]["topic"], r["origin"]["partition"], r["origin"]["offset"]) for r in ws.rejects()]
    assert found == [("malformed", topic, 1, offset) for offset in (1, 2, 3)]
    assert ws.rejects()[0]["record"] == '{"id": '


def test_latest_is_fixed_at_the_first_start(ws, mock):
    topic = mock.topic()
    mock.send(topic, ids(3))
    ws.pipeline(mock.pipeline(topic, source={"starting_offsets": "latest"}, sink=CONSOLE))
    assert ws.run().rows == []
    mock.send(topic, ids(3, 5))
    assert ws.run().rows == ids(3, 5)


@pytest.mark.parametrize("starts", [{"events": {0: 8, 1: "latest"}}, '{"events": {"0": 8, "1": -1, "2": -2}}'])
def test_starting_offsets_for_each_partition(ws, mock, starts):
    topic = mock.topic(partitions=3)
    for partition in range(3):
        mock.send(topic, ids(10 * partition, 10 * partition + 10), partition)
    ws.pipeline(mock.pipeline(topic, source={"starting_offsets": starts}, sink=CONSOLE))
    assert unordered(ws.run().rows) == unordered(ids(8, 10) + ids(20, 30))


@pytest.mark.parametrize(
    ("starts", "message"),
    [({0: 11}, "at offset 11: it ends at 10"), ({4: 0}, "topic 'events' has no partition 4")],
)
def test_an_impossible_start_is_refused_and_can_be_corrected(ws, mock, starts, message):
    topic = mock.topic()
    mock.send(topic, ids(10))
    ws.pipeline(mock.pipeline(topic, source={"starting_offsets": {topic: starts}}, sink=CONSOLE))
    assert message in ws.run(status=78).log
    ws.pipeline(mock.pipeline(topic, source={"starting_offsets": {topic: {0: 9}}}, sink=CONSOLE))
    assert ws.run().rows == ids(9, 10)


def test_assign_reads_only_its_partitions(ws, mock):
    topic = mock.topic(partitions=3)
    for partition in range(3):
        mock.send(topic, [{"id": partition}], partition)
    ws.pipeline(mock.pipeline(None, source={"assign": {topic: [0, 2]}}, sink=CONSOLE))
    assert unordered(ws.run().rows) == [{"id": 0}, {"id": 2}]


def test_a_topic_added_to_the_file_starts_at_the_starting_option(ws, mock):
    for topic in (mock.topic("a"), mock.topic("b")):
        mock.send(topic, ids(2))
    ws.pipeline(mock.pipeline("a", sink=CONSOLE))
    assert ws.run().rows == ids(2)
    mock.send("a", ids(2, 3))
    ws.pipeline(mock.pipeline("a, b", source={"starting_offsets": "latest"}, sink=CONSOLE))
    assert ws.run().rows == ids(2, 3)


def test_a_pattern_takes_later_topics_from_their_start(ws, mock):
    mock.send(mock.topic("logs.a"), ids(1))
    source = {"topic_pattern": r"logs\..", "starting_offsets": "latest", "discovery_interval": "100ms"}
    ws.pipeline(mock.pipeline(None, source=source))
    daemon = ws.start()
    daemon.wait_for_log("'logs.a' partition 0 starts at offset 1")
    mock.send(mock.topic("logs.bb"), ids(1, 2))
    mock.send(mock.topic("logs.b"), ids(2, 3))
    daemon.wait_until(ws.output)
    daemon.stop()
    mock.send(mock.topic("logs.c"), ids(3, 4))
    ws.run()
    assert unordered(ws.output()) == ids(2, 4)


def test_new_records_wake_the_daemon(ws, mock):
    topic = mock.topic()
    ws.pipeline(mock.pipeline(topic, source={"discovery_interval": "1 hour"}, sink=CONSOLE))
    daemon = ws.start()
    for number in range(3):
        mock.send(topic, [{"id": number}])
        daemon.wait_for_log("1 row in", number + 1)
    assert daemon.stop().rows == ids(3)


def test_the_record_after_an_end_of_partition_is_not_skipped(ws, mock):
    """The mock holds its empty answer while the next record is sent and planned, so the event comes inside that range."""
    topic, producer = mock.topic(), mock.producer()
    source = {"discovery_interval": "100ms", "properties": {"fetch.wait.max.ms": 400}}
    ws.pipeline(mock.pipeline(topic, source=source, sink=CONSOLE))
    daemon = ws.start()
    for number in range(4):
        mock.send(topic, [{"id": number}], producer=producer)
        daemon.wait_for_log(r"\d rows? in", number + 1)
    assert daemon.stop().rows == ids(4)


def test_offsets_are_mirrored_to_a_group(ws, mock):
    topic = mock.topic(partitions=2)
    mock.send(topic, ids(5), 1)
    ws.pipeline(mock.pipeline(topic, source={"group": "lag"}))
    daemon = ws.start()
    daemon.wait_until(lambda: mock.committed("lag", topic, 2) == [0, 5])
    daemon.stop()


@pytest.mark.parametrize(
    "properties",
    [
        {"message.max.bytes": 10000000},
        {"fetch.max.bytes": 500000000},
        {"receive.message.max.bytes": 2000000, "queued.max.messages.kbytes": 1000},
        {"reconnect.backoff.ms": 2100},
    ],
)
def test_weirs_own_properties_give_way_to_the_users(ws, mock, properties):
    topic = mock.topic()
    mock.send(topic, ids(3))
    ws.pipeline(mock.pipeline(topic, source={"properties": properties}, sink=CONSOLE))
    ws.check()
    assert ws.run().rows == ids(3)


def test_many_topics_on_distant_brokers_are_read(ws, mock):
    """One request for each would take longer than weir waits for an answer."""
    topics, producer = [mock.topic(f"t{number}") for number in range(160)], mock.producer()
    for number in (0, 80, 159):
        mock.send(topics[number], [{"id": number}], producer=producer)
    mock.tell("delay 80")
    ws.pipeline(mock.pipeline(topics, sink=CONSOLE))
    result = ws.run()
    assert sorted(row["id"] for row in result.rows) == [0, 80, 159]
    assert "cannot reach" not in result.log


def send_one_zstd_batch(mock, topic, count):
    """Each row unpacks to 50 kB."""
    large = {"message_max_bytes": 10**8, "batch_size": 10**8, "linger_ms": 60000}
    rows = [b'{"id":%d,"pad":"%s"}' % (number, b"a" * 50000) for number in range(count)]
    mock.send(topic, rows, producer=mock.producer(compression_type="zstd", **large))


def test_a_zstd_batch_that_unpacks_to_90_megabytes_is_read(ws, mock):
    topic = mock.topic()
    send_one_zstd_batch(mock, topic, 1800)
    ws.pipeline(mock.pipeline(topic, sink=CONSOLE))
    assert ws.run().rows == ids(1800)


def test_a_batch_that_unpacks_past_the_limit_stops_the_run_until_that_is_raised(ws, mock):
    topic = mock.topic()
    send_one_zstd_batch(mock, topic, 100)
    mock.send(topic, ids(100, 101))

    def limit(size):
        properties = {"fetch.max.bytes": 1000000, "receive.message.max.bytes": size}
        ws.pipeline(mock.pipeline(topic, source={"properties": properties}, sink=CONSOLE))

    limit(2000000)
    stopped = ws.run(status=1)
    assert "topic 'events' partition 0 at offset 0" in stopped.log and stopped.rows == []
    assert "receive.message.max.bytes allows (2000000): set that to three times" in stopped.log
    limit(3 * 100 * 50100)
    assert ws.run().rows == ids(101)


def test_waits_for_brokers_that_are_down(ws, mock):
    topic = mock.topic()
    mock.send(topic, ids(3))
    mock.tell("down")
    ws.pipeline(mock.pipeline(topic))
    stopped = ws.start()
    stopped.wait_for_log(r"cannot reach Kafka at 127.0.0.1.*refused.*; waiting")
    assert stopped.stop().log.count("cannot reach") == 1

    daemon = ws.start("--available-now")
    daemon.wait_for_log("cannot reach Kafka")
    mock.tell("up")
    assert "Kafka answers again" in daemon.wait().log
    assert ws.output() == ids(3)


def test_waits_for_brokers_that_go_down_inside_a_batch(ws, mock):
    topic = mock.topic()
    mock.send(topic, ids(40), producer=mock.producer(batch_num_messages=1))
    mock.tell("delay 50")  # The mock gives one record a fetch, so the batch now takes seconds.
    ws.pipeline(mock.pipeline(topic, source={"starting_offsets": {topic: {0: 0}}}))
    daemon = ws.start()
    daemon.wait_for_log("starts at offset 0")
    mock.tell("down")
    daemon.wait_for_log("cannot reach Kafka")
    assert ws.output() == []
    mock.tell("delay 0")
    mock.tell("up")
    daemon.wait_for_log("40 rows in")
    daemon.stop()
    assert ws.output() == ids(40)


def test_secrets_stay_out_of_the_log_and_the_checkpoint(ws, mock):
    key = "c2VjcmV0LWtleQ=="
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # It never listens.
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        ws.write("address", address)
        hub = f"Endpoint=sb://127.0.0.1/;SharedAccessKeyName=r;SharedAccessKey={key};EntityPath=hub"
        source = {"brokers": "${file:address}", "event_hubs": hub, "properties": {"debug": "all"}}
        ws.pipeline(mock.pipeline(None, source=source))
        daemon = ws.start("--log-level", "debug")
        daemon.wait_for_log("cannot reach Kafka")
        log = daemon.stop().log
    assert "sasl_ssl://" in log and "hub" in log
    stored = b"".join(path.read_bytes() for path in (ws / "state").iterdir() if path.is_file())
    for secret in (key, address):
        assert secret not in log and secret.encode() not in stored


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"brokers": None}, "source 'events' needs 'brokers'"),
        ({"topics": None}, "needs one of 'topics', 'topic_pattern' and 'assign'"),
        ({"topic_pattern": "a"}, "takes only one of"),
        ({"topics": "logs.*"}, "for a pattern, use 'topic_pattern'"),
        ({"topics": None, "topic_pattern": "a("}, "topic_pattern is not a regular expression"),
        ({"topics": None, "assign": {"t": [-1]}}, "a partition is a number from 0"),
        ({"starting_offsets": 1500}, "a start is 'earliest', 'latest', a timestamp"),
        ({"starting_offsets": {"u": {0: 1}}}, "the source does not read topic 'u'"),
        ({"properties": {"fetch.wait.ms": 1}}, "no property 'fetch.wait.ms'; did you mean 'fetch.wait.max.ms'?"),
        ({"properties": {"kafka.client.id": "x"}}, "leave out Spark's prefix"),
        ({"properties": {"security.protocol": "tls"}}, 'Invalid value "tls"'),
        ({"properties": {"group.id": "g"}}, "use the option 'group'"),
        ({"properties": {"topic.auto.offset.reset": "latest"}}, "use the options 'starting_offsets'"),
        ({"properties": {"fetch.max.bytes": 5000}}, "property 'fetch.max.bytes': `fetch.max.bytes` must be >="),
        ({"event_hubs": "hunter2"}, "event_hubs is not a connection string"),
        ({"key_format": "json"}, "key_format json needs 'key_schema'"),
        ({"key_schema": "a INT"}, "key_schema needs 'key_format'"),
        ({"format": None}, "format"),
        ({"schema": "_metadata INT"}, "cannot have a column '_metadata'"),
    ],
)
def test_check_explains_bad_options(ws, options, message):
    ws.pipeline(Cluster("127.0.0.1:1").pipeline("t", source=options))
    log = ws.check(status=78).log
    assert message in log
    assert "hunter2" not in log


class Windowed:
    """Late and malformed rows among the others, in ten batches of which each closes windows."""

    def __init__(self, mock, new_workspace):
        topic, chance = mock.topic(partitions=3), random.Random(7)
        for partition in range(3):
            rows = [
                {"ts": 1772366400 + n - (300 if n % 97 == 0 else 0), "page": f"p{chance.randrange(5)}", "id": n}
                for n in range(1000)
            ]
            mock.send(topic, [*rows[:500], "{", *rows[500:]], partition)
        source = {
            "schema": "ts TIMESTAMP, page STRING, id BIGINT",
            "watermark": {"column": "ts", "delay": "10 seconds"},
            "max_offsets_per_trigger": 303,
        }
        steps = [{"aggregate": {"by": "window(ts, '1 minute'), page", "compute": "count(*) AS n, sum(id) AS total"}}]
        self._spec, self._new_workspace = mock.pipeline(topic, steps, source), new_workspace
        undisturbed = self.workspace()
        undisturbed.run()
        self.expected = self.outcome(undisturbed)
        assert len(self.expected[0]) > 70
        assert {reason for reason, _, _ in self.expected[1]} == {"late", "malformed"}

    def workspace(self):
        ws = self._new_workspace()
        ws.pipeline(self._spec)
        return ws

    def is_done(self, ws):
        return len(ws.output()) >= len(self.expected[0])

    @staticmethod
    def outcome(ws):
        rejects = [(row["reason"], row["origin"]["partition"], row["origin"]["offset"]) for row in ws.rejects()]
        return unordered(ws.output()), sorted(rejects)


def test_windows_survive_every_crash_point(mock, new_workspace):
    windowed, reached = Windowed(mock, new_workspace), set()
    for point in crash_points("state", "engine", "connectors/files"):
        if point.startswith("after_read_"):
            continue
        ws = windowed.workspace()
        for nth in (1, 3):
            status = ws.run(crash_at=f"{point}:{nth}", status=None).status
            assert status in (0, KILLED)
            if status == 0:
                break
            reached.add(point)
        else:
            ws.run()
        assert windowed.outcome(ws) == windowed.expected, point
    assert {"checkpoint_before_commit", "checkpoint_after_commit", "files_renamed", "sink_published"} <= reached


def test_windows_survive_kills_at_random_moments(mock, new_workspace):
    windowed, chance = Windowed(mock, new_workspace), random.Random(2)
    for _ in range(3):
        ws = windowed.workspace()
        for _ in range(5):
            daemon = ws.start()
            daemon.wait_for_log("starting")
            if chance.random() < 0.7:  # Among the batches, rather than in the start-up.
                daemon.wait_until(lambda daemon=daemon, ws=ws: "rows in" in daemon.log or windowed.is_done(ws))
            time.sleep(chance.uniform(0, 0.02))
            assert daemon.kill().status == KILLED
        ws.run()
        assert windowed.outcome(ws) == windowed.expected


def test_catching_up_makes_no_partition_late(ws, mock):
    """Three partitions cover the same 6,000 seconds at different rates."""
    topic = mock.topic(partitions=3)
    for partition, step in enumerate([1, 5, 30]):
        mock.send(topic, [{"ts": second} for second in range(0, 6000, step)], partition)
    source = {"schema": "ts TIMESTAMP", "max_offsets_per_trigger": 500, "watermark": {"column": "ts", "delay": "10m"}}
    steps = [{"aggregate": {"by": "window(ts, '10 seconds')", "compute": "count(*) AS n"}}]
    ws.pipeline(mock.pipeline(topic, steps, source))
    ws.run("--flush")
    assert (sum(row["n"] for row in ws.output()), ws.rejects()) == (6000 + 1200 + 200, [])


def test_fetches_grow_for_distant_brokers_under_a_small_limit(ws, mock):
    topic, producer = mock.topic(), mock.producer(batch_num_messages=1)
    mock.send(topic, [{"id": number, "pad": "x" * 3000} for number in range(30)], producer=producer)
    mock.tell("delay 20")
    ws.pipeline(mock.pipeline(topic, source={"schema": "id INT"}, memory_limit="64 MiB"))
    log = ws.run("--log-level", "debug").log
    size, unit = re.search(r"now fetches ([0-9.]+) (KiB|MiB)", log).groups()
    assert unit == "MiB" or float(size) >= 600
    assert [row["id"] for row in ws.output()] == list(range(30))
