"""Circuits as plain data, the cells that they instantiate, and the cells' equations."""

from analogbss.circuit.cell_model import CellModel, CellModelLibrary
from analogbss.circuit.cells import (
    Cell,
    CellLibrary,
    get_default_cells,
    register_cell,
    unregister_cell,
)
from analogbss.circuit.circuit import GROUND, SUPPLY, VREF, Capacitor, Circuit, Instance

__all__ = [
    "GROUND",
    "SUPPLY",
    "VREF",
    "Capacitor",
    "Cell",
    "CellLibrary",
    "CellModel",
    "CellModelLibrary",
    "Circuit",
    "Instance",
    "get_default_cells",
    "register_cell",
    "unregister_cell",
]
