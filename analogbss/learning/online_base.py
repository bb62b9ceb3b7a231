"""The base of the estimators that adapt sample by sample: rate schedules and streaming."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.learning.base import Estimator, Mixtures
from analogbss.learning.input_validation import check_channel_count
from analogbss.learning.online_state import DivergedError, OnlineSetup, OnlineState
from analogbss.learning.rule_parameters import RateSchedule
from analogbss.signals import Signal

# Without a `rate`, a run has about this many samples, and a diverged run is retried more slowly.
DEFAULT_SAMPLE_COUNT = 400_000
MAX_ATTEMPTS = 4
RETRY_RATE_DIVISOR = 5
MAX_PASS_COUNT = 10_000


@dataclass(kw_only=True, eq=False)
class OnlineEstimator(Estimator):
    """Update the weights after each sample.

    The learning rate at time t is max(floor, rate exp(-decay (t - hold)) / (1 + t / halving)).

    Parameters
    ----------
    rate : float, optional
        The initial learning rate in 1/s. By default it is chosen from the mixtures, and decreases
        during the run.
    decay : float, optional
        The exponential decay of the learning rate, in 1/s.
    hold : float, optional
        The time in seconds at which the exponential decay starts.
    halving : float, optional
        The time in seconds at which the factor 1 / (1 + t / halving) has halved the rate.
    floor : float, optional
        The minimum learning rate in 1/s. Set it to track mixing that changes.
    passes : int, optional
        The number of passes of `fit` through the mixtures. By default there is one with a `rate`,
        and otherwise enough for 400,000 samples.
    average : float, optional
        The seconds at the end of `fit` over which the weights are averaged. The default is the last
        quarter of the run.
    start : Network, path-like, sequence of Path or array_like, optional
        The poles and the initial weights: a network, its file, its paths, or a square matrix. By
        default the network starts as the identity, and any poles come from `BatchFit`.
    """

    rate: float | None = None
    decay: float | None = None
    hold: float | None = None
    halving: float | None = None
    floor: float | None = None
    passes: int | None = None
    average: float | None = None
    start: Any = None
    _state: OnlineState | None = field(init=False, repr=False, default=None)
    is_feedback: ClassVar[bool] = False
    # The settings besides `rate` that can cause divergence.
    _OTHER_RATE_SETTINGS: ClassVar[tuple[str, ...]] = ("floor",)

    def partial_fit(self, mixtures: Mixtures, y: None = None) -> Self:
        """Continue learning from the previous call, and keep the latest weights.

        Parameters
        ----------
        mixtures : Signal or array_like
            The next chunk of the stream. An array is [sample, channel] at `sample_rate`. The first
            chunk determines the scale, and the poles if there is no `start`.
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.

        Returns
        -------
        OnlineEstimator
            This estimator.
        """
        self.partial_fit_transform(mixtures)
        return self

    def partial_fit_transform(self, mixtures: Mixtures) -> Any:
        """Learn as `partial_fit` does, and return the outputs during that learning.

        Parameters
        ----------
        mixtures : Signal or array_like
            The next chunk of the stream. An array is [sample, channel] at `sample_rate`.

        Returns
        -------
        Signal or ndarray
            The outputs: a `Signal` if `mixtures` is one, and otherwise an array.
        """
        recording = self._convert_input(mixtures)
        assert recording.period
        if not (state := self._state):
            check_channel_count(recording)
            setup = self.create_setup(recording, DEFAULT_SAMPLE_COUNT)
            state = OnlineState(setup, recording.period, DEFAULT_SAMPLE_COUNT // 100)
        outputs = np.empty_like(recording.values)
        try:
            state.process_recording(recording, outputs)
        except DivergedError as error:
            raise self._abort_run(error, state) from None
        self._store_result(state, state.weights)
        return self._convert_output(mixtures, recording.with_values(outputs))

    def _fit(self, recording: Signal) -> None:
        assert recording.period
        pass_count = ceil(DEFAULT_SAMPLE_COUNT / len(recording)) if self.rate is None else 1
        if self.passes is not None:
            pass_count = self._parse_integer("passes", 1, MAX_PASS_COUNT)
        sample_count = pass_count * len(recording)
        averaged_count = sample_count // 4
        if self.average is not None:
            averaging_time = self._parse_number("average", "s", allow_zero=True)
            averaged_count = max(1, round(averaging_time / recording.period))
        setup = self.create_setup(recording, sample_count)
        for remaining_attempts in reversed(range(MAX_ATTEMPTS if self.rate is None else 1)):
            state = OnlineState(setup, recording.period, sample_count)
            try:
                for _ in range(pass_count):
                    state.process_recording(
                        recording, averaging_start=sample_count - averaged_count
                    )
                break
            except DivergedError as error:
                if not remaining_attempts:
                    raise self._abort_run(error, state) from None
            lower_rate = setup.schedule.rate / RETRY_RATE_DIVISOR
            setup = replace(setup, schedule=setup.schedule._replace(rate=lower_rate))
        self._store_result(state, state.mean_weights)

    @abstractmethod
    def create_setup(self, recording: Signal, sample_count: int) -> OnlineSetup:
        """Configure a run of about `sample_count` samples with the statistics of `recording`."""

    def _apply_schedule_settings(self, schedule: RateSchedule) -> RateSchedule:
        """Return `schedule` with the values of the settings that are not None."""
        for name, unit in (("decay", ""), ("hold", "s"), ("halving", "s"), ("floor", "")):
            if getattr(self, name) is not None:
                value = self._parse_number(name, unit, allow_zero=name != "halving")
                schedule = schedule._replace(**{name: value})
        return schedule

    def _store_result(self, state: OnlineState, weights: Floats) -> None:
        model, history = state.build_model(weights), state.build_history()
        self._state, self.model_, self.history_ = state, model, history

    def _abort_run(self, error: DivergedError, state: OnlineState) -> DivergedError:
        """Discard the run's state, and return `error` with a suggestion appended."""
        self._state = None
        return DivergedError(f"{error}. {self._suggest_setting(state.setup.schedule.rate)}")

    def _suggest_setting(self, rate: float) -> str:
        """Return a sentence that names the settings to change after divergence at `rate`."""
        alternatives = "".join(
            f", or {name}" for name in self._OTHER_RATE_SETTINGS if getattr(self, name) is not None
        )
        return f"Lower the setting rate from {rate:.3g}{alternatives}"
