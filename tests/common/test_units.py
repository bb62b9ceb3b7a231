"""Parsing of quantities with SI prefixes and units."""

import pytest

from analogbss import InputError
from analogbss.common.units import parse_quantity


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("1500", "Hz", 1500),
        ("1.5k", "Hz", 1500),
        (" 1.5 kHz ", "Hz", 1500),
        ("1.5khz", "Hz", 1500),
        ("1MHz", "Hz", 1e6),
        ("2Meg", "Hz", 2e6),
        ("2meg", "", 2e6),
        ("5pF", "F", 5e-12),
        ("50fF", "F", 50e-15),
        ("25 mV", "V", 0.025),
        ("25e-3", "V", 0.025),
        ("40dB", "dB", 40),
    ],
)
def test_parse_quantity_accepts_prefixes_and_units(text, unit, expected):
    assert parse_quantity(text, unit, "x") == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "text", ["1,5k", "5pF", "fast", "", "nan", "inf", "-3", "0", "1k5", "h", "1 2"]
)
def test_parse_quantity_rejects_invalid_text(text):
    with pytest.raises(InputError, match="freq"):
        parse_quantity(text, "Hz", "freq")
