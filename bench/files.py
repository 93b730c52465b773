"""Measure the files source on folders of many files. It needs no Spark, and about 1 GB of disk.

    make bench-files                    every measurement, in under four minutes
    make bench-files ARGS='--scale 0.1 remembered'

Each line compares two figures from this one run. Exits 1 where a result is wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import select
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SCRATCH = Path(__file__).resolve().parent.parent / "build/bench/files"
COUNT = ["count(*) AS total"]
LONG_AGO = (1_000_000, 1_000_000)

Spec = dict[str, Any]


class Folder:
    """A pipeline from `in/` to the console, with its input and checkpoint."""

    def __init__(self, weir: Path, name: str) -> None:
        self.weir, self.path = weir, SCRATCH / name
        self.input = self.path / "in"
        self.input.mkdir(parents=True)
        self.delivered = 0

    def pipeline(self, compute: list[str] | None = None, **source: object) -> None:
        spec: Spec = {
            "sources": {"events": {"type": "files", "path": "in", "format": "json", "schema": "id BIGINT", **source}},
            "sinks": {"out": {"type": "console", "from": "events", "format": "json"}},
        }
        if compute:
            spec["streams"] = {"totals": {"from": "events", "steps": [{"aggregate": {"compute": compute}}]}}
            spec["sinks"]["out"] |= {"from": "totals", "mode": "complete"}
        (self.path / "pipeline.yaml").write_text(json.dumps(spec))

    def fill(self, count: int, text: bytes) -> None:
        """Makes `count` files, each with an inode of its own."""
        folder = os.open(self.input, os.O_RDONLY)
        for number in range(count):
            file = os.open(f"{number * 2654435761 % (1 << 32):08x}.json", os.O_WRONLY | os.O_CREAT, dir_fd=folder)
            if text:
                os.write(file, text)
            os.close(file)
        os.close(folder)
        os.sync()

    def command(self, *flags: str) -> list[str]:
        return [str(self.weir), "run", "--log-level", "error", "--state-dir", "state", *flags, "pipeline.yaml"]

    def drain(self) -> tuple[float, Spec]:
        """Returns the seconds of a run from no checkpoint, and its last row."""
        shutil.rmtree(self.path / "state", ignore_errors=True)
        started = time.monotonic()
        done = subprocess.run(self.command("--available-now"), cwd=self.path, stdout=subprocess.PIPE, check=True)
        return time.monotonic() - started, json.loads((done.stdout.splitlines() or [b"{}"])[-1])

    def deliver(self) -> float:
        """Renames a one-line file in, and returns when."""
        self.delivered += 1
        draft = self.path / "draft"
        draft.write_text(f'{{"id":{self.delivered}}}\n')
        os.utime(draft, LONG_AGO)
        started = time.monotonic()
        draft.rename(self.input / f"new-{self.delivered}.json")
        return started

    def await_row(self, daemon: subprocess.Popen[bytes]) -> None:
        assert daemon.stdout
        line = daemon.stdout.readline() if select.select([daemon.stdout], [], [], 120)[0] else b""
        if not line or json.loads(line) != {"id": self.delivered}:
            sys.exit(f"{self.path.name}: got {line!r}, not row {self.delivered}")

    @contextmanager
    def running(self) -> Iterator[tuple[subprocess.Popen[bytes], float]]:
        """Gives the daemon, and the seconds until it printed a file that came while it was stopped."""
        started = self.deliver()
        with subprocess.Popen(self.command(), cwd=self.path, stdout=subprocess.PIPE) as daemon:
            try:
                self.await_row(daemon)
                yield daemon, time.monotonic() - started
            finally:
                daemon.terminate()

    def pick_up_ms(self, daemon: subprocess.Popen[bytes], seconds: float) -> list[float]:
        times, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            started = self.deliver()
            self.await_row(daemon)
            times.append((time.monotonic() - started) * 1000)
            time.sleep(0.05)
        return times


def peak_mib(daemon: subprocess.Popen[bytes]) -> float:
    return int(Path(f"/proc/{daemon.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def overflow_events(folder: Folder, daemon: subprocess.Popen[bytes]) -> None:
    """Starts a listing now, which a backfill would only after minutes."""
    noise = [folder.input / ".a", folder.input / ".b"]
    daemon.send_signal(signal.SIGSTOP)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100):
        noise[number % 2].touch()
    daemon.send_signal(signal.SIGCONT)
    time.sleep(0.1)


def find_seconds(folder: Folder, *tests: str) -> float:
    started = time.monotonic()
    subprocess.run(["find", folder.input, *tests], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - started


def compare(what: str, first: tuple[str, float], second: tuple[str, float], unit: str) -> None:
    figures = ", ".join(f"{value:,.2f} {unit} {name}" for name, value in (first, second))
    print(f"{what}: {figures}: {first[1] / second[1]:.2f}x", flush=True)


def remembered(weir: Path, scale: float) -> None:
    """A folder of a million files that the checkpoint knows: restart, pick-up time and memory.

    They are empty and recorded by `include_existing: false`, which saves 4 GB and leaves the same work for a listing.
    """
    count = int(1_000_000 * scale)
    few, many = Folder(weir, "few"), Folder(weir, "many")
    few.pipeline()
    with few.running() as (daemon, _):
        few_ms, few_mib = few.pick_up_ms(daemon, 3), peak_mib(daemon)

    many.fill(count, b"")
    many.pipeline(include_existing=False)
    many.drain()
    os.sync()
    listing = min(find_seconds(many, "-size", "+1G") for _ in range(2))
    with many.running() as (daemon, restart):
        many_ms, many_mib = many.pick_up_ms(daemon, 3), peak_mib(daemon)
    with many.running() as (daemon, second_restart):
        overflow_events(many, daemon)
        listing_ms = many.pick_up_ms(daemon, 1.5 * second_restart)
        many_mib = max(many_mib, peak_mib(daemon))

    files, restart = f"with {count:,} files", min(restart, second_restart)
    compare(f"restart {files}", ("to the first row", restart), ("for find with a stat of each", listing), "s")
    compare("the same", ("to the first row", restart), ("for find of names alone", find_seconds(many)), "s")
    compare("pick-up, median", (files, statistics.median(many_ms)), ("with none", statistics.median(few_ms)), "ms")
    compare("pick-up, worst", (f"{files} being listed", max(listing_ms)), ("with none", max(few_ms)), "ms")
    compare("peak memory", (files, many_mib), ("with none", few_mib), "MiB")


def small(weir: Path, scale: float) -> None:
    """100,000 one-line files, beside `cat` of them."""
    count, folder = int(100_000 * scale), Folder(weir, "small")
    folder.fill(count, b'{"id":1}\n')
    folder.pipeline(COUNT, settle="0s")
    plain = find_seconds(folder, "-type", "f", "-exec", "cat", "{}", "+")
    seconds, row = folder.drain()
    if row != {"total": count}:
        sys.exit(f"small: got {row}, not {count:,} rows")
    compare(f"{count:,} one-line files", ("drained", count / seconds), ("by cat", count / plain), "files/s")


def formats(weir: Path, scale: float) -> None:
    """The same rows as CSV and as JSON lines, with every column converted."""
    schema = "id BIGINT, ts TIMESTAMP, page STRING, amount DOUBLE, paid BOOLEAN"
    compute = [
        *COUNT,
        "sum(id) AS ids",
        "max(ts) AS ts",
        "max(page) AS page",
        "max(amount) AS most",
        "max(paid) AS paid",
    ]
    rows = [
        {
            "id": n * 7919 % 10_000_019,
            "ts": f"2026-03-01T{n % 24:02}:{n % 60:02}:{n % 59:02}Z",
            "page": f"/shop/item-{n * 31 % 5000}",
            "amount": n % 9973 / 100,
            "paid": n % 3 == 0,
        }
        for n in range(200_000)
    ]
    texts = {
        "csv": "\n".join([",".join(rows[0]), *(",".join(json.dumps(v).strip('"') for v in r.values()) for r in rows)]),
        "json": "\n".join(json.dumps(row, separators=(",", ":")) for row in rows),
    }
    files, rates, results = max(1, int(100 * scale)), {}, []
    for name, text in texts.items():
        folder = Folder(weir, name)
        folder.pipeline(compute, format=name, schema=schema, settle="0s")
        (folder.path / "rows").write_text(text + "\n")
        for number in range(files):
            os.link(folder.path / "rows", folder.input / f"{number}.{name}")
        runs = [folder.drain() for _ in range(3)]
        rates[name] = files * len(rows) / min(seconds for seconds, _ in runs) / 1e6
        results += [row for _, row in runs]
    if any(row != results[0] for row in results) or results[0]["total"] != files * len(rows):
        sys.exit(f"formats: the results differ: {results}")
    compare("decoding", ("from CSV", rates["csv"]), ("from JSON", rates["json"]), "million rows/s")


MEASUREMENTS: dict[str, Callable[[Path, float], None]] = {"formats": formats, "small": small, "remembered": remembered}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--weir", type=Path, default=Path("build/weir"), help="the binary")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MEASUREMENTS)}; all by default")
    args = parser.parse_args()
    if unknown := set(args.names) - set(MEASUREMENTS):
        parser.error(f"there is no measurement {unknown.pop()}")
    shutil.rmtree(SCRATCH, ignore_errors=True)
    try:
        for name in args.names or MEASUREMENTS:
            MEASUREMENTS[name](args.weir.resolve(), args.scale)
    finally:
        shutil.rmtree(SCRATCH, ignore_errors=True)


if __name__ == "__main__":
    main()
