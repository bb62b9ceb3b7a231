"""A separation network as a request to the sizing flow."""

from dataclasses import dataclass, replace
from math import inf

from analogbss.common.defaults import AMPLITUDE, OBJECTIVES, TARGET
from analogbss.common.numerics import to_decibels
from analogbss.common.units import parse_quantity
from analogbss.design.base import Design
from analogbss.network import Network
from analogbss.pdk.process import Process
from analogbss.separator.comparison import (
    SeparatorComparison,
    compare_separator,
    measure_large_signal_fields,
)
from analogbss.separator.design import SDR, SIR, SeparatorDesign
from analogbss.separator.goals import EFFICIENCY_LIMITS, NOISE_LIMITS, SIZED_LIMITS
from analogbss.separator.sizing import size_separator
from analogbss.separator.verification import SeparatorVerificationPlan
from analogbss.sizing.request import SizedDesign, SizingRequest

WEIGHT_STYLES = ("voltage", "bias")


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkRequest[DesignT: Design](SizingRequest[DesignT]):
    """The inputs that separators with fixed and with adaptive weights share.

    Attributes
    ----------
    network : Network
        The user's network, before `time_scale` is applied.
    time_scale : float
        Factor on every frequency of `network`.
    amplitude : float or None
        Rated peak input in V. None selects the default, or lets sizing choose it.
    load : float
        Capacitance on each output in F.
    band : (float, float) or None
        Signal band in Hz after scaling. None selects a band around the poles.
    target : float or None
        Required separation in dB. None selects the kind's default.
    """

    network: Network
    time_scale: float
    amplitude: float | None
    load: float
    band: tuple[float, float] | None
    target: float | None

    @property
    def rated_amplitude(self) -> float:
        """`amplitude`, or else the default one, in V."""
        return self.amplitude or parse_quantity(AMPLITUDE, "V", "amplitude")

    def resolve_target(self, default_target: float) -> float:
        """Return `target`, or else `default_target` lowered to the user's SIR and SDR limits."""
        limits = self.requirements.limits
        return self.target or min(
            default_target, limits.get(SIR.name, inf), limits.get(SDR.name, inf)
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparatorRequest(NetworkRequest[SeparatorDesign]):
    """A request for a separator with fixed weights.

    Attributes
    ----------
    objective : str or None
        One of `OBJECTIVES`, if the user chose one.
    weight_style : str or None
        One of `WEIGHT_STYLES`. None selects "bias" if another option asks for efficiency.
    """

    objective: str | None = None
    weight_style: str | None = None

    @property
    def has_bias_weights(self) -> bool:
        if self.weight_style:
            return self.weight_style == "bias"
        limits = self.requirements.limits
        return bool(self.objective or self.supply or limits.keys() & EFFICIENCY_LIMITS)

    @property
    def is_optimized(self) -> bool:
        """Whether any option states what the circuit must achieve, or asks for efficiency."""
        limits = self.requirements.limits
        if self.objective or self.has_bias_weights or limits.keys() & EFFICIENCY_LIMITS:
            return True
        # Zero weights are placeholders for those of a co-simulation, and give no basis for sizing.
        has_weights = any(path.d or any(path.c) for path in self.network.paths)
        has_goals = self.supply or self.target or self.band or limits.keys() & SIZED_LIMITS
        return has_weights and bool(has_goals)

    @property
    def is_amplitude_free(self) -> bool:
        has_noise_limit = bool(self.requirements.limits.keys() & NOISE_LIMITS)
        return self.amplitude is None and (has_noise_limit or self.objective == "dynamic-range")

    def size_circuit(self, process: Process) -> SizedDesign[SeparatorDesign]:
        design = size_separator(
            self.network,
            process,
            None if self.is_amplitude_free else self.rated_amplitude,
            self.load,
            self.resolve_target(TARGET),
            self.band,
            self.time_scale,
            self.name,
            requirements=self.requirements,
            objective=(self.objective or OBJECTIVES[0]) if self.is_optimized else None,
            has_bias_weights=self.has_bias_weights,
        )
        return SizedDesign(design)

    def measure_design(self, sized: SizedDesign[SeparatorDesign]) -> SeparatorComparison:
        design = sized.design
        comparison = compare_separator(design, levels=("behavioural", "transistor"))
        fields = measure_large_signal_fields(design, comparison.sdr, comparison.outputs)
        plan = SeparatorVerificationPlan(design)
        gains = plan.compute_channel_gains(comparison.responses["transistor"])
        signal_to_noise = (design.amplitude * gains / fields["noise_rms"]) ** 2 / 2
        measured = replace(
            design.measured,
            **fields,
            dynamic_range=to_decibels(signal_to_noise).tolist(),
            failed_corners=self.check_corners(design),
        )
        return replace(comparison, design=replace(design, measured=measured))
