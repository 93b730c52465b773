"""`weir status`, --metrics and /healthz."""

import http.client
import os
import re
import shutil
import socket
import subprocess

import pytest
from control import Fleet, on_terminal
from harness import ROOT

ODD_NAME = 'odd "name" \\ é'


@pytest.fixture
def busy(ws):
    """`w` has read three rows that count, a late one and a malformed one; `idle` nothing."""
    fleet = Fleet(ws)
    source = {"schema": "ts TIMESTAMP", "max_files_per_trigger": 1, "watermark": {"column": "ts", "delay": "0 seconds"}}
    fleet.define("w", [{"aggregate": {"by": "window(ts, '1 minute')", "compute": "count(*) AS n"}}], source)
    fleet.define("idle", name=ODD_NAME)
    ws.write("in-w/0.json", [{"ts": "2026-03-01T12:00:30Z"}])
    ws.write("in-w/1.json", [{"ts": "2026-03-01T12:00:40Z"}])
    ws.write("in-w/2.json", '{"ts":"2026-03-01T12:00:35Z"}\n{"ts":"2026-03-01T11:00:00Z"}\n{"ts":\n')
    fleet.start("--metrics", "0")
    fleet.wait_for("w", batchId=2)
    return fleet


def get(fleet, path, method="GET"):
    port = int(fleet.daemon.wait_for_log(r"metrics are at http://127\.0\.0\.1:(\d+)/metrics")[1])
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path)
    response = connection.getresponse()
    result = response.status, response.read().decode()
    connection.close()
    return result


def test_status_counts_the_rows_of_each_source_step_and_sink(ws):
    fleet = Fleet(ws)
    fleet.define("p", [{"filter": "id > 1"}, {"deduplicate": {"by": "id"}}], {"max_files_per_trigger": 1})
    fleet.feed("p", 1, 2, 2)
    fleet.feed("p", 0, 2, 3, 3)
    fleet.start()
    fleet.wait_for("p", batchId=1)
    counts = [(node["kind"], node["numRows"]) for node in fleet.status()["p"]["plan"]]
    assert counts == [("source", 7), ("step", 5), ("step", 2), ("sink", 2)]


@pytest.mark.parametrize("schema", ["id BIGINT", None], ids=["declared", "inferred"])
def test_the_counts_of_the_plan_outlast_a_pause_and_an_edit(ws, schema):
    def define(*steps):
        ws.pipeline(
            {
                "sources": {"events": {"type": "files", "format": "json", "path": "../in-p"} | declared},
                "streams": {"result": {"from": "events", "steps": list(steps)}},
                "sinks": {"out": {"type": "files", "format": "json", "path": "../out-p", "from": "result"}},
            },
            "pipelines/p.yaml",
        )

    def counts_after(batch, *ids):
        fleet.feed("p", *ids)
        fleet.wait_for("p", batchId=batch)
        return [node["numRows"] for node in fleet.status()["p"]["plan"]]

    declared = {"schema": schema} if schema else {}
    fleet = Fleet(ws)
    define({"filter": "id > 1"})
    fleet.start()
    assert counts_after(0, 1, 2) == [2, 1, 1]
    fleet.tell("pause", "p")
    fleet.tell("resume", "p")
    assert counts_after(1, 1, 3) == [4, 2, 2]
    define({"filter": "id > 1"}, {"select": "id"})
    fleet.tell("reload")
    assert counts_after(2, 1, 4) == [6, 3, 1, 3]


def test_status_replaces_bytes_that_are_not_utf8(ws):
    fleet = Fleet(ws)
    fleet.define("p", name="p", file=os.fsdecode(b"caf\xe9"))
    fleet.start()
    assert fleet.status()["p"]["file"] == "pipelines/caf\ufffd.yaml"


def test_status_lists_the_partitions_of_a_kafka_source(ws, mock):
    mock.send(mock.topic(partitions=2), [{"id": 1}, {"id": 2}, {"id": 3}], partition=1)
    fleet = Fleet(ws)
    spec = mock.pipeline("events", source={"max_offsets_per_trigger": 1}, trigger="1000 days")
    ws.pipeline(spec, "pipelines/p.yaml")
    fleet.start()
    fleet.wait_for("p", batchId=0)
    assert fleet.status()["p"]["plan"][0]["partitions"] == [
        {"topic": "events", "partition": 0, "lag": 0},
        {"topic": "events", "partition": 1, "lag": 2},
    ]


