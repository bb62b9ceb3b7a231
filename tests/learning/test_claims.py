"""The published claims whose experiments are quick, including the documented failures."""

import pytest

from tests.helpers import ROOT
from tests.reference.claims import CASES

QUICK_CASES = [case for case in CASES if case.is_quick]


@pytest.mark.parametrize("case", QUICK_CASES, ids=lambda case: case.experiment[:40])
def test_claim_experiment_matches_documented_verdict(case):
    measurement, matches_verdict = case.run_experiment()
    assert matches_verdict, measurement


def test_claims_page_lists_every_case_and_verdict():
    lines = (ROOT / "docs" / "claims.md").read_text(encoding="utf-8").splitlines()
    rows = [[cell.strip() for cell in line.split("|")] for line in lines if line.count("|") > 3]
    documented = [(row[2], row[3], row[5]) for row in rows[2:]]
    expected = [(case.experiment, case.claim, case.verdict) for case in CASES]
    assert documented == expected, "run `make claims`"
