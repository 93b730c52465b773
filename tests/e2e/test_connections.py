"""`connections` and `include`."""

import pytest

PIPELINE = """
    include: shared/_connections.yaml
    connections:
      lake: {type: files, format: json, path: never}
    sources:
      events: {connection: inbox, schema: id BIGINT}
    sinks:
      out: {connection: lake, from: events, path: out}
"""
INCLUDED = "connections:\n  inbox: {type: files, format: json, path: in}\n"


def test_options_come_from_the_connection_unless_given(ws):
    ws.pipeline(PIPELINE)
    ws.write("shared/_connections.yaml", INCLUDED)
    ws.write("shared/in/1.json", [{"id": 1}])
    ws.run()
    assert ws.output("out") == [{"id": 1}]
    assert not (ws / "never").exists()


def test_mappings_are_merged_key_by_key(ws):
    ws.pipeline("""
        connections:
          cluster: {type: kafka, brokers: "127.0.0.1:1", format: json, properties: {linger.ms: soon, no.such: 1}}
        sources:
          ticks: {type: rate, rows_per_second: 1}
        sinks:
          out: {connection: cluster, from: ticks, topic: t, properties: {linger.ms: 5}}
    """)
    log = ws.check(status=78).log
    messages = [line for line in log.splitlines() if line.startswith("pipeline.yaml:")]
    assert len(messages) == 1 and "no.such" in messages[0]


@pytest.mark.parametrize(
    ("old", "new", "included", "message"),
    [
        ("connection: lake", "connection: lkae", INCLUDED, "there is no connection 'lkae'; did you mean 'lake'?"),
        ("connection: lake", "connection: warehouse", INCLUDED, "define it under `connections`"),
        ("connection: lake", "connection: [lake]", INCLUDED, "must be the name of an entry"),
        ("shared/_c", "_c", INCLUDED, "pipeline.yaml:1:10: cannot find"),
        ("", "", INCLUDED + "  lake: {type: console}\n", "connection 'lake' is also defined at"),
        ("", "", INCLUDED + "sinks: {}\n", "_connections.yaml:3:1: unknown option 'sinks' in an included file"),
        ("", "", INCLUDED.replace("path", "recursiv: true, path"), "_connections.yaml:2:38: unknown option 'recursiv'"),
        ("", "", "connections:\n  inbox: files\n", "connection 'inbox' needs a mapping of options"),
        ("", "", "connections: [inbox]\n", "connections must be a mapping"),
    ],
)
def test_a_mistake_gives_one_error(ws, old, new, included, message):
    ws.pipeline(PIPELINE.lstrip("\n").replace(old, new))
    ws.write("shared/_connections.yaml", included)
    ws.write("shared/in/1.json", [])
    log = ws.check(status=78).log
    assert message in log
    assert log.count("^") == 1, log


def test_a_password_in_an_included_file_is_not_shown(ws):
    ws.pipeline(PIPELINE)
    ws.write("shared/_connections.yaml", INCLUDED.replace("path: in", "path: in, password: hunter22"))
    log = ws.check(status=78).log
    assert "unknown option 'password'" in log and "hunter22" not in log
