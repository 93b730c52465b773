"""The sqlite and postgres sinks: tables, types, the user's own SQL, and the rows that a database refuses."""

import json
import math
import re
import shutil
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest
from harness import KILLED

COUNT = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]


def ids(*numbers):
    return [{"id": number} for number in numbers]


def rejected_ids(ws):
    return sorted(json.loads(row["record"])["id"] for row in ws.rejects())


def test_creates_the_table_and_appends(ws, database):
    ws.pipeline(database.pipeline("id BIGINT, name STRING", batch_id_column="batch"))
    ws.write("in/1.json", [{"id": 1, "name": "a"}, {"id": 2}])
    assert 'creating the table "t"' in ws.run().log
    ws.write("in/2.json", ids(*range(3, 20000)))
    ws.run()
    ws.run()
    assert database.rows() == [(1, "a", 0), (2, None, 0), *((number, None, 1) for number in range(3, 20000))]
    assert database.rows("SELECT pipeline, sink, batch_id FROM _weir_marks") == [("pipeline", "out", 1)]


TYPES = (
    "b BOOLEAN, y TINYINT, n BIGINT, f FLOAT, d DOUBLE, price DECIMAL(9,2), wide DECIMAL(38,2), s STRING, raw BINARY, "
    "day DATE, ts TIMESTAMP, local TIMESTAMP_NTZ, tags ARRAY<STRING>, m MAP<STRING,INT>, r STRUCT<a: ARRAY<INT>>"
)
TEXT = "tab\t line\n\r \\. \\N '; DROP TABLE t; -- \" é 😀"
TAGS = ['a"b', None, "NULL", "{,}\\", ""]
WIDE = "123456789012345678901234567890123456.78"
VALUES = {
    "b": True,
    "y": -128,
    "n": -(2**63),
    "f": 1.5,
    "d": 0.1 + 0.2,
    "price": "1234567.89",
    "wide": WIDE,
    "s": TEXT,
    "raw": "AFz/",
    "day": "2026-03-01",
    "ts": "2026-03-01T12:00:00.000250+01:00",
    "local": "1969-12-31T23:59:59.5",
    "tags": TAGS,
    "m": {"k\t": 1},
    "r": {"a": [1, None]},
}


def write_every_type(ws, database):
    ws.pipeline(database.pipeline(TYPES) | {"time_zone": "America/St_Johns"})
    ws.write("in/1.json", [VALUES, {}, {"d": "NaN", "f": "-Infinity", "s": "", "raw": "", "tags": []}])
    ws.run()
    assert ws.rejects() == []


def test_types_in_postgres(ws, postgres):
    write_every_type(ws, postgres)
    full, nulls, odd = postgres.rows("SELECT * FROM t")
    assert full == (
        *(True, -128, -(2**63), 1.5, 0.1 + 0.2, Decimal("1234567.89"), Decimal(WIDE), TEXT, b"\0\\\xff"),
        *(date(2026, 3, 1), datetime(2026, 3, 1, 11, 0, 0, 250, timezone.utc)),
        *(datetime(1969, 12, 31, 23, 59, 59, 500000), TAGS, {"k\t": 1}, {"a": [1, None]}),
    )
    assert set(nulls) == {None}
    assert math.isnan(odd[4]) and (odd[3], odd[7], odd[8], odd[12]) == (-math.inf, "", b"", [])


def test_types_in_sqlite(ws, sqlite):
    write_every_type(ws, sqlite)
    full, nulls, odd = sqlite.rows("SELECT * FROM t")
    assert full[:12] == (
        *(1, -128, -(2**63), 1.5, 0.1 + 0.2, 1234567.89, WIDE, TEXT, b"\0\\\xff"),
        *("2026-03-01", "2026-03-01 11:00:00.00025", "1969-12-31 23:59:59.5"),
    )
    assert [json.loads(text) for text in full[12:]] == [TAGS, {"k\t": 1}, {"a": [1, None]}]
    assert set(nulls) == {None}
    assert (odd[3], odd[4], odd[7], odd[8], odd[12]) == (-math.inf, "NaN", "", b"", "[]")


