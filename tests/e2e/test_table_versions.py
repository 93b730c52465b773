"""A version of a table that is not whole is never joined with."""

import gzip
import io
import json
import os
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from avro_samples import container, record
from deltalake import DeltaTable, write_deltalake
from harness import copy_pipeline

SCHEMA = "id BIGINT, name STRING"
LAST = 2999
KEPT = "joins use its last good version"


def rows(word, count=LAST + 1):
    return [{"id": number, "name": f"{word} {number}"} for number in range(count)]


def as_csv(rows):
    return ("id,name\n" + "".join(f"{row['id']},{row['name']}\n" for row in rows)).encode()


def as_json(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_arrow(rows):
    return pa.Table.from_pylist(rows, pa.schema({"id": pa.int64(), "name": pa.string()}))


def as_parquet(rows):
    pq.write_table(as_arrow(rows), out := io.BytesIO())
    return out.getvalue()


def parquet_of(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


def as_avro(rows):
    return container(record(id="long", name="string"), rows)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, stdout=subprocess.PIPE, check=True).stdout


def half(data):
    return data[: len(data) // 2]


def up_to(data, end):
    return data[: data.index(end) + len(end)]


WRITERS = {"csv": as_csv, "json": as_json, "parquet": as_parquet, "avro": as_avro}
NEW = rows("new")
DAMAGE = {
    "gzip": ("csv", lambda: half(gzip.compress(as_csv(NEW))), "write the whole file again"),
    "gzip without its checksum": ("json", lambda: gzip.compress(as_json(NEW))[:-4], "write the whole file again"),
    "gzip of nothing": ("csv", lambda: gzip.compress(b""), "it is empty"),
    "zstd": ("json", lambda: half(zstd(as_json(NEW))), "write the whole file again"),
    "parquet": ("parquet", lambda: half(as_parquet(NEW)), "write the whole file again"),
    "avro": ("avro", lambda: half(as_avro(NEW)), "write the whole file again"),
    "no bytes of csv": ("csv", lambda: b"", "allow_empty"),
    "no bytes of parquet": ("parquet", lambda: b"", "allow_empty"),
    "blank": ("json", lambda: b"\xef\xbb\xbf\r\n", "allow_empty"),
    "zeros": ("csv", lambda: bytes(4096), "names/a"),
    "no header": ("csv", lambda: as_csv(NEW).partition(b"\n")[2], "names none of the schema's columns"),
    "inside the header": ("csv", lambda: b"id,na", "ends inside its header"),
    "inside a csv record": ("csv", lambda: up_to(as_csv(NEW), b"\n1500"), "line 1502 is malformed"),
    "inside a quoted cell": ("csv", lambda: b'id,name\n0,new 0\n1,"two\n2,lines\n', "inside a quoted cell"),
    "inside a json line": ("json", lambda: up_to(as_json(NEW), b'"new 15'), "ends inside a record"),
    "inside a json document": ("json", lambda: b'{"id": 0}\n{\n  "id": 1,\n', "ends inside a record"),
    "between json elements": ("json", lambda: up_to(json.dumps(NEW).encode(), b'1500"},'), "array is not closed"),
    "csv key": ("csv", lambda: b"key,name\n0,a\n", "lacks column 'id', which is a key of a join"),
    "csv column": ("csv", lambda: b"id,title\n0,a\n", "lacks column 'name', which the pipeline reads"),
    "csv without keys": ("csv", lambda: b"id,name\n,a\n,b\n", "join key 'id' is null in every row"),
    "json key": ("json", lambda: as_json([{"key": 0, "name": "a"}]), "join key 'id' is null in every row"),
    "parquet key": ("parquet", lambda: parquet_of(key=[0], name=["a"]), "lacks column 'id'"),
    "parquet column": ("parquet", lambda: parquet_of(id=[0]), "lacks column 'name'"),
    "avro key": ("avro", lambda: container(record(name="string"), [{"name": "a"}]), "lacks column 'id'"),
    "avro column": ("avro", lambda: container(record(id="long"), [{"id": 0}]), "lacks column 'name'"),
    "an error in json": ("json", lambda: b'{"error": "rate limited"}', "keys such as 'error', but none of the"),
    "an error page": ("json", lambda: b"<html>\n<h1>502</h1>\n</html>\n", "nothing but malformed records"),
}


def files(form="csv", **options):
    return {"type": "files", "path": "names", "format": form, "schema": SCHEMA, "settle": "0 seconds"} | options


def joining(ws, table, **top_level):
    spec = copy_pipeline("id BIGINT", [{"join": {"with": "names", "using": "id", "type": "left_outer"}}], **top_level)
    spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json"}
    spec["tables"] = {"names": {key: value for key, value in table.items() if value}}
    ws.pipeline(spec)
    return spec


def look_up(ws, daemon, number=LAST):
    count = daemon.stdout.count("\n")
    ws.write(f"in/{count}.json", [{"id": number}])
    daemon.wait_until(lambda: daemon.stdout.count("\n") > count)
    return json.loads(daemon.stdout.splitlines()[-1])["name"]


def await_name(ws, daemon, name):
    """A table whose last try was slow is not tried for every batch."""
    daemon.wait_until(lambda: look_up(ws, daemon) == name)


def status(ws):
    return json.loads(ws.weir("status", "--json", "--state-dir", "state", status=None).stdout)["pipelines"][0]["status"]


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_file_fails_a_run_and_leaves_a_daemon_its_last_version(ws, kind):
    form, damaged, words = DAMAGE[kind]
    joining(ws, files(form), on_error="fail")
    ws.write("names/a", damaged())
    ws.write("in/first.json", [{"id": 0}])
    result = ws.run(status=1)
    assert words in result.log and "table 'names'" in result.log and result.rows == []

    ws.write("names/a", WRITERS[form](rows("old")))
    daemon = ws.start()
    daemon.wait_until(lambda: "old 0" in daemon.stdout)
    ws.write("names/a", damaged())
    assert [look_up(ws, daemon, number) for number in (0, LAST)] == ["old 0", f"old {LAST}"]
    assert daemon.log.count(KEPT) == 1
    ws.write("names/a", WRITERS[form](NEW))
    await_name(ws, daemon, f"new {LAST}")
    assert "table 'names' is whole again" in daemon.stop().log
    assert ws.rejects() == []


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["declared", "inferred"])
@pytest.mark.parametrize("start", ["missing", "cut"])
def test_a_daemon_waits_for_its_first_version(ws, start, schema):
    joining(ws, files(schema=schema))
    if start == "cut":
        ws.write("names/a", half(gzip.compress(as_csv(NEW))))
    ws.write("in/first.json", [{"id": 0}, {"id": LAST}])
    daemon = ws.start()
    daemon.wait_for_log("table 'names': .*(does not exist|write the whole file again)")
    daemon.wait_until(lambda: status(ws) == "waiting")
    ws.write("names/a", as_csv(NEW))
    daemon.wait_until(lambda: daemon.stdout.count("\n") == 2)
    assert [row["name"] for row in daemon.stop().rows] == ["new 0", f"new {LAST}"]


@pytest.mark.parametrize(("form", "damaged"), [("csv", "0,new 0\n"), ("json", '{"error": "rate limited"}\n')])
def test_an_inferred_schema_infers_nothing_from_a_damaged_version(ws, form, damaged):
    joining(ws, files(form, schema=None))
    ws.write("names/a", WRITERS[form](rows("old")))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    ws.write("names/a", damaged)
    assert look_up(ws, daemon) == f"old {LAST}"
    ws.write("names/a", WRITERS[form](NEW))
    await_name(ws, daemon, f"new {LAST}")
    assert daemon.stop().rows[-1] == NEW[LAST]


def test_a_daemon_that_waits_for_a_table_can_be_stopped(ws):
    joining(ws, files())
    ws.write("names/a", half(gzip.compress(as_csv(NEW))))
    ws.write("in/first.json", [{"id": LAST}])
    daemon = ws.start()
    daemon.wait_for_log("the pipeline waits")
    assert daemon.stop().rows == []
    ws.write("names/a", as_csv(NEW))
    assert ws.run().rows == [NEW[LAST]]


def test_a_large_table_of_several_files_changes_as_a_whole(ws):
    joining(ws, files())
    old, new = rows("old", 60_000), rows("new", 60_000)
    ws.write("names/a", as_csv(old[:100]))
    ws.write("names/b", as_csv(old[100:]))
    daemon = ws.start("--threads", "4")
    assert look_up(ws, daemon, 0) == "old 0"
    ws.write("names/a", as_csv(new[:100]))
    for damaged in (b"", up_to(as_csv(new[100:]), b"\n59000")):
        ws.write("names/b", damaged)
        assert [look_up(ws, daemon, number) for number in (0, 59_999)] == ["old 0", "old 59999"]
    for name in "ab":
        (ws / "names" / name).unlink()
    assert look_up(ws, daemon, 0) == "old 0"
    assert "has no files to read" in daemon.log
    (ws / "names").rmdir()
    assert look_up(ws, daemon, 0) == "old 0"
    ws.write("names/a", as_csv(new))
    assert look_up(ws, daemon) == f"new {LAST}"


def test_a_cut_inside_the_last_cell_shows_beside_the_last_version(ws):
    joining(ws, files())
    ws.write("names/a", as_csv(rows("old")))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    for end in (b"1500,ol", b"1400,old 1"):
        ws.write("names/a", up_to(as_csv(rows("old")), end))
        assert look_up(ws, daemon) == f"old {LAST}"
    daemon.wait_for_log("lost its final line break")
    ws.write("names/a", as_csv(NEW[:2])[:-1])
    await_name(ws, daemon, None)
    assert look_up(ws, daemon, 1) == "new 1"


def test_a_cut_in_the_last_cell_is_noticed_by_the_next_run(ws):
    joining(ws, files())

    def night(number, table, status=0):
        ws.write("names/a", table)
        ws.write(f"in/{number}.json", [{"id": 2}])
        return ws.run(status=status)

    assert night(1, "id,name\n1,one\n2,twenty").rows == [{"id": 2, "name": "twenty"}]
    assert night(2, "id,name\n1,one\n2,ten").rows == [{"id": 2, "name": "ten"}]
    assert night(3, "id,name\n1,one\n2,twenty\n").rows == [{"id": 2, "name": "twenty"}]
    for _ in range(2):
        result = night(4, "id,name\n1,one\n2,tw", status=1)
        assert "end it with a line break if it is whole" in result.log and result.rows == []
    assert night(4, "id,name\n1,one\n2,tw\n").rows == [{"id": 2, "name": "tw"}]


@pytest.mark.parametrize("form", WRITERS)
def test_an_inferred_table_whose_key_is_renamed_keeps_its_last_version(ws, form):
    joining(ws, files(form, schema=None))
    ws.write("names/a", WRITERS[form](rows("old")))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    renamed = {
        "csv": b"key,name\n0,a\n",
        "json": as_json([{"key": 0, "name": "a"}]),
        "parquet": parquet_of(key=[0], name=["a"]),
        "avro": container(record(key="long", name="string"), [{"key": 0, "name": "a"}]),
    }
    ws.write("names/a", renamed[form])
    assert look_up(ws, daemon) == f"old {LAST}"
    daemon.wait_for_log("lacks column 'id'")
    ws.write("names/a", as_json([row | {"more": 1} for row in NEW]) if form == "json" else WRITERS[form](NEW))
    await_name(ws, daemon, f"new {LAST}")


@pytest.mark.parametrize(
    ("form", "parts", "name"),
    [
        ("json", {"a": '{"id": 1}\n{"name": "no key"}\n'}, None),
        ("csv", {"a": "id\n0\n", "b": "ID,name\n1,one\n"}, "one"),
        ("csv", {"id=1/a": "name\none\n"}, "one"),
    ],
)
def test_columns_that_may_be_missing(ws, form, parts, name):
    spec = joining(ws, files(form, schema=SCHEMA + ", unread INT"))
    spec["streams"]["result"]["steps"].append({"select": "id, name"})
    ws.pipeline(spec)
    for path, text in parts.items():
        ws.write(f"names/{path}", text)
    ws.write("in/1.json", [{"id": 1}])
    assert ws.run().rows == [{"id": 1, "name": name}]


def test_each_file_needs_the_key(ws):
    joining(ws, files())
    ws.write("names/a", "key,name\n0,zero\n")
    ws.write("names/b", "id,name\n1,one\n")
    ws.write("in/1.json", [{"id": 0}])
    assert "names/a: it lacks column 'id'" in ws.run(status=1).log


@pytest.mark.parametrize(
    ("query", "key"),
    [("SELECT coalesce(k, 0) AS id FROM names", "k"), ("SELECT s.k AS id FROM names WHERE s.k IS NOT NULL", "s.k")],
)
def test_a_null_key_is_noticed_through_steps(ws, query, key):
    spec = joining(ws, files("json", schema="k BIGINT, s STRUCT<k: BIGINT>"))
    spec["streams"] = {"keys": {"sql": query}} | spec["streams"]
    spec["streams"]["result"]["steps"] = [{"join": {"with": "keys", "using": "id"}}]
    ws.pipeline(spec)
    ws.write("names/a", [{"key": 1, "s": {"key": 1}}])
    ws.write("in/1.json", [{"id": 1}])
    assert f"join key '{key}' is null in every row" in ws.run(status=1).log
    ws.write("names/a", [{"k": 1, "s": {"k": 1}}])
    assert ws.run().rows == [{"id": 1}]


def test_a_file_whose_writer_has_stalled(ws):
    joining(ws, files())
    ws.write("names/a", "")
    ws.write("in/1.json", [{"id": 2}])
    with (ws / "names/a").open("wb", buffering=0) as file:
        file.write(b"id,name\n1,one\n")
        assert "is still open for writing" in ws.run(status=1).log
        file.write(b"2,two\n")
    assert ws.run().rows == [{"id": 2, "name": "two"}]


def test_a_union_of_tables_changes_as_a_whole(ws):
    spec = joining(ws, files())
    spec["tables"] = {name: files(path=name) for name in "ab"}
    spec["streams"]["names"] = {"from": "a", "steps": [{"union": "b"}]}
    ws.pipeline(spec)
    for name, part in (("a", slice(100)), ("b", slice(100, None))):
        ws.write(name, as_csv(rows("old")[part]))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    ws.write("a", half(gzip.compress(as_csv(NEW[:100]))))
    ws.write("b", as_csv(NEW[100:]))
    assert [look_up(ws, daemon, number) for number in (99, LAST)] == ["old 99", f"old {LAST}"]
    ws.write("a", as_csv(NEW[:100]))
    await_name(ws, daemon, f"new {LAST}")
    assert look_up(ws, daemon, 99) == "new 99"


@pytest.mark.parametrize(
    ("table", "data"),
    [
        (files(), b"id,name\n"),
        (files(), b"id,name"),
        (files("json"), b"[]"),
        (files("json"), gzip.compress(b"[\n]\n", mtime=0)),
        (files("parquet"), as_parquet([])),
        (files("avro"), lambda: as_avro([])),
        (files(allow_empty=True), b""),
        (files("json", allow_empty=True), b"\n"),
        (files("avro", allow_empty=True), b""),
        (files("parquet", allow_empty=True), None),
    ],
    ids=range(10),
)
def test_a_table_can_have_no_rows(ws, table, data):
    joining(ws, table)
    (ws / "names").mkdir()
    if data is not None:
        ws.write("names/a", data() if callable(data) else data)
    ws.write("in/1.json", [{"id": 1}])
    assert ws.run().rows == [{"id": 1, "name": None}]
    assert ws.rejects() == []


@pytest.mark.parametrize(
    ("form", "data", "bad"),
    [
        ("csv", "id,name\n1,one", 0),
        ("csv", 'id,name\r\n1,"one"', 0),
        ("csv", "id,name\nx,bad\n1,one\nTotal\n", 2),
        ("json", '{"id": 1, "name": "one"}', 0),
        ("json", '{"id": \n{"id": 1, "name": "one"}\n{"id": "x"}', 2),
        ("json", '[{"id": 1, "name": "one"}, {"id": "x"}]', 1),
    ],
)
def test_bad_records_and_a_missing_line_break_are_no_damage(ws, form, data, bad):
    joining(ws, files(form))
    ws.write("names/a", data)
    ws.write("in/1.json", [{"id": 1}])
    assert ws.run().rows == [{"id": 1, "name": "one"}]
    assert len(ws.rejects()) == bad


def test_the_folder_of_a_sink_has_no_rows_until_it_has_had_some(ws):
    joining(ws, files("json"))
    ws.pipeline(copy_pipeline(SCHEMA, [{"filter": "id > 0"}], {"path": "people"}, {"path": "names"}), "writer.yaml")
    for number, name in enumerate((None, "new 1")):
        ws.write(f"people/{number}.json", [NEW[number]])
        ws.run(path="writer.yaml")
        ws.write(f"in/{number}.json", [{"id": 1}])
        assert ws.run().rows == [{"id": 1, "name": name}]
    ws.parts("names")[0].unlink()
    ws.write("in/last.json", [{"id": 1}])
    assert "has no files to read" in ws.run(status=1).log


@pytest.mark.parametrize("empty", [b"", gzip.compress(b"", mtime=0)], ids=["plain", "gzip"])
def test_an_empty_part_of_an_export_that_spark_finished(ws, empty):
    joining(ws, files("json"))
    for second, (name, data) in enumerate({"part-0": empty, "part-1": as_json(NEW), "_SUCCESS": b""}.items()):
        ws.write(f"names/{name}", data)
        os.utime(ws / "names" / name, (second, second))
    ws.write("in/1.json", [{"id": 1}])
    assert ws.run().rows == [NEW[1]]
    ws.write("names/part-1", b"")
    ws.write("in/2.json", [{"id": 1}])
    assert "part-1: it is empty" in ws.run(status=1).log


def test_an_empty_object_of_an_export_that_spark_finished(ws, bucket):
    joining(ws, files("json", path=bucket.url("names")) | bucket.options)
    bucket.put("names/part-0", b"")
    bucket.put("names/part-1", as_json(NEW))
    ws.write("in/1.json", [{"id": 1}])
    assert "part-0: it is empty" in ws.run(status=1).log
    bucket.put("names/_SUCCESS", b"")
    assert ws.run().rows == [NEW[1]]


def test_objects(ws, bucket):
    joining(ws, files(path=bucket.url("names")) | bucket.options)
    bucket.put("names/a", as_csv(rows("old")))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    for count, damaged in enumerate((half(gzip.compress(as_csv(NEW))), b""), 1):
        bucket.put("names/a", damaged)
        daemon.wait_until(lambda count=count: look_up(ws, daemon) and daemon.log.count(KEPT) == count)
    bucket.put("names/a", as_csv(NEW))
    await_name(ws, daemon, f"new {LAST}")
    assert {row["name"] for row in daemon.stop().rows} == {f"old {LAST}", f"new {LAST}"}


def test_a_delta_table(ws):
    joining(ws, {"type": "delta", "path": "names"})
    write_deltalake(ws / "names", as_arrow(rows("old")))
    daemon = ws.start()
    assert look_up(ws, daemon) == f"old {LAST}"
    before = set((ws / "names").glob("*.parquet"))
    write_deltalake(ws / "names", as_arrow(NEW), mode="overwrite")
    (file,) = set((ws / "names").glob("*.parquet")) - before
    for count, path in enumerate((file, ws / f"names/_delta_log/{1:020}.json"), 1):
        whole = path.read_bytes()
        path.write_bytes(whole[:-20])
        daemon.wait_until(lambda count=count: look_up(ws, daemon) and daemon.log.count(KEPT) == count)
        path.write_bytes(whole)
    shutil.move(ws / "names", ws / "away")
    daemon.wait_until(lambda: look_up(ws, daemon) and "there is no Delta table" in daemon.log)
    assert {json.loads(line)["name"] for line in daemon.stdout.splitlines()} == {f"old {LAST}"}
    shutil.move(ws / "away", ws / "names")
    await_name(ws, daemon, f"new {LAST}")
    DeltaTable(ws / "names").delete()
    assert look_up(ws, daemon) is None


def test_a_database_table(ws, database):
    refresh = {"refresh": "1 microsecond"} if database.address["type"] == "postgres" else {}
    joining(ws, database.address | {"table": "names", "schema": SCHEMA} | refresh)
    ws.write("in/first.json", [{"id": 1}])
    daemon = ws.start()
    daemon.wait_until(lambda: "the pipeline waits" in daemon.log and status(ws) == "waiting")
    database.run(
        "CREATE TABLE draft (id TEXT, name TEXT)",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) "
        "INSERT INTO draft SELECT i, 'old' FROM n",
        "ALTER TABLE draft RENAME TO names",
    )
    daemon.wait_until(lambda: "old" in daemon.stdout)
    database.run("INSERT INTO names VALUES ('no number', 'last')", "UPDATE names SET name = 'new' WHERE name = 'old'")
    assert look_up(ws, daemon) == "old"
    daemon.wait_for_log(KEPT)
    database.run("DELETE FROM names WHERE name = 'last'")
    await_name(ws, daemon, "new")
    database.run("DROP TABLE names")
    assert look_up(ws, daemon) == "new"
