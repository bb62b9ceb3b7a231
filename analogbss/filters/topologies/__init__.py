"""Filter topologies and their registry."""

from analogbss.filters.topologies.base import SectionListing, Topology
from analogbss.filters.topologies.flow_graph import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowGraph,
    FlowNode,
)
from analogbss.filters.topologies.registry import (
    find_topology,
    get_fallback_name,
    get_topology,
    get_topology_names,
    register_topology,
    unregister_topology,
)

__all__ = [
    "INPUT_NODE",
    "OUTPUT_NODE",
    "FlowBranch",
    "FlowGraph",
    "FlowNode",
    "SectionListing",
    "Topology",
    "find_topology",
    "get_fallback_name",
    "get_topology",
    "get_topology_names",
    "register_topology",
    "unregister_topology",
]
