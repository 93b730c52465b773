"""The Delta sink in append and complete mode, as delta-rs, pyarrow and DuckDB read it."""

import json
import os
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from delta_tables import (
    actions,
    add_batch,
    commit,
    delta_pipeline,
    duck,
    ids,
    live_files,
    paused_at,
    query,
    set_properties,
    table_rows,
    versions,
)
from deltalake import DeltaTable, write_deltalake
from harness import KILLED
from parquet_samples import COLUMNS, DDL, as_bytes, every_type

RESET = ("reset", "--state-dir", "state", "pipeline.yaml", "--sink", "out", "--yes")


def from_parquet(ws, schema, tables, **sink):
    ws.pipeline(delta_pipeline(schema, source={"format": "parquet"}, **sink))
    for number, table in enumerate(tables):
        ws.write(f"in/{number}.parquet", as_bytes(table))
    ws.run()
    return ws / "out"


def numbered(table):
    return table.append_column("id", pa.array(range(len(table)), pa.int64()))


def test_every_type_is_read_alike_by_all(ws):
    table = numbered(every_type(600))
    out = from_parquet(ws, f"{DDL}, id BIGINT", [table[:300], table[300:]])
    assert versions(out) == [0, 1]
    assert table_rows(out) == table.to_pylist()
    assert DeltaTable(out).to_pyarrow_dataset().to_table().sort_by("id").to_pylist() == table.to_pylist()
    assert pq.read_table(live_files(out)).sort_by("id").to_pylist() == table.to_pylist()
    found = duck().read_parquet([str(file) for file in live_files(out)]).order("id").to_arrow_table()
    assert found.to_pylist() == table.to_pylist()
    protocol = DeltaTable(out).protocol()
    assert (protocol.min_reader_version, protocol.reader_features) == (3, ["timestampNtz"])


FLAT = [name for name, (_, kind, _) in COLUMNS.items() if not pa.types.is_nested(kind)]


def test_filters_that_skip_files_lose_no_row(ws):
    """Each file's least and greatest value is looked for: a bound that is too tight hides it."""
    table = numbered(every_type(24, seed=5).select(FLAT))
    schema = ", ".join(f"{name} {COLUMNS[name][0]}" for name in FLAT)
    out = from_parquet(ws, f"{schema}, id BIGINT", [table[at : at + 3] for at in range(0, 24, 3)])
    dataset, rows = DeltaTable(out).to_pyarrow_dataset(), table.to_pylist()
    for name in FLAT:
        kind = COLUMNS[name][1]
        for value in {row[name] for row in rows}:
            test = ds.field(name).is_null() if value is None else ds.field(name) == pa.scalar(value, kind)
            wanted = [row["id"] for row in rows if row[name] == value]
            assert sorted(dataset.to_table(["id"], filter=test)["id"].to_pylist()) == wanted, (name, value)


def test_statistics_let_readers_skip_files(ws):
    ws.pipeline(delta_pipeline("id BIGINT, word STRING, ts TIMESTAMP, price DECIMAL(9,2), spot STRUCT<x: INT>"))
    for n in (1, 2, 3):
        ts = f"2026-03-0{n}T12:00:00.000999Z"
        ws.write(f"in/{n}.json", [{"id": n, "word": f"w{n}" + "z" * 99, "ts": ts, "price": n + 0.1, "spot": {"x": n}}])
    ws.run()
    out = ws / "out"
    # A reader that did not skip the other two files would now fail.
    for version in (0, 2):
        (out / actions(out, "add", version)[0]["path"]).unlink()
    for test in ("id = 2", f"word = 'w2{'z' * 99}'", "ts = '2026-03-02T12:00:00.000999Z'", "price = 2.1"):
        assert query(out, f"SELECT id FROM t WHERE {test}").to_pylist() == [{"id": 2}]
    moment = datetime(2026, 3, 2, 12, 0, 0, 999, UTC)
    for test in (ds.field("id") == 2, ds.field("ts") == moment, ds.field("price") == Decimal("2.10")):
        assert DeltaTable(out).to_pyarrow_dataset().to_table(["id"], filter=test).to_pylist() == [{"id": 2}]
    assert json.loads(actions(out, "add", 1)[0]["stats"])["maxValues"]["spot"] == {"x": 2}


