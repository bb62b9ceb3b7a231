"""Error of each cell's model against its transistors, at biases and voltages not fitted on."""

import analogbss
from analogbss.characterization.experiments import get_cell_titles
from analogbss.circuit import get_default_cells
from benchmarks.common import PROCESSES, print_header, print_row
from tests.reference.cell_errors import measure_worst_error


def run_benchmark():
    goals = {}
    print_header("Cell", *PROCESSES, "Thesis figures")
    for name in get_cell_titles():
        columns, figure_errors = [], []
        for process in PROCESSES:
            results = analogbss.compare(name, process=process).results
            errors = [max(result.errors["behavioural"] for result in results)]
            if name in get_default_cells():
                errors.append(measure_worst_error(name, seed=7, bias_count=12, process=process))
            columns.append(", ".join(f"{error:.2%}" for error in errors))
            figure_errors += [
                f"{result.experiment.figure}: {result.errors['behavioural']:.2%}"
                for result in results
                if result.experiment.figure
            ]
            goals[f"{name} on {process} within 2% of full scale"] = max(errors) <= 0.02
        print_row(f"`{name}`", *columns, ", ".join(figure_errors))
    return goals
