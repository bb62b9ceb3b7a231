"""Search for the nearest feasible request, when a filter request is infeasible.

The planner locates the boundary of feasibility, and the behavioural model confirms each suggestion.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from analogbss.common.units import format_quantity
from analogbss.filters.sizing.search import SizingSearch
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import get_fallback_name, get_topology

# For each constraint, a value at which it is inactive. The last entries are relaxed first.
RELAXED_VALUES: dict[str, Any] = {
    "tolerance": 1.0,
    "equal_capacitors": False,
    "load": 1e-15,
    "unit_capacitor": 1e-15,
    "min_capacitor": 1e-15,
    "max_capacitor": 1.0,
    "total_capacitance": 1e3,
    "power": 1e3,
}
# The units of the constraints that are not capacitances.
_UNITS = {"tolerance": "dB", "power": "W"}
_BUDGET_KEYS = ("max_capacitor", "total_capacitance", "power")
_UPPER_BOUND_KEYS = (*_BUDGET_KEYS, "tolerance")
# Factors beyond the planner's boundary at which the behavioural model is tried, in order.
_SAFETY_FACTORS = (1.05, 1.2, 1.5, 2.0, 3.0, 6.0)


def suggest_feasible_spec(
    search: SizingSearch, target: FilterTarget, constraints: FilterConstraints
) -> str:
    """Return a sentence that suggests feasible alternatives to an infeasible request."""
    suggestions = []
    if relaxed_values := relax_constraints(search, target, constraints):
        suggestions.append(format_options(relaxed_values))
    if frequency := find_feasible_frequency(search, target, constraints):
        suggestions.append(format_frequency_change(target, frequency))
    if suggestions:
        return "It is feasible with " + ", or with ".join(suggestions)
    fallback = get_fallback_name(constraints.topology)
    is_loaded = fallback and get_topology(fallback).state_cell in search.library.models
    if (
        fallback
        and is_loaded
        and search.is_feasible(target, replace(constraints, topology=fallback))
    ):
        return f"It is feasible with --topology {fallback}"
    conclusion = "No other constraint value or frequency is feasible"
    if search.process_limitations:
        return f"{conclusion}, because {search.process_limitations}"
    return f"{conclusion}: the target needs a lower Q, or poles closer together"


def relax_constraints(
    search: SizingSearch, target: FilterTarget, constraints: FilterConstraints
) -> dict[str, Any]:
    """Return new values for the constraints that prevent `target`, or {} if none are found."""
    boundary_values = dict(find_minimal_relaxation(partial(search.can_plan, target), constraints))
    if not boundary_values:
        # The planner identifies no active constraint, so try the budgets that the user has set.
        defaults = FilterConstraints()
        boundary_values = {
            key: value
            for key in _BUDGET_KEYS
            if (value := getattr(constraints, key)) != getattr(defaults, key)
        }
    if not boundary_values:
        return {}
    for factor in _SAFETY_FACTORS:
        relaxed_values: dict[str, Any] = {
            key: value
            and _round_to_two_digits(value * factor ** (1 if key in _UPPER_BOUND_KEYS else -1))
            for key, value in boundary_values.items()
        }
        if search.is_feasible(target, replace(constraints, **relaxed_values)):
            return relaxed_values
    return {}


def find_minimal_relaxation(
    is_feasible: Callable[[FilterConstraints], bool], constraints: FilterConstraints
) -> Iterator[tuple[str, Any]]:
    """Yield `(field_name, relaxed_value)` for each constraint that must be relaxed.

    Relaxes all fields of `constraints`, then restores them in `RELAXED_VALUES` order. A field that
    cannot be restored is bisected to its tightest feasible value.
    """
    requested_values = {
        key: value for key in RELAXED_VALUES if (value := getattr(constraints, key))
    }
    relaxed = replace(constraints, **{key: RELAXED_VALUES[key] for key in requested_values})
    if not is_feasible(relaxed):
        return

    def is_value_feasible(key: str, value: Any) -> bool:
        return is_feasible(replace(relaxed, **{key: value}))

    for key, value in requested_values.items():
        if not is_value_feasible(key, value):
            if isinstance(value, bool):
                value = RELAXED_VALUES[key]
            else:
                value = _bisect_boundary(
                    partial(is_value_feasible, key), RELAXED_VALUES[key], value
                )
            yield key, value
        relaxed = replace(relaxed, **{key: value})


def find_feasible_frequency(
    search: SizingSearch, target: FilterTarget, constraints: FilterConstraints
) -> float | None:
    """Return the nearest frequency (Hz) to which the highest edge can be scaled, or None.

    The search covers 1 mHz to 1 MHz.
    """
    edge = max(target.edges)

    def can_plan(frequency: float) -> bool:
        return search.can_plan(target.scale_frequencies(frequency / edge), constraints)

    half_decades = [10 ** (index / 2) for index in range(-6, 13)]
    half_decades.sort(key=lambda frequency: max(frequency / edge, edge / frequency))
    plannable_frequency = next(filter(can_plan, [edge, *half_decades]), None)
    if plannable_frequency is None:
        return None
    boundary = _bisect_boundary(can_plan, plannable_frequency, edge)
    direction = 1 if plannable_frequency > edge else -1
    for factor in (*_SAFETY_FACTORS, 10.0, 20.0):
        frequency = _round_to_two_digits(boundary * factor**direction)
        if search.is_feasible(target.scale_frequencies(frequency / edge), constraints):
            return frequency
    return None


def format_frequency_change(target: FilterTarget, frequency: float) -> str:
    """Describe the scaling that moves the highest edge of `target` to `frequency` (Hz)."""
    old, new = (format_quantity(value, "Hz") for value in (max(target.edges), frequency))
    return f"every frequency scaled so that {old} becomes {new}"


def format_constraint_value(key: str, value: float) -> str:
    """Format the value of the constraint `key` with its unit, such as `2 uW`."""
    if isinstance(value, bool):
        return str(value).lower()
    unit = _UNITS.get(key, "F")
    return f"{value:g} dB" if unit == "dB" else format_quantity(value, unit)


def format_options(values: Mapping[str, Any]) -> str:
    """Format constraint `values` as command-line options."""
    options = []
    for key, value in values.items():
        flag = key.replace("_", "-")
        if value:
            text = format_quantity(value, _UNITS.get(key, "F")).replace(" ", "")
            options.append(f"--{flag} {text}")
        else:
            options.append(f"--no-{flag}")
    return " ".join(options)


def round_up(value: float) -> float:
    """Round to two significant digits, towards positive infinity."""
    return -round_down(-value)


def round_down(value: float) -> float:
    """Round to two significant digits, towards negative infinity."""
    unit = 10.0 ** (math.floor(math.log10(abs(value))) - 1)
    return math.floor(value / unit) * unit


def _round_to_two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def _bisect_boundary(
    is_feasible: Callable[[float], bool], feasible_value: float, infeasible_value: float
) -> float:
    """Return the feasible value of two significant digits that is nearest to `infeasible_value`."""
    while True:
        midpoint = _round_to_two_digits((feasible_value * infeasible_value) ** 0.5)
        low, high = sorted((feasible_value, infeasible_value))
        if not low < midpoint < high:
            return feasible_value
        if is_feasible(midpoint):
            feasible_value = midpoint
        else:
            infeasible_value = midpoint
