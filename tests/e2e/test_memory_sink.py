"""The memory sink, as `weir inspect --sink` shows it."""

from harness import copy_pipeline


def lay_out(ws, steps=(), **sink):
    spec = copy_pipeline("id BIGINT", steps)
    spec["sinks"]["out"] = {"type": "memory", "from": spec["sinks"]["out"]["from"]} | sink
    ws.pipeline(spec)


def shown(ws, name="out", status=0):
    return ws.weir("inspect", "--state-dir", "state", "pipeline.yaml", "--sink", name, status=status)


def test_keeps_the_newest_rows_and_shows_them_while_running(ws):
    lay_out(ws, max_rows=4)
    daemon = ws.start()
    for number, (ids, kept) in enumerate(
        [([1, 2], [1, 2]), ([3, 4, 5], [2, 3, 4, 5]), (range(9000), range(8996, 9000))]
    ):
        ws.write(f"in/{number}.json", [{"id": value} for value in ids])
        daemon.wait_for_log(f"batch {number}: ")
        assert [row["id"] for row in shown(ws).rows] == list(kept)
    daemon.stop()
    assert "it has out" in shown(ws, "ouf", status=1).log


def test_complete_mode_keeps_the_start_of_the_newest_result(ws):
    lay_out(
        ws, [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}, {"sort": "n DESC"}], mode="complete", max_rows=2
    )
    for number, ids in enumerate([[1, 1, 2], [3, 3, 3]]):
        ws.write(f"in/{number}.json", [{"id": value} for value in ids])
        ws.run()
    assert shown(ws).rows == [{"id": 3, "n": 3}, {"id": 1, "n": 2}]
