"""Runs each Check program, so that one run of pytest covers, and counts, all tests."""

import subprocess

import pytest
from harness import ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*_test.c")))
def test_check_program(name):
    done = subprocess.run([ROOT / "build/test/unit" / name], cwd=ROOT, check=False)
    assert done.returncode == 0
