"""Reload, pause and resume, and the control socket that carries them."""

import json
import os
import random
import resource
import select
import shutil
import signal
import socket
import stat

import pytest
from control import TOTALS, Fleet
from harness import TIMEOUT, copy_pipeline, wait_until

TIMES_TEN = [{"select": "id * 10 AS id"}]
COUNTING = {"sinks": {"out": {"type": "console", "from": "result", "mode": "update", "format": "json"}}}


@pytest.fixture
def fleet(ws):
    """`a` and `b` are defined."""
    fleet = Fleet(ws)
    fleet.define("a")
    fleet.define("b")
    return fleet


def test_added_changed_and_removed_files(ws, fleet):
    fleet.define("same")
    daemon = fleet.start()
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    fleet.define("a", TIMES_TEN)
    (ws / "pipelines/b.yaml").unlink()
    fleet.define("c")
    fleet.define("same")
    lines = fleet.tell("reload").stdout.splitlines()
    assert lines == ["a: changed", "b: removed", "c: added", "reloaded: 1 added, 1 changed, 1 removed, 1 unchanged"]
    for stem in "bac":
        fleet.feed(stem, 2)
    fleet.expect("a", 1, 20)
    fleet.expect("c", 2)
    assert sorted(fleet.status()) == ["a", "c", "same"]
    assert daemon.stop().log.count("same: starting") == 1
    assert fleet.ids("b") == []


def test_sighup_reloads(fleet):
    daemon = fleet.start()
    fleet.define("a", TIMES_TEN)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded: 1 changed, 1 unchanged")
    fleet.feed("a", 1)
    fleet.expect("a", 10)


def test_a_changed_secret_is_an_edit(ws, fleet):
    ws.write("pipelines/factor", "2222")
    fleet.define("a", [{"select": "id * ${file:factor} AS id"}])
    fleet.start()
    ws.write("pipelines/factor", "3333")
    assert "a: changed" in fleet.tell("reload").stdout
    fleet.feed("a", 1)
    fleet.expect("a", 3333)


def test_an_invalid_edit_leaves_the_old_version_running(ws, fleet):
    daemon = fleet.start()
    fleet.define("a", [{"select": "idd"}])
    fleet.define("b", TIMES_TEN)
    ws.write("pipelines/new.yaml", "sources: [\n")
    result = fleet.tell("reload", status=78)
    assert "pipelines/a.yaml:" in result.log and "did you mean 'id'" in result.log
    assert "a: refused; the previous version goes on" in result.log and "new: refused; it is not started" in result.log
    assert "b: changed" in result.stdout
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    status = fleet.status()
    assert (status["a"]["status"], status["new"]["status"]) == ("running", "invalid")
    assert status["a"]["problem"].startswith("its edit was refused: pipelines/a.yaml:")

    fleet.define("a")
    (ws / "pipelines/new.yaml").unlink()
    fleet.tell("reload")
    assert fleet.status()["a"]["problem"] is None
    assert daemon.stop().log.count("a: starting") == 1


@pytest.mark.parametrize("paused", [False, True])
def test_an_edit_that_the_checkpoint_refuses_keeps_the_old_version_and_its_state(fleet, paused):
    fleet.define("a", TOTALS, **COUNTING)
    daemon = fleet.start()
    fleet.feed("a", 7)
    fleet.wait_for("a", batchId=0)
    if paused:
        fleet.tell("pause", "a")
    fleet.define("a", [{"aggregate": {"by": "text", "compute": "count(*) AS n"}}], **COUNTING)
    log = fleet.tell("reload", status=78).log
    assert "weir reset" in log
    assert f"a: refused; {'the pipeline stays paused' if paused else 'the previous version goes on'}" in log
    if paused:
        fleet.define("a", TOTALS, **COUNTING)
        fleet.tell("resume", "a")
    fleet.feed("a", 7)
    daemon.wait_until(lambda: '{"id":7,"n":2}' in daemon.stdout)


def test_a_version_that_cannot_open_is_taken_back(ws, fleet):
    fleet.start()
    ws.write("blocker", "a file")
    fleet.define("a", sinks={"more": {"type": "files", "from": "events", "path": "../blocker/x", "format": "json"}})
    log = fleet.tell("reload", status=1).log
    assert "sink 'more'" in log and "the previous version goes on" in log
    fleet.feed("a", 1)
    fleet.expect("a", 1)


def test_a_new_file_cannot_take_a_running_pipelines_name(fleet):
    daemon = fleet.start()
    fleet.define("other", file="0-first", name="b")
    assert "0-first.yaml: the pipeline in pipelines/b.yaml is also named 'b'" in fleet.tell("reload", status=78).log
    assert "b: stopped" not in daemon.log


def test_two_pipelines_cannot_share_a_rejects_folder(fleet):
    fleet.define("a", checkpoint="kept.a")
    fleet.start()
    fleet.define("other", checkpoint="kept.other")
    assert "also keeps its rejects in" in fleet.tell("reload", status=78).log


