"""The files sink and the rejects folder: what they write, and what survives crashes, restores and deletions."""

import shutil
import stat
from urllib.parse import unquote

import pytest
from harness import KILLED, copy_pipeline, crash_points, json_lines, unordered

SCHEMA = "id BIGINT, key STRING"
NULL = "__HIVE_DEFAULT_PARTITION__"


def staged(ws, folder="out"):
    return sorted((ws / folder).glob(".weir/*/staged-*"))


def ids(rows):
    return sorted(row["id"] for row in rows)


def run_with(ws, *values, **options):
    ws.write(f"in/{values[0]}", [{"id": value, "key": str(value % 2)} for value in values])
    return ws.run(**options)


@pytest.mark.parametrize(
    ("columns", "form", "suffix", "want"),
    [
        ("*", "json", ".json", '{"id":1,"key":"a,b"}\n{"id":2,"key":"c"}\n'),
        ("*", "csv", ".csv", 'id,key\n1,"a,b"\n2,c\n'),
        ("key", "text", ".txt", "a,b\nc\n"),
    ],
)
def test_writes_each_format(ws, columns, form, suffix, want):
    ws.pipeline(copy_pipeline(SCHEMA, [{"select": columns}], sink={"format": form}))
    ws.write("in/1", [{"id": 1, "key": "a,b"}])
    ws.write("in/2", [{"id": 2, "key": "c"}])
    ws.run()
    assert [(part.suffix, part.read_text()) for part in ws.parts()] == [(suffix, want)]


def test_a_batch_without_rows_writes_no_file(ws):
    ws.pipeline(copy_pipeline(SCHEMA, [{"filter": "id < 0"}], sink={"format": "csv"}))
    run_with(ws, 1)
    assert [path for path in (ws / "out").rglob("*") if path.is_file()] == []


def test_no_partition_value_escapes_or_breaks_the_folder(ws):
    folders = {
        "plain é": "key=plain é",
        "a/b": "key=a%2Fb",
        "..": "key=..",
        "../../up": "key=..%2F..%2Fup",
        "a=1%2F:\n\0": "key=a%3D1%252F%3A%0A%00",
        "x" * 251: "key=" + "x" * 251,
        NULL: "key=%5F" + NULL[1:],
        "": f"key={NULL}",
        None: f"key={NULL}",
    }
    too_long = ["x" * 252, "/" * 84, "y" * 100000]
    ws.pipeline(copy_pipeline(SCHEMA, sink={"partition_by": "key"}))
    ws.write("in/1", [{"id": i, "key": key} for i, key in enumerate([*folders, *too_long])])
    ws.run()
    found = {row["id"]: (part.parent, row) for part in ws.parts() for row in json_lines(part.read_text())}
    assert found == {i: (ws / "out" / folder, {"id": i}) for i, folder in enumerate(folders.values())}
    assert [row["reason"] for row in ws.rejects()] == ["sink"] * len(too_long)


def test_partitions_by_several_typed_columns(ws):
    ws.pipeline(copy_pipeline("id INT, day DATE, ts TIMESTAMP", sink={"partition_by": ["DAY", "ts"], "format": "csv"}))
    ws.write("in/1", [{"id": 1, "day": "2026-03-01", "ts": "2026-03-01T12:30:00Z"}])
    ws.run()
    [part] = ws.parts()
    assert part.parent == ws / "out/day=2026-03-01/ts=2026-03-01 12%3A30%3A00"
    assert part.read_text() == "id\n1\n"


def test_many_partitions_take_few_descriptors_and_keep_their_order(ws):
    ws.pipeline(copy_pipeline(SCHEMA + ", pad STRING", sink={"partition_by": "key"}))
    count, keys = 24000, 400  # More than the sink holds in memory.
    ws.write("in/1", [{"id": i, "key": str(i % keys), "pad": "x" * 600} for i in range(count)])
    ws.run(under=["prlimit", "--nofile=40"])
    found = {unquote(part.parent.name): [row["id"] for row in json_lines(part.read_text())] for part in ws.parts()}
    assert len(ws.parts()) == keys
    assert found == {f"key={key}": list(range(key, count, keys)) for key in range(keys)}


@pytest.mark.parametrize(
    ("partition_by", "message"),
    [("kye", "did you mean 'key'?"), ("key, KEY", "twice"), ("tags", "cannot partition by 'tags'")],
)
def test_refuses_bad_partition_columns(ws, partition_by, message):
    ws.pipeline(copy_pipeline(SCHEMA + ", tags ARRAY<STRING>", sink={"partition_by": partition_by}))
    assert message in ws.check(status=78).log


