"""A path with a scheme never becomes a local folder of that name."""

import json

import pytest
from delta_tables import ids
from harness import copy_pipeline

PLACES = {
    "files source": lambda path: {"sources": {"events": {"type": "files", "path": path, "format": "json"}}},
    "delta source": lambda path: {"sources": {"events": {"type": "delta", "path": path}}},
    "files sink": lambda path: copy_pipeline(sink={"path": path}),
    "delta sink": lambda path: {"sinks": {"out": {"type": "delta", "from": "events", "path": path}}},
    "sqlite sink": lambda path: {"sinks": {"out": {"type": "sqlite", "from": "events", "path": path, "table": "t"}}},
    "table": lambda path: {"tables": {"known": {"type": "delta", "path": path}}},
    "archive": lambda path: copy_pipeline(source={"after_read": {"archive": path}}),
    "checkpoint": lambda path: {"checkpoint": path},
    "include": lambda path: {"include": [path]},
}
ADVICE = {
    "dbfs:/mnt/lake": "DBFS exists only inside Databricks",
    "dbfs:mnt": "DBFS exists only inside Databricks",
    "s3:/bucket/key": "put ./ before it",
    "hdfs:/data": "put ./ before it",
    "C:\\data": "put ./ before it",
    "file:data": "a file: path is absolute",
    "file://host/data": "a file: path is absolute",
    "jdbc:sqlite:/data.db": "the path of the file alone",
}


def run_refused(ws, spec):
    ws.pipeline(copy_pipeline())
    ws.pipeline(json.dumps(copy_pipeline() | spec))
    log = ws.run(status=78).log
    assert sorted(path.name for path in ws.path.iterdir()) == ["in", "pipeline.yaml"]
    return log


@pytest.mark.parametrize("place", PLACES)
def test_every_option_refuses_dbfs(ws, place):
    assert ADVICE["dbfs:/mnt/lake"] in run_refused(ws, PLACES[place]("dbfs:/mnt/lake"))


@pytest.mark.parametrize("place", ["files sink", "delta sink"])
@pytest.mark.parametrize("path", ADVICE)
def test_each_scheme_gets_its_advice(ws, place, path):
    assert ADVICE[path] in run_refused(ws, PLACES[place](path))


@pytest.mark.parametrize(
    "words",
    [
        ("run", "--available-now", "--state-dir", "dbfs:/state", "pipeline.yaml"),
        ("check", "dbfs:/pipelines"),
        ("replay", "pipeline.yaml", "--source", "events", "dbfs:/rejects"),
        ("delta", "history", "dbfs:/table"),
        ("delta", "history", "table", "--ca-file", "dbfs:/ca.pem"),
    ],
)
def test_every_command_refuses_dbfs(ws, words):
    ws.pipeline(copy_pipeline())
    assert "DBFS exists only" in ws.weir(*words, status=2).log
    assert not (ws / "dbfs:").exists()


@pytest.mark.parametrize("scheme", ["file:", "file://", "file://localhost"])
def test_a_file_path_is_the_absolute_path(ws, scheme):
    here = f"{scheme}{ws.path}"
    spec = copy_pipeline(source={"path": f"{here}/in"}, sink={"path": f"{here}/out"})
    spec["sinks"]["table"] = {"type": "delta", "from": "events", "path": f"{here}/table"}
    ws.pipeline(json.dumps(spec))
    ws.write("in/1.json", [{"id": 1}])
    ws.weir("run", "--available-now", "--state-dir", f"{here}/state", f"{here}/pipeline.yaml")
    assert ws.output() == [{"id": 1}] and ids(ws / "table") == [1] and (ws / "state/pipeline.db").exists()
    assert ws.weir("delta", "history", f"{here}/table").stdout
    assert f'"file://{ws.path}/table"' in ws.weir("export", "spark", "pipeline.yaml").stdout


@pytest.mark.parametrize("path", ["logs:2026", "./dbfs:/out", "day/12:00/out"])
def test_a_colon_can_be_part_of_a_name(ws, path):
    ws.pipeline(copy_pipeline(sink={"path": path}))
    ws.write("in/1.json", [{"id": 1}])
    ws.run()
    assert ws.output(path) == [{"id": 1}]
