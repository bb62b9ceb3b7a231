"""`plot()` and the notebook display of results."""

import base64
import re
from dataclasses import replace

import numpy as np
import pytest

import analogbss
from analogbss import Signal
from tests.helpers import DATA_DIRECTORY


def test_long_signal_plot_keeps_peaks():
    values = np.zeros((1_000_003, 2))
    values[777_777, 0], values[-1, 1] = 0.02, -0.01
    first_line, second_line = Signal.sampled(values, 48e3).plot().axes[0].lines
    time, voltages = first_line.get_data()
    assert len(time) <= 2000 and second_line.get_ydata().min() == -0.01
    assert time[voltages.argmax()] == pytest.approx(777_777 / 48e3, abs=0.03)
    assert voltages.max() == 0.02 and not voltages.min()


def test_filter_display_shows_response_and_violations():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-filter")
    frequencies, gains_db = design.plot().axes[0].lines[0].get_data()
    expected_gains = np.abs(design.target.compute_response(frequencies))
    assert np.abs(10 ** (gains_db / 20) - expected_gains).max() < 0.03
    violating_design = replace(design, constraints=replace(design.constraints, power=1e-12))
    html = violating_design._repr_html_()
    assert b"<svg" in base64.b64decode(re.search(r'base64,([^"]+)', html)[1])
    assert violating_design.misses and html.count("Missed:") == len(violating_design.misses)


def test_adaptive_design_network_and_run_are_plotted():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    for result in (design, design.network):
        assert len(result.plot().axes[0].lines) == len(design.network.paths)
    run = analogbss.adapt(design, Signal.sampled(np.full((200, 2), 1e-3), 48e3))
    assert [line.get_label() for line in run.plot().axes[0].lines] == run.names
