"""LimitAS= and LimitDATA=, which count each thread's stack. They are here because a sanitizer cannot run under them."""

import hashlib
import signal

import pytest
from harness import copy_pipeline

ROWS, FILES, PIPELINES = 240_000, 8, 6
STEPS = [{"deduplicate": {"by": "key"}}, {"select": "id"}]


@pytest.mark.parametrize("threads", [2, 16])
@pytest.mark.parametrize("resource", ["--as", "--data"])
def test_busy_stateful_pipelines_fit_by_default(ws, resource, threads):
    """Workers wait for their turn at the state, and each that waits is replaced by another thread."""
    for number in range(PIPELINES):
        source, sink = {"path": "../in"}, {"path": f"../out{number}"}
        ws.pipeline(copy_pipeline("id INT, key STRING", STEPS, source, sink), f"pipelines/{number}.yaml")
    for file in range(FILES):
        ids = range(file, ROWS, FILES)
        ws.write(f"in/{file}.json", [{"id": id, "key": hashlib.sha256(b"%d" % id).hexdigest() * 3} for id in ids])
    under = ["prlimit", "--core=0", f"{resource}={1_000_000 << 10}"]
    log = ws.run("--threads", threads, path="pipelines", under=under).log
    assert log.count("memory_limit 48 MiB") == PIPELINES  # Two thirds of 488 - 47 - 6, shared.
    for number in range(PIPELINES):
        assert sorted(row["id"] for row in ws.output(f"out{number}")) == list(range(ROWS))


@pytest.mark.parametrize(
    ("resource", "name"), [("--as", "LimitAS= or ulimit -v"), ("--data", "LimitDATA= or ulimit -d")]
)
def test_running_out_of_memory_names_the_limit_and_loses_nothing(ws, resource, name):
    ws.pipeline(copy_pipeline("n INT", [{"select": "length(reverse(repeat('x', n))) AS n"}], memory_limit="2 GiB"))
    ws.write("in/1.json", [{"n": 150_000_000}])
    under = ["prlimit", "--core=0", f"{resource}={256 << 20}"]
    log = ws.run("--threads", 1, under=under, status=-signal.SIGABRT).log
    assert f"weir has 128 MiB of memory (half of {name})" in log
    assert f"out of memory under a limit of 256 MiB ({name}); raise that limit, lower memory_limit or --threads" in log
    ws.run()
    assert ws.output() == [{"n": 150_000_000}]
