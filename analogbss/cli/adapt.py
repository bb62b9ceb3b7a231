"""The `adapt` and `cosimulate` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    InputFileOption,
    InterpolationOption,
    JsonOption,
    LevelOption,
    OutputDirectoryOption,
    SettingsOption,
    TransistorsOption,
    parse_settings,
)
lazy from analogbss.adaptive.tables import build_weights_table

# `--set` must not override the parameters of `analogbss.cosimulate`.
_RESERVED_NAMES = {"design", "input", "output", "law", "level", "method", "interpolation"}


def run_adapt(
    design_directory: Annotated[
        Path, Argument(metavar="DIR", help="Design directory, as written by map --adaptive.")
    ],
    input_file: InputFileOption,
    output_directory: OutputDirectoryOption,
    level: LevelOption = None,
    transistors: TransistorsOption = None,
    switch_time: Annotated[
        str,
        Option(
            "--handover",
            metavar="TIME",
            help="Simulate up to this time on the behavioural model, then continue from its "
            "state at the chosen level.",
        ),
    ] = "0",
    interpolation: InterpolationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate an adaptive design, and save its outputs, its weights and the learned network."""
    with manage_command():
        result = analogbss.adapt(
            design_directory,
            input_file,
            output_directory,
            level=level,
            transistors=transistors or (),
            handover=switch_time,
            interpolation=interpolation,
        )
    print_result(as_json, result.summary(), [build_weights_table(result)], output_directory)


def run_cosimulate(
    design_directory: Annotated[
        Path, Argument(metavar="DIR", help="Design directory of a separator.")
    ],
    input_file: InputFileOption,
    output_directory: OutputDirectoryOption,
    method: Annotated[
        str,
        Option(help="Learning method: one of those of learn that update sample by sample."),
    ] = "online",
    setting_assignments: SettingsOption = None,
    level: Annotated[
        str, Option(help="Simulation level of the signal path: transistor or macromodel.")
    ] = "transistor",
    interpolation: InterpolationOption = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate a separator's signal path in ngspice while a Python method updates its weights."""
    with manage_command():
        result = analogbss.cosimulate(
            design_directory,
            input_file,
            output_directory,
            law=method,
            level=level,
            interpolation=interpolation,
            **parse_settings(setting_assignments, _RESERVED_NAMES),
        )
    print_result(as_json, result.summary(), [build_weights_table(result)], output_directory)
