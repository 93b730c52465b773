"""The columns that a file's path gives: `_metadata`, and `key=value` folders."""

import os

import pytest
from harness import copy_pipeline, unordered


def test_metadata_is_there_only_when_it_is_named(ws):
    ws.pipeline(copy_pipeline(steps=[{"select": ["*", "_metadata AS file"]}]))
    os.utime(ws.write("in/x y+é#[1]&,;@(~)%.json", [{"id": 1}, {"id": 2}]), ns=(0, 1_772_366_400_123_456_789))
    ws.run()
    name = "x%20y+é%23%5B1%5D&,;@(~)%25.json"
    file = {
        "file_path": f"file:{ws / 'in'}/{name}",
        "file_name": name,
        "file_size": 20,
        "file_block_start": 0,
        "file_block_length": 20,
        "file_modification_time": "2026-03-01T12:00:00.123Z",
    }
    assert ws.output() == [{"id": 1, "file": file}, {"id": 2, "file": file}]


def test_every_row_of_a_large_file_has_its_own_file(ws):
    steps = [{"select": ["id", "day", "_metadata.file_name AS name"]}]
    ws.pipeline(copy_pipeline("id INT, day INT", steps))
    ws.write("in/day=1/a", [{"id": number} for number in range(30000)])
    ws.write("in/day=2/b", [{"id": -1}])
    ws.run()
    want = [{"id": number, "day": 1, "name": "a"} for number in range(30000)]
    assert ws.output() == [*want, {"id": -1, "day": 2, "name": "b"}]


def test_reads_back_what_a_partitioned_sink_wrote(ws):
    schema = "day DATE, page STRING, price DECIMAL(5, 2), id INT"
    rows = [
        {"day": "2026-03-01", "page": "a/b=c %41é", "price": 1.5, "id": 1},
        {"day": "2026-03-02", "page": "__HIVE_DEFAULT_PARTITION__", "price": 2.25, "id": 2},
        {"page": "007", "id": 3},
    ]
    ws.pipeline(copy_pipeline(schema, sink={"path": "parts", "partition_by": ["day", "page", "price"]}), "write.yaml")
    ws.write("in/rows", rows)
    ws.run(path="write.yaml")
    ws.pipeline(copy_pipeline(schema, source={"path": "parts"}))
    ws.run()
    got = [{name: value for name, value in row.items() if value is not None} for row in ws.output()]
    assert unordered(got) == unordered(rows)


def test_a_folder_wins_over_the_file_and_a_misfit_rejects_its_rows(ws):
    ws.pipeline(copy_pipeline("id INT, n INT"))
    ws.write("in/N=7/other=x/a", [{"id": 1, "n": 0}])
    ws.write("in/b", [{"id": 2, "n": 8}])
    ws.write("in/n=seven/c", [{"id": 3}, {"id": 4}])
    ws.run()
    assert ws.output() == [{"id": 1, "n": 7}, {"id": 2, "n": 8}]
    assert [row["record"] for row in ws.rejects()] == ['{"id": 3}', '{"id": 4}']
    assert "column 'n' wants INT, but its folder is n=seven" in ws.rejects()[0]["message"]


def test_partition_columns_add_to_a_format_without_a_schema(ws):
    spec = copy_pipeline(source={"format": "text", "partition_columns": "host STRING"})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/host=a/log", "one\n")
    ws.write("in/log", "two\n")
    ws.run()
    assert [(row["value"], row.get("host")) for row in ws.output()] == [("one", "a"), ("two", None)]


def test_an_inferred_schema_has_the_folders_of_its_sample(ws):
    steps = [{"set": {"types": "concat_ws(' ', typeof(day), typeof(n), typeof(code), typeof(hinted))"}}]
    spec = copy_pipeline(steps=steps, source={"schema_hints": "hinted DOUBLE", "rescued_data_column": ""})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/day=2026-03-01/n=-5/code=12/hinted=1/a", [{"id": 1}])
    ws.write("in/day=2026-03-02/n=0/code=007/hinted=2/a", [{"id": 2}])
    ws.run()
    ws.write("in/day=2026-03-03/n=1/code=x/hinted=3/later=1/a", [{"id": 3, "more": True}])
    ws.run()
    types = "date bigint string double"
    assert ws.output() == [
        {"id": 1, "hinted": 1, "day": "2026-03-01", "n": -5, "code": "12", "types": types},
        {"id": 2, "hinted": 2, "day": "2026-03-02", "n": 0, "code": "007", "types": types},
        {"id": 3, "hinted": 3, "more": True, "day": "2026-03-03", "n": 1, "code": "x", "types": types},
    ]


def test_a_table_has_its_folders_as_columns(ws):
    spec = copy_pipeline(steps=[{"join": {"with": "names", "using": ["id"]}}])
    spec["tables"] = {"names": {"type": "files", "path": "names", "format": "csv", "schema": "id BIGINT, name STRING"}}
    ws.pipeline(spec)
    ws.write("names/id=1/a.csv", "name\none\n")
    ws.write("in/a", [{"id": 1}])
    ws.run()
    assert ws.output() == [{"id": 1, "name": "one"}]


@pytest.mark.parametrize(
    ("columns", "message"), [("ID INT", "is in the schema too"), ("tags ARRAY<INT>", "read it as STRING")]
)
def test_refuses_partition_columns_that_cannot_work(ws, columns, message):
    ws.pipeline(copy_pipeline(source={"partition_columns": columns}))
    assert message in ws.check(status=78).log


def test_data_that_has_a_metadata_column_keeps_it(ws):
    ws.pipeline(copy_pipeline("id INT, _metadata STRING"))
    ws.write("in/1.json", [{"id": 1, "_metadata": "mine"}])
    ws.run()
    assert ws.output() == [{"id": 1, "_metadata": "mine"}]
