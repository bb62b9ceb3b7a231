"""The public function `netlist`."""

from collections.abc import Iterable
from pathlib import Path

from analogbss.api.arguments import open_design_or_cell, parse_design_level
from analogbss.api.output_files import write_exported_file
from analogbss.common.atomic_io import PathLike
from analogbss.common.defaults import PROCESS
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.exporters.spice_deck import build_cell_deck, build_design_deck
from analogbss.simulation.levels import parse_level
lazy from analogbss.characterization.process_loader import load_process


def netlist(
    subject: Design | PathLike,
    output: PathLike | None = None,
    *,
    level: str | None = None,
    analysis: str | None = None,
    process: PathLike = PROCESS,
    transistors: Iterable[str] | str = (),
) -> str:
    """Export a complete deck that runs in plain ngspice.

    Parameters
    ----------
    subject : Design, str or path
        A design, a design directory, or the name of a cell.
    output : str or path, optional
        File to write. By default nothing is written.
    level : {"transistor", "macromodel"}, optional
        Default "transistor", or "macromodel" if `transistors` is given.
    analysis : {"op", "dc", "ac", "tran"}, optional
        Default "ac" for a filter, "tran" for a separator, and the first experiment's for a cell.
    process : str or path, optional
        Process of a cell. A design has its own.
    transistors : str or iterable of str, optional
        Groups, instances or * patterns that stay at transistor level among macromodels.

    Returns
    -------
    str
        The text of the deck.
    """
    design_or_cell = open_design_or_cell(subject)
    if isinstance(design_or_cell, Design):
        deck_level, instances = parse_design_level(design_or_cell, level, transistors, "transistor")
        deck = build_design_deck(design_or_cell, deck_level, analysis, instances)
    elif transistors:
        raise InputError("a cell's deck is all at one level; only a design mixes them")
    else:
        deck_level = parse_level(level, default="transistor")
        deck = build_cell_deck(design_or_cell, load_process(process), deck_level, analysis)
    if output is not None:
        write_exported_file(Path(output), deck)
    return deck
