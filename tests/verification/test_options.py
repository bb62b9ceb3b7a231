"""Input that `verify` rejects."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import invoke_cli, read_directory


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--limit", "ofset=1mV"], "did you mean 'offset'"),
        (["--limit", "sdr=30"], "unknown key 'sdr'"),
        (["--limit", "offset=1mA"], "offset is in V"),
        (["--limit", "thd=2"], "write 2% or 0.02"),
        (["--limit", "area=3"], "with its unit"),
        (["--limit", "offset"], "--limit takes NAME=VALUE"),
        (["--yield", "120%"], "from 1% to 100%"),
        (["--trim", "1"], "2 to 16 bits"),
        (["--samples", "1e9"], "from 1 to 200000"),
        (["--seed", "-1"], "seed must be a whole number"),
        (["--corner", "ff"], "choose from typical"),
        (["--supply", "50"], "within half"),
        (["--workers", "0"], "workers must be from 1"),
        (["--level", "macromodel"], "behavioural or transistor"),
    ],
)
def test_verify_rejects_invalid_option(lowpass_directory, options, expected_message):
    files_before = read_directory(lowpass_directory)
    result = invoke_cli("verify", lowpass_directory, *options, status=2)
    assert expected_message in " ".join(result.output.split())
    assert read_directory(lowpass_directory) == files_before


def test_verify_rejects_edited_netlist(lowpass_directory, tmp_path):
    circuit_file = Path(shutil.copytree(lowpass_directory, tmp_path / "edited"), "circuit.cir")
    circuit_file.write_text(circuit_file.read_text().replace("\nXs1_a0 ", "\n*Xs1_a0 "))
    assert "Xs1_a0 was removed" in invoke_cli("verify", circuit_file.parent, status=2).output
