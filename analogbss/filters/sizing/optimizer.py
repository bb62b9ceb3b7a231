"""Finds the scale of a `SizingFamily` that is best for the objective, within the limits.

Noise limits bound the scale from below, and budgets bound it from above. The least power or area is
at the lower bound, and the most dynamic range at the upper one.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from analogbss.common.units import format_quantity
from analogbss.filters.design import FilterDesign
from analogbss.filters.sizing.family import (
    InsufficientScaleError,
    LinearRangeError,
    NoiseLimitError,
    SizedFilter,
    SizingError,
    SizingFamily,
)
from analogbss.filters.sizing.input_range import AmplitudeError
from analogbss.filters.sizing.noise import NoiseEstimate
from analogbss.filters.sizing.rating import FilterRating
from analogbss.filters.sizing.relaxation import format_options, round_down, round_up

# Factor on the model's RMS noise, which allows for its error against ngspice.
_NOISE_MARGIN = 1.04
# The same for the spectrally referred noise, which is not the metric that ngspice must confirm.
_SPECTRAL_MARGIN = 1.015
# Factor on the model's power, capacitance and area, which allows for the correction in ngspice.
_BUDGET_MARGIN = 1.01
# The search aims at this fraction of a limit, and ends between the second fraction and the limit.
_AIMED_EXCESS, _SUFFICIENT_EXCESS = 0.99, 0.96
# It also ends when it has enclosed the boundary within this ratio of scales.
_SCALE_RESOLUTION = 1.05
_MAX_SEARCH_STEPS, _MAX_DOUBLINGS = 8, 6


@dataclass(frozen=True, eq=False)
class FilterCandidate[Sizing: SizedFilter]:
    """The `sized` member of `family` at `scale`, and its `rating`."""

    family: SizingFamily[Sizing]
    scale: float
    sized: Sizing
    rating: FilterRating

    @cached_property
    def noise_values(self) -> dict[str, float]:
        """The value of each noise metric, with the margin for the model's error."""
        if (noise := self.rating.noise) is None:
            return {}
        input_rms = max(
            _NOISE_MARGIN * noise.input_rms, _SPECTRAL_MARGIN * noise.spectral_input_rms
        )
        noise = NoiseEstimate(_NOISE_MARGIN * noise.output_rms, input_rms, input_rms)
        return {
            "dynamic_range": noise.compute_dynamic_range(self.rating.input_range.amplitude),
            "input_noise_rms": noise.input_rms,
            "noise_rms": noise.output_rms,
        }

    @property
    def noise_excesses(self) -> dict[str, float]:
        """For each noise limit, the ratio of the noise power to that which it allows."""
        limits, values = self.family.problem.noise_limits, self.noise_values
        return {
            name: 10 ** ((limit - values[name]) / 10)
            if name == "dynamic_range"
            else (values[name] / limit) ** 2
            for name, limit in limits.items()
            if values
        }

    @property
    def budget_excesses(self) -> dict[str, float]:
        """For each budget, the ratio of the circuit's value to it."""
        return {
            name: _BUDGET_MARGIN * getattr(self.rating, name) / budget
            for name, budget in self.family.problem.budgets.items()
        }

    @property
    def noise_excess(self) -> float:
        return max(self.noise_excesses.values(), default=0.0)

    @property
    def budget_excess(self) -> float:
        return max(self.budget_excesses.values(), default=0.0)

    @cached_property
    def inefficiency(self) -> float:
        """Power, or area, per signal-to-noise ratio. It is nearly independent of the scale."""
        rating, problem = self.rating, self.family.problem
        cost = rating.area if problem.constraints.optimize == "area" else rating.power
        if rating.noise is None:
            return cost
        if problem.noise_limits:
            return cost * self.noise_excess
        input_range = rating.input_range
        amplitude = problem.constraints.amplitude or input_range.max_amplitude
        return cost * (rating.noise.input_rms / amplitude) ** 2

    @property
    def objective(self) -> float:
        """What `optimize` minimises. Without a noise limit, power counts per dynamic range."""
        problem = self.family.problem
        if problem.constraints.optimize == "dynamic-range":
            return -self.noise_values.get("dynamic_range", 0.0)
        if problem.constraints.optimize == "area":
            return self.rating.area
        return self.rating.power if problem.noise_limits else self.inefficiency


def evaluate_scale[Sizing: SizedFilter](
    family: SizingFamily[Sizing], scale: float
) -> FilterCandidate[Sizing]:
    """Size and rate `family` at `scale`. Raises `SizingError` if that is infeasible."""
    sized = family.size_filter(scale)
    circuit = family.problem.constraints.build_full_circuit(sized.build_circuit())
    rating = FilterRating(family.problem, circuit, family.library)
    try:
        _ = rating.input_range
    except AmplitudeError as error:
        raise LinearRangeError(str(error), error.excess) from None
    return FilterCandidate(family, scale, sized, rating)


def find_initial_candidate[Sizing: SizedFilter](
    family: SizingFamily[Sizing], min_scale: float = 0.0
) -> FilterCandidate[Sizing]:
    """Return the candidate at the default scale, or at a larger one if the response needs that."""
    low, high = family.scale_range
    scale = min(max(family.default_scale, low, min_scale), high)
    for _ in range(_MAX_DOUBLINGS):
        try:
            return evaluate_scale(family, scale)
        except InsufficientScaleError:
            if scale == high:
                raise
            scale = min(2 * scale, high)
    return evaluate_scale(family, scale)


