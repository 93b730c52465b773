"""The aggregate step with records of megabytes: what it keeps of one may take an eighth of memory_limit."""

import pytest
from harness import copy_pipeline
from resident import LIMIT, on_1_and_16_threads, run_within_limit

FITS, TOO_LARGE = 4_100_000, 4_300_000
DAY = "window(ts, '1 day')"
SLIDING = "window(ts, '80 seconds', '10 seconds')"
ONE_SESSION = "session_window(ts, '1 hour')"
OWN_SESSION = "session_window(ts, '1 second')"


def aggregate(ws, sizes, by, value):
    """Row n is 10 seconds after the one before, and its `s` starts with n."""
    steps = [{"aggregate": {"by": by, "compute": [f"{value} AS v"]}}, {"select": ["v"]}]
    source = {"watermark": {"column": "ts", "delay": "1 day"}}
    ws.pipeline(copy_pipeline("n INT, ts TIMESTAMP, s STRING", steps, source, memory_limit=LIMIT))
    lines = (f'{{"n":{n},"ts":{1800000000 + 10 * n},"s":"{n:03}{"x" * (size - 3)}"}}\n' for n, size in enumerate(sizes))
    ws.write("in/1.json", "".join(lines))


def values(ws):
    return sorted(row["v"] for row in ws.output())


@pytest.mark.parametrize("window", [DAY, ONE_SESSION])
@pytest.mark.parametrize(
    "kept",
    [
        "max(s)",
        "min(s)",
        "first(s)",
        "last(s)",
        "max_by(s, n)",
        "min_by(n, s)",
        "mode(s)",
        "collect_set(s)",
        "collect_list(array(s))",
    ],
)
def test_a_value_that_is_too_large_to_keep_rejects_its_row(ws, window, kept):
    aggregate(ws, [10, TOO_LARGE, 10], ["n < 0", window], f"if({kept} IS NULL, 0, sum(n + 100))")
    log = ws.run("--flush").log
    assert values(ws) == [202]
    assert "line 2" in log and "in the step's state, and memory_limit (32 MiB) allows 4 MiB for one row" in log


@pytest.mark.parametrize(
    ("by", "value", "size", "want"),
    [
        (["s", DAY], "min(n)", TOO_LARGE, [0, 2]),
        (["s", ONE_SESSION], "min(n)", TOO_LARGE, [0, 2]),
        (["s", DAY], "length(max(s))", TOO_LARGE // 2, [10, 10]),
        ([SLIDING], "length(max(s))", TOO_LARGE // 8, [10] * 10),
    ],
    ids=["key", "session's key", "key and value", "each window"],
)
def test_keys_and_copies_count_too(ws, by, value, size, want):
    aggregate(ws, [10, size, 10], by, value)
    assert "allows 4 MiB for one row" in ws.run("--flush").log
    assert values(ws) == want


def test_what_is_not_kept_may_be_larger(ws):
    calls = "count(s), sum(length(s)), approx_count_distinct(s), length(max(s) FILTER (WHERE n <> 1))"
    aggregate(ws, [10, TOO_LARGE, 10], [DAY], f"array({calls})")
    ws.run("--flush")
    assert values(ws) == [[3, TOO_LARGE + 20, 3, 10]]


@on_1_and_16_threads
def test_a_large_row_is_rejected_before_it_is_copied(ws, threads):
    copies = ", ".join(f"length(max_by(s, n + {i}))" for i in range(16))
    aggregate(ws, [10] + [7_000_000] * 4, [DAY], f"array({copies})")
    run_within_limit(ws, threads, "--flush")
    assert values(ws) == [[10] * 16]


@on_1_and_16_threads
@pytest.mark.parametrize(
    ("by", "value", "want"),
    [
        (["n % 20", DAY], "int(left(max(s), 3))", list(range(10, 30))),
        (["s", OWN_SESSION], "min(n)", list(range(30))),
        (["n < 0", OWN_SESSION], "int(left(last(s), 3))", list(range(30))),
        (["n < 0", ONE_SESSION], "size(collect_set(s))", [30]),
        ([DAY], "int(left(mode(s), 3))", [0]),
    ],
    ids=["many keys", "large keys", "many sessions", "one set", "one mode"],
)
def test_many_rows_that_just_fit(ws, threads, by, value, want):
    aggregate(ws, [FITS] * 30, by, value)
    run_within_limit(ws, threads, "--flush")
    assert values(ws) == want


@on_1_and_16_threads
def test_one_large_row_in_over_a_thousand_windows(ws, threads):
    aggregate(ws, [250_000], ["window(ts, '20 minutes', '1 second')"], "length(max(s))")
    run_within_limit(ws, threads, "--flush")
    assert values(ws) == [250_000] * 1200


def test_a_stop_for_an_array_names_its_group(ws):
    aggregate(ws, [FITS] * 5, ["repeat('k', 5000) AS name", "n < 0 AS is_new", DAY], "collect_list(s)")
    log = ws.run("--flush", status=1).log
    assert 'for the group name = "kkk' in log and "k" * 200 not in log
    assert 'k..., is_new = false, window = {"start":"2027-01-15T00:00:00' in log
    assert "the array of collect_list(s) would take 19.6 MiB, and this memory_limit allows 16 MiB" in log
    assert "raise it to at least 40 MiB, or make the groups smaller, or output only the array's size()" in log


def test_a_stop_for_state_names_its_group_but_no_secret(ws):
    steps = [
        {"set": {"token": "reverse('${file:token}') || n DIV 100"}},
        {
            "aggregate": {
                "by": ["token", "n DIV 100 AS hundred"],
                "compute": [f"max(lpad(n, {FITS}, 'x')) FILTER (WHERE n = {n}) AS v{n}" for n in range(700, 705)],
            }
        },
    ]
    sink = {"from": "result", "type": "console", "mode": "update"}
    ws.pipeline({**copy_pipeline("n INT", steps, memory_limit=LIMIT), "sinks": {"out": sink}})
    ws.write("in/1.json", [{"n": n} for n in range(700, 705)])
    ws.write("token", "open-sesame")
    log = ws.run(status=1).log
    assert "for the group token = ***, hundred = 7, max(" in log and "emases" not in log and "window =" not in log
    assert "and the rest of its key's state would take 19.6 MiB, and this memory_limit allows 16 MiB" in log
