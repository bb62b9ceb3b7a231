"""The analyses of a circuit at the behavioural level."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.circuit.instance_model import get_second_order_terms
from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.signals import Signal
from analogbss.simulation.behavioural import dc_ac
from analogbss.simulation.behavioural.harmonics import HarmonicAnalysis
from analogbss.simulation.behavioural.noise import OutputNoise, compute_output_noise
from analogbss.simulation.behavioural.partition import Partition
from analogbss.simulation.behavioural.system import NodalSystem
from analogbss.simulation.testbench import LogSweep, SweepResult, TransientResult, build_input_table

# These load Numba and SciPy, which takes half a second. Only transients need them.
lazy from analogbss.simulation.behavioural.oversampling import OversamplingSolver
lazy from analogbss.simulation.behavioural.transient import TransientSolver


@dataclass(frozen=True)
class BehaviouralTestbench:
    """A `Testbench` that solves the fitted cell equations. See `TestbenchFactory` for the fields.

    Frequencies are in Hz, and voltages are relative to the reference.
    """

    circuit: Circuit
    library: CellModelLibrary
    load: float = 0.0
    quiescent_inputs: Mapping[str, float] = field(default_factory=dict)
    initial_voltages: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def system(self) -> NodalSystem:
        """The equations of the loaded circuit, in the first phase of its schedule."""
        return NodalSystem.from_circuit(self.circuit.with_load(self.load), self.library)

    @cached_property
    def unit_drives(self) -> Floats:
        """The voltages [input node, channel] for 1 V on each input channel."""
        return self.circuit.split_channels(np.eye(len(self.circuit.input_channels))).T

    @cached_property
    def _output_weights(self) -> Floats:
        """The weights [channel, output node] whose sums are the output channels."""
        return self.circuit.combine_ports(np.eye(len(self.circuit.outputs))).T

    def select_outputs[Values: (Floats, Complexes)](self, values: Values, axis: int = -1) -> Values:
        """Return the output channels of `values`, which has the free nodes along `axis`."""
        port_values = values.swapaxes(axis, -1)[..., : len(self.circuit.outputs)]
        return self.circuit.combine_ports(port_values).swapaxes(axis, -1)

    def split_signal(self, signal: Signal) -> Signal:
        """Return the voltages of the input nodes, for a `signal` on the input channels."""
        return self._map_signal(signal, self.circuit.split_channels)

    def _combine_signal(self, signal: Signal) -> Signal:
        return self._map_signal(signal, self.circuit.combine_ports)

    def _map_signal(self, signal: Signal, map_values: Callable[[Floats], Floats]) -> Signal:
        values = map_values(signal.values)
        return signal if values is signal.values else signal.with_values(values)

    @cached_property
    def _operating_point(self) -> Floats:
        inputs = build_input_table(self.circuit, self.quiescent_inputs, {})[0]
        return dc_ac.solve_dc(self.system, self.circuit.split_channels(inputs))

    def _linearise_system(self, frequencies: Floats) -> dc_ac.SmallSignalSystem:
        return dc_ac.SmallSignalSystem(self.system, self._operating_point, frequencies)

    def solve_operating_point(self) -> dict[str, float]:
        """Return the node voltages with the inputs at their quiescent voltages."""
        return dict(zip(self.system.nodes, self._operating_point[:-1].tolist(), strict=True))

    def compute_poles(self) -> Complexes:
        """Return the poles (rad/s) at the operating point."""
        return dc_ac.compute_poles(self.system, self._operating_point)

    def run_dc_sweep(self, points: Mapping[str, Floats]) -> SweepResult[Floats]:
        """Solve at each of the named inputs' `points`, with the other inputs quiescent."""
        system, states = self.system, list[Floats]()
        table = build_input_table(self.circuit, self.quiescent_inputs, points)
        for inputs in self.circuit.split_channels(table):
            states.append(dc_ac.solve_dc(system, inputs, states[-1] if states else None))
        currents = [system.evaluate_with_jacobian(w)[0][system.free_count :] for w in states]
        return SweepResult(
            self.select_outputs(np.array(states)), np.array(currents) @ self.unit_drives
        )

    def run_ac(self, sweep: LogSweep, driven_inputs: Sequence[str]) -> SweepResult[Complexes]:
        """Return the small-signal response to 1 V on all of `driven_inputs` at once."""
        drive = build_input_table(self.circuit, dict.fromkeys(driven_inputs, 1.0), {}).T
        small_signal = self._linearise_system(sweep.frequencies)
        voltages = small_signal.solve_voltages(self.unit_drives @ drive)
        currents = small_signal.compute_input_currents(voltages)[:, :, 0] @ self.unit_drives
        return SweepResult(self.select_outputs(voltages[:, :, 0]), currents)

    def compute_node_gains(self, sweep: LogSweep) -> Complexes:
        """Return the small-signal gain [frequency, free node, input]."""
        voltages = self._linearise_system(sweep.frequencies).solve_voltages(self.unit_drives)
        return voltages[:, : len(self.circuit.free_nodes)]

    def compute_response(self, sweep: LogSweep) -> Complexes:
        """Return the small-signal gain [frequency, output, input]."""
        return self.select_outputs(self.compute_node_gains(sweep), axis=1)

    def compute_transfers(
        self, frequencies: Floats, output: str
    ) -> tuple[dict[str, Complexes], dict[str, Complexes]]:
        """Return each node's gain from the first input, and its transimpedance to `output`.

        `output` is an output channel. The gains include that to it.
        """
        small_signal = self._linearise_system(frequencies)
        weights = self._output_weights[self.circuit.output_channels.index(output)]
        gains = small_signal.solve_voltages(self.unit_drives[:, :1])[:, :, 0]
        transimpedances = small_signal.compute_transimpedances(weights)
        external_nodes = [*self.circuit.free_nodes, *self.circuit.inputs]
        output_gains = {output: gains[:, : len(weights)] @ weights}
        return (
            dict(zip(external_nodes, gains.T, strict=True)) | output_gains,
            dict(zip(self.system.nodes, transimpedances.T, strict=False)),
        )

    def compute_gain(self, frequencies: Floats) -> Complexes:
        """Return the gain from the first input to the first output."""
        gains = self._linearise_system(frequencies).solve_voltages(self.unit_drives[:, :1])
        return self.select_outputs(gains[:, :, 0])[:, 0]

    def compute_headroom(self, frequencies: Floats) -> float:
        """Return the lowest tone amplitude (V) at which a node leaves its models' valid range."""
        gains, _ = self.compute_transfers(frequencies, self.circuit.output_channels[0])
        distances = np.abs(self.system.limits - self._operating_point[:-1, None]).min(axis=1)
        margins = dict(zip(self.system.nodes, distances.tolist(), strict=True))
        nodes = margins.keys() & gains.keys()
        return float(min(margins[node] / np.abs(gains[node]).max() for node in nodes))

    def compute_step_response(self, time_step: float, sample_count: int) -> Floats:
        """Return the first output's small-signal response to a unit step on the first input."""
        w, drive = self._operating_point, self.unit_drives[:, 0]
        voltages = dc_ac.compute_step_response(self.system, w, drive, time_step, sample_count)
        return self.select_outputs(voltages)[:, 0]

    def analyse_harmonics(self, frequencies: Floats) -> HarmonicAnalysis:
        """Prepare the distortion analysis of tones at `frequencies`, on the first channel."""
        terms = get_second_order_terms(self.circuit, self.library)
        drive, weights = self.unit_drives[:, 0], self._output_weights[0]
        return HarmonicAnalysis(
            self.system, self._operating_point, frequencies, terms, drive, weights
        )

    def compute_noise(
        self, band: tuple[float, float], points_per_decade: int = 20
    ) -> list[OutputNoise]:
        """Return the noise over `band` at each output, in the order of the outputs.

        Resonances get more points than `points_per_decade`. Raises `InputError` if the circuit
        learns, or if the model of a cell has no noise parameters.
        """
        if self.circuit.storage_nodes:
            raise InputError(
                f"{self.circuit.name} has storage nodes, so it has no fixed operating point for a "
                "noise analysis"
            )
        return compute_output_noise(
            self.circuit, self.library, self.system, self._operating_point, band, points_per_decade
        )

    def load_kernel(self) -> None:
        """Load the compiled kernel now instead of in the first transient."""
        inputs = build_input_table(self.circuit, self.quiescent_inputs, {})
        self.run_transient(Signal.sampled(np.tile(inputs, (2, 1)), 1e3))

    def run_transient(self, signal: Signal) -> Signal:
        """Return the outputs for a piecewise-linear or band-limited `signal`, starting from DC."""
        evenly_sampled = signal.to_resolving_grid()
        outputs = self.record_transient(evenly_sampled).outputs
        return outputs if evenly_sampled is signal else outputs.resample_at(signal.time)

    def record_transient(self, signal: Signal) -> TransientResult:
        """Run the transient of an evenly sampled `signal`, and record the storage nodes too."""
        signal.require_channels(len(self.circuit.input_channels))
        if not self.circuit.free_nodes:
            no_outputs = signal.with_values(signal.values[:, :0])
            return TransientResult(no_outputs, np.zeros((1, 0)), 1, {})
        if signal.band_limited:
            result = self._oversampling_solver.record_transient(self.split_signal(signal))
        else:
            result = next(self._solver.integrate_chunks([self.split_signal(signal)]))
        return replace(result, outputs=self._combine_signal(result.outputs))

    def stream_transient(self, chunks: Iterable[Signal]) -> Iterator[Signal]:
        """Yield the outputs for evenly sampled `chunks` that overlap by one sample.

        The output chunks do not overlap.
        """
        return map(self._combine_signal, self._stream_ports(map(self.split_signal, chunks)))

    def _stream_ports(self, chunks: Iterator[Signal]) -> Iterator[Signal]:
        first = next(chunks)
        if first.band_limited:
            yield from self._oversampling_solver.stream_outputs(chain([first], chunks))
            return
        for index, result in enumerate(self._solver.integrate_chunks(chain([first], chunks))):
            yield result.outputs.drop_first_sample() if index else result.outputs

    @cached_property
    def _oversampling_solver(self) -> OversamplingSolver:
        output_count = len(self.circuit.outputs)
        return OversamplingSolver(self._solver.integrate_chunks, self.system, output_count)

    @cached_property
    def _solver(self) -> TransientSolver:
        if not self.circuit.storage_nodes:
            return TransientSolver(self.circuit, lambda _: [self.system], self.initial_voltages)
        partition = Partition(self.circuit.with_load(self.load), self.library)
        return TransientSolver(self.circuit, partition.get_systems, self.initial_voltages)
