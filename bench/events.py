"""The input of the pipelines in workloads/: events of an ad server, the clicks that follow some, and a table of ads."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

ROWS_PER_FILE = 250_000

# 4,000 events a second of event time, up to 2 s out of order; every 20th repeats an earlier one.
EVENTS = """
SELECT md5(n::VARCHAR)[:20] AS event_id, (hash(n, 1) % 200000)::BIGINT AS user_id,
       '/items/' || hash(n, 2) % 5000 AS page, md5('ad' || hash(n, 3) % 1000)[:16] AS ad_id,
       ['banner', 'modal', 'search', 'mail', 'mobile'][(hash(n, 4) % 5)::INT + 1] AS ad_type,
       ['view', 'click', 'purchase'][(hash(n, 5) % 3)::INT + 1] AS event_type,
       (hash(n, 6) % 10000) / 100 AS price,
       '10.' || hash(n, 7) % 256 || '.' || hash(n, 8) % 256 || '.' || hash(n, 9) % 256 AS ip,
       epoch_ms(1767225600000 + n // 4 - (hash(n, 10) % 2000)::BIGINT) AS moment, n
FROM (SELECT CASE WHEN i % 20 = 19 THEN i - 7 ELSE i END AS n FROM range({first}, {last}) t(i))
"""
ISO = "'%Y-%m-%dT%H:%M:%S.%gZ'"


def as_objects(events: str) -> str:
    return f"(SELECT * EXCLUDE (moment, n), strftime(moment, {ISO}) AS ts FROM ({events}))"


def write_file(data: Path, name: str, index: int, files: int, query: str, options: str = "FORMAT json") -> None:
    """File `index` of `files`, which are older than any `settle` time, and dated in the order of their numbers."""
    path = data / name / f"{index:04}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(f"COPY {query} TO '{path}' ({options})")
    stamp = time.time() - files + index
    os.utime(path, (stamp, stamp))


def generate(data: Path, files: int, spell: Callable[[str], str] | None = None, rows: int = ROWS_PER_FILE) -> None:
    """`spell` turns the query of some events into one of their lines."""
    if (data / "complete").exists():
        return
    write_file(data, "ads", 0, 1, "(SELECT md5('ad' || i)[:16] AS ad_id, i // 10 AS campaign_id FROM range(1000) t(i))")
    for index in range(files):
        events = EVENTS.format(first=index * rows, last=(index + 1) * rows)
        if spell:
            write_file(data, "events", index, files, spell(events), "FORMAT csv, HEADER false, QUOTE '', ESCAPE ''")
        else:
            write_file(data, "events", index, files, as_objects(events))
        clicks = f"""(SELECT event_id AS view_id, (hash(n, 11) % 500) / 100 AS cost,
                             strftime(moment + to_milliseconds((hash(n, 12) % 3000)::INT), {ISO}) AS click_ts
                      FROM ({events}) WHERE event_type = 'view' AND hash(n, 13) % 4 = 0)"""
        write_file(data, "clicks", index, files, clicks)
    (data / "complete").touch()
