"""Small input that becomes far more output than memory_limit, in each of the ways that a sink may meet."""

from dataclasses import dataclass

from harness import copy_pipeline
from resident import LIMIT


@dataclass
class Shape:
    """Rows with an `id` from 1 to `rows`, and a `v` of `length` characters."""

    rows: int
    length: int
    steps: list
    record_pad: int = 0

    def pipeline(self, ws, sink, more_steps=(), **top_level):
        ws.write("in/1.json", [{"n": self.rows, "text": "x" * self.length, "pad": "p" * self.record_pad}])
        spec = copy_pipeline("n INT, text STRING", [*self.steps, *more_steps], memory_limit=LIMIT, **top_level)
        spec["sinks"]["out"] = {"from": "result", **sink}
        return spec

    @property
    def totals(self):
        """Of TOTALS."""
        return (self.rows, self.rows * (self.rows + 1) // 2, self.rows * self.length)


TOTALS = "SELECT count(*), sum(id), sum(length(v)) FROM"
VIEWS = {"select": "explode(sequence(1, n)) AS id, text AS v"}
DISTINCT = {"set": {"v": "concat(lpad(id, 8, '0'), substr(v, 9))"}}
SHAPES = {
    # Every row is a view of the same string, so their batch is small until it is encoded.
    "fanning out": Shape(2000, 50_000, [VIEWS]),
    "large": Shape(50, 2_000_000, [VIEWS, DISTINCT]),
    "many": Shape(200_000, 400, [VIEWS, DISTINCT]),
    "wide": Shape(6000, 8, [VIEWS, {"select": "id, v, " + ", ".join(f"id AS c{i}" for i in range(1000))}]),
}
# Short rows, each of which has a long record as its origin.
LONG_ORIGIN = Shape(1000, 8, [VIEWS], record_pad=150_000)
