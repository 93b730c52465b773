"""A Delta table under `tables` follows its commits by reading only the files that they add."""

import json
import random
import re
from pathlib import Path

import pyarrow as pa
import pytest
from delta_samples import commit, commit_path, data_file, field, metadata, protocol, vector
from delta_tables import query
from deltalake import DeltaTable, write_deltalake
from harness import copy_pipeline, unordered

LIMITS = pytest.mark.parametrize("limit", ["1 GiB", "1 KiB"])
KEPT = "joins use its last good version"


class Joining:
    """A daemon that joins keys with the table `t`, after `steps` on its rows."""

    def __init__(self, ws, limit="1 GiB", steps=({"select": "*"},)):
        spec = copy_pipeline("k BIGINT", [{"join": {"with": "rows", "using": "k"}}], memory_limit=limit, trigger="10ms")
        spec["streams"]["rows"] = {"from": "t", "steps": list(steps)}
        spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json"}
        ws.pipeline(spec | {"tables": {"t": {"type": "delta", "path": "t"}}})
        self.ws, self.daemon, self.batches, self.seen = (
            ws,
            ws.start("--log-format", "json", "--log-level", "debug"),
            0,
            0,
        )

    def look_up(self, keys):
        self.batches += 1
        self.ws.write(f"in/{self.batches}.json", [{"k": key} for key in keys])
        self.daemon.wait_for_log('"batchId"', self.batches)
        lines = self.daemon.stdout.splitlines()
        rows, self.seen = [json.loads(line) for line in lines[self.seen :]], len(lines)
        return rows

    def values(self, *keys):
        return [row["v"] for row in self.look_up(keys)]

    @property
    def loads(self):
        return re.findall(r"table 't': ((?:loaded|updated)[^\"]*)", self.daemon.log)


def create(ws, *files):
    columns = metadata(field("k", "long"), field("v", "long"))
    commit(ws, protocol("deletionVectors"), columns, *({"add": file} for file in files))


def file_of(ws, keys, values, **more):
    return data_file(ws, {"k": pa.array(keys, pa.int64()), "v": pa.array(values, pa.int64())}, **more)


@pytest.mark.parametrize(("seed", "limit"), list(enumerate(["1 GiB", "1 KiB", "48 KiB", "48 KiB"])))
def test_random_commits_give_what_a_fresh_load_would(ws, seed, limit):
    """Down to the order of a key's rows. Under 48 KiB the table spills in the middle of an update."""
    rng, live, numbers = random.Random(seed), {}, iter(range(10**9))

    def add(rows=None, **more):
        if rows is None:
            rows = [(rng.choice([None, 0, rng.randrange(60)]), next(numbers)) for _ in range(rng.choice([0, 1, 9, 90]))]
        file = file_of(ws, [k for k, _ in rows], [v for _, v in rows], modificationTime=rng.randrange(9), **more)
        live[file["path"]] = (file, rows, set())
        return [{"add": file}]

    def remove(path, **more):
        return [{"remove": live.pop(path)[0] | more}]

    def remaining(path):
        return [row for place, row in enumerate(live[path][1]) if place not in live[path][2]]

    def delete_rows(path):
        file, rows, _ = live[path]
        deleted = set(rng.sample(range(len(rows)), rng.randrange(len(rows) + 1)))
        if not deleted:
            return []
        live[path] = (file | {"deletionVector": vector(ws, sorted(deleted)), "dataChange": True}, rows, deleted)
        return [{"remove": file | {"dataChange": True}}, {"add": live[path][0]}]

    def random_commit():
        paths = rng.sample(sorted(live)[1:], min(len(live) - 1, rng.randrange(3)))
        kind = rng.choice(["append", "append", "rewrite", "vectors", "compact"])
        actions = [action for _ in range(rng.randrange(1, 3)) for action in add()] if kind != "compact" else []
        if kind == "compact":
            actions += add([row for path in paths for row in remaining(path)], dataChange=False)
        for path in paths if kind != "append" else []:
            actions += delete_rows(path) if kind == "vectors" else remove(path, dataChange=kind == "rewrite")
        commit(ws, *rng.sample(actions, len(actions)))
        return kind

    create(ws, add([(1, -1)])[0]["add"])
    joining = Joining(ws, limit, [{"filter": "v % 7 != 3"}, {"select": ["k", "v * 2 AS v"]}])
    assert joining.values(1) == [-2]
    for _ in range(30):
        kinds = [random_commit() for _ in range(rng.choice([1, 1, 3]))]
        order = sorted(live, key=lambda path: (live[path][0]["modificationTime"], path))
        rows = [row for path in order for row in remaining(path)]
        expected = [2 * v for key in range(60) for k, v in rows if k == key and v % 7 != 3]
        found = joining.values(*range(60))
        assert found == expected or (set(kinds) == {"compact"} and sorted(found) == sorted(expected))
    assert [load for load in joining.loads if "whole" in load] == ["loaded version 0 whole, from 1 file"]
    assert ("goes to a temporary file" in joining.daemon.stop().log) == (limit != "1 GiB")


