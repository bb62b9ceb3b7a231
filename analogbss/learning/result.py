"""Run an estimator on a recording, separate the recording, and evaluate the result."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.common.plotting import Plottable
from analogbss.common.progress import report_progress
from analogbss.errors import InputError
from analogbss.learning.base import Estimator
from analogbss.learning.batch import BatchFit
from analogbss.learning.diagnostics import collect_output_warnings
from analogbss.learning.silence import find_active_ranges, join_ranges
from analogbss.learning.statistics import ChannelLevels
from analogbss.network import Network
from analogbss.signals import Signal
from analogbss.signals.decomposition import estimate_source_powers
from analogbss.signals.filtering import filter_in_place
from analogbss.signals.metrics import compute_matched_sir, compute_sdr

# Over all channels, for the report's audio players and spectrograms.
MAX_PREVIEW_VALUES = 1_000_000
# Against the reference, an output is separated if it has this SIR in dB, and if its assigned source
# accounts for this fraction of its power.
MIN_REFERENCE_SIR = 18.0
MIN_SOURCE_POWER_FRACTION = 0.5
MIN_REFERENCE_SAMPLE_COUNT = 100


@dataclass(frozen=True)
class ReferenceScores:
    """For each output: SIR and SDR in dB, and the power fraction from its assigned source."""

    sir: list[float]
    sdr: list[float]
    source_power_fractions: list[float]


@dataclass(frozen=True, eq=False)
class LearningResult(Plottable):
    """The result of `learn`.

    Attributes
    ----------
    method : str
        The name of the method.
    estimator : Estimator
        The fitted estimator.
    network : Network or None
        The learned network, or None if the method gives no stable linear network.
    separated : Signal
        The outputs, on the time base of the recording.
    before, after : Signal
        The same window of the recording and of the outputs, for the report.
    sir, sdr : dict of str to list of float
        Each channel's value in dB under "before", and each output's under "after". They are empty
        without reference sources.
    misses : list of str
        A sentence for each reason why the separation may be unreliable.
    """

    method: str
    estimator: Estimator
    network: Network | None
    separated: Signal
    before: Signal
    after: Signal
    sir: dict[str, list[float]]
    sdr: dict[str, list[float]]
    misses: list[str]

    def summary(self) -> dict[str, Any]:
        """Summarize the result.

        Returns
        -------
        dict
            The fields that `analogbss learn --json` prints.
        """
        return {
            "method": self.method,
            "samples": len(self.separated),
            "channels": self.separated.channels,
            "duration": self.separated.duration,
            "network": self.network is not None,
            "sir": self.sir,
            "sdr": self.sdr,
            "misses": self.misses,
        }


def learn_and_separate(
    recording: Signal, method: str, estimator: Estimator, sources: Signal | None, copy: bool
) -> LearningResult:
    """Fit `estimator`, whose name is `method`, to `recording` and separate it.

    `sources` are used only to evaluate the result. Without `copy`, the outputs overwrite
    `recording`.
    """
    mixtures, sources = recording.to_regular_grid(), sources and sources.to_regular_grid()
    if sources:
        _check_sources(sources, mixtures)
    report_progress(f"Learning by the method {method}")
    warnings, network = list(estimator.fit(mixtures).misses_), None
    try:
        network = estimator.network_
    except InputError as error:
        if estimator.is_linear:
            warnings.append(f"there is no network to build: {error}")

    report_progress("Separating")
    # Without `copy`, separation overwrites the mixtures, so they are analysed first.
    preview_rows = mixtures.find_peak_window(MAX_PREVIEW_VALUES // mixtures.channels)
    before = mixtures.slice_samples(preview_rows)
    scores = {"before": _compute_scores(mixtures, sources)} if sources else {}
    needs_diagnostics = not isinstance(estimator, BatchFit)
    active_ranges, levels = find_active_ranges(mixtures) if needs_diagnostics else [], None
    if active_ranges and network:
        levels = ChannelLevels.from_recording(join_ranges(mixtures, active_ranges))
    outputs = mixtures.with_values(mixtures.values.copy()) if copy else mixtures
    _separate_in_place(outputs, estimator, network)
    if needs_diagnostics:
        order = max((path.order for path in network.paths), default=0) if network else 0
        warnings += collect_output_warnings(join_ranges(outputs, active_ranges), order, levels)
    if sources:
        scores["after"] = _compute_scores(outputs, sources)
        warnings += _collect_reference_warnings(scores["after"])
    return LearningResult(
        method=method,
        estimator=estimator,
        network=network,
        separated=outputs.restore_time_base(recording),
        before=before,
        after=outputs.slice_samples(preview_rows),
        sir={stage: score.sir for stage, score in scores.items()},
        sdr={stage: score.sdr for stage, score in scores.items()},
        misses=warnings,
    )


def _separate_in_place(signal: Signal, estimator: Estimator, network: Network | None) -> None:
    """Apply `network`, which gives the circuit's outputs, or else `estimator`.

    The estimator's outputs have an arbitrary scale, so they are scaled to the peak of the input.
    """
    if network:
        filter_in_place(signal, network.compute_response)
    else:
        input_peak = signal.peak
        estimator.transform(signal, copy=False)
        signal.values *= input_peak / signal.peak


def _check_sources(sources: Signal, recording: Signal) -> None:
    """Raise `InputError` unless `sources` can serve as the reference for `recording`."""
    assert sources.period and recording.period
    if sources.channels != recording.channels:
        raise InputError(
            f"the reference has {sources.channels} channel(s), but the recording has "
            f"{recording.channels}. Give one source for each channel"
        )
    if abs(sources.period / recording.period - 1) * len(recording) > 0.5:
        raise InputError(
            f"the reference has a sample rate of {1 / sources.period:.8g} Hz, but the recording "
            f"has {1 / recording.period:.8g} Hz"
        )
    is_too_short = min(len(sources), len(recording)) < MIN_REFERENCE_SAMPLE_COUNT
    if is_too_short or not all(map(np.ptp, sources.values.T)):
        raise InputError(
            f"each reference needs {MIN_REFERENCE_SAMPLE_COUNT} samples or more, "
            "and must not be silent"
        )


def _compute_scores(outputs: Signal, sources: Signal) -> ReferenceScores:
    powers = estimate_source_powers(outputs, sources)
    sir, source_indices = compute_matched_sir(powers)
    sdr = compute_sdr(outputs, sources, source_indices)
    variances = np.array([column.var() for column in outputs.values[: len(sources)].T])
    fractions = powers[:, source_indices].diagonal() / (variances + 1e-300)
    return ReferenceScores(sir.tolist(), sdr.tolist(), fractions.tolist())


def _collect_reference_warnings(scores: ReferenceScores) -> list[str]:
    """Return a sentence for each output that `scores` show is not separated."""
    warnings = []
    pairs = zip(scores.sir, scores.source_power_fractions, strict=True)
    for number, (sir, fraction) in enumerate(pairs, 1):
        if fraction < MIN_SOURCE_POWER_FRACTION:
            warnings.append(
                f"output {number} is not separated: its reference source accounts for only "
                f"{fraction:.0%} of its power"
            )
        elif sir < MIN_REFERENCE_SIR:
            warnings.append(
                f"output {number} is not separated: its SIR against the reference is "
                f"{sir:.1f} dB, below {MIN_REFERENCE_SIR:g} dB"
            )
    return warnings
