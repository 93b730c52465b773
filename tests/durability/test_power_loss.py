"""Cuts the power after each write, sync and rename of a run, and lets weir finish on what the disk kept."""

import random
import re

import pytest
from disk_model import Disk, files_of, lay_down
from harness import KILLED, OVERLAP_POINT
from pyarrow import ArrowInvalid
from rig import LARGE_KEY_BYTES, STATE, THOROUGH, Rig, cuts, published, some_of


def recover(rig, moment, tree, seen):
    print("The power went", moment)
    lay_down(tree, rig.disk)
    rig.run()
    rig.take_trace()
    rig.assert_right()
    rig.assert_kept(seen)


def traced_run(ws, **settings):
    rig = Rig(ws, **settings)
    disk = Disk(rig.disk)
    rig.run()
    rig.assert_right()
    return rig, disk, rig.take_trace()


def test_the_model_sees_every_change(ws):
    def contents(disk):
        tree = disk.visible()
        # SQLite maps the one into memory, and the other is written by stdio. Neither matters after a restart.
        del tree["state"]["pipeline.db-shm"], tree["state"]["pipeline.db.lock"]
        tree.pop("events.db-shm", None)
        return dict(files_of(tree))

    rig, disk, events = traced_run(ws)
    for event in events:
        disk.apply(event)
    assert contents(disk) == contents(Disk(rig.disk))


@pytest.mark.parametrize("overlaps", [False, True], ids=["in turn", "overlapping"])
def test_all_that_was_not_synced_is_lost(ws, overlaps):
    rig, disk, events = traced_run(ws, overlaps=overlaps)
    states = list(cuts(disk, events))
    assert len(states) > 20
    for state in states:
        recover(rig, *state)


@pytest.mark.parametrize("seed", range(10 if THOROUGH else 1))
@pytest.mark.parametrize("overlaps", [False, True], ids=["in turn", "overlapping"])
def test_writes_are_torn_and_reordered(ws, seed, overlaps):
    rig, disk, events = traced_run(ws, overlaps=overlaps)
    for state in some_of(cuts(disk, events, random.Random(seed)), 30 if overlaps else 60):
        recover(rig, *state)


def test_a_wal_checkpoint_beside_the_next_batch(ws):
    """Each batch makes the log long. The power goes just before a sync of the checkpoint, with its writes torn."""
    rig, disk, events = traced_run(ws, key_bytes=LARGE_KEY_BYTES)
    syncs = [
        n for n, event in enumerate(events) if event.what == "sync" and re.search(r"pipeline\.db(-wal)?$", event.path)
    ]
    assert sum(events[number].path.endswith(".db") for number in syncs) >= 3
    chosen, rng = some_of(syncs, 8), random.Random(0)
    for number, event in enumerate(events):
        if number in chosen:
            recover(rig, f"before event {number}", disk.after_cut(rng), published(disk.visible()))
        disk.apply(event)


@pytest.mark.parametrize("errno", [0, 5], ids=["kill", "EIO"])
def test_a_restart_trusts_nothing_that_is_only_in_the_cache(ws, errno):
    """The process ends just before a sync, or the sync fails. The power goes during the next run, or after it."""
    rig, _, events = traced_run(ws)
    syncs = [event.path for event in events if event.what == "sync"]
    rng = random.Random(errno)
    # The rejects folder is made only when it is needed, and may be deleted, so its syncs take other ways.
    of_rejects = {number for number, path in enumerate(syncs, 1) if path.endswith(".rejects")}
    for number in sorted({*some_of(range(1, len(syncs) + 1), 10), *of_rejects}):
        lay_down({}, rig.disk)
        disk = Disk(rig.disk)
        rig.run(fault=f"sync:{number}:{errno}", status=None if errno else KILLED)
        first = rig.take_trace()
        rig.run()
        events = first + rig.take_trace()
        fault = next(index for index, event in enumerate(events) if event.what == "fault")
        for event in events[: fault + 1]:
            disk.apply(event)
        print("The fault was at", events[fault].path)
        states = list(cuts(disk, events[fault + 1 :]))
        for state in states if THOROUGH or number in of_rejects else [*rng.sample(states[:6], 1), states[-1]]:
            recover(rig, *state)


@pytest.mark.parametrize(
    "path",
    [
        r"pipeline\.db-wal",
        r"out/\.weir.*/.+",
        r"out/side=\d",
        r"lake/.*\.parquet",
        r"lake/_delta_log",
        r"events\.db(-wal)?",
    ],
)
def test_the_sweep_notices_a_missing_sync(ws, path):
    rig, disk, events = traced_run(ws)
    careless = [event for event in events if not (event.what == "sync" and re.search(f"/{path}$", event.path))]
    assert len(careless) < len(events)
    with pytest.raises((AssertionError, ArrowInvalid)):
        for state in reversed(list(cuts(disk, careless))):
            recover(rig, *state)


def test_the_overlapping_rig_does_overlap(ws):
    Rig(ws, overlaps=True)
    ws.run(*STATE, crash_at=f"{OVERLAP_POINT}:2", status=KILLED)
