"""Executes one ngspice process.

This module imports nothing from the package, so that it can be sent to a cluster's workers.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

# ngspice's console output, its exit status and its raw file. A plain tuple, as a cluster's
# scheduler and workers cannot import a class.
CompletedRun = tuple[str, int, bytes]

# Seconds between checks for cancellation.
_POLL_INTERVAL = 0.25


def find_executable() -> str:
    """Return the ngspice that ANALOGBSS_NGSPICE names, else that on PATH or in this environment."""
    configured_path = os.environ.get("ANALOGBSS_NGSPICE")
    environment_path = str(Path(sys.prefix, "ngspice", "bin", "ngspice"))
    for candidate in [configured_path] if configured_path else ["ngspice", environment_path]:
        if executable := shutil.which(candidate):
            return str(Path(executable).absolute())
    location = f"at ANALOGBSS_NGSPICE={configured_path}" if configured_path else "on PATH"
    raise ChildProcessError(
        f"ngspice was not found {location}. Install version 39 or newer with `apt install "
        "ngspice`, `brew install ngspice` or `conda install -c conda-forge ngspice`"
    )


def build_environment() -> dict[str, str]:
    """Return the environment variables that give ngspice one thread and a binary raw file."""
    variables = {name: value for name, value in os.environ.items() if name != "SPICE_ASCIIRAWFILE"}
    return variables | {"OMP_THREAD_LIMIT": "1"}


def execute_ngspice(
    files: Mapping[str, str], timeout: float, is_cancelled: Callable[[], bool] = bool
) -> CompletedRun:
    """Run deck.cir in a temporary directory that holds `files`. ngspice never outlives the call.

    Raises TimeoutError after `timeout` seconds, or once `is_cancelled` returns True.
    """
    command = [find_executable(), "-b", "-n", "-r", "out.raw", "deck.cir"]
    deadline = time.monotonic() + timeout
    with tempfile.TemporaryDirectory(prefix="analogbss-") as directory:
        for name, text in files.items():
            Path(directory, name).write_text(text, encoding="utf-8")
        with subprocess.Popen(
            command,
            cwd=directory,
            env=build_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            try:
                while (remaining_time := deadline - time.monotonic()) > 0 and not is_cancelled():
                    with suppress(subprocess.TimeoutExpired):
                        output, _ = process.communicate(timeout=min(remaining_time, _POLL_INTERVAL))
                        raw_file = Path(directory, "out.raw")
                        raw_data = raw_file.read_bytes() if raw_file.exists() else b""
                        return output, process.returncode, raw_data
            finally:
                process.kill()
    raise TimeoutError(f"ngspice was stopped after timeout={timeout:g} s without finishing")
