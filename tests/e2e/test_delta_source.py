"""The Delta source and lookup table on tables that delta-rs writes."""

import os
import random
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_samples import FEED, append, batches, commit_path, ids, reading, rows_of
from delta_tables import table_rows
from deltalake import DeltaTable, WriterProperties, write_deltalake
from harness import KILLED, PIPELINE, copy_pipeline, crash_points
from test_parquet import every_type, through, written


def table(ws):
    return DeltaTable(ws / "t")


def reset(ws, *flags, **options):
    return ws.weir("reset", "--state-dir", "state", PIPELINE, "--source", "t", *flags, "--yes", **options)


def as_parquet():
    spec = reading()
    spec["sinks"]["out"] = {"type": "files", "from": "t", "path": "out", "format": "parquet"}
    return spec


def test_reads_every_type_also_after_compaction_and_a_checkpoint(ws):
    rows = every_type(300).append_column("n", pa.array(range(300)))
    write_deltalake(ws / "t", rows[:100])
    write_deltalake(ws / "t", rows[100:200], mode="append")
    table(ws).optimize.compact()
    table(ws).create_checkpoint()
    write_deltalake(ws / "t", rows[200:], mode="append")
    for version in range(3):
        commit_path(ws, version).unlink()
    ws.pipeline(as_parquet())
    ws.run()
    assert written(ws).sort_by("n").equals(rows)


@pytest.mark.parametrize("compression", ["SNAPPY", "ZSTD", "GZIP", "LZ4_RAW"])
def test_a_files_source_reads_the_parquet_of_delta_rs(ws, compression):
    rows = every_type(300)
    write_deltalake(ws / "t", rows, writer_properties=WriterProperties(compression=compression, max_row_group_size=70))
    (file,) = (ws / "t").glob("*.parquet")
    assert through(ws, file.read_bytes()).equals(rows)


def test_partition_values_come_from_the_log(ws):
    texts = ["a/b", "a b", "50%", "13:00", "%41", "größe=+", None]
    columns = {
        "text": texts,
        "day": [date(1999, 12, 31)] * 6 + [None],
        "at": [datetime(2026, 3, 1, 12, 0, 0, 250, UTC)] * 7,
        "flag": [True] * 7,
        "price": [Decimal("1.50")] * 7,
        "ratio": [-0.5] * 7,
    }
    rows = pa.table({"n": range(7), **columns})
    write_deltalake(ws / "t", rows, partition_by=list(columns))
    ws.pipeline(as_parquet())
    ws.run()
    assert written(ws).sort_by("n").to_pylist() == rows.to_pylist()


def test_a_pipeline_that_reads_no_stored_column_still_gets_each_row(ws):
    write_deltalake(ws / "t", pa.table({"id": [1, 2, 3], "part": [7, 7, 7]}), partition_by=["part"])
    ws.pipeline(reading([{"select": ["part"]}]))
    ws.run()
    assert rows_of(ws, "part") == [(7,)] * 3


def test_a_daemon_waits_for_the_table_and_sees_no_row_twice_after_compaction(ws):
    ws.pipeline(reading())
    daemon = ws.start()
    daemon.wait_for_log("there is no Delta table at .*/t; .*; waiting")
    append(ws, 1)
    append(ws, 2)
    daemon.wait_until(lambda: len(ids(ws)) == 2)
    assert table(ws).optimize.compact()["numFilesRemoved"] == 2
    append(ws, 3)
    daemon.wait_until(lambda: 3 in ids(ws))
    daemon.stop()
    assert ids(ws) == [1, 2, 3]
    assert "next: the commit of version 4" in ws.weir("inspect", "--state-dir", "state", PIPELINE).stdout


def test_batch_limits_hold_in_the_snapshot_and_across_commits(ws):
    def write(*numbers):
        write_deltalake(ws / "t", pa.table({"id": numbers, "x": numbers}), mode="append", partition_by=["id"])

    write(1, 2, 3)
    ws.pipeline(reading(max_files_per_trigger=2))
    ws.run()
    write(4)
    write(5, 6, 7, 8)
    ws.run()
    assert [len(batch) for batch in batches(ws)] == [2, 1, 2, 2, 1]
    write(9, 10, 11)
    size = next((ws / "t/id=9").iterdir()).stat().st_size
    ws.pipeline(reading(max_bytes_per_trigger=size + 1))
    ws.run()
    assert [len(batch) for batch in batches(ws)[5:]] == [2, 1]
    assert sorted(ids(ws)) == list(range(1, 12))


