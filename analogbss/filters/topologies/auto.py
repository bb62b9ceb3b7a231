"""The default choice of topology: the most efficient one that can realise the target."""

from typing import override

from analogbss.filters.specification.constraints import DEFAULT_TOPOLOGY
from analogbss.filters.topologies.base import Topology
from analogbss.filters.topologies.cascade import CascadeTopology
from analogbss.filters.topologies.efficient_cascade import EfficientCascadeTopology
from analogbss.filters.topologies.ladder import LadderTopology
from analogbss.filters.topologies.resonator import ResonatorTopology
from analogbss.filters.topologies.two_ota import TwoOtaTopology
lazy from analogbss.design.requirements import Requirements
lazy from analogbss.pdk.process import Process


class AutoTopology(CascadeTopology):
    """Compares the efficient topologies, and falls back on the cascade if none is feasible."""

    name = DEFAULT_TOPOLOGY

    @override
    def get_candidate_groups(
        self, process: Process, requirements: Requirements
    ) -> list[list[Topology]]:
        if not process.has_efficient_cells:
            return [[CascadeTopology()]]
        efficient: list[Topology] = [EfficientCascadeTopology()]
        # Trimming adjusts bias lines, so it needs one for each amplifier.
        if not requirements.trim_bits:
            efficient = [TwoOtaTopology(), LadderTopology(), ResonatorTopology(), *efficient]
        return [efficient, [CascadeTopology()]]

    @override
    def select_reference_voltage(self, process: Process) -> float:
        topology = EfficientCascadeTopology() if process.has_efficient_cells else CascadeTopology()
        return topology.select_reference_voltage(process)
