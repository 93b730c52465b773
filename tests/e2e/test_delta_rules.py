"""The rules that a Delta table declares about its rows: constraints, lengths, and columns that the writer supplies."""

import json
from datetime import UTC, date, datetime

import pytest
from delta_samples import metadata, struct_of
from delta_tables import (
    actions,
    add_batch,
    commit,
    data_files,
    delta_pipeline,
    latest,
    live_files,
    paused_at,
    read_by_weir,
    set_properties,
    write_batch,
)
from harness import KILLED
from test_merge_unchanged import SAME

FEATURES = ["invariants", "checkConstraints", "generatedColumns", "allowColumnDefaults", "identityColumns"]
MODES = pytest.mark.parametrize("merge", [{}, {"merge": {"key": "id"}}], ids=["append", "merge"])


def column(name, kind, nullable=True, **facts):
    return {"name": name, "type": kind, "nullable": nullable, "metadata": facts}


def generated(name, kind, sql, **options):
    return column(name, kind, **options, **{"delta.generationExpression": sql})


def identity(name, start=1, step=1, takes_values=False, **more):
    facts = {"start": start, "step": step, "allowExplicitInsert": takes_values, **more}
    return column(name, "long", False, **{f"delta.identity.{key}": value for key, value in facts.items()})


def limited(name, kind, spelled):
    return column(name, kind, __CHAR_VARCHAR_TYPE_STRING=spelled)


def create(ws, *columns, partition_by=(), **constraints):
    properties = {f"delta.constraints.{name}": sql for name, sql in constraints.items()}
    protocol = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": FEATURES}}
    table = metadata(column("id", "long"), *columns, partition_by=partition_by, configuration=properties)
    ws.write(f"out/_delta_log/{0:020}.json", [protocol, table])


def messages(ws):
    return [reject["message"] for reject in ws.rejects()]


def refused(ws, *names):
    rows = [json.loads(reject["record"]) for reject in ws.rejects()]
    return sorted(tuple(row.get(name) for name in names) for row in rows)


def values(ws, *names):
    return [tuple(row.get(name) for name in names) for row in read_by_weir(ws)]


@MODES
def test_a_row_that_breaks_a_constraint_or_an_invariant_is_rejected(ws, merge):
    invariant = json.dumps({"expression": {"expression": "s.x <> 13"}})
    inner = struct_of(column("x", "long", **{"delta.invariants": invariant}))
    create(ws, column("n", "long"), column("s", inner), half="10 / n >= 2")
    ws.pipeline(delta_pipeline("id BIGINT, n BIGINT, s STRUCT<x: BIGINT>", **merge))
    pairs = [(5, 1), (6, 1), (None, 1), (0, 1), (1, 13), (2, 2)]
    add_batch(ws, [{"id": i, "n": n, "s": {"x": x}} for i, (n, x) in enumerate(pairs)])
    assert values(ws, "id") == [(0,), (5,)]
    by_line = {reject["origin"]["line"]: reject["message"] for reject in ws.rejects()}
    assert by_line.pop(4).startswith("the CHECK constraint 'half' cannot be computed: ")
    assert by_line == {
        2: "the CHECK constraint 'half' (10 / n >= 2) is false for this row",
        3: "the CHECK constraint 'half' (10 / n >= 2) is null for this row",
        5: "the invariant of column 's.x' (s.x <> 13) is false for this row",
    }


def test_a_rule_that_weir_cannot_compute_stops_the_sink_by_name(ws):
    create(ws, odd="no_such_function(id) > 0")
    ws.pipeline(delta_pipeline())
    assert "'odd' (no_such_function(id) > 0), since weir cannot compute it: unknown function" in ws.check(status=78).log


@MODES
def test_lengths_count_characters_at_any_depth(ws, merge):
    pair = struct_of(column("a,b", "decimal(5,2)"), column("c", "string"))
    listed = {"type": "array", "elementType": pair, "containsNull": True}
    create(ws, column("v", "varchar(2)"), limited("l", listed, "array<struct<`a,b`:decimal(5,2),c:char(3)>>"))
    ws.pipeline(delta_pipeline("id BIGINT, v STRING, l ARRAY<STRUCT<c: STRING>>", **merge))
    rows = [{"v": "äö", "l": [{"c": "é"}, None]}, {"v": "ab "}, {"l": [{"c": "a"}, {"c": "abcd"}]}, {}]
    add_batch(ws, [{"id": number, **row} for number, row in enumerate(rows)])
    assert values(ws, "id", "v", "l") == [(0, "äö", [{"a,b": None, "c": "é  "}, None]), (3, None, None)]
    assert messages(ws) == [
        "column 'v' holds 3 characters where the table has VARCHAR(2)",
        "column 'l.element.c' holds 4 characters where the table has CHAR(3)",
    ]


