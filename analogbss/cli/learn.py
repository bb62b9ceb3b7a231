"""The `learn` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import JsonOption, OutputDirectoryOption, SettingsOption, parse_settings
from analogbss.common import defaults
from analogbss.learning import METHODS
lazy from analogbss.report.learning_tables import build_result_tables

# `--set` must not override these parameters of `analogbss.learn`.
_RESERVED_NAMES = {"recording", "output", "method", "reference"}


def run_learn(
    recording: Annotated[
        list[Path],
        Argument(help="Mixtures: one text table or audio file, or one file for each channel."),
    ],
    output_directory: OutputDirectoryOption,
    method: Annotated[
        str, Option(help=f"Learning method: {', '.join(METHODS)}.")
    ] = defaults.METHOD,
    order: Annotated[
        int | None, Option(help="Filter order of each coupling path, from 0 to 4; by default 2.")
    ] = None,
    reference: Annotated[
        list[Path] | None,
        Option(
            metavar="SOURCES",
            help="File of the true sources, used only to compute SIR and SDR. Repeat the option "
            "to give one file for each source.",
        ),
    ] = None,
    setting_assignments: SettingsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a network from a recording of mixed sources, and separate them."""
    with manage_command():
        options: dict[str, Any] = {"order": order, "method": method, "reference": reference}
        options |= parse_settings(setting_assignments, _RESERVED_NAMES)
        result = analogbss.learn(recording, output_directory, **options)
    tables = build_result_tables(result)
    print_result(as_json, result.summary(), tables, output_directory / "report.html")
