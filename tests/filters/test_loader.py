"""Loading and validation of a filter specification."""

import json

import pytest

from analogbss import InputError
from analogbss.filters.loader import load_specification
from tests.filters.helpers import ELLIPTIC, ELLIPTIC_BANDPASS, load_target, read_netlist
from tests.helpers import invoke_cli
from tests.reference.filter_checks import format_flags

BIQUAD = {"f0": 1e3, "q": 1}


def test_file_accepts_any_case_units_and_line_endings(tmp_path):
    text = """# A telephone band
        Family = "Elliptic"
        TYPE = "Band-Pass"

        order = 2.0
        freq = ["3.4 kHz", 300]
        ripple = "0.5dB"
        stop = 40
        min-capacitor = "0.2pF"
        temperature = "37 °C"
    """
    path = tmp_path / "spec.toml"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    options = ELLIPTIC_BANDPASS | {"min_capacitor": 2e-13, "temperature": 37}
    assert load_specification(path, {}) == load_specification(None, options)
    assert len(load_target(path, order=3).poles) == 6


def test_options_override_file_and_merge_limits(tmp_path):
    path = tmp_path / "spec.toml"
    path.write_text('f0 = 50\nq = "high"\nyield = 0.8\n[limits]\nthd = 0.01\npower = 1e-6\n')
    options = {"q": 5, "f0": None, "wanted_yield": 0.9, "limits": {"power": 2e-6}}
    specification = load_specification(path, options)
    assert specification.target == load_target(f0=50, q=5)
    assert specification.target_yield == 0.9
    assert specification.limits == {"thd": 0.01, "power": 2e-6}


def test_unknown_key_error_names_the_file(tmp_path):
    (tmp_path / "spec.toml").write_text("f0 = 50\nq = 5\npowr = 1e-6\n")
    with pytest.raises(InputError, match=r"spec\.toml: .*'powr'; did you mean 'power'"):
        load_specification(tmp_path / "spec.toml", {})


def test_default_capacitor_limits_adapt_to_explicit_ones():
    constraints = load_specification(None, BIQUAD | {"max_capacitor": "20f"}).constraints
    assert constraints.min_capacitor == pytest.approx(20e-15, abs=0)
    constraints = load_specification(None, BIQUAD | {"unit_capacitor": "1u"}).constraints
    assert constraints.max_capacitor == pytest.approx(1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "state the filter in one way"),
        ({"order": 2, "freq": 1e3, "f0": 1e3}, "in one way"),
        ({"order": 2}, "needs freq"),
        ({"ordr": 2, "freq": 1e3}, "did you mean 'order'"),
        ({"order": 2, "freq": 1e3, "ripple": 1}, "needs family"),
        ({"order": 2.5, "freq": 1e3}, "whole number"),
        ({"order": 0, "freq": 1e3}, "limits are 1 and 24"),
        ({"order": 10**9, "freq": 1e3}, "limits are 1 and 24"),
        ({"order": 2, "freq": "1,5k"}, "comma"),
        ({"order": 2, "freq": "5pF"}, "is in Hz"),
        ({"order": 2, "freq": float("nan")}, "finite"),
        ({"order": 2, "freq": 1e3, "type": "bandpass"}, "two different values"),
        ({"order": 2, "freq": 1e3, "family": "elliptic", "ripple": 1}, "needs stop"),
        (ELLIPTIC_BANDPASS | {"ripple": 50}, "more than ripple"),
        (ELLIPTIC_BANDPASS | {"stop": 300}, "stop must be from 0 to 200 dB, not 300 dB"),
        ({"order": 2, "freq": 1e3, "family": "gauss"}, "choose from butterworth"),
        ({"passband": 1e3, "stopband": 2e3, "type": "highpass"}, "make a lowpass"),
        ({"passband": 1, "stopband": 1.1, "ripple": 1, "stop": 60, "family": "bessel"}, "steeply"),
        ({"f0": 1e3, "q": 500}, "limit is 200"),
        ({"poles": [100]}, "unstable"),
        ({"poles": [-1 + 5j]}, "needs its conjugate"),
        ({"poles": [-1], "zeros": [0, 0]}, r"len\(zeros\)=2 exceeds len\(poles\)=1"),
        ({"numerator": "0", "denominator": "1 1"}, "not zero"),
        (BIQUAD | {"gain": 2}, "gain has no meaning with f0 and q"),
        (BIQUAD | {"min_capacitor": "2p", "max_capacitor": "1p"}, "is below min_capacitor=2 pF"),
        (BIQUAD | {"equal_capacitors": "true"}, "equal_capacitors must be true or false"),
        (BIQUAD | {"process": 5}, "process must be a name or a file, not 5"),
        (BIQUAD | {"temperature": "300K"}, "Celsius"),
    ],
)
def test_invalid_specification_is_rejected_with_cause(options, message):
    with pytest.raises(InputError, match=message):
        load_specification(None, options)


def test_flags_file_and_keywords_give_identical_circuits(elliptic_filter, tmp_path):
    design, directory = elliptic_filter
    path = tmp_path / "spec.toml"
    path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in ELLIPTIC.items()))
    for name, arguments in (("flags", format_flags(ELLIPTIC)), ("file", [path])):
        summary = json.loads(invoke_cli("size", *arguments, "-o", tmp_path / name, "--json").stdout)
        assert read_netlist(tmp_path / name) == read_netlist(directory)
        assert summary["measured"]["response_error"] == design.measured.response_error
