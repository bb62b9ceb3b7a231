"""Fixtures of the adaptive separator tests."""

import pytest

import analogbss
from analogbss.network.mixing import create_random_network
from analogbss.network.network_file import format_network
from tests.helpers import invoke_cli
from tests.reference.adaptive_runs import generate_tone_mixtures


@pytest.fixture(scope="session")
def mixing_system():
    return create_random_network(12)


@pytest.fixture(scope="session")
def adaptive_directory(private_cache, tmp_path_factory, mixing_system):
    """The directory of a design for the poles of `mixing_system`, which tests must not modify."""
    directory = tmp_path_factory.mktemp("adaptive")
    (directory / "poles.toml").write_text(format_network(mixing_system.with_zero_weights()))
    output = invoke_cli("map", directory / "poles.toml", "-o", directory, "--adaptive").output
    assert "Droop" in output and "Power" in output and "Capacitance" in output
    return directory


@pytest.fixture(scope="session")
def adaptive_design(adaptive_directory):
    return analogbss.load_design(adaptive_directory)


@pytest.fixture(scope="session")
def tone_mixtures(mixing_system, adaptive_design):
    """One second of sources and of their mixtures, at the reference testbench's sample rate."""
    return generate_tone_mixtures(mixing_system, adaptive_design, 1, 5)
