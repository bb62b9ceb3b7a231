"""The `netlist` and `bundle` commands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    DesignOrCellArgument,
    JsonOption,
    ProcessOption,
    TransistorsOption,
    create_option,
)
from analogbss.common import defaults


def run_netlist(
    design_or_cell: DesignOrCellArgument,
    output_file: Annotated[
        Path | None,
        Option("--output", "-o", help="File to write the deck to; by default it is printed."),
    ] = None,
    level: Annotated[
        str | None,
        create_option("NAME", "Level of the netlist: transistor (the default) or macromodel."),
    ] = None,
    transistors: TransistorsOption = None,
    analysis: Annotated[
        str | None,
        create_option(
            "NAME",
            "Analysis that the deck runs: op, dc, ac (a filter's default) or tran (a separator's "
            "default).",
        ),
    ] = None,
    process: ProcessOption = defaults.PROCESS,
    as_json: JsonOption = False,
) -> None:
    """Write a complete deck that runs in standalone ngspice."""
    with manage_command():
        deck = analogbss.netlist(
            design_or_cell,
            output_file,
            level=level,
            analysis=analysis,
            process=process,
            transistors=transistors or (),
        )
    if not (output_file or as_json):
        typer.echo(deck, nl=False)
    summary = {"output": output_file and str(output_file), "deck": deck}
    print_result(as_json, summary, [], output_file)


def run_bundle(
    design_directories: Annotated[
        list[Path], Argument(metavar="DIR...", help="Directories of the designs to join.")
    ],
    output_file: Annotated[Path, Option("--output", "-o", help="File to write the netlist to.")],
    as_json: JsonOption = False,
) -> None:
    """Join designs in one netlist, each as a subcircuit named after its directory."""
    with manage_command():
        analogbss.bundle(design_directories, output_file)
    print_result(as_json, {"output": str(output_file)}, [], output_file)
