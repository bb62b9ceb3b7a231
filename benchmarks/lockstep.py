"""One learning rule, in Python co-simulation and as behavioural sources in ngspice."""

import tempfile

import analogbss
from analogbss.network.mixing import create_random_network
from benchmarks.common import print_header, print_row
from tests.reference.cosimulation_runs import compare_with_reference_deck

# The process, and the duration of the signal in seconds.
CASES = (("gharbi1996", 0.05), ("gharbi1996", 0.5), ("gf180mcu", 0.2))


def run_benchmark():
    goals = {}
    print_header(
        "Process",
        "Signal, s",
        "Outputs differ",
        "Weights differ",
        "Lock-step, s",
        "All in ngspice, s",
    )
    mixing_system = create_random_network(960)
    for process, duration in CASES:
        with tempfile.TemporaryDirectory() as directory:
            analogbss.map(mixing_system.with_zero_weights(), directory, process=process)
            result = compare_with_reference_deck(directory, mixing_system, duration)
        print_row(
            process,
            duration,
            f"{result.output_error:.2%}",
            f"{result.weight_error:.2%}",
            f"{result.cosimulation_time:.1f}",
            f"{result.reference_time:.1f}",
        )
        label = f"{process}, {duration} s"
        goals[f"{label}: within 1%"] = max(result.output_error, result.weight_error) <= 0.01
        goals[f"{label}: at most twice as long"] = (
            result.cosimulation_time <= 2 * result.reference_time
        )
    return goals
