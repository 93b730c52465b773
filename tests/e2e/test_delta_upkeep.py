"""Log checkpoints and clean-up, compaction, and `weir delta`."""

import json
import os
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import (
    actions,
    add_batch,
    checkpoints,
    commit,
    data_files,
    delta_pipeline,
    ids,
    live_files,
    operations,
    paused_at,
    query,
    set_properties,
    table_rows,
    versions,
    write_batch,
)
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from harness import unordered
from test_parquet import DDL, as_bytes, every_type

DAY = 24 * 3600


def add_batches(ws, keys, **columns):
    for key in keys:
        write_batch(ws, [{"id": key, **columns}])
    return ws.run()


def age(paths, days):
    for path in paths:
        os.utime(path, (time.time() - days * DAY,) * 2)


def removal(path, days_ago):
    return {"remove": {"path": path, "dataChange": True, "deletionTimestamp": int(time.time() - days_ago * DAY) * 1000}}


def test_a_checkpoint_alone_holds_the_table(ws):
    out, log = ws / "out", ws / "out/_delta_log"
    theirs = CommitProperties(app_transactions=[Transaction("theirs", 42)])
    write_deltalake(out, pa.table({"id": [0], "p": ["a b"]}), partition_by="p", name="kept", commit_properties=theirs)
    domain = {"domain": "some.app", "configuration": '{"a":1}', "removed": False}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["domainMetadata"]}
    commit(out, {"protocol": protocol}, {"domainMetadata": domain}, removal("expired", 8), removal("recent", 6))
    ws.pipeline(delta_pipeline("id BIGINT, p STRING"))
    add_batches(ws, range(1, 10))
    assert checkpoints(out) == [10]

    state = pq.read_table(log / f"{10:020}.checkpoint.parquet")
    found = {kind: state[kind].drop_null().to_pylist() for kind in state.column_names}
    assert [action["path"] for action in found["remove"]] == ["recent"]
    assert found["domainMetadata"] == [domain]
    assert json.loads((log / "_last_checkpoint").read_text())["size"] == len(state)
    for version in range(10):
        (log / f"{version:020}.json").unlink()
    add_batch(ws, [{"id": 10}])
    assert table_rows(out) == [{"id": key, "p": None if key else "a b"} for key in range(11)]
    table = DeltaTable(out)
    assert (table.transaction_version("theirs"), table.metadata().name) == (42, "kept")
    assert sorted(pa.table(table.get_add_actions(flatten=True))["max.id"].to_pylist()) == list(range(11))


def test_the_commit_marker_survives_a_checkpoint_and_clean_up_by_delta_rs(ws):
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1, 2])
    ws.write("in/2.json", [{"id": 3}])
    with paused_at(ws, "delta_staged"):
        set_properties(ws / "out", logRetentionDuration="interval 0 seconds")
        for key in (4, 5):
            write_deltalake(ws / "out", pa.table({"id": [key]}), mode="append")
        DeltaTable(ws / "out").create_checkpoint()
        DeltaTable(ws / "out").cleanup_metadata()
        assert versions(ws / "out") == [4]
    assert versions(ws / "out") == [4, 5]
    assert ids(ws / "out") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("enabled", [True, False])
def test_expired_log_entries_go_and_recent_versions_stay_readable(ws, enabled):
    out = ws / "out"
    ws.pipeline(delta_pipeline())
    add_batches(ws, [0])
    set_properties(out, checkpointInterval="3", enableExpiredLogCleanup=str(enabled).lower())
    for keys in ([2, 3], [4, 5, 6], [7, 8, 9]):
        add_batches(ws, keys)
    assert (versions(out)[0], checkpoints(out)) == (0, [3, 6, 9])
    age([file for file in (out / "_delta_log").glob("0*") if int(file.name[:20]) < 8], 31)
    add_batches(ws, [10, 11, 12])
    assert (versions(out)[0], checkpoints(out)) == ((6, [6, 9, 12]) if enabled else (0, [3, 6, 9, 12]))
    assert len(query(out, version=8)) == 8


