"""What is Delta's own in `merge`: which files it rewrites, races, and the change feed. test_merge.py has its meaning."""

import json
import random
import struct
import zlib

import pyarrow as pa
import pytest
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    live_files,
    paused_at,
    query,
    set_properties,
    table_rows,
    versions,
    write_batch,
)
from deltalake import DeltaTable, write_deltalake
from harness import KILLED
from test_parquet import DDL, as_bytes, every_type

SCHEMA = "id BIGINT, p STRING, v BIGINT, gone BOOLEAN"
MERGE = {"key": "id", "sequence_by": "v", "delete_when": "gone", "except": "gone"}


def row(key, p="a", v=1):
    return {"id": key, "p": p, "v": v}


def delete(key, v=9):
    return {"id": key, "v": v, "gone": True}


def append(ws, rows, **options):
    write_deltalake(ws / "out", pa.Table.from_pylist(rows), mode="append", **options)


def metrics(path):
    found = actions(path, "commitInfo")[0]["operationMetrics"]
    return [int(found[f"numTargetRows{what}"]) for what in ("Inserted", "Updated", "Deleted")]


def feed(path, start):
    changes = pa.table(DeltaTable(path).load_cdf(starting_version=start).read_all()).to_pylist()
    return sorted((c["_commit_version"], c["id"], c["_change_type"], c["p"], c["v"]) for c in changes)


def test_only_files_that_can_hold_a_key_are_read_and_only_those_that_change_are_rewritten(ws):
    out, files = ws / "out", []
    for first in range(0, 50, 10):
        append(ws, [row(first), row(first + 4, v=5)])
        files.append(actions(out, "add")[0]["path"])
    # Between the keys, and beyond them.
    for name in (files[1], files[4]):
        (out / name).rename(ws / name)
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [row(0, "new", 2), row(17), row(22), row(34, "stale", 4)])
    for name in (files[1], files[4]):
        (ws / name).rename(out / name)
    assert [action["path"] for action in actions(out, "remove")] == [files[0]]
    assert metrics(out) == [2, 1, 0]
    assert query(out, "SELECT id FROM t WHERE p <> 'a'").to_pylist() == [{"id": 0}]
    assert len(table_rows(out)) == 12


def test_partitions_and_all_columns_of_a_key_narrow_the_files(ws):
    append(ws, [row(1, "a"), row(1, "b/c")], partition_by="p")
    holding_keys = data_files(ws / "out")
    # The batch has 'a' and it has 7, but not in one key.
    append(ws, [row(7, "a"), row(1, "b"), row(1, None)])
    for file in set(data_files(ws / "out")) - set(holding_keys):
        file.unlink()
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE | {"key": "p, id"}))
    add_batch(ws, [row(1, "a", 2), row(1, "b/c", 2), row(7, "b/c", 2), row(1, "", 2)])
    assert metrics(ws / "out") == [1, 2, 0]
    assert "the merge key 'p' is an empty string" in json.dumps(ws.rejects())


def test_a_missing_file_that_may_hold_a_key_stops_the_merge(ws):
    append(ws, [row(1)])
    (file,) = live_files(ws / "out")
    file.rename(ws / "aside")
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    assert file.name in add_batch(ws, [row(1, v=2)], status=1).log
    (ws / "aside").rename(file)
    ws.run()
    assert table_rows(ws / "out") == [row(1, v=2)]


def test_an_update_keeps_other_columns_and_may_change_partition(ws):
    append(ws, [row(1) | {"note": "one"}, row(2) | {"note": "two"}, row(2, "b") | {"note": "twin"}], partition_by="p")
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [row(2, "c", 2), row(3)])
    assert [
        tuple(found.values()) for found in query(ws / "out", "SELECT id, p, note FROM t ORDER BY id, note").to_pylist()
    ] == [
        (1, "a", "one"),
        (2, "c", "twin"),
        (2, "c", "two"),
        (3, "a", None),
    ]


def test_every_type_survives_a_rewrite(ws):
    ws.pipeline(delta_pipeline(f"{DDL}, id INT", source={"format": "parquet"}, merge={"key": "id"}, change_feed=True))
    want = {}
    for seed, keys in enumerate([range(200), range(100, 300, 2)]):
        table = every_type(len(keys), seed).append_column("id", pa.array(keys, pa.int32()))
        ws.write(f"in/{seed}.parquet", as_bytes(table))
        want |= {found["id"]: found for found in table.to_pylist()}
    ws.run()
    assert table_rows(ws / "out") == [want[key] for key in sorted(want)]


