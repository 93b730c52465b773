"""Avro and Parquet, whose files state their types, under the rules of inference, hints, evolution and rescue."""

import json
import re
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import yaml
from avro_samples import array, container, logical, record
from harness import copy_pipeline
from parquet_samples import as_bytes

AVRO_TYPES = {
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.binary(): "bytes",
    pa.date32(): logical("int", "date"),
    pa.timestamp("us", "UTC"): logical("long", "timestamp-micros"),
}
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
LARGE = 2**53 + 1


def avro_type(kind, name):
    if pa.types.is_null(kind):
        return "null"
    if pa.types.is_struct(kind):
        return ["null", record(name, **{field.name: avro_type(field.type, f"{name}_{field.name}") for field in kind})]
    if pa.types.is_list(kind):
        return ["null", array(avro_type(kind.value_type, name))]
    if pa.types.is_decimal(kind):
        return ["null", logical("bytes", "decimal", precision=kind.precision, scale=kind.scale)]
    return ["null", AVRO_TYPES[kind]]


class Source:
    def __init__(self, ws, format_name):
        self.ws, self.format, self.count = ws, format_name, 0

    def configure(self, steps=(), sink=None, **options):
        spec = copy_pipeline(None, steps, {"format": self.format} | options, sink)
        if "schema" not in options:
            del spec["sources"]["events"]["schema"]
        self.ws.pipeline(spec)

    def add(self, **columns):
        table = pa.table(columns)
        if self.format == "parquet":
            data = as_bytes(table)
        else:
            data = container(avro_type(pa.struct(table.schema), "Row")[1], table.to_pylist())
        self.count += 1
        self.ws.write(f"in/{self.count}", data)

    def rejected(self):
        return [(json.loads(row["record"]), row["message"]) for row in self.ws.rejects()]


@pytest.fixture(params=["avro", "parquet"])
def source(request, ws):
    return Source(ws, request.param)


def rescued(row):
    found = json.loads(row["rest"] or "{}")
    found.pop("_file_path", None)
    return found


@pytest.mark.parametrize("restarts", [False, True])
def test_columns_widen_and_take_their_first_type(ws, source, restarts):
    widenings = {
        "n": ([5], [2.5], "double"),
        "back": ([2.5], [5], "double"),
        "small": (pa.array([1], pa.int32()), [2**40], "bigint"),
        "single": (pa.array([0.5], pa.float32()), [0.1], "double"),
        "cents": ([Decimal("1.5")], [Decimal("10.25")], "decimal(4,2)"),
        "mixed": (pa.array([1], pa.int32()), [Decimal("0.25")], "decimal(12,2)"),
        "day": ([date(2026, 3, 1)], [NOON], "timestamp"),
        "late": ([None], [9], "bigint"),
        "items": ([[]], [[1]], "array<bigint>"),
        "who": ([{"a": None}], [{"a": {"b": 1}, "c": "x"}], "struct<a:struct<b:bigint>,c:string>"),
    }
    source.configure([{"select": f"*, typeof(struct({', '.join(widenings)})) AS types"}])
    source.add(**{name: first for name, (first, _, _) in widenings.items()})
    if restarts:
        ws.run()
    source.add(**{name: second for name, (_, second, _) in widenings.items()})
    ws.run()
    first, second = ws.output()
    assert second.pop("types") == f"struct<{','.join(f'{name}:{types[2]}' for name, types in widenings.items())}>"
    assert [first[name] for name in ("n", "back", "small", "single", "cents", "mixed")] == [5, 2.5, 1, 0.5, 1.5, 1]
    assert first["day"] == ("2026-03-01" if restarts else "2026-03-01T00:00:00.000Z")
    assert list(second.values())[:-1] == [2.5, 5, 2**40, 0.1, 10.25, 0.25, "2026-03-01T12:00:00.000Z", 9, [1]]
    assert (second["who"], ws.rejects()) == ({"a": {"b": 1}, "c": "x"}, [])


def test_a_value_that_its_column_would_change_costs_its_row_and_is_kept_whole(ws, source):
    source.configure([{"drop": "unused"}])
    source.add(n=[0.5], cents=[Decimal("1.25")], unused=[0])
    source.add(n=[1, LARGE], cents=[2.5, 2.5], unused=[1, 2])
    source.add(n=[Decimal("0.1"), Decimal("1234567890123456.78")], unused=["a", "b"])
    source.add(n=["7", None, None], cents=[1.0, 0.125, 0.75], unused=[5, 6, 7])
    ws.run()
    assert [list(row.values()) for row in ws.output()] == [[0.5, 1.25], [1, 2.5], [0.1, None], [None, 0.75]]
    assert [(row["unused"], message.split(";")[0]) for row, message in source.rejected()] == [
        (2, f"column 'n' wants DOUBLE, but has {LARGE}"),
        ("b", "column 'n' wants DOUBLE, but has 1234567890123456.78"),
        (5, "column 'n' wants DOUBLE, but has \"7\""),
        (6, "column 'cents' wants DECIMAL(3,2), but has 0.125"),
    ]


