"""The claims of the four papers, on substitutes for their unpublished signals and matrices."""

import time
from typing import override

import numpy as np
from scipy import optimize, signal
lazy from sklearn.decomposition import FastICA

from analogbss import learning
from analogbss.learning.edgeworth import compute_entropy
from tests.reference import recordings
from tests.reference.claims.case import (
    compute_snr,
    compute_static_sir,
    format_values,
    is_close,
    register_case,
)

MIXING = np.array([[1, 0.6, 0.3], [0.4, 1, 0.5], [0.2, 0.7, 1]])
MALATHI, WANG, DOUGLAS, DUBEY = "Malathi 2009", "Wang 2019", "Douglas 1998", "Dubey 2016"


def _generate_three_sources(sample_count, seed):
    """Return a modulated chirp, a square and a triangle, with random phases and unit variance."""
    t, phases = np.arange(sample_count), np.random.default_rng(seed).uniform(0, 2 * np.pi, 3)
    chirp = np.sin(2 * np.pi * (t / 31 + t**2 / 4e5) + phases[0])
    sources = np.column_stack(
        [
            (1 + 0.3 * np.sin(2 * np.pi * t / 900)) * chirp,
            signal.square(2 * np.pi * t / 47.3 + phases[1]),
            signal.sawtooth(2 * np.pi * t / 19.7 + phases[2], 0.5),
        ]
    )
    return (sources - sources.mean(axis=0)) / sources.std(axis=0)


def _fit_fastica(mixtures):
    return FastICA(random_state=0, max_iter=1000).fit(mixtures)


class PublishedEdgeworth(learning.Edgeworth):
    """The update as printed: the scalar 1 / det W replaces W^-T, and each weight gains 0.05."""

    @override
    def _fit_unmixing(self, z):
        w = np.eye(len(z))
        for step in range(self.steps):
            if abs(np.linalg.det(w)) < 1e-12:
                break
            gradient = compute_entropy(w @ z)[1] @ z.T / z.shape[1] - 1 / np.linalg.det(w)
            w += 0.05 - self.rate / (1 + step / 100) * gradient
            w /= np.linalg.norm(w, axis=1, keepdims=True)
        return w, [0.0]


class MinimisedRBF(learning.EdgeworthRBF):
    """The RBF network, with its objective minimised by L-BFGS after the normal fit."""

    @override
    def _fit(self, recording):
        super()._fit(recording)
        objective = self.build_objective(self._draw_whitened_samples(recording))
        shape = self.weights_.shape

        def evaluate_flattened(weights):
            cost, gradient = objective(weights.reshape(shape))
            return cost, gradient.ravel()

        options = {"method": "L-BFGS-B", "jac": True, "options": {"maxiter": 300}}
        solution = optimize.minimize(evaluate_flattened, self.weights_.ravel(), **options)
        self.weights_ = solution.x.reshape(shape)


def _measure_median_snrs(nonlinearity, fit_functions, draw_count=10):
    """Return the median SNR (dB) of each of `fit_functions`, on mixtures after `nonlinearity`."""
    source_sets = [_generate_three_sources(1000, seed) for seed in range(draw_count)]
    draws = [(sources, nonlinearity(sources @ MIXING.T)) for sources in source_sets]
    return [
        np.median(
            [compute_snr(fit(mixtures).transform(mixtures), sources) for sources, mixtures in draws]
        )
        for fit in fit_functions
    ]


RBF_FIT_FUNCTIONS = [
    _fit_fastica,
    learning.Edgeworth().fit,
    learning.EdgeworthRBF(width=0.09, rbf_steps=0).fit,
    learning.EdgeworthRBF(rbf_steps=300).fit,
    MinimisedRBF().fit,
]


def _format_snrs(snrs):
    return f"SNR {format_values(snrs, '.0f')} dB"


@register_case(
    MALATHI, "Linear mixtures: the step as printed; as corrected", "Separates", "once corrected"
)
def check_published_update():
    snrs = _measure_median_snrs(np.asarray, [PublishedEdgeworth().fit, learning.Edgeworth().fit], 5)
    return _format_snrs(snrs), snrs[0] < 3 and snrs[1] > 42


