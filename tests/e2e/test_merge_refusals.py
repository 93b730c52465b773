"""A change that the table refuses counts for nothing, so the table does not depend on where batches are cut."""

import json
import random

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from harness import KILLED
from test_merge import CDC, feed
from test_merge_unchanged import SAME
from test_sink_drift import Delta

SCHEMA = "id INT, seq BIGINT, op STRING, a STRING, b STRING"
NAMES = ("id", "seq", "op", "a", "b")
MERGES = {
    "sequence": CDC,
    "hidden sequence": CDC | {"except": "op, seq"},
    "no sequence": {name: value for name, value in CDC.items() if name != "sequence_by"},
}


def create(database):
    """It refuses the value 'bad', and any delete of a key that 7 divides."""
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, seq bigint, a text CHECK (a <> 'bad'), b text CHECK (b <> 'bad'))"
    )
    trigger = "CREATE TRIGGER keeps BEFORE DELETE ON t FOR EACH ROW WHEN (old.id % 7 = 0) "
    if database.address["type"] == "sqlite":
        database.run(trigger + "BEGIN SELECT raise(ABORT, 'kept'); END")
    else:
        function = "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'kept'; END$$"
        database.run(function, trigger + "EXECUTE FUNCTION keep()")


def rejected(ws):
    return sorted(tuple(json.loads(row["record"]).values()) for row in ws.rejects())


def test_the_next_newest_change_takes_the_place_of_a_refused_one(ws, database):
    create(database)
    ws.pipeline(database.pipeline(SCHEMA, merge=CDC) | {"max_rejects": 6})
    good = [(1, 1, "u", "a", "b"), (2, 2, "d"), (3, 3, "u", "new", SAME), (7, 2, "u", "a", "b")]
    bad = [(1, 2, "u", "bad"), (1, 3, "u", "bad"), (2, 3, "u", "bad"), (3, 2, "u", "a", "bad"), (7, 9, "d")]
    late = [(2, 1, "u", "stale"), (7, 3, "u", "late", "b")]
    feed(ws, [[(key, 1, "u", "old", "old") for key in (2, 3, 7)], good + bad, late], NAMES)
    ws.run()
    assert database.rows() == [(1, 1, "a", "b"), (3, 3, "new", "old"), (7, 3, "late", "b")]
    assert rejected(ws) == bad


def model(changes, is_sequenced):
    """One change at a time. Returns the table, and the changes that it refuses."""
    rows, newest, refused = {}, {}, []
    for change in changes:
        key, seq, op, *values = change
        if is_sequenced and seq < newest.get(key, seq):
            continue
        if "bad" in values or (op == "d" and key % 7 == 0):
            refused.append(change)
            continue
        newest[key] = seq
        stored = rows.pop(key, [None, None])
        if op != "d":
            rows[key] = [old if new == SAME else new for old, new in zip(stored, values)]
    return [(key, *rows[key]) for key in sorted(rows)], refused


def random_changes(rng, count, keys, is_partial):
    """Partial changes come in order, since a late one loses as a whole. The others have ties, and come late."""
    for number in range(count):
        seq = number if is_partial else number // 20 + rng.randrange(4)
        values = [rng.choice(["bad", None, *[f"{name}{number}"] * 3, *[SAME] * 4 * is_partial]) for name in "ab"]
        yield (rng.choice(keys), seq, *(("d", None, None) if rng.random() < 0.2 else ("u", *values)))


@pytest.mark.parametrize("is_partial", [False, True])
@pytest.mark.parametrize("name", MERGES)
def test_any_cuts_give_the_table_of_the_model(ws, database, name, is_partial):
    rng = random.Random(f"{name} {is_partial}")
    create(database)
    ws.pipeline(database.pipeline(SCHEMA, merge=MERGES[name]) | {"max_rejects": 1000})
    # The rows that cannot be deleted are there from the start.
    first = [(key, -1, "u", "first", "first") for key in (0, 7, 14)]
    changes = list(random_changes(rng, 150, range(20), is_partial))
    # Each way of cutting has keys of its own.
    everything = []
    for offset, cut_count in [(0, 0), (70, 2), (140, 12)]:
        moved = [(key + offset, *rest) for key, *rest in first + changes]
        cuts = [0, len(first), *sorted(rng.sample(range(len(first) + 1, len(moved)), cut_count)), len(moved)]
        feed(ws, [moved[start:end] for start, end in zip(cuts, cuts[1:])], NAMES)
        ws.run(crash_at=f"{rng.choice(['merge_remembered', 'database_refusals_kept'])}:2", status=KILLED)
        ws.run()
        everything += moved
    want, refused = model(everything, name != "no sequence")
    assert database.rows("SELECT id, a, b FROM t ORDER BY 1") == want
    found = [tuple(json.loads(row["record"]).values()) for row in ws.rejects()]
    assert found and all("bad" in change or change[2] == "d" and change[0] % 7 == 0 for change in found)
    assert all(found.count(change) <= everything.count(change) for change in found)
    assert not is_partial or set(found) <= set(refused)


