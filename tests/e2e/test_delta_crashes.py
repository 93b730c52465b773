"""The Delta sink is killed at every crash point, alone and while delta-rs appends: each row once, in a table that opens."""

import threading
from contextlib import contextmanager, suppress

import pyarrow as pa
import pytest
from delta_tables import delta_pipeline, query, table_rows, versions, write_batch
from deltalake import CommitProperties, DeltaTable, PostCommitHookProperties, write_deltalake
from deltalake.exceptions import CommitFailedError
from harness import KILLED, crash_points

BATCHES = 6
SCHEMA = "id BIGINT, p BIGINT, n BIGINT"
SINKS = {
    "append": ((), {}),
    "complete": ([{"aggregate": {"by": "id, p", "compute": "sum(n) AS n"}}], {"mode": "complete"}),
    "merge": (
        [{"aggregate": {"by": "id, p", "compute": "sum(n) AS n"}}],
        {"mode": "update", "merge": {"key": "id"}, "change_feed": True},
    ),
}
# Any pipeline with a sink passes these; test_crashes.py has the engine's others.
COMMIT_POINTS = [name for name in crash_points("engine") if name.startswith(("batch_", "sink_"))]
# These have tests of their own.
OTHER_POINTS = {
    "delta_compacted",
    "delta_file_vacuumed",
    "delta_log_written",
    "delta_manifests_written",
    "delta_restore_planned",
}
POINTS = [name for name in crash_points("connectors/delta/write") if name not in OTHER_POINTS] + COMMIT_POINTS
PUBLISH_POINTS = ["delta_staged", "batch_committed", "delta_prepared", "delta_committed"]


def lay_out(ws, kind, log_expires, bucket=None):
    """Returns the rows that the table must end with."""
    properties = {"delta.checkpointInterval": "2"}
    if log_expires:
        properties["delta.logRetentionDuration"] = "interval 0 seconds"
    columns = pa.schema(dict.fromkeys(("id", "p", "n"), pa.int64()))
    path, storage = (bucket.url("out"), bucket.delta_rs_options) if bucket else (ws / "out", None)
    write_deltalake(path, columns.empty_table(), partition_by="p", configuration=properties, storage_options=storage)
    steps, sink = SINKS[kind]
    ws.pipeline(delta_pipeline(SCHEMA, steps, **sink, **({"path": path, **bucket.options} if bucket else {})))
    rows = [[{"id": key, "p": key % 2, "n": 1} for key in (batch, batch + 1)] for batch in range(BATCHES)]
    for batch in rows:
        write_batch(ws, batch)
    if kind == "append":
        return [row for batch in rows for row in batch]
    return [{"id": key, "p": key % 2, "n": 1 + (0 < key < BATCHES)} for key in range(BATCHES + 1)]


def crash_and_recover(ws, point):
    """At the first visit, again during recovery, and at a later one, unless the input ends first."""
    assert ws.run(crash_at=point, status=None).status == KILLED
    for visit in (1, 2):
        query(ws / "out")
        assert ws.run(crash_at=f"{point}:{visit}", status=None).status in (0, KILLED)
    query(ws / "out")
    ws.run()


@pytest.mark.parametrize(
    ("kind", "point"),
    [("append", point) for point in POINTS]
    + [(kind, point) for kind in ("complete", "merge") for point in PUBLISH_POINTS],
)
def test_killed_at_a_crash_point(ws, kind, point):
    want = lay_out(ws, kind, log_expires=kind == "append")
    crash_and_recover(ws, point)
    assert table_rows(ws / "out") == want
    assert versions(ws / "out")[-1] == BATCHES
    if kind == "merge":
        changes = pa.table(DeltaTable(ws / "out").load_cdf(starting_version=1).read_all())
        assert len(changes) == BATCHES + 1 + 2 * (BATCHES - 1)


@contextmanager
def delta_rs_appending(path):
    """Gives the list of the rows that it has committed."""
    rows, failures, stop = [], [], threading.Event()
    options = {
        "commit_properties": CommitProperties(max_commit_retries=1000),
        "post_commithook_properties": PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False),
    }

    def append():
        try:
            while not rows or not stop.is_set():
                row = {"id": -1 - len(rows), "p": 0, "n": 0}
                # delta-rs gives up an append during which a merge removes a file.
                with suppress(CommitFailedError):
                    write_deltalake(path, pa.Table.from_pylist([row]), mode="append", **options)
                    rows.insert(0, row)
        except Exception as failure:
            failures.append(failure)

    thread = threading.Thread(target=append)
    thread.start()
    try:
        yield rows
    finally:
        stop.set()
        thread.join()
    assert not failures


# A log that expires at once would be pulled from under delta-rs.
@pytest.mark.parametrize(
    ("kind", "point"),
    [("append", point) for point in POINTS if point != "delta_log_entry_removed"] + [("merge", "delta_prepared")],
)
def test_killed_while_delta_rs_appends(ws, kind, point):
    want = lay_out(ws, kind, log_expires=False)
    if kind == "merge":
        # delta-rs gives up an append during which the table's properties change.
        DeltaTable(ws / "out").alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    with delta_rs_appending(ws / "out") as theirs:
        crash_and_recover(ws, point)
    assert table_rows(ws / "out") == theirs + want


def test_killed_while_compacting(ws):
    ws.pipeline(delta_pipeline(SCHEMA, partition_by="p"))
    want = [{"id": key, "p": 0, "n": 1} for key in range(70)]
    write_batch(ws, want[:1])
    ws.run()
    for row in want[1:]:
        write_batch(ws, [row])
    with delta_rs_appending(ws / "out") as theirs:
        crash_and_recover(ws, "delta_compacted")
    assert table_rows(ws / "out") == theirs + want


@pytest.mark.parametrize("point", PUBLISH_POINTS)
def test_killed_while_making_the_table(ws, point):
    ws.pipeline(delta_pipeline())
    write_batch(ws, [{"id": 1}])
    ws.run(crash_at=point, status=KILLED)
    ws.run()
    assert (table_rows(ws / "out"), versions(ws / "out")) == ([{"id": 1}], [0])