@register_case(
    MALATHI,
    "Linear mixtures: FastICA; the linear stage; RBF start of width 0.09; 300 steps at width 1; "
    "fully minimised",
    is_quick=False,
)
def check_rbf_on_linear_mixtures():
    snrs = _measure_median_snrs(np.asarray, RBF_FIT_FUNCTIONS)
    return _format_snrs(snrs), is_close(snrs[:4], [44, 47, 24, 43], 5) and snrs[4] < 5


@register_case(
    MALATHI, "The same through tanh", "Separates nonlinear mixtures", "**no**", is_quick=False
)
def check_rbf_on_nonlinear_mixtures():
    snrs = _measure_median_snrs(lambda mixtures: np.tanh(0.7 * mixtures), RBF_FIT_FUNCTIONS)
    return _format_snrs(snrs), is_close(snrs[:4], [14, 13, 12, 14], 3) and snrs[4] < 5


def _measure_tracking(final_gain):
    """Return the SNR (dB) of the last 500 samples, while one gain grows by `final_gain`.

    The estimators are: a fixed rate, the paper's rate, RLS, and the paper's rate with a floor.
    """
    settings, snrs = {"f": "cubic", "standardise": False}, []
    for seed in range(60):
        sources = _generate_three_sources(2000, seed)
        mixing = np.random.default_rng(seed).random((3, 3))
        mixtures = sources @ mixing.T
        mixtures[:, 0] += mixing[0, 0] * (np.geomspace(1, final_gain, 2000) - 1) * sources[:, 0]
        estimators = [
            learning.VariableRateEASI(rate=0.0017, **settings),
            learning.VariableRateEASI(floor=0, **settings),
            learning.RLS(),
            learning.VariableRateEASI(**settings),
        ]
        outputs = (estimator.partial_fit_transform(mixtures) for estimator in estimators)
        snrs.append([compute_snr(y[-500:], sources[-500:]) for y in outputs])
    return np.median(snrs, axis=0)


@register_case(
    WANG,
    "Constant mixing: fixed rate; variable; RLS; variable with a floor",
    "Variable beats fixed",
)
def check_constant_mixing():
    snrs = _measure_tracking(1)
    return _format_snrs(snrs), snrs[1] > snrs[0] and is_close(snrs, [23, 29, 31, 32], 4)


@register_case(WANG, "One gain grows by 20%")
def check_drifting_gain():
    snrs = _measure_tracking(1.2)
    return _format_snrs(snrs), snrs[3] > snrs[2] > snrs[1]


@register_case(WANG, "One gain doubles", "Variable tracks best", "**no**: it needs the floor")
def check_doubling_gain():
    snrs = _measure_tracking(2)
    return _format_snrs(snrs), snrs[3] > snrs[0] > snrs[2] > snrs[1]


def _measure_with_noise(noise_rms, covariance_ratio):
    """Return SIR and SNR (dB), when the rule assumes `covariance_ratio` times the true noise."""
    results = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        sources = rng.uniform(-np.sqrt(3), np.sqrt(3), (200_000, 3))
        mixtures = sources @ MIXING.T + noise_rms * rng.standard_normal(sources.shape)
        estimator = learning.BiasRemoval(f="cubic", rate=2e-4, average=1e5, standardise=False)
        w = (
            estimator.set_params(noise=noise_rms * np.sqrt(covariance_ratio))
            .fit(mixtures)
            .unmixing_
        )
        results.append([compute_static_sir(w @ MIXING), compute_snr(mixtures @ w.T, sources)])
    return np.median(results, axis=0)


@register_case(
    DOUGLAS, "Sensor noise of 0, 0.1, 0.2 and 0.3: plain; corrected", "Less bias", is_quick=False
)
def check_bias_removal():
    # Each is indexed [uncorrected or corrected, noise level].
    sirs, snrs = np.transpose(
        [[_measure_with_noise(noise, ratio) for noise in (0, 0.1, 0.2, 0.3)] for ratio in (0, 1)],
        (2, 0, 1),
    )
    sir_text, snr_text = (
        "; ".join(format_values(row, ".0f") for row in table) for table in (sirs, snrs)
    )
    is_reproduced = is_close(sirs, [56, 34, 23, 18, 56, 52, 48, 44], 5)
    is_reproduced &= is_close(snrs[:, 1:], [14.8, 9.1, 5.9, 14.6, 8.6, 5.1], 0.5)
    return f"SIR {sir_text} dB. SNR {snr_text} dB", is_reproduced


