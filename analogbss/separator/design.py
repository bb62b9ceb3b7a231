"""A sized separator, and the checks of its measurements against its target."""

from dataclasses import dataclass
from functools import cached_property

from analogbss.common.metric import Metric, index_metrics
from analogbss.common.violations import Suggestion, Violation
from analogbss.design.base import Design
from analogbss.design.comparison import find_model_violations
from analogbss.design.metrics import SHARED_METRICS
from analogbss.design.operating_point import find_corner_violations
from analogbss.errors import InputError
from analogbss.network import Network
from analogbss.separator.weights import WeightMapping

SIR = Metric("sir", "SIR", "dB", "minimum")
SDR = Metric("sdr", "SDR", "dB", "minimum")
SDR_WITH_NOISE = Metric("sdr_with_noise", "SDR with noise", "dB", "minimum")
RINGING = Metric("rings", "Ringing after a step", "", None)

_SHORTFALL_TEMPLATE = "{title} is {value:.1f} dB, {gap:.1f} dB short of {limit:g} dB"
# The prefix of the instance names in each group.
_GROUP_PREFIXES = {
    "converters": "convert",
    "buffers": "buffer",
    "filters": "h",
    "weights": "weigh",
    "learning": "learn_",
}


@dataclass(frozen=True)
class SeparatorMeasurements:
    """Transistor-level results of sizing. Each list has one entry for each output.

    The field names are public, and equal the keys of "measured" in design.json.

    Attributes
    ----------
    sir : list of float
        Small-signal SIR in dB, for sources with equal power in each octave of the design's band.
    offset : list of float
        Output offset at the operating point, in V.
    power : float
        Power at the operating point, in W.
    rings : bool
        Whether the summing nodes keep ringing after a step.
    corrections : int
        Number of times that the weights were corrected against ngspice.
    sdr, model_error : list of float or None
        SDR in dB, and the behavioural model's relative error, on swept tones at the rated
        amplitude.
    noise_rms : list of float or None
        Output noise in V.
    sdr_with_noise : list of float or None
        SDR in dB, with `noise_rms` added to the distortion.
    dynamic_range : list of float or None
        The RMS of a tone at the rated amplitude over the input-referred noise, in dB.
    failed_corners : list of str or None
        The corners at which the circuit loses its operating point. None if none was simulated.
    """

    sir: list[float]
    offset: list[float]
    power: float
    rings: bool
    corrections: int
    sdr: list[float] | None = None
    model_error: list[float] | None = None
    noise_rms: list[float] | None = None
    sdr_with_noise: list[float] | None = None
    failed_corners: list[str] | None = None
    dynamic_range: list[float] | None = None


@dataclass(frozen=True)
class NetworkDesign(Design):
    """A circuit that realises a separation network, with fixed or adaptive weights.

    Attributes
    ----------
    target : float
        Required separation, in dB.
    time_scale : float
        Factor that was applied to every frequency of the user's network.
    network : Network
        The network that was built, with `time_scale` applied.
    """

    target: float
    time_scale: float
    network: Network

    @property
    def pole_frequency_range(self) -> tuple[float, float] | None:
        return self.network.pole_frequency_range

    @cached_property
    def weights(self) -> WeightMapping:
        """The relation of the weights to their voltages. Raises `InputError` for bias weights."""
        if not any(self.circuit.get_cell(cell).has_weight for cell in self.circuit.instances):
            raise InputError(
                "bias currents set this design's weights, so they have no control voltages; "
                "map it with --weights voltage"
            )
        return WeightMapping.from_circuit(self.network, self.circuit, self.library)

    @property
    def instance_groups(self) -> dict[str, list[str]]:
        names = [instance.name for instance in self.circuit.instances]
        return {
            group: members
            for group, prefix in _GROUP_PREFIXES.items()
            if (members := [name for name in names if name.startswith(prefix)])
        }


@dataclass(frozen=True)
class SeparatorDesign(NetworkDesign):
    """A separator with fixed weights."""

    kind = "separator"
    metrics = index_metrics(SIR, SDR, SDR_WITH_NOISE) | SHARED_METRICS

    measured: SeparatorMeasurements

    @property
    def title(self) -> str:
        return f"{len(self.circuit.inputs)}-channel separator"

    def get_sizing_metrics(self) -> dict[str, float]:
        measured = self.measured
        ratios = {
            "sir": measured.sir,
            "sdr": measured.sdr,
            "sdr_with_noise": measured.sdr_with_noise,
            "dynamic_range": measured.dynamic_range,
        }
        return {name: min(values) for name, values in ratios.items() if values} | {
            "offset": max(measured.offset, key=abs),
            "power": measured.power,
        }

    @property
    def violations(self) -> list[Violation]:
        violations = self._find_separation_violations()
        if self.measured.rings:
            template = "the summing nodes keep ringing after a step"
            violations.append(
                Violation(RINGING, template=template, cause="The direct weights are too large")
            )
        return [
            *violations,
            *self.limit_violations,
            *self.yield_violations,
            *find_corner_violations("separator", self.measured.failed_corners),
            *find_model_violations({"behavioural": self.measured.model_error or []}),
        ]

    def _find_separation_violations(self) -> list[Violation]:
        sir, sdr = min(self.measured.sir), min(self.measured.sdr or [self.target])
        violations = []
        if has_low_sir := sir < self.target:
            violations.append(
                Violation(
                    SIR,
                    sir,
                    self.target,
                    template=_SHORTFALL_TEMPLATE,
                    cause="The amplifiers' delay limits it",
                    suggestions=(
                        Suggestion("a {option} that ends lower", "band"),
                        Suggestion("a smaller {option}", "time_scale"),
                    ),
                )
            )
        if sdr < self.target:
            # A low SIR also lowers the SDR, so distortion is the cause only if the SIR is met.
            violations.append(
                Violation(
                    SDR,
                    sdr,
                    self.target,
                    template=_SHORTFALL_TEMPLATE,
                    cause="" if has_low_sir else "Distortion limits it",
                    suggestions=(
                        () if has_low_sir else (Suggestion("a smaller {option}", "amplitude"),)
                    ),
                )
            )
        return violations
