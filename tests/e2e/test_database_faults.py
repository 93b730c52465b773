"""Whose fault a refusal is: a row's goes to `rejects`, and for the database's own the batch waits."""

import json
import socket
import struct
import threading
from contextlib import closing, suppress

import pytest
from control import Fleet
from harness import copy_pipeline

ROWS = [{"id": 1}, {"id": 12}, {"id": 3}]
PARTITIONS = (
    "CREATE TABLE t (id bigint) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
    "no partition .* create that partition",
    "CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20)",
)
SHORT_SEQUENCE = (
    "CREATE SEQUENCE s MAXVALUE 2; CREATE TABLE t (id bigint, n int DEFAULT nextval('s'))",
    "give the sequence and its column more room",
    "ALTER SEQUENCE s MAXVALUE 1000",
)
SEQUENCE_BEHIND = (
    "CREATE TABLE t (id bigint, n serial PRIMARY KEY); INSERT INTO t (n) SELECT generate_series(1, 1000)",
    r"with setval\(\)",
    "SELECT setval('t_n_seq', 1000)",
)


def closed_by_trigger(sqlstate, level, words):
    return (
        "CREATE TABLE t (id bigint); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$BEGIN RAISE 'not now' USING ERRCODE = '{sqlstate}'; END$$; "
        f"CREATE TRIGGER closed BEFORE INSERT ON t FOR EACH {level} EXECUTE FUNCTION f()",
        words,
        "DROP TRIGGER closed ON t",
    )


MAINTENANCE = closed_by_trigger("P0001", "STATEMENT", "no row is to blame")
TRANSACTION_TIMEOUT = closed_by_trigger("25P04", "ROW", "25P04")  # Only PostgreSQL 17 and later raise it themselves.
MERGE, SQL = {"merge": {"key": "id"}}, {"sql": "INSERT INTO t SELECT * FROM batch"}


@pytest.mark.parametrize(
    "fault, sink",
    [
        *((PARTITIONS, sink) for sink in ({}, MERGE, SQL)),
        *((MAINTENANCE, sink) for sink in ({}, MERGE)),
        (SHORT_SEQUENCE, {}),
        (SEQUENCE_BEHIND, {}),
        (TRANSACTION_TIMEOUT, {}),
    ],
)
def test_the_batch_waits_for_a_fault_of_postgres(ws, postgres, fault, sink):
    table, words, cure = fault
    postgres.run(table)
    ws.pipeline(postgres.pipeline(**sink))
    ws.write("in/1.json", ROWS)
    daemon = ws.start()
    daemon.wait_for_log(f"{words}.*The batch is safe and the pipeline waits|batch 0: ")
    postgres.run(cure)
    daemon.wait_for_log("batch 0: ")
    daemon.stop()
    assert (postgres.column("SELECT id FROM t WHERE id > 0 ORDER BY 1"), ws.rejects()) == ([1, 3, 12], [])


def test_a_trigger_that_cannot_fill_a_column_does_not_hide_that_it_is_missing(ws, postgres):
    postgres.run(
        "CREATE TABLE t (id bigint, owner text NOT NULL)",
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
        "CREATE TRIGGER audit AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
    )
    ws.pipeline(postgres.pipeline())
    ws.write("in/1.json", ROWS)
    assert "needs a value for 'owner'" in ws.run(status=1).log


def test_a_column_whose_type_takes_none_of_the_values_stops_the_pipeline(ws, database):
    database.run("CREATE TABLE t (id INTEGER PRIMARY KEY)")
    ws.pipeline(database.pipeline("id DATE"))
    ws.write("in/1.json", [{"id": "2026-03-01"}])
    assert "would refuse every date" in ws.run(status=1).log
    assert ws.rejects() == []


def test_a_row_of_sqlite_with_a_bad_sequence_holds_the_batch(ws, sqlite):
    sqlite.run("CREATE TABLE t (id INT, seq INT)", "INSERT INTO t VALUES (1, 'n/a')")
    ws.pipeline(sqlite.pipeline("id INT, seq INT", merge={"key": "id", "sequence_by": "seq"}))
    ws.write("in/1.json", [{"id": 1, "seq": 5}])
    daemon = ws.start()
    daemon.wait_for_log("has 'n/a' in 'seq', which is no int.*The batch is safe|batch 0: ")
    sqlite.run("UPDATE t SET seq = 1")
    daemon.wait_for_log("batch 0: ")
    daemon.stop()
    assert (sqlite.rows(), ws.rejects()) == ([(1, 5)], [])


