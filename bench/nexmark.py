"""Nexmark: an auction site's people, auctions and bids, and the queries of nexmark.yaml over them.

The generator follows the benchmark's description (Tucker and others, 2002) with the proportions that Apache Beam
made usual. Of 50 events, one is a person, three are auctions and 46 are bids; 10,000 come in a second of event time.
About 100 auctions are open and 1,000 people active at once. Half the bids go to the hot auction of the moment, and
three quarters of the bids and auctions come from the hot bidder or seller.
"""

from __future__ import annotations

import re
from pathlib import Path

import yaml
from engines import Spec
from events import ISO, ROWS_PER_FILE, write_file

PARTS: Spec = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
QUERIES = list(PARTS["queries"])
FIRST_ID = 1000


def pick(salt: int, choices: int | str) -> str:
    return f"(hash(n * 32 + {salt}) % ({choices})::UBIGINT)::BIGINT"


def one_of(salt: int, *words: str) -> str:
    return f"{list(words)}[{pick(salt, len(words))} + 1]"


def letters(salt: int, mean_length: int) -> str:
    blocks = " || ".join(f"md5(n || '-{salt}-{block}')" for block in range(mean_length * 6 // 5 // 32 + 1))
    return f"({blocks})[:{mean_length * 4 // 5} + {pick(salt, mean_length * 2 // 5)}]"


def price(salt: int) -> str:
    return f"round(100 * pow(10, {pick(salt, 6_000_000)} / 1e6))::BIGINT"


def recent(newest: str, salt: int, active: int, hot_in_four: int, hot_offset: int = 0) -> str:
    """The hot id changes with every hundred; any other is one of the last `active`."""
    hot, any_other = (
        f"{newest} // 100 * 100 + {hot_offset}",
        f"{newest} - {pick(salt, f'least({newest} + 1, {active})')}",
    )
    return f"{FIRST_ID} + CASE WHEN {pick(salt + 1, 4)} < {hot_in_four} THEN {hot} ELSE {any_other} END"


def time_text(later_ms: str = "0") -> str:
    return f"strftime(epoch_ms(1767225600000 + n // 10 + {later_ms}), {ISO})"


CHANNEL = f"CASE WHEN {pick(8, 2)} = 0 THEN {pick(9, 4)} ELSE 4 + {pick(10, 10_000)} END"
KINDS = {
    "person": f"""
        SELECT {FIRST_ID} + n // 50 AS id,
               {one_of(0, "Ana", "Bo", "Chen", "Dara", "Eli")} || ' ' || {one_of(1, "Ash", "Birch", "Cedar", "Elm")} AS name,
               {letters(2, 7)} || '@example.com' AS email_address,
               printf('0000 0000 %04d %04d', {pick(3, 10_000)}, {pick(4, 10_000)}) AS credit_card,
               {one_of(5, "Phoenix", "Los Angeles", "Boise", "Portland", "Seattle", "Cheyenne")} AS city,
               {one_of(6, "AZ", "CA", "ID", "OR", "WA", "WY")} AS state, {time_text()} AS date_time,
               {letters(7, 130)} AS extra
        FROM events WHERE n % 50 = 0""",
    "auction": f"""
        SELECT {FIRST_ID} + n // 50 * 3 + n % 50 - 1 AS id, {letters(0, 12)} AS item_name,
               {letters(1, 50)} AS description, {price(2)} AS initial_bid, {price(2)} + {price(3)} AS reserve,
               {time_text()} AS date_time, {time_text(f"1 + {pick(4, 333)}")} AS expires,
               {recent("(n // 50)", 5, 1000, 3)} AS seller, 10 + {pick(7, 5)} AS category, {letters(8, 390)} AS extra
        FROM events WHERE n % 50 BETWEEN 1 AND 3""",
    "bid": f"""
        SELECT {recent("(n // 50 * 3 + 2)", 0, 100, 2)} AS auction, {recent("(n // 50)", 2, 1000, 3, 1)} AS bidder,
               {price(4)} AS price, coalesce(['Google', 'Facebook', 'Baidu', 'Apple'][c + 1], 'channel-' || c) AS channel,
               printf('https://example.com/%s/%s/%s/item.htm?query=1', md5(c || 'a')[:4], md5(c || 'b')[:4], md5(c || 'c')[:4])
                   || CASE WHEN c >= 4 AND c % 10 > 0 THEN '&channel_id=' || c * 7919 ELSE '' END AS url,
               {time_text()} AS date_time, {letters(5, 68)} AS extra
        FROM (SELECT n, {CHANNEL} AS c FROM events) WHERE n % 50 > 3""",
}


def generate(data: Path, files: int) -> None:
    if (data / "complete").exists():
        return
    write_file(data, "side_input", 0, 1, "(SELECT i AS key, 'value-' || i AS value FROM range(10000) t(i))")
    for index in range(files):
        events = f"FROM range({index * ROWS_PER_FILE}, {(index + 1) * ROWS_PER_FILE}) t(n)"
        for kind, rows in KINDS.items():
            write_file(data, kind, index, files, f"(WITH events AS ({events}) {rows})")
    (data / "complete").touch()


def query(name: str) -> Spec:
    """A whole pipeline, with only the inputs that the query reads."""
    spec = PARTS["queries"][name]
    read = set(re.findall(r"(?:FROM|JOIN) (\w+)", spec["sql"]))
    inputs = {part: {key: one for key, one in PARTS[part].items() if key in read} for part in ("sources", "tables")}
    sink = {"type": "console", "mode": "update"} if spec.get("updates") else {"type": "files", "path": "out"}
    return {part: used for part, used in inputs.items() if used} | {
        "streams": {"result": {"sql": spec["sql"]}},
        "sinks": {"out": {"from": "result", "format": "json", **sink, **spec.get("sink", {})}},
    }
