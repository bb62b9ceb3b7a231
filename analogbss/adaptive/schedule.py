"""The learning rates and the clock schedule of an adaptive separator.

`rate_decay` is the ratio of the first to the last learning rate. It is 1 for a constant rate.
"""

from collections.abc import Mapping
from dataclasses import replace

from analogbss.adaptive.config import AdaptationConfig
from analogbss.circuit.schedule import RESET, RUN, ClockPhase, ClockSchedule

# A high initial rate learns the modes that the sources barely excite. A low final rate then reduces
# the weight noise.
_TARGET_RATE_DECAY = 14.0
MIN_RATE_DECAY = 4.0
_RATE_STEP_COUNT = 6
# The settling time is divided into time slots. A sequential update alternates in every slot.
_SLOT_COUNT = 50
# Number of slots at the first rate, and at each intermediate one.
_FIRST_STEP_SLOT_COUNT, _LATER_STEP_SLOT_COUNT = 10, 6
# The settling time in time constants: of a decaying schedule's last rate, and of a constant rate.
_FINAL_TIME_CONSTANT_COUNT, _CONSTANT_TIME_CONSTANT_COUNT = 5.0, 14.0


def get_target_rate_decay(config: AdaptationConfig) -> float:
    """Return the `rate_decay` to use if the learning cells' bias range allows it."""
    return _TARGET_RATE_DECAY if config.schedule == "decaying" else 1.0


def compute_learning_rates(config: AdaptationConfig, rate_decay: float) -> list[float]:
    """Return the nominal rate (1/s) of each step, which applies while a weight is learning."""
    if rate_decay > 1:
        final_rate = (
            _FINAL_TIME_CONSTANT_COUNT * (get_target_rate_decay(config) / rate_decay) ** 0.5
        )
    else:
        final_rate = _CONSTANT_TIME_CONSTANT_COUNT
    final_rate *= (2 if config.is_sequential else 1) / config.settling_time
    return [final_rate * factor for factor in _compute_rate_factors(rate_decay)]


def build_clock_schedule(
    config: AdaptationConfig, rate_decay: float, final_biases: Mapping[str, float], delay: float
) -> ClockSchedule:
    """Build the schedule of clocks and bias steps.

    `final_biases` maps each clock to the last bias (A) of the learning cells that it gates, and
    `delay` (s) is the longest delay of those cells. A bias step makes a cell emit a pulse of
    charge, so learning pauses until the pulse has ended.
    """
    slot_time, reset_time = config.settling_time / _SLOT_COUNT, config.settling_time / 1000
    pause_time = min(max(8 * delay, reset_time), slot_time / 2)
    # The sets of clocks that are active in alternate slots.
    if config.is_sequential:
        clock_groups: list[tuple[str, ...]] = [(RUN, clock) for clock in final_biases]
    else:
        clock_groups = [(RUN, *final_biases)]
    is_alternating = len(clock_groups) > 1

    phases, factors = [], _compute_rate_factors(rate_decay)
    for step, factor in enumerate(factors):
        biases = {
            f"b_{clock}": float(f"{factor * bias:.5g}") for clock, bias in final_biases.items()
        }
        if step == 0:
            phases.append(ClockPhase(reset_time, (RESET,), biases))
        else:
            phases.append(ClockPhase(pause_time, (RUN,), biases))
        if step == len(factors) - 1:
            # The last step continues indefinitely, so one period of it is enough.
            slot_count = len(clock_groups)
        else:
            slot_count = _LATER_STEP_SLOT_COUNT if step else _FIRST_STEP_SLOT_COUNT
        if is_alternating:
            phases += [
                ClockPhase(slot_time, clock_groups[slot % 2], biases) for slot in range(slot_count)
            ]
        else:
            duration = slot_count * slot_time - phases[-1].duration
            phases.append(ClockPhase(duration, clock_groups[0], biases))
    schedule = ClockSchedule(tuple(phases), len(clock_groups) if is_alternating else 0)
    if config.hold_time is None:
        return schedule
    return _hold_weights(schedule, config.hold_time, min_duration=reset_time / 2)


def _hold_weights(schedule: ClockSchedule, hold_time: float, min_duration: float) -> ClockSchedule:
    """Cut `schedule` at `hold_time` (s), and append a phase in which only the servos run.

    A phase that the cut leaves no longer than `min_duration` (s) is dropped.
    """
    phases, start_time = [], 0.0
    for end_time, phase in schedule.iterate_phases(hold_time):
        if end_time - start_time > min_duration:
            phases.append(replace(phase, duration=end_time - start_time))
        start_time = end_time
    return ClockSchedule((*phases, replace(phases[-1], active_clocks=(RUN,))))


def _compute_rate_factors(rate_decay: float) -> list[float]:
    """Return the rate of each step relative to the last, in a geometric sequence."""
    if rate_decay <= 1:
        return [1.0]
    last_step = _RATE_STEP_COUNT - 1
    return [rate_decay ** ((last_step - step) / last_step) for step in range(_RATE_STEP_COUNT)]