@register_case(
    DOUGLAS,
    "Noise of 0.1, 0.2 and 0.3, with its covariance taken as half; as 1.5 times",
    is_quick=False,
)
def check_covariance_error():
    sirs = [
        [_measure_with_noise(noise, ratio)[0] for noise in (0.1, 0.2, 0.3)] for ratio in (0.5, 1.5)
    ]
    text = "; ".join(format_values(row, ".0f") for row in sirs)
    return f"SIR {text} dB", is_close(sirs, [40, 29, 23, 39, 26, 18], 2)


def _generate_draws(kind, draw_count):
    """Yield `(sources, mixing matrix)` for three sources of that `kind`."""
    for seed in range(draw_count):
        rng, shape = np.random.default_rng(seed), (20_000, 3)
        noise = {"Laplace": rng.laplace(size=shape), "uniform": rng.uniform(-1, 1, shape)}
        sources = (
            noise[kind] if kind in noise else recordings.generate_sources(kind, 3, 20_000, seed)
        )
        yield sources, rng.random((3, 3))


class PublishedWeightMonitor(learning.NCICA):
    """Records whether the weight as printed, without the modulus, makes a density negative."""

    is_undefined = False

    @override
    def compute_divergence(self, p, q, area):
        weight = self.alpha / (1 + self.alpha**2)
        self.is_undefined |= bool((weight * p + (1 - weight) * q < 0).any())
        return super().compute_divergence(p, q, area)


@register_case(
    DUBEY,
    "Its weight as printed, at alpha = -0.99: runs in which it is undefined",
    "Works",
    "**no**: it needs the modulus",
)
def check_published_weight():
    is_undefined = [
        PublishedWeightMonitor().fit(sources @ mixing.T).is_undefined
        for sources, mixing in _generate_draws("Laplace", 4)
    ]
    return f"{sum(is_undefined)} of {len(is_undefined)}", all(is_undefined)


def _compare_divergences(kind):
    """Return the median SIRs (dB), and text that also gives NC-ICA's relative run time.

    The SIRs are those of the six estimators, and of FastICA on 1,000 samples and on all.
    """
    estimators = [learning.NCICA(), learning.CICA(alpha=0.99), learning.CICA(alpha=-0.99)]
    estimators += [learning.KLICA(), learning.EuclideanICA(), learning.CauchySchwarzICA()]
    sirs, durations = [], np.zeros(len(estimators))
    for sources, mixing in _generate_draws(kind, 8):
        mixtures, matrices = sources @ mixing.T, []
        for index, estimator in enumerate(estimators):
            start_time = time.perf_counter()
            matrices.append(estimator.fit(mixtures).unmixing_)
            durations[index] += time.perf_counter() - start_time
        matrices += [_fit_fastica(samples).components_ for samples in (mixtures[::20], mixtures)]
        sirs.append([compute_static_sir(w @ mixing) for w in matrices])
    medians, time_ratio = np.median(sirs, axis=0), durations[0] / durations[2]
    text = f"SIR {format_values(medians, '.0f')} dB. NC takes {time_ratio:.1f} times C's time"
    return medians, text


@register_case(
    DUBEY,
    "Laplace noise: NC at -0.99; C at 0.99, at -0.99; KL; Euclidean; Cauchy-Schwarz; FastICA on "
    "1,000 samples, on all",
    "28 to 32 dB, ahead of C-ICA and FastICA, and 20% faster",
    "**not** ahead of FastICA on all samples",
    is_quick=False,
)
def check_divergences_on_laplace_noise():
    sirs, text = _compare_divergences("Laplace")
    is_reproduced = is_close(sirs[[0, 1, 2, 7]], [30, 30, 27, 41], 4)
    return text, is_reproduced and is_close(sirs[0], sirs[1], 0.5)


@register_case(DUBEY, "The same on uniform noise", is_quick=False)
def check_divergences_on_uniform_noise():
    sirs, text = _compare_divergences("uniform")
    return text, is_close(sirs[[0, 1, 2, 7]], [36, 36, 36, 46], 4)


@register_case(
    DUBEY, "The same on speech", "Ahead of FastICA", "only on as few samples", is_quick=False
)
def check_divergences_on_speech():
    sirs, text = _compare_divergences("speech")
    return text, sirs[7] > sirs[0] > max(28, sirs[6])