def test_a_commit_marker_that_may_have_expired_is_not_guessed_at(ws):
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1])
    ws.pipeline(delta_pipeline(), "other.yaml")
    ws.run(path="other.yaml")
    add_batch(ws, [{"id": 2}], crash_at="delta_committed", status=None)
    set_properties(ws / "out", setTransactionRetentionDuration="interval 0 seconds", checkpointInterval="1")
    ws.run(path="other.yaml")
    assert "cannot tell whether it has batch 1" in ws.run(status=1).log


READER = {
    "sources": {"table": {"type": "delta", "path": "out"}},
    "sinks": {"seen": {"type": "files", "from": "table", "path": "seen", "format": "json"}},
}


@pytest.mark.parametrize("auto_compact", [True, False])
def test_auto_compact_joins_small_files_and_a_reader_sees_no_row_twice(ws, auto_compact):
    out = ws / "out"
    ws.pipeline(delta_pipeline("id BIGINT, p STRING", partition_by="p", auto_compact=auto_compact))
    ws.pipeline(READER, "reader.yaml")
    add_batches(ws, range(5), p="few")
    add_batches(ws, range(5, 40), p="many")
    ws.run(path="reader.yaml")
    assert len(live_files(out)) == 40
    add_batches(ws, range(40, 66), p="many")
    assert operations(out).count("OPTIMIZE") == auto_compact
    assert len(live_files(out)) <= 17 if auto_compact else len(live_files(out)) == 66
    assert sum(file.parent.name == "p=few" for file in live_files(out)) == 5
    ws.run(path="reader.yaml")
    assert unordered(ws.output("seen")) == unordered(table_rows(out))
    assert ids(out) == list(range(66))


def test_auto_compact_leaves_a_much_larger_file_alone(ws):
    write_deltalake(ws / "out", pa.table({"id": range(-50_000, 0)}))
    (large,) = live_files(ws / "out")
    ws.pipeline(delta_pipeline())
    add_batches(ws, range(60))
    assert "OPTIMIZE" in operations(ws / "out")
    assert large in live_files(ws / "out")


def test_optimize_keeps_every_value_and_changes_no_data(ws):
    table = every_type(300).append_column("id", pa.array(range(300), pa.int64()))
    ws.pipeline(delta_pipeline(f"{DDL}, id BIGINT", source={"format": "parquet"}, partition_by="flag"))
    for number in range(2):
        ws.write(f"in/{number}.parquet", as_bytes(table[100 * number : 100 * number + 100]))
    ws.run()
    write_deltalake(ws / "out", table[200:], mode="append")
    set_properties(ws / "out", appendOnly="true")
    assert ws.weir("delta", "optimize", "out").stdout == "Joined 9 files into 3, as version 4.\n"
    assert {action["dataChange"] for kind in ("add", "remove") for action in actions(ws / "out", kind)} == {False}
    assert table_rows(ws / "out") == table.to_pylist()
    assert ws.weir("delta", "optimize", "out").stdout.startswith("Nothing was changed")


@pytest.mark.parametrize("rival", ["appends", "deletes"])
def test_optimize_beside_another_writer(ws, rival):
    out = ws / "out"
    for keys in ([1, 2], [3]):
        write_deltalake(out, pa.table({"id": keys}), mode="append")
    with paused_at(ws, "delta_compacted", "delta", "optimize", "out"):
        (draft,) = set(data_files(out)) - set(live_files(out))
        if rival == "appends":
            write_deltalake(out, pa.table({"id": [4]}), mode="append")
        else:
            DeltaTable(out).delete("id = 2")
    assert operations(out)[-1] == "OPTIMIZE"
    assert (ids(out), draft.exists()) == (([1, 2, 3, 4], True) if rival == "appends" else ([1, 3], False))


def test_optimize_stops_at_a_damaged_file(ws):
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1, 2])
    file = live_files(ws / "out")[0]
    file.write_bytes(file.read_bytes()[:40])
    assert file.name in ws.weir("delta", "optimize", "out", status=1).log
    assert (versions(ws / "out"), len(data_files(ws / "out"))) == ([0, 1], 2)