@pytest.mark.parametrize("nth", [1, 2])
@pytest.mark.parametrize(
    "point", [name for name in crash_points("connectors/files") if not name.startswith(("after_read_", "rejects_"))]
)
def test_a_crash_neither_loses_nor_repeats_a_row(ws, point, nth):
    ws.pipeline(copy_pipeline(SCHEMA, source={"max_files_per_trigger": 1}, sink={"partition_by": "key"}))
    for i in range(3):
        ws.write(f"in/{i}", f'{{"id": {2 * i}, "key": "a"}}\nbad {i}\n{{"id": {2 * i + 1}, "key": "b"}}\n')
    ws.run(crash_at=f"{point}:{nth}", status=KILLED)
    visible = {part: part.read_bytes() for part in ws.parts()}
    ws.run()
    assert ids(ws.output()) == list(range(6))
    assert [row["record"] for row in ws.rejects()] == ["bad 0", "bad 1", "bad 2"]
    assert all(part.read_bytes() == contents for part, contents in visible.items())
    assert staged(ws) == staged(ws, "state/pipeline.rejects") == []


def test_a_reader_may_take_files_away_between_a_crash_and_the_restart(ws):
    ws.pipeline(copy_pipeline(SCHEMA, sink={"partition_by": "key"}))
    run_with(ws, 1, 2, crash_at="files_renamed", status=KILLED)
    taken = ws.output()
    shutil.rmtree(ws.parts()[0].parent)
    ws.run()
    assert ids(taken + ws.output()) == [1, 2]


def test_a_staged_file_that_vanished_stops_the_pipeline(ws):
    ws.pipeline(copy_pipeline(SCHEMA, sink={"partition_by": "key"}))
    run_with(ws, 1, 2, crash_at="batch_committed", status=KILLED)
    lost = staged(ws)[1]
    lost.rename(ws / "lost")
    assert "has vanished" in ws.run(status=1).log
    assert ws.parts() == []
    (ws / "lost").rename(lost)
    ws.run()
    assert ids(ws.output()) == [1, 2]


@pytest.mark.parametrize("rows_in_backup", [True, False])
def test_a_restored_checkpoint_is_refused(ws, rows_in_backup):
    ws.pipeline(copy_pipeline(SCHEMA))
    if rows_in_backup:
        ws.write("in/1", [{"id": 1}])
    ws.run()
    shutil.copytree(ws / "state", ws / "backup")
    run_with(ws, 2)
    before = ws.output()
    shutil.rmtree(ws / "state")
    (ws / "backup").rename(ws / "state")
    log = ws.run(status=1).log
    assert "restored from a backup" in log
    assert "weir reset pipeline.yaml --sink out" in log
    assert ws.output() == before
    ws.weir("reset", "--state-dir", "state", "pipeline.yaml", "--sink", "out", "--yes")
    ws.run()
    run_with(ws, 3)
    assert ids(ws.output()) == ids(before) + [2, 3]


def test_a_copied_checkpoint_cannot_run_beside_the_original(ws):
    ws.pipeline(copy_pipeline(SCHEMA))
    run_with(ws, 1)
    shutil.copytree(ws / "state", ws / "copy")
    daemon = ws.start()
    ws.write("in/2", [{"id": 2}])
    daemon.wait_until(lambda: len(ws.parts()) == 2)
    result = ws.weir("run", "--available-now", "--state-dir", "copy", "pipeline.yaml", status=1)
    assert "with a copy of this checkpoint" in result.log


def test_a_deleted_output_folder_is_noticed_but_deleted_parts_are_fine(ws):
    ws.pipeline(copy_pipeline(SCHEMA))
    run_with(ws, 1)
    ws.parts()[0].unlink()
    run_with(ws, 2)
    assert ids(ws.output()) == [2]
    shutil.rmtree(ws / "out")
    assert "no longer has this sink's commit marker" in run_with(ws, 3, status=1).log
    assert not (ws / "out").exists()


def test_sinks_and_pipelines_share_a_folder(ws):
    spec = copy_pipeline(SCHEMA)
    spec["sinks"]["again"] = dict(spec["sinks"]["out"])
    ws.pipeline(spec)
    ws.pipeline(copy_pipeline(SCHEMA), name="other.yaml")
    run_with(ws, 1, crash_at="batch_committed", status=KILLED)
    ws.run(path="other.yaml")
    ws.run()
    assert unordered(ws.output()) == [{"id": 1, "key": "1"}] * 3


def test_the_rejects_folder_is_private_made_when_needed_and_may_be_deleted(ws):
    ws.pipeline(copy_pipeline(SCHEMA))
    folder = ws / "state/pipeline.rejects"
    run_with(ws, 1)
    assert not folder.exists()

    ws.write("in/bad-1", "bad 1\n")
    ws.run(crash_at="batch_committed", status=KILLED)
    shutil.rmtree(folder)
    daemon = ws.start()
    for record in ("bad 2", "bad 3"):
        ws.write(f"in/{record}", record + "\n")
        [row] = daemon.wait_until(ws.rejects)
        assert row["record"] == record
        modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [folder, *folder.rglob("*")]}
        assert modes == {(True, 0o700), (False, 0o600)}
        shutil.rmtree(folder)
    daemon.stop()
