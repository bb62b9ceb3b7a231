"""The tables of fitted cell models and of a cell's experiments."""

from math import sqrt

from analogbss.circuit import CellModelLibrary, get_default_cells
from analogbss.common.units import format_quantity
from analogbss.report.tables import Table, format_span
lazy from analogbss.characterization.comparison import CellComparison


def build_experiment_table(comparison: CellComparison) -> Table:
    rows = [
        (
            result.experiment.title,
            result.experiment.figure or "-",
            *(f"{error:.2%}" for error in result.errors.values()),
        )
        for result in comparison.results
    ]
    header = ("Experiment", "Figure", "Behavioural", "Macromodel")
    return Table(f"{comparison.title}: worst error, relative to full scale", header, rows)


def build_cell_model_table(library: CellModelLibrary) -> Table:
    rows = []
    for name, model in library.models.items():
        min_current, max_current = model.valid_currents
        parameters = model.at(sqrt(min_current * max_current))
        max_input = model.get_common_reach(get_default_cells()[name].pins[0])
        delay = "-"
        if "lag" in parameters:
            delay = format_quantity(model.at(max_current)["lag"] / max_current, "s")
        rows.append(
            (
                name,
                format_span(model.valid_currents, "A"),
                "±" + format_quantity(max_input, "V"),
                format_quantity(parameters["range"], "V"),
                delay,
                f"{model.error:.2%}",
            )
        )
    header = ("Cell", "Valid bias", "Input", "Range", "Delay", "Error")
    return Table("Cell models: linear range at mid bias, minimum delay, worst error", header, rows)
