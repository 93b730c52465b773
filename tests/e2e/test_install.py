"""`make install`, `make deb`, and what they generate."""

import filecmp
import json
import os
import subprocess
import time

import jsonschema
import pytest
import yaml
from harness import ROOT, WEIR


def run(*words, **env):
    done = subprocess.run(words, capture_output=True, text=True, env=os.environ | env, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install(folder, *words):
    run(ROOT / "packaging/install.sh", *words, DESTDIR=str(folder), PREFIX="/opt/weir")


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    install(folder, "install", WEIR)
    return folder / "opt/weir"


def test_the_units_and_the_example_follow_the_prefix(prefix):
    units = prefix / "lib/systemd/system"
    assert files_in(units) == {"weir.service", "weir@.service", "weir@.timer"}
    assert "ExecStart=/opt/weir/bin/weir run" in (units / "weir.service").read_text()
    example = prefix.parent.parent / "etc/weir/pipelines/example.yaml"
    assert "$schema=/opt/weir/share/weir/pipeline.schema.json" in example.read_text()
    assert not any("/usr/local" in path.read_text() for path in units.iterdir())


def test_the_example_prints_counts_once_enabled(ws):
    text = (ROOT / "packaging/example.yaml").read_text()
    assert yaml.safe_load(text)["enabled"] is False
    ws.pipeline(
        text.replace("enabled: false", "enabled: true").replace("10 seconds", "1 second").replace("2 seconds", "200 ms")
    )
    daemon = ws.start()
    daemon.wait_until(lambda: '"ticks":100}' in daemon.stdout)
    daemon.stop()


def test_uninstall_leaves_only_what_the_operator_wrote(tmp_path):
    install(tmp_path, "install", WEIR)
    install(tmp_path, "uninstall")
    assert files_in(tmp_path) == set()

    install(tmp_path, "install", WEIR)
    example = tmp_path / "etc/weir/pipelines/example.yaml"
    example.write_text("mine")
    install(tmp_path, "install", WEIR)
    install(tmp_path, "uninstall")
    assert files_in(tmp_path) == {"etc/weir/pipelines/example.yaml"} and example.read_text() == "mine"


class Machine:
    """Runs install.sh as root in a mount namespace. There, the folders of SYSTEM are empty ones of the test's, systemd
    seems to run, its commands are only recorded, and the rest of the root file system is read-only."""

    SYSTEM = ("etc", "run", "usr/local/bin", "usr/local/lib", "usr/local/share")

    def __init__(self, folder):
        self.folder, self.root, self.log = folder, folder / "root", folder / "commands"
        for name in (*self.SYSTEM, "run/systemd/system"):
            (self.root / name).mkdir(parents=True)
        self.log.touch()
        (folder / "bin").mkdir()
        for name in ("systemctl", "systemd-sysusers", "useradd", "mandb"):
            (folder / "bin" / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{self.log}\n')
            (folder / "bin" / name).chmod(0o755)

    def install(self, *words, **env):
        mounts = [f'mount -n --bind "$0/root/{name}" /{name}' for name in self.SYSTEM]
        script = " && ".join(['mount -n --bind "$0" "$0"', "mount -n -o remount,bind,ro /", *mounts, 'exec "$@"'])
        env = {"PREFIX": "", "DESTDIR": "", "PATH": f"{self.folder}/bin:/usr/bin:/bin"} | env
        run("unshare", "-rm", "sh", "-c", script, self.folder, ROOT / "packaging/install.sh", *words, **env)

    @property
    def commands(self):
        return self.log.read_text().splitlines()

    @property
    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.root.rglob("*")}


@pytest.mark.parametrize("prefix", ["", "/usr/local/"])
def test_root_gets_the_service_with_the_default_prefix(tmp_path, prefix):
    machine = Machine(tmp_path)
    machine.install("install", WEIR, PREFIX=prefix)
    assert {"usr/local/bin/weir", "etc/weir/pipelines/example.yaml"} <= files_in(machine.root)
    assert machine.commands == ["systemd-sysusers /usr/local/lib/sysusers.d/weir.conf", "systemctl daemon-reload"]
    machine.install("uninstall", PREFIX=prefix)
    assert files_in(machine.root) == set()
    assert "systemctl disable --now weir.service" in machine.commands


@pytest.mark.parametrize("variable", ["PREFIX", "DESTDIR"])
@pytest.mark.parametrize("has_service", [False, True], ids=["new machine", "beside the service"])
def test_root_touches_nothing_outside_a_folder_of_its_own(tmp_path, variable, has_service):
    machine, own = Machine(tmp_path), tmp_path / "own"
    if has_service:
        machine.install("install", WEIR)
    before = machine.contents, machine.commands
    machine.install("install", WEIR, **{variable: str(own)})
    assert any(name.endswith("bin/weir") for name in files_in(own))
    assert (machine.contents, machine.commands) == before
    machine.install("uninstall", **{variable: str(own)})
    assert files_in(own) == set()
    assert (machine.contents, machine.commands) == before


@pytest.mark.parametrize(
    ("page", "words"), [("man1/weir.1", "--available-now"), ("man5/weir.yaml.5", "max_files_per_trigger (number")]
)
def test_man_page(prefix, page, words):
    shown = run("groff", "-k", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man" / page)
    assert shown.stderr == "" and words in shown.stdout and "`" not in shown.stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("weir ins", ["inspect"]),
        ("weir run --log-", ["--log-format", "--log-level"]),
        ("weir run --log-format j", ["json"]),
        ("weir check --st", ["--state-dir"]),
        ("weir reference fu", ["functions"]),
        ("weir check pipe", []),
    ],
)
def test_completion(prefix, typed, offered):
    script = 'source "$1"; COMP_WORDS=($2); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _weir; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/weir"
    assert run("bash", "-c", script, "bash", completion, typed).stdout.split() == offered