def four_commits(ws):
    for version in range(4):
        append(ws, version)
        time = datetime(2024, 3, 1, version, tzinfo=UTC).timestamp()
        os.utime(commit_path(ws, version), (time, time))


@pytest.mark.parametrize(
    ("option", "first"),
    [
        ({"starting_version": 2}, 2),
        ({"starting_version": 4}, 4),
        ({"starting_version": "earliest"}, 0),
        ({"starting_version": "latest"}, 4),
        ({"starting_timestamp": "2024-03-01 01:00:00"}, 1),
        ({"starting_timestamp": "2024-03-01T02:00:01+01:00"}, 2),
        ({"starting_timestamp": "2024-04-01"}, 4),
    ],
    ids=str,
)
def test_starting_points(ws, option, first):
    four_commits(ws)
    ws.pipeline(reading(**option))
    ws.run()
    append(ws, 4)
    ws.run()
    assert ids(ws) == list(range(first, 5))


def test_reset_moves_within_what_the_log_still_has(ws):
    append(ws, 0)
    ws.pipeline(reading())
    ws.run()
    append(ws, 1)
    append(ws, 2)
    table(ws).create_checkpoint()
    append(ws, 3)
    commit_path(ws, 0).unlink()
    commit_path(ws, 1).unlink()
    assert "version 1 is next, but its commit is gone" in ws.run(status=1).log
    assert "the table's log allows 2 to 4" in reset(ws, "--to", "1", status=1).log
    assert "--to takes a version" in reset(ws, "--to", "soon", status=1).log
    reset(ws, "--to", "earliest")
    ws.run()
    assert ids(ws) == [0, 2, 3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"starting_version": -1}, "must be a version, earliest or latest, not '-1'"),
        ({"starting_timestamp": 2024}, "must be a time such as"),
        ({"starting_version": 1, "starting_timestamp": "2024-01-01"}, "not both"),
        ({"change_feed": True, "ignore_deletes": True}, "takes no ignore_deletes"),
        ({"steps": [{"filter": "idd > 1"}]}, "did you mean 'id'"),
    ],
)
def test_check_finds(ws, options, words):
    append(ws, 1)
    ws.pipeline(reading(**options))
    assert words in ws.check(status=78).log


def test_a_change_stops_the_source_after_what_came_before_until_an_option_allows_it(ws):
    append(ws, 1)
    ws.pipeline(reading())
    ws.run()
    append(ws, 2, 3)
    table(ws).delete("id = 1")
    append(ws, 4)
    table(ws).update({"id": "30"}, predicate="id = 3")
    append(ws, 5)
    log = ws.run(status=1).log
    assert (
        "version 2 (DELETE) deletes rows" in log and "ignore_deletes" in log and "weir reset pipeline.yaml --all" in log
    )
    assert ids(ws) == [1, 2, 3]
    ws.pipeline(reading(ignore_deletes=True))
    assert "version 4 (UPDATE) updates or deletes rows" in ws.run(status=1).log
    assert ids(ws) == [1, 2, 3, 4]
    ws.pipeline(reading(skip_change_commits=True))
    assert "skipping version 4" in ws.run().log
    assert ids(ws) == [1, 2, 3, 4, 5]


def test_real_time_commits_what_came_before_a_change(ws):
    append(ws, 1)
    ws.pipeline(reading() | {"trigger": "real_time", "checkpoint_interval": "1 hour"})
    daemon = ws.start()
    daemon.wait_for_log("starting with the rows of version 0")
    append(ws, 2)
    table(ws).delete("id = 1")
    daemon.wait_for_log(r"version 2 \(DELETE\) deletes rows")
    assert ids(ws) == [1, 2]


@pytest.mark.parametrize("while_running", [False, True])
def test_a_table_that_is_replaced_is_refused(ws, while_running):
    append(ws, 1)
    ws.pipeline(reading())
    ws.run()
    daemon = ws.start() if while_running else None
    if daemon:
        append(ws, 2)
        daemon.wait_until(lambda: 2 in ids(ws))
    shutil.rmtree(ws / "t")
    for number in range(10, 14):
        append(ws, number)
    (daemon or ws.start()).wait_for_log("is not the table that was being read")
    assert max(ids(ws)) < 10


def test_a_table_that_goes_back_or_away_is_refused(ws):
    append(ws, 1)
    append(ws, 2)
    ws.pipeline(reading())
    ws.run()
    commit_path(ws, 1).unlink()
    assert "has gone back to version 0" in ws.run(status=1).log
    shutil.rmtree(ws / "t")
    assert "/t is gone" in ws.run(status=1).log


