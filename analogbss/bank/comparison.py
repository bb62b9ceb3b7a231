"""Compares the simulation levels of each band of a bank."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.bank.design import BankDesign
from analogbss.common.numerics import Complexes
from analogbss.common.progress import report_progress
from analogbss.common.violations import Violation
from analogbss.design.comparison import DesignComparison
from analogbss.filters.comparison import FilterComparison, compare_filter
from analogbss.signals import Signal


@dataclass(frozen=True, eq=False)
class BankComparison(DesignComparison[BankDesign]):
    """`bands` has the comparison of each band, in the order of the outputs."""

    bands: list[FilterComparison]

    @classmethod
    def from_sizing(
        cls, design: BankDesign, transistor_gains: Complexes | None = None
    ) -> BankComparison:
        """Build the comparison from what sizing measured, with no ngspice run.

        `transistor_gains` has the gains at the dense frequencies of one band after another.
        """
        band_gains: list[Complexes | None] = [None] * len(design.bands)
        if transistor_gains is not None:
            counts = [len(band.target.dense_frequencies) for band in design.bands]
            band_gains = list(np.split(transistor_gains, np.cumsum(counts)[:-1]))
        bands = map(FilterComparison.from_sizing, design.band_designs, band_gains, strict=True)
        return cls(design, list(bands))

    @cached_property
    def model_error(self) -> dict[str, list[float]]:
        """Each model level's relative waveform error at each output."""
        return {
            level: [error for band in self.bands for error in band.model_error[level]]
            for level in self.bands[0].model_error
        }

    @cached_property
    def response_error(self) -> dict[str, list[float]]:
        """Each level's largest pass-band error against the target at each output, in dB."""
        return {
            level: [band.response_error[level] for band in self.bands]
            for level in self.bands[0].response_error
        }

    @property
    def violations(self) -> list[Violation]:
        band_violations = self.design.label_violations(band.violations for band in self.bands)
        return [*band_violations, *self.design.total_violations]

    def summary(self) -> dict[str, Any]:
        return {
            "kind": self.design.kind,
            "process": self.design.process,
            "response_error": self.response_error,
            "model_error": self.model_error,
            "starts": [band.startup_passed for band in self.bands],
            "recovers": [band.overload_recovery_passed for band in self.bands],
            "misses": self.misses,
        }


def compare_bank(design: BankDesign, inputs: Signal | None = None) -> BankComparison:
    """Run each band at every level on `inputs`, or else on a tone that sweeps its pass band."""
    comparisons = []
    for band, band_design in zip(design.bands, design.band_designs, strict=True):
        report_progress(f"Comparing band {band.number}")
        comparisons.append(compare_filter(band_design, inputs))
    return BankComparison(design, comparisons)
