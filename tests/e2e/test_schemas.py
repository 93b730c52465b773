"""Schemas that are inferred, hinted and evolved, and the data that is rescued from them."""

import gzip
import json
import random

import pytest
from harness import KILLED
from inferring import RESCUED, inferred, inferring, values


def test_json_types(ws):
    ws.pipeline(inferring(max_files_per_trigger=1))
    first = {"id": 1, "x": 1, "ok": True, "code": "007", "user": {"name": "a"}, "tags": [], "none": None, "mixed": 1}
    second = {"x": 2.5, "big": 10**19 + 1, "user": {"age": 3}, "tags": [{"k": 1}], "mixed": {"a": 1}, "a b": 2**60}
    ws.write("in/1.json", [first])
    ws.write("in/2.json", json.dumps(second) + "\n{broken\n")
    assert inferred(ws.run()) == (
        "id BIGINT, x DOUBLE, ok BOOLEAN, code STRING, user STRUCT<name: STRING, age: BIGINT>, "
        "tags ARRAY<STRUCT<k: BIGINT>>, none VOID, mixed STRING, big DECIMAL(38,0), `a b` BIGINT"
    )
    assert [list(row)[-1] for row in ws.output()] == [RESCUED] * 2
    assert values(ws.output())[1] == second | {"user": {"name": None, "age": 3}, "mixed": '{"a": 1}'}
    assert [row["record"] for row in ws.rejects()] == ["{broken"]


def test_csv_types_change_no_value(ws):
    columns = {
        "n": ("BIGINT", "1", "-20"),
        "price": ("DOUBLE", "3", "1.5e-7"),
        "ok": ("BOOLEAN", "true", "FALSE"),
        "day": ("DATE", "2026-03-01", ""),
        "ts": ("TIMESTAMP", "2026-03-01", "2026-03-01 12:00:00"),
        "agent": ("STRING", "12", "007"),
        "id": ("STRING", "1", "12345678901234567890"),
        "product": ("STRING", "1.5", "1e5"),
        "phone": ("STRING", "1", "+4912345"),
        "part": ("STRING", "2026-03-01", "2026-3"),
        "answer": ("STRING", "true", "n"),
        "exact": ("DECIMAL(38,18)", "0.5", "9007199254740993"),
        "pi": ("STRING", "0.5", "3.14159265358979323846"),
        "gap": ("BIGINT", "1", "NA"),
        "country": ("STRING", "NO", "NA"),
        "empty": ("VOID", "", ""),
    }
    lines = [list(columns), *([cells[i] for cells in columns.values()] for i in (1, 2))]
    ws.pipeline(inferring(format="csv"))
    ws.write("in/1.csv", "".join(";".join(line) + ";;\r\n" for line in lines))
    assert inferred(ws.run()) == ", ".join(f"{name} {cells[0]}" for name, cells in columns.items())
    texts = {name: cells[2] for name, cells in columns.items() if cells[0] == "STRING" and cells[2]}
    typed = {"n": -20, "price": 1.5e-7, "ok": False, "ts": "2026-03-01T12:00:00.000Z", "exact": pytest.approx(2**53)}
    assert values(ws.output())[1] == typed | texts
    assert '"exact":9007199254740993.000000000000000000' in ws.parts()[0].read_text()


def test_csv_evolves_and_rescues_what_a_type_would_change(ws):
    ws.pipeline(inferring(format="csv"))
    ws.write("in/1.csv", "n,x,day\n1,0.5,2026-03-01\n")
    ws.run()
    path = ws.write("in/2.csv", "Day,city,N,x\n2026-03-01 12:00,Oslo,007,1e5\n,,2.5,12345678901234567890\n")
    log = ws.run().log
    assert f"new column 'city' STRING, first seen in {path}" in log
    assert "column 'n' widens from BIGINT to DOUBLE" in log
    assert values(ws.output())[1:] == [
        {"day": "2026-03-01T12:00:00.000Z", "city": "Oslo", RESCUED: {"N": "007", "x": "1e5"}},
        {"n": 2.5, RESCUED: {"x": "12345678901234567890"}},
    ]