def test_follows_added_columns_while_running_and_while_stopped(ws):
    append(ws, 1)
    ws.pipeline(reading())
    daemon = ws.start()
    daemon.wait_until(lambda: ids(ws))
    write_deltalake(ws / "t", pa.table({"id": [2], "a": ["x"]}), mode="append", schema_mode="merge")
    daemon.wait_until(lambda: 2 in ids(ws))
    daemon.stop()
    append(ws, 3, schema_mode="merge")
    write_deltalake(ws / "t", pa.table({"id": [4], "b": [True]}), mode="append", schema_mode="merge")
    ws.pipeline(reading([{"select": ["id", "a", "b"]}]))
    ws.run()
    assert rows_of(ws, "id", "a", "b") == [(1, None, None), (2, "x", None), (3, None, None), (4, None, True)]


# The change feed


def test_the_change_feed_is_what_delta_rs_reads(ws):
    def rows(*numbers):
        return pa.table({"id": numbers, "part": [f"p/{n % 2}" for n in numbers], "n": [0] * len(numbers)})

    write_deltalake(ws / "t", rows(1, 2, 3, 4), partition_by=["part"], configuration=FEED)
    table(ws).update({"n": "n + 1"}, predicate="id < 3")
    table(ws).delete("id = 4")
    merge = table(ws).merge(rows(1, 5, 6), "s.id = t.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    table(ws).optimize.compact()
    table(ws).delete("part = 'p/0'")
    write_deltalake(ws / "t", rows(1, 8), mode="overwrite")
    ws.pipeline(reading(change_feed=True, starting_version=0, max_files_per_trigger=1))
    ws.run()
    names = ["_commit_version", "_change_type", "id", "part", "n"]
    want = pa.table(table(ws).load_cdf(starting_version=0).read_all()).select(names).to_pylist()
    assert sorted(rows_of(ws, *names)) == sorted(tuple(row.values()) for row in want)
    assert len({row["_change_type"] for row in want}) == 4
    assert [set(versions) for versions in batches(ws, "_commit_version")] == [{v} for v in (0, 0, 1, 2, 3, 5, 6)]
    assert batches(ws, "_change_type")[-1] == ["delete"] * 3 + ["insert"] * 2


def test_a_change_feed_starts_with_the_present_rows_at_the_time_of_their_version(ws):
    append(ws, 1, 2, configuration=FEED)
    table(ws).delete("id = 1")
    os.utime(commit_path(ws, 1), (1e9 + 0.25, 1e9 + 0.25))
    ws.pipeline(reading(change_feed=True))
    ws.run()
    assert rows_of(ws, "id", "_change_type", "_commit_version", "_commit_timestamp") == [
        (2, "insert", 1, "2001-09-09T01:46:40.250Z")
    ]


def test_a_change_without_a_feed_is_refused(ws):
    append(ws, 1, 2)
    table(ws).delete("id = 1")
    ws.pipeline(reading(change_feed=True, starting_version=0))
    assert "version 1 (DELETE) changes rows while the table has no change feed" in ws.run(status=1).log
    assert ids(ws) == [1, 2]


@pytest.mark.parametrize(
    ("sink", "source", "words"),
    [
        (
            {},
            {},
            "merges into this table, so source 't' will stop at the first changed row; set `change_feed: true` on both",
        ),
        ({"change_feed": True}, {"skip_change_commits": True}, "will miss every commit that changes a row"),
        ({}, {"change_feed": True}, "set `change_feed: true` on the sink"),
        ({"change_feed": True}, {"change_feed": True}, None),
        ({"path": "other"}, {}, None),
    ],
)
def test_check_warns_of_streaming_from_a_merged_table(ws, sink, source, words):
    writer = copy_pipeline("id BIGINT")
    writer["sinks"]["out"] = {"type": "delta", "from": "events", "path": "./t/", "merge": {"key": ["id"]}} | sink
    ws.pipeline(writer, "all/silver.yaml")
    ws.pipeline(reading(**source), "all/gold.yaml")
    log = ws.check(path="all").log
    assert ("sink 'out' in all/silver.yaml" in log and words in log) if words else "silver.yaml" not in log


def test_a_merged_table_feeds_the_next_through_its_changes(ws):
    def merging(spec, path, **merge):
        sink = {"type": "delta", "from": spec["sinks"]["out"]["from"], "path": path, "change_feed": True}
        return spec | {"sinks": {"out": sink | {"merge": {"key": ["id"], **merge}}}}

    silver = copy_pipeline("id BIGINT, n INT", source={"max_files_per_trigger": 1})
    ws.pipeline(merging(silver, "t", delete_when="n IS NULL"), "silver.yaml")
    gold = reading([{"filter": "_change_type <> 'update_preimage'"}], change_feed=True)
    changes = {"except": ["_change_type", "_commit_version", "_commit_timestamp"]}
    ws.pipeline(merging(gold, "gold", delete_when="_change_type = 'delete'", **changes), "gold.yaml")
    rng, model = random.Random(1), {}
    for number in range(9):
        rows = [{"id": rng.randrange(20), "n": rng.choice([None, 1, 2, 3])} for _ in range(12)]
        model |= {row["id"]: row for row in rows}
        ws.write(f"in/{number}.json", rows)
        if number % 4 == 0:
            ws.run(path="silver.yaml")
            ws.run(path="gold.yaml")
            assert table_rows(ws / "gold") == [row for _, row in sorted(model.items()) if row["n"]]


# Lookup tables


def joining(ws, **options):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "names", "using": ["id"], "type": "left_outer"}}])
    ws.pipeline(spec | {"tables": {"names": {"type": "delta", "path": "t", **options}}})


