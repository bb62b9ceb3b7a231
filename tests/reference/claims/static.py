"""The claims of the thesis's chapters 2 to 4, on instantaneous mixtures."""

from functools import partial

import numpy as np

from analogbss import InputError, learning
from analogbss.signals.metrics import compute_performance_index
from tests.reference.claims.case import (
    format_values,
    generate_sines,
    get_direct_weights,
    is_close,
    register_case,
)

UNSCALED = {"standardise": False}
TONE_MIXING = np.array([[1, 0.6], [0.4, 1]])
CHAPTER_2_MIXING = np.array([[0.7012, 0.7622], [0.9103, 0.2625]])
CHAPTER_2_START = [[0.0475, 0.3282], [0.7361, 0.6326]]
CHAPTER_3_MIXING = np.linalg.inv([[1, 0.7], [0.3, 1]])
CHAPTER_3_STARTS = [[0.1352, 0.4553], [0.7832, 0.3495]], [[0.4523, 0.9317], [0.8089, 0.6516]]


def _fit_khz_tones(estimator_class, duration, **settings):
    estimator = estimator_class(sample_rate=1e6, rate=100, average=0, **UNSCALED, **settings)
    mixtures = generate_sines([1e3, 2e3], duration, 1e6) @ TONE_MIXING.T
    return get_direct_weights(estimator.fit(mixtures))


@register_case(
    "Thesis 2", "Herault-Jutten with (y³, y) on tones of 1 and 2 kHz", "d = 0.6004, 0.4004"
)
def check_herault_jutten_cubic():
    d = _fit_khz_tones(learning.HeraultJutten, 0.1, f="cubic")
    return format_values(d), is_close(d, [0.5993, 0.4008], 0.001)


@register_case("Thesis 2", "The same with (sinh, tanh)", "Close to 0.6, 0.4")
def check_herault_jutten_sinh():
    d = _fit_khz_tones(learning.HeraultJutten, 0.2, f="sinh", g="tanh")
    return format_values(d), is_close(d, [0.5977, 0.4024], 0.001)


@register_case("Thesis 2", "The linear rule (2.26)", "Fails: D stays symmetric")
def check_herault_jutten_linear():
    d = _fit_khz_tones(learning.LinearHeraultJutten, 0.1)
    return format_values(d), is_close(d, [0.4936, 0.4936], 0.001)


@register_case(
    "Thesis 2", "Natural gradient with f_d, on 1 and 2 Hz", "Gains 1.264, 1.222; leaks under 0.03"
)
def check_natural_gradient():
    settings = {"f": "f_d", "rate": 0.1, "start": CHAPTER_2_START, "average": 1}
    estimator = learning.NaturalGradient(sample_rate=1e3, **UNSCALED, **settings)
    mixtures = generate_sines([1, 2], 90, 1e3) @ CHAPTER_2_MIXING.T
    gains = estimator.fit(mixtures).unmixing_ @ CHAPTER_2_MIXING
    return f"G = {format_values(gains, '.3f')}", is_close(gains, 1.236 * np.eye(2), 0.01)


@register_case(
    "Thesis 2", "Infomax on Laplace noise, on tones and on uniform noise", "Only the first works"
)
def check_infomax():
    rng, sample_count, mixing = np.random.default_rng(0), 200_000, CHAPTER_2_MIXING
    source_sets = (
        rng.laplace(size=(sample_count, 2)),
        generate_sines([1, 2], sample_count / 100, 100),
        rng.uniform(-1, 1, (sample_count, 2)),
    )
    estimator = learning.Infomax(
        rate=0.05, decay=3e-5, start=CHAPTER_2_START, average=0, **UNSCALED
    )
    scores = [
        compute_performance_index(estimator.fit(sources @ mixing.T).unmixing_ @ mixing)
        for sources in source_sets
    ]
    return f"PI {format_values(scores, '.3f')}", scores[0] < 0.05 and min(scores[1:]) > 3.5


