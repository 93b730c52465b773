"""Run weir on a real Kafka broker, beside bare librdkafka and Spark, in one run.

    make bench-kafka
    make bench-kafka ARGS='--no-spark real_time'

drain         A backlog through workloads/yahoo.yaml, beside a consumer that only counts bytes. Both are
              timed as whole processes; Spark is timed in a warm JVM. Outputs are compared with DuckDB's.
real_time     Topic to topic with at_least_once, beside a relay that copies bytes.
exactly_once  Topic to topic with the default trigger, beside Spark's, whose Kafka sink is at-least-once.

Latency runs from sending an event until a read_committed consumer has its copy; weir and Spark parse and
write its JSON. The broker and that probe share the cores. Exits 1 where an output is wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import yaml
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from engines import CORES, SCRATCH, Result, run_weir, with_output, workload, workspace
from events import ISO, ROWS_PER_FILE, generate

ROOT = Path(__file__).resolve().parent.parent
BARE, PROBE = ROOT / "build/bench-tools/bare_kafka", ROOT / "build/bench-tools/latency_probe"
BACKLOG_PARTITIONS = 4
PROBE_SCHEMA = "id BIGINT, sent_ns BIGINT, page STRING, agent STRING"

# What yahoo.yaml has emitted once the watermark has taken in every view.
EXPECTED = f"""
WITH views AS (SELECT ad_id, ts FROM read_json('data/events/*.json',
                   columns = {{ad_id: 'VARCHAR', event_type: 'VARCHAR', ts: 'TIMESTAMP'}}) WHERE event_type = 'view'),
     counts AS (SELECT time_bucket(INTERVAL 10 SECONDS, ts) AS moment, campaign_id, count(*) AS views
                FROM views JOIN 'data/ads/*.json' USING (ad_id) GROUP BY ALL)
