"""Windows and sessions against a plain model, over random batches, restarts, thread counts and memory limits."""

import random
from collections import defaultdict

import pytest
from harness import copy_pipeline

DELAY = 20  # Seconds, as all times here.
FLUSHED = float("inf")


def fixed_windows(size, slide, offset):
    def add(groups, row, late):
        last = row["ts"] - (row["ts"] - offset) % slide
        starts = [start for start in range(last, row["ts"] - size, -slide) if start + size > late]
        for start in starts:
            groups[row["key"]].setdefault((start, start + size), []).append(row["n"])
        return [(start, start + size) for start in starts]

    return f"window(ts, '{size} seconds', '{slide} seconds', '{offset} seconds')", add


def sessions():
    def add(groups, row, late):
        start, end, values = row["ts"], row["ts"] + row["gap"], [row["n"]]
        if end <= late:
            return []
        mine = groups[row["key"]]
        for other in [other for other in mine if other[0] <= end and start <= other[1]]:
            start, end = min(start, other[0]), max(end, other[1])
            values += mine.pop(other)
        mine[start, end] = values
        return [(start, end)]

    return "session_window(ts, gap || ' seconds')", add


def run_model(add, mode, files):
    """Each file is followed by a batch without data, so a row is late by the watermark of all files before its own."""
    groups, watermark, emitted, late_rows = defaultdict(dict), -FLUSHED, [], 0
    for rows in files:
        touched = set()
        for row in rows:
            windows = add(groups, row, watermark)
            late_rows += not windows
            touched |= {(row["key"], window) for window in windows}
        if mode == "update":
            emitted += [(key, *window, list(groups[key][window])) for key, window in touched]
        watermark = FLUSHED if rows is files[-1] else max(watermark, max(row["ts"] for row in rows) - DELAY)
        for key, mine in groups.items():
            closed = [(key, *window, mine.pop(window)) for window in list(mine) if window[1] <= watermark]
            emitted += closed if mode == "append" else []
    return emitted, late_rows


# With only the first, no part of a group grows, which is stored differently.
FUNCTIONS = {
    "sum(n)": sum,
    "sort_array(collect_list(n))": sorted,
    "size(collect_set(n))": lambda values: len(set(values)),
    "max(repeat('x', n))": lambda values: "x" * max(values),
}
SHAPES = {
    "tumbling": fixed_windows(15, 15, 4),
    "sliding": fixed_windows(35, 10, -3),
    "many": fixed_windows(40, 2, 0),
    "sessions": sessions(),
}
CASES = [(shape, mode) for shape in SHAPES for mode in ("append", "update") if (shape, mode) != ("sessions", "update")]


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("shape", "mode"), CASES)
def test_matches_the_model(ws, shape, mode, seed):
    rng = random.Random(f"{shape} {mode} {seed}")
    functions = dict(list(FUNCTIONS.items())[: 1 if seed % 2 else None])
    key, add = SHAPES[shape]
    steps = [
        {"aggregate": {"by": ["key", f"{key} AS w"], "compute": [f"{f} AS c{i}" for i, f in enumerate(functions)]}},
        {"set": {"opens": "unix_seconds(w.start)", "ends": "unix_seconds(w.end)"}},
    ]
    watermark = {"watermark": {"column": "ts", "delay": f"{DELAY} seconds"}}
    spec = copy_pipeline("key INT, n INT, ts TIMESTAMP, gap INT", steps, watermark)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": mode}

    def new_row(now):
        key = rng.randrange(rng.choice([3, 40, 300]))
        return {"key": key, "n": rng.randrange(30), "ts": now - rng.randrange(100), "gap": rng.randint(1, 4)}

    files = [[new_row(now) for _ in range(rng.choice([5, 400]))] for now in range(-40, 100, 30)]
    got = []
    for number, rows in enumerate(files):
        ws.pipeline(spec | {"memory_limit": rng.choice(["1 MiB", "1 GiB"])})
        ws.write(f"in/{number}.json", rows)
        got += ws.run("--threads", rng.randint(1, 4), *(["--flush"] if rows is files[-1] else [])).rows

    want, late_rows = run_model(add, mode, files)
    assert sorted(
        [row["key"], row["opens"], row["ends"], *(row[f"c{i}"] for i in range(len(functions)))] for row in got
    ) == sorted(
        [key, start, end, *(function(values) for function in functions.values())] for key, start, end, values in want
    )
    assert [row["reason"] for row in ws.rejects()] == ["late"] * late_rows
