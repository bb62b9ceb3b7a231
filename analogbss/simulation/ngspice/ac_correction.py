"""Makes `.ac` agree with `.tran` on MOSFET models whose derivatives are inexact.

In weak inversion the conductances that ngspice's level-2 MOSFET reports are not the derivatives of
its own current: gm is 1 to 5% high, and gds about twice too large. DC and transient analyses
iterate that error away, but small-signal analyses are built on it. Each transistor's true
derivatives are therefore measured by a DC sweep at its operating point, and the differences are
added to the small-signal deck. The result is the exact linearisation of the transient equations.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np

from analogbss.netlisting.hierarchy import FlatMosfet
from analogbss.netlisting.netlist import Netlist
from analogbss.pdk.references import find_mosfet_levels
from analogbss.signals.rawfile import RawPlot
from analogbss.simulation.ngspice.runner import AC, DC, ExpectedPlot

# Volts. The cubic term is 1e-5 of gm, and rounding errors are 1e-3 of the smallest gds.
_PERTURBATION = 3e-4
# The time that ngspice takes to order a matrix grows with the square of its size.
_MOSFETS_PER_RUN = 100
# The indices of drain, gate and bulk among a MOSFET's nodes, and that of its source.
_CONTROL_INDICES, _SOURCE_INDEX = (0, 1, 3), 2
# The MOSFET levels with an empirical weak-inversion model.
_INEXACT_LEVELS = (2, 3)


@dataclass(frozen=True)
class AcCorrection:
    """Conductances (S) that `.ac` lacks from `drain` to `source`, by controlling node."""

    drain: str
    source: str
    conductances: list[tuple[str, float]]


def is_ac_inexact(netlist: Netlist | str) -> bool:
    """Whether `netlist` holds or refers to a MOSFET model of level 2 or 3."""
    return not find_mosfet_levels(str(netlist)).isdisjoint(_INEXACT_LEVELS)


def measure_ac_corrections(
    mosfets: Sequence[FlatMosfet],
    node_voltages: Mapping[str, float],
    render_deck: Callable[..., str],
    run_deck: Callable[..., list[RawPlot]],
) -> list[AcCorrection]:
    """Return one correction for each of `mosfets`, at a testbench's `node_voltages` (V)."""
    corrections = []
    for batch in batched(mosfets, _MOSFETS_PER_RUN, strict=False):
        copies = [
            (mosfet.element, [node_voltages[node] for node in mosfet.nodes], control_index)
            for mosfet in batch
            for control_index in _CONTROL_INDICES
        ]
        vectors = [f"i(v{index}_0)" for index in range(len(copies))]
        deck = render_deck("derivatives", copies=copies, step=_PERTURBATION, saved=vectors)
        dc_plot, ac_plot = run_deck(deck, [ExpectedPlot(DC, vectors), ExpectedPlot(AC, vectors)])
        # A source's current counts into its positive node, opposite to the drain current.
        errors = [
            ac_plot.vectors[name][0].real - np.diff(dc_plot.vectors[name])[0] / (2 * _PERTURBATION)
            for name in vectors
        ]
        error_rows = batched(errors, len(_CONTROL_INDICES), strict=True)
        for mosfet, row in zip(batch, error_rows, strict=True):
            nodes = mosfet.nodes
            conductances = [
                (nodes[index], float(error))
                for index, error in zip(_CONTROL_INDICES, row, strict=True)
            ]
            corrections.append(AcCorrection(nodes[0], nodes[_SOURCE_INDEX], conductances))
    return corrections
