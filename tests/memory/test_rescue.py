"""Values that do not fit their columns: rescuing them, and the guards that keep their nulls out of results."""

import pytest
from reading import summing, sums
from resident import on_1_and_16_threads, run_within_limit

pytestmark = on_1_and_16_threads
RESCUING = {"rescued_data_column": "_rescued_data"}


def test_small_records_with_long_names_for_what_is_rescued(ws, threads):
    name = "n" * 30000
    ws.write("in/1.csv", f"id,{name}\n" + "1,x\n" * 5000)
    value = "octet_length(get_json_object(_rescued_data, '$.' || repeat('n', 30000)))"
    ws.pipeline(summing(f"id INT, {name} INT", value, format="csv", **RESCUING))
    assert sums(run_within_limit(ws, threads)) == (5000, 5000)


def test_short_records_under_a_wide_header(ws, threads):
    ws.write("in/1.csv", ",".join(["id", *(f"c{number}" for number in range(5000))]) + "\n" + "1\n" * 5000)
    ws.pipeline(summing("id INT", "id", format="csv", pad_short_rows=True, **RESCUING))
    assert sums(run_within_limit(ws, threads)) == (5000, 5000)


@pytest.mark.parametrize(("rows", "length"), [(20, 10000), (1, 100000)])
def test_a_guard_that_searches_long_arrays(ws, threads, rows, length):
    """It spells out the path of each element that it looks at."""
    name = "n" * 1000
    spoilt = f'{{"{name}":[' + "1," * length + '"x"]}\n'
    ws.write("in/1.json", f'{{"{name}":[1,2]}}\n' + spoilt * rows)
    spec = summing(f"{name} ARRAY<INT>", f"array_max({name})", **RESCUING)
    ws.pipeline(spec | {"max_rejects": "100%"})
    assert sums(run_within_limit(ws, threads)) == (1, 2)
    assert ["does not fit its column" in reject["message"] for reject in ws.rejects()] == [True] * rows


def test_a_guard_that_rejects_large_rows(ws, threads):
    ws.write("in/1.json", '{"id":7}\n' + ('{"id":"' + "x" * 300000 + '"}\n') * 300)
    ws.pipeline(summing("id INT", "id", **RESCUING) | {"max_rejects": "100%"})
    assert sums(run_within_limit(ws, threads)) == (1, 7)
    assert len(ws.rejects()) == 300