@register_case(
    "Thesis 2",
    "EASI on 1, 2 kHz; on 1, 1.7, 2.9 kHz; on 1, 2, 3 kHz. Median of 20",
    "Fails for three sources",
    "**no**: only if the tones are phase-locked",
    is_quick=False,
)
def check_easi():
    medians = []
    for frequencies in ([1e3, 2e3], [1e3, 1.7e3, 2.9e3], [1e3, 2e3, 3e3]):
        n, sources = len(frequencies), generate_sines(frequencies, 2, 1e5)
        couplings = np.random.default_rng(0).uniform(-0.6, 0.6, (20, n, n)) * (1 - np.eye(n))
        estimator = learning.EASI(
            sample_rate=1e5, f="cubic", rate=50, decay=2, average=0.01, **UNSCALED
        )
        scores = [
            compute_performance_index(estimator.fit(sources @ mixing.T).unmixing_ @ mixing)
            for mixing in couplings + np.eye(n)
        ]
        medians.append(np.median(scores))
    is_reproduced = max(medians[:2]) < 1e-3 and is_close(medians[2], 0.592, 0.02)
    return f"PI {format_values(medians)}", is_reproduced


def _check_chapter_3_rule(estimator_class, start, expected, **settings):
    estimator = estimator_class(
        sample_rate=1e6, rate=100, decay=5, leak=0, average=0, **UNSCALED, **settings
    )
    mixtures = generate_sines([1e3, 2e3], 1, 1e6) @ CHAPTER_3_MIXING.T
    w = estimator.set_params(start=start).fit(mixtures).unmixing_
    score = compute_performance_index(w @ CHAPTER_3_MIXING)
    return f"W = {format_values(w)}; PI {score:.3f}", is_close(w, expected, 0.002)


for _experiment, _claim, _arguments, _settings in [
    (
        "Rule (3.19)",
        "Only decorrelates: 0.2265, 0.4187, 0.8116, 0.2758",
        (learning.Rule319, CHAPTER_3_STARTS[0], [0.2236, 0.4191, 0.8107, 0.2799]),
        {},
    ),
    (
        "Rule (3.23) with (sinh, tanh)",
        "0.1313, 0.4567, 0.6970, 0.4991",
        (learning.Rule323, CHAPTER_3_STARTS[0], [0.1311, 0.4565, 0.7048, 0.4887]),
        {"f": "sinh", "g": "tanh"},
    ),
    (
        "Rule (3.23) with (y³, y)",
        "0.2919, 0.9937, 0.8490, 0.5987",
        (learning.Rule323, CHAPTER_3_STARTS[1], [0.2956, 0.9926, 0.8506, 0.5961]),
        {"f": "cubic"},
    ),
    (
        "Rule (3.27) with (y³, y)",
        "0.2357, 0.7910, 0.7341, 0.5163",
        (learning.Rule327, CHAPTER_3_STARTS[1], [0.2286, 0.7785, 0.7448, 0.5288]),
        {"f": "cubic"},
    ),
]:
    register_case("Thesis 3", _experiment, _claim)(
        partial(_check_chapter_3_rule, *_arguments, **_settings)
    )


def _measure_performance_index(estimator, mixtures, mixing):
    """Return the performance index after fitting, or infinity if the fit diverges."""
    try:
        return compute_performance_index(estimator.fit(mixtures).unmixing_ @ mixing)
    except InputError:
        return np.inf


def _count_failures(**settings):
    """Return the failures in 100 random starts, for each of two rules and two nonlinearities."""
    mixtures, counts = generate_sines([1e3, 2e3], 1, 1e5) @ CHAPTER_3_MIXING.T, []
    starts = np.random.default_rng(0).random((100, 2, 2))
    for estimator_class in (learning.Rule323, learning.Rule327):
        for f, g in (("cubic", "linear"), ("sinh", "tanh")):
            estimator = estimator_class(
                sample_rate=1e5, f=f, g=g, rate=100, average=0, **UNSCALED, **settings
            )
            scores = (
                _measure_performance_index(
                    estimator.set_params(start=w), mixtures, CHAPTER_3_MIXING
                )
                for w in starts
            )
            counts.append(sum(score > 0.5 for score in scores))
    return counts


@register_case(
    "Thesis 3",
    "Failures in 100 random starts: (3.23) cubic, sinh; (3.27) cubic, sinh",
    "(3.23) never fails, (3.27) in 20%",
    "**no**",
    is_quick=False,
)
def check_random_starts():
    counts = _count_failures(decay=5, leak=0)
    return format_values(counts, "d"), is_close(counts, [71, 29, 38, 51], 15)


