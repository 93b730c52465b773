"""The keyed operator's timers by the clock, through the step of tests/tools/weir_with_timers.c."""

import time

import pytest
from harness import TOOLS, copy_pipeline

KEYS = 6000
A_DAY_MS = 24 * 3600 * 1000


@pytest.mark.parametrize("limit", ["1 KiB", "1 GiB"])
def test_each_timer_fires_once_and_never_early(ws, limit):
    ws.program = TOOLS / "weir_with_timers"
    ws.pipeline(copy_pipeline("key BIGINT, at_ms BIGINT", [{"alarm": {}}], memory_limit=limit))
    ws.write("in/1.json", [{"key": key, "at_ms": int(time.time() * 1000) + A_DAY_MS} for key in range(KEYS)])
    ws.run()
    assert ws.output() == []

    # A third is brought forward, some of it into the past, and a third is cleared.
    now_ms = int(time.time() * 1000)
    wanted = {key: now_ms + key % 5 * 400 - 400 for key in range(0, KEYS, 3)}
    cleared = {key: None for key in range(1, KEYS, 3)}
    rows = [*((key, now_ms) for key in cleared), *wanted.items(), *cleared.items()]
    ws.write("in/2.json", [{"key": key, "at_ms": at_ms} for key, at_ms in rows])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    daemon.kill()
    daemon = ws.start()
    daemon.wait_until(lambda: len(ws.output()) >= len(wanted))
    daemon.stop()

    assert sorted(row["key"] for row in ws.output()) == list(wanted)
    assert all(row["at_ms"] >= wanted[row["key"]] for row in ws.output())
