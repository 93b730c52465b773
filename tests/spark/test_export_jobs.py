"""Exported jobs on Kafka and Delta, on a cluster, and taking over from weir."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pyspark
import pytest
from delta_tables import delta_pipeline, table_rows, write_batch
from deltalake import write_deltalake
from harness import TIMEOUT, copy_pipeline, json_lines, unordered, wait_until
from jobs import export, run_job
from pyarrow import table
from s3_servers import free_port

SPARK_BIN = Path(pyspark.__file__).parent / "bin"


@pytest.mark.sample
def test_a_pipeline_moves_to_spark_in_the_middle_of_a_topic(spark, ws, broker):
    source, sink = broker.topic(partitions=3), broker.topic()
    to_kafka = {"type": "kafka", "brokers": broker.address, "topic": sink, "key": "id"}
    ws.pipeline(broker.pipeline(source, [{"set": {"twice": "id * 2"}}], sink=to_kafka))
    broker.send(source, [{"id": number} for number in range(10)], partition=0)
    broker.send(source, [{"id": number} for number in range(10, 15)], partition=1)
    ws.run()
    for partition in range(3):
        broker.send(
            source, [{"id": 15 + 2 * partition}, None, "{broken", {"id": 16 + 2 * partition}], partition=partition
        )
    run_job(spark, ws, export(ws, "--resume").stdout)
    records = sorted((int(record.key()), json.loads(record.value())) for record in broker.settled(sink))
    assert records == [(number, {"id": number, "twice": 2 * number}) for number in range(21)]


def test_a_pipeline_moves_to_spark_between_two_delta_versions(spark, ws):
    ws.pipeline(delta_pipeline() | {"sources": {"events": {"type": "delta", "path": "in"}}})
    for ids in ([1, 2], [3]):
        write_deltalake(ws / "in", table({"id": ids}), mode="append")
        ws.run()
    write_deltalake(ws / "in", table({"id": [4, 5]}), mode="append")
    run_job(spark, ws, export(ws, "--resume").stdout)
    assert table_rows(ws / "out") == [{"id": number} for number in range(1, 6)]


def test_merge_gives_the_same_table(spark, new_workspace):
    tables = []
    for on_spark in (False, True):
        ws = new_workspace()
        merge = {"key": "id", "sequence_by": "n", "delete_when": "op = 'd'", "except": "op"}
        ws.pipeline(delta_pipeline("id INT, n INT, op STRING", merge=merge))
        for batch in ([(1, 5, "u"), (1, 2, "u"), (2, 1, "u"), (3, 1, "u")], [(1, 4, "u"), (2, 2, "d"), (3, 2, "u")]):
            write_batch(ws, [dict(zip(("id", "n", "op"), row)) for row in batch])
        run_job(spark, ws, export(ws).stdout) if on_spark else ws.run()
        tables.append(table_rows(ws / "out"))
    assert tables[0] == tables[1] == [{"id": 1, "n": 5}, {"id": 3, "n": 2}]


def test_the_sinks_options_make_the_same_table(spark, new_workspace):
    found = []
    properties = {"delta.columnMapping.mode": "name", "delta.logRetentionDuration": "10d", "team": "a'\\$b"}
    for on_spark in (False, True):
        ws = new_workspace()
        ws.pipeline(delta_pipeline(cluster_by="id", deletion_vectors=True, table_properties=properties))
        write_batch(ws, [{"id": 1}])
        run_job(spark, ws, export(ws).stdout) if on_spark else ws.run()
        (detail,) = spark.sql(f"DESCRIBE DETAIL delta.`{ws / 'out'}`").collect()
        detail.properties.pop("weir.autoVacuum", None)
        found.append((detail.properties, detail.clusteringColumns, sorted(detail.tableFeatures), detail.numFiles))
    assert found[0] == found[1]


def start_node(stack, ws, env, kind, *words):
    """Returns its log."""
    log = ws / f"{kind}{len(list(ws.path.glob('*.log')))}.log"
    command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}", "--host", "127.0.0.1"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--webui-port", "0", *map(str, words)], env=env, stdout=output, stderr=output
        )
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return log


def test_a_job_runs_on_a_standalone_cluster_with_two_workers(ws):
    steps = [
        {"aggregate": {"by": "window(ts, '1 minute'), id % 7 AS bucket", "compute": "sum(id) AS ids"}},
        {"select": "bucket, ids"},
    ]
    ws.pipeline(copy_pipeline("id INT, ts TIMESTAMP", steps, {"watermark": {"column": "ts", "delay": "0s"}}))
    for number in range(4):
        ws.write(
            f"in/{number}.json", [{"id": value, "ts": 60 + value} for value in range(100 * number, 100 * number + 100)]
        )
    ws.write("job.py", export(ws).stdout)
    ws.run()
    want = (ws / "out").rename(ws / "by_weir") and ws.output("by_weir")

    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    env = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": str(SPARK_BIN.parent),
        "PYSPARK_PYTHON": sys.executable,
    }
    env["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
    settings = [
        "driver.host=127.0.0.1",
        "ui.enabled=false",
        "sql.shuffle.partitions=4",
        "scheduler.minRegisteredResourcesRatio=1",
        "cores.max=2",
    ]
    with ExitStack() as stack:
        log = start_node(stack, ws, env, "Master", "--port", port)
        wait_until(lambda: "ALIVE" in log.read_text(), "the master")
        for number in range(2):
            start_node(
                stack, ws, env, "Worker", "--cores", 1, "--memory", "1g", "--work-dir", ws / f"worker{number}", master
            )
        wait_until(lambda: log.read_text().count("Registering worker") == 2, "two workers")
        submit = [SPARK_BIN / "spark-submit", "--master", master, *(f"--conf=spark.{one}" for one in settings)]
        job = [ws / "job.py", "--checkpoint", ws / "spark-state", "--available-now"]
        subprocess.run(submit + job, env=env, cwd=ws.path, check=True, timeout=5 * TIMEOUT)
    for number in range(2):
        assert "Finished task" in next((ws / f"worker{number}").rglob("stderr")).read_text()
    got = [row for part in ws.parts() for row in json_lines(part.read_text())]
    assert want and unordered(got) == unordered(want)
