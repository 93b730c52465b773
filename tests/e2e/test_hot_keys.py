"""Keys whose state outgrows their own entry and moves to pages, against plain models."""

import random
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from harness import PIPELINE, copy_pipeline, unordered

ORDERS = {"forward": sorted, "reverse": lambda items: sorted(items, reverse=True), "shuffled": list}
LIMITS = ["1 KiB", "1 GiB"]
BEFORE_CLOCKS_CHANGE = 1_774_746_000 - 100_000  # Paris goes to summer time 100,000 seconds later.
PARIS = ZoneInfo("Europe/Paris")


def by_the_clock(seconds):
    return seconds + (7200 if seconds >= BEFORE_CLOCKS_CHANGE + 100_000 else 3600)


def next_day_in_paris(seconds):
    return (datetime.fromtimestamp(seconds, PARIS) + timedelta(days=1)).timestamp()


# Each row has a time `ts`, and a number `n` and a date `day` that are made from it.
CONDITIONS = {
    "r.ts BETWEEN l.ts AND l.ts + INTERVAL 200 SECONDS": lambda a, b: 0 <= b - a <= 200,
    "l.ts - INTERVAL 300 SECONDS < r.ts AND r.ts - l.ts < INTERVAL -100 SECONDS": lambda a, b: (
        b > a - 300 and by_the_clock(b) - by_the_clock(a) < -100
    ),
    "r.ts - l.ts BETWEEN INTERVAL 3600 SECONDS AND INTERVAL 3900 SECONDS": (
        lambda a, b: 3600 <= by_the_clock(b) - by_the_clock(a) <= 3900
    ),
    "abs(unix_timestamp(l.ts) - unix_timestamp(r.ts)) <= 100": lambda a, b: abs(b - a) <= 100,
    "CAST(r.ts AS BIGINT) - 100 <= CAST(l.ts AS BIGINT) AND unix_millis(l.ts) <= unix_millis(r.ts)": (
        lambda a, b: 0 <= b - a <= 100
    ),
    "r.n BETWEEN l.n - 100 AND l.n + 100.5 AND l.id % 2 = 0": lambda a, b: abs(b - a) <= 100,
    "r.ts BETWEEN l.ts + INTERVAL 1 DAY AND l.ts + INTERVAL 1 DAY + INTERVAL 100 SECONDS": (
        lambda a, b: 0 <= b - next_day_in_paris(a) <= 100
    ),
    "r.ts BETWEEN timestampadd(MINUTE, -2, l.ts) AND timestampadd(SECOND, 100, l.ts)": lambda a, b: (
        -120 <= b - a <= 100
    ),
    "r.ts BETWEEN timestampadd(DAY, 1, l.ts) AND timestampadd(DAY, 1, l.ts + INTERVAL 100 SECONDS)": (
        lambda a, b: next_day_in_paris(a) <= b <= next_day_in_paris(a + 100)
    ),
    "timestampdiff(MINUTE, l.ts, r.ts) BETWEEN 61 AND 63": lambda a, b: (
        61 <= (by_the_clock(b) - by_the_clock(a)) // 60 <= 63
    ),
    "timestampdiff(HOUR, l.ts, r.ts) = 0 AND l.id % 2 = 0": lambda a, b: abs(by_the_clock(b) - by_the_clock(a)) < 3600,
    "r.n > l.n + 190000": lambda a, b: b > a + 190_000,
    "datediff(r.day, l.day) BETWEEN 1 AND 2": lambda a, b: 1 <= b // 100 - a // 100 <= 2,
    "r.n % 5000 + l.n % 5000 = 100": lambda a, b: b % 5000 + a % 5000 == 100,
}


