"""Terminal output of a command: progress, result tables, errors and the exit status."""

import logging
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
lazy import json

import typer
lazy from rich.box import SIMPLE_HEAD
lazy from rich.console import Console
lazy from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
lazy from rich.table import Table as RichTable

from analogbss.cli.signal_handling import cancel_on_signals
from analogbss.common import progress
from analogbss.errors import AnalogBSSError
lazy from analogbss.report.tables import Table

_REDIRECTED_OUTPUT_WIDTH = 120  # Columns, when stdout is not a terminal.


@contextmanager
def manage_command() -> Iterator[None]:
    """Run a command's work with progress display, signal handling and error reporting.

    Warnings are printed as one line each. An `AnalogBSSError` or `OSError` is printed without a
    traceback, and ends the command with the error's exit status.
    """
    try:
        with ExitStack() as stack:
            stack.enter_context(cancel_on_signals())
            stack.enter_context(warnings.catch_warnings())
            warnings.showwarning = _print_warning
            if sys.stderr.isatty():
                stack.enter_context(_show_progress())
            yield
    except AnalogBSSError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(error.exit_status) from None
    except OSError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(AnalogBSSError.exit_status) from None


def print_result(
    as_json: bool, summary: Mapping[str, Any], tables: Sequence[Table], output_path: object = None
) -> None:
    """Print `summary` if `as_json`, and otherwise `tables` and the `output_path` that was written.

    Each violation in `summary["misses"]` goes to stderr, and any violation exits with status 1.
    """
    if as_json:
        typer.echo(json.dumps(summary, indent=1))
    else:
        for table in tables:
            _print_table(table)
        if output_path:
            typer.echo(f"Wrote {output_path}")
    violation_messages = summary.get("misses", ())
    for message in violation_messages:
        typer.echo(f"missed: {message}", err=True)
    if violation_messages:
        raise typer.Exit(1)


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    typer.echo(f"warning: {message}", err=True)


def _print_table(table: Table) -> None:
    rich_table = RichTable(*table.header, box=SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in table.rows:
        rich_table.add_row(*row)
    width = None if sys.stdout.isatty() else _REDIRECTED_OUTPUT_WIDTH
    console = Console(markup=False, highlight=False, width=width)
    console.print(table.title, style="bold")
    console.print(rich_table, "")


class ProgressHandler(logging.Handler):
    """Logging handler that shows each message as the description of a Rich progress task."""

    def __init__(self, display: Progress, task_id: TaskID) -> None:
        super().__init__()
        self._display = display
        self._task_id = task_id

    def emit(self, record: logging.LogRecord) -> None:
        self._display.update(self._task_id, description=record.getMessage())


@contextmanager
def _show_progress() -> Iterator[None]:
    """Show a spinner, the latest progress message and the elapsed time on stderr."""
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        handler = ProgressHandler(display, display.add_task("Starting"))
        progress.logger.setLevel(logging.INFO)
        progress.logger.addHandler(handler)
        try:
            yield
        finally:
            progress.logger.removeHandler(handler)
