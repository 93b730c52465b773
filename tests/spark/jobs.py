"""Exports a workspace's pipeline, and runs the job in the tests' own Spark session."""

import contextlib
import io
import re
from itertools import groupby

import conform
from harness import PIPELINE, TIMEOUT


def export(ws, *flags, **options):
    return ws.weir("export", "spark", "--state-dir", "state", *flags, PIPELINE, **options)


def run_job(spark, ws, job):
    """Reads what is there, and returns what the job printed, with times spelled as weir spells them."""
    names = {"__name__": "job"}
    exec(compile(job, "job.py", "exec"), names)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for query in names["start"](spark, str(ws / "spark-state"), available_now=True):
            assert query.awaitTermination(5 * TIMEOUT)
    return weir_spelling(printed.getvalue())


def weir_spelling(text):
    return re.sub(r"(T\d\d:\d\d:\d\d\.\d{3})000", r"\1", text)


def batches_of(printed):
    return [list(rows) for _, rows in groupby(conform.parse_rows(printed), key=lambda row: row["_batch"])]


def compare_batches(got, want, ordered=False):
    for number in range(max(len(got), len(want))):
        pair = [batches[number] if number < len(batches) else [] for batches in (got, want)]
        conform.compare_batch(*pair, ordered, f"output {number + 1}")
