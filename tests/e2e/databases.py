"""Databases for a test to write to and read back: `postgres`, `sqlite`, or `database` for each in turn."""

import os
import sqlite3
import subprocess
import uuid
from contextlib import closing

import psycopg
import pytest
from harness import ROOT, copy_pipeline


def server(*words):
    done = subprocess.run([ROOT / "tests/postgres-server.sh", *words], stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.strip()


class Database:
    def pipeline(self, schema="id BIGINT", steps=(), source=None, **sink):
        """JSON files in `in/`, one to a batch, to the table `t` unless `sink` says otherwise."""
        spec = copy_pipeline(schema, steps, {"max_files_per_trigger": 1} | (source or {}))
        destination = {} if "sql" in sink else {"table": "t"}
        spec["sinks"]["out"] = self.address | {"from": spec["sinks"]["out"]["from"]} | destination | sink
        return spec

    def rows(self, query="SELECT * FROM t ORDER BY 1"):
        with closing(self.connect()) as connection:
            return connection.execute(query).fetchall()

    def column(self, query="SELECT id FROM t ORDER BY 1"):
        return [row[0] for row in self.rows(query)]

    def run(self, *statements):
        with closing(self.connect()) as connection:
            for statement in statements:
                connection.execute(statement)


class Sqlite(Database):
    def __init__(self, path):
        self.path = path
        self.address = {"type": "sqlite", "path": str(path)}

    def connect(self):
        return sqlite3.connect(self.path, timeout=60, isolation_level=None)

    def another(self):
        return Sqlite(self.path.with_name(f"{uuid.uuid4().hex}.db"))


class Postgres(Database):
    def __init__(self, folder):
        self.folder, self.name = folder, f"test_{uuid.uuid4().hex}"
        with closing(self.connect("postgres")) as connection:
            connection.execute(f"CREATE DATABASE {self.name}")
        self.address = {"type": "postgres", "url": self.url()}

    def url(self, name=None, user="weir", folder=None):
        return f"postgresql://{user}@/{name or self.name}?host={folder or self.folder}&port=5432"

    def connect(self, name=None):
        return psycopg.connect(self.url(name), autocommit=True)

    def another(self):
        return Postgres(self.folder)

    def crash(self):
        server("crash", self.folder)

    def restart(self):
        server("restart", self.folder)


@pytest.fixture(scope="session")
def postgres_folder():
    """Each test process has a server of its own, so a test may crash it. No test cuts its power."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    folder = server("start", "fsync=off", "shared_buffers=32MB", "log_min_messages=fatal", "full_page_writes=off")
    yield folder
    server("stop", folder)


@pytest.fixture
def postgres(postgres_folder):
    database = Postgres(postgres_folder)
    yield database
    database.restart()
    with closing(database.connect("postgres")) as connection:
        for (name,) in connection.execute("SELECT datname FROM pg_database WHERE datname LIKE 'test%'").fetchall():
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "data.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)
