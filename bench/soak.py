"""Run from Kafka, through a join and an aggregate, into Delta and Kafka, with a fault every minute.

    make soak                                  the long durability tests, and then this
    make bench-soak ARGS='--minutes 5'

One process runs throughout, so that a leak would show. Exits 1 where a row is lost or repeated, or a figure grows.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import statistics
import subprocess
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path

import duckdb
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from deltalake import DeltaTable
from running import ROOT, Site, require, resident_mib

RATE = 2000  # Views a second. Every fourth gets a click.
SAMPLE_SECONDS, FAULT_SECONDS = 5, 60
MOST_GROWTH = 1.3  # From the second fifth of the run to the last.
PIPELINE = """
x-kafka: &kafka {{type: kafka, brokers: "{brokers}", format: json}}
x-times: &times {{timestamp_format: epoch_millis, watermark: {{column: ts, delay: 30 seconds}}}}
sources:
  views: {{<<: [*kafka, *times], topics: [{name}-views], schema: "id BIGINT, page INT, ts TIMESTAMP"}}
  clicks: {{<<: [*kafka, *times], topics: [{name}-clicks], schema: "id BIGINT, ts TIMESTAMP"}}
streams:
  joined:
    sql: >-
      SELECT v.id, v.page, v.ts, c.id IS NOT NULL AS clicked, {edit} AS edit FROM views v LEFT JOIN clicks c
      ON v.id = c.id AND c.ts BETWEEN v.ts AND v.ts + INTERVAL 5 SECONDS
  counts:
    sql: SELECT window.start, page, count(*) AS views FROM joined GROUP BY window(ts, '10 seconds'), page
sinks:
  lake: {{type: delta, from: joined, path: lake}}
  totals: {{<<: *kafka, from: counts, topic: {name}-counts}}
"""


def broker(command: str) -> str:
    return subprocess.check_output([ROOT / "tests/kafka-broker", command], text=True).strip().split("\n")[-1]


class Soak:
    def __init__(self, site: Site, brokers: str) -> None:
        self.site, self.brokers, self.name, self.pid = site, brokers, uuid.uuid4().hex[:8], 0
        self.sent, self.edits, self.done = 0, 0, threading.Event()
        self.config = {"bootstrap.servers": brokers, "log_level": 0}
        admin = AdminClient(self.config)
        for made in admin.create_topics(
            [NewTopic(f"{self.name}-{end}", 1) for end in ("views", "clicks", "counts")]
        ).values():
            made.result()
        self.edit()

    def edit(self) -> None:
        self.edits += 1
        self.site.write("soak.yaml", PIPELINE.format(brokers=self.brokers, name=self.name, edit=self.edits))

    def feed(self) -> None:
        producer, started = (
            Producer(self.config | {"enable.idempotence": True, "queue.buffering.max.messages": 0}),
            time.time(),
        )
        while not self.done.wait(0.1):
            for number in range(self.sent, int((time.time() - started) * RATE)):
                at = int(1000 * (started + number / RATE))
                producer.produce(f"{self.name}-views", json.dumps({"id": number, "page": number % 500, "ts": at}))
                if number % 4 == 0:
                    producer.produce(f"{self.name}-clicks", json.dumps({"id": number, "ts": at + 1000}))
                self.sent = number + 1
            producer.poll(0)
        producer.flush()

    def tell(self, *words: str) -> None:
        subprocess.run(self.site.command(*words), check=True, capture_output=True)

    def restart_broker(self) -> None:
        broker("restart")

    def withhold_descriptors(self) -> None:
        limits = resource.prlimit(self.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(self.pid, resource.RLIMIT_NOFILE, (16, limits[1]))
        time.sleep(3)
        resource.prlimit(self.pid, resource.RLIMIT_NOFILE, limits)

    def reload(self) -> None:
        self.edit()
        self.tell("reload")

    def pause(self) -> None:
        self.tell("pause", "soak")
        time.sleep(3)
        self.tell("resume", "soak")

    def sample(self) -> tuple[float, float, float]:
        checkpoint = sum(path.stat().st_size for path in (self.site.path / "state").glob("soak.db*") if path.is_file())
        return resident_mib(self.pid), len(os.listdir(f"/proc/{self.pid}/fd")), checkpoint / (1 << 20)

    def counted_views(self) -> int:
        consumer = Consumer(self.config | {"group.id": "soak", "enable.partition.eof": True})
        consumer.assign([TopicPartition(f"{self.name}-counts", 0, 0)])
        total = 0
        while not (record := consumer.poll(60)).error():
            total += json.loads(record.value())["views"]
        consumer.close()
        return total


def soak(site: Site, minutes: float) -> None:
    run = Soak(site, broker("start"))
    faults: list[Callable[[], None]] = [run.withhold_descriptors, run.reload, run.restart_broker, run.pause]
    feeder, samples = threading.Thread(target=run.feed, daemon=True), []
    with site.daemon("--log-format", "json", "--log-level", "debug") as run.pid:
        feeder.start()
        for number in range(1, int(minutes * 60 / SAMPLE_SECONDS) + 1):
            time.sleep(SAMPLE_SECONDS)
            samples.append(run.sample())
            if number * SAMPLE_SECONDS % FAULT_SECONDS == 0:
                faults[number * SAMPLE_SECONDS // FAULT_SECONDS % len(faults)]()
        run.done.set()
        feeder.join()
    entries = map(json.loads, (site.path / "log").read_text().splitlines())
    durations = [entry["batchDuration"] for entry in entries if "batchId" in entry]
    run.tell("run", "--available-now", "--flush")

    rows = duckdb.read_parquet(DeltaTable(site.path / "lake").file_uris())
    found = rows.aggregate("count(*), count(DISTINCT id), count_if(clicked)").fetchall()[0]
    require(found == (run.sent, run.sent, (run.sent + 3) // 4), f"of {run.sent} views, Delta has {found}")
    require(run.counted_views() == run.sent, "the counts in Kafka do not add up")
    print(f"{minutes:g} minutes, {len(durations):,} batches: each of {run.sent:,} views is in both sinks once")
    series = dict(zip(("MiB resident", "descriptors", "MiB of checkpoint"), zip(*samples))) | {
        "ms a batch": tuple(durations)
    }
    grown = []
    for unit, values in series.items():
        fifth = len(values) // 5
        early, late = statistics.median(values[fifth : 2 * fifth]), statistics.median(values[-fifth:])
        print(f"{late:.1f} {unit} in the last fifth, {early:.1f} in the second: {late / early:.2f} x (medians)")
        if late > early * MOST_GROWTH:
            grown.append(unit)
    require(not grown, f"not flat: {', '.join(grown)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    try:
        soak(Site(args.weir, ROOT / "build/bench/soak"), args.minutes)
    finally:
        broker("stop")