@LIMITS
def test_the_commits_of_delta_rs(ws, limit):
    def rows(keys, value):
        return pa.table({"k": keys, "v": [value] * len(keys), "p": [key % 3 for key in keys]})

    def merge():
        merger = DeltaTable(ws / "t").merge(rows([4, 50], 4), "t.k = s.k", "s", "t")
        merger.when_matched_update_all().when_not_matched_insert_all().execute()

    write_deltalake(ws / "t", rows(list(range(30)), 1), partition_by="p")
    joining = Joining(ws, limit)
    for change in [
        lambda: None,
        lambda: write_deltalake(ws / "t", rows([3, 40], 2), mode="append"),
        lambda: DeltaTable(ws / "t").optimize.compact(),
        lambda: DeltaTable(ws / "t").delete("k = 6"),
        lambda: DeltaTable(ws / "t").update({"v": "3"}, predicate="k = 5"),
        merge,
        lambda: write_deltalake(ws / "t", rows([1, 2], 5), mode="overwrite"),
    ]:
        change()
        assert unordered(joining.look_up(range(60))) == unordered(query(ws / "t").to_pylist())
    assert [load.split()[0] for load in joining.loads] == ["loaded"] + ["updated"] * 5


@LIMITS
def test_other_files_are_not_read_again_and_a_failed_update_leaves_nothing(ws, limit):
    first, second = file_of(ws, [1, 2], [10, 20]), file_of(ws, [2], [21])
    create(ws, first, second)
    joining = Joining(ws, limit)
    assert joining.values(1, 2) == [10, 20, 21]
    first_bytes = (ws / "t" / first["path"]).read_bytes()
    ws.write("t/" + first["path"], b"")
    third = file_of(ws, [2, 3], [22, 30])
    commit(ws, {"remove": second}, {"add": third})
    assert joining.values(1, 2, 3) == [10, 20, 22, 30]
    assert joining.loads[-1] == "updated to version 1 by reading 1 file and dropping the rows of 1"

    good, bad = file_of(ws, [1, 4], [11, 40]), file_of(ws, [5], [50])
    bad_bytes = (ws / "t" / bad["path"]).read_bytes()
    ws.write("t/" + bad["path"], bytes(len(bad_bytes)))
    commit(ws, {"remove": third}, {"add": good}, {"add": bad})
    for _ in range(2):
        assert joining.values(1, 2, 3, 4, 5) == [10, 20, 22, 30]
    assert KEPT in joining.daemon.log
    ws.write("t/" + first["path"], first_bytes)
    ws.write("t/" + bad["path"], bad_bytes)
    joining.daemon.wait_until(lambda: joining.values(1, 2, 3, 4, 5) == [10, 11, 20, 40, 50])


@LIMITS
def test_a_key_must_have_a_value_somewhere_in_the_version(ws, limit):
    first = file_of(ws, [1], [10])
    create(ws, first)
    joining = Joining(ws, limit)
    assert joining.values(1) == [10]
    commit(ws, {"add": file_of(ws, [None], [0])})
    assert joining.values(1) == [10] and KEPT not in joining.daemon.log
    commit(ws, {"remove": first})
    assert joining.values(1) == [10] and "its join key 'k' is null in every row" in joining.daemon.log


