"""The experiments on each cell: over its valid bias range, and as in the thesis's figures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from analogbss.characterization.cache import load_cell_models
from analogbss.circuit import (
    VREF,
    Cell,
    CellModel,
    CellModelLibrary,
    Circuit,
    composites,
    get_default_cells,
)
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import InputError
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.pdk.process import Process
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.testbench import LogSweep

# The thesis's filter capacitance (its Table 7.1), and the tails' W/L in its figure 7.3(a).
_CAPACITANCE = 5e-12
_TAIL_RATIOS = (2, 3, 4, 5, 8)
# The thesis's figures that sweep the bias voltage of a simple cell.
_BIAS_SWEEP_FIGURES = {"wide_amplifier": "7.3(b)", "sinh": "7.5", "multiplier": "7.7"}
_UNIT_RAMP = np.linspace(-1, 1, 61)


@dataclass(frozen=True)
class ExperimentCurve:
    """One circuit of an experiment. A DC sweep has input voltages `points`, and abscissae `x`."""

    label: str
    testbenches: TestbenchFactory
    points: dict[str, Floats] = field(default_factory=dict)
    x: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Experiment:
    """A family of curves, and the number of the thesis's `figure` that it repeats, if any.

    With a `sweep`, each curve is a frequency response. Otherwise it is the DC current at the
    circuit's last input.
    """

    title: str
    curves: list[ExperimentCurve]
    figure: str | None = None
    sweep: LogSweep | None = None


@dataclass(frozen=True)
class _ExperimentContext:
    """The simple or composite cell `name` on one `process`."""

    name: str
    process: Process

    @property
    def cell(self) -> Cell:
        """The simple cell that is instantiated."""
        return get_default_cells()[get_base_cell(self.name)]

    @cached_property
    def library(self) -> CellModelLibrary:
        return load_cell_models(self.process, [self.cell.name])

    @property
    def model(self) -> CellModel:
        return self.library.models[self.cell.name]

    def get_max_offset(self, pin: str) -> float:
        """Return the upper limit (V) of the range of `pin` that is valid at every bias."""
        return self.model.get_common_reach(pin)

    def with_tail_ratio(self, ratio: int) -> _ExperimentContext:
        """Return a context whose tail transistors have a W/L of `ratio`, and so other models."""
        length = self.process.sizes["tail"][1]
        sizes = self.process.sizes | {"tail": (ratio * length, length)}
        return _ExperimentContext(self.name, replace(self.process, sizes=sizes))

    def create_testbenches(
        self, circuit: Circuit, quiescent_inputs: Mapping[str, float] | None = None
    ) -> TestbenchFactory:
        circuit = replace(circuit, name=self.name)
        netlist = render_transistor_netlist(circuit, self.process, self.library)
        return TestbenchFactory(
            circuit, self.library, netlist, quiescent_inputs=quiescent_inputs or {}
        )

    def create_cell_testbenches(
        self, current: float, quiescent_inputs: Mapping[str, float]
    ) -> TestbenchFactory:
        """Return testbenches for one instance at the bias `current`, with every pin driven."""
        instance = composites.create_instance(self.name, "dut", self.cell.pins, current)
        return self.create_testbenches(Circuit(inputs=self.cell.pins) + instance, quiescent_inputs)

    def create_filter_curve(self, label: str, circuit: Circuit) -> ExperimentCurve:
        ports = Circuit(inputs=("in",), outputs=("out",))
        return ExperimentCurve(label, self.create_testbenches(ports + circuit))

    def create_sweep(self, current: float) -> LogSweep:
        """Return a sweep around the corner frequency of a filter at the bias `current`."""
        corner = self.model.get_transconductance(current) / _CAPACITANCE / (2 * np.pi)
        return LogSweep(float(f"{corner / 30:.1g}"), corner * 10, 40)


def get_cell_titles() -> dict[str, str]:
    """Return the title of every simple and composite cell, by name."""
    titles = {name: cell.title for name, cell in get_default_cells().items()}
    return titles | {name: composite.title for name, composite in _COMPOSITE_CELLS.items()}


def parse_cell_name(text: str) -> str:
    """Return the cell name that matches `text`, ignoring letter case and reading - as _."""
    name, titles = text.strip().lower().replace("-", "_"), get_cell_titles()
    if name not in titles:
        raise InputError(f"{text!r} is neither a design directory nor a cell: {', '.join(titles)}")
    return name


def get_base_cell(name: str) -> str:
    """Return the name of the simple cell whose fitted model describes the cell `name`."""
    return _COMPOSITE_CELLS[name].base_cell if name in _COMPOSITE_CELLS else name


def build_experiments(name: str, process: Process) -> Iterator[Experiment]:
    """Yield the experiments on the cell `name`. The first has the sizes that designs use."""
    context, composite = _ExperimentContext(name, process), _COMPOSITE_CELLS.get(name)
    cell, valid_currents = context.cell, context.model.valid_currents
    build_curve: _CurveBuilder = _build_exponential_curve
    if composite:
        build_curve = composite.build_curve
    elif cell.has_tail:
        build_curve = _build_differential_curve
    central_current = float(np.sqrt(np.prod(valid_currents)))

    def build_curves(currents: Floats) -> list[ExperimentCurve]:
        return [build_curve(context, format_quantity(bias, "A"), bias) for bias in currents]

    if composite and composite.is_filter:
        curves = build_curves(central_current * np.array([0.3, 1.0, 3.0]))
        sweep = context.create_sweep(central_current)
        yield Experiment("Response for several bias currents", curves, sweep=sweep)
    else:
        curves = build_curves(np.geomspace(*valid_currents, 200)[[140, 160, 177, 189, 198]])
        yield Experiment("Output current for several bias currents", curves)
    if not composite and cell.has_weight:
        max_weight = 2 * context.get_max_offset(cell.weight_pins[0])
        curves = [
            _build_differential_curve(
                context, format_quantity(fraction * max_weight, "V"), central_current, fraction
            )
            for fraction in (-0.9, -0.2, 0.1, 0.3, 0.9)
        ]
        yield Experiment("Output current for several weights", curves)
    if process.thesis_voltages:
        yield from _build_thesis_experiments(context)


def _build_thesis_experiments(context: _ExperimentContext) -> Iterator[Experiment]:
    """Yield the thesis's experiments, which set biases as voltages on tails with W = L."""
    nominal_voltage, *swept_voltages = context.process.thesis_voltages
    square_tail = context.with_tail_ratio(1)

    def sweep_bias_voltage(
        build_curve: Callable[[str, float], ExperimentCurve], first_index: int = 0
    ) -> list[ExperimentCurve]:
        model = square_tail.model
        return [
            build_curve(format_quantity(voltage, "V"), model.get_bias_for_voltage(voltage))
            for voltage in swept_voltages[first_index:]
        ]

    if context.name == "wide_amplifier":
        curves, voltage = [], swept_voltages[1]
        for ratio in _TAIL_RATIOS:
            resized = context.with_tail_ratio(ratio)
            current = resized.model.get_bias_for_voltage(voltage)
            curves.append(_build_differential_curve(resized, f"W/L = {ratio}", current))
        title = f"Output current for several tails, at Vb = {format_quantity(voltage, 'V')}"
        yield Experiment(title, curves, "7.3(a)")
    if figure := _BIAS_SWEEP_FIGURES.get(context.name):
        curves = sweep_bias_voltage(partial(_build_differential_curve, square_tail))
        yield Experiment("Output current for several bias voltages", curves, figure)
    if context.name not in ("second_order_section", "canonical_second_order"):
        return
    nominal = square_tail.model.get_bias_for_voltage(nominal_voltage)
    title = "Response for several bias voltages of amplifier "
    sweep = square_tail.create_sweep(nominal)
    if context.name == "second_order_section":
        curves = sweep_bias_voltage(
            lambda label, bias: _build_section_curve(square_tail, label, nominal, bias)
        )
        yield Experiment(title + "3", curves, "7.11", sweep)
    else:
        build = partial(_build_canonical_curve, square_tail)
        curves = sweep_bias_voltage(lambda label, bias: build(label, bias, [nominal], [nominal]), 1)
        yield Experiment(title + "2", curves, "7.14(a)", sweep)
        curves = sweep_bias_voltage(lambda label, bias: build(label, nominal, [nominal], [bias]), 1)
        yield Experiment(title + "3", curves, "7.14(b)", sweep)


