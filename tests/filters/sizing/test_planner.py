"""Constraints on capacitors, power, load and amplitude, checked in the reference testbench."""

from types import SimpleNamespace

import numpy as np
import pytest

from analogbss import UnreachableError
from analogbss.filters.sizing import planner
from analogbss.filters.specification.constraints import FilterConstraints
from tests.filters.helpers import ELLIPTIC, LOWPASS, read_capacitances, size_and_check_filter
from tests.reference import filter_targets, filter_testbench


def test_capacitors_are_within_min_and_max(tmp_path):
    size_and_check_filter(tmp_path, ELLIPTIC, min_capacitor="1.5 pF", max_capacitor="4 pF")
    capacitances = read_capacitances(tmp_path)
    assert 1.5e-12 <= capacitances.min() <= capacitances.max() <= 4e-12


def test_capacitors_are_within_total_capacitance(tmp_path):
    size_and_check_filter(tmp_path, ELLIPTIC, total_capacitance="9 pF")
    assert read_capacitances(tmp_path).sum() <= 9e-12


def test_capacitors_are_multiples_of_unit_capacitor(tmp_path):
    size_and_check_filter(tmp_path, ELLIPTIC, unit_capacitor="0.7 pF")
    unit_counts = read_capacitances(tmp_path) / 0.7e-12
    assert np.allclose(unit_counts, unit_counts.round())
    assert unit_counts.min() >= 1


def test_equal_capacitors_have_one_value(tmp_path):
    size_and_check_filter(tmp_path, ELLIPTIC, equal_capacitors=True)
    capacitances = read_capacitances(tmp_path)
    assert len(capacitances) == 3
    assert np.ptp(capacitances) == 0


def test_power_is_within_constraint(elliptic_filter, tmp_path):
    design, directory = elliptic_filter
    default_power = filter_testbench.measure_power(directory)
    assert design.measured.power == pytest.approx(default_power, rel=0.01)
    size_and_check_filter(tmp_path, ELLIPTIC, power=0.6 * default_power)
    assert filter_testbench.measure_power(tmp_path) <= 0.6 * default_power


@pytest.mark.parametrize("options", [LOWPASS, LOWPASS | {"type": "highpass"}])
def test_size_meets_large_load_and_explicit_amplitude(options, tmp_path):
    size_and_check_filter(tmp_path, options, load="30 pF", amplitude="35 mV")
    stored = filter_testbench.read_design_json(tmp_path)
    assert (stored["load"], stored["amplitude"]) == (30e-12, 0.035)
    _, thd = filter_testbench.measure_tone(tmp_path, filter_targets.compute_zpk(options), 1000)
    assert thd < 0.01


def test_plan_filter_reports_capacitance_if_minimum_power_sizing_exceeds_it(monkeypatch):
    def size_nodes(self, state_margin, sum_margin):
        if sum_margin == 1:
            return SimpleNamespace(power=2e-6, total_capacitance=4e-12)
        return SimpleNamespace(power=0.5e-6, total_capacitance=6e-12)

    monkeypatch.setattr(planner.NodeSizer, "size_nodes", size_nodes)
    constraints = FilterConstraints(power=1e-6, total_capacitance=5e-12)
    message = "total_capacitance=5 pF is infeasible with power=1 uW: .* needs 6 pF"
    with pytest.raises(UnreachableError, match=message):
        planner.plan_filter(None, None, constraints, None, planner.SizingStrategy())
