"""Spark's rules for stateful steps, as plainly as they can be written. Times are milliseconds.

A step takes one batch's rows with its two watermarks, and returns its output. It counts the rows that it finds late.
"""

import math

NONE = -math.inf


class Step:
    wants_no_data_batch = True
    holds_back = 0

    def __init__(self):
        self.late = 0
        self.evicted_through = NONE


class Deduplicate(Step):
    def __init__(self, by, delay=None):
        super().__init__()
        self.by, self.delay, self.seen = by, delay, {}
        self.duplicates = 0

    def process(self, rows, late, evict):
        out = []
        for row in rows:
            key = tuple(row[name] for name in self.by)
            if row["t"] <= late:
                self.late += 1
            elif key not in self.seen:
                if self.delay is not None:
                    self.seen[key] = row["t"] + self.delay
                else:
                    self.seen[key] = row["t"] if "t" in self.by else math.inf
                out.append(row)
            else:
                self.duplicates += 1
        self.seen = {key: expiry for key, expiry in self.seen.items() if expiry > evict}
        return out


def summary(key, start, end, values):
    present = [value for value in values if value is not None]
    return {
        "k": key,
        "start": start,
        "t": end - 1,  # As window_time, for a window of windows.
        "total": len(values),
        "n": sum(present) if present else None,
        "top": max(present, default=None),
    }


class Windows(Step):
    def __init__(self, size, slide, mode):
        super().__init__()
        self.size, self.slide, self.mode, self.groups = size, slide, mode, {}
        self.wants_no_data_batch = mode != "complete"

    def process(self, rows, late, evict):
        if self.mode == "complete":
            late = evict = NONE
        touched = set()
        for row in rows:
            starts = range(row["t"] - row["t"] % self.slide, row["t"] - self.size, -self.slide)
            accepted = [(row["k"], start) for start in starts if start + self.size > late]
            self.late += not accepted
            touched.update(accepted)
            for group in accepted:
                self.groups.setdefault(group, []).append(row["n"])
        closed = [group for group in self.groups if group[1] + self.size <= evict]
        shown = {"append": closed, "update": touched, "complete": self.groups}[self.mode]
        out = [summary(key, start, start + self.size, self.groups[key, start]) for key, start in shown]
        for group in closed:
            del self.groups[group]
        return out


class Sessions(Step):
    def __init__(self, gap_of, mode):
        super().__init__()
        self.gap_of, self.mode, self.sessions = gap_of, mode, {}
        self.wants_no_data_batch = mode != "complete"

    def process(self, rows, late, evict):
        for row in rows:
            start, end, values = row["t"], row["t"] + self.gap_of(row), [row["n"]]
            if end <= late:
                self.late += 1
                continue
            known = self.sessions.setdefault(row["k"], [])
            for other in [other for other in known if other[0] <= end and start <= other[1]]:
                known.remove(other)
                start, end, values = min(start, other[0]), max(end, other[1]), values + other[2]
            known.append((start, end, values))
        out = []
        for key, known in self.sessions.items():
            out += [summary(key, *session) for session in known if self.mode == "complete" or session[1] <= evict]
            if self.mode != "complete":
                known[:] = [session for session in known if session[1] > evict]
        return out


class Join(Step):
    """left.k = right.k AND right.t BETWEEN left.t - before AND left.t + after"""

    def __init__(self, kind, before, after):
        super().__init__()
        self.kind, self.before, self.after = kind, before, after
        self.stored = [[], []]
        self.holds_back = max(before, after) + 1

    def process(self, sides, late, evict):
        out = []
        for side, rows in enumerate(sides):
            for row in rows:
                if row["t"] <= late:
                    self.late += 1
                    continue
                row = {**row, "matched": False}
                for other in self.stored[1 - side]:
                    out += self.meet(*((other, row) if side else (row, other)))
                self.stored[side].append(row)
        for side, reach in enumerate([self.after, self.before]):
            gone = [row for row in self.stored[side] if row["t"] < evict - reach]
            self.stored[side] = [row for row in self.stored[side] if row["t"] >= evict - reach]
            if self.kind in ("full_outer", ["left_outer", "right_outer"][side]):
                out += [self.pair(*((None, row) if side else (row, None))) for row in gone if not row["matched"]]
        return out

    def meet(self, left, right):
        in_range = left["t"] - self.before <= right["t"] <= left["t"] + self.after
        if left["k"] is None or left["k"] != right["k"] or not in_range:
            return []
        repeat = self.kind == "left_semi" and left["matched"]
        left["matched"] = right["matched"] = True
        return [] if repeat else [self.pair(left, None if self.kind == "left_semi" else right)]

    @staticmethod
    def pair(left, right):
        return {name: left and left[name] for name in ("id", "k", "n", "t")} | {"other": right and right["id"]}


class Query:
    """A chain of steps. The first takes both inputs if it is a join."""

    def __init__(self, steps, delays):
        self.steps, self.delays = steps, delays
        self.latest = [NONE] * len(delays)
        self.batch_id = 0

    def watermarks(self):
        watermark = min(latest - delay for latest, delay in zip(self.latest, self.delays, strict=True))
        for step in self.steps:
            yield step, watermark
            watermark -= step.holds_back

    def batch(self, inputs):
        rows = inputs if len(inputs) > 1 else inputs[0]
        for step, watermark in list(self.watermarks()):
            rows = step.process(rows, step.evicted_through, watermark)
            step.evicted_through = watermark
        self.latest = [max([old, *(row["t"] for row in new)]) for old, new in zip(self.latest, inputs, strict=True)]
        self.batch_id += 1
        return [row | {"batch": self.batch_id - 1} for row in rows]

    def run(self, batches):
        """One --available-now run."""
        out = [row for inputs in batches for row in self.batch(inputs)]
        if any(step.wants_no_data_batch and new > step.evicted_through for step, new in self.watermarks()):
            out += self.batch([[] for _ in self.delays])
        return out
