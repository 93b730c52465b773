"""Compaction of clustered tables, `--zorder-by`, and compaction under deletion vectors and row tracking."""

import json
import random
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import commit, data_file, field, metadata, protocol, struct_of, vector
from delta_tables import actions, add_batch, delta_pipeline, paused_at, versions

COLUMNS = [field(name, "long") for name in ("id", "x", "y")]
BY_X_Y = '["x","y"]'


def create(ws, fields=COLUMNS, cluster_by=None, readers=(), writers=(), partition_by=(), **properties):
    first = protocol(*readers)
    first["protocol"]["writerFeatures"] = [*readers, *writers, "domainMetadata", *["clustering"] * bool(cluster_by)]
    configuration = {f"delta.{name}": str(value) for name, value in properties.items()}
    domain = {"domain": "delta.clustering", "configuration": json.dumps({"clusteringColumns": cluster_by})}
    domains = [{"domainMetadata": domain | {"removed": False}}] if cluster_by else []
    commit(ws, first, metadata(*fields, partition_by=partition_by, configuration=configuration), *domains)


def points(first, count):
    """`x` is skewed, so that cutting its range evenly would not do."""
    rng = random.Random(first)
    return {
        "id": range(first, first + count),
        "x": [int(rng.random() ** 4 * 1e12) for _ in range(count)],
        "y": [rng.randrange(-(10**9), 10**9) for _ in range(count)],
    }


def add(ws, columns, **more):
    file = data_file(ws, columns, stats=json.dumps({"numRecords": len(pa.table(columns))}), **more)
    commit(ws, {"add": file})
    return file


def cube(name, by=BY_X_Y, provider="liquid"):
    return {"tags": {"ZCUBE_ID": name, "ZCUBE_ZORDER_BY": by}, "clusteringProvider": provider}


def delete_rows(ws, file, rows):
    commit(ws, {"remove": file}, {"add": file | {"deletionVector": vector(ws, rows)}})


def live(ws):
    files = {}
    for version in versions(ws / "t"):
        for removal in actions(ws / "t", "remove", version):
            del files[removal["path"]]
        files |= {file["path"]: file for file in actions(ws / "t", "add", version)}
    return files


def stored(ws, order="id"):
    """With the rows that vectors delete."""
    rows = [row for path in live(ws) for row in pq.ParquetFile(ws / "t" / path).read().to_pylist()]
    return sorted(rows, key=lambda row: row[order])


def optimize(ws, *words, **options):
    return ws.weir("delta", "optimize", "t", *words, **options)


def share_to_read(ws, column):
    """Of the files, on average, for a search for one of the column's values."""
    stats = [json.loads(file["stats"]) for file in live(ws).values()]
    values = [row[column] for row in stored(ws)[:200]]
    hits = sum(each["minValues"][column] <= value <= each["maxValues"][column] for each in stats for value in values)
    return hits / len(values) / len(stats)


def run_upkeep(ws, **sink):
    """A batch of one row, after which compaction is due with the checkpoint."""
    ws.pipeline(delta_pipeline("id BIGINT, x BIGINT, y BIGINT", path="t") | sink)
    add_batch(ws, [{"id": -1, "x": 0, "y": 0}])


