"""Seeded random pipelines give Spark's rows, batch for batch. They keep clear of the deliberate differences."""

import json
import random

import cases
import conform
import pytest
import record
from harness import WEIR

SCHEMA = "id INT, key STRING, n INT, ts TIMESTAMP"
FILTERS = ["n > 2", "key <> 'a' OR n IS NULL", "id % 3 <> 0", "key IN ('a', 'b')"]
COMPUTED = [
    "count(*)",
    "count(n)",
    "sum(n)",
    "avg(n)",
    "min(key)",
    "max(n)",
    "count_if(n > 4)",
    "stddev(n)",
    "bool_or(n = 1)",
]


def source(rng, path):
    watermark = {"column": "ts", "delay": f"{rng.choice([0, 5, 20])} seconds"}
    return {
        "type": "files",
        "path": path,
        "format": "json",
        "schema": SCHEMA,
        "max_files_per_trigger": 1,
        "watermark": watermark,
    }


def stateless(rng):
    choices = [
        {"filter": rng.choice(FILTERS)},
        {"set": {"n": rng.choice(["coalesce(n, 0) + 1", "n % 4", "length(key)"])}},
        {"select": ["id", "key", "explode(array(n, id % 5)) AS n", "ts"]},
    ]
    return rng.sample(choices, rng.randrange(3))


def aggregate(rng, *keys):
    computed = [f"{call} AS v{number}" for number, call in enumerate(rng.sample(COMPUTED, rng.randint(1, 3)))]
    return {"aggregate": {"by": list(keys), "compute": computed}}


def window(rng):
    sizes = ["'10 seconds'", "'20 seconds', '5 seconds'", "'15 seconds', '15 seconds', '4 seconds'"]
    return f"window(ts, {rng.choice(sizes)})"


def stateful(rng):
    """Steps, and the modes that they allow."""
    keys = rng.choice([[], ["key"], ["key", "n % 2 AS odd"]])
    once = [{"select": ["key", "n", "ts"]}, {"deduplicate": {}}]
    bounds = f"ts2 >= ts - INTERVAL {rng.randrange(5)} SECONDS AND ts2 <= ts + INTERVAL {rng.randrange(1, 20)} SECONDS"
    kind = rng.choice(["inner", "left_outer", "right_outer", "left_semi"])
    lookup = {"join": {"with": "names", "using": ["key"], "type": rng.choice(["inner", "left_outer", "left_anti"])}}
    outer_window = {"aggregate": {"by": ["window(window, '30 seconds')"], "compute": ["count(v0) AS total"]}}
    return rng.choice(
        [
            ([aggregate(rng, window(rng), *keys)], ["append", "update", "complete"]),
            ([lookup, aggregate(rng, window(rng), *keys)], ["append", "update"]),
            ([aggregate(rng, *keys)], ["update", "complete"]),
            ([aggregate(rng, f"session_window(ts, '{rng.randint(2, 9)} seconds')", "key")], ["append", "complete"]),
            ([aggregate(rng, "window(ts, '10 seconds')", *keys), outer_window], ["append"]),
            (once, ["append", "update"]),
            ([*once, aggregate(rng, window(rng), *keys)], ["append"]),
            ([{"join": {"with": "others", "condition": f"key = key2 AND {bounds}", "type": kind}}], ["append"]),
        ]
    )


def lines(rng, batch):
    rows = [
        {"id": 20 * batch + number, "key": rng.choice("abc"), "n": rng.choice([None, *range(7)])}
        | {"ts": 1_680_000_000 + 20 * batch + rng.choice([rng.randrange(20)] * 4 + [-rng.randrange(60)])}
        for number in range(rng.randint(3, 14))
    ]
    return "".join(json.dumps(row) + "\n" for row in rows)


def random_case(rng):
    steps, modes = stateful(rng)
    sink = {
        "type": "console",
        "from": "result",
        "mode": rng.choice(modes),
        "format": "json",
        "batch_id_column": "_batch",
    }
    pipeline = {
        "sources": {"events": source(rng, "events")},
        "streams": {"result": {"from": "events", "steps": stateless(rng) + steps}},
        "sinks": {"out": sink},
    }
    files = {f"events/{batch}.json": lines(rng, batch) for batch in range(4)}
    if "others" in str(steps):
        pipeline["sources"]["second"] = source(rng, "second")
        pipeline["streams"]["others"] = {
            "from": "second",
            "steps": [{"select": ["id AS id2", "key AS key2", "ts AS ts2"]}],
        }
        files |= {f"second/{batch}.json": lines(rng, batch) for batch in range(rng.randint(2, 4))}
    if "names" in str(steps):
        pipeline["tables"] = {"names": {"type": "files", "path": "names", "format": "json", "schema": "key STRING"}}
        files["names/1.json"] = '{"key": "a"}\n{"key": "b"}\n{"key": "b"}\n'
    return {"about": "A random pipeline.", "pipeline": pipeline, "runs": [{"files": files}]}


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.sample), *range(1, 100)])
def test_random_pipeline(spark, tmp_path_factory, seed):
    case, folder = random_case(random.Random(seed)), tmp_path_factory.mktemp("spark")
    # Spark would copy a filter on a join's key to the other side, where it changes the watermark. weir does not.
    spark.conf.set("spark.sql.constraintPropagation.enabled", "key2" not in str(case["pipeline"]))
    try:
        record.record_pipeline(spark, case, folder)
    finally:
        spark.conf.unset("spark.sql.constraintPropagation.enabled")
    cases.save(folder / "case.yaml", case)
    print("The case is in", folder / "case.yaml")
    assert "refused" not in case
    conform.check_pipeline(WEIR, case, tmp_path_factory.mktemp("weir"))
