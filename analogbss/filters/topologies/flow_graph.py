"""A filter as a signal-flow graph of ideal integrators and sums, without component values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from analogbss.circuit import VREF
from analogbss.common.numerics import Complexes, Floats

INPUT_NODE, OUTPUT_NODE = "in", "out"


@dataclass(frozen=True)
class FlowNode:
    """A state (an integrator's output) or a summing node.

    The branches into a state add up to its time derivative. The branches into a sum add up to zero.

    Parameters
    ----------
    name : str
        The node's name in the circuit.
    natural_frequency : float
        Natural frequency of the poles whose loop contains the node, in rad/s; 0 outside any loop.
    quality_factor : float
        Q of those poles; 0 outside any loop.
    is_sum : bool
        Whether the node is a sum rather than a state.
    notch_frequency : float
        Frequency of the zeros that a sum realises, in rad/s.
    """

    name: str
    natural_frequency: float
    quality_factor: float
    is_sum: bool = False
    notch_frequency: float = 0.0


@dataclass(frozen=True)
class FlowBranch:
    """An amplifier that adds `gain * (plus - minus)` to the node `output`, or a coupling capacitor.

    Parameters
    ----------
    name : str
        The name of the instance or capacitor in the circuit.
    plus : str
        The non-inverting input node.
    output : str
        The driven node.
    gain : float
        In rad/s for an amplifier that drives a state, and otherwise dimensionless.
    role : {"pole", "zero", "converter", "coupling"}
        A `pole` branch closes a loop. A `zero` branch does not, so its gain may be arbitrarily
        small. A `converter` converts a sum's currents to its voltage. A `coupling` is a capacitor,
        which adds `gain` times the time derivative of `plus`.
    minus : str
        The inverting input node.
    trim_gain : float
        Typical magnitude of the term that amplifier lag adds in parallel with this branch. A branch
        with a smaller `gain` is a trim: tuning sets it, with either sign, to cancel that term.
    copy_count : int
        With a shared bias, the number of parallel amplifiers that together realise `gain`.
    """

    name: str
    plus: str
    output: str
    gain: float
    role: Literal["pole", "zero", "converter", "coupling"]
    minus: str = VREF
    trim_gain: float = 0.0
    copy_count: int = 1

    @property
    def is_trim(self) -> bool:
        return abs(self.gain) < self.trim_gain

    @property
    def gain_magnitude(self) -> float:
        """The magnitude that the branch is sized for: that of `gain`, or `trim_gain` for a trim."""
        return max(abs(self.gain), self.trim_gain)


type FlowElement = FlowNode | FlowBranch


@dataclass(frozen=True)
class FlowGraph:
    """A signal-flow graph from `INPUT_NODE` to `OUTPUT_NODE`.

    Parameters
    ----------
    nodes : tuple of FlowNode
        All nodes except the input and the reference.
    branches : tuple of FlowBranch
        The amplifiers and coupling capacitors.
    """

    nodes: tuple[FlowNode, ...]
    branches: tuple[FlowBranch, ...]

    @classmethod
    def from_elements(cls, elements: Iterable[FlowElement]) -> Self:
        """Build a graph, omitting branches whose `gain` and `trim_gain` are both zero.

        Parameters
        ----------
        elements : iterable of FlowNode or FlowBranch
            The nodes and branches, in any order.

        Returns
        -------
        FlowGraph
            The graph.
        """
        elements = list(elements)
        nodes = [element for element in elements if isinstance(element, FlowNode)]
        branches = [element for element in elements if isinstance(element, FlowBranch)]
        return cls(tuple(nodes), tuple(branch for branch in branches if branch.gain_magnitude))

    @cached_property
    def amplifiers(self) -> list[FlowBranch]:
        return [branch for branch in self.branches if branch.role != "coupling"]

    @cached_property
    def couplings(self) -> list[FlowBranch]:
        return [branch for branch in self.branches if branch.role == "coupling"]

    def get_driving_branches(self, node_name: str) -> list[FlowBranch]:
        """Return the amplifier branches whose output is `node_name`."""
        return [branch for branch in self.amplifiers if branch.output == node_name]

    def multiply_copies(self, factor: int) -> Self:
        """Return a graph with `factor` times as many parallel amplifiers in each branch."""
        branches = (
            replace(branch, copy_count=factor * branch.copy_count) for branch in self.branches
        )
        return replace(self, branches=tuple(branches))

    def compute_peak_gains(self, frequencies: Floats) -> dict[str, float]:
        """Return the maximum gain from the input to each node, over `frequencies` (Hz)."""
        gains = self.compute_node_gains(frequencies)
        return {node.name: float(np.abs(gains[node.name]).max()) for node in self.nodes}

    def compute_node_gains(self, frequencies: Floats) -> dict[str, Complexes]:
        """Return the gain from the input to itself and to each node, at `frequencies` (Hz)."""
        names, matrices = [node.name for node in self.nodes], self._build_matrices(frequencies)
        gains = -np.linalg.solve(matrices[:, :, :-2], matrices[:, :, -2:-1])[:, :, 0]
        input_gains = np.ones(len(frequencies), complex)
        return dict(zip(names, gains.T, strict=True)) | {INPUT_NODE: input_gains}

    def compute_injection_gains(self, frequencies: Floats) -> dict[str, Complexes]:
        """Return the gain to the output from a term that is added to each node's branches."""
        names = [node.name for node in self.nodes]
        inverses = np.linalg.inv(self._build_matrices(frequencies)[:, :, :-2])
        return dict(zip(names, -inverses[:, names.index(OUTPUT_NODE)].T, strict=True))

    def _build_matrices(self, frequencies: Floats) -> Complexes:
        """Return the equations [frequency, node, column], with the input and reference last."""
        names = [node.name for node in self.nodes]
        indices = {name: index for index, name in enumerate([*names, INPUT_NODE, VREF])}
        # The nodal equations are (static + s * derivative) @ voltages = 0.
        static, derivative = np.zeros((2, len(names), len(indices)))
        np.fill_diagonal(derivative, [-float(not node.is_sum) for node in self.nodes])
        for branch in self.branches:
            row = (derivative if branch.role == "coupling" else static)[indices[branch.output]]
            row[[indices[branch.plus], indices[branch.minus]]] += branch.gain, -branch.gain
        return np.asarray(static + 2j * np.pi * frequencies[:, None, None] * derivative)

    def scale_states(self, factors: Mapping[str, float]) -> Self:
        """Return a graph in which the voltage of each state in `factors` is multiplied.

        A scaled state may drive only single-ended branches.
        """

        def scale_branch(branch: FlowBranch) -> FlowBranch:
            source = branch.minus if branch.plus == VREF else branch.plus
            ratio = factors.get(branch.output, 1.0) / factors.get(source, 1.0)
            return replace(
                branch, gain=branch.gain * ratio, trim_gain=branch.trim_gain * abs(ratio)
            )

        return replace(self, branches=tuple(map(scale_branch, self.branches)))

    def equalize_peaks(self, states: Iterable[str], peak_gain: float, frequencies: Floats) -> Self:
        """Return a graph in which each of `states` peaks at `peak_gain` over `frequencies` (Hz)."""
        peak_gains = self.compute_peak_gains(frequencies)
        return self.scale_states({name: peak_gain / peak_gains[name] for name in states})
