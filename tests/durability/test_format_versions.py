"""Each formats/N.tar.xz is a pipeline that was killed with every kind of state and of unpublished output.

Every build must open it, and end as an undisturbed run does. Never change one that was released. For a new format
version, run this file with WEIR_NEW_FORMAT=N.
"""

import sqlite3
import tarfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import yaml
from archives import pack, versions_in
from deltalake import write_deltalake
from harness import KILLED, PIPELINE, json_lines, unordered
from pyarrow import table
from rig import database_rows, lake_rows

FOLDER = Path(__file__).parent / "formats"
HERE = "/proc/self/cwd"  # A checkpoint knows its folders by their absolute paths.
AGGREGATES = """count(*) sum(n) sum(d) sum(x) avg(n) avg(d) min(k) max(n) min_by(k,n) stddev(n) skewness(n) corr(n,id)
    bit_xor(n) bool_or(n>3) first(k) last(n) collect_list(n) size(collect_set(k)) percentile(n,0.5) mode(n)
    approx_count_distinct(id) approx_percentile(n,0.5)""".split()  # noqa: SIM905
QUERIES = {
    "windows": f"SELECT window.start, {', '.join(f'{call} AS v{at}' for at, call in enumerate(AGGREGATES))} "
    "FROM events GROUP BY window(ts, '40 seconds', '10 seconds')",
    "sessions": "SELECT k, count(*) AS n FROM events GROUP BY session_window(ts, '5 seconds'), k",
    "pairs": "SELECT e.id, l.id AS other FROM events e LEFT JOIN log l ON e.k = l.k "
    "AND l.ts BETWEEN e.ts - INTERVAL 12 SECONDS AND e.ts + INTERVAL 12 SECONDS",
    "first_rows": "SELECT id FROM events LIMIT 1000",
    "changes": "SELECT id % 5 AS id, (id * 7) % 1201 AS n FROM events",
}
STREAMS = [*QUERIES, "once", "inferred", "table", "queue"]
MERGE = {"key": "id", "sequence_by": "n", "delete_when": "n > 1190 AND id = 0", "keep_deletes": "36500 days"}


def spec(with_servers):
    timed = {"type": "files", "format": "json", "watermark": {"column": "ts", "delay": "5 seconds"}}
    sinks = {name: {"type": "files", "from": name, "path": f"{HERE}/out/{name}", "format": "json"} for name in STREAMS}
    sinks |= {
        "lake": {"type": "delta", "from": "once", "path": f"{HERE}/lake"},
        "merged_lake": {"type": "delta", "from": "changes", "path": f"{HERE}/merged", "merge": MERGE},
        "db": {"type": "sqlite", "from": "changes", "path": f"{HERE}/out.db", "table": "t", "merge": MERGE},
        "memory": {"type": "memory", "from": "once"},
    }
    if with_servers:
        sinks |= {
            # An exactly_once sink stops to ask about a batch that has waited for a week, as an archive's has.
            "kafka": {"type": "kafka", "from": "events", "brokers": "${BROKERS}", "topic_column": "topic"}
            | {"delivery": "at_least_once"},
            "postgres": {"type": "postgres", "from": "events", "url": "${DATABASE}", "table": "t"},
            "http": {"type": "http", "from": "events", "url": "${HOOK}"},
            "exec": {"type": "exec", "from": "events", "command": ["sh", "-c", "cat >>exec.json"]},
            "console": {"type": "console", "from": "events", "format": "json"},
        }
    schema = "id INT, k STRING, n INT, d DECIMAL(9,2), x DOUBLE, ts TIMESTAMP, topic STRING"
    return {
        "sources": {
            "events": timed | {"path": f"{HERE}/in", "schema": schema},
            "log": timed | {"path": f"{HERE}/logs", "schema": "id INT, k STRING, ts TIMESTAMP", "on_change": "follow"},
            "inferred": {"type": "files", "path": f"{HERE}/free", "format": "json"},
            "table": {"type": "delta", "path": f"{HERE}/source"},
            "queue": {
                "type": "kafka",
                "brokers": "${BROKERS}",
                "topics": "${QUEUE}",
                "format": "json",
                "schema": "id INT",
            },
        },
        "streams": {name: {"sql": query} for name, query in QUERIES.items()}
        | {
            "once": {
                "from": "events",
                "steps": [{"deduplicate": {"by": "n", "within_watermark": True}}, {"drop": "topic"}],
            }
        },
        "sinks": sinks,
    }


def enqueue(ws, broker, batch):
    for partition in range(2):
        broker.send(ws.env["QUEUE"], [{"id": 10 * batch + partition}] * (1 + partition), partition, timestamp=1000)


