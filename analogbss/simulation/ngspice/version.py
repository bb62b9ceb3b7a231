"""The version of the installed ngspice."""

import re
import subprocess
from functools import cache
from pathlib import Path

from analogbss.simulation.ngspice import subprocess_runner

_TIMEOUT_SECONDS = 10


def get_ngspice_version() -> str | None:
    """Return a version such as "39" or "44.2", or None if ngspice is missing or reports none."""
    try:
        executable = subprocess_runner.find_executable()
        return _query_version(executable, Path(executable).stat().st_mtime_ns)
    except OSError, subprocess.TimeoutExpired:
        return None


@cache
def _query_version(executable: str, modification_time: int) -> str | None:
    """`modification_time` is only a cache key, so that a replaced executable is queried again."""
    output = subprocess.run(
        [executable, "--version"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_TIMEOUT_SECONDS,
        check=False,
    ).stdout
    return match[1] if (match := re.search(r"ngspice-(\d[\w.+]*)", output, re.ASCII)) else None
