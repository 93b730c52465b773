"""Measure the Delta and PostgreSQL sinks, lookup tables and S3, on real servers on loopback. Exits 1 where a result is wrong.

make bench-connectors
make bench-connectors ARGS='merge postgres'
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow.json
import yaml
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from running import ROOT, Site, Spec, measure, require, wait_until
from s3_servers import KEY_ID, SECRET, Forward, Message, Minio, Moto, Proxy, bucket_event

REPEATS = 3
MERGE_REPEATS = 9  # A merge may take under a tenth of a second, which varies much.
MERGE_TARGET = 2  # Times delta-rs's speed.
SCHEMA = "id BIGINT, name STRING, price DOUBLE, n BIGINT"
COLUMNS = "id, md5(id::VARCHAR)[:20] AS name, (hash(id) % 10000) / 100 AS price"
TO_FILES = {"type": "files", "path": "out", "format": "json"}


def write_query(site: Site, name: str, query: str) -> Path:
    site.write(name, "")
    duckdb.sql(f"COPY ({query}) TO '{site.path / name}'")
    os.utime(site.path / name, (1_000_000,) * 2)
    return site.path / name


def commits(site: Site) -> str:
    for number in range(10_050):
        site.write(f"in/{number}.json", f'{{"id": {number}}}\n')
    site.pipeline({"schema": "id BIGINT", "max_files_per_trigger": 1}, {"type": "delta", "path": "out"})
    starts = [datetime.fromisoformat(batch["timestamp"][:-1]).timestamp() for batch in site.drain()[1]]
    require(digest(site.path / "out", "id")[0] == len(starts) == 10_050, "rows were lost or repeated")
    early, late = ((starts[middle + 49] - starts[middle - 51]) * 10 for middle in (100, 10_000))
    return f"Delta commit 10,000 takes {late:.1f} ms, {late / early:.2f} x commit 100 (means of 100 batches)"


def digest(table: Path, columns: str = "id, name, price, n") -> tuple[int, ...]:
    rows = duckdb.from_arrow(QueryBuilder().register("t", DeltaTable(table)).execute("SELECT * FROM t"))
    return tuple(rows.aggregate(f"count(*), sum(hash({columns}))").fetchall()[0])


def merge_once(site: Site, changes: Path, has_vectors: bool) -> tuple[float, float]:
    """delta-rs writes no deletion vectors, so its table never has them."""
    ours, theirs = site.path / "out", site.path / "theirs"
    for folder in (ours, theirs, site.path / "state"):
        shutil.rmtree(folder, ignore_errors=True)
    for table in (ours, theirs):
        shutil.copytree(site.path / "base", table, copy_function=os.link)
    if has_vectors:
        DeltaTable(ours).alter.set_table_properties({"delta.enableDeletionVectors": "true"})
    seconds = site.drain()[0]
    require(any(ours.glob("deletion_vector_*")) == has_vectors, "the merge has not kept to the table's property")
    started = time.perf_counter()
    merger = DeltaTable(theirs).merge(pyarrow.json.read_json(changes), "t.id = s.id", "s", "t")
    merger.when_matched_update_all("s.n >= t.n").when_not_matched_insert_all().execute()
    other_seconds = time.perf_counter() - started
    require(digest(ours) == digest(theirs), "the merged tables differ")
    return seconds, other_seconds


def merge(site: Site) -> str:
    for first in range(0, 10_000_000, 500_000):
        query = f"SELECT {COLUMNS}, 0::BIGINT AS n FROM range({first}, {first + 500_000}) t(id)"
        write_deltalake(site.path / "base", duckdb.sql(query).arrow(), mode="append")
    site.pipeline({"schema": SCHEMA}, {"type": "delta", "path": "out", "merge": {"key": "id", "sequence_by": "n"}})
    lines = []
    for layout, keys in {"all 20 files": "0, 10100000, 1010", "the newest file": "9900000, 10100000, 20"}.items():
        changes = write_query(site, "in/1.json", f"SELECT {COLUMNS}, 1 AS n FROM range({keys}) t(id)")
        for has_vectors in (False, True):
            ours, theirs = map(
                statistics.median, zip(*(merge_once(site, changes, has_vectors) for _ in range(MERGE_REPEATS)))
            )
            lines.append(
                f"merging 10,000 rows into 10 million{' with deletion vectors' if has_vectors else ''}, in {layout}: "
                f"{ours:.3f} s, {theirs / ours:.2f} x delta-rs's speed "
                f"(target: at least {MERGE_TARGET}; {'met' if theirs / ours >= MERGE_TARGET else 'MISSED'})"
            )
    return "\n".join(lines)


def batches_of(site: Site) -> list[Spec]:
    lines = (site.path / "log").read_text().split("\n")[:-1]
    return [entry for entry in map(json.loads, lines) if "batchId" in entry]


def look_up(site: Site, keys: range) -> float:
    """Seconds of the daemon's batch that joins these keys."""
    count = len(batches_of(site))
    site.write(f"in/{count}.json", "".join(f'{{"id": {key}}}\n' for key in keys))
    wait_until(lambda: len(batches_of(site)) > count)
    return float(batches_of(site)[count]["batchDuration"]) / 1000