def test_every_type_comes_back_from_a_lookup_table(ws, new_workspace, database):
    write_every_type(ws, database)
    back = new_workspace()
    spec = database.pipeline("k INT", [{"join": {"with": "stored", "condition": "k = y"}}, {"drop": "k"}])
    spec["tables"] = {"stored": database.address | {"table": "t", "schema": TYPES}}
    spec["sinks"] = {"out": {"type": "console", "from": "result", "format": "json"}}
    back.pipeline(spec)
    back.write("in/1.json", [{"k": -128}])
    spelled = {"price": 1234567.89, "wide": float(WIDE), "ts": "2026-03-01T11:00:00.000250Z"}
    result = back.run()
    assert result.rows == [VALUES | spelled | {"local": "1969-12-31T23:59:59.500"}]
    assert WIDE in result.stdout


def test_postgres_converts_to_the_types_of_an_existing_table(ws, postgres):
    postgres.run(
        "CREATE SCHEMA sales",
        "CREATE TABLE sales.t (serial bigserial, ID int, tag uuid, list jsonb, docs jsonb[], wait interval, far date)",
    )
    steps = [{"set": {"wait": "INTERVAL '1 02:00:00.5' DAY TO SECOND", "far": "date_add(DATE '9999-12-31', 1)"}}]
    schema = "Id BIGINT, tag STRING, list ARRAY<INT>, docs ARRAY<STRUCT<a: STRING>>"
    ws.pipeline(postgres.pipeline(schema, steps, table="sales.t"))
    good = {"Id": 1, "tag": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "list": [1], "docs": [{"a": '"'}]}
    ws.write("in/1.json", [good, {"Id": 2**40}, {"Id": 3, "tag": "nonsense"}, {"Id": 4, "tag": "a\x001"}])
    ws.run()
    assert postgres.rows("SELECT id, tag::text, list, docs, wait, far::text FROM sales.t") == [
        (*good.values(), timedelta(days=1, hours=2, seconds=0.5), "10000-01-01")
    ]
    messages = [row["message"] for row in ws.rejects()]
    assert "out of range for type integer, in column id (SQLSTATE 22003)" in messages[0]
    assert 'invalid input syntax for type uuid: "nonsense"' in messages[1]
    assert "0x00" in messages[2]
    assert postgres.column("SELECT count(*) FROM sales._weir_marks") == [1]


@pytest.mark.parametrize("merge", [{}, {"merge": {"key": "select", "sequence_by": '`a"b`'}}], ids=["append", "merge"])
def test_names_are_quoted(ws, database, merge):
    database.run("CREATE TABLE keep (id INT)")
    ws.pipeline(database.pipeline('`select` INT, `a"b` INT, `%s $1` INT', table='x"; DROP TABLE keep; --', **merge))
    ws.write("in/1.json", [{"select": 1, 'a"b': 2, "%s $1": 3}])
    ws.run()
    assert database.rows('SELECT "select", "a""b", "%s $1" FROM "x""; DROP TABLE keep; --"') == [(1, 2, 3)]
    assert database.rows("SELECT * FROM keep") == []


def test_complete_replaces_the_contents(ws, database):
    ws.pipeline(database.pipeline(steps=[*COUNT, {"filter": "n < 3"}], mode="complete"))
    for name, rows, want in [(1, ids(1, 2), [(1, 1), (2, 1)]), (2, ids(1, 1, 2), [(2, 2)]), (3, ids(2), [])]:
        ws.write(f"in/{name}.json", rows)
        ws.run()
        assert database.rows() == want


def test_a_column_that_the_table_lacks(ws, database):
    database.run("CREATE TABLE t (id BIGINT)")
    ws.pipeline(database.pipeline("id BIGINT, name STRING"))
    ws.write("in/1.json", [{"id": 1, "name": "a"}])
    log = ws.run(status=1).log
    assert "the table \"t\" has no column 'name'" in log and "merge_schema" in log and "ADD COLUMN" in log
    ws.pipeline(database.pipeline("id BIGINT, name STRING", merge_schema=True))
    ws.run()
    assert database.rows() == [(1, "a")]


