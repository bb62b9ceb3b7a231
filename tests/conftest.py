"""Fixtures that tests of several packages share."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import settings

import analogbss
from analogbss.characterization.process_loader import load_process
from analogbss.circuit import get_default_cells
from analogbss.network.mixing import create_random_network
from analogbss.simulation.ngspice.runner import find_ngspice
from tests.helpers import ROOT
from tests.reference import recordings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark the tests that match a pattern in long_tests.txt."""
    config.addinivalue_line("markers", "long: runs in `make test-long`, and not in `make test`")
    patterns = (ROOT / "tests" / "long_tests.txt").read_text().splitlines()
    for item in items:
        if any(fnmatchcase(item.nodeid, f"*{pattern}*") for pattern in patterns):
            item.add_marker("long")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    # The base directories of parallel workers have one parent, where they share the cell cache.
    base_directory = tmp_path_factory.getbasetemp()
    root = base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory
    os.environ["ANALOGBSS_CACHE"] = str(root / "cache")
    os.environ["XDG_DATA_HOME"] = str(root / "data")


@pytest.fixture(scope="session")
def process():
    return load_process()


@pytest.fixture(scope="session", params=["gf180mcu", "sky130"])
def pdk(request):
    """The name of an open PDK. If PDK_ROOT is set, a missing PDK fails instead of skipping."""
    try:
        return load_process(request.param).name
    except analogbss.InputError as error:
        if os.environ.get("PDK_ROOT") or "is not installed" not in str(error):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def speech():
    try:
        recordings.load_speech_streams()
    except FileNotFoundError as error:
        pytest.skip(str(error))
    return "speech"


@pytest.fixture(scope="session")
def library(private_cache):
    return analogbss.characterize(get_default_cells())


@pytest.fixture(scope="session")
def thesis_file():
    return ROOT / "netlists" / "thesis-network.toml"


@pytest.fixture(scope="session")
def separator_design(private_cache, tmp_path_factory):
    """A 2x2 second-order design and its directory, which tests must not modify."""
    directory = tmp_path_factory.mktemp("separator")
    return analogbss.map(create_random_network(1), directory), directory


@pytest.fixture
def design_directory(separator_design, tmp_path):
    """A modifiable copy of that directory, with a space and a quote in its name."""
    return Path(shutil.copytree(separator_design[1], tmp_path / "my design's copy"))


@pytest.fixture
def fake_ngspice(tmp_path, monkeypatch):
    """A function that replaces ngspice with a shell script, in which $REAL is the real program."""
    real_executable = find_ngspice()

    def install_script(script):
        path = tmp_path / "fake-ngspice"
        path.write_text(f"#!/bin/sh\nREAL='{real_executable}'\n{script}\n")
        path.chmod(0o755)
        monkeypatch.setenv("ANALOGBSS_NGSPICE", str(path))

    return install_script
