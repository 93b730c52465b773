"""`auto_vacuum`, and the warning of a disk that fills."""

import os
import random
import time

import pyarrow as pa
import pytest
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    ids,
    live_files,
    operations,
    set_properties,
    versions,
    write_batch,
)
from deltalake import write_deltalake
from harness import KILLED, ROOT
from test_delta_upkeep import add_batches, age, removal
from test_s3_delta import rows, to_bucket

MERGE = {"key": "id"}
FULL = "will be full in about"


def all_files(path):
    return [file for file in path.rglob("*") if file.is_file()]


def expire(ws, names):
    """Makes files that the table has done without for 8 days."""
    files = [ws.write(f"out/{name}", "x") for name in names]
    age(files, 9)
    commit(ws / "out", *(removal(name, 8) for name in names))
    return files


@pytest.mark.parametrize(
    ("creator", "option", "vacuums"),
    [("weir", None, True), ("weir", False, False), ("another", None, False), ("another", True, True)],
)
def test_a_table_of_weirs_is_vacuumed_and_another_only_when_asked(ws, creator, option, vacuums):
    out = ws / "out"
    if creator == "another":
        write_deltalake(out, pa.table({"id": [0], "p": [0]}), partition_by="p")
    ws.pipeline(
        delta_pipeline("id BIGINT, p BIGINT", partition_by="p", **({} if option is None else {"auto_vacuum": option}))
    )
    paths = []
    for key in (1, 2, 3):
        add_batches(ws, [key], p=key)
        paths.append(actions(out, "add")[0]["path"])
    commit(out, removal(paths[0], 8), removal(paths[1], 6))
    (out / "p=9").mkdir()
    age([*all_files(out), out / "p=9"], 9)
    before = versions(out)
    log = ws.run().log
    assert ("vacuumed its table: it deleted 1 file" in log) == vacuums
    assert {folder.name for folder in out.glob("p=[1-9]")} == {"p=2", "p=3"} | (set() if vacuums else {"p=1", "p=9"})
    assert ids(out)[-1] == 3 and versions(out) == before


@pytest.mark.parametrize("vectors", [False, True])
def test_a_short_retention_takes_old_data_change_and_vector_files_but_none_in_flight(ws, vectors):
    out = ws / "out"
    options = {"merge": MERGE, "change_feed": True, "deletion_vectors": vectors}
    ws.pipeline(delta_pipeline("id BIGINT, v BIGINT", **options))
    add_batch(ws, [{"id": key} for key in range(100)])
    set_properties(out, deletedFileRetentionDuration="interval 0 seconds", checkpointInterval="1")
    theirs = ws.write("out/part-00000-in-flight.parquet", "x")
    age([theirs], 6)
    daemon = ws.start()
    for key in range(3):
        write_batch(ws, [{"id": key, "v": 1}])
    daemon.wait_for_log(r"batch 3:")
    daemon.wait_until(lambda: len(data_files(out)) == (5 if vectors else 2))
    daemon.wait_until(lambda: len(list(out.rglob("*.bin"))) == vectors)
    assert "warning" not in daemon.stop().log
    assert theirs.exists() and ids(out) == list(range(100))


@pytest.mark.parametrize("has_published", [False, True])
def test_a_staged_batch_outlasts_any_pause_but_what_a_crash_abandoned_does_not(ws, has_published):
    out = ws / "out"
    ws.pipeline(delta_pipeline(auto_vacuum=True))
    ws.pipeline(delta_pipeline(source={"path": "other"}, auto_vacuum=True), "other.yaml")
    add_batch(ws, [{"id": 1}], crash_at="batch_staged", status=KILLED)
    (abandoned,) = data_files(out)
    ws.run()
    if has_published:
        ws.write("other/1.json", [{"id": 2}])
        ws.run(path="other.yaml")
    ws.write("other/2.json", [{"id": 3}])
    ws.run(path="other.yaml", crash_at="batch_committed", status=KILLED)
    age(all_files(out), 400)
    assert "it deleted 1 file" in ws.run().log and not abandoned.exists()
    ws.run(path="other.yaml")
    assert ids(out) == ([1, 2, 3] if has_published else [1, 3])


def test_files_that_were_never_the_tables_stay(ws):
    spec = delta_pipeline(auto_vacuum=True)
    for name, path in {"beside": "out", "inside": "out/export"}.items():
        spec["sinks"][name] = {"type": "files", "format": "parquet", "from": "events", "path": path}
    ws.pipeline(spec)
    add_batches(ws, [1])
    stray = ws.write("out/mine.parquet", "x")
    before = set((ws / "out").rglob("*.parquet"))
    age(all_files(ws / "out"), 400)
    ws.run()
    assert len(before) == 4 and set((ws / "out").rglob("*.parquet")) == before
    ws.weir("delta", "vacuum", "out")
    assert set((ws / "out").rglob("*.parquet")) == before - {stray}


def test_a_removal_that_checkpoints_have_dropped_is_found_in_its_commit(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline(auto_vacuum=False))
    add_batches(ws, [1])
    (old,) = expire(ws, ["old.parquet"])
    set_properties(out, checkpointInterval="1")
    add_batches(ws, [2])
    assert list(out.glob("_delta_log/*.checkpoint.parquet"))
    age(all_files(out), 8)
    ws.pipeline(delta_pipeline(auto_vacuum=True))
    assert "it deleted 1 file" in ws.run().log and not old.exists()