@pytest.mark.parametrize("partition_by", [[], ["code"]])
def test_a_char_key_matches_however_it_is_padded(ws, partition_by):
    create(ws, limited("code", "string", "char(4)"), partition_by=partition_by, known="code IN ('a', 'ab')")
    ws.pipeline(delta_pipeline("id BIGINT, code STRING"))
    add_batch(ws, [{"id": 1, "code": "a"}, {"id": 2, "code": "ab"}])
    ws.pipeline(delta_pipeline("id BIGINT, code STRING", merge={"key": "code"}))
    add_batch(ws, [{"id": 3, "code": "ab"}])
    add_batch(ws, [{"id": 4, "code": "a "}, {"id": 5, "code": "ab  "}])
    assert values(ws, "id", "code") == [(4, "a   "), (5, "ab  ")] and not ws.rejects()


@MODES
def test_defaults_and_generated_columns_are_supplied(ws, merge):
    create(
        ws,
        column("at", "timestamp"),
        generated("day", "date", "CAST(at AS DATE)", nullable=False),
        generated("twice", "long", "n * 2"),
        column("n", "integer", False, CURRENT_DEFAULT="7"),
        column("note", "string", CURRENT_DEFAULT="'none'"),
        column("seen", "timestamp", CURRENT_DEFAULT="current_timestamp()"),
        partition_by=["day"],
    )
    ws.pipeline(delta_pipeline("id BIGINT, at TIMESTAMP, note STRING", **merge) | {"time_zone": "Asia/Tokyo"})
    before = datetime.now(UTC)
    add_batch(ws, [{"id": 1, "at": "2026-03-01T20:00:00Z"}, {"id": 2}])
    assert values(ws, "id", "day", "twice", "n", "note") == [(1, str(date(2026, 3, 2)), 14, 7, None)]
    assert before.replace(microsecond=0) <= datetime.fromisoformat(values(ws, "seen")[0][0]) <= datetime.now(UTC)
    assert messages(ws) == ["column 'day' holds a null where the table has NOT NULL"]


@MODES
def test_a_generated_column_that_rows_bring_must_be_right(ws, merge):
    create(ws, generated("twice", "long", "id * 2"))
    ws.pipeline(delta_pipeline("id BIGINT, twice BIGINT", **merge))
    add_batch(ws, [{"id": 1, "twice": 2}, {"id": 2, "twice": 5}, {"id": 3}])
    assert values(ws, "id", "twice") == [(1, 2)]
    assert [message[:46] for message in messages(ws)] == ["the generated column 'twice' must equal id * 2"] * 2


def test_an_update_is_judged_with_the_values_that_it_keeps(ws):
    create(
        ws,
        column("low", "long", CURRENT_DEFAULT="0"),
        column("high", "long"),
        generated("gap", "long", "high - low"),
        ordered="low <= high",
    )
    ws.pipeline(delta_pipeline("id BIGINT, low BIGINT, high BIGINT", change_feed=True))
    add_batch(ws, [{"id": number, "low": 10, "high": 20} for number in (1, 2, 3)])
    ws.pipeline(delta_pipeline("id BIGINT, high BIGINT", merge={"key": "id"}))
    changes = [(1, 15), (2, 5), (3, 12), (3, 4), (4, 5), (5, -1)]
    add_batch(ws, [{"id": key, "high": high} for key, high in changes])
    assert values(ws, "id", "low", "high", "gap") == [(1, 10, 15, 5), (2, 10, 20, 10), (3, 10, 12, 2), (4, 0, 5, 5)]
    assert refused(ws, "id", "high") == [(2, 5), (3, 4), (5, -1)]
    feed = read_by_weir(ws, change_feed=True, starting_version=2)
    assert sorted((row["id"], row["_change_type"]) for row in feed if row["_change_type"] != "update_preimage") == [
        (1, "update_postimage"),
        (3, "update_postimage"),
        (4, "insert"),
    ]


def high_water_mark(ws):
    return json.loads(actions(ws / "out", "metaData")[0]["schemaString"])["fields"][1]["metadata"][
        "delta.identity.highWaterMark"
    ]


@MODES
def test_identities_go_on_from_the_high_water_mark(ws, merge):
    start = -(2**60) - 1
    create(ws, identity("key", start, -3, highWaterMark=start - 3))
    ws.pipeline(delta_pipeline(**merge))
    write_batch(ws, [{"id": 1}, {"id": 2}])
    add_batch(ws, [{"id": 3}])
    assert values(ws, "id", "key") == [(1, start - 6), (2, start - 9), (3, start - 12)]
    assert high_water_mark(ws) == start - 12
    add_batch(ws, [{"id": 2}, {"id": 4}])
    keys = [key for (key,) in values(ws, "key")]
    assert sorted(keys, reverse=True) == [start - 3 * n for n in range(2, 6 if merge else 7)]
    assert not merge or keys[1] == start - 9


