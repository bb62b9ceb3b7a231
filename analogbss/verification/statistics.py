"""Statistics of one metric over corners and Monte Carlo samples, and between simulation levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats
from analogbss.verification.corners import Corner
from analogbss.verification.yield_estimate import YieldEstimate, compute_exceedance_db


@dataclass(frozen=True)
class MetricSummary:
    """One metric over corners and samples. A field that does not apply is None.

    Attributes
    ----------
    metric : Metric
        Metric that is summarised.
    typical : float or None
        Value at the nominal corner.
    corner_range, sample_range : tuple of float or None
        Minimum and maximum over the corners, and over the samples.
    standard_deviation : float or None
        Standard deviation over the samples.
    limit : float or None
        Limit on the metric.
    failing_corners : dict
        Value at each corner that violates `limit`.
    yield_estimate : YieldEstimate or None
        Yield against `limit` alone.
    passed : bool or None
        Whether every corner meets `limit`, and `yield_estimate` reaches the target yield.
    """

    metric: Metric
    typical: float | None
    corner_range: tuple[float, float] | None
    sample_range: tuple[float, float] | None
    standard_deviation: float | None
    limit: float | None
    failing_corners: dict[Corner, float]
    yield_estimate: YieldEstimate | None
    passed: bool | None

    @classmethod
    def from_values(
        cls,
        metric: Metric,
        corners: Sequence[Corner],
        corner_values: Floats,
        sample_values: Floats,
        limit: float | None,
        target_yield: float,
    ) -> MetricSummary:
        """Summarise `metric`. Either array may be empty, and NaN marks a failed simulation.

        `corner_values` follows the order of `corners`, of which the first is nominal.
        """
        failing_corners, yield_estimate, passed = {}, None, None
        if limit is not None:
            is_failing = compute_exceedance_db(metric, corner_values, limit) > 0
            for index in np.flatnonzero(is_failing).tolist():
                failing_corners[corners[index]] = float(corner_values[index])
            if len(sample_values):
                exceedances = compute_exceedance_db(metric, sample_values, limit)
                yield_estimate = YieldEstimate.from_exceedances(exceedances)
            meets_yield = yield_estimate is None or yield_estimate.share >= target_yield
            passed = not failing_corners and meets_yield
        finite_values = sample_values[np.isfinite(sample_values)]
        return cls(
            metric=metric,
            typical=float(corner_values[0]) if len(corner_values) else None,
            corner_range=_compute_range(corner_values) if len(corner_values) > 1 else None,
            sample_range=_compute_range(sample_values),
            standard_deviation=float(finite_values.std(ddof=1)) if len(finite_values) > 1 else None,
            limit=limit,
            failing_corners=failing_corners,
            yield_estimate=yield_estimate,
            passed=passed,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the summary with the keys that verify.json uses."""
        return {
            "corners": self.corner_range,
            "chips": self.sample_range,
            "deviation": self.standard_deviation,
            "limit": self.limit,
            "yield": self.yield_estimate and self.yield_estimate.to_dict(),
            "passed": self.passed,
        }


@dataclass(frozen=True)
class LevelAgreement:
    """Agreement of one metric between the behavioural model and ngspice.

    Attributes
    ----------
    sample_count : int
        Number of samples that both levels simulated successfully.
    correlation : float or None
        Correlation coefficient. None for fewer than three samples, or for constant values.
    largest_difference : float or None
        Largest absolute difference. None if there are no samples.
    """

    sample_count: int
    correlation: float | None
    largest_difference: float | None

    @classmethod
    def from_values(cls, behavioural_values: Floats, spice_values: Floats) -> LevelAgreement:
        """Compare the values of the same samples at the two levels."""
        pairs = np.array([behavioural_values, spice_values])
        pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
        sample_count = pairs.shape[1]
        has_correlation = sample_count > 2 and bool(np.ptp(pairs, axis=1).all())
        return cls(
            sample_count,
            float(np.corrcoef(pairs)[0, 1]) if has_correlation else None,
            float(np.ptp(pairs, axis=0).max()) if sample_count else None,
        )

    def to_dict(self) -> dict[str, float | None]:
        """Return the agreement with the keys that verify.json uses."""
        return {
            "chips": self.sample_count,
            "correlation": self.correlation,
            "largest_difference": self.largest_difference,
        }


def _compute_range(values: Floats) -> tuple[float, float] | None:
    """Return the minimum and maximum of the finite `values`, or None if there are none."""
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        return None
    return float(finite_values.min()), float(finite_values.max())
