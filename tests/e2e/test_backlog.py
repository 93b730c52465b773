"""With a backlog, a batch commits and is published while the next is read. That must change nothing else."""

import signal
from pathlib import Path

import pytest
from harness import KILLED, OVERLAP_POINT, copy_pipeline, crash_points

FILES, ROWS = 4, 3000
WIDE = "x" * 300  # So that a batch has several pieces, and writes to its file before it ends.
STEPS = [{"deduplicate": {"by": "id"}}, {"set": {"clock": "unix_micros(current_timestamp())"}}]


def lay_out(ws, source=None, **top_level):
    """Half of each file repeats the one before, and one line is bad."""
    source = {"max_files_per_trigger": 1} | (source or {})
    spec = copy_pipeline("id BIGINT, text STRING", STEPS, source, **top_level)
    spec["sinks"]["again"] = spec["sinks"]["out"] | {"path": "again"}
    ws.pipeline(spec)
    for file in range(FILES):
        ids = range(file * ROWS // 2, file * ROWS // 2 + ROWS)
        ws.write(f"in/{file}.json", [{"id": value, "text": WIDE} for value in [*ids, f"bad {file}"]])


def assert_each_once(ws):
    assert sorted(row["id"] for row in ws.output()) == list(range((FILES + 1) * ROWS // 2))
    assert ws.output() == ws.output("again")
    assert len(ws.rejects()) == FILES


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("memory_limit", ["1 GiB", "64 KiB"])
def test_each_batch_is_reported_with_its_own_figures(ws, threads, memory_limit):
    lay_out(ws, {"after_read": "delete"}, memory_limit=memory_limit)
    result = ws.run("--threads", threads, "--log-format", "json")
    assert [(batch["batchId"], batch["numInputRows"]) for batch in result.batches] == [
        (n, ROWS + 1) for n in range(FILES)
    ]
    assert_each_once(ws)
    assert not list((ws / "in").iterdir())


@pytest.mark.parametrize(
    "point",
    crash_points("engine")
    + [OVERLAP_POINT, "files_written", "files_marked", "files_renamed", "state_spilled", "checkpoint_before_commit"],
)
def test_a_kill_loses_and_repeats_nothing(ws, point):
    lay_out(ws, {"after_read": "delete"}, memory_limit="64 KiB")
    ws.run(crash_at=f"{point}:2", status=KILLED)
    ws.run()
    assert_each_once(ws)


def test_a_batch_that_fails_leaves_the_one_before_published(ws):
    lay_out(ws, max_rejects=1)
    ws.write("in/1.json", "{\n{\n")
    for file in (2, 3):
        (ws / f"in/{file}.json").unlink()
    log = ws.run(status=1).log
    assert "batch 0: " in log and "more than max_rejects" in log
    assert len(ws.output()) == ROWS


def test_a_stop_waits_for_the_commit(ws):
    lay_out(ws)
    daemon = ws.start(crash_at=OVERLAP_POINT, env={"WEIR_CRASH_PAUSES": "1"})
    daemon.wait_until(lambda: Path(f"/proc/{daemon.process.pid}/stat").read_text().split()[2] == "T")
    daemon.process.send_signal(signal.SIGTERM)
    assert "batch 0: " in daemon.stop(signal.SIGCONT).log
    assert len(ws.output()) >= ROWS
    ws.run()
    assert_each_once(ws)


def test_a_table_over_the_pipelines_own_output_sees_the_batch_before(ws):
    steps = [{"join": {"with": "written", "type": "left_anti", "using": ["id"]}}]
    written = {"type": "files", "path": "out", "format": "json", "schema": "id BIGINT", "settle": "0s"}
    ws.pipeline(copy_pipeline(steps=steps, source={"max_files_per_trigger": 1}, tables={"written": written}))
    (ws / "out").mkdir()
    for file in range(FILES):
        ws.write(f"in/{file}.json", [{"id": value} for value in range(ROWS + file)])
    ws.run()
    assert [row["id"] for row in ws.output()] == list(range(ROWS + FILES - 1))


def test_a_new_column_in_a_backlog_is_inferred(ws):
    spec = copy_pipeline(source={"max_files_per_trigger": 1})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/first.json", [{"id": -1}])
    ws.run()
    for file in range(FILES):
        ws.write(f"in/{file}.json", [{"id": file} | ({"more": 2} if file == 2 else {}) for _ in range(ROWS)])
    ws.run()
    assert [(row["id"], row.get("more")) for row in ws.output()[1:]] == [
        (file, 2 if file == 2 else None) for file in range(FILES) for _ in range(ROWS)
    ]


def test_kafka_offsets_go_on_through_a_kill(ws, broker):
    topic = broker.topic(partitions=2)
    broker.send(topic, [{"id": value} for value in range(6000)])
    spec = broker.pipeline(topic)
    spec["sources"]["events"]["max_offsets_per_trigger"] = 1200
    ws.pipeline(spec)
    ws.run(crash_at=f"{OVERLAP_POINT}:3", status=KILLED)
    assert len(ws.output()) == 2400
    ws.run()
    assert sorted(row["id"] for row in ws.output()) == list(range(6000))