def test_it_goes_on_after_a_kill_and_then_rests_for_a_day_whatever_restarts(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline(auto_vacuum=True))
    add_batches(ws, [1])
    expire(ws, [f"{number}.parquet" for number in range(300)])
    ws.run(crash_at="delta_file_vacuumed:20", status=KILLED)
    assert "vacuumed" in ws.run().log and data_files(out) == live_files(out)
    (orphan,) = expire(ws, ["orphan.parquet"])
    add_batches(ws, [2])
    assert orphan.exists()
    age(all_files(out / "_delta_log"), 1.01)
    add_batches(ws, [3])
    assert not orphan.exists() and ids(out) == [1, 2, 3]


def test_more_names_than_fit_in_memory_are_taken_in_parts(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline(auto_vacuum=True) | {"memory_limit": "32 MiB"})
    add_batches(ws, [1])
    names = [f"{number:0230}.parquet" for number in range(20_000)]
    for start in range(0, len(names), 5000):
        commit(out, *(removal(name, 1) for name in names[start : start + 5000]))
    kept = [ws.write(f"out/{name}", "x") for name in names[::200]]
    age(kept, 8)
    expire(ws, [f"x{number}.parquet" for number in range(50)])
    assert "it deleted 50 files" in ws.run().log
    assert data_files(out) == sorted(kept + live_files(out))


@pytest.mark.parametrize(("option", "compacts"), [({}, False), ({"auto_compact": True}, True)])
def test_a_table_can_turn_compaction_off(ws, option, compacts):
    ws.pipeline(delta_pipeline(**option))
    add_batches(ws, [0])
    set_properties(ws / "out", **{"autoOptimize.autoCompact": "false"})
    add_batches(ws, range(1, 62))
    assert ("OPTIMIZE" in operations(ws / "out")) == compacts


def with_free(ws, mib):
    """The environment in which the disk has that much free above disk_reserve."""
    os.truncate(ws.write("free", ""), (64 + mib) << 20)
    return {
        "LD_PRELOAD": str(ROOT / "build/test/disk_shim.so"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        "WEIR_DISK_ROOT": str(ws.path),
        "WEIR_DISK_FREE": str(ws / "free"),
    }


def merge_some(ws, is_backlog=False, retention=None, **sink):
    """Eight updates of a table of 100 KiB, with 10 MiB left. Returns the daemon."""
    ws.pipeline(delta_pipeline("id BIGINT, v STRING", merge=MERGE, **sink) | {"trigger": "20ms"})
    add_batch(ws, [{"id": key, "v": f"{random.Random(key).getrandbits(400):x}"} for key in range(1000)])
    if retention:
        set_properties(ws / "out", deletedFileRetentionDuration=retention)
    for key in range(8 * is_backlog):
        write_batch(ws, [{"id": key, "v": "new"}])
    daemon = ws.start("--log-level", "debug", env=with_free(ws, 10))
    for key in range(8):
        if not is_backlog:
            write_batch(ws, [{"id": key, "v": "new"}])
        daemon.wait_for_log(f"batch {key + 1}:")
    return daemon


@pytest.mark.parametrize("vacuums", [True, False])
def test_steady_rewriting_that_will_fill_the_disk_is_told_once_with_its_remedies(ws, vacuums):
    daemon = merge_some(ws, auto_vacuum=vacuums)
    daemon.wait_for_log(FULL)
    (warning,) = [line for line in daemon.stop().log.splitlines() if FULL in line]
    assert "the 10 MiB left on its disk above `disk_reserve` (64 MiB)" in warning
    assert "`deletion_vectors: true` or a longer `trigger`" in warning
    assert "delta.deletedFileRetentionDuration from 7 days, with `weir delta alter TABLE --set" in warning
    assert ("`auto_vacuum: true`" in warning) != vacuums


@pytest.mark.parametrize("case", [{"is_backlog": True}, {"retention": "interval 0 seconds"}], ids=str)
def test_neither_a_backlog_nor_growth_that_vacuum_keeps_up_with_is_an_alarm(ws, case):
    daemon = merge_some(ws, auto_vacuum=True, **case)
    time.sleep(0.2)
    assert FULL not in daemon.stop().log


@pytest.mark.parametrize(("days", "warns"), [((0.5, 1.5, 2.5), True), ((0.1, 0.5, 1.5), False)])
def test_a_run_from_a_timer_judges_by_the_last_three_days(ws, days, warns):
    ws.pipeline(delta_pipeline("id BIGINT, v STRING", auto_vacuum=True))
    for key, day in enumerate(days):
        add_batch(ws, [{"id": key, "v": random.Random(key).randbytes(300_000).hex()}])
        age([ws / "out" / actions(ws / "out", "add")[0]["path"]], day)
    assert FULL not in ws.run(env=with_free(ws, 100)).log
    log = ws.run(env=with_free(ws, 2)).log
    assert (FULL in log and "Most of that is new rows, so it needs a larger disk" in log) == warns
    assert FULL not in ws.run(env=with_free(ws, 2)).log


def test_a_table_in_a_bucket_is_vacuumed(ws, bucket):
    properties = {"delta.deletedFileRetentionDuration": "interval 0 seconds"}
    ws.pipeline(to_bucket(bucket, "id BIGINT, v BIGINT", merge=MERGE, table_properties=properties))
    for value in (1, 2):
        write_batch(ws, [{"id": 1, "v": value}])
    daemon = ws.start()
    daemon.wait_for_log("vacuumed its table: it deleted 1 file")
    assert "warning" not in daemon.stop().log and rows(bucket) == [{"id": 1, "v": 2}]