def test_rows_that_the_table_cannot_take_are_rejected_but_deletes_need_only_a_key(ws):
    columns = pa.schema([("id", pa.int64()), pa.field("p", pa.string(), nullable=False), ("v", pa.int64())])
    write_deltalake(ws / "out", pa.Table.from_pylist([row(1), row(2)], columns))
    steps = [{"set": {"p": "if(id = 4, CAST(unhex('ff') AS STRING), p)"}}]
    ws.pipeline(delta_pipeline(SCHEMA, steps, merge=MERGE))
    add_batch(ws, [delete(1), row(2, None, 2), row(3), row(4)])
    assert table_rows(ws / "out") == [row(2), row(3)]
    assert len(ws.rejects()) == 2


def test_a_rejected_row_has_the_sinks_own_columns(ws):
    columns = pa.schema([("id", pa.int64()), pa.field("p", pa.string(), nullable=False), ("v", pa.int64())])
    write_deltalake(ws / "out", pa.Table.from_pylist([row(1)], columns))
    steps = [{"aggregate": {"by": "id", "compute": "max(p) AS p, max(v) AS v, max(gone) AS gone"}}]
    ws.pipeline(delta_pipeline(SCHEMA, steps, merge=MERGE, mode="update"))
    add_batch(ws, [row(2, None, 2)])
    assert [list(json.loads(reject["record"])) for reject in ws.rejects()] == [["id", "p", "v", "gone"]]


def test_a_key_of_another_type_is_refused(ws):
    append(ws, [{"id": 1.0}])
    ws.pipeline(delta_pipeline("id INT", merge={"key": "id"}))
    assert "`merge` compares column 'id', which is DOUBLE in the table" in ws.run(status=1).log


def delete_by_vector(path, slot):
    """Takes one row out of the last commit's file."""
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, slot)
    name = "deletion_vector_00000000-0000-0000-0000-000000000000.bin"
    (path / name).write_bytes(b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap)))
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(bitmap), "cardinality": 1}
    (add,) = actions(path, "add")
    features = dict.fromkeys(("readerFeatures", "writerFeatures"), ["deletionVectors"])
    commit(
        path,
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}},
        {"remove": {"path": add["path"], "dataChange": True, "deletionTimestamp": 1}},
        {"add": add | {"deletionVector": vector}},
    )
    return path / name


@pytest.mark.parametrize("rewriter", ["merge", "optimize"])
def test_rows_that_a_vector_deletes_stay_deleted(ws, rewriter):
    out = ws / "out"
    append(ws, [row(1), row(2, v=5), row(3)])
    vector = delete_by_vector(out, 1)
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    set_properties(out, checkpointInterval="1")
    add_batch(ws, [row(2)])
    ws.weir("delta", "vacuum", "out", "--retain", "0s", "--force")
    assert table_rows(out) == [row(1), row(2), row(3)]
    if rewriter == "merge":
        add_batch(ws, [row(3)])
    else:
        ws.weir("delta", "optimize", "out")
    ws.weir("delta", "vacuum", "out", "--retain", "0s", "--force")
    assert not vector.exists()
    assert table_rows(out) == [row(1), row(2), row(3)]


def test_a_batch_too_large_for_one_round_is_still_one_commit(ws):
    rng, want = random.Random(1), {}
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    for batch in range(2):
        changes = [row(rng.randrange(20_000), "x" * 50, 30_000 * batch + v) for v in range(30_000)]
        changes = [delete(change["id"], change["v"]) if rng.random() < 0.02 else change for change in changes]
        rng.shuffle(changes)
        write_batch(ws, changes)
        want |= {change["id"]: change for change in sorted(changes, key=lambda change: change["v"])}
    ws.run()
    assert versions(ws / "out") == [0, 1]
    assert table_rows(ws / "out") == [want[key] for key in sorted(want) if "gone" not in want[key]]
    assert actions(ws / "out", "commitInfo", 0)[0]["operationMetrics"]["numTargetRowsUpdated"] == "0"
    assert len(data_files(ws / "out")) == sum(len(actions(ws / "out", "add", version)) for version in (0, 1))


