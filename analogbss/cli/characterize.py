"""The `characterize` command."""

from typing import Annotated

from typer import Argument, Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import JsonOption, ProcessOption
from analogbss.common import defaults
lazy from analogbss.design.schema import StoredCellModels
lazy from analogbss.report.cell_tables import build_cell_model_table


def run_characterize(
    cells: Annotated[
        list[str] | None,
        Argument(
            help="Cells to characterise; by default all but the low-power ones, the limiter and "
            "the learning cells."
        ),
    ] = None,
    process: ProcessOption = defaults.PROCESS,
    refresh: Annotated[
        bool, Option("--refresh", help="Measure the cells again, even if their models are cached.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Fit the cell models of a process, and show their errors and valid ranges."""
    with manage_command():
        library = analogbss.characterize(cells or (), process=process, refresh=refresh)
    summary = StoredCellModels.from_domain(library).model_dump()
    print_result(as_json, summary, [build_cell_model_table(library)])
