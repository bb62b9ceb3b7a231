"""The learning options of an adaptive separator."""

from dataclasses import dataclass
from typing import Any, Self

from analogbss.common.units import parse_choice, parse_quantity
from analogbss.errors import InputError

# The keywords of `analogbss.map` that `AdaptationConfig.from_options` parses.
ADAPTATION_OPTIONS = ("sources", "law", "settling", "schedule", "update", "hold")


@dataclass(frozen=True)
class _SourceType:
    """The `rules` that separate a type of source, with the default first, and other defaults.

    `settling_cycle_count` counts cycles of the band's lowest frequency.
    """

    rules: tuple[str, ...]
    settling_cycle_count: int
    target_db: float


_SOURCE_TYPES = {
    "sub-gaussian": _SourceType(("cubic", "sinh"), 300, 30.0),
    "speech": _SourceType(("saturating",), 1500, 20.0),
}
_SOURCE_TYPES_BY_RULE = {
    rule: name for name, source_type in _SOURCE_TYPES.items() for rule in source_type.rules
}
_SETTLING_CYCLE_RANGE = (30, 30_000)
# In seconds. The reset lasts a thousandth of the settling time, and must outlast a clock edge.
_MIN_SETTLING_TIME = 0.01


@dataclass(frozen=True)
class AdaptationConfig:
    """How an adaptive separator learns.

    Attributes
    ----------
    source_type : {"sub-gaussian", "speech"}
        The statistics of the sources.
    rule : {"cubic", "sinh", "saturating"}
        The learning rule.
    settling_time : float
        The time in which the weights should converge, in s.
    schedule : {"decaying", "constant"}
        How the learning rate changes over time.
    update : {"simultaneous", "sequential"}
        Whether the direct and the state weights learn at the same time, or alternately.
    hold_time : float or None
        The time from which the weights are frozen, in s. With None they keep learning.
    """

    source_type: str
    rule: str
    settling_time: float
    schedule: str
    update: str
    hold_time: float | None

    @classmethod
    def from_options(
        cls,
        min_frequency: float,
        sources: str | None = None,
        law: str | None = None,
        settling: Any = None,
        schedule: str | None = None,
        update: str | None = None,
        hold: Any = None,
    ) -> Self:
        """Parse the `ADAPTATION_OPTIONS`, for a band that starts at `min_frequency` (Hz)."""
        rule = law and parse_choice(law, _SOURCE_TYPES_BY_RULE, "law")
        source_name = parse_choice(
            sources or _SOURCE_TYPES_BY_RULE[rule or "cubic"], _SOURCE_TYPES, "kind of source"
        )
        source_type = _SOURCE_TYPES[source_name]
        if rule and rule not in source_type.rules:
            raise InputError(
                f"law={rule} cannot separate {source_name} sources; use "
                + " or ".join(source_type.rules)
            )
        settling_time = _parse_settling_time(settling, source_type, min_frequency)
        hold_time = None if hold is None else _parse_hold_time(hold, settling_time)
        return cls(
            source_type=source_name,
            rule=rule or source_type.rules[0],
            settling_time=settling_time,
            schedule=parse_choice(schedule or "decaying", ("decaying", "constant"), "schedule"),
            update=parse_choice(update or "simultaneous", ("simultaneous", "sequential"), "update"),
            hold_time=hold_time,
        )

    @property
    def is_speech(self) -> bool:
        return self.source_type == "speech"

    @property
    def is_sequential(self) -> bool:
        return self.update == "sequential"

    @property
    def default_target(self) -> float:
        """The default minimum SDR for the source type, in dB."""
        return _SOURCE_TYPES[self.source_type].target_db


def _parse_settling_time(value: Any, source_type: _SourceType, min_frequency: float) -> float:
    default, minimum, maximum = (
        max(cycle_count / min_frequency, _MIN_SETTLING_TIME)
        for cycle_count in (source_type.settling_cycle_count, *_SETTLING_CYCLE_RANGE)
    )
    settling_time = default if value is None else parse_quantity(value, "s", "settling")
    if not minimum <= settling_time <= maximum:
        raise InputError(
            f"for a band from {min_frequency:g} Hz, settling must be from {minimum:.3g} to "
            f"{maximum:.3g} s, not {settling_time:g} s"
        )
    return settling_time


def _parse_hold_time(value: Any, settling_time: float) -> float:
    hold_time = parse_quantity(value, "s", "hold")
    minimum, maximum = settling_time / 10, 20 * settling_time
    if not minimum <= hold_time <= maximum:
        raise InputError(f"hold must be from {minimum:.3g} to {maximum:.3g} s, not {hold_time:g} s")
    return hold_time
