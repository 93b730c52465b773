"""`weir replay` feeds corrected records back in, once."""

import json

import pytest
from harness import KILLED, PIPELINE, copy_pipeline, crash_points


def replay(ws, *words, source="events", **options):
    return ws.weir("replay", "--state-dir", "state", PIPELINE, "--source", source, *words, **options)


def with_rejects(ws):
    ws.pipeline(copy_pipeline("id BIGINT"))
    ws.write("in/1.json", '{"id": 1}\n{"id": "two"}\n{"id": 3\n{"id": "never"}\n')
    ws.run()
    corrected = [row | {"record": row["record"].replace('"two"', "2").replace("3", "3}")} for row in ws.rejects()]
    ws.write("corrected/a.json", corrected)


def ids(ws):
    return [row["id"] for row in ws.output()]


def test_corrected_rejects_go_through_once(ws):
    with_rejects(ws)
    ws.write("in/2.json", [{"id": 4}])
    assert "Replayed 3 records: 2 rows out, 1 rejected" in replay(ws, "corrected").stdout
    assert ids(ws) == [1, 2, 3]
    again = ws.rejects()[-1]
    assert (again["record"], again["origin"]["line"], again["origin"]["file"][-9:]) == (
        '{"id": "never"}',
        4,
        "in/1.json",
    )
    assert "3 left out" in replay(ws, "corrected").stdout
    ws.run()
    assert ids(ws) == [1, 2, 3, 4]
    replay(ws, "corrected", "--again")
    assert ids(ws) == [1, 2, 3, 4, 2, 3]


@pytest.mark.parametrize("point", ["checkpoint_before_commit", *crash_points("engine")])
def test_a_replay_that_was_killed_can_be_run_again(ws, point):
    with_rejects(ws)
    assert replay(ws, "corrected", crash_at=point, status=None).status in (0, KILLED)
    replay(ws, "corrected")
    assert ids(ws) == [1, 2, 3]


@pytest.mark.parametrize("letter", ["x", "€"])
@pytest.mark.parametrize(
    ("source", "line"),
    [({"format": "text", "schema": None}, "%s"), ({"format": "csv", "header": False}, '"%s"'), ({}, '{"value": "%s"}')],
)
def test_the_start_of_a_long_record_is_not_taken_for_the_record(ws, source, line, letter):
    def limit_to(size):
        spec = copy_pipeline("value STRING", source=source | {"max_record_size": size}, max_rejects="100%")
        spec["sources"]["events"] = {
            name: value for name, value in spec["sources"]["events"].items() if value is not None
        }
        ws.pipeline(spec)

    limit_to("4 KiB")
    ws.write("in/1", f"{line % 'short'}\n{line % (letter * 9000)}\n")
    ws.run()
    [reject] = ws.rejects()
    assert reject["record_format"] == "cut" and letter * 300 in reject["record"] and reject["origin"]["line"] == 2

    limit_to("1 MiB")
    assert "1 left out: too long, so only their start was kept" in replay(ws, "state/pipeline.rejects", status=1).stdout
    ws.write("whole", line % (letter * 9000) + "\n")
    replay(ws, "whole")
    assert [row["value"] for row in ws.output()] == ["short", letter * 9000]


def test_csv_rejects_and_whole_files(ws):
    ws.pipeline(copy_pipeline("id BIGINT, name STRING", source={"format": "csv"}))
    ws.write("in/1.csv", "id,name\n1,a\ntwo,b\n")
    ws.run()
    ws.write("corrected.json", [row | {"record": row["record"].replace("two", "2")} for row in ws.rejects()])
    assert "make a CSV file of that header" in replay(ws, "corrected.json", status=1).log
    ws.write("corrected.csv", "name;id\nb;2\nc;3\n")
    replay(ws, "corrected.csv")
    assert [tuple(row.values()) for row in ws.output()] == [(1, "a"), (2, "b"), (3, "c")]


def test_kafka_records_keep_their_origin_and_need_no_broker(ws):
    spec = copy_pipeline(steps=[{"select": "id, _metadata.offset"}])
    source = {"type": "kafka", "brokers": "127.0.0.1:1", "topics": ["t"], "format": "json", "schema": "id BIGINT"}
    spec["sources"]["feed"] = spec["sources"]["events"]
    ws.pipeline(
        copy_pipeline()
        | {"sources": {"feed": spec["sources"]["feed"]}, "sinks": {"m": {"type": "memory", "from": "feed"}}}
    )
    ws.run()
    spec["sources"]["events"] = source
    spec["sinks"]["m"] = {"type": "memory", "from": "feed"}
    ws.pipeline(spec)
    origin = {"source": "events", "topic": "t", "partition": 2, "offset": 41}
    row = {"reason": "malformed", "pipeline": "pipeline", "step": "events", "origin": origin, "record_format": "json"}
    ws.write("corrected.json", [row | {"record": '{"id": 7}'}, row | {"reason": "late", "record": '{"id": 8}'}])
    assert "1 left out: late" in replay(ws, "corrected.json").stdout
    assert ws.output() == [{"id": 7, "offset": 41}]


def test_says_what_is_wrong(ws):
    with_rejects(ws)
    assert "it has 'events'" in replay(ws, "corrected", source="event", status=1).log
    ws.write(
        "broken.json", json.dumps(ws.rejects()[0]) + "\n" + json.dumps(ws.rejects()[0]).replace('\\"two\\"', '"2"')
    )
    assert "broken.json line 2" in replay(ws, "broken.json", status=1).log
    daemon = ws.start()
    daemon.wait_for_log("continuing after batch 0")
    assert "in use" in replay(ws, "corrected", status=1).log
    daemon.stop()
    assert ids(ws) == [1]


def test_rejects_that_are_given_twice_go_through_once(ws):
    with_rejects(ws)
    ws.write("corrected/copy.json", (ws / "corrected/a.json").read_text())
    replay(ws, "corrected", "corrected/a.json")
    assert ids(ws) == [1, 2, 3]


@pytest.mark.parametrize(("flags", "expected"), [([], [1, 7]), (["--again"], [1, 7, 7])])
def test_a_second_file_with_the_same_bytes_is_accounted_for(ws, flags, expected):
    with_rejects(ws)
    for name in "ab":
        ws.write(f"more/{name}.json", [{"id": 7}])
    assert ("1 left out" in replay(ws, "more", "more/a.json", *flags).stdout) == (not flags)
    assert ids(ws) == expected


def test_a_files_name_cannot_drive_the_terminal(ws):
    ws.pipeline(copy_pipeline("id BIGINT", on_error="fail"))
    ws.run()
    ws.write("more/\x1b[2J\x9b.json", "{")
    log = replay(ws, "more", status=1).log
    assert "\\x1b[2J\\u009b.json" in log and "\x1b" not in log
