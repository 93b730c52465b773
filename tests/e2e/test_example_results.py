"""The examples give the rows that their comments promise."""

import shutil

import yaml
from harness import ROOT


def run_example(ws, name, *flags):
    shutil.copytree(ROOT / "examples" / name, ws.path, dirs_exist_ok=True)
    spec = yaml.safe_load((ws / f"{name}.yaml").read_text())
    for sink in spec["sinks"].values():
        sink["format"] = "json"
    ws.pipeline(spec)
    return ws.run(*flags).rows


def test_ad_clicks(ws):
    rows = run_example(ws, "ad_clicks", "--flush")
    assert sorted((row["impression_id"], row["cost"]) for row in rows) == [
        ("i1", 0.4),
        ("i2", None),
        ("i3", None),
        ("i4", 0.55),
    ]


def test_sessions(ws):
    rows = run_example(ws, "sessions", "--flush")
    assert sorted((row["visitor"], row["landing_page"], row["pages"], row["bought"]) for row in rows) == [
        ("v1", "/", 3, True),
        ("v2", "/", 1, False),
        ("v2", "/boots", 1, False),
        ("v3", "/tents", 1, False),
    ]


def test_quiet_devices(ws):
    assert run_example(ws, "quiet_devices") == [
        {"device": "valve", "last_seen": "2024-03-01T12:01:10.000Z", "last_battery": 2}
    ]


def test_kafka(ws, broker):
    shutil.copytree(ROOT / "examples/kafka", ws.path, dirs_exist_ok=True)
    ws.env["KAFKA_BROKERS"] = broker.address
    topics = [broker.topic("orders"), broker.topic("sales")]
    try:
        ws.run(path="feed.yaml")
        ws.run(path="sales.yaml")
        assert sorted(tuple(row.values()) for row in broker.rows("sales")) == [
            ("09:00", "Lisbon", 3, 22.75),
            ("09:00", "Oslo", 1, 40),
            ("09:01", "Lisbon", 1, 18),
            ("09:01", "Oslo", 2, 37.5),
            ("09:02", "Oslo", 1, 9.99),
        ]
        assert ws.run(path="show.yaml").stdout.count('"minute"') == 5
    finally:
        for topic in topics:
            broker.delete(topic)
