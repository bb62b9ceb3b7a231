import json

import numpy as np
import pytest

from tests.helpers import invoke_cli
from tests.reference import testbench


@pytest.fixture
def output_file(tmp_path):
    return tmp_path / "y.csv"


@pytest.fixture
def command(design_directory, input_file, output_file):
    return ["simulate", design_directory, "--input", input_file, "--output", output_file]


def read_csv(file):
    return np.loadtxt(file, delimiter=",", skiprows=1)


def test_simulate_output_agrees_across_levels(command, input_file, output_file):
    tables = []
    for level in ("transistor", "Macromodel", "behavioral"):
        assert json.loads(invoke_cli(*command, "--level", level, "--json").stdout)["samples"] == 240
        tables.append(read_csv(output_file))
        assert (tables[-1][:, 0] == read_csv(input_file)[:, 0]).all()
        assert testbench.compute_model_error(tables[-1][:, 1:], tables[0][:, 1:]).max() < 0.01


@pytest.mark.parametrize(
    ("input_text", "expected_message"),
    [
        ("t,a\n0,0\n1,0\n", "1 channel(s), but 2"),
        ("t,a,b\n0,0,0\n0.001,1,1\n", "Use a smaller input"),
    ],
)
def test_simulate_rejects_invalid_input(
    command, input_file, output_file, input_text, expected_message
):
    input_file.write_text(input_text)
    assert expected_message in invoke_cli(*command, status=2).stderr
    assert not output_file.exists()


def test_behavioural_level_needs_neither_ngspice_nor_cache(
    design_directory, input_file, monkeypatch, tmp_path
):
    monkeypatch.setenv("ANALOGBSS_NGSPICE", "no-such-program")
    monkeypatch.setenv("ANALOGBSS_CACHE", str(tmp_path / "empty"))
    result = invoke_cli("simulate", design_directory, "-i", input_file, "-o", tmp_path / "y.wav")
    assert "240" in result.stdout


def test_simulate_exits_3_on_latched_circuit(command, design_directory):
    circuit_file = design_directory / "circuit.cir"
    netlist = circuit_file.read_text().replace("Xconvert1 e1 sum1", "Xconvert1 sum1 e1")
    circuit_file.write_text(netlist.replace("v(sum1)=2.5", "v(sum1)=4.5"))
    result = invoke_cli(*command, "--level", "transistor", status=3)
    assert "latched operating point" in result.stderr
