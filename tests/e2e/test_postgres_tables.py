"""PostgreSQL tables that are more than plain: views, rules, policies and publications, and times in another zone."""

import json
import re
from datetime import datetime, timezone

import pytest
from harness import copy_pipeline

ROWS = [{"id": 1}, {"id": -2}, {"id": 3}]
COUNT = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]


def rejected_ids(ws):
    return [json.loads(row["record"])["id"] for row in ws.rejects()]


def as_new_user(postgres, rights):
    """Returns the options that log in as a user with these rights on `t`."""
    user = postgres.name
    postgres.run(
        f"CREATE USER {user} PASSWORD 'sesame'",
        f"GRANT {rights} ON t TO {user}",
        f"GRANT ALL ON SCHEMA public TO {user}",
    )
    return {"url": postgres.url(user=user), "password": "sesame"}


@pytest.mark.parametrize("merge", [{}, {"merge": {"key": "id"}}], ids=["append", "merge"])
@pytest.mark.parametrize(
    "detour",
    [
        "CREATE VIEW t AS SELECT id FROM kept",
        "CREATE TABLE t (id bigint); CREATE RULE r AS ON INSERT TO t DO INSTEAD INSERT INTO kept VALUES (NEW.id)",
    ],
    ids=["view", "rule"],
)
def test_rows_go_where_an_insert_puts_them(ws, postgres, detour, merge):
    postgres.run("CREATE TABLE kept (id bigint CHECK (id > 0))", detour)
    ws.pipeline(postgres.pipeline(**merge))
    ws.write("in/1.json", ROWS)
    ws.write("in/2.json", [{"id": 4}])
    ws.run()
    assert (postgres.column("SELECT id FROM kept ORDER BY 1"), rejected_ids(ws)) == ([1, 3, 4], [-2])


def test_a_policy_checks_rows_and_a_missing_one_stops_the_pipeline(ws, postgres):
    postgres.run("CREATE TABLE t (id bigint)", "ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    ws.pipeline(postgres.pipeline(**as_new_user(postgres, "INSERT")))
    ws.write("in/1.json", ROWS)
    assert "no policy lets this user INSERT" in ws.run(status=1).log
    postgres.run(f"CREATE POLICY p ON t FOR INSERT TO {postgres.name} WITH CHECK (id > 0)")
    ws.run()
    assert (postgres.column(), rejected_ids(ws)) == ([1, 3], [-2])


def test_a_merge_without_a_policy_for_its_changes_does_not_drop_them(ws, postgres):
    postgres.run(
        "CREATE TABLE t (id bigint PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (2, 'old')",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY a ON t FOR INSERT WITH CHECK (true); CREATE POLICY r ON t FOR SELECT USING (true)",
    )
    merge = {"key": "id", "delete_when": "v IS NULL"}
    ws.pipeline(postgres.pipeline("id BIGINT, v STRING", merge=merge, **as_new_user(postgres, "ALL")))
    ws.write("in/1.json", [{"id": 1, "v": "new"}, {"id": 2}])
    for command in ("UPDATE", "DELETE"):
        assert f"no policy lets this user {command}" in ws.run(status=1).log
        postgres.run(f"CREATE POLICY may_{command} ON t FOR {command} USING (true)")
    ws.run()
    assert (postgres.rows(), ws.rejects()) == ([(1, "new")], [])


def test_the_advice_for_the_table_of_marks_can_be_followed(ws, postgres):
    postgres.run("CREATE TABLE t (id bigint)")
    ws.pipeline(postgres.pipeline(**as_new_user(postgres, "INSERT")))
    postgres.run(f"REVOKE CREATE ON SCHEMA public FROM PUBLIC, {postgres.name}")
    ws.write("in/1.json", ROWS)
    create = re.search("Grant .* SELECT, INSERT and UPDATE on it.* run: (.*)", ws.run(status=1).log)[1]
    postgres.run(create, f"GRANT SELECT, INSERT, UPDATE ON _weir_marks TO {postgres.name}")
    ws.run()
    assert postgres.column() == [-2, 1, 3]


def test_a_complete_result_in_a_database_that_publishes_all_tables(ws, postgres):
    postgres.run("CREATE PUBLICATION everything FOR ALL TABLES")
    ws.pipeline(postgres.pipeline(steps=COUNT, mode="complete"))
    ws.write("in/1.json", [{"id": 1}])
    ws.write("in/2.json", [{"id": 1}])
    ws.run()
    assert postgres.rows() == [(1, 2)]


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=timezone.utc)