def test_status(busy):
    heading, idle, w = (re.split(r"  +", line) for line in busy.tell("status").stdout.splitlines())
    assert heading == [
        "PIPELINE",
        "STATUS",
        "BATCH",
        "ROWS/S",
        "IN",
        "OUT",
        "REJECTED",
        "LATE",
        "LAG",
        "WATERMARK",
        "STATE",
        "MEMORY",
    ]
    assert idle[:-1] == [ODD_NAME, "running", "-", "0", "0", "0", "0", "0", "-", "-", "-"]
    assert w[:3] + w[4:-2] == ["w", "running", "2", "5", "0", "1", "1", "0", "2026-03-01T12:00:40Z"]
    assert w[-2].startswith("1 key, ")
    one = busy.status()["w"]
    assert one["sources"] == [{"name": "events", "lag": 0, "lagUnit": "files"}]
    assert sum(one["rowsBySecond"]) == 5 and 5 / 60 <= one["inputRowsPerSecond"] + 0.05 <= 5.05
    documented = (ROOT / "docs/monitoring.md").read_text()
    assert [field for field in one if f"`{field}`" not in documented] == []


def test_watch_redraws_with_sparklines(ws, busy):
    with on_terminal(ws, "status", "--watch", "--state-dir", "state") as screen:
        text = screen.read_until(lambda text: text.count("\x1b[H") > 1 and "█" in text)
        assert "\x1b[32mrunning" in text and "▁" * 14 in text
        assert max(len(re.sub(r"\x1b\[[?\d]*\w", "", line)) for line in text.splitlines()) <= 80
        busy.daemon.stop()
        assert "no daemon is running" in screen.read_until(lambda text: "no daemon is running" in text)


def test_metrics(busy):
    status, text = get(busy, "/metrics?x=1")
    promtool = shutil.which("promtool") or ROOT / "build/promtool/promtool"
    done = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True, text=True, check=False)
    assert (status, done.returncode, done.stdout + done.stderr) == (200, 0, "")
    want = {
        'weir_batches_total{pipeline="w"} 3',
        'weir_input_rows_total{pipeline="w"} 5',
        'weir_rejected_rows_total{pipeline="w"} 1',
        'weir_late_rows_total{pipeline="w"} 1',
        'weir_pipeline_status{pipeline="w",status="running"} 1',
        'weir_pipeline_status{pipeline="w",status="failed"} 0',
        'weir_source_lag{pipeline="w",source="events",unit="files"} 0',
        'weir_memory_limit_bytes{pipeline="w"} ' + str(busy.status()["w"]["memoryLimitBytes"]),
        'weir_state_keys{pipeline="w",step="result.aggregate.1"} 1',
        'weir_watermark_timestamp_seconds{pipeline="w"} 1772366440',
        r'weir_batches_total{pipeline="odd \"name\" \\ é"} 0',
    }
    assert want - set(text.splitlines()) == set()
    documented = (ROOT / "docs/monitoring.md").read_text()
    assert [name for name in re.findall(r"# TYPE (\w+)", text) if f"`{name}`" not in documented] == []

    busy.tell("pause", "w")
    busy.tell("resume", "w")
    assert 'weir_input_rows_total{pipeline="w"} 5\n' in get(busy, "/metrics")[1]


def test_healthz(ws, busy):
    assert get(busy, "/healthz") == (200, "2 running\n")
    assert [get(busy, "/healthz", "HEAD"), get(busy, "/")[0], get(busy, "/metrics", "POST")[0]] == [(200, ""), 404, 501]
    ws.write("pipelines/w.yml", "sources: [\n")
    busy.tell("reload", status=78)
    assert get(busy, "/healthz") == (503, "2 running, 1 invalid (w)\n")
    series = [line.rpartition(" ")[0] for line in get(busy, "/metrics")[1].splitlines() if line[0] != "#"]
    assert len(series) == len(set(series))


@pytest.mark.parametrize("address", ["localhost", "::1:80", "1.2.3.4:", "65536", ":-1"])
def test_a_bad_metrics_address(ws, address):
    assert "--metrics must be a port" in ws.run("--metrics", address, status=2).log


def test_a_metrics_port_that_is_taken(ws):
    Fleet(ws).define("a")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        log = ws.run("--metrics", f"127.0.0.1:{taken.getsockname()[1]}", path="pipelines", status=1).log
    assert "Address already in use; give --metrics another address" in log and "starting" not in log
