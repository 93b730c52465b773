"""Tables and sorts that are larger than memory_limit give what they give in memory."""

import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import copy_pipeline

SPILLS = "goes to a temporary file beside the checkpoint"
LIMITS = pytest.mark.parametrize("limit", ["1 GiB", "1 KiB"])


def parquet_table(ws, name, /, **columns):
    pq.write_table(pa.table(columns), ws / f"{name}.parquet", row_group_size=3000)
    os.utime(ws / f"{name}.parquet", (1e6, 1e6))
    return {"type": "files", "path": f"{name}.parquet", "format": "parquet"}


def partners_of(keys):
    partners = {}
    for number, key in enumerate(keys):
        partners.setdefault(key, []).append(number)
    return partners | {None: []}


@LIMITS
@pytest.mark.parametrize("kind", ["inner", "left_outer", "left_semi", "left_anti"])
@pytest.mark.parametrize("condition", [False, True])
def test_partners_come_in_the_order_of_the_table(ws, limit, kind, condition):
    """Key 0 has several batches of partners."""
    rng = random.Random(1)
    keys = [rng.choice([0, 0, None, rng.randrange(1, 500)]) for _ in range(20_000)]
    table = parquet_table(ws, "t", k=keys, n=range(len(keys)))
    on = "events.key = t.k" + " AND t.n >= events.least" * condition
    steps = [{"join": {"with": "t", "condition": on, "type": kind}}]
    ws.pipeline(copy_pipeline("key BIGINT, least BIGINT", steps, tables={"t": table}, memory_limit=limit))
    events = [{"key": rng.randrange(1, 600), "least": rng.randrange(20_000)} for _ in range(300)]
    for place, (key, least) in {0: (0, 9000), 100: (0, 20_000), 101: (0, 19_990), 200: (None, 0)}.items():
        events[place] = {"key": key, "least": least}
    ws.write("in/1.json", events)
    assert (SPILLS in ws.run().log) == (limit == "1 KiB")

    partners, expected = partners_of(keys), []
    for event in events:
        found = [n for n in partners.get(event["key"], []) if not condition or n >= event["least"]]
        if kind in ("left_semi", "left_anti"):
            found = [None] * (bool(found) == (kind == "left_semi"))
        elif kind == "left_outer":
            found = found or [None]
        expected += [(event["key"], event["least"], n) for n in found]
    assert [(row.get("key"), row["least"], row.get("n")) for row in ws.output()] == expected
    assert not list((ws / "state").glob("*spill*"))


@LIMITS
def test_a_condition_that_fails_on_the_last_partner_rejects_the_row_with_all_its_pairs(ws, limit):
    table = parquet_table(ws, "t", k=[1] * 10_000, n=range(10_000))
    steps = [{"join": {"with": "t", "condition": "key = k AND 1 / (n - bad) < 0", "type": "left_outer"}}]
    ws.pipeline(copy_pipeline("key BIGINT, bad BIGINT", steps, tables={"t": table}, memory_limit=limit))
    ws.write("in/1.json", [{"key": 1, "bad": 9999}, {"key": 1, "bad": 10_000}])
    ws.run()
    assert [(row["bad"], row["n"]) for row in ws.output()] == [(10_000, n) for n in range(10_000)]
    assert len(ws.rejects()) == 1


@LIMITS
def test_every_layout_of_value_comes_back(ws, limit):
    rows = [
        {"k": f"key {n}", "x": n / 2, "s": {"a": [n, None], "b": "b" * (n % 50)} if n % 3 else None}
        | {"list": [{"t": "é" * (40_000 if n == 7 else 1)}] * (n % 4), "map": {"m": n}, "d": n + 0.25}
        for n in range(5000)
    ]
    ws.write("t.json", rows)
    schema = "k STRING, x DOUBLE, s STRUCT<a: ARRAY<INT>, b: STRING>, list ARRAY<STRUCT<t: STRING>>, "
    table = {
        "type": "files",
        "path": "t.json",
        "format": "json",
        "schema": schema + "map MAP<STRING, INT>, d DECIMAL(30, 2)",
    }
    steps = [{"join": {"with": "t", "using": "k"}}]
    ws.pipeline(copy_pipeline("k STRING", steps, tables={"t": table}, memory_limit=limit))
    ws.write("in/1.json", [{"k": row["k"]} for row in reversed(rows)])
    ws.run()
    assert ws.output() == rows[::-1]


@LIMITS
def test_tables_that_are_combined(ws, limit):
    tables = {
        "a": parquet_table(ws, "a", id=range(5000), city=[n % 100 for n in range(5000)]),
        "b": parquet_table(ws, "b", id=range(5000, 6000), city=[7] * 1000),
        "cities": parquet_table(ws, "cities", city=range(100), name=[f"c{n}" for n in range(100)]),
    }
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "all", "using": "id"}}], tables=tables, memory_limit=limit)
    spec["streams"]["all"] = {"from": "a", "steps": [{"union": "b"}, {"join": {"with": "cities", "using": "city"}}]}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": id} for id in range(7000)])
    ws.run()
    assert [row["name"] for row in ws.output()] == [f"c{n % 100}" for n in range(5000)] + ["c7"] * 1000


