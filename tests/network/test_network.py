"""Networks: their responses, ladder realizations, files, stability and mixing."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as scipy_signal

from analogbss import InputError, Network, Path, read_network
from analogbss.network.ladder import Ladder
from analogbss.network.mixing import create_random_network, mix_sources
from analogbss.network.network_file import format_network
from analogbss.network.stability import compute_closed_loop_poles, require_stability
from analogbss.signals.generators import generate_fm_tones
from tests.reference import testbench

SEEDS = st.integers(0, 2**32)


def test_thesis_network_has_published_response_and_poles(thesis_file):
    network = read_network(thesis_file)
    frequencies = np.geomspace(0.01, 100, 9)
    s = 2j * np.pi * frequencies
    expected = 0.6 * (s + 1) * (s + 4) / ((s + 6) * (s + 7))
    np.testing.assert_allclose(network.compute_mixing_matrix(frequencies)[:, 0, 1], expected)
    poles = np.sort_complex(compute_closed_loop_poles(network))
    np.testing.assert_allclose(poles, [-15.94, -5.2 - 1.52j, -5.2 + 1.52j, -4.7], atol=0.01)


@given(SEEDS, st.integers(0, 8))
def test_ladder_realizes_path_with_unit_gain_states(seed, order):
    path = create_random_network(seed, order=order).paths[0]
    ladder, frequencies = Ladder.from_path(path), np.geomspace(3, 3e5, 800)
    numerator = np.polyadd(path.d * np.array([1, *path.a[::-1]]), path.c[::-1] or [0])
    expected = scipy_signal.freqs(numerator, [1, *path.a[::-1]], 2 * np.pi * frequencies)[1]
    restored_path = ladder.to_path(path)
    peak_gains = np.abs(ladder.compute_tap_responses(frequencies)).max(axis=0)
    np.testing.assert_allclose(ladder.compute_response(frequencies), expected, atol=1e-7)
    np.testing.assert_allclose(restored_path.compute_response(frequencies), expected, atol=1e-6)
    np.testing.assert_allclose(peak_gains, 1, atol=0.05)


@given(SEEDS, st.floats(1e-3, 1e3))
def test_with_time_scale_shifts_response(seed, factor):
    network, frequencies = create_random_network(seed, order=3), np.geomspace(30, 3e4, 7)
    scaled_response = network.with_time_scale(factor).compute_response(factor * frequencies)
    np.testing.assert_allclose(scaled_response, network.compute_response(frequencies), atol=1e-9)


@given(SEEDS, st.integers(2, 4), st.integers(0, 3))
def test_network_file_round_trips(tmp_path_factory, seed, channel_count, order):
    file = tmp_path_factory.getbasetemp() / "n.toml"
    network = create_random_network(seed, channel_count, order)
    file.write_text(format_network(network))
    assert read_network(file) == network


def test_read_network_accepts_any_key_case_and_omitted_lists(tmp_path):
    text = "\ufeffFormat=1\r\nCHANNELS = 2\r\n[[Path]]\r\nTo=2\r\nFrom=1\r\nD=1\r\n"
    (tmp_path / "n.toml").write_bytes(text.encode())
    assert read_network(tmp_path / "n.toml") == Network(2, (Path(2, 1, d=1.0),))


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("channels = 2\npath = []", ()),
        ('channels = "2"\npath = [{to = 2.0, from = "1", d = "500m"}]', (Path(2, 1, d=0.5),)),
        (
            'channels = 2.0\n[[path]]\nto = 1\nfrom = 2\nd = 0\na = ["42Meg", "13 k"]\nc = [1, 0]',
            (Path(1, 2, (42e6, 13e3), (1, 0)),),
        ),
    ],
)
def test_read_network_accepts_inline_tables_and_numbers_as_text(text, paths, tmp_path):
    (tmp_path / "n.toml").write_text(f"format = 1\n{text}\n")
    assert read_network(tmp_path / "n.toml") == Network(2, paths)


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        ("format = 1", "format = 2", "reads format 1"),
        ("format = 1", "", "lacks 'format'"),
        ("channels = 2", "chanels = 2", "did you mean 'channels'"),
        ("channels = 2", "channels = 2000", "from 2 to 16"),
        ("channels = 2", "channels = 2.5", "whole number"),
        ("to = 1", "to = 0", "channel numbers must be from 1"),
        ("to = 1", "to = 2", "no path to itself"),
        ("to = 1\nfrom = 2", "to = 2\nfrom = 1", "given twice"),
        ("from = 1", "form = 1", "number 2 has the unknown key 'form'; did you mean 'from'"),
        ("d = 0.6", "", "lacks 'd'"),
        ("d = 0.6", "d = 0,6", "line 11"),
        ("d = 0.6", "d = nan", "not a number"),
        ("d = 0.6", "d = true", "plain number"),
        ("[42.0, 13.0]", "[42.0, 13.0, 1.0]", "leading 1"),
        ("[42.0, 13.0]", "42.0", "must be a list"),
        ("[42.0, 13.0]", "[42.0, true]", "number 1: each value of a must be a plain number"),
    ],
)
def test_read_network_reports_malformed_file(thesis_file, tmp_path, original, replacement, message):
    (tmp_path / "n.toml").write_text(thesis_file.read_text().replace(original, replacement))
    with pytest.raises(InputError, match=message):
        read_network(tmp_path / "n.toml")


def test_read_network_reports_path_in_single_brackets(tmp_path):
    (tmp_path / "n.toml").write_text("format = 1\nchannels = 2\n[path]\nto = 1\nfrom = 2\nd = 1\n")
    with pytest.raises(InputError, match="double brackets"):
        read_network(tmp_path / "n.toml")


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([Path(1, 2, (1, -1), (1, 0))], "unstable by itself"),
        ([Path(1, 2, (0,), (1,))], "unstable by itself"),
        ([Path(1, 2, (1,), (2,)), Path(2, 1, (1,), (2,))], "loop has a pole at 1"),
        ([Path(1, 2, d=2), Path(2, 1, d=0.6)], "latch"),
        ([Path(1, 2, d=1), Path(2, 1, d=1)], "latch"),
    ],
)
def test_require_stability_rejects_unstable_network(paths, message):
    with pytest.raises(InputError, match=message):
        require_stability(Network(2, tuple(paths)))


def test_mix_sources_matches_scipy():
    network = create_random_network(3, 3)
    sources = generate_fm_tones(3, (300, 3000), 0.02, testbench.SAMPLE_RATE)
    expected = testbench.mix_sources(network.paths, sources.values)
    np.testing.assert_allclose(mix_sources(network, sources).values, expected, atol=3e-4)
