"""Crashes of weir, of the server and of the connection: tables hold each row once, and so does `rejects`."""

import json
import os
import select
import socket
import threading
from contextlib import closing, suppress

import pytest
from harness import KILLED, crash_points

FILES, ROWS = 3, 700  # Enough rows for a batch to be spooled to a file.
ALL = range(FILES * ROWS)
GOOD = [number for number in ALL if number % ROWS != 7]
TABLE = f"(id BIGINT CHECK (id % {ROWS} <> 7), pad TEXT)"


def lay_out(ws, database, **sink):
    """One sink of each kind. No table has a key, so a row that came twice would show."""
    database.run(
        f"CREATE TABLE t {TABLE}",
        f"CREATE TABLE by_sql {TABLE}",
        "CREATE TABLE merged (id BIGINT, n BIGINT)",
        "CREATE TABLE whole (n BIGINT)",
    )
    spec = database.pipeline("id BIGINT, pad STRING", **sink)
    spec["streams"] = {
        "changes": {"from": "events", "steps": [{"select": f"id % 10 AS id, ({ROWS} * 2 + id) % {len(ALL)} AS n"}]},
        "total": {"from": "events", "steps": [{"aggregate": {"compute": "count(*) AS n"}}]},
    }
    merge = {"key": "id", "sequence_by": "n", "delete_when": f"n = {len(ALL) - 1}"}
    spec["sinks"] |= {
        "by_sql": database.address | {"from": "events", "sql": "INSERT INTO by_sql SELECT * FROM batch"},
        "merged": database.address | {"from": "changes", "table": "merged", "merge": merge},
        "whole": database.address | {"from": "total", "table": "whole", "mode": "complete"},
    }
    ws.pipeline(spec)


def write_input(ws):
    for file in range(FILES):
        ws.write(f"in/{file}.json", [{"id": number, "pad": "x" * 40} for number in ALL[file * ROWS :][:ROWS]])


def assert_each_row_once(ws, database):
    assert database.column() == database.column("SELECT id FROM by_sql ORDER BY 1") == GOOD
    assert database.rows("SELECT * FROM merged ORDER BY 1") == [(key, len(ALL) - 10 + key) for key in range(9)]
    assert database.rows("SELECT * FROM whole") == [(len(ALL),)]
    rejects = sorted((row["step"], json.loads(row["record"])["id"]) for row in ws.rejects())
    assert rejects == [(sink, number) for sink in ("by_sql", "out") for number in ALL[7::ROWS]]


OWN_POINTS = [*crash_points("connectors/common/database", "connectors/common/merge"), "spool_written", "spool_released"]


@pytest.mark.parametrize("point", [*OWN_POINTS, *crash_points("engine")])
def test_killed_at_a_crash_point(ws, database, point):
    lay_out(ws, database)
    write_input(ws)
    # At the first visit, and then at later ones, which fall on other sinks and batches.
    statuses = [ws.run(crash_at=f"{point}:{visit}", status=None).status for visit in (1, 2, 3, 4)]
    assert set(statuses) <= {0, KILLED} and (KILLED in statuses or point not in OWN_POINTS)
    ws.run()
    assert_each_row_once(ws, database)


def test_killed_inside_the_checkpoint_or_the_rejects_folder(ws, database):
    lay_out(ws, database)
    write_input(ws)
    statuses = {ws.run(crash_at=point, status=None).status for point in crash_points("state", "connectors/files")}
    assert statuses - {0} == {KILLED}
    ws.run()
    assert_each_row_once(ws, database)


def finish(ws, daemon, database):
    daemon.wait_until(lambda: len(ws.rejects()) >= 2 * FILES)
    daemon.stop()
    assert_each_row_once(ws, database)


def stall(postgres, number):
    """Until the connection that it returns is closed, the server waits when that row comes to `t`."""
    postgres.run(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END'",
        f"CREATE TRIGGER stall BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = {number}) EXECUTE FUNCTION stall()",
    )
    holder = postgres.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    return closing(holder)


