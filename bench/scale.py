"""Measure how weir behaves at sizes that the tests do not reach. It needs no Spark, and about 8 GB of disk.

    make bench-scale                    every measurement
    make bench-scale ARGS='spill flat'

Each line compares two figures from this one run. Exits 1 where a result is wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb
import yaml

SCRATCH = Path(__file__).resolve().parent.parent / "build/bench/scale"
MIB = 1 << 20

Spec = dict[str, Any]


@dataclass
class Outcome:
    seconds: float
    peak_mib: float
    total: int
    batch_starts: list[float]  # Seconds from the start of the process.
    batch_ends: list[float]

    @property
    def seconds_a_batch(self) -> float:
        return (self.batch_ends[-1] - self.batch_starts[0]) / len(self.batch_starts)


class Folder:
    """A pipeline that counts the rows of `in/` after some steps, with its input and checkpoint."""

    def __init__(self, weir: Path, name: str) -> None:
        self.weir, self.path = weir, SCRATCH / name
        shutil.rmtree(self.path, ignore_errors=True)
        (self.path / "in").mkdir(parents=True)
        self.files = 0

    def pipeline(self, schema: str, steps: list[Spec], source: Spec, total: str = "count(*)", **top_level: str) -> None:
        counting = {"aggregate": {"compute": [f"{total} AS total"]}}
        spec = {
            **top_level,
            "sources": {"events": {"type": "files", "path": "in", "format": "json", "schema": schema, **source}},
            "streams": {"result": {"from": "events", "steps": [*steps, counting]}},
            "sinks": {"out": {"type": "console", "from": "result", "format": "json", "mode": "complete"}},
        }
        (self.path / "pipeline.yaml").write_text(yaml.safe_dump(spec))

    def add(self, write: Callable[[Path], object]) -> None:
        draft = self.path / "draft"
        write(draft)
        self.files += 1
        os.utime(draft, (1_000_000 + self.files,) * 2)
        draft.rename(self.path / "in" / f"{self.files}.json")

    def add_query(self, query: str) -> None:
        self.add(lambda path: duckdb.sql(f"COPY ({query}) TO '{path}' (FORMAT json)"))

    def add_text(self, text: str) -> None:
        self.add(lambda path: path.write_text(text))

    def command(self, *flags: str) -> list[str]:
        return [str(self.weir), "run", "--log-format", "json", "--state-dir", "state", *flags, "pipeline.yaml"]

    def run(self, want_total: int, *flags: str) -> Outcome:
        os.sync()
        started = time.time()
        command = ["time", "-f", "%M", "-o", "peak", *self.command("--available-now", *flags)]
        done = subprocess.run(command, cwd=self.path, capture_output=True, text=True, check=False)
        seconds = time.time() - started
        if done.returncode:
            sys.exit(f"weir exited with {done.returncode}: {done.stderr[-400:]}")
        total = self.total(done.stdout)
        if total != want_total:
            sys.exit(f"{self.path.name}: counted {total:,} rows, not {want_total:,}")
        batches = [entry for entry in map(json.loads, done.stderr.splitlines()) if "batchId" in entry]
        starts = [datetime.fromisoformat(b["timestamp"].replace("Z", "+00:00")).timestamp() - started for b in batches]
        ends = [start + batch["batchDuration"] / 1000 for start, batch in zip(starts, batches)]
        return Outcome(seconds, int((self.path / "peak").read_text()) / 1024, total, starts, ends)

    def total(self, printed: str) -> int:
        return int(json.loads(printed.splitlines()[-1])["total"])

    def checkpoint_mib(self) -> float:
        return sum(path.stat().st_size for path in (self.path / "state").glob("*.db*")) / MIB

    def forget(self) -> None:
        shutil.rmtree(self.path / "state")


def key_of(number: str) -> str:
    """Distinct numbers give distinct keys, in no order."""
    return f"'event-' || ({number}) * 2654435761 % 1099511627776"


def add_keys(folder: Folder, count: int) -> None:
    """`count` distinct keys, and for every 19 a repeat of any earlier one."""
    rows = count + (count - 1) // 19
    number = "CASE WHEN i % 20 = 19 THEN (hash(i) % (i - i // 20)::UBIGINT)::BIGINT ELSE i - i // 20 END"
    for first in range(0, rows, 1_000_000):
        folder.add_query(f"SELECT {key_of(number)} AS id FROM range({first}, {min(first + 1_000_000, rows)}) t(i)")


def deduplicating(folder: Folder, **top_level: str) -> None:
    folder.pipeline("id STRING", [{"deduplicate": {}}], {"max_files_per_trigger": 1}, **top_level)


def large_file(weir: Path) -> str:
    line = json.dumps({"id": 1, "page": "/items/1", "note": "x" * 160}) + "\n"
    block = line * 50_000
    peaks = []
    for blocks in (5, 5_000_000_000 // len(block) + 1):
        folder = Folder(weir, "file")
        folder.pipeline("id BIGINT, page STRING", [{"filter": "id > 0 AND page <> ''"}], {})

        def write(path: Path, blocks: int = blocks) -> None:
            with path.open("w") as file:
                file.writelines([block] * blocks)

        folder.add(write)
        peaks.append(folder.run(blocks * 50_000).peak_mib)
    return f"one 5 GB file: {peaks[1]:.1f} MiB; one 50 MB file: {peaks[0]:.1f} MiB"


def process_figures(pid: int) -> tuple[float, float]:
    """Resident MiB, and seconds on a processor."""
    resident = int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    return resident, sum(
        int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")
    ) / 1e9


def idle(weir: Path) -> str:
    folder = Folder(weir, "idle")
    deduplicating(folder)
    add_keys(folder, 10_000)
    with subprocess.Popen(
        folder.command(), cwd=folder.path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as daemon:
        time.sleep(4)
        _, before = process_figures(daemon.pid)
        time.sleep(10)
        resident, after = process_figures(daemon.pid)
        daemon.terminate()
    return f"an idle daemon: {resident:.1f} MiB, {(after - before) * 10:.4f}% of a core"


def spill(weir: Path) -> str:
    keys = 50_000_000
    folder = Folder(weir, "spill")
    add_keys(folder, keys)
    deduplicating(folder, memory_limit="16 GiB")
    hot = folder.run(keys)
    folder.forget()
    deduplicating(folder, memory_limit="128 MiB")
    cold = folder.run(keys)
    return (
        f"50 million keys with memory_limit 128 MiB: {cold.seconds:.1f} s, {cold.peak_mib:.0f} MiB; all in memory: "
        f"{hot.seconds:.1f} s, {hot.peak_mib:.0f} MiB; {hot.seconds / cold.seconds:.2f} of that speed"
    )


def small_batches(weir: Path) -> str:
    batches, outcomes = 200, []
    for keys in (10_000, 10_000_000):
        folder = Folder(weir, "small")
        deduplicating(folder)
        add_keys(folder, keys)
        folder.run(keys)
        for batch in range(batches):
            folder.add_text("".join(f'{{"id":"new-{batch}-{row}"}}\n' for row in range(1000)))
        outcomes.append(folder.run(keys + batches * 1000))
    few, many = outcomes
    return (
        f"a 1,000-row batch: {many.seconds_a_batch * 1000:.1f} ms with 10 million keys stored, "
        f"{few.seconds_a_batch * 1000:.1f} ms with 10,000; after a restart with 10 million, the first has ended in "
        f"{many.batch_ends[0]:.2f} s"
    )


def flat(weir: Path) -> str:
    """One daemon, fed 500 batches at a time, and measured after each such round."""
    folder = Folder(weir, "flat")
    source = {"max_files_per_trigger": 1, "watermark": {"column": "ts", "delay": "1 minute"}}
    folder.pipeline("id STRING, ts TIMESTAMP", [{"deduplicate": {"by": ["id"], "within_watermark": True}}], source)
    figures = []
    output = folder.path / "output"
    with (
        output.open("w") as stdout,
        subprocess.Popen(folder.command(), cwd=folder.path, stdout=stdout, stderr=subprocess.DEVNULL) as daemon,
    ):
        for done in range(500, 10_001, 500):
            for batch in range(done - 500, done):
                folder.add_text("".join(f'{{"id":"{batch}-{row}","ts":{batch}}}\n' for row in range(1000)))
            while not output.read_text().endswith(f'{{"total":{done * 1000}}}\n'):
                if daemon.poll() is not None:
                    sys.exit(f"weir exited with {daemon.returncode}")
                time.sleep(0.05)
            figures.append((process_figures(daemon.pid)[0], folder.checkpoint_mib()))
        daemon.terminate()
    early, late = ([statistics.mean(column) for column in zip(*part)] for part in (figures[1:5], figures[-4:]))
    return (
        f"with a watermark, batches 8,500 to 10,000: {late[0]:.1f} MiB resident, checkpoint {late[1]:.1f} MiB; "
        f"batches 1,000 to 2,500: {early[0]:.1f} MiB and {early[1]:.1f} MiB"
    )


MEASUREMENTS = {"file": large_file, "idle": idle, "spill": spill, "small": small_batches, "flat": flat}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(MEASUREMENTS), help=", ".join(MEASUREMENTS))
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    args = parser.parse_args()
    for name in args.names:
        print(MEASUREMENTS[name](args.weir), flush=True)
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
