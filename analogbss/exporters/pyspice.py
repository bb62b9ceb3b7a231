"""Wraps a netlist as a PySpice subcircuit."""

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit import SUPPLY, VREF, Circuit
from analogbss.netlisting.netlist import Netlist


class NetlistSubCircuit(SubCircuit):  # type: ignore[misc]
    """A subcircuit that PySpice writes as the text of `netlist`, with its models and nodesets.

    Parameters
    ----------
    circuit : Circuit
        Gives the subcircuit's name and ports.
    netlist : Netlist or str
        Defines that subcircuit.
    """

    def __init__(self, circuit: Circuit, netlist: Netlist | str) -> None:
        super().__init__(circuit.name, *circuit.ports, SUPPLY, VREF)
        self._source_circuit, self._source_text = circuit, str(netlist)

    def __str__(self) -> str:
        return self._source_text

    def clone(self, name: str | None = None) -> NetlistSubCircuit:
        """Return a copy. `name` is ignored, since the netlist's text fixes the name."""
        return NetlistSubCircuit(self._source_circuit, self._source_text)
