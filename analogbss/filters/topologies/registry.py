"""The registry of filter topologies."""

import re

from analogbss.common.units import parse_choice
from analogbss.errors import InputError
from analogbss.filters.topologies.auto import AutoTopology
from analogbss.filters.topologies.base import Topology
from analogbss.filters.topologies.canonical import CanonicalTopology
from analogbss.filters.topologies.cascade import CascadeTopology
from analogbss.filters.topologies.efficient_cascade import EfficientCascadeTopology
from analogbss.filters.topologies.ladder import LadderTopology
from analogbss.filters.topologies.mead import MeadTopology
from analogbss.filters.topologies.resonator import ResonatorTopology
from analogbss.filters.topologies.two_ota import TwoOtaTopology

_TOPOLOGIES: dict[str, Topology] = {
    topology.name: topology
    for topology in (
        AutoTopology(),
        CascadeTopology(),
        CanonicalTopology(),
        MeadTopology(),
        TwoOtaTopology(),
        ResonatorTopology(),
        LadderTopology(),
        EfficientCascadeTopology(),
    )
}


def register_topology(topology: Topology) -> None:
    """Make `topology` available to `analogbss.size` under `topology.name`.

    Parameters
    ----------
    topology : Topology
        An instance of a subclass of `Topology`.

    Raises
    ------
    InputError
        If the name is invalid or already registered, or `topology.fallback` is not registered.
    """
    if not isinstance(topology, Topology):
        raise InputError(f"topology must be an instance of a Topology subclass, not {topology!r}")
    name = getattr(topology, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]*", name)):
        raise InputError(
            f"topology.name={name!r} is invalid: it must start with a letter, and contain only "
            "lower-case letters, digits, - and _"
        )
    if existing := find_topology(name):
        raise InputError(f"topology.name={name!r} is already registered as {existing.name!r}")
    if topology.fallback is not None:
        get_topology(topology.fallback)
    _TOPOLOGIES[name] = topology


def unregister_topology(name: str) -> None:
    """Remove a topology from the registry.

    Parameters
    ----------
    name : str
        The name of a registered topology.
    """
    del _TOPOLOGIES[get_topology(name).name]


def get_topology(name: str) -> Topology:
    """Return a registered topology.

    Parameters
    ----------
    name : str
        Its name. Letter case, hyphens and underscores are ignored.

    Returns
    -------
    Topology
        The registered instance.

    Raises
    ------
    InputError
        If `name` is not registered. The message lists the registered names.
    """
    return _TOPOLOGIES[parse_choice(name, _TOPOLOGIES, "topology")]


def find_topology(name: str) -> Topology | None:
    """Look up a topology that may be unregistered, such as that of a stored design.

    Parameters
    ----------
    name : str
        Its name, as for `get_topology`.

    Returns
    -------
    Topology or None
        The registered instance, or None.
    """
    try:
        return get_topology(name)
    except InputError:
        return None


def get_fallback_name(name: str) -> str | None:
    """Return the name of the topology to suggest when another one fails.

    Parameters
    ----------
    name : str
        The name of the topology that failed. If it is not registered, the default applies.

    Returns
    -------
    str or None
        The name to suggest, or None if there is no alternative.
    """
    return (find_topology(name) or Topology).fallback


def get_topology_names() -> list[str]:
    """Return the names of all topologies.

    Returns
    -------
    list of str
        The names, in order of registration.
    """
    return list(_TOPOLOGIES)
