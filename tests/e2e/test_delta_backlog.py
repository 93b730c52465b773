"""With a backlog, the Delta sink publishes a batch while it encodes the next. That must change nothing else."""

from collections import Counter

import pyarrow as pa
import pytest
from delta_tables import delta_pipeline, paused_at, table_rows, versions, write_batch
from deltalake import write_deltalake
from harness import KILLED, OVERLAP_POINT

FILES, ROWS = 4, 2000
BATCHES = [range(file * ROWS // 2, file * ROWS // 2 + ROWS) for file in range(FILES)]  # Each repeats half of the last.
SUMS = [{"aggregate": {"by": "id", "compute": "sum(n) AS n"}}]
SINKS = {
    "append": ((), {}),
    "complete": (SUMS, {"mode": "complete"}),
    "merge": (SUMS, {"mode": "update", "merge": {"key": "id"}}),
}


def lay_out(ws, kind, **options):
    steps, sink = SINKS[kind]
    ws.pipeline(delta_pipeline("id BIGINT, n BIGINT", steps, **sink, **options))
    for batch in BATCHES:
        write_batch(ws, [{"id": key, "n": 1} for key in batch])


def expected(kind, **more):
    keys = sorted(key for batch in BATCHES for key in batch)
    pairs = [(key, 1) for key in keys] if kind == "append" else Counter(keys).items()
    return [{"id": key, "n": n, **more} for key, n in pairs]


@pytest.mark.parametrize("kind", SINKS)
@pytest.mark.parametrize("point", [OVERLAP_POINT, "delta_prepared", "delta_committed"])
def test_a_kill_beside_the_next_batch_loses_and_repeats_nothing(ws, kind, point):
    lay_out(ws, kind)
    ws.run("--threads", 3, crash_at=f"{point}:2", status=KILLED)
    assert versions(ws / "out") == ([0, 1] if point == "delta_committed" else [0])
    ws.run("--threads", 3)
    assert versions(ws / "out") == list(range(FILES))
    assert table_rows(ws / "out") == expected(kind)


@pytest.mark.parametrize("kind", SINKS)
def test_columns_that_change_beside_the_next_batch_need_no_restart(ws, kind):
    """The first publish adds `n` itself, and finds that another writer has added `note`."""
    lay_out(ws, kind, merge_schema=True)
    write_deltalake(ws / "out", pa.schema({"id": pa.int64()}).empty_table())
    with paused_at(ws, OVERLAP_POINT) as daemon:
        wider = pa.schema({"id": pa.int64(), "note": pa.string()}).empty_table()
        write_deltalake(ws / "out", wider, mode="overwrite", schema_mode="overwrite")
    _, running = daemon.log.split("starting pipeline.yaml")
    assert "warning" not in running.lower() and "another writer" not in running
    assert versions(ws / "out") == list(range(FILES + 2))
    assert table_rows(ws / "out") == expected(kind, note=None)
