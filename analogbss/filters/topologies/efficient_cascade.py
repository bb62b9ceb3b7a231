"""The efficient cascade: the cascade's sections, with opposite branches sharing an amplifier."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import override

import numpy as np

from analogbss.circuit import VREF
from analogbss.common.numerics import Complexes
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.cascade import CascadeTopology
from analogbss.filters.topologies.flow_graph import FlowBranch, FlowGraph

# The largest input of a merged amplifier, relative to the largest swing of any node.
_MAX_DIFFERENCE_RATIO = 1.2
# Merging a branch with less than this fraction of the other's gain would save little.
_MIN_GAIN_RATIO = 0.2
# A remainder below this fraction of the merged gain is a rounding error.
_MIN_REMAINDER = 1e-3


class EfficientCascadeTopology(CascadeTopology):
    """Realises any target, with wide-linear amplifiers that draw only their tail current."""

    name = "efficient-cascade"
    state_cell = sum_cell = "efficient_wide_amplifier"
    allocates_noise = True
    fallback = CascadeTopology.name

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        graph = super().build_flow_graph(target, use_couplings=use_couplings)
        gains = graph.compute_node_gains(target.critical_frequencies)
        branches = list(graph.branches)
        for node in graph.nodes:
            if not node.is_sum:
                branches = _merge_opposite_branches(branches, node.name, gains)
        return replace(graph, branches=tuple(branches))


def _merge_opposite_branches(
    branches: list[FlowBranch], node: str, gains: Mapping[str, Complexes]
) -> list[FlowBranch]:
    """Replace a u - b y, among the branches into `node`, by b (u - y) + (a - b) u, or its mirror.

    Power and noise both follow the sum of the gains, which falls from a + b to the larger of them.
    `gains` has each node's response, which decides whether u - y is small enough.
    """
    max_difference = _MAX_DIFFERENCE_RATIO * max(np.abs(gain).max() for gain in gains.values())
    while True:
        single_ended = [
            branch
            for branch in branches
            if (branch.output, branch.minus) == (node, VREF)
            and branch.role != "coupling"
            and not branch.is_trim
        ]
        pairs = [
            (plus, minus)
            for plus, minus in product(single_ended, repeat=2)
            if plus.gain > 0 > minus.gain
            and _MIN_GAIN_RATIO <= plus.gain / -minus.gain <= 1 / _MIN_GAIN_RATIO
            and np.abs(gains[plus.plus] - gains[minus.plus]).max() <= max_difference
        ]
        if not pairs:
            return branches
        plus, minus = max(pairs, key=lambda pair: min(pair[0].gain, -pair[1].gain))
        smaller, larger = sorted((plus, minus), key=lambda branch: abs(branch.gain))
        gain, remainder = abs(smaller.gain), plus.gain + minus.gain
        role = minus.role if minus.role == "pole" else plus.role
        branches = [branch for branch in branches if branch not in (plus, minus)]
        branches.append(FlowBranch(smaller.name, plus.plus, node, gain, role, minus=minus.plus))
        if abs(remainder) > _MIN_REMAINDER * gain:
            # The merged amplifier closes the loop, so the remainder may be arbitrarily small.
            branches.append(replace(larger, gain=remainder, role="zero", trim_gain=0.0))