def deliver(ws, broker, batch, topic):
    enqueue(ws, broker, batch)
    rows = [
        {
            "id": at,
            "k": "abc"[at % 3],
            "n": at * at % 41,
            "d": at / 4,
            "x": at / 8,
            "ts": 1000 + at // 40,
            "topic": topic,
        }
        for at in range(400 * batch, 400 * batch + 400)
    ]
    ws.write(f"in/{batch}.json", [*rows, {"id": "malformed"}])
    ws.write(f"logs/{batch}.log", rows[::150])
    ws.write(f"free/{batch}.json", [{"id": batch}])
    write_deltalake(ws / "source", table({"id": [batch]}), mode="append")


def first_two_batches(ws, broker, topic, **second_run):
    ws.write(PIPELINE, yaml.safe_dump(spec(with_servers=False)))
    deliver(ws, broker, 0, topic)
    ws.run()
    ws.write(PIPELINE, yaml.safe_dump(spec(with_servers=True)))
    deliver(ws, broker, 1, topic)
    return ws.run(**second_run).rows


def outcome(ws, printed, topic, broker, postgres, web):
    found = {name: ws.output(f"out/{name}") for name in STREAMS}
    found |= {"lake": lake_rows(ws / "lake", ["id"]), "merged": lake_rows(ws / "merged", None)}
    found |= {"db": database_rows(ws / "out.db", "t"), "rejects": [{"record": row["record"]} for row in ws.rejects()]}
    sent = {"kafka": broker.rows(topic), "http": web.rows(), "exec": json_lines((ws / "exec.json").read_text())}
    sent |= {"console": printed, "memory": ws.weir("inspect", "--state-dir=state", PIPELINE, "--sink=memory").rows}
    found |= {name: [{"id": row["id"]} for row in rows] for name, rows in sent.items()}
    found["postgres"] = [{"id": value} for value in postgres.column()]
    assert [name for name, rows in found.items() if not rows] == []
    return {name: unordered(rows) for name, rows in found.items()}


@contextmanager
def connected(ws, broker, postgres, web, topic):
    web.requests.clear()
    ws.env |= {"BROKERS": broker.address, "DATABASE": postgres.url(), "HOOK": web.url, "QUEUE": f"{topic}-in"}
    topics = [
        broker.topic(topic, config={"message.timestamp.type": "LogAppendTime"}),
        broker.topic(f"{topic}-in", 2, {"retention.ms": "-1"}),
    ]
    try:
        yield
    finally:
        for name in topics:
            broker.delete(name)


def make_archive(ws, broker, version):
    first_two_batches(ws, broker, f"weir-format-{version}", crash_at="batch_committed", status=KILLED)
    pack(ws, {path.name for path in ws.path.iterdir()} - {"in", "free", "logs"}, FOLDER / f"{version}.tar.xz")


def resume_archive(ws, broker, version):
    with tarfile.open(FOLDER / f"{version}.tar.xz") as archive:
        archive.extractall(ws.path, filter="tar")
    for name in ("in", "free", "logs"):
        (ws / name).mkdir()
    for batch in range(2):
        enqueue(ws, broker, batch)
    ws.check()
    assert "next offset" in ws.weir("inspect", "--state-dir=state", PIPELINE).stdout
    return ws.run().rows


VERSIONS = versions_in(FOLDER)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_old_checkpoint_and_its_output_go_on(new_workspace, broker, postgres, web, version):
    if not (FOLDER / f"{version}.tar.xz").exists():
        with connected(ws := new_workspace(), broker, postgres.another(), web, f"weir-format-{version}"):
            make_archive(ws, broker, version)
    outcomes = []
    for topic in (f"t{uuid.uuid4().hex}", f"weir-format-{version}"):
        ws, database = new_workspace(), postgres.another()
        with connected(ws, broker, database, web, topic):
            printed = resume_archive(ws, broker, version) if outcomes else first_two_batches(ws, broker, topic)
            deliver(ws, broker, 2, topic)
            printed += ws.run("--flush").rows
            outcomes.append(outcome(ws, printed, topic, broker, database, web))
    assert outcomes[0] == outcomes[1]


def test_the_current_format_has_an_archive(ws):
    ws.pipeline("{sources: {ticks: {type: rate, rows_per_second: 1}}, sinks: {out: {type: memory, from: ticks}}}")
    ws.run()
    with closing(sqlite3.connect(ws / "state/pipeline.db")) as db:
        assert [str(version + 1) for version in range(db.execute("PRAGMA user_version").fetchone()[0])] == VERSIONS
