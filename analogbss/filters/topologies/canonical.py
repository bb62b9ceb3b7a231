"""The canonical topology: the thesis's controllable canonical form."""

from typing import override

import numpy as np

from analogbss.circuit import VREF
from analogbss.circuit.composites import build_canonical_filter
from analogbss.common.numerics import Floats
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import Topology
from analogbss.filters.topologies.elements import (
    RELATIVE_TRIM_GAIN,
    build_output_sum,
    extract_branches,
)
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowElement,
    FlowGraph,
    FlowNode,
)

# Ratio of the swings of adjacent states, and the maximum ratio between the first and the last.
_SWING_RATIO, _MAX_TOTAL_SWING_RATIO = 1.35, 6.0
# Loss of each integrator above order 3, relative to the geometric mean of the pole frequencies.
_RELATIVE_LOSS = 0.02


class CanonicalTopology(Topology):
    """One chain of integrators with feedback to its input, and a weighted sum for the zeros."""

    name = "canonical"

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        zeros, poles, gain = target.zpk
        order, w = len(poles), float(np.exp(np.log(np.abs(poles)).mean()))
        # ngspice cannot solve a long chain of nearly ideal integrators at DC, so they are made
        # lossy. That shifts all roots left by `loss`, which is compensated here.
        loss = min(_RELATIVE_LOSS * w, -poles.real.max() / 2) if order > 3 else 0.0
        zeros, poles = zeros + loss, poles + loss

        # With s in units of w, state k is s^k / a(s).
        a = np.asarray(np.poly(poles / w).real[::-1], float)
        b = gain * w ** (len(zeros) - order) * np.atleast_1d(np.poly(zeros / w)).real[::-1]
        b = np.pad(b, (0, order - len(zeros)))
        direct_gain = float(b[-1])
        tap_weights = (b - direct_gain * a)[:-1]
        tap_weights[np.abs(tap_weights) < 1e-9 * np.abs(tap_weights).max()] = 0
        tap_indices = np.flatnonzero(tap_weights)
        states = [f"x{index + 1}" for index in range(order)]
        # If the output is proportional to one state, no sum is needed.
        is_output_a_state = len(tap_indices) == 1 and not direct_gain
        if is_output_a_state:
            states[tap_indices[0]] = OUTPUT_NODE

        chain = _build_chain(states, a, w, loss, target.quality_factor)
        factors = _compute_state_factors(chain, target)
        if is_output_a_state:
            factors *= tap_weights[tap_indices[0]] / factors[tap_indices[0]]
        chain = chain.scale_states(dict(zip(states, factors.tolist(), strict=True)))
        if is_output_a_state:
            return chain
        output_sum = build_output_sum(
            dict(zip(states, (tap_weights / factors).tolist(), strict=True)),
            RELATIVE_TRIM_GAIN * min(1.0, target.peak_gain),
        )
        direct_branch = FlowBranch("tap_in", INPUT_NODE, OUTPUT_NODE, direct_gain, "zero")
        return FlowGraph.from_elements([*chain.nodes, *chain.branches, *output_sum, direct_branch])


def _build_chain(
    states: list[str], denominator: Floats, w: float, loss: float, quality_factor: float
) -> FlowGraph:
    """Build the integrator chain for `denominator`, in ascending powers of s / `w`.

    `w` and each integrator's `loss` are in rad/s.
    """
    order, feedback_gains = len(states), (w * denominator).tolist()
    circuit = build_canonical_filter(
        "f",
        VREF,
        states,
        [1.0] * order,
        feedback_gains[-2] + loss,
        [w] * (order - 1),
        feedback_gains[:-2],
    )
    elements: list[FlowElement] = [
        *(FlowNode(state, w, quality_factor) for state in states),
        *extract_branches(circuit),
        FlowBranch("f_feed", INPUT_NODE, states[-1], w, "zero"),
        *(FlowBranch(f"{state}_leak", state, state, -loss, "pole") for state in states[:-1]),
    ]
    return FlowGraph.from_elements(elements)


def _compute_state_factors(chain: FlowGraph, target: FilterTarget) -> Floats:
    """Return the scale factor of each state of `chain`.

    A saturated chain recovers only if each state's feedback outweighs that of the previous states.
    Each state therefore gets a smaller swing than the previous one, at a cost in noise.
    """
    order = len(chain.nodes)
    ratio = min(_SWING_RATIO, _MAX_TOTAL_SWING_RATIO ** (1 / (order - 1))) if order > 2 else 1.0
    peak_gains = np.array(list(chain.compute_peak_gains(target.critical_frequencies).values()))
    return np.asarray(max(1.0, target.peak_gain) * ratio ** -np.arange(order) / peak_gains)
