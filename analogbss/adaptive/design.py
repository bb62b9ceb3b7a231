"""A sized separator whose weights adapt on chip."""

from dataclasses import dataclass
from math import inf
from statistics import median

from analogbss.adaptive.config import AdaptationConfig
from analogbss.common.metric import index_metrics
from analogbss.common.violations import Suggestion, Violation
from analogbss.design.metrics import SHARED_METRICS
from analogbss.design.operating_point import find_corner_violations
from analogbss.separator.design import SDR, NetworkDesign

_STEPS_PER_PERIOD = 32


@dataclass(frozen=True)
class AdaptiveMeasurements:
    """Results of sizing, in test scenarios: seeded mixing systems with the design's poles.

    `trials` comes from the behavioural model, and all other values from ngspice.

    The field names are public, and equal the keys of "measured" in design.json.

    Attributes
    ----------
    trials : list of float
        Final SDR of the worst output in each scenario, in dB.
    offset : list of float
        Offset of each output at the initial weights, in V.
    power : float
        Power at the initial learning rate, in W.
    droop : list of float
        Change per second of each weight while it is held.
    sdr, model_error : list of float or None
        Each output's SDR in dB, and the behavioural model's relative error, at the end of the
        first scenario.
    noise_rms : list of float or None
        Noise of each output at the initial weights, in V.
    sdr_with_noise : list of float or None
        SDR in dB, with `noise_rms` added to the distortion.
    failed_corners : list of str or None
        The corners at which the circuit loses its operating point. None if none was simulated.
    """

    trials: list[float]
    offset: list[float]
    power: float
    droop: list[float]
    sdr: list[float] | None = None
    model_error: list[float] | None = None
    noise_rms: list[float] | None = None
    sdr_with_noise: list[float] | None = None
    failed_corners: list[str] | None = None


@dataclass(frozen=True)
class AdaptiveDesign(NetworkDesign):
    """An adaptive separator. `network` holds its initial weights.

    Attributes
    ----------
    config : AdaptationConfig
        Learning rule and its timing.
    rates : list of float
        Decay rate of a weight's error in each phase of the schedule, in 1/s.
    measured : AdaptiveMeasurements
        Results of sizing.
    """

    kind = "adaptive"
    metrics = index_metrics(SDR) | SHARED_METRICS

    config: AdaptationConfig
    rates: list[float]
    measured: AdaptiveMeasurements

    @property
    def title(self) -> str:
        return f"{len(self.circuit.inputs)}-channel adaptive separator"

    @property
    def stimulus_band(self) -> tuple[float, float]:
        return self.band

    @property
    def max_time_step(self) -> float:
        return 1 / (_STEPS_PER_PERIOD * self.band[1])

    def get_sizing_metrics(self) -> dict[str, float]:
        measured = self.measured
        sdr = min(median(measured.trials), *measured.sdr or [inf])
        return {"sdr": sdr, "offset": max(measured.offset, key=abs), "power": measured.power}

    @property
    def violations(self) -> list[Violation]:
        is_sinh = self.config.rule == "sinh"
        suggestions: tuple[Suggestion, ...] = (Suggestion(option="law", value="cubic"),)
        if not is_sinh:
            suggestions = (
                Suggestion("a longer {option}", "settling"),
                Suggestion("a {option} that matches the sources", "band"),
            )
        sdr_by_context = {
            "in the median test scenario": median(self.measured.trials),
            "at transistor level": min(self.measured.sdr or [self.target]),
        }
        corner_violations = find_corner_violations("separator", self.measured.failed_corners)
        return (
            self.limit_violations
            + corner_violations
            + [
                Violation(
                    SDR,
                    sdr,
                    self.target,
                    template="SDR {context} settles at {value:.1f} dB, short of {limit:g} dB",
                    cause="The sinh rule suits only steady tones" if is_sinh else "",
                    suggestions=suggestions,
                    details={"context": context},
                )
                for context, sdr in sdr_by_context.items()
                if sdr < self.target
            ]
        )
