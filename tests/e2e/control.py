"""A daemon on a folder of pipelines, and the commands that talk to it."""

import json
import os
import pty
import select
import subprocess
from contextlib import contextmanager

from harness import TIMEOUT, WEIR, copy_pipeline

TOTALS = [{"aggregate": {"by": "id", "compute": "count(*) AS n"}}]


class Fleet:
    """pipelines/NAME.yaml copies in-NAME/ to out-NAME/."""

    def __init__(self, ws):
        self.ws, self.daemon, self._files = ws, None, 0

    def define(self, stem, steps=(), source=None, sink=None, sinks=None, file=None, **top_level):
        source, sink = {"path": f"../in-{stem}", **(source or {})}, {"path": f"../out-{stem}", **(sink or {})}
        spec = copy_pipeline("id BIGINT, text STRING", steps, source, sink, **top_level)
        spec["sinks"] |= sinks or {}
        self.ws.pipeline(spec, f"pipelines/{file or stem}.yaml")

    def start(self, *flags, **options):
        self.daemon = self.ws.start(*flags, path="pipelines", **options)
        self.daemon.wait_for_log("ready: ")
        self.daemon.wait_until(lambda: all(one["status"] != "starting" for one in self.status().values()))
        return self.daemon

    def tell(self, *words, **options):
        return self.ws.weir(*words, "--state-dir", "state", **options)

    def status(self):
        return {one["name"]: one for one in json.loads(self.tell("status", "--json", status=None).stdout)["pipelines"]}

    def wait_for(self, name, **fields):
        self.daemon.wait_until(lambda: self.status()[name].items() >= fields.items(), f"{name} to have {fields}")

    def feed(self, stem, *ids):
        self._files += 1
        self.ws.write(f"in-{stem}/{self._files}.json", [{"id": id} for id in ids])

    def ids(self, stem):
        return sorted(row["id"] for row in self.ws.output(f"out-{stem}"))

    def expect(self, stem, *ids):
        self.daemon.wait_until(lambda: len(self.ids(stem)) >= len(ids), f"{len(ids)} rows of {stem}")
        assert self.ids(stem) == list(ids)


class Screen:
    def __init__(self, process, master):
        self.process, self._master, self._bytes = process, master, b""

    def read_until(self, condition):
        """Returns all that was written so far; with a condition that never holds, all that ever is."""
        while not condition(text := self._bytes.decode(errors="replace")):
            assert select.select([self._master], [], [], TIMEOUT)[0], text
            try:
                self._bytes += os.read(self._master, 65536)
            except OSError:  # The process has ended.
                break
        return text


@contextmanager
def on_terminal(ws, *words, env=None):
    master, slave = pty.openpty()
    env = {name: value for name, value in ws.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | (env or {})
    process = subprocess.Popen([WEIR, *words], cwd=ws.path, env=env, stdin=slave, stdout=slave, stderr=slave)
    os.close(slave)
    try:
        yield Screen(process, master)
    finally:
        process.kill()
        process.wait()
        os.close(master)
