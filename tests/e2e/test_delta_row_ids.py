"""With row tracking, a row that a merge or a delete writes anew keeps its id."""

import pyarrow.parquet as pq
import pytest
from delta_samples import field, metadata
from delta_tables import actions, add_batch, delta_pipeline

PROPERTIES = {
    "delta.enableRowTracking": "true",
    "delta.enableChangeDataFeed": "true",
    "delta.rowTracking.materializedRowIdColumnName": "_id",
    "delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
}


def stored(ws):
    """Each key of the last commit's new files, with the id and the version that are stored beside it."""
    files = [ws / "out" / add["path"] for add in actions(ws / "out", "add") if "deletionVector" not in add]
    return {row["id"]: (row["_id"], row["_version"]) for file in files for row in pq.read_table(file).to_pylist()}


@pytest.mark.parametrize("ballast", [0, 1500], ids=["one round", "split"])
@pytest.mark.parametrize("vectors", [False, True])
def test_a_copy_keeps_id_and_version_and_an_update_its_id(ws, vectors, ballast):
    features = ["rowTracking", "domainMetadata", "changeDataFeed", "deletionVectors"]
    protocol = {
        "minReaderVersion": 3,
        "minWriterVersion": 7,
        "readerFeatures": features[3:],
        "writerFeatures": features,
    }
    properties = PROPERTIES | {"delta.enableDeletionVectors": str(vectors).lower()}
    table = metadata(field("id", "long"), field("v", "string"), configuration=properties)
    ws.write(f"out/_delta_log/{0:020}.json", [{"protocol": protocol}, table])
    merge = {"key": "id", "delete_when": "id < 0"}
    ws.pipeline(delta_pipeline("id BIGINT, v STRING", merge=merge))
    add_batch(ws, [{"id": key} for key in (10, 11, 12)])
    assert (list(stored(ws)), actions(ws / "out", "add")[0]["baseRowId"]) == ([10, 11, 12], 0)

    add_batch(ws, [{"id": 11}, {"id": 13}, *({"id": -1 - key, "v": "f" * 2000} for key in range(ballast))])
    copies = {} if vectors else {10: (0, 1), 12: (2, 1)}
    assert stored(ws) == copies | {11: (1, None), 13: (None, None)}
    assert pq.read_schema(ws / "out" / actions(ws / "out", "cdc")[0]["path"]).names == ["id", "v", "_change_type"]
    add_batch(ws, [{"id": 11}])
    assert stored(ws)[11] == (1, None)
    ws.weir("delta", "delete", "out", "--where", "id = 10")
    assert stored(ws).get(12) == copies.get(12)
