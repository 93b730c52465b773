"""The promise of docs/memory.md: whatever the input, resident memory stays within 1.5 times memory_limit plus 48 MiB.

The tests of this folder take every source, format, step and sink through wide, large, well-packed and fanning-out
input. Each case is large enough to pass that bound if it were held whole.
"""

import sys

import pytest

LIMIT_MIB = 32
LIMIT = f"{LIMIT_MIB} MiB"
on_1_and_16_threads = pytest.mark.parametrize("threads", [1, 16])

# A child's peak counts the memory of the process that forked it, so a small process stands between pytest and weir.
MEASURE = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0)
with open(sys.argv[1], "w") as out:
    out.write(str(usage.ru_maxrss >> 10))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def run_within_limit(ws, threads, *flags, limit_mib=LIMIT_MIB, **options):
    """ws.run, for a pipeline with `memory_limit: LIMIT`. It fails if the process ever held more than is promised."""
    peak = ws / ".peak"
    result = ws.run("--threads", threads, *flags, under=[sys.executable, "-S", "-c", MEASURE, peak], **options)
    peak_mib = int(peak.read_text())
    assert peak_mib <= 1.5 * limit_mib + 48, f"{peak_mib} MiB resident under a limit of {limit_mib} MiB"
    return result
