"""The exported job of each recorded pipeline case gives the recorded rows, batch for batch."""

import cases
import conform
import pytest
from harness import PIPELINE, ROOT
from jobs import batches_of, compare_batches, export, run_job

SAMPLE = {"stateless/csv", "lookup/table-on-the-left", "aggregate/filter-conjuncts-split"}

FOLDER = ROOT / "tests/conformance"
CASES = {str(path.relative_to(FOLDER).with_suffix("")): cases.load(path) for path in sorted(FOLDER.glob("*/*.yaml"))}
RECORDED = [
    pytest.param(case, id=name, marks=[pytest.mark.sample] if name in SAMPLE else [])
    for name, case in CASES.items()
    if "pipeline" in case and not name.startswith("differences/")
]
assert CASES.keys() >= SAMPLE


@pytest.mark.parametrize("case", RECORDED)
def test_job_gives_the_recorded_rows(spark, ws, case):
    cases.save(ws / PIPELINE, case["pipeline"])
    if "refused" in case:
        assert case["mentions"].lower() in export(ws, status=78).log.lower()
        return
    job = export(ws).stdout
    for index, run in enumerate(case["runs"]):
        cases.lay_out(ws.path, case, index)
        want = [conform.parse_rows(batch) for batch in run["batches"]]
        compare_batches(batches_of(run_job(spark, ws, job)), want, case.get("ordered", False))
