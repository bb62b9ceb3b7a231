"""The base of the online rules from the thesis and from papers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.common.units import parse_choice
from analogbss.errors import InputError
from analogbss.learning.initialization import create_initial_paths
from analogbss.learning.online_base import OnlineEstimator
from analogbss.learning.online_state import OnlineSetup, create_rate_multipliers
from analogbss.learning.rule_parameters import (
    NONLINEARITIES,
    RateSchedule,
    RuleParameters,
    apply_nonlinearity,
)
from analogbss.learning.statistics import (
    compute_moments,
    compute_whitening_matrix,
    draw_samples,
    is_super_gaussian,
)
from analogbss.signals import Signal

# The default schedule's first step for updates of unit RMS, and the run's length in halving times.
DEFAULT_INITIAL_STEP = 0.006
DEFAULT_RATE_DECAY = 40
STATISTICS_SAMPLE_COUNT = 20_000


@dataclass(kw_only=True, eq=False)
class PublishedRule(OnlineEstimator):
    """An online rule with a selectable output nonlinearity.

    Parameters
    ----------
    f : str, optional
        The nonlinearity f: linear, cubic, sinh, tanh, sign, logistic, or f_a to f_d. The default is
        tanh for super-Gaussian mixtures, and otherwise cubic.
    standardise : bool, default True
        Whether the rule's inputs have zero mean and unit power. False gives the thesis's raw inputs
        and canonical states.
    """

    f: str | None = None
    standardise: bool = True
    _RULE: ClassVar[int]
    _WHITENS_INPUTS: ClassVar[bool] = False

    def create_setup(self, recording: Signal, sample_count: int) -> OnlineSetup:
        assert recording.period
        offset, matrix = np.zeros(recording.channels), np.eye(recording.channels)
        if standardise := self._parse_boolean("standardise"):
            offset, covariance = compute_moments(recording)
            if not covariance.trace():
                raise InputError("the first samples are silent, so they cannot set the scale")
            matrix = self._compute_input_matrix(covariance)
        inputs = (draw_samples(recording, STATISTICS_SAMPLE_COUNT) - offset) @ matrix.T
        f = self._parse_nonlinearity("f", "tanh" if is_super_gaussian(inputs) else "cubic")
        if self.rate is None:
            update_rms = _estimate_update_rms(f, inputs)
            schedule = self._create_default_schedule(update_rms, recording.period, sample_count)
        else:
            schedule = RateSchedule(self._parse_number("rate"))
        order = self._parse_order()
        paths = create_initial_paths(self.start, recording, self.is_feedback, order)
        parameters = RuleParameters(self._RULE, self.is_feedback, f)
        if "g" in self.get_setting_names():
            parameters = parameters._replace(g=self._parse_nonlinearity("g", "linear"))
        setup = OnlineSetup(
            parameters=parameters,
            schedule=self._apply_schedule_settings(schedule),
            paths=paths,
            rate_multipliers=create_rate_multipliers(
                recording.channels, paths, include_self_paths=order is None
            ),
            input_offset=offset,
            input_matrix=matrix,
            normalize_states=standardise,
        )
        return self._customize_setup(setup, recording.period)

    def _create_default_schedule(
        self, update_rms: float, period: float, sample_count: int
    ) -> RateSchedule:
        """Return the schedule for a run of `sample_count` samples without the setting `rate`."""
        rate = float(DEFAULT_INITIAL_STEP / update_rms / period)
        return RateSchedule(rate, halving=sample_count * period / DEFAULT_RATE_DECAY)

    def _compute_input_matrix(self, covariance: Floats) -> Floats:
        """Return the matrix that whitens the inputs, or that scales them to unit mean power."""
        if self._WHITENS_INPUTS and self.start is None:
            return compute_whitening_matrix(covariance)
        return np.asarray(np.eye(len(covariance)) / np.sqrt(covariance.diagonal().mean()))

    def _parse_order(self) -> int | None:
        """Return the number of poles in each path, or None for a static rule."""
        return None

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        """Apply the settings that are specific to a subclass."""
        return setup

    def _parse_nonlinearity(self, name: str, default: str) -> int:
        """Return the index in NONLINEARITIES of the setting `name`, or else of `default`."""
        value = getattr(self, name) or default
        return NONLINEARITIES.index(parse_choice(value, NONLINEARITIES, f"nonlinearity {name} ="))


def _estimate_update_rms(f: int, inputs: Floats) -> float:
    """Return the RMS of the larger of f(y) y and y² at y = `inputs`, clipped to [1, 1e30]."""
    with np.errstate(over="ignore", divide="ignore"):
        magnitudes = np.maximum(abs(apply_nonlinearity(f, inputs)), abs(inputs))
        return float(np.clip(np.sqrt(np.mean((magnitudes * inputs) ** 2)), 1, 1e30))
