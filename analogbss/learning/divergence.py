"""ICA by a divergence between the outputs' joint density p and the product q of their marginals.

These are Dubey and Mehra's NC-ICA, and the methods that they compare it with.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.special import boxcox

from analogbss.common.numerics import Floats
from analogbss.common.units import parse_signed
from analogbss.errors import InputError
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.whitened import WhiteningEstimator

MIN_ROTATION_STEP = 1e-3  # In radians.
MAX_STEP_COUNT = 300


@dataclass(kw_only=True, eq=False)
class DivergenceEstimator(WhiteningEstimator):
    """Rotate the whitened mixtures to minimize a divergence of Parzen density estimates.

    Parameters
    ----------
    samples : int, default 1000
        The number of samples in the density estimates, from 100 to 4000.
    rate : float, default 0.3
        The initial rotation step in radians. It is halved whenever a step does not lower the cost.
    """

    rate: float = 0.3
    _MAX_SAMPLE_COUNT = 4000

    @abstractmethod
    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        """Return the divergence, and its gradient with respect to `q`.

        `p` and `q` are densities at points whose quadrature weights are `area`.
        """

    def _fit_unmixing(self, z: Floats) -> tuple[Floats, list[float]]:
        channel_count, sample_count = z.shape
        bandwidth = 1.06 * sample_count**-0.2
        kernel_scale = 1 / (sample_count * bandwidth * np.sqrt(2 * np.pi))
        z = (z / bandwidth).astype(np.float32)
        # The joint density at the samples is invariant under rotation.
        joint_density = (
            _compute_kernel_matrix(z).sum(axis=1, dtype=float)
            * sample_count ** (channel_count - 1)
            * kernel_scale**channel_count
        )

        def evaluate_rotation(w: Floats) -> tuple[float, Floats]:
            """Return the cost at `w`, and its skew-symmetric gradient."""
            y = w.astype(np.float32) @ z
            kernels = [_compute_kernel_matrix(output[None]) for output in y]
            kernel_sums = np.array([kernel.sum(axis=1) for kernel in kernels], float)
            marginal_product = (kernel_scale * kernel_sums).prod(axis=0)
            cost, density_gradient = self.compute_divergence(
                joint_density, marginal_product, 1 / (sample_count * joint_density)
            )
            sum_gradients, scores = density_gradient * marginal_product / kernel_sums, []
            for output, kernel, weights in zip(y, kernels, sum_gradients, strict=True):
                kernel *= output - output[:, None]
                scores.append(weights * kernel.sum(axis=1) - weights.astype(np.float32) @ kernel)
            relative_gradient = np.array(scores) @ y.T
            return cost, relative_gradient - relative_gradient.T

        w, step = np.eye(channel_count), self._parse_number("rate")
        cost, gradient = evaluate_rotation(w)
        costs = [cost]
        while step >= MIN_ROTATION_STEP and len(costs) < MAX_STEP_COUNT and gradient.any():
            candidate = expm(-step * gradient / np.linalg.norm(gradient)) @ w
            cost, candidate_gradient = evaluate_rotation(candidate)
            if cost < costs[-1]:
                w, gradient = candidate, candidate_gradient
                costs.append(cost)
            else:
                step /= 2
        return w, costs


def _compute_kernel_matrix(y: Floats) -> Floats:
    """Return exp(-distance² / 2) for all pairs of samples. A floor avoids slow denormal numbers."""
    squared_distances = sum((row - row[:, None]) ** 2 for row in y)
    return np.asarray(np.exp(np.maximum(-0.5 * squared_distances, -40)))


def _compute_convex_divergence(
    p: Floats, q: Floats, area: Floats, alpha: float, weight: float
) -> tuple[float, Floats]:
    """Return Chien and Hsieh's Jensen gap, and its gradient with respect to `q`.

    The linear terms of their convex function cancel, and are omitted.
    """
    exponent = (1 + alpha) / 2

    def evaluate_convex_function(t: Floats) -> Floats:
        if exponent < 0.5:
            return np.asarray(boxcox(t, exponent) / (exponent - 1))
        return np.asarray(t * boxcox(t, exponent - 1) / exponent)

    mixture = weight * p + (1 - weight) * q
    f_p, f_q, f_mixture = map(evaluate_convex_function, (p, q, mixture))
    gap = weight * f_p + (1 - weight) * f_q - f_mixture
    gradient = (1 - weight) * (boxcox(q, exponent - 1) - boxcox(mixture, exponent - 1))
    return float(area @ gap), area * gradient


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class CICA(DivergenceEstimator):
    """ICA by Chien and Hsieh's convex divergence.

    Parameters
    ----------
    alpha : float, default -1
        The convexity parameter, from -1 to 1.
    """

    alpha: float = -1.0

    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        return _compute_convex_divergence(p, q, area, self._parse_alpha(), 0.5)

    def _parse_alpha(self) -> float:
        if not -1 <= (alpha := parse_signed(self.alpha, "", "alpha")) <= 1:
            raise InputError(f"alpha must be from -1 to 1, not {alpha:g}")
        return alpha


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class NCICA(CICA):
    """Dubey and Mehra's NC-ICA.

    The weights use |alpha| where the paper prints alpha, which is undefined for negative values.

    Parameters
    ----------
    alpha : float, default -0.99
        The convexity parameter, from -1 to 1 and not 0.
    """

    alpha: float = -0.99

    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        if not (alpha := self._parse_alpha()):
            raise InputError("with alpha=0 this divergence is always zero; try -0.99")
        weight, scale = abs(alpha) / (1 + alpha**2), abs(alpha) / 4
        divergence, gradient = _compute_convex_divergence(p, q, area, -alpha, weight)
        return scale * divergence, scale * gradient


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class KLICA(DivergenceEstimator):
    """ICA by the generalized Kullback-Leibler divergence, which allows unnormalized densities."""

    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        return float(area @ (p * np.log(p / q) - p + q)), area * (1 - p / q)


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class EuclideanICA(DivergenceEstimator):
    """ICA by the squared Euclidean distance between the densities."""

    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        return float(area @ (q - p) ** 2), 2 * area * (q - p)


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class CauchySchwarzICA(DivergenceEstimator):
    """ICA by the Cauchy-Schwarz divergence."""

    def compute_divergence(self, p: Floats, q: Floats, area: Floats) -> tuple[float, Floats]:
        pp, pq, qq = area @ (p * p), area @ (p * q), area @ (q * q)
        return float(np.log(pp * qq / pq**2)), 2 * area * (q / qq - p / pq)
