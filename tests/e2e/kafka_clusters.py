"""The clusters that Kafka tests run against, and the `mock` and `broker` fixtures that conftest.py offers.

`mock` is librdkafka's mock cluster, new for each test. It has no transactions, compaction, time index or admin
calls, and keeps 5 MiB a partition. `broker` is Apache Kafka from tests/kafka-broker, shared by all tests.
"""

import fcntl
import json
import logging
import os
import re
import subprocess
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    NewPartitions,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)
from harness import ROOT, TIMEOUT, TOOLS, copy_pipeline, wait_until

BROKER_DIR = Path(os.environ.get("KAFKA_BROKER_DIR") or ROOT / "build/kafka-broker").resolve()


def encode(value):
    return value if value is None or isinstance(value, bytes | str) else json.dumps(value)


def listener(name):
    return dict(line.split() for line in (BROKER_DIR / "listeners").read_text().splitlines())[name]


def librdkafka_version(ws):
    """Of the library that weir has loaded, which is not the one in Python's client."""
    ws.pipeline(copy_pipeline() | {"sources": {"events": {"type": "kafka", "properties": {"x": 1}}}})
    return tuple(map(int, re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)", ws.check(status=78).log).groups()))


def to_kafka(address, schema="id BIGINT", **options):
    """JSON files in `in/` to a Kafka sink with these options."""
    spec = copy_pipeline(schema)
    spec["sinks"]["out"] = {"type": "kafka", "from": "events", "brokers": address, **options}
    return spec


class Cluster:
    def __init__(self, address):
        self.address = address
        self._config = {
            "bootstrap.servers": address,
            "logger": logging.getLogger("kafka"),
            "retry.backoff.ms": 10,
            "reconnect.backoff.max.ms": 200,
            "enable.metrics.push": False,
        }

    def producer(self, **config):
        """Underscores in the names of properties stand for dots."""
        named = {name.replace("_", "."): value for name, value in config.items()}
        return Producer(self._config | {"enable.idempotence": True} | named)

    def send(self, topic, values, partition=0, producer=None, **fields):
        """Sends rows as JSON, text or bytes as they are, and None as a tombstone. `fields`: key, headers, timestamp."""
        producer = self.producer() if producer is None else producer
        producer.list_topics(topic, TIMEOUT)
        failures = []
        for value in values:
            producer.produce(
                topic, encode(value), partition=partition, on_delivery=lambda error, _: failures.append(error), **fields
            )
        assert producer.flush(TIMEOUT) == 0 and not any(failures), set(map(str, failures))

    def consumer(self, group="tests", **config):
        named = {name.replace("_", "."): value for name, value in config.items()}
        defaults = {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        return closing(Consumer(self._config | defaults | named))

    def read(self, topic, isolation="read_committed"):
        """Every record that is there, by partition and offset."""
        with self.consumer(enable_partition_eof=True, isolation_level=isolation) as consumer:
            unfinished = set(consumer.list_topics(topic, TIMEOUT).topics[topic].partitions)
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unfinished])
            records = []
            while unfinished:
                record = consumer.poll(TIMEOUT)
                assert record is not None, f"topic {topic} has no end"
                if not record.error():
                    records.append(record)
                    continue
                assert record.error().code() == KafkaError._PARTITION_EOF, record.error()
                unfinished.discard(record.partition())
        return sorted(records, key=lambda record: (record.partition(), record.offset()))

    def committed(self, group, topic, partitions):
        with self.consumer(group) as consumer:
            asked = [TopicPartition(topic, partition) for partition in range(partitions)]
            return [answer.offset for answer in consumer.committed(asked, TIMEOUT)]

    def pipeline(self, topic, steps=(), source=None, sink=None, **top_level):
        """A topic of JSON with `id BIGINT`, through `steps`, to JSON files in `out/`. An option of None is left out."""
        options = {"type": "kafka", "brokers": self.address, "topics": topic, "format": "json", "schema": "id BIGINT"}
        options = {name: value for name, value in (options | (source or {})).items() if value is not None}
        out = {"type": "files", "path": "out", "format": "json"} if sink is None else sink
        return {
            **top_level,
            "sources": {"events": options},
            **({"streams": {"result": {"from": "events", "steps": list(steps)}}} if steps else {}),
            "sinks": {"out": {"from": "result" if steps else "events", **out}},
        }