def test_any_form_of_file_can_be_the_sample(ws):
    rows = [{"a": 1}, {"b": {"c": "å"}}, {"d": True}]
    ws.pipeline(inferring())
    ws.write("in/1.json.gz", gzip.compress(json.dumps(rows[:2], indent=2).encode()))
    ws.write("in/2.json", json.dumps(rows[2], indent=2).encode("utf-16"))
    ws.run()
    assert values(ws.output()) == rows


@pytest.mark.parametrize("top", [{}, {"trigger": "real_time", "checkpoint_interval": "200ms"}])
def test_a_file_that_is_followed_evolves(ws, top):
    ws.pipeline(inferring(top=top, on_change="follow"))
    rows = [{"id": 1}, {"id": 2}, {"id": 2.5, "city": "Oslo"}]
    path = ws.write("in/app.log", rows[:1])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    for row in rows[1:]:
        with path.open("a") as log:
            print(json.dumps(row), file=log)
    daemon.wait_until(lambda: len(ws.output()) >= 3)
    daemon.stop()
    assert values(ws.output()) == rows


def random_json(chance, depth=0):
    sort = chance.randrange(4 if depth < 3 else 2)
    if sort == 2:
        return [random_json(chance, depth + 1) for _ in range(chance.randrange(3))]
    if sort == 3:
        return {chance.choice(["a", "A", "b", "c`.", "", "é"]): random_json(chance, depth + 1) for _ in range(2)}
    return chance.choice([None, True, 1, -7, 2.5, 2**60 + 1, 10**25 + 1, 10**40 + 1, "007", 'q"\n', {}])


def is_kept(given, column, rescued):
    """Whether a value is in its column, as itself or as its text, or else was rescued."""
    if given in (None, {}) or any(same(given, kept) for kept in (column, rescued)):
        return True
    if isinstance(column, str):
        return not isinstance(given, str) and same(json.loads(column), given)
    if isinstance(given, list) and isinstance(column, list):
        return all(is_kept(one, kept, None) for one, kept in zip(given, column, strict=True))
    if isinstance(given, dict) and isinstance(column, dict):
        return all(is_kept(value, column.get(key), (rescued or {}).get(key)) for key, value in given.items())
    return False


def same(left, right):
    return left == right and isinstance(left, bool) == isinstance(right, bool)


@pytest.mark.parametrize("mode", ["add_new_columns", "rescue"])
def test_no_value_is_lost_or_changed(ws, mode):
    chance = random.Random(11)
    ws.pipeline(inferring(schema_evolution=mode, max_files_per_trigger=1, max_columns=5000))
    rows = [{f"k{n}": random_json(chance) for n in chance.sample(range(150), 60)} for _ in range(14)]
    for number, row in enumerate(rows):
        ws.write(f"in/{number}.json", [row])
        if number == 1:
            ws.run()
    ws.run()
    for row, written in zip(rows, values(ws.output()), strict=True):
        for key, value in row.items():
            assert is_kept(value, written.get(key), written.get(RESCUED, {}).get(key)), key


def test_csv_without_a_header_has_sparks_names(ws):
    ws.pipeline(inferring(format="csv", header=False))
    ws.write("in/1.csv", "1,a\n")
    ws.run()
    ws.write("in/2.csv", "2,b,true\n")
    ws.run()
    assert values(ws.output()) == [{"_c0": 1, "_c1": "a"}, {"_c0": 2, "_c1": "b", "_c2": True}]


def test_a_daemon_waits_for_data_and_then_evolves(ws):
    ws.pipeline(inferring([{"select": "*"}], max_files_per_trigger=1, settle="10ms"))
    assert "no data to infer its schema from" in ws.run(status=1).log
    assert "not known until its first data" in ws.check().log
    daemon = ws.start()
    daemon.wait_for_log("no data to infer its schema from")
    ws.write("in/0.json", "oops\n")
    daemon.wait_for_log("no good record to infer .*.*0.json line 1")
    ws.write("in/1.json", [{"id": 1, "user": {"name": "a"}, "items": [{"n": 1}]}])
    daemon.wait_until(ws.output)
    later = {"id": 2, "city": "Oslo", "user": {"name": "b", "age": 3}, "items": [{"n": 1.5, "unit": "kg"}]}
    ws.write("in/2.json", [later | {"unset": None}])
    daemon.wait_until(lambda: len(ws.output()) == 2)
    log = daemon.stop().log
    assert ws.output()[1] == later | {RESCUED: None}
    assert list(ws.output()[1]) == ["id", "user", "items", "city", RESCUED]
    assert [row["record"] for row in ws.rejects()] == ["oops"]
    for news in ("new column 'user.age' BIGINT", "new column 'items.element.unit'", "'items.element.n' widens"):
        assert log.count(news) == 1

    ws.write("in/3.json", [{"id": 3}])
    assert "schema" not in ws.run().log
    assert list(ws.output()[2]) == list(ws.output()[1])


