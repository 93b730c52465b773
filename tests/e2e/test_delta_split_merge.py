"""A batch that is split into several rounds gives what it gives in one."""

import json
import random

import pyarrow as pa
import pytest
from delta_tables import query, write_batch
from deltalake import DeltaTable
from harness import KILLED, copy_pipeline
from test_merge_unchanged import SAME

SCHEMA = "region STRING, id INT, seq BIGINT, op STRING, a STRING, b STRING"
# With it, a batch takes several of a test build's rounds.
BALLAST = {"set": {"ballast": "repeat('x', 6000)"}}


def random_changes(rng, batch):
    for _ in range(2500):
        key = rng.randrange(200 * batch, 200 * batch + 900)
        values = {name: rng.choice([SAME, *"pqr"]) for name in "ab"}
        op = "d" if rng.random() < 0.2 else "u"
        yield {"region": "long " * (key % 8), "id": key, "seq": batch + rng.randrange(5), "op": op} | values


def outcome(ws, name):
    """The table, its feed, and the changes that it has refused."""
    feed = pa.table(DeltaTable(ws / name).load_cdf(starting_version=1).read_all())
    changes = feed.select(["_commit_version", "_change_type", "id", "a", "b"]).to_pylist()
    refused = [json.loads(row["record"]) for row in ws.rejects() if row["step"] == name]
    return (
        query(ws / name, "SELECT region, id, a, b FROM t ORDER BY id").to_pylist(),
        sorted(map(str, changes)),
        sorted(str((row["id"], row["a"], row["b"])) for row in refused),
    )


@pytest.mark.parametrize(
    "order",
    [{"sequence_by": "seq", "except": "op"}, {"sequence_by": "seq", "except": "op, seq"}, {"except": "op"}],
    ids=["sequence", "hidden sequence", "no sequence"],
)
def test_late_partial_and_refused_changes_through_a_crash(ws, order):
    spec = copy_pipeline(SCHEMA, [BALLAST], max_rejects=100_000)
    merge = {"key": "region, id", "delete_when": "op = 'd'"} | order
    sink = {"type": "delta", "merge": merge, "change_feed": True}
    spec["sinks"] = {
        name: sink | {"from": rows, "path": name} for name, rows in [("one", "events"), ("split", "result")]
    }
    ws.pipeline(spec)
    columns = [("region", pa.string()), ("id", pa.int32()), ("seq", pa.int64()), ("a", pa.string())]
    columns += [pa.field("b", pa.string(), False), ("ballast", pa.string())]
    for name in spec["sinks"]:
        DeltaTable.create(ws / name, pa.schema(columns), partition_by="a")
    rng = random.Random(3)
    for batch in range(3):
        write_batch(ws, list(random_changes(rng, batch)))
        ws.run(crash_at="merge_remembered:3", status=KILLED)
        ws.run()
    want = outcome(ws, "one")
    assert all(len(rows) > 100 for rows in want)
    assert len({row["id"] for row in want[0]}) == len(want[0])
    assert outcome(ws, "split") == want
