"""Commands, flags, exit codes, folders of pipelines, signals and checkpoints that must be refused."""

import os
import re
import resource
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from harness import copy_pipeline

ROWS = [{"id": 1}, {"id": 2}]


def add_pipeline(ws, name, /, **options):
    """pipelines/NAME copies ROWS from in/ to out-STEM/."""
    sink = {"path": f"../out-{name.rsplit('.', 1)[0]}"}
    ws.pipeline(copy_pipeline(source={"path": "../in"}, sink=sink, **options), f"pipelines/{name}")
    if not (ws / "in/1.json").exists():
        ws.write("in/1.json", ROWS)


@pytest.fixture
def copying(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/1.json", ROWS)
    return ws


def test_help_and_version(ws):
    assert re.fullmatch(
        r"weir \d+\.\d+\.\d+(-dev)? \(commit ([0-9a-f]{12}(, modified)?|unknown)\)\n", ws.weir("--version").stdout
    )
    commands = re.findall(r"^  (\w+)  ", ws.weir("--help").stdout, re.MULTILINE)
    assert {"run", "check"} <= set(commands)
    for command in commands:
        text = ws.weir(command, "--help").stdout
        assert f"Usage: weir {command}" in text and f"Example:\n  weir {command}" in text
        assert ws.weir("help", command).stdout == text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage: weir COMMAND"),
        ("chek", "unknown command 'chek'; did you mean 'check'?"),
        ("p.yaml", "did you mean 'weir run p.yaml'?"),
        ("run --availble-now p.yaml", "unknown option '--availble-now'; did you mean '--available-now'?"),
        ("run --flush p.yaml", "needs --available-now"),
        ("run --available-now=no p.yaml", "--available-now takes no value"),
        ("run --threads 0 p.yaml", "--threads must be a whole number from 1 to 256, not '0'"),
        ("run p.yaml --state-dir", "--state-dir needs a value"),
        ("run --log-format=xml p.yaml", "--log-format must be text or json, not 'xml'"),
        ("check --threads 2 p.yaml", "unknown option '--threads'"),
    ],
)
def test_wrong_usage_exits_2(ws, words, message):
    assert message in ws.weir(*words.split(), status=2).log


@pytest.mark.parametrize("command", ["check", "run"])
def test_nothing_to_run_exits_78(ws, command):
    (ws / "empty").mkdir()
    assert "missing.yaml: No such file or directory" in ws.weir(command, "missing.yaml", status=78).log
    assert "it has no *.yaml or *.yml file" in ws.weir(command, "empty", status=78).log


def test_check_writes_nothing(copying):
    before = sorted(copying.path.rglob("*"))
    assert copying.check().stdout == "pipeline.yaml: ok\n"
    assert sorted(copying.path.rglob("*")) == before


@pytest.mark.parametrize(
    ("section", "keys"),
    [
        ("sources", {"type": "files", "format": "json", "schema": "id BIGINT"}),
        ("sources", {"type": "files", "format": "json"}),
        ("sources", {"type": "delta"}),
        ("tables", {"type": "files", "format": "json", "schema": "id BIGINT"}),
        ("tables", {"type": "sqlite", "table": "ids", "schema": "id BIGINT"}),
        ("tables", {"type": "delta"}),
    ],
)
def test_check_warns_of_an_input_that_does_not_exist(ws, section, keys):
    spec = copy_pipeline(steps=[{"join": {"with": "other", "using": ["id"]}}])
    spec.setdefault(section, {})["other"] = keys | {"path": "mistyped"}
    ws.pipeline(yaml.safe_dump(spec))  # As text, so that no folder is made for it.
    (ws / "in").mkdir()
    result = ws.check()
    assert result.stdout == "pipeline.yaml: ok\n"
    assert re.findall(r"pipeline.yaml:\d+:\d+: warning: '(\w+)' reads (\S+), which does not exist", result.log) == [
        ("other", str(ws / "mistyped"))
    ]
    (ws / "mistyped").mkdir()
    assert "does not exist" not in ws.check().log


@pytest.mark.parametrize(
    ("flags", "env", "want"),
    [([], None, "pipelines/.weir"), ([], "one:two", "one"), (["--state-dir=mine"], "one", "mine")],
)
def test_state_dir(ws, flags, env, want):
    add_pipeline(ws, "a.yaml")
    ws.weir("run", "pipelines/a.yaml", "--available-now", *flags, env={"STATE_DIRECTORY": env} if env else {})
    assert list(ws.path.rglob("*.db")) == [ws / want / "a.db"]


def test_a_folder_runs_its_visible_yaml_files_once(ws):
    for name in ("a.yaml", "b.yml", "_c.yaml", ".d.yaml", "e.txt"):
        add_pipeline(ws, name)
    add_pipeline(ws, "f.yaml", enabled=False)
    result = ws.run("./pipelines/a.yaml", path="pipelines")
    assert sorted(path.name for path in ws.path.glob("out-*")) == ["out-a", "out-b"]
    assert ws.output("out-a") == ws.output("out-b") == ROWS
    assert "f: not started: it has 'enabled: false'" in result.log


