"""A large file loses rows page by page, and is then what a file written from the remaining rows would be."""

import datetime
import json
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from delta_tables import actions, add_batch, commit, delta_pipeline, duck, live_files, query, table_rows
from deltalake import DeltaTable
from test_delta_merge import delete_by_vector

COUNT, GROUP = 12_000, 5000


def sample(count=COUNT, **more):
    rng = random.Random(1)

    def column(kind, make, nulls=0.2):
        return pa.array([None if rng.random() < nulls else make(key) for key in range(count)], kind)

    return pa.table(
        {
            "id": column(pa.int64(), int, 0),
            "text": column(pa.string(), lambda key: f"{rng.getrandbits(90):x} of {key}"),
            "kind": column(pa.string(), lambda key: "secret" if key == 7 else f"k{key % 9}", 0),
            "once": column(pa.string(), lambda key: "only" if key == 7 else None, 0),
            "small": column(pa.int16(), lambda key: key // 3),
            "price": column(pa.float64(), lambda key: key % 50 / 4),
            "odd": column(pa.float32(), lambda key: math.nan if key == 7 else key, 0),
            "flag": column(pa.bool_(), lambda key: key == 7 or key > GROUP and key % 3 == 0, 0.01),
            "money": column(pa.decimal128(25, 2), lambda key: Decimal(key - 50) / 4),
            "day": column(pa.date32(), lambda key: datetime.date.fromordinal(730_000 + key)),
            "inner": column(pa.struct([("n", pa.int32())]), lambda key: {"n": key if key % 5 else None}),
        }
        | more
    )


def create(ws, table, **options):
    out = ws / "out"
    DeltaTable.create(out, table.schema)
    pages = {"data_page_size": 4000, "write_batch_size": 100, "dictionary_pagesize_limit": 6000}
    pq.write_table(table, out / "a.parquet", **{"row_group_size": GROUP} | pages | options)
    entry = {"path": "a.parquet", "size": (out / "a.parquet").stat().st_size, "partitionValues": {}}
    commit(out, {"add": entry | {"modificationTime": 1, "dataChange": True}})
    return out


def without(table, keys):
    return table.filter(pc.invert(pc.is_in(table["id"], pa.array(keys, pa.int64()))))


def delete(ws, keys):
    ws.weir("delta", "delete", "out", "--where", f"id IN ({', '.join(map(str, keys))})")
    (add,) = actions(ws / "out", "add")
    return ws / "out" / add["path"]


def group_sizes(file):
    footer = pq.read_metadata(file)
    return [footer.row_group(i).num_rows for i in range(footer.num_row_groups)]


def chunk_statistics(file):
    footer = pq.read_metadata(file)
    chunks = [footer.row_group(i).column(j) for i in range(footer.num_row_groups) for j in range(footer.num_columns)]
    return [
        (c.path_in_schema, c.num_values, c.statistics.null_count, c.statistics.min, c.statistics.max) for c in chunks
    ]


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ([7, 2500, 4999, 5000, COUNT - 1], [4997, 4999, 1999]),
        ([*range(0, 900), *range(901, 3000, 7), *range(2 * GROUP, COUNT)], [3800, 5000]),
    ],
    ids=["few", "many"],
)
@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_values_and_statistics_are_those_of_the_rows_that_stay(ws, keys, sizes, version):
    table = sample()
    create(ws, table, data_page_version=version)
    file, want = delete(ws, keys), without(table, keys)
    assert group_sizes(file) == sizes
    assert pq.read_table(file, page_checksum_verification=True) == want
    assert table_rows(ws / "out") == want.to_pylist()
    assert duck().read_parquet(str(file)).to_arrow_table().to_pylist() == want.to_pylist()

    with pq.ParquetWriter(ws / "want.parquet", want.schema) as writer:
        for i, size in enumerate(sizes):
            writer.write_table(want.slice(sum(sizes[:i]), size))
    assert chunk_statistics(file) == chunk_statistics(ws / "want.parquet")
    stats = json.loads(actions(ws / "out", "add")[0]["stats"])
    assert (stats["numRecords"], stats["maxValues"]["id"]) == (len(want), want["id"][-1].as_py())
    assert stats["nullCount"]["text"] == want["text"].null_count
    entries = pq.read_table(file, columns=["kind"], read_dictionary=["kind"])["kind"].chunk(0).dictionary
    assert sorted(entries.to_pylist()) == [f"k{n}" for n in range(9)]


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ({}, {"compression": "zstd"}),
        ({}, {"use_dictionary": False, "column_encoding": {"day": "DELTA_BINARY_PACKED"}}),
        ({"list": [[1]] * COUNT}, {}),
        ({"at": pa.array(range(COUNT), pa.timestamp("us", "UTC"))}, {"use_deprecated_int96_timestamps": True}),
    ],
    ids=["codec", "encoding", "list", "INT96"],
)
def test_a_file_that_is_stored_otherwise_is_written_anew(ws, more, options):
    table = sample(**more)
    out = create(ws, table, **options)
    file = delete(ws, [7, 9000])
    assert group_sizes(file) == [COUNT - 2]
    assert pq.read_table(file).to_pylist() == without(table, [7, 9000]).to_pylist()
    assert set(out.glob("*.parquet")) == {file, out / "a.parquet"}


