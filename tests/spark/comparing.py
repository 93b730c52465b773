"""Runs queries on weir and on Spark, and puts their results into one shape."""

import json
import re
from dataclasses import dataclass
from decimal import Decimal

import conform
import record
from harness import PIPELINE
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

SPARK_ERRORS = (PySparkException, Py4JJavaError)
SPELLING = "map({})".format(", ".join(f'"{word}"' for pair in record.SPELLING.items() for word in pair))
STREAMS_PER_RUN = 150


@dataclass
class Refused:
    message: str


def first_line(error):
    return str(error.java_exception if isinstance(error, Py4JJavaError) else error).strip().split("\n")[0][:200]


def spark_rows(frame):
    """The rows as weir's JSON spells them. On a local relation this starts no job, and takes milliseconds."""
    rows = frame._jdf.selectExpr(frame._sc._jvm.PythonUtils.toSeq([f"to_json(struct(*), {SPELLING})"])).collectAsList()
    texts = [rows.get(i).getString(0) for i in range(rows.size())]
    return [conform.parse(re.sub(r"(T\d\d:\d\d:\d\d\.\d{3})000", r"\1", text)) for text in texts]


def weir_rows(ws, queries, schema, rows, mode="append", time_zone="UTC"):
    """For each query over the source `t`, its rows or a `Refused`. A row that fails is missing."""
    ws.write("t/1.json", rows)
    results = []
    for start in range(0, len(queries), STREAMS_PER_RUN):
        results += run_together(ws, queries[start : start + STREAMS_PER_RUN], schema, mode, time_zone)
    return results


def run_together(ws, queries, schema, mode, time_zone):
    results = [[] for _ in queries]
    name = f"run{len(list(ws.path.glob('run*')))}"
    (ws / name).mkdir()
    while numbers := [number for number, result in enumerate(results) if not isinstance(result, Refused)]:
        # One stream a line, so that a message's line number tells the query.
        lines = ["streams:"]
        for number in numbers:
            lines += [f"  s{number}: {{sql: {json.dumps(queries[number], ensure_ascii=False).replace('${', '$${')}}}"]
        lines += [f"time_zone: {time_zone}", "max_rejects: 100%", "sources:"]
        lines += [f"  t: {{type: files, path: t, format: json, schema: {json.dumps(schema)}}}", "sinks:"]
        for number in numbers:
            sink = {"type": "console", "format": "json", "mode": mode, "batch_id_column": f"_{number}"}
            lines += [f"  s{number}: {json.dumps(sink | {'from': f's{number}'})}"]
        ws.write(PIPELINE, "\n".join(lines) + "\n")
        done = ws.weir("run", "--available-now", "--state-dir", name, PIPELINE, status=None)
        if done.status == 0:
            for row in conform.parse_rows(done.stdout):
                results[int(row.popitem()[0][1:])].append(row)
            break
        errors = re.findall(r"pipeline\.yaml:(\d+):\d+: (?!warning)(.*)", done.log)
        assert done.status == 78 and errors, done.log
        for line, message in errors:
            assert int(line) - 2 < len(numbers), done.log
            results[numbers[int(line) - 2]] = Refused(message)
    return results


def shown(value):
    return json.dumps(value, ensure_ascii=False, default=lambda x: f"<{x}>" if isinstance(x, Decimal) else repr(x))