def test_widening_trips_no_guard(ws):
    steps = [{"expect": {"known": {"check": "n IS NOT NULL", "on_fail": "fail"}}}]
    ws.pipeline(inferring(steps, {"on_error": "fail", "max_rejects": 0}, rescued_data_column=""))
    ws.write("in/1.json", [{"n": 1}])
    ws.run()
    rows = [{"n": n + 0.5} for n in range(3000)]
    ws.write("in/2.json", rows)
    ws.run()
    assert ws.output() == [{"n": 1}, *rows]
    ws.write("in/3.json", [{"n": "many"}])
    assert "column 'n' wants DOUBLE, but has \"many\"" in ws.run(status=1).log


def test_numbers_widen_only_without_loss(ws):
    ws.pipeline(inferring())
    batches = [
        {"id": 1, "serial": 1, "x": 0.5},
        {"id": 2**60 + 1, "serial": 10**19 + 1},
        {"x": 2**60 + 1},
        {"id": 1.5, "serial": 1.5},
    ]
    for number, row in enumerate(batches):
        ws.write(f"in/{number}.json", [row])
        ws.run()
    assert values(ws.output()) == [*batches[:2], {RESCUED: batches[2]}, {RESCUED: batches[3]}]


def test_rescue_keeps_the_schema_and_loses_nothing(ws):
    ws.pipeline(inferring(schema_evolution="rescue"))
    ws.write("in/1.json", [{"id": 1, "user": {"age": 3}, "xs": [1]}])
    ws.run()
    record = '{"id": 1.50, "ID": 2, "user": {"age": 4, "pet": {"a": [1, "b c"]}}, "xs": [1, "two"], "new": NaN}\n'
    path = ws.write("in/2.json", record)
    assert ws.run().log.count("does not fit the schema") == 1
    rescued = f'{{"id":1.50,"ID":2,"user":{{"pet":{{"a":[1,"b c"]}}}},"xs":[1,"two"],"new":NaN,"_file_path":"{path}"}}'
    assert ws.output()[1] == {"id": None, "user": {"age": 4}, "xs": [1, None], RESCUED: rescued}


def test_another_letter_case_is_one_column_and_is_rescued(ws):
    ws.pipeline(inferring())
    ws.write("in/1.json", [{"Name": "a"}, {"name": "b"}, {"NAME": "c", "": 1, RESCUED: "x"}])
    assert inferred(ws.run()) == "Name STRING"
    assert values(ws.output()) == [
        {"Name": "a"},
        {RESCUED: {"name": "b"}},
        {RESCUED: {"NAME": "c", "": 1, RESCUED: "x"}},
    ]


def test_none_passes_over_new_columns(ws):
    ws.pipeline(inferring(schema_evolution="none"))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.write("in/2.json", [{"id": 2, "new": 1}, {"id": 2.5}])
    ws.run()
    assert values(ws.output()) == [{"id": 1}, {"id": 2}, {RESCUED: {"id": 2.5}}]


@pytest.mark.parametrize(("option", "before"), [("schema_hints", {}), ("schema", {"schema": "id INT"})])
def test_fail_on_new_columns_stops_until_the_column_is_declared(ws, option, before):
    ws.pipeline(inferring(schema_evolution="fail_on_new_columns", **before))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    path = ws.write("in/2.json", [{"id": 2}, {"id": 3, "city": "Oslo"}])
    log = ws.run(status=1).log
    assert f"{path} has the new column 'city' (STRING)" in log and f"add it to `{option}`" in log
    ws.pipeline(inferring(schema_evolution="fail_on_new_columns", **{option: "id INT, city STRING"}))
    ws.run()
    assert values(ws.output()) == [{"id": 1}, {"id": 2}, {"id": 3, "city": "Oslo"}]


