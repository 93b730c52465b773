"""The sinks whose batch waits in a spool, or in the checkpoint."""

import json

import pytest
from resident import on_1_and_16_threads, run_within_limit
from sink_input import LONG_ORIGIN, SHAPES, TOTALS, VIEWS, Shape

some_shapes = pytest.mark.parametrize(("shape", "threads"), [("fanning out", 1), ("large", 16)])


def totals(rows):
    sizes = [(row["id"], len(row["v"])) for row in rows]
    return (len(sizes), *map(sum, zip(*sizes)))


@some_shapes
def test_console(ws, threads, shape):
    ws.pipeline(SHAPES[shape].pipeline(ws, {"type": "console", "format": "json"}))
    assert totals(run_within_limit(ws, threads).rows) == SHAPES[shape].totals


@some_shapes
def test_exec(ws, threads, shape):
    ws.pipeline(SHAPES[shape].pipeline(ws, {"type": "exec", "command": ["sh", "-c", "wc -lc > counts"]}))
    run_within_limit(ws, threads)
    rows, size = map(int, (ws / "counts").read_text().split())
    assert rows == SHAPES[shape].rows and 0 < size - SHAPES[shape].totals[2] < 20 * rows


@some_shapes
def test_memory(ws, threads, shape):
    kept = SHAPES[shape].rows * 2 // 5
    ws.pipeline(SHAPES[shape].pipeline(ws, {"type": "memory", "max_rows": kept}))
    run_within_limit(ws, threads)
    rows = ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", "--sink", "out").rows
    assert [row["id"] for row in rows] == list(range(1, SHAPES[shape].rows + 1))[-kept:]


@pytest.mark.parametrize(("shape", "threads"), [(SHAPES["fanning out"], 16), (LONG_ORIGIN, 1)], ids=["views", "origin"])
def test_http(ws, web, threads, shape):
    ws.pipeline(shape.pipeline(ws, {"type": "http", "url": web.url, "max_bytes": "200 MiB", "max_rows": 10_000}))
    run_within_limit(ws, threads)
    assert totals(web.rows()) == shape.totals


def test_every_row_is_refused(ws, web):
    web.answer = lambda _: 400
    ws.pipeline(LONG_ORIGIN.pipeline(ws, {"type": "http", "url": web.url}, max_rejects="100%"))
    run_within_limit(ws, 16)
    assert sum(len(json.loads(row["record"])["pad"]) for row in ws.rejects()) == 1000 * LONG_ORIGIN.record_pad


@some_shapes
def test_databases(ws, database, threads, shape):
    ws.pipeline(SHAPES[shape].pipeline(ws, database.address | {"table": "t"}))
    run_within_limit(ws, threads)
    assert database.rows(f"{TOTALS} t") == [SHAPES[shape].totals]


def kafka_sink(mock, **options):
    """The topic comes from a column, since the sink would otherwise wait for the mock to describe it."""
    sink = {"type": "kafka", "from": "result", "brokers": mock.address, "topic_column": "topic"}
    return sink | {"delivery": "at_least_once", "properties": {"compression.type": "lz4"}, **options}


@on_1_and_16_threads
def test_many_kafka_sinks(ws, mock, threads):
    shape, topic = Shape(400, 50_000, [VIEWS]), mock.topic(partitions=8)
    spec = shape.pipeline(ws, {}, [{"set": {"topic": f"'{topic}'"}}])
    ws.pipeline(spec | {"sinks": {f"s{i}": kafka_sink(mock, key="id") for i in range(6)}})
    run_within_limit(ws, threads)
    assert totals(json.loads(record.value()) for record in mock.read(topic)) == tuple(6 * n for n in shape.totals)


def test_kafka_keys_that_are_large_together(ws, mock):
    topic, sink = mock.topic(), kafka_sink(mock, key="repeat(v, 6000)")
    ws.pipeline(Shape(2000, 8, [VIEWS]).pipeline(ws, sink, [{"set": {"topic": f"'{topic}'"}}]))
    run_within_limit(ws, 16)
    found = [(json.loads(record.value())["id"], len(record.key())) for record in mock.read(topic)]
    assert found == [(number, 48_000) for number in range(1, 2001)]
