"""Expressions and the steps that keep no state, with rows that build far more together than memory_limit allows."""

import sys

import pytest
from harness import copy_pipeline
from resident import LIMIT, on_1_and_16_threads, run_within_limit

SCHEMA = "id INT, n INT, s STRING"
WIDE = ", ".join(f"f{i} STRING" for i in range(2000))


def lay_out(ws, steps, rows, schema=SCHEMA):
    ws.pipeline(copy_pipeline(schema, steps, memory_limit=LIMIT, max_rejects="100%"))
    ws.write("in/1.json", rows)


def numbered(count, n, s="ab"):
    return [{"id": i, "n": n, "s": s} for i in range(count)]


def assert_rejected_by_name(ws, lines, step):
    assert [(row["origin"]["line"], row["step"]) for row in ws.rejects()] == [(line, step) for line in lines]
    assert all(f"memory_limit ({LIMIT})" in row["message"] for row in ws.rejects())


# An expression, how it is measured, and its measure for n. Each takes some hundred kilobytes for n = 300.
KILO = "repeat(s, 500)"
AMPLIFIERS = {
    "repeat": ("repeat(s, n * 500)", "octet_length", lambda n: n * 1000),
    "pad": ("lpad(s, n * 1000, 'x')", "octet_length", lambda n: n * 1000),
    "replace": (f"replace(space(n), ' ', {KILO})", "octet_length", lambda n: n * 1000),
    "regexp_replace": ("regexp_replace(repeat(s, n), '^', repeat(s, n * 500))", "octet_length", lambda n: n * 1002),
    "concat_ws": (f"concat_ws({KILO}, array_repeat('', n + 1))", "octet_length", lambda n: n * 1000),
    "array_join": (f"array_join(array_repeat('', n + 1), {KILO})", "octet_length", lambda n: n * 1000),
    "format_string": (f"format_string(repeat('%1$s', n), {KILO})", "octet_length", lambda n: n * 1000),
    "to_json": (f"to_json(array_repeat({KILO}, n))", "octet_length", lambda n: n * 1003 + 1),
    "from_json": (
        f"from_json('[' || repeat('{{}},', n div 100) || '{{}}]', 'ARRAY<STRUCT<{WIDE}>>')",
        "size",
        lambda n: n // 100 + 1,
    ),
    "split": ("split(space(n * 20), ' ')", "size", lambda n: n * 20 + 1),
    "sequence": ("sequence(1, n * 100)", "size", lambda n: n * 100),
    "flatten": ("flatten(array_repeat(sequence(1, 50), n))", "size", lambda n: n * 50),
    "lambda": (f"transform(sequence(1, n), x -> {KILO})", "size", lambda n: n),
    "shared": ("transform(sequence(1, n), x -> repeat('x', 1000))", "size", lambda n: n),
    "doubling": (
        "aggregate(sequence(1, int(log2(n)) + 9), s, (all, x) -> all || all)",
        "octet_length",
        lambda n: 2**18,
    ),
}


@on_1_and_16_threads
@pytest.mark.parametrize("name", AMPLIFIERS)
def test_rows_that_fit_go_on_and_one_that_cannot_is_rejected(ws, threads, name):
    value, measure, want = AMPLIFIERS[name]
    rows = numbered(400, 300)
    rows[123]["n"] = 1_000_000
    lay_out(ws, [{"set": {"v": value}}, {"select": ["id", f"{measure}(v) AS size"]}], rows)
    run_within_limit(ws, threads)
    assert ws.output() == [{"id": i, "size": want(300)} for i in range(400) if i != 123]
    assert_rejected_by_name(ws, [124], "result.set.1")


LARGE = "octet_length(repeat(s, n))"
STEPS = {
    "filter": [{"filter": f"{LARGE} = 2 * n"}],
    "expect": [{"expect": {"even": f"{LARGE} = 2 * n"}}],
    "explode": [{"select": ["id", "explode(array(repeat(s, n))) AS v"]}],
    "window": [{"select": ["id", f"window(timestamp_seconds({LARGE}), '1 minute') AS w"]}],
}


@on_1_and_16_threads
@pytest.mark.parametrize("name", STEPS)
def test_each_step_takes_fewer_rows_at_a_time(ws, threads, name):
    rows = numbered(1000, 200_000)
    rows[7]["n"] = 20_000_000
    lay_out(ws, [*STEPS[name], {"select": "id"}], rows)
    run_within_limit(ws, threads)
    assert ws.output() == [{"id": i} for i in range(1000) if i != 7]
    assert_rejected_by_name(ws, [8], f"result.{next(iter(STEPS[name][0]))}.1")