def test_the_largest_table_goes_to_the_disk(ws):
    tables = {
        "large": parquet_table(ws, "large", id=range(3000), a=["x" * 1000] * 3000),
        "small": parquet_table(ws, "small", id=range(2000), b=["y" * 1000] * 2000),
    }
    steps = [{"join": {"with": name, "using": "id"}} for name in tables]
    ws.pipeline(copy_pipeline("id BIGINT", steps, tables=tables, memory_limit="8 MiB"))
    ws.write("in/1.json", [{"id": 1999}])
    log = ws.run().log
    assert log.count(SPILLS) == 1 and "table 'large' of step 'result.join.1' goes to" in log
    assert ws.output() == [{"id": 1999, "a": "x" * 1000, "b": "y" * 1000}]


def test_a_version_that_is_set_aside_makes_room_for_the_next_and_comes_back_if_that_fails(ws):
    def look_up():
        count = len(ws.output())
        ws.write(f"in/{count}.json", [{"id": 2999}])
        return daemon.wait_until(lambda: ws.output()[count:])[0]["word"][0]

    def version(letter, end=""):
        ws.write("t.json", "".join(f'{{"id": {id}, "word": "{letter * 1000}"}}\n' for id in range(3000)) + end)

    table = {"type": "files", "path": "t.json", "format": "json", "schema": "id BIGINT, word STRING"}
    steps = [{"join": {"with": "t", "using": "id"}}]
    ws.pipeline(copy_pipeline("id BIGINT", steps, tables={"t": table}, memory_limit="8 MiB"))
    version("a")
    daemon = ws.start()
    assert look_up() == "a"
    version("b", end='{"id": ')
    assert look_up() == "a"
    version("c")
    assert look_up() == "c"
    assert SPILLS not in daemon.stop().log


def test_a_table_that_the_disk_has_no_room_for_fails_by_name(ws):
    table = parquet_table(ws, "t", id=range(9000), word=["x" * 1000] * 9000)
    steps = [{"join": {"with": "t", "using": "id"}}]
    ws.pipeline(copy_pipeline("id BIGINT", steps, tables={"t": table}, memory_limit="1 MiB"))
    ws.write("in/1.json", [{"id": 1}])
    log = ws.run(under=["prlimit", f"--fsize={2 << 20}"], status=None).log
    assert "table 't' of step 'result.join.1' does not fit in memory_limit: cannot write" in log and not ws.output()
    ws.run()
    assert ws.output() == [{"id": 1, "word": "x" * 1000}]


def sorting(ws, schema, keys, limit):
    names = [field.split()[0] for field in schema.split(", ")]
    steps = [{"aggregate": {"by": names, "compute": ["count(*) AS n"]}}, {"sort": keys}, {"select": ["id"]}]
    spec = copy_pipeline(schema, steps, memory_limit=limit)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)


@pytest.mark.parametrize(
    ("type", "rising"),
    [
        ("BIGINT", [-(2**63), -(2**56), -257, -256, -2, -1, 0, 1, 255, 256, 2**56, 2**63 - 1]),
        ("DOUBLE", ["-Infinity", -1e300, -1.5, -1e-300, 0, 1e-300, 2.5, "Infinity", "NaN"]),
        ("DECIMAL(38,0)", [-(10**30), -(2**64), -1, 0, 2**63, 2**64, 10**30]),
        ("STRING", ["", "\0", "\0\0", "\0a", "\1", "a", "a\0", "a\0b", "a\1", "ab", "é"]),
        ("ARRAY<STRING>", [[], [None], [None, ""], [""], ["", None], ["", "a"], ["a"]]),
        ("STRUCT<a:STRING,b:INT>", [{}, {"b": -1}, {"a": ""}, {"a": "", "b": 2}, {"a": "a", "b": 1}]),
    ],
)
def test_the_order_of_values(new_workspace, type, rising):
    values = list(range(len(rising)))
    orders = {
        "": [-1, *values],
        "NULLS LAST": [*values, -1],
        "DESC": [*values[::-1], -1],
        "DESC NULLS FIRST": [-1, *values[::-1]],
    }
    for words, expected in orders.items():
        ws = new_workspace()
        sorting(ws, f"id INT, v {type}", [f"v {words}", "id DESC"], "1 GiB")
        ws.write("in/1.json", [{"id": id, "v": value} for id, value in enumerate([None, *rising], -1)])
        assert [row["id"] for row in ws.run().rows] == expected


def test_a_sort_that_spills(ws):
    rng = random.Random(2)
    rows = [{"id": id, "word": "w" * 300 + str(rng.randrange(50))} for id in range(40_000)]
    sorting(ws, "id INT, word STRING", ["word DESC", "id"], "1 MiB")
    ws.write("in/1.json", rows)
    assert [row["id"] for row in ws.run().rows] == [
        row["id"] for row in sorted(rows, key=lambda row: row["word"], reverse=True)
    ]


@pytest.mark.parametrize("other_reader", [False, True])
def test_the_top_rows(ws, other_reader):
    count = 60_000
    spec = copy_pipeline("id INT")
    spec["streams"] = {
        "sorted": {"sql": "SELECT id FROM events GROUP BY id ORDER BY id % 1000, id DESC"},
        "top": {"sql": "SELECT * FROM sorted LIMIT 70"},
    }
    names = ["top", "sorted"][: 1 + other_reader]
    console = {"type": "console", "format": "json", "mode": "complete"}
    spec["sinks"] = {name + "_out": console | {"from": name} for name in names}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": id} for id in range(count)])
    expected = sorted(range(count), key=lambda id: (id % 1000, -id))
    found = [row["id"] for row in ws.run().rows]
    if other_reader:
        assert sorted(found) == sorted(expected + expected[:70])
    else:
        assert found == expected[:70]
