"""The units, and the notify, watchdog and reload protocol on a socket of the test's own."""

import re
import socket
import subprocess
import time

import pytest
from control import Fleet
from harness import ROOT, TIMEOUT, WEIR, copy_pipeline

AS_MAIN_PROCESS = ("sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$@"', "sh")


class Manager:
    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0"))
        self.socket.settimeout(TIMEOUT)
        self.env, self.heard = {"NOTIFY_SOCKET": address}, []

    def next_with(self, name, pattern=""):
        while True:
            self.heard.append(dict(line.split("=", 1) for line in self.socket.recv(4096).decode().splitlines()))
            if name in self.heard[-1] and re.search(pattern, self.heard[-1][name]):
                return self.heard[-1]


@pytest.fixture(params=["{}/notify", "@{}"], ids=["path", "abstract"])
def manager(request, ws):
    manager = Manager(request.param.format(ws.path))
    with manager.socket:
        yield manager


def analyze(ws, *words):
    for unit in ROOT.glob("systemd/weir*"):
        ws.write(unit.name, unit.read_text().replace("/usr/local/bin/weir", str(WEIR)))
    return subprocess.run(
        ["systemd-analyze", *words], cwd=ws.path, env=ws.env, capture_output=True, text=True, check=False
    )


def test_systemd_accepts_the_units(ws):
    done = analyze(ws, "verify", "./weir.service", "./weir@.service", "./weir@.timer")
    # It only warns of a setting that it does not know, and may also speak of the machine's own units.
    assert done.returncode == 0 and "weir" not in done.stderr, done.stderr


@pytest.mark.parametrize("unit", ["weir.service", "weir@.service"])
def test_the_sandbox_scores_2_or_less(ws, unit):
    done = analyze(ws, "security", "--offline=true", f"./{unit}")
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 2.0


@pytest.mark.parametrize("unit", ["weir.service", "weir@.service"])
def test_a_unit_outlives_a_killed_program_and_cannot_hang_at_its_start(ws, unit):
    ws.env["SYSTEMD_LOG_LEVEL"] = "debug"  # It then prints each setting as it has understood it, or its default.
    settings = analyze(ws, "verify", f"./{unit}").stdout
    assert re.search(r"OOMPolicy: (\w+)", settings)[1] == "continue"
    assert re.search(r"TimeoutStartSec: (\w+)", settings)[1] != "infinity"


def test_ready_watchdog_reload_and_stop(ws, manager):
    fleet = Fleet(ws)
    fleet.define("a")
    fleet.define("off", enabled=False)
    daemon = ws.start(path="pipelines", env=manager.env | {"WATCHDOG_USEC": "200000"})
    assert "1 disabled (off)" in manager.next_with("READY")["STATUS"]
    manager.next_with("WATCHDOG")
    manager.next_with("WATCHDOG")
    fleet.feed("a", *range(1000))
    manager.next_with("STATUS", r"^1 running, 1 disabled \(off\); [1-9][\d,]* rows/s$")

    fleet.define("a", nonsense=1)
    before_us = time.monotonic() * 1e6
    reloading = ws.spawn("reload", "--state-dir", "state")
    assert before_us <= int(manager.next_with("RELOADING")["MONOTONIC_USEC"]) <= time.monotonic() * 1e6
    assert "edit refused (a)" in manager.next_with("READY")["STATUS"]
    reloading.wait(78)
    daemon.process.terminate()
    manager.next_with("STOPPING")
    daemon.wait()


def test_a_daemon_that_can_start_nothing_is_never_ready(ws, manager):
    ws.pipeline(copy_pipeline(nonsense=1))
    ws.start(env=manager.env).wait(78)
    manager.next_with("STATUS", r"1 invalid \(pipeline\)")
    assert not any("READY" in message for message in manager.heard)


def test_programs_do_not_inherit_the_socket(ws):
    manager = Manager(f"@{ws.path}")
    sink = {"type": "exec", "from": "events", "command": ["sh", "-c", f"cat >/dev/null; env >{ws / 'env'}"]}
    ws.pipeline(copy_pipeline() | {"sinks": {"out": sink}})
    ws.write("in/1.json", [{"id": 1}])
    with manager.socket:
        ws.run(env=manager.env | {"WATCHDOG_USEC": "60000000"})
    assert not re.search("^(NOTIFY_SOCKET|WATCHDOG_)", (ws / "env").read_text(), re.MULTILINE)


def test_programs_do_not_inherit_capabilities(ws):
    script = "cat >/dev/null; grep -h CapEff /proc/$PPID/status /proc/self/status >seen"
    ws.pipeline(
        copy_pipeline() | {"sinks": {"out": {"type": "exec", "from": "events", "command": ["sh", "-c", script]}}}
    )
    ws.write("in/1.json", [{"id": 1}])
    ws.run(under=("unshare", "--map-user=1000", "--map-group=1000", "--keep-caps"))
    ours, its = (int(line.split()[1], 16) for line in (ws / "seen").read_text().splitlines())
    assert ours and not its


@pytest.mark.parametrize("under_systemd", [True, False])
def test_a_path_that_the_sandbox_blocks_names_the_drop_in(ws, under_systemd):
    """A read-only mount in a namespace of the process's own is what ProtectSystem= makes."""
    lake = ws / "the lake"
    lake.mkdir()
    ws.pipeline(copy_pipeline(sink={"path": "the lake/clicks/raw"}))
    ws.write("in/1.json", [{"id": 1}])
    read_only = ("unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', lake)
    log = ws.run(under=read_only + AS_MAIN_PROCESS * under_systemd, status=1).log
    assert "Read-only file system" in log
    assert (f'add the lines `[Service]` and `ReadWritePaths="{lake}"`' in log) == under_systemd


def test_a_missing_credential_names_the_drop_in(ws):
    ws.pipeline(copy_pipeline(steps=[{"filter": "id = ${file:pin}"}]))
    assert "LoadCredential=pin:" in ws.run(under=AS_MAIN_PROCESS, status=78).log
    assert "LoadCredential" not in ws.run(status=78).log
    ws.write("credentials/pin", "1234\n")
    ws.run(under=AS_MAIN_PROCESS, env={"CREDENTIALS_DIRECTORY": str(ws / "credentials")})
