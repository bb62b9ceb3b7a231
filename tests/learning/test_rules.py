"""The interface and the convergence of the estimators other than the default."""

import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

from analogbss import InputError, Signal, learning
from analogbss.signals.metrics import compute_performance_index
from tests.reference import learning_runs, recordings
from tests.reference.claims.case import compute_snr
from tests.reference.mixing import create_mixing_system
from tests.reference.recordings import SAMPLE_RATE, generate_sources

MIXING = np.array([[1, 0.6], [-0.3, 1]])
DYNAMIC_METHODS = ("batch", "online", "feedback", "feedforward", "adjoint")
STATIC_METHODS = [method for method in learning.METHODS if method not in DYNAMIC_METHODS]
DECORRELATING_METHODS = ("linear-herault-jutten", "rule-3.19")
# Each rule with a fixed nonlinearity, and the kind of source that it cannot separate.
UNSUITED_CASES = {("infomax", "uniform"), ("rls", "Laplace")}


def test_package_import_defers_scipy_and_numba():
    script = (
        "import sys; from analogbss.learning import METHODS; list(METHODS); "
        "sys.exit(bool({'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_methods_create_exported_classes():
    classes = {type(learning.create_estimator(method)) for method in learning.METHODS}
    assert classes == {getattr(learning, name) for name in learning.__all__}


@pytest.mark.parametrize("name", learning.__all__)
def test_estimator_docstring_lists_every_setting(name):
    estimator_class = getattr(learning, name)
    documented = re.findall(r"(?m)^(\w+) : ", estimator_class.__doc__)
    assert documented == list(inspect.signature(estimator_class).parameters)


@pytest.mark.parametrize("kind", ["uniform", "Laplace"])
@pytest.mark.parametrize("method", STATIC_METHODS)
def test_static_method_converges_with_defaults(method, kind):
    sources = generate_sources(kind, 2, 20_000, 1)
    mixtures = 0.01 * sources @ MIXING.T + 2
    settings = {"noise": 0} if method == "bias-removal" else {}
    estimator = learning.create_estimator(method, **settings)
    outputs = estimator.fit_transform(mixtures)
    if method in DECORRELATING_METHODS:
        assert abs(np.corrcoef(outputs.T)[0, 1]) < 0.05
    elif (method, kind) in UNSUITED_CASES:
        assert compute_snr(outputs, sources) < 5
    elif method == "edgeworth-rbf":
        assert compute_snr(outputs, sources) > 15
        with pytest.raises(InputError, match="not linear"):
            estimator.network_  # noqa: B018
    else:
        assert compute_snr(outputs, sources) > 18
        np.testing.assert_allclose(estimator.network_.direct_matrix, MIXING, atol=0.12)


@pytest.mark.parametrize(("kind", "channel_count"), [("uniform", 2), ("bursty", 2), ("uniform", 3)])
@pytest.mark.parametrize("method", ["online", "feedback"])
def test_feedback_method_converges_with_defaults(method, kind, channel_count):
    sources = generate_sources(kind, channel_count, 40_000, 1)
    _, response = create_mixing_system(1, channel_count)
    mixtures = Signal.sampled(recordings.apply_response(response, sources), SAMPLE_RATE)
    network = learning.create_estimator(method).fit(mixtures).network_
    sir = recordings.compute_mean_sir(lambda f: network.compute_response(f) @ response(f), sources)
    assert sir > 28


def test_adjoint_method_separates_white_sources():
    sources = np.random.default_rng(0).laplace(size=(20_000, 2))
    _, response = create_mixing_system(2, order=1)
    mixtures = recordings.apply_response(response, sources)
    estimator = learning.Adjoint(sample_rate=SAMPLE_RATE).fit(mixtures)
    assert recordings.compute_mean_sir(lambda f: estimator.response(f) @ response(f), sources) > 20


def test_partial_fit_is_invariant_to_chunking():
    true_network, response = create_mixing_system(2)
    sources = generate_sources("mixed", 2, 100_000, 2)
    mixtures = 300 * recordings.apply_response(response, sources) + 50
    start = true_network.with_zero_weights()
    unchunked = learning.Online(sample_rate=SAMPLE_RATE, start=start, passes=1, average=0)
    expected = unchunked.fit(mixtures).response([100, 900])
    streaming = learning.Online(**unchunked.get_params())
    chunks = np.split(mixtures, [1, 2, 700, 30_000, 99_999])
    outputs = np.vstack([streaming.partial_fit_transform(chunk) for chunk in chunks])
    np.testing.assert_allclose(streaming.response([100, 900]), expected, rtol=1e-9)
    assert compute_snr(outputs[:2000], sources[:2000]) < 15
    assert compute_snr(outputs[-20_000:], sources[-20_000:]) > 28
    with pytest.raises(InputError, match="sample rate of 16000 Hz"):
        streaming.partial_fit(Signal.sampled(mixtures, 8000))


def test_rate_floor_tracks_changed_mixing():
    sources, final_mixing = (
        generate_sources("uniform", 2, 300_000, 3),
        np.array([[1, 0.2], [0.1, 1]]),
    )
    mixtures = np.vstack([sources[:280_000] @ MIXING.T, sources[280_000:] @ final_mixing.T])

    def compute_error(floor):
        network = learning.Online(order=0, floor=floor).partial_fit(mixtures).network_
        return np.abs(network.direct_matrix - final_mixing).max()

    assert compute_error(5e-4) < 0.05 < 0.1 < compute_error(None)


def test_kernel_matches_thesis_ode():
    expected = learning_runs.solve_thesis_ode(100, "LSODA", 1e-7)
    np.testing.assert_allclose(learning_runs.run_thesis_estimator(100, 400), expected, atol=1e-3)


def test_infomax_learns_bias():
    mixtures = (generate_sources("Laplace", 2, 100_000, 1) + 1) @ MIXING.T
    estimator = learning.Infomax(rate=0.02, halving=20_000, standardise=False)
    index_without_bias, index_with_bias = (
        compute_performance_index(estimator.set_params(bias=bias).fit(mixtures).unmixing_ @ MIXING)
        for bias in (False, True)
    )
    assert index_with_bias < 0.15 < 1 < index_without_bias


@pytest.mark.parametrize("method", ["natural-gradient", "herault-jutten", "feedback"])
def test_divergence_error_names_rate_setting(method):
    mixtures = generate_sources("Laplace", 2, 5000, 1) @ MIXING.T
    with pytest.raises(InputError, match=r"diverged after .* Lower the setting rate from 5\b"):
        learning.create_estimator(method, rate=5, f="cubic").fit(mixtures)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("batch", {"order": 5}, "from 0 to 4"),
        ("batch", {"rate": 1}, "no setting 'rate'"),
        ("easi", {"order": 2}, "no setting 'order'"),
        ("easi", {"f": "relu"}, "choose from linear, cubic"),
        ("easi", {"rate": "-1"}, "above zero"),
        ("easi", {"start": [[1, 2, 3]]}, "2 rows of 2"),
        ("easi", {"start": create_mixing_system(1)[0]}, "is static"),
        ("easi", {"standardise": "no"}, "true or false"),
        ("online", {"start": create_mixing_system(1, 3)[0]}, "3 are needed"),
        ("feedback", {"c_rate": [1, 2]}, "one rate, or 4"),
        ("bias-removal", {}, "needs the setting noise"),
        ("nc-ica", {"alpha": 0}, "always zero"),
        ("nc-ica", {"samples": 1e6}, "to 4000"),
    ],
)
def test_estimator_rejects_invalid_setting(method, settings, message):
    with pytest.raises(InputError, match=message):
        learning.create_estimator(method, **settings).fit(generate_sources("uniform", 2, 3000, 1))


def test_transform_rejects_unfitted_estimator():
    with pytest.raises(InputError, match="call fit first"):
        learning.EASI().transform(np.eye(2))
