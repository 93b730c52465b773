"""Delta tables as other programs see them, for the tests of the sink."""

import json
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder
from harness import copy_pipeline, json_lines


def delta_pipeline(schema="id BIGINT", steps=(), source=None, **sink):
    """JSON files in `in/`, one for each batch, to the table `out/`."""
    spec = copy_pipeline(schema, steps, {"max_files_per_trigger": 1, **(source or {})}, {"type": "delta", **sink})
    del spec["sinks"]["out"]["format"]
    if schema is None:
        del spec["sources"]["events"]["schema"]
    return spec


def add_batch(ws, rows, **options):
    """Writes the next input file, and runs."""
    write_batch(ws, rows)
    return ws.run(**options)


def write_batch(ws, rows):
    ws.write(f"in/{len(list((ws / 'in').iterdir()))}.json", rows)


@contextmanager
def paused_at(ws, point, *words):
    """Runs the block while weir, by default `run --available-now`, waits at a crash point; then lets it finish."""
    words = words or ("run", "--available-now", "--state-dir", "state", "pipeline.yaml")
    daemon = ws.spawn(*words, crash_at=point, env={"WEIR_CRASH_PAUSES": "1"})
    status = Path(f"/proc/{daemon.process.pid}/status")
    daemon.wait_until(lambda: daemon.running and "State:\tT" in status.read_text(), point)
    yield daemon
    daemon.stop(signal.SIGCONT)


def data_files(path):
    """All that are in the folder, named by the log or not."""
    return sorted(file for file in path.rglob("*.parquet") if file.parent.name != "_delta_log")


def query(path, sql="SELECT * FROM t", version=None):
    """By delta-rs's own engine, which skips files by their statistics."""
    return pa.table(QueryBuilder().register("t", DeltaTable(path, version)).execute(sql).read_all())


def table_rows(path, order="id"):
    return query(path, f"SELECT * FROM t ORDER BY {order}").to_pylist()


def ids(path):
    return query(path, "SELECT id FROM t ORDER BY id")["id"].to_pylist()


def read_by_weir(ws, **source):
    """The rows of `out/` by id, without their nulls, for features that delta-rs lacks."""
    sink = {"type": "console", "from": "t", "format": "json"}
    ws.pipeline({"sources": {"t": {"type": "delta", "path": "out", **source}}, "sinks": {"o": sink}}, "reader.yaml")
    shutil.rmtree(ws / "reader-state", ignore_errors=True)
    rows = ws.weir("run", "--available-now", "--state-dir", "reader-state", "reader.yaml").rows
    return sorted(
        ({name: value for name, value in row.items() if value is not None} for row in rows), key=lambda row: row["id"]
    )


def live_files(path):
    return sorted(Path(name) for name in DeltaTable(path).file_uris())


def duck():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.sql("SET TimeZone = 'UTC'")
    return connection


def versions(path):
    return sorted(int(entry.stem) for entry in (path / "_delta_log").glob("[0-9]*.json") if entry.stem.isdigit())


def checkpoints(path):
    return sorted(int(entry.name[:20]) for entry in (path / "_delta_log").glob("*.checkpoint.parquet"))


def actions(path, kind, version=None):
    """The actions of one kind in a commit, by default the last."""
    version = versions(path)[-1] if version is None else version
    lines = json_lines((path / f"_delta_log/{version:020}.json").read_text())
    return [line[kind] for line in lines if kind in line]


def latest(path, kind):
    """The newest action of one kind."""
    return next(found[0] for version in versions(path)[::-1] if (found := actions(path, kind, version)))


def operations(path):
    return [actions(path, "commitInfo", version)[0]["operation"] for version in versions(path)]


def commit(path, *lines):
    """Writes the next version by hand."""
    text = "".join(json.dumps(line) + "\n" for line in lines)
    (path / f"_delta_log/{versions(path)[-1] + 1:020}.json").write_text(text)


def set_properties(path, **properties):
    """Sets `delta.<name>`, with a commit that changes nothing else."""
    metadata = latest(path, "metaData")
    metadata["configuration"] |= {f"delta.{name}": value for name, value in properties.items()}
    commit(path, {"commitInfo": {"operation": "SET TBLPROPERTIES"}}, {"metaData": metadata})
