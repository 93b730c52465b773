"""max_rejects tells one stray file from a wrong schema, and counts the rows that sinks refuse."""

import sqlite3
from contextlib import closing

import pytest
from harness import copy_pipeline

STRAY = "".join(f"{number},x\n" for number in range(2000))


def ids(*bounds):
    return [{"id": number} for number in range(*bounds)]


@pytest.mark.parametrize("limit", [{}, {"max_files_per_trigger": 1}], ids=["one batch", "a batch each"])
@pytest.mark.parametrize("order", ["bg", "gb", "gbgbg"])
def test_a_wholly_bad_file_blocks_no_other(ws, limit, order):
    ws.pipeline(copy_pipeline(source=limit))
    for number, kind in enumerate(order):
        ws.write(f"in/{number}", STRAY if kind == "b" else ids(10))
    assert "sent rows to" in ws.run().log
    assert len(ws.output()) == 10 * order.count("g")
    assert len(ws.rejects()) == 2000 * order.count("b")


@pytest.mark.parametrize("limit", [{}, {"max_files_per_trigger": 1}], ids=["one batch", "a batch each"])
def test_a_wrong_schema_still_stops_early(ws, limit):
    ws.pipeline(copy_pipeline(source=limit))
    for number in range(5):
        ws.write(f"in/{number}", STRAY)
    for _ in range(2):
        assert "more than max_rejects allows" in ws.run(status=1).log
        assert len(ws.rejects()) == (2000 if limit else 0)


def test_a_bad_file_that_is_alone_waits_for_a_good_one(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/1", STRAY)
    assert "it goes to rejects once a good one is there too" in ws.run(status=1).log
    daemon = ws.start()
    daemon.wait_for_log("more than max_rejects allows")
    ws.write("in/2", ids(10))
    daemon.wait_until(ws.output)
    daemon.stop()
    assert (len(ws.output()), len(ws.rejects())) == (10, 2000)


def test_a_count_allows_no_bad_file(ws):
    ws.pipeline(copy_pipeline(max_rejects=100))
    ws.write("in/1", STRAY)
    ws.write("in/2", ids(10))
    ws.run(status=1)
    assert ws.output() == []


def test_rows_that_a_sink_cannot_encode_count(ws):
    sink = {"type": "sqlite", "from": "events", "path": "out.db", "table": "t", "merge": {"key": ["key"]}}
    ws.pipeline(copy_pipeline("id BIGINT, key BIGINT") | {"sinks": {"out": sink}})
    ws.write("in/1", ids(1500))
    assert "sink 'out' refuses 1500 of its 1500 rows of batch 0" in ws.run(status=1).log
    assert ws.rejects() == []


@pytest.mark.parametrize(("limit", "refused"), [({}, 1500), ({"max_rejects": 5}, 6)])
def test_rows_that_a_destination_refuses_count_and_are_kept(ws, limit, refused):
    def sql(statement):
        with closing(sqlite3.connect(ws / "out.db")) as database, database:
            return database.execute(statement).fetchall()

    sql("CREATE TABLE t (id INTEGER)")
    sql(f"CREATE TRIGGER wrong BEFORE INSERT ON t WHEN new.id < {refused} BEGIN SELECT RAISE(ABORT, 'no'); END")
    sink = {"type": "sqlite", "from": "events", "path": "out.db", "table": "t"}
    ws.pipeline(copy_pipeline(**limit) | {"sinks": {"out": sink}})
    ws.write("in/1", ids(2000))
    for _ in range(2):
        assert "of the 2000 rows of batch 0, which is more than max_rejects allows" in ws.run(status=1).log
    sql("DROP TRIGGER wrong")
    ws.run()
    assert sql("SELECT count(*), count(DISTINCT id) FROM t") == [(2000, 2000)]
    assert ws.rejects() == []