@pytest.mark.parametrize("how", ["clustered", "zorder"])
def test_files_can_be_skipped_by_each_column(ws, how):
    create(ws, cluster_by=[["x"], "y"] if how == "clustered" else None, targetFileSize="14k")
    for first in range(0, 8000, 2000):
        add(ws, points(first, 2000))
    before = stored(ws)
    assert optimize(ws, *(["--zorder-by", "X, `y`"] if how == "zorder" else [])).stdout.startswith("Clustered 4 files")
    files = list(live(ws).values())
    assert stored(ws) == before and 12 <= len(files) <= 20
    assert share_to_read(ws, "x") < 0.35 and share_to_read(ws, "y") < 0.35
    rows = [json.loads(file["stats"])["numRecords"] for file in files]
    assert max(rows) < 1.1 * min(rows) and not any(file["dataChange"] for file in files)
    parameters = actions(ws / "t", "commitInfo")[0]["operationParameters"]
    if how == "zorder":
        assert (parameters["zOrderBy"], parameters["clusterBy"]) == (BY_X_Y, "[]")
        assert not any("clusteringProvider" in file for file in files)
    else:
        assert (parameters["zOrderBy"], parameters["clusterBy"]) == ("[]", BY_X_Y)
        assert all(file == file | cube(files[0]["tags"]["ZCUBE_ID"]) for file in files)
        assert optimize(ws).stdout.startswith("Nothing was changed")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("string", lambda n: "é" * 20 + f"{n:05}"),
        ("double", lambda n: (n - 300) / 7),
        ("decimal(30,2)", lambda n: Decimal(n - 300) * 10**20),
        ("date", lambda n: date(1969, 6, 1) + timedelta(n)),
    ],
)
def test_a_mapped_field_of_any_type_with_nulls(ws, kind, value):
    inner = struct_of(field("a.b", kind, "col-3", 3))
    fields = [field("id", "long", "col-1", 1), field("s", inner, "col-2", 2)]
    mapping = {"columnMapping.mode": "name", "columnMapping.maxColumnId": 3}
    create(ws, fields, [["col-2", "col-3"]], ["columnMapping"], targetFileSize=2048, **mapping)
    numbers = random.Random(1).sample(range(600), 600)
    add(ws, {"col-1": numbers, "col-2": [{"col-3": value(n)} if n >= 10 else None for n in numbers]})
    before = stored(ws, "col-1")
    optimize(ws)
    in_order = [n for path in live(ws) for n in pq.read_table(ws / "t" / path)["col-1"].to_pylist()]
    assert len(live(ws)) > 2 and in_order[10:] == list(range(10, 600)) and stored(ws, "col-1") == before
    assert {file["tags"]["ZCUBE_ZORDER_BY"] for file in live(ws).values()} == {'["s.`a.b`"]'}


def test_optimize_leaves_what_is_clustered_well_or_in_another_way(ws):
    create(ws, cluster_by=["x", "y"])
    marks = [cube("large"), cube("large"), cube("old", by='["id"]'), cube("alien", provider="other")]
    kept = [add(ws, points(1000 * i, 1000), **mark)["path"] for i, mark in enumerate(marks)]
    add(ws, points(5000, 10), **cube("small"))
    add(ws, points(6000, 10))
    assert optimize(ws).stdout.startswith("Clustered 2 files into 1")
    assert list(live(ws))[:-1] == kept
    add(ws, points(7000, 3000))
    assert optimize(ws).stdout.startswith("Clustered 4 files into 1")
    assert list(live(ws))[:-1] == kept[2:]


def test_the_sink_clusters_small_files_and_leaves_a_larger_cube(ws):
    create(ws, cluster_by=["x", "y"], checkpointInterval=1)
    kept = [add(ws, points(1000 * i, 1000), **cube("spark"))["path"] for i in range(2)]
    commit(ws, *({"add": data_file(ws, points(5000 + i, 1))} for i in range(49)))
    run_upkeep(ws)
    *others, joined = live(ws).values()
    assert [file["path"] for file in others] == kept and joined == joined | cube(joined["tags"]["ZCUBE_ID"])
    assert json.loads(joined["stats"])["numRecords"] == 50


def test_the_sink_clusters_more_than_fits_in_memory(ws):
    create(ws, [*COLUMNS, field("text", "string")], ["x", "y"], checkpointInterval=1, targetFileSize="64k")
    add(ws, points(0, 10_000) | {"text": ["a" * 1000] * 10_000})
    before = stored(ws)
    run_upkeep(ws, memory_limit="32 MiB")
    assert stored(ws)[1:] == before and len(live(ws)) >= 4 and share_to_read(ws, "y") <= 0.55


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("p", "'p' is a partition column"),
        ("x, y", "keeps no statistics for 'y'"),
        ("idd", "has no column 'idd'; did you mean 'id'?"),
        ("x.z", "column 'x' has no field 'z'"),
        ("x, X", "'x' is named twice"),
        ("x y", "expected a comma"),
    ],
)
def test_zorder_refusals(ws, columns, message):
    create(ws, [field("p", "long"), *COLUMNS], partition_by=["p"], dataSkippingNumIndexedCols=2)
    assert message in optimize(ws, "--zorder-by", columns, status=1).log


def test_zorder_refuses_a_clustered_table(ws):
    create(ws, cluster_by=["x"])
    assert "the table is clustered" in optimize(ws, "--zorder-by", "x", status=1).log


