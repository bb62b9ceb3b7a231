"""Finds the DAC codes that trim a sample, using only the frequency response at its pins.

Each iteration measures the sample and solves for the codes by damped least squares. The first
iterations use the Jacobian of the nominal design. A sample whose cost is still too high then has
its own Jacobian measured, one DAC at a time: where zeros or poles coincide, the nominal Jacobian
cannot tell in which direction mismatch has split them.

Jacobians are taken with respect to the coordinates of `Dac.normalize_values`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from analogbss.common.numerics import Complexes, Floats, Integers
from analogbss.verification.sample_batch import BehaviouralSampleBatch, SampleBatch
from analogbss.verification.sensitivity import CellSensitivities, TrimSettings
from analogbss.verification.trimming.dacs import Dac, build_dacs, compute_trim_settings

# Iterations with the nominal Jacobian, and then with each sample's measured one. A damping
# penalises the step, as a multiple of the residual norm. A sample keeps iterating while its
# residual norm falls below the given ratio of the previous one.
_MAX_NOMINAL_ITERATIONS = 8
_NOMINAL_DAMPINGS = (0.5,)
_NOMINAL_RESIDUAL_RATIO = 0.95
_MAX_MEASURED_ITERATIONS = 25
_MEASURED_DAMPINGS = (0.1, 0.6, 3.0)
_MEASURED_RESIDUAL_RATIO = 0.99
# A DAC at the end of its range costs as much as this RMS error, so a DAC without effect stays at
# its nominal value.
_REGULARIZATION_WEIGHT = 6e-4
_FINITE_DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True, eq=False)
class TrimSolution:
    """The result of trimming a batch. Every array has one entry for each sample.

    Attributes
    ----------
    codes : dict
        Codes of each DAC, by its name.
    settings : TrimSettings
        Currents and voltages that the codes produce.
    measurement_counts : ndarray
        Number of measurements that trimming took.
    """

    codes: dict[str, Integers]
    settings: TrimSettings
    measurement_counts: Integers

    def apply_settings[BatchT: SampleBatch](self, batch: BatchT) -> BatchT:
        """Return `batch`, which this solution was found for, with its trim settings."""
        return batch.with_settings(self.settings, np.arange(len(batch)))


class TrimStrategy(Protocol):
    """A set of DACs, and a method that finds their codes."""

    @property
    def dacs(self) -> list[Dac]: ...

    def trim_batch(self, batch: SampleBatch) -> TrimSolution: ...


@dataclass(frozen=True, eq=False)
class TrimObjective:
    """What `LeastSquaresTrimmer` minimises.

    Attributes
    ----------
    measure_response : callable
        Returns the responses of a batch.
    compute_errors : callable
        Maps responses to the least-squares residuals, indexed [sample, error].
    compute_cost : callable
        Maps responses to one cost for each sample, which selects among the codes that were tried.
    cost_threshold : float
        Cost at or below which a sample needs no measured Jacobian.
    """

    measure_response: Callable[[SampleBatch], Complexes]
    compute_errors: Callable[[Complexes], Floats]
    compute_cost: Callable[[Complexes], Floats]
    cost_threshold: float


@dataclass(frozen=True, eq=False)
class LeastSquaresTrimmer:
    """A `TrimStrategy` for biases and weights, with DACs of `bits` bits.

    Arrays of codes, values and coordinates are indexed [sample, DAC].
    """

    sensitivities: CellSensitivities
    bits: int
    objective: TrimObjective

    @cached_property
    def dacs(self) -> list[Dac]:
        return build_dacs(self.sensitivities)

    def trim_batch(self, batch: SampleBatch) -> TrimSolution:
        """Return, for each sample, the codes with the lowest cost of all that were measured."""
        initial_codes = [
            dac.encode_values(np.full(len(batch), dac.nominal_value), self.bits)
            for dac in self.dacs
        ]
        state = TrimSearchState(self, batch, np.column_stack(initial_codes))

        active_indices = np.flatnonzero(np.isfinite(state.residual_norms))
        for _ in range(_MAX_NOMINAL_ITERATIONS):
            active_indices = state.update_codes(
                active_indices,
                self._nominal_jacobian[None],
                _NOMINAL_DAMPINGS,
                _NOMINAL_RESIDUAL_RATIO,
            )

        active_indices = np.flatnonzero(np.isfinite(state.residual_norms))
        for _ in range(_MAX_MEASURED_ITERATIONS):
            is_above_threshold = state.best_costs[active_indices] > self.objective.cost_threshold
            active_indices = active_indices[is_above_threshold]
            if not len(active_indices):
                break
            active_indices = state.update_codes(
                active_indices,
                state.measure_jacobians(active_indices),
                _MEASURED_DAMPINGS,
                _MEASURED_RESIDUAL_RATIO,
            )

        codes = {dac.name: state.best_codes[:, index] for index, dac in enumerate(self.dacs)}
        settings = self.compute_settings(self.decode_codes(state.best_codes))
        return TrimSolution(codes, settings, state.measurement_counts)

    def decode_codes(self, codes: Integers) -> Floats:
        """Return the DAC outputs for `codes`."""
        columns = zip(self.dacs, codes.T, strict=True)
        return np.column_stack([dac.decode_codes(column, self.bits) for dac, column in columns])

    def compute_coordinates(self, codes: Integers) -> Floats:
        """Return the normalised DAC outputs for `codes`."""
        columns = zip(self.dacs, self.decode_codes(codes).T, strict=True)
        return np.column_stack([dac.normalize_values(column) for dac, column in columns])

    def compute_settings(self, values: Floats) -> TrimSettings:
        """Return the bias currents and node voltages for the DAC outputs `values`."""
        nominal_biases = self.sensitivities.sampler.design.circuit.biases
        return compute_trim_settings(self.dacs, nominal_biases, values)

    def solve_codes(
        self, codes: Integers, errors: Floats, jacobians: Floats, damping: float
    ) -> Integers:
        """Return the codes after one damped least-squares step from `codes`.

        `errors` is indexed [sample, error], and `jacobians` [sample, DAC, error]. The DACs are
        rounded in order, and those not yet rounded compensate for each rounding error.
        """
        coordinates, identity = self.compute_coordinates(codes), np.eye(len(self.dacs))
        step_penalties = damping**2 * (errors**2).sum(axis=1)
        normal = jacobians @ jacobians.swapaxes(1, 2) + step_penalties[:, None, None] * identity
        right_side = (normal @ coordinates[:, :, None] - jacobians @ errors[:, :, None])[:, :, 0]
        inverse = np.linalg.inv(normal + _REGULARIZATION_WEIGHT**2 * errors.shape[1] * identity)
        solution = (inverse @ right_side[:, :, None])[:, :, 0]
        cholesky = np.linalg.cholesky(inverse)
        new_codes = np.empty_like(codes)
        for index, dac in enumerate(self.dacs):
            ideal_values = dac.denormalize_values(solution[:, index])
            new_codes[:, index] = dac.encode_values(ideal_values, self.bits)
            rounded_values = dac.decode_codes(new_codes[:, index], self.bits)
            rounding_errors = dac.normalize_values(rounded_values) - solution[:, index]
            corrections = rounding_errors / cholesky[:, index, index]
            solution += cholesky[:, :, index] * corrections[:, None]
        return new_codes

    @cached_property
    def _nominal_jacobian(self) -> Floats:
        """The Jacobian [DAC, error] of the design without mismatch, on the behavioural model."""
        dac_count = len(self.dacs)
        # Each row perturbs one DAC. The last row is the reference.
        coordinates = _FINITE_DIFFERENCE_STEP * np.eye(dac_count + 1, dac_count)
        columns = zip(self.dacs, coordinates.T, strict=True)
        values = np.column_stack([dac.denormalize_values(column) for dac, column in columns])
        zero_offsets = np.zeros((dac_count + 1, len(self.sensitivities.sampler.devices)))
        batch = BehaviouralSampleBatch(
            self.sensitivities, zero_offsets, self.compute_settings(values)
        )
        response = self.objective.measure_response(batch)
        errors = self.objective.compute_errors(response)
        return np.asarray((errors[:-1] - errors[-1]) / _FINITE_DIFFERENCE_STEP)


class TrimSearchState:
    """The state of the search for each sample of a batch. Every array is indexed by sample first.

    Attributes
    ----------
    codes, errors, residual_norms : ndarray
        Current codes, their residuals, and the norm of those residuals.
    best_codes, best_costs : ndarray
        Codes with the lowest cost measured so far, and that cost.
    measurement_counts : ndarray
        Number of responses measured so far.
    """

    def __init__(
        self, trimmer: LeastSquaresTrimmer, batch: SampleBatch, initial_codes: Integers
    ) -> None:
        self._trimmer = trimmer
        self._batch = batch
        self.codes = initial_codes
        self.best_codes = initial_codes.copy()
        self.best_costs = np.full(len(batch), np.inf)
        self.measurement_counts = np.zeros(len(batch), np.int64)
        self.errors = self._measure_errors(np.arange(len(batch)), initial_codes)
        self.residual_norms = np.linalg.norm(self.errors, axis=1)

    def update_codes(
        self,
        sample_indices: Integers,
        jacobians: Floats,
        dampings: Sequence[float],
        residual_ratio: float,
    ) -> Integers:
        """Try one step at each of `dampings`, and keep the one with the lowest residual norm.

        Returns the `sample_indices` whose norm fell below `residual_ratio` times its old value.
        """
        if not len(sample_indices):
            return sample_indices
        old_norms = self.residual_norms[sample_indices]
        old_codes, old_errors = self.codes[sample_indices], self.errors[sample_indices]
        for damping in dampings:
            candidates = self._trimmer.solve_codes(old_codes, old_errors, jacobians, damping)
            has_changed = (candidates != self.codes[sample_indices]).any(axis=1)
            if not has_changed.any():
                continue
            changed_indices, candidates = sample_indices[has_changed], candidates[has_changed]
            errors = self._measure_errors(changed_indices, candidates)
            norms = np.linalg.norm(errors, axis=1)
            is_improved = norms < self.residual_norms[changed_indices]
            improved_indices = changed_indices[is_improved]
            self.codes[improved_indices] = candidates[is_improved]
            self.errors[improved_indices] = errors[is_improved]
            self.residual_norms[improved_indices] = norms[is_improved]
        is_converging = self.residual_norms[sample_indices] < residual_ratio * old_norms
        return np.asarray(sample_indices[is_converging])

    def measure_jacobians(self, sample_indices: Integers) -> Floats:
        """Return the Jacobians [sample, DAC, error], from a step of each DAC toward midscale."""
        trimmer, codes = self._trimmer, self.codes[sample_indices]
        coordinates = trimmer.compute_coordinates(codes)
        midscale_code = 2 ** (trimmer.bits - 1)
        step_size = max(1, midscale_code // 128)
        derivatives = []
        for dac_index in range(codes.shape[1]):
            perturbed = codes.copy()
            directions = np.where(codes[:, dac_index] < midscale_code, 1, -1)
            perturbed[:, dac_index] += directions * step_size
            changes = self._measure_errors(sample_indices, perturbed) - self.errors[sample_indices]
            steps = (trimmer.compute_coordinates(perturbed) - coordinates)[:, [dac_index]]
            derivatives.append(changes / steps)
        return np.nan_to_num(np.stack(derivatives, axis=1))

    def _measure_errors(self, sample_indices: Integers, codes: Integers) -> Floats:
        """Return the residuals of the given samples at `codes`, and update their best codes."""
        trimmer, objective = self._trimmer, self._trimmer.objective
        settings = trimmer.compute_settings(trimmer.decode_codes(codes))
        batch = self._batch.with_settings(settings, sample_indices)
        response = objective.measure_response(batch)
        costs = objective.compute_cost(response)
        is_best = costs < self.best_costs[sample_indices]
        self.best_codes[sample_indices[is_best]] = codes[is_best]
        self.best_costs[sample_indices[is_best]] = costs[is_best]
        self.measurement_counts[sample_indices] += 1
        return objective.compute_errors(response)
