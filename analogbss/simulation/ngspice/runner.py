"""Runs a deck in ngspice and validates its data, since a failed run may exit with status 0."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.common.progress import cancellation, defer_cancellation
from analogbss.errors import (
    ConvergenceError,
    InputError,
    SimulatorError,
    SimulatorUnavailableError,
)
from analogbss.netlisting.bin_pruning import expand_references
from analogbss.pdk.references import find_mosfet_levels
from analogbss.signals.rawfile import RawPlot, read_raw
from analogbss.simulation.ngspice import diagnostics, subprocess_runner
from analogbss.simulation.ngspice.subprocess_runner import CompletedRun

# The names of the plots in a raw file.
OPERATING_POINT = "operating point"
DC = "dc transfer characteristic"
AC = "ac analysis"
TRANSIENT = "transient analysis"

DEFAULT_TIMEOUT = 120.0  # Seconds.
# ngspice reports a division by zero as 1e32.
_OVERFLOW_THRESHOLD = 1e20
_CONVERGENCE_FAILURE = re.compile("timestep too small|singular matrix", re.IGNORECASE)

# Runs deck.cir among the files, given by name, with a timeout in seconds.
type DeckExecutor = Callable[[Mapping[str, str], float], CompletedRun]


@dataclass(frozen=True)
class ExpectedPlot:
    """The plot `name` that a run must produce, with `vectors` and a scale that reaches `end`."""

    name: str
    vectors: Sequence[str] = ()
    end: float | None = None


def find_ngspice() -> str:
    """Return the path of the ngspice executable, or raise SimulatorUnavailableError."""
    try:
        return subprocess_runner.find_executable()
    except ChildProcessError as error:
        raise SimulatorUnavailableError(str(error)) from None


def run_deck(
    deck: str,
    expected_plots: Sequence[ExpectedPlot],
    files: Mapping[str, str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[RawPlot]:
    """Run a deck in a temporary directory, and validate the result.

    Parameters
    ----------
    deck : str
        A complete deck. Its references to model files are expanded first.
    expected_plots : sequence of ExpectedPlot
        What the run must produce.
    files : mapping, optional
        The text of other files that the deck reads, by name.
    timeout : float
        In seconds.

    Returns
    -------
    list of RawPlot
        One for each of `expected_plots`.

    Raises
    ------
    SimulatorError
        If ngspice reports a fault, or its data are missing, truncated or not finite.
    """
    deck = expand_references(deck)
    completed_run = execute_deck(execute_cancellable, deck, files, timeout)
    return validate_run(completed_run, expected_plots, deck)


def execute_cancellable(files: Mapping[str, str], timeout: float) -> CompletedRun:
    """The `DeckExecutor` that runs ngspice locally, and stops it on Ctrl-C."""
    with defer_cancellation():
        return subprocess_runner.execute_ngspice(files, timeout, is_cancelled=cancellation.is_set)


def execute_deck(
    executor: DeckExecutor, deck: str, files: Mapping[str, str] | None, timeout: float
) -> CompletedRun:
    """Call `executor`, and convert its operating-system errors to simulator errors."""
    try:
        return executor({"deck.cir": deck, **(files or {})}, timeout)
    except TimeoutError as error:
        raise SimulatorError(str(error)) from None
    except ChildProcessError as error:
        raise SimulatorUnavailableError(str(error)) from None
    except OSError as error:
        raise SimulatorUnavailableError(f"ngspice could not be run: {error}") from None


def validate_run(
    completed_run: CompletedRun, expected_plots: Sequence[ExpectedPlot], deck: str = ""
) -> list[RawPlot]:
    """Return the `expected_plots` of a run of `deck`, or raise SimulatorError."""
    output, exit_status, raw_data = completed_run
    check_messages(output, deck)
    if exit_status:
        last_line = " ".join(output.strip().splitlines()[-1:])
        raise SimulatorError(f"ngspice failed with exit status {exit_status}. {last_line}".strip())
    try:
        plots = read_raw(raw_data)
    except InputError as error:
        raise SimulatorError(f"ngspice's output cannot be used: {error}") from None
    return [_validate_plot(plots, expected) for expected in expected_plots]


def check_messages(output: str, deck: str = "") -> None:
    """Raise SimulatorError if ngspice's console `output` reports a fault.

    An ignored model parameter is a fault only if `deck` has a level-1 card, since that card's
    `level` was then omitted.
    """
    faults = diagnostics.find_faults(output)
    if (ignored := diagnostics.find_ignored_parameters(output)) and 1 in find_mosfet_levels(deck):
        faults.append(f"unrecognized parameters of a level-1 model: {', '.join(ignored)}")
    if faults:
        error_type = ConvergenceError if _CONVERGENCE_FAILURE.search(output) else SimulatorError
        raise error_type("ngspice failed: " + "; ".join(faults))


def _validate_plot(plots: Mapping[str, RawPlot], expected: ExpectedPlot) -> RawPlot:
    if expected.name not in plots:
        raise SimulatorError(f"ngspice wrote no {expected.name}")
    plot = plots[expected.name]
    if missing_vectors := [name for name in expected.vectors if name not in plot.vectors]:
        raise SimulatorError(f"ngspice's {plot.name} lacks {', '.join(missing_vectors[:5])}")
    if expected.end is not None and not plot.scale[-1] >= expected.end * (1 - 1e-6):
        raise SimulatorError(
            f"ngspice aborted its {plot.name} at {plot.scale[-1]:g} of {expected.end:g}"
        )
    for name, values in plot.vectors.items():
        # Input-referred noise is infinite in a notch.
        if "inoise" in name:
            continue
        # The imaginary part of an AC run's frequency is uninitialised memory in some versions.
        if not np.all(np.abs(values.real if name == "frequency" else values) < _OVERFLOW_THRESHOLD):
            raise SimulatorError(f"ngspice's {plot.name} has overflowed or undefined {name}")
    return plot
