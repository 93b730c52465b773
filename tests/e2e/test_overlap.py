"""Kafka and database sinks publish a batch while the next is read. Each row still arrives, or is rejected, once."""

import json
import sys
from contextlib import closing

import pytest
from control import Fleet
from harness import KILLED, OVERLAP_POINT
from kafka_clusters import to_kafka

FILES, ROWS = 5, 2000
ALL = range(FILES * ROWS)
BAD = ALL[7::ROWS]  # The destination refuses one row of each batch, at the same place in it.
GOOD = [number for number in ALL if number not in BAD]
SCHEMA = "id BIGINT, pad STRING"
PAD = "x" * 300  # So that a batch has several pieces, and a spool file.
TABLE = f"CREATE TABLE t (id BIGINT CHECK (id % {ROWS} <> 7), pad TEXT)"


def write_input(ws, row=lambda number: {"id": number, "pad": PAD}):
    for file in range(FILES):
        ws.write(f"in/{file}.json", [row(number) for number in ALL[file * ROWS :][:ROWS]])


def run_through(ws, crashes):
    """Only a batch that overlaps the next reaches OVERLAP_POINT, so a kill there proves the overlap."""
    for point in crashes:
        ws.run("--threads", 3, crash_at=point, status=KILLED)
    ws.run("--threads", 3)


def rejected(ws):
    return sorted(json.loads(row["record"])["id"] for row in ws.rejects())


def crashes_at(*points):
    cases = [[], [f"{OVERLAP_POINT}:2"], *([f"{point}:2"] for point in points)]
    return pytest.mark.parametrize("crashes", cases, ids=lambda case: "".join(case) or "no crash")


@crashes_at("database_written", "database_committed")
def test_a_database_appends(ws, database, crashes):
    ws.pipeline(database.pipeline(SCHEMA))
    write_input(ws)
    run_through(ws, crashes)
    assert database.column() == list(ALL)


