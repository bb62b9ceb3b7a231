"""The noise parameters of cell models, against theory, the model cards and single-cell runs."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import constants

import analogbss
from analogbss.characterization.characterize import characterize_cell
from analogbss.characterization.process_loader import load_process
from analogbss.circuit import VREF, Circuit, get_default_cells
from analogbss.circuit.cell_noise import get_current_noise, has_noise_model
from analogbss.circuit.composites import build_converter, create_instance
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.ngspice.noise_analysis import measure_noise
from analogbss.simulation.ngspice.testbench import SpiceTestbench

PORTS = Circuit(inputs=("in",), outputs=("out",))


def get_noise(library, cell, bias):
    circuit = build_converter("follower", "out", bias, cell=cell)
    return get_current_noise(circuit, circuit.instances[0], library)


def assert_density_matches_transistors(circuit, process, library, rel):
    band = (0.01, 10.0)
    netlist = render_transistor_netlist(circuit, process, library)
    (expected,) = measure_noise(
        SpiceTestbench(circuit, netlist, library, corrects_ac=False), band, 20
    )
    (noise,) = BehaviouralTestbench(circuit, library).compute_noise(band)
    expected_density = np.interp(noise.frequencies, expected.frequencies, expected.density)
    assert noise.density == pytest.approx(expected_density, rel=rel)


def test_amplifiers_and_multipliers_have_noise_parameters(library):
    for name, model in library.models.items():
        assert ("thermal_noise" in model.table) == has_noise_model(get_default_cells()[name])


def test_level_2_noise_is_that_of_four_transistors(library):
    # Each has a density of 8/3 kT gm. Those of the pair have the gm of the amplifier, and those of
    # the mirror carry half its supply current.
    bias, model = 1e-8, library.models["simple_amplifier"]
    load_gm = library.models["pmirror"].get_transconductance(model.at(bias)["supply"] * bias / 2)
    thermal_energy = constants.k * (library.temperature + constants.zero_Celsius)
    expected = 8 / 3 * thermal_energy * 2 * (model.get_transconductance(bias) + load_gm)
    noise = get_noise(library, "simple_amplifier", bias)
    assert noise.thermal / expected == pytest.approx(1, rel=0.1)
    assert not noise.flicker


def test_flicker_exponents_are_those_of_model_card(pdk):
    library = analogbss.characterize("linear_amplifier", process=pdk)
    exponents = re.findall(r"(?i)\bef *= *([\d.]+)", load_process(pdk).model_text)
    flicker = get_noise(library, "linear_amplifier", 1e-8).flicker
    assert len(flicker) == 2
    assert set(flicker) <= set(map(float, exponents))


def test_density_between_biases_matches_transistors(pdk):
    library = analogbss.characterize("linear_amplifier", process=pdk)
    currents = library.models["linear_amplifier"].currents
    for index in (3, -2):
        bias = float(np.sqrt(currents[index] * currents[index + 1]))
        circuit = PORTS + build_converter("follower", "out", bias, "in", "linear_amplifier")
        assert_density_matches_transistors(circuit, load_process(pdk), library, rel=0.01)


@pytest.mark.parametrize("weight_fraction", [0.0, -0.3, 0.9])
def test_multiplier_noise_follows_weight(weight_fraction, library, process):
    weight = weight_fraction * library.models["multiplier"].reach["wp"][1]
    circuit = (
        replace(PORTS, voltages={"weight": weight})
        + create_instance("multiplier", "product", ("in", VREF, "weight", VREF, "out"), 1e-8)
        + build_converter("load", "out", 1e-8)
    )
    assert_density_matches_transistors(circuit, process, library, rel=0.03)


def test_failed_noise_analysis_leaves_other_parameters_unchanged(library, process, fake_ngspice):
    fake_ngspice('grep -q "^.noise" deck.cir && exit 1\nexec "$REAL" "$@"')
    cells, expected = get_default_cells(), library.models["simple_amplifier"]
    model = characterize_cell(cells["simple_amplifier"], process, cells)
    table = {name: column for name, column in expected.table.items() if "noise" not in name}
    assert model == replace(expected, table=table)
