"""deduplicate, LIMIT and joins of streams, with far more state than memory_limit."""

import duckdb
import pyarrow.parquet as pq
import pytest
from resident import LIMIT, on_1_and_16_threads, run_within_limit

WIDE = [f"c{number}" for number in range(300)]
NEAR = "b.ts BETWEEN a.ts AND a.ts + INTERVAL 1 SECOND"
FANNED = "(SELECT ts, k, i * 500 + j AS id, repeat('x', 200) || j AS pad FROM (SELECT ts, k, i, explode(sequence(0, 499)) AS j FROM (SELECT ts, k, explode(sequence(0, 999)) AS i FROM events)))"


def events(rows, key="i", pad="''", more="", seconds="10 * i"):
    return (
        f"SELECT i AS id, {key} AS k, {pad} AS pad, to_timestamp(1e9 + {seconds}) AS ts {more} FROM range({rows}) t(i)"
    )


def pairs(condition=NEAR, kind="JOIN", right="events", value="length(a.pad) + length(b.pad)"):
    return {"sql": f"SELECT {value} AS n FROM events a {kind} {right} b ON a.k = b.k AND {condition}"}


def distinct(source="events"):
    return {"from": source, "steps": [{"deduplicate": {}}, {"select": "1 AS n"}]}


LARGE, LONG = "repeat(md5(i::TEXT), 32768)", "repeat(md5(i::TEXT), 8)"
# A step's state takes rows of up to an eighth of the limit, which is 4 MiB.
LARGEST_BYTES = 32 * 131_000
LARGEST = "repeat(md5(i::TEXT), 131000)"
EVERY_OTHER_TOO_LARGE = "repeat(md5(i::TEXT), IF(i % 2 = 0, 1, 220000))"
COLUMNS = "".join(f", i + {at} AS {name}" for at, name in enumerate(WIDE))
# The input, the stream, and the count and the sum of its column `n`.
CASES = {
    "distinct wide rows": (events(40_000, more=COLUMNS), distinct(), (40_000, 40_000)),
    "distinct large rows": (events(300, pad=LARGE), distinct(), (300, 300)),
    "distinct rows, the largest": (events(30, pad=LARGEST), distinct(), (30, 30)),
    "distinct rows, some too large": (events(30, pad=EVERY_OTHER_TOO_LARGE), distinct(), (15, 15)),
    "distinct rows from one": (events(1), distinct("fanned"), (500_000, 500_000)),
    "the first rows from one": (events(1), {"sql": "SELECT length(pad) AS n FROM fanned LIMIT 5"}, (5, 1005)),
    "a join of many keys": (events(250_000, pad=LONG), pairs(), (250_000, 250_000 * 512)),
    "a join of one key, backwards": (events(250_000, 1, LONG, seconds="-10 * i"), pairs(), (250_000, 250_000 * 512)),
    "a join of large rows": (events(160, "i % 40", LARGE), pairs(), (160, 160 * 2**21)),
    "a join of the largest rows": (events(20, pad=LARGEST), pairs(), (20, 40 * LARGEST_BYTES)),
    "a join of the largest rows of one key": (events(20, 1, LARGEST), pairs(), (20, 40 * LARGEST_BYTES)),
    "a join on the largest keys": (events(30, LARGEST), pairs(), (30, 0)),
    "a join of rows, some too large": (events(20, 1, EVERY_OTHER_TOO_LARGE), pairs(), (10, 10 * 64)),
    "a join on keys, some too large": (events(20, EVERY_OTHER_TOO_LARGE), pairs(), (10, 0)),
    "a join of wide rows": (
        events(20_000, 1, more=COLUMNS),
        pairs(value=" + ".join(f"a.{name} - b.{name}" for name in WIDE[:150])),
        (20_000, 0),
    ),
    "one row with many partners": (
        events(1),
        pairs("b.id >= a.id", right="fanned", value="length(b.pad) DIV 200"),
        (500_000, 500_000),
    ),
    "many rows that never match": (
        events(400_000, 1, LONG),
        pairs(f"{NEAR} AND b.id > a.id", "LEFT JOIN", value="length(a.pad)"),
        (400_000, 400_000 * 256),
    ),
    "a few partners for each of many keys": (
        events(60_000, "i % 900", LONG),
        pairs("true", right="(SELECT k, repeat(pad, 3) AS pad FROM events WHERE id < 7200)"),
        (480_000, 480_000 * 1024),
    ),
    "each row with each": (events(700, 1, LONG), pairs("a.id + b.id >= 0"), (490_000, 490_000 * 512)),
}


@on_1_and_16_threads
@pytest.mark.parametrize("case", CASES)
def test_state_spills(ws, case, threads):
    rows, stream, want = CASES[case]
    source = {"type": "files", "path": "in", "format": "parquet", "watermark": {"column": "ts", "delay": "1000 days"}}
    fanned = {"fanned": {"sql": f"SELECT * FROM {FANNED}"}} if "fanned" in str(stream) else {}
    ws.pipeline(
        {
            "memory_limit": LIMIT,
            "max_rejects": "100%",
            "sources": {"events": source},
            "streams": fanned | {"result": stream},
            "sinks": {"out": {"type": "files", "from": "result", "path": "out", "format": "json"}},
        }
    )
    pq.write_table(
        duckdb.sql(rows).to_arrow_table(),
        ws / "draft",
        compression="zstd",
        write_batch_size=1 if "large" in case else 1024,
        use_dictionary=False,
    )
    ws.write("in/1.parquet", (ws / "draft").read_bytes())
    run_within_limit(ws, threads, "--flush")
    assert duckdb.sql(f"SELECT count(*), sum(n) FROM '{ws / 'out'}/part-*.json'").fetchall() == [want]
    reasons = [row["message"] for row in ws.rejects()]
    assert all("in the step's state, and memory_limit (32 MiB) allows 4 MiB for one row" in text for text in reasons)
    assert bool(reasons) == ("too large" in case)


@pytest.mark.parametrize(
    "step",
    [
        {"deduplicate": {"by": "pad"}},
        {"aggregate": {"by": ["id", "window(ts, '1 minute')"], "compute": "length(max(pad)) AS n"}},
        {"join": {"with": "ids", "using": "id"}},
    ],
    ids=lambda step: next(iter(step)),
)
def test_a_large_row_that_could_not_be_replayed_stops_the_pipeline(ws, step):
    source = {"type": "files", "path": "in", "format": "json", "schema": "id INT, ts TIMESTAMP, pad STRING"}
    spec = {
        "sources": {"events": source | {"watermark": {"column": "ts", "delay": "1 day"}}},
        "streams": {
            "ids": {"from": "events", "steps": [{"select": "id"}]},
            "result": {"from": "events", "steps": [{"deduplicate": {"by": "id"}}, step]},
        },
        "sinks": {"out": {"type": "files", "from": "result", "path": "out", "format": "json"}},
    }
    ws.pipeline(spec | {"memory_limit": LIMIT})
    ws.write("in/1.json", [{"id": id, "ts": 10**9, "pad": "x" * size} for id, size in enumerate([1, 5 << 20, 2])])
    log = ws.run("--flush", status=1).log
    assert f"step 'result.{next(iter(step))}." in log and "a row would take 5.0 MiB in the step's state" in log
    ws.pipeline(spec | {"memory_limit": "64 MiB"})
    ws.run("--flush")
    assert sorted(row["id"] for row in ws.output()) == [0, 1, 2] and not ws.rejects()
