"""`format: binary`: one row for each file, as Spark's binaryFile."""

import ast
import base64
import gzip
import os
import random

import pytest
from harness import PIPELINE, copy_pipeline

SOURCE = {"type": "files", "path": "in", "format": "binary"}
PNG = b"\x89PNG\r\n\x1a\n\x00\xff"


def binary_pipeline(steps=(), **source):
    return copy_pipeline(steps=steps) | {"sources": {"events": SOURCE | source}}


def contents(rows):
    return [base64.b64decode(row["content"]) for row in rows]


def test_each_file_is_one_row_once(ws):
    ws.pipeline(binary_pipeline())
    path = ws.write("in/a b%ü.png", PNG)
    os.utime(path, ns=(0, 1_700_000_000_123_456_789))
    others = [gzip.compress(b"one\ntwo\n"), b"\xef\xbb\xbfa\r\n", random.Random(1).randbytes(1 << 20)]
    for name, data in zip(["b.gz", "c.txt", "d.bin"], others, strict=True):
        ws.write(f"in/{name}", data)
    ws.write("in/empty", b"")
    ws.run()
    assert ws.output()[0] == {
        "path": f"file:{ws / 'in'}/a b%ü.png",
        "modificationTime": "2023-11-14T22:13:20.123Z",
        "length": 10,
        "content": base64.b64encode(PNG).decode(),
    }
    assert contents(ws.output()) == [PNG, *others]

    ws.write("in/empty", b"filled")
    ws.run()
    assert contents(ws.output()) == [PNG, *others, b"filled"]
    assert ws.rejects() == []
    assert "files seen: 5" in ws.weir("inspect", "--state-dir", "state", PIPELINE).stdout


def test_paths_and_sizes_are_as_recorded_from_spark(ws):
    """Spark 4.1.2, with binaryFile.maxLength at 5: no row for the empty file, and a row for the large one."""
    ws.pipeline(binary_pipeline([{"select": "path, length, _metadata.file_path"}], max_record_size=5))
    recorded = [
        ("a b", 1, "a%20b"),
        ("c%d", 1, "c%25d"),
        ("e%20f", 1, "e%2520f"),
        ("gü#?+[1]", 1, "gü%23%3F+%5B1%5D"),
        ("large", 7, "large"),
    ]
    for name, length, _ in recorded:
        ws.write(f"in/{name}", b"x" * length)
    ws.write("in/empty", b"")
    ws.run()
    folder = f"file:{ws / 'in'}/"
    assert ws.output() == [
        {"path": folder + name, "length": length, "file_path": folder + escaped} for name, length, escaped in recorded
    ]
    assert ws.rejects() == []


def test_folders_and_metadata_add_columns(ws):
    steps = [{"select": "path, day, _metadata.file_size AS size"}]
    ws.pipeline(binary_pipeline(steps, partition_columns="day DATE"))
    ws.write(os.fsdecode(b"in/day=2026-03-01/\xff.png"), PNG)
    ws.run()
    assert ws.output() == [{"path": f"file:{ws / 'in'}/day=2026-03-01/%FF.png", "day": "2026-03-01", "size": 10}]


def test_a_large_file_is_rejected_by_name_and_not_deleted(ws):
    ws.pipeline(binary_pipeline(max_record_size=10, after_read="delete"))
    large = ws.write("in/large", PNG + b"!")
    ws.write("in/small", PNG)
    ws.run()
    assert contents(ws.output()) == [PNG]
    (reject,) = ws.rejects()
    assert reject["origin"]["file"] == str(large)
    assert "has 11 bytes, which is more than max_record_size (10 bytes)" in reject["message"]
    assert os.listdir(ws / "in") == ["large"]