def test_zorder_keeps_partitions_apart(ws):
    create(ws, [field("p", "long"), *COLUMNS], partition_by=["p"])
    for first in range(0, 40, 10):
        add(ws, points(first, 10), partitionValues={"p": str(first // 20)})
    optimize(ws, "--zorder-by", "y")
    found = {file["partitionValues"]["p"]: json.loads(file["stats"])["maxValues"]["id"] for file in live(ws).values()}
    assert found == {"0": 19, "1": 39}


@pytest.mark.parametrize(("deleted", "is_rewritten"), [(50, False), (51, True)])
def test_optimize_drops_deleted_rows_of_one_file_of_a_cube(ws, deleted, is_rewritten):
    create(ws, cluster_by=["x", "y"], readers=["deletionVectors"])
    whole, worn = (add(ws, points(first, 1000), **cube("spark")) for first in (0, 1000))
    delete_rows(ws, worn, range(deleted))
    optimize(ws)
    assert whole["path"] in live(ws) and (worn["path"] not in live(ws)) == is_rewritten
    assert all(file == file | cube("spark") for file in live(ws).values())
    assert [row["id"] for row in stored(ws)] == [*range(1000), *range(1000 + deleted * is_rewritten, 2000)]


@pytest.mark.parametrize(("deleted", "files"), [(1100, 2), (1600, 1)])
def test_the_sink_drops_deleted_rows_once_they_are_a_good_part(ws, deleted, files):
    create(ws, readers=["deletionVectors"], checkpointInterval=1)
    delete_rows(ws, add(ws, points(0, 5000)), range(deleted))
    run_upkeep(ws)
    assert len(live(ws)) == files and len(stored(ws)) == 5001 - deleted * (files == 1)


def test_a_vector_that_comes_meanwhile_is_not_lost(ws):
    create(ws, readers=["deletionVectors"])
    file = add(ws, points(0, 10))
    add(ws, points(10, 10))
    with paused_at(ws, "delta_compacted", "delta", "optimize", "t"):
        delete_rows(ws, file, [3])
    assert [row["id"] for row in stored(ws)] == [n for n in range(20) if n != 3]
    assert len(list((ws / "t").glob("part-*.parquet"))) == len(live(ws)) == 1


@pytest.mark.parametrize("words", [[], ["--zorder-by", "x"]])
def test_rows_keep_their_ids_and_take_a_widened_type(ws, words):
    names = {
        "rowTracking.materializedRowIdColumnName": "_id",
        "rowTracking.materializedRowCommitVersionColumnName": "_v",
    }
    create(ws, readers=["deletionVectors", "typeWidening"], writers=["rowTracking"], enableRowTracking="true", **names)
    narrow = points(0, 10) | {"id": pa.array(range(10), pa.int32())}
    delete_rows(ws, add(ws, narrow, baseRowId=100, defaultRowCommitVersion=1), [0])
    add(ws, points(10, 2) | {"_id": [7, None], "_v": [0, None]}, baseRowId=110, defaultRowCommitVersion=3)
    optimize(ws, *words)
    expected = [*((n, 100 + n, 1) for n in range(1, 10)), (10, 7, 0), (11, 111, 3)]
    assert [(row["id"], row["_id"], row["_v"]) for row in stored(ws)] == expected
    (path,) = live(ws)
    assert pq.read_schema(ws / "t" / path).field("id").type == pa.int64()
    assert actions(ws / "t", "commitInfo")[0]["operation"] == "OPTIMIZE"


@pytest.mark.parametrize(("change", "starts_again"), [("mark", False), ("column", True)])
def test_only_a_real_change_of_the_table_makes_optimize_start_again(ws, change, starts_again):
    def columns(mark):
        identity = {"start": 0, "step": 1, "highWaterMark": mark, "allowExplicitInsert": True}
        return [COLUMNS[0] | {"metadata": {f"delta.identity.{k}": v for k, v in identity.items()}}, *COLUMNS[1:]]

    create(ws, columns(19), writers=["identityColumns"])
    add(ws, points(0, 10))
    add(ws, points(10, 10))
    with paused_at(ws, "delta_compacted", "delta", "optimize", "t"):
        (first_try,) = (ws / "t").glob("part-*.parquet")
        commit(ws, metadata(*(columns(30) if change == "mark" else [*columns(19), field("z", "long")])))
    assert len(live(ws)) == 1 and (first_try.name not in live(ws)) == starts_again
