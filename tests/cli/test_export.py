import numpy as np
import pytest

import analogbss
from tests.helpers import invoke_cli
from tests.reference import testbench
from tests.reference.tutorial_inputs import measure_bank_peaks


@pytest.mark.parametrize("level", ["transistor", "macromodel"])
@pytest.mark.parametrize("analysis", ["op", "dc", "ac", "tran"])
@pytest.mark.parametrize("cell_name", [None, "pmirror", "Second-Order-Section"])
def test_netlist_runs_in_standalone_ngspice(design_directory, cell_name, level, analysis):
    options = ["--level", level, "--analysis", analysis]
    deck = invoke_cli("netlist", cell_name or design_directory, *options).stdout
    vectors = testbench.run_ngspice(deck)
    output = vectors["v(out)" if cell_name else "v(y1)"]
    if analysis == "ac":
        assert np.abs(vectors["i(vin_out)"] if cell_name == "pmirror" else output).max() > 1e-8
    else:
        assert np.abs(output - 2.5).max() < 0.1


def test_bundled_designs_are_independent_in_one_testbench(design_directory, tmp_path):
    directories, bundle_file = [tmp_path / "Band; 1", tmp_path / "2k"], tmp_path / "bank.cir"
    for directory, frequency in zip(directories, (500, 2000), strict=True):
        analogbss.size(None, directory, type="bandpass", f0=frequency, q=3)
    invoke_cli("bundle", *directories, design_directory, "-o", bundle_file)
    netlist = bundle_file.read_text()
    peaks = measure_bank_peaks(netlist, ["band_1", "design_2k"], 5, (100, 1e4))
    assert peaks == pytest.approx([500, 2000], rel=0.01)
    assert ".subckt my_design_s_copy e1 e2 y1 y2 vdd vref" in netlist


def test_bundle_rejects_duplicate_names(design_directory, tmp_path):
    arguments = [design_directory, design_directory, "-o", tmp_path / "bank.cir"]
    assert "both be named" in invoke_cli("bundle", *arguments, status=2).output


def test_bundle_rejects_design_file_as_output(design_directory):
    arguments = [design_directory, "-o", design_directory / "circuit.cir"]
    assert "part of a design" in invoke_cli("bundle", *arguments, status=2).output
