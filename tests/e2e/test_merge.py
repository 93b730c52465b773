"""`merge` means one thing: the same cases, and the same model, on every target."""

import json
import random

import pytest
from harness import KILLED

SCHEMA = "id INT, seq BIGINT, op STRING, v STRING"
CDC = {"key": "id", "sequence_by": "seq", "delete_when": "op = 'd'", "except": "op"}


@pytest.fixture(params=["sqlite", "postgres"])
def target(request):
    return request.getfixturevalue(request.param)


def table_of(target):
    return sorted(target.rows("SELECT * FROM t"), key=repr)


def feed(ws, batches, names=("id", "seq", "op", "v")):
    for batch in batches:
        ws.write(f"in/{len(list((ws / 'in').iterdir()))}.json", [dict(zip(names, change)) for change in batch])


# The options, the batches of (id, seq, op, v), and the table afterwards.
CASES = {
    "the later row wins": (
        {"key": "id", "except": "seq, op"},
        [[(1, 9, "u", "a"), (1, 1, "u", "b"), (2, 1, "u", "c")], [(2, 0, "u", None), (3, 1, "u", "d")]],
        [(1, "b"), (2, None), (3, "d")],
    ),
    "the highest sequence wins": (
        CDC,
        [[(1, 5, "u", "a"), (1, 3, "u", "b"), (2, 5, "u", "c")], [(1, 4, "u", "d"), (2, 6, "u", "e")]],
        [(1, 5, "a"), (2, 6, "e")],
    ),
    "among equals the later wins": (
        CDC,
        [
            [(1, 5, "u", "a"), (1, 5, "u", "b"), (2, 5, "u", "c"), (3, 5, "u", "d"), (4, 5, "d")],
            [(2, 5, "u", "e"), (3, 5, "d"), (4, 5, "u", "f")],
        ],
        [(1, 5, "b"), (2, 5, "e"), (4, 5, "f")],
    ),
    "an older delete removes nothing": (CDC, [[(1, 5, "u", "a")], [(1, 4, "d"), (2, 4, "d")]], [(1, 5, "a")]),
    "an older update does not bring a row back": (
        CDC,
        [[(1, 1, "u", "a"), (2, 7, "d")], [(1, 5, "d")], [(1, 4, "u", "b"), (2, 6, "u", "c"), (3, 1, "u", "d")]],
        [(3, 1, "d")],
    ),
    "a newer update does": (CDC, [[(1, 5, "d")], [(1, 6, "u", "a")], [(1, 5, "d")]], [(1, 6, "a")]),
    "the highest delete is remembered": (CDC, [[(1, 9, "d")], [(1, 2, "d")], [(1, 5, "u", "a")]], []),
    "a delete is forgotten after keep_deletes": (
        CDC | {"keep_deletes": "0s"},
        [[(1, 5, "d")], [(1, 4, "u", "a")]],
        [(1, 4, "a")],
    ),
    "without a sequence, a deleted row comes back": (
        {"key": "id", "delete_when": "op = 'd'", "except": "seq, op"},
        [[(1, 9, "u", "a"), (2, 9, "u", "b")], [(1, 9, "d"), (2, 1, "d")], [(1, 1, "u", "c")]],
        [(1, "c")],
    ),
    "a null condition deletes nothing": (CDC, [[(1, 1, None, "a")]], [(1, 1, "a")]),
    "a sequence that the table leaves out still counts": (
        CDC | {"except": "op, seq"},
        [[(1, 5, "u", "a"), (2, 5, "u", "b"), (3, 5, "d")], [(1, 4, "u", "c"), (2, 4, "d"), (3, 4, "u", "d")]],
        [(1, "a"), (2, "b")],
    ),
    "a key of two columns, in which case counts": (
        {"key": "V, id", "except": "op"},
        [[(1, 1, "u", "a"), (1, 2, "u", "A"), (2, 3, "u", "a"), (2, 3, "u", "")], [(1, 4, "u", "a")]],
        [(1, 2, "A"), (1, 4, "a"), (2, 3, ""), (2, 3, "a")],
    ),
    "a table of keys alone": (
        {"key": "id", "delete_when": "op = 'd'", "except": "seq, op, v"},
        [[(1,), (2,)], [(1,), (2, 0, "d"), (3,)]],
        [(1,), (3,)],
    ),
    "a sequence of two columns, with text in the order of its bytes": (
        CDC | {"sequence_by": "seq, v"},
        [
            [(1, 1, "u", "a"), (2, 1, "u", "z"), (3, 1, "u", "z")],
            [(1, 1, "u", "B"), (2, 1, "u", "é"), (3, 2, "u", "a")],
        ],
        [(1, 1, "a"), (2, 1, "é"), (3, 2, "a")],
    ),
}


