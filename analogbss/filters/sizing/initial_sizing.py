"""A filter's flow graph with a size for each node, and its capacitance and power."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from analogbss.filters.sizing.amplifier import ScalableAmplifier
from analogbss.filters.topologies import FlowBranch, FlowGraph

# Factor by which tuning may enlarge a coupling capacitor if the total capacitance is constrained.
COUPLING_MARGIN = 1.4
# Factor by which tuning increases the power. It restores the damping that lag removes, and each
# correction against ngspice adds a little more.
_TUNING_POWER_FACTOR = 1.07


@dataclass(frozen=True)
class FilterCellSelection:
    """The amplifiers that drive states and sums, and their supply voltage `vdd` (V).

    `half_count` is 2 if each element is built twice, as in a differential filter.
    """

    state_amplifier: ScalableAmplifier
    sum_amplifier: ScalableAmplifier
    vdd: float
    half_count: int = 1


@dataclass(frozen=True)
class InitialFilterSizing:
    """The component values of a filter before tuning.

    Attributes
    ----------
    graph : FlowGraph
        The ideal filter.
    cells : FilterCellSelection
        The amplifiers that realise its branches.
    node_scales : dict
        For each node, the factor that converts the gain of a driving branch to a transconductance.
        It is the total capacitance (F) of a state, or the conductance (S) of a sum.
    capacitors : dict
        The explicit capacitor (F) on each state, which excludes parasitics and the load.
    """

    graph: FlowGraph
    cells: FilterCellSelection
    node_scales: dict[str, float]
    capacitors: dict[str, float] = field(default_factory=dict)

    @cached_property
    def coupling_capacitances(self) -> dict[str, float]:
        """The capacitance (F) of each coupling branch."""
        return {branch.name: self._compute_coupling(branch) for branch in self.graph.couplings}

    @property
    def total_capacitance(self) -> float:
        """The sum (F) of all capacitors, with the margin for tuning the couplings."""
        coupling_total = sum(self.coupling_capacitances.values())
        half_total = sum(self.capacitors.values()) + COUPLING_MARGIN * coupling_total
        return self.cells.half_count * half_total

    @cached_property
    def parasitics(self) -> dict[str, float]:
        """The capacitance (F) that the branches add to each node."""
        capacitances: dict[str, float] = defaultdict(float)
        for branch in self.graph.couplings:
            for node in (branch.plus, branch.output):
                capacitances[node] += self.coupling_capacitances[branch.name]
        for branch in self.graph.amplifiers:
            amplifier = self.get_amplifier(branch)
            for gm in self.split_transconductance(branch):
                capacitances[branch.output] += amplifier.get_output_capacitance(gm)
                for node in (branch.plus, branch.minus):
                    capacitances[node] += amplifier.get_input_capacitance(gm)
        return capacitances

    @property
    def power(self) -> float:
        """The expected quiescent power (W) after tuning."""
        supply_currents = (
            self.get_amplifier(branch).get_supply_current(gm, self.cells.half_count)
            for branch in self.graph.amplifiers
            for gm in self.split_transconductance(branch)
        )
        return float(_TUNING_POWER_FACTOR * self.cells.vdd * sum(supply_currents))

    def get_amplifier(self, branch: FlowBranch) -> ScalableAmplifier:
        drives_sum = branch.output in self._sum_nodes
        return self.cells.sum_amplifier if drives_sum else self.cells.state_amplifier

    def get_transconductance(self, branch: FlowBranch) -> float:
        """Return the magnitude (S) that `branch` has or, for a trim, is expected to have."""
        return branch.gain_magnitude * self.node_scales[branch.output]

    def split_transconductance(self, branch: FlowBranch) -> list[float]:
        """Return the transconductance (S) of each amplifier of `branch`.

        A zero branch below the minimum transconductance is the difference of two amplifiers.
        """
        gm, min_gm = (
            self.get_transconductance(branch),
            self.get_amplifier(branch).min_transconductance,
        )
        return [gm] if gm >= min_gm or branch.role != "zero" else [min_gm + gm, min_gm]

    @cached_property
    def _sum_nodes(self) -> set[str]:
        return {node.name for node in self.graph.nodes if node.is_sum}

    def _compute_coupling(self, coupling: FlowBranch) -> float:
        """Return its capacitance (F). A trim also cancels the lag of the amplifiers beside it."""
        capacitance = coupling.gain * self.node_scales[coupling.output]
        if coupling.is_trim:
            capacitance += 2 * sum(
                self.get_amplifier(branch).get_delay_capacitance(self.get_transconductance(branch))
                for branch in self.graph.get_driving_branches(coupling.output)
                if branch.plus == coupling.plus
            )
        return float(capacitance)
