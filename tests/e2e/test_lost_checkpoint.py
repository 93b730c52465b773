"""A checkpoint that is deleted, moved or replaced under its pipeline stops it."""

import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from control import Fleet
from harness import copy_pipeline

LOST = "was deleted, moved or replaced while the pipeline was using it"


def ids(ws):
    return sorted(row["id"] for row in ws.output())


def before_second_commit(ws):
    """A run that has published the row 1, and waits with the row 2 staged. `backup.db` is from before both."""
    ws.pipeline(copy_pipeline(source={"max_files_per_trigger": 1}))
    ws.write("in/0.json", [{"id": 0}])
    ws.run()
    with closing(sqlite3.connect(ws / "state/pipeline.db")) as live, closing(sqlite3.connect(ws / "backup.db")) as copy:
        live.backup(copy)
    ws.write("in/1.json", [{"id": 1}])
    ws.write("in/2.json", [{"id": 2}])
    run = ws.start("--available-now", crash_at="batch_published:2", env={"WEIR_CRASH_PAUSES": "1"})
    status = Path(f"/proc/{run.process.pid}/status")
    run.wait_until(lambda: run.running and "State:\tT" in status.read_text())
    assert ids(ws) == [0, 1]
    return run


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda ws: shutil.rmtree(ws / "state"), LOST),
        (lambda ws: (ws / "state/pipeline.db").unlink(), LOST),
        (lambda ws: (ws / "backup.db").replace(ws / "state/pipeline.db"), LOST),
        (lambda ws: shutil.copyfile(ws / "backup.db", ws / "state/pipeline.db"), "was changed by another program"),
    ],
    ids=["folder deleted", "file deleted", "replaced", "overwritten"],
)
def test_no_further_batch_is_published(ws, act, words):
    run, backup = before_second_commit(ws), (ws / "backup.db").read_bytes()
    act(ws)
    result = run.stop(signal.SIGCONT, status=None)
    assert result.status and words in result.log and ids(ws) == [0, 1]
    if (ws / "state/pipeline.db").exists():
        assert (ws / "state/pipeline.db").read_bytes() == backup


@pytest.mark.parametrize("name", ["state", "state/pipeline.db"])
def test_one_that_was_moved_goes_on_when_it_is_put_back(ws, name):
    run = before_second_commit(ws)
    (ws / name).rename(ws / "moved")
    assert LOST in run.stop(signal.SIGCONT, status=78).log
    for side_file in ws.path.glob("state/pipeline.db-*"):
        side_file.unlink()
    (ws / "moved").rename(ws / name)
    ws.run()
    assert ids(ws) == [0, 1, 2]


def test_a_deleted_log_loses_nothing(ws):
    run = before_second_commit(ws)
    (ws / "state/pipeline.db-wal").unlink()
    assert "pipeline.db-wal was deleted or moved" in run.stop(signal.SIGCONT, status=1).log
    ws.run()
    assert ids(ws) == [0, 1, 2]


def test_an_idle_daemon_ends_with_a_status_that_systemd_does_not_restart(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/1.json", [{"id": 1}])
    daemon = ws.start()
    daemon.wait_for_log("batch 0: ")
    shutil.rmtree(ws / "state")
    assert LOST in daemon.wait(78).log


@pytest.mark.parametrize("paused", [False, True])
def test_the_daemon_makes_no_new_one_and_runs_the_others(ws, paused):
    fleet = Fleet(ws)
    fleet.define("a")
    fleet.define("b")
    fleet.start()
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    if paused:
        fleet.tell("pause", "a")
    (ws / "state/a.db").unlink()
    if not paused:
        fleet.wait_for("a", status="failed")
    assert LOST in fleet.tell("resume", "a", status=1).log
    assert LOST in fleet.tell("reload", status=1).log
    fleet.feed("b", 1)
    fleet.expect("b", 1)

    shutil.rmtree(ws / "out-a")
    fleet.tell("reset", "pipelines/a.yaml", "--all", "--yes")
    fleet.tell("resume", "a")
    fleet.expect("a", 1)
