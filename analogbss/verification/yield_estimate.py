"""Compares Monte Carlo samples with limits, and estimates the yield from the result.

An exceedance is the amount in dB by which a value is beyond its limit. A value passes if its
exceedance is at most zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import betaincinv

from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats, to_decibels

CONFIDENCE = 0.95


def compute_exceedance_db(metric: Metric, values: Floats, limit: float) -> Floats:
    """Return the exceedance of each of `values`. It is infinite for NaN, a failed simulation.

    A metric with a minimum is already in dB. A maximum bounds the magnitude of the value, and a
    tolerance that of its deviation from the target.
    """
    if metric.bound == "minimum":
        exceedances = limit - values
    else:
        exceedances = to_decibels((metric.compute_deviation(values) / limit) ** 2)
    return np.where(np.isnan(values), np.inf, exceedances)


def compute_worst_exceedance_db(
    values: Mapping[str, Floats], limits: Mapping[str, float], metrics: Mapping[str, Metric]
) -> Floats:
    """Return each sample's largest exceedance over the `limits` whose metrics are in `values`."""
    return np.asarray(_stack_exceedances(values, limits, metrics).max(axis=0))


def rank_worst_samples(
    values: Mapping[str, Floats], limits: Mapping[str, float], metrics: Mapping[str, Metric]
) -> list[int]:
    """Return all sample indices: the worst for each limit, then the second worst, and so on."""
    rankings = np.argsort(-_stack_exceedances(values, limits, metrics), axis=1, kind="stable")
    return list(dict.fromkeys(rankings.T.ravel().tolist()))


def _stack_exceedances(
    values: Mapping[str, Floats], limits: Mapping[str, float], metrics: Mapping[str, Metric]
) -> Floats:
    """Return the exceedances indexed [limit, sample], for the limits that were measured."""
    return np.array(
        [
            compute_exceedance_db(metrics[name], values[name], limit)
            for name, limit in limits.items()
            if name in values
        ]
    )


@dataclass(frozen=True)
class YieldEstimate:
    """A yield estimated from Monte Carlo samples.

    Attributes
    ----------
    pass_count : int
        Number of samples that meet the limits.
    sample_count : int
        Total number of samples.
    """

    pass_count: int
    sample_count: int

    @classmethod
    def from_exceedances(cls, exceedances: Floats) -> YieldEstimate:
        """Return the estimate from one exceedance (dB) for each sample."""
        return cls(int((exceedances <= 0).sum()), len(exceedances))

    @property
    def share(self) -> float:
        """The fraction of samples that pass."""
        return self.pass_count / self.sample_count

    @property
    def fail_count(self) -> int:
        return self.sample_count - self.pass_count

    @property
    def interval(self) -> tuple[float, float]:
        """The Clopper-Pearson interval, which covers the true yield with at least `CONFIDENCE`."""
        tail_probability = (1 - CONFIDENCE) / 2
        lower, upper = 0.0, 1.0
        if self.pass_count:
            lower = float(betaincinv(self.pass_count, self.fail_count + 1, tail_probability))
        if self.fail_count:
            upper = float(betaincinv(self.pass_count + 1, self.fail_count, 1 - tail_probability))
        return lower, upper

    def to_dict(self) -> dict[str, object]:
        """Return the estimate with the keys that verify.json uses."""
        return {
            "value": self.share,
            "interval": list(self.interval),
            "passed": self.pass_count,
            "count": self.sample_count,
        }

    def __str__(self) -> str:
        lower, upper = self.interval
        return f"{self.share:.1%} ({lower:.1%} to {upper:.1%})"
