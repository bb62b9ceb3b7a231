"""A measurable quantity of a circuit: its unit, its formatting and the direction of its limit."""

from dataclasses import dataclass
from math import isfinite, log10
from typing import Any, Literal

from analogbss.common.units import format_quantity, parse_fraction, parse_quantity
from analogbss.errors import InputError
lazy from analogbss.common.numerics import Floats


@dataclass(frozen=True)
class Metric:
    """A measurable quantity. Values are in SI units, dB or plain fractions.

    Attributes
    ----------
    name : str
        Key in limits and result files.
    title : str
        Label in reports.
    unit : str
        Display unit. A fraction has the unit "%", and an area in m² has the unit "mm2".
    bound : {"maximum", "minimum", "tolerance", None}
        Whether a limit bounds the magnitude from above, the value from below, or the deviation
        from `target`. None if the metric is reported but takes no limit.
    target : float or None
        The value that a tolerance is about, which each design sets. The tolerance is in dB if the
        metric is, and else a fraction of `target`.
    """

    name: str
    title: str
    unit: str
    bound: Literal["maximum", "minimum", "tolerance"] | None = "maximum"
    target: float | None = None

    def compute_deviation[Values: (float, Floats)](self, values: Values) -> Values:
        """Return what a maximum or a tolerance bounds the magnitude of."""
        if self.bound != "tolerance":
            return values
        assert self.target is not None
        return values - self.target if self.unit == "dB" else values / self.target - 1

    def get_boundaries(self, limit: float) -> tuple[float, ...]:
        """Return the values at which `limit` is just met: two for a tolerance, and else one."""
        if self.target is None:
            return (limit,)
        margin = limit if self.unit == "dB" else limit * self.target
        return self.target - margin, self.target + margin

    def meets_limit(self, value: float, limit: float) -> bool:
        return (
            value >= limit
            if self.bound == "minimum"
            else abs(self.compute_deviation(value)) <= limit
        )

    def format_limit(self, limit: float | None) -> str:
        """Format `limit` as a condition, such as "≤ 1%" or "1 kHz ± 5%"."""
        if limit is None:
            return ""
        relation = {"minimum": "≥", "tolerance": f"{self.format_value(self.target)} ±"}
        return f"{relation.get(self.bound or '', '≤')} {self.format_limit_value(limit)}".strip()

    def format_limit_value(self, limit: float) -> str:
        """Format `limit` as `parse_limit` reads it."""
        is_relative = self.bound == "tolerance" and self.unit != "dB"
        return f"{100 * limit:.3g}%" if is_relative else self.format_value(limit)

    def format_value(self, value: float | None) -> str:
        """Format `value` with its unit. A non-finite value marks a failed simulation."""
        if value is None:
            return ""
        if not isfinite(value):
            return "failed"
        match self.unit:
            case "%":
                return f"{100 * value:.3g}%"
            case "":
                return f"{value:.4g}"
            case "mm2":
                return f"{1e6 * value:.3g} mm²"
            case "dB":
                decimal_count = 1 if abs(value) >= 10 else 2 if abs(value) >= 1 else 3
                return f"{value:z.{decimal_count}f} dB"
        return format_quantity(value, self.unit, 4 if self.unit == "Hz" else 3)

    def parse_limit(self, value: Any) -> float:
        """Convert a limit given as a number or as text, such as "60 dB", to this metric's unit."""
        if self.bound == "tolerance":
            return self._parse_tolerance(value)
        if self.unit == "%":
            return parse_fraction(value, self.name)
        if self.unit != "mm2":
            return parse_quantity(value, self.unit, self.name)
        # An SI prefix on a squared unit is easily misread, so an area must be given in mm².
        text = value.strip() if isinstance(value, str) else ""
        number = text.removesuffix("mm2").removesuffix("mm²")
        if not number or number == text:
            raise InputError(f'an area is written with its unit, such as "0.05 mm2", not {value!r}')
        return 1e-6 * parse_quantity(number, "", self.name)

    def _parse_tolerance(self, value: Any) -> float:
        if isinstance(value, str):
            value = value.strip().removeprefix("±")
        is_percentage = isinstance(value, str) and value.endswith("%")
        if self.unit == "dB" and not is_percentage:
            return parse_quantity(value, "dB", self.name)
        try:
            if (fraction := parse_fraction(value, self.name)) < 1:
                return 20 * log10(1 + fraction) if self.unit == "dB" else fraction
        except InputError:
            pass
        raise InputError(
            f"the limit {self.name} is a tolerance about the target's value, between 0% and 100%: "
            f"write {self.name}=5%, not {value!r}"
        )


def index_metrics(*metrics: Metric) -> dict[str, Metric]:
    """Return `metrics` by name, in the order given."""
    return {metric.name: metric for metric in metrics}
