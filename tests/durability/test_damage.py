"""Checkpoints and sinks that were damaged or put back from a backup, and who may read them."""

import random
import sqlite3
import stat
from contextlib import closing

import pytest
from disk_model import Disk, lay_down
from harness import KILLED
from rig import STATE, THOROUGH, Rig

PLACES = {"out": "out", "lake": "lake", "db": "events.db"}


def two_batches(ws):
    """Returns the rig after two batches, and its disk after the first and after the second."""
    rig = Rig(ws, batches=1)
    rig.run()
    older = Disk(rig.disk).visible()
    rig.deliver(1)
    rig.run()
    rig.deliver(2)
    return rig, older, Disk(rig.disk).visible()


def test_a_flipped_bit_is_refused_or_harmless(ws):
    rig, _, tree = two_batches(ws)
    mode, whole = tree["state"]["pipeline.db"]
    # Most of the file is empty room in pages, where a flip shows nothing.
    used = [at for at in range(len(whole)) if any(whole[max(0, at - 4) : at + 4])]
    rng, refused = random.Random(1), 0
    for at in used if THOROUGH else rng.sample(used, 60):
        damaged = bytearray(whole)
        damaged[at] ^= 1 << rng.randrange(8)
        print("Byte", at, "is", damaged[at], "for", whole[at])
        lay_down(tree | {"state": tree["state"] | {"pipeline.db": (mode, damaged)}}, rig.disk)
        result = ws.run(*STATE, status=None)
        if result.status == 0:
            rig.assert_right()
            continue
        refused += 1
        assert result.status in (1, 78) and "pipeline.db" in result.log, result.log
        assert {row["id"] for row in ws.output("disk/out")} <= set(rig.IDS)
        assert len({row["id"] for row in ws.output("disk/out")}) == len(ws.output("disk/out"))
    assert refused >= 10


@pytest.mark.parametrize("sink", PLACES)
@pytest.mark.parametrize("restored", ["checkpoint", "sink"])
def test_an_older_backup_is_refused(ws, sink, restored):
    """Only the one sink disagrees with the checkpoint."""
    rig, older, newer = two_batches(ws)
    base, other = (older, newer) if restored == "checkpoint" else (newer, older)
    tree = {name: node for name, node in base.items() if not name.startswith(PLACES[sink])}
    lay_down(tree | {name: node for name, node in other.items() if name.startswith(PLACES[sink])}, rig.disk)
    before = ws.output("disk/out")
    log = ws.run(*STATE, status=1).log
    assert f"sink '{sink}'" in log and "backup" in log and f"--sink {sink}" in log
    assert ws.output("disk/out") == before


def test_the_sweeps_notice_a_skipped_commit_marker(ws):
    """Without its mark, a batch is written again after a crash, and the check of the rows must object."""
    rig = Rig(ws, batches=1)
    ws.run(*STATE, crash_at="database_committed", status=KILLED)
    with closing(sqlite3.connect(rig.disk / "events.db")) as db, db:
        assert db.execute("DELETE FROM _weir_marks").rowcount == 1
    rig.deliver(1)
    rig.deliver(2)
    rig.run()
    assert not rig.is_right()


def test_other_users_cannot_read_checkpoints_or_rejects(ws):
    rig = Rig(ws)
    (rig.disk / "state").mkdir(mode=0o777)
    ws.run(*STATE, under=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    paths = list((rig.disk / "state").rglob("*"))
    assert any("rejects/part-" in str(path) for path in paths)
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
