"""What a table's features ask of its log: times in commits, row ids, V2 checkpoints and protected history."""

import json
import uuid

import pyarrow.parquet as pq
import pytest
from delta_tables import (
    actions,
    add_batch,
    checkpoints,
    commit,
    delta_pipeline,
    paused_at,
    set_properties,
    versions,
    write_batch,
)
from harness import json_lines
from test_delta_upkeep import add_batches, age

ROW_TRACKING = {
    "enableRowTracking": "true",
    "rowTracking.materializedRowIdColumnName": "_id",
    "rowTracking.materializedRowCommitVersionColumnName": "_version",
}


def create(ws, features, **properties):
    """An empty table `out/` with one column, and a pipeline that appends to it."""
    readers = [name for name in features if name in ("v2Checkpoint", "deletionVectors")]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": readers, "writerFeatures": features}
    field = {"name": "id", "type": "long", "nullable": True, "metadata": {}}
    metadata = {
        "id": "table",
        "format": {"provider": "parquet", "options": {"kept": "yes"}},
        "schemaString": json.dumps({"type": "struct", "fields": [field]}),
        "partitionColumns": [],
        "configuration": {f"delta.{name}": value for name, value in properties.items()},
    }
    ws.write(f"out/_delta_log/{0:020}.json", [{"protocol": protocol}, {"metaData": metadata}])
    ws.pipeline(delta_pipeline())
    return ws / "out"


def mark(value):
    text = json.dumps({"rowIdHighWaterMark": value}, separators=(",", ":"))
    return {"domain": "delta.rowTracking", "configuration": text, "removed": False}


def in_checkpoint(out, kind):
    table = pq.read_table(out / f"_delta_log/{checkpoints(out)[-1]:020}.checkpoint.parquet")
    return table[kind].drop_null().to_pylist()


def test_in_commit_timestamps_rise_past_a_clock_that_is_ahead(ws):
    out = create(ws, ["inCommitTimestamp"], enableInCommitTimestamps="true")
    ahead = 4102444800000
    commit(out, {"commitInfo": {"inCommitTimestamp": ahead, "timestamp": 1}})
    add_batches(ws, [1, 2])
    firsts = [json_lines((out / f"_delta_log/{version:020}.json").read_text())[0] for version in (2, 3)]
    assert [line["commitInfo"]["inCommitTimestamp"] for line in firsts] == [ahead + 1, ahead + 2]
    history = json_lines(ws.weir("delta", "history", "out", "--json").stdout)
    assert [event["time"][:23] for event in history[:3]] == [f"2100-01-01T00:00:00.00{ms}" for ms in (2, 1, 0)]


def test_row_ids_are_taken_again_after_a_lost_race_and_outlive_the_commits(ws):
    out = create(ws, ["rowTracking", "domainMetadata"], checkpointInterval="3", **ROW_TRACKING)
    add_batch(ws, [{"id": 1}, {"id": 2}])
    write_batch(ws, [{"id": 3}, {"id": 4}, {"id": 5}])
    with paused_at(ws, "delta_prepared"):
        commit(out, {"domainMetadata": mark(99)})
    assert actions(out, "domainMetadata", 1) == [mark(1)]
    assert actions(out, "domainMetadata", 3) == in_checkpoint(out, "domainMetadata") == [mark(102)]
    assert actions(out, "commitInfo", 3)[0]["tags"] == {"delta.rowTracking.preserved": "true"}
    assert in_checkpoint(out, "metaData")[0]["format"]["options"] == [("kept", "yes")]

    def stamps(files):
        return sorted((file["baseRowId"], file["defaultRowCommitVersion"]) for file in files)

    assert stamps(in_checkpoint(out, "add")) == [(0, 1), (100, 3)]
    for version in range(3):
        (out / f"_delta_log/{version:020}.json").unlink()
    ws.weir("delta", "optimize", "out")
    assert stamps(actions(out, "remove")) == [(0, 1), (100, 3)]
    assert stamps(actions(out, "add")) == [(103, 4)]


def test_suspended_row_tracking_gives_no_ids(ws):
    out = create(ws, ["rowTracking", "domainMetadata"], rowTrackingSuspended="true")
    add_batches(ws, [1])
    assert not {"baseRowId", "defaultRowCommitVersion"} & set(actions(out, "add")[0])
    assert not actions(out, "domainMetadata")


def test_a_v2_checkpoint_says_so_and_leaves_no_stale_checksum(ws):
    out = create(ws, ["v2Checkpoint"], checkpointPolicy="v2", checkpointInterval="2")
    for name in ("._last_checkpoint.crc", f".{2:020}.checkpoint.parquet.crc"):
        (out / "_delta_log" / name).write_text("old")
    add_batches(ws, [1, 2])
    assert in_checkpoint(out, "checkpointMetadata") == [{"version": 2, "tags": None}]
    assert len(in_checkpoint(out, "add")) == 2
    assert not list((out / "_delta_log").glob(".*.crc"))


def test_clean_up_keeps_the_sidecars_that_are_needed_or_young(ws):
    out = create(ws, ["v2Checkpoint"], checkpointInterval="1")
    log = out / "_delta_log"
    for version, name in ((1, "expired"), (2, "needed")):
        add_batches(ws, [version])
        (log / "_sidecars").mkdir(exist_ok=True)
        sidecar = (log / f"{version:020}.checkpoint.parquet").rename(log / f"_sidecars/{name}.parquet")
        lines = [
            {"checkpointMetadata": {"version": version}},
            *json_lines((log / f"{0:020}.json").read_text()),
            *({"txn": txn} for txn in actions(out, "txn")),
            {"sidecar": {"path": sidecar.name, "sizeInBytes": sidecar.stat().st_size}},
        ]
        ws.write(f"out/_delta_log/{version:020}.checkpoint.{uuid.uuid4()}.json", lines)
    (log / f".{1:020}.json.crc").write_text("old")
    age(log.rglob("*"), 40)
    (log / "_sidecars/young.parquet").write_text("being written")
    add_batches(ws, [3])
    assert versions(out) == [2, 3]
    assert sorted(file.stem for file in (log / "_sidecars").iterdir()) == ["needed", "young"]
    assert not list(log.glob(".*.crc"))


def test_protected_history_goes_all_at_once(ws):
    out = create(ws, ["checkpointProtection"], checkpointInterval="1", requireCheckpointProtectionBeforeVersion="3")
    for key in (1, 2):
        add_batches(ws, [key])
    age((out / "_delta_log").iterdir(), 40)
    add_batches(ws, [3])
    assert versions(out) == [0, 1, 2, 3] and checkpoints(out) == [1, 2, 3]
    age((out / "_delta_log").iterdir(), 40)
    add_batches(ws, [4])
    assert versions(out) == checkpoints(out) == [3, 4]


@pytest.mark.parametrize(
    ("feature", "advice"),
    [("materializePartitionColumns", "DROP FEATURE `materializePartitionColumns`"), ("novel", "copy the rows")],
)
def test_a_feature_is_refused_by_name(ws, feature, advice):
    out = create(ws, [feature])
    log = add_batch(ws, [{"id": 1}], status=1).log
    assert f"'{feature}'" in log and advice in log
    assert versions(out) == [0]


def test_the_advice_for_iceberg_leads_to_a_table_that_takes_rows(ws):
    out = create(ws, ["icebergCompatV2", "collations"], enableIcebergCompatV2="true")
    assert "'delta.enableIcebergCompatV2' = 'false'" in add_batch(ws, [{"id": 1}], status=1).log
    set_properties(out, enableIcebergCompatV2="false")
    ws.run()
    assert len(actions(out, "add")) == 1