def test_an_identity_that_runs_out_rejects_the_rows(ws):
    create(ws, identity("key", 2**63 - 2))
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 1}, {"id": 2}, {"id": 3}])
    assert values(ws, "key") == [(2**63 - 2,), (2**63 - 1,)] and high_water_mark(ws) == 2**63 - 1
    assert messages(ws) == ["the identity column 'key' has run out of values"]


def test_rows_may_bring_only_an_identity_that_allows_it(ws):
    create(ws, identity("key"), identity("own", takes_values=True))
    ws.pipeline(delta_pipeline("id BIGINT, key BIGINT"))
    assert "column 'key' is GENERATED ALWAYS AS IDENTITY" in ws.check(status=78).log
    ws.pipeline(delta_pipeline(None))
    add_batch(ws, [{"id": 1, "key": 50, "own": 60}])
    ((key, own, rescued),) = values(ws, "key", "own", "_rescued_data")
    assert (key, own, json.loads(rescued)["key"]) == (1, 60, 50)


def test_identities_that_another_writer_took_meanwhile_are_drawn_again(ws):
    create(ws, identity("key"))
    ws.pipeline(delta_pipeline())
    write_batch(ws, [{"id": 1}, {"id": 2}])
    with paused_at(ws, "delta_prepared"):
        commit(ws / "out", metadata(column("id", "long"), identity("key", highWaterMark=10)))
    assert values(ws, "id", "key") == [(1, 11), (2, 12)] and high_water_mark(ws) == 12
    assert data_files(ws / "out") == live_files(ws / "out")


@MODES
def test_a_constraint_that_comes_after_a_batch_was_staged_still_holds(ws, merge):
    create(ws)
    ws.pipeline(delta_pipeline(**merge))
    add_batch(ws, [{"id": 1}, {"id": 7}], crash_at="batch_committed", status=KILLED)
    set_properties(ws / "out", **{"constraints.small": "id < 5"})
    ws.run(crash_at="delta_prepared", status=KILLED)
    ws.run()
    assert values(ws, "id") == [(1,)]
    assert messages(ws) == ["the CHECK constraint 'small' (id < 5) is false for this row"]


def test_a_delete_pads_a_char_where_spark_does(ws):
    inner = {"type": "struct", "fields": [{"name": "c", "type": "string", "nullable": True, "metadata": {}}]}
    create(
        ws,
        limited("a", "string", "char(3)"),
        limited("b", "string", "char(5)"),
        limited("s", inner, "struct<c:char(2)>"),
    )
    ws.pipeline(delta_pipeline("id BIGINT, a STRING, b STRING, s STRUCT<c STRING>"))
    add_batch(ws, [{"id": 1, "a": "x", "b": "x", "s": {"c": "x"}}])
    # As recorded from Spark's DELETE, but for the lambda.
    matching = ["a = b", "a IN (b)", "a = lower('X')", "a BETWEEN 'x' AND 'x'", "s.c = 'x '"]
    matching.append("exists(array('y'), a -> a = 'y')")
    for condition in [*matching, "s.c = 'x'", "a = s.c", "a IN (b, 'x')", "a IN ('x', NULL)"]:
        said = ws.weir("delta", "delete", "out", "--where", condition, "--dry-run").stdout
        assert said == ("It would delete 1 row.\n" if condition in matching else "It would delete 0 rows.\n"), condition


@pytest.mark.parametrize("partition_by", [[], ["code"]])
def test_a_delete_compares_a_char_however_it_is_padded(ws, partition_by):
    create(ws, limited("code", "string", "char(4)"), partition_by=partition_by)
    ws.pipeline(delta_pipeline("id BIGINT, code STRING"))
    add_batch(ws, [{"id": number, "code": code} for number, code in enumerate(["a", "b ", "c", "d"])])
    ws.weir("delta", "delete", "out", "--where", "code IN ('a      ', 'b')")
    ws.weir("delta", "delete", "out", "--where", "'d' = code")
    assert values(ws, "code") == [("c   ",)]


