"""Runs one pipeline over a folder of files, on weir or on Spark, and sums up what it wrote."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import yaml

PIPELINES = Path(__file__).resolve().parent / "workloads"
SCRATCH = Path(__file__).resolve().parent.parent / "build/bench"
WORKLOADS = sorted(path.stem for path in PIPELINES.glob("*.yaml"))
CORES = len(os.sched_getaffinity(0))

Spec = dict[str, Any]


@dataclass
class Result:
    seconds: float
    peak_mib: float = 0
    rows: int = 0
    digest: int = 0
    output_bytes: int = 0

    def agrees_with(self, other: Result) -> bool:
        return self.rows > 0 and (self.rows, self.digest) == (other.rows, other.digest)


def workload(name: str) -> Spec:
    pipeline: Spec = yaml.safe_load((PIPELINES / f"{name}.yaml").read_text())
    return pipeline


def workspace(root: Path, data: Path, pipeline: Spec) -> Path:
    folder = root / "run"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "out").mkdir(parents=True)
    (folder / "data").symlink_to(data)
    (folder / "pipeline.yaml").write_text(yaml.safe_dump(pipeline, sort_keys=False))
    os.sync()
    return folder


def with_output(result: Result, folder: Path) -> Result:
    """Count the output's rows and hash them, whatever their order."""
    parts = [str(path) for path in (folder / "out").rglob("part-*") if path.stat().st_size]
    if not parts:
        return result
    result.output_bytes = sum(os.path.getsize(part) for part in parts)
    table = duckdb.read_parquet(parts) if parts[0].endswith(".parquet") else duckdb.read_json(parts, sample_size=-1)
    columns = [
        f'epoch_us("{name}")' if str(kind).startswith("TIMESTAMP") else f'"{name}"'
        for name, kind in sorted(zip(table.columns, table.types), key=lambda column: column[0])
    ]
    result.rows, result.digest = table.aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchall()[0]
    return result


def start_weir(weir: Path, folder: Path, *flags: str) -> subprocess.Popen[bytes]:
    command = [str(weir), "run", "--available-now", *flags, "--state-dir", "state", "pipeline.yaml"]
    (folder / "out").mkdir(exist_ok=True)
    with open(folder / "log", "w") as log, open(folder / "out/part-printed.json", "w") as printed:
        # GNU time, because a child of this process would report this process's peak memory as its own.
        return subprocess.Popen(["time", "-f", "%M", "-o", "peak", *command], cwd=folder, stdout=printed, stderr=log)


def await_weir(process: subprocess.Popen[bytes], folder: Path) -> None:
    if process.wait():
        sys.exit(f"weir exited with {process.returncode}: {(folder / 'log').read_text()[-400:].strip()}")


def time_weir(weir: Path, folder: Path, *flags: str) -> Result:
    start = time.perf_counter()
    await_weir(start_weir(weir, folder, *flags), folder)
    return Result(time.perf_counter() - start, int((folder / "peak").read_text()) / 1024)


def run_weir(weir: Path, folder: Path, *flags: str) -> Result:
    return with_output(time_weir(weir, folder, *flags), folder)


def median_of(runs: list[Result]) -> Result:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def run_spark(folder: Path) -> Result:
    import on_spark

    spark = on_spark.session(CORES, "8g")
    pipeline = yaml.safe_load((folder / "pipeline.yaml").read_text())
    sink, out = pipeline["sinks"]["out"], str(folder / "out")
    start = time.perf_counter()
    writer = on_spark.Plan(spark, pipeline, folder).frame(sink["from"]).writeStream
    writer = writer.option("checkpointLocation", str(folder / "state")).trigger(availableNow=True)
    if sink.get("mode", "append") == "append":
        query = writer.format(sink["format"]).partitionBy(sink.get("partition_by", [])).start(out)
    else:
        # Neither engine's file sink takes updates, so weir prints them and Spark writes each batch as a job.
        query = writer.outputMode(sink["mode"]).foreachBatch(lambda rows, _: rows.write.json(out, "append")).start()
    query.awaitTermination()
    seconds = time.perf_counter() - start
    status = Path(f"/proc/{spark.sparkContext._gateway.proc.pid}/status").read_text()
    peak_kib = int(status.split("VmHWM:")[1].split()[0])
    return with_output(Result(seconds, peak_kib / 1024), folder)
