"""SQLite and PostgreSQL as lookup tables."""

import os
import shutil

import pytest
from harness import copy_pipeline, unordered, wait_until


def lookup(ws, database, **table):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "users", "using": "id"}}])
    spec["tables"] = {"users": database.address | ({} if "query" in table else {"table": "users"}) | table}
    ws.pipeline(spec)


def look_up(ws, daemon, number):
    count = len(ws.output())
    ws.write(f"in/{count}.json", [{"id": number}])
    daemon.wait_until(lambda: len(ws.output()) > count)
    return ws.output()[-1]


def fill(database):
    database.run("CREATE TABLE users (id BIGINT, name TEXT)", "INSERT INTO users VALUES (1, 'ada'), (2, NULL)")


def test_takes_its_columns_from_the_database(ws, database):
    database.run(
        "CREATE TABLE users (id INT, name VARCHAR(9), paid DECIMAL(6,2), ok BOOLEAN, day DATE, score REAL)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8192) "
        "INSERT INTO users SELECT i, 'u' || i, 1.25, true, '2026-03-01', 0.5 FROM n",
    )
    lookup(ws, database)
    ws.check()
    ws.write("in/1.json", [{"id": number} for number in range(9000)])
    ws.run()
    same = {"paid": 1.25, "ok": True, "day": "2026-03-01", "score": 0.5}
    assert ws.output() == [{"id": number, "name": f"u{number}"} | same for number in range(1, 8193)]


def test_the_types_of_postgres(ws, postgres):
    postgres.run(
        "CREATE TABLE users (id int, tags text[], doc jsonb, n numeric, at timestamptz, raw bytea, ip inet)",
        r"""INSERT INTO users VALUES (1, '{a,NULL}', '{"a": 1}', 1.0 / 4, '1900-01-01 00:00Z', '\x00ff', '10.0.0.1')""",
        f"ALTER DATABASE {postgres.name} SET datestyle = German",
        f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Kolkata'",
        f"ALTER DATABASE {postgres.name} SET bytea_output = escape",
    )
    lookup(ws, postgres)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    want = {"id": 1, "tags": ["a", None], "doc": '{"a": 1}', "n": 0.25, "at": "1900-01-01T00:00:00.000Z"}
    assert ws.output() == [want | {"raw": "AP8=", "ip": "10.0.0.1"}]


def test_reads_a_query(ws, database):
    fill(database)
    lookup(ws, database, query="SELECT id, upper(name) AS loud, id * 2 AS twice FROM users; -- all")
    ws.write("in/1.json", [{"id": 1}, {"id": 2}])
    ws.run()
    assert unordered(ws.output()) == [{"id": 1, "loud": "ADA", "twice": 2}, {"id": 2, "loud": None, "twice": 4}]


def test_each_batch_sees_the_latest_rows_and_columns(ws, database):
    fill(database)
    lookup(ws, database)
    daemon = ws.start()
    assert look_up(ws, daemon, 1) == {"id": 1, "name": "ada"}
    database.run("UPDATE users SET name = 'eve'")
    assert look_up(ws, daemon, 1) == {"id": 1, "name": "eve"}
    database.run("ALTER TABLE users ADD COLUMN age INT DEFAULT 7")
    assert look_up(ws, daemon, 1) == {"id": 1, "name": "eve", "age": 7}
    daemon.stop()


def test_postgres_is_not_asked_again_before_refresh(ws, postgres):
    fill(postgres)
    lookup(ws, postgres, refresh="1 hour")
    daemon = ws.start()
    assert look_up(ws, daemon, 1)["name"] == "ada"
    postgres.run("UPDATE users SET name = 'eve'")
    assert look_up(ws, daemon, 1)["name"] == "ada"
    daemon.stop()


def test_a_table_of_postgres_is_not_loaded_again_while_nothing_commits(ws, postgres):
    fill(postgres)
    lookup(ws, postgres, schema="id BIGINT, name STRING")
    daemon = ws.start()
    assert {look_up(ws, daemon, 1)["name"] for _ in range(10)} == {"ada"}
    daemon.stop()
    query = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'users'"
    wait_until(lambda: not postgres.rows("SELECT 1 FROM pg_stat_activity WHERE application_name = 'weir'"))
    assert wait_until(lambda: postgres.column(query)[0]) < 5  # Autovacuum commits too, now and then.


def test_a_view_of_postgres_is_loaded_for_each_batch(ws, postgres):
    postgres.run("CREATE VIEW users AS SELECT 1 AS id, clock_timestamp()::text AS at")
    lookup(ws, postgres)
    daemon = ws.start()
    assert look_up(ws, daemon, 1) != look_up(ws, daemon, 1)
    daemon.stop()


def test_batches_go_on_while_the_server_is_unreachable(ws, postgres):
    fill(postgres)
    lookup(ws, postgres)
    daemon = ws.start()
    look_up(ws, daemon, 1)
    postgres.crash()
    ws.write("in/later.json", [{"id": 2}])
    daemon.wait_for_log("table 'users': cannot connect to PostgreSQL")
    postgres.restart()
    daemon.wait_until(lambda: len(ws.output()) == 2)
    daemon.stop()