def test_a_declared_schema_can_rescue(ws):
    ws.pipeline(inferring(format="csv", schema="id INT, amount DOUBLE", rescued_data_column="rest"))
    path = ws.write("in/1.csv", 'id,amount,note\n007,"12,50",\n2,1e5,hi\n3\n')
    ws.run()
    assert ws.output() == [
        {"id": 7, "amount": None, "rest": f'{{"amount":"12,50","_file_path":"{path}"}}'},
        {"id": 2, "amount": 100000.0, "rest": f'{{"note":"hi","_file_path":"{path}"}}'},
    ]
    assert [row["record"] for row in ws.rejects()] == ["3"]


def test_hints_set_types_add_columns_and_never_widen(ws):
    hints = "absent DATE, ts TIMESTAMP, user.id STRING, xs.element.n INT, m MAP<STRING, STRING>, m.value BIGINT"
    ws.pipeline(inferring(schema_hints=hints))
    ws.write("in/1.json", [{"ts": 60, "user": {"id": 7, "age": 3}, "xs": [{"n": 1}], "m": {"a": 1}}])
    assert inferred(ws.run()) == (
        "ts TIMESTAMP, user STRUCT<id: STRING, age: BIGINT>, xs ARRAY<STRUCT<n: INT>>, m MAP<STRING, BIGINT>, "
        "absent DATE"
    )
    ws.write("in/2.json", [{"xs": [{"n": 1.5}], "m": {"b": 2}}])
    ws.run()
    assert values(ws.output()) == [
        {"ts": "1970-01-01T00:01:00.000Z", "user": {"id": "7", "age": 3}, "xs": [{"n": 1}], "m": {"a": 1}},
        {"xs": [{"n": None}], "m": {"b": 2}, RESCUED: {"xs": [{"n": 1.5}]}},
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"schema": "a INT", "schema_hints": "b INT"}, "schema_hints is for a schema that is inferred"),
        ({"schema": "a INT", "schema_evolution": "add_new_columns"}, "a declared schema cannot grow"),
        ({"schema": "a INT", "rescued_data_column": "A"}, "already has a column 'A'"),
        ({"schema_hints": "a"}, "a hint is a column and its type"),
        ({"schema_hints": "a ARRAY<INT>, a.b INT"}, "'a' is an ARRAY, so `.element` must follow it"),
        ({"schema_hints": "a.b INT", "format": "csv"}, "CSV cannot hold column 'a'"),
        ({"schema_evolution": "rescue", "rescued_data_column": ""}, "needs a column to rescue into"),
    ],
)
def test_bad_options(ws, source, message):
    ws.pipeline(inferring(**source))
    assert message in ws.check(status=78).log


def test_a_schema_that_the_steps_cannot_use_is_not_kept(ws):
    ws.pipeline(inferring([{"select": "id, city"}]))
    ws.write("in/1.json", [{"id": 1}])
    log = ws.run(status=78).log
    assert "schema_hints can add a column" in log and "'city'" in log
    ws.write("in/2.json", [{"id": 2.5, "city": "Oslo"}])
    assert inferred(ws.run()) == "id DOUBLE, city STRING"


def test_state_that_a_new_schema_would_spoil_is_not_touched(ws):
    steps = [{"deduplicate": {}}]
    ws.pipeline(inferring(steps))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.write("in/2.json", [{"id": 1}, {"id": 2, "new": 1}])
    assert "after the schema of 'events' changed" in ws.run(status=78).log
    ws.pipeline(inferring(steps, schema_evolution="rescue"))
    ws.run()
    assert values(ws.output()) == [{"id": 1}, {"id": 2, RESCUED: {"new": 1}}]


def aggregating(compute, **source):
    spec = inferring([{"aggregate": {"by": "key", "compute": compute}}], **source)
    return spec | {"sinks": {"out": {"type": "console", "from": "result", "format": "json", "mode": "complete"}}}


