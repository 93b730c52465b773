"""Runs the real binary in a folder of its own. Tests get a `Workspace` from the `ws` fixture:

    def test_copies_rows(ws):
        ws.pipeline(copy_pipeline("id INT"))
        ws.write("in/1.json", [{"id": 1}])
        ws.run()
        assert ws.output() == [{"id": 1}]

Every process that ends is checked for sanitizer reports, and every daemon is stopped after its test.
"""

import json
import os
import re
import signal
import subprocess
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
WEIR = Path(os.environ.get("WEIR", ROOT / "build/test/weir")).resolve()
TOOLS = ROOT / "build/test/tools"  # Built from tests/tools/*.c.
PIPELINE = "pipeline.yaml"
KILLED = -signal.SIGKILL  # The exit status at a crash point.
OVERLAP_POINT = "commit_beside_next"  # Only a backlog of large batches gets to this crash point.
TIMEOUT = 120  # Seconds. Only a guard against hangs: no test measures time.

# Keeps weir from the user's own keys, and from AWS: a test that names no endpoint fails before any request.
NO_AWS = {
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_ENDPOINT_URL": "none",
    "no_proxy": "127.0.0.1,localhost",
}

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|\.[ch]:\d+:\d+: runtime error:")


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def unordered(rows):
    """For comparing rows whatever their order; repeats count."""
    return sorted(rows, key=lambda row: json.dumps(row, sort_keys=True))


def crash_points(*folders):
    """The names of the CRASH_POINTs in these source folders (all by default), for `crash_at`.

    Each folder that is named must have some: otherwise, moving code would silently empty a sweep.
    """

    def points_in(folder):
        assert (ROOT / folder).is_dir(), f"there is no folder {folder}"
        texts = [path.read_text() for path in (ROOT / folder).rglob("*.c")]
        return {name for text in texts for name in re.findall(r'CRASH_POINT\("([^"]+)"\)', text)} - {OVERLAP_POINT}

    found = {folder: points_in(folder) for folder in folders or ("core", "state", "engine", "connectors", "daemon")}
    for folder in folders:
        assert found[folder], f"{folder} has no CRASH_POINT"
    return sorted(set().union(*found.values()))


def copy_pipeline(schema="id BIGINT", steps=(), source=None, sink=None, **top_level):
    """JSON files in `in/`, through `steps`, to JSON files in `out/`. `source` and `sink` add or replace options."""
    return {
        **top_level,
        "sources": {"events": {"type": "files", "path": "in", "format": "json", "schema": schema, **(source or {})}},
        **({"streams": {"result": {"from": "events", "steps": list(steps)}}} if steps else {}),
        "sinks": {
            "out": {"type": "files", "from": "result" if steps else "events", "path": "out", "format": "json"}
            | (sink or {})
        },
    }


@dataclass
class Result:
    status: int
    stdout: str
    log: str  # Standard error.

    @property
    def rows(self):
        """What a console sink with `format: json` printed."""
        return json_lines(self.stdout)

    @property
    def batches(self):
        """The progress entries of a run with --log-format json."""
        return [entry for entry in json_lines(self.log) if "batchId" in entry]

    def expect(self, status):
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert status is None or self.status == status, f"exit status {self.status}, not {status}:\n{self.log}"
        return self


class Daemon:
    """A process in the background. Its output goes to files, so it never waits for a reader."""

    def __init__(self, command, folder, env, stem, stdout=None):
        self._stdout, self._log = stem.with_suffix(".stdout"), stem.with_suffix(".log")
        with self._stdout.open("wb") as captured, self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=stdout or captured, stderr=log
            )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def stdout(self):
        return self._stdout.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def wait_until(self, condition, what="the condition"):
        """Returns the first true value of `condition()`. Fails at once if the process ends without one."""

        def poll():
            was_running = self.running
            value = condition()
            assert value or was_running, f"exit status {self.process.returncode} before {what}:\n{self.log}"
            return value

        return wait_until(poll, what)

    def wait_for_log(self, pattern, count=1):
        """Waits until the regular expression has matched `count` times, and returns that match."""
        matches = self.wait_until(lambda: list(re.finditer(pattern, self.log))[count - 1 :], f"{pattern!r} in the log")
        return matches[0]

    def wait(self, status=0):
        """Waits for the end and checks the exit status; None accepts any."""
        self.process.wait(TIMEOUT)
        return Result(self.process.returncode, self.stdout, self.log).expect(status)

    def stop(self, signal_number=signal.SIGTERM, status=0):
        # Another process's output can end a test's wait before this one has even set up its handlers.
        if signal_number in (signal.SIGTERM, signal.SIGINT) and status is not None and status >= 0:
            wait_until(lambda: not self.running or self._catches(signal_number), "a signal handler")
        self.process.send_signal(signal_number)
        return self.wait(status)

    def _catches(self, signal_number):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal_number - 1) & 1

    def kill(self):
        return self.stop(signal.SIGKILL, status=None)