def filler(keys):
    """With a test build's rounds, enough changes for several."""
    return [row(key, "f" * 2000) for key in keys]


@pytest.mark.parametrize("partition_by", [[], ["v"]])
def test_the_feed_of_several_rounds_has_each_key_once(ws, partition_by):
    rng, table, want, deleted = random.Random(2), {}, [], {}
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=True, partition_by=partition_by))
    for version in range(3):
        keys = rng.choices(range(1000 * version, 1000 * version + 4000), k=6000)
        changes = [row(key, f"{rng.random()}" * 100, rng.randrange(6)) for key in keys]
        changes = [delete(change["id"], change["v"]) if rng.random() < 0.1 else change for change in changes]
        write_batch(ws, changes)
        for key, new in {change["id"]: change for change in sorted(changes, key=lambda change: change["v"])}.items():
            old = table.get(key)
            if new["v"] < deleted.get(key, 0):
                continue
            if "gone" in new:
                deleted[key] = new["v"]
            if old and new["v"] < old["v"]:
                continue
            if old:
                want.append((version, key, "delete" if "gone" in new else "update_preimage", old["p"], old["v"]))
                del table[key]
            if "gone" not in new:
                want.append((version, key, "update_postimage" if old else "insert", new["p"], new["v"]))
                table[key] = new
    ws.run(crash_at="merge_remembered:9", status=KILLED)
    ws.run()
    assert table_rows(ws / "out") == [table[key] for key in sorted(table)]
    assert feed(ws / "out", 0) == sorted(want)


def test_several_rounds_rewrite_only_the_files_with_their_keys_and_none_if_every_change_loses(ws):
    append(ws, [row(1, v=5), row(2, v=5)])
    append(ws, [row(3), row(90_000)])
    first = live_files(ws / "out")
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=True))
    add_batch(ws, [row(1, "b", 6), *filler(range(10, 3000))])
    second = live_files(ws / "out")
    assert len(set(first) & set(second)) == 1 and metrics(ws / "out") == [2990, 1, 0]
    add_batch(ws, [change | {"v": 0} for change in filler(range(10, 3000))])
    assert live_files(ws / "out") == second and metrics(ws / "out") == [0, 0, 0]


@pytest.mark.parametrize("change_feed", [False, True])
def test_several_rounds_that_only_insert_are_an_append(ws, change_feed):
    append(ws, [row(1, v=5), row(2, v=5)])
    first = set(live_files(ws / "out"))
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=change_feed))
    add_batch(ws, [row(1, "late", 4), *filler(range(10, 3000))])
    assert first < set(live_files(ws / "out")) == set(data_files(ws / "out"))
    assert table_rows(ws / "out") == [row(1, v=5), row(2, v=5), *filler(range(10, 3000))]
    assert metrics(ws / "out") == [2990, 0, 0]


def test_rows_stay_when_all_changes_of_their_round_lose_against_a_hidden_sequence(ws):
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE | {"except": "v, gone"}))
    write_batch(ws, filler(range(3000)))
    add_batch(ws, [*(row(key, "g" * 2000, 0) for key in range(2999)), row(2999, "new", 2)])
    assert [found["p"][:3] for found in table_rows(ws / "out")] == ["fff"] * 2999 + ["new"]


