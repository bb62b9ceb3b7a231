"""The `demo` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import JsonOption, OutputDirectoryOption, ProcessOption
from analogbss.common import defaults
lazy from analogbss.api.summaries import build_comparison_tables
lazy from analogbss.report.kind import build_rating_tables


def run_demo(
    output_directory: OutputDirectoryOption = Path("analogbss-demo"),
    process: ProcessOption = defaults.PROCESS,
    seed: Annotated[int, Option(min=0, help="Random seed of the training sources.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Mix two sources, learn a network, size a separator, and simulate it at every level."""
    with manage_command():
        result = analogbss.demo(output_directory, process=process, seed=seed)
    tables = [*build_rating_tables(result.design), *build_comparison_tables(result.comparison)]
    print_result(as_json, result.summary(), tables, output_directory / "report.html")
