"""The optimiser and the choice of topology, in the reference testbenches."""

import re

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import InputError, UnreachableError
from analogbss.characterization.process_loader import load_process
from tests.reference.efficiency import TONE_FRACTIONS, measure_efficiency
from tests.reference.filter_checks import MAX_SETTLING_ERROR, measure_filter
from tests.reference.verification_testbench import ReferenceVerificationTestbench

only_gf180mcu = pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
BIQUAD = {"order": 2, "freq": 400}


@only_gf180mcu
@pytest.mark.parametrize(
    ("dynamic_range", "thd_frequency", "max_figure_of_merit"),
    [(60, None, 5e-18), (65, 40, 1.3e-18)],
)
def test_differential_lowpass_meets_efficiency_goal(
    pdk, tmp_path, dynamic_range, thd_frequency, max_figure_of_merit
):
    design = analogbss.size(
        output=tmp_path,
        order=4,
        freq=200,
        process=pdk,
        supply=1,
        differential=True,
        thd_frequency=thd_frequency,
        noise_band=(0.05, 200),
        limits={"dynamic_range": dynamic_range},
    )
    zpk = signal.butter(4, 2 * np.pi * 200, analog=True, output="zpk")
    tone_fractions = [0.2] if thd_frequency else TONE_FRACTIONS
    actual = measure_efficiency(tmp_path, zpk, 200, (0.05, 200), tone_fractions)
    assert not design.violations and design.measured.failed_corners == []
    assert actual["response_error"] < 0.1 and actual["thd"] < 0.01
    assert dynamic_range <= actual["dynamic_range"] < dynamic_range + 1.5
    assert actual["figure_of_merit"] < max_figure_of_merit


@only_gf180mcu
@pytest.mark.parametrize(
    ("options", "topology"),
    [
        ({"family": "chebyshev1", "type": "lowpass", "order": 5, "ripple": 0.5}, "ladder"),
        ({"family": "butterworth", "type": "highpass", "order": 2}, "efficient-cascade"),
    ],
)
def test_default_topology_is_efficient_and_meets_target(pdk, tmp_path, options, topology):
    options = options | {"freq": [300]}
    design = analogbss.size(output=tmp_path, process=pdk, **options)
    response_error, thd, *settling_errors = measure_filter(tmp_path, options)
    assert design.constraints.topology == topology and design.amplitude == 0.025
    assert response_error < 0.1 and thd < 0.01 and max(settling_errors) < MAX_SETTLING_ERROR
    noise_rms = ReferenceVerificationTestbench(tmp_path).measure_noise(design.noise_band)
    assert design.estimated.input_noise_rms == pytest.approx(noise_rms, rel=0.05)


def test_default_topology_of_thesis_process_is_cascade():
    assert not load_process().has_efficient_cells
    assert analogbss.size(**BIQUAD).constraints.topology == "cascade"


@pytest.mark.parametrize("dynamic_range", [44, 58])
def test_cascade_is_scaled_to_noise_limit(tmp_path, dynamic_range):
    design = analogbss.size(
        output=tmp_path, amplitude=0.025, limits={"dynamic_range": dynamic_range}, **BIQUAD
    )
    noise_rms = ReferenceVerificationTestbench(tmp_path).measure_noise(design.noise_band)
    assert not design.violations
    assert 0 <= 20 * np.log10(0.025 / np.sqrt(2) / noise_rms) - dynamic_range < 1.5


def test_area_limit_shrinks_default_circuit():
    default, smallest = (analogbss.size(optimize=name, **BIQUAD) for name in ("power", "area"))
    assert smallest.estimated.area < 0.8 * default.estimated.area
    max_area = (default.estimated.area + smallest.estimated.area) / 2
    design = analogbss.size(limits={"area": f"{1e6 * max_area} mm2"}, **BIQUAD)
    assert not design.violations and not smallest.violations
    assert 0.9 * max_area < design.estimated.area <= max_area
    with pytest.raises(UnreachableError, match=r"area=.* is infeasible") as error:
        analogbss.size(limits={"area": "0.0001 mm2"}, **BIQUAD)
    suggested_area = re.search(r"--limit area=(\S+)$", str(error.value))[1]
    assert not analogbss.size(limits={"area": suggested_area}, **BIQUAD).violations


def test_dynamic_range_objective_uses_power_budget():
    designs = [
        analogbss.size(optimize="dynamic-range", power=power, **BIQUAD) for power in (2e-6, 8e-6)
    ]
    for design in designs:
        assert not design.violations and design.measured.power > 0.8 * design.constraints.power
    # Four times the power gives a quarter of the noise power.
    assert 4.5 < designs[1].estimated.dynamic_range - designs[0].estimated.dynamic_range < 7.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimize": "dynamic-range"}, "needs a budget"),
        ({"optimize": "speed"}, "power, area"),
        ({"thd_frequency": "10 kHz"}, "thd_frequency=10 kHz is in the stop band"),
    ],
)
def test_invalid_optimiser_option_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        analogbss.size(**BIQUAD, **options)
