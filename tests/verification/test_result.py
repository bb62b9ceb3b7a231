"""Metric summaries and violations of a verification."""

import json

import pytest

import analogbss
from analogbss.verification.yield_estimate import YieldEstimate
from tests.helpers import DATA_DIRECTORY, invoke_cli
from tests.reference.nominal_corner import get_nominal_corner_options

LOOSE_LIMITS = {"response_error": 30, "thd": 1}


def test_verify_reports_only_violated_limits(lowpass_directory, tmp_path):
    command = ["verify", lowpass_directory, "--json", "-o", tmp_path]
    command += ["--samples", 20, "--confirm", 0, "--supply", 5, "--temperature", "27C"]
    command += ["--limit", "response_error=9dB", "--limit", "THD=20%", "--limit", "area=1 mm2"]
    assert not json.loads(invoke_cli(*command).output)["misses"]
    command += ["--limit", "noise_rms=1uV", "--limit", "supply-rejection=200"]
    messages = json.loads(invoke_cli(*command, status=1).stdout)["misses"]
    titles = [message.split(" misses")[0] for message in messages]
    assert titles == ["Output noise", "Supply rejection"]


def test_violations_hold_metric_value_limit_and_corner(lowpass_directory):
    design = analogbss.load_design(lowpass_directory)
    options = {"samples": 20, "confirm": 0, **get_nominal_corner_options(design)}
    result = analogbss.verify(design, limits={"thd": 1, "power": "1nW"}, **options)
    response_violation, power_violation, yield_violation = result.violations
    assert response_violation.metric.name == "response_error"
    assert response_violation.value > response_violation.limit == 0.1
    assert response_violation.corner == "typical, 5 V, 27 °C, capacitors -10%"
    assert (power_violation.value, power_violation.limit) == (result.nominal["power"], 1e-9)
    assert (yield_violation.value, yield_violation.limit) == (result.yields[0].share, 0.95)
    assert [suggestion.option for suggestion in yield_violation.suggestions] == ["trim"]
    assert len(result.misses) == 3 and "--trim 8" in result.misses[-1]


def test_failed_sample_simulation_counts_as_failure(lowpass_directory, fake_ngspice):
    design = analogbss.load_design(lowpass_directory)
    fake_ngspice("grep -q '^Vm.*__gate' deck.cir && exit 1\nexec $REAL \"$@\"")
    options = {"limits": LOOSE_LIMITS, **get_nominal_corner_options(design)}
    result = analogbss.verify(design, samples=10, confirm=4, **options)
    assert result._repr_html_().count("Missed:") == len(result.misses) and result.plot().axes
    assert result.yields[0] == YieldEstimate(6, 10) and len(result.failures) == 4
    assert any("pass on the model and fail in ngspice" in message for message in result.misses)
    with pytest.raises(analogbss.SimulatorError, match="solved none of the samples"):
        analogbss.verify(design, samples=2, level="transistor", **options)


def test_failed_corner_simulation_is_reported(lowpass_directory, fake_ngspice):
    design = analogbss.load_design(lowpass_directory)
    fake_ngspice("grep -q 'temp=70' deck.cir && exit 1\nexec $REAL \"$@\"")
    options = get_nominal_corner_options(design) | {"temperatures": 70}
    result = analogbss.verify(design, samples=1, confirm=0, limits=LOOSE_LIMITS, **options)
    assert "1 corner(s) could not be run. At typical, 5 V, 70 °C" in result.misses[-1]
    assert result.summary()["untrimmed"]["corners"][1]["power"] is None


def test_trimmed_typical_value_lies_within_trimmed_range():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-filter")
    result = analogbss.verify(design, samples=20, confirm=0, trim=8, supplies=5, temperatures=27)
    summaries = [summary for summary in result.summarize_metrics() if summary.corner_range]
    assert len(summaries) > 5
    for summary in summaries:
        assert summary.corner_range[0] <= summary.typical <= summary.corner_range[1]
