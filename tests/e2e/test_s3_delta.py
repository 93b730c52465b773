"""Delta tables in a bucket, as delta-rs reads them there."""

import json
import random

import pyarrow as pa
import pytest
import test_delta_crashes
from delta_tables import add_batch, delta_pipeline, write_batch
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from harness import KILLED, copy_pipeline
from s3_buckets import Faults
from s3_servers import Message, error
from test_delta_crashes import POINTS, PUBLISH_POINTS


def table(bucket):
    return DeltaTable(bucket.url("out"), storage_options=bucket.delta_rs_options)


def rows(bucket):
    return pa.table(
        QueryBuilder().register("t", table(bucket)).execute("SELECT * FROM t ORDER BY id").read_all()
    ).to_pylist()


def theirs(bucket, *values):
    write_deltalake(
        bucket.url("out"), pa.Table.from_pylist(list(values)), mode="append", storage_options=bucket.delta_rs_options
    )


def to_bucket(bucket, schema="id BIGINT", **sink):
    return delta_pipeline(schema, path=bucket.url("out"), **bucket.options, **sink)


def is_commit(request):
    return request.method == "PUT" and request.path.endswith(".json")


@pytest.mark.parametrize(
    ("kind", "point"), [("append", point) for point in POINTS] + [("merge", point) for point in PUBLISH_POINTS]
)
def test_killed_at_a_crash_point(ws, bucket, kind, point):
    want = test_delta_crashes.lay_out(ws, kind, kind == "append", bucket)
    statuses = [ws.run(crash_at=f"{point}:{visit}", status=None).status for visit in (1, 1, 2)]
    assert statuses[0] == KILLED and set(statuses) <= {0, KILLED}
    rows(bucket)
    ws.run()
    assert rows(bucket) == want


@pytest.mark.parametrize("kind", ["append", "complete", "merge"])
def test_each_row_once_while_a_proxy_drops_and_delays(ws, bucket, kind):
    want = test_delta_crashes.lay_out(ws, kind, False, bucket)
    bucket.proxy.rule = faults = Faults(0.3)
    ws.run()
    assert faults.count >= 2 * len(Faults.WAYS)
    assert rows(bucket) == want
    assert table(bucket).version() == test_delta_crashes.BATCHES


@pytest.mark.parametrize("winner", ["weir", "delta-rs"])
def test_after_a_lost_answer_it_looks_whose_commit_is_there(ws, bucket, winner):
    theirs(bucket, {"id": 0})
    ws.pipeline(to_bucket(bucket))
    lost = []

    def lose_the_first_answer(request, forward):
        if lost or not is_commit(request):
            return forward(request)
        lost.append(request)
        forward(request) if winner == "weir" else theirs(bucket, {"id": 1})

    bucket.proxy.rule = lose_the_first_answer
    add_batch(ws, [{"id": 2}])
    assert lost[0].headers["if-none-match"] == "*"
    assert [row["id"] for row in rows(bucket)] == ([0, 2] if winner == "weir" else [0, 1, 2])


def test_compaction_keeps_its_files_after_a_lost_answer(ws, bucket):
    for key in range(3):
        theirs(bucket, {"id": key})
    lost = []

    def lose_the_first_answer(request, forward):
        answer = forward(request)
        return answer if lost or not is_commit(request) else lost.append(request)

    bucket.proxy.rule = lose_the_first_answer
    ws.weir("delta", "optimize", bucket.url("out"), env=bucket.env)
    assert lost and len(table(bucket).file_uris()) == 1
    assert [row["id"] for row in rows(bucket)] == [0, 1, 2]


@pytest.mark.parametrize("fault", ["ignores", "does not implement"])
def test_a_store_without_conditional_writes_is_refused(ws, bucket, fault):
    def rule(request, forward):
        if "if-none-match" not in request.headers:
            return forward(request)
        return (
            Message("HTTP/1.1 200 OK", {"content-length": "0"}) if fault == "ignores" else error(501, "NotImplemented")
        )

    bucket.proxy.rule = rule
    ws.pipeline(to_bucket(bucket))
    assert f"{fault} If-None-Match" in add_batch(ws, [{"id": 1}], status=1).log
    assert bucket.keys("out/_delta_log") == []


def test_awkward_partition_values_and_a_file_of_several_parts(ws, bucket):
    values = ["a b", "a+b", "50%", "k=v", "größe/日本", None]
    want = [{"id": number, "p": value, "text": ""} for number, value in enumerate(values)]
    noise = random.Random(1)
    want += [{"id": number, "p": "a b", "text": noise.randbytes(5000).hex()} for number in range(10, 1300)]
    ws.pipeline(to_bucket(bucket, "id BIGINT, p STRING, text STRING", partition_by="p"))
    add_batch(ws, want)
    assert any("partNumber" in request.query for request in bucket.proxy.requests)
    assert rows(bucket) == want

    reader = copy_pipeline(sink={"path": "seen"})
    reader["sources"]["events"] = {"type": "delta", "path": bucket.url("out"), **bucket.options}
    ws.pipeline(reader, "reader.yaml")
    ws.run(path="reader.yaml")
    assert sorted(ws.output("seen"), key=lambda row: row["id"]) == want


def test_the_source_and_a_lookup_table_follow_commits(ws, bucket):
    place = {"type": "delta", "path": bucket.url("out"), **bucket.options}
    spec = copy_pipeline(steps=[{"select": "id + 1 AS id"}, {"join": {"with": "names", "using": "id"}}])
    ws.pipeline(spec | {"sources": {"events": place}, "tables": {"names": place}})
    theirs(bucket, {"id": 1, "name": "one"}, {"id": 2, "name": "two"})
    daemon = ws.start()
    daemon.wait_until(ws.output)
    theirs(bucket, {"id": 4, "name": "four"}, {"id": 5, "name": "five"})
    daemon.wait_until(lambda: len(ws.output()) > 1)
    daemon.stop()
    assert ws.output() == [{"id": 2, "name": "two"}, {"id": 5, "name": "five"}]


def test_upkeep(ws, bucket):
    ws.pipeline(to_bucket(bucket))
    for number in range(3):
        write_batch(ws, [{"id": number}])
    ws.run()

    def upkeep(*words):
        return ws.weir("delta", words[0], bucket.url("out"), *words[1:], env=bucket.env)

    upkeep("optimize")
    assert json.loads(upkeep("history", "--json", "--limit", 1).stdout)["commitInfo"]["operation"] == "OPTIMIZE"
    upkeep("vacuum", "--retain", "0s", "--force")
    assert len(bucket.keys("out/part-")) == 1
    assert rows(bucket) == [{"id": number} for number in range(3)]