SELECT strftime(moment, {ISO}) AS start, campaign_id, views FROM counts
WHERE moment + INTERVAL 15 SECONDS <= (SELECT max(ts) FROM views)
"""


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        self.admin = AdminClient({"bootstrap.servers": address})

    @contextmanager
    def topic(self, partitions: int = 1) -> Iterator[str]:
        name = f"bench-{uuid.uuid4().hex[:12]}"
        self.admin.create_topics([NewTopic(name, partitions)])[name].result()
        while name not in self.admin.list_topics(timeout=30).topics:
            time.sleep(0.05)
        yield name
        self.admin.delete_topics([name])[name].result()

    def fill(self, topic: str, data: Path) -> int:
        """Deals the events out to the partitions in turn, and returns their size."""
        producer = Producer({"bootstrap.servers": self.address, "linger.ms": 50, "queue.buffering.max.messages": 10**6})
        producer.list_topics(topic, 30)
        size = 0
        for path in sorted((data / "events").iterdir()):
            for number, line in enumerate(path.read_bytes().splitlines()):
                producer.produce(topic, line, partition=number % BACKLOG_PARTITIONS)
                size += len(line)
            producer.flush()
        return size


@contextmanager
def broker(scratch: Path) -> Iterator[Cluster]:
    """A broker that KAFKA_BROKER_DIR shows to be running is used, and left running."""
    env = {"KAFKA_BROKER_DIR": str(scratch / "broker"), "KAFKA_BROKER_HEAP": "1g", **os.environ}
    script = ROOT / "tests/kafka-broker"
    was_running = subprocess.run([script, "status"], env=env, capture_output=True, check=False).returncode == 0
    try:
        yield Cluster(subprocess.check_output([script, "start"], env=env, text=True).split()[-1])
    finally:
        if not was_running:
            subprocess.check_call([script, "stop"], env=env)


@cache
def spark_session() -> Any:
    import on_spark
    import spark_jars

    return on_spark.session(CORES, "8g", {"spark.driver.extraClassPath": spark_jars.class_path(spark_jars.KAFKA)})


def spark_rows(cluster: Cluster, topic: str, schema: str, **options: int) -> Any:
    reader = spark_session().readStream.format("kafka").option("kafka.bootstrap.servers", cluster.address)
    records = reader.options(subscribe=topic, startingOffsets="earliest", **options).load()
    return records.selectExpr(f"from_json(CAST(value AS STRING), '{schema}') AS row").select("row.*")


def verdict(workload: str, claim: str, target: str, met: bool) -> None:
    print(f"{workload:13}{claim} (target: {target}; {'met' if met else 'MISSED'})", flush=True)


# Draining


def yahoo(cluster: Cluster, topic: str) -> Any:
    pipeline = workload("yahoo")
    kept = {name: pipeline["sources"]["events"][name] for name in ("format", "schema", "watermark")}
    pipeline["sources"]["events"] = {"type": "kafka", "brokers": cluster.address, "topics": topic, **kept}
    return pipeline


def drain_spark(cluster: Cluster, topic: str, folder: Path) -> Result:
    import on_spark

    pipeline = yahoo(cluster, topic)
    plan = on_spark.Plan(spark_session(), pipeline, folder)
    read_files = plan._read
    start = time.perf_counter()
    events = spark_rows(cluster, topic, pipeline["sources"]["events"]["schema"], maxOffsetsPerTrigger=1_000_000)
    vars(plan)["_read"] = lambda reader, spec: events if spec["type"] == "kafka" else read_files(reader, spec)
    writer = plan.frame("views").writeStream.format("json").option("checkpointLocation", str(folder / "state"))
    writer.trigger(availableNow=True).start(str(folder / "out")).awaitTermination()
    return with_output(Result(time.perf_counter() - start), folder)


def expected_output(folder: Path) -> Result:
    query = EXPECTED.replace("'data/", f"'{folder}/data/")
    duckdb.sql(f"COPY ({query}) TO '{folder}/out/part-0.json'")
    return with_output(Result(0), folder)


def drain(cluster: Cluster, args: argparse.Namespace) -> bool:
    data, events = args.scratch / f"data-{args.files}", args.files * ROWS_PER_FILE
    generate(data, args.files)
    fresh = partial(workspace, args.scratch, data, workload("yahoo"))
    expected = expected_output(fresh())
    runs: dict[str, list[Result]] = {"bare": [], "weir": []}
    right = True
    with cluster.topic(BACKLOG_PARTITIONS) as topic:
        size = cluster.fill(topic, data)
        for _ in range(args.repeat):
            start = time.perf_counter()
            right &= int(subprocess.check_output([BARE, "count", cluster.address, topic, str(events)])) == size
            runs["bare"].append(Result(time.perf_counter() - start))
            folder = fresh()
            (folder / "pipeline.yaml").write_text(yaml.safe_dump(yahoo(cluster, topic), sort_keys=False))
            runs["weir"].append(run_weir(args.weir, folder))
        if not args.no_spark:
            generate(args.scratch / "data-2", 2)
            with cluster.topic(BACKLOG_PARTITIONS) as warm_up:
                cluster.fill(warm_up, args.scratch / "data-2")
                drain_spark(cluster, warm_up, fresh())
            runs["spark"] = [drain_spark(cluster, topic, fresh())]

    seconds = {engine: median(run.seconds for run in results) for engine, results in runs.items()}
    for engine, results in runs.items():
        line = f"{'drain':13}{engine:6}{seconds[engine]:7.2f} s {events / seconds[engine]:11,.0f} events/s"
        if engine != "bare":
            same = all((run.rows, run.digest) == (expected.rows, expected.digest) for run in results)
            right &= same
            line += f"{results[0].rows:9,} rows out, {'as expected' if same else 'WRONG'}"
        print(line + (f", {results[0].peak_mib:.0f} MiB" if engine == "weir" else ""))
    share = seconds["bare"] / seconds["weir"]
    beside_spark = f" and {seconds['spark'] / seconds['weir']:.1f} x Spark's" if "spark" in seconds else ""
    verdict("drain", f"weir has {share:.0%} of the bare rate{beside_spark}", "70%", share >= 0.7)
    return right


# Latency

# Copies the first topic to the second for as long as it is entered.
Copier = Callable[[Cluster, str, str, Path], AbstractContextManager[None]]


@dataclass
class Latency:
    median_ms: float
    p99_ms: float
    faults: int  # Events that were missing, repeated or changed.


@contextmanager
def running(command: list[str | Path], folder: Path) -> Iterator[None]:
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield
        finally:
            process.terminate()


def bare_copier(cluster: Cluster, source: str, sink: str, folder: Path) -> AbstractContextManager[None]:
    return running([BARE, "relay", cluster.address, source, sink], folder)


def weir_copier(weir: Path, trigger: str, delivery: str) -> Copier:
    def start(cluster: Cluster, source: str, sink: str, folder: Path) -> AbstractContextManager[None]:
        kafka = {"type": "kafka", "brokers": cluster.address, "format": "json"}
        pipeline = {
            "trigger": trigger,
            "sources": {"events": {**kafka, "topics": source, "schema": PROBE_SCHEMA}},
            "sinks": {"out": {**kafka, "from": "events", "topic": sink, "delivery": delivery}},
        }
        (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline))
        return running([weir, "run", "--log-level", "warning", "--state-dir", "state", "pipeline.yaml"], folder)

    return start


@contextmanager
def spark_copier(cluster: Cluster, source: str, sink: str, folder: Path) -> Iterator[None]:
    writer = spark_rows(cluster, source, PROBE_SCHEMA).selectExpr("to_json(struct(*)) AS value").writeStream
    writer = writer.format("kafka").option("kafka.bootstrap.servers", cluster.address)
    query = writer.options(topic=sink, checkpointLocation=str(folder / "state")).start()
    try:
        yield
    finally:
        query.processAllAvailable()
        query.stop()


def measure(cluster: Cluster, copier: Copier, args: argparse.Namespace, warm_up_seconds: int) -> Latency:
    folder = args.scratch / "run"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with cluster.topic() as source, cluster.topic() as sink, copier(cluster, source, sink, folder):
        numbers = map(str, (args.rate, warm_up_seconds, args.seconds))
        found = json.loads(subprocess.check_output([PROBE, cluster.address, source, sink, *numbers]))
    faults = found["missing"] + found["repeated"] + found["damaged"]
    return Latency(found["median_ns"] / 1e6, found["p99_ns"] / 1e6, faults)


def summarise(workload: str, engine: str, runs: list[Latency]) -> Latency:
    whole = Latency(
        median(run.median_ms for run in runs), median(run.p99_ms for run in runs), sum(run.faults for run in runs)
    )
    outcome = f"{whole.faults} events WRONG" if whole.faults else "every event once"
    print(f"{workload:13}{engine:6}median {whole.median_ms:7.2f} ms, p99 {whole.p99_ms:7.2f} ms; {outcome}", flush=True)
    return whole


def real_time(cluster: Cluster, args: argparse.Namespace) -> bool:
    copier = weir_copier(args.weir, "real_time", "at_least_once")
    pairs = [(measure(cluster, bare_copier, args, 2), measure(cluster, copier, args, 2)) for _ in range(args.repeat)]
    bare = summarise("real_time", "bare", [pair[0] for pair in pairs])
    ours = summarise("real_time", "weir", [pair[1] for pair in pairs])
    ratio = ours.p99_ms / bare.p99_ms
    verdict("real_time", f"weir's p99 is {ratio:.2f} x the bare relay's", "2 or less", ratio <= 2)
    return not bare.faults and not ours.faults


def exactly_once(cluster: Cluster, args: argparse.Namespace) -> bool:
    copier = weir_copier(args.weir, "default", "exactly_once")
    ours = summarise("exactly_once", "weir", [measure(cluster, copier, args, 4)])
    if args.no_spark:
        return not ours.faults
    theirs = summarise("exactly_once", "spark", [measure(cluster, spark_copier, args, 3 * args.seconds)])
    ratio = ours.median_ms / theirs.median_ms
    verdict("exactly_once", f"weir's median is {ratio:.3f} x Spark's", "0.1 or less", ratio <= 0.1)
    return not ours.faults and not theirs.faults


# Spark's JVM starts as late as it can, so that it is not beside the finest measurements.
WORKLOADS = {"real_time": real_time, "drain": drain, "exactly_once": exactly_once}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--weir", type=lambda text: Path(text).resolve(), default=ROOT / "build/weir")
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--files", type=int, default=16, help="the backlog, in 250,000s of events (default 16)")
    parser.add_argument("--rate", type=int, default=10_000, help="events a second for latency (default 10,000)")
    parser.add_argument("--seconds", type=int, default=8, help="timed in each latency run (default 8)")
    parser.add_argument("--repeat", type=int, default=3, help="runs beside bare librdkafka; the median counts")
    parser.add_argument("--scratch", type=lambda text: Path(text).resolve(), default=SCRATCH, help="needs a few GB")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no workload {unknown.pop()!r}; there are {', '.join(WORKLOADS)}")
    print(f"Kafka on {CORES} cores; a backlog of {args.files * ROWS_PER_FILE:,} events; {args.rate:,} events a second")
    with broker(args.scratch) as cluster:
        outcomes = [WORKLOADS[name](cluster, args) for name in args.workloads]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
