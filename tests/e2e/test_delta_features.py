"""The Delta source on logs that are written here: features that delta-rs does not write, and damage."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import (
    FEED,
    append,
    commit,
    commit_path,
    data_file,
    field,
    ids,
    metadata,
    protocol,
    reading,
    rows_of,
    struct_of,
    vector,
)
from deltalake import DeltaTable, QueryBuilder
from harness import PIPELINE

ID = field("id", "long")


def test_deletion_vectors_of_every_storage_and_container_agree_with_delta_rs(ws):
    count, rng = 300_000, random.Random(1)
    scattered = {*rng.sample(range(65536), 9000), *range(70_000, 131_072), 131_072, 140_000, 200_000, count - 1}
    deleted = {"u": scattered, "p": {0, 4095, 4096}, "i": set(range(10, 20))}
    commit(ws, protocol("deletionVectors"), metadata(ID))
    want = set()
    for start, (storage, rows) in zip(range(0, 3 * count, count), deleted.items()):
        numbers = range(start, start + (count if storage == "u" else 5000))
        file = data_file(ws, {"id": numbers}, stats=json.dumps({"numRecords": len(numbers)}))
        commit(ws, {"add": file})
        commit(ws, {"add": file | {"deletionVector": vector(ws, rows, storage)}}, {"remove": file})
        want |= {number for number in numbers if number - start not in rows}
    spec = reading()
    spec["sinks"]["out"]["format"] = "parquet"
    ws.pipeline(spec)
    ws.run("--threads", 3)
    assert pq.read_table(ws.parts()[0])["id"].to_pylist() == sorted(want)
    theirs = QueryBuilder().register("t", DeltaTable(ws / "t")).execute("SELECT count(*) n, sum(id) s FROM t")
    assert pa.table(theirs.read_all()).to_pylist() == [{"n": len(want), "s": sum(want)}]


def test_a_change_feed_follows_the_differences_of_deletion_vectors(ws):
    commit(ws, protocol("deletionVectors"), metadata(ID, configuration=FEED))
    plain = data_file(ws, {"id": range(4)})
    first, second = (plain | {"deletionVector": vector(ws, rows)} for rows in ({1}, {1, 2}))
    third = plain | {"deletionVector": vector(ws, {0, 2}, "i")}
    commit(ws, {"add": plain})
    for old, new in [(plain, first), (first, second), (second, third), (third, plain)]:
        commit(ws, {"remove": old}, {"add": new})
    commit(ws, {"remove": {"path": plain["path"], "dataChange": True}})
    ws.pipeline(reading(change_feed=True, starting_version=2))
    ws.run()
    assert rows_of(ws, "_commit_version", "_change_type", "id") == [
        (2, "delete", 1),
        (3, "delete", 2),
        (4, "delete", 0),
        (4, "insert", 1),
        (5, "insert", 0),
        (5, "insert", 2),
        *((6, "delete", number) for number in range(4)),
    ]


def mapped(mode, *fields, **options):
    return metadata(*fields, configuration={"delta.columnMapping.mode": mode}, **options)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping(ws, mode):
    def stored(name, number, kind):
        return pa.field(name if mode == "name" else f"other{number}", kind, metadata={"PARQUET:field_id": str(number)})

    people = {"type": "array", "containsNull": True, "elementType": struct_of(field("full name", "string", "c4", 4))}
    fields = [field("id", "long", "c1", 1), field("c1", "integer", "c2", 2), field("people", people, "c3", 3)]
    person = stored("c4", 4, pa.string())
    schema = pa.schema([stored("c3", 3, pa.list_(pa.struct([person]))), stored("c1", 1, pa.int64())])
    file = data_file(ws, pa.table([[[{person.name: "Ann"}]], [7]], schema=schema), partitionValues={"c2": "5"})
    commit(ws, protocol("columnMapping"), mapped(mode, *fields, partition_by=["c1"]), {"add": file})
    ws.pipeline(reading())
    ws.run()
    assert ws.output() == [{"id": 7, "c1": 5, "people": [{"full name": "Ann"}], "batch": 0}]
    if mode == "id":
        commit(ws, {"add": data_file(ws, {"c1": [8]})})
        assert "001.parquet: it has no field ids" in ws.run(status=1).log


@pytest.mark.parametrize("mode", ["name", "id"])
def test_the_change_type_of_a_mapped_table_is_found_by_its_name(ws, mode):
    stored = pa.schema([pa.field("c1", pa.int64(), metadata={"PARQUET:field_id": "1"}), ("_change_type", pa.string())])
    changes = data_file(ws, pa.table([[7, 8], ["update_preimage", "update_postimage"]], schema=stored))
    table = mapped(mode, field("id", "long", "c1", 1))
    table["metaData"]["configuration"] |= FEED
    commit(ws, protocol("columnMapping"), table, {"cdc": changes | {"dataChange": False}})
    ws.pipeline(reading(change_feed=True, starting_version=0))
    ws.run()
    assert [(row["id"], row.get("_change_type")) for row in ws.output()] == [
        (7, "update_preimage"),
        (8, "update_postimage"),
    ]


def test_a_text_that_was_cut_inside_a_character_spoils_neither_a_schema_nor_a_commit(ws):
    cut = "a\ud83d"
    table = metadata(field("id", "long") | {"metadata": {"comment": cut}}, configuration=FEED)
    commit(ws, protocol(), table, {"add": (first := data_file(ws, {"id": [1]}))})
    nothing = {f"numTargetRows{what}": "0" for what in ("Inserted", "Updated", "Deleted")}
    info = {"operation": "MERGE", "operationMetrics": nothing, "userMetadata": cut}
    actions = [{"commitInfo": info}, {"remove": first}, {"add": data_file(ws, {"id": [1]})}]
    ws.write(commit_path(ws, 1), "".join(json.dumps(action) + "\n" for action in actions))
    ws.pipeline(reading(change_feed=True, starting_version=0))
    ws.run()
    assert [(row["id"], row["_change_type"]) for row in ws.output()] == [(1, "insert")]


KEY, NOTE = field("id", "integer", "c1", 1), field("note", "string", "c2", 2)


@pytest.mark.parametrize(
    ("after", "words", "value"),
    [
        ([], "column 'note' is dropped by version 2", None),
        ([field("note", "string", "c3", 3)], "column 'note' is dropped by version 2", None),
        ([field("text", "string", "c2", 2)], "column 'note' is renamed to 'text' by version 2", "b"),
    ],
)
def test_a_column_that_goes_stops_only_a_pipeline_that_uses_it(ws, after, words, value):
    def rows(number, note):
        return {"add": data_file(ws, {"c1": pa.array([number], pa.int32()), "c2": [note]})}

    commit(ws, protocol("columnMapping"), mapped("name", KEY, NOTE), rows(1, "a"))
    ws.pipeline(reading())
    narrow = reading([{"select": ["id"]}])
    narrow["sinks"]["out"]["path"] = "narrow"
    ws.pipeline(narrow, "narrow.yaml")
    ws.run()
    ws.run(path="narrow.yaml")
    commit(ws, rows(2, "a"))
    commit(ws, mapped("name", KEY, *after))
    commit(ws, rows(3, "b"))
    ws.run(path="narrow.yaml")
    assert [row["id"] for row in ws.output("narrow")] == [1, 2, 3]
    log = ws.run(status=1).log
    assert words in log and "--source t --to 2 " in log
    ws.weir("reset", "--state-dir", "state", PIPELINE, "--source", "t", "--to", 2, "--yes")
    ws.run()
    assert rows_of(ws, "id", "note", "text") == [(1, "a", None), (2, "a", None), (3, None, value)]


def test_a_file_that_uses_a_new_name_accepts_the_rename(ws):
    def rows(note):
        return {"add": data_file(ws, {"c2": [note]})}

    commit(ws, protocol("columnMapping"), mapped("name", NOTE), rows("a"))
    ws.pipeline(reading([{"select": ["note"]}]))
    ws.run()
    commit(ws, rows("b"))
    commit(ws, mapped("name", field("text", "string", "c2", 2)), rows("c"))
    ws.pipeline(reading([{"select": ["txt AS note"]}]))
    ws.check(status=78)
    ws.pipeline(reading([{"select": ["text AS note"]}]))
    ws.run()
    commit(ws, rows("d"))
    ws.run()
    assert rows_of(ws, "note") == [("a",), ("b",), ("c",), ("d",)]


def test_widened_types_are_followed_and_other_changes_are_not(ws):
    small = data_file(ws, {"id": pa.array([1], pa.int32())})
    commit(ws, protocol("typeWidening"), metadata(field("id", "integer")), {"add": small})
    ws.pipeline(reading())
    ws.run()
    commit(ws, {"add": data_file(ws, {"id": pa.array([2], pa.int32())})})
    commit(ws, metadata(ID), {"add": data_file(ws, {"id": [2**40]})})
    commit(ws, metadata(field("id", "string")))
    assert "column 'id' changes from BIGINT to STRING by version 3" in ws.run(status=1).log
    assert ids(ws) == [1, 2, 2**40]
    ws.weir("reset", "--state-dir", "state", PIPELINE, "--source", "t", "--to", 0, "--yes")
    assert "version 0 cannot be read with the table's present columns" in ws.run(status=1).log


def test_a_starting_time_goes_by_the_times_inside_commits(ws):
    configuration = {"delta.enableInCommitTimestamps": "true", **FEED}
    for version in range(5):
        first = [] if version else [protocol(), metadata(ID, configuration=configuration)]
        commit(
            ws, {"commitInfo": {"inCommitTimestamp": 1000 * version}}, *first, {"add": data_file(ws, {"id": [version]})}
        )
    ws.pipeline(reading(starting_timestamp="1970-01-01 00:00:02.5", change_feed=True))
    ws.run()
    assert rows_of(ws, "id", "_commit_timestamp") == [(n, f"1970-01-01T00:00:0{n}.000Z") for n in (3, 4)]


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ([protocol("catalogManaged")], "needs the feature 'catalogManaged'"),
        ([protocol("timestampNtz", "yetToCome")], "needs the feature 'yetToCome'"),
        ([{"protocol": {"minReaderVersion": 4, "minWriterVersion": 7}}], "reader version 4"),
        ([protocol("variantType"), metadata(ID, field("v", "variant"))], "column 'v' has the type variant"),
        ([protocol("columnMapping"), mapped("hash", ID)], "columnMapping in the mode 'hash'"),
    ],
)
def test_a_feature_that_comes_later_is_refused_by_name(ws, actions, words):
    commit(ws, protocol(), metadata(ID), {"add": data_file(ws, {"id": [1]})})
    ws.pipeline(reading())
    daemon = ws.start()
    daemon.wait_until(lambda: ids(ws))
    commit(ws, *actions, {"add": data_file(ws, {"id": [2]})})
    daemon.wait_for_log(words)
    assert words in ws.check().log
    assert ids(ws) == [1]


def checkpointed(ws):
    """A table of 0, 1 and 2, whose first two commits are only in a checkpoint."""
    append(ws, 0)
    append(ws, 1)
    DeltaTable(ws / "t").create_checkpoint()
    append(ws, 2)
    commit_path(ws, 0).unlink()
    ws.pipeline(reading())
    return commit_path(ws, 1).with_suffix(".checkpoint.parquet")


@pytest.mark.parametrize("hint", [None, "", "{", '{"version": 2}', '{"version": 99}', '{"version": 0}'])
def test_the_hint_and_unfinished_checkpoints_do_not_mislead(ws, hint):
    whole = checkpointed(ws)
    actions = pq.read_table(whole)
    whole.unlink()
    for version, part, rows in [(1, 1, actions[:2]), (1, 2, actions[2:]), (2, 1, actions[:1])]:
        pq.write_table(rows, commit_path(ws, version).with_suffix(f".checkpoint.{part:010}.{2:010}.parquet"))
    commit_path(ws, 2).with_suffix(".checkpoint.parquet").touch()
    (ws / "t/_delta_log/_last_checkpoint").unlink()
    if hint is not None:
        ws.write("t/_delta_log/_last_checkpoint", hint)
    ws.run()
    assert sorted(ids(ws)) == [0, 1, 2]


def test_a_v2_checkpoint_has_its_files_in_sidecars(ws):
    whole = checkpointed(ws)
    rows = pq.read_table(whole).to_pylist(maps_as_pydicts="strict")
    sidecar = ws.write("t/_delta_log/_sidecars/a b.parquet", whole.read_bytes())
    whole.unlink()
    actions = [{kind: row[kind]} for row in rows for kind in ("protocol", "metaData") if row[kind]]
    actions += [{"checkpointMetadata": {"version": 1}}]
    actions += [{"sidecar": {"path": "a%20b.parquet", "sizeInBytes": sidecar.stat().st_size}}]
    ws.write(whole.with_suffix(".80a083e8-7026-4e79-81be-64bd76c43a11.json"), actions)
    ws.run()
    assert sorted(ids(ws)) == [0, 1, 2]


def cut(path):
    path.write_bytes(path.read_bytes()[:-20])


def flip(path):
    contents = bytearray(path.read_bytes())
    contents[-5] ^= 1
    path.write_bytes(contents)


@pytest.mark.parametrize(
    ("pattern", "damage", "words"),
    [
        ("001.parquet", cut, "ends before byte"),
        ("001.parquet", flip, "footer is damaged"),
        ("001.parquet", lambda path: path.unlink(), "delta.deletedFileRetentionDuration"),
        ("ab/*.bin", flip, "is damaged"),
        ("ab/*.bin", lambda path: path.unlink(), "is missing"),
        ("_delta_log/*1.json", cut, "line 1 is not a JSON object"),
        ("_delta_log/*1.json", lambda path: path.write_bytes(b""), "it is empty"),
        ("_delta_log/*1.json", lambda path: path.write_bytes(bytes(99)), "line 1 is not a JSON object"),
        ("_delta_log/*1.json", lambda path: path.write_text("{'commitInfo': {}}"), "line 1 is not a JSON object"),
        ("_delta_log/*1.json", lambda path: path.write_text('{"add": {"size": "7"}}'), "'add.size' wants BIGINT"),
    ],
)
def test_damage_is_named_and_costs_nothing_once_it_is_repaired(ws, pattern, damage, words):
    commit(ws, protocol("deletionVectors"), metadata(ID), {"add": data_file(ws, {"id": [1]})})
    commit(ws, {"add": data_file(ws, {"id": [2, 3]}, deletionVector=vector(ws, {0}))})
    ws.pipeline(reading())
    (path,) = (ws / "t").glob(pattern)
    whole = path.read_bytes()
    damage(path)
    log = ws.run(status=1).log
    assert str(path) in log and words in log
    path.write_bytes(whole)
    ws.run()
    assert ids(ws) == [1, 3]


def test_a_damaged_checkpoint_and_a_gap_in_the_log_are_named(ws):
    path = checkpointed(ws)
    cut(path)
    log = ws.run(status=1).log
    assert "damaged checkpoint" in log and str(path) in log
    path.unlink()
    assert "lacks the commit of version 0" in ws.run(status=1).log


def test_a_value_that_cannot_be_read_rejects_its_row_unless_that_is_deleted(ws):
    file = data_file(ws, {"word": [b"a", b"\xff", b"\xfe"]}, deletionVector=vector(ws, {1}))
    commit(ws, protocol("deletionVectors"), metadata(field("word", "string")), {"add": file})
    ws.pipeline(reading())
    ws.run()
    assert rows_of(ws, "word") == [("a",)]
    assert [(row["origin"]["file"], row["origin"]["line"]) for row in ws.rejects()] == [(str(ws / "t/000.parquet"), 3)]
