"""The Makefile, on a small project that has weir's build files and stand-ins for its sources."""

import os
import re
import shutil
import subprocess

import pytest
from harness import ROOT, TIMEOUT

# Without what the make that runs the tests, a git hook or the user's settings would pass on.
ENV = {name: value for name, value in os.environ.items() if not re.match("MAKE|MFLAGS|MODE|GIT_|CK_", name)}
ENV |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}


def run(folder, *words, status=0):
    done = subprocess.run(words, cwd=folder, env=ENV, capture_output=True, text=True, timeout=TIMEOUT, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return (done.stdout + done.stderr).strip()


def commit(folder):
    run(folder, "git", "init")
    run(folder, "git", "add", ".")
    run(folder, "git", "-c", "user.name=tests", "-c", "user.email=tests@weir.invalid", "commit", "--allow-empty", "-m.")
    return run(folder, "git", "rev-parse", "HEAD")[:12]


def built_commit(folder):
    run(folder, "make")
    return run(folder, "build/weir")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "weir"
    for name in ("core", "daemon", "tests/unit"):
        (folder / name).mkdir(parents=True)
    for name in ("Makefile", ".gitattributes", ".gitignore", "tests/unit/main.c", "tests/unit/unit.h"):
        shutil.copy(ROOT / name, folder / name)
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    # These tests may themselves be running in an archive, where the placeholder has been filled in.
    script = folder / "scripts/describe-commit"
    script.write_text(re.sub("archived='[0-9a-f]+'", "archived='$Format:%H$'", script.read_text()))
    (folder / "core/other.c").write_text("int other;\n")
    (folder / "daemon/main.c").write_text("#include <stdio.h>\nint main(void) { puts(WEIR_COMMIT); }\n")
    return folder


def test_a_new_commit_compiles_one_object(project):
    assert commit(project) == built_commit(project)
    assert not re.findall("^(?:CC|LD) .*", run(project, "make"), re.MULTILINE)
    second = commit(project)
    assert re.findall("^CC (.*)", run(project, "make"), re.MULTILINE) == ["daemon/main.c"]
    assert run(project, "build/weir") == second


@pytest.mark.parametrize(
    ("path", "suffix"), [("core/other.c", ", modified"), ("core/new.c", ", modified"), ("notes.txt", "")]
)
def test_a_modified_tree_is_named(project, path, suffix):
    head = commit(project)
    (project / path).write_text("int changed;\n")
    assert built_commit(project) == head + suffix


def test_a_worktree_names_its_own_commit(project, tmp_path):
    first = commit(project)
    run(project, "git", "worktree", "add", tmp_path / "worktree")
    commit(project)
    assert built_commit(tmp_path / "worktree") == first


def test_an_archive_names_its_commit_inside_another_repository(project, tmp_path):
    head, unpacked = commit(project), tmp_path / "outer/weir"
    unpacked.mkdir(parents=True)
    run(project, "git", "archive", "--output", tmp_path / "weir.tar", "HEAD")
    run(unpacked, "tar", "-xf", tmp_path / "weir.tar")
    assert commit(unpacked.parent) != head
    assert built_commit(unpacked) == head
    assert run(unpacked, "scripts/describe-commit", "--time") == run(project, "git", "log", "--format=%ct")


def test_a_plain_copy_does_not_name_the_repository_around_it(project):
    commit(project.parent)
    assert built_commit(project) == "unknown"


def test_the_commit_is_unknown_without_git(project, tmp_path):
    commit(project)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/dirname").symlink_to(shutil.which("dirname"))
    assert run(project, "env", f"PATH={tmp_path}/bin", "scripts/describe-commit") == "unknown"


def build_unit_program(project, defined, registration, status=0):
    tests = "".join(f"START_TEST({name}) {{ ck_assert_int_eq(_i, 0); }} END_TEST\n" for name in defined)
    source = f'#include "tests/unit/unit.h"\n{tests}void add_tests(TCase *tests) {{ (void)tests; {registration}; }}\n'
    (project / "tests/unit/some_test.c").write_text(source)
    return run(project, "make", "build/unit/some_test", status=status)


@pytest.mark.parametrize(
    ("defined", "registration", "status", "output"),
    [
        (["first"], "tcase_add_test(tests, first)", 0, "Checks: 1, Failures: 0"),
        (["first"], "tcase_add_loop_test(tests, first, 0, 2)", 1, "Checks: 2, Failures: 1"),
        (["first"], "tcase_add_loop_test(tests, first, 0, 0)", 1, "ran no test"),
        ([], "", 1, "ran no test"),
    ],
)
def test_a_unit_program_passes_only_if_it_ran_tests_that_passed(project, defined, registration, status, output):
    build_unit_program(project, defined, registration)
    assert output in run(project, "build/unit/some_test", status=status)


def test_a_unit_test_that_is_not_registered_does_not_compile(project):
    output = build_unit_program(project, ["first", "forgotten"], "tcase_add_test(tests, first)", status=2)
    assert re.search("error: .*forgotten", output)


@pytest.mark.parametrize(
    ("path", "header", "problem"),
    [
        ("core/text/a.c", "core/os/fs.h", None),
        ("core/os/a.c", "core/text/hex.h", "core/os/ may not include"),
        ("engine/plan/a.c", "engine/run/run.h", "engine/plan/ may not include"),
        ("connectors/new/a.c", "connectors/common/lake/table.h", None),
        ("connectors/new/a.c", "connectors/delta/log.h", "connectors/new/ may not include"),
        ("connectors/new/a.c", "state/checkpoint.h", "only through state/kv.h"),
        ("connectors/new/a.c", "engine/run/run.h", "only through engine/connector.h"),
        ("connectors/common/formats/new/a.c", "connectors/common/formats/records/stream.h", None),
        ("connectors/common/formats/new/a.c", "connectors/common/formats/csv/options.h", "may not include"),
        ("connectors/common/storage/new/a.c", "connectors/common/storage/s3/s3.h", "may not include"),
        ("daemon/service/a.c", "daemon/cli/command.h", "may not include"),
        ("core/new/a.c", "core/base/base.h", "not in ORDER"),
        ("connectors/common/new/a.c", "core/base/base.h", "not in ORDER"),
    ],
)
def test_the_order_of_folders_is_checked(tmp_path, path, header, problem):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f'#include "{header}"\n')
    done = subprocess.run(
        [ROOT / "scripts/check_includes.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (done.returncode, problem in done.stderr) == (1, True) if problem else done.returncode == 0, done.stderr
