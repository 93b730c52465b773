"""`weir delta alter`."""

import json

from delta_tables import actions, add_batch, delta_pipeline, ids, latest, operations, versions, write_batch

RETENTION = "delta.deletedFileRetentionDuration"
FEED = "delta.enableChangeDataFeed"


def alter(ws, *flags, **options):
    return ws.weir("delta", "alter", "out", *flags, **options)


def properties(ws):
    return latest(ws / "out", "metaData")["configuration"]


def test_it_sets_and_removes_a_property(ws):
    ws.pipeline(delta_pipeline(table_properties={"delta.constraints.c": "id > 0"}))
    add_batch(ws, [{"id": 1}])
    assert (
        alter(ws, "--set", f"{RETENTION.upper()} = 48h").stdout == f"Set {RETENTION} = interval 2 days, as version 1.\n"
    )
    (info,) = actions(ws / "out", "commitInfo")
    assert json.loads(info["operationParameters"]["properties"]) == {RETENTION: "interval 2 days"}
    assert "Nothing was changed" in alter(ws, "--set", f"{RETENTION}=2 days").stdout
    alter(ws, "--set", "WEIR.autovacuum=FALSE")
    alter(ws, "--unset", "delta.constraints.C")
    assert "Nothing was changed" in alter(ws, "--unset", "owner").stdout
    assert properties(ws) == {RETENTION: "interval 2 days", "weir.autoVacuum": "false"}
    assert operations(ws / "out")[1:] == ["SET TBLPROPERTIES", "SET TBLPROPERTIES", "UNSET TBLPROPERTIES"]
    alter(ws, "--set", "delta.enableDeletionVectors=true")
    assert latest(ws / "out", "protocol")["readerFeatures"] == ["deletionVectors"]


def test_it_refuses_by_name(ws):
    ws.pipeline(delta_pipeline("id BIGINT, _change_type STRING", cluster_by="id", deletion_vectors=True))
    add_batch(ws, [{"id": 1}])
    for flag, text, message in [
        ("--set", "delta.constraints.c=id > 0", "every row must be checked"),
        ("--set", "delta.enableRowTracking=true", "cannot change delta.enableRowTracking"),
        ("--set", "delta.columnMapping.mode=name", "cannot change delta.columnMapping.mode"),
        ("--set", f"{RETENTION}=31 days", "is shorter than"),
        ("--set", "delta.dataSkippingStatsColumns=nope", "'nope'"),
        ("--set", "delta.dataSkippingNumIndexedCols=0", "clustered by 'id'"),
        ("--set", f"{FEED}=true", "cannot have a column '_change_type'"),
        ("--set", "delta.compatibility.symlinkFormatManifest.enabled=true", "deletion vectors"),
        ("--set", "enableChangeDataFeed=true", f"its name is '{FEED}'"),
        ("--set", RETENTION, "KEY=VALUE"),
        ("--unset", "delta.feature.deletionVectors", "never lowers"),
    ]:
        assert message in alter(ws, flag, text, status=1).log
    assert "either --set" in alter(ws, status=2).log
    assert versions(ws / "out") == [0]


def test_a_running_sink_follows_it(ws):
    ws.pipeline(delta_pipeline("id BIGINT, v INT", merge={"key": "id"}) | {"trigger": "50ms"})
    write_batch(ws, [{"id": 1, "v": 1}])
    daemon = ws.start()
    daemon.wait_for_log("batch 0")
    alter(ws, "--set", f"{FEED}=true")
    write_batch(ws, [{"id": 1, "v": 2}])
    daemon.wait_for_log("batch 1")
    daemon.stop()
    assert (ids(ws / "out"), len(actions(ws / "out", "cdc")), properties(ws)[FEED]) == ([1], 1, "true")
