"""Cuts the power after each write, sync and rename of a run, and lets weir finish on what the disk kept."""

import random
import re

import pytest
from disk_model import CHANGES, Disk, files_of, lay_down
from harness import KILLED
from pyarrow import ArrowInvalid
from rig import THOROUGH, Rig, published, some_of


def cuts(disk, events, rng=None):
    """Yields each new state that a cut after an event leaves, with what was visible until then."""
    last = None
    for number, event in enumerate(events):
        disk.apply(event)
        # The -shm file is a cache that SQLite rebuilds.
        if event.what in CHANGES and not event.path.endswith("-shm"):
            state = disk.after_cut(rng), published(disk.visible())
            if state != last:
                yield (f"after event {number}, {event.what} {event.path}", *state)
            last = state


def recover(rig, moment, tree, seen):
    print("The power went", moment)
    lay_down(tree, rig.disk)
    rig.run()
    rig.take_trace()
    rig.assert_right()
    rig.assert_kept(seen)


def traced_run(ws):
    rig = Rig(ws)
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


def test_all_that_was_not_synced_is_lost(ws):
    rig, disk, events = traced_run(ws)
    states = list(cuts(disk, events))
    assert len(states) > 30
    for state in states:
        recover(rig, *state)


@pytest.mark.parametrize("seed", range(10 if THOROUGH else 1))
def test_writes_are_torn_and_reordered(ws, seed):
    rig, disk, events = traced_run(ws)
    for state in some_of(cuts(disk, events, random.Random(seed)), 60):
        recover(rig, *state)


@pytest.mark.parametrize("errno", [0, 5], ids=["kill", "EIO"])
def test_a_restart_trusts_nothing_that_is_only_in_the_cache(ws, errno):
    """The process ends just before a sync, or the sync fails. The power goes during the next run, or after it."""
    rig, _, events = traced_run(ws)
    syncs = sum(event.what == "sync" for event in events)
    rng = random.Random(errno)
    for number in some_of(range(1, syncs + 1), 20):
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
        for state in states if THOROUGH else [*rng.sample(states[:6], 1), states[-1]]:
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
