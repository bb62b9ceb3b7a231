"""Compares the simulation levels of a separator with fixed weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from analogbss.common.numerics import Complexes, Floats, add_noise_to_sdr
from analogbss.common.violations import Violation
from analogbss.common.workers import get_worker_count
from analogbss.design.comparison import (
    DesignComparison,
    compute_model_errors,
    find_model_violations,
    simulate_levels,
)
from analogbss.network import Network
from analogbss.separator.design import SDR, NetworkDesign, SeparatorDesign
from analogbss.separator.error_attribution import ErrorContribution, attribute_errors
from analogbss.separator.stimulus import generate_swept_mixtures
from analogbss.signals import Signal
from analogbss.signals.metrics import compute_sdr, compute_sir
from analogbss.simulation.levels import LEVELS, Level
from analogbss.simulation.ngspice.noise_analysis import measure_noise


@dataclass(frozen=True, eq=False)
class SeparatorComparison(DesignComparison[SeparatorDesign]):
    """The transient and the frequency response of a separator at each level.

    Attributes
    ----------
    mixing_system : Network
        Coupling between the sources and the inputs.
    sources : Signal or None
        The true sources. None if the user supplied `inputs`.
    inputs : Signal
        The mixtures.
    outputs : dict of level to Signal
        Transient response to `inputs`.
    frequencies : ndarray
        Frequencies of `responses`, in Hz.
    responses : dict of level to ndarray
        Complex gain, with shape (frequency, output, input).
    error_contributions : sequence of ErrorContribution
        Error that each instance group adds at transistor level, if it was requested.
    """

    mixing_system: Network
    sources: Signal | None
    inputs: Signal
    outputs: dict[Level, Signal]
    frequencies: Floats
    responses: dict[Level, Complexes]
    error_contributions: Sequence[ErrorContribution] = ()

    @cached_property
    def model_error(self) -> dict[str, list[float]]:
        return compute_model_errors(self.outputs)

    @cached_property
    def sdr(self) -> dict[str, list[float]]:
        """SDR in dB of the mixtures ("before") and of each level. Empty without `sources`."""
        if self.sources is None:
            return {}
        signals = [("before", self.inputs), *self.outputs.items()]
        return {name: compute_sdr(signal, self.sources).tolist() for name, signal in signals}

    @cached_property
    def source_gains(self) -> dict[str, Complexes]:
        """Gain with shape (frequency, output, source), "before" separation and at each level."""
        mixing_matrix = self.mixing_system.compute_mixing_matrix(self.frequencies)
        return {"before": mixing_matrix} | {
            str(level): gains @ mixing_matrix for level, gains in self.responses.items()
        }

    @cached_property
    def sir(self) -> dict[str, list[float]]:
        """Small-signal SIR in dB, for sources with equal power in each octave of the band."""
        return {name: compute_sir(gains).tolist() for name, gains in self.source_gains.items()}

    @property
    def violations(self) -> list[Violation]:
        violations = self.design.violations
        violations += [
            violation
            for violation in find_model_violations(self.model_error)
            if violation not in violations
        ]
        return violations + find_sdr_violations(self.design, self.sdr)

    def with_error_contributions(self) -> SeparatorComparison:
        design = self.design
        contributions = attribute_errors(design, design.testbenches, self.inputs, self.sources)
        return replace(self, error_contributions=contributions)

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.design.kind,
            "process": self.design.process,
            "samples": len(self.inputs),
            "duration": self.inputs.duration,
            "input_peak": self.inputs.peak,
            "model_error": self.model_error,
            "sdr": self.sdr,
            "sir": self.sir,
            "blame": serialize_contributions(self.error_contributions),
            "misses": self.misses,
        }


def compare_separator(
    design: SeparatorDesign,
    inputs: Signal | None = None,
    mixing_system: Network | None = None,
    levels: Sequence[Level] = LEVELS,
) -> SeparatorComparison:
    """Run `levels` on `inputs`, or else on swept tones mixed by `mixing_system`.

    The default mixing system is the one that the design's network inverts exactly.
    """
    mixing_system, sources = mixing_system or design.network, None
    if inputs is None:
        sources, inputs = generate_swept_mixtures(design, mixing_system)
    sweep = design.ac_sweep

    def compute_responses() -> dict[Level, Complexes]:
        testbenches = design.testbenches
        return {level: testbenches.get_testbench(level).compute_response(sweep) for level in levels}

    outputs, responses = simulate_levels(design, inputs, levels, compute_responses)
    return SeparatorComparison(
        design, mixing_system, sources, inputs, outputs, sweep.frequencies, responses
    )


def find_sdr_violations(
    design: NetworkDesign, sdr_by_level: Mapping[str, Sequence[float]]
) -> list[Violation]:
    """Check a comparison's transistor-level SDR, unless the design already has violations."""
    worst_sdr = min(sdr_by_level.get("transistor", [design.target]))
    if worst_sdr < design.target and not design.violations:
        template = "SDR on these mixtures is {value:.1f} dB, short of {limit:g} dB"
        return [Violation(SDR, worst_sdr, design.target, template=template)]
    return []


def serialize_contributions(contributions: Sequence[ErrorContribution]) -> list[dict[str, Any]]:
    """Return the value of "blame" in compare.json."""
    return [
        {"group": contribution.group, "cost": contribution.cost, "change": contribution.change}
        for contribution in contributions
    ]


def measure_large_signal_fields(
    design: NetworkDesign,
    sdr_by_level: Mapping[str, list[float]],
    outputs: Mapping[Level, Signal],
) -> dict[str, Any]:
    """Return the fields of `design.measured` that follow from a comparison of its levels.

    Each output's noise is measured in ngspice, and added to its transistor-level SDR.
    """
    spectra = measure_noise(
        design.testbenches.create_spice_testbench("transistor"),
        design.noise_band,
        ceil(max(20, 8 * design.network.quality_factor)),
        worker_count=get_worker_count(),
    )
    sdr, noise_rms = sdr_by_level["transistor"], [spectrum.rms for spectrum in spectra]
    variances = outputs["transistor"].values.var(axis=0)
    return {
        "sdr": sdr,
        "model_error": compute_model_errors(outputs)["behavioural"],
        "noise_rms": noise_rms,
        "sdr_with_noise": add_noise_to_sdr(np.array(sdr), variances, np.array(noise_rms)).tolist(),
    }
