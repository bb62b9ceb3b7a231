"""The rated and the maximum input amplitude of a filter."""

from dataclasses import dataclass

import numpy as np

from analogbss.common.defaults import AMPLITUDE
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity, parse_quantity
from analogbss.errors import InputError, UnreachableError
from analogbss.filters.specification.target import FilterTarget
from analogbss.simulation.behavioural import BehaviouralTestbench

# Limit on the model's THD. The default limit at transistor level is 1%, and the difference allows
# for the model's error.
_DEFAULT_MAX_MODEL_THD = 0.0055
# Factor by which the model's THD may differ from that at transistor level.
THD_MODEL_ERROR = 1.3
# Compression moves the poles, so a high-Q resonance would jump long before its THD became large.
_MAX_GAIN_CHANGE = 0.06
# The headroom is that of a steady small-signal tone. Transients and compression overshoot it.
_RATED_HEADROOM_FRACTION = 0.94
# An amplifier's gain may rise before it compresses, so the search for the largest amplitude ascends
# from this fraction of the headroom, in steps of this ratio.
_FIRST_HEADROOM_FRACTION, _AMPLITUDE_STEP = 0.2, 1.4
# Amplitudes (V) in ascending order: two significant digits below 0.1 V, and then steps of 5 mV.
_CANDIDATE_AMPLITUDES = [
    *(float(f"{digits}e{exponent}") for exponent in range(-5, -2) for digits in range(10, 100)),
    *(step / 200 for step in range(20, 2000)),
]


@dataclass(frozen=True)
class InputRange:
    """The rated `amplitude` and the `max_amplitude` (V peak), and the pass band's worst `thd`.

    `thd` is a ratio, at the rated amplitude.
    """

    amplitude: float
    max_amplitude: float
    thd: float


class AmplitudeError(UnreachableError):
    """The requested amplitude is `excess` times the largest feasible one."""

    def __init__(self, message: str, excess: float) -> None:
        super().__init__(message)
        self.excess = excess


def get_rated_frequencies(target: FilterTarget, thd_frequency: float | None) -> Floats:
    """Return the tones (Hz) at which distortion is rated: `thd_frequency`, or the pass band."""
    if thd_frequency is None:
        return get_passband_frequencies(target)
    frequencies = np.array([thd_frequency])
    if np.abs(target.compute_response(frequencies))[0] < target.gain_threshold:
        raise InputError(
            f"thd_frequency={format_quantity(thd_frequency, 'Hz')} is in the stop band, where THD "
            "is not defined"
        )
    return frequencies


def get_passband_frequencies(target: FilterTarget) -> Floats:
    """Return test frequencies (Hz) at which the gain is within 6 dB of its peak in the band.

    They include those whose second or third harmonic falls on a resonance.
    """
    resonances = np.abs(target.zpk[1].imag) / (2 * np.pi)
    subharmonics = np.outer(resonances, [1 / 2, 1 / 3]).ravel().clip(*target.band)
    frequencies = np.unique([*target.fit_frequencies[::2], *subharmonics])
    gains = np.abs(target.compute_response(frequencies))
    return np.asarray(frequencies[gains >= gains.max() / 2])


def compute_input_range(
    testbench: BehaviouralTestbench,
    target: FilterTarget,
    requested_amplitude: float | None,
    thd_limit: float | None,
    rates_maximum: bool = False,
    thd_frequency: float | None = None,
) -> InputRange:
    """Find the maximum input amplitude on the behavioural model, and choose the rated one.

    The rated amplitude is `requested_amplitude` (V), which must be feasible. If that is None, it is
    the maximum if `rates_maximum` is set, and else the default amplitude limited to the maximum.
    `thd_limit` is the user's limit, which replaces the default one and is checked in ngspice
    afterwards. With `thd_frequency` (Hz), only that tone is rated.
    """
    frequencies = get_rated_frequencies(target, thd_frequency)
    harmonics = testbench.analyse_harmonics(frequencies)
    # Tones outside the pass band must not overdrive an inner node either.
    headroom = testbench.compute_headroom(frequencies if thd_frequency else target.fit_frequencies)
    if rates_maximum and not requested_amplitude:
        headroom *= _RATED_HEADROOM_FRACTION
    # The model's error counts against the rating, but in favour of an explicit request.
    max_rated_thd = max_requested_thd = _DEFAULT_MAX_MODEL_THD
    if thd_limit is not None:
        max_rated_thd = thd_limit / THD_MODEL_ERROR
        max_requested_thd = thd_limit * THD_MODEL_ERROR

    def describe_violation(amplitude: float, max_thd: float) -> str | None:
        if amplitude > headroom:
            return "a node leaves its valid voltage range"
        thd, gain_change = (
            float(values.max()) for values in harmonics.compute_distortion(amplitude)
        )
        if thd > max_thd:
            if thd_limit:
                return f"the THD is {100 * thd:.3g}%, and the limit is {100 * thd_limit:.3g}%"
            return f"the THD is {thd:.2%}, and without --limit thd= the limit is {max_thd:.2%}"
        if gain_change > _MAX_GAIN_CHANGE:
            return f"the gain changes by {gain_change:.0%}, and the limit is {_MAX_GAIN_CHANGE:.0%}"
        return None

    low, high = 0, int(np.searchsorted(_CANDIDATE_AMPLITUDES, headroom))
    trial_amplitude = _FIRST_HEADROOM_FRACTION * headroom
    while high - low > 1:
        midpoint = int(np.searchsorted(_CANDIDATE_AMPLITUDES, trial_amplitude))
        trial_amplitude *= _AMPLITUDE_STEP
        if not low < midpoint < high:
            midpoint = (low + high) // 2
        if describe_violation(_CANDIDATE_AMPLITUDES[midpoint], max_rated_thd):
            high = midpoint
        else:
            low = midpoint
    max_amplitude = _CANDIDATE_AMPLITUDES[low]

    if requested_amplitude and (
        cause := describe_violation(requested_amplitude, max_requested_thd)
    ):
        raise AmplitudeError(
            f"amplitude={format_quantity(requested_amplitude, 'V')} is infeasible: it exceeds the "
            f"amplifiers' linear range, so that {cause}. It is feasible with --amplitude "
            + format_quantity(max_amplitude, "V").replace(" ", ""),
            requested_amplitude / max_amplitude,
        )
    default_amplitude = np.inf if rates_maximum else parse_quantity(AMPLITUDE, "V", "amplitude")
    amplitude = requested_amplitude or min(max_amplitude, default_amplitude)
    thd = float(harmonics.compute_distortion(amplitude)[0].max())
    return InputRange(amplitude, max(max_amplitude, amplitude), thd)
