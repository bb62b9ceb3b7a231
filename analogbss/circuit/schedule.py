"""Storage nodes, and the schedule of clocks and switched biases of a circuit that learns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, cycle

from analogbss.errors import InputError

# Clock names.
RESET, RUN = "reset", "run"
# Transition time (s) of a clock or a switched bias. A phase is many times longer.
EDGE_TIME = 1e-6
MAX_PHASES = 10_000


@dataclass(frozen=True)
class StorageNode:
    """A node that stores a learned voltage on a capacitor.

    Attributes
    ----------
    initial_voltage : float
        Voltage (V, relative to the reference) that a switch forces while `RESET` is active.
    clock : str
        The clock that connects the driving cells to the node.
    leakage_current : float
        Current (A) into the node while it holds its voltage.
    """

    initial_voltage: float
    clock: str = RUN
    leakage_current: float = 0.0


@dataclass(frozen=True)
class ClockPhase:
    """An interval of `duration` seconds. `biases` (A) override the circuit's nominal ones."""

    duration: float = 1.0
    active_clocks: tuple[str, ...] = ()
    biases: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not all(0 < value < math.inf for value in (self.duration, *self.biases.values())):
            raise InputError(
                "a phase's duration and biases must be above zero and finite, "
                f"not duration={self.duration:g} and biases={self.biases}"
            )


@dataclass(frozen=True)
class ClockSchedule:
    """Consecutive phases from time zero.

    The last `loop_length` phases repeat indefinitely. If it is 0, the last phase never ends.
    """

    phases: tuple[ClockPhase, ...] = (ClockPhase(),)
    loop_length: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.loop_length < len(self.phases):
            raise InputError(
                "a schedule needs a phase before its loop: "
                f"loop_length={self.loop_length} must be from 0 to {len(self.phases) - 1}"
            )

    @property
    def switched_bias_lines(self) -> list[str]:
        """The bias lines that some phase overrides."""
        return list(dict.fromkeys(line for phase in self.phases for line in phase.biases))

    def iterate_phases(self, stop_time: float) -> Iterator[tuple[float, ClockPhase]]:
        """Yield `(end_time, phase)` in order. The last `end_time` is `stop_time` (s)."""
        loop = self.phases[-self.loop_length :] if self.loop_length else ()
        end_time = 0.0
        for phase_count, phase in enumerate(chain(self.phases, cycle(loop)), 1):
            end_time += phase.duration
            if end_time >= stop_time or (phase_count == len(self.phases) and not loop):
                yield stop_time, phase
                return
            yield end_time, phase

    def slice_interval(self, start_time: float, duration: float) -> ClockSchedule:
        """Return the `duration` seconds from `start_time` as a schedule that starts at zero."""
        phases: list[ClockPhase] = []
        for end_time, phase in self.iterate_phases(start_time + duration):
            if end_time > start_time + 4 * EDGE_TIME or end_time == start_time + duration:
                phases.append(replace(phase, duration=min(phase.duration, end_time - start_time)))
            if len(phases) > MAX_PHASES:
                raise InputError(
                    f"a run of {duration:g} s spans more than the limit of {MAX_PHASES} phases"
                )
        return ClockSchedule(tuple(phases))

    def build_waveform(self, values: Sequence[float]) -> PwlWaveform:
        """Return the waveform that holds `values[k]` during phase k, with edges of `EDGE_TIME`."""
        end_times = list(accumulate(phase.duration for phase in self.phases))
        loop_start = len(values) - self.loop_length
        is_periodic = len(set(values[loop_start:])) > 1
        next_values = [*values[1:], values[loop_start]] if is_periodic else values[1:]
        breakpoints = [(0.0, values[0])]
        for index, next_value in enumerate(next_values):
            if next_value != values[index] or (is_periodic and index >= loop_start - 1):
                end_time = end_times[index]
                breakpoints += [(end_time - EDGE_TIME, values[index]), (end_time, next_value)]
        return PwlWaveform(breakpoints, end_times[loop_start - 1] if is_periodic else None)


@dataclass(frozen=True)
class PwlWaveform:
    """A piecewise-linear waveform through `(time, value)` breakpoints.

    After the last breakpoint it repeats from `repeat_time`, unless that is None.
    """

    breakpoints: list[tuple[float, float]]
    repeat_time: float | None


@dataclass(frozen=True)
class CircuitState:
    """The `voltages` of a circuit's state nodes, at `time` seconds into its schedule."""

    time: float
    voltages: dict[str, float]
