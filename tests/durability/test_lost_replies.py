"""A network filesystem that carries out a Delta commit, loses the reply, and reports the failure of its second try."""

from errno import EEXIST, EIO, ENOENT

import pyarrow as pa
import pytest
from delta_tables import data_files, delta_pipeline, ids, live_files, operations, paused_at, write_batch
from deltalake import write_deltalake
from rig import Shimmed

LOSSES = pytest.mark.parametrize("lost", [f"link:{EEXIST}", f"link:{EIO}", f"rename:{EEXIST}", f"rename:{ENOENT}"])


@LOSSES
def test_compaction_keeps_the_files_that_it_committed(ws, lost):
    disk, lake = Shimmed(ws), ws / "disk/lake"
    for key in range(3):
        write_deltalake(lake, pa.table({"id": [key]}), mode="append")
    ws.weir("delta", "optimize", lake, env=disk.env(lost=lost))
    assert ids(lake) == [0, 1, 2]
    assert operations(lake).count("OPTIMIZE") == len(live_files(lake)) == 1
    assert not list(lake.rglob("*.tmp"))


@LOSSES
@pytest.mark.parametrize("sink", [{}, {"merge": {"key": ["id"]}}], ids=["append", "merge"])
def test_a_sink_commits_each_batch_once_and_compacts(ws, lost, sink):
    disk, lake = Shimmed(ws), ws / "disk/lake"
    for key in range(50):
        write_deltalake(lake, pa.table({"id": [key]}), mode="append")
    ws.pipeline(delta_pipeline(path="disk/lake", **sink))
    for key in (50, 51):
        write_batch(ws, [{"id": key}])
    assert "warning" not in ws.run(env=disk.env(lost=lost)).log
    assert ids(lake) == list(range(52))
    assert operations(lake)[50:].count("OPTIMIZE") == 1 and len(operations(lake)) == 53


def test_a_commit_of_another_writer_is_not_taken_for_its_own(ws):
    disk, lake = Shimmed(ws), ws / "disk/lake"
    write_deltalake(lake, pa.table({"id": [0]}))
    ws.pipeline(delta_pipeline(path="disk/lake"))
    write_batch(ws, [{"id": 2}])
    ws.env |= disk.env(lost=f"link:{EEXIST}")
    with paused_at(ws, "delta_prepared"):
        write_deltalake(lake, pa.table({"id": [1]}), mode="append")
    assert ids(lake) == [0, 1, 2]
    assert data_files(lake) == live_files(lake)
