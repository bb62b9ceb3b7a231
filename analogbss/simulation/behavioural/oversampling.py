"""Transients of band-limited signals, on a solver that interpolates its samples linearly.

The input is upsampled by a small factor, and the outputs are decimated. Linear interpolation leaves
images about each multiple of the higher rate. A circuit with a direct path passes them, and the
solver's sampling aliases them onto the signal. That error is a known multiple of the input's
second difference, and is subtracted; without this, the rate would have to be four times as high.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import ceil

import numpy as np

from analogbss.common.blas import single_threaded_blas
from analogbss.common.numerics import Floats
from analogbss.signals import Signal
from analogbss.signals.resampling import (
    MAX_FACTOR,
    MIN_FACTOR,
    design_decimator,
    design_interpolator,
    split_chunks,
)
from analogbss.simulation.behavioural.dc_ac import SmallSignalSystem
from analogbss.simulation.behavioural.system import NodalSystem
from analogbss.simulation.testbench import TransientResult, get_storage_stride

# Hz. Low sample rates are oversampled further, to put the images above the audio band.
_MIN_RATE = 96e3
# Image k has 1 / k² of the amplitude of the first. The last weight is the sum of all later ones.
_IMAGE_WEIGHTS = 6 / np.pi**2 * np.array([1, 1 / 4, 1 / 9, np.pi**2 / 6 - 49 / 36])


@dataclass(frozen=True)
class OversamplingSolver:
    """Wraps `TransientSolver.integrate_chunks` for `system`, which has `output_count` outputs."""

    integrate_chunks: Callable[[Iterable[Signal]], Iterator[TransientResult]]
    system: NodalSystem
    output_count: int

    def stream_outputs(
        self,
        signals: Iterable[Signal],
        on_result: Callable[[TransientResult], None] = lambda _: None,
    ) -> Iterator[Signal]:
        """Yield the outputs for `signals` that overlap by one sample, in chunks that do not.

        `on_result` is called with each result at the higher rate.
        """
        first = next(signals := iter(signals))
        assert first.period
        rate = 1 / first.period
        factor = int(np.clip(ceil(_MIN_RATE / rate - 1e-6), MIN_FACTOR, MAX_FACTOR))
        inputs = design_interpolator(factor).filter_chunks(split_chunks(chain([first], signals)))
        outputs = self._simulate_chunks(inputs, factor * rate, first.start, on_result)
        row_count = 0
        with single_threaded_blas:
            for values in design_decimator(factor).filter_chunks(outputs):
                chunk = Signal.sampled(
                    values, rate, is_chunk=True, first_index=row_count, band_limited=True
                )
                chunk.start += first.start
                yield chunk
                row_count += len(values)

    def record_transient(self, signal: Signal) -> TransientResult:
        """Run the transient of the whole `signal`, and record the storage nodes too."""
        stride = get_storage_stride(len(signal))
        assert signal.period
        stored_times = signal.start + signal.period * np.arange(0, len(signal), stride)
        stored_rows: list[Floats] = []
        final_voltages: dict[str, float] = {}

        def record_storage(result: TransientResult) -> None:
            start_time, period = result.outputs.start, result.outputs.period
            assert period
            end = np.searchsorted(stored_times, start_time + result.outputs.duration + period / 2)
            rows = (stored_times[len(stored_rows) : end] - start_time) / (period * result.stride)
            stored_rows.extend(
                result.stored_voltages[
                    np.minimum(rows.round(), len(result.stored_voltages) - 1).astype(int)
                ]
            )
            final_voltages.update(result.final_voltages)

        outputs, row_count = np.empty((len(signal), self.output_count)), 0
        for chunk in self.stream_outputs([signal], record_storage):
            outputs[row_count : row_count + len(chunk)] = chunk.values
            row_count += len(chunk)
        return TransientResult(
            signal.with_values(outputs), np.array(stored_rows), stride, final_voltages
        )

    def _simulate_chunks(
        self,
        chunks: Iterable[Floats],
        rate: float,
        start_time: float,
        on_result: Callable[[TransientResult], None],
    ) -> Iterator[Floats]:
        """Yield the outputs, without aliased images, for consecutive `chunks` at `rate` (Hz)."""
        # The current chunk, preceded by two earlier rows. The solver gets all but the first row.
        inputs = np.zeros((0, 0))

        def overlap_chunks() -> Iterator[Signal]:
            nonlocal inputs
            row_index = 0
            for chunk in chunks:
                history = inputs[-2:] if row_index else 2 * chunk[:1] - chunk[1:2]
                inputs = np.concatenate([history, chunk])
                signal = Signal.sampled(inputs[1:], rate)
                signal.start = start_time + row_index / rate
                row_index += len(signal) - 1
                yield signal

        gains = self._compute_image_gains(rate).T / 12
        for result in self.integrate_chunks(overlap_chunks()):
            on_result(result)
            yield result.outputs.values[:-1] + np.dot(np.diff(inputs, 2, axis=0), gains)
        yield result.outputs.values[-1:]

    def _compute_image_gains(self, rate: float) -> Floats:
        """Return the mean gain [output, input] for the images about multiples of `rate` (Hz)."""
        system = self.system
        frequencies = rate * np.arange(1.0, len(_IMAGE_WEIGHTS) + 1)
        zero_state = np.eye(len(system.nodes) + 1)[-1]
        inputs = np.eye(len(system.input_nodes))
        gains = SmallSignalSystem(system, zero_state, frequencies).solve_voltages(inputs)
        return np.tensordot(_IMAGE_WEIGHTS, gains[:, : self.output_count].real, 1)
