"""A pipeline into files, Delta and SQLite, run over disk_shim.c, with what it must have written in the end."""

import os
import random
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import TableNotFoundError
from disk_model import CHANGES, files_of, read_trace
from harness import ROOT, copy_pipeline, json_lines

SHIM = ROOT / "build/test/disk_shim.so"
# `make soak` sets it: sweeps then take every point, and the simulation many seeds.
THOROUGH = bool(os.environ.get("WEIR_THOROUGH"))
# Two such keys make a log long enough to be folded.
LARGE_KEY_BYTES = 2_200_000
STATE = ("--state-dir", "disk/state")


def some_of(points, count):
    """All of them in a thorough run; else `count`, evenly spread."""
    points = list(points)
    return points if THOROUGH or len(points) <= count else [points[i * len(points) // count] for i in range(count)]


def lake_rows(path, columns):
    files = DeltaTable(path).file_uris()
    return [row for file in files for row in pq.ParquetFile(file).read(columns, use_threads=False).to_pylist()]


def database_rows(path, table):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(f"SELECT * FROM {table}")]


def published(tree):
    """The rows that a reader of the files sinks and the rejects can see, by file."""
    return {
        path: json_lines(contents.decode())
        for path, contents in files_of(tree)
        if "/." not in path and "/part-" in path and path.endswith(".json")
    }


def cuts(disk, events, rng=None):
    """Yields each new state that a cut after an event leaves, with what was visible until then."""
    last = None
    for number, event in enumerate(events):
        disk.apply(event)
        # The -shm file is a cache that SQLite rebuilds.
        if event.what in CHANGES and not event.path.endswith("-shm"):
            state = disk.after_cut(rng), published(disk.visible())
            if state != last:
                yield (f"after event {number}, {event.what} {event.path}", *state)
            last = state


class Shimmed:
    """Runs weir in a workspace whose `disk/` is watched."""

    def __init__(self, ws):
        assert SHIM.exists(), f"{SHIM} is missing: run `make MODE=test test-programs`"
        self.ws, self.disk, self.trace = ws, ws / "disk", ws / "trace"
        self.disk.mkdir()

    def env(self, **settings):
        env = {"LD_PRELOAD": str(SHIM), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        settings = {"root": self.disk, "trace": self.trace, **settings}
        return env | {f"WEIR_DISK_{name.upper()}": str(value) for name, value in settings.items()}

    def run(self, *flags, status=0, **settings):
        return self.ws.run(*STATE, *flags, status=status, env=self.env(**settings))

    def start(self, **settings):
        return self.ws.start(*STATE, env=self.env(**settings))

    def take_trace(self):
        events = read_trace(self.trace)
        self.trace.unlink(missing_ok=True)
        return events

    def assert_kept(self, seen):
        """Whatever was once visible may have been consumed, so it must stay as it was."""
        for path, rows in seen.items():
            assert (self.disk / path).exists(), f"{path} was published and is gone"
            assert json_lines((self.disk / path).read_text()) == rows, f"{path} was published and has changed"


class Rig(Shimmed):
    """Three batches. `clock` differs if a batch is computed twice. Each key has `key_bytes` more, of random text.

    With `overlaps` there is only the files sink, and enough duplicates that a batch commits beside the next.
    """

    BATCHES = ([1, 2, 3, 2], [3, 4, "five", 6], [1, 7, 8])
    IDS = (1, 2, 3, 4, 6, 7, 8)

    def __init__(self, ws, batches=3, key_bytes=0, overlaps=False):
        super().__init__(ws)
        self.key_bytes, self.overlaps = key_bytes, overlaps
        steps = [
            {"deduplicate": {}},
            {"drop": "more"},
            {"set": {"side": "id % 2", "clock": "unix_micros(current_timestamp())"}},
        ]
        spec = copy_pipeline(
            "id BIGINT, more STRING", steps, {"max_files_per_trigger": 1}, {"path": "disk/out", "partition_by": "side"}
        )
        if not overlaps:
            spec["sinks"]["lake"] = {"type": "delta", "from": "result", "path": "disk/lake"}
            spec["sinks"]["db"] = {"type": "sqlite", "from": "result", "path": "disk/events.db", "table": "events"}
        ws.pipeline(spec)
        for number in range(batches):
            self.deliver(number)

    def deliver(self, number):
        self.ws.write(
            f"in/{number}.json",
            [
                {"id": value, "more": random.Random(value).randbytes(self.key_bytes // 2).hex()}
                for value in self.BATCHES[number] + [1] * 1000 * self.overlaps
            ],
        )

    def assert_right(self):
        sinks = {"out": self.ws.output("disk/out")}
        if not self.overlaps:
            sinks["lake"] = lake_rows(self.disk / "lake", ["id", "clock"])
            sinks["db"] = database_rows(self.disk / "events.db", "events")
        found = {name: sorted((row["id"], row["clock"]) for row in rows) for name, rows in sinks.items()}
        assert [value for value, _ in found["out"]] == list(self.IDS), found
        assert all(rows == found["out"] for rows in found.values()), found
        rejects = self.ws.output("disk/state/pipeline.rejects")
        assert len(rejects) == 1 and "five" in str(rejects[0]), rejects

    def is_right(self):
        try:
            self.assert_right()
        except (AssertionError, TableNotFoundError, sqlite3.OperationalError):
            return False
        return True
