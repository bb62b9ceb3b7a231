"""A flow graph with a tunable component for each branch, and its conversion to a `Circuit`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analogbss.circuit import VREF, Capacitor, Circuit
from analogbss.circuit.composites import create_instance
from analogbss.common.numerics import Floats
from analogbss.filters.sizing.amplifier import TUNING_MARGIN, ScalableAmplifier
from analogbss.filters.sizing.initial_sizing import COUPLING_MARGIN, InitialFilterSizing
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.topologies import INPUT_NODE, OUTPUT_NODE, FlowBranch


@dataclass(frozen=True)
class CouplingCapacitor:
    """A branch that is realised as a capacitor. All values are in F.

    Attributes
    ----------
    branch : FlowBranch
        The `coupling` branch.
    value, nominal_value : float
        The tuned capacitance, and its expected magnitude.
    minimum, maximum : float
        The range that the constraints allow.
    is_optional : bool
        Whether tuning may still remove it. Its value may then be below `minimum`.
    """

    branch: FlowBranch
    value: float
    nominal_value: float
    minimum: float
    maximum: float
    is_optional: bool

    @classmethod
    def from_branch(
        cls, branch: FlowBranch, sizing: InitialFilterSizing, constraints: FilterConstraints
    ) -> Self:
        value, minimum = (
            sizing.coupling_capacitances[branch.name],
            max(constraints.min_capacitor, 1e-15),
        )
        maximum = COUPLING_MARGIN * value if constraints.total_capacitance else np.inf
        maximum = max(min(maximum, constraints.max_capacitor), 1.001 * minimum)
        return cls(branch, value, value, minimum, maximum, is_optional=branch.is_trim)

    @property
    def bounds(self) -> tuple[float, float]:
        """The range in which tuning may set `value`."""
        return self.nominal_value / 100 if self.is_optional else self.minimum, self.maximum

    def fix_structure(self) -> Self:
        """Return the capacitor as a permanent part of the circuit."""
        return replace(self, is_optional=False)

    def build_circuits(self) -> Iterator[Circuit]:
        value, branch = float(np.clip(float(f"{self.value:.5g}"), *self.bounds)), self.branch
        yield Circuit(capacitors=(Capacitor(branch.name, branch.output, value, branch.plus),))


@dataclass(frozen=True)
class Transconductor:
    """A branch that is realised with amplifiers.

    Attributes
    ----------
    branch : FlowBranch
        The amplifier branch.
    value, nominal_value : float
        The tuned, signed transconductance, and its expected magnitude, in S.
    amplifier : ScalableAmplifier
        The cell.
    copy_count : int
        The number of amplifiers in parallel.
    is_difference : bool
        Whether it is the difference of two amplifiers, which can be zero or have either sign.
    """

    branch: FlowBranch
    value: float
    nominal_value: float
    amplifier: ScalableAmplifier
    copy_count: int
    is_difference: bool

    @classmethod
    def from_branch(cls, branch: FlowBranch, sizing: InitialFilterSizing) -> Self:
        amplifier, magnitude = sizing.get_amplifier(branch), sizing.get_transconductance(branch)
        # Neither the magnitude nor the sign of a trim is known before tuning.
        is_difference = branch.is_trim or len(sizing.split_transconductance(branch)) > 1
        copy_count = 1 if is_difference else int(amplifier.count_copies(magnitude))
        value = branch.gain * sizing.node_scales[branch.output]
        return cls(branch, value, magnitude, amplifier, copy_count, is_difference)

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of `value` in which every bias is valid."""
        low, high = self.amplifier.valid_transconductances
        if self.is_difference:
            max_difference = high - self.amplifier.min_transconductance
            return -max_difference, max_difference
        low, high = self.copy_count * low, self.copy_count * high
        return (low, high) if self.value > 0 else (-high, -low)

    def fix_structure(self) -> Self:
        """Return it with one amplifier in place of a difference, if `value` is large enough."""
        is_small = abs(self.value) < TUNING_MARGIN * self.amplifier.min_transconductance
        return replace(self, is_difference=self.is_difference and is_small)

    def build_circuits(self) -> Iterator[Circuit]:
        branch, model = self.branch, self.amplifier.model
        common_gm = self.amplifier.min_transconductance if self.is_difference else 0.0
        for sign, suffix, inputs in (
            (1, "_up", (branch.plus, branch.minus)),
            (-1, "_down", (branch.minus, branch.plus)),
        ):
            if not (gm := common_gm + max(sign * self.value, 0.0)):
                continue
            base_name = branch.name + suffix if self.is_difference else branch.name
            # Six significant digits, because a high-Q notch is sensitive to the fifth.
            bias = float(f"{model.get_bias_for_transconductance(gm / self.copy_count):.6g}")
            bias = float(np.clip(bias, *model.valid_currents))
            nodes = (*inputs, branch.output)
            for index in range(self.copy_count):
                name = f"{base_name}_{index + 1}" if self.copy_count > 1 else base_name
                yield create_instance(model.cell, name, nodes, bias, f"b_{base_name}")


@dataclass(frozen=True)
class SizedGraph:
    """A filter's tunable `components`, and the fixed capacitor (F) on each state."""

    components: tuple[Transconductor | CouplingCapacitor, ...]
    capacitors: dict[str, float]

    @classmethod
    def from_initial_sizing(
        cls, sizing: InitialFilterSizing, constraints: FilterConstraints
    ) -> Self:
        graph = sizing.graph
        components: tuple[Transconductor | CouplingCapacitor, ...] = (
            *(Transconductor.from_branch(branch, sizing) for branch in graph.amplifiers),
            *(
                CouplingCapacitor.from_branch(branch, sizing, constraints)
                for branch in graph.couplings
            ),
        )
        return cls(components, sizing.capacitors)

    def with_values(self, values: Floats) -> Self:
        """Return the graph with one of `values` for each component."""
        components = tuple(
            replace(component, value=value)
            for component, value in zip(self.components, values.tolist(), strict=True)
        )
        return replace(self, components=components)

    def build_circuit(self) -> Circuit:
        # The capacitors return to the reference. The states then follow it during power-up, and
        # noise between the reference and ground does not enter the filter.
        capacitors = tuple(
            Capacitor(node, node, value, VREF) for node, value in self.capacitors.items()
        )
        circuit = Circuit("filter", (INPUT_NODE,), (OUTPUT_NODE,), capacitors=capacitors)
        return circuit.join_circuits(
            part for component in self.components for part in component.build_circuits()
        )
