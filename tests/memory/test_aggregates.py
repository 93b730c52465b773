"""The aggregate step: keys, groups and results that are larger than memory_limit, alone or together."""

import sys

import pytest
from harness import PIPELINE, copy_pipeline
from resident import LIMIT, LIMIT_MIB, MEASURE, on_1_and_16_threads, run_within_limit

WIDE = "lpad(n, 10000, 'x')"
HOUR = "window(ts, '1 hour')"


def aggregate(ws, count, by, compute, after=()):
    """Rows whose `n` counts from 0, all at one time."""
    steps = [{"aggregate": {"by": by, "compute": compute}}, *after]
    source = {"watermark": {"column": "ts", "delay": "1 second"}}
    ws.pipeline(copy_pipeline("n INT, ts TIMESTAMP", steps, source, memory_limit=LIMIT))
    ws.write("in/1.json", "".join(f'{{"n":{n},"ts":1800000000}}\n' for n in range(count)))


def results(ws, threads):
    run_within_limit(ws, threads, "--flush")
    return [row["v"] for row in ws.output()]


@on_1_and_16_threads
@pytest.mark.parametrize("window", [HOUR, "session_window(ts, '1 hour')"])
def test_one_key_collects_more_than_fits(ws, threads, window):
    repeating = WIDE.replace("n,", "n % 5000,")
    calls = f"size(collect_list({WIDE})), size(collect_set({repeating})), length(mode({repeating}))"
    top = f"length(slice(sort_array(collect_list({WIDE})), 1, 2)[1])"
    aggregate(ws, 6000, ["n < 0", window], [f"array({calls}, {top}) AS v"])
    assert results(ws, threads) == [[6000, 5000, 10_000, 10_000]]


@on_1_and_16_threads
def test_one_key_has_millions_of_distinct_values(ws, threads):
    steps = [
        {"select": ["ts", "explode(sequence(n * 1000, n * 1000 + 999)) AS n"]},
        {"aggregate": {"by": [HOUR], "compute": ["median(n) AS v"]}},
    ]
    source = {"watermark": {"column": "ts", "delay": "1 second"}}
    ws.pipeline(copy_pipeline("n INT, ts TIMESTAMP", steps, source, memory_limit=LIMIT))
    ws.write("in/1.json", [{"n": n, "ts": 1_800_000_000} for n in range(2000)])
    assert results(ws, threads) == [999_999.5]


@on_1_and_16_threads
def test_large_arrays_are_output_a_few_at_a_time(ws, threads):
    aggregate(ws, 15_000, ["n % 50", HOUR], [f"length(array_join(collect_list({WIDE}), '')) AS v"])
    assert results(ws, threads) == [3_000_000] * 50


def test_large_arrays_are_inspected_a_few_at_a_time(ws):
    aggregate(ws, 15_000, ["n % 500", HOUR], [f"size(collect_list({WIDE})) AS v"])
    ws.run()
    measure = [sys.executable, "-S", "-c", MEASURE, ws / "peak"]
    with open(ws / "rows", "w") as rows:
        ws.weir("inspect", "--state-dir=state", PIPELINE, "--step=result.aggregate.1", under=measure, stdout=rows)
    with open(ws / "rows") as rows:
        assert [line.count('"x') for line in rows] == [30] * 500
    assert int((ws / "peak").read_text()) <= 1.5 * LIMIT_MIB + 48


@on_1_and_16_threads
def test_an_array_that_cannot_fit_stops_the_pipeline(ws, threads):
    aggregate(ws, 12_000, [HOUR], [f"collect_list({WIDE}) AS v"])
    log = run_within_limit(ws, threads, "--flush", status=1).log
    assert "and this memory_limit allows 16 MiB; raise it to at least 230 MiB" in log
    aggregate(ws, 12_000, [HOUR], [f"size(collect_list({WIDE})) AS v"])
    assert results(ws, threads) == [12_000]


@on_1_and_16_threads
def test_huge_keys(ws, threads):
    aggregate(ws, 300, ["lpad(n % 150, 1000000, 'x') AS k", HOUR], ["count(*) AS v"], [{"select": ["v"]}])
    assert results(ws, threads) == [2] * 150


@on_1_and_16_threads
def test_the_highest_large_string_of_many_keys(ws, threads):
    aggregate(ws, 3000, ["n % 1500", HOUR], ["right(max(lpad(n, 100000, '0')), 4) AS v"])
    assert sorted(results(ws, threads)) == [str(n) for n in range(1500, 3000)]


@on_1_and_16_threads
@pytest.mark.parametrize(
    ("count", "value", "want"),
    [(4000, "count(*)", 4000), (20, "length(max(lpad(n, 20000, '0')))", 20_000)],
    ids=["many rows", "large values"],
)
def test_windows_that_fan_out(ws, threads, count, value, want):
    aggregate(ws, count, ["window(ts, '2 hours', '1 second')"], [f"{value} AS v"])
    assert results(ws, threads) == [want] * 7200


@on_1_and_16_threads
def test_sketches_of_many_keys(ws, threads):
    aggregate(
        ws,
        40 * 600,
        ["n % 600", HOUR],
        ["array(approx_count_distinct(n, 0.0025), approx_percentile(n DIV 600, 0.5)) AS v"],
    )
    found = results(ws, threads)
    assert len(found) == 600 and all(distinct in (39, 40) and middle == 19 for distinct, middle in found)
