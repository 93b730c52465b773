"""Files that are not data yet, or never will be: temporary names, and what Spark's or Delta's log leaves out."""

import json
import re
from urllib.parse import quote

import pytest
from harness import copy_pipeline
from s3_buckets import S3_SERVERS

TEMPORARY = ["a.json.filepart", "a.json.tmp", "a.json.6eF5b5da", "a.json.part", "a.json_.gstmp", "~$a.json"]


def ids(ws):
    return sorted(row["id"] for row in ws.output())


def batch(*names, root="s3a://elsewhere/env=old"):
    entries = [{"path": f"{root}/{quote(name, safe='/=')}", "size": 9, "action": "add"} for name in names]
    return "\n".join(["v1", *map(json.dumps, entries)])


def with_table(spec, **table):
    spec["tables"] = {"t": {"type": "files", "path": "table", "format": "json", "schema": "id BIGINT"} | table}
    spec["streams"] = {"result": {"sql": "SELECT t.id FROM events JOIN t ON events.id = t.id"}}
    spec["sinks"]["out"]["from"] = "result"
    return spec


def test_an_upload_is_read_only_under_its_final_name(ws):
    ws.pipeline(copy_pipeline())
    ws.write("in/b.json.20260301", [{"id": 1}])
    ws.write("in/part.6ef5b5da", [{"id": 2}])
    daemon = ws.start()
    for name in TEMPORARY:
        (ws / "in" / name).write_text('{"id": 3}\n')
    ws.write("in/c.json", [{"id": 4}])
    daemon.wait_until(lambda: 4 in ids(ws))
    ws.write("in/a.json.part", [{"id": 5}]).rename(ws / "in/a.json")
    daemon.wait_until(lambda: 5 in ids(ws))
    daemon.stop()
    assert ids(ws) == [1, 2, 4, 5]


@pytest.mark.parametrize("name", ["a.part", "a.json.6ef5b5da"])
def test_the_warning_gives_a_glob_that_reads_such_names(ws, name):
    ws.pipeline(copy_pipeline(source={"glob": "a*"}))
    ws.write(f"in/{name}", [{"id": 1}])
    [glob] = re.findall(f"in/{name} is named like an unfinished upload.*set glob: '(.*)'", ws.run().log)
    assert ids(ws) == []
    ws.pipeline(copy_pipeline(source={"glob": glob}))
    ws.run()
    assert ids(ws) == [1]


@pytest.mark.parametrize("where", ["local", *S3_SERVERS])
def test_a_spark_folder_is_read_by_its_log_as_that_grows(ws, request, where):
    if where != "local":
        bucket = request.getfixturevalue("bucket")
        put, spec = bucket.put, bucket.pipeline(source={"backfill_interval": "20ms"})
    else:
        put, spec = ws.write, copy_pipeline()
    ws.pipeline(spec)
    for value, name in enumerate(["Day=a b%3A/x.json", "Day=b/x.json", "y.json", "late.json", "failed.json"]):
        put(f"in/{name}", [{"id": value}])
    put("in/_spark_metadata/8", batch("failed.json"))  # The compaction overrules it.
    put("in/_spark_metadata/9.compact", batch("Day=a b%3A/x.json"))
    put("in/_spark_metadata/10", batch("y.json"))
    put("in/_spark_metadata/.11.1f3c.tmp", batch("late.json"))
    assert "is not listed in _spark_metadata" in ws.run().log
    assert ids(ws) == [0, 2]
    daemon = ws.start()
    put("in/uncommitted.json", [{"id": 5}])
    put("in/_spark_metadata/11", batch("late.json"))
    daemon.wait_until(lambda: 3 in ids(ws))
    daemon.stop()
    assert ids(ws) == [0, 2, 3]


def test_a_log_that_appears_in_a_subfolder_rules_only_there(ws):
    ws.pipeline(copy_pipeline(source={"recursive": True}))
    ws.write("in/first.json", [{"id": 0}])
    daemon = ws.start()
    daemon.wait_until(lambda: ids(ws))
    (ws / "in/job/_spark_metadata").mkdir(parents=True)
    for value, name in enumerate(["job/failed.json", "job/good.json", "own.json"], 1):
        ws.write(f"in/{name}", [{"id": value}])
    daemon.wait_until(lambda: 3 in ids(ws))
    assert ids(ws) == [0, 3]
    ws.write("in/job/_spark_metadata/0", batch("good.json"))
    daemon.wait_until(lambda: 2 in ids(ws))
    daemon.stop()
    ws.write("in/job/_spark_metadata/1", batch("failed.json")[:-3])
    assert re.search(r"line 2 of \S+/job/_spark_metadata/1 is not what Spark", ws.run(status=1).log)
    assert ids(ws) == [0, 2, 3]


def test_a_table_holds_only_what_is_committed(ws):
    ws.pipeline(with_table(copy_pipeline()))
    ws.write("in/1.json", [{"id": 1}, {"id": 2}])
    for name in ["good.json", "failed.json", "good.json.part"]:
        ws.write(f"table/{name}", [{"id": 1}])
    many = [f"gone-{number}.json" for number in range(15000)]  # More than is read at once.
    ws.write("table/_spark_metadata/0", batch(*many, "good.json"))
    ws.run()
    assert ids(ws) == [1]


def test_a_delta_table_is_refused(ws, bucket):
    advice = "is a Delta table.*read it with `type: delta`"
    for name in ["table/_delta_log/00000000000000000000.json", "table/A.json", "in/sub/_delta_log/0", "in/sub/a.json"]:
        ws.write(name, [{"id": 1}])
        bucket.put(name, [{"id": 1}])
    for path in ["table", "table/day=1"]:
        ws.pipeline(with_table(copy_pipeline(), path=path))
        assert re.search(f"table {advice}", ws.check(status=78).log)
    for name, spec in {"local": copy_pipeline, "remote": bucket.pipeline}.items():
        ws.pipeline(spec(source={"recursive": True}) | {"name": name})
        assert re.search(f"in/sub {advice}", ws.run(status=1).log)
    assert ids(ws) == []


def test_a_partition_of_a_spark_folder_is_read_by_the_log_above_it(ws):
    ws.pipeline(copy_pipeline(source={"path": "in/y=1/d=2"}))
    for value, name in enumerate(["x.json", "failed.json"]):
        ws.write(f"in/y=1/d=2/{name}", [{"id": value}])
    ws.write("in/_spark_metadata/0", batch("y=1/d=2/x.json"))
    ws.run()
    assert ids(ws) == [0]