@on_1_and_16_threads
def test_the_keys_and_arguments_of_an_aggregate_and_a_join(ws, threads):
    ws.pipeline(f"""
        memory_limit: {LIMIT}
        sources:
          a: {{type: files, path: in, format: json, schema: "{SCHEMA}"}}
        tables:
          t: {{type: files, path: table, format: json, schema: size INT}}
        streams:
          s:
            sql: >
              SELECT left(repeat(s, n), 3) AS k, sum({LARGE}) AS total
              FROM a JOIN t ON {LARGE} = size AND length(repeat(s, size)) > id GROUP BY 1
        sinks:
          out: {{type: console, from: s, format: json, mode: complete}}
    """)
    ws.write("in/1.json", numbered(1000, 100_000))
    ws.write("table/1.json", [{"size": 200_000}])
    assert run_within_limit(ws, threads).rows == [{"k": "aba", "total": 200_000_000}]


@on_1_and_16_threads
def test_lambdas_need_no_memory_for_what_they_do_not_keep(ws, threads):
    values = [
        "size(filter(sequence(1, 2000), x -> exists(sequence(1, n), y -> y = 2 * x))) AS nested",
        "aggregate(sequence(1, n * 100), 0L, (sum, x) -> sum + x) AS folded",
        "length(aggregate(sequence(1, n * 10), '', (all, x) -> all || s)) AS joined",
        "array_sort(sequence(1, n * 25), (a, b) -> b - a)[0] AS sorted",
    ]
    lay_out(ws, [{"select": values}], numbered(2, 2000))
    run_within_limit(ws, threads)
    assert ws.output() == [{"nested": 1000, "folded": 20_000_100_000, "joined": 40_000, "sorted": 50_000}] * 2


@on_1_and_16_threads
def test_many_columns_are_computed_for_fewer_rows_at_a_time(ws, threads):
    steps = [{"set": {"v": f"from_json(s, '{WIDE}')"}}, {"select": ["id", "v.f1999 AS last"]}]
    lay_out(ws, steps, numbered(4000, 0, '{"f1999":"x"}'))
    run_within_limit(ws, threads)
    assert ws.output() == [{"id": i, "last": "x"} for i in range(4000)]


@on_1_and_16_threads
def test_a_set_of_a_thousand_columns(ws, threads):
    names = [f"c{i}" for i in range(1000)]
    steps = [
        {"set": {name: f"id * {i}" for i, name in enumerate(names)}},
        {"select": f"greatest({', '.join(names)}) AS v"},
    ]
    lay_out(ws, steps, numbered(6000, 0))
    run_within_limit(ws, threads)
    assert ws.output() == [{"v": 999 * i} for i in range(6000)]


@on_1_and_16_threads
def test_a_long_chain_of_steps_that_each_build_much(ws, threads):
    steps = [{"set": {"s": "repeat(s, n)"}}, *[{"set": {"s": "reverse(s)"}} for _ in range(81)]]
    lay_out(ws, [*steps, {"select": "left(s, 3) || length(s) AS v"}], numbered(300, 3000))
    run_within_limit(ws, threads)
    assert ws.output() == [{"v": "bab6000"}] * 300


FAN_OUTS = {
    "explode": ["s", "explode(sequence(1, 600)) AS copy"],
    "window": ["s", "window(timestamp_seconds(id), '600 seconds', '1 second') AS copy"],
}


@on_1_and_16_threads
@pytest.mark.parametrize("name", FAN_OUTS)
def test_the_copies_of_a_large_row_reach_the_sink_some_at_a_time(ws, threads, name):
    lay_out(ws, [{"select": FAN_OUTS[name]}], numbered(2, 0, "x" * 100_000))
    run_within_limit(ws, threads)
    lines = [line.count(b"x") for part in ws.parts() for line in part.read_bytes().splitlines()]
    assert lines == [100_000] * 1200


@on_1_and_16_threads
def test_a_large_constant_reaches_the_sink_some_at_a_time_through_a_union(ws, threads):
    ws.pipeline(f"""
        memory_limit: {LIMIT}
        sources:
          a: {{type: files, path: in, format: json, schema: id INT}}
        streams:
          s: {{sql: "SELECT repeat('x', 100000) AS v FROM a UNION ALL SELECT string(id) FROM a"}}
        sinks:
          out: {{type: files, from: s, path: out}}
    """)
    ws.write("in/1.json", [{"id": 1}] * 1200)
    run_within_limit(ws, threads)
    lines = [line.count(b"x") for part in ws.parts() for line in part.read_bytes().splitlines()]
    assert sorted(lines) == [0] * 1200 + [100_000] * 1200


