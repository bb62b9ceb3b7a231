"""The default method, evaluated against the true mixing system by independent reference code."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import analogbss
from analogbss import InputError, UnreachableError
from analogbss.characterization import load_cell_models
from analogbss.learning import BatchFit
from analogbss.network.ladder import Ladder
from analogbss.separator.planner import SeparatorCellSelection, plan_separator
from analogbss.separator.sizing import get_default_band
from tests.reference import recordings, testbench
from tests.reference.mixing import create_mixing_system
from tests.reference.recordings import SAMPLE_RATE, generate_sources

TIME = np.arange(20_000) / SAMPLE_RATE
NOISE = np.random.default_rng(0).standard_normal((20_000, 2))
TONES = np.sin(2 * np.pi * np.outer(TIME, [440, 1013]))


def fit_and_score(sources, response, order=2, sample_rate=SAMPLE_RATE):
    """Fit to `sources` mixed by `response`. Return the SIR in dB, and the estimator."""
    mixtures = recordings.apply_response(response, sources, sample_rate)
    estimator = BatchFit(sample_rate=sample_rate, order=order).fit(mixtures)
    paths = estimator.network_.paths

    def compute_total_response(frequencies):
        learned_mixing = recordings.compute_mixing_matrix(paths, sources.shape[1], frequencies)
        return np.linalg.solve(learned_mixing, response(frequencies))

    return recordings.compute_mean_sir(compute_total_response, sources, sample_rate), estimator


@pytest.mark.parametrize("kind", recordings.SOURCE_KINDS)
def test_fit_separates_source_kind(kind, request):
    kind = request.getfixturevalue(kind) if kind == "speech" else kind
    results = [
        fit_and_score(generate_sources(kind, 2, 40_000, seed), create_mixing_system(seed)[1])
        for seed in range(5)
    ]
    sirs = [sir for sir, _ in results]
    assert np.median(sirs) > 35 and min(sirs) > 25
    assert not any(estimator.misses_ for _, estimator in results)


@pytest.mark.parametrize(
    ("channel_count", "order"), [(2, 0), (2, 1), (2, 3), (2, 4), (3, 2), (8, 1)]
)
def test_fit_supports_other_dimensions(channel_count, order):
    sources = generate_sources("mixed", channel_count, 40_000, 1)
    _, response = create_mixing_system(1, channel_count, order)
    sir, estimator = fit_and_score(sources, response, order)
    assert sir > 33 and {path.order for path in estimator.network_.paths} == {order}


def test_fit_recovers_poles():
    true_network, response = create_mixing_system(4)
    _, estimator = fit_and_score(generate_sources("uniform", 2, 200_000, 4), response)
    for actual, expected in zip(estimator.network_.paths, true_network.paths, strict=True):
        np.testing.assert_allclose([*actual.a, actual.d], [*expected.a, expected.d], rtol=0.06)


@pytest.mark.parametrize("sample_rate", [50, 44_100, 1e7])
def test_fit_is_invariant_to_sample_rate_gain_and_offset(sample_rate):
    sources, (_, response) = generate_sources("uniform", 2, 20_000, 2), create_mixing_system(2)
    channel_gains = np.array([[3e4], [2e2]])
    mixtures = recordings.apply_response(response, sources) * channel_gains.T + 900
    estimator = BatchFit(sample_rate=sample_rate).fit(mixtures)

    def compute_total_response(frequencies):
        unmixing = estimator.response(frequencies * sample_rate / SAMPLE_RATE)
        return unmixing @ (channel_gains * response(frequencies))

    assert recordings.compute_mean_sir(compute_total_response, sources) > 40


@pytest.mark.parametrize("variant", ["oversampled", "padded", "swapped", "attenuated"])
def test_fit_handles_edge_case_input(variant):
    sources, sample_rate = generate_sources("bursty", 2, 30_000, 3), SAMPLE_RATE
    _, response = create_mixing_system(3)
    if variant == "oversampled":
        sources, sample_rate = signal.resample_poly(sources, 12, 1), 12 * SAMPLE_RATE
    elif variant == "padded":
        sources = np.pad(sources, [(15_000, 15_000), (0, 0)])
    elif variant == "attenuated":
        sources[:, 1] *= 0.1
    columns = [1, 0] if variant == "swapped" else [0, 1]
    sir, estimator = fit_and_score(
        sources, lambda frequencies: response(frequencies)[..., columns], sample_rate=sample_rate
    )
    assert sir > 30 and not estimator.misses_


def fit_long_filter_mixture(seed, channel_count, order, sample_rate):
    """Return the network for strong mixing through long filters, which no network inverts."""
    taps = np.random.default_rng(seed).standard_normal((channel_count, channel_count, 9))
    sources = generate_sources("mixed", channel_count, 8000, seed)
    mixtures = signal.fftconvolve(taps, sources.T[None], axes=-1).sum(axis=1).T
    return BatchFit(sample_rate=sample_rate, order=order).fit(mixtures).network_


def assert_stable(network):
    """By the argument principle, det(I + H) must not encircle zero."""
    frequencies = np.concatenate([[0], np.geomspace(1e-2, 1e9, 20_000)])
    mixing = recordings.compute_mixing_matrix(network.paths, network.channels, frequencies)
    phase = np.unwrap(np.angle(np.linalg.det(mixing)))
    assert abs(phase[0]) + abs(phase[-1]) < 0.01


@settings(max_examples=12)
@given(st.integers(0, 1000), st.integers(2, 3), st.integers(0, 4), st.sampled_from([8000, 192_000]))
def test_fit_always_returns_stable_network(seed, channel_count, order, sample_rate):
    assert_stable(fit_long_filter_mixture(seed, channel_count, order, sample_rate))


@pytest.mark.parametrize(
    ("seed", "channel_count", "order", "sample_rate"),
    [
        (0, 2, 0, 8000),
        (417, 2, 0, 8000),
        (122, 3, 1, 8000),
        (123, 2, 2, 8000),
        (0, 3, 3, 8000),
        (351, 2, 0, 192_000),
        (783, 2, 0, 192_000),
        (472, 3, 0, 192_000),
        (944, 3, 0, 192_000),
        (275, 2, 1, 192_000),
        (417, 3, 3, 192_000),
        (472, 3, 3, 192_000),
    ],
)
def test_fit_returns_realizable_network(process, seed, channel_count, order, sample_rate):
    network = fit_long_filter_mixture(seed, channel_count, order, sample_rate)
    assert_stable(network)
    library = load_cell_models(process, process.summing_cell_names)
    cells = SeparatorCellSelection(*library.models.values())
    ladders = [Ladder.from_path(path) for path in network.paths]
    assert plan_separator(network, ladders, cells, get_default_band(network)[1], 1e-12, 1).summers


@pytest.mark.parametrize(("order", "option"), [(1, "--band"), (2, "--time-scale")])
def test_map_suggests_option_for_learned_poles_above_cell_bandwidth(order, option):
    network = fit_long_filter_mixture(447, 2, order, 192_000)
    assert_stable(network)
    with pytest.raises(UnreachableError, match=option):
        analogbss.map(network)


def test_transform_applies_network():
    true_network, _ = create_mixing_system(5)
    sources = testbench.generate_sources("noise", 2, 1.0, 5)
    mixtures = testbench.mix_sources(true_network.paths, sources)
    estimator = BatchFit(sample_rate=testbench.SAMPLE_RATE)
    estimator.model_ = true_network
    # The record is longer than one FFT block of the filter.
    errors = np.abs(estimator.transform(mixtures) - sources)[:-500]
    assert errors.max() < 2e-3 * np.abs(sources).max()
    assert estimator.transform(mixtures, copy=False) is mixtures


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        (TONES, "steady tones"),
        (np.sin(2 * np.pi * np.outer(TIME, [1000, 2000])) + 0.02 * NOISE, "steady tones"),
        (NOISE, "Gaussian"),
        (signal.lfilter([1], [1, -0.9], NOISE, axis=0), "Gaussian"),
        (generate_sources("Laplace", 2, 1000, 2), "too short"),
    ],
)
def test_fit_reports_unidentifiable_sources(sources, message):
    _, estimator = fit_and_score(sources, create_mixing_system(6)[1])
    (warning,) = estimator.misses_
    assert message in warning


def test_fit_accepts_one_gaussian_source():
    sources = np.column_stack([NOISE[:, 0], generate_sources("uniform", 1, 20_000, 1)])
    sir, estimator = fit_and_score(sources, create_mixing_system(6)[1])
    assert sir > 30 and not estimator.misses_


def test_fit_accepts_tones_at_order_zero():
    sir, estimator = fit_and_score(TONES, create_mixing_system(6, order=0)[1], order=0)
    assert sir > 30 and not estimator.misses_


def test_fit_reports_long_echo():
    sources = generate_sources("bursty", 2, 40_000, 1)
    (warning,) = BatchFit().fit(sources + 0.7 * np.roll(sources[:, ::-1], 15, axis=0)).misses_
    assert "still depend" in warning


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (NOISE * [1, 0], "channel 2 is silent"),
        (NOISE * [0, 0] + 0.3, "channel 1 is silent"),
        (NOISE[:, [0, 1, 0]] * [1, 1, -0.5], "channel 3 duplicates channel 1"),
        (np.column_stack([NOISE, NOISE.sum(axis=1)]), "a sum of channels 1, 2"),
        (NOISE[:400], "too short"),
        (NOISE[:, 0], "2 to 8 channels"),
        (NOISE.T, "2 to 8 channels"),
        (np.where(NOISE > 3, np.nan, NOISE), "not finite"),
    ],
)
def test_learn_rejects_degenerate_input(values, message):
    with pytest.raises(InputError, match=message):
        analogbss.learn(analogbss.Signal.sampled(values, SAMPLE_RATE))