@pytest.mark.parametrize(
    "sink",
    [{}, {"merge": {"key": "day"}}, {"sql": "INSERT INTO t SELECT day, local, text::timestamptz, days FROM batch"}],
)
@pytest.mark.parametrize("zone, hours", [("America/New_York", "04:00"), ("-03:30", "03:30"), ("UTC", "00:00")])
def test_a_time_without_a_zone_is_in_the_zone_of_the_pipeline(ws, postgres, sink, zone, hours):
    postgres.run(
        "CREATE TABLE t (day timestamptz, local timestamptz, text timestamptz, days timestamptz[])",
        f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Tokyo'",
    )
    schema = "day DATE, local TIMESTAMP_NTZ, text STRING, days ARRAY<DATE>"
    ws.pipeline(postgres.pipeline(schema, **sink) | {"time_zone": zone})
    row = {"day": "2026-07-01", "local": "2026-07-01T00:00:00", "text": "2026-07-01 00:00", "days": ["2026-07-01"]}
    ws.write("in/1.json", [row])
    ws.run()
    midnight = utc(f"2026-07-01 {hours}")
    assert postgres.rows() == [(midnight, midnight, midnight, [midnight])]


def test_a_default_keeps_the_zone_of_the_server(ws, postgres):
    postgres.run(
        "CREATE TABLE t (local timestamptz, zone text DEFAULT current_setting('timezone'))",
        f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Tokyo'",
    )
    ws.pipeline(postgres.pipeline("local TIMESTAMP_NTZ") | {"time_zone": "Europe/Paris"})
    ws.write("in/1.json", [{"local": "2026-10-25T02:30:00"}])  # It happens twice, and Spark takes the first.
    ws.run()
    assert postgres.rows() == [(utc("2026-10-25 00:30"), "Asia/Tokyo")]


def look_up(ws, postgres, **table):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "users", "using": "id"}}])
    ws.pipeline(spec | {"tables": {"users": postgres.address | table}})
    ws.write("in/1.json", [{"id": 1}])
    return ws.run().log


def test_a_lookup_table_is_read_in_the_zone_of_the_pipeline(ws, postgres):
    postgres.run(f"ALTER DATABASE {postgres.name} SET timezone = 'Asia/Tokyo'")
    look_up(ws, postgres, query="SELECT 1 AS id, timestamptz '2026-03-01 23:00Z' AS day", schema="id INT, day DATE")
    assert ws.output() == [{"id": 1, "day": "2026-03-01"}]


def test_a_lookup_table_with_infinity_and_nan(ws, postgres):
    postgres.run(
        "CREATE TABLE users (id int, since timestamptz, until timestamptz, local timestamp, day date, days date[], "
        "n numeric, ns numeric[], f float8, fs float8[])",
        "INSERT INTO users VALUES (1, '-infinity', 'infinity', 'infinity', 'infinity', '{-infinity,2026-03-01,NULL}', "
        "'NaN', '{1.5,Infinity}', 'NaN', '{-Infinity}')",
    )
    assert "column 'n' has NaN, which is null as a DECIMAL" in look_up(ws, postgres, table="users")
    want = {"id": 1, "since": "0001-01-01T00:00:00.000Z", "until": "9999-12-31T23:59:59.999Z"}
    want |= {"local": "9999-12-31T23:59:59.999", "day": "9999-12-31", "days": ["0001-01-01", "2026-03-01", None]}
    assert ws.output() == [want | {"n": None, "ns": [1.5, None], "f": "NaN", "fs": ["-Infinity"]}]
