"""Conversion between a separator's weights and their control voltages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analogbss.circuit import VREF, CellModelLibrary, Circuit, Instance
from analogbss.common.numerics import Floats
from analogbss.network import Network, Path
from analogbss.network.ladder import Ladder


def get_weight_names(path: Path) -> list[str]:
    """Return the name of the path's direct weight, followed by those of its state weights."""
    suffix = f"{path.to}_{path.source}"
    return [f"d{suffix}", *(f"c{suffix}_{index + 1}" for index in range(path.order))]


def get_state_nodes(path: Path) -> list[str]:
    """Return the node names of the path's states."""
    return [f"x{path.to}_{path.source}_{index + 1}" for index in range(path.order)]


def get_ladder_weights(network: Network) -> Floats:
    """Return the weights of `network`, in the order and on the scale of `WeightMapping`."""
    return np.concatenate([Ladder.from_path(path).weights for path in network.paths])


@dataclass(frozen=True, eq=False)
class WeightMapping:
    """The relation `weights = full_scales * tanh(voltages / voltage_scales)` of a separator.

    A weight's voltage is that of its multiplier's pin `wm` minus that of its pin `wp`. Each weight
    multiplies a signal with a peak gain of 1.

    Parameters
    ----------
    network : Network
        The network whose paths the weights belong to.
    names : list of str
        The name of each weight. In an adaptive design, it is also the name of the weight's node.
    pins : list of (str, str)
        The nodes on the pins `wp` and `wm` of each weight's multiplier.
    full_scales : ndarray
        The limit of each weight for a large voltage.
    voltage_scales : ndarray
        The linear range of each weight input, in V.
    max_voltages : ndarray
        The largest voltage for which each multiplier's model is valid, in V.
    """

    network: Network
    names: list[str]
    pins: list[tuple[str, str]]
    full_scales: Floats
    voltage_scales: Floats
    max_voltages: Floats

    @classmethod
    def from_circuit(cls, network: Network, circuit: Circuit, library: CellModelLibrary) -> Self:
        """Derive the mapping from the multipliers and converters of a separator's `circuit`."""

        def get_transconductance(instance: Instance) -> float:
            return library.models[instance.cell].get_transconductance(circuit.biases[instance.bias])

        multipliers, converters = {}, {}
        for instance in circuit.instances:
            if instance.name.startswith("weigh"):
                multipliers[instance.pins["wm"].removesuffix("_m")] = instance
            elif instance.name.startswith("convert"):
                converters[instance.output] = instance

        names = [name for path in network.paths for name in get_weight_names(path)]
        pins, full_scales, voltage_scales, max_voltages = [], [], [], []
        for name in names:
            multiplier = multipliers[name]
            converter = converters[multiplier.output]
            pins.append((multiplier.pins["wp"], multiplier.pins["wm"]))
            full_scales.append(get_transconductance(multiplier) / get_transconductance(converter))
            voltage_scales.append(library.get_parameters(circuit, multiplier)["weight_range"])
            driven_pin_count = 1 if multiplier.pins["wp"] == VREF else 2
            max_voltages.append(driven_pin_count * library.models[multiplier.cell].reach["wm"][1])
        return cls(
            network,
            names,
            pins,
            np.array(full_scales),
            np.array(voltage_scales),
            np.array(max_voltages),
        )

    def values(self, voltages: Floats) -> Floats:
        """Convert control voltages to weights.

        Parameters
        ----------
        voltages : ndarray
            Voltages in V, relative to the reference. The last axis is in the order of `names`.

        Returns
        -------
        ndarray
            The weights, with the same shape.
        """
        return np.asarray(self.full_scales * np.tanh(voltages / self.voltage_scales))

    def to_voltages(self, weights: Floats) -> Floats:
        """Convert `weights` to control voltages (V), which are clipped to `max_voltages`."""
        max_fractions = np.tanh(self.max_voltages / self.voltage_scales)
        fractions = np.clip(weights / self.full_scales, -max_fractions, max_fractions)
        return np.asarray(self.voltage_scales * np.arctanh(fractions))

    def to_network(self, weights: Sequence[float] | Floats) -> Network:
        """Return a network with the poles of `network` and the given `weights`."""
        remaining_weights = iter(weights)
        paths = []
        for path in self.network.paths:
            path_weights = np.array([next(remaining_weights) for _ in get_weight_names(path)])
            paths.append(replace(Ladder.from_path(path), weights=path_weights).to_path(path))
        return Network(self.network.channels, tuple(paths))