def test_bounds_that_could_mislead_are_left_out(ws):
    columns = {
        "nan": [1.0, float("nan")],
        "inf": [1.0, float("inf")],
        "wide": [Decimal("1"), Decimal("12345678901234567891")],
        "blob": [b"a", b"b"],
        "plain": [None, 5],
    }
    schema = "nan DOUBLE, inf DOUBLE, wide DECIMAL(20,0), blob BINARY, plain BIGINT"
    out = from_parquet(ws, schema, [pa.table(columns)])
    assert json.loads(actions(out, "add")[0]["stats"]) == {
        "numRecords": 2,
        "minValues": {"plain": 5},
        "maxValues": {"plain": 5},
        "nullCount": {"nan": 0, "inf": 0, "wide": 0, "blob": 0, "plain": 1},
    }
    assert query(out, "SELECT plain FROM t WHERE wide = 12345678901234567891").to_pylist() == [{"plain": 5}]


def test_awkward_partition_values(ws):
    values = ["a/b", "a b", "50%", "13:00", None, "%2F", "a+b", "größe", "..", "a=b?c#d", "x" * 400, "x" * 401]
    ws.pipeline(delta_pipeline("id BIGINT, p STRING", partition_by="p"))
    rows = [{"id": number, "p": value} for number, value in enumerate(values)]
    add_batch(ws, [*rows, {"id": 98, "p": ""}, {"id": 99, "p": "a\0b"}])
    out, rows = ws / "out", [*rows, {"id": 98, "p": None}]
    assert table_rows(out) == rows
    assert DeltaTable(out).to_pyarrow_dataset().to_table().sort_by("id").to_pylist() == rows
    assert query(out, "SELECT id FROM t WHERE p = '50%'").to_pylist() == [{"id": 2}]
    assert {"p=a%2Fb", "p=a b", "p=50%25", "p=13%3A00", "p=__HIVE_DEFAULT_PARTITION__"} < {
        p.name for p in out.iterdir()
    }
    assert len(actions(out, "add")) == len(values)
    short = duck().read_parquet(f"{out}/p=*/*.parquet", hive_partitioning=True).filter("id < 10").order("id")
    assert short.fetchall() == list(enumerate(values[:10]))
    (reject,) = ws.rejects()
    assert "column 'p' holds a NUL" in json.dumps(reject)


def test_partition_columns_of_other_types(ws):
    row = {
        "day": date(2026, 3, 1),
        "ts": datetime(2026, 3, 1, 13, 0, 0, 123456, UTC),
        "wall": datetime(2026, 3, 1, 13, 0, 0, 500000),
        "flag": True,
        "small": -3,
        "price": Decimal("1.50"),
        "ratio": 1e-7,
    }
    rows = [{"id": 1, **row}, {"id": 2, **dict.fromkeys(row)}]
    schema = "day DATE, ts TIMESTAMP, wall TIMESTAMP_NTZ, flag BOOLEAN, small BIGINT, price DECIMAL(3,2), ratio DOUBLE"
    out = from_parquet(ws, f"id BIGINT, {schema}", [pa.Table.from_pylist(rows)], partition_by=list(row))
    assert table_rows(out) == rows


def test_a_batch_without_rows_writes_nothing(ws):
    ws.pipeline(delta_pipeline(steps=[{"filter": "id > 1"}]))
    add_batch(ws, [{"id": 1}])
    assert not (ws / "out").exists()
    add_batch(ws, [{"id": 2}])
    add_batch(ws, [{"id": 0}])
    assert versions(ws / "out") == [0]
    assert actions(ws / "out", "protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]
    (mark,) = [txn["appId"] for txn in actions(ws / "out", "txn") if txn["appId"].startswith("weir/")]
    assert DeltaTable(ws / "out").transaction_version(mark) == 1


COUNTS = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]


def test_complete_mode_replaces_the_contents(ws):
    out = ws / "out"
    ws.pipeline(delta_pipeline(steps=[*COUNTS, {"filter": "n < 3"}], mode="complete", partition_by="id"))
    ws.write("in/0.json", [{"id": 1}, {"id": 2}])
    add_batch(ws, [{"id": 2}])
    assert table_rows(out) == [{"id": 1, "n": 1}, {"id": 2, "n": 2}]
    write_deltalake(out, pa.table({"id": [7], "n": [7]}), mode="append")
    add_batch(ws, [{"id": 1}, {"id": 1}, {"id": 2}])
    assert table_rows(out) == []
    assert DeltaTable(out, version=0).to_pyarrow_dataset().to_table()["n"].to_pylist() == [1, 1]


