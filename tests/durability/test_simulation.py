"""Random stateful pipelines and inputs, through faults, reloads, edits and restarts, against the model and the ledger.

A failure's test id holds its seed, which replays its choices: `make test ARGS="-k 'test_simulation[7]'"`, with
WEIR_THOROUGH=1 for the later ones. Only the moment of a kill by the clock can differ.
"""

import errno
import json
import random
import signal
import sqlite3
import time
from contextlib import closing

import model
import pytest
from disk_model import Disk, lay_down
from harness import KILLED, crash_points, unordered
from rig import STATE, THOROUGH, Shimmed, database_rows, lake_rows
from test_stateful_model import DELAYS, SCENARIOS, Events, pipeline

POINTS = crash_points("state", "engine", "connectors/files", "connectors/delta", "connectors/common/database")
APPENDING = [name for name in SCENARIOS if not name.endswith(("-update", "-complete"))]
SINKS = {
    "files": {"type": "files", "path": "disk/out", "format": "json"},
    "delta": {"type": "delta", "path": "disk/out"},
    "sqlite": {"type": "sqlite", "path": "disk/out.db", "table": "t"},
}


class Simulation(Shimmed):
    def __init__(self, ws, seed):
        super().__init__(ws)
        self.rng = rng = random.Random(seed)
        self.chain, self.sink = SCENARIOS[rng.choice(APPENDING)](), rng.choice(list(SINKS))
        self.steps = [step for _, step, _ in self.chain]
        self.names = ["l", "r"] if isinstance(self.steps[0], model.Join) else ["l"]
        self.query, self.events = model.Query(self.steps, DELAYS[: len(self.names)]), Events(rng)
        self.want, self.ledger = [], dict.fromkeys(("read", "malformed", "filtered"), 0)
        self.raw, self.files, self.kills = [], 0, 0
        self.edit()

    def edit(self):
        """Changes the memory limit, and stateless steps in ways that leave the rows the same."""
        spec = pipeline(self.chain, self.names, self.rng)
        idle = [{"set": {"unused": self.rng.randrange(1000)}}, {"drop": "unused"}] * self.rng.randrange(2)
        for name in self.names:
            spec["sources"][f"all_{name}"] = spec["sources"].pop(name)
            spec["streams"][name] = {"from": f"all_{name}", "steps": [{"filter": "id % 7 <> 0"}, *idle]}
        spec["sinks"] = {
            "out": SINKS[self.sink] | {"from": "result", "batch_id_column": "batch"},
            "raw": {"type": "files", "from": "all_l", "path": "disk/raw", "format": "json"},
        }
        self.ws.pipeline(spec)

    def deliver(self):
        inputs = self.events.batch(len(self.names))
        self.files += 1
        for name, rows in zip(self.names, inputs):
            lines = [json.dumps(row | {"ts": row["t"]}) for row in rows] + ['{"id": "none"}'] * self.rng.randrange(3)
            self.ws.write(f"{name}/{self.files}.json", "\n".join(lines))
            self.ledger["read"] += len(lines)
            self.ledger["malformed"] += len(lines) - len(rows)
        kept = [[row for row in rows if row["id"] % 7] for rows in inputs]
        self.ledger["filtered"] += sum(map(len, inputs)) - sum(map(len, kept))
        self.raw += [row["id"] for row in inputs[0]]
        self.want += self.query.run([kept])

    def note(self, result):
        assert result.status in (0, KILLED), result.log
        self.kills += result.status == KILLED

    def crash(self):
        self.note(self.ws.run(*STATE, crash_at=f"{self.rng.choice(POINTS)}:{self.rng.randint(1, 3)}", status=None))

    def kill(self):
        self.note(self.run(fault=f"any:{self.rng.randint(1, 150)}:0", status=None))

    def kill_by_the_clock(self):
        daemon = self.ws.start(*STATE)
        time.sleep(self.rng.uniform(0, 0.15))
        self.note(daemon.kill())

    def cut_power(self):
        self.take_trace()
        disk = Disk(self.disk)
        self.kill()
        for event in self.take_trace():
            disk.apply(event)
        lay_down(disk.after_cut(random.Random(self.rng.random())), self.disk)

    def fail_a_call(self):
        self.run(fault=f"any:{self.rng.randint(1, 150)}:{self.rng.choice([errno.ENOSPC, errno.EIO])}")

    def reload(self):
        daemon = self.ws.start(*STATE, "--threads", self.rng.choice([1, 3]))
        daemon.wait_for_log("ready: ")
        self.edit()
        self.ws.weir("reload", *STATE)
        self.note(daemon.stop(self.rng.choice([signal.SIGTERM, signal.SIGKILL]), status=None))

    def play(self, rounds, mishaps):
        for _ in range(rounds):
            self.deliver()
            for mishap in self.rng.choices(mishaps, k=self.rng.randint(1, 3)):
                print(f"File {self.files}: {mishap.__name__}")
                mishap(self)
            self.ws.run(*STATE, "--threads", self.rng.choice([1, 2, 5]))
        self.check()

    def output(self):
        if self.sink == "sqlite":
            return database_rows(self.disk / "out.db", "t")
        if self.sink == "files":
            return self.ws.output("disk/out")
        return lake_rows(self.disk / "out", None) if list(self.disk.glob("out/_delta_log/*.json")) else []

    def check(self):
        assert unordered(self.output()) == unordered(self.want)
        assert sorted(row["id"] for row in self.ws.output("disk/raw")) == self.raw
        late, malformed = sum(step.late for step in self.steps), self.ledger["malformed"]
        reasons = sorted(row["reason"] for row in self.ws.output("disk/state/pipeline.rejects"))
        assert reasons == ["late"] * late + ["malformed"] * malformed
        with closing(sqlite3.connect(self.disk / "state/pipeline.db")) as db:
            totals = db.execute("SELECT sum(rows_in), sum(rows_out), sum(rows_rejected), sum(rows_late) FROM batches")
            read, written, rejected, counted_late = totals.fetchone()
        assert (read, written, rejected, counted_late) == (
            self.ledger["read"],
            len(self.want) + len(self.raw),
            malformed,
            late,
        )
        if [type(step) for step in self.steps] == [model.Deduplicate]:
            duplicates = self.steps[0].duplicates
            assert read == len(self.output()) + self.ledger["filtered"] + duplicates + len(reasons)


KILLS = [Simulation.crash, Simulation.kill, Simulation.kill_by_the_clock]


@pytest.mark.parametrize("seed", range(200 if THOROUGH else 6))
def test_simulation(ws, seed):
    others = [Simulation.cut_power, Simulation.fail_a_call, Simulation.reload, Simulation.edit]
    Simulation(ws, seed).play(5, KILLS + others)


@pytest.mark.parametrize("part", range(10 if THOROUGH else 1))
def test_random_kills(new_workspace, part):
    kills = 0
    while kills < (100 if THOROUGH else 10):
        simulation = Simulation(new_workspace(), f"{part} {kills}")
        simulation.play(8, KILLS[1:])
        kills += simulation.kills