def test_a_table_that_would_refuse_every_row_can_be_swapped_for_another(ws, database):
    database.run("CREATE TABLE t (id BIGINT, owner TEXT NOT NULL)")
    ws.pipeline(database.pipeline())
    ws.write("in/1.json", ids(1))
    assert "needs a value for 'owner'" in ws.run(status=1).log
    ws.pipeline(database.pipeline(table="other"))
    ws.run()
    assert database.rows("SELECT * FROM other") == [(1,)]
    ws.pipeline(database.pipeline(table="third"))
    assert "--sink out" in ws.run(status=78).log


# Refused rows


def test_rows_that_break_a_constraint_go_to_rejects(ws, database):
    database.run(
        "CREATE TABLE parents (id BIGINT PRIMARY KEY)",
        "INSERT INTO parents VALUES (1)",
        "CREATE TABLE t (id BIGINT PRIMARY KEY CHECK (id % 5000 <> 7), n INT NOT NULL, "
        "parent BIGINT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)",
    )
    ws.pipeline(database.pipeline("id BIGINT, n INT, parent BIGINT"))
    rows = [{"id": number, "n": 1} for number in range(11000)]
    rows += [{"id": 5, "n": 2}, {"id": -1}, {"id": -2, "n": 1, "parent": 9}, {"id": -3, "n": 1, "parent": 1}]
    ws.write("in/1.json", rows)
    log = ws.run().log
    assert database.rows("SELECT id, n FROM t ORDER BY 1") == [
        (-3, 1),
        *((i, 1) for i in range(11000) if i % 5000 != 7),
    ]
    rejects = ws.rejects()
    assert [row["origin"]["line"] for row in rejects] == [8, 5008, 10008, 11001, 11002, 11003]
    for row, word in zip(rejects, ["check"] * 3 + ["unique", "null", "foreign key"]):
        assert (row["reason"], row["step"], row["batch_id"], row["record_format"]) == ("sink", "out", 0, "json")
        assert json.loads(row["record"]) == rows[row["origin"]["line"] - 1]
        assert row["origin"]["source"] == "events" and word in row["message"].lower()
    assert "1.json line 8, at 'out'" in log
    assert ws.run("--log-format", "json").batches == []


def test_more_refused_rows_than_one_piece_holds(ws, sqlite):
    sqlite.run("CREATE TABLE t (id INT CHECK (id < 0))")
    ws.pipeline(sqlite.pipeline(steps=[{"select": "explode(array(id, -id)) AS id"}]))
    ws.write("in/1.json", ids(*range(1, 2501)))
    ws.run()
    assert rejected_ids(ws) == list(range(1, 2501)) and sqlite.column() == list(range(-2500, 0))


def test_a_refused_row_of_a_complete_result_is_rejected_once_for_each_batch(ws, database):
    database.run("CREATE TABLE t (id BIGINT, n BIGINT CHECK (n < 2))")
    ws.pipeline(database.pipeline(steps=COUNT, mode="complete"))
    ws.write("in/1.json", ids(1, 1, 2))
    ws.run()
    assert database.rows() == [(2, 1)]
    assert [(row["record"], row["record_format"], row["origin"]) for row in ws.rejects()] == [
        ('{"id":1,"n":2}', "row", None)
    ]


@pytest.mark.parametrize("crash_at", [None, "database_committed"])
def test_rows_refused_from_the_last_batch_of_a_flush(ws, sqlite, crash_at):
    sqlite.run("CREATE TABLE t (id BIGINT CHECK (id <> 2), n BIGINT)")
    steps = [{"aggregate": {"by": ["window(ts, '1 hour')", "id"], "compute": "count(*) AS n"}}, {"drop": "window"}]
    ws.pipeline(sqlite.pipeline("id BIGINT, ts TIMESTAMP", steps, {"watermark": {"column": "ts", "delay": "1 day"}}))
    ws.write("in/1.json", [{"id": 1, "ts": 100}, {"id": 2, "ts": 100}])
    if crash_at:
        ws.run("--flush", crash_at=crash_at, status=KILLED)
        ws.run("--flush", crash_at="batch_published", status=KILLED)
        assert (sqlite.rows(), ws.rejects()) == ([(1, 1)], [])
    ws.run("--flush")
    assert (sqlite.rows(), rejected_ids(ws)) == ([(1, 1)], [2])


