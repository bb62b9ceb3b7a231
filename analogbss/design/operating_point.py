"""The violation of a design that loses its operating point at some corners."""

from collections.abc import Sequence

from analogbss.common.metric import Metric
from analogbss.common.violations import Suggestion, Violation

OPERATING_POINT = Metric("failed_corners", "Corners without an operating point", "", None)


def find_corner_violations(subject: str, failed_corners: Sequence[str] | None) -> list[Violation]:
    """Return one violation if there are `failed_corners`. `subject` names the circuit's type."""
    if not failed_corners:
        return []
    return [
        Violation(
            OPERATING_POINT,
            corner=failed_corners[0],
            template=(
                "the {subject} loses its operating point at {count} corner(s), such as {corner}"
            ),
            suggestions=(Suggestion("a higher {option}", "supply"),),
            details={"subject": subject, "count": len(failed_corners)},
        )
    ]
