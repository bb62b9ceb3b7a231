"""The abstract base class of filter topologies."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from analogbss.circuit import get_default_cells
from analogbss.filters.specification.sections import FilterSection
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies.flow_graph import FlowGraph
lazy from analogbss.characterization.reference_voltage import balance_headroom
lazy from analogbss.design.requirements import Requirements
lazy from analogbss.pdk.process import Process


@dataclass(frozen=True)
class SectionListing:
    """The sections of a filter, for its report.

    Parameters
    ----------
    sections : list of FilterSection
        The sections, from input to output.
    resonator_frequency : float
        If it is not 0, each integrator is replaced by a resonator at this frequency, in rad/s.
    """

    sections: list[FilterSection]
    resonator_frequency: float = 0.0


class Topology(ABC):
    """A circuit structure that realises a filter target.

    A subclass sets `name` and implements `build_flow_graph`. `register_topology` makes an instance
    available to `analogbss.size`.

    Attributes
    ----------
    name : str
        The value of the `topology` option that selects it, in lower case.
    state_cell : str
        Name of the amplifier cell that drives the states. If that cell is infeasible, sizing tries
        the process's summing amplifier, which is faster.
    sum_cell : str or None
        Name of the amplifier cell that drives the sums. None selects that of the process.
    narrower_cells : tuple of str
        With a shared bias, the cells with less linear range and less current that may replace
        `state_cell` where the swing is small. The narrowest is first.
    allocates_noise : bool
        With separate biases, whether the states that add the most noise get more capacitance.
    needs_recovery_check : bool
        Whether sizing simulates power-up and overload. It may be False only if the loops dissipate
        energy at every amplitude.
    has_shared_bias : bool
        Whether one bias line serves all amplifiers, and is optimised for power. The branches that
        drive a node must then have equal ratios of `gain` to `copy_count`.
    max_model_error : float
        A shared bias is raised while the model's relative error in the pass band is above this.
    fallback : str or None
        Name of the topology to suggest when this one fails.
    """

    name: str
    state_cell: str = "linear_amplifier"
    sum_cell: str | None = None
    narrower_cells: tuple[str, ...] = ()
    allocates_noise: bool = False
    needs_recovery_check: bool = True
    has_shared_bias: bool = False
    max_model_error: float = 0.008
    fallback: str | None = "cascade"

    @abstractmethod
    def build_flow_graph(self, target: FilterTarget, *, use_couplings: bool = False) -> FlowGraph:
        """Build a graph of ideal integrators and sums whose transfer function is `target`.

        Parameters
        ----------
        target : FilterTarget
            The transfer function from `INPUT_NODE` to `OUTPUT_NODE`.
        use_couplings : bool
            Whether the graph may have `coupling` branches, which are capacitors between nodes.

        Returns
        -------
        FlowGraph
            The graph, with its states scaled for dynamic range.

        Raises
        ------
        UnreachableError
            If the topology cannot realise `target` with any component values.
        """

    def build_alternative_graphs(self, target: FilterTarget) -> list[FlowGraph]:
        """Return the graphs among which the optimiser chooses, if `has_shared_bias` is set.

        Parameters
        ----------
        target : FilterTarget
            The transfer function of every graph.

        Returns
        -------
        list of FlowGraph
            By default only the result of `build_flow_graph`.
        """
        return [self.build_flow_graph(target)]

    def get_candidate_groups(
        self, process: Process, requirements: Requirements
    ) -> list[list[Topology]]:
        """Return the topologies that sizing compares when this one is requested.

        Parameters
        ----------
        process : Process
            The process to size for.
        requirements : Requirements
            The limits, trimming and yield to size for.

        Returns
        -------
        list of list of Topology
            A group is tried only if the previous ones fail. By default, just this topology.
        """
        return [[self]]

    def get_sum_cell(self, process: Process) -> str:
        """Return the name of the amplifier cell that drives the sums.

        Parameters
        ----------
        process : Process
            Its summing amplifier applies if `sum_cell` is None.

        Returns
        -------
        str
            The name of a cell.
        """
        return self.sum_cell or process.summing_cell_names[0]

    def select_reference_voltage(self, process: Process) -> float:
        """Return the signal reference for a supply that the user has chosen.

        Parameters
        ----------
        process : Process
            The process at that supply, with its reference scaled in proportion.

        Returns
        -------
        float
            The reference in V. That of `process`, unless headroom limits `state_cell`.
        """
        if get_default_cells()[self.state_cell].is_limited_by_headroom:
            return balance_headroom(process, self.state_cell)
        return process.vref

    def get_sections(self, target: FilterTarget) -> SectionListing | None:
        """Return the sections that the report lists.

        Parameters
        ----------
        target : FilterTarget
            The target of the sized filter.

        Returns
        -------
        SectionListing or None
            None, the default, omits the table of sections.
        """
        return None


class SharedBiasTopology(Topology):
    """A topology of efficient amplifiers on one bias line, whose capacitors set the poles."""

    state_cell = "efficient_wide_amplifier"
    narrower_cells = ("efficient_pair", "efficient_amplifier")
    has_shared_bias = True
