"""`weir delta restore` and `weir delta describe`."""

import json

import pytest
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    ids,
    paused_at,
    set_properties,
    table_rows,
    versions,
)
from harness import json_lines
from test_delta_log_features import ROW_TRACKING, create, mark
from test_delta_upkeep import add_batches, age


def restore(ws, to, *flags, **options):
    return ws.weir("delta", "restore", "out", "--to", str(to), *flags, **options)


def edit_column(out, **metadata):
    table = next(found[0] for version in versions(out)[::-1] if (found := actions(out, "metaData", version)))
    schema = json.loads(table["schemaString"])
    schema["fields"][0]["metadata"] |= metadata
    commit(out, {"metaData": table | {"schemaString": json.dumps(schema)}})


def test_rows_and_columns_go_back_and_the_sink_goes_on(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1, 2])
    ws.pipeline(delta_pipeline("id BIGINT, note STRING", merge_schema=True))
    add_batches(ws, [3], note="new")
    ws.weir("delta", "optimize", "out")
    assert "would bring back 2 files and remove 1" in restore(ws, 1, "--dry-run").stdout
    assert "Restored version 1 as version 4" in restore(ws, 1).stdout
    assert table_rows(out) == [{"id": 1}, {"id": 2}]
    assert not actions(out, "txn") and not actions(out, "protocol")
    add_batches(ws, [4], note="later")
    assert ids(out) == [1, 2, 4]


def test_each_time_in_the_history_names_its_version(ws):
    ws.pipeline(delta_pipeline())
    for key in range(3):
        add_batches(ws, [key])
    for event in json_lines(ws.weir("delta", "history", "out", "--json").stdout):
        assert f"version {event['version']} " in restore(ws, event["time"], "--dry-run").stdout
    assert "before version 0" in restore(ws, "2001-01-01", status=1).log
    assert "its latest is 2" in restore(ws, 3, status=1).log
    assert "--to must be" in restore(ws, "yesterday", status=None).log


def test_a_commit_that_wins_the_race_is_undone_too(ws):
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1, 2])
    with paused_at(ws, "delta_restore_planned", "delta", "restore", "out", "--to", "0"):
        add_batches(ws, [3])
    assert ids(ws / "out") == [1]


def test_what_would_harm_the_table_is_refused(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline())
    add_batches(ws, [1])
    first = data_files(out)[0]
    add_batches(ws, [2])
    ws.weir("delta", "optimize", "out")
    set_properties(out, appendOnly="true")
    assert "delta.appendOnly" in restore(ws, 0, status=1).log
    set_properties(out, appendOnly="false")
    hidden = first.rename(ws / "hidden")
    assert f"{first} is gone" in restore(ws, 0, status=1).log
    hidden.rename(first)
    age((out / "_delta_log").iterdir(), 8)
    assert "--force" in restore(ws, 0, status=1).log
    assert versions(out)[-1] == 4
    restore(ws, 0, "--force")
    assert ids(out) == [1]


def test_a_missing_deletion_vector_is_named(ws):
    out = create(ws, ["deletionVectors"])
    add_batches(ws, [1])
    add = actions(out, "add")[0]
    vector = {"storageType": "p", "pathOrInlineDv": f"{out}/v.bin", "offset": 1, "sizeInBytes": 34, "cardinality": 1}
    marked = add | {"deletionVector": vector}
    commit(out, {"remove": add}, {"add": marked})
    commit(out, {"remove": marked})
    assert f"deletion vector {out}/v.bin is gone" in restore(ws, 2, status=1).log


def test_row_ids_come_back_with_a_dropped_feature(ws):
    out = create(ws, ["rowTracking", "domainMetadata"], **ROW_TRACKING)
    add_batch(ws, [{"id": 1}, {"id": 2}])
    bare = {key: value for key, value in actions(out, "add")[0].items() if "Row" not in key}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["checkpointProtection"]}
    commit(out, {"add": bare}, {"domainMetadata": mark(1) | {"removed": True}}, {"protocol": protocol})
    set_properties(out, enableRowTracking="false", requireCheckpointProtectionBeforeVersion="3")
    restore(ws, 1)
    assert actions(out, "protocol")[0]["writerFeatures"] == ["checkpointProtection", "rowTracking", "domainMetadata"]
    assert [(add["baseRowId"], add["dataChange"]) for add in actions(out, "add")] == [(0, False)]
    assert actions(out, "domainMetadata") == [mark(1)]
    assert actions(out, "metaData")[0]["configuration"]["delta.requireCheckpointProtectionBeforeVersion"] == "3"


