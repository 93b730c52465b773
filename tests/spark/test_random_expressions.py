"""Seeded random expressions have Spark's type and values, and fail on the same rows."""

import random

import conform
import pytest
from comparing import SPARK_ERRORS, Refused, first_line, shown, spark_rows, weir_rows
from random_expressions import FORMS, ROWS, SCHEMA, expression

EACH_SEED = 300
ZONES = ["UTC", "America/New_York", "Europe/Berlin"]


def local_frames(spark):
    """All the rows, and each alone, as literals: Spark then answers without starting a job."""
    rows = [f"from_json(r'{line}', '{SCHEMA}')" for line in ROWS.splitlines()]
    return [
        spark.sql(f"SELECT row.* FROM VALUES {', '.join(f'({row})' for row in some)} AS rows(row)")
        for some in [rows, *([row] for row in rows)]
    ]


def on_spark(frames, text):
    entries = ("id", f"{text} AS v", f"typeof({text}) AS type")
    try:
        whole = frames[0].selectExpr(*entries)
    except SPARK_ERRORS as error:
        return Refused(first_line(error))
    try:
        return spark_rows(whole)
    except SPARK_ERRORS:
        rows = []
    for frame in frames[1:]:
        try:
            rows += spark_rows(frame.selectExpr(*entries))
        except SPARK_ERRORS:
            continue
    return rows


def difference(ours, theirs):
    if isinstance(ours, Refused) or isinstance(theirs, Refused):
        return None if type(ours) is type(theirs) else f"weir {shown(ours)[:200]}, Spark {shown(theirs)[:200]}"
    ours, theirs = ({row["id"]: row for row in rows} for rows in (ours, theirs))
    for number in sorted(ours.keys() | theirs.keys()):
        pair = ours.get(number, "fails"), theirs.get(number, "fails")
        if not conform.same(*pair, exact="decimal" in str(pair[1])):
            return f"weir {shown(pair[0])}, Spark {shown(pair[1])}"
    return None


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.sample), *range(1, 12)])
def test_random_expressions(spark, ws, seed):
    rng, zone = random.Random(seed), ZONES[seed % len(ZONES)]
    texts = [expression(rng, rng.choice(list(FORMS)), rng.randint(1, 3)) for _ in range(EACH_SEED if seed else 60)]
    spark.conf.set("spark.sql.session.timeZone", zone)
    frames = local_frames(spark)
    theirs = [on_spark(frames, text) for text in texts]
    queries = [f"SELECT id, {text} AS v, typeof({text}) AS type FROM t" for text in texts]
    ours = weir_rows(ws, queries, SCHEMA, ROWS, time_zone=zone)
    assert sum(bool(rows) and not isinstance(rows, Refused) for rows in theirs) > 0.9 * len(texts)
    # On literals Spark skips its optimizer, which can spare a row an error. A stream gets the optimised plan.
    optimised = [frame.repartition(1) for frame in frames]
    doubts = [(text, rows) for text, rows, other in zip(texts, ours, theirs) if difference(rows, other)]
    differences = [
        f"{text}: {found}" for text, rows in doubts if (found := difference(rows, on_spark(optimised, text)))
    ]
    assert not differences, "\n".join(differences)