def test_by_default_no_time_makes_a_delete_forgotten(ws, sqlite):
    # Under `0s` the delete is stored as one whose time is up, which a pause of any length would also bring about.
    for merge, change in [(CDC | {"keep_deletes": "0s"}, (1, 5, "d")), (CDC, (1, 4, "u", "stale"))]:
        ws.pipeline(sqlite.pipeline(SCHEMA, merge=merge))
        feed(ws, [[change]])
        ws.run()
    assert table_of(sqlite) == []


@pytest.mark.parametrize("name", CASES)
def test_case(ws, target, name):
    merge, batches, want = CASES[name]
    ws.pipeline(target.pipeline(SCHEMA, merge=merge))
    feed(ws, batches)
    ws.run()
    assert (table_of(target), ws.rejects()) == (want, [])


@pytest.mark.parametrize(
    "kind, low, high",
    [
        ("DECIMAL(30,1)", "9.5", "10.5"),
        ("DECIMAL(15,2)", "9999999999999.98", "9999999999999.99"),
        ("TIMESTAMP", "2026-03-01T13:00:00+01:00", "2026-03-01T12:00:00.000001Z"),
        ("DATE", "1969-12-31", "1970-01-01"),
        ("DOUBLE", "Infinity", "NaN"),
    ],
)
def test_types_of_key_and_sequence(ws, target, kind, low, high):
    ws.pipeline(target.pipeline(f"id {kind}, seq {kind}, op STRING, v STRING", merge=CDC))
    feed(ws, [[(low, low, "u", "old"), (high, high, "u", "kept")], [(low, high, "u", "new"), (high, low, "u", "lost")]])
    ws.run()
    assert sorted(row[-1] for row in table_of(target)) == ["kept", "new"]


def test_changes_that_have_no_place_are_rejected(ws, target):
    ws.pipeline(target.pipeline(SCHEMA, merge=CDC | {"delete_when": "1 / length(op) < 1"}))
    feed(ws, [[(None, 1, "u"), (2, None, "u"), (3, 1, ""), (4, 1, "u", "a")], [(None, 1, "u")]])
    ws.run()
    assert table_of(target) == [(4, 1, "a")]
    found = sorted((row["batch_id"], row["origin"]["line"], row["reason"], row["message"]) for row in ws.rejects())
    assert [row[:3] for row in found] == [(0, 1, "sink"), (0, 2, "sink"), (0, 3, "error"), (1, 1, "sink")]
    assert "the merge key 'id' is null" in found[0][3] and "sequence_by 'seq' is null" in found[1][3]


def test_updates_of_an_aggregate(ws, target):
    steps = [{"aggregate": {"by": "id", "compute": "sum(seq) AS total"}}]
    ws.pipeline(target.pipeline(SCHEMA, steps, mode="update", merge={"key": "id"}))
    feed(ws, [[(1, 1), (2, 2), (1, 3)], [(2, 4), (3, 5)]])
    ws.run()
    assert table_of(target) == [(1, 4), (2, 6), (3, 5)]


def test_a_pending_batch_keeps_its_meaning_when_the_file_changes(ws, target):
    ws.pipeline(target.pipeline(SCHEMA, merge=CDC))
    feed(ws, [[(1, 5, "u", "a"), (1, 4, "u", "b"), (2, 1, "d")]])
    ws.run(crash_at="batch_committed", status=KILLED)
    ws.pipeline(target.pipeline(SCHEMA, merge={"key": "id", "except": "op"}))
    ws.run()
    assert table_of(target) == [(1, 5, "a")]


def model(batches, key_count, is_sequenced):
    """One change at a time. A key's last winner stays, even when it is a delete."""
    winners = {}
    for *key, seq, op, v in (change for batch in batches for change in batch):
        old = winners.get(tuple(key[:key_count]))
        if None not in key[:key_count] and (not is_sequenced or not old or seq >= old[-3]):
            winners[tuple(key[:key_count])] = (*key, seq, op, v)
    return [change for change in winners.values() if change[-2] != "d"]