@pytest.mark.parametrize("sink", [{}, MERGE, SQL], ids=["append", "merge", "sql"])
def test_a_value_that_fails_an_expression_of_sqlite_is_rejected(ws, sqlite, sink):
    sqlite.run("CREATE TABLE t (id INT, doc TEXT)", "CREATE INDEX by_name ON t (json_extract(doc, '$.name'))")
    ws.pipeline(sqlite.pipeline("id INT, doc STRING", **sink))
    ws.write("in/1.json", [{"id": 1, "doc": "{}"}, {"id": 2, "doc": "{cut"}, {"id": 3, "doc": "[]"}])
    ws.run()
    (reject,) = ws.rejects()
    assert sqlite.column() == [1, 3]
    assert json.loads(reject["record"])["id"] == 2 and "malformed JSON" in reject["message"]


@pytest.mark.parametrize("sink", [{}, MERGE, SQL], ids=["append", "merge", "sql"])
def test_over_max_rejects_the_batch_stays_pending(ws, database, sink):
    database.run("CREATE TABLE t (id BIGINT CHECK (id < 2))")
    ws.pipeline(database.pipeline(**sink) | {"max_rejects": 1})
    ws.write("in/1.json", ROWS)
    for _ in range(2):
        log = ws.run(status=1).log
        assert "max_rejects" in log and "The batch is kept" in log and "The batch is safe" not in log
    assert database.column() == []
    database.run("DROP TABLE t", "CREATE TABLE t (id BIGINT)")
    ws.run()
    assert (database.column(), ws.rejects()) == ([1, 3, 12], [])


# Logins


class TlsOnlyServer:
    """Stands for a server whose pg_hba.conf wants TLS. It cuts each handshake, or offers none."""

    def __init__(self, offers_tls):
        self._offers_tls, self._listener = offers_tls, socket.create_server(("127.0.0.1", 0))
        self.url = f"postgresql://weir@127.0.0.1:{self._listener.getsockname()[1]}/shop?gssencmode=disable"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as client:
                    self._serve(client)

    def _serve(self, client):
        if client.recv(4096) == struct.pack("!IHH", 8, 1234, 5679):
            client.sendall(b"S" if self._offers_tls else b"N")
            client.recv(4096)
            if self._offers_tls:
                return
        fields = b'SFATAL\0C28000\0Mno pg_hba.conf entry for host "127.0.0.1", no encryption\0\0'
        client.sendall(b"E" + struct.pack("!I", len(fields) + 4) + fields)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


@pytest.mark.parametrize("cut", [True, False])
def test_pg_hba_is_blamed_only_when_tls_did_not_fail_first(ws, cut):
    with closing(TlsOnlyServer(cut)) as server:
        sink = {"type": "postgres", "from": "events", "url": server.url, "table": "t"}
        ws.pipeline(copy_pipeline() | {"sinks": {"out": sink}})
        log = ws.run(status=0 if cut else 1).log
    assert "pg_hba.conf" in log and ("trying again" in log) == cut


def log_in_wrongly(ws, postgres, part, user="PASSWORD 'another'"):
    postgres.run(f"CREATE ROLE {postgres.name} SUPERUSER LOGIN", f"ALTER ROLE {postgres.name} {user}")
    login = postgres.address | {"url": postgres.url(user=postgres.name), "password": "sesame"}
    if part == "sink":
        ws.pipeline(postgres.pipeline(**login))
    else:
        spec = copy_pipeline(steps=[{"join": {"with": "users", "using": "id"}}])
        ws.pipeline(spec | {"tables": {"users": login | {"query": "SELECT 12 AS id"}}})
    ws.write("in/1.json", ROWS)


@pytest.mark.parametrize("part", ["sink", "table"])
@pytest.mark.parametrize("user", ["PASSWORD 'another'", "NOLOGIN PASSWORD 'sesame'"])
def test_a_refused_login_ends_a_finite_run(ws, postgres, part, user):
    log_in_wrongly(ws, postgres, part, user)
    assert "check `url` and `password`" in ws.run(status=1).log


@pytest.mark.parametrize("part, status", [("sink", "blocked"), ("table", "waiting")])
def test_a_daemon_waits_for_a_refused_login(ws, postgres, part, status):
    log_in_wrongly(ws, postgres, part)
    daemon = ws.start()
    daemon.wait_for_log("ready: ")
    daemon.wait_for_log("check `url` and `password`")
    daemon.wait_until(lambda: Fleet(ws).status()["pipeline"]["status"] == status)
    postgres.run(f"ALTER ROLE {postgres.name} PASSWORD 'sesame'")
    daemon.wait_for_log(r"batch \d+: ")
    daemon.stop()
    assert postgres.column() == [1, 3, 12] if part == "sink" else ws.output() == [{"id": 12}]
