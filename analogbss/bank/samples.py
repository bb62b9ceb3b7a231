"""Reduces the Monte Carlo samples of a bank to one band."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from analogbss.common.numerics import Integers
from analogbss.design.base import Design
from analogbss.verification.mismatch import MismatchSampler
from analogbss.verification.sample_batch import (
    BehaviouralSampleBatch,
    SampleBatch,
    TransistorLevelSample,
)


@dataclass(frozen=True, eq=False)
class SampleSelection:
    """One band: its `sampler`, and the `device_indices` of its devices in the bank's.

    Every band gets the same offset for the reference transistor of a shared bias line.
    """

    sampler: MismatchSampler
    device_indices: Integers

    @classmethod
    def from_design(cls, band: Design, bank_sampler: MismatchSampler) -> Self:
        sampler = MismatchSampler(band, bank_sampler.variation)
        indices = {device.path: index for index, device in enumerate(bank_sampler.devices)}
        return cls(sampler, np.array([indices[device.path] for device in sampler.devices]))

    def select_batch(self, batch: SampleBatch) -> SampleBatch:
        """Return the same samples as the bank's `batch`, for this band alone."""
        if isinstance(batch, BehaviouralSampleBatch):
            return replace(
                batch,
                sensitivities=replace(batch.sensitivities, sampler=self.sampler),
                threshold_offsets=batch.threshold_offsets[:, self.device_indices],
            )
        assert isinstance(batch, TransistorLevelSample)
        return self.select_sample(batch)

    def select_sample(self, sample: TransistorLevelSample) -> TransistorLevelSample:
        offsets = sample.threshold_offsets
        offsets = None if offsets is None else offsets[self.device_indices]
        return replace(sample, sampler=self.sampler, threshold_offsets=offsets)
