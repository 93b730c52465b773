"""The files source and table on S3, with `discovery: list`."""

import gzip
import io
import json
import random
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import test_crashes
import yaml
from avro_samples import container, record
from harness import KILLED, PIPELINE, copy_pipeline
from s3_buckets import Faults
from s3_servers import error

QUICK = {"backfill_interval": "20 milliseconds"}
CONSOLE = {"type": "console", "from": "events", "format": "json"}


def ids(rows):
    return [row["id"] for row in rows]


def is_read_of(request, key):
    return request.method == "GET" and request.path.endswith(f"/{key}")


def await_listings(daemon, bucket, count=2):
    """The second to start from now shows that one has been dealt with."""
    wanted = bucket.proxy.listings + count
    daemon.wait_until(lambda: bucket.proxy.listings >= wanted, "a listing")


def test_reads_each_object_once_oldest_first(ws, bucket):
    ws.pipeline(bucket.pipeline(source={"max_files_per_trigger": 1}))
    bucket.put("in/z.json", [{"id": 1}])
    written = bucket.s3.head_object(Bucket=bucket.name, Key="in/z.json")["LastModified"].timestamp()
    time.sleep(max(0, written + 1.05 - time.time()))  # Objects have their time in seconds.
    bucket.put("in/a.json.gz", gzip.compress(b'{"id": 2}\n'))
    bucket.put("in/empty.json", "")
    for key in ("in/", "in/_SUCCESS", "in/.a", "in/_tmp/a.json", "in/sub/a.json", "in2/a.json", "in.json"):
        bucket.put(key, "" if key.endswith("/") else [{"id": -1}])
    log = ws.run().log
    assert ids(ws.output()) == [1, 2]
    assert f"the subfolders of {bucket.url('in')} are not read" in log
    assert f"{bucket.url('in/empty.json')} is empty" in log

    bucket.put("in/empty.json", [{"id": 3}])
    ws.run()
    bucket.proxy.requests.clear()
    ws.run()
    assert ids(ws.output()) == [1, 2, 3]
    assert [request.is_listing for request in bucket.proxy.requests] == [True]
    assert "files seen: 3" in ws.weir("inspect", "--state-dir", "state", PIPELINE).stdout


def test_keys_and_their_columns(ws, bucket):
    names = ["a b", "a+b", "100%", "%41", "a=b", "größe 日本", "a&b<c>?#"]
    root = "in ü+%20="
    for number, name in enumerate(names):
        bucket.put(f"{root}/day=2026-03-01/page=a%2Fb c+/{name}.json", [{"id": number}])
    bucket.put(f"{root}/day=2026-03-01/other.csv", "id\n-1\n")
    steps = [{"select": ["*", "_metadata.file_path AS path", "_metadata.file_size AS size"]}]
    source = {"path": bucket.url(root + "/"), "schema": None, "glob": "*.json"}
    ws.pipeline(bucket.pipeline(steps=steps, source=source))
    ws.run()
    rows = sorted(ws.output(), key=lambda row: row["id"])
    assert ids(rows) == list(range(len(names)))
    assert {(row["day"], row["page"], row["size"]) for row in rows} == {("2026-03-01", "a/b c+", 10)}
    assert rows[0]["path"] == bucket.url("in%20ü+%2520=/day=2026-03-01/page=a%252Fb%20c+/a%20b.json")


def test_pages_through_a_listing_and_skips_what_is_hidden(ws, bucket):
    wanted = {f"in/{'Az'[number % 2]} {number:04}+.json": b'{"id": %d}\n' % number for number in range(20)}
    filler = {f"in/A {number:04}.csv": b"" for number in range(1000)}
    hidden = {f"in/_old/{number}.json": b'{"id": -1}\n' for number in range(1010)}
    bucket.server.put_all(bucket.name, wanted | filler | hidden)
    ws.pipeline(bucket.pipeline(source={"glob": "*.json", "recursive": True}))
    ws.run()
    assert sorted(ids(ws.output())) == list(range(20))
    pages = [request.query for request in bucket.proxy.requests if request.is_listing]
    assert [("continuation-token" in page, "start-after" in page) for page in pages] == [
        (False, False),
        (True, False),
        (False, True),
    ]


ROWS = 5000


