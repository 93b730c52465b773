"""A join with a table looks only at the rows in its range, and gives what a test of every pair would."""

import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest
from delta_samples import commit, data_file, field, metadata, protocol
from harness import copy_pipeline
from test_table_spill import LIMITS, SPILLS, parquet_table

SCHEMA = "id BIGINT, key BIGINT, x BIGINT"


def joining(ws, table, condition, kind="inner", schema=SCHEMA, **settings):
    steps = [{"join": {"with": "t", "condition": condition, "type": kind}}]
    steps += [{"select": ["id", "NULL AS n" if kind in ("left_semi", "left_anti") else "n"]}]
    ws.pipeline(copy_pipeline(schema, steps, tables={"t": table}, **settings))


def pairs(ws):
    return [(row["id"], row.get("n")) for row in ws.output()]


def at_most(*values):
    return None not in values and list(values) == sorted(values)


def plus(value, amount):
    return None if value is None else value + amount


CONDITIONS = {
    "x BETWEEN lo AND hi": lambda x, lo, hi: at_most(lo, x, hi),
    "hi > x AND lo < x": lambda x, lo, hi: at_most(plus(lo, 1), x, plus(hi, -1)),
    "x >= lo": lambda x, lo, hi: at_most(lo, x),
    "x <= hi": lambda x, lo, hi: at_most(x, hi),
    "x >= lo AND x < lo + 5": lambda x, lo, hi: at_most(lo, x, plus(lo, 4)),
    "lo BETWEEN x - 3 AND x + 1": lambda x, lo, hi: at_most(plus(x, -3), lo, plus(x, 1)),
    "x - lo BETWEEN 2 AND 6": lambda x, lo, hi: at_most(plus(lo, 2), x, plus(lo, 6)),
    "abs(x - hi) < 3 AND x >= lo": lambda x, lo, hi: at_most(plus(hi, -2), x, plus(hi, 2)) and at_most(lo, x),
    "x >= lo AND (hi IS NULL OR x <= hi)": lambda x, lo, hi: at_most(lo, x) and (hi is None or x <= hi),
    "(x <= hi OR x IS NULL) AND (lo <= x OR x IS NULL)": lambda x, lo, hi: x is None or at_most(lo, x, hi),
    "x <= lo OR x >= hi": lambda x, lo, hi: at_most(x, lo) or at_most(hi, x),
    "x BETWEEN lo AND coalesce(hi, unix_seconds(current_timestamp()))": lambda x, lo, hi: at_most(
        lo, x, 1000 if hi is None else hi
    ),
    "timestamp_seconds(x) >= timestamp_seconds(lo) AND "
    "timestamp_seconds(x) < timestamp_seconds(lo) + INTERVAL 1 MINUTE": lambda x, lo, hi: at_most(lo, x, plus(lo, 59)),
}


@LIMITS
@pytest.mark.parametrize(("seed", "condition"), list(enumerate(CONDITIONS)), ids=range(len(CONDITIONS)))
def test_every_form_of_range(ws, limit, seed, condition):
    rng = random.Random(seed)

    def maybe(value):
        return None if rng.random() < 0.1 else value

    kind, keyed = ["inner", "left_outer", "inner", "left_semi", "left_anti"][seed % 5], seed % 3 > 0
    starts = [rng.randrange(-100, 100) for _ in range(1000)]
    rows = [(maybe(rng.randrange(3)), maybe(lo), maybe(lo + rng.choice([-1, 0, 1, 3] * 20 + [150]))) for lo in starts]
    keys, lows, highs = zip(*rows, strict=True)
    table = parquet_table(ws, "t", k=keys, lo=lows, hi=highs, n=range(len(rows)))
    joining(ws, table, f"({condition})" + " AND key = k" * keyed, kind, memory_limit=limit)
    events = [{"id": id, "key": maybe(rng.randrange(4)), "x": maybe(rng.randrange(-130, 300))} for id in range(200)]
    ws.write("in/1.json", events)
    assert (SPILLS in ws.run().log) == (limit == "1 KiB")

    expected = []
    for event in events:
        found = [
            n
            for n, (k, lo, hi) in enumerate(rows)
            if (not keyed or (k is not None and k == event["key"])) and CONDITIONS[condition](event["x"], lo, hi)
        ]
        if kind in ("left_semi", "left_anti"):
            found = [None] * (bool(found) == (kind == "left_semi"))
        expected += [(event["id"], n) for n in found or [None] * (kind == "left_outer")]
    assert pairs(ws) == expected


