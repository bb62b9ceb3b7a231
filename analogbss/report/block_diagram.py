"""A block schematic: for each node, the cells that drive it and its capacitors.

Inputs are labelled with their node names instead of being wired, as on any dense schematic.
"""

from dataclasses import dataclass

from analogbss.circuit import Circuit
from analogbss.common.units import format_quantity

# In pixels.
DIAGRAM_WIDTH, ROW_HEIGHT = 990, 62
_BLOCK_WIDTH, _BLOCK_PADDING = 330, 34
MAX_CELL_COUNT = 150


@dataclass(frozen=True)
class CellSymbol:
    """The labels of one instance. `inputs` and `weight` are node names."""

    name: str
    bias: str
    inputs: tuple[str, ...]
    weight: str | None


@dataclass(frozen=True)
class NodeBlock:
    """One node at (`x`, `y`). `capacitors` are (formatted value, other node) pairs."""

    node: str
    is_output: bool
    x: int
    y: int
    symbols: list[CellSymbol]
    capacitors: list[tuple[str, str]]


def arrange_blocks(circuit: Circuit) -> tuple[list[NodeBlock], int]:
    """Return the blocks in instance order, which follows the signal, and their total height."""
    symbols_by_node: dict[str, list[CellSymbol]] = {}
    for instance in circuit.instances[:MAX_CELL_COUNT]:
        cell = circuit.get_cell(instance)
        symbol = CellSymbol(
            name=instance.name,
            bias=format_quantity(circuit.biases[instance.bias], "A"),
            inputs=tuple(instance.pins[pin] for pin in cell.signal_pins),
            weight=", ".join(instance.pins[pin] for pin in cell.weight_pins) or None,
        )
        symbols_by_node.setdefault(instance.output, []).append(symbol)
    blocks, top, bottom = [], 0, 0
    for index, (node, symbols) in enumerate(symbols_by_node.items()):
        column = index % (DIAGRAM_WIDTH // _BLOCK_WIDTH)
        if column == 0:
            top = bottom
        capacitors = [
            (format_quantity(capacitor.value, "F"), capacitor.other_node)
            for capacitor in circuit.capacitors
            if capacitor.node == node
        ]
        is_output = node in circuit.outputs
        blocks.append(NodeBlock(node, is_output, column * _BLOCK_WIDTH, top, symbols, capacitors))
        height = ROW_HEIGHT * max(len(symbols), len(capacitors)) + _BLOCK_PADDING
        bottom = max(bottom, top + height)
    return blocks, bottom
