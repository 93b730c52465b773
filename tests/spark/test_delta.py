"""Delta and Parquet both ways with Spark. Rows are compared inside Spark, as JSON, so that no Python type is between."""

import json

import pyarrow as pa
import pytest
from delta_samples import batches, reading, rows_of
from harness import copy_pipeline
from test_parquet import DDL, as_bytes, every_type, pipeline

MICROS = "yyyy-MM-dd HH:mm:ss.SSSSSS"
AWKWARD = ["a/b", "a b", "50%", "13:00", "größe", None]


def rows(frame):
    options = f"map('timestampFormat', '{MICROS}', 'timestampNTZFormat', '{MICROS}')"
    return sorted(row[0] for row in frame.selectExpr(f"to_json(struct(*), {options})").collect())


def delta(spark, path):
    return spark.read.format("delta").load(str(path))


def sql(spark, ws, *statements):
    for statement in statements:
        spark.sql(statement.replace("$t", f"delta.`{ws / 't'}`"))


def create(spark, ws, columns, more="", **properties):
    settings = ", ".join(f"'delta.{name.replace('_', '.')}' = '{value}'" for name, value in properties.items())
    sql(
        spark,
        ws,
        f"CREATE TABLE $t ({columns}) USING delta {more}" + (f" TBLPROPERTIES ({settings})" if settings else ""),
    )


def read_by_weir(spark, ws, **source):
    spec = reading(**source)
    spec["sinks"]["out"] = {"type": "files", "from": "t", "path": "out", "format": "parquet"}
    ws.pipeline(spec)
    ws.run()
    assert ws.rejects() == []
    return spark.read.parquet(*map(str, ws.parts()))


def logged(ws, kind):
    lines = [line for path in sorted((ws / "t/_delta_log").glob("*0*.json")) for line in path.read_text().splitlines()]
    return [action[kind] for action in map(json.loads, lines) if kind in action]


def sample(count, seed=1):
    table = every_type(count, seed).append_column("n", pa.array(range(count)))
    return table.append_column("part", pa.array([AWKWARD[n % len(AWKWARD)] for n in range(count)]))


def sample_frame(spark, ws, count=120):
    return spark.read.parquet(str(ws.write("sample.parquet", as_bytes(sample(count)))))


def writing(schema, **sink):
    spec = copy_pipeline(schema, source={"max_files_per_trigger": 1})
    spec["sinks"]["out"] = {"type": "delta", "from": "events", "path": "t", **sink}
    return spec


@pytest.fixture(autouse=True)
def proleptic(spark):
    names = [
        f"spark.sql.parquet.{kind}RebaseModeIn{way}" for kind in ("datetime", "int96") for way in ("Read", "Write")
    ]
    for name in names:
        spark.conf.set(name, "CORRECTED")
    yield
    for name in names:
        spark.conf.unset(name)


# weir reads what Spark wrote


@pytest.mark.parametrize("legacy", ["false", "true"])
def test_parquet_both_ways(spark, ws, legacy):
    frame = sample_frame(spark, ws)
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
    try:
        frame.write.parquet(str(ws / "in"))
    finally:
        spark.conf.unset("spark.sql.parquet.writeLegacyFormat")
    ws.pipeline(pipeline(source={"settle": "0s"}))
    ws.run()
    result = spark.read.parquet(*map(str, ws.parts()))
    assert result.dtypes == frame.dtypes and rows(result) == rows(frame)


@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_every_type_with_deletion_vectors_and_column_mapping(spark, ws, mapping):
    columns = f"{DDL}, n BIGINT, part STRING"
    create(spark, ws, columns, "PARTITIONED BY (part)", columnMapping_mode=mapping, enableDeletionVectors="true")
    sample_frame(spark, ws).write.format("delta").mode("append").save(str(ws / "t"))
    sql(spark, ws, "DELETE FROM $t WHERE n % 7 = 0")
    if mapping != "none":
        sql(
            spark,
            ws,
            "ALTER TABLE $t RENAME COLUMN spot.x TO `x y`",
            "ALTER TABLE $t RENAME COLUMN part TO region",
            "ALTER TABLE $t DROP COLUMN i8",
            "ALTER TABLE $t ADD COLUMN i8 STRING",
        )
    assert any(add.get("deletionVector") for add in logged(ws, "add"))
    result, want = read_by_weir(spark, ws), delta(spark, ws / "t")
    assert result.dtypes == want.dtypes and rows(result) == rows(want)
    assert result.count() == 102


def test_large_deletion_vectors_through_a_checkpoint(spark, ws):
    create(spark, ws, "id BIGINT", enableDeletionVectors="true", checkpointInterval=2)
    gone = "id < 65536 AND id % 3 = 0 OR id BETWEEN 70000 AND 140000 OR id % 10000 = 1"
    sql(spark, ws, "INSERT INTO $t SELECT id FROM range(0, 300000, 1, 1)", f"DELETE FROM $t WHERE {gone}")
    sql(spark, ws, "UPDATE $t SET id = -id WHERE id = 299999")
    assert list((ws / "t/_delta_log").glob("*.checkpoint.parquet"))
    summary = ["count(*)", "sum(id)", "sum(hash(id))"]
    assert read_by_weir(spark, ws).selectExpr(*summary).first() == delta(spark, ws / "t").selectExpr(*summary).first()