@pytest.mark.parametrize(
    ("type", "rising"),
    [
        ("BIGINT", [-(2**63), -1, 0, 2**63 - 2, 2**63 - 1]),
        ("DOUBLE", [-math.inf, -2.5, -1e-300, 0.0, 1e-300, 3.0, math.inf, math.nan]),
        ("DECIMAL(38, 0)", [Decimal(n) for n in (-(10**37), -1, 0, 2**64, 10**37, 10**37 + 1)]),
        ("STRING", ["", "A", "a", "a long text 1", "a long text 2", "b", "é"]),
    ],
)
def test_every_layout_of_bound(ws, type, rising):
    spans = [(a, b) for a in range(len(rising)) for b in range(len(rising))]
    lows, highs = [rising[a] for a, _ in spans], [rising[b] for _, b in spans]
    table = parquet_table(ws, "t", lo=lows, hi=highs, n=range(len(spans)))
    joining(ws, table, f"CAST(x AS {type}) BETWEEN lo AND hi", schema="id BIGINT, x STRING")
    ws.write("in/1.json", [{"id": id, "x": "-0.0" if str(x) == "0.0" else str(x)} for id, x in enumerate(rising)])
    ws.run()
    assert pairs(ws) == [(id, n) for id in range(len(rising)) for n, (a, b) in enumerate(spans) if a <= id <= b]


@LIMITS
@pytest.mark.parametrize("condition", ["x BETWEEN lo AND hi", "x - lo BETWEEN 0 AND 9"])
def test_pairs_out_of_range_are_not_tested(ws, limit, condition):
    """The first conjunct would fail on any of them that is 1000 away."""
    lows = random.Random(1).sample(range(0, 20_000, 10), 2000)
    table = parquet_table(ws, "t", lo=lows, hi=[lo + 9 for lo in lows], n=[lo // 10 for lo in lows])
    joining(ws, table, f"1 / (1 - sign(abs(x - lo) DIV 1000)) > 0 AND {condition}", memory_limit=limit)
    ws.write("in/1.json", [{"id": x, "x": x} for x in range(0, 20_000, 197)])
    ws.run()
    assert pairs(ws) == [(x, x // 10) for x in range(0, 20_000, 197)]


@LIMITS
def test_a_bound_that_fails_rejects_the_rows_whose_test_reaches_it(ws, limit):
    table = parquet_table(ws, "t", k=[1, 2, 2], lo=[0, 0, 50], hi=["9", "9", "bad"], n=[0, 1, 2])
    condition = "key = k AND CAST(x AS INT) BETWEEN lo AND CAST(hi AS INT)"
    joining(ws, table, condition, "left_outer", "id BIGINT, key BIGINT, x STRING", memory_limit=limit)
    events = [(1, "5"), (1, "bad"), (3, "bad"), (2, "5"), (2, "60")]
    ws.write("in/1.json", [{"id": id, "key": key, "x": x} for id, (key, x) in enumerate(events)])
    ws.run()
    assert pairs(ws) == [(0, 0), (2, None), (3, 1)]
    assert len(ws.rejects()) == 2


def test_narrow_and_wide_ranges_come_in_the_order_of_the_table(ws):
    lows = random.Random(1).sample(range(30_000), 30_000)
    joining(ws, parquet_table(ws, "t", lo=lows, n=range(len(lows))), "lo <= x")
    bounds = [20_000, 3, 600, 6000]
    ws.write("in/1.json", [{"id": x, "x": x} for x in bounds])
    assert SPILLS not in ws.run().log
    assert pairs(ws) == [(x, n) for x in bounds for n, lo in enumerate(lows) if lo <= x]


@pytest.mark.parametrize("limit", ["1 GiB", "256 KiB"])
def test_the_ranges_of_a_delta_table_follow_its_commits(ws, limit):
    rng, live, expected, numbers = random.Random(2), [], [], iter(range(10**6))

    def add():
        lows = [rng.randrange(100) for _ in range(rng.choice([1, 200]))]
        rows = [{"k": rng.randrange(2), "lo": lo, "hi": lo + rng.randrange(3), "n": next(numbers)} for lo in lows]
        live.append((data_file(ws, pa.Table.from_pylist(rows), modificationTime=rng.randrange(5)), rows))
        return {"add": live[-1][0]}

    commit(ws, protocol(), metadata(*(field(name, "long") for name in ("k", "lo", "hi", "n"))), add())
    joining(ws, {"type": "delta", "path": "t"}, "key = k AND x BETWEEN lo AND hi", memory_limit=limit, trigger="10ms")
    daemon = ws.start("--log-format", "json", "--log-level", "debug")
    for batch in range(1, 30):
        removed = [live.pop(rng.randrange(len(live))) for _ in range(len(live) if batch == 9 else rng.randrange(2))]
        commit(ws, *({"remove": file} for file, _ in removed), *(add() for _ in range(rng.randrange(1, 3))))
        events = [{"id": x, "key": x % 2, "x": x} for x in rng.sample(range(110), 30)]
        ws.write(f"in/{batch}.json", events)
        daemon.wait_for_log('"batchId"', batch)
        live.sort(key=lambda item: (item[0]["modificationTime"], item[0]["path"]))
        rows = [row for _, rows in live for row in rows]
        expected += [
            (e["id"], r["n"]) for e in events for r in rows if r["k"] == e["key"] and r["lo"] <= e["x"] <= r["hi"]
        ]
    log = daemon.stop().log
    assert pairs(ws) == expected
    assert log.count(" whole, from") == 1 and (SPILLS in log) == (limit != "1 GiB")
