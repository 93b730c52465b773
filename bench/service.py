"""Measure the daemon itself: many idle pipelines, and many reloads under load. Exits 1 where a row is lost.

make bench-service
make bench-service ARGS=reloads
"""

from __future__ import annotations

import json
import os
import subprocess
import time
from pathlib import Path

from running import Site, Spec, measure, require, resident_mib, wait_until

PIPELINES, IDLE_SECONDS = 100, 20
RELOADS, ROWS_PER_RELOAD = 1000, 200
ONCE: list[Spec] = [{"deduplicate": {"by": "id"}}]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def idle(site: Site) -> str:
    for number in range(PIPELINES):
        site.write(f"in{number}/1.json", '{"id": 1}\n')
        sink = {"type": "files", "path": f"out{number}", "format": "json"}
        site.pipeline({"path": f"in{number}", "schema": "id BIGINT"}, sink, f"p{number}", ONCE)
    with site.daemon() as pid:
        wait_until(lambda: all(site.output_ids(f"out{number}") for number in range(PIPELINES)))
        time.sleep(4)
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(pid) - before) / IDLE_SECONDS
        return f"{PIPELINES} idle pipelines, each after a batch: {resident_mib(pid):.0f} MiB, {share:.2%} of a core"


def reloads(site: Site) -> str:
    def edit(number: int) -> None:
        rows = range(number * ROWS_PER_RELOAD, (number + 1) * ROWS_PER_RELOAD)
        site.write(f"in/{number}.json", "".join(json.dumps({"id": row}) + "\n" for row in rows))
        sink = {"type": "files", "path": "out", "format": "json"}
        site.pipeline({"schema": "id BIGINT"}, sink, steps=[{"set": {"edit": number}}])

    edit(0)
    resident = []
    with site.daemon() as pid:
        for number in range(1, RELOADS + 1):
            edit(number)
            subprocess.run(site.command("reload"), check=True, capture_output=True)
            resident.append(resident_mib(pid))
        total = (RELOADS + 1) * ROWS_PER_RELOAD
        wait_until(lambda: len(site.output_ids()) >= total)
    require(site.output_ids() == list(range(total)), "rows were lost or repeated")
    return (
        f"{RELOADS:,} reloads of an edited pipeline with new input: each of {total:,} rows once; at most "
        f"{max(resident[-100:]):.1f} MiB in the last 100, and {max(resident[100:200]):.1f} MiB in the second 100"
    )


if __name__ == "__main__":
    measure(__doc__, {"idle": idle, "reloads": reloads})
