"""The base of the estimators that whiten a subset of the mixtures and then fit a static matrix."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.learning.base import Estimator, LearningHistory
from analogbss.learning.statistics import compute_moments, compute_whitening_matrix, draw_samples
from analogbss.network.state_space import StateSpaceModel
from analogbss.signals import Signal


@dataclass(kw_only=True, eq=False)
class WhiteningEstimator(Estimator):
    """Fit an unmixing matrix to whitened samples of the mixtures.

    Parameters
    ----------
    samples : int, default 1000
        The number of samples that are drawn from the recording, at least 100.
    """

    samples: int = 1000
    _MAX_SAMPLE_COUNT: ClassVar[int] = 1_000_000

    def _fit(self, recording: Signal) -> None:
        self._mean, covariance = compute_moments(recording)
        self._whitening = compute_whitening_matrix(covariance)
        unmixing, costs = self._fit_unmixing(self._draw_whitened_samples(recording))
        self.model_ = StateSpaceModel.from_matrix(unmixing @ self._whitening)
        self.history_ = LearningHistory.from_iterations(costs, "dependence")

    def _draw_whitened_samples(self, recording: Signal) -> Floats:
        """Return `samples` whitened samples of `recording`, [channel, sample]."""
        sample_count = self._parse_integer("samples", 100, self._MAX_SAMPLE_COUNT)
        values = draw_samples(recording, sample_count)
        if not np.ptp(values, axis=0).all():
            raise InputError(
                f"a channel is silent in all {len(values)} samples drawn; raise the setting samples"
            )
        return self._whitening @ (values - self._mean).T

    @abstractmethod
    def _fit_unmixing(self, z: Floats) -> tuple[Floats, list[float]]:
        """Return the unmixing matrix for the whitened samples `z`, and the cost after each step."""