def test_rows_are_fitted_to_a_table_that_exists(ws):
    spot = pa.struct({"y": pa.string(), "x": pa.int64()})
    fields = {"Price": pa.decimal128(14, 2), "id": pa.int64(), "note": pa.string(), "r": pa.float64(), "spot": spot}
    write_deltalake(ws / "out", pa.schema(fields | {"p": pa.string()}).empty_table(), partition_by="p")
    ws.pipeline(delta_pipeline("ID INT, price INT, r SMALLINT, spot STRUCT<x: INT>, p STRING"))
    add_batch(ws, [{"ID": 1, "price": -3, "r": 4, "spot": {"x": 5}, "p": "a"}])
    assert table_rows(ws / "out") == [
        {"Price": Decimal("-3.00"), "id": 1, "note": None, "r": 4.0, "spot": {"y": None, "x": 5}, "p": "a"}
    ]
    assert actions(ws / "out", "metaData") == []


@pytest.mark.parametrize(
    ("schema", "sink", "words"),
    [
        ("id BIGINT, extra INT", {}, "the table has no column 'extra'; set `merge_schema: true`"),
        ("id BIGINT, spot STRUCT<y: INT>", {}, "the table has no column 'spot.y'"),
        ("id DOUBLE", {"merge_schema": True}, "column 'id' is BIGINT in the table and DOUBLE in the rows"),
        ("id BIGINT, spot INT", {}, "column 'spot' is STRUCT<x: BIGINT> in the table and INT in the rows"),
        ("spot STRUCT<x: INT>", {}, "the table's column 'id' is NOT NULL"),
        ("id BIGINT, spot STRUCT<x: INT>", {"partition_by": "id"}, 'the table is partitioned by [], not by ["id"]'),
    ],
)
def test_rows_that_do_not_fit_stop_the_pipeline(ws, schema, sink, words):
    columns = pa.schema([pa.field("id", pa.int64(), nullable=False), ("spot", pa.struct({"x": pa.int64()}))])
    write_deltalake(ws / "out", columns.empty_table())
    ws.pipeline(delta_pipeline(schema, **sink))
    assert words in add_batch(ws, [{"id": 1}], status=1).log
    assert versions(ws / "out") == [0]


def test_nulls_where_the_table_allows_none_are_rejected(ws):
    tags = pa.list_(pa.field("element", pa.string(), nullable=False))
    write_deltalake(ws / "out", pa.schema([pa.field("id", pa.int64(), nullable=False), ("tags", tags)]).empty_table())
    ws.pipeline(delta_pipeline("id BIGINT, tags ARRAY<STRING>"))
    rows = [{"id": 1, "tags": ["a"]}, {"id": 2, "tags": None}]
    add_batch(ws, [*rows, {"tags": []}, {"id": 3, "tags": ["a", None]}])
    assert table_rows(ws / "out") == rows
    assert ["holds a null where the table has NOT NULL" in json.dumps(row) for row in ws.rejects()] == [True, True]


def test_merge_schema_adds_columns_and_keeps_the_rest(ws):
    out = ws / "out"
    columns = [pa.field("id", pa.int64(), metadata={"comment": "a key"}), ("l", pa.list_(pa.struct({"x": pa.int64()})))]
    first = pa.Table.from_pylist([{"id": 1, "l": [{"x": 1}]}], pa.schema(columns))
    write_deltalake(out, first, name="spots", configuration={"delta.appendOnly": "true"})
    before = DeltaTable(out).metadata()
    asked = {"merge_schema": True, "table_properties": {"delta.feature.timestampNtz": "supported"}}
    ws.pipeline(delta_pipeline("id BIGINT, l ARRAY<STRUCT<y: STRING>>, wall TIMESTAMP_NTZ", **asked))
    add_batch(ws, [{"id": 2, "l": [{"y": "b"}], "wall": "2026-03-01T12:00:00"}])
    assert table_rows(out) == [
        {"id": 1, "l": [{"x": 1, "y": None}], "wall": None},
        {"id": 2, "l": [{"x": None, "y": "b"}], "wall": datetime(2026, 3, 1, 12)},
    ]
    after = DeltaTable(out)
    assert (after.metadata().id, after.metadata().name) == (before.id, "spots")
    assert after.metadata().configuration == before.configuration
    assert after.schema().fields[0].metadata == {"comment": "a key"}
    assert sorted(after.protocol().writer_features) == ["appendOnly", "invariants", "timestampNtz"]