def stalled(postgres):
    return postgres.column("SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory'")


def test_the_server_crashes_in_the_middle_of_a_batch(ws, postgres):
    lay_out(ws, postgres)
    write_input(ws)
    with stall(postgres, ROWS + 300):
        daemon = ws.start()
        daemon.wait_until(lambda: stalled(postgres))
        postgres.crash()
    daemon.wait_for_log("sink 'whole': cannot connect to PostgreSQL.*The batch is safe")
    postgres.restart()
    finish(ws, daemon, postgres)


def test_a_stop_does_not_wait_for_the_server(ws, postgres):
    lay_out(ws, postgres)
    write_input(ws)
    with stall(postgres, 300):
        daemon = ws.start()
        daemon.wait_until(lambda: stalled(postgres))
        postgres.run(f"SELECT pg_terminate_backend({stalled(postgres)[0]})")
        daemon.wait_for_log("sink 'out': terminating connection")
        daemon.wait_until(lambda: stalled(postgres))
        daemon.stop()
        assert postgres.rows() == []
    ws.run()
    assert_each_row_once(ws, postgres)


def test_other_sinks_get_a_batch_once_while_the_server_is_unreachable(ws, postgres):
    spec = postgres.pipeline()
    spec["sinks"]["copy"] = {"type": "console", "from": "events", "format": "json"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    postgres.crash()
    daemon = ws.start()
    daemon.wait_for_log("sink 'out': cannot connect to PostgreSQL.*The batch is safe", count=2)
    assert daemon.stop().rows == [{"id": 1}]
    postgres.restart()
    assert ws.run().rows == []
    assert postgres.column() == [1]


class Relay:
    """Passes connections on to the server. It cuts one after each of `cuts` in turn: bytes that the client sends."""

    def __init__(self, postgres, cuts):
        self.folder, self.cuts = f"{postgres.folder}/{postgres.name[:12]}", list(cuts)
        self._server = f"{postgres.folder}/.s.PGSQL.5432"
        self._listener = socket.socket(socket.AF_UNIX)
        os.mkdir(self.folder)
        self._listener.bind(f"{self.folder}/.s.PGSQL.5432")
        self._listener.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as client, socket.socket(socket.AF_UNIX) as server:
                    server.connect(self._server)
                    self._pass_on(client, server)

    def _pass_on(self, client, server):
        while True:
            ready = select.select([client, server], [], [])[0][0]
            data = ready.recv(1 << 20)
            (server if ready is client else client).sendall(data)
            if not data:
                return
            if ready is client and self.cuts and self.cuts[0] in data:
                self.cuts.pop(0)
                if b"COMMIT" in data:
                    server.recv(1 << 20)  # The server has committed, and the client never hears of it.
                return

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def test_the_connection_breaks_during_copy_and_after_commit(ws, postgres):
    cuts = [b"BEGIN", b"\txxxx", b"COMMIT", b"ROLLBACK TO", b"COMMIT"]
    with closing(Relay(postgres, cuts)) as relay:
        lay_out(ws, postgres, url=postgres.url(folder=relay.folder))
        write_input(ws)
        daemon = ws.start()
        finish(ws, daemon, postgres)
    assert relay.cuts == []
    assert daemon.log.count("sink 'out': lost the connection to PostgreSQL") == len(cuts)


def test_sqlite_waits_for_another_writer(ws, sqlite):
    ws.pipeline(sqlite.pipeline())
    daemon = ws.start()
    ws.write("in/1.json", [{"id": 1}])
    daemon.wait_for_log("batch 0")
    with closing(sqlite.connect()) as other:
        other.execute("BEGIN IMMEDIATE")
        ws.write("in/2.json", [{"id": 2}])
        daemon.wait_for_log("sink 'out': .*data.db is locked by another program")
    daemon.wait_until(lambda: len(sqlite.column()) > 1)
    daemon.stop()
    assert sqlite.column() == [1, 2]
