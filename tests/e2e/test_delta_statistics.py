"""The statistics of a table's files, in each form that a checkpoint of its log may hold them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import commit, data_file, field, metadata, protocol, struct_of, vector
from delta_tables import add_batch, checkpoints, delta_pipeline, ids, versions

ID = field("id", "long")


def forms(as_json=None, as_struct=None):
    stated = {"checkpointInterval": "1", "checkpoint.writeStatsAsJson": as_json}
    stated["checkpoint.writeStatsAsStruct"] = as_struct
    return {f"delta.{name}": value for name, value in stated.items() if value}


def checkpoint_path(ws):
    return ws / f"t/_delta_log/{checkpoints(ws / 't')[-1]:020}.checkpoint.parquet"


def checkpointed(ws):
    """The adds of the last checkpoint, by path."""
    assert checkpoints(ws / "t")[-1] == versions(ws / "t")[-1]
    return {add["path"]: add for add in pq.read_table(checkpoint_path(ws))["add"].drop_null().to_pylist()}


def bounds_of(*keys):
    return {"numRecords": len(keys), "minValues": {"id": min(keys)}, "maxValues": {"id": max(keys)}}


def start_from_checkpoint(ws, adds, configuration, **options):
    """Version 0 as a checkpoint alone, as another writer leaves it."""
    commit(ws, protocol(), metadata(ID, configuration=configuration))
    pairs = pa.map_(pa.string(), pa.string())
    described = {"id": "sample", "schemaString": json.dumps(struct_of(ID)), "configuration": configuration}
    adds = [{name: value for name, value in add.items() if name != "partitionValues"} for add in adds]
    described_type = pa.struct({"id": pa.string(), "schemaString": pa.string(), "configuration": pairs})
    columns = {
        "protocol": pa.array([{"minReaderVersion": 1, "minWriterVersion": 2}] + [None] * (len(adds) + 1)),
        "metaData": pa.array([None, described] + [None] * len(adds), described_type),
        "add": pa.array([None, None, *adds]),
    }
    pq.write_table(pa.table(columns), ws / f"t/_delta_log/{0:020}.checkpoint.parquet", **options)


@pytest.mark.parametrize("has_text_column", [False, True])
def test_a_merge_skips_files_by_the_struct(ws, has_text_column):
    adds = [data_file(ws, {"id": [n, n + 1]}, stats_parsed=bounds_of(n, n + 1)) for n in range(0, 100, 10)]
    if has_text_column:
        adds[0]["stats"] = json.dumps(adds[0].pop("stats_parsed"))
    start_from_checkpoint(ws, adds, {}, row_group_size=3)
    for add in adds[:7] + adds[8:]:
        (ws / "t" / add["path"]).unlink()  # To read one of these is to fail.
    ws.pipeline(delta_pipeline(path="t", merge={"key": ["id"], "delete_when": "true"}))
    add_batch(ws, [{"id": 71}])
    changes = [json.loads(line) for line in (ws / f"t/_delta_log/{1:020}.json").read_text().splitlines()]
    assert [action["remove"]["path"] for action in changes if "remove" in action] == [adds[7]["path"]]


def test_a_bound_that_cannot_be_read_costs_only_itself(ws):
    stats = bounds_of(1) | {"minValues": {"id": 1, "at": datetime(2026, 1, 1).time(), "word": "cut-é"}}
    adds = [data_file(ws, {"id": [1]}, stats_parsed=stats)]
    start_from_checkpoint(ws, adds, forms(), compression="none", use_dictionary=False)
    checkpoint_path(ws).write_bytes(checkpoint_path(ws).read_bytes().replace("cut-é".encode(), b"cut-a\xc3"))
    ws.pipeline(delta_pipeline(path="t"))
    add_batch(ws, [{"id": 2}])
    assert json.loads(checkpointed(ws)["000.parquet"]["stats"]) == bounds_of(1)


@pytest.mark.parametrize(
    ("as_json", "as_struct", "want"),
    [
        (None, None, {"stats"}),
        (None, "true", {"stats", "stats_parsed", "partitionValues_parsed"}),
        ("false", "true", {"stats_parsed", "partitionValues_parsed"}),
        ("false", None, {"stats_parsed", "partitionValues_parsed"}),
        ("false", "false", set()),
    ],
)
def test_a_checkpoint_has_the_forms_that_the_table_asks_for(ws, as_json, as_struct, want):
    commit(
        ws, protocol(), metadata(ID, field("p", "integer"), partition_by=["p"], configuration=forms(as_json, as_struct))
    )
    ws.pipeline(delta_pipeline("id BIGINT, p INT", path="t"))
    for key in (1, 2, 3):
        add_batch(ws, [{"id": key, "p": key}])
    adds = checkpointed(ws).values()
    assert all({name for name in add if "stats" in name or "parsed" in name} == want for add in adds)
    if "stats_parsed" in want:
        pairs = [(add["partitionValues_parsed"]["p"], add["stats_parsed"]["maxValues"]["id"]) for add in adds]
        assert sorted(pairs) == [(1, 1), (2, 2), (3, 3)]
    assert ids(ws / "t") == [1, 2, 3]


def test_every_kind_of_bound_survives_the_struct_and_comes_back_as_text(ws):
    nested = struct_of(field("x", "string"), field("list", {"type": "array", "elementType": "long"}))
    kinds = {"ts": "timestamp", "wall": "timestamp_ntz", "day": "date", "price": "decimal(20,2)", "ratio": "float"}
    columns = [ID, *(field(name, kind) for name, kind in kinds.items()), field("s", nested), field("raw", "binary")]
    least = {"id": 1, "ts": "2026-03-01T12:00:00.250Z", "wall": "2026-03-01T13:00:00.000", "day": "0987-06-05"}
    least |= {"price": -1.5, "ratio": 0.1, "s": {"x": 'gr"öße'}}
    stats = {"numRecords": 2, "minValues": least, "maxValues": {"id": 2}, "tightBounds": False}
    stats["nullCount"] = {"id": 0, "s": {"x": 1, "list": 2}, "raw": 2}
    misfits = {"maxValues": {"id": 2, "day": 5, "price": "much", "gone": 1, "s": 1}}
    add = data_file(ws, {"id": [1, 2]}, stats=json.dumps(stats | misfits))
    commit(ws, protocol("timestampNtz"), metadata(*columns, configuration=forms("false", "true")), {"add": add})
    ws.pipeline(delta_pipeline(path="t"))
    for key in (3, 4):
        add_batch(ws, [{"id": key}])
    assert checkpointed(ws)[add["path"]]["stats_parsed"]["minValues"] == least | {
        "ts": datetime(2026, 3, 1, 12, 0, 0, 250000, UTC),
        "wall": datetime(2026, 3, 1, 13),
        "day": date(987, 6, 5),
        "price": Decimal("-1.50"),
        "ratio": pytest.approx(0.1),
    }
    commit(ws, metadata(*columns, configuration=forms()))
    add_batch(ws, [{"id": 5}])
    assert json.loads(checkpointed(ws)[add["path"]]["stats"]) == stats


@pytest.mark.parametrize("logged", [True, False])
@pytest.mark.parametrize(("as_json", "as_struct"), [("true", "false"), ("false", "true"), ("false", "false")])
def test_a_file_with_a_deletion_vector_keeps_its_number_of_rows(ws, as_json, as_struct, logged):
    add = data_file(ws, {"id": range(5)}, deletionVector=vector(ws, {1}))
    if logged:
        add["stats"] = json.dumps(bounds_of(*range(5)))
    commit(ws, protocol("deletionVectors"), metadata(ID, configuration=forms(as_json, as_struct)), {"add": add})
    ws.pipeline(delta_pipeline(path="t"))
    for key in (5, 6):
        add_batch(ws, [{"id": key}])
        kept = checkpointed(ws)[add["path"]]
        assert (kept["stats_parsed"] if as_struct == "true" else json.loads(kept["stats"]))["numRecords"] == 5
    assert ids(ws / "t") == [0, 2, 3, 4, 5, 6]
