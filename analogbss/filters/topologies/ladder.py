"""The ladder topology: a simulation of a doubly terminated LC ladder, on one bias line."""

from typing import override

import numpy as np
from numpy.polynomial import Polynomial

from analogbss.common.numerics import Floats
from analogbss.errors import UnreachableError
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import SharedBiasTopology
from analogbss.filters.topologies.elements import require_unity_lowpass
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowElement,
    FlowGraph,
    FlowNode,
)

# A coefficient below this fraction of the largest term that formed it is a rounding error.
_ROUNDING_ERROR = 1e-9
# A root whose imaginary part is below this fraction of its magnitude is real.
_MAX_IMAGINARY_FRACTION = 1e-3
# The largest relative error of a synthesised ladder. Tuning removes it.
_MAX_SYNTHESIS_ERROR = 0.01


class LadderTopology(SharedBiasTopology):
    """Realises all-pole low-pass targets whose gain is 1 at DC and nowhere higher.

    Each state is a capacitor's voltage or an inductor's current in a ladder with equal
    terminations. Where such a ladder transfers the most power, no element's value can raise the
    gain, so the pass band is insensitive to all of them.
    """

    name = "ladder"

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        require_unity_lowpass(self, target)
        poles = target.zpk[1]
        frequency = float(np.exp(np.log(np.abs(poles)).mean()))
        values = _synthesize_elements(np.poly(poles / frequency).real[::-1].astype(float))
        if (values > 0).all():
            graph = _build_graph(frequency / values, frequency, target.quality_factor)
            frequencies = target.critical_frequencies
            gains = graph.compute_node_gains(frequencies)[OUTPUT_NODE]
            if np.abs(gains - target.compute_response(frequencies)).max() < _MAX_SYNTHESIS_ERROR:
                return graph
        raise UnreachableError(
            f"topology={self.name} is infeasible: no passive ladder was found for this target. Its "
            "gain must not exceed that at DC, and rounding limits its order to 13 to 20. "
            f"Use --topology {self.fallback}"
        )


def _synthesize_elements(coefficients: Floats) -> Floats:
    """Return the element values of a ladder with unit terminations, for the gain 1 / E(s).

    `coefficients` are those of E, in ascending powers. For the numerator F of the reflection
    coefficient, F(s) F(-s) = E(s) E(-s) - 1. The values are the continued fraction of the input
    admittance (E + F) / (E - F).
    """
    order = len(coefficients) - 1
    signs = (-1.0) ** np.arange(order + 1)
    # The coefficients of |E|² - 1, as a polynomial in the squared frequency.
    squared = np.convolve(coefficients, coefficients * signs)[::2] * signs
    magnitudes = np.convolve(coefficients, coefficients)[::2]
    squared[0] = 0.0
    origin_count = int((np.abs(squared) > _ROUNDING_ERROR * magnitudes).argmax())
    roots = Polynomial(squared[origin_count:]).roots().astype(complex)
    # Each frequency of full transmission is a double root, which rounding splits.
    is_real = (roots.real > 0) & (np.abs(roots.imag) < _MAX_IMAGINARY_FRACTION * np.abs(roots))
    if is_real.sum() % 2:
        return np.zeros(order)
    frequencies = np.sqrt(np.sort(roots[is_real].real).reshape(-1, 2).mean(axis=1))
    zeros = [*np.zeros(origin_count), *1j * frequencies, *-1j * frequencies]
    zeros += list(-np.sqrt(-roots[~is_real]))
    # Rounding errors grow along a continued fraction, so each half comes from its own end. The
    # other end sees the mirrored zeros.
    first, last = (
        _expand_admittance(coefficients[::-1], np.poly(sign * np.array(zeros)).real.astype(float))
        for sign in (1, -1)
    )
    return np.where(np.arange(order) < order / 2, first, last[::-1])


def _expand_admittance(denominator: Floats, reflection: Floats) -> Floats:
    """Return the continued fraction of (E + F) / (E - F), given both in descending powers."""
    upper, lower = denominator + reflection, (denominator - reflection)[1:]
    values = np.zeros(len(lower))
    for index in range(len(values)):
        if not lower[0] > 0:
            break
        values[index] = upper[0] / lower[0]
        upper, lower = lower, (upper - values[index] * np.append(lower, 0))[2:]
    return values


def _build_graph(rates: Floats, frequency: float, quality_factor: float) -> FlowGraph:
    """Return x(k)' = rate(k) (x(k-1) - x(k+1)), with the terminations at both ends.

    The source is twice the input, which makes up for the ladder's loss of 6 dB.
    """
    states = [*(f"x{number}" for number in range(1, len(rates))), OUTPUT_NODE]
    previous_nodes, next_nodes = [INPUT_NODE, *states[:-1]], [*states[1:], OUTPUT_NODE]
    elements: list[FlowElement] = [
        FlowBranch("source", INPUT_NODE, states[0], float(rates[0]), "pole", minus=states[0])
    ]
    for state, rate, plus, minus in zip(
        states, rates.tolist(), previous_nodes, next_nodes, strict=True
    ):
        elements += [
            FlowNode(state, frequency, quality_factor),
            FlowBranch(f"{state}_a", plus, state, rate, "pole", minus=minus),
        ]
    return FlowGraph.from_elements(elements)
