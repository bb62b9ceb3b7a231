"""Comparison of an adaptive separator's simulation levels."""

import json

import pytest

import analogbss
from analogbss import InputError
from tests.helpers import invoke_cli


def test_compare_reports_weight_errors_and_attribution(
    adaptive_design, adaptive_directory, tmp_path
):
    options = ("-o", tmp_path, "--handover", "0.994", "--blame", "--json")
    summary = json.loads(invoke_cli("compare", adaptive_directory, *options).stdout)
    assert summary["handover"] == pytest.approx(0.994)
    assert max(summary["weight_error"].values()) < 0.005
    assert {entry["group"] for entry in summary["blame"]} == set(adaptive_design.instance_groups)
    assert "Blame" in (tmp_path / "report.html").read_text()


def test_compare_rejects_late_handover(adaptive_design):
    with pytest.raises(InputError, match="SDR needs more"):
        analogbss.compare(adaptive_design, handover=0.9999)


def test_compare_rejects_handover_for_fixed_design(separator_design):
    with pytest.raises(InputError, match="only an adaptive design"):
        analogbss.compare(separator_design[0], handover=1)
