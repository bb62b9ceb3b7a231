"""Selection of the initial sizing with the largest margins that the budgets allow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

from analogbss.common.units import format_quantity
from analogbss.errors import UnreachableError
from analogbss.filters.sizing.initial_sizing import FilterCellSelection, InitialFilterSizing
from analogbss.filters.sizing.node_sizing import NodeSizer
from analogbss.filters.sizing.noise_allocation import compute_state_enlargements
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import FlowGraph

_BISECTION_STEP_COUNT = 6


class BudgetExceededError(UnreachableError):
    """The constraint named `constraint` is below the `required_value` of the smallest sizing."""

    def __init__(self, message: str, constraint: str, required_value: float) -> None:
        super().__init__(message)
        self.constraint, self.required_value = constraint, required_value


@dataclass(frozen=True)
class SizingStrategy:
    """Settings that select one of several initial sizings.

    Attributes
    ----------
    capacitance_scale : float
        Multiplies the preferred capacitances and margins, which divides the effect of lag.
    power_split : float
        Determines which margins a power constraint reduces first: above 1 those of the sums, and
        below 1 those of the states.
    """

    capacitance_scale: float = 1.0
    power_split: float = 1.0


def plan_filter(
    graph: FlowGraph,
    target: FilterTarget,
    constraints: FilterConstraints,
    cells: FilterCellSelection,
    strategy: SizingStrategy,
    noise_scale: float = 1.0,
    allocates_noise: bool = False,
) -> InitialFilterSizing:
    """Return the sizing with the largest margins within `total_capacitance` and `power`.

    `noise_scale` multiplies the preferred capacitance, but not the margins for lag. With
    `allocates_noise`, the states that add the most noise for their power get more.
    Raises `UnreachableError`, naming the active constraint, if no sizing is feasible.
    """
    sizer = NodeSizer(graph, target, constraints, cells, strategy.capacitance_scale, noise_scale)
    if allocates_noise:
        enlargements = compute_state_enlargements(sizer.size_nodes(1.0, 1.0), target)
        sizer = replace(sizer, enlargements=enlargements)
    max_capacitance, max_power = constraints.total_capacitance or inf, constraints.power or inf
    capacitance_limit = f"total_capacitance={format_quantity(max_capacitance, 'F')}"

    sizing, state_margin = bisect_margin(
        lambda margin: sizer.size_nodes(margin, 1.0),
        lambda sizing: sizing.total_capacitance <= max_capacitance,
    )
    if sizing.total_capacitance > max_capacitance:
        raise BudgetExceededError(
            f"{capacitance_limit} is infeasible: the minimum-capacitance sizing needs "
            + format_quantity(sizing.total_capacitance, "F"),
            "total_capacitance",
            sizing.total_capacitance,
        )
    if sizing.power <= max_power:
        return sizing

    split, power_limit = strategy.power_split, f"power={format_quantity(max_power, 'W')}"
    sizing, _ = bisect_margin(
        lambda margin: sizer.size_nodes(state_margin * margin ** (1 / split), margin**split),
        lambda sizing: sizing.power <= max_power and sizing.total_capacitance <= max_capacitance,
    )
    if sizing.power > max_power:
        raise BudgetExceededError(
            f"{power_limit} is infeasible: the minimum-power sizing draws "
            + format_quantity(sizing.power, "W"),
            "power",
            sizing.power,
        )
    if sizing.total_capacitance > max_capacitance:
        raise BudgetExceededError(
            f"{capacitance_limit} is infeasible with {power_limit}: the minimum-power sizing needs "
            + format_quantity(sizing.total_capacitance, "F"),
            "total_capacitance",
            sizing.total_capacitance,
        )
    return sizing


def bisect_margin[Sizing](
    build_sizing: Callable[[float], Sizing], is_feasible: Callable[[Sizing], bool]
) -> tuple[Sizing, float]:
    """Find the largest `margin_fraction` in [0, 1] whose sizing satisfies `is_feasible`.

    Returns `(sizing, margin_fraction)`. If the sizing at 0 is infeasible, returns that sizing and
    0; the caller must check it.
    """
    if is_feasible(sizing := build_sizing(1.0)):
        return sizing, 1.0
    if not is_feasible(sizing := build_sizing(0.0)):
        return sizing, 0.0
    low, high = 0.0, 1.0
    for _ in range(_BISECTION_STEP_COUNT):
        midpoint = (low + high) / 2
        if is_feasible(candidate := build_sizing(midpoint)):
            sizing, low = candidate, midpoint
        else:
            high = midpoint
    return sizing, low
