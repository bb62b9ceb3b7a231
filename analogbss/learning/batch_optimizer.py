"""The outer loop of the batch fit: a damped Newton iteration that keeps the loop stable.

`omegas` are angular frequencies in radians per sample.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analogbss.common.numerics import Complexes, Floats
from analogbss.learning.batch_subproblem import QuadraticSubproblem
from analogbss.learning.block_spectra import BlockSpectra
from analogbss.learning.path_parameters import PathParameters, PoleLimits
from analogbss.learning.score_functions import LikelihoodDerivatives, ScoreEstimator

MAX_ITERATIONS = 60
MAX_STEP_ATTEMPTS = 8
# The iteration stops when a step improves the log-likelihood by less than this for each weight.
MIN_IMPROVEMENT = 0.1
MAX_RESPONSE_CHANGE = 0.6  # Of any path, in one step.
MAX_CRITICAL_LOOP_GAIN = 0.98  # In the direction of the critical point, -1.
# Poles lie from this many radians per block, so that their transients decay within a block, to
# this many radians per sample.
MIN_POLE_RADIANS_PER_BLOCK = 250.0
MAX_POLE_OMEGA = 2.5
# The pole frequencies in Hz that subthreshold cells can realize. A recording whose median
# frequency is near or beyond these needs a time scale in any case, so they are not applied to it.
REALIZABLE_FREQUENCY_RANGE = (2.0, 40e3)


@dataclass(frozen=True, eq=False)
class BatchFitResult:
    """The fitted `paths`, the last `derivatives`, and each iteration's gain in log-likelihood."""

    paths: PathParameters
    derivatives: LikelihoodDerivatives
    improvements: list[float]

    @property
    def has_converged(self) -> bool:
        return self.improvements[-1] < 50 * MIN_IMPROVEMENT * self.paths.gains.size


def maximize_likelihood(blocks: BlockSpectra, order: int) -> BatchFitResult:
    """Fit paths with `order` poles to `blocks`, starting from zero gains."""
    median_omega = min(blocks.find_power_quantile(0.5), MAX_POLE_OMEGA / 2)
    full_range = _select_pole_range(blocks, median_omega)
    realizable_range = _select_realizable_range(blocks.period, median_omega)
    # The loop must also be stable below and above the bands of the recording.
    low_omegas = blocks.band_centres[0] * np.geomspace(0.01, 0.7, 4)
    omegas = np.concatenate([blocks.band_centres, low_omegas, np.pi * np.geomspace(1.1, 30, 12)])
    paths = PathParameters.with_zero_gains(len(blocks.scales), order, median_omega)
    estimator, prior_log_poles = ScoreEstimator(blocks), paths.log_poles[0]
    damping, step_scales = np.zeros_like(omegas), np.ones_like(omegas)
    previous_change, range_factor = paths.compute_response(omegas), 1.0
    improvements: list[float] = []
    for iteration in range(MAX_ITERATIONS):
        derivatives = estimator.estimate_derivatives(paths)
        # The pole range widens gradually. Weak bands far from the median converge first, and poles
        # that moved there early would stay in that local optimum.
        has_slowed = improvements and improvements[-1] < 0.05 * max(improvements)
        range_factor = np.inf if has_slowed else 1.25 * range_factor
        pole_range = (
            max(full_range[0], median_omega / 7 / range_factor),
            min(full_range[1], median_omega * range_factor),
        )
        subproblem = QuadraticSubproblem.from_derivatives(
            paths,
            derivatives,
            relative_damping=max(0.6**iteration, 0.03),
            omegas=omegas,
            limits=PoleLimits(pole_range, realizable_range),
            prior_log_poles=prior_log_poles,
        )
        curvature = np.einsum("bmm->b", subproblem.hessian).real / len(paths.gains)
        damping, improvement = damping / 4, 0.0
        for _ in range(MAX_STEP_ATTEMPTS):
            damped = subproblem.with_step_control(step_scales, damping)
            candidate, cost_reduction = damped.minimize_cost(paths, iteration)
            change = candidate.compute_response(omegas) - subproblem.initial_response
            is_too_large = np.abs(change).max(axis=0) > MAX_RESPONSE_CHANGE
            is_rejected = is_too_large | _find_unstable_bands(candidate, omegas)
            if not is_rejected.any():
                step_scales = _update_step_scales(step_scales, change, previous_change)
                paths, improvement, previous_change = candidate, cost_reduction, change
                break
            damping = damping + is_rejected * (4 * damping + curvature + 1e-3 * curvature.mean())
        improvements.append(improvement)
        if improvement < MIN_IMPROVEMENT * paths.gains.size:
            if pole_range == full_range:
                break
            range_factor = np.inf
    return BatchFitResult(paths, derivatives, improvements)


def _select_pole_range(blocks: BlockSpectra, median_omega: float) -> tuple[float, float]:
    """Return the range of pole frequencies, in radians per sample, that `blocks` can identify."""
    min_decaying_omega = MIN_POLE_RADIANS_PER_BLOCK / blocks.length
    lower = min(max(blocks.find_power_quantile(0.002) / 2, min_decaying_omega), median_omega / 2)
    return lower, min(2 * blocks.find_power_quantile(0.9999), MAX_POLE_OMEGA)


def _select_realizable_range(period: float, median_omega: float) -> tuple[float, float]:
    """Return REALIZABLE_FREQUENCY_RANGE in radians per sample, or an unbounded range."""
    lower, upper = (frequency * (2 * np.pi * period) for frequency in REALIZABLE_FREQUENCY_RANGE)
    return (lower, upper) if 15 * lower < median_omega < upper / 1.5 else (1e-30, 1e30)


def _update_step_scales(step_scales: Floats, change: Complexes, previous: Complexes) -> Floats:
    """Lengthen the step in each band whose `change` repeats the `previous` one; else shorten it."""
    norm, previous_norm = np.linalg.norm(change, axis=0), np.linalg.norm(previous, axis=0)
    inner_product = (change * previous.conj()).real.sum(axis=0)
    is_consistent = (inner_product > 0.8 * norm * previous_norm) & (norm > 0.7 * previous_norm)
    factors = np.select([is_consistent, inner_product < 0], [1.7, 0.4], 0.8)
    return np.asarray((step_scales * factors).clip(1, 64))


def _find_unstable_bands(paths: PathParameters, omegas: Floats) -> NDArray[np.bool_]:
    """Return a mask of the `omegas` at which an eigenvalue of H is in the wedge to the left of -1.

    An eigenvalue must cross that wedge to encircle -1.
    """
    eigenvalues = np.linalg.eigvals(paths.compute_mixing_matrix(omegas).transpose(2, 0, 1)) - 1
    critical_gains = (-eigenvalues.real - np.abs(eigenvalues.imag)).max(axis=1)
    return np.asarray(critical_gains > MAX_CRITICAL_LOOP_GAIN)
