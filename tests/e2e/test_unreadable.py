"""A source that can read nothing fails a finite run, and shows as `waiting` in a daemon."""

import re

import pytest
from control import Fleet
from harness import copy_pipeline
from test_files_source import UNPRIVILEGED


@pytest.mark.parametrize("source", [{}, {"on_change": "follow"}])
def test_a_missing_folder_fails_a_finite_run(ws, source):
    ws.pipeline(copy_pipeline(source=source))
    (ws / "in").rmdir()
    assert f"source 'events': the folder {ws / 'in'} does not exist; make it" in ws.run(status=1).log


def test_a_finite_run_fails_when_it_may_open_none_of_its_files(ws):
    ws.pipeline(copy_pipeline())
    locked = ws.write("in/1.json", [{"id": 1}])
    locked.chmod(0)
    assert "none of its new files could be read" in ws.run(under=UNPRIVILEGED, status=1).log
    locked.chmod(0o600)
    ws.run(under=UNPRIVILEGED)
    assert ws.output() == [{"id": 1}]


def test_other_sources_are_read_first_and_nothing_is_sealed(ws):
    spec = copy_pipeline(steps=[{"union": ["more"]}])
    spec["sources"]["more"] = spec["sources"]["events"] | {"path": "more"}
    ws.pipeline(spec)
    (ws / "more").rmdir()
    ws.write("in/1.json", [{"id": 1}])
    ws.run("--flush", status=1)
    assert ws.output() == [{"id": 1}]
    ws.write("more/1.json", [{"id": 2}])
    ws.run()
    assert ws.output() == [{"id": 1}, {"id": 2}]


def test_a_missing_delta_table_fails_a_finite_run(ws):
    spec = copy_pipeline()
    spec["sources"]["events"] = {"type": "delta", "path": "nowhere"}
    ws.pipeline(spec)
    assert "there is no Delta table at" in ws.run(status=1).log


@pytest.mark.parametrize(("text", "words"), [(None, "no data to infer"), ("a,b\n", "no good record to infer")])
def test_a_finite_run_fails_without_a_record_that_gives_a_schema(ws, text, words):
    spec = copy_pipeline()
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    if text:
        ws.write("in/1.json", text)
    assert words in ws.run(status=1).log


@pytest.mark.parametrize(("source", "infers"), [({}, False), ({"on_change": "follow"}, False), ({}, True)])
def test_a_daemon_shows_waiting_until_there_is_something_to_read(ws, source, infers):
    fleet = Fleet(ws)
    fleet.define("a", source=source)
    if infers:
        ws.write("pipelines/a.yaml", re.sub(r" *schema: .*\n", "", (ws / "pipelines/a.yaml").read_text()))
    (ws / "in-a").rmdir()
    daemon = fleet.start()
    fleet.wait_for("a", status="waiting")
    fleet.feed("a", 1)
    fleet.expect("a", 1)
    fleet.wait_for("a", status="running")
    assert daemon.stop().log.count("does not exist; make it") == 1


@pytest.mark.parametrize("source", [{}, {"on_change": "follow"}])
def test_a_glob_that_matches_none_of_the_files_is_a_warning(ws, source):
    ws.pipeline(copy_pipeline(source={"glob": "*.json"} | source))
    assert "matches none" not in ws.run().log
    ws.write("in/1.JSON", [{"id": 1}])
    assert "glob '*.json' matches none of the files in" in ws.run("--log-level", "warning").log
    ws.write("in/2.json", [{"id": 2}])
    assert "matches none" not in ws.run().log
