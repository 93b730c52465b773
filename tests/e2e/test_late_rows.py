"""What becomes of late rows, and of times from the future."""

import time

import pytest
from harness import PIPELINE, copy_pipeline, unordered
from test_watermarks import COUNT, SCHEMA, watermarked


def with_late_rows(ws, **top_level):
    """The third batch has 4 rows, of which 2 are late."""
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked() | {"max_files_per_trigger": 1}, **top_level))
    if not ws.parts() and not (ws / "in/1.json").exists():
        ws.write("in/1.json", [{"ts": 600}])
        ws.write("in/2.json", [{"ts": 601}])
        ws.write("in/3.json", [{"ts": 700}, {"key": "slow", "ts": 299}, {"ts": 10}, {"ts": 701}])


def test_a_warning_quotes_one_and_says_how_late_it_was(ws):
    with_late_rows(ws)
    (warning,) = ws.run("--log-level", "warning").log.splitlines()
    assert "batch 2 left out 2 late rows" in warning
    assert "3.json line 2" in warning
    assert 'it is late by 5 minutes: row {"key": "slow", "ts": 299}' in warning
    assert [row["reason"] for row in ws.rejects()] == ["late", "late"]


def test_drop_only_counts_them(ws):
    with_late_rows(ws, late_rows="drop", rejects_limit=1)
    log = ws.run().log
    assert "2 late" in log
    assert "left out" not in log
    assert ws.rejects() == []
    assert "are only counted" in ws.weir("explain", "--state-dir", "state", PIPELINE).stdout


def test_a_full_rejects_folder_pauses_for_a_late_row(ws):
    full = ws.write("state/pipeline.rejects/old.json", "x" * 2000)
    with_late_rows(ws, rejects_limit="1 KiB")
    assert "`late_rows: drop` only counts those" in ws.run(status=1).log
    full.unlink()
    ws.run()
    assert len(ws.rejects()) == 2


@pytest.mark.parametrize("late_rows", ["keep", "drop"])
@pytest.mark.parametrize(("strict", "enough"), [(1, 2), ("49%", "50%")])
def test_max_late_stops_before_the_commit(ws, strict, enough, late_rows):
    with_late_rows(ws, max_late=strict, late_rows=late_rows)
    log = ws.run(status=1).log
    assert "2 of the 4 rows of batch 2 are late, which is more than max_late allows" in log
    assert "3.json line 2" in log
    assert ws.rejects() == []
    assert "`max_late` cannot be exported" in ws.weir("export", "spark", PIPELINE, status=78).log

    with_late_rows(ws, max_late=enough, late_rows=late_rows)
    ws.run("--flush")
    assert sorted(row["start"] for row in ws.output()) == [600, 601, 700, 701]


def test_max_late_is_a_share_or_a_count(ws):
    with_late_rows(ws, max_late="some")
    assert "max_late must be a share from 0% to 100% or a whole number of rows" in ws.check(status=78).log


def from_the_future(ws, **options):
    now = int(time.time())
    ws.pipeline(copy_pipeline(SCHEMA, COUNT, watermarked(**options) | {"max_files_per_trigger": 1}))
    for number, ts in enumerate([now + 2 * 86400, now - 30, now - 20, now - 10]):
        ws.write(f"in/{number}.json", [{"ts": ts}])
    return now


def test_a_row_from_the_future_is_counted_but_does_not_move_the_watermark(ws):
    now = from_the_future(ws)
    log = ws.run().log
    assert "0.json line 1 has the event time" in log
    assert "more than a day ahead of the clock; such rows are processed, but do not move the watermark" in log
    assert unordered(ws.output()) == [{"start": now - 30, "n": 1}, {"start": now - 20, "n": 1}]
    ws.run("--flush")
    assert (len(ws.output()), ws.rejects()) == (4, [])


def test_max_ahead_off_is_sparks_rule(ws):
    from_the_future(ws, max_ahead="off")
    assert "ahead of the clock" not in ws.run().log
    assert [row["reason"] for row in ws.rejects()] == ["late", "late"]
    assert "withWatermark" in ws.weir("export", "spark", PIPELINE).stdout


def test_max_ahead_is_a_duration_or_off(ws):
    from_the_future(ws, max_ahead="never")
    assert "max_ahead must be a duration or `off`" in ws.check(status=78).log
