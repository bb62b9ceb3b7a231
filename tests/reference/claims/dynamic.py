"""The claims of the thesis's chapters 5 and 6, on convolutive mixtures."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy import signal

from analogbss import InputError, Network, Path, learning
from analogbss.network.mixing import create_random_network
from tests.reference import recordings
from tests.reference.claims.case import (
    apply_analog_filter,
    format_values,
    generate_sines,
    is_close,
    register_case,
)

# The inverse of chapter 5's mixing system.
FEEDFORWARD_PATHS = [
    Path(1, 1, (2, 3), (13, 5), 1),
    Path(1, 2, (3,), (-1.2,), 0.6),
    Path(2, 1, (20, 9), (-3.6, -1.2), 0.2),
    Path(2, 2, (42, 13), (-34, -7), 1),
]
# Chapter 6's mixing system.
MIXING_NETWORK = Network(
    2, (Path(1, 2, (42, 13), (-22.8, -4.8), 0.6), Path(2, 1, (40, 13), (-13.6, -3.2), 0.4))
)
SAMPLE_RATE = 200
STANDARD_SETTINGS = {"f": "sinh", "g": "tanh", "rate": 0.2, "c_f": "linear", "c_g": "linear"}
STANDARD_SETTINGS["c_rate"] = np.array([200, 10, 200, 10])


def _check_feedforward(expected, duration=20, **settings):
    frequencies, time = np.array([1.0, 2.0]), np.arange(duration * 1000) / 1000
    unmixing = recordings.compute_mixing_matrix(FEEDFORWARD_PATHS, 2, frequencies)
    gains = np.linalg.inv(unmixing)[[0, 1], :, [0, 1]]
    mixtures = (np.exp(2j * np.pi * np.outer(time, frequencies)) @ gains).imag
    start = [replace(path, d=path.d * (path.to == path.source)) for path in FEEDFORWARD_PATHS]
    estimator = learning.Feedforward(sample_rate=1000, start=start, learn="d", standardise=False)
    d = estimator.set_params(average=1, **settings).fit(mixtures).unmixing_[[0, 1], [1, 0]]
    return f"d = {format_values(d, '.3f')}", is_close(d, expected, 0.015)


for _experiment, _claim, _expected, _settings in [
    ("Feedforward (5.65) with f_a", "0.6, 0.2", [0.601, 0.2], {"f": "f_a", "rate": 0.005}),
    ("The same with (y³, y)", "0.6, 0.2", [0.601, 0.2], {"f": "cubic", "rate": 1}),
    ("With (sinh, tanh)", "0.6, 0.2", [0.585, 0.233], {"f": "sinh", "g": "tanh", "rate": 1}),
    ("That for 200 s", "", [0.6, 0.198], {"f": "sinh", "g": "tanh", "rate": 1, "duration": 200}),
    ("With f_d", "Fails: 0.34, 0.081", [0.393, 0.072], {"f": "f_d", "rate": 0.1}),
    (
        "(5.62) with f_a",
        "Fails: 0.67, 0.37",
        [0.621, 0.544],
        {"f": "f_a", "rate": 0.005, "gradient": True},
    ),
]:
    register_case("Thesis 5", _experiment, _claim)(
        partial(_check_feedforward, _expected, **_settings)
    )


def mix_sources(sources, sample_rate=SAMPLE_RATE):
    """Pass `sources` [sample, channel] through `MIXING_NETWORK`."""
    crosstalk = []
    for path in MIXING_NETWORK.paths:
        source = sources[:, path.source - 1]
        filtered = apply_analog_filter(path.c[::-1], [1, *path.a[::-1]], source, sample_rate)
        crosstalk.append(path.d * source + filtered)
    return sources + np.column_stack(crosstalk)


def generate_periodic_sources(shapes, frequencies, duration, sample_rate=SAMPLE_RATE):
    """Sample each of `shapes` in the middle of each step, so that no sample falls on an edge."""
    phase = 2 * np.pi * (np.arange(duration * sample_rate) + 0.5) / sample_rate
    pairs = zip(shapes, frequencies, strict=True)
    return np.column_stack([shape(phase * frequency) for shape, frequency in pairs])


def create_feedback_estimator(c_fraction, d_fraction, sample_rate=SAMPLE_RATE):
    """Return an estimator that starts from these fractions of the true weights."""
    paths = tuple(
        replace(path, c=tuple(c_fraction * np.array(path.c)), d=d_fraction * path.d)
        for path in MIXING_NETWORK.paths
    )
    estimator = learning.Feedback(sample_rate=sample_rate, start=Network(2, paths), average=10)
    return estimator.set_params(standardise=False)


def get_weights(estimator):
    """Return c of both paths, followed by d of both paths."""
    paths = estimator.model_.paths
    return np.array([*(c for path in paths for c in path.c), *(path.d for path in paths)])


def _compute_sir(estimator, sources, sample_rate=SAMPLE_RATE):
    """Return the SIR (dB) of each output, for the last 200 s of `sources`."""
    sources = sources[-200 * sample_rate :]
    frequencies = np.fft.rfftfreq(len(sources), 1 / sample_rate)
    mixing = recordings.compute_mixing_matrix(MIXING_NETWORK.paths, 2, frequencies)
    gains = estimator.response(frequencies) @ mixing
    spectra = np.fft.rfft(sources - sources.mean(axis=0), axis=0)
    power = (np.abs(gains * spectra[:, None]) ** 2).sum(axis=0)
    return 10 * np.log10(power.diagonal() / power[[0, 1], [1, 0]])


def _check_learning_c(f, c_rate, duration, expected):
    estimator = create_feedback_estimator(0, 1)
    estimator.set_params(learn="c", rate=1, c_f=f, c_rate=c_rate)
    c = get_weights(estimator.fit(mix_sources(generate_sines([1, 2], duration, SAMPLE_RATE))))[:4]
    is_reproduced = is_close(c[: len(expected)], expected, 0.015 * np.abs(expected))
    return f"c = {format_values(c, '.2f')}", is_reproduced


def _check_learning_d(expected, **settings):
    estimator = create_feedback_estimator(1, 0).set_params(learn="d", **settings)
    d = get_weights(estimator.fit(mix_sources(generate_sines([1, 2], 100, SAMPLE_RATE))))[4:]
    return f"d = {format_values(d)}", is_close(d, expected, 0.004)


for _experiment, _claim, _verdict, _arguments in [
    (
        "Feedback, C alone with f_a, on 1 and 2 Hz",
        "Reaches -22.8, -4.8, -13.6, -3.2",
        "yes",
        ("f_a", [10, 0.1, 2, 0.1], 500, [-22.55, -4.76, -13.59, -3.21]),
    ),
    (
        "C alone with (y³, x)",
        "The same",
        "yes",
        ("cubic", [1000, 10, 100, 10], 500, [-22.41, -4.79, -13.55, -3.19]),
    ),
    (
        "C alone with (y, x), at 500 s",
        "The same within 600 s",
        "**no**",
        ("linear", [1000, 10, 100, 1], 500, [-62.8]),
    ),
    (
        "That at 2,000 s",
        "",
        "",
        ("linear", [1000, 10, 100, 1], 2000, [-23.79, -4.87, -13.78, -3.15]),
    ),
]:
    register_case("Thesis 6", _experiment, _claim, _verdict)(
        partial(_check_learning_c, *_arguments)
    )

for _experiment, _claim, _expected, _settings in [
    ("D alone with f_a", "0.6, 0.4", [0.6005, 0.4005], {"f": "f_a", "rate": 5e-4}),
    (
        "D alone with (sinh, tanh)",
        "0.6, 0.4",
        [0.597, 0.406],
        {"f": "sinh", "g": "tanh", "rate": 0.2},
    ),
    ("D alone with f_d", "Fails: 0.24, 0.11", [0.248, 0.122], {"f": "f_d", "rate": 0.2}),
]:
    register_case("Thesis 6", _experiment, _claim)(
        partial(_check_learning_d, _expected, **_settings)
    )


@register_case("Thesis 6", "C and D together on the two tones, which cannot identify them")
def check_two_tones():
    tones = generate_sines([1, 2], 3000, SAMPLE_RATE)
    estimator = create_feedback_estimator(0, 0).set_params(**STANDARD_SETTINGS)
    tone_sir = _compute_sir(estimator.fit(mix_sources(tones)), tones)
    broadband_sir = _compute_sir(
        estimator, recordings.generate_sources("uniform", 2, 10_000, 0), 50
    )
    text = (
        f"SIR {format_values(tone_sir, '.0f')} dB, "
        f"but {format_values(broadband_sir, '.0f')} dB on broadband sources"
    )
    return text, tone_sir.min() > 38 and is_close(broadband_sir, [10, 6], 2)


def _fit_periodic_sources(shapes, frequencies, runs):
    """Return the first run's weights, the SIR [run, output], and both as text.

    Each of `runs` is (initial fraction of C, initial fraction of D, the estimator's `turn`).
    """
    sources = generate_periodic_sources(shapes, frequencies, 10_000)
    mixtures = mix_sources(sources)
    estimators = [
        create_feedback_estimator(c, d).set_params(**STANDARD_SETTINGS, turn=turn).fit(mixtures)
        for c, d, turn in runs
    ]
    w = get_weights(estimators[0])
    sir = np.array([_compute_sir(estimator, sources) for estimator in estimators])
    sir_text = "; ".join(format_values(pair, ".0f") for pair in sir)
    weight_text = f"c = {format_values(w[:4], '.2f')}; d = {format_values(w[4:], '.3f')}"
    return w, sir, f"{weight_text}. SIR {sir_text} dB"


@register_case(
    "Thesis 6",
    "The main result: sequential update on a 1 Hz sawtooth and a 2 Hz square; "
    "also from the true weights",
    "c = -21.98, -4.80, -13.50, -3.36; d = 0.6006, 0.3992",
    "**no**: the waves share harmonics",
)
def check_sawtooth_and_square():
    runs = [(0.8, 0, 50), (1, 1, 50)]
    w, sir, text = _fit_periodic_sources((signal.sawtooth, signal.square), (1, 2), runs)
    expected = [-22.59, -5.58, -13.63, -3.05, 0.39, 0.389]
    return text, is_close(w, expected, 0.02 * abs(w)) and sir[:, 0].max() < 9


@register_case(
    "Thesis 6",
    "The frequencies exchanged: sequential, and from zero; simultaneous, and from zero",
    "Simultaneous update stalls",
    "**no**",
)
def check_square_and_sawtooth():
    runs = [(0.8, 0, 50), (0, 0, 50), (0.8, 0, 0), (0, 0, 0)]
    w, sir, text = _fit_periodic_sources((signal.square, signal.sawtooth), (1, 2), runs)
    expected = [-22.82, -4.72, -13.62, -3.17, 0.597, 0.398]
    return text, is_close(w, expected, 0.01 * abs(w)) and sir.min() > 44


@register_case(
    "Thesis 6", "A 1 Hz sawtooth and a 2.13 Hz square: sequential; simultaneous", is_quick=False
)
def check_inharmonic_sources():
    runs = [(0.8, 0, 50), (0.8, 0, 0)]
    _, sir, text = _fit_periodic_sources((signal.sawtooth, signal.square), (1, 2.13), runs)
    return text, is_close(sir, [29, 25, 32, 40], 4)


def _check_broadband_sources(expected_successes, **settings):
    """`expected_successes` says whether uniform, Laplace and bursty sources are separated."""
    texts, is_reproduced = [], True
    amplitudes = {"uniform": 0.577, "Laplace": 0.3, "bursty": 0.3}
    for (kind, amplitude), should_separate in zip(
        amplitudes.items(), expected_successes, strict=True
    ):
        sources = amplitude * recordings.generate_sources(kind, 2, 500_000, 1)
        estimator = create_feedback_estimator(0, 0, 50).set_params(**settings)
        try:
            sir = _compute_sir(estimator.fit(mix_sources(sources, 50)), sources, 50)
            texts.append(format_values(sir, ".0f"))
        except InputError:
            sir = np.zeros(2)
            texts.append("diverges")
        is_reproduced &= sir.mean() > 25 if should_separate else sir.mean() < 12
    return f"SIR in dB: {'; '.join(texts)}", bool(is_reproduced)


for _experiment, _successes, _settings in [
    ("Uniform; Laplace; bursty sources, sequential", (1, 0, 0), STANDARD_SETTINGS | {"turn": 50}),
    ("Simultaneous", (1, 0, 0), STANDARD_SETTINGS),
    (
        "At a tenth of the rates",
        (1, 0, 0),
        STANDARD_SETTINGS | {"rate": 0.02, "c_rate": [20, 1, 20, 1]},
    ),
    ("With f_a", (1, 0, 0), {"f": "f_a", "rate": 5e-4, "c_rate": [10, 0.1, 2, 0.1]}),
    ("With sign", (0, 1, 1), {"f": "sign", "rate": 0.01, "c_rate": [20, 1, 20, 1]}),
]:
    register_case("Thesis 6", _experiment, is_quick=False)(
        partial(_check_broadband_sources, _successes, **_settings)
    )


def _measure_mean_sir(estimator, mixing_network, kind, duration, seed):
    """Fit `duration` seconds of sources of that `kind`, sampled at 50 Hz. Return the SIR (dB)."""
    sources = recordings.generate_sources(kind, 2, 50 * duration, seed)
    compute_mixing = partial(recordings.compute_mixing_matrix, mixing_network.paths, 2)
    estimator.set_params(sample_rate=50).fit(recordings.apply_response(compute_mixing, sources, 50))
    return recordings.compute_mean_sir(
        lambda frequencies: estimator.response(frequencies) @ compute_mixing(frequencies),
        sources,
        50,
    )


def _create_online_estimator(network):
    """Return a single-pass estimator with the poles of `network` and zero weights."""
    return learning.Online(start=network.with_zero_weights(), passes=1)


@register_case(
    "Thesis 6",
    "Its mixing system on uniform, bursty and speech: `online` for 640 s; for 1,920 s; the default",
    is_quick=False,
)
def check_default_settings():
    runs = (
        (_create_online_estimator(MIXING_NETWORK), 640),
        (_create_online_estimator(MIXING_NETWORK), 1920),
        (learning.BatchFit(), 640),
    )
    sirs = [
        _measure_mean_sir(estimator, MIXING_NETWORK, kind, duration, seed)
        for (estimator, duration), kind, seed in product(
            runs, ("uniform", "bursty", "speech"), range(5)
        )
    ]
    medians = np.median(np.reshape(sirs, (3, 3, 5)), axis=2)
    text = "; ".join(format_values(row, ".0f") for row in medians)
    return f"SIR {text} dB", bool((medians > [[28], [33], [38]]).all())


@register_case(
    "Thesis 6",
    "`online` in random mixing systems, with poles 1.2 and 2 times too high",
    is_quick=False,
)
def check_pole_errors():
    def measure_sir(pole_factor, seed):
        mixing_network = create_random_network(seed, band=(1 / np.pi, 10 / np.pi))
        estimator = _create_online_estimator(mixing_network.with_time_scale(pole_factor))
        return _measure_mean_sir(estimator, mixing_network, "uniform", 1920, seed)

    medians = [np.median([measure_sir(factor, seed) for seed in range(20)]) for factor in (1.2, 2)]
    return f"SIR {format_values(medians, '.0f')} dB", is_close(medians, [29, 18], 4)