def test_a_declared_or_hinted_type_takes_every_value_that_it_holds(ws, source):
    source.add(n=[5])
    source.add(n=[2.0, None, 2.5])
    source.add(n=[Decimal("3.00")])
    for option, kind, values in [
        ("schema", "BIGINT", [5, 2, None, 3]),
        ("schema_hints", "INT", [5, 2, None, 3]),
        ("schema", "DOUBLE", [5, 2, None, 2.5, 3]),
        ("schema_hints", "DECIMAL(5,1)", [5, 2, None, 2.5, 3]),
        ("schema", "STRING", ["5", "2.0", None, "2.5", "3.00"]),
    ]:
        source.configure(**{option: f"n {kind}"})
        rows = ws.weir("preview", "--format", "json", "pipeline.yaml").rows
        assert [row["n"] for row in rows] == values, kind


def test_rescues_values_and_columns(ws, source):
    source.configure(schema_evolution="rescue", rescued_data_column="rest", schema_hints="absent DATE")
    source.add(n=[1], who=[{"age": 30, "name": "Ann"}], tags=[[1]])
    ws.run()
    source.add(
        n=[2.0, 2.5], who=[{"age": "old", "name": "Bo", "pet": "cat"}, None], tags=[[2.0], [3.0, 3.5]], new=[7, None]
    )
    ws.run()
    assert [(row["n"], row["who"], row["tags"], row["absent"], rescued(row)) for row in ws.output()] == [
        (1, {"age": 30, "name": "Ann"}, [1], None, {}),
        (2, {"age": None, "name": "Bo"}, [2], None, {"who": {"age": "old", "pet": "cat"}, "new": 7}),
        (None, None, [3, None], None, {"n": 2.5, "tags": [3, 3.5]}),
    ]


def test_what_an_earlier_pipeline_rescued_stays(ws, source):
    source.configure(schema="n INT", rescued_data_column="rest")
    source.add(n=[1.0, 1.5], rest=['{"a":1}'] * 2)
    ws.run()
    assert [rescued(row) for row in ws.output()] == [{"a": 1}, {"a": 1, "n": 1.5}]


def test_a_new_column_can_stop_the_pipeline_or_be_skipped(ws, source):
    source.configure(schema_evolution="fail_on_new_columns")
    source.add(n=[1])
    ws.run()
    source.add(n=[2], new=["x"])
    assert "in/2 has the new column 'new' (STRING)" in ws.run(status=None).log
    source.configure(schema_evolution="none")
    ws.run()
    assert (ws.output(), ws.rejects()) == ([{"n": 1}, {"n": 2}], [])


def test_a_schema_that_matches_no_field_gives_no_rows(ws, source):
    source.configure(schema="id BIGINT, name STRING")
    source.add(order_id=[1])
    source.add(ID=[2])
    ws.run()
    assert ws.output() == [{"id": 2, "name": None}]
    assert ["none of the columns of `schema`, but 'order_id'" in row["message"] for row in ws.rejects()] == [True]


def test_names_that_differ_in_letter_case_keep_their_own_values(ws, source):
    source.configure(rescued_data_column="rest")
    source.add(k=[1, 2], K=[10, None], _metadata=["a", "b"])
    ws.run()
    assert [(row["k"], row["__metadata"], rescued(row)) for row in ws.output()] == [(1, "a", {"K": 10}), (2, "b", {})]


def test_a_step_never_gets_the_value_of_a_twin(ws, source):
    source.configure([{"select": "K"}])
    source.add(k=[1], K=[None])
    source.add(K=[2])
    ws.run()
    assert ws.output() == [{"K": 2}]
    assert ["spell it so in schema_hints" in message for _, message in source.rejected()] == [True]


def test_numbers_join_text_unless_it_is_put_in_order(ws, source):
    source.configure([{"select": "plain, greatest(ranked, '') AS ranked"}])
    source.add(plain=["a"], ranked=["b"])
    source.add(plain=[9, 10], ranked=[None, 10])
    ws.run()
    assert ws.output() == [{"plain": "a", "ranked": "b"}, {"plain": "9", "ranked": ""}]
    assert [row for row, _ in source.rejected()] == [{"plain": 10, "ranked": 10}]