@pytest.mark.parametrize(("option", "value"), [("name", "same"), ("checkpoint", "same.db")])
def test_pipelines_cannot_share(ws, option, value):
    add_pipeline(ws, "a.yaml", **{option: value})
    add_pipeline(ws, "b.yaml", **{option: value})
    for result in (ws.check(path="pipelines", status=78), ws.run(path="pipelines", status=78)):
        assert re.search(rf"b\.yaml: the pipeline in pipelines/a\.yaml .* another '{option}'", result.log)
    assert (ws.output("out-a"), ws.output("out-b")) == (ROWS, [])


def test_bad_pipelines_do_not_stop_a_good_one(ws):
    add_pipeline(ws, "a.yaml", no_such_option=1)
    add_pipeline(ws, "b.yaml", steps=[{"select": "1 / (id - 1) AS x"}], on_error="fail")
    add_pipeline(ws, "c.yaml")
    daemon = ws.start(path="pipelines")
    daemon.wait_for_log("a.yaml is not started")
    daemon.wait_for_log("b: failed")
    ws.write("in/2.json", [{"id": 3}])
    daemon.wait_until(lambda: len(ws.output("out-c")) == 3)
    daemon.stop()
    ws.run(path="pipelines", status=1)
    (ws / "pipelines/b.yaml").unlink()
    ws.run(path="pipelines", status=78)


def test_a_daemon_whose_last_pipeline_fails_exits_1(ws):
    ws.pipeline(copy_pipeline(on_error="fail"))
    ws.write("in/1.json", "not json\n")
    ws.start().wait(status=1)


NO_ROOM = ("prlimit", "--fsize=4000:unlimited")  # Enough for the log, but not for a checkpoint.


def test_a_passing_failure_is_retried(copying):
    daemon = copying.start(under=NO_ROOM)
    daemon.wait_for_log("; trying again in 500 milliseconds")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.wait_until(lambda: copying.output() == ROWS)
    daemon.stop()


def test_a_finite_run_gives_up_retrying(copying):
    assert copying.run(under=NO_ROOM, status=1).log.count("trying again") == 3


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_an_idle_daemon(copying, signal_number):
    daemon = copying.start()
    daemon.wait_for_log("batch 0")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("reloaded: 1 unchanged")
    assert "pipeline: stopped" in daemon.stop(signal_number).log


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def test_sigterm_inside_a_large_batch_abandons_it(ws):
    """The batch builds 10 GB of text, so a second of work is well inside it."""
    ws.pipeline(copy_pipeline("id INT", [{"filter": "upper(repeat('x', id)) = 'X'"}]))
    ws.write("in/1.json", '{"id":1}\n' + '{"id":5000}\n' * 2_000_000)
    daemon = ws.start("--threads", 2)
    daemon.wait_until(lambda: cpu_seconds(daemon.process.pid) > 1, "the batch to be under way")
    log = daemon.stop().log
    assert "pipeline: stopped" in log and "batch 0" not in log
    assert ws.output() == []

    ws.pipeline(copy_pipeline("id INT", [{"filter": "id = 1"}]))
    assert "2,000,001 rows in" in ws.run().log
    assert ws.output() == [{"id": 1}]


def test_sigterm_ends_a_daemon_whose_sink_is_stuck(ws):
    spec = copy_pipeline("text STRING") | {"sinks": {"out": {"type": "console", "from": "events", "format": "json"}}}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"text": "x" * 1000}] * 1000)
    read_end, write_end = os.pipe()
    with open(read_end, "rb", buffering=0) as unread, open(write_end, "wb") as pipe:
        daemon = ws.start(stdout=pipe)
        assert unread.read(1) == b"{"
        daemon.stop()
    assert len(ws.run().rows) == 1000


def test_a_second_process_is_locked_out(copying):
    daemon = copying.start()
    daemon.wait_for_log("batch 0")
    assert f"is in use by process {daemon.process.pid}" in copying.run(status=1).log
    daemon.stop()
    copying.run()
    assert copying.output() == ROWS


def set_newer_format(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 9999")


def replace_with_other_database(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE customers (name)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_text("some notes\n" * 50), "is not a weir checkpoint"),
        (replace_with_other_database, "another program's database"),
        (set_newer_format, "written by a newer weir"),
    ],
    ids=["cut", "empty", "text", "other database", "newer"],
)
def test_an_unusable_checkpoint_is_left_untouched(copying, spoil, message):
    copying.run()
    checkpoint = copying / "state/pipeline.db"
    spoil(checkpoint)
    before = checkpoint.read_bytes()
    assert message in copying.run(status=1).log
    assert checkpoint.read_bytes() == before
    assert copying.output() == ROWS


def test_another_pipelines_checkpoint_is_refused(copying):
    copying.run()
    before = (copying / "state/pipeline.db").read_bytes()
    copying.pipeline(copy_pipeline(checkpoint="state/pipeline.db"), "other.yaml")
    assert "belongs to pipeline 'pipeline', not 'other'" in copying.start(path="other.yaml").wait(status=78).log
    assert (copying / "state/pipeline.db").read_bytes() == before
