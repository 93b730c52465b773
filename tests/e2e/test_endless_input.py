"""A stop is seen while a source works through input that gives no row for minutes."""

import subprocess
import time

from harness import copy_pipeline


def assert_stops(ws, **source):
    spec = copy_pipeline(source={"format": "text", **source})
    del spec["sources"]["events"]["schema"]
    ws.pipeline(spec)
    daemon = ws.start()
    daemon.wait_for_log("starting pipeline.yaml")
    time.sleep(0.3)
    daemon.stop()
    assert ws.output() == []


def test_skipping_a_compressed_line(ws):
    member = subprocess.run(["zstd"], input=b"a" * (64 << 20), capture_output=True, check=True).stdout
    ws.write("in/a.zst", member * 16000)
    assert_stops(ws)


def test_looking_for_the_first_line_of_a_log(ws):
    with ws.write("in/a.log", "").open("r+b") as log:
        log.truncate(1 << 40)
    assert_stops(ws, on_change="follow")