@pytest.mark.parametrize("ballast", [0, 1500], ids=["one round", "split"])
@pytest.mark.parametrize("vectors", ["false", "true"])
def test_the_changes_around_a_refused_one_reach_the_feed_as_one(ws, vectors, ballast):
    texts = column("a", "string"), column("b", "string")
    create(ws, *texts, differ="NOT a <=> b")
    features = {
        "readerFeatures": ["deletionVectors"],
        "writerFeatures": [*FEATURES, "changeDataFeed", "deletionVectors"],
    }
    commit(ws / "out", {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    set_properties(ws / "out", enableDeletionVectors=vectors, enableChangeDataFeed="true")
    merge = {"key": "id", "delete_when": "gone", "except": "gone"}
    ws.pipeline(delta_pipeline("id BIGINT, a STRING, b STRING, gone BOOLEAN", merge=merge))
    add_batch(ws, [{"id": key, "a": "x", "b": "y"} for key in range(1, 5)])
    changes = [
        (1, "p", "q"),
        (1, "r", SAME),
        (1, SAME, "r"),
        (2, "y", SAME),
        (5, "p", "q"),
        (5, SAME, "s"),
        (5, "s", SAME),
        (6, "m", "n"),
    ]
    rows = [{"id": 3, "gone": True}, {"id": 3, "a": SAME, "b": SAME}]
    rows += [{"id": key, "a": a, "b": b} for key, a, b in changes]
    add_batch(ws, rows + [{"id": -key, "a": "f" * 2000, "gone": True} for key in range(ballast)])
    assert values(ws, "id", "a", "b") == [(1, "r", "q"), (2, "x", "y"), (4, "x", "y"), (5, "p", "s"), (6, "m", "n")]
    assert refused(ws, "id") == [(1,), (2,), (3,), (5,)]
    feed = read_by_weir(ws, change_feed=True, starting_version=4)
    assert sorted((row["id"], row["_change_type"], row["a"], row["b"]) for row in feed) == [
        (1, "update_postimage", "r", "q"),
        (1, "update_preimage", "x", "y"),
        (3, "delete", "x", "y"),
        (5, "insert", "p", "s"),
        (6, "insert", "m", "n"),
    ]
    named = {
        action["path"] for version in (3, 4) for kind in ("add", "cdc") for action in actions(ws / "out", kind, version)
    }
    assert {str(file.relative_to(ws / "out")) for file in data_files(ws / "out")} == named


@MODES
def test_a_null_struct_breaks_a_not_null_inside_it(ws, merge):
    inner = struct_of(column("t", struct_of(column("n", "long", False))))
    create(ws, column("s", inner), column("l", {"type": "array", "elementType": inner, "containsNull": True}))
    kind = "STRUCT<t: STRUCT<n: BIGINT>>"
    ws.pipeline(delta_pipeline(f"id BIGINT, s {kind}, l ARRAY<{kind}>", **merge))
    add_batch(ws, [{"id": 1}, {"id": 2, "s": {"t": {}}}, {"id": 3, "s": {"t": {"n": 1}}, "l": [None]}])
    assert values(ws, "id") == [(3,)]
    assert messages(ws) == ["column 's.t.n' holds a null where the table has NOT NULL"] * 2


def test_a_drifted_value_that_a_rule_reads_rejects_its_row(ws):
    doubled = generated("twice", "long", "coalesce(a, 0) * 2")
    create(ws, column("a", "long"), column("b", "long"), column("c", "long"), doubled, small="b IS NULL OR b < 10")
    ws.pipeline(delta_pipeline(None))
    add_batch(ws, [{"id": 1, "a": 1, "b": 1, "c": 1}])
    add_batch(ws, [{"id": 2, "a": 2.5}, {"id": 3, "b": 99.5}, {"id": 4, "c": 0.5}, {"id": 5, "a": "two"}])
    assert values(ws, "id", "twice") == [(1, 2), (4, 0)] and len(ws.rejects()) == 3


@MODES
def test_inferred_records_that_lack_a_supplied_column_get_it_although_others_bring_it(ws, merge):
    state = column("state", "string", False, CURRENT_DEFAULT="'new'")
    create(ws, identity("key", takes_values=True), state, generated("twice", "long", "id * 2"))
    ws.pipeline(delta_pipeline(None, **merge))
    add_batch(ws, [{"id": 1}])
    write_batch(ws, [{"id": 2, "key": 500, "state": "old", "twice": 4}, {"id": 3}, {"id": 4, "twice": 9}])
    with paused_at(ws, "delta_prepared"):
        table = latest(ws / "out", "metaData")
        taken = table["schemaString"].replace('highWaterMark":1', 'highWaterMark":10')
        commit(ws / "out", {"metaData": table | {"schemaString": taken}})
    rows = [(1, 1, "new", 2), (2, 500, "old", 4), (3, 11, "new", 6)]
    assert values(ws, "id", "key", "state", "twice") == rows and len(ws.rejects()) == 1
    if merge:
        add_batch(ws, [{"id": 2}, {"id": 3, "state": "old"}])
        assert values(ws, "id", "key", "state", "twice") == [*rows[:2], (3, 11, "old", 6)]
