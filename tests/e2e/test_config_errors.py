"""What a user is told about a pipeline file, from the real binary. tests/unit/config_test.c has YAML's own rules."""

import re

import pytest
from harness import copy_pipeline

SOURCE = "sources:\n  events: {type: files, path: in, format: json, schema: 'id INT, page STRING'}\n"
SINK = "sinks:\n  out: {type: console, from: result, format: json}\n"


def with_steps(steps):
    """The first step stands on line 7."""
    lines = "".join(f"      {line}\n" for line in steps.split("\n"))
    return f"{SOURCE}streams:\n  result:\n    from: events\n    steps:\n{lines}{SINK}"


def messages(result):
    return re.findall(r"pipeline\.yaml:(\d+:\d+: .*)", result.log)


def test_all_errors_come_in_one_pass_with_carets(ws):
    ws.pipeline("triger: 1s\n" + with_steps("- filter: id > 0 AND pgae = 'x'") + "memory_limit: lots\n")
    result = ws.check(status=78)
    assert [message.split(": ")[0] for message in messages(result)] == ["1:1", "8:28", "11:15"]
    assert "did you mean 'trigger'?" in result.log
    assert f"did you mean 'page'?\n    8 |       - filter: id > 0 AND pgae = 'x'\n      | {' ' * 27}^\n" in result.log
    assert messages(ws.run(status=78)) == messages(result)
    assert not (ws / "state").exists()


@pytest.mark.parametrize(
    ("steps", "place", "words"),
    [
        ("- filter: >\n    id > 0\n    AND pgae = 'x'", "9:15", "did you mean 'page'?"),
        ('- select: "id, \\"a\\" AS b, pgae"', "7:34", "did you mean 'page'?"),
        ("- filter: ${UNSET_IN_TESTS:-id} > pgae", "7:41", "did you mean 'page'?"),
        ("- filter: ${UNSET_IN_TESTS}", "7:17", "the variable UNSET_IN_TESTS is not set"),
        ("- fliter: id > 0", "7:9", "did you mean 'filter'?"),
        ("- filter: ! id", "7:17", "as a tag"),
        ("- select: window(id, 1 minute)", "7:30", "a duration stands in quotes"),
        ("- select: cont(id)", "7:17", "did you mean 'count'?"),
        ("- watermark: {column: {name: id}, delay: 1s}", "7:29", "without braces and key"),
        ("- select: *", "7:17", "put the value in quotes"),
        ("- select: [substring(page, 2)]", "7:18", "cuts this value at its first comma"),
        ("- set: {status: 'paid'}", "7:23", "'paid'"),
        ("- set: {a: coalesce(id, 1)}", "7:18", "cuts this value at its first comma"),
    ],
)
def test_one_mistake_gives_one_message_at_its_place(ws, steps, place, words):
    ws.pipeline(with_steps(steps))
    (message,) = messages(ws.check(status=78))
    assert message.startswith(place + ": ") and words in message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(ws, encoding):
    ws.write("pipeline.yaml", with_steps("- select: |\n    id,\n    'é' AS e").replace("\n", "\r\n").encode(encoding))
    ws.write("in/1.json", [{"id": 1}])
    assert ws.run().rows == [{"id": 1, "e": "é"}]


def test_anchors_variables_and_secret_files(ws):
    ws.pipeline(
        """
        x-json: &json {type: files, format: json}
        sources:
          events: {<<: *json, path: "${INPUT}", schema: "${SCHEMA:-id INT}"}
        streams:
          result: {from: events, steps: [filter: "id = ${file:wanted}"]}
        sinks:
          out: {<<: *json, from: result, path: out}
        """
    )
    ws.write("wanted", "1\n")
    ws.write("credentials/wanted", "2\n")
    ws.write("somewhere/1.json", [{"id": 1}, {"id": 2}])
    ws.run(env={"INPUT": "somewhere", "CREDENTIALS_DIRECTORY": str(ws / "credentials")})
    assert ws.output() == [{"id": 2}]


def test_check_only_warns_of_a_secret_that_it_cannot_read(ws):
    source = {"type": "kafka", "brokers": "127.0.0.1:1", "topics": "a", "properties": {"sasl.password": "${file:key}"}}
    ws.pipeline({"sources": {"events": source}, "sinks": {"out": {"type": "console", "from": "events"}}})
    assert "warning: cannot open ./key" in ws.check().log
    assert "cannot open ./key" in ws.run(status=78).log


@pytest.mark.parametrize(
    "options",
    [
        "brokers: b, properties: {sasl.password: hunter2}, oops: 1",
        "brokers: b, properties: {sasl.pasword: '${file:key}'}",
        "brokers: b, properties: {sasl.password: hunter2, oops: ${X}}",
        "brokers: b, properties: {session.timeout.ms: '${file:key}'}",
        "brokers: b, max_offsets_per_trigger: '${file:key}'",
        "brokers: b, registry: 'https://me:hunter2@host'",
        "brokers: b, password: hunter2",
        "brokers: b, starting_offsets: '${file:key}'",
    ],
)
def test_secrets_are_never_printed(ws, options):
    ws.write("key", "hunter2\n")
    ws.pipeline(f"sources:\n  result: {{type: kafka, topics: a, {options}}}\n{SINK}")
    result = ws.check(status=78)
    assert messages(result) and "hunter2" not in result.log + result.stdout


def test_a_secret_stays_out_of_the_log_while_running(ws):
    ws.write("key", "hunter2\n")
    ws.pipeline(copy_pipeline(steps=[{"select": "CAST(concat('${file:key}', id) AS INT) AS n"}], on_error="fail"))
    ws.write("in/1.json", [{"id": 1}])
    log = ws.run(status=1).log
    assert "***" in log and "hunter2" not in log