def test_open_groups_follow_a_column_that_widens(ws):
    names = ["sum", "avg", "min", "max", "first", "last", "count"]
    ws.pipeline(aggregating([f"{name}(x) AS {name}_x" for name in names]))
    ws.write("in/1.json", [{"key": key, "x": x} for key in "ab" for x in (-3, 7)] + [{"key": "c"}])
    ws.run()
    ws.write("in/2.json", [{"key": "a", "x": 0.5}])
    ws.run()
    ws.write("in/3.json", [{"key": "c", "x": None}])
    assert sorted(list(row.values()) for row in ws.run().rows) == [
        ["a", 4.5, 1.5, -3, 7, -3, 0.5, 3],
        ["b", 4, 2, -3, 7, -3, 7, 2],
        ["c", None, None, None, None, None, None, 0],
    ]


def test_an_aggregate_that_cannot_follow_stops_the_pipeline(ws):
    ws.pipeline(aggregating("collect_list(x) AS xs"))
    ws.write("in/1.json", [{"key": "a", "x": 1}])
    ws.run()
    ws.write("in/2.json", [{"key": "a", "x": 0.5}, {"key": "a", "x": 2}])
    assert "has stored collect_list(x) of another type" in ws.run(status=78).log
    ws.pipeline(aggregating("collect_list(x) AS xs", schema_hints="x BIGINT"))
    assert ws.run().rows == [{"key": "a", "xs": [1, 2]}]


def test_a_folder_fills_a_column_that_the_files_have_too(ws):
    ws.pipeline(inferring(partition_columns="site STRING"))
    ws.write("in/site=a/1.json", [{"id": 1}])
    ws.run()
    ws.write("in/site=b/2.json", [{"id": 2, "site": "b"}])
    ws.run()
    assert values(ws.output()) == [{"id": 1, "site": "a"}, {"id": 2, "site": "b"}]


def test_a_reset_forgets_the_schema(ws):
    ws.pipeline(inferring())
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.write("in/1.json", [{"id": "a"}])
    ws.weir("reset", "--state-dir", "state", "--source", "events", "--yes", "pipeline.yaml")
    ws.weir("inspect", "--state-dir", "state", "pipeline.yaml")
    assert inferred(ws.run()) == "id STRING"


def test_a_source_can_be_moved_before_it_has_a_schema(ws):
    ws.pipeline(inferring())
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    for when, status, schema in [("latest", 1, ""), ("earliest", 0, "id BIGINT")]:
        ws.weir("reset", "--state-dir", "state", "--source", "events", "--to", when, "--yes", "pipeline.yaml")
        assert inferred(ws.run(status=status)) == schema