@crashes_at("database_written", "database_committed")
def test_a_database_merges(ws, database, crashes):
    """The third batch has the highest sequence and deletes some keys, which later batches must not bring back."""
    merge = {"key": "id", "sequence_by": "n", "delete_when": f"n = {FILES} AND id % 10 = 0", "except": "pad"}
    ws.pipeline(database.pipeline(f"{SCHEMA}, n BIGINT", merge=merge))
    write_input(ws, lambda at: {"id": at % ROWS, "pad": PAD, "n": FILES if at // ROWS == 2 else at // ROWS})
    run_through(ws, crashes)
    assert database.rows() == [(key, FILES) for key in range(ROWS) if key % 10]


@pytest.mark.parametrize("sink", [{}, {"merge": {"key": "id"}}], ids=["append", "merge"])
@pytest.mark.parametrize("crashes", [[], [OVERLAP_POINT], ["database_committed"]], ids=str)
def test_rows_that_a_database_refuses_reach_rejects(ws, database, sink, crashes):
    """The first batch's refusal comes while the second is read, and must not be cleared when that is published."""
    database.run(TABLE, "CREATE UNIQUE INDEX ids ON t (id)")
    ws.pipeline(database.pipeline(SCHEMA, **sink))
    write_input(ws)
    run_through(ws, crashes)
    assert (database.column(), rejected(ws)) == (GOOD, list(BAD))


def test_the_next_batch_is_staged_while_the_database_is_locked(ws, postgres):
    postgres.run("CREATE TABLE t (id BIGINT, pad TEXT)")
    ws.pipeline(postgres.pipeline(SCHEMA))
    write_input(ws)
    with closing(postgres.connect()) as holder, holder.transaction():
        holder.execute("LOCK TABLE t IN SHARE MODE")
        daemon = ws.start()
        daemon.wait_until(lambda: len(list(ws.path.glob("state/*.spool/*"))) == 2)
        assert postgres.column() == []
    daemon.wait_for_log(f"batch {FILES - 1}: ")
    daemon.stop()
    assert postgres.column() == list(ALL)


def test_a_table_over_the_sinks_database_sees_the_batch_before(ws, database):
    database.run("CREATE TABLE t (id BIGINT)")
    spec = database.pipeline(steps=[{"join": {"with": "written", "type": "left_anti", "using": ["id"]}}])
    ws.pipeline(spec | {"tables": {"written": database.address | {"table": "t", "schema": "id BIGINT"}}})
    write_input(ws, lambda number: {"id": number % ROWS})
    ws.run(crash_at=OVERLAP_POINT)
    assert database.column() == list(range(ROWS))


def test_so_does_a_table_that_reaches_it_through_a_link(ws, sqlite):
    sqlite.run("CREATE TABLE t (id BIGINT)")
    (ws.path / "link.db").symlink_to(ws.path / sqlite.address["path"])
    spec = sqlite.pipeline(steps=[{"join": {"with": "written", "type": "left_anti", "using": ["id"]}}])
    table = sqlite.address | {"path": "link.db", "table": "t", "schema": "id BIGINT"}
    ws.pipeline(spec | {"tables": {"written": table}})
    write_input(ws, lambda number: {"id": number % ROWS})
    ws.run(crash_at=OVERLAP_POINT)
    assert sqlite.column() == list(range(ROWS))


def lay_out_kafka(ws, address, schema=SCHEMA, **sink):
    spec = to_kafka(address, schema, **sink)
    spec["sources"]["events"]["max_files_per_trigger"] = 1
    ws.pipeline(spec)


@crashes_at("kafka_sent", "kafka_committed")
def test_kafka_gets_each_row_once_and_in_order(ws, broker, crashes):
    topic = broker.topic()
    lay_out_kafka(ws, broker.address, topic=topic)
    write_input(ws)
    run_through(ws, crashes)
    assert [row["id"] for row in broker.rows(topic)] == list(ALL)


@pytest.mark.parametrize("crashes", [[], [OVERLAP_POINT], ["kafka_committed"]], ids=str)
def test_kafka_finds_a_topics_limit_beside_the_next_batch(ws, broker, crashes):
    """With `topic_column`, only the brokers' refusal of the first batch shows the limit."""
    topic = broker.topic(config={"max.message.bytes": "100000"})
    lay_out_kafka(ws, broker.address, f"{SCHEMA}, place STRING", topic_column="place")
    write_input(ws, lambda number: {"id": number, "pad": PAD * (400 if number in BAD else 1), "place": topic})
    run_through(ws, crashes)
    assert ([row["id"] for row in broker.rows(topic)], rejected(ws)) == (GOOD, list(BAD))


def test_a_batch_that_fails_beside_a_retried_publish_keeps_its_own_error(ws, sqlite):
    sqlite.run("CREATE TABLE t (id BIGINT, pad TEXT)")
    ws.pipeline(sqlite.pipeline(SCHEMA) | {"on_error": "fail"})
    ws.write("in/0.json", [{"id": number} for number in range(ROWS)])
    ws.write("in/1.json", "{broken\n")
    with closing(sqlite.connect()) as holder:
        holder.execute("BEGIN IMMEDIATE")
        daemon = ws.spawn("run", "--available-now", "--state-dir", "state", "pipeline.yaml")
        daemon.wait_for_log("The batch is safe")
    _, after = daemon.wait(1).log.split("batch 0: ")
    assert "1.json line 1" in after and "locked" not in after, after
    assert sqlite.column() == list(range(ROWS))


def test_a_stuck_publish_shows_as_blocked_while_the_next_batch_is_still_being_read(ws, postgres):
    postgres.run("CREATE TABLE t (id BIGINT, pad TEXT, x INT)")
    answers_one_file = f"import sys\nfor n, _ in enumerate(sys.stdin):\n    if n < {ROWS}: print('{{}}', flush=True)"
    call = {"command": [sys.executable, "-c", answers_one_file], "returns": "x INT", "timeout": "1 hour"}
    ws.pipeline(postgres.pipeline(SCHEMA, steps=[{"call": call}]))
    for file in range(2):
        ws.write(f"backlog/{file}.json", [{"id": number} for number in range(ROWS)])
    daemon = ws.start()
    daemon.wait_for_log("ready: ")
    with closing(postgres.connect()) as holder:
        holder.execute("BEGIN")
        holder.execute("LOCK TABLE t")
        (ws.path / "backlog").rename(ws.path / "in")
        daemon.wait_until(lambda: Fleet(ws).status()["pipeline"]["status"] == "blocked")
        daemon.stop()
