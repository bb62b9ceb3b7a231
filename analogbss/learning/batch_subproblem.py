"""One iteration of the batch fit: minimize a quadratic model of the negative log-likelihood.

The model is quadratic in each band's response. That makes it cheap to solve for the gains, to take
Gauss-Newton steps in the poles, and to search a grid of poles far from the current ones.
"""

from dataclasses import dataclass, replace

import numpy as np

from analogbss.common.numerics import Complexes, Floats, create_log_grid
from analogbss.learning.path_parameters import (
    PathParameters,
    PoleLimits,
    compute_tap_responses,
    get_path_endpoints,
)
from analogbss.learning.score_functions import LikelihoodDerivatives

# Weak priors keep unidentified gains small and unidentified poles well damped. These weights and
# the improvement that a grid point must give are in units of log-likelihood.
GAIN_PRIOR_WEIGHT = 1.0
POLE_PRIOR_WEIGHT = 0.1
MIN_GRID_IMPROVEMENT = 4.0
GRID_DAMPING_RATIOS = (0.2, 0.45, 0.9, 2.0)
GRID_POINTS_PER_DECADE = 6
MAX_POLE_STEPS = 2
MAX_LOG_POLE_CHANGE = 0.5  # In one step.


@dataclass(frozen=True, eq=False)
class QuadraticSubproblem:
    """The cost of a change z [path, band] from `initial_response`, summed over the bands:

        2 Re(conj(gradient) z) + conj(z) hessian z + Re(z coupling z)

    Attributes
    ----------
    omegas : Floats
        The frequency of each band in radians per sample.
    initial_response, gradient : Complexes
        [path, band].
    hessian, coupling : Complexes
        The Hermitian and the symmetric second-order terms, [band, path, path].
    limits : PoleLimits
        The bounds on the poles.
    prior_log_poles : Floats
        The mean of the prior on each path's `log_poles`.
    """

    omegas: Floats
    initial_response: Complexes
    gradient: Complexes
    hessian: Complexes
    coupling: Complexes
    limits: PoleLimits
    prior_log_poles: Floats

    @classmethod
    def from_derivatives(
        cls,
        paths: PathParameters,
        derivatives: LikelihoodDerivatives,
        relative_damping: float,
        omegas: Floats,
        limits: PoleLimits,
        prior_log_poles: Floats,
    ) -> QuadraticSubproblem:
        """Transform `derivatives` from the outputs of `paths` to the responses of `paths`.

        `relative_damping` inflates the Hessian, which shortens the step without moving the fixed
        point. `omegas` has the bands of `derivatives`, followed by frequencies without data.
        """
        to, source = get_path_endpoints(paths.channel_count)
        mixing = paths.compute_mixing_matrix(omegas)
        unmixing = np.linalg.inv(mixing.transpose(2, 0, 1))
        off_diagonal = 1 - np.eye(paths.channel_count)
        padding = [(0, len(omegas) - len(derivatives.gradient)), (0, 0), (0, 0)]
        output_gradient, curvature, output_coupling = (
            np.pad(array, padding) * off_diagonal
            for array in (derivatives.gradient, derivatives.hessian_diagonal, derivatives.coupling)
        )
        # These two adjustments keep the quadratic form positive definite.
        curvature += 0.05 * output_coupling
        max_coupling = 0.98 * np.sqrt(curvature * curvature.swapaxes(1, 2))
        output_coupling = np.minimum(output_coupling, max_coupling)
        # A path's change z adds -z unmixing[i, to] times its input to each output i.
        sensitivity = unmixing[:, :, to]
        gradient = -(output_gradient[:, :, source] * sensitivity).sum(axis=1).conj().T
        weighted = (1 + relative_damping) * curvature[:, :, source] * sensitivity.conj()
        hessian = (weighted.swapaxes(1, 2) @ sensitivity) * (source[:, None] == source)
        cross_sensitivity = sensitivity[:, source]
        coupling = (
            output_coupling[:, source[:, None], source]
            * cross_sensitivity
            * cross_sensitivity.swapaxes(1, 2)
        )
        return cls(omegas, mixing[to, source], gradient, hessian, coupling, limits, prior_log_poles)

    def with_step_control(self, step_scales: Floats, damping: Floats) -> QuadraticSubproblem:
        """Divide each band's curvature by its entry in `step_scales`, and add its `damping`."""
        diagonal = damping[:, None, None] * np.eye(len(self.initial_response))
        scales = step_scales[:, None, None]
        return replace(
            self, hessian=self.hessian / scales + diagonal, coupling=self.coupling / scales
        )

    def minimize_cost(self, paths: PathParameters, pair_index: int) -> tuple[PathParameters, float]:
        """Return improved `paths`, and the reduction in cost.

        `pair_index`, modulo the number of pole pairs, selects the pair for the grid search.
        """
        initial_cost, best = self._compute_cost(paths), self._solve_gains(paths)
        has_poles = bool(paths.log_poles.size)
        if has_poles and (grid_best := self._search_pole_grid(best, pair_index)) is not best:
            best = min(best, self._solve_gains(grid_best), key=self._compute_cost)
        cost = self._compute_cost(best)
        for _ in range(MAX_POLE_STEPS if has_poles else 0):
            step = self._solve_newton_step(best, best.compute_jacobian(self.omegas))
            step = step[:, paths.gains.shape[1] :]
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / MAX_LOG_POLE_CHANGE, 1)
            for fraction in (1.0, 0.3):
                log_poles = self.limits.clip_log_poles(best.log_poles + fraction * step)
                candidate = self._solve_gains(replace(best, log_poles=log_poles))
                if (reduction := cost - self._compute_cost(candidate)) > 0:
                    best, cost = candidate, cost - reduction
                    break
            if reduction < 0.1 * (initial_cost - cost):
                break
        return best, initial_cost - cost

    def _apply_curvature(self, change: Complexes) -> Complexes:
        """Return the change of the gradient that results from `change` [path, band]."""
        z = change.T[..., None]
        return np.asarray((self.hessian @ z + (self.coupling @ z).conj())[..., 0].T)

    def _compute_cost(self, paths: PathParameters) -> float:
        change = paths.compute_response(self.omegas) - self.initial_response
        cost = np.vdot(change, 2 * self.gradient + self._apply_curvature(change)).real
        return float(cost + self._compute_prior_cost(paths.gains, paths.log_poles).sum())

    def _compute_prior_cost(self, gains: Floats, log_poles: Floats) -> Floats:
        pole_cost = POLE_PRIOR_WEIGHT * ((log_poles - self.prior_log_poles) ** 2).sum(axis=-1)
        return np.asarray(GAIN_PRIOR_WEIGHT * (gains**2).sum(axis=-1) + pole_cost)

    def _solve_gains(self, paths: PathParameters) -> PathParameters:
        """Return `paths` with the optimal gains for its poles."""
        step = self._solve_newton_step(paths, compute_tap_responses(paths.log_poles, self.omegas))
        return replace(paths, gains=paths.gains + step)

    def _solve_newton_step(self, paths: PathParameters, jacobian: Complexes) -> Floats:
        """Return the Gauss-Newton step [path, parameter] for `jacobian` [path, parameter, band].

        The parameters are the gains, optionally followed by the log poles.
        """
        path_count, parameter_count, _ = jacobian.shape
        tap_count, unknown_count = paths.gains.shape[1], path_count * parameter_count
        response = (paths.gains[..., None] * jacobian[:, :tap_count]).sum(axis=1)
        band_gradient = self.gradient + self._apply_curvature(response - self.initial_response)
        gradient = (jacobian.conj() @ band_gradient[..., None]).real[..., 0]
        weighted_jacobian = (
            jacobian.conj() * self.hessian.T[:, :, None] + jacobian * self.coupling.T[:, :, None]
        ).reshape(path_count, unknown_count, -1)
        hessian = (weighted_jacobian @ jacobian.swapaxes(1, 2)).real
        hessian = hessian.swapaxes(0, 1).reshape(unknown_count, -1)
        is_gain = np.arange(parameter_count) < tap_count
        prior_weights = np.where(is_gain, GAIN_PRIOR_WEIGHT, POLE_PRIOR_WEIGHT)
        deviations = np.hstack([paths.gains, paths.log_poles - self.prior_log_poles])
        gradient += prior_weights * deviations[:, :parameter_count]
        hessian += np.diag(np.tile(prior_weights, path_count) + 1e-9 * hessian.diagonal())
        step = -np.linalg.solve(hessian, gradient.ravel())
        return np.asarray(step.reshape(path_count, parameter_count), float)

    def _search_pole_grid(self, paths: PathParameters, pair_index: int) -> PathParameters:
        """Replace one pole pair of each path by a grid point, if that clearly lowers the cost.

        The paths are searched independently. Returns `paths` itself if none changes.
        """
        order = paths.log_poles.shape[1]
        column = 2 * pair_index % (order + order % 2)
        log_omegas = np.log(create_log_grid(*self.limits.pole_range, GRID_POINTS_PER_DECADE))
        is_single_pole = column + 1 == order
        log_dampings = np.log(GRID_DAMPING_RATIOS[: 1 if is_single_pole else None])
        grid = np.array([(omega, damping) for omega in log_omegas for damping in log_dampings])
        # [path, candidate, pole parameter]. Candidate 0 is the current poles.
        candidates = np.repeat(paths.log_poles[:, None], 1 + len(grid), axis=1)
        candidates[:, 1:, column : column + 2] = grid[:, : order - column]
        candidates = self.limits.clip_log_poles(candidates)

        # With the other paths fixed, each candidate's gains solve a weighted least-squares problem.
        response = paths.compute_response(self.omegas)
        weights = np.sqrt(np.einsum("bmm->mb", self.hessian).real + 1e-30)
        band_gradient = self.gradient + self._apply_curvature(response - self.initial_response)
        target = weights * response - band_gradient / weights
        basis = (compute_tap_responses(candidates, self.omegas) * weights[:, None, None]).view(
            float
        )
        projections = basis @ np.ascontiguousarray(target).view(float)[:, None, :, None]
        gram = basis @ basis.swapaxes(2, 3) + GAIN_PRIOR_WEIGHT * np.eye(order + 1)
        gains = np.linalg.solve(gram, projections)
        pole_costs = self._compute_prior_cost(0 * gains[..., 0], candidates)
        costs = pole_costs - (gains * projections).sum(axis=(2, 3))
        costs[:, 0] -= MIN_GRID_IMPROVEMENT
        if not (best_indices := costs.argmin(axis=1)).any():
            return paths
        return replace(paths, log_poles=candidates[np.arange(len(candidates)), best_indices])
