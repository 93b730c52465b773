"""What `weir export spark` writes and refuses. tests/spark runs the jobs."""

import ast
import re

import pytest
from harness import PIPELINE, copy_pipeline


def export(ws, *flags, **options):
    return ws.weir("export", "spark", "--state-dir", "state", *flags, PIPELINE, **options)


def test_secrets_and_variables_stay_references(ws):
    ws.write("password", "sesame-1234\n")
    login = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.username": "me"}
    source = {"type": "kafka", "brokers": "${BROKERS}", "topics": "t", "format": "json", "schema": "id INT"}
    source["properties"] = login | {"sasl.password": "${file:password}"}
    ws.pipeline(copy_pipeline() | {"sources": {"events": source}})
    job = export(ws, env={"BROKERS": "127.0.0.1:1"}).stdout
    ast.parse(job)
    assert "sesame" not in job and "127.0.0.1:1" not in job
    assert 'secret_file("password"' in job and '"BROKERS"' in job

    source["properties"]["sasl.password"] = "sesame-1234"
    ws.pipeline(copy_pipeline() | {"sources": {"events": source}})
    result = export(ws, env={"BROKERS": "127.0.0.1:1"}, status=None)
    assert "sesame" not in result.stdout + result.log


def test_options_have_their_connectors_defaults(ws):
    source = {"type": "kafka", "brokers": "127.0.0.1:1", "topics": "t", "format": "json", "schema": "id INT"}
    sinks = {"out": {"type": "console", "from": "events", "max_width": "1_000"}}
    ws.pipeline({"sources": {"events": source}, "sinks": sinks})
    job = export(ws).stdout
    assert '.option("maxOffsetsPerTrigger", 1000000)' in job and "show(100, truncate=1000)" in job

    # With a limit in bytes, a Delta source has none in files. Its schema is unknown, so nothing else is bound.
    table = {"type": "delta", "path": "missing", "max_bytes_per_trigger": "1 KiB"}
    ws.pipeline({"sources": {"events": table}, "sinks": sinks})
    job = export(ws).stdout
    assert '.option("maxBytesPerTrigger", 1024)' in job and "maxFilesPerTrigger" not in job
    assert "show(100, truncate=1000)" in job


def test_a_format_brings_its_package(ws):
    ws.pipeline(copy_pipeline(source={"format": "avro"}))
    assert "--packages org.apache.spark:spark-avro_2.13:4.1.2 " in export(ws).stdout


def test_users_text_stays_text(ws):
    text = '\'"""\\\\ {x} é\n# "\''
    ws.pipeline(copy_pipeline("id STRING", [{"filter": f"id <> {text}"}]))
    tree = ast.parse(export(ws).stdout)
    assert f"id <> {text}" in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


def test_differences_are_noted_where_they_apply(ws):
    steps = [{"deduplicate": {"by": "id"}}]
    ws.pipeline(copy_pipeline("id INT", steps))
    lines = export(ws).stdout.splitlines()
    place = next(number for number, line in enumerate(lines) if "dropDuplicates" in line)
    assert "Unlike weir" in "".join(lines[place - 3 : place])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"steps": [{"call": {"command": ["cat"], "returns": "x INT"}}]}, "`call`"),
        ({"source": {"on_change": "follow"}}, "on_change"),
        ({"sink": {"type": "exec", "command": ["cat"], "path": None}}, "`exec` cannot be exported"),
        ({"sink": {"batch_id_column": "batch"}}, "batch_id_column"),
    ],
)
def test_what_spark_cannot_express_is_refused_by_name(ws, changes, words):
    spec = copy_pipeline(**changes)
    spec["sinks"]["out"] = {name: value for name, value in spec["sinks"]["out"].items() if value is not None}
    ws.pipeline(spec)
    result = export(ws, status=78)
    assert words in result.log and result.stdout == ""


def test_resume_refuses_a_gap_or_a_repeat_and_says_that_state_stays(ws, mock):
    mock.send(mock.topic(), [{"id": 1}, {"id": 2}])
    ws.pipeline(mock.pipeline("events", [{"deduplicate": {}}]))
    assert "no checkpoint" in export(ws, "--resume", status=1).log
    ws.run(crash_at="batch_committed", status=None)
    assert "may not have reached sink 'out'" in export(ws, "--resume", status=1).log
    daemon = ws.start()
    daemon.wait_until(ws.output)
    assert "is running" in export(ws, "--resume", status=1).log
    daemon.stop()
    result = export(ws, "--resume")
    assert '{"events": {"0": 2}}' in result.stdout
    assert "is stateful: " in result.log and "state" in result.stdout