@LIMITS
def test_what_makes_it_load_the_whole_table(ws, limit):
    large = file_of(ws, range(10, 70_000), range(10, 70_000))
    create(ws, file_of(ws, [1], [10]), large)
    joining = Joining(ws, limit)
    assert joining.values(1, 50) == [10, 50]
    commit(ws, {"remove": large})
    assert joining.values(1, 50) == [10]
    assert joining.loads[-1].endswith("from 1 file, since most of the rows that were loaded have been removed")

    columns = metadata(field("k", "long"), field("v", "long"), configuration={"a": "b"})
    commit(ws, columns, {"add": file_of(ws, [2], [20])})
    assert joining.values(1, 2) == [10, 20]
    assert joining.loads[-1].endswith("from 2 files, since its columns or properties have changed")

    ws.write(commit_path(ws, 2), [columns, {"add": file_of(ws, [3, 4], [30, 40])}])
    assert joining.values(1, 2, 3) == [10, 30]
    assert joining.loads[-1].endswith("since its log no longer has the version that was loaded")


@pytest.mark.parametrize(
    ("step", "values", "reason"),
    [
        ({"filter": "timestamp_seconds(v) < current_timestamp()"}, [10, 20], "a step on its rows reads the clock"),
        ({"union": "t"}, [10, 10, 20, 20], "it is combined with another table"),
    ],
)
def test_steps_that_need_the_whole_table(ws, step, values, reason):
    create(ws, file_of(ws, [1], [10]))
    joining = Joining(ws, steps=[step])
    joining.values(1)
    commit(ws, {"add": file_of(ws, [2], [20])})
    assert joining.values(1, 2) == values
    assert f"loaded version 1 whole, from 2 files, since {reason}" in joining.loads[-1]


def bytes_read(joining):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{joining.daemon.process.pid}/io").read_text())[1])


def values_for_few_reads(joining, keys):
    """After a first batch has taken the commits in. The hot key's rows are more than 1 MB on the disk."""
    joining.values(-1)
    before = bytes_read(joining)
    values = joining.values(*keys)
    assert bytes_read(joining) - before < 100_000 * len(keys)
    return values


@LIMITS
@pytest.mark.parametrize("commits", [0, 1, 40], ids=["first load", "one commit", "many commits"])
def test_a_hot_key_costs_other_keys_nothing_and_its_own_nothing_once_deleted(ws, limit, commits):
    """The files of the hot key lie among those of its few lasting rows."""
    hot, size = 7, 70_000 // max(commits, 1)
    files = [file_of(ws, [hot] * size, range(size), modificationTime=2 * n + 1) for n in range(max(commits, 1))]
    cold = file_of(ws, range(400_000), range(400_000), modificationTime=0)
    lasting = [file_of(ws, [hot], [-n], modificationTime=n) for n in (2, 40, 100)]
    create(ws, cold, *lasting, *([] if commits else files))
    joining = Joining(ws, limit)
    assert joining.values(1) == [1]
    for file in files[:commits]:
        commit(ws, {"add": file})
        assert joining.values(1) == [1]
    others = list(range(399_000, 401_000))
    assert values_for_few_reads(joining, others) == others[:1000]

    commit(ws, *({"remove": file} for file in files))
    assert values_for_few_reads(joining, [hot] * 500) == [hot, -2, -40, -100] * 500
    assert len([load for load in joining.loads if "whole" in load]) == 1


def test_a_new_identity_mark_does_not_load_the_table_whole(ws):
    def columns(mark):
        identity = {"delta.identity.start": 1, "delta.identity.step": 1, "delta.identity.highWaterMark": mark}
        return metadata(field("k", "long") | {"metadata": identity}, field("v", "long"))

    commit(ws, protocol(), columns(1), {"add": file_of(ws, [1], [10])})
    joining = Joining(ws)
    assert joining.values(1) == [10]
    commit(ws, columns(2), {"add": file_of(ws, [2], [20])})
    assert joining.values(1, 2) == [10, 20]
    assert [load.split()[0] for load in joining.loads] == ["loaded", "updated"]