def test_what_a_reader_of_rejects_refuses_goes_to_the_folder(ws, database):
    database.run(
        "CREATE TABLE t (id BIGINT CHECK (id = 1))", "CREATE TABLE bad (record TEXT CHECK (record LIKE '%2%'))"
    )
    spec = database.pipeline()
    spec["streams"] = {"records": {"from": "rejects", "steps": [{"select": "record"}]}}
    spec["sinks"]["bad"] = database.address | {"from": "records", "table": "bad"}
    ws.pipeline(spec)
    daemon = ws.start()
    ws.write("in/1.json", ids(1, 2, 3))
    (reject,) = daemon.wait_until(ws.rejects)
    daemon.stop()
    assert (reject["step"], json.loads(reject["record"])) == ("bad", {"record": '{"id": 3}'})
    assert (database.column(), database.column("SELECT * FROM bad")) == ([1], ['{"id": 2}'])


def test_a_constraint_that_rolls_back_stops_the_pipeline(ws, sqlite):
    sqlite.run("CREATE TABLE t (id INT UNIQUE ON CONFLICT ROLLBACK)")
    ws.pipeline(sqlite.pipeline())
    ws.write("in/1.json", ids(1, 1, 2))
    assert "rolled the whole transaction back" in ws.run(status=1).log
    assert sqlite.rows() == []
    sqlite.run("DROP TABLE t")
    ws.run()
    assert sqlite.column() == [1, 1, 2]


# The user's own SQL

TOTALS = """
    CREATE TABLE IF NOT EXISTS runs (batch BIGINT PRIMARY KEY, n BIGINT, note TEXT);  -- a comment; isn't split
    INSERT INTO runs SELECT :batch_id, count(*), ';:batch_id''' /* ; */ FROM batch;
    INSERT INTO t SELECT id FROM batch
"""


def test_sql_sees_each_batch_once_without_its_bad_rows(ws, database):
    database.run("CREATE TABLE t (id BIGINT PRIMARY KEY CHECK (id >= 0))")
    ws.pipeline(database.pipeline(sql=TOTALS))
    ws.write("in/1.json", ids(1, 2))
    ws.write("in/2.json", ids(-5, 3, 1, *range(10, 5000), 3, 4, 3, 4999))
    ws.write("in/3.json", ids(-6))
    ws.run()
    assert database.column() == [1, 2, 3, 4, *range(10, 5000)]
    assert database.rows("SELECT * FROM runs ORDER BY 1") == [(0, 2, ";:batch_id'"), (1, 4992, ";:batch_id'")]
    assert sorted((row["batch_id"], row["origin"]["line"]) for row in ws.rejects()) == [
        *((1, line) for line in (1, 3, 4994, 4996, 4997)),
        (2, 1),
    ]


def test_sql_may_defer_a_constraint_between_its_statements(ws, database):
    database.run(
        "CREATE TABLE parents (id BIGINT PRIMARY KEY)",
        "CREATE TABLE t (id BIGINT REFERENCES parents DEFERRABLE INITIALLY DEFERRED)",
    )
    sql = ["INSERT INTO t SELECT id FROM batch", "INSERT INTO parents SELECT id FROM batch WHERE id <> 2"]
    ws.pipeline(database.pipeline(sql=sql))
    ws.write("in/1.json", ids(1, 2, 3))
    ws.run()
    assert (database.column(), rejected_ids(ws)) == ([1, 3], [2])


