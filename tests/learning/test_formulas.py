"""The nonlinearities, divergences and gradients of the estimators, against independent formulas."""

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.integrate import solve_ivp
from scipy.spatial.distance import jensenshannon

from analogbss import learning
from analogbss.learning.adjoint import compute_cost_gradient
from analogbss.learning.edgeworth import compute_entropy
from analogbss.learning.rule_parameters import NONLINEARITIES, apply_nonlinearity
from analogbss.network.state_space import StateSpaceModel
from analogbss.signals.metrics import compute_performance_index

# A joint density, the product of its marginals, and their quadrature weights.
P, Q, AREA = np.array([0.35, 0.05, 0.15, 0.45]), np.array([0.2, 0.2, 0.3, 0.3]), np.ones(4)


@pytest.mark.parametrize(
    ("name", "is_higher_order"), [("f_a", True), ("f_b", True), ("f_c", False), ("f_d", False)]
)
def test_polynomial_nonlinearity_matches_expansion(name, is_higher_order):
    y, has_variance_terms = Polynomial([0, 1]), int(name in ("f_a", "f_c"))
    k3, k4 = y**3, y**4 - 3 * (y**2 if has_variance_terms else 1)
    if is_higher_order:
        p3 = (96 * k3 - 24 * k3 * k4 + 3408 * k3 * k4**2 + 1984 * k3**3) / 576
        p4 = (24 * k4 - 12 * k3**2 + 3408 * k3**2 * k4 - 36 * k4**2 + 852 * k4**3) / 576
    else:
        p3, p4 = (60 * k3 * k4 - 8 * k3) / 48, (30 * k3**2 + 9 * k4**2 - 2 * k4) / 48
    expected = p3 * 3 * y**2 + p4 * 4 * y**3 + has_variance_terms * (y - 3 * p3 - 12 * y * p4)
    points = np.linspace(-2, 2, 19)
    actual = apply_nonlinearity(NONLINEARITIES.index(name), points)
    np.testing.assert_allclose(actual, expected(points), atol=1e-7)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sinh", np.sinh), ("tanh", np.tanh), ("logistic", lambda y: np.tanh(y / 2))],
)
def test_hyperbolic_nonlinearity_matches_numpy(name, expected):
    points = np.linspace(-9, 9, 40)
    actual = apply_nonlinearity(NONLINEARITIES.index(name), points)
    np.testing.assert_allclose(actual, expected(points), rtol=1e-12)


def test_performance_index_matches_thesis():
    gains = np.array([[-0.0078, 0.9992], [0.8473, 0.0056]])
    assert compute_performance_index(gains) == pytest.approx(0.0292, abs=1e-4)


def test_nc_divergence_matches_reference_values():
    default_divergence, _ = learning.NCICA().compute_divergence(P, Q, AREA)
    assert default_divergence == pytest.approx(0.013665, abs=1e-6)
    limit_divergence, _ = learning.NCICA(alpha=-1).compute_divergence(P, Q, AREA)
    assert limit_divergence == pytest.approx(jensenshannon(P, Q) ** 2 / 4)


@pytest.mark.parametrize("method", [name for name in learning.METHODS if name.endswith("-ica")])
def test_divergence_has_correct_gradient_and_zero_minimum(method):
    compute_divergence = learning.create_estimator(method).compute_divergence
    differences = [
        compute_divergence(P, Q + step, P)[0] - compute_divergence(P, Q - step, P)[0]
        for step in 1e-6 * np.eye(4)
    ]
    _, gradient = compute_divergence(P, Q, P)
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-6, atol=1e-7)
    assert compute_divergence(P, P, AREA)[0] == pytest.approx(0, abs=1e-12)


def test_edgeworth_scores_match_entropy_gradient():
    y, direction = np.random.default_rng(0).gamma(5, size=(2, 2, 300))
    difference = compute_entropy(y + 1e-6 * direction)[0] - compute_entropy(y - 1e-6 * direction)[0]
    _, scores = compute_entropy(y)
    assert np.vdot(scores, direction) / 300 == pytest.approx(difference / 2e-6, rel=1e-6)


@pytest.mark.parametrize("saturating", [False, True])
def test_adjoint_gradient_matches_continuous_cost(saturating):
    rng, activation = np.random.default_rng(1), np.tanh if saturating else np.asarray
    matrices = [rng.standard_normal(shape) for shape in ((3, 3), (3, 2), (2, 3), (2, 2))]
    matrices[0] -= 2 * np.eye(3)
    time = np.linspace(0, 2, 2001)

    def compute_inputs(t):
        return np.sin(np.multiply.outer(t, [3.0, 7.0]))

    def compute_cost(y):
        return (y**4).sum() / 4, y**3

    def integrate_cost(a, b, c, d):
        def compute_derivative(t, x):
            return activation(a @ x + b @ compute_inputs(t))

        options = {"t_eval": time, "rtol": 1e-11, "atol": 1e-12, "method": "DOP853"}
        x = solve_ivp(compute_derivative, (0, 2), np.zeros(3), **options).y
        return compute_cost(activation(x.T @ c.T + compute_inputs(time) @ d.T))[0]

    _, gradients = compute_cost_gradient(
        StateSpaceModel(*matrices), compute_inputs(time), 1e-3, compute_cost, saturating
    )
    for index, gradient in enumerate((gradients.a, gradients.b, gradients.c, gradients.d)):
        direction = rng.standard_normal(gradient.shape)
        upper, lower = (
            integrate_cost(
                *matrices[:index], matrices[index] + step * direction, *matrices[index + 1 :]
            )
            for step in (1e-5, -1e-5)
        )
        assert np.vdot(gradient, direction) == pytest.approx((upper - lower) / 2e-5, rel=1e-3)
