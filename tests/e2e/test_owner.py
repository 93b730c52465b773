"""As root, a command acts as the owner of the state folder."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest
from delta_tables import delta_pipeline
from harness import Workspace, copy_pipeline

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
OWNER = pwd.getpwnam("nobody")


@pytest.fixture
def ws(tmp_path):
    """A folder of that user, which pytest's own are closed to. LeakSanitizer cannot trace a process that left root."""
    folder = Path(tempfile.mkdtemp())
    (folder / "state").mkdir()
    for path in (folder, folder / "state"):
        os.chown(path, OWNER.pw_uid, OWNER.pw_gid)
    workspace = Workspace(folder, tmp_path)
    workspace.env["ASAN_OPTIONS"] = "detect_leaks=0"
    yield workspace
    workspace.close()
    shutil.rmtree(folder)


def owners(*folders):
    return {(path.lstat().st_uid, path.lstat().st_gid) for folder in folders for path in [folder, *folder.rglob("*")]}


def test_run_reset_and_replay_leave_nothing_of_roots(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/1.json", 'bad\n{"id": 1}\n')
    ws.write("more.json", [{"id": 2}])
    ws.weir("reset", "pipeline.yaml", "--all", "--yes", "--state-dir", "state")
    assert f"acting as user nobody, who owns {ws / 'state'}" in ws.run().log
    ws.weir("replay", "pipeline.yaml", "--source", "events", "more.json", "--state-dir", "state")
    assert len(ws.output()) == 2 and len(ws.rejects()) == 1
    assert owners(ws / "state", ws / "out") == {(OWNER.pw_uid, OWNER.pw_gid)}


def test_root_still_reaches_such_a_daemon(ws):
    ws.pipeline(copy_pipeline())
    daemon = ws.start()
    daemon.wait_for_log("ready: ")
    assert ws.weir("pause", "pipeline", "--state-dir", "state").stdout == "pipeline: paused\n"
    assert owners(ws / "state") == {(OWNER.pw_uid, OWNER.pw_gid)}
    daemon.stop()


def test_upkeep_acts_as_the_owner_of_the_table(ws):
    ws.pipeline(delta_pipeline())
    for number in range(3):
        ws.write(f"in/{number}.json", [{"id": number}])
    ws.run()
    assert "Joined 3 files" in ws.weir("delta", "optimize", "out").stdout
    assert owners(ws / "out") == {(OWNER.pw_uid, OWNER.pw_gid)}


def test_state_folders_of_two_owners_are_refused(ws):
    for name in ("a", "b"):
        ws.pipeline(copy_pipeline(), f"{name}/{name}.yaml")
        (ws / name / ".weir").mkdir()
    os.chown(ws / "a/.weir", OWNER.pw_uid, OWNER.pw_gid)
    assert "have different owners" in ws.weir("run", "--available-now", "a", "b", status=1).log
