"""Files in Spark's LEGACY calendar. The stored numbers are Spark's; tests/spark/test_legacy_files.py asks Spark itself."""

import io
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from avro_samples import container, logical, record
from delta_samples import commit, data_file, field, metadata, protocol
from delta_tables import add_batch, delta_pipeline, live_files, table_rows
from harness import copy_pipeline

DAY_US = 86_400_000_000
YEAR_ONE = -719164  # The Julian 0001-01-01.
REBASED, AS_STORED = "0001-01-01", "0000-12-30"
LEGACY = {"version": "3.5.1", "legacyDateTime": "", "legacyINT96": ""}


def keys(**pairs):
    return {f"org.apache.spark.{name}": value for name, value in pairs.items()}


def parquet(days, micros, stated, int96=False):
    times = {"ts": pa.array(micros, pa.timestamp("us", "UTC")), "wall": pa.array(micros, pa.timestamp("us"))}
    table = pa.table({"day": pa.array(days, pa.date32()), **times}, metadata=stated)
    out = io.BytesIO()
    pq.write_table(table.drop("wall") if int96 else table, out, use_deprecated_int96_timestamps=int96)
    return out.getvalue()


def avro(days, micros, stated):
    times = {"ts": logical("long", "timestamp-micros"), "wall": logical("long", "local-timestamp-micros")}
    rows = [{"day": day, "ts": us, "wall": us} for day, us in zip(days, micros)]
    return container(record(day=logical("int", "date"), **times), rows, metadata=stated)


def read(ws, file_format, contents, **top_level):
    steps = [{"select": "string(day) AS day, string(ts) AS ts, string(wall) AS wall"}]
    schema = "day DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ"
    ws.pipeline(copy_pipeline(schema, steps, {"format": file_format}, **top_level))
    ws.write("in/1", contents)
    ws.run()
    return ws.output()


@pytest.mark.parametrize(
    ("stated", "datetimes", "int96"),
    [
        ({}, AS_STORED, AS_STORED),
        ({"version": "2.4.8"}, REBASED, REBASED),
        ({"version": "3.0.3"}, AS_STORED, REBASED),
        ({"version": "3.1.0"}, AS_STORED, AS_STORED),
        ({"version": "3.5.1", "legacyDateTime": ""}, REBASED, AS_STORED),
        ({"version": "3.5.1", "legacyINT96": ""}, AS_STORED, REBASED),
    ],
)
def test_the_keys_say_what_is_rebased(ws, stated, datetimes, int96):
    values = [YEAR_ONE], [YEAR_ONE * DAY_US], keys(**stated)
    ws.write("in/0", parquet(*values, int96=True))
    assert read(ws, "parquet", parquet(*values)) == [
        {"day": datetimes, "ts": f"{int96} 00:00:00", "wall": None},
        {"day": datetimes, "ts": f"{datetimes} 00:00:00", "wall": f"{AS_STORED} 00:00:00"},
    ]


@pytest.mark.parametrize("write", [parquet, avro])
@pytest.mark.parametrize("zone_is_named", [True, False])
def test_the_date_and_the_clock_stay(ws, write, zone_is_named):
    stored = {YEAR_ONE: REBASED, -354221: "1000-03-01", -141428: "1582-10-04", -141427: "1582-10-15"}
    stored |= {-40000: "1860-06-26", -25569: "1899-12-30", 20454: "2026-01-01"}
    midnights = [day * DAY_US + DAY_US // 3 for day in stored]
    zone = "America/Los_Angeles"
    stated = keys(**LEGACY, timeZone=zone) if zone_is_named else keys(version="2.4.8")
    rows = read(ws, write.__name__, write(list(stored), midnights, stated), time_zone=zone)
    assert [(row["day"], row["ts"]) for row in rows] == [(day, f"{day} 00:00:00") for day in stored.values()]
    assert rows[0]["wall"] == f"{AS_STORED} 08:00:00"


@pytest.mark.parametrize("write", [parquet, avro])
def test_the_zone_of_the_file_goes_before_the_pipelines(ws, write):
    contents = write([0], [YEAR_ONE * DAY_US + DAY_US // 3], keys(**LEGACY, timeZone="America/Los_Angeles"))
    assert read(ws, write.__name__, contents)[0]["ts"] == f"{REBASED} 07:52:58"


@pytest.mark.parametrize("write", [parquet, avro])
def test_an_unknown_zone_rejects_only_the_rows_that_need_it(ws, write):
    contents = write([YEAR_ONE] * 2, [YEAR_ONE * DAY_US, 0], keys(**LEGACY, timeZone="Mars/Olympus"))
    assert [row["day"] for row in read(ws, write.__name__, contents)] == [REBASED]
    assert ["update tzdata" in row["message"] for row in ws.rejects()] == [True]


@pytest.mark.parametrize("rewrite", ["merge", "optimize"])
def test_a_rewritten_file_keeps_its_dates_and_says_so_to_spark(ws, rewrite):
    commit(ws, protocol(), metadata(field("id", "long"), field("day", "date"), field("ts", "timestamp")))
    days = [YEAR_ONE, -25569, 0]
    columns = {"id": [1, 2, 3], "day": pa.array(days, pa.date32())}
    columns["ts"] = pa.array([day * DAY_US for day in days], pa.timestamp("us", "UTC"))
    commit(ws, {"add": data_file(ws, pa.table(columns, metadata=keys(**LEGACY, timeZone="UTC")))})
    sink = {"merge": {"key": ["id"], "delete_when": "true"}} if rewrite == "merge" else {}
    ws.pipeline(delta_pipeline(path="t", **sink))
    add_batch(ws, [{"id": 3}])
    ws.weir("delta", "optimize", "t")
    assert table_rows(ws / "t")[:2] == [
        {"id": 1, "day": date(1, 1, 1), "ts": datetime(1, 1, 1, tzinfo=UTC)},
        {"id": 2, "day": date(1899, 12, 30), "ts": datetime(1899, 12, 30, tzinfo=UTC)},
    ]
    (file,) = live_files(ws / "t")
    assert pq.read_metadata(file).metadata == {b"org.apache.spark.version": b"3.1.0"}