def test_partition_values_of_every_type(spark, ws):
    values = {
        "day": "DATE '0987-06-05'",
        "ts": "TIMESTAMP '2026-03-01 12:00:00.000250'",
        "wall": "TIMESTAMP_NTZ '2026-03-01 12:00:00.5'",
        "price": "-1.50BD",
        "ratio": "1e-7D",
        "flag": "false",
        "raw": "X'6869'",
        "small": "-3Y",
    }
    frame = spark.range(2).selectExpr("id", *(f"if(id = 0, {value}, NULL) AS {name}" for name, value in values.items()))
    frame.write.format("delta").partitionBy(*values).save(str(ws / "t"))
    assert rows(read_by_weir(spark, ws)) == rows(frame)


def streamed_by_spark(spark, ws, columns, **options):
    """The batches that have rows, of a run from where the last one ended."""
    found = []
    stream = spark.readStream.format("delta").options(**options).load(str(ws / "t")).selectExpr(*columns)
    writer = stream.writeStream.foreachBatch(lambda frame, _: found.append(sorted(map(tuple, frame.collect()))))
    writer.option("checkpointLocation", str(ws / "spark")).trigger(availableNow=True).start().awaitTermination()
    return [batch for batch in found if batch]


def test_the_same_batches_as_spark(spark, ws):
    def insert(first, end):
        sql(spark, ws, f"INSERT INTO $t SELECT id, id % 3 FROM range({first}, {end})")

    create(spark, ws, "id BIGINT, part BIGINT", "PARTITIONED BY (part)")
    ws.pipeline(reading(max_files_per_trigger=2, skip_change_commits=True))
    options = {"maxFilesPerTrigger": 2, "skipChangeCommits": True}
    insert(0, 6)
    insert(6, 8)
    want = streamed_by_spark(spark, ws, ["id"], **options)
    ws.run()
    insert(8, 11)
    sql(spark, ws, "UPDATE $t SET id = -1 WHERE id = 0", "OPTIMIZE $t")
    insert(11, 15)
    want += streamed_by_spark(spark, ws, ["id"], **options)
    ws.run()
    assert [sorted((n,) for n in batch) for batch in batches(ws)] == want
    assert len(want) == 6


@pytest.mark.parametrize(("mapping", "vectors"), [("none", "false"), ("id", "true")])
def test_the_change_feed_is_what_spark_reads(spark, ws, mapping, vectors):
    properties = {"enableChangeDataFeed": "true", "enableDeletionVectors": vectors, "columnMapping_mode": mapping}
    create(spark, ws, "id BIGINT, n INT, part BIGINT", "PARTITIONED BY (part)", **properties)
    merge = "MERGE INTO $t t USING (SELECT id, 9 AS n, id % 2 AS part FROM range(6, 12)) s ON t.id = s.id"
    sql(
        spark,
        ws,
        "INSERT INTO $t SELECT id, 0, id % 2 FROM range(10)",
        "DELETE FROM $t WHERE id = 1",
        "DELETE FROM $t WHERE id = 3",
        "UPDATE $t SET n = 1 WHERE id < 3",
        f"{merge} WHEN MATCHED AND t.id = 6 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
        f"{merge} WHEN MATCHED AND t.n + s.n < 0 THEN DELETE",
        "RESTORE TABLE $t TO VERSION AS OF 2",
        "DELETE FROM $t WHERE part = 1",
    )
    want = spark.read.format("delta").options(readChangeFeed=True, startingVersion=0).load(str(ws / "t"))
    assert rows(read_by_weir(spark, ws, change_feed=True, starting_version=0)) == rows(want)
    assert want.select("_change_type").distinct().count() == 4


# Spark reads what weir wrote


def test_spark_reads_every_type_and_filters_by_the_statistics(spark, ws):
    spec = writing(f"{DDL}, n BIGINT, part STRING", partition_by=["part"])
    spec["sources"]["events"]["format"] = "parquet"
    ws.pipeline(spec)
    whole = sample(120)
    for number in range(12):
        ws.write(f"in/{number}.parquet", as_bytes(whole.slice(10 * number, 10)))
    ws.run()
    assert list((ws / "t/_delta_log").glob("*.checkpoint.parquet"))
    got, want = delta(spark, ws / "t"), spark.read.parquet(str(ws.write("whole.parquet", as_bytes(whole))))
    assert got.dtypes == want.dtypes and rows(got) == rows(want)
    literals = {"i64": "bigint", "f32": "float", "d38": "decimal(38,10)", "word": "string", "day": "date"}
    literals |= {"ts": "timestamp", "wall": "timestamp_ntz", "spot.x": "int"}
    for name, kind in literals.items():
        least, most = want.selectExpr(f"string(min({name}))", f"string(max({name}))").first()
        condition = f"{name} <= CAST('{least}' AS {kind}) OR {name} >= CAST('{most}' AS {kind})"
        assert rows(got.where(condition).select("n")) == rows(want.where(condition).select("n")) != [], name
    assert len(got.where("n = 119").inputFiles()) == 1


