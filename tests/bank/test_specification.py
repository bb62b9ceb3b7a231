"""The targets of a bank, against SciPy and theory, and the errors for invalid specifications."""

import tomllib

import numpy as np
import pytest
from scipy import signal

import analogbss
from analogbss import InputError
from analogbss.bank.specification import BankTable, parse_band_targets
from analogbss.filters.loader import load_table
from tests.reference.commands import read_examples


def parse_targets(source=None, **options):
    return parse_band_targets(load_table(BankTable, source, options))


def test_bands_have_logarithmic_centres_and_given_q():
    targets = parse_targets(bands=3, freq=["100", "1.6k"], q=4)
    for target, centre in zip(targets, (100, 400, 1600), strict=True):
        ratios = np.array([0.7, 1, 1.1])
        expected = 1 / (1 + 4j * (ratios - 1 / ratios))
        np.testing.assert_allclose(target.compute_response(centre * ratios), expected)


@pytest.mark.parametrize("options", [{}, {"order": 3}])
def test_adjacent_bands_cross_at_half_power_without_q(options):
    targets = parse_targets(bands=3, freq=[100, 900], **options)
    edges = 100 * 3 ** np.array([-0.5, 0.5, 1.5, 2.5])
    for index, target in enumerate(targets):
        assert len(target.poles) == 2 * options.get("order", 1)
        gains = np.abs(target.compute_response(edges[index : index + 2]))
        np.testing.assert_allclose(gains, 0.5**0.5)


def test_band_tables_inherit_keys_that_their_form_takes(tmp_path):
    path = tmp_path / "bank.toml"
    path.write_text(
        'type = "bandpass"\nq = 3\norder = 3\n[[band]]\nf0 = 100\n[[band]]\nf0 = 200\nq = 5\n'
        '[[band]]\ntype = "lowpass"\nfreq = 50\n[[band]]\npoles = [-10]\n'
    )
    first, second, lowpass, pole = parse_targets(path)
    assert (first.quality_factor, second.quality_factor) == pytest.approx((3, 5))
    expected = signal.freqs(*signal.butter(3, 2 * np.pi * 50, analog=True), [400])[1]
    assert lowpass.compute_response(np.array([400 / (2 * np.pi)])) == pytest.approx(expected)
    assert pole.poles == ((-10, 0),)


BAND = {"type": "bandpass", "f0": 100, "q": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": 1, "freq": [1, 2]}, "bands must be a whole number from 2 to 128"),
        ({"bands": 4, "freq": 100}, "two different values of freq"),
        ({"bands": 4, "freq": [1, 2], "type": "lowpass"}, "needs type=bandpass"),
        ({"bands": 4, "freq": [1, 2], "f0": 5}, "f0 has no meaning with bands"),
        ({"bands": 4, "freq": [1, 2], "family": "bessel"}, "needs order too"),
        ({"bands": 4, "freq": [1, 2], "q": 500}, "band 1: .*Q 500"),
        ({"bands": 4, "freq": [1, 2], "thd_frequency": 1}, "does not apply to a bank"),
        ({"bands": 2, "band": [BAND]}, "not both"),
        ({"band": []}, r"give 1 to 128 \[\[band\]\] tables"),
        ({"band": [BAND], "freq": 5}, r"freq belongs in a \[\[band\]\] table"),
        ({"band": [BAND], "order": 2}, "order has no meaning for any"),
        ({"band": [BAND, {"f0": 5}]}, "band 2: .*needs q too"),
        ({"band": [BAND | {"power": 1}]}, r"\[\[band\]\] number 1 has the unknown key 'power'"),
        (
            {"band": [BAND, {"order": 1, "freq": 9}], "limits": {"q": "5%"}},
            "band 2: the limit q does not apply",
        ),
    ],
)
def test_invalid_bank_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        analogbss.size(**options)


def test_manual_example_has_three_bands():
    targets = parse_targets(**tomllib.loads(read_examples("banks", "toml")[0]))
    assert [target.quality_factor for target in targets] == pytest.approx([0.5**0.5, 3, 5])