def large(format_name):
    """Five blocks of the reader's, or so."""
    rng = random.Random(1)
    rows = [{"id": number, "text": rng.randbytes(500).hex()} for number in range(ROWS)]
    if format_name == "json":
        return "".join(json.dumps(row) + "\n" for row in rows).encode()
    if format_name == "avro":
        return container(record(id="long", text="string"), rows)
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), out, row_group_size=2000, compression="none")
    return out.getvalue()


def summing(bucket, format_name):
    steps = [{"aggregate": {"compute": ["count(*) AS n", "sum(id) AS ids", "sum(length(text)) AS letters"]}}]
    spec = bucket.pipeline("id BIGINT, text STRING", steps, {"format": format_name})
    spec["sinks"]["out"] = CONSOLE | {"from": "result", "mode": "complete"}
    return spec


LARGE_SUMS = {"n": ROWS, "ids": sum(range(ROWS)), "letters": 1000 * ROWS}


@pytest.mark.parametrize("format_name", ["json", "avro", "parquet"])
def test_a_large_object_comes_in_ranges_over_a_faulty_network(ws, bucket, format_name):
    bucket.put("in/large", large(format_name))
    bucket.proxy.rule = faults = Faults(0.7)
    ws.pipeline(summing(bucket, format_name))
    assert ws.run().rows == [LARGE_SUMS]
    assert len({request.headers["range"] for request in bucket.proxy.requests if not request.is_listing}) == 5
    assert faults.count > 3
    assert not ws.rejects()


@pytest.mark.parametrize("format_name", ["json", "avro", "parquet"])
def test_versions_of_a_large_object_are_never_mixed(ws, bucket, format_name):
    new = large(format_name)
    bucket.put("in/large", new.replace(b"ab", b"\0\0"))

    old_start = bucket.s3.get_object(Bucket=bucket.name, Key="in/large", Range=f"bytes=0-{2**20 - 1}")
    old_headers, old_bytes = old_start["ResponseMetadata"]["HTTPHeaders"], old_start["Body"].read()

    def as_if_replaced_after_the_first_range(request, forward):
        reply = forward(request)
        if request.is_listing and bucket.proxy.listings == 1:
            bucket.put("in/large", new)
        elif bucket.proxy.listings == 1 and request.headers.get("range", "").startswith("bytes=0-"):
            reply.headers["etag"], reply.body = old_headers["etag"], old_bytes
        return reply

    bucket.proxy.rule = as_if_replaced_after_the_first_range
    ws.pipeline(summing(bucket, format_name))
    result = ws.run()
    assert "large changed while it was being read" in result.log
    assert result.rows == [LARGE_SUMS]
    assert not ws.rejects()


def test_objects_that_go_or_change_between_listing_and_reading(ws, bucket):
    for number, name in enumerate(["gone", "longer", "shorter", "stays"]):
        bucket.put(f"in/{name}.json", [{"id": 10 + number}])

    def meddle(request, forward):
        reply = forward(request)
        if request.is_listing:
            bucket.delete("in/gone.json")
            bucket.put("in/longer.json", [{"id": 1}, {"id": 2}])
            bucket.put("in/shorter.json", [{"id": 3}])
        return reply

    bucket.proxy.rule = meddle
    ws.pipeline(bucket.pipeline())
    assert "gone.json vanished before it was read" in ws.run().log
    assert sorted(ids(ws.output())) == [1, 2, 3, 13]
    assert not ws.rejects()


@pytest.mark.parametrize(
    ("on_change", "want", "rejects"), [("reject", [1], 1), ("reread", [1, 2], 0), ("ignore", [1], 0)]
)
def test_an_object_that_is_written_again(ws, bucket, on_change, want, rejects):
    ws.pipeline(bucket.pipeline(source={"on_change": on_change, "forget_after": "0 seconds"}))
    for row_id in (1, 1, 2):
        bucket.put("in/a.json", [{"id": row_id}])
        ws.run()
    ws.run()
    assert ids(ws.output()) == want
    assert [row["reason"] for row in ws.rejects()] == ["changed"] * rejects


def test_a_daemon_lists_and_forgets_what_is_gone(ws, bucket):
    bucket.put("in/before.json", [{"id": -1}])
    spec = bucket.pipeline(source=QUICK | {"include_existing": False, "forget_after": "0 seconds"})
    ws.pipeline(spec | {"sinks": {"out": CONSOLE}})
    daemon = ws.start()
    await_listings(daemon, bucket)
    for count in (1, 2):
        bucket.put("in/a.json", [{"id": 1}])
        daemon.wait_until(lambda count=count: daemon.stdout.count("\n") == count, "the row")
        await_listings(daemon, bucket)
        bucket.delete("in/a.json")
        await_listings(daemon, bucket, 4)
    assert ids(daemon.stop().rows) == [1, 1]


