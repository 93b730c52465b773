"""The exec sink: what the program gets, what its failures lead to, and repeats only with the same id and rows."""

from pathlib import Path

import pytest
from harness import KILLED, copy_pipeline, crash_points, json_lines, wait_until

CLOCK = [{"set": {"clock": "unix_micros(current_timestamp())"}}]  # Differs if a batch is computed twice.
KEEP = 'cat >"draft.$$" && mv "draft.$$" "got/$WEIR_BATCH_ID.$$"'


def lay_out(ws, script, batches=([1, 2], [3]), steps=(), **sink):
    spec = copy_pipeline("id BIGINT, pad STRING", steps, {"max_files_per_trigger": 1})
    spec["sinks"]["program"] = {"type": "exec", "from": spec["sinks"]["out"]["from"], "command": ["sh", "-c", script]}
    spec["sinks"]["program"] |= sink
    ws.pipeline(spec)
    (ws / "got").mkdir(exist_ok=True)
    for number, batch in enumerate(batches):
        ws.write(f"in/{number}.json", [{"id": value, "pad": "x" * 60} for value in batch])


def received(ws):
    """The text of each batch. One that came again must be the same."""
    batches = {}
    for path in (ws / "got").iterdir():
        assert batches.setdefault(int(path.stem), path.read_text()) == path.read_text()
    return [batches[number] for number in sorted(batches)]


@pytest.mark.parametrize(
    ("format", "texts"),
    [("json", ['{"id":1}\n{"id":2}\n', '{"id":3}\n']), ("csv", ["id\n1\n2\n", "id\n3\n"])],
)
def test_each_batch_is_on_standard_input(ws, format, texts):
    lay_out(ws, KEEP, steps=[{"select": "id"}], format=format)
    ws.run()
    assert received(ws) == texts
    assert len(list((ws / "got").iterdir())) == 2


def test_no_shell_reads_arguments_and_no_stray_variable_is_passed(ws):
    script = 'printf "%s|%s|%s" "$1" "$MINE" "$DATABASE_PASSWORD" >seen'
    lay_out(ws, "", command=["sh", "-c", script, "sh", "$(touch made); *"], env={"MINE": "a b"})
    ws.run(env={"DATABASE_PASSWORD": "hidden"})
    assert (ws / "seen").read_text() == "$(touch made); *|a b|"
    assert not (ws / "made").exists()


@pytest.mark.parametrize(
    ("failure", "words"),
    [("exit 3", "status 3"), ("kill -9 $$", "signal|SIGKILL"), ("sleep 600", "within its timeout of 1 second")],
)
def test_a_failure_is_reported_and_the_batch_comes_again(ws, failure, words):
    script = f"{KEEP}; [ -e failed ] && exit; touch failed; seq 5000 >&2; echo the cause >&2; {failure}"
    lay_out(ws, script, steps=CLOCK, timeout="1 second" if "sleep" in failure else "1 hour")
    daemon = ws.start()
    daemon.wait_for_log(f"sink 'program'.*batch 0.*({words}).*the cause")
    daemon.wait_for_log("batch 1: ")
    daemon.stop()
    assert len(list((ws / "got").glob("0.*"))) >= 2
    assert json_lines("".join(received(ws))) == ws.output() and len(ws.output()) == 3


def is_gone(pid):
    try:
        return " Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_program_and_its_children_end_with_weir(ws, end):
    lay_out(ws, "sleep 600 & echo $! >draft; mv draft pid; wait")
    daemon = ws.start()
    daemon.wait_until((ws / "pid").exists)
    getattr(daemon, end)()
    wait_until(lambda: is_gone(int((ws / "pid").read_text())))
    lay_out(ws, KEEP, batches=())
    ws.run()
    assert [row["id"] for row in json_lines("".join(received(ws)))] == [1, 2, 3]


OWN_POINTS = [*crash_points("connectors/exec"), "spool_written", "spool_released"]


@pytest.mark.parametrize("point", [*OWN_POINTS, *crash_points("engine")])
def test_killed_at_a_crash_point(ws, point):
    lay_out(ws, KEEP, [range(start, start + 900) for start in (0, 900, 1800)], CLOCK)
    statuses = [ws.run(crash_at=f"{point}:{visit}", status=None).status for visit in (1, 2, 3)]
    assert set(statuses) <= {0, KILLED} and (KILLED in statuses or point not in OWN_POINTS)
    ws.run()
    assert json_lines("".join(received(ws))) == ws.output() and len(ws.output()) == 2700
    assert sum(path.stat().st_size for path in (ws / "state/pipeline.db.spool").iterdir()) == 0


def test_an_emptied_spool_file_stops_the_pipeline_until_it_is_restored(ws):
    lay_out(ws, KEEP, [range(900), [900]])
    ws.run(crash_at="batch_committed", status=KILLED)
    (spooled,) = (ws / "state/pipeline.db.spool").iterdir()
    saved = spooled.read_bytes()
    spooled.write_bytes(b"")
    for _ in range(2):  # The first failure must not count the batch as published.
        log = ws.run(status=1).log
        assert f"{spooled.name} is damaged" in log and "--sink program" in log
        assert not any(received(ws))
    spooled.write_bytes(saved)
    for partial in (ws / "got").iterdir():
        partial.unlink()
    ws.run()
    assert [row["id"] for row in json_lines("".join(received(ws)))] == list(range(901))


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("cat | wc", 78, "must be a list"),
        (["cat", "${file:token}"], 78, "pass it in `env`"),
        (["wc -l"], 0, "put a comma between"),
    ],
)
def test_check_finds(ws, command, status, words):
    ws.write("token", "sesame")
    lay_out(ws, "", command=command)
    assert words in ws.check(status=status).log