def test_both_write_one_table_with_deletion_vectors(spark, ws):
    create(
        spark, ws, "id BIGINT, n INT", enableDeletionVectors="true", enableChangeDataFeed="true", checkpointInterval=3
    )
    sql(spark, ws, "INSERT INTO $t SELECT id, 0 FROM range(0, 6, 1, 1)", "DELETE FROM $t WHERE id IN (1, 2)")
    ws.pipeline(writing("id BIGINT, n INT", merge={"key": ["id"], "delete_when": "n < 0"}, change_feed=True))
    ws.write("in/1.json", [{"id": 9, "n": 1}])
    ws.run()
    assert sorted(row.id for row in delta(spark, ws / "t").collect()) == [0, 3, 4, 5, 9]
    ws.write("in/2.json", [{"id": 2, "n": 2}, {"id": 3, "n": 2}, {"id": 4, "n": -1}])
    ws.run()
    sql(spark, ws, "DELETE FROM $t WHERE id = 0")
    ws.weir("delta", "optimize", "t")
    assert sorted(map(tuple, delta(spark, ws / "t").collect())) == [(2, 2), (3, 2), (5, 0), (9, 1)]
    feed = (
        spark.read.format("delta").options(readChangeFeed=True, startingVersion=4, endingVersion=4).load(str(ws / "t"))
    )
    changes = [("delete", 4, 0), ("insert", 2, 2), ("update_postimage", 3, 2), ("update_preimage", 3, 0)]
    assert sorted(map(tuple, feed.select("_change_type", "id", "n").collect())) == changes
    ws.pipeline(reading(), "back.yaml")
    ws.run(path="back.yaml")
    assert sorted(rows_of(ws, "id", "n")) == [(2, 2), (3, 2), (5, 0), (9, 1)]


@pytest.mark.parametrize("as_struct", ["true", "false"])
def test_spark_restores_from_a_checkpoint_of_a_table_without_statistics_as_json(spark, ws, as_struct):
    def statistics():
        log = spark._jvm.org.apache.spark.sql.delta.DeltaLog
        log.clearCache()
        files = log.forTable(spark._jsparkSession, str(ws / "t")).unsafeVolatileSnapshot().allFiles().collect()
        return {file.path(): json.loads(file.stats() or "null") for file in files}

    columns = "id BIGINT, ts TIMESTAMP, d DECIMAL(20,2), s STRUCT<x: STRING, l: ARRAY<INT>>, day DATE"
    forms = {"checkpoint_writeStatsAsJson": "false", "checkpoint_writeStatsAsStruct": as_struct}
    create(spark, ws, columns, "PARTITIONED BY (day)", enableDeletionVectors="true", checkpointInterval=2, **forms)
    values = (
        "id, timestamp_seconds(1.7e9 + id), id / 4, struct('é' || id, array(1)), date_add('2026-03-01', int(id % 2))"
    )
    sql(spark, ws, f"INSERT INTO $t SELECT {values} FROM range(0, 6, 1, 1)", "DELETE FROM $t WHERE id = 2")
    before = statistics()
    ws.pipeline(writing("id BIGINT"))
    for number in (10, 11):
        ws.write(f"in/{number}.json", [{"id": number}])
    ws.run()
    assert (ws / f"t/_delta_log/{4:020}.checkpoint.parquet").exists()
    after = statistics()
    if as_struct == "true":
        assert all(stats["minValues"]["s"] for stats in before.values())
        assert {path: after[path] for path in before} == before
        assert len(delta(spark, ws / "t").where("id = 11").inputFiles()) == 1
    sql(spark, ws, "DELETE FROM $t", "RESTORE TABLE $t TO VERSION AS OF 4")
    assert sorted(row.id for row in delta(spark, ws / "t").select("id").collect()) == [0, 1, 3, 4, 5, 10, 11]


def test_spark_streams_each_row_once_through_compaction(spark, ws):
    ws.pipeline(writing("id BIGINT"))
    found = []
    for numbers in (range(3), range(3, 6)):
        for number in numbers:
            ws.write(f"in/{number}.json", [{"id": number}])
        ws.run()
        ws.weir("delta", "optimize", "t")
        found += [row for batch in streamed_by_spark(spark, ws, ["id"]) for row in batch]
    assert found == [(number,) for number in range(6)]
    assert len(delta(spark, ws / "t").inputFiles()) == 1
