"""The protocol, the properties and the columns that the Delta sink gives a table."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    latest,
    read_by_weir,
    set_properties,
    table_rows,
    write_batch,
)
from deltalake import write_deltalake
from harness import KILLED

MAPPED = {"delta.columnMapping.mode": "name"}
WIDENING = {"delta.enableTypeWidening": True}
MODES = pytest.mark.parametrize("merge", [{}, {"merge": {"key": "id"}}], ids=["append", "merge"])


def features(ws):
    protocol = latest(ws / "out", "protocol")
    listed = [sorted(protocol.get(side, [])) for side in ("readerFeatures", "writerFeatures")]
    return protocol["minReaderVersion"], protocol["minWriterVersion"], *listed


def fields(ws):
    return json.loads(latest(ws / "out", "metaData")["schemaString"])["fields"]


def alter(ws, change):
    """Commits the fields as `change` leaves them."""
    changed = fields(ws)
    change(changed)
    schema = json.dumps({"type": "struct", "fields": changed})
    commit(ws / "out", {"metaData": latest(ws / "out", "metaData") | {"schemaString": schema}})


@pytest.mark.parametrize(
    ("options", "versions", "for_readers", "for_writers"),
    [
        (
            {"deletion_vectors": False, "table_properties": {"owner": "x", "delta.enableRowTracking": False}},
            (1, 2),
            [],
            None,
        ),
        ({"table_properties": {"delta.constraints.Small": "id < 5"}}, (1, 3), [], None),
        ({"table_properties": MAPPED}, (2, 5), [], None),
        ({"deletion_vectors": True, "change_feed": True}, (3, 7), ["deletionVectors"], ["changeDataFeed"]),
        ({"cluster_by": "id"}, (1, 7), [], ["clustering", "domainMetadata"]),
        (
            {"table_properties": MAPPED | {"delta.enableRowTracking": True}},
            (2, 7),
            [],
            ["columnMapping", "domainMetadata", "rowTracking"],
        ),
        (
            {"table_properties": MAPPED | {"delta.checkpointPolicy": "V2"}},
            (3, 7),
            ["columnMapping", "v2Checkpoint"],
            [],
        ),
    ],
)
def test_a_new_table_has_only_the_features_that_it_needs(ws, options, versions, for_readers, for_writers):
    ws.pipeline(delta_pipeline(**options))
    add_batch(ws, [{"id": 1}])
    listed = [] if for_writers is None else sorted(["appendOnly", "invariants", *for_readers, *for_writers])
    assert features(ws) == (*versions, for_readers, listed)
    assert read_by_weir(ws) == [{"id": 1}]


def test_properties_are_stored_as_every_reader_takes_them_and_only_at_creation(ws):
    properties = {"DELTA.LogRetentionDuration": "204h", "delta.appendOnly": "True", "team": "a b"}
    ws.pipeline(delta_pipeline(table_properties=properties))
    add_batch(ws, [{"id": 1}])
    stored = {
        "delta.logRetentionDuration": "interval 204 hours",
        "delta.appendOnly": "true",
        "team": "a b",
        "weir.autoVacuum": "true",
    }
    assert latest(ws / "out", "metaData")["configuration"] == stored
    ws.pipeline(delta_pipeline(table_properties=properties | {"delta.enableRowTracking": True}))
    log = add_batch(ws, [{"id": 2}]).log
    assert log.count("counts only for a new table") == 1 and "does not have delta.enableRowTracking = 'true'" in log
    assert latest(ws / "out", "metaData")["configuration"] == stored and features(ws)[:2] == (1, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table_properties": {"delta.enableRowTraking": True}}, "did you mean 'delta.enableRowTracking'?"),
        ({"table_properties": {"delta.columnMapping.mode": "hash"}}, "must be none, name or id, not 'hash'"),
        ({"table_properties": {"delta.logRetentionDuration": "1 month"}}, "must be a duration such as '7 days'"),
        ({"table_properties": {"delta.enableDeletionVectors": False}, "deletion_vectors": True}, "says the opposite"),
        ({"table_properties": {"delta.constraints.a": "idd > 0"}}, "change the CHECK constraint 'a' (idd > 0)"),
        ({"cluster_by": "idd"}, "`cluster_by`: the table has no column 'idd'; did you mean 'id'?"),
        ({"table_properties": {"delta.logRetentionDuration": "1 day"}}, "(1 day) is shorter than"),
        ({"table_properties": {"delta.dataSkippingStatsColumns": "idd"}}, "StatsColumns: the table has no column"),
        (
            {"table_properties": MAPPED | {"delta.compatibility.symlinkFormatManifest.enabled": True}},
            "symlinkFormatManifest",
        ),
        ({"table_properties": {"delta.constraints.a": "rand() > 0.5"}}, "cannot compute it: it is random"),
        ({"cluster_by": "flag"}, "Delta skips no file by a BOOLEAN"),
        ({"cluster_by": "id", "partition_by": "flag"}, "either clustered or partitioned"),
        ({"cluster_by": "id", "table_properties": {"delta.dataSkippingStatsColumns": "flag"}}, "keeps no statistics"),
    ],
)
def test_check_refuses_options_that_make_no_table(ws, options, message):
    ws.pipeline(delta_pipeline("id BIGINT, flag BOOLEAN", **options))
    assert message in ws.check(status=78).log


def test_options_turn_features_on_in_a_table_that_exists(ws):
    write_deltalake(ws / "out", pa.table({"id": [1, 2]}))
    ws.pipeline(delta_pipeline(merge={"key": "id"}, deletion_vectors=True, cluster_by="id"))
    add_batch(ws, [{"id": 1}])
    assert {"deletionVectors", "clustering"} <= set(features(ws)[3])
    assert json.loads(actions(ws / "out", "domainMetadata")[0]["configuration"])["clusteringColumns"] == [["id"]]
    assert sum("deletionVector" in add for add in actions(ws / "out", "add")) == 1
    assert "weir.autoVacuum" not in latest(ws / "out", "metaData")["configuration"]
    add_batch(ws, [{"id": 3}, {"id": 4}])
    assert not any(actions(ws / "out", kind) for kind in ("protocol", "metaData", "domainMetadata"))
    ws.pipeline(delta_pipeline(merge={"key": "id"}, deletion_vectors=False))
    add_batch(ws, [{"id": 3}])
    assert not any("deletionVector" in add for add in actions(ws / "out", "add"))
    assert read_by_weir(ws) == [{"id": number} for number in (1, 2, 3, 4)]


def test_a_local_time_does_not_raise_a_protocol_unasked(ws):
    write_deltalake(ws / "out", pa.table({"id": [1]}))
    ws.pipeline(delta_pipeline("id BIGINT, wall TIMESTAMP_NTZ", merge_schema=True))
    assert "delta.feature.timestampNtz: supported" in ws.check(status=78).log
    ws.pipeline(delta_pipeline(None, source={"format": "parquet", "settle": "0s"}))
    ws.write("in/0.parquet", b"")
    pq.write_table(pa.table({"id": [2], "wall": pa.array([0], pa.timestamp("us")), "more": ["x"]}), ws / "in/0.parquet")
    assert "delta.feature.timestampNtz: supported" in ws.run(status=1).log
    ws.pipeline(delta_pipeline(None, source={"format": "parquet", "rescued_data_column": "_rescued_data"}))
    assert "delta.feature.timestampNtz: supported" in ws.run().log
    row = table_rows(ws / "out")[1]
    assert features(ws)[:2] == (1, 2) and row["more"] == "x" and "wall" in json.loads(row["_rescued_data"])


def test_files_follow_the_codec_and_the_statistics_columns(ws):
    properties = {"delta.parquet.compression.codec": "ZSTD", "delta.dataSkippingStatsColumns": "s.y, `b`"}
    ws.pipeline(delta_pipeline("id BIGINT, b BIGINT, s STRUCT<x: INT, y: INT>", table_properties=properties))
    add_batch(ws, [{"id": 1, "b": 2, "s": {"x": 3, "y": 4}}])
    assert json.loads(actions(ws / "out", "add")[0]["stats"])["minValues"] == {"b": 2, "s": {"y": 4}}
    assert pq.read_metadata(data_files(ws / "out")[0]).row_group(0).column(0).compression == "ZSTD"


@MODES
@pytest.mark.parametrize("mode", ["name", "id"])
def test_column_mapping_takes_any_name_and_numbers_new_fields(ws, merge, mode):
    spec = delta_pipeline(None, partition_by="`a day`", table_properties={"delta.columnMapping.mode": mode}, **merge)
    spec["sources"]["events"]["rescued_data_column"] = ""
    ws.pipeline(spec)
    rows = [{"id": 1, "a day": "x", "l": [{"p(1)": 1}]}, {"id": 2, "a day": "y", "l": [{"q": 2}], "z=": True}]
    for row in rows:
        add_batch(ws, [row])
    assert read_by_weir(ws) == [rows[0] | {"l": [{"p(1)": 1, "q": None}]}, rows[1] | {"l": [{"p(1)": None, "q": 2}]}]
    numbers = sorted(int(part.split(",")[0]) for part in json.dumps(fields(ws)).split('Mapping.id": ')[1:])
    assert numbers == list(range(1, 7))
    assert latest(ws / "out", "metaData")["configuration"]["delta.columnMapping.maxColumnId"] == "6"
    mapping = {field["name"]: field["metadata"] for field in fields(ws)}
    (add,) = actions(ws / "out", "add")
    assert add["partitionValues"] == {mapping["a day"]["delta.columnMapping.physicalName"]: "y"}
    stored = pq.read_schema(ws / "out" / add["path"]).field(mapping["z="]["delta.columnMapping.physicalName"])
    assert int(stored.metadata[b"PARQUET:field_id"]) == mapping["z="]["delta.columnMapping.id"]


@MODES
def test_a_staged_batch_follows_renames_and_drops(ws, merge):
    ws.pipeline(delta_pipeline("id BIGINT, a STRING, b STRING, c STRING", table_properties=MAPPED, **merge))
    add_batch(ws, [{"id": 1, "a": "a1", "b": "b1", "c": "c1"}])
    add_batch(ws, [{"id": 2, "a": "a2", "b": "b2", "c": "c2"}], crash_at="batch_committed", status=KILLED)

    def swap_and_drop(columns):
        columns[1]["name"], columns[2]["name"] = "b", "a"
        del columns[3]

    alter(ws, swap_and_drop)
    ws.pipeline(delta_pipeline("id BIGINT, a STRING, b STRING", **merge))
    ws.run()
    assert read_by_weir(ws) == [{"id": 1, "b": "a1", "a": "b1"}, {"id": 2, "b": "a2", "a": "b2"}]


def test_a_new_column_whose_id_another_writer_took_gets_another(ws):
    ws.pipeline(delta_pipeline(table_properties={"delta.columnMapping.mode": "id"}))
    add_batch(ws, [{"id": 1}])
    ws.pipeline(delta_pipeline("id BIGINT, ours STRING", merge_schema=True))
    add_batch(ws, [{"id": 2, "ours": "x"}], crash_at="batch_committed", status=KILLED)
    mapping = {"delta.columnMapping.id": 2, "delta.columnMapping.physicalName": "col-theirs"}
    alter(
        ws, lambda columns: columns.append({"name": "theirs", "type": "string", "nullable": True, "metadata": mapping})
    )
    set_properties(ws / "out", **{"columnMapping.maxColumnId": "2"})
    ws.run()
    assert read_by_weir(ws) == [{"id": 1}, {"id": 2, "ours": "x"}]


@MODES
def test_a_table_with_type_widening_takes_wider_types_and_records_them(ws, merge):
    properties = WIDENING | {"delta.constraints.sane": "n >= 0"}
    ws.pipeline(delta_pipeline("id INT, m MAP<STRING, ARRAY<FLOAT>>, n INT", table_properties=properties, **merge))
    add_batch(ws, [{"id": 1, "m": {"k": [0.5]}, "n": 0}])
    wider = "id BIGINT, m MAP<STRING, ARRAY<DOUBLE>>, n INT"
    ws.pipeline(delta_pipeline(wider, **merge))
    assert "to take the wider type, set `merge_schema: true`" in ws.check(status=78).log
    ws.pipeline(delta_pipeline(wider.replace("n INT", "n BIGINT"), merge_schema=True, **merge))
    assert "column 'n' is INT in the table and BIGINT in the rows" in ws.check(status=78).log
    ws.pipeline(delta_pipeline(wider, merge_schema=True, **merge))
    log = add_batch(ws, [{"id": 2**40, "m": {"k": [0.1]}, "n": 0}]).log
    assert "changed its table's columns: widened 'id' to BIGINT, widened 'm.value.element' to DOUBLE" in log
    assert [row["m"]["k"] for row in read_by_weir(ws)] == [[0.5], [0.1]]
    assert [field["metadata"].get("delta.typeChanges") for field in fields(ws)] == [
        [{"fromType": "integer", "toType": "long"}],
        [{"fromType": "float", "toType": "double", "fieldPath": "value.element"}],
        None,
    ]


def test_an_inferred_type_widens_the_table_instead_of_being_rescued(ws):
    ws.pipeline(delta_pipeline("id INT", table_properties=WIDENING))
    add_batch(ws, [{"id": 1}])
    spec = delta_pipeline(None, source={"path": "more"})
    ws.pipeline(spec, "second.yaml")
    ws.write("more/1.json", [{"id": 2**40}])
    ws.run(path="second.yaml")
    assert read_by_weir(ws) == [{"id": 1}, {"id": 2**40}]


def test_a_staged_batch_takes_the_type_that_the_table_was_widened_to(ws):
    properties = WIDENING | {"delta.feature.timestampNtz": "supported"}
    ws.pipeline(delta_pipeline("id BIGINT, day DATE", table_properties=properties))
    write_batch(ws, [{"id": 1, "day": "2026-03-01"}])
    ws.run()
    add_batch(ws, [{"id": 2, "day": "2026-03-02"}], crash_at="batch_committed", status=KILLED)
    alter(ws, lambda columns: columns[1].update(type="timestamp_ntz"))
    ws.run()
    assert [row["day"][:16] for row in read_by_weir(ws)] == ["2026-03-01T00:00", "2026-03-02T00:00"]


def test_a_constraint_on_a_column_without_a_type_asks_for_a_hint(ws):
    ws.pipeline(delta_pipeline(None, table_properties={"delta.constraints.a": "q IS NULL OR q > 0"}))
    assert "reads column 'q', which has had no value yet" in add_batch(ws, [{"id": 1, "q": None}], status=1).log


def test_a_table_that_is_made_without_auto_vacuum_tells_other_sinks_so(ws):
    ws.pipeline(delta_pipeline(auto_vacuum=False))
    add_batch(ws, [{"id": 1}])
    assert latest(ws / "out", "metaData")["configuration"] == {"weir.autoVacuum": "false"}
