"""The resonator topology: one band-pass biquad, with all amplifiers on one bias line."""

import math
from typing import override

from analogbss.circuit import VREF
from analogbss.errors import UnreachableError
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.base import SharedBiasTopology
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowElement,
    FlowGraph,
    FlowNode,
)

_STATE_NODE = "x"
_MAX_PEAK_GAIN_ERROR = 1e-3
_MIN_COPY_COUNT, _MAX_COPY_COUNT = 2, 8


class ResonatorTopology(SharedBiasTopology):
    """Realises second-order band-pass targets with a peak gain of 1.

    For the input u and the output y, x' = -w y and y' = w x + (w / Q) (u - y). The damping
    amplifier senses u - y, which vanishes at resonance, so its mismatch cannot change the peak
    gain. The two loop amplifiers are about Q parallel copies of it.
    """

    name = "resonator"

    @override
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        w, q = self._get_resonance(target)
        x, y = _STATE_NODE, OUTPUT_NODE
        # Q copies in each direction give the least noise for the power. A capacitor between x and
        # y adds damping in proportion to the difference between the two counts.
        forward_count = min(max(round(q), _MIN_COPY_COUNT), _MAX_COPY_COUNT)
        feedback_count = forward_count - 1
        feedback_gain = feedback_count * w / q
        elements: list[FlowElement] = [
            FlowNode(x, w, q),
            FlowNode(y, w, q),
            FlowBranch("damping", INPUT_NODE, y, w / q, "pole", minus=y),
            FlowBranch(
                "forward", VREF, x, w**2 / feedback_gain, "pole", minus=y, copy_count=forward_count
            ),
            FlowBranch("feedback", x, y, feedback_gain, "pole", copy_count=feedback_count),
        ]
        if use_couplings:
            # These cancel the loop's lag, which raises the peak gain; the amplifiers' output
            # conductance, which lowers it; and the lag of the damping amplifier.
            elements += [
                FlowBranch("lag", y, x, 0.0, "coupling", trim_gain=0.01),
                FlowBranch("loss", INPUT_NODE, x, 0.0, "coupling", trim_gain=0.001),
                FlowBranch("lead", INPUT_NODE, y, 0.0, "coupling", trim_gain=0.06),
            ]
        return FlowGraph.from_elements(elements)

    @override
    def build_alternative_graphs(self, target: FilterTarget) -> list[FlowGraph]:
        return [self.build_flow_graph(target, use_couplings=True)]

    def _get_resonance(self, target: FilterTarget) -> tuple[float, float]:
        """Return the natural frequency (rad/s) and the Q of a target that is realisable."""
        zeros, poles, gain = target.zpk
        bandwidth = float(-poles.sum().real)
        if len(poles) != 2 or zeros.tolist() != [0]:
            cause = f"{len(poles)} pole(s) and {len(zeros)} zero(s), of which "
            cause += f"{zeros.tolist().count(0)} at the origin"
        elif abs(gain / bandwidth - 1) > _MAX_PEAK_GAIN_ERROR:
            cause = f"a peak gain of {gain / bandwidth:.4g}"
        else:
            natural_frequency = math.sqrt(poles.prod().real)
            return natural_frequency, natural_frequency / bandwidth
        raise UnreachableError(
            f"topology={self.name} is infeasible: it realises only second-order band-pass targets "
            f"with a peak gain of 1, and this one has {cause}. Use --topology {self.fallback}"
        )
