"""Fitted cell models against transistors, device physics and the thesis's chapter 7."""

import numpy as np
import pytest

import analogbss
from analogbss import UnreachableError
from analogbss.characterization.experiments import get_cell_titles
from analogbss.circuit import Circuit
from analogbss.circuit.cells import BUILT_IN_CELLS, COMPOSITE_CELL_NAMES
from analogbss.circuit.composites import (
    build_canonical_filter,
    build_converter,
    build_second_order_section,
)
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.testbench import LogSweep
from tests.reference.cell_errors import measure_worst_error

PORTS = Circuit(inputs=("in",), outputs=("out",))
THESIS_FIGURES = {
    "wide_amplifier": ["7.3(a)", "7.3(b)"],
    "sinh": ["7.5"],
    "multiplier": ["7.7"],
    "second_order_section": ["7.11"],
    "canonical_second_order": ["7.14(a)", "7.14(b)"],
}


@pytest.fixture(scope="module")
def comparisons(library):
    return {name: analogbss.compare(name) for name in get_cell_titles()}


def get_magnitudes(comparisons, name, figure):
    """Return the transistor-level magnitudes of each curve of one of the thesis's figures."""
    (result,) = (entry for entry in comparisons[name].results if entry.experiment.figure == figure)
    return [np.abs(curve.y["transistor"]) for curve in result.curves]


def get_peaks(comparisons, name, figure):
    return np.array([curve.max() for curve in get_magnitudes(comparisons, name, figure)])


def compute_response(circuit, library):
    """Return s and the gain from `in` to `out`, from 0.1 to 30 Hz."""
    sweep, testbench = LogSweep(0.1, 30), BehaviouralTestbench(PORTS + circuit, library)
    return 2j * np.pi * sweep.frequencies, testbench.compute_response(sweep)[:, 0, 0]


def test_every_built_in_cell_has_experiments():
    assert list(get_cell_titles()) == [*BUILT_IN_CELLS, *COMPOSITE_CELL_NAMES]


@pytest.mark.parametrize("name", BUILT_IN_CELLS)
def test_model_is_accurate_on_unfitted_points_and_biases(name, library):
    assert measure_worst_error(name, seed=11, bias_count=3) <= 0.02


@pytest.mark.parametrize("name", get_cell_titles())
def test_cell_agrees_at_all_levels(name, comparisons):
    results = comparisons[name].results
    assert all(0 < error <= 0.02 for result in results for error in result.errors.values())
    figures = [result.experiment.figure for result in results if result.experiment.figure]
    assert figures == THESIS_FIGURES.get(name, [])


def test_fitted_ranges_match_weak_inversion_theory(library):
    def get_range(cell, parameter="range"):
        return library.models[cell].at(1e-8)[parameter]

    # The slope factor sets a transistor's e-fold voltage, and a pair's range is twice that.
    assert library.thermal_voltage / get_range("transistor") == pytest.approx(0.315, rel=0.02)
    assert get_range("amplifier") == pytest.approx(2 * get_range("transistor"), rel=0.05)
    assert get_range("sinh") == pytest.approx(get_range("amplifier") / 2, rel=0.03)
    assert get_range("multiplier", "weight_range") == pytest.approx(0.073, rel=0.03)
    assert get_range("wide_amplifier") > 2 * get_range("simple_amplifier")


def test_amplifier_offset_is_below_limit(library):
    def compute_offset(cell):
        parameters = library.models[cell].at(1e-8)
        leakage_offset = parameters["leak"] * parameters["range"] / parameters["gain"]
        return abs(leakage_offset - parameters["offset"])

    assert compute_offset("amplifier") < 0.5e-3 and compute_offset("simple_amplifier") > 15e-3


def test_figure_7_3_current_is_proportional_to_tail_width(comparisons):
    peaks = get_peaks(comparisons, "wide_amplifier", "7.3(a)")
    # Narrow devices carry slightly less current than their W/L predicts.
    np.testing.assert_allclose(peaks / peaks[-1], np.array([2, 3, 4, 5, 8]) / 8, rtol=0.25)
    assert (np.diff(peaks) > 0).all()


@pytest.mark.parametrize(
    ("name", "figure"), [("wide_amplifier", "7.3(b)"), ("sinh", "7.5"), ("multiplier", "7.7")]
)
def test_figure_current_is_exponential_in_bias_voltage(comparisons, name, figure):
    peaks = get_peaks(comparisons, name, figure)
    np.testing.assert_allclose(peaks[1:] / peaks[:-1], np.exp(0.315 * 25 / 25.86), rtol=0.02)
    y = get_magnitudes(comparisons, name, figure)[0]
    assert (y[-1] > 2.5 * y[45]) if name == "sinh" else (y[-1] < 1.4 * y[45])


def test_figure_7_11_resonance_increases_with_third_bias(comparisons):
    peaks = get_peaks(comparisons, "second_order_section", "7.11")
    alpha = np.exp(0.315 * (np.array([625, 650, 675, 700, 725]) - 690) / 25.86) / 2
    damping = np.minimum(1 - alpha, 0.5**0.5)
    np.testing.assert_allclose(peaks, 1 / (2 * damping * np.sqrt(1 - damping**2)), rtol=0.15)


def test_figure_7_14_dc_gain_is_g2_over_g3(comparisons):
    ratio = np.exp(0.315 * (np.array([650, 675, 700, 725]) - 690) / 25.86)
    for figure, expected in (("7.14(a)", ratio), ("7.14(b)", 1 / ratio)):
        gains = [y[0] for y in get_magnitudes(comparisons, "canonical_second_order", figure)]
        np.testing.assert_allclose(gains, expected, rtol=0.02)


def test_second_order_section_matches_equation_7_17(library):
    g, g3 = map(library.models["amplifier"].get_transconductance, (1e-8, 1.2e-8))
    circuit = build_second_order_section("s", "in", "out", (1e-8, 1e-8, 1.2e-8), 1e-9)
    s, gains = compute_response(circuit, library)
    t, alpha = 1e-9 / g, g3 / (2 * g)
    np.testing.assert_allclose(gains, 1 / ((t * s) ** 2 + 2 * t * (1 - alpha) * s + 1), rtol=0.005)


def test_canonical_filter_matches_equations_7_31_and_7_32(library):
    currents, model = (2e-8, 3e-9, 8e-9, 1e-8, 2.5e-8), library.models["amplifier"]
    u, t1, t2, f1, f2 = (model.get_transconductance(current) / 1e-9 for current in currents)
    circuit = build_canonical_filter(
        "f", "in", ["out", "v2", "v3"], [1e-9] * 3, 2e-8, currents[1:3], currents[3:]
    )
    s, gains = compute_response(circuit, library)
    expected = u * t1 * t2 / (s**3 + u * s**2 + f2 * t2 * s + f1 * t1 * t2)
    np.testing.assert_allclose(gains, expected, rtol=0.005)


def test_converter_resistance_is_inverse_transconductance(library):
    circuit = Circuit(outputs=("out",), currents={"out": 1e-9}) + build_converter("c", "out", 2e-8)
    voltage = BehaviouralTestbench(circuit, library).solve_operating_point()["out"]
    gm = library.models["amplifier"].get_transconductance(2e-8)
    assert voltage == pytest.approx(1e-9 / gm, rel=0.05)


def test_invalid_bias_error_names_instance(library):
    circuit = PORTS + build_converter("overbiased", "out", 1e-3, "in")
    with pytest.raises(UnreachableError, match="overbiased: amplifier is valid from"):
        BehaviouralTestbench(circuit, library).solve_operating_point()
