"""Mixed-level simulation, error attribution, and a design inside a PySpice testbench."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import analogbss
from analogbss.common.atomic_io import write_files
from analogbss.signals.generators import generate_fm_tones
from analogbss.signals.metrics import compute_model_error
from tests.helpers import ROOT, invoke_cli, substitute_netlist
from tests.reference import testbench

SIGNAL = generate_fm_tones(2, (300, 3000), 0.005, 48e3).with_gain(0.02)


def test_mixed_level_lies_between_transistor_and_macromodel(separator_design):
    design = separator_design[0]
    transistor_output, macromodel_output = (
        analogbss.simulate(design, SIGNAL, level=level) for level in ("transistor", "macromodel")
    )
    assert (
        compute_model_error(
            analogbss.simulate(design, SIGNAL, transistors="*"), transistor_output
        ).max()
        < 1e-6
    )
    mixed_output = analogbss.simulate(design, SIGNAL, transistors=["Filters", "weigh1_1"])
    assert all(
        1e-5 < compute_model_error(mixed_output, output).max() < 0.01
        for output in (transistor_output, macromodel_output)
    )


def test_mixed_deck_keeps_only_named_instances_and_runs_standalone(design_directory):
    deck = invoke_cli(
        "netlist", design_directory, "--transistors", "weights,buffer1", "--analysis", "op"
    ).stdout
    top = deck.partition(".subckt separator")[2].partition(".ends")[0]
    expected_instances = {*(f"weigh{row}_{tap}" for row in (1, 2) for tap in (1, 2, 3)), "buffer1"}
    assert set(re.findall(r"(?m)^X(\w+)", top)) == expected_instances and "\nBbuffer2__" in top
    assert testbench.run_ngspice(deck)["v(y2)"] == pytest.approx(2.5, abs=0.005)


def test_error_attribution_finds_group_that_differs_from_model(separator_design, tmp_path):
    netlist = re.sub(
        r"(?m)^(Ib_h1_2_in \S+ \S+) (\S+)",
        lambda match: f"{match[1]} {0.7 * float(match[2])}",
        separator_design[0].netlist,
    )
    design = substitute_netlist(separator_design[0], netlist)
    write_files(tmp_path, design.serialize_files())
    output = invoke_cli("compare", tmp_path, "--blame", status=1).output
    assert all(text in output for text in ("worst first", "model's error", "SDR on these mixtures"))
    worst, *others = json.loads((tmp_path / "compare.json").read_text())["blame"]
    assert worst["group"] == "filters" and worst["cost"] > 15
    assert len(others) == 3 and max(entry["cost"] for entry in others) < 5


def test_cli_rejects_invalid_transistor_selection(design_directory):
    for command, message in [
        (
            ["netlist", design_directory, "--transistors", "filter"],
            "there are converters, buffers, filters",
        ),
        (
            ["netlist", design_directory, "--transistors", "weights", "--level", "transistor"],
            "macromodel",
        ),
        (["netlist", "amplifier", "--transistors", "dut"], "only a design"),
        (["compare", "amplifier", "--blame"], "groups of a separator"),
    ]:
        assert message in invoke_cli(*command, status=2).output
    file = design_directory / "circuit.cir"
    file.write_text(file.read_text().replace("Xbuffer1 ", "Xother "))
    assert (
        "Xbuffer1 was removed"
        in invoke_cli("netlist", design_directory, "--transistors", "h*", status=2).output
    )


def test_pyspice_example_matches_simulate(design_directory, separator_design):
    # ngspice's shared library is reliable for only one run in each process.
    command = [sys.executable, ROOT / "examples" / "pyspice_bench.py", design_directory]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    time = np.arange(1000) * 1e-5
    tone = analogbss.Signal(time, np.outer(0.025 * np.sin(2 * np.pi * 1e3 * time), [1, 0]))
    expected = np.ptp(analogbss.simulate(separator_design[0], tone).values[500:], axis=0) / 2
    amplitudes = [float(word) / 1e3 for word in re.findall(r"(\S+) mV", output)]
    assert amplitudes == pytest.approx(expected, rel=0.01)
