"""Runs the analyses of a circuit in ngspice, at whichever level its netlist is written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analogbss.circuit import SUPPLY, VREF
from analogbss.circuit.cell_model import Interval
from analogbss.common.numerics import Complexes, Floats
from analogbss.common.units import format_quantity
from analogbss.common.workers import map_parallel
from analogbss.errors import SimulatorError
from analogbss.netlisting.hierarchy import flatten_mosfets
from analogbss.netlisting.parser import parse_netlist
from analogbss.netlisting.transforms import remove_initial_conditions
from analogbss.signals import Signal
from analogbss.signals.rawfile import RawPlot
from analogbss.signals.resampling import (
    MIN_FACTOR,
    choose_factor,
    downsample_values,
    upsample_signal,
)
from analogbss.simulation.ngspice import runner
from analogbss.simulation.ngspice.ac_correction import (
    AcCorrection,
    is_ac_inexact,
    measure_ac_corrections,
)
from analogbss.simulation.ngspice.deck_renderer import DeckRenderer
from analogbss.simulation.ngspice.runner import ExpectedPlot
from analogbss.simulation.testbench import (
    LogSweep,
    SweepResult,
    TransientResult,
    build_input_table,
    get_storage_stride,
)

_SUPPLY_CURRENT = "i(vdd)"


@dataclass(frozen=True, eq=False)
class AcResult:
    """An AC analysis from one input, with its operating point.

    Attributes
    ----------
    gains : ndarray
        Indexed [frequency, output].
    voltages : dict
        Each free node's quiescent voltage relative to vref, the outputs first.
    offsets : ndarray
        Each output's quiescent voltage: relative to vref, or between its two ports.
    power : float
        The quiescent power, in watts.
    """

    gains: Complexes
    voltages: dict[str, float]
    offsets: Floats
    power: float


@dataclass(frozen=True)
class SpiceTestbench(DeckRenderer):
    """The `Testbench` that runs ngspice. `DeckRenderer` has the circuit and its conditions.

    Attributes
    ----------
    compute_poles : callable, optional
        Returns the expected poles (rad/s), which set the duration of the start-up check.
    run_deck : callable
        Has the signature of `runner.run_deck`.
    corrects_ac : bool
        Whether small-signal analyses apply `ac_corrections`.
    """

    compute_poles: Callable[[], Complexes] | None = None
    run_deck: Callable[..., list[RawPlot]] = field(default_factory=lambda: runner.run_deck)
    corrects_ac: bool = True

    def with_relaxed_tolerances(self) -> SpiceTestbench:
        """Return a faster testbench for long runs whose feedback corrects small errors."""
        return replace(
            self, relative_tolerance=3e-4, current_tolerance=1e-12, has_sample_breakpoints=False
        )

    def solve_operating_point(self) -> dict[str, float]:
        """Return every node's quiescent voltage, the cells' internal nodes included."""
        return {
            node.removeprefix("xdut."): voltage - self.library.vref
            for node, voltage in _get_node_voltages(self._operating_point).items()
        }

    def measure_supply_current(self, instance: str) -> float:
        """Return the quiescent current (A) of `instance`, in a netlist with ammeters."""
        return float(self._operating_point.vectors[f"i(v.xdut.v{instance}__meter)"][0])

    def measure_power(self) -> float:
        """Return the quiescent power (W) drawn from the supply, bias references included."""
        return self._get_power(self._operating_point)

    def run_dc_sweep(self, points: Mapping[str, Floats]) -> SweepResult[Floats]:
        """Solve the circuit with the named inputs at each of their `points` (V)."""
        saved = self.voltage_vectors + self.input_current_vectors
        point_count = len(build_input_table(self.circuit, self.quiescent_inputs, points))
        expected_plot = ExpectedPlot(runner.DC, saved, point_count - 1)
        (plot,) = self.run_deck(self.render_dc_deck(points, saved=saved), [expected_plot])
        voltages = _stack_vectors(plot, self.output_vectors) - self.library.vref
        return SweepResult(voltages, _stack_vectors(plot, self.input_current_vectors))

    def run_ac(self, sweep: LogSweep, driven_inputs: Sequence[str]) -> SweepResult[Complexes]:
        """Return the small-signal response to 1 V on all of `driven_inputs`."""
        _, plot = self._run_ac_deck(sweep, driven_inputs)
        currents = _stack_vectors(plot, self.input_current_vectors)
        return SweepResult(_stack_vectors(plot, self.output_vectors), currents)

    def measure_ac(self, sweep: LogSweep, input_index: int = 0) -> AcResult:
        """Return the gains from one input and the operating point, from one run."""
        operating_point, plot = self._run_ac_deck(sweep, [self.circuit.input_channels[input_index]])
        values = _stack_vectors(operating_point, self.free_node_vectors)[0] - self.library.vref
        voltages = dict(zip(self.circuit.free_nodes, values.tolist(), strict=True))
        gains = _stack_vectors(plot, self.output_vectors)
        offsets = self.circuit.combine_ports(values[: len(self.circuit.outputs)])
        return AcResult(gains, voltages, offsets, self._get_power(operating_point))

    def compute_response(self, sweep: LogSweep) -> Complexes:
        """Return the small-signal gain, indexed [frequency, output, input]."""
        # Cached here, so that the threads do not each measure the corrections.
        _ = self.ac_corrections
        results = map_parallel(lambda node: self.run_ac(sweep, [node]), self.circuit.input_channels)
        return np.stack([result.voltages for result in results], axis=-1)

    @cached_property
    def ac_corrections(self) -> list[AcCorrection]:
        """What a small-signal deck needs to agree with a transient. Most models need none."""
        if not (self.corrects_ac and is_ac_inexact(self.netlist)):
            return []
        voltages = {"0": 0.0} | _get_node_voltages(self._operating_point)
        ports = (*self.circuit.ports, SUPPLY, VREF)
        mosfets = flatten_mosfets(self.netlist, self.circuit.name, 1.0, ("xdut",), ports)
        return measure_ac_corrections(mosfets, voltages, self.render_deck, self.run_deck)

    def run_transient(
        self,
        signal: Signal,
        steps_per_sample: float = 2.0,
        align_steps: bool | None = None,
        method: str = "trap",
    ) -> Signal:
        """Return the outputs at the times of `signal`. See `record_transient` for the options."""
        return self.record_transient(signal, steps_per_sample, align_steps, method).outputs

    def record_transient(
        self,
        signal: Signal,
        steps_per_sample: float = 2.0,
        align_steps: bool | None = None,
        method: str = "trap",
    ) -> TransientResult:
        """Run a transient, and record the outputs and the storage nodes.

        Parameters
        ----------
        signal : Signal
            The inputs. If it is band-limited, it is upsampled and sets the step itself.
        steps_per_sample : float
            The minimum number of ngspice steps in one sample period.
        align_steps : bool, optional
            Overrides `has_sample_breakpoints`.
        method : str
            ngspice's integration method.

        Returns
        -------
        TransientResult
        """
        stimulus, upsampling_factor = self.reconstruct_input(signal)
        if signal.band_limited:
            steps_per_sample, align_steps = 1, False
        deck, files, step_count = self.render_transient_deck(
            stimulus, self.voltage_vectors, steps_per_sample, align_steps, method
        )
        # About fifty times what a level-2 cell needs for a step.
        timeout = runner.DEFAULT_TIMEOUT + 1e-3 * len(self.circuit.instances) * step_count
        expected_plot = ExpectedPlot(runner.TRANSIENT, self.voltage_vectors, signal.duration)
        (plot,) = self.run_deck(deck, [expected_plot], files, timeout)
        self._check_first_point(plot, signal.values[0])

        def sample_nodes(nodes: Sequence[str], times: Floats) -> Floats:
            vectors = [plot.vectors[self.get_vector_name(node)] for node in nodes]
            columns = [np.interp(times, plot.scale, vector) for vector in vectors]
            return np.reshape(columns, (len(nodes), len(times))).T - self.library.vref

        time, stride = signal.time - signal.time[0], get_storage_stride(len(signal))
        state_nodes = [node for node in self.circuit.state_nodes if node in self.circuit.free_nodes]
        outputs = sample_nodes(self.circuit.output_channels, stimulus.time - stimulus.start)
        return TransientResult(
            signal.with_values(downsample_values(outputs, upsampling_factor)),
            sample_nodes(list(self.circuit.storage_nodes), time[::stride]),
            stride,
            dict(zip(state_nodes, sample_nodes(state_nodes, time[-1:])[0].tolist(), strict=True)),
        )

    def reconstruct_input(self, signal: Signal) -> tuple[Signal, int]:
        """Return the piecewise-linear form of `signal`, and the factor on its sample rate."""
        if not signal.band_limited:
            return signal, 1
        # A signal that is too long is rejected before the cost of filtering it.
        self.plan_steps(signal, MIN_FACTOR)
        self.plan_steps(signal, factor := choose_factor(signal))
        return upsample_signal(signal, factor), factor

    def check_startup_and_overload(
        self, amplitude: float, frequency: float, cycle_count: int, time_constant_count: int = 60
    ) -> tuple[bool, bool]:
        """Check that the circuit settles to its operating point after power-up and an overload.

        The supplies ramp up without `.nodeset` or `.ic` statements. The first input then gets
        `cycle_count` cycles at `frequency` (Hz) and ten times `amplitude` (V). Each is followed by
        `time_constant_count` time constants of the slowest pole.

        Returns
        -------
        startup_passed, overload_recovery_passed : bool
        """
        assert self.compute_poles
        # A saturated node slews, which from a rail takes many time constants.
        settling_time = time_constant_count / float(-self.compute_poles().real.max())
        ramp_time, burst_duration = min(1e-3, settling_time / 60), cycle_count / frequency
        burst_start, stop = (
            ramp_time + settling_time,
            ramp_time + 2 * settling_time + burst_duration,
        )
        netlist, vectors = parse_netlist(self.netlist), self.free_node_vectors
        deck = replace(self, netlist=remove_initial_conditions(netlist)).render_deck(
            "overload",
            ramp_time=ramp_time,
            amplitude=10 * amplitude,
            frequency=frequency,
            burst_start=burst_start,
            burst_duration=burst_duration,
            stop=stop,
            saved=vectors,
        )
        (plot,) = self.run_deck(deck, [ExpectedPlot(runner.TRANSIENT, vectors, stop)], timeout=600)
        quiescent_voltages = _stack_vectors(self._operating_point, vectors)
        errors = np.abs(_stack_vectors(plot, vectors) - quiescent_voltages).max(axis=1)

        def is_settled(end_time: float) -> bool:
            in_window = (end_time - settling_time / 10 <= plot.scale) & (plot.scale <= end_time)
            return bool(errors[in_window].max() < amplitude / 50)

        return is_settled(burst_start), is_settled(stop)

    def check_start(self, voltages: Mapping[str, float], inputs: ArrayLike) -> None:
        """Raise SimulatorError if `voltages` are a latched operating point.

        The valid ranges are widened by ten times the largest of the initial `inputs` (V).
        """
        margin = 10 * np.abs(inputs).max()
        for node, voltage in voltages.items():
            low, high = self._voltage_limits.get(node, (-np.inf, np.inf))
            if not low - margin <= voltage <= high + margin:
                actual, minimum, maximum = (
                    format_quantity(self.library.vref + float(value), "V")
                    for value in (voltage, low, high)
                )
                raise SimulatorError(
                    f"node {node} is at {actual} in ngspice's operating point, and its cells are "
                    f"valid from {minimum} to {maximum}. Either offsets add up to that, or this is "
                    "a latched operating point: check the netlist's biases and .nodeset lines"
                )

    @cached_property
    def _operating_point(self) -> RawPlot:
        vectors = [*self.free_node_vectors, _SUPPLY_CURRENT]
        expected_plot = ExpectedPlot(runner.OPERATING_POINT, vectors)
        (plot,) = self.run_deck(self.render_deck("op"), [expected_plot])
        self._check_first_point(plot)
        return plot

    def _run_ac_deck(
        self, sweep: LogSweep, driven_inputs: Sequence[str]
    ) -> tuple[RawPlot, RawPlot]:
        """Return the plots of the operating point and of the AC analysis."""
        saved = [*self.voltage_vectors, *self.input_current_vectors, _SUPPLY_CURRENT]
        options = {"with_operating_point": True, "corrections": self.ac_corrections}
        deck = self.render_ac_deck(sweep, driven_inputs, saved=saved, **options)
        expected_plots = [
            ExpectedPlot(runner.OPERATING_POINT, saved),
            ExpectedPlot(runner.AC, saved, sweep.frequencies[-1]),
        ]
        operating_point, plot = self.run_deck(deck, expected_plots)
        self._check_first_point(operating_point)
        if len(plot.scale) != len(sweep.frequencies):
            raise SimulatorError(
                f"ngspice swept {len(plot.scale)} frequencies, not {len(sweep.frequencies)}"
            )
        return operating_point, plot

    def _check_first_point(self, plot: RawPlot, inputs: ArrayLike = 0.0) -> None:
        voltages = {
            node: plot.vectors[self.get_vector_name(node)][0] - self.library.vref
            for node in self.circuit.signal_nodes
        }
        self.check_start(voltages, inputs)

    def _get_power(self, operating_point: RawPlot) -> float:
        return -float(operating_point.vectors[_SUPPLY_CURRENT][0]) * self.library.vdd

    @cached_property
    def _voltage_limits(self) -> dict[str, Interval]:
        # A cell that is being characterised has no model yet, and so no valid range.
        return self.library.get_voltage_limits(self.circuit) if self.library.models else {}


def _stack_vectors(plot: RawPlot, names: Sequence[str]) -> Any:
    """Return the vectors `names` as the columns of an array."""
    return np.array([plot.vectors[name] for name in names]).reshape(-1, len(plot.scale)).T


def _get_node_voltages(operating_point: RawPlot) -> dict[str, float]:
    """Return each node's voltage relative to ground, by its hierarchical name."""
    vectors = operating_point.vectors.items()
    return {name[2:-1]: float(values[0]) for name, values in vectors if name.startswith("v(")}
