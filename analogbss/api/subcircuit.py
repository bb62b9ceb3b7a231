"""The public function `subcircuit`."""

from collections.abc import Iterable

from analogbss.api.arguments import open_design, parse_design_level
from analogbss.common.atomic_io import PathLike
from analogbss.design.base import Design
lazy from analogbss.exporters.pyspice import NetlistSubCircuit


def subcircuit(
    design: Design | PathLike, *, level: str | None = None, transistors: Iterable[str] | str = ()
) -> NetlistSubCircuit:
    """Export a design as a PySpice subcircuit.

    Parameters
    ----------
    design : Design, str or path
        A design or its directory.
    level : {"transistor", "macromodel"}, optional
        Default "transistor", or "macromodel" if `transistors` is given.
    transistors : str or iterable of str, optional
        Groups, instances or * patterns that stay at transistor level among macromodels.

    Returns
    -------
    PySpice.Spice.Netlist.SubCircuit
        A subcircuit with the ports of the design's circuit.cir.
    """
    design = open_design(design, allow_edits=True)
    testbench = design.testbenches.create_spice_testbench(
        *parse_design_level(design, level, transistors, "transistor")
    )
    return NetlistSubCircuit(design.circuit, str(testbench.netlist))
