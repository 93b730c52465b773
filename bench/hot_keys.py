"""Measure that a row costs what it touches, however large its key's state is. It needs no Spark.

    make bench-hot-keys                 every stateful step
    make bench-hot-keys ARGS='join set'

Each step reads some rows and then ten times as many, in one batch and with a watermark that lets nothing go until the
end. It does so with one key, with one key in reverse time order, and with many keys in reverse time order. "Spilled" has
a memory_limit that the state of the smaller run is already far beyond. Each figure is the ratio of the two runs' median
times. Exits 1 where a ratio passes 13, a commit writes too much, or a result is wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import yaml
from scale import SCRATCH, Folder, Spec

MOST_RATIO = 13
MOST_KIB = 256
SCHEMA = "id BIGINT, k BIGINT, ts TIMESTAMP"
WATERMARK = {"watermark": {"column": "ts", "delay": "10000 days"}}
LIMITS = {"in memory": "8 GiB", "spilled": "4 MiB"}
# The key and the seconds of row i of n.
SHAPES = {
    "one key": ("1", "10 * i"),
    "one key, reversed": ("1", "10 * (n - i)"),
    "many keys, reversed": ("i // 4", "10 * (n - i)"),
}


def grouped(window: str, value: str) -> Spec:
    return {"sql": f"SELECT {value} AS n FROM events GROUP BY k, {window}"}


FOREVER = "window(ts, '100000 days')"
NEAR = "b.ts BETWEEN a.ts AND a.ts + INTERVAL 5 SECONDS"
WIDE = "b.ts BETWEEN a.ts AND a.ts + INTERVAL 1000 DAYS"
# Each gives a column `n` whose sum is the count of rows.
STEPS: dict[str, Spec] = {
    "deduplicate": {"from": "events", "steps": [{"deduplicate": {"by": ["k", "ts"]}}, {"select": "1 AS n"}]},
    "tumbling": grouped("window(ts, '20 seconds')", "count(*)"),
    "sliding": grouped("window(ts, '80 seconds', '20 seconds')", "count(*) / 4"),
    "sessions": grouped("session_window(ts, '5 seconds')", "count(*)"),
    "list": grouped(FOREVER, "size(collect_list(id))"),
    "set": grouped(FOREVER, "size(collect_set(id))"),
    "median": grouped(FOREVER, "count(*) + sign(median(id) + 1)::INT - 1"),
    "scattered median": grouped(FOREVER, "count(*) + sign(median(id * 7919 % 1000003 + id / 7) + 1)::INT - 1"),
    "session list": grouped("session_window(ts, '15 seconds')", "size(collect_list(id))"),
    "join": {"sql": f"SELECT 1 AS n FROM events a JOIN events b ON a.k = b.k AND {NEAR}"},
    "outer join": {"sql": f"SELECT 1 AS n FROM events a LEFT JOIN events b ON a.k = b.k AND {NEAR} AND b.id > 9"},
    "semi join": {"sql": "SELECT 1 AS n FROM events a LEFT SEMI JOIN events b ON a.k = b.k AND " + WIDE},
    "limit": {"sql": "SELECT 1 AS n FROM events LIMIT 2000000000"},
}


class Summed(Folder):
    """Joins and windows can only append, so their rows go to a folder and are summed there."""

    def stream(self, stream: Spec, limit: str) -> None:
        spec = {
            "memory_limit": limit,
            "sources": {"events": {"type": "files", "path": "in", "format": "json", "schema": SCHEMA, **WATERMARK}},
            "streams": {"result": stream},
            "sinks": {"out": {"from": "result", "type": "files", "path": "out", "format": "parquet"}},
        }
        (self.path / "pipeline.yaml").write_text(yaml.safe_dump(spec))

    def total(self, printed: str) -> int:
        total = duckdb.sql(f"SELECT sum(n) FROM '{self.path}/out/part-*.parquet'").fetchall()[0][0]
        shutil.rmtree(self.path / "out")
        return int(total)


def fill(folder: Folder, shape: str, rows: int) -> None:
    key, seconds = SHAPES[shape]
    folder.add_query(
        f"SELECT i AS id, {key} AS k, 1e9::BIGINT + {seconds} AS ts FROM range({rows}) t(i), (SELECT {rows} n)"
    )


def seconds_of(folder: Summed, stream: Spec, limit: str, rows: int, repeat: int) -> float:
    folder.stream(stream, limit)
    times = []
    for _ in range(repeat):
        times.append(folder.run(rows, "--flush").seconds)
        folder.forget()
    return statistics.median(times)


def written_kib(run: Callable[[], object]) -> int:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    run()
    return (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - before) // 2


def one_more_value(weir: Path) -> tuple[int, int]:
    """KiB that a whole run writes to add a value to a set of a million, and that one writes which only starts and stops."""
    folder = Folder(weir, "set")
    fill(folder, "one key", 1_000_000)
    folder.pipeline(SCHEMA, [], {}, total="size(collect_set(id))")
    folder.run(1_000_000)
    os.sync()
    idle = written_kib(
        lambda: subprocess.run(folder.command("--available-now"), cwd=folder.path, capture_output=True, check=True)
    )
    folder.add_text(json.dumps({"id": -1, "k": 1}) + "\n")
    return written_kib(lambda: folder.run(1_000_001)), idle


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", default=list(STEPS), help=", ".join(STEPS))
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    parser.add_argument("--rows", type=int, default=200_000, help="of the smaller run")
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    worst = 0.0
    for shape in SHAPES:
        folders = {rows: Summed(args.weir, f"hot-{rows}") for rows in (args.rows, 10 * args.rows)}
        for rows, folder in folders.items():
            fill(folder, shape, rows)
        for name in args.steps:
            figures = []
            for place, limit in LIMITS.items():
                small, large = (seconds_of(one, STEPS[name], limit, rows, args.repeat) for rows, one in folders.items())
                worst = max(worst, large / small)
                figures.append(f"{place} {large / small:4.1f} x, to {large:5.2f} s")
            print(f"{name:17}{shape:21}{';  '.join(figures)}", flush=True)
    whole_kib, idle_kib = one_more_value(args.weir)
    print(f"one more value in a set of a million: {whole_kib - idle_kib} KiB written, and {idle_kib} to start and stop")
    shutil.rmtree(SCRATCH)
    return int(worst > MOST_RATIO or whole_kib - idle_kib >= MOST_KIB)


if __name__ == "__main__":
    sys.exit(main())