def test_a_damaged_page_stops_the_rewrite(ws):
    out = create(ws, sample(), write_page_checksum=True)
    text = pq.read_metadata(out / "a.parquet").row_group(0).column(1)
    with (out / "a.parquet").open("r+b") as file:
        file.seek(text.data_page_offset - 50)
        file.write(b"damage")
    assert "checksum differs" in ws.weir("delta", "delete", "out", "--where", "id < 99", status=1).log


def test_a_merge_finds_its_rows_in_every_part_of_a_file_and_adds_theirs_to_it(ws):
    rng, count = random.Random(2), 30_000
    table = pa.table({"id": range(count), "v": [1] * count, "note": [rng.randbytes(60) for _ in range(count)]})
    out = create(ws, table, row_group_size=20_000)
    delete_by_vector(out, 3)
    ws.pipeline(delta_pipeline("id BIGINT, v BIGINT", merge={"key": "id"}))
    keys = [0, 9000, *range(14_990, 15_010), 19_999, 20_000, count - 1]
    add_batch(ws, [{"id": key, "v": 2} for key in keys])
    (file,) = live_files(out)
    assert group_sizes(file) == [19_976, 9998, 25]
    want = [found | {"v": 1 + (found["id"] in keys)} for found in without(table, [3]).to_pylist()]
    assert table_rows(out) == want


@pytest.mark.parametrize("kind", [pa.int32(), pa.int64()], ids=str)
def test_a_merge_finds_its_keys_in_the_pages_that_the_index_leaves(ws, kind):
    """Most keys rise through the file, but some pages have only nulls, and one has a key from elsewhere."""
    keys = [None if 700 <= row < 1000 else row - 2000 for row in range(4000)]
    keys[150], keys[3500] = keys[3500], keys[150]
    table = pa.table({"id": pa.array(keys, kind), "v": [0] * len(keys)})
    out = create(ws, table, write_page_index=True, row_group_size=1500, data_page_size=1, write_batch_size=100)
    ws.pipeline(delta_pipeline("id INT, v BIGINT", merge={"key": "id"}))
    for number, changed in enumerate(
        [[-2000], [-1901, -1900], [-1000], [-501, -500], [-1, 0], [1500], [-1850], [1999, 2000]], 1
    ):
        add_batch(ws, [{"id": key, "v": number} for key in changed])
        found = query(
            out, "SELECT id, v FROM t WHERE v > 0 OR id IN (SELECT id FROM t GROUP BY id HAVING count(id) > 1)"
        )
        assert sorted(zip(*found.to_pydict().values())) == [(key, number) for key in changed]
        ws.weir("delta", "restore", "out", "--to", "1")
    assert query(out).num_rows == len(keys)
