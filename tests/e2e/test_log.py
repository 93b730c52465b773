"""What the log says, in text and in JSON, and that data cannot forge it."""

import os
import re
import subprocess

import pytest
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
    assert prefixes == (["<6>", "<3>", "<3>", "<3>", "<3>"] if is_journal else [])
