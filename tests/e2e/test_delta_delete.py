"""`weir delta delete`."""

import datetime
import json

import pyarrow as pa
import pytest
from delta_tables import (
    actions,
    add_batch,
    data_files,
    delta_pipeline,
    ids,
    live_files,
    paused_at,
    set_properties,
    versions,
)
from deltalake import write_deltalake
from test_delta_merge import MERGE, SCHEMA, append, feed, row
from test_delta_vectors import VECTORS, marked, vector_files

FEED = {"delta.enableChangeDataFeed": "true"}
both_ways = pytest.mark.parametrize("properties", [{}, VECTORS], ids=["rewrite", "vectors"])


def delete(ws, condition, *flags, **options):
    return ws.weir("delta", "delete", "out", "--where", condition, *flags, **options)


@both_ways
def test_a_null_keeps_its_row_and_the_feed_has_the_others(ws, properties):
    out = ws / "out"
    rows = [row(1, "a", 7), row(2, "a", None), row(3, "a", 1), row(4, "b", 8), row(5, "c", 1)]
    append(ws, rows, partition_by="p", configuration=properties | FEED)
    before = set(out.rglob("*"))
    assert delete(ws, "v > 0 OR p = 'c'", "--dry-run").stdout == "It would delete 4 rows.\n"
    assert set(out.rglob("*")) == before
    assert delete(ws, "v > 5").stdout == "Deleted 2 rows, as version 1.\n"
    assert (ids(out), len(actions(out, "remove")), len(actions(out, "add"))) == ([2, 3, 5], 2, 1)
    assert marked(out) == ([1] if properties else [])
    (info,) = actions(out, "commitInfo")
    assert (info["operation"], json.loads(info["operationParameters"]["predicate"])) == ("DELETE", ["v > 5"])
    assert delete(ws, "v > 5").stdout == "Nothing was changed: no row matches.\n"
    assert feed(out, 1) == [(1, 1, "delete", "a", 7), (1, 4, "delete", "b", 8)]

    # A partition goes unread, and needs no files of changes.
    for file in (out / "p=a").iterdir():
        file.write_bytes(b"")
    assert delete(ws, "upper(p) = 'A'").stdout == "Deleted 2 rows, as version 2.\n"
    assert (ids(out), actions(out, "cdc"), actions(out, "add")) == ([5], [], [])


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("id IN (1, 15, 30)", [2, 10, 12]),
        ("NOT (id >= 2 AND 12 >= id) AND id < 5000000000 AND id < 10", [2, 10, 12]),
        ("id BETWEEN 2 AND 9 OR p = 'z' OR id = NULL", [1, 10, 12]),
        ("v IS NOT NULL AND id % 2 = 0", [1, 10, 12]),
        ("p <> 'b' AND id + 0 = 1", [2, 10, 12]),
    ],
)
def test_a_file_that_cannot_match_is_not_read(ws, condition, left):
    schema = pa.schema([("id", pa.int32()), ("p", pa.string()), ("v", pa.int64())])
    for rows in [[row(1), row(2)], [row(10, "b", None), row(12, "b", None)]]:
        write_deltalake(ws / "out", pa.Table.from_pylist(rows, schema), mode="append")
    other = ws / "out" / actions(ws / "out", "add")[0]["path"]
    other.rename(ws / "hidden")
    delete(ws, condition)
    (ws / "hidden").rename(other)
    assert ids(ws / "out") == left


@pytest.mark.parametrize(
    ("condition", "left"),
    [
        ("id <= 1 OR 4 <= id", [2, 3]),
        ("NOT id IN (1, 4)", [1, 4]),
        ("id <> 1", [1]),
        ("NOT id < 4", [1, 2, 3]),
        ("v IS NULL", [1, 3, 4]),
    ],
)
def test_a_row_at_a_bound_is_found(ws, condition, left):
    append(ws, [row(1), row(2, v=None), row(3), row(4)])
    delete(ws, condition)
    assert ids(ws / "out") == left


def test_times_are_in_the_zone_that_is_given(ws):
    times = [datetime.datetime(2026, 1, 1, hour, tzinfo=datetime.timezone.utc) for hour in (11, 12)]
    write_deltalake(ws / "out", pa.table({"id": [1, 2], "at": times}))
    delete(ws, "`at` = '2026-01-01 12:00:00'", "--time-zone", "Europe/Berlin")
    assert ids(ws / "out") == [2]


@both_ways
def test_what_is_refused_changes_nothing(ws, properties):
    out = ws / "out"
    append(ws, [row(key) for key in range(5000)], configuration=properties)
    append(ws, [row(-1), row(-2)])
    files = set(out.iterdir())
    for condition, message in {
        "idd = 1": "did you mean",
        "id": "must be boolean",
        "rand() < 0.5": "must not be random",
        "id = -1 OR id = 3 OR 1 / (id - 4999) > 7": "the condition fails for row 5000 of",
    }.items():
        assert message in delete(ws, condition, status=1).log
    assert (set(out.iterdir()), versions(out)) == (files, [0, 1])
    set_properties(out, appendOnly="true")
    assert "delta.appendOnly" in delete(ws, "id = 1", status=1).log


@both_ways
@pytest.mark.parametrize("rival", ["appends", "merges", "compacts"])
def test_it_holds_for_what_another_writer_commits_meanwhile(ws, properties, rival):
    out = ws / "out"
    append(ws, [row(1), row(2, v=5), row(3)], configuration=properties)
    append(ws, [row(4)])
    ws.pipeline(delta_pipeline(SCHEMA, merge=MERGE))
    with paused_at(ws, "delta_prepared", "delta", "delete", "out", "--where", "v = 5"):
        (draft,) = (set(data_files(out)) | vector_files(out)) - set(live_files(out))
        if rival == "compacts":
            ws.weir("delta", "optimize", "out")
        else:
            add_batch(ws, [row(3 if rival == "merges" else 5, v=5), row(6)])
    assert ids(out) == {"appends": [1, 3, 4, 6], "merges": [1, 4, 6], "compacts": [1, 3, 4]}[rival]
    assert draft.exists() == (rival == "appends")
    assert actions(out, "commitInfo")[0]["operationMetrics"]["numDeletedRows"] == ("1" if rival == "compacts" else "2")
