"""`weir check` compares a sqlite sink's columns with those of its table, and writes nothing."""

from contextlib import closing

import pytest
from databases import Sqlite

SCHEMA = "id BIGINT, day DATE"


@pytest.mark.parametrize(
    "table, sink, words",
    [
        ("(ID INT, day TEXT, note TEXT)", {}, None),
        ("(id INT)", {}, "has no column 'day'"),
        ("(id INT)", {"merge_schema": True}, None),
        ("(id INT)", {"merge": {"key": "id", "except": "day"}}, None),
        ("(id INT)", {"sql": "INSERT INTO t SELECT id FROM batch"}, None),
        ("(id INT)", {"table": "missing"}, None),
        ("(id INT, day TEXT, owner TEXT NOT NULL)", {}, "needs a value for 'owner'"),
        ("(id INT, day TEXT, n INTEGER PRIMARY KEY NOT NULL)", {}, None),
        ("(id INT, day INT) STRICT", {}, "would refuse every date"),
    ],
)
def test_check_agrees_with_a_run(ws, sqlite, table, sink, words):
    sqlite.run(f"CREATE TABLE t {table}")
    ws.pipeline(sqlite.pipeline(SCHEMA, **sink))
    ws.write("in/1.json", [{"id": 1, "day": "2026-03-01"}])
    assert (words or "") in ws.check(status=78 if words else 0).log
    assert (words or "") in ws.run(status=1 if words else 0).log
    assert ws.rejects() == []


def test_check_leaves_no_file_behind_and_sees_what_is_only_in_the_log(ws):
    (ws / "a b?#%41").mkdir()
    sqlite = Sqlite(ws / "a b?#%41/data.db")
    ws.pipeline(sqlite.pipeline(SCHEMA))
    ws.check()
    assert not sqlite.path.exists()
    sqlite.run("PRAGMA journal_mode = WAL", "CREATE TABLE t (id INT)")
    assert "has no column 'day'" in ws.check(status=78).log
    assert list(sqlite.path.parent.iterdir()) == [sqlite.path]
    with closing(sqlite.connect()) as writer:
        writer.execute("ALTER TABLE t ADD COLUMN day TEXT")
        ws.check()