def test_a_renamed_file_goes_on_only_under_its_old_name(ws, fleet):
    fleet.start()
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    (ws / "pipelines/a.yaml").rename(ws / "pipelines/z.yaml")
    assert "add `name: a`" in fleet.tell("reload", status=78).log
    fleet.define("a", file="z", name="a")
    fleet.tell("reload")
    (ws / "pipelines/z.yaml").rename(ws / "pipelines/y.yaml")
    assert "a: changed" in fleet.tell("reload").stdout
    fleet.feed("a", 2)
    fleet.expect("a", 1, 2)


def test_a_folder_that_is_gone_removes_nothing_but_an_empty_one_does(ws, fleet):
    daemon = fleet.start()
    (ws / "pipelines").rename(ws / "away")
    assert "pipelines: No such file" in fleet.tell("reload", status=78).log
    assert fleet.status()["a"]["status"] == "running"
    (ws / "pipelines").mkdir()
    fleet.tell("reload")
    assert fleet.status() == {} and daemon.running


def test_a_daemon_with_only_disabled_pipelines_waits_for_a_reload(ws):
    fleet = Fleet(ws)
    fleet.define("a", enabled=False)
    fleet.start()
    assert "enabled: false" in fleet.tell("resume", "a", status=1).log
    fleet.define("a")
    fleet.tell("reload")
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    fleet.define("a", enabled=False)
    assert "a: changed; disabled" in fleet.tell("reload").stdout
    fleet.daemon.stop()


def test_a_reload_restarts_the_failed_but_the_finished_only_if_changed(ws, fleet):
    fleet.define("once", trigger="available_now")
    fleet.define("a", on_error="fail")
    ws.write("in-a/bad.json", "not json\n")
    fleet.start()
    fleet.wait_for("a", status="failed")
    fleet.wait_for("once", status="finished")
    assert "bad.json" in fleet.tell("status", status=1).stdout
    (ws / "in-a/bad.json").unlink()
    fleet.feed("a", 1)
    fleet.feed("once", 1)
    assert fleet.tell("reload").stdout == "a: restarted\nreloaded: 1 restarted, 2 unchanged\n"
    fleet.expect("a", 1)
    fleet.define("once", TIMES_TEN, trigger="available_now")
    fleet.tell("reload")
    fleet.expect("once", 10)


def test_pause_and_resume(fleet):
    daemon = fleet.start()
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    assert fleet.tell("pause", "a").stdout == fleet.tell("pause", "a").stdout == "a: paused\n"
    fleet.tell("pause", "b")
    fleet.feed("a", 2)
    fleet.define("a", TIMES_TEN)
    assert "a: changed; paused" in fleet.tell("reload").stdout
    fleet.tell("reset", "pipelines/a.yaml", "--source", "events", "--yes")
    assert fleet.ids("a") == [1]
    assert fleet.tell("resume", "a").stdout == "a: running\n"
    fleet.expect("a", 1, 10, 20)
    assert "no pipeline named 'aa'" in fleet.tell("pause", "aa", status=1).log
    daemon.stop()


def test_a_paused_checkpoint_can_be_copied_and_put_back(ws, fleet):
    fleet.define("a", TOTALS, **COUNTING)
    daemon = fleet.start()
    fleet.feed("a", 7)
    fleet.wait_for("a", batchId=0)
    fleet.tell("pause", "a")
    shutil.copy(ws / "state/a.db", ws / "backup.db")
    for path in ws.path.glob("state/a.db*"):
        path.unlink()
    shutil.copy(ws / "backup.db", ws / "state/a.db")
    fleet.tell("resume", "a")
    fleet.feed("a", 7)
    daemon.wait_until(lambda: '"n":2' in daemon.stdout)
    assert daemon.stop().rows == [{"id": 7, "n": 1}, {"id": 7, "n": 2}]


def test_a_stuck_sink_blocks_no_reload_pause_or_stop(ws, fleet):
    console = {"sinks": {"out": {"type": "console", "from": "events", "format": "json"}}}
    fleet.define("a", **console)
    ws.write("in-a/1.json", [{"text": "x" * 1000}] * 1000)
    read_end, write_end = os.pipe()
    with open(read_end, "rb", buffering=0) as unread, open(write_end, "wb") as pipe:
        daemon = fleet.start(stdout=pipe)
        assert unread.read(1) == b"{"
        fleet.define("a", memory_limit="2 GiB", **console)
        fleet.define("b", TIMES_TEN)
        assert "reloaded: 2 changed" in fleet.tell("reload").stdout
        assert fleet.tell("pause", "a").stdout == "a: paused\n"
        fleet.tell("resume", "a")
        fleet.feed("b", 1)
        fleet.expect("b", 10)
        daemon.stop()
    assert len(ws.run(path="pipelines/a.yaml").rows) == 1000


