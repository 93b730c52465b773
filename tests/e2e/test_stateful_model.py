"""Every stateful step against model.py, over random batches, restarts, thread counts and memory limits.

WEIR_SEEDS=50 tries more seeds. A failure's test id holds the seed that replays it.
"""

import os
import random

import model
import pytest
from harness import unordered

SEEDS = range(int(os.environ.get("WEIR_SEEDS", "2")))
DELAYS = [3000, 1500]
SUMS = ["count(*) AS total", "sum(n) AS n", "max(n) AS top"]
ROW = ["id", "k", "n", "unix_millis(ts) AS t"]


def summary(window):
    return ["k", f"unix_millis({window}.start) AS start", f"unix_millis({window}.end) - 1 AS t", "total", "n", "top"]


def windows(size, slide, mode="append", time="ts"):
    step = {
        "aggregate": {"by": [f"window({time}, '{size} milliseconds', '{slide} milliseconds')", "k"], "compute": SUMS}
    }
    return [step], model.Windows(size, slide, mode), summary("window")


def sessions(gap, gap_of, mode="append"):
    step = {"aggregate": {"by": [f"session_window(ts, {gap})", "k"], "compute": SUMS}}
    return [step], model.Sessions(gap_of, mode), summary("session_window")


def deduplicate(by, within=False):
    step = {"deduplicate": {"by": ["ts" if name == "t" else name for name in by], "within_watermark": within}}
    return [step], model.Deduplicate(by, DELAYS[0] if within else None), ROW


def join(kind):
    in_range = "r.ts BETWEEN l.ts - INTERVAL 1 SECOND AND l.ts + INTERVAL 4 SECONDS"
    other = "CAST(NULL AS INT) AS other" if kind == "left_semi" else "r.id AS other"
    steps = [
        {"join": {"with": "r", "type": kind, "condition": f"l.k = r.k AND {in_range}"}},
        {"select": ["l.id", "l.k", "l.n", "l.ts", other]},
    ]
    return steps, model.Join(kind, 1000, 4000), [*ROW, "other"]


SCENARIOS = {
    "tumbling": lambda: [windows(5000, 5000)],
    "tumbling-update": lambda: [windows(5000, 5000, "update")],
    "sliding": lambda: [windows(7000, 2000)],
    "sliding-many": lambda: [windows(10000, 250)],
    "sliding-update": lambda: [windows(7000, 2000, "update")],
    "sliding-complete": lambda: [windows(6000, 3000, "complete")],
    "sessions": lambda: [sessions("'2 seconds'", lambda row: 2000)],
    "sessions-complete": lambda: [sessions("'2 seconds'", lambda row: 2000, "complete")],
    "sessions-per-row": lambda: [
        sessions(
            "CASE WHEN id % 3 = 0 THEN '4 seconds' ELSE '1 second' END", lambda row: 1000 if row["id"] % 3 else 4000
        )
    ],
    "dedup": lambda: [deduplicate(["k", "n"])],
    "dedup-by-time": lambda: [deduplicate(["n", "t"])],
    "dedup-within": lambda: [deduplicate(["k"], within=True)],
    **{
        f"join-{kind}": lambda kind=kind: [join(kind)]
        for kind in ("inner", "left_outer", "right_outer", "full_outer", "left_semi")
    },
    "dedup-then-windows": lambda: [deduplicate(["k"], within=True), windows(4000, 4000)],
    "join-then-windows": lambda: [join("left_outer"), windows(4000, 2000)],
    "windows-of-windows": lambda: [windows(2000, 2000), windows(6000, 6000, time="window")],
}


class Events:
    """Rows on a coarse grid of times, so that they often fall exactly on a bound. Some are far out of order."""

    def __init__(self, rng):
        self.rng, self.next_id = rng, 0
        self.now = rng.choice([-20_000, 1_772_366_400_000])
        self.keys = [None, *(f"key{number}" for number in range(rng.choice([1, 1, 8, 60, 300])))]

    def batch(self, input_count):
        self.now += self.rng.choice([0, 1000, 3000, 9000])
        return [[self.row() for _ in range(self.rng.choice([1, 20, 200]))] for _ in range(input_count)]

    def row(self):
        rng = self.rng
        self.next_id += 1
        behind = 250 * rng.randrange(rng.choice([8, 8, 8, 100])) + rng.choice([-1, 0, 0, 1])
        return {
            "id": self.next_id,
            "k": rng.choice(self.keys),
            "n": rng.choice([None, 1, 2, 5]),
            "t": self.now - behind,
        }


def pipeline(chain, names, rng):
    source = {"type": "files", "format": "json", "schema": "id INT, k STRING, n INT, ts TIMESTAMP"}
    source |= {"timestamp_format": "epoch_millis", "max_files_per_trigger": 1}
    steps = [step for steps, _, _ in chain for step in steps] + [{"select": chain[-1][2]}]
    mode = getattr(chain[-1][1], "mode", "append")
    return {
        "memory_limit": rng.choice(["1 KiB", "1 KiB", "1 GiB"]),
        "sources": {
            name: source | {"path": name, "watermark": {"column": "ts", "delay": f"{delay}ms"}}
            for name, delay in zip(names, DELAYS, strict=False)
        },
        "streams": {"result": {"from": "l", "steps": steps}},
        "sinks": {
            "out": {"type": "console", "from": "result", "format": "json", "mode": mode, "batch_id_column": "batch"}
        },
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_matches_the_model(ws, scenario, seed):
    rng = random.Random(f"{scenario} {seed}")
    chain = SCENARIOS[scenario]()
    steps = [step for _, step, _ in chain]
    names = ["l", "r"] if isinstance(steps[0], model.Join) else ["l"]
    query, events = model.Query(steps, DELAYS[: len(names)]), Events(rng)

    emitted = 0
    for run in range(4):
        ws.pipeline(pipeline(chain, names, rng))
        batches = [events.batch(len(names)) for _ in range(rng.randint(1, 4))]
        for number, inputs in enumerate(batches):
            padding = "x" * rng.choice([0, 8000])  # Spreads a file over several pieces.
            for name, rows in zip(names, inputs, strict=True):
                ws.write(f"{name}/{run}-{number}.json", [row | {"ts": row["t"], "padding": padding} for row in rows])
        want = query.run(batches)
        assert unordered(ws.run("--threads", rng.choice([1, 2, 5])).rows) == unordered(want), f"run {run}"
        emitted += len(want)

    assert emitted > 0
    assert [row["reason"] for row in ws.rejects()] == ["late"] * sum(step.late for step in steps)
