"""A batch that takes long: what `weir status` shows of it, and what a reload does to it."""

import re

import pytest
from control import Fleet

ANSWER_ON_GO = "while read -r line; do until test -e ../go; do sleep 0.05; done; echo '{\"n\": 1}'; done"
HELD = [{"call": {"command": ["sh", "-c", ANSWER_ON_GO], "args": "id", "returns": "n INT", "timeout": "1 hour"}}]


@pytest.fixture
def fleet(ws):
    return Fleet(ws)


def wait_for_rows_read(fleet, rows):
    def has_read():
        return (fleet.status()["a"]["currentBatch"] or {}).get("numRowsRead") == rows

    fleet.daemon.wait_until(has_read, f"{rows} rows to be read")


def test_status_shows_the_time_and_rows_of_the_current_batch(ws, fleet):
    table = {"type": "files", "path": "../table", "format": "json", "schema": "id BIGINT"}
    ws.write("table/1.json", [{"id": id} for id in range(10)])
    fleet.define("a", [{"join": {"with": "known", "using": ["id"]}}, *HELD], tables={"known": table})
    fleet.start()
    fleet.feed("a", 1, 2, 3)
    wait_for_rows_read(fleet, 10 + 3)
    note = r"\n\na: the current batch has run for \d+ seconds, and has read 13 rows so far\n"
    fleet.daemon.wait_until(lambda: re.search(note, fleet.tell("status").stdout), "the line under the table")
    status = fleet.status()["a"]
    assert (status["status"], status["numInputRows"]) == ("running", 0) and status["currentBatch"]["durationMs"] >= 3000
    ws.write("go", "")
    fleet.wait_for("a", numInputRows=3, currentBatch=None)
    assert "current batch" not in fleet.tell("status").stdout


def test_each_batch_counts_its_own_rows(ws, fleet):
    fleet.define("a", HELD)
    ws.write("go", "")
    fleet.start()
    fleet.feed("a", 1, 2, 3)
    fleet.wait_for("a", numInputRows=3, currentBatch=None)
    (ws / "go").unlink()
    fleet.feed("a", 4, 5)
    wait_for_rows_read(fleet, 2)


def test_an_open_real_time_batch_that_waits_for_input_is_not_at_work(fleet):
    console = {"out": {"type": "console", "from": "events", "format": "json"}}
    fleet.define("a", sinks=console, trigger="real_time", checkpoint_interval="1 hour")
    daemon = fleet.start()
    fleet.feed("a", 1)
    daemon.wait_until(lambda: daemon.stdout)
    fleet.wait_for("a", batchId=None, currentBatch=None)


def test_a_reload_gives_up_a_batch_that_does_not_end_and_the_new_version_reads_its_input(fleet):
    fleet.define("a", HELD)
    fleet.start()
    fleet.feed("a", 1, 2, 3)
    wait_for_rows_read(fleet, 3)
    fleet.define("a", [{"select": "id * 10 AS id"}])
    assert "a: changed" in fleet.tell("reload").stdout
    fleet.expect("a", 10, 20, 30)
