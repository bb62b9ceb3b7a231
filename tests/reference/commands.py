"""Runs the command line in a subprocess, and extracts the examples in the docs."""

import re
import subprocess
import sys

from tests.helpers import ROOT


def run_command(*arguments, **options):
    """Run the command line in a subprocess. `options` are passed to `subprocess.run`."""
    command = [sys.executable, "-m", "analogbss", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, **{"check": True, **options})


def read_examples(page, language):
    """Return the code blocks in `language` from docs/`page`.md."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