@pytest.mark.parametrize("step", [1, -1])
def test_identity_values_are_not_used_twice(ws, step):
    out = create(ws, ["identityColumns"])
    identity = {"delta.identity.start": 0, "delta.identity.step": step, "delta.identity.allowExplicitInsert": True}
    edit_column(out, **identity, **{"delta.identity.highWaterMark": step})
    edit_column(out, **{"delta.identity.highWaterMark": step * (2**60 + 1)})
    restore(ws, 1)
    column = json.loads(actions(out, "metaData")[0]["schemaString"])["fields"][0]
    assert column["metadata"] == identity | {"delta.identity.highWaterMark": step * (2**60 + 1)}


def test_in_commit_timestamps_that_come_back_say_since_when(ws):
    out = create(ws, ["inCommitTimestamp"], enableInCommitTimestamps="true")
    set_properties(out, enableInCommitTimestamps="false")
    age([out / f"_delta_log/{1:020}.json"], -1)
    for _ in range(2):
        restore(ws, 0)
        properties = actions(out, "metaData")[0]["configuration"]
        first = actions(out, "commitInfo", 2)[0]["inCommitTimestamp"]
        assert properties["delta.inCommitTimestampEnablementVersion"] == "2"
        assert properties["delta.inCommitTimestampEnablementTimestamp"] == str(first)
    assert first > (out / f"_delta_log/{1:020}.json").stat().st_mtime * 1000


def test_describe(ws):
    out = create(ws, ["domainMetadata", "clustering"])
    add_batch(ws, [{"id": 1}, {"id": 2}])
    size = actions(out, "add")[0]["size"]
    commit(out, {"domainMetadata": {"domain": "delta.clustering", "configuration": '{"clusteringColumns":[["id"]]}'}})
    edit_column(out, comment='two\nlines \x1b[31m"')
    set_properties(out, **{"constraints.small": "id < 10"})
    detail = json.loads(ws.weir("delta", "describe", "out", "--json").stdout)
    expected = {
        "version": 4,
        "location": str(out),
        "numFiles": 1,
        "numRecords": 2,
        "sizeInBytes": size,
        "clusteringColumns": ["id"],
        "tableFeatures": ["domainMetadata", "clustering"],
        "columns": [{"name": "id", "type": "bigint", "nullable": True, "comment": 'two\nlines \x1b[31m"'}],
        "constraints": {"small": "id < 10"},
        "writable": True,
    }
    assert {key: detail[key] for key in expected} == expected
    set_properties(out, **{"constraints.odd": "no_such_function(id)"})
    assert "'odd'" in json.loads(ws.weir("delta", "describe", "out", "--json").stdout)["refusal"]
    commit(out, {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["novel"]}})
    text = ws.weir("delta", "describe", "out").stdout
    assert "weir can write  no: the table needs the feature 'novel'" in text
    assert "  id bigint -- two\\nlines " in text and "\x1b" not in text and "  small: id < 10\n" in text


def test_a_row_that_a_restore_brings_back_takes_changes_again(ws):
    merge = {"key": "id", "sequence_by": "n", "delete_when": "op = 'd'", "except": "op"}
    ws.pipeline(delta_pipeline("id BIGINT, n BIGINT, op STRING", merge=merge))
    add_batch(ws, [{"id": 1, "n": 1, "op": "u"}, {"id": 2, "n": 1, "op": "u"}, {"id": 3, "n": 5, "op": "d"}])
    add_batch(ws, [{"id": 1, "n": 900, "op": "d"}, {"id": 2, "n": 900, "op": "d"}])
    ws.weir("delta", "restore", "out", "--to", "0")
    add_batch(ws, [{"id": 1, "n": 2, "op": "u"}, {"id": 2, "n": 2, "op": "d"}, {"id": 3, "n": 2, "op": "u"}])
    assert table_rows(ws / "out") == [{"id": 1, "n": 2}]
