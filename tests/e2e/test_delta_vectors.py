"""A merge into a table with deletion vectors marks the rows that it replaces, and writes only new ones."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import reading
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    paused_at,
    query,
    table_rows,
    write_batch,
)
from deltalake import write_deltalake
from test_delta_merge import MERGE, SCHEMA, append, delete, feed, filler, metrics, row

VECTORS = {"delta.enableDeletionVectors": "true"}


def create(ws, rows, **options):
    append(ws, rows, configuration=VECTORS | options.pop("configuration", {}), **options)
    return ws / "out"


def vector_files(path):
    return set(path.glob("deletion_vector_*.bin"))


def marked(path):
    """How many rows the vectors of the last commit delete."""
    return sorted(add["deletionVector"]["cardinality"] for add in actions(path, "add") if add.get("deletionVector"))


def new_rows(path):
    added = [path / add["path"] for add in actions(path, "add") if not add.get("deletionVector")]
    return [sorted(pq.read_table(file)["id"].to_pylist()) for file in added]


def test_one_file_of_vectors_and_one_of_new_rows(ws):
    out = create(ws, [row(1), row(2), row(3, v=5)])
    (first,) = actions(out, "add")
    append(ws, [row(10), row(11)])
    append(ws, [row(20), row(21)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [row(1, "b", 2), row(3, "late", 2), delete(10), row(20, "b", 2), delete(21), row(30)])
    assert table_rows(out) == [row(1, "b", 2), row(2), row(3, v=5), row(11), row(20, "b", 2), row(30)]
    assert (metrics(out), marked(out), new_rows(out)) == ([1, 2, 2], [1, 1], [[1, 20, 30]])
    assert len(actions(out, "remove")) == 3 and len(vector_files(out)) == 1
    (again,) = [add for add in actions(out, "add") if add["path"] == first["path"]]
    assert json.loads(again["stats"]) == json.loads(first["stats"]) | {"tightBounds": False}

    add_batch(ws, [delete(2), delete(11)])
    assert (marked(out), new_rows(out)) == ([2], [])
    assert again["deletionVector"] in [gone["deletionVector"] for gone in actions(out, "remove")]
    ws.weir("delta", "vacuum", "out", "--retain", "0s", "--force")
    assert (len(vector_files(out)), len(data_files(out))) == (1, 2)
    assert table_rows(out) == [row(1, "b", 2), row(3, v=5), row(20, "b", 2), row(30)]


def test_a_file_without_statistics_gets_its_number_of_rows_and_other_columns_stay(ws):
    out = create(ws, [row(1) | {"note": "x"}, row(2) | {"note": "y"}])
    commit(out, {"add": actions(out, "add")[0] | {"stats": None}})
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [row(2, "b", 2)])
    assert table_rows(out) == [row(1) | {"note": "x"}, row(2, "b", 2) | {"note": "y"}]
    (stats,) = [add["stats"] for add in actions(out, "add") if "deletionVector" in add]
    assert json.loads(stats) == {"numRecords": 2, "tightBounds": False}


def test_each_form_of_a_bitmap_is_read_by_others_and_grows(ws):
    count, out = 5 * 65536, ws / "out"
    table = pa.table({"id": pa.array(range(count), pa.int64())})
    write_deltalake(out, table, configuration=VECTORS)
    ws.pipeline(delta_pipeline("id BIGINT", merge={"key": "id", "delete_when": "true"}))
    gone = set()
    # Lists alone; then runs over a container's edge, bits, and enough containers for offsets.
    for keys in [[0, 65535, 65537], [*range(131_000, 131_200), *range(200_000, 208_400, 2), count - 1]]:
        add_batch(ws, [{"id": key} for key in keys])
        gone |= set(keys)
        assert marked(out) == [len(gone)]
        assert set(range(count)) - set(query(out)["id"].to_pylist()) == gone
    assert actions(out, "add")[0]["deletionVector"]["sizeInBytes"] < 8400


@pytest.mark.parametrize("ballast", [0, 1500], ids=["one round", "split"])
def test_the_table_and_its_feed_follow_random_changes(ws, ballast):
    rng, table, want = random.Random(ballast), {key: row(key) for key in range(300)}, []
    out = create(ws, list(table.values()), partition_by="p", configuration={"delta.enableChangeDataFeed": "true"})
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    for version in (1, 2, 3):
        changes = [row(key, rng.choice("ab"), version + 1) for key in rng.sample(range(400), 100)]
        changes = [delete(change["id"], change["v"]) if rng.random() < 0.3 else change for change in changes]
        write_batch(ws, changes + [delete(-1 - key) | {"p": "f" * 2000} for key in range(ballast)])
        for change in changes:
            old, new = table.pop(change["id"], None), None if "gone" in change else change
            images = (
                {"update_preimage": old, "update_postimage": new} if old and new else {"delete": old, "insert": new}
            )
            want += [(version, image["id"], kind, image["p"], image["v"]) for kind, image in images.items() if image]
            table |= {new["id"]: new} if new else {}
    ws.run()
    assert table_rows(out) == [table[key] for key in sorted(table)]
    assert feed(out, 1) == sorted(want)
    assert len(vector_files(out)) == 3 and sum(map(len, new_rows(out))) == sum(metrics(out)[:2])

    ws.pipeline(
        reading(path="out") | {"sinks": {"copy": {"type": "files", "from": "t", "path": "copy", "format": "json"}}},
        "copy.yaml",
    )
    ws.run(path="copy.yaml")
    assert sorted(ws.output("copy"), key=lambda found: found["id"]) == table_rows(out)


def test_a_split_merge_that_only_inserts_leaves_no_vector(ws):
    out = create(ws, [row(1, v=5), row(2, v=5)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    add_batch(ws, [row(1, "late", 4), *filler(range(10, 1500))])
    assert not actions(out, "remove") and not vector_files(out)
    assert table_rows(out)[:3] == [row(1, v=5), row(2, v=5), *filler([10])]


@pytest.mark.parametrize(("key", "survives"), [(2, False), (10, True)])
def test_a_merge_starts_again_when_a_rival_marks_its_file(ws, key, survives):
    out = create(ws, [row(1), row(2), row(3)])
    append(ws, [row(10), row(11)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    ws.pipeline(delta_pipeline(SCHEMA, source={"path": "other"}, merge=MERGE), "rival.yaml")
    ws.write("other/0.json", [delete(key)])
    write_batch(ws, [row(1, v=2)])
    with paused_at(ws, "delta_prepared"):
        (draft,) = vector_files(out)
        ws.run(path="rival.yaml")
    assert table_rows(out) == [row(1, v=2)] + [row(other) for other in (2, 3, 10, 11) if other != key]
    assert (draft.exists(), len(vector_files(out)), len(data_files(out))) == (survives, 2, 3)


def test_many_small_files_that_lose_rows_are_joined_but_a_larger_one_is_marked(ws):
    large = [row(key, str(hash((key, 1)))) for key in range(1000, 4000)]
    out = create(ws, large, configuration={"delta.enableChangeDataFeed": "true"})
    entries = []
    for key in range(0, 128, 2):
        pq.write_table(pa.Table.from_pylist([row(key), row(key + 1)]), out / f"{key}.parquet")
        entries.append({"path": f"{key}.parquet", "size": (out / f"{key}.parquet").stat().st_size})
    commit(
        out, *({"add": entry | {"partitionValues": {}, "modificationTime": 1, "dataChange": True}} for entry in entries)
    )
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE, auto_compact=False))
    add_batch(ws, [*(row(key, v=2) for key in range(0, 128, 2)), delete(1000)])
    assert (marked(out), new_rows(out)) == ([1], [list(range(128))])
    assert table_rows(out) == [row(key, v=2 - key % 2) for key in range(128)] + large[1:]
    assert len(feed(out, 2)) == 2 * 64 + 1
