"""An edit that is accepted loses no group and gives no partial total."""

import pytest
from harness import copy_pipeline, unordered

SCHEMA = "key STRING, ts TIMESTAMP"
WATERMARK = {"watermark": {"column": "ts", "delay": "1 minute"}}


@pytest.mark.parametrize(("window", "starts"), [("'10 seconds'", [10]), ("'10 seconds', '5 seconds'", [5, 10])])
@pytest.mark.parametrize("next_time", [13, 500])
def test_groups_that_append_mode_withheld_come_out_in_update_mode(ws, window, starts, next_time):
    def run(mode, *rows):
        count = {"by": [f"window(ts, {window})", "key"], "compute": "count(*) AS n"}
        steps = [{"aggregate": count}, {"select": "CAST(window.start AS BIGINT) AS start, key, n"}]
        spec = copy_pipeline(SCHEMA, steps, WATERMARK)
        spec["sinks"]["out"] = {"type": "console", "from": "result", "format": "json", "mode": mode}
        ws.pipeline(spec)
        ws.write(f"in/{rows[0][0]}.json", [{"key": key, "ts": time} for key, time in rows])
        return [row for row in ws.run().rows if row["key"] == "a"]

    assert run("append", ("a", 11), ("a", 12)) == []
    assert unordered(run("update", ("b", next_time))) == unordered({"start": at, "key": "a", "n": 2} for at in starts)
    assert run("update", ("c", 1000)) == []