def test_an_object_in_an_archive_tier_holds_up_no_other(ws, bucket):
    bucket.put("in/a.json", [{"id": 1}])
    bucket.put("in/b.json", [{"id": 2}])
    passes = bucket.proxy.rule
    frozen = error(403, "InvalidObjectState")
    bucket.proxy.rule = lambda request, forward: frozen if is_read_of(request, "a.json") else forward(request)
    ws.pipeline(bucket.pipeline())
    assert "is tried again in the next run" in (log := ws.run().log) and "archive tier" in log
    bucket.proxy.rule = passes
    ws.run()
    assert ids(ws.output()) == [2, 1]


def test_a_stop_does_not_wait_for_the_store(ws, bucket):
    bucket.put("in/a.json", [{"id": 1}])

    def never_answer(request, forward):
        if request.is_listing:
            return forward(request)
        daemon.process.wait()

    bucket.proxy.rule = never_answer
    ws.pipeline(bucket.pipeline())
    daemon = ws.start()
    daemon.wait_until(lambda: len(bucket.proxy.requests) > 1, "the read")
    daemon.stop()
    assert len(bucket.proxy.requests) == 2


@pytest.mark.parametrize("path", ["names", "names/a.csv"], ids=["prefix", "object"])
def test_a_lookup_table_is_loaded_again_when_it_changes(ws, bucket, path):
    table = {"type": "files", "path": bucket.url(path), "format": "csv", "schema": "id BIGINT, name STRING"}
    spec = copy_pipeline(steps=[{"join": {"with": "names", "using": ["id"]}}])
    ws.pipeline(spec | {"tables": {"names": table | bucket.options | {"settle": "0 seconds"}}})
    ws.write("in/1.json", [{"id": 1}])
    assert f"{bucket.url(path)} does not exist" in ws.run(status=1).log

    bucket.put("names/a.csv", "id,name\n1,old\n")
    daemon = ws.start()
    daemon.wait_until(ws.output, "the first row")
    ws.write("in/2.json", [{"id": 1}])
    daemon.wait_until(lambda: len(ws.output()) == 2, "the second row")
    bucket.put("names/a.csv", "id,name\n1,new\n")
    ws.write("in/3.json", [{"id": 1}])
    daemon.wait_until(lambda: len(ws.output()) == 3, "the third row")
    assert [row["name"] for row in ws.output()] == ["old", "old", "new"]
    assert sum(is_read_of(request, "a.csv") and "range" in request.headers for request in bucket.proxy.requests) == 2


def move_input_to(bucket, ws, **options):
    for path in sorted((ws / "in").iterdir()):
        bucket.put(f"in/{path.name}", path.read_bytes())
        path.unlink()
    spec = yaml.safe_load((ws / PIPELINE).read_text())
    spec["sources"]["events"] |= {"path": bucket.url("in"), **bucket.options, **options}
    ws.pipeline(spec)


@pytest.mark.parametrize("point", [name for name in test_crashes.POINTS if not name.startswith("state_")])
def test_killed_at_a_crash_point(new_workspace, bucket, point):
    want, _ = test_crashes.undisturbed(new_workspace, 100, "1 GiB")
    ws = new_workspace()
    test_crashes.lay_out(ws, 100, "1 KiB")
    move_input_to(bucket, ws)
    statuses = {ws.run(crash_at=f"{point}:{visit}", status=None).status for visit in (1, 1, 3, 4)}
    ws.run()
    assert statuses - {0} == {KILLED}
    assert test_crashes.outcome(ws) == want


def test_killed_at_random_moments_on_a_faulty_network(new_workspace, bucket):
    want, seconds = test_crashes.undisturbed(new_workspace, 1000, "1 GiB")
    ws = new_workspace()
    test_crashes.lay_out(ws, 1000, "1 GiB")
    move_input_to(bucket, ws)
    bucket.proxy.rule = Faults(0.3)
    rng, statuses = random.Random(1), []
    while 0 not in statuses and len(statuses) < 10:
        daemon = ws.start("--available-now")
        time.sleep(rng.uniform(0, seconds) if statuses else 0)
        statuses.append(daemon.kill().status)
    assert set(statuses) - {0} == {KILLED}
    ws.run()
    assert test_crashes.outcome(ws) == want
