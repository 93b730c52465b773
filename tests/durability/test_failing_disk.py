"""Fails each call on the disk in turn. Once the disk is well again, the daemon must finish by itself."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest
from disk_model import read_trace
from rig import LARGE_KEY_BYTES, THOROUGH, Rig, some_of

FAULTS = [
    ("write", errno.ENOSPC),
    ("write", errno.EIO),
    ("sync", errno.EIO),
    ("sync", errno.ENOSPC),
    ("rename", errno.EIO),
    ("rename", errno.ENOSPC),
    ("open", errno.EMFILE),
    ("open", errno.ENOSPC),
    ("open", errno.EIO),
]
# Runs mostly wait for a retry, so several share a core.
AT_ONCE = 6


def has_finished(daemon):
    return "batch 2: " in daemon.log or "continuing after batch 2" in daemon.log


def ride_out(ws, fault, lasts, **settings):
    rig = Rig(ws, **settings)
    hold = ws.write("hold", "") if lasts else ws / "hold"
    daemon = rig.start(fault=fault, hold=hold)
    try:
        if lasts:
            daemon.wait_until(lambda: "again in" in daemon.log or has_finished(daemon))
            hold.unlink()
        daemon.wait_until(lambda: has_finished(daemon) and rig.is_right())
        daemon.stop()
        rig.assert_right()
    except AssertionError as failure:
        raise AssertionError(f"fault {fault}: {failure}\n{daemon.log}") from failure
    return any(event.what == "fault" for event in read_trace(rig.trace))


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "persistently"])
@pytest.mark.parametrize(("kind", "failure"), FAULTS, ids=[f"{kind}-{errno.errorcode[code]}" for kind, code in FAULTS])
def test_each_call_fails(new_workspace, kind, failure, lasts):
    rig = Rig(new_workspace())
    rig.run()
    calls = sum(event.what == "call" and event.data.decode() == kind for event in rig.take_trace())
    # Each test of a short run starts elsewhere, so that together they cover more.
    numbers = some_of(range(1 + (failure + 3 * lasts) % 7 * (not THOROUGH), calls + 1), AT_ONCE)
    jobs = [(new_workspace(), f"{kind}:{number}:{failure}", lasts) for number in numbers]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        struck = list(pool.map(lambda job: ride_out(*job), jobs))
    assert sum(struck) >= len(jobs) // 2


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "persistently"])
def test_each_call_fails_while_batches_overlap(new_workspace, lasts):
    rig = Rig(new_workspace(), overlaps=True)
    rig.run()
    calls = sum(event.what == "call" for event in rig.take_trace())
    numbers = some_of(range(1, calls + 1), 3 * AT_ONCE)
    jobs = [(new_workspace(), f"any:{number}:{errno.EIO}", lasts) for number in numbers]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        struck = list(pool.map(lambda job: ride_out(*job, overlaps=True), jobs))
    assert sum(struck) >= len(jobs) // 2


@pytest.mark.parametrize(("kind", "failure"), [("write", errno.ENOSPC), ("sync", errno.EIO)])
def test_a_fold_beside_the_next_batch_fails(new_workspace, kind, failure):
    rig = Rig(new_workspace(), key_bytes=LARGE_KEY_BYTES)
    rig.run()
    calls = [event for event in rig.take_trace() if event.what == "call" and event.data.decode() == kind]
    numbers = [number for number, call in enumerate(calls, 1) if call.path.endswith("pipeline.db")]
    assert ride_out(new_workspace(), f"{kind}:{numbers[len(numbers) // 3]}:{failure}", False, key_bytes=LARGE_KEY_BYTES)


def test_a_database_file_that_cannot_be_created_is_tried_again(new_workspace):
    rig = Rig(new_workspace())
    rig.run()
    opened = [event.path for event in rig.take_trace() if event.what == "call" and event.data == b"open"]
    number = next(number for number, path in enumerate(opened, 1) if path.endswith("events.db"))
    assert ride_out(new_workspace(), f"open:{number}:{errno.EMFILE}", False)


@pytest.mark.parametrize("full", ["disk/state", "disk/out", "disk/lake", "disk/events.db"])
def test_no_batch_starts_without_the_reserve(ws, full):
    rig = Rig(ws, batches=1)
    rig.run()
    before = ws.output("disk/out")
    rig.deliver(1)
    rig.deliver(2)
    free = ws.write("free", bytes(1 << 20))
    daemon = rig.start(root=ws / full, free=free)
    daemon.wait_for_log(f"the disk of {ws / full}.* has 1 MiB free, and no batch starts with less than 64 MiB")
    assert ws.output("disk/out") == before
    free.unlink()
    daemon.wait_for_log("batch 2: ")
    daemon.stop()
    rig.assert_right()
