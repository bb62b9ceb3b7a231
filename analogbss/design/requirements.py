"""The limits, trimming and yield that a designer requires of a design."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from analogbss.common.metric import Metric
from analogbss.common.toml_reader import validate_keys
from analogbss.common.units import parse_band, parse_count, parse_fraction
from analogbss.errors import InputError

DEFAULT_TARGET_YIELD = 0.95
MIN_TRIM_BITS, MAX_TRIM_BITS = 2, 16


@dataclass(frozen=True)
class Requirements:
    """What the fabricated circuit must achieve.

    Attributes
    ----------
    limits : dict of str to float
        Limit of each metric, by the metric's name, in SI units or dB.
    trim_bits : int or None
        Resolution of the DACs that trim each Monte Carlo sample. None disables trimming.
    target_yield : float or None
        Fraction of Monte Carlo samples that must meet every limit.
    noise_band : (float, float) or None
        Band in Hz over which noise is integrated. None selects the design's default.
    """

    limits: dict[str, float] = field(default_factory=dict)
    trim_bits: int | None = None
    target_yield: float | None = None
    noise_band: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        parse_band(self.noise_band, "noise_band")
        if self.trim_bits is not None and not MIN_TRIM_BITS <= self.trim_bits <= MAX_TRIM_BITS:
            raise InputError(
                f"trimming takes {MIN_TRIM_BITS} to {MAX_TRIM_BITS} bits, not {self.trim_bits}"
            )
        if self.target_yield is not None and not 0.01 <= self.target_yield <= 1:
            raise InputError(f"a yield is from 1% to 100%, not {self.target_yield:.3%}")

    def with_options(
        self,
        metrics: Mapping[str, Metric],
        *,
        limits: Mapping[str, Any] | None = None,
        trim_bits: Any = None,
        target_yield: Any = None,
        noise_band: Any = None,
    ) -> Requirements:
        """Return a copy in which each option that is not None overrides the present value.

        Options are numbers or text with units. The keys of `limits` must name `metrics` that have
        a bound. `trim_bits=0` disables trimming.
        """
        bounded_names = [name for name, metric in metrics.items() if metric.bound]
        raw_limits = validate_keys(
            {} if limits is None else limits, (), dict.fromkeys(bounded_names), "the limits"
        )
        parsed_limits = {
            name: metrics[name].parse_limit(value)
            for name, value in raw_limits.items()
            if value is not None
        }
        return Requirements(
            limits=self.limits | parsed_limits,
            trim_bits=(
                self.trim_bits
                if trim_bits is None
                else parse_count(trim_bits, "trim", 0, MAX_TRIM_BITS) or None
            ),
            target_yield=(
                self.target_yield
                if target_yield is None
                else parse_fraction(target_yield, "the yield")
            ),
            noise_band=parse_band(noise_band, "noise_band") or self.noise_band,
        )
