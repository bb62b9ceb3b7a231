"""Structured records of unmet limits, and their formatting as the sentences in `misses`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from analogbss.common.metric import Metric


@dataclass(frozen=True)
class Suggestion:
    """A change that is likely to remove a violation.

    Attributes
    ----------
    text : str
        Description of the change. "{option}" stands for the command-line flag and its value.
    option : str or None
        Python name of the option to change, such as "time_scale".
    value : str or None
        Suggested value of `option`.
    """

    text: str = "{option}"
    option: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        flag = self.option and "--" + self.option.replace("_", "-")
        return self.text.format(option=" ".join(filter(None, (flag, self.value))))


@dataclass(frozen=True)
class Violation:
    """A limit that a circuit does not meet.

    Attributes
    ----------
    metric : Metric
        Quantity that is out of its limit.
    value, limit : float or None
        Measured value and its limit. None for a pass/fail check.
    corner : str or None
        Corner at which `value` was measured.
    template : str
        `str.format` pattern of the sentence. Its fields are name, title, value, limit, gap, corner
        and the keys of `details`. Without a format spec, value, limit and gap include the unit.
    cause : str
        Likely cause, as a sentence with no full stop.
    suggestions : tuple of Suggestion
        Alternative changes, the most promising first.
    details : mapping
        Further fields of `template`.
    """

    metric: Metric
    value: float | None = None
    limit: float | None = None
    corner: str | None = None
    template: str = "{title} is {value}, and its limit is {limit}"
    cause: str = ""
    suggestions: tuple[Suggestion, ...] = ()
    details: Mapping[str, object] = field(default_factory=dict)

    @property
    def gap(self) -> float | None:
        """Distance between `value` and `limit`."""
        if self.value is None or self.limit is None:
            return None
        return abs(self.value - self.limit)

    def __str__(self) -> str:
        sentence = self.template.format(
            name=self.metric.name,
            title=self.metric.title,
            value=_MetricValue(self.metric, self.value),
            limit=(
                self.metric.format_limit(self.limit)
                if self.metric.bound == "tolerance"
                else _MetricValue(self.metric, self.limit)
            ),
            gap=_MetricValue(self.metric, self.gap),
            corner=self.corner,
            **self.details,
        )
        advice = ", or ".join(map(str, self.suggestions))
        if self.cause:
            return f"{sentence}. {self.cause}" + (f": try {advice}" if advice else "")
        return f"{sentence}. Try {advice}" if advice else sentence


@dataclass(frozen=True)
class _MetricValue:
    """Formats with the metric's unit, or as a bare number if a format spec is given."""

    metric: Metric
    value: float | None

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else self.metric.format_value(self.value)


def format_violations(violations: Iterable[Violation]) -> list[str]:
    """Return one sentence for each distinct violation, in the order given."""
    return list(dict.fromkeys(map(str, violations)))
