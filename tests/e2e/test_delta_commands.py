"""A Delta sink's options in `weir test`, `preview`, `explain`, `check` and `export spark`."""

import pytest
from delta_tables import add_batch, delta_pipeline, write_batch

POSITIVE = {"delta.constraints.c": "v > 0"}
ROWS = [{"id": 1, "v": 5}, {"id": 2, "v": -5}, {"id": 3}]


@pytest.mark.parametrize("schema", ["id BIGINT, v INT", None])
@pytest.mark.parametrize("sink", [{}, {"merge": {"key": "id"}}])
def test_a_trial_rejects_what_the_files_constraint_would(ws, schema, sink):
    ws.pipeline(delta_pipeline(schema, table_properties=POSITIVE, **sink))
    expected = {"out": [{"id": 1}], "rejects": [{"reason": "sink"}] * 2}
    ws.pipeline({"pipeline": "pipeline.yaml", "runs": [{"rows": {"events": ROWS}, "expect": expected}]}, "case.yaml")
    ws.weir("test", "case.yaml")
    write_batch(ws, ROWS)
    preview = ws.weir("preview", "pipeline.yaml", "--format", "json")
    assert [row["id"] for row in preview.rows] == [1] and "2 rejected" in preview.log
    assert not (ws / "out").exists()


def test_a_trial_takes_options_that_need_an_existing_table(ws):
    ws.pipeline(delta_pipeline(cluster_by="generated"))
    write_batch(ws, [{"id": 1}])
    preview = ws.weir("preview", "pipeline.yaml", "--format", "json")
    assert preview.rows == [{"id": 1}] and "rejects no row here" in preview.log


def test_explain_shows_the_tables_set_up_and_upkeep(ws):
    def explained(**sink):
        ws.pipeline(delta_pipeline("id BIGINT, v INT", **sink))
        return ws.weir("explain", "pipeline.yaml").stdout

    kept = "delta.deletedFileRetentionDuration"
    text = explained(cluster_by="v", change_feed=True, deletion_vectors=True, table_properties={kept: "2 days"})
    for fact in "clustered by v", "feed is on", "vectors are on", "older than 2 days", "compaction in the background":
        assert fact in text
    add_batch(ws, ROWS)
    text = explained(auto_compact=False, table_properties={kept: "9 days"})
    for fact in "clustered by v", "older than 2 days", "9 days (for a new table", "compaction off":
        assert fact in text
    text = explained(path="other", partition_by="v", auto_vacuum=False)
    assert "partitioned by v" in text and "vacuum     off" in text


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        ("    cluster_by: nope\n", ":8:"),
        ("    table_properties:\n      delta.appendOnly: true\n      delta.constraints.c: nope > 0\n", ":10:7:"),
        ("    table_properties:\n      delta.logRetentionDuration: 1 day\n", ":9:7:"),
        ("    partition_by: v\n    table_properties:\n      delta.dataSkippingStatsColumns: nope\n", ":10:7:"),
    ],
)
def test_check_points_at_the_option(ws, lines, place):
    source = "sources:\n  s: {type: files, path: in, format: json, schema: 'id INT, v INT'}\n"
    ws.write("pipeline.yaml", source + "sinks:\n  o:\n    type: delta\n    from: s\n    path: out\n" + lines)
    assert f"pipeline.yaml{place}" in ws.check(status=78).log


def test_check_knows_each_way_to_a_change_feed(ws):
    def warns(**sink):
        ws.pipeline(delta_pipeline(merge={"key": "id"}, **sink))
        return "set `change_feed: true` on the sink" in ws.weir("check", "pipeline.yaml", "reader.yaml").log

    source = {"type": "delta", "path": "out", "change_feed": True}
    ws.pipeline({"sources": {"t": source}, "sinks": {"o": {"type": "console", "from": "t"}}}, "reader.yaml")
    feed = {"delta.enableChangeDataFeed": True}
    assert not warns(table_properties=feed)
    assert warns()
    add_batch(ws, [{"id": 1}])
    assert warns(table_properties=feed)
    ws.weir("delta", "alter", "out", "--set", "delta.enableChangeDataFeed=true")
    assert not warns()


def test_an_export_leaves_out_what_only_databricks_takes(ws):
    refused = {
        "delta.targetFileSize": "32m",
        "delta.isolationLevel": "WriteSerializable",
        "delta.autoOptimize.autoCompact": "auto",
        "delta.tuneFileSizesForRewrites": "true",
        "delta.parquet.compression.codec": "zstd",
    }
    ws.pipeline(delta_pipeline("id BIGINT, v INT", table_properties=refused | POSITIVE))
    job = ws.weir("export", "spark", "pipeline.yaml").stdout
    for key, value in refused.items():
        assert job.count(key) == 1 and f"only Databricks takes it: {key} = {value}." in job
    assert '"delta.constraints.c": "v > 0"' in job and "breaks a constraint stops the job" in job
