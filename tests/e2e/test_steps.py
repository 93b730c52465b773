"""The stateless steps and tables, beyond the cases recorded from Spark: limits, messages and changes over time."""

import pytest
from harness import copy_pipeline

SCHEMA = "id INT, key STRING, xs ARRAY<INT>, ts TIMESTAMP"
TABLE = {"type": "files", "path": "names", "format": "json", "schema": "key STRING, name STRING"}
LOOKUP = [{"join": {"with": "names", "using": ["key"], "type": "left"}}, {"select": ["id", "name"]}]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"fliter": "id > 0"}], "unknown step 'fliter'; did you mean 'filter'?"),
        ([{"filter": "id > 0", "select": ["id"]}], "'select' stands beside step 'filter'"),
        ([{"filter": "id > 0 && id < 5"}], "SQL writes AND"),
        ([{"filter": "col('id') > 0"}], "name the column itself"),
        ([{"deduplicate": ["id"]}], "such as `by: ...`"),
        ([{"select": ["explode(key)"]}], "takes an ARRAY or a MAP, not string"),
        ([{"select": ["id", "key AS ID"]}], "two columns named 'ID'"),
        ([{"select": ["id.*"]}], "only a struct expands with .*"),
        ([{"set": {"day": "2026-01-01"}}], "YAML removes these quotes"),
        ([{"union": ["names"]}], "cannot mix a stream and a table"),
        ([{"drop": ["key"]}, {"union": ["events"]}], "'events' has column 'key' and this stream does not"),
        ([{"union": ["result"]}], "would read its own rows"),
        ([{"watermark": {"column": "id", "delay": "1s"}}], "needs a TIMESTAMP column, and 'id' is int"),
        ([{"watermark": {"column": "ts", "delay": "1s"}}] * 2, "already have a watermark"),
        ([{"join": {"with": "nams", "using": ["key"]}}], "did you mean 'names'?"),
        ([{"join": {"with": "names"}}], "needs `using`"),
        ([{"join": {"with": "names", "using": ["key"], "type": "full"}}], "which rows of table 'names' never match"),
        ([{"join": {"with": "events", "type": "cross"}}], "at least one equality"),
        ([{"join": {"with": "events", "using": ["id"], "type": "anti"}}], "cannot have a stream on the right"),
    ],
)
def test_refusals(ws, steps, message):
    ws.pipeline(copy_pipeline(SCHEMA, steps, tables={"names": TABLE}))
    assert message in ws.check(status=78).log


def test_errors_in_several_steps_and_entries_come_in_one_pass(ws):
    ws.pipeline(copy_pipeline(SCHEMA, [{"filter": "ky = 1"}, {"select": ["idd", "1 +", "uper(key)"]}, {"srot": "id"}]))
    assert ws.check(status=78).log.count("pipeline.yaml:") == 5


def test_the_quotes_of_a_set_value(ws):
    text = """
        sources: {events: {type: files, path: in, format: json, schema: paid INT}}
        streams: {result: {from: events, steps: [set: {status: VALUE}]}}
        sinks: {out: {type: console, from: result, format: json}}
    """
    ws.write("in/1.json", [{"paid": 1}])
    ws.pipeline(text.replace("VALUE", "'paid'"))
    assert "write \"'paid'\" for that text" in ws.check(status=78).log
    ws.pipeline(text.replace("VALUE", "\"'paid'\""))
    assert ws.run().rows == [{"paid": 1, "status": "paid"}]


def test_dropping_a_missing_column_is_a_warning(ws):
    ws.pipeline(copy_pipeline(SCHEMA, [{"drop": ["kye"]}]))
    assert "no column 'kye' to drop; did you mean 'key'?" in ws.check().log


def test_writing_into_a_source_is_a_warning(ws):
    ws.pipeline(copy_pipeline(sink={"path": "in"}))
    assert "sink 'out' writes where source 'events' reads" in ws.check().log


def test_a_column_that_nothing_reads_cannot_reject_a_row(ws):
    ws.pipeline(copy_pipeline(SCHEMA, [{"set": {"x": "1 / (id - 1)"}}, {"select": ["id"]}]))
    ws.write("in/1.json", [{"id": 1, "ts": "never"}])
    ws.run()
    assert (ws.output(), ws.rejects()) == ([{"id": 1}], [])


