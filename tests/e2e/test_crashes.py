"""A windowed pipeline from files is killed at every crash point and at random moments, and loses and repeats nothing."""

import json
import random
import time

import pytest
from harness import KILLED, copy_pipeline, crash_points, unordered

FILES = 8
MEMORY_LIMITS = ["1 GiB", "1 KiB"]  # State in memory, and spilled.
STEPS = [
    {"deduplicate": {"by": ["id"], "within_watermark": True}},
    {
        "aggregate": {
            "by": ["window(ts, '30 seconds', '10 seconds')", "id % 40 AS bucket"],
            "compute": ["count(*) AS n", "sum(id) AS ids"],
        }
    },
]


def lay_out(ws, rows_per_file, memory_limit):
    """The second sink makes publishing two steps."""
    source = {"max_files_per_trigger": 1, "watermark": {"column": "ts", "delay": "4 seconds"}}
    spec = copy_pipeline(
        "id INT, key INT, ts TIMESTAMP", STEPS, source, {"batch_id_column": "batch"}, memory_limit=memory_limit
    )
    spec["sinks"]["raw"] = {"type": "files", "from": "events", "path": "raw", "format": "json", "partition_by": ["key"]}
    ws.pipeline(spec)
    rng = random.Random(1)
    for number in range(FILES):
        rows = [
            {
                "id": rng.randrange(4 * rows_per_file),
                "key": rng.randrange(3),
                "ts": 1000 + 6 * number - rng.randrange(20),
            }
            for _ in range(rows_per_file)
        ]
        ws.write(f"in/{number}.json", "".join(json.dumps(row) + "\n" for row in rows) + '{"id": "truncated\n')


def outcome(ws):
    rejects = [(row["batch_id"], row["reason"], row["step"], row["record"]) for row in ws.rejects()]
    return unordered(ws.output()), unordered(ws.output("raw")), sorted(rejects)


def undisturbed(new_workspace, rows_per_file, memory_limit):
    ws = new_workspace()
    lay_out(ws, rows_per_file, memory_limit)
    started = time.monotonic()
    ws.run()
    windows, raw, rejects = outcome(ws)
    assert windows
    assert len(raw) == FILES * rows_per_file
    assert {reject[1] for reject in rejects} == {"late", "malformed"}
    return (windows, raw, rejects), time.monotonic() - started


# test_files_after_read.py has the others.
POINTS = [
    name
    for name in crash_points("state", "engine", "connectors/files")
    if not name.startswith(("after_read_", "rejects_"))
]


@pytest.mark.parametrize("point", POINTS)
def test_killed_at_a_crash_point(new_workspace, point):
    want, _ = undisturbed(new_workspace, 100, MEMORY_LIMITS[0])
    statuses = set()
    for memory_limit in MEMORY_LIMITS:
        ws = new_workspace()
        lay_out(ws, 100, memory_limit)
        # At the first visit, again during recovery, and then at later visits, unless the input ends first.
        for visit in (1, 1, 3, 4):
            statuses.add(ws.run(crash_at=f"{point}:{visit}", status=None).status)
        ws.run()
        assert outcome(ws) == want
    assert statuses - {0} == {KILLED}


@pytest.mark.parametrize("memory_limit", MEMORY_LIMITS)
def test_killed_at_random_moments(new_workspace, memory_limit):
    want, seconds = undisturbed(new_workspace, 3000, memory_limit)
    ws = new_workspace()
    lay_out(ws, 3000, memory_limit)
    rng = random.Random(memory_limit)
    statuses = []
    while 0 not in statuses and len(statuses) < 25:
        daemon = ws.start("--available-now")
        time.sleep(rng.uniform(0, seconds / 4) if statuses else 0)
        statuses.append(daemon.kill().status)
    assert set(statuses) - {0} == {KILLED}
    ws.run()
    assert outcome(ws) == want
