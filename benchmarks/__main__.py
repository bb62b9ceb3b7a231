"""python -m benchmarks [PART ...]: prints Markdown tables, and exits 1 if a goal is missed."""

import os
import platform
import re
import subprocess
import sys

from analogbss.simulation.ngspice.runner import find_ngspice
from benchmarks import (
    adaptive,
    audio,
    bank,
    cells,
    cold_start,
    commands,
    efficiency,
    filters,
    learning,
    learning_speed,
    lockstep,
    merit,
    separation,
    separator_power,
    speed,
    tutorials,
    verification,
)

BENCHMARKS = {
    "filters": filters,
    "efficiency": efficiency,
    "merit": merit,
    "bank": bank,
    "learning": learning,
    "learning-speed": learning_speed,
    "separation": separation,
    "separator-power": separator_power,
    "audio": audio,
    "adaptive": adaptive,
    "lockstep": lockstep,
    "verification": verification,
    "cells": cells,
    "speed": speed,
    "commands": commands,
    "cold-start": cold_start,
    "tutorials": tutorials,
}


def run_benchmarks(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"unknown part {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    banner = subprocess.run([find_ngspice(), "-v"], capture_output=True, text=True).stdout
    version = re.search(r"ngspice-\S+", banner)[0]
    machine = f"{platform.machine()}, {os.process_cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, {version}")
    unmet_goals = []
    for name in names or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        unmet_goals += [
            goal for goal, is_met in BENCHMARKS[name].run_benchmark().items() if not is_met
        ]
    for goal in unmet_goals:
        print(f"MISSED: {goal}")
    sys.exit(bool(unmet_goals))


run_benchmarks(sys.argv[1:])