@pytest.mark.parametrize(
    "broken, words",
    [("INSERT INTO missing SELECT 1", "missing"), ("INSERT INTO t VALUES (NULL)", "fails even without any row")],
)
def test_wrong_sql_stops_the_pipeline_until_it_is_corrected(ws, database, broken, words):
    database.run("CREATE TABLE t (id BIGINT NOT NULL)")
    good = "INSERT INTO t SELECT id FROM batch"
    path = ws.pipeline(database.pipeline(sql=[good, broken]))
    line = path.read_text().splitlines().index(f"    - {broken}") + 1
    ws.write("in/1.json", ids(1, 2))
    log = ws.run(status=1).log
    assert words in log and f"the statement on line {line}" in log and "The batch is safe" in log
    assert database.rows() == []
    ws.pipeline(database.pipeline("id BIGINT, added STRING", sql=good))
    ws.run()
    assert (database.column(), ws.rejects()) == ([1, 2], [])


def test_sql_with_the_quotes_of_postgres(ws, postgres):
    sql = r"""
        CREATE DOMAIN batch_id AS text; CREATE TABLE t (id bigint, a text, b text, c$d$ text);
        DO $body$ BEGIN INSERT INTO t (id) VALUES (0); END $body$; /* a /* nested ; */ comment */
        INSERT INTO t SELECT id + :batch_id, E'\';', $$;:batch_id$$, 'x'::batch_id FROM batch;;
    """
    ws.pipeline(postgres.pipeline(sql=sql))
    ws.write("in/1.json", ids(1))
    ws.run()
    assert postgres.rows() == [(0, None, None, None), (1, "';", ";:batch_id", "x")]


def test_sql_with_a_trigger_of_sqlite(ws, sqlite):
    sql = """
        CREATE TABLE t ([i;d] INT); CREATE TABLE `co;py` (id INT);
        CREATE TRIGGER copies AFTER INSERT ON t BEGIN INSERT INTO `co;py` VALUES (new.[i;d]); END;
        INSERT INTO t SELECT id FROM batch
    """
    ws.pipeline(sqlite.pipeline(sql=sql))
    ws.write("in/1.json", ids(1))
    ws.run()
    assert sqlite.rows("SELECT * FROM `co;py`") == [(1,)]


# Commit markers


def test_a_restored_checkpoint_or_database_stops_the_pipeline(ws, database):
    ws.pipeline(database.pipeline())
    ws.write("in/1.json", ids(1))
    ws.run()
    shutil.copytree(ws / "state", ws / "backup")
    ws.write("in/2.json", ids(2))
    ws.run()
    shutil.rmtree(ws / "state")
    shutil.copytree(ws / "backup", ws / "state")
    log = ws.run(status=1).log
    assert "holds output up to batch 1" in log and "last wrote batch 0" in log and "--sink out" in log
    assert database.column() == [1, 2]

    ws.weir("reset", "--state-dir", "state", "--yes", "pipeline.yaml", "--sink", "out")
    ws.run()
    assert database.column() == [1, 2, 2]
    database.run("DELETE FROM _weir_marks")
    name = re.escape(database.address.get("path", "")) or f"the database '{database.name}' at /.*:5432"
    assert re.search(f"{name} no longer has this sink's commit marker", ws.run(status=1).log)


@pytest.mark.parametrize("case", ["stopped", "crashed", "running", "reset", "complete"])
def test_a_table_that_is_gone_is_created_again(ws, database, case):
    ws.pipeline(database.pipeline(steps=COUNT, mode="complete") if case == "complete" else database.pipeline())
    ws.write("in/1.json", ids(1))
    if case == "running":
        daemon = ws.start()
        daemon.wait_for_log("batch 0: ")
    else:
        assert (
            "is gone" not in (ws.run(crash_at="sink_published", status=KILLED) if case == "crashed" else ws.run()).log
        )
    database.run("DROP TABLE t")
    if case == "reset":
        ws.weir("reset", "--state-dir", "state", "--yes", "pipeline.yaml", "--sink", "out")
    ws.write("in/2.json", ids(2))
    warning = 'the table "t" is gone from .* without the rows of earlier batches'
    if case == "running":
        daemon.wait_for_log(warning)
        daemon.wait_for_log("batch 1: ")
    else:
        assert len(re.findall(warning, ws.run().log)) == (case in ("stopped", "crashed"))
    assert database.column() == ([1, 2] if case == "complete" else [2])