def test_a_daemon_sees_each_version_of_a_table(ws):
    ws.pipeline(copy_pipeline(SCHEMA, LOOKUP, tables={"names": TABLE}))
    ws.write("names/1.json", [{"key": "a", "name": "old"}])
    ws.write("in/1.json", [{"id": 1, "key": "a"}])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    ws.write("names/1.json", [{"key": "a", "name": "new"}])
    ws.write("in/2.json", [{"id": 2, "key": "a"}])
    daemon.wait_until(lambda: len(ws.output()) == 2)
    daemon.stop()
    assert ws.output() == [{"id": 1, "name": "old"}, {"id": 2, "name": "new"}]


def test_tables_can_be_filtered_and_joined_with_each_other(ws):
    countries = TABLE | {"path": "countries", "schema": "name STRING, country STRING"}
    steps = [{"join": {"with": "known", "using": ["key"]}}, {"select": ["id", "country"]}]
    spec = copy_pipeline(SCHEMA, steps, tables={"names": TABLE, "countries": countries})
    spec["streams"]["known"] = {
        "from": "names",
        "steps": [{"filter": "key <> 'b'"}, {"join": {"with": "countries", "using": ["name"]}}],
    }
    ws.pipeline(spec)
    ws.write("names/1.json", [{"key": "a", "name": "Ada"}, {"key": "b", "name": "Ada"}])
    ws.write("countries/1.json", [{"name": "Ada", "country": "UK"}])
    ws.write("in/1.json", [{"id": 1, "key": "a"}, {"id": 2, "key": "b"}])
    daemon = ws.start()
    daemon.wait_until(ws.output)
    ws.write("countries/1.json", [{"name": "Ada", "country": "FR"}])
    ws.write("in/2.json", [{"id": 3, "key": "a"}])
    daemon.wait_until(lambda: len(ws.output()) == 2)
    daemon.stop()
    assert ws.output() == [{"id": 1, "country": "UK"}, {"id": 3, "country": "FR"}]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_row_that_becomes_many_keeps_its_order(ws, threads):
    steps = [{"select": ["key", "explode(xs) AS x"]}, {"join": {"with": "names", "using": ["key"]}}, {"drop": ["key"]}]
    ws.pipeline(copy_pipeline(SCHEMA, steps, tables={"names": TABLE}))
    ws.write("names/1.json", [{"key": "a", "name": name} for name in "pqr"])
    for number in range(2):
        ws.write(f"in/{number}.json", [{"key": "a", "xs": list(range(30_000 * number, 30_000 * (number + 1)))}])
    ws.run("--threads", threads)
    assert ws.output() == [{"x": x, "name": name} for x in range(60_000) for name in "pqr"]


def test_a_large_sort_stays_in_order(ws):
    steps = [{"aggregate": {"by": ["id"], "compute": ["count(*) AS n"]}}, {"sort": ["id DESC"]}]
    spec = copy_pipeline("id INT", steps)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": "complete"}
    ws.pipeline(spec)
    ws.write("in/1.json", [{"id": id} for id in range(70_000)])
    assert [row["id"] for row in ws.run().rows] == list(reversed(range(70_000)))


def test_an_interval_trigger_starts_batches_on_its_grid(ws):
    spec = copy_pipeline("id INT", [{"select": ["unix_millis(current_timestamp()) div 300 AS tick"]}], trigger="300ms")
    spec["sources"]["events"]["max_files_per_trigger"] = 1
    ws.pipeline(spec)
    for number in range(4):
        ws.write(f"in/{number}.json", [{"id": number}])
    daemon = ws.start()
    daemon.wait_until(lambda: len(ws.output()) == 4)
    daemon.stop()
    assert len({row["tick"] for row in ws.output()}) == 4


def test_a_random_operand_is_drawn_once(ws):
    checks = {
        "never": "rand() BETWEEN 0.6 AND 0.4",
        "always": "rand() BETWEEN id - id AND 1",
        "unknown": "rand() BETWEEN 0 AND NULL",
    }
    ws.pipeline(copy_pipeline(steps=[{"set": checks}]))
    ws.write("in/1.json", [{"id": value} for value in range(500)])
    ws.run()
    assert ws.output() == [{"id": value, "never": False, "always": True, "unknown": None} for value in range(500)]


def test_each_entry_of_a_set_sees_those_before_it_and_none_after(ws):
    entries = {"a": "id + 1", "b": "n", "n": "id * 10", "c": "n + a", "A": "7", "d": "to_json(struct(*))", "id": "0"}
    ws.pipeline(copy_pipeline("id INT, n INT", [{"set": entries}]))
    ws.write("in/1.json", [{"id": 1, "n": 5}])
    ws.run()
    before = {"id": 1, "n": 10, "A": 7, "b": 5, "c": 12}
    assert ws.output() == [before | {"id": 0, "d": '{"id":1,"n":10,"A":7,"b":5,"c":12}'}]