def test_the_table_follows_a_source_that_evolves(ws):
    ws.pipeline(delta_pipeline(None, source={"rescued_data_column": ""}))
    add_batch(ws, [{"id": 1}])
    add_batch(ws, [{"id": 2, "more": "x"}])
    assert table_rows(ws / "out") == [{"id": 1, "more": None}, {"id": 2, "more": "x"}]


def test_a_pending_batch_is_published_as_it_was_staged(ws):
    ws.pipeline(delta_pipeline("id BIGINT, a STRING", partition_by="a"))
    add_batch(ws, [{"id": 1, "a": "x"}], crash_at="batch_committed", status=KILLED)
    ws.pipeline(delta_pipeline("id INT, b STRING", merge_schema=True))
    add_batch(ws, [{"id": 2, "b": "y"}])
    assert table_rows(ws / "out") == [{"id": 1, "a": "x", "b": None}, {"id": 2, "a": None, "b": "y"}]


def test_a_column_that_another_writer_adds_stays(ws):
    ws.pipeline(delta_pipeline())
    ws.write("in/0.json", [{"id": 1}])
    daemon = ws.start()
    daemon.wait_until(lambda: versions(ws / "out"))
    write_deltalake(ws / "out", pa.table({"id": [2], "more": ["x"]}), mode="append", schema_mode="merge")
    ws.write("in/1.json", [{"id": 3}])
    daemon.wait_until(lambda: len(versions(ws / "out")) == 3)
    assert [row["more"] for row in table_rows(ws / "out")] == [None, "x", None]

    DeltaTable(ws / "out").alter.add_constraint({"small": "id < 4"})
    ws.write("in/2.json", [{"id": 4}])
    daemon.wait_for_log(r"the CHECK constraint 'small' \(id < 4\) is false")
    assert len(list((ws / "out").glob("*.parquet"))) == 3


def test_a_table_that_another_writer_makes_first_is_taken_as_it_is(ws):
    ws.pipeline(delta_pipeline("id INT"))
    ws.write("in/0.json", [{"id": 1}])
    with paused_at(ws, "delta_staged"):
        write_deltalake(ws / "out", pa.table({"id": [2], "more": ["x"]}))
    assert table_rows(ws / "out") == [{"id": 1, "more": None}, {"id": 2, "more": "x"}]


@pytest.mark.parametrize("mode", ["append", "complete"])
def test_a_lost_race_is_run_again(ws, mode):
    ws.pipeline(delta_pipeline(steps=COUNTS if mode == "complete" else (), mode=mode))
    add_batch(ws, [{"id": 1}])
    ws.write("in/1.json", [{"id": 2}])
    with paused_at(ws, "delta_prepared"):
        write_deltalake(ws / "out", query(ws / "out"), mode="append")
    assert versions(ws / "out") == [0, 1, 2]
    assert ids(ws / "out") == ([1, 1, 2] if mode == "append" else [1, 2])


def test_features_that_bind_writers_are_refused_by_name(ws):
    ws.pipeline(delta_pipeline(steps=COUNTS, mode="complete"))
    add_batch(ws, [{"id": 1}])
    set_properties(ws / "out", appendOnly="true")
    assert "delta.appendOnly, so it takes no `merge` and no complete mode" in ws.run(status=1).log
    commit(
        ws / "out", {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["fromTheFuture"]}}
    )
    assert "the feature 'fromTheFuture'" in ws.run(status=1).log


@pytest.mark.parametrize(
    ("steps", "sink", "words"),
    [
        ([{"select": "id, NULL AS nothing"}], {}, "column 'nothing' holds a bare NULL"),
        ([{"select": "id, INTERVAL 1 DAY AS span"}], {}, "column 'span' holds an INTERVAL"),
        ([{"select": "id + 1"}], {}, "Delta cannot hold the name '(id + 1)'"),
        ([{"select": "id AS _change_type"}], {"change_feed": True}, "cannot have a column '_change_type'"),
        ([], {"partition_by": "idd"}, "did you mean 'id'"),
        (COUNTS, {"mode": "update"}, "`merge`"),
    ],
)
def test_check_finds_what_delta_cannot_hold(ws, steps, sink, words):
    ws.pipeline(delta_pipeline(steps=steps, **sink))
    assert words in ws.check(status=78).log


