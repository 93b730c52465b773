"""What the log says, in text and in JSON, and that data cannot forge it."""

import os
import re
import signal
import subprocess
import uuid

import pytest
from control import on_terminal
from harness import WEIR, copy_pipeline, json_lines

ENTRY = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z (debug  |info   |warning|error  ) "


@pytest.fixture
def windowed(ws):
    """The third batch has a row that counts, a late row and a malformed one, and closes no window."""
    source = {"max_files_per_trigger": 1, "watermark": {"column": "ts", "delay": "0 seconds"}}
    steps = [{"aggregate": {"by": "window(ts, '1 minute')", "compute": "count(*) AS n"}}]
    ws.pipeline(copy_pipeline("ts TIMESTAMP", steps, source))
    ws.write("in/0.json", [{"ts": "2026-03-01T12:00:30Z"}] * 1200)
    ws.write("in/1.json", [{"ts": "2026-03-01T12:00:40Z"}])
    ws.write("in/2.json", '{"ts":"2026-03-01T12:00:35Z"}\n{"ts":"2026-03-01T11:00:00Z"}\n{"ts":\n')
    return ws


def test_a_line_for_each_batch(windowed):
    lines = re.findall(ENTRY + r"pipeline: (batch \d+: .*)", windowed.run().log)
    assert [re.sub(r"[\d.]+ (B|KiB|MiB|ms|s)\b", "N", line) for _, line in lines] == [
        "batch 0: 1,200 rows in, 0 out, 0 rejected, 0 late; watermark none yet; state 1 key, N; lag 2 files; N",
        "batch 1: 1 row in, 0 out, 0 rejected, 0 late; watermark 2026-03-01T12:00:30.000Z; state 1 key, N; lag 1 file; N",
        "batch 2: 3 rows in, 0 out, 1 rejected, 1 late; watermark 2026-03-01T12:00:40.000Z; state 1 key, N; lag 0; N",
    ]


def test_json_has_sparks_names(windowed):
    first, second, third = windowed.run("--log-format", "json").batches
    assert (third["name"], third["batchId"], third["numInputRows"]) == ("pipeline", 2, 3)
    assert (third["numRejectedRows"], third["numLateRows"], third["sink"]) == (1, 1, {"numOutputRows": 0})
    assert (first["eventTime"], third["eventTime"]) == ({}, {"watermark": "2026-03-01T12:00:40.000Z"})
    assert third["stateOperators"][0].items() >= {"numRowsTotal": 1, "numRowsDroppedByWatermark": 1}.items()
    assert second["sources"][0].items() >= {"description": "events", "metrics": {"lag": 1, "lagUnit": "files"}}.items()
    assert first["inputRowsPerSecond"] == 0 < first["processedRowsPerSecond"]
    assert first["durationMs"]["triggerExecution"] == first["batchDuration"]
    assert first["runId"] == third["runId"]


def test_the_id_outlasts_a_run_and_the_run_id_does_not(windowed):
    first = windowed.run("--log-format", "json").batches[0]
    windowed.write("in/3.json", [{"ts": "2026-03-01T12:00:41Z"}])
    result = windowed.run("--log-format", "json")
    later = result.batches[0]
    assert str(uuid.UUID(first["id"])) == later["id"] and first["runId"] != later["runId"]
    assert (
        later["stateOperators"][0].items() >= {"operatorName": "stateStoreSave", "stepId": "result.aggregate.1"}.items()
    )
    for told in ("reads events (folder ", "continuing after batch 2", "restored state: 1 key"):
        assert told in result.log


@pytest.fixture
def frequent(ws):
    """50 batches, each with two good rows and a bad one."""
    spec = copy_pipeline(source={"max_files_per_trigger": 1})
    ws.pipeline(spec | {"sinks": {"out": {"type": "console", "from": "events", "format": "json"}}})
    for number in range(50):
        ws.write(f"in/{number}.json", '{"id":1}\n{"id":2}\nbad\n')
    return ws


