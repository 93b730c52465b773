"""`weir resume` runs the file as it is now, or nothing."""

import shutil

import pytest
from control import Fleet

TIMES_TEN = [{"select": "id * 10 AS id"}]


@pytest.fixture
def fleet(ws):
    """`a` has copied the row 1, and `b` keeps the daemon alive."""
    fleet = Fleet(ws)
    fleet.define("a", on_error="fail")
    fleet.define("b")
    fleet.start()
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    return fleet


def test_a_rebuild_during_a_pause_uses_the_edited_file_and_no_other(ws, fleet):
    fleet.tell("pause", "a")
    shutil.rmtree(ws / "out-a")
    fleet.define("a", TIMES_TEN)
    fleet.define("b", TIMES_TEN)
    fleet.tell("reset", "pipelines/a.yaml", "--all", "--yes")
    assert fleet.tell("resume", "a").stdout == "a: running\n"
    fleet.expect("a", 10)
    fleet.feed("b", 1)
    fleet.expect("b", 1)


def test_a_failed_pipeline_resumes_with_its_mended_file(ws, fleet):
    ws.write("in-a/bad.json", 'not json\n{"id": 2}\n')
    fleet.wait_for("a", status="failed")
    fleet.define("a")
    fleet.tell("resume", "a")
    fleet.expect("a", 1, 2)


def test_a_running_pipeline_takes_its_edit(fleet):
    assert fleet.tell("resume", "a").stdout == "a: running\n"
    assert fleet.daemon.log.count("a: starting") == 1
    fleet.define("a", TIMES_TEN)
    fleet.tell("resume", "a")
    fleet.feed("a", 2)
    fleet.expect("a", 1, 20)


@pytest.mark.parametrize("fault", ["invalid", "refused", "deleted"])
def test_a_file_that_cannot_run_leaves_the_pipeline_paused(ws, fleet, fault):
    fleet.tell("pause", "a")
    if fault == "deleted":
        (ws / "pipelines/a.yaml").unlink()
    else:
        fleet.define("a", [{"filter": "nothing > 0"}] if fault == "invalid" else (), source={"path": "../other"})
    log = fleet.tell("resume", "a", status=78).log
    assert "pipelines/a.yaml" in log and "a: its file is refused, and it is still paused" in log
    assert fleet.status()["a"]["status"] == "paused"
    fleet.define("a", TIMES_TEN)
    fleet.feed("a", 2)
    fleet.tell("resume", "a")
    fleet.expect("a", 1, 20)


def test_the_old_version_does_not_stand_in_for_one_that_cannot_open(ws, fleet):
    fleet.tell("pause", "a")
    ws.write("blocker", "a file")
    fleet.define("a", sinks={"more": {"type": "files", "from": "events", "path": "../blocker/x", "format": "json"}})
    fleet.tell("reload")
    assert "sink 'more'" in fleet.tell("resume", "a", status=1).log
    assert fleet.status()["a"]["status"] == "failed"


def test_enabled_is_read_again_too(fleet):
    fleet.tell("pause", "a")
    fleet.define("a", enabled=False)
    assert "'enabled: false'" in fleet.tell("resume", "a", status=1).log
    fleet.define("a")
    assert fleet.tell("resume", "a").stdout == "a: running\n"


def test_a_file_that_was_never_valid_can_be_mended_and_resumed(fleet):
    fleet.define("c", [{"filter": "nothing > 0"}])
    fleet.tell("reload", status=78)
    fleet.define("c")
    assert fleet.tell("resume", "c").stdout == "c: running\n"
