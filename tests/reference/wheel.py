"""Builds and installs the wheel."""

import os
import shutil
import subprocess
import sys
from functools import partial

from tests.helpers import ROOT


def install_wheel(directory):
    """Install the wheel under `directory`; return an environment with empty caches."""
    source, site = directory / "source", directory / "site"
    for name in ("analogbss", "templates", "models"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run_process = partial(subprocess.run, check=True, capture_output=True, cwd=directory)
    run_process([sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", source])
    (wheel,) = directory.glob("*.whl")
    run_process([sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel])
    caches = ("ANALOGBSS_CACHE", "NUMBA_CACHE_DIR", "MPLCONFIGDIR")
    return os.environ | {"PYTHONPATH": str(site)} | {name: str(directory / name) for name in caches}
