"""Measure what a trickle leaves on the disk in a day, under the default trigger. Exits 1 where a target is missed.

make bench-trickle

Each case is measured in two parts, since a day cannot be waited for and upkeep is rare:

1. The pace. The cases run side by side, on ten rows a second. The first batches use up the trigger's allowance and are
   left out; the time between the later ones gives the batches in a day.
2. The cost of a batch. The same sink then gets 1,200 more batches of the size that it had, without the pauses. What the
   last 1,000 add to its folder is counted, with the log, its checkpoints and compaction. Nothing expires meanwhile.
"""

from __future__ import annotations

import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import yaml
from running import Site, Spec, measure, require, wait_until

ROWS_PER_SECOND, PARTITIONS, TABLE_ROWS = 10, 10, 300_000
PACE_SECONDS, UNSTEADY_SECONDS = 130, 15
WARMING_BATCHES, COUNTED_BATCHES = 200, 1000
MOST_FILES, MOST_GIB = 50_000, 5
SINKS: dict[str, Spec] = {
    "files": {"type": "files", "format": "parquet", "partition_by": "p"},
    "delta": {"type": "delta", "partition_by": "p"},
    "updates": {"type": "delta", "merge": {"key": "id"}, "deletion_vectors": True},
}


@dataclass
class Case:
    name: str
    site: Site
    chance: random.Random
    rows: int = 0

    def define(self, trigger: str) -> None:
        self.site.pipeline({"schema": "id BIGINT, p INT, v STRING"}, SINKS[self.name] | {"path": "out"})
        spec = yaml.safe_load((self.site.path / "pipeline.yaml").read_text())
        self.site.write("pipeline.yaml", yaml.safe_dump(spec | {"trigger": trigger}))

    def feed(self, count: int, are_updates: bool) -> None:
        keys = [self.chance.randrange(TABLE_ROWS) if are_updates else self.rows + row for row in range(count)]
        rows = ({"id": key, "p": key % PARTITIONS, "v": f"{self.chance.getrandbits(120):030x}"} for key in keys)
        self.site.write(f"in/{self.site.files}.json", "".join(json.dumps(row) + "\n" for row in rows))
        self.rows += count

    def output(self) -> tuple[int, int]:
        """Files and bytes. Each checkpoint also replaces `_last_checkpoint`, which counts as one more file."""
        paths = [path for path in (self.site.path / "out").rglob("*") if path.is_file()]
        return len(paths) + sum(".checkpoint." in path.name for path in paths), sum(p.stat().st_size for p in paths)

    def seconds_between_batches(self) -> float:
        with self.site.daemon("--log-format", "json", "--log-level", "debug"):
            started = time.monotonic()
            for row in range(PACE_SECONDS * ROWS_PER_SECOND):
                time.sleep(max(started + row / ROWS_PER_SECOND - time.monotonic(), 0))
                self.feed(1, self.name == "updates")
        entries = map(json.loads, (self.site.path / "log").read_text().splitlines())
        times = [datetime.fromisoformat(entry["timestamp"]).timestamp() for entry in entries if "batchId" in entry]
        steady = [at for at in times if at > times[0] + UNSTEADY_SECONDS]
        require(len(steady) > 2, f"{self.name}: too few batches")
        return (steady[-1] - steady[0]) / (len(steady) - 1)

    def cost_of_a_batch(self, rows: int) -> tuple[float, float]:
        self.site.drain()
        self.define("0 seconds")
        totals = []
        for batches in (WARMING_BATCHES, COUNTED_BATCHES):
            with self.site.daemon("--log-level", "debug"), (self.site.path / "log").open() as log:
                for _ in range(batches):
                    self.feed(rows, self.name == "updates")
                    wait_until(lambda: any(" rows in, " in line for line in log.readlines()))
            totals.append(self.output())
        (files_before, bytes_before), (files, size) = totals
        return (files - files_before) / COUNTED_BATCHES, (size - bytes_before) / COUNTED_BATCHES


def run_case(name: str, weir: Path, path: Path) -> tuple[str, bool]:
    case = Case(name, Site(weir, path), random.Random(1))
    (path / "in").mkdir()
    case.define("default")
    subject = f"{name}, over {PARTITIONS} partitions"
    if name == "updates":
        case.feed(TABLE_ROWS, are_updates=False)
        case.site.drain()
        subject = f"updates of a table of {case.output()[1] / 2**20:.1f} MiB, with deletion vectors"
    seconds = case.seconds_between_batches()
    files, size = case.cost_of_a_batch(round(seconds * ROWS_PER_SECOND))
    daily_files, daily_gib = files * 86400 / seconds, size * 86400 / seconds / 2**30
    return (
        f"{subject}: a batch every {seconds:.1f} s makes {files:.2f} files and {size / 1024:.1f} KiB; "
        f"{daily_files:,.0f} files and {daily_gib:.2f} GiB a day",
        daily_gib < MOST_GIB if name == "updates" else daily_files <= MOST_FILES,
    )


def trickle(site: Site) -> str:
    with ThreadPoolExecutor(len(SINKS)) as pool:
        results = list(pool.map(lambda name: run_case(name, site.weir, site.path / name), SINKS))
    text = "\n".join(line for line, _ in results)
    if not all(is_met for _, is_met in results):
        sys.exit(f"{text}\nThe targets are {MOST_FILES:,} files a day for appends, and {MOST_GIB} GiB for updates.")
    return text


if __name__ == "__main__":
    measure(__doc__, {"trickle": trickle})
