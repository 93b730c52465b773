"""Groups whose lists, sets, tallies and sketches outgrow their entry and move to chunks, against a plain model."""

import math
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from harness import KILLED, PIPELINE, copy_pipeline, unordered
from test_aggregate_model import DELAY, fixed_windows, run_model, sessions

SCHEMA = "key STRING, n BIGINT, ts TIMESTAMP, gap INT"
LIMITS = ["1 KiB", "1 GiB"]
TEXT = "repeat('x', CAST(n % 7 * n % 97 AS INT)) || n % 700"


def text(n):
    return "x" * (n % 7 * n % 97) + str(n % 700)


def mode(values):
    return min(Counter(values).items(), key=lambda pair: (-pair[1], pair[0]))[0]


def percentile(values, fraction):
    ranked, position = sorted(values), (len(values) - 1) * fraction
    below, above = math.floor(position), math.ceil(position)
    low, high = ranked[below], ranked[above]
    return low if low == high else (above - position) * low + (position - below) * high


FUNCTIONS = {
    "sort_array(collect_list(n))": sorted,
    "size(collect_list(n))": len,
    "sort_array(collect_set(n))": lambda values: sorted(set(values)),
    f"cardinality(collect_set({TEXT}))": lambda values: len(set(map(text, values))),
    f"slice(sort_array(collect_list({TEXT}), false), 1, 5)": lambda values: sorted(map(text, values))[::-1][:5],
    "slice(sort_array(collect_set(n)), 1, 3)": lambda values: sorted(set(values))[:3],
    "mode(n)": mode,
    f"mode({TEXT})": lambda values: mode(map(text, values)),
    "percentile(n, array(0, 0.3, 1))": lambda values: [percentile(values, at) for at in (0, 0.3, 1)],
    "approx_percentile(n, 0.5)": lambda values: sorted(values)[(len(values) - 1) // 2],
}


def pipeline(by, compute, output_mode="append", delay=DELAY, **top_level):
    steps = [{"aggregate": {"by": by, "compute": compute}}]
    spec = copy_pipeline(SCHEMA, steps, {"watermark": {"column": "ts", "delay": f"{delay} seconds"}}, **top_level)
    if output_mode != "append":
        spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": output_mode}
    return spec


def stored_bytes(ws):
    with closing(sqlite3.connect(next((ws / "state").glob("*.db")))) as checkpoint:
        column = checkpoint.execute("SELECT name FROM pragma_table_info('blobs') WHERE type = 'BLOB'").fetchone()[0]
        return checkpoint.execute(f"SELECT total(length({column})) FROM blobs").fetchone()[0]


def inspected(ws):
    return ws.weir("inspect", "--state-dir=state", PIPELINE, "--step=result.aggregate.1").rows


def rows_of(values, key="a", ts=1000, gap=10):
    return [{"key": key, "n": n, "ts": ts, "gap": gap} for n in values]


def random_file(rng, start):
    """Bursts of rows a few seconds apart, whose sessions a rare long gap joins."""
    rows = []
    for _ in range(12):
        values = (rng.randrange(rng.choice([50, 3000])) for _ in range(rng.choice([1, 30, 150, 500])))
        rows += rows_of(values, rng.choice("aab"), start + rng.randrange(-15, 25), 1)
    rng.shuffle(rows)
    return rows + rows_of([7], "a", start + rng.randrange(-15, 10), 15)


CASES = {
    "tumbling": (fixed_windows(40, 40, 0), "append"),
    "sliding": (fixed_windows(30, 10, 3), "append"),
    "sliding updates": (fixed_windows(30, 10, 0), "update"),
    "sessions": (sessions(), "append"),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES)
def test_large_groups_match_the_model_and_leave_nothing_behind(ws, case, seed):
    rng = random.Random(f"{case} {seed}")
    (window, add), output_mode = CASES[case]
    files = [random_file(rng, 1000 + 15 * at) for at in range(5)]
    compute = ["unix_seconds(w.start) AS opens", *(f"{call} AS v{at}" for at, call in enumerate(FUNCTIONS))]
    printed = []
    for at, rows in enumerate(files):
        ws.pipeline(pipeline(["key", f"{window} AS w"], compute, output_mode, memory_limit=rng.choice(LIMITS)))
        ws.write(f"in/{at}.json", rows)
        if output_mode == "append" and at % 2:
            ws.run(crash_at="batch_staged", status=KILLED)
        printed += ws.run("--threads", rng.randint(1, 4), *["--flush"] * (rows is files[-1])).rows
    want = [
        {"key": key, "opens": start} | {f"v{at}": model(values) for at, model in enumerate(FUNCTIONS.values())}
        for key, start, _, values in run_model(add, output_mode, files)[0]
    ]
    got = [{name: value for name, value in row.items() if name != "w"} for row in printed or ws.output()]
    assert max(row["v1"] for row in want) > 600
    assert sorted(got, key=lambda row: (row["key"], row["opens"], row["v1"])) == sorted(
        want, key=lambda row: (row["key"], row["opens"], row["v1"])
    )
    assert stored_bytes(ws) == 0


@pytest.mark.parametrize("limit", LIMITS)
def test_a_list_keeps_its_order_and_is_inspected_whole(ws, limit):
    rng, lists = random.Random(limit), {key: [] for key in "abc"}
    ws.pipeline(pipeline(["key"], ["collect_list(repeat(n, 150)) AS texts"], "complete", memory_limit=limit))
    for at in range(3):
        rows = [{"key": rng.choice("abc"), "n": rng.randrange(10 ** rng.choice([1, 18]))} for _ in range(900)]
        for row in rows:
            lists[row["key"]].append(str(row["n"]) * 150)
        ws.write(f"in/{at}.json", rows)
        assert {row["key"]: row["texts"] for row in ws.run().rows} == lists
    assert sorted(list(row.values()) for row in inspected(ws)) == [[key, texts] for key, texts in lists.items()]


@pytest.mark.parametrize("sizes", [(2000, 5, 700), (5, 700, 2000)])
def test_joined_sessions_list_their_values_by_time_and_then_by_arrival(ws, sizes):
    ws.pipeline(pipeline(["key", sessions()[0]], ["collect_list(n) AS ns"], delay=1000))
    rows = [row for at, size in enumerate(sizes) for n in range(size) for row in rows_of([n], ts=100 * at + n % 3)]
    ws.write("in/1.json", rows)
    ws.run()
    ws.write("in/2.json", bridge := rows_of([-1], ts=1, gap=300))
    ws.run("--flush")
    assert [row["ns"] for row in ws.output()] == [[row["n"] for row in sorted(rows + bridge, key=lambda r: r["ts"])]]


@pytest.mark.parametrize("limit", LIMITS)
def test_a_percentile_of_too_many_values_to_sort(ws, limit):
    rng = random.Random(limit)
    values = [rng.choice([-1, 1]) * rng.randrange(10 ** rng.choice([2, 6, 15])) for _ in range(40_000)]
    values += [2**52 + rng.randrange(30_000) for _ in range(30_000)]
    fractions = [0, 0.1, 0.29, 0.8, 1]
    compute = [f"percentile(n, array{tuple(fractions)}) AS some", "median(n) AS middle"]
    ws.pipeline(pipeline(["key"], compute, "update", memory_limit=limit))
    ws.write("in/1.json", rows_of(values))
    some = [percentile(values, fraction) for fraction in fractions]
    assert ws.run().rows == [{"key": "a", "some": some, "middle": percentile(values, 0.5)}]


@pytest.mark.parametrize(("spread", "limit"), [(700, LIMITS[1]), (10**5, LIMITS[0])])
def test_percentiles_stay_exact_while_their_runs_merge(ws, spread, limit):
    """Each file becomes a run, and the runs share many values or few."""
    rng, values = random.Random(spread), []
    fractions = [at / 40 for at in range(41)]
    compute = [f"percentile(n, array{tuple(fractions)}, gap) AS some", "percentile(n, 0.37, gap) AS one"]
    ws.pipeline(pipeline(["key"], compute, "update", memory_limit=limit))
    for at in range(45):
        times = rng.randint(1, 3)
        added = [rng.randrange(-spread, spread) for _ in range(rng.choice([1, 140, 600, 600, 700]))]
        values += added * times
        ws.write(f"in/{at}.json", rows_of(added, gap=times))
        some = [percentile(values, fraction) for fraction in fractions]
        assert ws.run().rows == [{"key": "a", "some": some, "one": percentile(values, 0.37)}]


def test_a_percentile_of_repeated_values_stays_small(ws):
    ws.pipeline(pipeline(["key"], ["median(n) AS middle"], "update"))
    values = [n * 7 % 1000 for n in range(200_000)]
    ws.write("in/1.json", rows_of(values))
    assert ws.run().rows == [{"key": "a", "middle": percentile(values, 0.5)}]
    assert stored_bytes(ws) < 250_000


def test_the_size_and_the_array_share_their_state(ws):
    ws.pipeline(pipeline(["key"], ["size(collect_set(n)) AS total"], "update"))
    ws.write("in/1.json", rows_of(range(1000)))
    assert ws.run().rows == [{"key": "a", "total": 1000}]
    assert inspected(ws) == [{"key": "a", "collect_set(n)": list(range(1000))}]
    ws.pipeline(pipeline(["key"], ["collect_set(n) AS ns", "array_size(collect_set(n)) + 1 AS total"], "update"))
    ws.write("in/2.json", rows_of([5, 1000]))
    assert ws.run().rows == [{"key": "a", "ns": list(range(1001)), "total": 1002}]


def test_the_first_sorted_values_are_those_of_the_whole_sort(ws):
    zero = "struct(if(n % 5 = 0, NULL, n % 2), if(n % 3 = 0, -0.0D, 0.0D) * (n % 4))"
    compute = [
        f"slice({whole}(sort_array(collect_list({zero}), {ascending})), 1, 200) AS {whole or 'short'}_{ascending}"
        for whole in ("", "concat")
        for ascending in ("true", "false")
    ]
    ws.pipeline(pipeline(["key"], compute, "update"))
    ws.write("in/1.json", rows_of(range(700)) + rows_of(range(20), "b") + rows_of([None], "c"))
    rows = ws.run().rows
    assert sorted(len(row["short_true"]) for row in rows) == [1, 20, 200]
    for row in rows:
        assert repr([row["short_true"], row["short_false"]]) == repr([row["concat_true"], row["concat_false"]])


@pytest.mark.parametrize("by", [["key"], ["key", sessions()[0]]])
def test_removed_aggregates_leave_no_chunks(ws, by):
    calls = [f"{call} AS v{at}" for at, call in enumerate(FUNCTIONS)]
    ws.pipeline(pipeline(by, ["count(*) AS total", *calls], "complete"))
    ws.write("in/1.json", rows_of(range(3000)))
    ws.run()
    assert stored_bytes(ws) > 50_000
    ws.pipeline(pipeline(by, ["count(*) AS total", "size(collect_set(-n)) AS added"], "complete"))
    ws.write("in/2.json", rows_of(range(3000)))
    assert [(row["total"], row["added"]) for row in ws.run().rows] == [(6000, None)]
    assert stored_bytes(ws) < 1000


def test_a_session_that_joins_one_from_before_an_edit_leaves_no_chunks(ws):
    by = ["key", sessions()[0]]
    ws.pipeline(pipeline(by, ["count(*) AS total"], delay=1000))
    ws.write("in/1.json", rows_of([1], ts=100))
    ws.run()
    ws.pipeline(pipeline(by, ["count(*) AS total", "size(collect_set(n)) AS added"], delay=1000))
    ws.write("in/2.json", [row for ts in (0, 200, 400) for row in rows_of(range(1000), ts=ts)])
    ws.run()
    ws.write("in/3.json", rows_of([1], ts=0, gap=300))
    ws.run("--flush")
    got = [{"total": row["total"], "added": row["added"]} for row in ws.output()]
    assert unordered(got) == unordered([{"total": 2002, "added": None}, {"total": 1000, "added": 1000}])
    assert stored_bytes(ws) == 0