@pytest.mark.parametrize("seed", range(6))
def test_random_changes_give_the_table_of_the_model(ws, target, seed):
    rng = random.Random(seed)
    key_count, is_sequenced, hides_sequence = 1 + seed % 2, seed % 3 != 0, seed % 3 == 2
    keys = [None, *rng.sample(range(-(2**31), 2**31), rng.choice([5, 60, 900]))]
    batches = [
        [
            (
                rng.choice(keys),
                rng.choice("abÄ"),
                rng.randrange(-20, 20) + 2 * number,
                rng.choice("uuud"),
                f"{number}.{i}",
            )
            for i in range(rng.choice([1, 10, 300, 5000]))
        ]
        for number in range(8)
    ]
    merge = {
        "key": ["id", "part"][:key_count],
        "delete_when": "op = 'd'",
        "except": ["op", "seq"][: 1 + hides_sequence],
    }
    merge |= {"sequence_by": "seq"} if is_sequenced else {}
    ws.pipeline(target.pipeline("id INT, part STRING, seq BIGINT, op STRING, v STRING", merge=merge))
    for done in (4, 8):
        feed(ws, batches[done - 4 : done], ("id", "part", "seq", "op", "v"))
        ws.run(crash_at=f"{rng.choice(['merge_remembered', 'sink_published'])}:{rng.randint(1, 2)}", status=KILLED)
        ws.run()
        want = [(*row[: 3 - hides_sequence], row[-1]) for row in model(batches[:done], key_count, is_sequenced)]
        assert table_of(target) == sorted(want, key=repr)
    assert len(ws.rejects()) == sum(change[0] is None for batch in batches for change in batch)


@pytest.mark.parametrize(
    "merge, words",
    [
        ({}, "key"),
        ({"key": []}, "key needs at least one item"),
        ({"key": "idd"}, "key names 'idd', but there is no such column; did you mean 'id'?"),
        ({"key": "id, ID"}, "key names 'id' twice"),
        ({"key": "id", "sequence_by": "r.a"}, "sequence_by takes columns, not expressions"),
        ({"key": "r"}, "key takes simple values, but 'r' is struct<a:int>"),
        ({"key": "id", "except": "id"}, "'id' is in the key, so it cannot be in except too"),
        ({"key": "id", "delete_when": "id"}, "delete_when"),
        ({"key": "id", "keep_deletes": "-1 day"}, "keep_deletes must be"),
    ],
)
def test_check_finds(ws, sqlite, merge, words):
    ws.pipeline(sqlite.pipeline("id INT, r STRUCT<a: INT>", merge=merge))
    assert words in ws.check(status=78).log


def test_complete_mode_has_nothing_to_merge(ws, sqlite):
    steps = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]
    ws.pipeline(sqlite.pipeline(steps=steps, mode="complete", merge={"key": "id"}))
    assert "there is nothing to merge" in ws.check(status=78).log


# What only a database has


def test_an_existing_table_with_constraints_and_more_columns(ws, database):
    database.run(
        "CREATE TABLE t (id INT, seq BIGINT, v TEXT NOT NULL CHECK (v <> 'bad'), note TEXT DEFAULT 'new')",
        "INSERT INTO t VALUES (1, NULL, 'a', 'mine'), (2, 5, 'b', 'mine'), (3, 5, 'c', 'mine'), (4, 5, 'd', 'mine')",
    )
    ws.pipeline(database.pipeline(SCHEMA, merge=CDC))
    feed(ws, [[(1, -1, "u", "e"), (2, 6, "u", "bad"), (3, 4, "u", "bad"), (4, 6, "d"), (5, 1, "u", "f"), (6, 1, "u")]])
    ws.run()
    assert table_of(database) == [(1, -1, "e", "mine"), (2, 5, "b", "mine"), (3, 5, "c", "mine"), (5, 1, "f", "new")]
    assert [(row["origin"]["line"], json.loads(row["record"])["id"]) for row in ws.rejects()] == [(2, 2), (6, 6)]


def test_a_batch_that_takes_several_rounds(ws, database):
    steps = [{"set": {"v": "repeat('x', 100000)"}}]
    ws.pipeline(database.pipeline(SCHEMA, steps, {"max_files_per_trigger": 9}, merge=CDC | {"keep_deletes": "0s"}))
    filler = [(number, 1, "u") for number in range(10, 360)]
    feed(ws, [[(1, 5, "d"), (2, 5, "u"), (3, 5, "u"), *filler], [(1, 4, "u"), (2, 4, "d"), (3, 6, "u")]])
    ws.run(crash_at="merge_remembered:2", status=KILLED)
    ws.run()
    assert database.rows("SELECT id, seq FROM t ORDER BY 1") == [(2, 5), (3, 6), *(row[:2] for row in filler)]