def test_a_table_joins_by_name(ws):
    images = {"type": "files", "path": "images", "format": "binary"}
    spec = copy_pipeline(steps=[{"join": {"with": "named", "using": "id"}}], tables={"images": images})
    steps = [{"select": "CAST(regexp_extract(path, '([0-9]+)[.]png', 1) AS BIGINT) AS id, content"}]
    spec["streams"]["named"] = {"from": "images", "steps": steps}
    ws.pipeline(spec)
    ws.write("images/1.png", PNG)
    ws.write("images/2.png", b"two")
    ws.write("in/1.json", [{"id": 2}, {"id": 1}])
    ws.run()
    assert contents(ws.output()) == [b"two", PNG]

    images["max_record_size"] = 5
    ws.pipeline(spec)
    ws.write("in/2.json", [{"id": 1}])
    assert "1.png: the file has 10 bytes, which is more than max_record_size" in ws.run(status=1).log


@pytest.mark.parametrize("columns", ["path, length", "path, length, content"])
def test_an_object_is_fetched_only_for_its_content(ws, bucket, columns):
    source = {"format": "binary", "schema": None, "max_record_size": 10}
    ws.pipeline(bucket.pipeline(steps=[{"select": columns}], source=source))
    bucket.put("in/a.png", PNG)
    bucket.put("in/empty", b"")
    bucket.put("in/large", PNG + b"!")
    bucket.proxy.requests.clear()
    ws.run()
    has_content = "content" in columns
    content = {"content": base64.b64encode(PNG).decode()} if has_content else {}
    large = [] if has_content else [{"path": bucket.url("in/large"), "length": 11}]
    assert ws.output() == [{"path": bucket.url("in/a.png"), "length": 10} | content, *large]
    assert [reject["origin"]["file"] for reject in ws.rejects()] == ([bucket.url("in/large")] if has_content else [])
    fetched = [request.path.rsplit("/", 1)[1] for request in bucket.proxy.requests if not request.is_listing]
    assert fetched == (["a.png"] if has_content else [])


@pytest.mark.parametrize(
    ("source", "sink", "message"),
    [
        (SOURCE | {"schema": "a INT"}, {}, "schema is an option of format json, csv, avro or parquet, not of binary"),
        (SOURCE | {"encoding": "latin1"}, {}, "encoding is an option of format json, csv or text, not of binary"),
        (SOURCE | {"on_change": "follow"}, {}, "follow is for lines of text, and binary has none"),
        (SOURCE | {"envelope": "debezium"}, {}, "envelope: debezium needs format: json or avro, not binary"),
        (SOURCE, {"format": "binary"}, "no sink writes binary; use format: json, csv, text or parquet"),
        (
            {"type": "kafka", "brokers": "127.0.0.1:1", "topics": "t", "format": "binary"},
            {},
            "binary is a format of files, not of messages; use format: json, csv, text or avro",
        ),
    ],
)
def test_it_is_refused_where_it_makes_no_sense(ws, source, sink, message):
    ws.pipeline(copy_pipeline(sink=sink) | {"sources": {"events": source}})
    assert message in ws.check(status=78).log


def test_the_authoring_commands_know_it(ws):
    ws.pipeline(binary_pipeline([{"select": "length, hex(content) AS digits"}]))
    ws.write("in/a", b"\x00\xff")
    ws.check()
    assert "modificationTime TIMESTAMP" in ws.weir("explain", PIPELINE).stdout
    assert ws.weir("preview", "--format", "json", PIPELINE).rows == [{"length": 2, "digits": "00FF"}]
    runs = [
        {"records": {"events": "ab"}, "expect": {"out": [{"length": 2, "digits": "6162"}]}},
        {"files": {"in/x.bin": "c"}, "expect": {"out": [{"length": 1, "digits": "63"}]}},
        {"rows": {"events": [{"length": 1, "content": "ZA=="}]}, "expect": {"out": [{"length": 1, "digits": "64"}]}},
    ]
    for run in runs:
        ws.pipeline({"pipeline": PIPELINE, "runs": [run]}, "case.yaml")
        ws.weir("test", "case.yaml")

    job = ws.weir("export", "spark", "--state-dir", "state", PIPELINE).stdout
    ast.parse(job)
    assert 'readStream.format("binaryFile")' in job
    assert '"path STRING, modificationTime TIMESTAMP, length BIGINT, content BINARY"' in job