PROGRAM = """
import sys
for line in sys.stdin.buffer:
    n = int(line[5:line.index(b",")])
    sys.stdout.buffer.write(b'{"asked":%d,"answer":"%s"}\\n' % (len(line), b"x" * n))
    sys.stdout.buffer.flush()
"""


@on_1_and_16_threads
@pytest.mark.parametrize(("request_bytes", "answer_bytes"), [(200_000, 2), (2, 200_000)])
def test_call_with_large_requests_and_large_answers(ws, threads, request_bytes, answer_bytes):
    ws.write("program.py", PROGRAM)
    call = {
        "command": [sys.executable, "-S", "program.py"],
        "args": ["n", f"repeat(s, {request_bytes // 2}) AS text"],
        "returns": "asked INT, answer STRING",
        "workers": 3,
    }
    rows = numbered(600, answer_bytes)
    rows[300]["n"] = 9_000_000
    lay_out(ws, [{"call": call}, {"select": ["id", "asked", "octet_length(answer) AS answered"]}], rows)
    run_within_limit(ws, threads)
    asked = len(f'{{"n":{answer_bytes},"text":""}}\n') + request_bytes
    assert ws.output() == [{"id": i, "asked": asked, "answered": answer_bytes} for i in range(600) if i != 300]
    assert_rejected_by_name(ws, [301], "result.call.1")


@on_1_and_16_threads
def test_call_with_wide_answers_and_one_very_large_request(ws, threads):
    ws.write("program.py", PROGRAM)
    call = {"command": [sys.executable, "-S", "program.py"], "args": ["n", "s"], "returns": f"asked INT, {WIDE}"}
    lay_out(ws, [{"call": call}, {"select": "asked"}], numbered(4000, 0) + numbered(1, 0, "x" * 3_000_000))
    run_within_limit(ws, threads)
    assert ws.output() == [{"asked": 17}] * 4000 + [{"asked": 3_000_015}]


@pytest.mark.parametrize("resource", ["--as", "--data"])
def test_many_threads_and_pipelines_fit_a_limit_on_address_space(ws, resource):
    """It is here because a sanitizer cannot run under such a limit."""
    steps = [{"select": ["id", f"{LARGE} AS size"]}]
    for number in range(4):
        spec = copy_pipeline(SCHEMA, steps, {"path": "../in"}, {"path": f"../out{number}"})
        ws.pipeline(spec, f"pipelines/{number}.yaml")
    for number in range(40):
        ws.write(f"in/{number}.json", [row | {"pad": "x" * 30_000} for row in numbered(10, 2_000_000)])
    log = ws.run("--threads", 16, path="pipelines", under=["prlimit", f"{resource}={1 << 30}"]).log
    assert log.count("memory_limit 76 MiB") == 4  # Two thirds of 512 - 47 - 4, shared.
    for number in range(4):
        assert [row["size"] for row in ws.output(f"out{number}")] == [4_000_000] * 400


ON_LARGE_KEYS = "SELECT l.id FROM a l JOIN (SELECT * FROM {} WHERE id = 0) r ON repeat(l.s, l.n) = repeat(r.s, r.n)"
LARGE_RESULTS = {
    "aggregate": ("SELECT count(*) - 1 AS id FROM a GROUP BY repeat(s, n)", "complete", [999]),
    "lookup": (ON_LARGE_KEYS.format("t"), "append", list(range(1000))),
    "streams": (ON_LARGE_KEYS.format("a"), "append", list(range(1000))),
}


@on_1_and_16_threads
@pytest.mark.parametrize("name", LARGE_RESULTS)
def test_large_keys_are_computed_some_at_a_time(ws, threads, name):
    sql, mode, want = LARGE_RESULTS[name]
    files = {"type": "files", "format": "json", "schema": SCHEMA}
    sink = {"type": "console", "from": "s", "format": "json", "mode": mode}
    inputs = {"sources": {"a": files | {"path": "in"}}, "tables": {"t": files | {"path": "table"}}}
    ws.pipeline({"memory_limit": LIMIT, **inputs, "streams": {"s": {"sql": sql}}, "sinks": {"out": sink}})
    ws.write("in/1.json", numbered(1000, 100_000))
    ws.write("table/1.json", numbered(1, 100_000))
    assert sorted(row["id"] for row in run_within_limit(ws, threads).rows) == want
