"""The behavioural engine against theory, SciPy and ngspice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from analogbss import InputError, Signal, SimulatorError, simulate, simulate_batch
from analogbss.circuit import Capacitor, Circuit
from analogbss.circuit.composites import (
    build_converter,
    build_second_order_section,
    create_instance,
)
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.signals.generators import generate_band_noise, generate_fm_tones
from analogbss.signals.metrics import compute_model_error
from analogbss.simulation.behavioural import BehaviouralTestbench, kernel, kernel_math, simd
from analogbss.simulation.levels import LEVELS, TestbenchFactory
from analogbss.simulation.testbench import LogSweep
from tests.reference.ode import solve_reference_ode

PORTS = Circuit("dut", ("in",), ("out",))
TIME = np.arange(600) / 1e5
SINE = np.sin(2 * np.pi * 300 * TIME)
SQUARE = np.sign(SINE)


def build_capacitor(value, node="out", other_node="0"):
    return Circuit(capacitors=(Capacitor(f"{node}_{other_node}", node, value, other_node),))


def build_follower(cell, current):
    return create_instance(cell, "a", ("in", "out", "out"), current)


def create_testbenches(circuit, process, library):
    return TestbenchFactory(circuit, library, render_transistor_netlist(circuit, process, library))


@pytest.fixture
def separator_testbench(separator_design):
    return separator_design[0].testbenches.behavioural


# The circuit and the input voltages of each case.
LARGE_SIGNAL_CASES = {
    "slewing": (build_follower("amplifier", 1e-8) + build_capacitor(2e-11), 0.2 * SQUARE),
    "stiff": (build_follower("amplifier", 1e-7), 0.2 * SQUARE),
    "nearly saturated converter": (
        create_instance("amplifier", "a", ("in", "vref", "out"), 2e-8)
        + build_converter("c", "out", 2.1e-8),
        0.2 * SINE,
    ),
    "section": (
        build_second_order_section("s", "in", "out", (1e-8, 1e-8, 1.4e-8), 5e-12),
        0.07 * SQUARE,
    ),
    "sinh": (
        create_instance("sinh", "a", ("in", "vref", "out"), 5e-9)
        + build_converter("c", "out", 6e-8),
        0.07 * SINE,
    ),
    "squarer": (
        create_instance("multiplier", "a", ("in", "vref", "in", "vref", "out"), 2e-8)
        + build_converter("c", "out", 4e-8),
        0.1 * SINE,
    ),
    "learning on a capacitor": (
        create_instance("sinh_tanh", "a", ("in", "vref", "in", "out", "out"), 5e-9)
        + build_capacitor(2e-10),
        0.06 * SINE,
    ),
    "five transistors": (
        build_follower("simple_amplifier", 1e-8) + build_capacitor(5e-12),
        0.12 * SINE,
    ),
    "high-pass": (
        build_converter("c", "out", 1e-8) + build_capacitor(1e-11, "out", "in"),
        0.05 * SQUARE,
    ),
}


@pytest.mark.parametrize("name", LARGE_SIGNAL_CASES)
def test_large_signal_transient_matches_macromodel_and_transistors(name, process, library):
    elements, inputs = LARGE_SIGNAL_CASES[name]
    circuit, signal = PORTS + elements, Signal(TIME, inputs)
    if name == "learning on a capacitor":
        # A weak converter gives the weight node a DC operating point.
        circuit += build_converter("leak", "out", 1e-9)
    testbenches = create_testbenches(circuit, process, library)
    outputs = testbenches.behavioural.run_transient(signal)
    assert outputs.values.std() > 5e-3
    for level, step_count, max_error in (("macromodel", 60, 0.005), ("transistor", 8, 0.015)):
        testbench = testbenches.create_spice_testbench(level)
        expected = testbench.run_transient(signal, steps_per_sample=step_count)
        assert compute_model_error(outputs, expected) < max_error


def test_mirror_and_transistor_transient_matches_ngspice(process, library):
    circuit = PORTS + Circuit(currents={"gate": 1e-8, "out": 1.1e-8})
    circuit += build_converter("c", "out", 1e-7)
    circuit += create_instance("nmirror", "m", ("gate", "out"), 1e-8)
    circuit += build_capacitor(2e-12, "gate", "in")
    circuit += create_instance("transistor", "t", ("gate", "0", "out"), 1e-8)
    testbenches = create_testbenches(circuit, process, library)
    signal = Signal(TIME, 0.05 * np.sin(2 * np.pi * 5e3 * TIME) * (TIME < 3e-3))
    outputs = testbenches.behavioural.run_transient(signal)
    macromodel, transistor = (
        testbenches.create_spice_testbench(level).run_transient(signal, steps_per_sample=20)
        for level in LEVELS[1:]
    )
    assert compute_model_error(outputs, macromodel) < 0.005
    # The output is a small difference of large currents, so the 2% limit applies to the currents.
    gm = library.models["amplifier"].get_transconductance(1e-7)
    current_error = (outputs.values - transistor.values) * gm
    assert np.abs(current_error).max() < 0.02 * 2 * 1e-8 * np.exp(0.05 / 0.082)


def test_slewing_matches_closed_form(library):
    # With C v' = I tanh((u - v) / V), sinh((u - v) / V) decays exponentially.
    parameters = library.models["amplifier"].at(1e-8)
    gain, linear_range = parameters["gain"], parameters["range"]
    circuit = PORTS + build_follower("amplifier", 1e-8) + build_capacitor(1e-9)
    time = np.arange(2000) * 5e-5
    step = Signal(time, np.where(time > 0, 0.2, -0.2))
    outputs = BehaviouralTestbench(circuit, library).run_transient(step).values[1:, 0]
    decay = np.exp(-1e-8 * gain / linear_range / 1e-9 * (time[1:] - 2.5e-5))
    expected = 0.2 - linear_range * np.arcsinh(np.sinh(0.4 / linear_range) * decay)
    np.testing.assert_allclose(outputs, expected, atol=1.5e-3)


@pytest.mark.parametrize(
    ("rate", "peak"), [(8e3, 0.025), (48e3, 0.025), (48e3, 0.08), (2e6, 0.025)]
)
def test_transient_matches_solve_ivp_at_any_sample_rate(separator_testbench, rate, peak):
    signal = generate_band_noise(2, (rate / 100, rate / 3), 300 / rate, rate).with_gain(peak)
    expected = signal.with_values(solve_reference_ode(separator_testbench, signal, "LSODA", 1e-6))
    assert compute_model_error(separator_testbench.run_transient(signal), expected).max() < 0.003


@settings(max_examples=25)
@given(st.integers(2, 900))
def test_transient_is_independent_of_signal_length(separator_design, sample_count):
    testbench = separator_design[0].testbenches.behavioural
    signal = generate_fm_tones(2, (300, 3000), 0.06, 16e3).with_gain(0.06)
    truncated = testbench.run_transient(Signal.sampled(signal.values[:sample_count], 16e3))
    expected = testbench.run_transient(signal).values[:sample_count]
    np.testing.assert_allclose(truncated.values, expected, atol=2e-4)


def test_small_tone_has_ac_gain_through_very_slow_pole(library):
    circuit = PORTS + build_follower("amplifier", 1e-9) + build_capacitor(1e-9)
    testbench, time = BehaviouralTestbench(circuit, library), np.arange(2_000_000) / 5e5
    outputs = testbench.run_transient(Signal(time, 2e-3 * np.sin(2 * np.pi * time)))
    last_period = outputs.values[-500_000:, 0]
    gain = 2j * np.mean(last_period * np.exp(-2j * np.pi * time[-500_000:])) / 2e-3
    assert gain == pytest.approx(testbench.compute_response(LogSweep(1, 1))[0, 0, 0], rel=1e-3)


def test_simulate_batch_matches_individual_runs(separator_design):
    design, directory = separator_design
    signals = [
        generate_fm_tones(2, (300, 3000), 0.01 * k, 16e3 * k, k).with_gain(0.02)
        for k in range(1, 7)
    ]
    for signal, outputs in zip(signals, simulate_batch(directory, signals), strict=True):
        assert (outputs.values == simulate(design, signal).values).all()
    with pytest.raises(InputError, match=r"input 2 of the batch: .*channel"):
        simulate_batch(design, [signals[0], Signal(TIME, 0.01 * SINE)])
    with pytest.raises(InputError, match="a list"):
        simulate_batch(design, "mixtures.wav")


@njit
def evaluate_kernel_functions(vectors):
    """Store tanh, sinh and exp of row 0 in the rows 1 to 3."""
    for code in range(3):
        values = kernel_math.evaluate_function(code, simd.load_vector(vectors, 0))
        simd.store_vector(vectors, code + 1, values)


@pytest.mark.parametrize("max_argument", [1e-4, 0.3, 12])
def test_kernel_functions_match_numpy(max_argument):
    vectors = simd.allocate_vectors(4)
    vectors[0] = np.linspace(-max_argument, max_argument, simd.LANE_COUNT)
    evaluate_kernel_functions(vectors)
    cases = zip(vectors[1:], (np.tanh, np.sinh, np.exp), (0, 0, 2e-7), strict=True)
    for values, function, tolerance in cases:
        expected = function(vectors[0].astype(float))
        np.testing.assert_allclose(values, expected, rtol=3e-5, atol=tolerance)


def test_transient_preserves_uneven_time_base(separator_testbench):
    even = generate_fm_tones(2, (300, 3000), 0.01, 96e3).with_gain(0.02)
    indices = np.flatnonzero(np.random.default_rng(0).random(len(even)) < 0.6)
    uneven = Signal(even.time[indices] + 3, even.values[indices])
    outputs = separator_testbench.run_transient(uneven)
    assert (outputs.time == uneven.time).all()
    resampled = uneven.resample_at(even.time[indices[0] :] + 3)
    expected = separator_testbench.run_transient(resampled).values[indices - indices[0]]
    assert compute_model_error(outputs, outputs.with_values(expected)).max() < 0.002


def test_transient_starts_at_dc_solution_of_first_sample(separator_testbench):
    signal = Signal.sampled(np.tile([0.02, -0.01], (500, 1)), 48e3)
    outputs = separator_testbench.run_transient(signal)
    points = {"e1": np.array([0.02]), "e2": np.array([-0.01])}
    expected = separator_testbench.run_dc_sweep(points).voltages
    np.testing.assert_allclose(outputs.values, np.tile(expected, (500, 1)), atol=1e-6)


def test_out_of_range_error_names_node_and_time(library):
    circuit = PORTS + create_instance("amplifier", "a", ("in", "vref", "out"), 2e-8)
    circuit += build_converter("c", "out", 1e-8)
    with pytest.raises(InputError, match=r"node out reaches .* at 2\d\d us"):
        BehaviouralTestbench(circuit, library).run_transient(Signal(TIME, 0.2 * SINE))


def test_operating_point_rejects_node_without_dc_path(library):
    circuit = PORTS + build_capacitor(1e-12, "out", "in")
    with pytest.raises(SimulatorError, match="no DC path"):
        BehaviouralTestbench(circuit, library).solve_operating_point()


def test_kernel_is_not_recompiled_for_new_circuit(separator_testbench, library):
    separator_testbench.load_kernel()
    for elements, inputs in LARGE_SIGNAL_CASES.values():
        circuit = PORTS + elements + build_converter("leak", "out", 1e-9)
        BehaviouralTestbench(circuit, library).run_transient(Signal(TIME, inputs))
    assert len(kernel.integrate_steps.signatures) == 1


def test_ac_voltages_and_currents_match_macromodel(separator_design):
    testbenches, sweep = separator_design[0].testbenches, LogSweep(10, 1e7, 5)
    behavioural, macromodel = (
        testbenches.get_testbench(level).run_ac(sweep, ["e2"]) for level in LEVELS[:2]
    )
    np.testing.assert_allclose(behavioural.voltages, macromodel.voltages, rtol=1e-4)
    np.testing.assert_allclose(behavioural.currents, macromodel.currents, rtol=1e-4)