@pytest.mark.parametrize(("key", "survives"), [(2001, True), (2002, False)])
def test_a_merge_of_several_rounds_knows_its_keys_after_a_lost_race(ws, key, survives):
    append(ws, [row(1)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    write_batch(ws, filler(range(2, 6000, 2)))
    with paused_at(ws, "delta_prepared"):
        drafts = set(data_files(ws / "out")) - set(live_files(ws / "out"))
        append(ws, [row(key, v=7)])
    assert query(ws / "out", f"SELECT v FROM t WHERE id = {key}")["v"].to_pylist() == [7]
    assert {draft.exists() for draft in drafts} == {survives}


RIVALS = {
    # What it does, whether the merge's files survive that, and the keys and sequences at the end.
    "appends other keys": (
        lambda ws: append(ws, [row(0), row(9)]),
        True,
        [(0, 1), (1, 2), (2, 1), (3, 2), (5, 5), (9, 1)],
    ),
    "appends our key": (lambda ws: append(ws, [row(3, v=7)]), False, [(1, 2), (2, 1), (3, 7), (5, 5)]),
    "compacts": (lambda ws: DeltaTable(ws / "out").optimize.compact(), False, [(1, 2), (2, 1), (3, 2), (5, 5)]),
    "deletes a neighbour": (lambda ws: DeltaTable(ws / "out").delete("id = 2"), False, [(1, 2), (3, 2), (5, 5)]),
    "deletes a row that won": (
        lambda ws: DeltaTable(ws / "out").delete("id = 5"),
        False,
        [(1, 2), (2, 1), (3, 2), (5, 2)],
    ),
    "sets a property": (lambda ws: set_properties(ws / "out", x="y"), False, [(1, 2), (2, 1), (3, 2), (5, 5)]),
}


@pytest.mark.parametrize("rival", RIVALS)
def test_a_merge_that_loses_a_race_holds_for_what_the_winner_did(ws, rival):
    act, survives, want = RIVALS[rival]
    out = ws / "out"
    append(ws, [row(1), row(2)])
    append(ws, [row(5, v=5)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    write_batch(ws, [row(key, v=2) for key in (1, 3, 5)])
    with paused_at(ws, "delta_prepared"):
        drafts = set(data_files(out)) - set(live_files(out))
        act(ws)
    assert [(found["id"], found["v"]) for found in table_rows(out)] == want
    assert versions(out) == [0, 1, 2, 3]
    assert {draft.exists() for draft in drafts} == {survives}


@pytest.mark.parametrize("partition_by", [[], ["p"]])
def test_delta_rs_reads_the_change_feed(ws, partition_by):
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=True, partition_by=partition_by))
    write_batch(ws, [row(1), row(2), row(3, "13:00"), row(4)])
    write_batch(ws, [row(1, "b", 2), row(1, "c", 3), delete(3), row(5), row(4, "stale", 0), delete(6)])
    add_batch(ws, [row(7)])
    ws.weir("delta", "optimize", "out")
    assert feed(ws / "out", 0) == [
        (0, 1, "insert", "a", 1),
        (0, 2, "insert", "a", 1),
        (0, 3, "insert", "13:00", 1),
        (0, 4, "insert", "a", 1),
        (1, 1, "update_postimage", "c", 3),
        (1, 1, "update_preimage", "a", 1),
        (1, 3, "delete", "13:00", 1),
        (1, 5, "insert", "a", 1),
        (2, 7, "insert", "a", 1),
    ]


def test_the_feed_is_turned_on_once_and_then_kept(ws):
    append(ws, [row(1)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=True))
    add_batch(ws, [row(1, v=2)])
    assert actions(ws / "out", "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 4}]
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [delete(1)])
    assert [change[2] for change in feed(ws / "out", 1)] == ["update_postimage", "update_preimage", "delete"]
    assert table_rows(ws / "out") == []


def test_the_feed_of_complete_mode_deletes_and_inserts(ws):
    steps = [{"aggregate": {"by": "id, p", "compute": "sum(v) AS v"}}]
    ws.pipeline(delta_pipeline(SCHEMA, steps, mode="complete", change_feed=True))
    write_batch(ws, [row(1)])
    add_batch(ws, [row(1)])
    assert feed(ws / "out", 1) == [(1, 1, "delete", "a", 1), (1, 1, "insert", "a", 2)]


def test_a_merged_table_feeds_another_pipeline(ws):
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, change_feed=True))
    signed = "sum(if(_change_type IN ('insert', 'update_postimage'), v, -v)) AS total"
    gold = {
        "sources": {"silver": {"type": "delta", "path": "out", "change_feed": True}},
        "streams": {"sums": {"from": "silver", "steps": [{"aggregate": {"by": "p", "compute": signed}}]}},
        "sinks": {"gold": {"type": "delta", "from": "sums", "path": "gold", "mode": "update", "merge": {"key": "p"}}},
    }
    ws.pipeline(gold, "gold.yaml")
    for changes in ([row(1), row(2), row(3, "b")], [row(1, "b", 5), delete(3)]):
        add_batch(ws, changes)
        ws.run(path="gold.yaml")
    assert table_rows(ws / "gold", "p") == [{"p": "a", "total": 1}, {"p": "b", "total": 5}]
