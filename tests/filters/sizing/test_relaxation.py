"""The active constraint and the suggestion in the error for an infeasible request."""

import re
import shlex

import pytest

import analogbss
from analogbss import UnreachableError
from analogbss.common.units import parse_quantity
from tests.filters.helpers import ELLIPTIC
from tests.helpers import invoke_cli, read_directory
from tests.reference import filter_targets, filter_testbench
from tests.reference.filter_checks import format_flags


@pytest.mark.parametrize(
    ("option", "expected_cause"),
    [
        ("--power 1nW", "power=1 nW is infeasible"),
        ("--total-capacitance 10fF", "total_capacitance=10 fF is infeasible"),
        ("--max-capacitor 20fF", "max_capacitor=20 fF is infeasible"),
        ("--amplitude 1V", "amplitude=1 V is infeasible: it exceeds the amplifiers' linear range"),
        ("--load 1uF", "maximum bias in weak inversion"),
        ("--topology mead", "have no zeros"),
    ],
)
def test_infeasible_error_suggests_feasible_constraint(option, expected_cause, tmp_path):
    arguments = ("size", *format_flags(ELLIPTIC), *option.split(), "-o", tmp_path)
    message = invoke_cli(*arguments, status=2).stderr
    assert expected_cause in message
    assert not read_directory(tmp_path)
    invoke_cli(*arguments, *shlex.split(re.search(r"(--[\w-]+ [\w.]+ ?)+", message)[0]))
    zpk = filter_targets.compute_zpk(ELLIPTIC)
    assert filter_testbench.measure_response_error(tmp_path, zpk, [1000]) <= 0.1


@pytest.mark.parametrize(
    ("key", "limit", "unit"), [("power", 1e-9, "W"), ("total_capacitance", 1e-14, "F")]
)
def test_infeasible_budget_error_gives_required_value(key, limit, unit):
    with pytest.raises(UnreachableError) as caught:
        analogbss.size(**ELLIPTIC, **{key: limit})
    match = re.search(
        r"(?:draws|needs) (.+?)\. It is feasible with --\S+ (\S+)$", str(caught.value)
    )
    required, suggested = (parse_quantity(text, unit, key) for text in match.groups())
    assert limit < required <= suggested


@pytest.mark.parametrize(
    ("frequency", "expected_cause"),
    [
        ("1 mHz", "too slow"),
        ("350 kHz", "active constraint is the amplifiers' lag"),
        ("50 MHz", "too fast"),
    ],
)
def test_infeasible_error_suggests_feasible_frequency(frequency, expected_cause):
    with pytest.raises(UnreachableError, match=expected_cause) as caught:
        analogbss.size(order=2, freq=frequency)
    suggested_frequency = str(caught.value).partition("becomes ")[2]
    assert not analogbss.size(order=2, freq=suggested_frequency).misses


def test_infeasible_error_suggests_feasible_tolerance():
    with pytest.raises(UnreachableError, match="It is feasible with --tolerance"):
        analogbss.size(type="highpass", order=2, freq=1000, tolerance=1e-6)
