"""Helpers that tests of several packages share."""

from dataclasses import replace
from pathlib import Path

from typer.testing import CliRunner

from analogbss.cli.app import app
from analogbss.netlisting.edit_detection import compute_checksums

ROOT = Path(__file__).parent.parent
DATA_DIRECTORY = ROOT / "tests" / "data"


def invoke_cli(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def substitute_netlist(design, netlist):
    """Return `design` as if it had been sized to `netlist`, so that no edit is detected."""
    return replace(design, netlist=netlist, checksums=compute_checksums(netlist, design.circuit))


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}
