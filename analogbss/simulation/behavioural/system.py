"""The nodal equations of a circuit, as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.circuit import GROUND, SUPPLY, VREF, CellModelLibrary, Circuit
from analogbss.circuit.cell_equations import FUNCTIONS, BranchCurrent, FunctionName
from analogbss.circuit.cell_model import Interval
from analogbss.circuit.instance_model import (
    InstanceModel,
    build_instance_model,
    build_storage_model,
)
from analogbss.common.numerics import Floats, Integers
from analogbss.common.units import format_quantity
from analogbss.errors import InputError

FUNCTION_CODES: dict[FunctionName, int] = {"tanh": 0, "sinh": 1, "exp": 2}


@dataclass(frozen=True)
class NodalSystem:
    """The equations `capacitance @ w' = conductance @ w + injection @ branches(w)`.

    The state vector w holds the free node voltages, the input voltages and a constant 1. Voltages
    are relative to the reference. Each matrix has a row for every free node, where the equation
    holds, and for every input, where the right side minus the left is the current out of it.

    In a Monte Carlo batch, w, `conductance`, `injection` and `arguments` have a leading sample
    axis.

    Attributes
    ----------
    nodes : list of str
        The free nodes, followed by the inputs.
    free_count : int
        Number of free nodes.
    internal_count : int
        Number of free nodes, at their end, that are internal to cells.
    observed_count : int
        Number of leading free nodes that a transient computes. No branch reads the others.
    arguments, function_codes : ndarray
        Factor k is the function with the code `function_codes[k]`, of `arguments[k] @ w`.
    factors : ndarray
        The indices [branch, 2] of the factors whose product is the branch; -1 for no factor.
    limits : ndarray
        The range [node, 2] (V) in which the cell models are valid.
    """

    nodes: list[str]
    free_count: int
    internal_count: int
    observed_count: int
    capacitance: Floats
    conductance: Floats
    injection: Floats
    arguments: Floats
    function_codes: Integers
    factors: Integers
    limits: Floats

    @classmethod
    def from_circuit(cls, circuit: Circuit, library: CellModelLibrary) -> NodalSystem:
        """Assemble the whole `circuit`, in the first phase of its schedule."""
        phase = circuit.schedule.phases[0]
        models = [
            build_instance_model(circuit, instance, library, phase)
            for instance in circuit.instances
        ]
        models += [
            build_storage_model(node, storage, phase)
            for node, storage in circuit.storage_nodes.items()
        ]
        sources = [BranchCurrent(node, value) for node, value in circuit.currents.items()]
        models.append(InstanceModel(sources, list(circuit.capacitors), []))
        fixed_voltages = get_fixed_voltages(circuit, library)
        limits = library.get_voltage_limits(circuit)
        return cls.from_models(models, circuit.free_nodes, circuit.inputs, fixed_voltages, limits)

    @classmethod
    def from_models(
        cls,
        models: Sequence[InstanceModel],
        free_nodes: Sequence[str],
        inputs: Sequence[str],
        fixed_voltages: Mapping[str, float],
        limits: Mapping[str, Interval],
    ) -> NodalSystem:
        """Assemble the equations of `free_nodes` and of the internal nodes of `models`.

        A capacitor to a node that is neither free nor an input is treated as grounded.
        """
        currents = [current for model in models for current in model.currents]
        factor_inputs = {
            node for current in currents for factor in current.factors for node, _ in factor.weights
        }
        internal_nodes = sorted(
            (node for model in models for node in model.internal_nodes),
            key=lambda node: node not in factor_inputs,
        )
        nodes = [*free_nodes, *internal_nodes, *inputs]
        node_indices, size = {node: index for index, node in enumerate(nodes)}, len(nodes)
        batch_shape = max((getattr(current.gain, "shape", ()) for current in currents), default=())

        def build_row(weights: Iterable[tuple[str, float]], offset: float = 0.0) -> Floats:
            """Return the row that maps w to `offset` plus the weighted sum of node voltages."""
            row = np.zeros((size + 1, *batch_shape))
            row[-1] = offset
            for node, weight in weights:
                row[node_indices.get(node, -1)] += weight * fixed_voltages.get(node, 1.0)
            return row

        def get_terminals(plus: str, minus: str) -> list[tuple[int, int]]:
            """Return the index and the sign of each of the two nodes that is in this system."""
            terminals = ((plus, 1), (minus, -1))
            return [(node_indices[node], sign) for node, sign in terminals if node in node_indices]

        capacitance = np.zeros((size, size + 1))
        for capacitor in (capacitor for model in models for capacitor in model.capacitors):
            terminals = get_terminals(capacitor.node, capacitor.other_node)
            for row, row_sign in terminals:
                for column, column_sign in terminals:
                    capacitance[row, column] += row_sign * column_sign * capacitor.value

        conductance = np.zeros((size, size + 1, *batch_shape))
        injection: dict[tuple[Any, ...], Floats] = {}
        arguments: list[Floats] = []
        codes: list[int] = []
        factors: list[list[int]] = []
        for current in currents:
            # A factor that reads only fixed nodes is a constant, and is folded into the gain.
            gain, variable_factors = current.gain, []
            for factor in current.factors:
                argument = build_row(factor.weights, factor.offset)
                if argument[:-1].any():
                    variable_factors.append((FUNCTION_CODES[factor.function], argument))
                else:
                    gain = gain * FUNCTIONS[factor.function](argument[-1])
            # Currents that differ only in their gains are merged into one branch.
            signature = ((code, argument.tobytes()) for code, argument in variable_factors)
            key = (current.sink, current.source, *signature)
            if variable_factors and key not in injection:
                factors.append([*range(len(codes), len(codes) + len(variable_factors)), -1][:2])
                codes += [code for code, _ in variable_factors]
                arguments += [argument for _, argument in variable_factors]
                injection[key] = np.zeros((size, *batch_shape))
            for row, sign in get_terminals(current.sink, current.source):
                if variable_factors:
                    injection[key][row] += sign * gain
                elif current.control:
                    conductance[row] += build_row([(current.control, sign * gain)])
                else:
                    conductance[row, -1] += sign * gain

        for node in fixed_voltages.keys() & limits.keys():
            _check_limit(node, fixed_voltages[node], *limits[node])
        node_limits = [limits.get(node, (-np.inf, np.inf)) for node in nodes]
        return cls(
            nodes,
            len(free_nodes) + len(internal_nodes),
            len(internal_nodes),
            len(free_nodes) + len(factor_inputs.intersection(internal_nodes)),
            capacitance,
            conductance.T.swapaxes(-1, -2),
            np.reshape(list(injection.values()), (len(factors), size, *batch_shape)).T,
            np.reshape(arguments, (len(codes), size + 1, *batch_shape)).T.swapaxes(-1, -2),
            np.array(codes, np.int64),
            np.array(factors, np.int64).reshape(-1, 2),
            np.array(node_limits).reshape(-1, 2),
        )

    @property
    def input_nodes(self) -> list[str]:
        """The nodes whose voltages are given."""
        return self.nodes[self.free_count :]

    def evaluate_branches(self, w: Floats) -> tuple[Floats, Floats]:
        """Return each branch's value at `w`, and its slopes [branch, 2] by its factors' arguments.

        `w` may have one row for each of several states.
        """
        z = _multiply_state(self.arguments, w)
        # Complex-step differentiation is exact, and needs no formulas for the derivatives. The
        # last element stays 1, for the factor index -1.
        results = np.ones((*z.shape[:-1], z.shape[-1] + 1), complex)
        for function, code in FUNCTION_CODES.items():
            if len(indices := (self.function_codes == code).nonzero()[0]):
                results[..., indices] = FUNCTIONS[function](z[..., indices] + 1e-30j)
        values, slopes = results.real[..., self.factors], results.imag[..., self.factors] * 1e30
        return values.prod(axis=-1), slopes * values[..., ::-1]

    def compute_tangents(self, slopes: Floats) -> Floats:
        """Return the linear part of each branch for these `slopes`, as a row that multiplies w."""
        rows = self.arguments[..., self.factors, :]
        return np.asarray(np.einsum("...bf,...bfw->...bw", slopes, rows))

    def compute_jacobian(self, w: Floats) -> Floats:
        """Return the Jacobian of the right side of the equations at `w`."""
        return self.evaluate_with_jacobian(w)[1]

    def evaluate_with_jacobian(self, w: Floats) -> tuple[Floats, Floats]:
        """Return the right side of the equations at `w`, and its Jacobian."""
        values, slopes = self.evaluate_branches(w)
        currents = _multiply_state(self.conductance, w) + _multiply_state(self.injection, values)
        return currents, self.conductance + self.injection @ self.compute_tangents(slopes)

    def clip_state(self, w: Floats) -> Floats:
        """Return `w` with each voltage clipped to its `limits`."""
        return np.append(np.clip(w[:-1], *self.limits.T), 1.0)

    def check_limits(self, w: Floats, time_label: str = "") -> None:
        """Raise an `InputError`, which includes `time_label`, if `w` is outside `limits`."""
        low, high = self.limits.T
        for index in np.flatnonzero((w[:-1] < low) | (w[:-1] > high)):
            _check_limit(self.nodes[index], w[index], low[index], high[index], time_label)


def get_fixed_voltages(circuit: Circuit, library: CellModelLibrary) -> dict[str, float]:
    """Return the voltages of the rails and of the fixed nodes, relative to the reference."""
    return {GROUND: -library.vref, SUPPLY: library.vdd - library.vref, VREF: 0.0} | circuit.voltages


def _multiply_state(matrix: Floats, w: Floats) -> Floats:
    """Return `matrix @ w`, where either may have a leading batch axis."""
    return np.asarray(w @ matrix.T if matrix.ndim == 2 else (matrix @ w[..., None])[..., 0])


def _check_limit(node: str, voltage: float, low: float, high: float, time_label: str = "") -> None:
    if not low - 1e-9 <= voltage <= high + 1e-9:
        raise InputError(
            f"node {node} reaches {format_quantity(voltage, 'V')} from the reference{time_label}, "
            f"but its cells' models are valid from {format_quantity(low, 'V')} to "
            f"{format_quantity(high, 'V')}. Use a smaller input, or transistor level"
        )
