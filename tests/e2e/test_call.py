"""The call step: a long-lived program answers for each row, and its failures lose nothing."""

import os
import sys
import textwrap

import pytest
from harness import copy_pipeline, wait_until

PROGRAM = """
import json, os, sys, time
open(f"started.{os.getpid()}", "w").close()
for line in sys.stdin:
    row = json.loads(line)
    answer = {"twice": row["id"] * 2}
%s
    print(json.dumps(answer), flush=True)
"""


def lay_out(ws, code="pass", after=(), **call):
    ws.write("program.py", PROGRAM % textwrap.indent(code, "    "))
    call = {"command": [sys.executable, "program.py"], "returns": "twice BIGINT"} | call
    ws.pipeline(copy_pipeline("id BIGINT, text STRING", [{"call": call}, *after], {"max_files_per_trigger": 1}))


def feed(ws, *batches):
    for number, batch in enumerate(batches):
        ws.write(f"in/{number}.json", [{"id": value, "text": 'a"\n'} for value in batch])


def pairs(ws):
    return [(row["id"], row["twice"]) for row in ws.output()]


@pytest.mark.parametrize("workers", [1, 3])
def test_answers_come_in_order_from_programs_that_start_once(ws, workers):
    lay_out(ws, workers=workers)
    feed(ws, range(30_000), [30_000])
    ws.run("--threads", 3)
    assert pairs(ws) == [(value, 2 * value) for value in range(30_001)]
    assert len(list(ws.path.glob("started.*"))) == workers


def test_many_rows_are_in_flight(ws):
    ws.write("pairs.sh", 'while read -r one && read -r two; do echo "$two"; echo "$one"; done\n')
    lay_out(ws, command=["sh", "pairs.sh"], args="id AS twice")
    feed(ws, [1, 2, 3, 4])
    ws.run()
    assert pairs(ws) == [(1, 2), (2, 1), (3, 4), (4, 3)]


def test_what_a_program_makes_of_a_secret_is_in_no_reject(ws):
    ws.write("key", "Swordfish")
    code = 'answer = {"_error" if row["id"] else "said": row["t"].upper()}'
    after = [{"select": "CAST(said AS INT) AS n"}]
    lay_out(ws, code, after, args="id, reverse('${file:key}') AS t", returns="said STRING")
    feed(ws, [0, 1])
    log = ws.run().log
    assert sorted(reject["message"][:22] for reject in ws.rejects()) == [
        "*** is not a valid int",
        "the program refused it",
    ]
    assert "HSIF" not in log + str(ws.rejects())


def test_args_and_returns(ws):
    code = 'answer = {"text": json.dumps(row), "more": {"at": "2026-03-01T12:00:00Z"}}'
    lay_out(ws, code, args="id, upper(text) AS loud", returns="text STRING, more STRUCT<at TIMESTAMP>, absent INT")
    feed(ws, [1])
    ws.run()
    text = '{"id": 1, "loud": "A\\"\\n"}'
    assert ws.output() == [{"id": 1, "text": text, "more": {"at": "2026-03-01T12:00:00.000Z"}, "absent": None}]


def test_a_refusal_or_a_misfit_rejects_that_row(ws):
    lay_out(ws, 'answer = {2: {"_error": "not today"}, 3: {"twice": "six"}}.get(row["id"], answer)')
    feed(ws, [1, 2, 3, 4])
    ws.run()
    assert pairs(ws) == [(1, 2), (4, 8)]
    refused, misfit = ws.rejects()
    assert (refused["reason"], refused["message"], refused["origin"]["line"]) == ("error", "not today", 2)
    assert "does not fit `returns`" in misfit["message"] and misfit["origin"]["line"] == 3


def test_a_misspelt_field_is_warned_of(ws):
    lay_out(ws, returns="Twice BIGINT")
    feed(ws, [1])
    assert "'Twice' is null in the program's answers" in ws.run().log


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        ("sys.exit(7)", "status 7 before it had answered"),
        ("os.abort()", "before it had answered"),
        ("time.sleep(600)", "no answer within its timeout"),
        ("print('Loading...', flush=True)", "wrote `Loading...`, which is no JSON object"),
        ("print('{\"twice\": ', flush=True)", "is not valid JSON"),
    ],
)
def test_a_failure_is_reported_with_standard_error_and_loses_nothing(ws, failure, words):
    code = f"""if row["id"] == 4 and not os.path.exists("failed"):
    open("failed", "w").close()
    print("x" * 100_000, "the cause", file=sys.stderr, flush=True)
    {failure}"""
    lay_out(ws, code, [{"deduplicate": {}}], timeout="3 seconds" if "sleep" in failure else "1 hour")
    feed(ws, [1, 2], [3, 4, 5])
    daemon = ws.start()
    daemon.wait_for_log(f"step '.*call.*{words}.*the cause")
    daemon.wait_for_log("batch 1: ")
    daemon.stop()
    assert sorted(pairs(ws)) == [(value, 2 * value) for value in range(1, 6)]
    assert ws.rejects() == []


def test_an_answer_too_many_commits_nothing(ws):
    lay_out(ws, "sys.stdout.write('{\"twice\": 0}\\n')")
    feed(ws, [1])
    daemon = ws.start()
    daemon.wait_for_log("answers no row")
    daemon.stop()
    assert ws.output() == []


def test_a_stop_does_not_wait_for_an_answer(ws):
    lay_out(ws, 'open("asked", "w").close(); time.sleep(600)', timeout="1 hour")
    feed(ws, [1])
    daemon = ws.start()
    daemon.wait_until((ws / "asked").exists)
    daemon.stop()
    lay_out(ws)
    ws.run()
    assert pairs(ws) == [(1, 2)]


def test_a_star_leaves_out_what_it_excepts(ws):
    lay_out(ws, 'answer["twice"] = len(row)', args=["* EXCEPT (text)"])
    feed(ws, [7])
    ws.run()
    assert pairs(ws) == [(7, 1)]


def test_a_secret_in_env_is_hidden_though_the_schema_is_not_yet_known(ws):
    ws.write("program.py", "import os, sys; sys.exit('denied: ' + os.environ['API_TOKEN'])")
    call = {"command": [sys.executable, "program.py"], "returns": "twice BIGINT", "env": {"API_TOKEN": "${T}"}}
    spec = copy_pipeline(steps=[{"call": call}])
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    feed(ws, [1])
    daemon = ws.start(env={"T": "hunter2hunter2"})
    daemon.wait_for_log("denied: ")
    assert "hunter2" not in daemon.kill().log


def test_a_busy_program_does_not_outlive_a_killed_weir(ws):
    os.mkfifo(ws / "alive")
    lay_out(ws, 'held = open("alive", "wb", 0); held.write(b"!"); time.sleep(600)')
    feed(ws, [1])
    with open(os.open(ws / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as alive:
        daemon = ws.start()
        daemon.wait_until(lambda: alive.read(1))
        daemon.kill()
        wait_until(lambda: alive.read(1) == b"", "the program's end")