def test_while_one_sink_is_down_reload_and_sigterm_work(ws, fleet):
    sinks = {
        "hook": {"type": "exec", "from": "events", "command": ["sh", "-c", f"cat >/dev/null; test -e {ws / 'up'}"]}
    }
    fleet.define("a", sinks=sinks)
    daemon = fleet.start()
    fleet.feed("a", 1)
    fleet.wait_for("a", status="blocked")
    daemon.wait_until(lambda: "sink 'hook'" in fleet.status()["a"]["problem"])
    fleet.define("a", sinks=sinks, memory_limit="2 GiB")
    assert "a: changed" in fleet.tell("reload").stdout
    assert "still busy" not in daemon.stop().log
    ws.write("up", "")
    ws.run(path="pipelines")
    assert fleet.ids("a") == [1]


def test_a_reload_during_a_reload_is_not_lost(ws, fleet):
    """A named pipe as the last file holds the first reload, after it has read a.yaml."""
    daemon = fleet.start()
    os.mkfifo(ws / "pipelines/z.yaml")
    first = ws.spawn("reload", "--state-dir", "state")
    with (ws / "pipelines/z.yaml").open("w"):
        (ws / "pipelines/z.yaml").unlink()
        fleet.define("a", TIMES_TEN)
        daemon.process.send_signal(signal.SIGHUP)
        assert fleet.status()["a"]["status"] == "running"
    assert "a: changed" not in first.wait(None).stdout
    daemon.wait_for_log("reloaded: 1 changed")
    fleet.feed("a", 1)
    fleet.expect("a", 10)


def request(ws, line):
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(os.path.relpath(next(ws.path.glob("state/.control/*.sock"))))
        caller.sendall(line)
        return caller.makefile().read()


def test_no_row_is_lost_in_a_storm_of_requests(ws, fleet):
    chance = random.Random(9)
    daemon = fleet.start()
    for number in range(60):
        fleet.feed("a", number)
        fleet.define("a", [{"filter": chance.choice([f"id > -{number + 1}", "nonsense >"])}])
        action = chance.choice([b"reload\n", b"reload\n", b"pause a\n", b"resume a\n", None])
        if action:
            assert json.loads(request(ws, action))["status"] in (0, 78)
        else:
            daemon.process.send_signal(signal.SIGHUP)
    fleet.define("a")
    fleet.tell("resume", "a")
    fleet.expect("a", *range(60))
    assert daemon.stop().log.count("b: starting") == 1


def test_the_socket_is_private_and_takes_bad_requests(ws, fleet):
    daemon = fleet.start()
    (path,) = ws.path.glob("state/.control/*")
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(os.path.relpath(path))
        assert json.loads(request(ws, b"\xff\x00 nonsense\n"))["status"] == 2
        assert json.loads(request(ws, b"pause \x1b\n"))["errors"].startswith("\\x1b: there is no such pipeline")
        assert request(ws, b"x" * 512) == ""
        daemon.stop()
    assert not path.exists()


def test_an_answer_may_be_larger_than_the_sockets_buffer(fleet):
    long_id = "x" * 700_000
    fleet.define("a", sink={"id": long_id})
    fleet.start()
    assert fleet.status()["a"]["plan"][-1]["id"] == long_id


def test_a_request_waits_while_the_daemon_has_no_descriptor_left(ws, fleet):
    pid = fleet.start().process.pid
    fleet.tell("pause", "a")
    fleet.tell("pause", "b")
    (path,) = ws.path.glob("state/.control/*")
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(os.path.relpath(path))
        client.sendall(b"status\n")
        assert select.select([client], [], [], 0.2)[0] == []
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        client.settimeout(TIMEOUT)
        with client.makefile() as answer:
            assert json.load(answer)["status"] == 0


def test_daemons_share_a_state_folder_and_a_dead_one_is_skipped(ws, fleet):
    daemons = [ws.start(path=f"pipelines/{stem}.yaml") for stem in "ab"]
    for daemon in daemons:
        daemon.wait_for_log("ready: ")
    assert sorted(fleet.status()) == ["a", "b"]
    fleet.tell("pause", "b")
    fleet.tell("reload", env={"MAINPID": str(daemons[0].process.pid)})
    assert ["reloaded" in daemon.log for daemon in daemons] == [True, False]
    for daemon in daemons:
        daemon.kill()
    assert "no daemon is running" in fleet.tell("reload", status=1).log
    fleet.start()
    assert len(list(ws.path.glob("state/.control/*"))) == 1


def test_the_daemon_is_found_beside_its_files_however_long_their_path(ws):
    folder = "long-" * 30
    ws.pipeline(copy_pipeline(), f"{folder}/a.yaml")
    ws.pipeline(copy_pipeline(), "here.yaml")
    daemons = [ws.spawn("run", path) for path in (folder, "here.yaml")]
    wait_until(lambda: all("ready: " in daemon.log for daemon in daemons))
    assert ws.weir("pause", "a", folder).stdout == ws.weir("pause", "a", f"{folder}/a.yaml").stdout == "a: paused\n"
    assert "\nhere " in ws.weir("status").stdout
