"""An expression that would take hours gives way to a pause or a stop, and leaves no trace."""

import time

import pytest
from control import Fleet
from harness import copy_pipeline

MANY = "sequence(1, 1000000 + id)"
TEXT = "repeat('a', 2000000 + id)"
SLOW = {
    "many_searches": f"exists({MANY}, x -> (repeat('a', 22) || '!' || x) RLIKE '^([a-z]+ ?)*$')",
    "one_search": f"({TEXT} || '!b') RLIKE '(a*)\\\\1[bc]'",
    "pattern_of_the_row": f"({TEXT} || '!b') RLIKE ('(a*)\\\\1[bc]' || left(text, 0))",
    "many_starts": f"({TEXT} || '!b') RLIKE '(?=[ab]*[cd])a'",
    "no_repeat": f"({TEXT} || '!b') RLIKE '{'(a|a)' * 16}[bc]'",
    "levenshtein": f"levenshtein({TEXT}, {TEXT} || 'b') > 5",
    "like": f"{TEXT} LIKE '%' || repeat('a', 1000000) || '_b%'",
    "translate": f"translate({TEXT}, repeat('b', 9000000), '') = ''",
    "nested_lambdas": f"exists({MANY}, x -> exists({MANY}, y -> x = -y))",
    "search_in_lambda": f"exists(array({MANY}), xs -> exists(xs, x -> array_contains(xs, -x)))",
    "digest_in_lambda": f"exists(array({TEXT}), t -> exists({MANY}, x -> md5(t) = string(x)))",
}
PLACES = {
    "set": lambda slow: [{"set": {"text": f"string({slow})"}}],
    "expect": lambda slow: [{"expect": {"rule": slow}}],
    "aggregate": lambda slow: [
        {"set": {"ts": "timestamp_seconds(id)"}},
        {"watermark": {"column": "ts", "delay": "1 hour"}},
        {"aggregate": {"by": "ts", "compute": f"count_if({slow}) AS n"}},
    ],
}


def start_slowly(ws, steps):
    fleet = Fleet(ws)
    fleet.define("p", steps, max_rejects="100%")
    ws.write("in-p/1.json", [{"id": number, "text": "t"} for number in range(3)])
    fleet.start()
    fleet.daemon.wait_until(lambda: fleet.status()["p"]["memoryPeakBytes"] > 2_000_000, "the evaluation")
    time.sleep(0.1)
    return fleet


def assert_untouched(ws, fleet):
    """The pause would have failed, had the expression not given way."""
    assert fleet.tell("pause", "p").stdout == "p: paused\n"
    assert (fleet.status()["p"]["batchId"], ws.output("out-p"), ws.rejects("p")) == (None, [], [])


@pytest.mark.parametrize("name", SLOW)
def test_a_pause_ends_it_and_the_rows_are_read_again(ws, name):
    fleet = start_slowly(ws, [{"filter": SLOW[name]}])
    assert_untouched(ws, fleet)
    fleet.define("p")
    fleet.tell("resume", "p")
    fleet.expect("p", 0, 1, 2)
    fleet.daemon.stop()


@pytest.mark.parametrize("place", PLACES)
def test_in_any_step(ws, place):
    fleet = start_slowly(ws, PLACES[place](SLOW["levenshtein"]))
    assert_untouched(ws, fleet)
    fleet.daemon.stop()


def test_a_stop_does_not_have_to_leave_it_behind(ws):
    log = start_slowly(ws, [{"filter": SLOW["one_search"]}]).daemon.stop().log
    assert "p: stopped" in log
    assert "still busy" not in log
    assert (ws.output("out-p"), ws.rejects("p")) == ([], [])


def test_long_texts_and_large_maps_give_their_results(ws):
    keyed = "map_from_arrays(sequence({0}, {0} + 199999), sequence(1, 200000))"
    values = [
        "regexp_extract(repeat('ab ', 100000) || 'key=' || id || ';', 'key=(\\\\d+);') AS found",
        "regexp_extract(repeat('ab ', 100000) || 'warn' || id, '(error|warn)[0-9]') AS level",
        "regexp_count(repeat('ab ', 100000 + id), '[a-b]+') AS words",
        f"size(map_zip_with({keyed.format('id')}, {keyed.format('id + 5')}, (k, a, b) -> a - b)) AS keys",
    ]
    ws.pipeline(copy_pipeline("id INT", [{"select": values}]))
    ws.write("in/1.json", [{"id": 7}])
    ws.run()
    assert ws.output() == [{"found": "7", "level": "warn", "words": 100_007, "keys": 200_005}]