def table_once(site: Site, rows: int, limit: str) -> str:
    for folder in ("in", "out", "state", "names"):
        shutil.rmtree(site.path / folder, ignore_errors=True)
    (site.path / "in").mkdir()
    shutil.copytree(site.path / "base", site.path / "names", copy_function=os.link)
    site.pipeline({"schema": "id BIGINT"}, TO_FILES, steps=[{"join": {"with": "names", "using": "id"}}])
    spec = yaml.safe_load((site.path / "pipeline.yaml").read_text())
    spec |= {"tables": {"names": {"type": "delta", "path": "names"}}, "memory_limit": limit}
    site.write("pipeline.yaml", yaml.safe_dump(spec))
    probes, updates = range(1, rows, 5), []
    with site.daemon("--log-format", "json"):
        load = look_up(site, range(1))
        for key in range(rows, rows + REPEATS):
            row = duckdb.sql(f"SELECT {COLUMNS} FROM range({key}, {key + 1}) t(id)").arrow()
            write_deltalake(site.path / "names", row, mode="append")
            updates.append(look_up(site, range(key, key + 1)))
        rate = len(probes) / look_up(site, probes)
    require(site.output_ids() == [0, *probes, *range(rows, rows + REPEATS)], "rows were lost or repeated")
    place = "spilled" if "temporary file" in (site.path / "log").read_text() else "in memory"
    update = statistics.median(updates)
    return (
        f"a Delta table of {rows:,} rows, {place}: a batch after a one-row commit takes {update * 1000:.0f} ms, "
        f"{update / load:.2%} of the first load's {load:.2f} s; {rate / 1e6:.1f} million lookups a second"
    )


def lookups(site: Site) -> str:
    rows = 5_000_000
    write_deltalake(site.path / "base", duckdb.sql(f"SELECT {COLUMNS} FROM range({rows}) t(id)").arrow())
    return "\n".join(table_once(site, rows, limit) for limit in ("2 GiB", "64 MiB"))


def postgres(site: Site) -> str:
    count = 3_000_000
    rows = write_query(site, "in/1.csv", f"SELECT {COLUMNS}, id % 1000 AS n FROM range({count}) t(id)")
    server = ROOT / "tests/postgres-server.sh"
    host = subprocess.check_output([server, "start"], text=True).strip()
    url = f"postgresql://weir@/postgres?host={host}&port=5432"

    def psql(*commands: str) -> str:
        words = [word for command in commands for word in ("-c", command)]
        return subprocess.check_output(["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", url, *words], text=True).strip()

    def timed(loads_by_itself: bool) -> float:
        psql("TRUNCATE t", "CHECKPOINT")
        shutil.rmtree(site.path / "state", ignore_errors=True)
        os.sync()
        started = time.perf_counter()
        site.drain() if loads_by_itself else psql(f"\\copy t FROM '{rows}' CSV HEADER")
        seconds = time.perf_counter() - started
        require(psql("SELECT count(*), sum(id) FROM t") == f"{count}|{sum(range(count))}", "rows were lost")
        return seconds

    try:
        psql("CREATE TABLE t (id bigint, name text, price double precision, n bigint)")
        site.pipeline({"format": "csv", "schema": SCHEMA}, {"type": "postgres", "url": url, "table": "t"})
        ours, theirs = map(statistics.median, zip(*((timed(True), timed(False)) for _ in range(REPEATS))))
    finally:
        subprocess.check_call([server, "stop", host])
    return f"appending {count:,} rows to PostgreSQL: {ours:.2f} s, {theirs / ours:.0%} of the speed of psql's \\copy"


def fill_bucket(minio: Minio, proxy: Proxy, count: int) -> tuple[str, Spec]:
    """Its name, and the options of a source that reads it through the proxy."""
    bucket = minio.new_bucket()
    for first in range(0, count, 1000):
        minio.put_all(bucket, {f"in/{n // 1000}/{n}.json": b'{"id": %d}\n' % n for n in range(first, first + 1000)})
    access = {"endpoint": proxy.url, "access_key_id": KEY_ID, "secret_access_key": SECRET, "region": "us-east-1"}
    return bucket, {"path": f"s3://{bucket}/in", "recursive": True, "schema": "id BIGINT", **access}


def slow_bucket(site: Site) -> str:
    def delay(request: Message, forward: Forward) -> Message:
        time.sleep(0.03)
        return forward(request)

    with closing(Minio(site.path / "minio")) as minio, closing(Proxy(minio)) as proxy:
        site.pipeline(fill_bucket(minio, proxy, 1000)[1], TO_FILES)
        proxy.rule = delay
        seconds = site.drain()[0]
    require(site.output_ids() == list(range(1000)), "rows were lost or repeated")
    return f"1,000 small objects, with 30 ms added to each of {len(proxy.requests):,} requests: {seconds:.2f} s"


def notify(site: Site) -> str:
    count = 100_000
    with (
        closing(Minio(site.path / "minio")) as minio,
        closing(Proxy(minio)) as proxy,
        closing(Moto(site.path / "moto")) as moto,
    ):
        bucket, source = fill_bucket(minio, proxy, count)
        queue = moto.new_queue()
        site.pipeline(source | {"discovery": "notify", "queue": queue}, TO_FILES)
        site.drain()
        proxy.requests.clear()
        parts = len(list((site.path / "out").iterdir()))
        with site.daemon():
            minio.s3.put_object(Bucket=bucket, Key="in/new.json", Body=json.dumps({"id": count}))
            moto.sqs.send_message(QueueUrl=queue, MessageBody=bucket_event(bucket, "in/new.json"))
            wait_until(lambda: len(list((site.path / "out").iterdir())) > parts)
    require(site.output_ids() == list(range(count + 1)), "rows were lost or repeated")
    return f"with {count:,} objects read, a restart and a new object: {proxy.listings} listings, {len(proxy.requests)} requests"


if __name__ == "__main__":
    measure(
        __doc__,
        {
            "commits": commits,
            "merge": merge,
            "lookups": lookups,
            "postgres": postgres,
            "s3": slow_bucket,
            "notify": notify,
        },
    )
