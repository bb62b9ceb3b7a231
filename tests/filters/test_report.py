"""The figures of a filter's datasheet, against theory and the reference testbenches."""

import numpy as np
import pytest

import analogbss
from analogbss.filters.comparison import FilterComparison
from analogbss.filters.published import PUBLISHED_FILTERS
from analogbss.filters.report import build_performance_sections, render_filter_page
from tests.helpers import DATA_DIRECTORY
from tests.reference import filter_testbench
from tests.reference.verification_testbench import ReferenceVerificationTestbench


@pytest.fixture(scope="module")
def sections(elliptic_filter):
    return build_performance_sections(elliptic_filter[0])


def test_group_delay_matches_pole_formula(elliptic_filter, sections):
    circuit_line, target_line = sections[0].figure.axes[2].lines
    frequencies, delays = target_line.get_data()
    is_plotted, poles = np.isfinite(delays), elliptic_filter[0].target.zpk[1]
    # Zeros on the imaginary axis add no delay.
    expected = (-poles.real / np.abs(2j * np.pi * frequencies[:, None] - poles) ** 2).sum(axis=1)
    assert is_plotted.sum() > 30
    np.testing.assert_allclose(delays[is_plotted], expected[is_plotted], rtol=1e-5)
    np.testing.assert_allclose(circuit_line.get_ydata()[is_plotted], expected[is_plotted], rtol=0.1)


def test_thd_curves_match_reference_testbench(elliptic_filter, sections):
    design, directory = elliptic_filter
    amplitude_axis, frequency_axis, _ = sections[0].figure.axes
    frequencies, thd = frequency_axis.lines[0].get_data()
    worst_frequency = frequencies[np.nanargmax(thd)]
    _, expected = filter_testbench.measure_tone(directory, design.target.zpk, worst_frequency)
    assert np.nanmax(thd) == pytest.approx(expected, rel=0.3)
    rated_thd = np.interp(design.amplitude, *amplitude_axis.lines[0].get_data())
    assert rated_thd == pytest.approx(np.nanmax(thd), rel=0.05)


def test_trade_off_line_passes_through_measured_design(elliptic_filter, sections):
    design, directory = elliptic_filter
    noise_axis, trade_off_axis = sections[1].figure.axes
    assert sum(bar.get_width() for bar in noise_axis.patches) == pytest.approx(1)
    testbench = ReferenceVerificationTestbench(directory)
    line, marker = trade_off_axis.lines[:2]
    (dynamic_range,), (normalized_power,) = marker.get_data()
    expected = testbench.measure_power() / (len(design.target.poles) * design.target.edges[0])
    assert normalized_power == pytest.approx(expected, rel=0.01)
    ranges, powers = line.get_data()
    assert np.diff(10 * np.log10(powers)) == pytest.approx(np.diff(ranges))
    assert np.interp(dynamic_range, ranges, np.log(powers)) == pytest.approx(np.log(expected), 1e-3)


def test_published_designs_are_credited(elliptic_filter):
    page = (elliptic_filter[1] / "report.html").read_text()
    assert all(published.source in page for published in PUBLISHED_FILTERS)
    merits = [1e18 * published.figure_of_merit for published in PUBLISHED_FILTERS]
    assert merits == pytest.approx([2.6, 2.7, 6.5, 11], rel=0.02)


def test_design_without_noise_models_has_report():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-filter")
    gains = design.target.compute_response(design.target.dense_frequencies)
    page = render_filter_page(FilterComparison.from_sizing(design, gains))
    assert "Distortion and group delay" in page and "have no noise" in page