class MockCluster(Cluster):
    """Two brokers in a process of their own."""

    def __init__(self):
        # The same mock, whichever librdkafka weir is given.
        env = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
        self._process = subprocess.Popen(
            [TOOLS / "mock_kafka"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        )
        super().__init__(self._process.stdout.readline().strip())

    def tell(self, command):
        print(command, file=self._process.stdin, flush=True)
        assert self._process.stdout.readline() == "ok\n"

    def topic(self, name="events", partitions=1):
        self.tell(f"topic {name} {partitions}")
        return name

    def pipeline(self, topic, steps=(), source=None, sink=None, **top_level):
        """The mock holds an empty fetch for the whole wait, even when records come."""
        source = {"properties": {"fetch.wait.max.ms": 20}} | (source or {})
        return super().pipeline(topic, steps, source, sink, **top_level)

    def close(self):
        self._process.communicate(timeout=TIMEOUT)


def kafka_broker(command, check=True):
    done = subprocess.run([ROOT / "tests/kafka-broker", command], capture_output=True, text=True, check=False)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


@contextmanager
def locked(name, mode):
    """Test processes that run side by side share the broker."""
    with (ROOT / f"build/kafka-{name}.lock").open("a") as file:
        fcntl.flock(file, mode)
        yield file


class Broker(Cluster):
    def __init__(self, address, in_use):
        super().__init__(address)
        self.admin = AdminClient(self._config)
        self._in_use = in_use

    def new_name(self):
        return f"t{uuid.uuid4().hex[:12]}"

    def _await_partitions(self, topic, count):
        def is_ready():
            found = self.admin.list_topics(timeout=TIMEOUT).topics.get(topic)
            return len(found.partitions if found else ()) == count

        wait_until(is_ready, f"{count} partitions of {topic}")

    def topic(self, name=None, partitions=1, config=None):
        name = name or self.new_name()
        self.admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result(TIMEOUT)
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result(TIMEOUT)
        self._await_partitions(topic, total)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(TIMEOUT)
        self._await_partitions(topic, 0)

    def delete_before(self, topic, offset, partition=0):
        for future in self.admin.delete_records([TopicPartition(topic, partition, offset)]).values():
            future.result(TIMEOUT)

    def login(self, password="plain-secret"):
        """The options of a source or sink that `restrict` applies to."""
        login = {"sasl.mechanism": "PLAIN", "sasl.username": "weir", "sasl.password": password}
        return {"brokers": listener("SASL_PLAINTEXT"), "properties": {"security.protocol": "SASL_PLAINTEXT", **login}}

    def restrict(self, topic, *operations):
        """Lets `login` do only these to the topic. Read and Write imply Describe."""
        resource = (ResourceType.TOPIC, topic, ResourcePatternType.LITERAL)
        allow = AclPermissionType.ALLOW
        # A topic without any ACL would be open to all.
        wanted = [AclBinding(*resource, "User:nobody", "*", AclOperation.READ, allow)]
        wanted += [AclBinding(*resource, "User:weir", "*", AclOperation[name.upper()], allow) for name in operations]
        for future in self.admin.create_acls(wanted).values():
            future.result(TIMEOUT)
        everything = AclBindingFilter(*resource, None, None, AclOperation.ANY, allow)

        def in_force():
            return set(self.admin.describe_acls(everything).result(TIMEOUT))

        for acl in in_force() - set(wanted):
            unwanted = AclBindingFilter(*resource, acl.principal, "*", acl.operation, allow)
            self.admin.delete_acls([unwanted])[unwanted].result(TIMEOUT)
        wait_until(lambda: in_force() == set(wanted), f"the ACLs of {topic}")

    def settled(self, topic):
        """The committed records, once every transaction's markers are written."""

        def ends(consumer):
            partitions = consumer.list_topics(topic, TIMEOUT).topics[topic].partitions
            return [consumer.get_watermark_offsets(TopicPartition(topic, number), TIMEOUT)[1] for number in partitions]

        with self.consumer() as committed, self.consumer(isolation_level="read_uncommitted") as everything:
            wait_until(lambda: ends(committed) == ends(everything), f"the transactions on {topic} to end")
        return self.read(topic)

    def rows(self, topic):
        return [json.loads(record.value()) for record in self.settled(topic)]

    @contextmanager
    def restarting(self):
        """Waits until no other test is using the broker. The body may kill it; at the end it is restarted."""
        fcntl.flock(self._in_use, fcntl.LOCK_UN)
        with locked("queue", fcntl.LOCK_EX):
            fcntl.flock(self._in_use, fcntl.LOCK_EX)
            try:
                yield
            finally:
                kafka_broker("restart")
                fcntl.flock(self._in_use, fcntl.LOCK_SH)

    def restart(self):
        with self.restarting():
            pass


@pytest.fixture
def mock():
    with closing(MockCluster()) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def broker_address():
    """The last test process to finish stops the broker, unless it was running before the tests began."""
    ours = ROOT / "build/kafka-started-by-tests"
    with locked("sessions", fcntl.LOCK_SH) as sessions:
        with locked("queue", fcntl.LOCK_EX):
            if not kafka_broker("status", check=False):
                ours.touch()
            address = kafka_broker("start")
        yield address
        with locked("queue", fcntl.LOCK_EX):
            try:
                fcntl.flock(sessions, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                fcntl.flock(sessions, fcntl.LOCK_UN)
                return
            if ours.exists():
                kafka_broker("stop")
                ours.unlink()


@pytest.fixture
def broker(broker_address):
    with locked("in-use", fcntl.LOCK_UN) as in_use:
        with locked("queue", fcntl.LOCK_EX):  # A restart that is waiting goes first.
            fcntl.flock(in_use, fcntl.LOCK_SH)
        yield Broker(broker_address, in_use)