def _build_exponential_curve(
    context: _ExperimentContext, label: str, current: float
) -> ExperimentCurve:
    """Sweep the gate of a transistor, or the input of a mirror."""
    cell, library, parameters = context.cell, context.library, context.model.at(current)
    quiescent = {pin: library.get_quiescent_voltage(cell, pin, parameters) for pin in cell.pins}
    (gate,) = cell.signal_pins
    voltages = quiescent[gate] + _UNIT_RAMP * context.get_max_offset(gate)
    testbenches = context.create_cell_testbenches(current, quiescent)
    return ExperimentCurve(label, testbenches, {gate: voltages}, voltages + library.vref)


def _build_differential_curve(
    context: _ExperimentContext, label: str, current: float, weight_fraction: float = 0.5
) -> ExperimentCurve:
    """Sweep the differential input, with any weight input at `weight_fraction` of its range."""
    cell, quiescent = context.cell, {}
    plus, minus = cell.signal_pins
    # A limiter's positive input has a range far wider than its steep region.
    ramp = _UNIT_RAMP * min(context.get_max_offset(plus), context.get_max_offset(minus))
    if cell.has_weight:
        voltage = weight_fraction * context.get_max_offset(cell.weight_pins[0])
        quiescent = dict(zip(cell.weight_pins, (voltage, -voltage), strict=True))
    testbenches = context.create_cell_testbenches(current, quiescent)
    return ExperimentCurve(label, testbenches, {plus: ramp, minus: -ramp}, 2 * ramp)


