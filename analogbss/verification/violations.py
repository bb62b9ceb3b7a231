"""Builds each type of `Violation` that a verification reports."""

from collections.abc import Sequence

from analogbss.common.metric import Metric
from analogbss.common.violations import Suggestion, Violation
from analogbss.design.metrics import YIELD
from analogbss.verification.corners import Corner
from analogbss.verification.statistics import MetricSummary
from analogbss.verification.yield_estimate import YieldEstimate

FAILED_CORNER_COUNT = Metric("failed_corner_count", "Failed corners", "")
FALSE_PASS_COUNT = Metric("false_pass_count", "False passes", "")
# The behavioural yield is unreliable if more than this fraction of the re-simulated samples are
# false passes: they pass on the model and fail in ngspice.
MAX_FALSE_PASS_FRACTION = 0.25


def build_limit_violation(summary: MetricSummary, target_yield: float) -> Violation:
    """Describe a metric that did not pass. The value and corner are its first failing corner's."""
    locations, corner_name, value = [], None, None
    if summary.failing_corners:
        corner, value = next(iter(summary.failing_corners.items()))
        corner_name, other_count = str(corner), len(summary.failing_corners) - 1
        other_corners = f" and {other_count} more corners" if other_count else ""
        locations.append(f"at {corner_name}{other_corners}")
    if (estimate := summary.yield_estimate) and estimate.share < target_yield:
        locations.append(f"in {estimate.fail_count} of {estimate.sample_count} samples")
    return Violation(
        summary.metric,
        value,
        summary.limit,
        corner_name,
        template="{title} misses its limit of {limit} {locations}",
        details={"locations": ", and ".join(locations)},
    )


def build_failed_corner_violation(failed_corners: Sequence[Corner], first_error: str) -> Violation:
    """Describe corners whose simulation failed, with the error message of the first."""
    return Violation(
        FAILED_CORNER_COUNT,
        len(failed_corners),
        0,
        str(failed_corners[0]),
        template="{value:.0f} corner(s) could not be run. At {corner}, {error}",
        details={"error": first_error},
    )


def build_yield_violation(
    estimate: YieldEstimate, target_yield: float, suggestion: Suggestion
) -> Violation:
    """Describe a yield below `target_yield`."""
    return Violation(
        YIELD,
        estimate.share,
        target_yield,
        template="the yield is {estimate}, short of {target_percentage:.4g}%",
        suggestions=(suggestion,),
        details={"estimate": estimate, "target_percentage": 100 * target_yield},
    )


def build_false_pass_violation(false_pass_count: int, spice_sample_count: int) -> Violation:
    """Describe a number of false passes above `MAX_FALSE_PASS_FRACTION`."""
    return Violation(
        FALSE_PASS_COUNT,
        false_pass_count,
        MAX_FALSE_PASS_FRACTION * spice_sample_count,
        template="{value:.0f} of {sample_count} samples pass on the model and fail in ngspice, "
        "so the yield may be lower",
        suggestions=(Suggestion(option="level", value="transistor"),),
        details={"sample_count": spice_sample_count},
    )
