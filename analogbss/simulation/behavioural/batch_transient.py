"""Transients of a batch of Monte Carlo samples, which the kernel solves one after another.

Their equations differ only in the branches, so they can use the same linearisation and matrix
exponential. Each sample's deviation goes into its residuals, on which the kernel iterates anyway.
A sample with a large deviation would converge slowly, so it is linearised separately.
"""

from dataclasses import replace

import numpy as np

from analogbss.common.numerics import Floats, Integers
from analogbss.signals import Signal
from analogbss.simulation.behavioural import kernel
from analogbss.simulation.behavioural.block_state import create_kernel_block
from analogbss.simulation.behavioural.packed_arrays import allocate_packed_buffer
from analogbss.simulation.behavioural.propagator import Propagator
from analogbss.simulation.behavioural.simd import allocate_vectors
from analogbss.simulation.behavioural.system import NodalSystem
from analogbss.simulation.behavioural.transient import DEFAULT_TOLERANCE

# Number of step sizes to try, each half of the previous one.
_MAX_STEP_LEVELS = 8
# A sample uses the common linearisation if one iteration multiplies its error by less than this.
_MAX_CONTRACTION = 0.4


class BatchTransientSolver:
    """Solves the transient of a batched `system` for `signal`, within the relative `tolerance`.

    Voltages are relative to each sample's operating point in `w`, so constant currents cancel.
    """

    def __init__(
        self, system: NodalSystem, w: Floats, signal: Signal, output_count: int, tolerance: float
    ) -> None:
        assert signal.period and not signal.values[0].any()
        self._signal, self._tolerance = signal, DEFAULT_TOLERANCE._replace(relative=tolerance)
        self._outputs = np.full((len(w), len(signal), output_count), np.nan)
        self._zero_state = np.eye(w.shape[1])[-1]
        gains = system.injection.sum(axis=1)
        max_gains = np.abs(gains).max(axis=0) + 1e-30
        # One unbatched system without constant terms. The arrays below adapt it to each sample.
        self._system = replace(
            system,
            conductance=system.conductance[0] * (1 - self._zero_state),
            injection=system.injection.any(axis=0) * max_gains,
            arguments=system.arguments[0] * (1 - self._zero_state),
        )
        values, slopes = system.evaluate_branches(w)
        self._scales = gains / max_gains
        self._argument_offsets = (system.arguments @ w[:, :, None])[:, :, 0]
        self._values, self._slopes = self._scales * values, self._scales[:, :, None] * slopes
        observed = np.r_[: system.observed_count, system.free_count : len(system.nodes)]
        self._limits = system.limits[observed] - w[:, observed, None]

    def solve_samples(self, sample_indices: Integers) -> Floats:
        """Return the outputs [sample, time, output].

        They are NaN for a sample that is not in `sample_indices`, or leaves its models' range.
        """
        if len(sample_indices):
            mean_slopes = self._slopes[sample_indices].mean(axis=0)
            is_close = self._estimate_contraction(sample_indices, mean_slopes) < _MAX_CONTRACTION
            unsolved = self._solve_group(
                sample_indices[is_close].tolist(), mean_slopes, is_exact=False
            )
            for index in [*sample_indices[~is_close], *unsolved]:
                if self._solve_group([index], self._slopes[index], is_exact=True):
                    self._outputs[index] = np.nan
        return self._outputs

    def _estimate_contraction(self, sample_indices: Integers, mean_slopes: Floats) -> Floats:
        """Estimate, at DC, the factor by which one iteration multiplies each sample's error."""
        system, n = self._system, self._system.free_count
        deviations = system.compute_tangents(self._slopes[sample_indices] - mean_slopes)
        jacobian_errors = system.injection[:n] @ deviations[:, :, :n]
        jacobian = system.conductance + system.injection @ system.compute_tangents(mean_slopes)
        fourth_power = np.linalg.matrix_power(np.linalg.inv(jacobian[:n, :n]) @ jacobian_errors, 4)
        return np.asarray(np.abs(fourth_power).max(axis=(1, 2)) ** 0.25)

    def _solve_group(self, sample_indices: list[int], slopes: Floats, is_exact: bool) -> list[int]:
        """Solve some samples on the linearisation with `slopes`. Return the unsolved ones.

        `is_exact` means that `slopes` are the sample's own. Divergence then halves the step;
        otherwise it leaves the sample unsolved.
        """
        system, signal, input_count = self._system, self._signal, self._signal.channels
        assert signal.period
        propagator = Propagator(system, self._zero_state, self._zero_state, slopes)
        branches, diverged = propagator.branches, list[int]()
        last_values = np.zeros(len(branches.limits))
        waveforms = allocate_vectors(len(last_values) + 1)
        empty_record = kernel.WaveformRecord(np.zeros((1, 0)), 0, 0)
        zero_drive = np.eye(input_count + 1 + len(slopes))[input_count]
        rows = {node: row for row, node in enumerate([*system.input_nodes, system.nodes[0]])}
        blocks = allocate_packed_buffer(1)
        for level in range(_MAX_STEP_LEVELS):
            if not sample_indices:
                break
            time_step = signal.period / 2**level
            discretisation = propagator.get_discretisation(time_step)
            initial_history = discretisation.to_history(np.zeros(system.free_count), zero_drive)
            block = create_kernel_block(
                propagator, time_step, self._tolerance, initial_history.copy(), rows
            )
            kernel.pack_block(blocks, 0, block)
            stop, retry_indices = (len(signal) - 1) << level, list[int]()
            for index in sample_indices:
                # The packed block points to these arrays, so they are overwritten in place.
                offsets = self._argument_offsets[index]
                branches.offsets[:], branches.limits[:] = offsets, self._limits[index]
                branches.scales[:], block.history[:] = self._scales[index], initial_history
                linear_terms = (slopes * offsets[system.factors]).sum(axis=1)
                branches.constants[:] = linear_terms - self._values[index]
                last_values[:] = block.error_budget[:] = self._outputs[index, 0] = 0
                records = kernel.WaveformRecord(self._outputs[index], input_count, 0), empty_record
                status, _, _ = kernel.integrate_steps(
                    blocks,
                    block,
                    signal.values,
                    records,
                    last_values,
                    waveforms,
                    0,
                    stop,
                    level,
                    level,
                )
                if status == kernel.OUT_OF_RANGE:
                    self._outputs[index] = np.nan
                elif status != kernel.DONE:
                    should_retry = is_exact or status == kernel.STEP_TOO_LARGE
                    (retry_indices if should_retry else diverged).append(index)
            sample_indices = retry_indices
        return diverged + sample_indices
