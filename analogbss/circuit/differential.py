"""The pseudo-differential form of a single-ended circuit."""

from dataclasses import replace

from analogbss.circuit.circuit import MINUS_SUFFIX, PLUS_SUFFIX, RAILS, Circuit
from analogbss.errors import InputError


def build_differential_circuit(circuit: Circuit) -> Circuit:
    """Return two copies of `circuit` that share its bias lines and fixed voltages.

    The copies carry opposite halves of each signal, so their even harmonics cancel. A port `in`
    becomes `inp` and `inm`. Every other node and element gets the suffix `_p` or `_m`.
    """
    if circuit.is_differential or circuit.storage_nodes:
        raise InputError(
            f"{circuit.name} cannot be made differential: it must be single-ended, and have no "
            "storage nodes"
        )
    plus, minus = (_rename_half(circuit, suffix) for suffix in (PLUS_SUFFIX, MINUS_SUFFIX))
    return replace(
        plus + minus,
        inputs=_interleave_nodes(plus.inputs, minus.inputs),
        outputs=_interleave_nodes(plus.outputs, minus.outputs),
        is_differential=True,
    )


def _rename_half(circuit: Circuit, suffix: str) -> Circuit:
    shared_nodes = {*RAILS, *circuit.biases, *circuit.voltages}

    def rename_node(node: str) -> str:
        if node in shared_nodes:
            return node
        return node + suffix if node in circuit.ports else f"{node}_{suffix}"

    return replace(
        circuit,
        inputs=tuple(map(rename_node, circuit.inputs)),
        outputs=tuple(map(rename_node, circuit.outputs)),
        instances=tuple(
            replace(
                instance,
                name=f"{instance.name}_{suffix}",
                pins={pin: rename_node(node) for pin, node in instance.pins.items()},
            )
            for instance in circuit.instances
        ),
        capacitors=tuple(
            replace(
                capacitor,
                name=f"{capacitor.name}_{suffix}",
                node=rename_node(capacitor.node),
                other_node=rename_node(capacitor.other_node),
            )
            for capacitor in circuit.capacitors
        ),
        currents={rename_node(node): current for node, current in circuit.currents.items()},
    )


def _interleave_nodes(plus: tuple[str, ...], minus: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(node for pair in zip(plus, minus, strict=True) for node in pair)
