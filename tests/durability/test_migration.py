"""A released checkpoint with large keys and an unpublished batch is migrated, whenever the power goes.

formats/hot_keys/N.tar.xz is what first_run left in format N. Never change one that was released. For a new format
version, run this file with WEIR_NEW_FORMAT=N.
"""

import random
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
from archives import pack, versions_in
from disk_model import Disk, lay_down
from harness import KILLED, PIPELINE
from rig import STATE, Shimmed, cuts, some_of

FOLDER = Path(__file__).parent / "formats/hot_keys"
HERE = "/proc/self/cwd"  # A checkpoint knows its folders by their absolute paths.
START = 1_700_000_000
ROWS = 1500
QUERIES = {
    "pairs": "SELECT a.id, b.id AS other FROM events a LEFT JOIN events b ON a.k = b.k "
    "AND b.ts BETWEEN a.ts + INTERVAL 1 SECOND AND a.ts + INTERVAL 2 SECONDS",
    "sessions": "SELECT min(id) AS id, count(*) AS n FROM events GROUP BY k, session_window(ts, '3 seconds')",
    "sets": "SELECT size(collect_set(id % 2000)) AS n, sort_array(collect_list(id)) AS ids, median(id) AS middle "
    "FROM events GROUP BY k, window(ts, '1000 days')",
    "copies": "SELECT id FROM events",
}


def deliver(ws, part):
    """Each row of the second part comes a second after one of the first."""
    source = {"type": "files", "path": f"{HERE}/in", "format": "json", "schema": "id INT, k INT, ts TIMESTAMP"}
    sinks = {name: {"type": "files", "from": name, "path": f"{HERE}/disk/{name}", "format": "json"} for name in QUERIES}
    (ws / "in").mkdir(exist_ok=True)
    ws.write(f"in/{part}.json", [{"id": part * ROWS + i, "k": 1, "ts": START + 10 * i + part} for i in range(ROWS)])
    spec = {"sources": {"events": source | {"watermark": {"column": "ts", "delay": "1 day"}}}, "sinks": sinks}
    ws.pipeline(spec | {"streams": {name: {"sql": query} for name, query in QUERIES.items()}})


def first_run(ws):
    deliver(ws, 0)
    ws.run(*STATE, crash_at="batch_committed", status=KILLED)


def assert_right(ws):
    def found(name, *columns):
        return sorted([row[column] for column in columns] for row in ws.output(f"disk/{name}"))

    assert found("pairs", "id", "other") == [[id, id + ROWS if id < ROWS else None] for id in range(2 * ROWS)]
    assert found("sessions", "id", "n") == [[id, 2] for id in range(ROWS)]
    assert found("sets", "n", "ids", "middle") == [[2000, list(range(2 * ROWS)), ROWS - 0.5]]
    assert found("copies", "id") == [[id] for id in range(2 * ROWS)]


def unpack(ws, version):
    shimmed = Shimmed(ws)
    with tarfile.open(FOLDER / f"{version}.tar.xz") as archive:
        archive.extractall(ws.path, filter="tar")
    deliver(ws, 1)
    return shimmed


@pytest.fixture
def released(ws):
    return unpack(ws, 1)


def format_of(ws):
    with closing(sqlite3.connect(ws / "disk/state/pipeline.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("version", versions_in(FOLDER))
def test_the_large_keys_of_each_format_go_on(ws, new_workspace, version):
    if not (FOLDER / f"{version}.tar.xz").exists():
        first_run(maker := new_workspace())
        pack(maker, ["disk"], FOLDER / f"{version}.tar.xz")
    unpack(ws, version).run("--flush")
    assert_right(ws)
    assert str(format_of(ws)) in versions_in(FOLDER)


def test_the_log_tells_of_it_once_and_a_reader_changes_nothing(ws, released):
    assert len(ws.weir("inspect", *STATE, PIPELINE, "--step=sessions.aggregate.1").rows) == ROWS
    assert format_of(ws) == 1
    assert "pipeline.db from format 1 to format 2, with all its state and unpublished output" in released.run().log
    assert "migrated" not in released.run("--flush").log
    assert format_of(ws) == 2
    assert_right(ws)


@pytest.mark.parametrize("rng", [None, random.Random(1)], ids=["unsynced writes are lost", "writes are torn"])
def test_the_power_may_go_at_any_moment(ws, released, rng):
    disk = Disk(released.disk)
    released.run()
    states = list(cuts(disk, released.take_trace(), rng))
    # The migration is the first thing that a run writes.
    for moment, tree, _ in states[:4] + some_of(states[4:], 8):
        print("The power went", moment)
        lay_down(tree, released.disk)
        released.run("--flush")
        assert_right(ws)


@pytest.mark.parametrize("sync", [1, 2, 3])
def test_it_may_be_killed_before_any_of_its_syncs(ws, released, sync):
    released.run(fault=f"sync:{sync}:0", status=KILLED)
    released.run("--flush")
    assert_right(ws)