def test_vacuum_deletes_only_what_has_expired(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline("id BIGINT, _p STRING", partition_by="_p"))
    add_batches(ws, range(3), _p="50%")
    paths = [actions(out, "add", version)[0]["path"] for version in range(3)]
    expired, recent, _ = (next(out.glob(f"*/{path.split('/')[1]}")) for path in paths)
    commit(out, removal(paths[0], 8), removal(paths[1], 6))
    write_deltalake(out / "inner", pa.table({"id": [1]}))
    for name in ("orphan.parquet", "_change_data/old.parquet", "notes.txt", "_private/a.parquet", ".a.parquet"):
        ws.write(f"out/{name}", "x")
    age([file for file in out.rglob("*") if file.is_file()], 9)
    ws.write("out/in-flight.parquet", "x")
    before = set(out.rglob("*"))

    doomed = ["_change_data/old.parquet", str(expired.relative_to(out)), "orphan.parquet"]
    lines = ws.weir("delta", "vacuum", "out", "--dry-run").stdout.splitlines()
    assert lines == [*doomed, "A vacuum would delete 3 files, 0.0 MiB."]
    assert (
        "shorter than the table's retention of 7 days"
        in ws.weir("delta", "vacuum", "out", "--retain", "5 days", status=1).log
    )
    assert set(out.rglob("*")) == before
    assert ws.weir("delta", "vacuum", "out").stdout == "Deleted 3 files, 0.0 MiB.\n"
    assert before - set(out.rglob("*")) == {out / name for name in doomed}
    assert recent.exists()
    assert ws.weir("delta", "vacuum", "out", "--retain", "5 days", "--force").stdout.startswith("Deleted 1 file,")
    assert not recent.exists()
    assert ids(out) == [2]


def test_a_longer_retention_counts_also_for_removals_that_the_checkpoint_has_dropped(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1])
    commit(out, removal(actions(out, "add")[0]["path"], 8))
    set_properties(out, checkpointInterval="1")
    add_batches(ws, [2])
    age(data_files(out), 40)
    assert ws.weir("delta", "vacuum", "out", "--retain", "30 days").stdout.startswith("Deleted 0 files")
    assert ws.weir("delta", "vacuum", "out").stdout.startswith("Deleted 1 file")


def test_history(ws):
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1, 2])
    DeltaTable(ws / "out").delete("id = 1")
    commit(ws / "out", {"commitInfo": {"operation": "\x1b[2J"}})
    commit(ws / "out", {"txn": {"appId": "a", "version": 1}})
    lines = [line.split() for line in ws.weir("delta", "history", "out").stdout.splitlines()]
    assert lines[0] == ["VERSION", "TIME", "OPERATION", "ADDED", "REMOVED", "WRITER"]
    assert [[line[0], *line[2:-1]] for line in lines[1:]] == [
        ["4", "-", "0", "0"],
        ["3", "\\x1b[2J", "0", "0"],
        ["2", "DELETE", "0", "1"],
        ["1", "STREAMING", "UPDATE", "1", "0"],
        ["0", "STREAMING", "UPDATE", "1", "0"],
    ]
    events = ws.weir("delta", "history", "out", "--json", "--limit", "4").rows
    assert [event["version"] for event in events] == [4, 3, 2, 1]
    assert events[-1]["commitInfo"] == actions(ws / "out", "commitInfo", 1)[0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "say what to do: alter, delete, "),
        (["vacum", "out"], 2, "did you mean 'vacuum'"),
        (["vacuum"], 2, "vacuum takes one table"),
        (["optimize", "out", "--dry-run"], 2, "optimize takes no --dry-run"),
        (["vacuum", "out", "--retain", "7"], 2, "--retain must be a duration"),
        (["history", "out", "--limit", "0"], 2, "--limit must be a whole number from 1"),
        (["vacuum", "out"], 1, "out is no Delta table"),
    ],
)
def test_wrong_use(ws, words, status, message):
    assert message in ws.weir("delta", *words, status=status).log
