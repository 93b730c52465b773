"""A change feed that is merged into another table gives the same rows, in whatever order its writer put them."""

import pyarrow as pa
import pytest
from delta_samples import FEED, ids, reading
from delta_tables import table_rows
from deltalake import DeltaTable, write_deltalake

LABELS = ["_change_type", "_commit_version", "_commit_timestamp"]


def mirror(ws):
    spec = reading(change_feed=True)
    merge = {"key": "id", "delete_when": "_change_type = 'delete'", "except": LABELS}
    spec["sinks"]["out"] = {"type": "delta", "from": "t", "path": "mirror", "merge": merge}
    ws.pipeline(spec)
    ws.run()
    return [(row["id"], row["n"]) for row in table_rows(ws / "mirror")]


@pytest.mark.parametrize("partition_by", [None, "n"])
def test_an_overwrite_of_some_rows_deletes_none_that_it_wrote_again(ws, partition_by):
    rows = pa.table({"id": [1, 2, 3, 4], "n": [10, 20, 30, 40]})
    write_deltalake(ws / "t", rows, configuration=FEED, partition_by=partition_by)
    mirror(ws)
    write_deltalake(ws / "t", pa.table({"id": [1, 2], "n": [20, 10]}), mode="overwrite", predicate="id < 4")
    assert mirror(ws) == [(1, 20), (2, 10), (4, 40)]


def test_each_change_comes_once_though_its_type_is_not_read(ws):
    write_deltalake(ws / "t", pa.table({"id": [1, 2]}), configuration=FEED)
    DeltaTable(ws / "t").update({"id": "id + 10"})
    DeltaTable(ws / "t").update({"id": "id + 10"})
    ws.pipeline(reading([{"select": "id"}], change_feed=True, starting_version=1))
    ws.run()
    assert ids(ws) == [1, 2, 11, 12, 11, 12, 21, 22]
