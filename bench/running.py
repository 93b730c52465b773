"""A pipeline folder under build/, and weir run in it, for connectors.py and service.py."""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
Spec = dict[str, Any]


class Site:
    """Its pipelines are the YAML files in `path`."""

    def __init__(self, weir: Path, path: Path) -> None:
        self.weir, self.path, self.files = weir, path, 0
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)

    def write(self, name: str, text: str) -> None:
        """The file is dated older than any `settle` time, and after the one before."""
        self.files += 1
        draft = self.path / f"draft{self.files}"
        (self.path / name).parent.mkdir(exist_ok=True)
        draft.write_text(text)
        os.utime(draft, (1_000_000 + self.files,) * 2)
        draft.rename(self.path / name)

    def pipeline(self, source: Spec, sink: Spec, name: str = "pipeline", steps: list[Spec] | None = None) -> None:
        spec = {
            "sources": {"events": {"type": "files", "path": "in", "format": "json", **source}},
            "streams": {"result": {"from": "events", "steps": steps or [{"select": "*"}]}},
            "sinks": {"out": {"from": "result", **sink}},
        }
        self.write(f"{name}.yaml", yaml.safe_dump(spec))

    def command(self, *words: str) -> list[str]:
        return [str(self.weir), *words, "--state-dir", str(self.path / "state"), str(self.path)]

    def drain(self) -> tuple[float, list[Spec]]:
        """The whole process's seconds, and its batches."""
        os.sync()
        started = time.perf_counter()
        command = self.command("run", "--available-now", "--log-format", "json")
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
        require(done.returncode == 0, f"weir failed: {done.stderr[-600:]}")
        return seconds, [entry for entry in map(json.loads, done.stderr.splitlines()) if "batchId" in entry]

    @contextmanager
    def daemon(self, *flags: str) -> Iterator[int]:
        """Gives its process id."""
        with (self.path / "log").open("w") as log:
            process = subprocess.Popen(self.command("run", *flags), stderr=log)
        try:
            wait_until(lambda: "ready: " in (self.path / "log").read_text() or process.poll() is not None)
            require(process.poll() is None, f"weir failed: {(self.path / 'log').read_text()[-600:]}")
            yield process.pid
        finally:
            process.terminate()
            process.wait()

    def output_ids(self, folder: str = "out") -> list[int]:
        parts = (self.path / folder).glob("part-*")
        return sorted(json.loads(line)["id"] for part in parts for line in part.read_text().splitlines())


def require(condition: bool, message: str) -> None:
    if not condition:
        sys.exit(message)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        require(time.monotonic() < deadline, "gave up waiting")
        time.sleep(0.02)


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def measure(description: str | None, measurements: dict[str, Callable[[Site], str]]) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(measurements), help=", ".join(measurements))
    parser.add_argument("--weir", required=True, type=lambda text: Path(text).resolve())
    args = parser.parse_args()
    for name in args.names:
        site = Site(args.weir, ROOT / "build/bench" / name)
        print(measurements[name](site), flush=True)
        shutil.rmtree(site.path)
