"""Files as other programs save them, and the compressed files that weir writes, against those programs' own tools."""

import gzip
import json
import subprocess

import pytest
from harness import copy_pipeline, json_lines


def zstd(data, *flags):
    return subprocess.run(["zstd", "-q", "-c", *flags], input=data, capture_output=True, check=True).stdout


UNPACK = {"gzip": gzip.decompress, "zstd": lambda data: zstd(data, "-d")}
# Several ranges long, also when compressed.
ROWS = [{"id": i, "name": f"é{pow(7, i + 99, 10**40 + 9):x}"} for i in range(14_000)]
SCHEMA = "id BIGINT, name STRING"


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def test_reads_every_layout_and_packing(ws):
    csv = "id\tname\r\n" + "".join(f"{row['id']}\t{row['name']}\r\n" for row in ROWS)
    spec = copy_pipeline(SCHEMA)
    ws.pipeline(spec)
    ws.write("in/1", gzip.compress(as_lines(ROWS[:5])) + gzip.compress(as_lines(ROWS[5:])) + bytes(100))
    ws.write("in/2", zstd(json.dumps(ROWS, indent=2).encode("utf-16")))
    ws.write("in/3", "".join(map(json.dumps, ROWS * 2)))
    ws.write("in/4", json.dumps(ROWS))
    ws.run()
    assert ws.output() == ROWS * 5
    assert ws.rejects() == []

    ws.pipeline(copy_pipeline(SCHEMA, source={"format": "csv", "path": "csv"}, sink={"path": "rows"}, name="csv"))
    ws.write("csv/unicode.txt", csv.encode("utf-16"))
    ws.run()
    assert ws.output("rows") == ROWS


def test_reads_a_file_that_unpacks_to_many_times_its_range(ws):
    count = 30_000
    ws.pipeline(copy_pipeline(SCHEMA, steps=[{"select": "id, length(name) AS size"}]))
    ws.write("in/1", zstd(as_lines({"id": i, "name": "x" * 1000} for i in range(count))))
    ws.run()
    assert ws.output() == [{"id": i, "size": 1000} for i in range(count)]


@pytest.mark.parametrize(("compression", "extension"), [("gzip", ".gz"), ("zstd", ".zst")])
def test_the_sink_compresses(ws, compression, extension):
    spec = copy_pipeline(SCHEMA, sink={"compression": compression})
    spec["sinks"]["csv"] = spec["sinks"]["out"] | {"path": "csv", "format": "csv"}
    ws.pipeline(spec)
    ws.write("in/1", ROWS)
    ws.run()
    [part] = ws.parts()
    assert part.name.endswith(".json" + extension)
    assert json_lines(UNPACK[compression](part.read_bytes()).decode()) == ROWS
    [part] = ws.parts("csv")
    lines = UNPACK[compression](part.read_bytes()).decode().splitlines()
    assert lines == ["id,name"] + [f"{row['id']},{row['name']}" for row in ROWS]


def test_infers_from_a_european_spreadsheet(ws):
    spec = copy_pipeline(source={"format": "csv", "encoding": "windows-1252", "rescued_data_column": ""})
    del spec["sources"]["events"]["schema"]
    spec["sources"]["events"]["schema_hints"] = "ort STRING"
    ws.pipeline(spec)
    ws.write("in/1.csv", "Umsätze;;\r\n;;\r\nort;preis;menge\r\nKöln;1,5;2\r\nBonn;1,234;3\r\n".encode("cp1252"))
    result = ws.run()
    assert ws.output() == [{"ort": "Köln", "preis": 1.5, "menge": 2}, {"ort": "Bonn", "preis": 1.234, "menge": 3}]
    assert "is on line 3, and what stands above it is skipped as a title" in result.log


def test_infers_from_documents_side_by_side(ws):
    spec = copy_pipeline(source={"rescued_data_column": ""})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/1.json", '{"a":1}{"b":2}\n{\n  "a": 3\n}')
    ws.run()
    assert ws.output() == [{"a": 1, "b": None}, {"a": None, "b": 2}, {"a": 3, "b": None}]


def test_each_connector_offers_only_the_formats_and_options_that_it_takes(ws):
    definitions = json.loads(ws.weir("reference", "schema").stdout)["definitions"]

    def options(kind, name):
        cases = definitions[kind]["allOf"]
        return next(case["then"]["properties"] for case in cases if case["if"]["properties"]["type"]["const"] == name)

    def formats(kind, name, option="format"):
        return options(kind, name)[option]["anyOf"][0]["enum"]

    assert {"json", "csv", "text", "avro", "parquet"} <= set(formats("source", "files"))
    assert formats("table", "files") == formats("source", "files")
    assert formats("source", "kafka") == formats("source", "kafka", "key_format") == ["json", "csv", "text", "avro"]
    assert formats("sink", "files") == ["json", "csv", "text", "parquet"]
    assert formats("sink", "kafka") == ["json", "csv", "text", "avro"]
    assert formats("sink", "exec") == ["json", "csv", "text"]
    assert {"schema", "encoding", "skip_rows"} <= options("source", "files").keys()
    assert "escape_formulas" in options("sink", "exec") and "skip_rows" not in options("sink", "exec")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"format": "jsno"}, "format must be json, csv, text or avro, not 'jsno'; did you mean 'json'?"),
        ({"format": "parquet"}, "Parquet is a format of files, not of messages; use format: json, csv, text or avro"),
        ({"delimiter": ";"}, "delimiter needs a format; add format: csv"),
        ({"envelope": "debezium"}, "envelope needs a format; add format: json or avro"),
        ({"format": "text", "key_format": "text", "key_schema": "a INT"}, "key_format text takes no 'key_schema'"),
    ],
)
def test_a_format_that_does_not_suit_is_named(ws, source, message):
    kafka = {"type": "kafka", "brokers": "127.0.0.1:1", "topics": "t"}
    ws.pipeline(copy_pipeline() | {"sources": {"events": kafka | source}})
    assert message in ws.check(status=78).log


def test_a_table_is_not_offered_an_envelope_and_is_told_why(ws):
    definitions = json.loads(ws.weir("reference", "schema").stdout)["definitions"]
    assert '"envelope":' in json.dumps(definitions["source"])
    assert '"envelope":' not in json.dumps(definitions["table"])

    table = {"type": "files", "path": "ids", "format": "json", "schema": "id BIGINT", "envelope": "debezium"}
    ws.pipeline(copy_pipeline(steps=[{"join": {"with": "ids", "using": "id"}}], tables={"ids": table}))
    assert "a table holds rows, not changes" in ws.check(status=78).log