def _build_vector_multiplier_curve(
    context: _ExperimentContext, label: str, current: float
) -> ExperimentCurve:
    ramp = _UNIT_RAMP * context.get_max_offset(context.cell.signal_pins[0])
    max_weight = context.get_max_offset(context.cell.weight_pins[0])
    points = {"x1": ramp, "x2": ramp / 2, "x3": -ramp / 3}
    weights = {"w1": 0.8 * max_weight, "w2": 0.3 * max_weight, "w3": -0.5 * max_weight}
    weight_pairs = [(node, VREF) for node in weights]
    circuit = Circuit(inputs=(*points, "out"), voltages=weights)
    circuit += composites.build_vector_multiplier("dut", list(points), weight_pairs, "out", current)
    return ExperimentCurve(label, context.create_testbenches(circuit), points, ramp)


def _build_converter_curve(
    context: _ExperimentContext, label: str, current: float
) -> ExperimentCurve:
    ramp = _UNIT_RAMP * context.get_max_offset(context.cell.output_pin)
    circuit = Circuit(inputs=("out",)) + composites.build_converter("dut", "out", current)
    return ExperimentCurve(label, context.create_testbenches(circuit), {"out": ramp}, ramp)


def _build_section_curve(
    context: _ExperimentContext, label: str, current: float, feedback_current: float | None = None
) -> ExperimentCurve:
    currents = (current, current, feedback_current or current)
    circuit = composites.build_second_order_section("dut", "in", "out", currents, _CAPACITANCE)
    return context.create_filter_curve(label, circuit)


def _build_second_order_curve(
    context: _ExperimentContext, label: str, current: float
) -> ExperimentCurve:
    return _build_canonical_curve(context, label, current, [current / 2], [current])


def _build_butterworth_curve(
    context: _ExperimentContext, label: str, current: float
) -> ExperimentCurve:
    parameters = context.model.at(current)
    # ngspice cannot find the operating point of a chain of three nearly ideal integrators.
    is_lossy = abs(parameters["conductance"]) * parameters["range"] > 1e-4 * parameters["gain"]
    order = 4 if is_lossy else 3
    poles = np.exp(1j * np.pi * np.arange(order + 1, 3 * order, 2) / (2 * order))
    a = np.poly(poles).real[::-1]
    # With equal feedback currents, each forward current is a ratio of two coefficients.
    forward_currents = (2 * current * a[:-2] / a[1:-1] / a[-2]).tolist()
    feedback_currents = [2 * current] * (order - 1)
    return _build_canonical_curve(context, label, 2 * current, forward_currents, feedback_currents)


def _build_canonical_curve(
    context: _ExperimentContext,
    label: str,
    input_current: float,
    forward_currents: Sequence[float],
    feedback_currents: Sequence[float],
) -> ExperimentCurve:
    states = ["out", *(f"v{index + 2}" for index in range(len(forward_currents)))]
    capacitances = [_CAPACITANCE] * len(states)
    circuit = composites.build_canonical_filter(
        "dut", "in", states, capacitances, input_current, forward_currents, feedback_currents
    )
    return context.create_filter_curve(label, circuit)


type _CurveBuilder = Callable[[_ExperimentContext, str, float], ExperimentCurve]


@dataclass(frozen=True)
class _CompositeCell:
    """A cell made of instances of `base_cell`. A filter's experiments are frequency responses."""

    title: str
    base_cell: str
    build_curve: _CurveBuilder
    is_filter: bool = False


_COMPOSITE_CELLS = {
    "vector_multiplier": _CompositeCell(
        "Vector multiplier", "fast_multiplier", _build_vector_multiplier_curve
    ),
    "converter": _CompositeCell(
        "Current-to-voltage converter", "amplifier", _build_converter_curve
    ),
    "second_order_section": _CompositeCell(
        "Mead's second-order section", "amplifier", _build_section_curve, is_filter=True
    ),
    "canonical_second_order": _CompositeCell(
        "Canonical second-order filter", "amplifier", _build_second_order_curve, is_filter=True
    ),
    "canonical_order_n": _CompositeCell(
        "Canonical order-n filter", "amplifier", _build_butterworth_curve, is_filter=True
    ),
}
