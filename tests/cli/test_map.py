import json
import re

import pytest

from tests.helpers import invoke_cli, read_directory

STATIC_NETWORK = "format = 1\nchannels = 2\n[[path]]\nto = 1\nfrom = 2\na = []\nc = []\nd = 0.5\n"
# Truncates only the last and longest transient. ngspice still exits with status 0.
TRUNCATING_NGSPICE = (
    "grep -q Vclock deck.cir && sed -i.old -E 's/^(.tran [^ ]+) [^ ]+/\\1 1e-3/' deck.cir\n"
    'exec "$REAL" "$@"'
)


@pytest.fixture
def network_file(tmp_path):
    file = tmp_path / "static.toml"
    file.write_text(STATIC_NETWORK)
    return file


def test_map_exits_1_and_reports_size_of_violation(network_file, tmp_path):
    result = invoke_cli("map", network_file, "-o", tmp_path / "out", "--target", "90dB", status=1)
    assert re.search(r"missed: SIR is .* dB short of 90 dB", result.stderr)
    assert "Missed" in (tmp_path / "out" / "report.html").read_text()


def test_map_replaces_stale_comparison(network_file, design_directory, input_file):
    invoke_cli("compare", design_directory, "--input", input_file)
    invoke_cli("map", network_file, "-o", design_directory)
    assert json.loads((design_directory / "compare.json").read_text())["samples"] == 2000


@pytest.mark.parametrize(
    ("network_text", "options", "expected_message"),
    [
        (STATIC_NETWORK.replace("to = 1", "to = "), [], "line 4"),
        (STATIC_NETWORK.replace("a = []\nc = []", "a = [-1]\nc = [1]"), [], "unstable"),
        (STATIC_NETWORK, ["--amplitude", "25mA"], "is in V"),
        (STATIC_NETWORK, ["--time-scale", "1,5k"], "comma"),
        (STATIC_NETWORK, ["--band", "2k", "1k"], "must end above"),
    ],
)
def test_invalid_input_exits_2_and_preserves_design(
    network_file, design_directory, network_text, options, expected_message
):
    files_before = read_directory(design_directory)
    network_file.write_text(network_text)
    result = invoke_cli("map", network_file, "-o", design_directory, *options, status=2)
    assert expected_message in result.stderr
    assert read_directory(design_directory) == files_before


def test_missing_ngspice_exits_3_and_preserves_design(network_file, design_directory, monkeypatch):
    files_before = read_directory(design_directory)
    monkeypatch.setenv("ANALOGBSS_NGSPICE", "no-such-program")
    for command in (["demo", "-o"], ["map", network_file, "-o"], ["compare"]):
        assert "ngspice was not found" in invoke_cli(*command, design_directory, status=3).stderr
    assert read_directory(design_directory) == files_before


def test_aborted_transient_exits_3_and_preserves_design(
    network_file, design_directory, fake_ngspice
):
    files_before = read_directory(design_directory)
    fake_ngspice(TRUNCATING_NGSPICE)
    for command in (["map", network_file, "-o"], ["compare"]):
        assert "aborted its transient" in invoke_cli(*command, design_directory, status=3).stderr
    assert read_directory(design_directory) == files_before
