"""Every case under this folder: one test for each pipeline case and for each expression."""

from pathlib import Path

import cases
import conform
import pytest
from harness import WEIR

HERE = Path(__file__).parent
CASES = {str(path.relative_to(HERE).with_suffix("")): cases.load(path) for path in sorted(HERE.glob("*/*.yaml"))}
PIPELINES = [pytest.param(case, id=name) for name, case in CASES.items() if "expressions" not in case]
EXPRESSIONS = [
    pytest.param(case, entry, id=f"{name}: {entry['expr']}")
    for name, case in CASES.items()
    for entry in case.get("expressions", [])
]


@pytest.mark.parametrize("case", PIPELINES)
def test_pipeline(case, tmp_path):
    conform.check_pipeline(WEIR, case, tmp_path)


@pytest.mark.parametrize(("case", "entry"), EXPRESSIONS)
def test_expression(case, entry, tmp_path):
    conform.check_expression(WEIR, case, entry, tmp_path)
