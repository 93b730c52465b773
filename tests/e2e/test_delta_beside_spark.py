"""What a table that Spark shares asks of weir: manifests, and a look at whether its commits are still its own."""

from collections import defaultdict
from urllib.parse import unquote

import pytest
from delta_tables import add_batch, delta_pipeline, ids, set_properties, versions, write_batch
from deltalake import DeltaTable

MANIFESTS = {"compatibility.symlinkFormatManifest.enabled": "true"}


def listed(out):
    root = out / "_symlink_format_manifest"
    return {
        str(file.parent.relative_to(root)): sorted(file.read_text().splitlines()) for file in root.rglob("manifest")
    }


def live(out):
    folders = defaultdict(list)
    for path in DeltaTable(out).get_add_actions()["path"].to_pylist():
        file = out / unquote(path)
        folders[str(file.parent.relative_to(out))].append(f"file:{file}")
    return {folder: sorted(files) for folder, files in folders.items()}


def start(ws, **sink):
    ws.pipeline(delta_pipeline("id BIGINT, p STRING", **sink))
    add_batch(ws, [{"id": 1, "p": "a b/c%"}, {"id": 2, "p": None}, {"id": 3, "p": "gone"}])
    set_properties(ws / "out", **MANIFESTS)
    return ws / "out"


@pytest.mark.parametrize("sink", [{"partition_by": "p"}, {}], ids=["partitioned", "flat"])
def test_manifests_follow_every_writer(ws, sink):
    out = start(ws, **sink)
    add_batch(ws, [{"id": 4, "p": "a b/c%"}])
    assert listed(out) == live(out) and len(listed(out)) == (3 if sink else 1)
    DeltaTable(out).delete("p = 'gone'")
    add_batch(ws, [{"id": 5, "p": None}])
    assert listed(out) == live(out)
    ws.weir("delta", "optimize", "out")
    assert listed(out) == live(out)
    moved = out.rename(ws / "moved")
    ws.weir("delta", "restore", "moved", "--to", "2")
    assert listed(moved) == live(moved)


@pytest.mark.parametrize("point", ["delta_log_written", "delta_manifests_written"])
def test_manifests_catch_up_after_a_crash_and_other_partitions_are_not_read(ws, point):
    out = start(ws, partition_by="p")
    add_batch(ws, [{"id": 4, "p": "new"}])
    other = out / "_symlink_format_manifest/p=gone/manifest"
    other.write_text("untouched\n")
    checksum = out / "_symlink_format_manifest/p=new/.manifest.crc"
    checksum.write_text("old")
    add_batch(ws, [{"id": 5, "p": "new"}], crash_at=point, status=-9)
    ws.run()
    assert listed(out) == live(out) | {"p=gone": ["untouched"]}
    assert len(listed(out)["p=new"]) == 2 and not checksum.exists()


def test_a_manifest_that_cannot_be_written_repeats_no_row(ws):
    out = start(ws)
    obstacle = out / "_symlink_format_manifest/.manifest.crc"
    ws.run()
    obstacle.mkdir()
    assert "its manifests could not follow" in add_batch(ws, [{"id": 4}], status=1).log
    obstacle.rmdir()
    obstacle.with_name("manifest").unlink()
    ws.run()
    assert ids(out) == [1, 2, 3, 4] and listed(out) == live(out)


@pytest.mark.parametrize("later_commits", [0, 1])
def test_a_commit_that_spark_overwrote_is_noticed(ws, later_commits):
    out = ws / "out"
    ws.pipeline(delta_pipeline())
    add_batch(ws, [{"id": 0}])
    daemon = ws.start()
    for version in range(1, 2 + later_commits):
        write_batch(ws, [{"id": version}])
        daemon.wait_for_log(f"batch {version}:")
    ws.write("theirs", [{"commitInfo": {"engineInfo": "Apache-Spark/4.1.0 Delta-Lake/4.1.0"}}])
    (ws / "theirs").rename(out / f"_delta_log/{1:020}.json")
    write_batch(ws, [{"id": 9}])
    daemon.wait_for_log("Spark has overwritten this sink's commit .*01.json with its own, so the table lacks batch 1")
    daemon.stop(status=None)
    assert versions(out)[-1] == 1 + later_commits
    if not later_commits:
        assert "may have overwritten a commit" in ws.run(status=1).log