class Workspace:
    """The working directory of every process that it starts. Checkpoints go to `state/`."""

    def __init__(self, path, logs):
        self.path, self._logs = path, logs
        inherited = ("STATE_DIRECTORY", "CREDENTIALS_DIRECTORY", "JOURNAL_STREAM", "NOTIFY_SOCKET", "WEIR_CRASH_AT")
        self.env = {name: value for name, value in os.environ.items() if name not in inherited}
        self.env = {name: value for name, value in self.env.items() if not name.startswith("AWS_")} | NO_AWS
        self.env.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
        self.program, self._daemons = WEIR, []
        self._last_mtime = int(time.time()) - 24 * 3600

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, contents):
        """Puts text, bytes or rows (as JSON lines) in place at once, dated a day ago and after the last file."""
        if not isinstance(contents, str | bytes):
            contents = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in contents)
        path, draft = self / name, self._logs / "draft"
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        self._last_mtime += 1
        os.utime(draft, (self._last_mtime, self._last_mtime))
        return draft.replace(path)

    def pipeline(self, spec, name=PIPELINE):
        """Writes a pipeline file from YAML text, which may be indented, or from a dict, whose input folders it makes."""
        if isinstance(spec, str):
            return self.write(name, textwrap.dedent(spec).lstrip("\n"))
        for source in spec.get("sources", {}).values():
            if source.get("type") == "files" and "://" not in source.get("path", "://"):
                ((self / name).parent / source["path"]).mkdir(parents=True, exist_ok=True)
        return self.write(name, yaml.safe_dump(spec, sort_keys=False, allow_unicode=True, width=1000))

    def spawn(self, *words, env=None, crash_at=None, stdout=None, under=()):
        """Starts weir with exactly these arguments. `crash_at` is a crash point's name, or "name:N" for its Nth time.

        `stdout` takes the output in place of a file; `under` is a command that runs weir, such as prlimit.
        """
        env = self.env | (env or {}) | ({"WEIR_CRASH_AT": crash_at} if crash_at else {})
        stem = self._logs / str(len(self._daemons))
        self._daemons.append(Daemon([*under, self.program, *map(str, words)], self.path, env, stem, stdout))
        return self._daemons[-1]

    def weir(self, *words, status=0, **options):
        """Runs weir with exactly these arguments, and checks the exit status; None accepts any."""
        return self.spawn(*words, **options).wait(status)

    def check(self, *flags, path=PIPELINE, **options):
        return self.weir("check", "--state-dir", "state", *flags, path, **options)

    def run(self, *flags, path=PIPELINE, **options):
        """Processes what is there: `weir run --available-now`."""
        return self.weir("run", "--available-now", "--state-dir", "state", *flags, path, **options)

    def start(self, *flags, path=PIPELINE, **options):
        """Starts `weir run` as a daemon."""
        return self.spawn("run", "--state-dir", "state", *flags, path, **options)

    def parts(self, folder="out"):
        """The visible files of a files sink."""
        root = self / folder
        found = []
        for parent, folders, files in os.walk(root):
            folders[:] = [name for name in folders if not name.startswith(".")]
            found += [Path(parent, name) for name in files if name.startswith("part-")]
        return sorted(found)

    def output(self, folder="out"):
        """The rows in a files sink with `format: json`."""
        return [row for part in self.parts(folder) for row in json_lines(part.read_text())]

    def rejects(self, pipeline="pipeline"):
        """The rows in a pipeline's default rejects folder."""
        return self.output(f"state/{pipeline}.rejects")

    def close(self):
        """Kills what still runs, and prints the last logs, which pytest shows for a test that failed."""
        for daemon in self._daemons:
            daemon.process.kill()
            daemon.process.wait()
        for daemon in self._daemons[-3:]:
            print("$ weir", *daemon.process.args[1:], f"\n{daemon.log[-4000:]}")
        for daemon in self._daemons:
            daemon.wait(status=None)