def optimize_scale[Sizing: SizedFilter](
    start: FilterCandidate[Sizing], min_scale: float = 0.0
) -> FilterCandidate[Sizing]:
    """Return the best member of the family of `start` whose scale is at least `min_scale`.

    Raises `SizingError` with the active constraint and its nearest feasible value.
    """
    problem, best = start.family.problem, start
    objective = problem.constraints.optimize
    if objective != "dynamic-range" and (start.noise_excesses or objective == "area"):
        best = _search_boundary(start, lambda candidate: candidate.noise_excess, -1, min_scale)
    # A noise limit that is infeasible anyway gets its nearest value within the budgets.
    is_budget_active = best.budget_excess > 1 and (best.noise_excess > 1 or not best.noise_excesses)
    if objective == "dynamic-range" or is_budget_active:
        best = _search_boundary(start, lambda candidate: candidate.budget_excess, 1, min_scale)
    if best.budget_excess > 1:
        raise _explain_budget_excess(best)
    if best.noise_excess > 1:
        raise _explain_noise_excess(best)
    return best


def _search_boundary[Sizing: SizedFilter](
    start: FilterCandidate[Sizing],
    get_excess: Callable[[FilterCandidate[Sizing]], float],
    exponent: int,
    min_scale: float,
) -> FilterCandidate[Sizing]:
    """Return the best candidate whose excess is at most 1, or else the one with the lowest.

    The excess is roughly proportional to the scale raised to `exponent`, which is 1 or -1.
    """
    family, candidates = start.family, [start]
    low, high = family.scale_range
    low = min(max(low, min_scale), high)
    tried_scales = {start.scale}
    for _ in range(_MAX_SEARCH_STEPS):
        latest = candidates[-1]
        if _SUFFICIENT_EXCESS <= (excess := max(get_excess(latest), 1e-9)) <= 1:
            break
        scale = latest.scale * (_AIMED_EXCESS / excess) ** exponent
        low, high = (latest.scale, high) if scale > latest.scale else (low, latest.scale)
        if (scale := min(max(scale, low), high)) in tried_scales:
            if high < _SCALE_RESOLUTION * low:
                break
            scale = math.sqrt(low * high)
        tried_scales.add(scale)
        try:
            candidates.append(evaluate_scale(family, scale))
        except SizingError:
            low, high = (low, scale) if scale > latest.scale else (scale, high)
    # With separate biases, a sizing whose scale is too small for the tolerance is enlarged by whole
    # factors. A scale between that and the first can then be cheaper.
    smallest_scale = candidates[-1].scale
    if smallest_scale == family.scale_range[0] and not family.topology.has_shared_bias:
        for fraction in (1 / 3, 2 / 3):
            with suppress(SizingError):
                scale = start.scale * (smallest_scale / start.scale) ** fraction
                candidates.append(evaluate_scale(family, scale))
    if feasible := [candidate for candidate in candidates if get_excess(candidate) <= 1]:
        # Without a noise limit, a budget is used up, for the least noise.
        if family.problem.constraints.optimize == "power" and exponent > 0:
            return max(feasible, key=get_excess)
        return min(feasible, key=lambda candidate: candidate.objective)
    return min(candidates, key=get_excess)


def _explain_noise_excess[Sizing: SizedFilter](candidate: FilterCandidate[Sizing]) -> SizingError:
    problem, excesses = candidate.family.problem, candidate.noise_excesses
    name = max(excesses, key=excesses.__getitem__)
    metric, value = FilterDesign.metrics[name], candidate.noise_values[name]
    feasible_value = round_down(value) if metric.bound == "minimum" else round_up(value)
    budgets = [_format_budget(*budget) for budget in problem.budgets.items()]
    cause = f" with {' and '.join(budgets)}" if budgets else ", even at the maximum bias"
    return NoiseLimitError(
        f"{name}={metric.format_value(problem.noise_limits[name])} is infeasible{cause}. "
        f"The nearest feasible value is {metric.format_value(feasible_value)}",
        excesses[name],
    )


def _explain_budget_excess[Sizing: SizedFilter](candidate: FilterCandidate[Sizing]) -> SizingError:
    budgets = candidate.family.problem.budgets
    feasible_values = {
        name: float(f"{excess * budgets[name] / _AIMED_EXCESS:.3g}")
        for name, excess in candidate.budget_excesses.items()
        if excess > 1
    }
    requested = " with ".join(_format_budget(name, budgets[name]) for name in feasible_values)
    options = [
        f"--limit {_format_budget(name, value).replace(' ', '')}"
        if name == "area"
        else format_options({name: value})
        for name, value in feasible_values.items()
    ]
    return SizingError(
        f"{requested} is infeasible: the smallest circuit that meets the other constraints is "
        f"larger. It is feasible with {' '.join(options)}",
        candidate.budget_excess,
    )


def _format_budget(name: str, value: float) -> str:
    metric = FilterDesign.metrics.get(name)
    return f"{name}={metric.format_value(value) if metric else format_quantity(value, 'F')}"
