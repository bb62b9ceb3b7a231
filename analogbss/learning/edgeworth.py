"""Malathi and Gunasekaran's minimization of Edgeworth entropies, on a matrix or an RBF network."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.learning.base import LearningHistory
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.whitened import WhiteningEstimator
from analogbss.signals import Signal

# Maps weights to their cost and its gradient.
type Objective = Callable[[Floats], tuple[float, Floats]]

BLOCK_LENGTH = 2**14
MIN_STEP_FRACTION = 1e-6


def compute_entropy(y: Floats) -> tuple[float, Floats]:
    """Return the sum of the entropies of `y` [output, sample] up to a constant, and the scores.

    The gradient of the sum is the scores divided by the number of samples.
    """
    centred = y - y.mean(axis=1, keepdims=True)
    standard_deviation = centred.std(axis=1, keepdims=True)
    v = centred / standard_deviation
    square = v * v
    # The third and fourth cumulants, and the negentropy's derivatives with respect to them.
    k3, k4 = (square * v).mean(1, keepdims=True), (square * square).mean(1, keepdims=True) - 3
    negentropy = k3**2 / 12 + k4**2 / 48 + 7 * k3**4 / 48 - k3**2 * k4 / 8
    j3, j4 = k3 / 6 + 7 * k3**3 / 12 - k3 * k4 / 4, k4 / 24 - k3**2 / 8
    scores = v - 3 * j3 * (square - 1 - k3 * v) - 4 * j4 * ((square - k4 - 3) * v - k3)
    return float((np.log(standard_deviation) - negentropy).sum()), scores / standard_deviation


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Edgeworth(WhiteningEstimator):
    """Minimize the Edgeworth approximation of the outputs' mutual information.

    Parameters
    ----------
    samples : int, default 20000
        The number of samples that are drawn from the recording, at least 100.
    rate : float, default 0.99
        The initial step size. Step k is at most `rate` / (1 + k / 100), and is halved until it
        lowers the cost.
    steps : int, default 300
        The maximum number of gradient steps on the unmixing matrix.
    """

    samples: int = 20_000
    rate: float = 0.99
    steps: int = 300

    def _fit_unmixing(self, z: Floats) -> tuple[Floats, list[float]]:
        def evaluate_objective(w: Floats) -> tuple[float, Floats]:
            entropy, scores = compute_entropy(y := w @ z)
            natural_gradient = (scores @ y.T / y.shape[1] - np.eye(len(w))) @ w
            return entropy - np.linalg.slogdet(w)[1], natural_gradient

        max_step_count = self._parse_integer("steps", 0, 100_000)
        w, costs = self._minimize_objective(np.eye(len(z)), evaluate_objective, max_step_count)
        return w / np.linalg.norm(w, axis=1, keepdims=True), costs

    def _minimize_objective(
        self, weights: Floats, objective: Objective, max_step_count: int
    ) -> tuple[Floats, list[float]]:
        """Descend with backtracking. Return the weights, and the cost after each accepted step."""
        cost, gradient = objective(weights)
        rate, costs, step_fraction = self._parse_number("rate"), [cost], 1.0
        for k in range(max_step_count):
            candidate = weights - step_fraction * rate / (1 + k / 100) * gradient
            cost, candidate_gradient = objective(candidate)
            if cost < costs[-1]:
                weights, gradient = candidate, candidate_gradient
                step_fraction = min(1.0, 2 * step_fraction)
                costs.append(cost)
            elif (step_fraction := step_fraction / 2) < MIN_STEP_FRACTION:
                break
        return weights, costs


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class EdgeworthRBF(Edgeworth):
    """An experimental nonlinear separator y = U p(z), with normalized Gaussian basis functions p.

    z is the whitened mixtures, and U starts as the least-squares fit to the outputs of `Edgeworth`.

    Parameters
    ----------
    samples : int, default 2000
        The number of samples that are drawn from the recording, at least 100.
    centres : int, default 40
        The number of basis functions, from 10 to 500.
    width : float, default 1
        The width of each basis function, in units of the whitened mixtures.
    rbf_steps : int, default 10
        The maximum number of gradient steps on U. Independence does not identify a nonlinear map,
        so many more steps destroy the separation.
    """

    samples: int = 2000
    centres: int = 40
    width: float = 1.0
    rbf_steps: int = 10
    weights_: Floats = field(init=False, repr=False)
    is_linear = False

    def _fit(self, recording: Signal) -> None:
        super()._fit(recording)
        z = self._draw_whitened_samples(recording)
        centre_count = self._parse_integer("centres", 10, 500)
        self._centres = z[:, np.linspace(0, z.shape[1] - 1, centre_count, dtype=int)]
        linear_outputs = self.unmixing_ @ np.linalg.inv(self._whitening) @ z
        initial_weights = np.linalg.lstsq(self._evaluate_basis(z).T, linear_outputs.T, 1e-6)[0].T
        max_step_count = self._parse_integer("rbf_steps", 0, 3000)
        self.weights_, costs = self._minimize_objective(
            np.asarray(initial_weights, float), self.build_objective(z), max_step_count
        )
        self.history_ = LearningHistory.from_iterations(costs, "dependence")

    def build_objective(self, z: Floats) -> Objective:
        """Return the outputs' mutual information on `z`, up to a constant, as a function of U."""
        basis, width = self._evaluate_basis(z), self._parse_number("width")
        centre_offsets = self._centres.T[:, None] - (self._centres @ basis).T
        basis_jacobians = (basis[..., None] * centre_offsets / (2 * width**2)).swapaxes(0, 1)

        def evaluate_objective(weights: Floats) -> tuple[float, Floats]:
            entropy, scores = compute_entropy(weights @ basis)
            jacobians = weights @ basis_jacobians
            log_det_gradient = np.einsum("tji,tkj->ik", np.linalg.pinv(jacobians), basis_jacobians)
            mean_log_det = np.linalg.slogdet(jacobians)[1].mean()
            return entropy - mean_log_det, (scores @ basis.T - log_det_gradient) / z.shape[1]

        return evaluate_objective

    def response(self, hertz: ArrayLike) -> Complexes:
        """Raise `InputError`, because a nonlinear network has no frequency response.

        Parameters
        ----------
        hertz : array_like
            Ignored.

        Returns
        -------
        ndarray
            Nothing is ever returned.
        """
        raise InputError("the RBF network is not linear")

    def _evaluate_basis(self, z: Floats) -> Floats:
        """Return the basis functions [centre, sample], which sum to 1 at each sample."""
        similarity = 2 * self._centres.T @ z - (self._centres**2).sum(axis=0)[:, None]
        width = self._parse_number("width")
        basis = np.exp((similarity - similarity.max(axis=0)) / (2 * width) ** 2)
        return np.asarray(basis / basis.sum(axis=0))

    def _separate_in_place(self, recording: Signal) -> None:
        for start in range(0, len(recording), BLOCK_LENGTH):
            block = recording.values[start : start + BLOCK_LENGTH]
            z = self._whitening @ (block - self._mean).T
            block[:] = (self.weights_ @ self._evaluate_basis(z)).T
