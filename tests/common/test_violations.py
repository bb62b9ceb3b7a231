"""Violations hold data, and their sentences are formatted from it."""

from dataclasses import replace

import analogbss
from analogbss.common.metric import Metric
from analogbss.common.violations import Suggestion, Violation, format_violations
from tests.helpers import DATA_DIRECTORY

POWER = Metric("power", "Power", "W")


def test_sentence_has_units_unless_format_spec_is_given():
    violation = Violation(POWER, 3e-6, 2e-6, "slow", "{title} is {value} at {corner}: {gap:.0e}")
    assert str(violation) == "Power is 3 uW at slow: 1e-06"


def test_suggestions_are_formatted_as_flags():
    suggestions = (
        Suggestion("a smaller {option}", "time_scale"),
        Suggestion(option="topology", value="cascade"),
    )
    violation = Violation(POWER, 3e-6, 2e-6, cause="Bias limits it", suggestions=suggestions)
    assert format_violations([violation, violation]) == [
        "Power is 3 uW, and its limit is 2 uW. Bias limits it: "
        "try a smaller --time-scale, or --topology cascade"
    ]


def test_design_violation_holds_metric_value_and_limit():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-filter")
    design = replace(design, constraints=replace(design.constraints, power=1e-9))
    (violation,) = design.violations
    assert violation.metric.name == "power"
    assert (violation.value, violation.limit) == (design.measured.power, 1e-9)
    assert design.misses == [str(violation)]
