"""Measure how time and memory grow with threads, with input, and towards each limit. It needs no Spark, and 10 GB of disk.

    make bench-growth
    make bench-growth ARGS=threads

threads   Each workload on two threads and cores against one of each. Beside it is what the machine allows: the work that
          two processes do at once, each on a core, over that of one alone.
tenfold   Each workload on 40 million events against 4 million.
limits    Input of a usual size, and of ten times that, in each of the ways that docs/guarantees.md limits.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from engines import (
    SCRATCH,
    WORKLOADS,
    Result,
    Spec,
    await_weir,
    median_of,
    start_weir,
    time_weir,
    workload,
    workspace,
)
from events import generate, write_file
from running import require

REPEAT = 5


def medians(*runs: Callable[[], Result], repeat: int = REPEAT) -> list[Result]:
    """They take turns, so that a slow minute of the machine falls on all."""
    return [median_of(list(results)) for results in zip(*([run() for run in runs] for _ in range(repeat)))]


def runner(weir: Path, data: Path, pipeline: Spec, *flags: str) -> Callable[[], Result]:
    return lambda: time_weir(weir, workspace(SCRATCH, data, pipeline), *flags)


def pinned_runner(weir: Path, data: Path, pipeline: Spec, *cores_of_each: list[int]) -> Callable[[], Result]:
    """Runs a process on each list of cores at once. Pinned, since a commit has a thread beyond --threads."""

    def run() -> Result:
        folders = [workspace(SCRATCH / f"process-{number}", data, pipeline) for number in range(len(cores_of_each))]
        all_cores, processes, start = os.sched_getaffinity(0), [], time.perf_counter()
        for folder, cores in zip(folders, cores_of_each):
            os.sched_setaffinity(0, cores)
            processes.append(start_weir(weir, folder, "--threads", str(len(cores))))
        os.sched_setaffinity(0, all_cores)
        for process, folder in zip(processes, folders):
            await_weir(process, folder)
        return Result(time.perf_counter() - start)

    return run


def growth_text(small: Result, large: Result) -> str:
    return (
        f"{small.seconds:6.2f} s to {large.seconds:6.2f} s ({large.seconds / small.seconds:4.1f} x); "
        f"{small.peak_mib:4.0f} to {large.peak_mib:4.0f} MiB"
    )


def threads(weir: Path) -> Iterator[str]:
    data = SCRATCH / "data-16"
    generate(data, 16)
    first, second = sorted(os.sched_getaffinity(0))[:2]
    for name in WORKLOADS:
        layouts = [[first]], [[first, second]], [[first], [second]]
        runs = medians(*(pinned_runner(weir, data, workload(name), *layout) for layout in layouts))
        one, two, pair = (run.seconds for run in runs)
        yield f"{name:9}{one:5.2f} s on one thread, {two:5.2f} s on two: {one / two:.2f} x; two processes {2 * one / pair:.2f} x"


def tenfold(weir: Path) -> Iterator[str]:
    sizes = [SCRATCH / "data-16", SCRATCH / "data-160"]
    for data, files in zip(sizes, (16, 160)):
        generate(data, files)
    for name in WORKLOADS:
        yield f"{name:9}{growth_text(*medians(*(runner(weir, data, workload(name)) for data in sizes), repeat=3))}"
    shutil.rmtree(sizes[1])


@dataclass
class Load:
    """`rows` copies of `line`, through `steps`, give as many rows."""

    rows: int
    line: str = '{"id": 1}'
    schema: str = "id BIGINT"
    steps: list[Spec] = field(default_factory=list)
    packed: bool = False

    def prepare(self, data: Path) -> Spec:
        shutil.rmtree(data, ignore_errors=True)
        write_file(
            data, "in", 0, 10, f"(SELECT '{self.line}' FROM range({self.rows}))", "FORMAT csv, HEADER false, QUOTE ''"
        )
        path = data / "in/0000.json"
        if self.packed:
            times = path.stat()
            path.write_bytes(gzip.compress(path.read_bytes()))
            os.utime(path, (times.st_atime, times.st_mtime))
        return {
            "sources": {"events": {"type": "files", "path": "data/in", "format": "json", "schema": self.schema}},
            "streams": {"result": {"from": "events", "steps": self.steps or [{"select": "*"}]}},
            "sinks": {"out": {"type": "files", "from": "result", "path": "out", "format": "json"}},
        }


def columns(count: int) -> Load:
    names = [f"c{number}" for number in range(count)]
    return Load(20_000, json.dumps(dict.fromkeys(names, 12345)), ", ".join(f"{name} INT" for name in names))


def windows(count: int) -> Load:
    window = {"select": f"window(timestamp_seconds(id), '{count} seconds', '1 second')"}
    return Load(5_000, steps=[window, {"filter": "unix_seconds(window.start) = 0"}, {"select": "window.end"}])


def aliases(count: int) -> Load:
    step = {"filter": "id > 0"}  # One object many times, which PyYAML writes as aliases.
    return Load(1_000_000, steps=[step] * count)


# The usual size of each, and its load. Ten times that is still within the limit.
LIMITS: dict[str, tuple[int, Callable[[int], Load]]] = {
    "record size": (1 << 20, lambda size: Load(40, json.dumps({"s": "x" * size}), "s STRING")),
    "nesting": (15, lambda depth: Load(500_000, '{"id": 1, "more": ' + "[" * depth + "]" * depth + "}")),
    "columns": (100, columns),
    "expression depth": (40, lambda depth: Load(1_000_000, steps=[{"select": "id" + " + id" * depth + " AS id"}])),
    "YAML and aliases": (40, aliases),
    "decompression": (500_000, lambda rows: Load(rows, packed=True)),
    "windows": (900, windows),
    "explode": (
        400_000,
        lambda count: Load(20, steps=[{"select": f"explode(sequence(id, {count})) AS id"}, {"filter": "id = 1"}]),
    ),
}


def limits(weir: Path) -> Iterator[str]:
    for name, (usual, load_of) in LIMITS.items():
        results = []
        for load in (load_of(usual), load_of(10 * usual)):
            data = SCRATCH / "limit"
            results += medians(runner(weir, data, load.prepare(data)), repeat=3)
            lines = sum(part.read_bytes().count(b"\n") for part in (SCRATCH / "run/out").glob("part-*"))
            require(lines == load.rows, f"{name}: {lines:,} rows came out, not {load.rows:,}")
        yield f"{name:17}{usual:9,} and ten times: {growth_text(*results)}"


def main() -> None:
    measurements = {"threads": threads, "tenfold": tenfold, "limits": limits}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(measurements))
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    args = parser.parse_args()
    for name in args.names:
        for line in measurements[name](args.weir):
            print(line, flush=True)


if __name__ == "__main__":
    main()