def test_a_struct_is_no_union_for_its_names_alone(ws, source):
    source.configure()
    source.add(team=[{"member1": "Ann", "member2": "Bo"}])
    ws.run()
    assert ws.output() == [{"team": {"member1": "Ann", "member2": "Bo"}}]


def test_columns_past_the_limit_of_json_need_no_option(ws, source):
    source.configure([{"select": "c1200"}])
    source.add(**{f"c{number}": [number] for number in range(1201)})
    ws.run()
    assert ws.output() == [{"c1200": 1200}]


def test_a_double_of_pandas_without_values_has_no_type(ws):
    source = Source(ws, "parquet")
    source.configure()
    nothing = pa.array([None], pa.float64())
    for number, columns in enumerate([{"id": [LARGE], "note": nothing}, {"id": nothing, "note": ["hi"]}]):
        ws.write(f"in/{number}", as_bytes(pa.table(columns, metadata={"pandas": "{}"})))
        ws.run()
    assert ws.output() == [{"id": LARGE, "note": None}, {"id": None, "note": "hi"}]


def test_parquets_nanoseconds_can_be_kept(ws):
    source = Source(ws, "parquet")
    source.configure(schema_hints="ts BIGINT")
    source.add(ts=pa.array([1772366400250001999], pa.timestamp("ns")))
    ws.run()
    assert ws.output() == [{"ts": 1772366400250001999}]


@pytest.mark.parametrize("rest", ["", "rest"])
def test_a_time_with_two_meanings_is_rejected_and_its_advice_is_right(ws, source, rest):
    times = {
        "compact": (20260301120000, "TIMESTAMP"),
        "micros": (1772366400 * 10**6, "TIMESTAMP"),
        "nanos": (1772366400 * 10**9, "TIMESTAMP"),
        "real": (1772366400000.0, "TIMESTAMP"),
        "text": ("2026-03-01 06:00:00 CST", "TIMESTAMP"),
        "day": (20260301, "DATE"),
        "real_day": (20260301.0, "DATE"),
        "days": (20513, "DATE"),
    }
    # Spark takes a plain number of Avro as milliseconds.
    plain, other = (1772366400000, 1772366400) if source.format == "avro" else (1772366400, 1772366400000)
    times["other"] = (other, "TIMESTAMP")
    schema = ", ".join(f"{name} {kind}" for name, (_, kind) in times.items()) + ", plain TIMESTAMP"
    for name, (value, _) in times.items():
        source.add(**{name: [value]})
    source.add(plain=[plain])
    source.configure(schema=schema, rescued_data_column=rest)
    ws.run()
    noon = "2026-03-01T12:00:00.000Z"
    assert [row["plain"] for row in ws.output()] == [noon]
    advised = {}
    for _, message in source.rejected():
        option, mapping = re.search(r"set (\w+) to (\{.*?\})", message).groups()
        advised.setdefault(option, {}).update(yaml.safe_load(mapping))
    shutil.rmtree(ws / "state")
    source.configure(schema=schema, sink={"path": "again"}, **advised)
    ws.run()
    found = {name: value for row in ws.output("again") for name, value in row.items() if value}
    assert found == {name: noon[:10] if kind == "DATE" else noon for name, (_, kind) in times.items()} | {"plain": noon}


def test_an_inferred_column_takes_no_value_as_what_it_is_stored_in(source):
    source.configure(rescued_data_column="rest")
    source.add(day=[1], at=[2], price=[b"x"])
    source.ws.run()
    source.add(day=[date(2026, 3, 1)], at=[NOON], price=[Decimal("1.50")])
    source.ws.run()
    row = source.ws.output()[1]
    assert (row["day"], row["at"], row["price"]) == (None, None, None)
    assert rescued(row) == {"day": "2026-03-01", "at": "2026-03-01T12:00:00.000Z", "price": 1.5}


def test_an_inferred_time_takes_no_bare_number(source):
    source.configure(rescued_data_column="rest")
    source.add(at=[NOON])
    source.ws.run()
    source.add(at=[0])
    source.ws.run()
    assert [(row["at"], rescued(row)) for row in source.ws.output()[1:]] == [(None, {"at": 0})]


def test_change_events_without_their_envelope_are_named(source):
    source.add(after=[{"id": 1}], source=[{"lsn": 1}], op=["c"])
    for options in ({"schema": "id BIGINT"}, {}):
        shutil.rmtree(source.ws / "state", ignore_errors=True)
        source.configure(sink={"path": f"out{len(options)}"}, **options)
        assert "set `envelope: debezium`" in source.ws.run().log
