"""The `simulate` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    DesignArgument,
    InputFileOption,
    InterpolationOption,
    JsonOption,
    LevelOption,
    TransistorsOption,
)
lazy from analogbss.report.tables import build_signal_table


def run_simulate(
    design_directory: DesignArgument,
    input_file: InputFileOption,
    output_file: Annotated[
        Path, Option("--output", "-o", help="CSV, WAV or FLAC file to write the outputs to.")
    ],
    level: LevelOption = None,
    transistors: TransistorsOption = None,
    interpolation: InterpolationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a design's response to input signals."""
    with manage_command():
        result = analogbss.simulate(
            design_directory,
            input_file,
            output_file,
            level=level,
            transistors=transistors or (),
            interpolation=interpolation,
            keep=False,
        )
    summary = result.summary()
    tables = [build_signal_table(summary)]
    print_result(as_json, {"output": str(output_file), **summary}, tables, output_file)
