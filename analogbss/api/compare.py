"""The public function `compare`."""

from pathlib import Path

from analogbss.api.arguments import Quantity, open_design_or_cell, open_signal
from analogbss.api.output_files import (
    COMPARE_FILE,
    check_no_design,
    check_output_directory,
    get_comparison_page_name,
)
from analogbss.api.summaries import Comparison, format_comparison_json, render_comparison_page
from analogbss.common.atomic_io import PathLike, write_files
from analogbss.common.defaults import PROCESS
from analogbss.common.units import parse_quantity
from analogbss.design.base import Design
from analogbss.design.kind import ComparisonOptions, get_design_kind
from analogbss.errors import InputError
from analogbss.signals import Signal
lazy from analogbss.characterization.comparison import compare_cell
lazy from analogbss.characterization.process_loader import load_process


def compare(
    subject: Design | PathLike,
    output: PathLike | None = None,
    *,
    input: Signal | PathLike | None = None,
    process: PathLike = PROCESS,
    blame: bool = False,
    handover: Quantity | None = None,
    interpolation: str | None = None,
) -> Comparison:
    """Simulate a design or a cell at every level, and measure how well the levels agree.

    Parameters
    ----------
    subject : Design, str or path
        A design, a design directory, or the name of a cell.
    output : str or path, optional
        Directory for compare.json and the report. A design directory is its own default.
    input : Signal, str or path, optional
        Input of a design. By default, its built-in stimulus.
    process : str or path, optional
        Process of a cell. A design has its own.
    blame : bool, optional
        Rank a separator's instance groups by the error that each adds at transistor level.
    handover : quantity, optional
        Time in s at which ngspice continues from the behavioural state of an adaptive design.
    interpolation : {"band-limited", "linear"}, optional
        Waveform between the samples of `input`. By default audio is band-limited and a table is
        linear.

    Returns
    -------
    DesignComparison or CellComparison
        Has `misses`, and `summary()`, which is the content of compare.json.
    """
    design_or_cell, kind = open_design_or_cell(subject), None
    if isinstance(design_or_cell, Design):
        design_or_cell.require_unedited()
        kind = get_design_kind(design_or_cell.kind)
        if output is None and not isinstance(subject, Design):
            output = subject
    if blame and not (kind and kind.supports_error_attribution):
        raise InputError("blame ranks the groups of a separator, not of a filter or a cell")
    if handover is not None and not (kind and kind.supports_switch_time):
        raise InputError("only an adaptive design takes a handover")
    if output is not None:
        page_name = get_comparison_page_name(output)
        check_output_directory(output, (COMPARE_FILE, page_name))
        check_no_design(output, design_or_cell)
    comparison: Comparison
    if isinstance(design_or_cell, Design):
        comparison = _compare_design(design_or_cell, input, interpolation, blame, handover)
    elif input is None:
        comparison = compare_cell(design_or_cell, load_process(process))
    else:
        raise InputError("a cell is compared on its own experiments, and takes no input")
    if output is not None:
        files = {
            COMPARE_FILE: format_comparison_json(comparison),
            page_name: render_comparison_page(comparison),
        }
        write_files(Path(output), files)
    return comparison


def _compare_design(
    design: Design,
    source: Signal | PathLike | None,
    interpolation: str | None,
    attribute_errors: bool,
    switch_time: Quantity | None,
) -> Comparison:
    inputs = None if source is None else open_signal(source, design, interpolation)
    if switch_time is not None:
        switch_time = parse_quantity(switch_time, "s", "handover", allow_zero=True)
    options = ComparisonOptions(attribute_errors, switch_time)
    comparison: Comparison = get_design_kind(design.kind).compare_levels(design, inputs, options)
    return comparison