KAFKA = {"type": "kafka", "brokers": "127.0.0.1:1"}
# For each use of a format: its connector, its option, and what the job holds for each format that can be exported.
FORMAT_USES = {
    "files source": ("source", "files", "format", '.format("{}")', "json csv text avro parquet binary"),
    "files table": ("table", "files", "format", '.format("{}")', "json csv text avro parquet binary"),
    "files sink": ("sink", "files", "format", '.format("{}")', "json csv text parquet"),
    "kafka source": ("source", "kafka", "format", "F.from_{}(", "json csv text"),
    "kafka key": ("source", "kafka", "key_format", "F.from_{}(", "json csv text"),
    "kafka sink": ("sink", "kafka", "format", "F.to_{}(", "json csv text"),
}


def offered_formats(ws, kind, type_name, option):
    page = ws.weir("reference").stdout.split(f"### `{type_name}` {kind}\n")[1]
    return re.findall(r"`(\w+)`", re.search(rf"^\| `{option}` \| ([^|]+)", page, re.M)[1])


def pipeline_with(kind, connector):
    spec = {"sources": {"events": {"type": "files", "path": "in", "format": "text"}}}
    spec["sinks"] = {"out": {"from": "events"} | (connector if kind == "sink" else {"type": "console"})}
    if kind == "source":
        spec["sources"]["events"] = connector
    if kind == "table":
        spec["tables"] = {"other": connector}
    if kind != "sink":
        steps = [{"join": {"with": "other", "condition": "true"}}] if kind == "table" else []
        spec["streams"] = {"result": {"from": "events", "steps": [*steps, {"select": "_metadata IS NULL AS bare"}]}}
        spec["sinks"]["out"]["from"] = "result"
    return spec


@pytest.mark.parametrize("use", FORMAT_USES)
def test_every_format_is_translated_or_refused_by_name(ws, use):
    kind, type_name, option, call, translated = FORMAT_USES[use]
    offered = offered_formats(ws, kind, type_name, option)
    assert set(translated.split()) <= set(offered)
    for name in offered:
        connector = {"type": "files", "path": "data"}
        if type_name == "kafka":
            connector = KAFKA | {"topic" if kind == "sink" else "topics": "t", "format": "text"}
        if type_name == "kafka" and name == "avro":
            connector["schema_registry"] = "http://127.0.0.1:1"
        if kind != "sink" and name in ("json", "csv", "avro", "parquet"):
            connector[option.replace("format", "schema")] = "id INT"
        ws.pipeline(pipeline_with(kind, connector | {option: name}))
        if name not in translated.split():
            result = export(ws, status=78)
            assert f"format `{name}` cannot be exported" in result.log and result.stdout == ""
            continue
        job = export(ws).stdout
        ast.parse(job)
        if type_name == "kafka" and name == "text":
            assert "F.from_" not in job and "F.to_" not in job
        else:
            assert call.format("binaryFile" if name == "binary" else name) in job


def test_a_store_has_hadoops_names(ws):
    store = {"endpoint": "http://127.0.0.1:1", "region": "eu-west-1", "request_timeout": "5s"}
    ws.pipeline(copy_pipeline(source=store | {"path": "s3n://bucket/in"}))
    job = export(ws).stdout
    assert '.load("s3a://bucket/in")' in job and "--packages org.apache.hadoop:hadoop-aws:" in job
    assert '"fs.s3a.endpoint.region": "eu-west-1", "fs.s3a.path.style.access": "true"' in job
    assert "`request_timeout` is left out" in job

    ws.pipeline(copy_pipeline(source=store | {"path": "s3://bucket/in", "addressing": "virtual"}))
    assert "path.style" not in export(ws).stdout
    # A local folder ignores a store's options, and so does the job.
    ws.pipeline(copy_pipeline(source=store))
    assert "s3a" not in export(ws).stdout


@pytest.mark.parametrize(("options", "value"), [({}, True), ({"multi_line": False}, False)])
def test_csv_cells_span_lines_as_in_weir(ws, options, value):
    ws.pipeline(copy_pipeline(source={"format": "csv"} | options))
    assert f'.option("multiLine", {value})' in export(ws).stdout