def test_each_batch_joins_with_the_latest_version(ws):
    def look_up():
        count = len(ws.output())
        ws.write(f"in/{count}.json", [{"id": 1}])
        return daemon.wait_until(lambda: ws.output()[count:])

    joining(ws)
    assert "there is no Delta table at" in ws.run(status=1).log
    daemon = ws.start()
    daemon.wait_for_log("table 'names': there is no Delta table")
    write_deltalake(ws / "t", pa.table({"id": [1, 2], "name": ["one", "two"]}))
    assert look_up() == [{"id": 1, "name": "one"}]
    table(ws).update({"name": "'uno'"}, predicate="id = 1")
    assert look_up() == [{"id": 1, "name": "uno"}]

    # While no row changes, the files are not read again.
    for file in (ws / "t").glob("*.parquet"):
        file.unlink()
    assert look_up() == [{"id": 1, "name": "uno"}]

    shutil.rmtree(ws / "t")
    write_deltalake(ws / "t", pa.table({"id": [1], "word": ["eins"]}))
    assert look_up() == [{"id": 1, "word": "eins"}]
    table(ws).delete()
    assert look_up() == [{"id": 1, "word": None}]


# Crashes

POINTS = [name for name in crash_points("engine") if name.startswith("batch_")] + [
    name for name in crash_points("connectors/files") if not name.startswith(("after_read_", "rejects_"))
]


@pytest.mark.parametrize("point", POINTS)
def test_killed_at_a_crash_point_while_the_table_changes(ws, point):
    """Into Parquet files. The runs end inside the snapshot and inside commits, and compaction goes on between them."""
    spec = as_parquet()
    spec["sources"]["t"]["max_files_per_trigger"] = 2
    ws.pipeline(spec)
    statuses = []
    for round, visit in enumerate((2, 1, 2)):
        numbers = range(round * 50, round * 50 + 50)
        rows = pa.table({"id": numbers, "part": [n % 5 for n in numbers]})
        write_deltalake(ws / "t", rows, mode="append", partition_by=["part"])
        statuses.append(ws.run(crash_at=f"{point}:{visit}", status=None).status)
        table(ws).optimize.compact()
        table(ws).create_checkpoint()
    ws.run()
    assert set(statuses) - {0} == {KILLED}
    assert written(ws).sort_by("id").to_pylist() == [{"id": n, "part": n % 5} for n in range(150)]


def test_parquet_to_parquet_survives_being_killed_while_writing(ws):
    count, rng = 60_000, random.Random(1)
    for number in range(6):
        rows = pa.table({"id": range(number * count // 6, (number + 1) * count // 6)})
        pq.write_table(rows, ws.write(f"in/{number}.parquet", b""), row_group_size=3000)
    source = {"format": "parquet", "max_files_per_trigger": 1, "settle": "0s"}
    steps = [{"select": ["id", "id % 3 AS part", "sha2(CAST(id AS STRING), 256) AS body"]}]
    ws.pipeline(copy_pipeline("id BIGINT", steps, source, {"format": "parquet", "partition_by": ["part"]}))
    for _ in range(4):
        wanted = len(list((ws / "out").rglob("*.*"))) + rng.randint(1, 4)
        daemon = ws.start()
        daemon.wait_until(lambda n=wanted: len(list((ws / "out").rglob("*.*"))) >= n or len(ws.parts()) == 18)
        daemon.kill()
        assert all(pq.read_metadata(part).num_rows for part in ws.parts())
    ws.run()
    assert sorted(written(ws)["id"].to_pylist()) == list(range(count))
