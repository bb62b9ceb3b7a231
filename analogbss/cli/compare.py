"""The `compare` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    DesignOrCellArgument,
    InterpolationOption,
    JsonOption,
    ProcessOption,
)
from analogbss.common import defaults
lazy from analogbss.api.output_files import get_comparison_page_name
lazy from analogbss.api.summaries import build_comparison_tables


def run_compare(
    design_or_cell: DesignOrCellArgument,
    output_directory: Annotated[
        Path | None,
        Option("--output", "-o", help="Directory to write the results to; by default DIR or CELL."),
    ] = None,
    input_file: Annotated[
        Path | None,
        Option("--input", "-i", help="File of input signals; by default swept tones are used."),
    ] = None,
    process: ProcessOption = defaults.PROCESS,
    attribute_errors: Annotated[
        bool,
        Option(
            "--blame",
            help="Rank a separator's instance groups by the loss of separation that each causes.",
        ),
    ] = False,
    switch_time: Annotated[
        str | None,
        Option(
            "--handover",
            metavar="TIME",
            help="For an adaptive design, the time at which ngspice continues from the "
            "behavioural model's state. A later time shortens the simulation.",
        ),
    ] = None,
    interpolation: InterpolationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a design or a cell at every level, and report how well the levels agree."""
    output_directory = output_directory or Path(design_or_cell)
    with manage_command():
        result = analogbss.compare(
            design_or_cell,
            output_directory,
            input=input_file,
            process=process,
            blame=attribute_errors,
            handover=switch_time,
            interpolation=interpolation,
        )
    report_file = output_directory / get_comparison_page_name(output_directory)
    print_result(as_json, result.summary(), build_comparison_tables(result), report_file)