@register_case("Thesis 3", "The same with a leak of 200 /s on Z", is_quick=False)
def check_random_starts_with_leak():
    counts = _count_failures(decay=2, leak=200)
    return format_values(counts, "d"), is_close(counts, [1, 0, 13, 33], [5, 5, 12, 15])


def _measure_gradient_convergence(f, rate, times):
    """Return the performance index at each of `times` (s)."""
    mixing = np.array([[0.4385, 0.2209], [0.0421, 0.7463]])
    noise = np.random.default_rng(0).uniform(-1, 1, 100 * times[-1]).repeat(5)
    mixtures = np.column_stack([noise, generate_sines([1], times[-1], 500)]) @ mixing.T
    start = [[0.5277, 0.4755], [0.7625, -0.5303]]
    estimator = learning.Gradient(sample_rate=500, f=f, rate=rate, start=start, **UNSCALED)
    return [
        compute_performance_index(estimator.partial_fit(chunk).unmixing_ @ mixing)
        for chunk in np.split(mixtures, 500 * np.array(times[:-1]))
    ]


@register_case(
    "Thesis 4",
    "Gradient with f_a on noise and a tone, at 90, 1,000 and 3,000 s",
    "Separated by 90 s",
    "**no**: ten times later",
)
def check_gradient_f_a():
    scores = _measure_gradient_convergence("f_a", 0.005, [90, 1000, 3000])
    is_reproduced = scores[0] > 1.5 and scores[1] < 0.15 and scores[2] < 0.06
    return f"PI {format_values(scores, '.2f')}", is_reproduced


@register_case("Thesis 4", "The same with f_d, at 90 and 300 s", "Separated")
def check_gradient_f_d():
    scores = _measure_gradient_convergence("f_d", 0.1, [90, 300])
    return f"PI {format_values(scores, '.2f')}", scores[0] < 0.25 and scores[1] < 0.1


def _fit_hz_tones(f, rate, duration, amplitude=1.0):
    estimator = learning.HeraultJutten(sample_rate=500, f=f, rate=rate, average=1, **UNSCALED)
    mixtures = amplitude * generate_sines([1, 2], duration, 500) @ TONE_MIXING
    return get_direct_weights(estimator.fit(mixtures))


@register_case(
    "Thesis 4", "Feedback with f_a on 1 and 2 Hz; and at a tenth of the rate", "0.4001, 0.6001"
)
def check_feedback_f_a():
    weights = [_fit_hz_tones("f_a", 0.005, 100), _fit_hz_tones("f_a", 5e-4, 1000)]
    is_reproduced = is_close(weights, [0.393, 0.606, 0.4, 0.6002], 0.002)
    return "; ".join(map(format_values, weights)), is_reproduced


@register_case(
    "Thesis 4",
    "Feedback with f_d; and with tones of unit variance",
    "Fails at 0.0222, 0.2229, so f_a is better",
    "the failure is one of scale",
)
def check_feedback_f_d():
    weights = [_fit_hz_tones("f_d", 0.1, 100), _fit_hz_tones("f_d", 0.002, 1000, np.sqrt(2))]
    is_reproduced = is_close(weights, [0.0218, 0.2222, 0.3998, 0.6006], 0.002)
    return "; ".join(map(format_values, weights)), is_reproduced


@register_case(
    "Thesis 4", "Feedback with f_a on Gaussian noise and a tone, 10 draws", "Separates", "**no**"
)
def check_feedback_on_gaussian_noise():
    estimator = learning.HeraultJutten(sample_rate=1e4, f="f_a", rate=0.005, average=0, **UNSCALED)
    scores = []
    for noise in np.random.default_rng(0).standard_normal((10, 4000)):
        sources = np.column_stack([noise.repeat(100), generate_sines([2], 40, 1e4)])
        scores.append(_measure_performance_index(estimator, sources @ TONE_MIXING, TONE_MIXING.T))
    failure_count, divergence_count = sum(score > 0.5 for score in scores), sum(np.isinf(scores))
    return f"{failure_count} fail, of which {divergence_count} diverge", failure_count >= 7
