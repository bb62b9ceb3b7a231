"""The behavioural noise analysis, against theory and ngspice's `.noise` at transistor level."""

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.circuit import VREF, Capacitor, Circuit
from analogbss.circuit.composites import build_converter, create_instance
from analogbss.simulation.behavioural import BehaviouralTestbench
from tests.helpers import DATA_DIRECTORY
from tests.reference.verification_testbench import ReferenceVerificationTestbench

ELLIPTIC = {"family": "elliptic", "order": 3, "freq": 1000, "ripple": 0.5, "stop": 40}
FILTERS = {
    "mead lowpass": {"topology": "mead", "order": 4, "freq": 1000},
    "cascade bandpass": {"topology": "cascade", "type": "bandpass", "f0": 1000, "q": 8},
    "cascade notch": {"topology": "cascade", "type": "notch", "f0": 60, "q": 4},
    "canonical elliptic": {"topology": "canonical", **ELLIPTIC},
}
WIDE_BAND = (1e-2, 1e7)


def build_follower(bias, capacitance):
    ports = Circuit(inputs=("in",), outputs=("out",))
    load = Circuit(capacitors=(Capacitor("load", "out", capacitance),))
    return ports + build_converter("follower", "out", bias, "in") + load


def build_resonator(q, bias=1e-8, capacitance=1e-9):
    """Return a gyrator between two capacitors, damped by an amplifier at `bias` / `q`."""
    capacitors = (Capacitor("c1", "out", capacitance), Capacitor("c2", "state", capacitance))
    return (
        Circuit(inputs=("in",), outputs=("out",), capacitors=capacitors)
        + create_instance("amplifier", "forward", ("out", VREF, "state"), bias)
        + create_instance("amplifier", "feedback", ("in", "state", "out"), bias)
        + build_converter("damping", "out", bias / q)
    )


def assert_noise_matches_transistors(design, directory):
    results = design.testbenches.behavioural.compute_noise(design.noise_band)
    expected = ReferenceVerificationTestbench(directory).measure_noise(design.noise_band)
    assert len(results) == len(design.circuit.outputs)
    assert max(result.rms for result in results) == pytest.approx(expected, rel=0.05)
    for result in results:
        total = sum(contribution.total for contribution in result.contributions.values())
        assert total == pytest.approx(result.rms**2, rel=1e-9)


@pytest.mark.parametrize("name", FILTERS)
def test_filter_noise_matches_transistors(name, library, tmp_path):
    assert_noise_matches_transistors(analogbss.size(None, tmp_path, **FILTERS[name]), tmp_path)


def test_filter_with_flicker_noise_matches_transistors(pdk, tmp_path):
    design = analogbss.size(None, tmp_path, process=pdk, **ELLIPTIC)
    assert_noise_matches_transistors(design, tmp_path)
    # Flicker noise dominates this band.
    band = (0.01, 1.0)
    (noise,) = design.testbenches.behavioural.compute_noise(band)
    flicker = sum(contribution.flicker for contribution in noise.contributions.values())
    assert flicker > 0.8 * noise.rms**2
    expected = ReferenceVerificationTestbench(tmp_path).measure_noise(band)
    assert noise.rms == pytest.approx(expected, rel=0.01)


def test_separator_noise_matches_transistors(separator_design):
    assert_noise_matches_transistors(*separator_design)


def test_follower_noise_matches_equivalent_noise_bandwidth(library):
    bias, capacitance, model = 1e-8, 1e-9, library.models["amplifier"]
    testbench = BehaviouralTestbench(build_follower(bias, capacitance), library)
    (noise,) = testbench.compute_noise(WIDE_BAND)
    current_density = model.at(bias)["thermal_noise"] * bias
    gm = model.get_transconductance(bias)
    assert noise.density[0] == pytest.approx(current_density**0.5 / gm, rel=0.005)
    assert noise.rms == pytest.approx((current_density / (4 * gm * capacitance)) ** 0.5, rel=0.005)
    assert noise.frequencies[[0, -1]].tolist() == list(WIDE_BAND)


@pytest.mark.parametrize("factor", [2, 4])
def test_impedance_scaling_divides_thermal_noise_power(factor, library):
    def compute_thermal_power(scale):
        circuit = build_resonator(2, scale * 1e-8, scale * 1e-9)
        (noise,) = BehaviouralTestbench(circuit, library).compute_noise(WIDE_BAND)
        return sum(contribution.thermal for contribution in noise.contributions.values())

    assert compute_thermal_power(1) / compute_thermal_power(factor) == pytest.approx(
        factor, rel=0.03
    )


@pytest.mark.parametrize("q", [1, 10, 100])
def test_default_grid_resolves_resonance(q, library):
    testbench = BehaviouralTestbench(build_resonator(q, bias=5e-8), library)
    (noise,) = testbench.compute_noise((10, 1e3))
    frequencies = np.geomspace(10, 1e3, 20_000)
    _, transimpedances = testbench.compute_transfers(frequencies, "out")
    for instance in testbench.circuit.instances:
        bias = testbench.circuit.biases[instance.bias]
        density = library.models["amplifier"].at(bias)["thermal_noise"] * bias
        power = density * np.abs(transimpedances[instance.output]) ** 2
        expected = np.trapezoid(power, frequencies)
        assert noise.contributions[instance.name].thermal == pytest.approx(expected, rel=0.02)
    assert len(noise.frequencies) < 100


def test_instance_on_driven_node_adds_no_noise(library):
    circuit = build_follower(1e-8, 1e-9) + build_converter("shunt", "in", 1e-8)
    (noise,) = BehaviouralTestbench(circuit, library).compute_noise(WIDE_BAND)
    assert noise.contributions["shunt"].total == 0


@pytest.mark.parametrize("name", ["format-1", "format-1-filter"])
def test_stored_model_without_noise_is_rejected(name):
    design = analogbss.load_design(DATA_DIRECTORY / name)
    with pytest.raises(InputError, match=r"no noise parameters.*Size the design again"):
        design.testbenches.behavioural.compute_noise(design.noise_band)


def test_circuit_that_learns_is_rejected():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    with pytest.raises(InputError, match="storage nodes"):
        design.testbenches.behavioural.compute_noise(design.noise_band)


@pytest.mark.parametrize("band", [(0, 10), (10, 10), (100, 10), (1, np.inf), (np.nan, 10)])
def test_invalid_band_is_rejected(band, library):
    with pytest.raises(InputError, match="band="):
        BehaviouralTestbench(build_follower(1e-8, 1e-9), library).compute_noise(band)


def test_invalid_points_per_decade_is_rejected(library):
    with pytest.raises(InputError, match="points_per_decade=0"):
        BehaviouralTestbench(build_follower(1e-8, 1e-9), library).compute_noise(WIDE_BAND, 0)