@pytest.fixture(scope="module")
def validator(prefix):
    schema = json.loads((prefix / "share/weir/pipeline.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_accepts_every_example(validator):
    paths = [*ROOT.glob("examples/**/*.yaml"), *ROOT.glob("bench/workloads/*.yaml"), ROOT / "packaging/example.yaml"]
    pipelines = {path: spec for path in paths if "sinks" in (spec := yaml.safe_load(path.read_text()))}
    assert len(pipelines) > 10
    assert [(path, error.message) for path, spec in pipelines.items() for error in validator.iter_errors(spec)] == []


GOOD = """
x-anchors: {}
connections: {lake: {path: out}}
sources: {events: {type: files, path: in, format: json, recursive: "${DEEP:-true}"}}
streams: {once: {from: events, steps: [{deduplicate: {by: [id], id: seen}}]}}
sinks: {out: {type: files, connection: lake, from: once, mode: append}}
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x-anchors", "anchors"),
        ("type: files, path", "type: file, path"),
        ("path: in, ", ""),
        ("recursive", "recursiv"),
        ("${DEEP:-true}", "maybe"),
        ("deduplicate", "distinct"),
        ("by:", "keys:"),
        ("mode: append", "mode: upsert"),
        ("connection: lake, ", ""),
    ],
)
def test_the_schema_refuses_a_mistake(validator, old, new):
    assert validator.is_valid(yaml.safe_load(GOOD))
    assert not validator.is_valid(yaml.safe_load(GOOD.replace(old, new)))


def build_package(folder):
    run(ROOT / "packaging/deb/build.sh", WEIR, folder, DPKG_DEB_COMPRESSOR_TYPE="none")
    (package,) = folder.glob("weir_*.deb")
    return package


def test_the_same_binary_gives_the_same_package(tmp_path):
    first = build_package(tmp_path).rename(tmp_path / "first")
    time.sleep(1)  # Times in a package are whole seconds.
    assert filecmp.cmp(first, build_package(tmp_path), shallow=False)


def test_the_package_of_an_unreleased_build_sorts_between_the_releases(tmp_path):
    release, _, unreleased = run(WEIR, "--version").stdout.split()[1].partition("-")
    version = run("dpkg-deb", "--field", build_package(tmp_path), "Version").stdout.strip()
    run("dpkg", "--compare-versions", version, "gt", "0.1.0")
    run("dpkg", "--compare-versions", version, "lt" if unreleased else "eq", release)


def test_purging_the_package_leaves_checkpoints(tmp_path):
    package = build_package(tmp_path)
    assert "librdkafka1" in run("dpkg-deb", "--field", package, "Depends").stdout

    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    (root / "var/lib/weir").mkdir()
    (root / "var/lib/weir/clicks.db").write_text("state")
    dpkg = ["fakeroot", "dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-depends,script-chrootless"]
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    run(*dpkg, "--install", package, PATH=path)
    assert run(root / "usr/bin/weir", "check", root / "etc/weir/pipelines").returncode == 0
    assert (root / "etc/passwd").read_text().startswith("weir:")

    run(*dpkg, "--purge", "weir", PATH=path)
    assert (root / "var/lib/weir/clicks.db").read_text() == "state"
    assert not (root / "usr/bin/weir").exists() and not (root / "etc/weir").exists()
