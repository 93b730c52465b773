"""The default memory_limit, where limits and use are shown, and rows that expressions make too large."""

import json
import re

from control import Fleet
from harness import copy_pipeline

MIB = 1 << 20


def limits(fleet):
    return {name: one["memoryLimitBytes"] for name, one in fleet.status().items()}


def test_the_default_is_what_stated_limits_leave_and_follows_a_reload(ws):
    fleet = Fleet(ws)
    fleet.define("a")
    fleet.define("off", enabled=False, memory_limit="1000 TiB")
    daemon = fleet.start()
    alone = limits(fleet)["a"]
    assert 32 * MIB < alone <= 1024 * MIB
    assert limits(fleet)["off"] is None
    assert "may need" not in daemon.log

    fleet.define("huge", memory_limit="100 TiB")
    fleet.tell("reload")
    assert limits(fleet) == {"a": 32 * MIB, "huge": 100 << 40, "off": None}
    assert re.search(r"weir has .+ of memory \(.+\), but may need 150 TiB to keep 2 pipelines busy", daemon.log)

    (ws / "pipelines/huge.yaml").unlink()
    fleet.tell("reload")
    daemon.wait_until(lambda: limits(fleet) == {"a": alone, "off": None})
    daemon.stop()


def test_limit_use_and_peak_are_shown(ws):
    fleet = Fleet(ws)
    fleet.define("p", [{"filter": "length(repeat('x', id)) > 0"}], memory_limit="64 MiB")
    fleet.feed("p", 5 * MIB)
    daemon = fleet.start("--log-format", "json")
    batch = json.loads(daemon.wait_for_log(r'.*"batchId".*')[0])
    for shown in batch, fleet.status()["p"]:
        assert 0 < shown["memoryBytes"] <= shown["memoryPeakBytes"] < shown["memoryLimitBytes"] == 64 * MIB
        assert shown["memoryPeakBytes"] > 5 * MIB
    assert "; memory_limit 64 MiB" in daemon.log
    assert re.search(r"MEMORY\n.* [\d.]+ \w+ of 64 MiB\n", fleet.tell("status").stdout)
    assert "    memory     64 MiB\n" in fleet.tell("explain", "pipelines/p.yaml").stdout
    daemon.stop()


def test_rows_taken_in_parts_keep_their_values_and_their_own_failures(ws):
    """An aggregate wants all of a batch's arguments at once, and a lambda all of a row's elements."""
    text = "substr(repeat(id, n), 2, 3 div (id % 5))"
    compute = [
        f"collect_list(array(struct({text}, id))) AS texts",
        "sum(size(filter(sequence(1, 40), x -> exists(array(1), y -> md5(repeat('x', n) || x) > '')))) AS total",
    ]
    steps = [{"aggregate": {"compute": compute}}]
    sinks = {"out": {"type": "console", "from": "result", "format": "json", "mode": "complete"}}
    ws.pipeline(copy_pipeline("id INT, n INT", steps, memory_limit="32 MiB") | {"sinks": sinks})
    ws.write("in/1.json", [{"id": i, "n": 9_000_000 if i == 22 else 100_000} for i in range(11, 31)])
    good = [i for i in range(11, 31) if i % 5 and i != 22]
    texts = [[{"col1": (str(i) * 2)[1 : 1 + 3 // (i % 5)], "id": i}] for i in good]
    assert ws.run().rows == [{"texts": texts, "total": 40 * len(good)}]
    faults = {row["origin"]["line"] + 10: re.search(r"\(([A-Z_]+)\)", row["message"])[1] for row in ws.rejects()}
    assert faults == {22: "COLLECTION_SIZE_LIMIT_EXCEEDED"} | dict.fromkeys([15, 20, 25, 30], "DIVIDE_BY_ZERO")


def test_a_long_fold_keeps_each_row_s_own_sum_and_failure(ws):
    fold = "aggregate(sequence(1, n), array('a'), (acc, x) -> array(right(acc[0] || x div sign(x - bad)::int, 9)))"
    ws.pipeline(copy_pipeline("n INT, bad INT", [{"select": f"{fold} AS v"}]))
    ws.write("in/1.json", [{"n": 3000, "bad": 0}, {"n": 9000, "bad": 4000}, {"n": 7000, "bad": 0}])
    ws.run()
    assert ws.output() == [{"v": ["829993000"]}, {"v": ["869997000"]}]
    assert ["DIVIDE_BY_ZERO" in row["message"] for row in ws.rejects()] == [True]
