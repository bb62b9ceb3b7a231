"""Runs the tutorials of docs/tutorials.md as written, from a wheel and with empty caches."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import print_header, print_row
from tests.reference.bank_testbench import ReferenceBankTestbench
from tests.reference.commands import read_examples, run_command
from tests.reference.timing import time_call
from tests.reference.tutorial_inputs import write_tutorial_inputs
from tests.reference.wheel import install_wheel


def run_shell_example(example, **options):
    """Run each analogbss command in `example`, and return the highest exit status."""
    commands = (line.split()[1:] for line in example.splitlines())
    return max(run_command(*arguments, check=False, **options).returncode for arguments in commands)


def format_trimmed_yield(design_directory):
    summary = json.loads((design_directory / "verify.json").read_text())
    return f"Trimmed yield {summary['trimmed']['yield']['value']:.1%}"


def run_benchmark():
    ecg_example, bank_example, talkers_example = read_examples("tutorials", "sh")
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        options = {"cwd": directory, "env": install_wheel(directory)}
        write_tutorial_inputs(directory)
        timings = [
            time_call(partial(run_shell_example, ecg_example, **options)),
            time_call(partial(run_shell_example, bank_example, **options)),
            time_call(partial(run_shell_example, talkers_example, **options)),
        ]
        bank = ReferenceBankTestbench(directory / "bank", np.geomspace(100, 8000, 16), 4)
        bank_error = bank.measure_response_errors().max()
        results = {
            "ECG front end": format_trimmed_yield(directory / "ecg"),
            "Bank of 16 bands": f"Within {bank_error:.3f} dB, in one reference testbench",
            "Two talkers": format_trimmed_yield(directory / "separator"),
        }
    print_header("Tutorial", "Time", "Exit status", "Result")
    for (title, result), (seconds, status) in zip(results.items(), timings, strict=True):
        print_row(title, f"{seconds:.0f} s", status, result)
    has_failed = any(status for _, status in timings)
    return {"the three tutorials run as written": not has_failed and bank_error <= 0.1}