def test_frequent_batches_are_summed_up_and_repeats_counted(frequent):
    daemon = frequent.start("--log-format", "json")
    daemon.wait_until(lambda: daemon.stdout.count("\n") == 100)
    frequent.weir("pause", "pipeline", "--state-dir", "state")
    result = daemon.stop()
    batches = result.batches
    totals = [sum(batch[field] for batch in batches) for field in ("numBatches", "numInputRows", "numRejectedRows")]
    assert totals == [50, 150, 50] and len(batches) < 35
    assert sum(batch["sources"][0]["numInputRows"] for batch in batches) == 150
    assert re.search(r"batches \d+ to \d+: ", result.log) and batches[-1]["batchId"] == 49
    warnings = [entry["message"] for entry in json_lines(result.log) if entry["level"] == "warning"]
    assert all(f"in/{number}.json" in warning for number, warning in enumerate(warnings[:5]))
    assert sum(int(re.match(r"(\d+) more like this in .*: batch", warning)[1]) for warning in warnings[5:]) == 45


def test_debug_level_holds_nothing_back(frequent):
    log = frequent.run("--log-level", "debug").log
    assert log.count("3 rows in") == log.count("sent rows to") == 50


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(ws, env, coloured):
    ws.pipeline(copy_pipeline(nmae="x"))
    with on_terminal(ws, "run", "pipeline.yaml", env=env) as screen:
        text = screen.read_until(lambda text: False)
    assert "is not started" in text and ("\x1b[31m error" in text) == ("\x1b[0m" in text) == coloured


def test_a_progress_bar_on_a_terminal(ws):
    """The batch builds 10 GB of text, so it is still running when the bar has been seen."""
    ws.pipeline(copy_pipeline("id INT", [{"filter": "upper(repeat('x', id)) = 'X'"}]))
    ws.write("in/1.json", '{"id":5000}\n' * 2_000_000)
    with on_terminal(ws, "run", "--available-now", "--threads=1", "pipeline.yaml") as screen:
        assert re.search(r"\r\[#*-+\] +\d+%  [\d:]+ left", screen.read_until(lambda text: " left\x1b" in text))
        screen.process.send_signal(signal.SIGINT)
        text = screen.read_until(lambda text: False)
    assert re.search(r"left(\x1b\[K)?\r\x1b\[K[^\r]*stopping on SIGINT", text) and text.endswith("\r\x1b[K")


def test_log_level(windowed):
    assert windowed.run("--log-level", "error").log == ""


def test_errors_in_the_file_are_json_too(ws):
    ws.pipeline(copy_pipeline(nmae="x"))
    entry = next(e for e in json_lines(ws.run("--log-format=json", status=78).log) if e["level"] == "error")
    assert entry["message"].startswith("pipeline.yaml:1:1: unknown option 'nmae'")
    assert "1 | nmae: x" in entry["excerpt"]


def test_data_cannot_forge_a_line(ws):
    ws.pipeline(copy_pipeline(on_error="fail"))
    ws.write("in/a\nforged\r\x1b[2J\u2028.json", "broken\n")
    log = ws.run(status=1).log
    assert r"a\nforged\r\x1b[2J\u2028.json" in log
    assert all(re.match(ENTRY, line) for line in log.splitlines())
    assert any("a\nforged" in entry["message"] for entry in json_lines(ws.run("--log-format=json", status=1).log))


@pytest.mark.parametrize("is_journal", [True, False])
def test_priorities_only_when_standard_error_is_the_journal(ws, is_journal):
    ws.pipeline(copy_pipeline(nmae="x"))
    with (ws / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = ws.env | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino + (not is_journal)}"}
        done = subprocess.run([WEIR, "run", "pipeline.yaml"], cwd=ws.path, env=env, stderr=journal, check=False)
    assert done.returncode == 78
    prefixes = [line[:3] for line in (ws / "journal").read_text().splitlines() if line.startswith("<")]
    assert prefixes == (["<6>"] + ["<3>"] * 5 if is_journal else [])
