"""The package as it is shipped: its wheel, its example decks and its compiled kernels."""

import json
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest

from scripts import build_netlists
from tests.helpers import ROOT
from tests.reference import testbench
from tests.reference.commands import run_command
from tests.reference.wheel import install_wheel

DEMO_FILES = [
    "circuit.cir",
    "compare.json",
    "design.json",
    "mixtures.wav",
    "network.toml",
    "recording.wav",
    "report.html",
]


def test_demo_runs_from_wheel_outside_checkout(tmp_path):
    options = {"cwd": tmp_path, "env": install_wheel(tmp_path)}
    script = "import analogbss.templates as t, analogbss.models as m; print(t.__file__, m.__file__)"
    paths = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, **options
    )
    assert paths.stdout.count(str(tmp_path / "site")) == 2
    result = json.loads(run_command("demo", "-o", "out", "--json", **options).stdout)
    assert max(result["sdr"]["before"]) < 15 and min(result["sdr"]["transistor"]) > 40
    assert max(result["model_error"]["behavioural"]) < 0.01
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == DEMO_FILES
    run_command("simulate", "out", "-i", "out/mixtures.wav", "-o", "y.wav", **options)


def test_wheel_lists_every_package():
    pyproject = (ROOT / "pyproject.toml").read_text()
    for path in (ROOT / "analogbss").rglob("__init__.py"):
        assert f'"{".".join(path.parent.relative_to(ROOT).parts)}",' in pyproject


def mask_numbers(deck):
    return re.sub(r"[-+]?\d[\d.]*(e[-+]?\d+)?", "#", deck)


def shorten_learning_transient(deck):
    return re.sub(r"(?m)^(\.tran \S+) 0\.20+6", r"\1 3e-3", deck)


def test_example_decks_are_current():
    # Fitted values differ slightly between machines, so they are compared through a simulation.
    decks = build_netlists.render_decks()
    assert set(decks) == {path.name for path in (ROOT / "netlists").glob("*.cir")}
    for name, rebuilt_deck in decks.items():
        stored_deck = (ROOT / "netlists" / name).read_text()
        assert mask_numbers(stored_deck) == mask_numbers(rebuilt_deck), "run `make netlists`"
        vector = re.search(r"^\.print \w+ (\S+)", stored_deck, re.MULTILINE)[1]
        expected = testbench.run_ngspice(shorten_learning_transient(stored_deck))
        actual = testbench.run_ngspice(shorten_learning_transient(rebuilt_deck))
        sweep_name = next(iter(expected))
        resampled = np.interp(expected[sweep_name].real, actual[sweep_name].real, actual[vector])
        tolerance = 0.02 * np.ptp(np.abs(expected[vector]))
        assert np.abs(resampled - expected[vector]).max() < tolerance, name


@pytest.mark.parametrize(
    ("package", "module_names"),
    [
        ("simulation/behavioural", ["simd", "packed_arrays", "kernel_math", "kernel_block"]),
        ("learning", ["rule_parameters", "kernel_math", "rule_updates"]),
    ],
)
def test_kernel_holds_checksum_of_inlined_modules(package, module_names):
    directory = ROOT / "analogbss" / package
    sources = "".join((directory / f"{name}.py").read_text() for name in module_names)
    assert f"{zlib.crc32(sources.encode()):08x}" in (directory / "kernel.py").read_text()


def test_cli_import_loads_no_numerical_library():
    script = "import sys, analogbss.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