def test_a_source_that_leads_to_no_sink_is_not_waited_for(ws):
    spec = inferring()
    spec["sources"]["spare"] = {"type": "files", "path": "spare", "format": "json"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    assert values(ws.output()) == [{"id": 1}]


def test_a_watermark_needs_a_hint_in_json(ws):
    steps = [{"aggregate": {"by": "window(ts, '1 minute')", "compute": "count(*) AS n"}}, {"select": "n"}]
    watermark = {"column": "ts", "delay": "1 second"}
    ws.pipeline(inferring(steps, watermark=watermark))
    ws.write("in/1.json", [{"ts": "2026-03-01T12:00:00Z"}])
    assert "schema_hints" in ws.run(status=78).log
    ws.pipeline(inferring(steps, watermark=watermark, schema_hints="ts TIMESTAMP"))
    ws.run()
    ws.write("in/2.json", [{"ts": "2026-03-01T12:00:01Z", "new": 1}, {"ts": "2026-03-01T13:00:00Z"}])
    ws.run()
    assert ws.output() == [{"n": 2}]


def test_columns_are_bounded(ws):
    rows = [{"id": n, "by_user": {f"u{n}": n}} for n in range(1500)]
    ws.pipeline(inferring())
    ws.write("in/1.json", rows)
    log = ws.run(status=1).log
    assert "more columns than max_columns (1000)" in log and "schema_hints: by_user MAP<STRING, STRING>" in log
    ws.pipeline(inferring(schema_hints="by_user MAP<STRING, INT>"))
    ws.run()
    assert values(ws.output()) == rows


def test_the_thread_count_changes_nothing(new_workspace):
    chance = random.Random(5)
    keys = [f"{letter}{n}" for letter in "kK" for n in range(40)]
    rows = [{"id": n, "pad": "x" * 400} for n in range(4000)]
    for row in chance.sample(rows, 120):
        row[chance.choice(keys)] = chance.choice([1, 2.5, "a", {"b": 1}, {"c": 2}, 2**60])
    outputs = []
    for threads in ("1", "4"):
        ws = new_workspace()
        ws.pipeline(inferring())
        for number, part in enumerate([rows[:1500], rows[1500:]]):
            ws.write(f"in/{number}.json", part)
            ws.run("--threads", threads)
        outputs.append([list(row.items()) for row in values(ws.output())])
    assert outputs[0] == outputs[1]
    first_spellings = {}
    for key in (key for row in rows for key in row):
        first_spellings.setdefault(key.lower(), key)
    assert list(ws.output()[-1]) == [*first_spellings.values(), RESCUED]


@pytest.mark.parametrize("point", ["batch_staged", "batch_committed", "batch_published"])
def test_a_crash_while_inferring_loses_and_repeats_nothing(ws, point):
    ws.pipeline(inferring())
    rows = [{"id": 1}, {"id": 2}, {"id": 2.5, "city": "Oslo"}, {"id": 3}]
    for number, part in enumerate([rows[:1], rows[1:3]]):
        ws.write(f"in/{number}.json", part)
        ws.run(crash_at=point, status=KILLED)
        ws.run()
    ws.write("in/last.json", rows[3:])
    ws.run()
    assert values(ws.output()) == rows
    assert list(ws.output()[-1]) == ["id", "city", RESCUED]


def test_a_table_is_inferred_too(ws):
    spec = inferring([{"join": {"with": "cities", "using": "id"}}])
    ws.pipeline(spec | {"tables": {"cities": {"type": "files", "path": "cities.csv", "format": "csv"}}})
    ws.write("cities.csv", "id,city\n1,Oslo\n")
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    ws.write("cities.csv", "id,city,zip\n1,Oslo,0150\n")
    ws.write("in/2.json", [{"id": 1}])
    ws.run()
    assert values(ws.output()) == [{"id": 1, "city": "Oslo"}, {"id": 1, "city": "Oslo", "zip": "0150"}]


def test_kafka_json_is_inferred_and_evolves(ws, mock):
    topic = mock.topic(partitions=2)
    ws.pipeline(mock.pipeline(topic, source={"schema": None, "max_offsets_per_trigger": 2}))
    daemon = ws.start()
    daemon.wait_for_log("no data to infer its schema from")
    mock.send(topic, [None, "oops"], 1)
    daemon.wait_for_log("no good record")
    mock.send(topic, [{"id": 1}])
    daemon.wait_until(ws.output)
    mock.send(topic, [{"id": 2}, {"id": 3}, {"id": 3.5, "user": {"a": 1}}, {"id": "x"}])
    daemon.wait_until(lambda: len(ws.output()) >= 5)
    assert f"new column 'user' STRUCT<a: BIGINT>, first seen in topic {topic}" in daemon.stop().log
    ws.run()
    assert values(ws.output()[:4]) == [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 3.5, "user": {"a": 1}}]
    assert ws.output()[4:] == [{"id": None, "user": None, RESCUED: '{"id":"x"}'}]
    assert [row["record"] for row in ws.rejects()] == ["oops"]


@pytest.mark.parametrize(
    ("form", "schema", "text", "message"),
    [
        ("csv", "id INT, city STRING", "id,town\n1,Oslo\n", "0.csv lacks 'city'"),
        ("json", "id INT, u STRUCT<city: STRING>", '{"id":1,"u":{"City":"Oslo"}}', "key 'City', which is not read"),
    ],
)
def test_nulls_that_are_seldom_meant_are_mentioned_once(ws, form, schema, text, message):
    ws.pipeline(inferring(format=form, schema=schema, max_files_per_trigger=2))
    for number in range(3):
        ws.write(f"in/{number}.{form}", text)
    log = ws.run().log
    assert message in log and log.count(message.removeprefix("0.csv")) == 1
    assert [row["id"] for row in ws.output()] == [1] * 3