def test_a_batch_whose_spool_is_gone_is_not_called_safe(ws, database):
    ws.pipeline(database.pipeline())
    ws.write("in/1.json", ids(*range(20000)))
    ws.run(crash_at="batch_committed", status=KILLED)
    (spooled,) = (ws / "state").glob("*.spool/*")
    spooled.unlink()
    log = ws.run(status=1).log
    assert "is gone. Restore it" in log and "--sink out" in log and "is safe" not in log


def test_two_sinks_share_a_database(ws, database):
    spec = database.pipeline()
    spec["sinks"]["again"] = spec["sinks"]["out"].copy()
    ws.pipeline(spec)
    ws.write("in/1.json", ids(1))
    ws.run()
    assert database.column() == [1, 1]


# What is wrong with the file


@pytest.mark.parametrize(
    "sink, words",
    [
        ({"table": None}, "needs one of 'table' and 'sql'"),
        ({"table": "t", "sql": "SELECT 1"}, "takes only one of 'table' and 'sql'"),
        ({"sql": "SELECT 1", "merge": {"key": "id"}}, "merge goes with 'table'"),
        ({"sql": "-- nothing"}, "sql needs at least one statement"),
        ({"sql": {"a": 1}}, "sql must be"),
        ({"sql": "SELECT 1; commit"}, "remove this commit statement"),
        ({"sql": "SELECT 'a"}, "this quote or comment is not closed"),
        ({"table": "a.b.c"}, "write NAME or SCHEMA.NAME"),
        ({"table": '"a'}, "is not a table's name"),
        ({"table": "t" * 64}, "cut this name off after 63 bytes"),
        ({"batch_id_column": "c" * 64}, "cut the name of the column"),
        ({"url": "jdbc:postgresql://me:hunter2@db.invalid/x"}, "leave out 'jdbc:'"),
        ({"url": "postgresql://me:hunter2%zz@db.invalid/x"}, "url must be like"),
        ({"mode": "update"}, "add `merge` or `sql`"),
    ],
)
def test_check_finds(ws, sqlite, sink, words):
    spec = sqlite.pipeline(steps=COUNT)
    options = {"type": "postgres", "url": "host=db.invalid", "from": "result", "mode": "complete"}
    options |= ({} if "sql" in sink else {"table": "t"}) | sink
    spec["sinks"]["out"] = {name: value for name, value in options.items() if value}
    ws.pipeline(spec)
    log = ws.check(status=78).log
    assert words in log and "hunter2" not in log


def test_postgres_logs_in_with_a_password_and_few_rights(ws, postgres):
    user = postgres.name
    postgres.run(f"CREATE USER {user} PASSWORD 'p@ss/w%rd'", "CREATE TABLE t (id bigint)")
    ws.write("in/1.json", ids(1))
    ws.pipeline(postgres.pipeline(url=postgres.url(user=user), password="hunter2"))
    log = ws.run(status=1).log
    assert "password authentication failed" in log and "check `url` and `password`" in log and "hunter2" not in log

    ws.pipeline(postgres.pipeline(url=postgres.url(user=user), password="p@ss/w%rd"))
    postgres.run("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    assert 'cannot create the table "_weir_marks": permission denied' in ws.run(status=1).log
    postgres.run(
        "CREATE TABLE _weir_marks (checkpoint_id text, sink text, pipeline text, batch_id bigint, token text, "
        "PRIMARY KEY (checkpoint_id, sink))",
        f"GRANT SELECT, INSERT, UPDATE ON _weir_marks TO {user}",
        f"GRANT INSERT ON t TO {user}",
    )
    ws.run()
    assert postgres.column() == [1]


@pytest.mark.parametrize(
    "path, words",
    [("pipeline.yaml", "file is not a database"), ("state/pipeline.db", "the pipeline's checkpoint"), ("in", "in: ")],
)
def test_sqlite_refuses_what_is_not_its_file(ws, sqlite, path, words):
    ws.pipeline(sqlite.pipeline(path=path))
    assert words in ws.run(status=1).log