def test_sqlite_is_loaded_again_only_when_changed_or_replaced(ws, sqlite):
    fill(sqlite)
    lookup(ws, sqlite, query="SELECT id, name, hex(randomblob(16)) AS load FROM users")
    daemon = ws.start()
    assert look_up(ws, daemon, 1) == look_up(ws, daemon, 1)
    other = sqlite.another()
    other.run("CREATE TABLE users (id BIGINT, name TEXT)", "INSERT INTO users VALUES (1, 'bob')")
    other.path.replace(sqlite.path)
    assert look_up(ws, daemon, 1)["name"] == "bob"
    daemon.stop()


def fill_many(database, name, *first):
    database.run(
        *first,
        "CREATE TABLE users (id BIGINT, name TEXT)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) "
        f"INSERT INTO users SELECT i, '{name}' FROM n",
    )
    return database


@pytest.mark.parametrize("mode", ["DELETE", "WAL"])
def test_sqlite_is_loaded_again_after_a_rebuilt_file_is_copied_over_it(ws, sqlite, mode):
    lookup(ws, fill_many(sqlite, "ada", f"PRAGMA journal_mode = {mode}"))
    daemon = ws.start()
    assert look_up(ws, daemon, 1)["name"] == "ada"
    before = sqlite.path.stat()
    shutil.copyfile(fill_many(sqlite.another(), "bob", f"PRAGMA journal_mode = {mode}").path, sqlite.path)
    os.utime(sqlite.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert look_up(ws, daemon, 1)["name"] == "bob"
    daemon.stop()


@pytest.mark.parametrize("kept", [0, 8192, -4096, -10])
def test_a_sqlite_file_that_is_cut_short_is_not_joined_with(ws, sqlite, kept):
    lookup(ws, fill_many(sqlite, "ada"))
    daemon = ws.start()
    look_up(ws, daemon, 1)
    rebuilt = fill_many(sqlite.another(), "bob").path.read_bytes()
    sqlite.path.write_bytes(rebuilt[:kept])
    assert [look_up(ws, daemon, number)["name"] for number in (1, 9000)] == ["ada", "ada"]
    daemon.wait_for_log("table 'users'.*last good version")
    sqlite.path.write_bytes(rebuilt)
    assert look_up(ws, daemon, 9000)["name"] == "bob"
    daemon.stop()


def test_a_sqlite_file_that_is_overwritten_during_its_read_is_read_again(ws, sqlite):
    """The `call` step holds the read up after its first rows, and copies a rebuilt file into place."""
    rebuilt = fill_many(sqlite.another(), "bob")
    for database in (fill_many(sqlite, "ada"), rebuilt):
        database.run("INSERT INTO users SELECT id + 9000, name FROM users")
    script = f"read row; [ -e copied ] || cp {rebuilt.path} {sqlite.path}; touch copied; echo {{}}; sed -u s/.*/{{}}/"
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "called", "using": "id"}}, {"select": "name"}])
    spec["tables"] = {"users": sqlite.address | {"table": "users", "schema": "id BIGINT, name STRING"}}
    call = {"command": ["sh", "-c", script], "args": "id", "returns": "unused INT"}
    spec["streams"]["called"] = {"from": "users", "steps": [{"call": call}]}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}, {"id": 18000}])
    assert "overwritten while it was being read" in ws.run("--threads", 1).log
    assert ws.output() == [{"name": "bob"}] * 2


def test_a_read_that_fails_after_its_first_rows_leaves_the_last_good_version(ws, database):
    lookup(ws, fill_many(database, "1"), schema="id BIGINT, name INT")
    daemon = ws.start()
    look_up(ws, daemon, 1)
    database.run("UPDATE users SET name = CASE id WHEN 9000 THEN 'n/a' ELSE '2' END")
    assert [look_up(ws, daemon, number)["name"] for number in (1, 9000)] == [1, 1]
    daemon.wait_for_log("table 'users'.*'n/a'.*last good version")
    database.run("UPDATE users SET name = '2' WHERE id = 9000")
    daemon.wait_until(lambda: look_up(ws, daemon, 9000)["name"] == 2)
    daemon.stop()


@pytest.mark.parametrize(
    "table, status, words",
    [
        ({"table": "missing"}, 1, "missing"),
        ({"schema": "id BIGINT, nmae STRING"}, 1, "no such column; did you mean 'name'?"),
        ({"schema": "ID BIGINT, NAME INT"}, 1, "column 'name' wants INT, but the database has 'ada'"),
        ({"query": "SELECT 1; SELECT 2"}, 78, "query takes one SELECT"),
        ({"query": "SELECT 1", "table": "users"}, 78, "takes only one of 'table' and 'query'"),
    ],
)
def test_says_what_is_wrong(ws, database, table, status, words):
    fill(database)
    lookup(ws, database, **table)
    ws.write("in/1.json", [{"id": 1}])
    assert words in ws.run(status=status).log
    assert ws.output() == []


def test_a_missing_sqlite_file_is_not_created(ws, sqlite):
    lookup(ws, sqlite)
    assert f"cannot read {sqlite.path}" in ws.run(status=1).log
    assert not sqlite.path.exists()
