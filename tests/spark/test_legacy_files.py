"""Early dates and timestamps, in files that Spark writes in its LEGACY calendar and in those that weir writes."""

from contextlib import contextmanager

import pytest
from avro_samples import container, logical, record
from harness import copy_pipeline

ZONES = ["UTC", "America/Los_Angeles", "Europe/Paris", "Europe/Dublin", "Asia/Kolkata", "Australia/Sydney", "+05:30"]
MODES = ["parquet.datetime", "parquet.int96", "avro.datetime"]
# Every 97 days from the year -200 to 1950; each hour around two changes of calendar; each minute around two of clock.
SECONDS = """
    SELECT -68500000000 + id * 8380807 AS s FROM range(8100)
    UNION ALL SELECT start + id * 3600 FROM range(-400, 400), VALUES (-12219292800L), (-30604608000L) AS t(start)
    UNION ALL SELECT start + id * 60 FROM range(-900, 900), VALUES (-2717640000L), (-2208988800L) AS t(start)
"""
COLUMNS = ["s", "date_from_unix_date(int(s div 86400)) AS day", "timestamp_micros(s * 1000000 + 250000) AS ts"]
SCHEMA = "file STRING, s BIGINT, day DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ"


@contextmanager
def settings(spark, **pairs):
    for name, value in pairs.items():
        spark.conf.set(f"spark.sql.{name}", value)
    yield
    for name in pairs:
        spark.conf.unset(f"spark.sql.{name}")


def modes(way, mode):
    return {f"{kind}RebaseModeIn{way}": mode for kind in MODES}


def numbers(frame):
    """In UTC."""
    columns = ["file", "s", "unix_date(day)", "unix_micros(ts)", "unix_micros(timestamp(wall))"]
    return sorted(map(tuple, frame.selectExpr(*columns).collect()))


@pytest.mark.parametrize(
    ("file_format", "stored_as"),
    [("parquet", "INT96"), ("parquet", "TIMESTAMP_MICROS"), ("parquet", "TIMESTAMP_MILLIS"), ("avro", "INT96")],
)
def test_weir_rebases_as_spark_does_and_spark_needs_no_mode_for_weirs_files(spark, ws, file_format, stored_as):
    frame = spark.sql(SECONDS).selectExpr(*COLUMNS).coalesce(1)
    for zone in ZONES:
        more = {"session.timeZone": zone, "parquet.outputTimestampType": stored_as}
        with settings(spark, **modes("Write", "LEGACY"), **more):
            rows = frame.selectExpr(f"'{zone}' AS file", "*", "CAST(ts AS TIMESTAMP_NTZ) AS wall")
            rows.write.format(file_format).mode("append").save(str(ws / "in"))
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    ws.pipeline(copy_pipeline(SCHEMA, source={"format": file_format, "settle": "0s"}, sink={"format": "parquet"}))
    ws.run()
    want = numbers(spark.read.format(file_format).load(str(ws / "in")))
    for mode in ("EXCEPTION", "LEGACY"):
        with settings(spark, **modes("Read", mode)):
            got = numbers(spark.read.parquet(*map(str, ws.parts())))
        assert len(got) == len(want)
        assert [(ours, theirs) for ours, theirs in zip(got, want) if ours != theirs][:5] == []


def test_avros_nanoseconds_are_a_bigint(spark, ws):
    schema = record(ts=logical("long", "timestamp-nanos"), wall=logical("long", "local-timestamp-nanos"))
    path = ws.write("in/1.avro", container(schema, [{"ts": 1500, "wall": 2500}]))
    spec = copy_pipeline(source={"format": "avro"})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.run()
    assert ws.output() == [row.asDict() for row in spark.read.format("avro").load(str(path)).collect()]
