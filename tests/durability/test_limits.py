"""The limits in docs/guarantees.md. Far past one, the refusal is clear and takes little memory; well below, all works."""

import gzip
import json
import re

import pytest
from harness import copy_pipeline

# AddressSanitizer cannot run under an address-space limit, so it keeps the cap itself.
CAPPED = {"ASAN_OPTIONS": "hard_rss_limit_mb=300:quarantine_size_mb=16:max_allocation_size_mb=256"}
GOOD = '{"id": 1}\n'
ONE_ROW = r"more than the 512 MiB that memory_limit \(1 GiB\) allows one row"
LONE_OBJECT = """size(from_json('{"b":' || repeat('[', id) || repeat(']', id) || '}', 'ARRAY<STRUCT<a: INT>>',
    map('mode', 'FAILFAST'))) AS id"""


def endless_line():
    return gzip.compress(b"x" * (8 << 20)) * 48 + gzip.compress(b"\n" + GOOD.encode())


def nested(depth):
    return '{"id": 1, "more": ' + "[" * depth + "]" * depth + "}\n"


def wide(count):
    return json.dumps({"id": 1} | {f"c{number}": number for number in range(count)}) + "\n"


@pytest.mark.parametrize(
    ("contents", "steps", "words"),
    [
        (lambda: "x" * (40 << 20) + "\n" + GOOD, [], "max_record_size"),
        (endless_line, [], "max_record_size"),
        (lambda: nested(1_000_000) + GOOD, [], "nests more than 200"),
        (lambda: '{"id": 2000000000}\n' + GOOD, [{"select": "explode(sequence(1, id)) AS id"}], ONE_ROW),
        (lambda: '{"id": 2000000000}\n' + GOOD, [{"select": "length(repeat('x', id)) AS id"}], ONE_ROW),
        (
            lambda: '{"id": 100000}\n' + GOOD,
            [{"select": "size(array_repeat(sequence(1, id), id)) AS id"}],
            ONE_ROW,
        ),
        (lambda: '{"id": 199}\n' + GOOD, [{"select": LONE_OBJECT}], "nests more than 200"),
    ],
    ids=["record size", "decompression", "nesting", "sequence", "built text", "repeated arrays", "a lone object"],
)
def test_a_row_past_a_limit_is_rejected_alone(ws, contents, steps, words):
    ws.pipeline(copy_pipeline("id INT", steps))
    ws.write("in/1.json", contents())
    ws.run(env=CAPPED)
    (reject,) = ws.rejects()
    assert re.search(words, reject["message"]), reject["message"]
    assert ws.output() == [{"id": 1}]


def test_columns_past_the_limit_stop_the_pipeline(ws):
    spec = copy_pipeline()
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    ws.write("in/1.json", wide(100_000))
    assert "more columns than max_columns (1000)" in ws.run(env=CAPPED, status=1).log


def laughs():
    lines = ["x-0: &a0 [x, x, x, x, x, x, x, x, x, x]"]
    return "\n".join(lines + [f"x-{at}: &a{at} [{', '.join([f'*a{at - 1}'] * 10)}]" for at in range(1, 30)])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (lambda: copy_pipeline(steps=[{"filter": "(" * 100_000 + "true" + ")" * 100_000}]), "500"),
        (lambda: copy_pipeline(steps=[{"select": "id" + " + 1" * 100_000}]), "500"),
        (lambda: copy_pipeline("a " + "ARRAY<" * 50_000 + "INT" + ">" * 50_000), "at most 64 deep"),
        (lambda: copy_pipeline("ts TIMESTAMP", [{"select": "window(ts, '1 day', '1 millisecond')"}]), "10,?000"),
        (lambda: "# padding\n" * 1_000_000, "limit of 1048576 bytes"),
        (lambda: "x-a: " + "[" * 100_000 + "]" * 100_000, "64 levels"),
        (laughs, "alias"),
        (lambda: copy_pipeline(steps=[{"select": "decode(" * 40 + "id" + ", 1, 2, 3, 4)" * 40}]), "too large"),
    ],
    ids=["brackets", "operators", "types", "windows", "file size", "YAML nesting", "aliases", "repeated operands"],
)
def test_a_pipeline_past_a_limit_is_refused(ws, spec, words):
    ws.pipeline(spec())
    log = ws.check(status=78, env=CAPPED).log
    assert re.search(words, log.split("\n")[0]) and len(log) < 5000, log[:500]


@pytest.mark.parametrize(
    ("contents", "steps"),
    [
        (json.dumps({"id": 1, "more": "x" * (10 << 20)}), []),
        (nested(150), []),
        (wide(10_000), []),
        (GOOD, [{"select": "id" + " * 1" * 400 + " AS id"}]),
        (GOOD, [{"select": "int(" + "nanvl(" * 60 + "id" + ", 0)" * 60 + ") AS id"}]),
        (GOOD, [{"select": "explode(sequence(id, 1000000)) AS id"}, {"filter": "id = 1"}]),
        (
            GOOD,
            [
                {"select": "id, window(timestamp_seconds(id), '1 hour', '1 second')"},
                {"select": "id"},
                {"deduplicate": {}},
            ],
        ),
    ],
    ids=["record size", "nesting", "keys", "expression depth", "nested calls", "explode", "windows"],
)
def test_large_input_within_the_limits_works(ws, contents, steps):
    ws.pipeline(copy_pipeline("id INT", steps))
    ws.write("in/1.json", contents)
    ws.run(env=CAPPED)
    assert (ws.output(), ws.rejects()) == ([{"id": 1}], [])


@pytest.mark.parametrize(
    "step",
    [
        {"select": "id, explode(array_repeat(octet_length(space(id)), 1))"},
        {"filter": "octet_length(space(id)) = id"},
        {"set": {"id": "transform(array(id), n -> octet_length(space(n)))[0]"}},
    ],
    ids=["explode", "filter", "lambda"],
)
def test_rows_that_each_build_much_go_a_few_at_a_time(ws, step):
    ids = range(300_000, 301_500)
    ws.pipeline(copy_pipeline("id INT", [step]))
    ws.write("in/1.json", [{"id": value} for value in ids])
    ws.run(env=CAPPED)
    assert [row["id"] for row in ws.output()] == list(ids)


def test_streams_that_part_and_meet_many_times_are_checked_at_once(ws):
    spec, last = copy_pipeline(steps=[{"select": "*"}]), "events"
    for stage in range(50):
        spec["streams"][f"low{stage}"] = {"from": last, "steps": [{"filter": "id < 5"}]}
        spec["streams"][f"all{stage}"] = {"from": last, "steps": [{"filter": "id >= 5"}, {"union": f"low{stage}"}]}
        last = f"all{stage}"
    spec["streams"]["result"] = {"from": last}
    ws.pipeline(spec)
    ws.check(status=0)