def join_pipeline(condition, kind="inner", watermark=None, **top_level):
    source = {"type": "files", "format": "json", "schema": "id INT, k INT, n INT, day DATE, ts TIMESTAMP, pad STRING"}
    source |= {"watermark": {"column": "ts", "delay": watermark}} if watermark else {}
    other = "NULL" if kind == "left semi" else "r.id"
    sql = f"SELECT l.id, {other} + 0 AS other, length(l.pad) AS pad FROM l {kind} JOIN r ON l.k = r.k AND {condition}"
    return top_level | {
        "sources": {name: source | {"path": name} for name in "lr"},
        "streams": {"pairs": {"sql": sql}},
        "sinks": {"out": {"type": "files", "from": "pairs", "path": "out", "format": "json"}},
    }


def timed_rows(times, first_id=0):
    day = datetime(1970, 1, 1)
    return [
        {
            "id": first_id + at,
            "k": 1,
            "n": time,
            "day": f"{day + timedelta(time // 100 % 10**6):%F}",
            "ts": time,
            "pad": "",
        }
        for at, time in enumerate(times)
    ]


def run_in_parts(ws, rng, spec, inputs, parts=3):
    for part in range(parts):
        ws.pipeline(spec | {"memory_limit": rng.choice(LIMITS)})
        for name, rows in inputs.items():
            ws.write(f"{name}/{part}.json", rows[part * len(rows) // parts : (part + 1) * len(rows) // parts])
        ws.run("--threads", rng.randint(1, 4), *(["--flush"] if part == parts - 1 else []))


def pairs_of(ws):
    return sorted(
        (row["id"], -1 if row["other"] is None else row["other"]) for row in ws.output() if row["id"] is not None
    )


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_join_finds_every_pair_within_its_range(ws, condition):
    rng = random.Random(condition)
    order = ORDERS[rng.choice(list(ORDERS))]
    left, right = (
        timed_rows(order(BEFORE_CLOCKS_CHANGE + 100 * rng.randrange(2000) for _ in range(1200))) for _ in "lr"
    )
    run_in_parts(ws, rng, join_pipeline(condition, time_zone="Europe/Paris"), {"l": left, "r": right})
    matches = CONDITIONS[condition]
    left = [row for row in left if "id % 2" not in condition or row["id"] % 2 == 0]
    want = [(a["id"], b["id"]) for a in left for b in right if matches(a["ts"], b["ts"])]
    assert want and pairs_of(ws) == want


FAILS_FAR_APART = "1 / IF(abs(l.n - r.n) > 1000, 0, 1) > 0"


@pytest.mark.parametrize(
    "condition",
    [
        "r.ts BETWEEN l.ts AND timestampadd(SECOND, 20, l.ts)",
        "timestampdiff(SECOND, l.ts, r.ts) BETWEEN 0 AND 20",
        "timestampdiff(MINUTE, l.ts + INTERVAL 10 SECONDS, r.ts) = 0 AND r.n % 10000 - l.n % 10000 IN (0, 10, 20)",
    ],
)
def test_no_pair_far_outside_the_range_is_tested(ws, condition):
    ws.pipeline(join_pipeline(f"{FAILS_FAR_APART} AND {condition}"))
    for name in "lr":
        ws.write(f"{name}/1.json", timed_rows(range(10**9, 10**9 + 5000, 10)))
    ws.run()
    assert pairs_of(ws) == [(a, b) for a in range(500) for b in range(a, min(a + 3, 500))]


@pytest.mark.parametrize(("kind", "second_reader"), [("inner", False), ("inner", True), ("left_outer", False)])
def test_a_filter_after_an_inner_join_gives_it_a_range(ws, kind, second_reader):
    spec = join_pipeline("true", watermark="1 day")
    near = "r.ts BETWEEN l.ts - INTERVAL 1 DAY AND l.ts + INTERVAL 1 DAY"
    is_narrowed = kind == "inner" and not second_reader
    join = {
        "with": "r",
        "type": kind,
        "condition": f"l.k = r.k AND {near} AND {FAILS_FAR_APART if is_narrowed else 1 == 1}",
    }
    steps = [{"select": "l.id, r.id AS other, r.ts - l.ts AS gap"}, {"filter": "other IS NULL OR other > 0"}]
    steps += [{"filter": "gap BETWEEN INTERVAL 0 SECONDS AND INTERVAL 10 SECONDS"}, {"drop": "gap"}]
    spec["streams"] = {
        "all": {"from": "l", "steps": [{"join": join}, steps[0]]},
        "pairs": {"from": "all", "steps": steps[1:]},
    }
    if second_reader:
        spec["streams"]["ids"] = {"from": "all", "steps": [{"select": "id"}]}
        spec["sinks"]["all"] = {"type": "files", "from": "ids", "path": "all", "format": "json"}
    ws.pipeline(spec)
    for name in "lr":
        ws.write(f"{name}/1.json", timed_rows(range(10**9, 10**9 + 3000, 10)))
    ws.run("--flush")
    assert pairs_of(ws) == [(a, b) for a in range(300) for b in range(max(a, 1), min(a + 2, 300))]
    assert not second_reader or len(ws.output("all")) == 300 * 300


@pytest.mark.parametrize("limit", LIMITS)
def test_stored_rows_are_put_in_the_order_of_an_edited_range(ws, limit):
    """The condition fails on rows that are far apart in the column of the part's filter."""
    rng, stored, want = random.Random(1), {"l": [], "r": []}, []
    near = "r.ts >= l.ts - INTERVAL 10 DAYS"
    far = "abs(IF(greatest(l.id, r.id) DIV 1000 % 2 = 0, l.n - r.n, unix_seconds(l.ts) - unix_seconds(r.ts))) > 99"
    join = {"with": "r", "condition": f"l.k = r.k AND {near} AND 1 / IF({far}, 0, 1) > 0"}
    for part, column in enumerate(["n", "ts", "n", "ts"]):
        width = {"n": "20", "ts": "INTERVAL 20 SECONDS"}[column]
        steps = [{"join": join}, {"filter": f"r.{column} BETWEEN l.{column} AND l.{column} + {width}"}]
        spec = join_pipeline("true", watermark="1 day", memory_limit=limit)
        spec["streams"] = {"pairs": {"from": "l", "steps": [*steps, {"select": "l.id, r.id AS other"}]}}
        ws.pipeline(spec)
        for name, rows in stored.items():
            new = timed_rows([10**9 + rng.randrange(20_000) for _ in range(500)], 1000 * part)
            rows += [row | {"n": rng.randrange(20_000)} for row in new]
            ws.write(f"{name}/{part}.json", rows[-500:])
        ws.run(*["--flush"] * (part == 3))
        pairs = ((a, b) for a in stored["l"] for b in stored["r"] if 0 <= b[column] - a[column] <= 20)
        want += [(a["id"], b["id"]) for a, b in pairs if max(a["id"], b["id"]) // 1000 == part]
    assert len(want) > 3000 and pairs_of(ws) == sorted(want) and not ws.rejects()
    state = ws.weir("inspect", "--state-dir=state", PIPELINE, "--step=pairs.join.1").rows
    assert sorted((row["side"], row["left"]["id"]) for row in state) == [("l", row["id"]) for row in stored["l"]]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", ["full outer", "left semi"])
def test_unmatched_rows_leave_their_pages_once(ws, kind, order):
    rng = random.Random(kind + order)
    left, right = (timed_rows(ORDERS[order](1_700_000_000 + rng.randrange(9000) for _ in range(3000))) for _ in "lr")
    for row in rng.sample(left, 30):
        row["pad"] = "x" * 5000
    delay = "20 seconds" if order == "forward" else "1 day"
    spec = join_pipeline("r.ts BETWEEN l.ts AND l.ts + INTERVAL 2 SECONDS", kind, delay)
    run_in_parts(ws, rng, spec, {"l": left, "r": right})

    at = {}
    for row in right:
        at.setdefault(row["ts"], []).append(row["id"])
    partners = {row["id"]: [other for step in range(3) for other in at.get(row["ts"] + step, [])] for row in left}
    if kind == "left semi":
        assert pairs_of(ws) == [(id, -1) for id, others in partners.items() if others]
    else:
        assert pairs_of(ws) == sorted((id, other) for id, others in partners.items() for other in others or [-1])
        alone = set(range(3000)) - {other for others in partners.values() for other in others}
        assert sorted(row["other"] for row in ws.output() if row["id"] is None) == sorted(alone)
    assert ws.weir("inspect", "--state-dir=state", PIPELINE, "--step=pairs.join.1").rows == []


@pytest.mark.parametrize("limit", LIMITS)
def test_a_row_with_many_partners_is_in_all_its_pairs_or_in_none(ws, limit):
    ws.pipeline(join_pipeline("100 / (l.n - r.n) <> 0", memory_limit=limit, max_rejects="100%"))
    ws.write("l/1.json", timed_rows(range(10**9, 10**9 + 20_000)))
    ws.write("r/1.json", timed_rows([10**9 + 19_999, 10**9 + 30_000, 10**9]))
    ws.run()
    assert pairs_of(ws) == [(id, 1) for id in range(20_000)]
    assert [row["reason"] for row in ws.rejects()] == ["error"] * 2
    state = ws.weir("inspect", "--state-dir=state", PIPELINE, "--step=pairs.join.1").rows
    assert sorted(row["left"]["id"] for row in state if row["side"] == "l") == list(range(20_000))


def sessions_of(rows):
    found = []
    for row in sorted(rows, key=lambda row: row["ts"]):
        if not found or row["ts"] > found[-1]["ends"]:
            found.append({"opens": row["ts"], "ends": 0, "ids": []})
        found[-1]["ends"] = max(found[-1]["ends"], row["ts"] + row["gap"])
        found[-1]["ids"].append(row["id"])
    return [session | {"ids": sorted(session["ids"]), "n": len(session["ids"])} for session in found]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("collects", [False, True])
def test_the_sessions_of_one_key_merge_across_pages(ws, order, collects):
    rng = random.Random(f"{order} {collects}")
    times = ORDERS[order](1_700_000_000 + rng.randrange(100_000) for _ in range(12_000))
    rows = [{"id": id, "k": 1, "ts": ts, "gap": rng.choice([3] * 999 + [3000])} for id, ts in enumerate(times)]
    compute = ["count(*) AS n", *["sort_array(collect_list(id)) AS ids"] * collects]
    steps = [
        {"aggregate": {"by": ["k", "session_window(ts, gap || ' seconds') AS w"], "compute": compute}},
        {"select": ["unix_seconds(w.start) AS opens", "unix_seconds(w.end) AS ends", "n", *["ids"] * collects]},
    ]
    watermark = {"watermark": {"column": "ts", "delay": "10 seconds" if order == "forward" else "2 days"}}
    run_in_parts(ws, rng, copy_pipeline("id INT, k INT, ts TIMESTAMP, gap INT", steps, watermark), {"in": rows})
    want = [{name: value for name, value in row.items() if collects or name != "ids"} for row in sessions_of(rows)]
    assert len(want) > 3000 and unordered(ws.output()) == unordered(want)


@pytest.mark.parametrize("limit", LIMITS)
def test_one_long_gap_joins_the_sessions_of_many_pages(ws, limit):
    rows = [{"id": id, "k": 1, "ts": 10**9 + 10 * id, "gap": 3} for id in range(20_000)]
    compute = ["count(*) AS n", "first(id) AS id", "size(collect_set(id)) AS ids"]
    steps = [{"aggregate": {"by": ["k", "session_window(ts, gap || ' seconds')"], "compute": compute}}]
    watermark = {"watermark": {"column": "ts", "delay": "30 days"}}
    schema = "id INT, k INT, ts TIMESTAMP, gap INT"
    ws.pipeline(copy_pipeline(schema, [*steps, {"select": "n, id, ids"}], watermark, memory_limit=limit))
    ws.write("in/1.json", [*rows, {"id": -1, "k": 1, "ts": 10**9 + 15, "gap": 199_970}])
    ws.run("--flush")
    alone = [{"n": 1, "id": id, "ids": 1} for id in (0, 1, 19_999)]
    assert unordered(ws.output()) == unordered([*alone, {"n": 19_998, "id": -1, "ids": 19_998}])