@pytest.mark.parametrize("name", MERGES)
def test_refusals_in_a_batch_of_several_rounds(ws, database, name):
    """Both the winning changes and those of the key 1 are more than a round holds."""
    create(database)
    steps = [{"set": {"b": "CASE WHEN b = 'big' THEN repeat('x', 100000) ELSE b END"}}]
    ws.pipeline(database.pipeline(SCHEMA, steps, {"max_files_per_trigger": 9}, merge=MERGES[name]))
    hot = [(1, seq, "u", f"a{seq}", "big") for seq in range(350)]
    filler = [(key, 1, "u", "a", "big") for key in range(100, 450)]
    bad = [(1, 400, "u", "bad", "b"), (2, 2, "u", "bad", "b"), (3, 3, "u", "bad", "b")]
    files = [hot, [(1, 350, "u", "last", "b"), (2, 1, "u", "a", "b"), (3, 1, "u", "a", "b"), *bad[:2]], filler]
    feed(ws, [*files, [(3, 2, "u", "later", SAME), bad[2]]], NAMES)
    ws.run(crash_at="merge_remembered:2", status=KILLED)
    ws.run()
    assert database.rows("SELECT id, a, b FROM t WHERE id < 9 ORDER BY 1") == [
        (1, "last", "b"),
        (2, "a", "b"),
        (3, "later", "b"),
    ]
    assert rejected(ws) == bad


@pytest.mark.parametrize("name", ["sequence", "hidden sequence"])
@pytest.mark.parametrize("filler_count", [0, 100], ids=["one round", "several"])
def test_delta_remembers_a_delete_and_not_the_refused_change_after_it(ws, name, filler_count):
    table = Delta(ws)
    columns = [("id", pa.int32()), ("seq", pa.int64()), ("a", pa.string()), pa.field("b", pa.string(), False)]
    DeltaTable.create(table.path, pa.schema(columns))
    ws.pipeline(table.pipeline(SCHEMA, merge=MERGES[name]))
    bad = [(1, 4, "u", "a", SAME), (1, 5, "u", "a", SAME), (2, 5, "u", "a", SAME)]
    late = [(1, 2, "u", "stale", "b"), (2, 2, "u", "late", "b")]
    filler = [(key, 1, "u", "a", "b" * 50_000) for key in range(10, 10 + filler_count)]
    feed(ws, [[(1, 1, "u", "a", "b")], [(1, 3, "d"), *filler, *bad], late], NAMES)
    ws.run()
    assert table.rows("SELECT id, a FROM t WHERE id < 10") == [(2, "late")]
    assert [change[0] for change in rejected(ws)] == [1, 1, 2]


def test_a_refusal_leaves_deltas_feed_out_of_the_table(ws):
    """The delete before a refused change is tried again, and must not find its key in the feed's new files."""
    table = Delta(ws)
    columns = [("id", pa.int32()), ("seq", pa.int64()), ("a", pa.string()), pa.field("b", pa.string(), False)]
    DeltaTable.create(table.path, pa.schema(columns))
    ws.pipeline(table.pipeline(SCHEMA, merge=CDC, change_feed=True))
    first = [(1, 1, "u", "old", "b"), (2, 1, "u", "old", "b")]
    feed(ws, [first, [(1, 2, "d"), (1, 3, "u", "a", SAME), (2, 2, "u", "new", "b")]], NAMES)
    ws.run()
    assert table.rows("SELECT id, a FROM t") == [(2, "new")]
    changes = pa.table(DeltaTable(table.path).load_cdf(starting_version=2).read_all()).to_pylist()
    assert sorted((change["id"], change["_change_type"], change["a"]) for change in changes) == [
        (1, "delete", "old"),
        (2, "update_postimage", "new"),
        (2, "update_preimage", "old"),
    ]