@pytest.mark.parametrize("select", ["id AS `${NAME}`", "struct(id AS `${NAME}`) AS s"])
def test_check_refuses_a_name_that_is_not_utf8(ws, select):
    ws.pipeline(delta_pipeline(steps=[{"select": select}]))
    log = ws.check(status=78, env={"NAME": os.fsdecode(b"caf\xe9")}).log
    assert "Delta cannot hold a name that is not valid UTF-8 after 'caf'" in log


def table_with_a_user_defined_type(path):
    write_deltalake(path, pa.schema({"id": pa.int64(), "at": pa.struct({"x": pa.float64()})}).empty_table())
    (metadata,) = actions(path, "metaData")
    schema = json.loads(metadata["schemaString"])
    schema["fields"][1]["type"] = {"type": "udt", "class": "org.example.Point", "sqlType": schema["fields"][1]["type"]}
    commit(path, {"metaData": metadata | {"schemaString": json.dumps(schema)}})
    return schema["fields"]


def test_a_user_defined_type_takes_rows_and_outlives_a_new_column(ws):
    fields = table_with_a_user_defined_type(ws / "out")
    ws.pipeline(delta_pipeline("id BIGINT, at STRUCT<x: FLOAT>, note STRING", merge_schema=True))
    rows = [{"id": 1, "at": {"x": 1.5}, "note": "a"}]
    add_batch(ws, rows)
    (metadata,) = actions(ws / "out", "metaData")
    assert json.loads(metadata["schemaString"])["fields"][:-1] == fields
    assert pq.read_table(ws / "out" / actions(ws / "out", "add")[0]["path"]).to_pylist() == rows


@pytest.mark.parametrize("merge_schema", [False, True])
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("x: STRING", "column 'at.x' is DOUBLE in the table and STRING in the rows"),
        ("x: DOUBLE, y: DOUBLE", "column 'at' has a user-defined type, so the table cannot add or change 'at.y'"),
    ],
)
def test_the_fields_of_a_user_defined_type_are_checked_and_never_changed(ws, fields, words, merge_schema):
    table_with_a_user_defined_type(ws / "out")
    ws.pipeline(delta_pipeline(f"id BIGINT, at STRUCT<{fields}>", merge_schema=merge_schema))
    assert words in ws.check(status=78).log
    assert words in add_batch(ws, [{"id": 1}], status=1).log
    assert versions(ws / "out") == [0, 1]


def test_a_deleted_table_is_not_silently_made_again(ws):
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 1}])
    shutil.rmtree(ws / "out")
    assert "is not the table that earlier batches went to" in add_batch(ws, [{"id": 2}], status=1).log
    ws.weir(*RESET)
    ws.run()
    assert ids(ws / "out") == [2]


@pytest.mark.parametrize("same_number", [False, True])
def test_a_restored_checkpoint_is_noticed(ws, same_number):
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 1}])
    shutil.copytree(ws / "state", ws / "backup")
    if same_number:
        ws.write("in/1.json", [{"id": 2}])
        ws.weir(
            "run",
            "--available-now",
            "--state-dir",
            "backup",
            "pipeline.yaml",
            crash_at="batch_committed",
            status=KILLED,
        )
        ws.run()
    else:
        add_batch(ws, [{"id": 2}])
    shutil.rmtree(ws / "state")
    shutil.move(ws / "backup", ws / "state")
    assert "the checkpoint was restored from a backup, or is a copy" in ws.run(status=1).log
    ws.weir(*RESET)
    add_batch(ws, [{"id": 3}])
    assert ids(ws / "out") == ([1, 2, 3] if same_number else [1, 2, 2, 3])


def test_a_new_checkpoint_skips_no_batch(ws):
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 1}])
    shutil.rmtree(ws / "state")
    ws.run()
    assert ids(ws / "out") == [1, 1]


def test_a_staged_file_that_is_gone_never_enters_the_log(ws):
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 1}])
    add_batch(ws, [{"id": 2}], crash_at="batch_committed", status=KILLED)
    ws.weir("delta", "vacuum", "out", "--retain", "0s", "--force")
    assert "batch 1 is committed, but its staged file" in ws.run(status=1).log
    assert ids(ws / "out") == [1]
