"""A merge into PostgreSQL beside other writers: no change is lost, doubled or rejected."""

import random
from contextlib import closing

import pytest

SCHEMA = "id INT, seq BIGINT, v STRING"
MERGE = {"key": "id", "sequence_by": "seq", "delete_when": "v = 'gone'"}
KEYS = pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["unique", "no index"])


def is_waiting(postgres):
    return postgres.rows("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'")


def merge_beside(ws, postgres, other, ending, changes):
    """Starts the merge, and ends what the other writer has begun once the merge waits for that."""
    ws.pipeline(postgres.pipeline(SCHEMA, merge=MERGE))
    ws.write("in/1.json", [dict(zip(("id", "seq", "v"), change)) for change in changes])
    run = ws.spawn("run", "--available-now", "--state-dir", "state", "pipeline.yaml")
    run.wait_until(lambda: is_waiting(postgres))
    other.execute(ending)
    run.wait()
    assert ws.rejects() == []


@KEYS
@pytest.mark.parametrize(
    "theirs, ours, want",
    [
        ("INSERT INTO t VALUES (2, 1, 'theirs')", (2, 5, "ours"), [(1, 1, "old"), (2, 5, "ours")]),
        ("INSERT INTO t VALUES (2, 9, 'theirs')", (2, 5, "ours"), [(1, 1, "old"), (2, 9, "theirs")]),
        ("DELETE FROM t; INSERT INTO t VALUES (1, 2, 'theirs')", (1, 5, "ours"), [(1, 5, "ours")]),
        ("DELETE FROM t", (1, 5, "ours"), [(1, 5, "ours")]),
        ("UPDATE t SET seq = 9", (1, 5, "gone"), [(1, 9, "old")]),
        ("UPDATE t SET seq = 2", (1, 5, "gone"), []),
    ],
)
def test_a_change_waits_for_another_writer_of_its_key(ws, postgres, key, theirs, ours, want):
    postgres.run(
        f"CREATE TABLE t (id int {key}, seq bigint, v text)",
        "INSERT INTO t VALUES (1, 1, 'old')",
        f"ALTER DATABASE {postgres.name} SET default_transaction_isolation = 'repeatable read'",
    )
    with closing(postgres.connect()) as other:
        other.execute(f"BEGIN; {theirs}")
        merge_beside(ws, postgres, other, "COMMIT", [ours])
    assert postgres.rows() == want


def test_a_row_that_arrives_between_the_update_and_the_insert(ws, postgres):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, seq bigint, v text)", "INSERT INTO t VALUES (1, 1), (4, 9)")
    with closing(postgres.connect()) as other:
        other.execute("BEGIN; UPDATE t SET v = 'theirs' WHERE id = 1")
        ending = "INSERT INTO t VALUES (2, 1, 'theirs'); COMMIT"
        merge_beside(ws, postgres, other, ending, [(number, 5, "ours") for number in (1, 2, 3, 4)])
    assert postgres.rows() == [(1, 5, "ours"), (2, 5, "ours"), (3, 5, "ours"), (4, 9, None)]


def test_a_writer_of_other_keys_is_not_waited_for(ws, postgres):
    postgres.run("CREATE TABLE t (id int PRIMARY KEY, seq bigint, v text)", "INSERT INTO t VALUES (1, 1), (2, 9)")
    ws.pipeline(postgres.pipeline(SCHEMA, merge=MERGE))
    ws.write("in/1.json", [{"id": number, "seq": 5} for number in (1, 2, 3)])
    with closing(postgres.connect()) as other:
        other.execute("BEGIN; INSERT INTO t VALUES (4, 1)")
        ws.run()
    assert postgres.rows("SELECT id, seq FROM t ORDER BY 1") == [(1, 5), (2, 9), (3, 5)]


@KEYS
def test_two_pipelines_on_one_table(new_workspace, postgres, key):
    postgres.run(f"CREATE TABLE t (id int {key}, seq bigint, v text)")
    rng, workspaces = random.Random(16), [new_workspace(), new_workspace()]
    for side, ws in enumerate(workspaces):
        ws.pipeline(postgres.pipeline(SCHEMA, merge=MERGE))
        for file in range(20):
            # Each file has new keys, and those of the file before it once more, in an order of its own.
            keys = rng.sample(range(max(file - 1, 0) * 100, (file + 1) * 100), 200 if file else 100)
            ws.write(f"in/{file}.json", [{"id": number, "seq": (number + side) % 2} for number in keys])
    with closing(postgres.connect()) as gate:
        gate.execute("BEGIN; LOCK TABLE t")
        runs = [ws.spawn("run", "--available-now", "--state-dir", "state", "pipeline.yaml") for ws in workspaces]
        runs[0].wait_until(lambda: len(is_waiting(postgres)) == 2)
    assert not any("deadlock" in run.wait().log for run in runs)
    assert postgres.rows("SELECT id, seq FROM t ORDER BY 1") == [(number, 1) for number in range(2000)]
    assert [ws.rejects() for ws in workspaces] == [[], []]
