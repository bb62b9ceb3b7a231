"""The cost that a separator's optimiser minimises: its objective, plus a price on each shortfall.

Every metric is converted to a level in dB of which more is better. The prices rank the goals, so a
margin yields to a budget, and a budget yields to the required performance.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import log10
from typing import Self

import numpy as np

from analogbss.common.numerics import Floats

# For each metric by name, its level (dB) with the shape [..., output], or [..., 1] if it has one.
type Levels = dict[str, Floats]

# The limits that make the amplitude a variable, and those that call for the most efficient cells.
NOISE_LIMITS = frozenset({"noise_rms", "input_noise_rms", "dynamic_range", "sdr_with_noise"})
EFFICIENCY_LIMITS = NOISE_LIMITS | {"power", "area"}
SIZED_LIMITS = EFFICIENCY_LIMITS | {"sir", "sdr", "thd"}

# The level of a metric that is not in dB is this factor times its logarithm.
_LEVEL_FACTORS = {"power": -10, "area": -10, "thd": -20, "noise_rms": -20, "input_noise_rms": -20}
# How many dB of the objective are spent, at most, to gain 1 dB towards a goal.
_LIMIT_PRICE, _BUDGET_PRICE, _NOISE_TARGET_PRICE, _MARGIN_PRICE = 300.0, 60.0, 12.0, 2.0
# Allowances (dB) for the difference between the behavioural model and ngspice.
_BUDGET_ALLOWANCE, _NOISE_ALLOWANCE, _RESIDUAL_ALLOWANCE = 0.05, 0.3, 1.5
# Margins (dB) above the target. That on SIR and SDR is for mismatch, and for other signals than the
# built-in tones. That on noise is for broadband sources, whose RMS is about 5 dB lower at one peak.
_SEPARATION_MARGIN, _NOISE_MARGIN = 10.0, 6.0
# The part of the noise margin (dB) that covers other tones, and so is priced as the target is.
_MIN_NOISE_MARGIN = 2.0
# A margin that is short by more than this (dB) makes it worth trying other cells.
_MAX_MARGIN_SHORTFALL = 4.0
# The weight of each metric in each objective. Power breaks the ties of the others.
_OBJECTIVE_WEIGHTS = {
    "power": {"power": 1.0},
    "area": {"area": 1.0, "power": 0.05},
    "dynamic-range": {"dynamic_range": 1.0, "power": 0.05},
}
# A shortfall is rounded over this width (dB), so that the cost has a continuous gradient.
_SMOOTHING_WIDTH = 0.03


def convert_to_level(metric_name: str, value: float) -> float:
    """Return the level (dB) of a metric's `value`, which is in SI units or dB."""
    factor = _LEVEL_FACTORS.get(metric_name)
    return factor * log10(value) if factor else value


@dataclass(frozen=True)
class SizingGoal:
    """The `level` (dB) that the metric `name` should reach, and the `price` of each dB short."""

    name: str
    level: float
    price: float


@dataclass(frozen=True)
class SizingGoals:
    """The `objective`, which is one of `OBJECTIVES`, and the `goals` that constrain it."""

    objective: str
    goals: tuple[SizingGoal, ...]

    @classmethod
    def from_limits(cls, objective: str, target: float, limits: Mapping[str, float]) -> Self:
        """Combine the `target` separation (dB) with the user's `limits`, and add the margins."""
        noise_target = limits.get("sdr_with_noise", target)
        goals = [
            SizingGoal("sdr_with_noise", noise_target + _MIN_NOISE_MARGIN, _NOISE_TARGET_PRICE),
            SizingGoal("sdr_with_noise", noise_target + _NOISE_MARGIN, _MARGIN_PRICE),
        ]
        for name in ("sir", "sdr"):
            level = max(target, limits.get(name, target))
            goals += [
                SizingGoal(name, level + _RESIDUAL_ALLOWANCE, _LIMIT_PRICE),
                SizingGoal(name, level + _SEPARATION_MARGIN, _MARGIN_PRICE),
            ]
        for name in sorted(limits.keys() & SIZED_LIMITS - {"sir", "sdr"}):
            level = convert_to_level(name, limits[name])
            if name in ("power", "area"):
                goals.append(SizingGoal(name, level + _BUDGET_ALLOWANCE, _BUDGET_PRICE))
            else:
                allowance = _NOISE_ALLOWANCE if name in NOISE_LIMITS else _RESIDUAL_ALLOWANCE
                goals.append(SizingGoal(name, level + allowance, _LIMIT_PRICE))
        return cls(objective, tuple(goals))

    def with_power_budget(self, level: float) -> Self:
        """Return these goals with a budget at the power `level` (dB)."""
        return replace(self, goals=(*self.goals, SizingGoal("power", level, _BUDGET_PRICE)))

    @property
    def metric_names(self) -> set[str]:
        """The metrics on which the cost depends."""
        return {*_OBJECTIVE_WEIGHTS[self.objective], *(goal.name for goal in self.goals)}

    def compute_cost(self, levels: Levels) -> Floats:
        """Return the cost (dB) of each set of `levels`."""
        cost = -sum(
            weight * _compute_soft_minimum(levels[name])
            for name, weight in _OBJECTIVE_WEIGHTS[self.objective].items()
        )
        for goal in self.goals:
            shortfalls = np.logaddexp(0, (goal.level - levels[goal.name]) / _SMOOTHING_WIDTH)
            cost += goal.price * _SMOOTHING_WIDTH * shortfalls.mean(axis=-1)
        return np.asarray(cost)

    def are_met(self, levels: Levels) -> bool:
        """Return whether `levels` reach every goal, or come close to it if it is a margin."""
        return all(
            goal.level - levels[goal.name].min()
            <= (_MAX_MARGIN_SHORTFALL if goal.price == _MARGIN_PRICE else 0)
            for goal in self.goals
        )


def _compute_soft_minimum(levels: Floats) -> Floats:
    return np.asarray(-_SMOOTHING_WIDTH * np.logaddexp.reduce(-levels / _SMOOTHING_WIDTH, axis=-1))
