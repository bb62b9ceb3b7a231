"""Separators that are sized for their limits."""

import numpy as np
import pytest

import analogbss
from analogbss import InputError, Network, Path, Signal
from analogbss.design.requirements import Requirements
from analogbss.network.mixing import create_random_network
from analogbss.separator.goals import SizingGoals
from analogbss.separator.optimizer import optimize_separator
from analogbss.separator.planner import SeparatorCellSelection, plan_separator
from analogbss.separator.problem import SeparatorProblem
from analogbss.separator.request import SeparatorRequest
from analogbss.simulation.testbench import LogSweep
from tests.reference.separator_scores import measure_separator_efficiency
from tests.reference.verification_testbench import ReferenceVerificationTestbench

BAND = (100, 4000)
NETWORK = create_random_network(1)


@pytest.fixture(scope="module")
def optimize(process, library):
    """A function that optimises a first-order separator for 25 dB, and returns its levels (dB)."""
    network = create_random_network(4, order=1)
    cells = SeparatorCellSelection(*[library.models["amplifier"]] * 2)

    def compute_levels(objective="power", band=BAND, **limits):
        problem = SeparatorProblem(
            network=network,
            process=process,
            library=library,
            load=1e-12,
            target=25,
            band=band,
            sweep=LogSweep(*band),
            time_scale=1,
            name="separator",
            requirements=Requirements(limits),
        )
        sizing = plan_separator(network, problem.ideal_ladders, cells, band[1], problem.load, 1)
        goals = SizingGoals.from_limits(objective, problem.target, limits)
        levels = optimize_separator(problem, sizing, goals, 0.05).performance.levels
        return {name: values.min() for name, values in levels.items()}

    return compute_levels


@pytest.mark.parametrize("pdk", ["gf180mcu"], indirect=True)
def test_separator_reaches_40_db_with_noise_under_10_microwatts(pdk, tmp_path):
    network = create_random_network(21)
    design = analogbss.map(network, tmp_path, process=pdk, supply=1.8, band=BAND, target=40)
    actual = measure_separator_efficiency(network, tmp_path, ["tones"], 1, 0.015)
    assert not design.misses
    assert design.amplitude == 0.025
    assert design.measured.failed_corners == []
    assert actual["sdr_with_noise"][0] >= 43
    assert actual["power"] < 7e-6
    assert actual["noise_error"] < 0.05
    assert actual["model_error"] < 0.01


def test_power_follows_bandwidth(optimize):
    """White noise power is proportional to the bandwidth over the bias current."""
    extra_power_db = optimize()["power"] - optimize(band=(100, 16000))["power"]
    assert extra_power_db == pytest.approx(10 * np.log10(4), abs=2)


def test_each_objective_is_best_at_its_metric(optimize):
    objectives = {"power": "power", "area": "area", "dynamic-range": "dynamic_range"}
    levels = {name: optimize(name, power=4e-6, area=1e-6) for name in objectives}
    for objective, metric in objectives.items():
        assert max(levels, key=lambda name: levels[name][metric]) == objective
    assert 10 ** (-levels["dynamic-range"]["power"] / 10) == pytest.approx(3.9e-6, abs=0.1e-6)


def test_limits_are_met_without_buffers_or_multipliers(tmp_path):
    network = Network(2, (Path(1, 2, d=0.6), Path(2, 1, d=-0.4)))
    limits = {"dynamic_range": 56, "thd": "0.3%", "power": "8uW"}
    design = analogbss.map(network, tmp_path, band=BAND, target=30, load=0, limits=limits)
    assert not design.misses
    assert set(design.instance_groups) == {"converters", "weights"}

    testbench = ReferenceVerificationTestbench(tmp_path)
    # The inverse of the mixing matrix has this gain on its diagonal.
    signal_rms = design.amplitude / np.sqrt(2) / (1 + 0.6 * 0.4)
    dynamic_range = 20 * np.log10(signal_rms / testbench.measure_noise(BAND))
    assert 56 < dynamic_range < 57
    assert min(design.measured.dynamic_range) == pytest.approx(dynamic_range, abs=0.2)
    assert testbench.measure_thd(300, cycle_count=3) < 0.003
    assert testbench.measure_power() < 8e-6
    assert testbench.measure_sir() > 30
    with pytest.raises(InputError, match="--weights voltage"):
        analogbss.cosimulate(design, Signal.sampled(np.zeros((9, 2)), 8e3), law=lambda _: 0)


@pytest.mark.parametrize(
    ("network", "options", "expected"),
    [
        (NETWORK, {}, (False, False, False)),
        (NETWORK, {"target": 40}, (True, False, False)),
        (NETWORK.with_zero_weights(), {"band": BAND}, (False, False, False)),
        (NETWORK, {"supply": 1.8}, (True, True, False)),
        (NETWORK, {"supply": 1.8, "weight_style": "voltage"}, (True, False, False)),
        (NETWORK, {"objective": "dynamic-range"}, (True, True, True)),
        (NETWORK, {"requirements": Requirements({"power": 1e-6})}, (True, True, False)),
        (NETWORK, {"requirements": Requirements({"sdr_with_noise": 40})}, (True, True, True)),
        (NETWORK, {"requirements": Requirements({"offset": 1e-3})}, (False, False, False)),
    ],
)
def test_options_select_optimizer_weights_and_amplitude(network, options, expected):
    defaults = {"process": "gharbi1996", "name": "separator", "requirements": Requirements()}
    defaults |= {"time_scale": 1, "amplitude": None, "load": 0, "band": None, "target": None}
    request = SeparatorRequest(network=network, **defaults | options)
    assert (request.is_optimized, request.has_bias_weights, request.is_amplitude_free) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimize": "speed"}, "dynamic-range"),
        ({"weights": "current"}, "voltage"),
        ({"optimize": "area", "adaptive": True}, "optimize is not an option"),
        ({"weights": "bias", "adaptive": True}, "weights is not an option"),
        ({"optimize": "power", "amplitude": 1}, "amplitude=1 V is infeasible"),
    ],
)
def test_map_rejects_invalid_optimizer_options(options, message):
    with pytest.raises(InputError, match=message):
        analogbss.map(NETWORK, **options)
