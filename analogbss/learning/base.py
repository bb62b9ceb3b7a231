"""The scikit-learn-style interface that all estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.utils import Tags, TargetTags, TransformerTags

from analogbss.common.numerics import Complexes, Floats
from analogbss.common.units import parse_quantity
from analogbss.errors import InputError
from analogbss.learning.input_validation import check_channel_count, check_learnable
from analogbss.learning.silence import find_active_ranges, join_ranges
from analogbss.network import Network
from analogbss.network.stability import require_stability
from analogbss.network.state_space import StateSpaceModel
from analogbss.signals import Signal
from analogbss.signals.filtering import filter_in_place

type Mixtures = Signal | ArrayLike


@dataclass(frozen=True, eq=False)
class LearningHistory:
    """The convergence of a fit.

    Attributes
    ----------
    steps : ndarray
        The times in seconds if `unit` is "s", or the iteration numbers if it is empty.
    values : ndarray
        The recorded quantities, [step, quantity].
    labels : sequence of str
        The name of each quantity.
    unit : str
        The unit of `steps`.
    """

    steps: Floats
    values: Floats
    labels: Sequence[str]
    unit: str = "s"

    @classmethod
    def from_iterations(cls, values: Sequence[float], label: str) -> LearningHistory:
        """Return the history of one quantity with a value for each iteration."""
        return cls(np.arange(len(values), dtype=float), np.array(values)[:, None], [label], "")


@dataclass(kw_only=True, eq=False)
class Estimator(ABC):
    """The base class of all estimators. Its subclasses declare their settings as fields.

    Parameters
    ----------
    sample_rate : float, default 1
        The sample rate in Hz of mixtures that are given as an array. A `Signal` has its own.

    Attributes
    ----------
    model_ : Network or StateSpaceModel
        The fitted model.
    history_ : LearningHistory
        The convergence of the fit.
    misses_ : list of str
        A sentence for each reason why the fit may be unreliable.
    """

    sample_rate: float = 1.0
    model_: Network | StateSpaceModel = field(init=False, repr=False)
    history_: LearningHistory = field(init=False, repr=False)
    misses_: list[str] = field(init=False, repr=False, default_factory=list)
    is_linear: ClassVar[bool] = True

    def fit(self, mixtures: Mixtures, y: None = None) -> Self:
        """Learn from the mixtures alone, skipping digital silence.

        Parameters
        ----------
        mixtures : Signal or array_like
            The recording, with 2 to 8 channels. An array is [sample, channel] at `sample_rate`.
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.

        Returns
        -------
        Estimator
            This estimator, fitted.
        """
        recording = self._convert_input(mixtures)
        check_channel_count(recording)
        recording = join_ranges(recording, find_active_ranges(recording))
        check_learnable(recording)
        self.misses_ = []
        self._fit(recording)
        return self

    def transform(self, mixtures: Mixtures, copy: bool = True) -> Any:
        """Separate the mixtures with the fitted weights held constant.

        Parameters
        ----------
        mixtures : Signal or array_like
            The recording. An array is [sample, channel] at `sample_rate`.
        copy : bool, default True
            If False, the outputs may overwrite `mixtures` in memory.

        Returns
        -------
        Signal or ndarray
            The outputs: a `Signal` if `mixtures` is one, and otherwise an array.
        """
        recording = self._convert_input(mixtures)
        recording.require_channels(self._fitted_model.channels)
        outputs = recording.with_values(recording.values.copy()) if copy else recording
        self._separate_in_place(outputs)
        return self._convert_output(mixtures, outputs)

    def fit_transform(self, mixtures: Mixtures, y: None = None) -> Any:
        """Call `fit`, and then `transform`.

        Parameters
        ----------
        mixtures : Signal or array_like
            The recording, with 2 to 8 channels. An array is [sample, channel] at `sample_rate`.
        y : None
            Ignored. It is accepted for scikit-learn's pipelines.

        Returns
        -------
        Signal or ndarray
            The outputs: a `Signal` if `mixtures` is one, and otherwise an array.
        """
        return self.fit(mixtures).transform(mixtures)

    def response(self, hertz: ArrayLike) -> Complexes:
        """Compute the frequency response of the fitted model.

        Parameters
        ----------
        hertz : array_like
            The frequencies in Hz.

        Returns
        -------
        ndarray
            The complex gain [frequency, output, input].
        """
        return self._fitted_model.compute_response(np.atleast_1d(np.asarray(hertz, float)))

    @property
    def unmixing_(self) -> Floats:
        """The matrix W of y = W e, without the contribution of any states."""
        model = self._fitted_model
        if isinstance(model, Network):
            return np.asarray(np.linalg.inv(model.direct_matrix))
        return np.asarray(model.d)

    @property
    def network_(self) -> Network:
        """The equivalent feedback network. If there is none, `InputError` gives the reason."""
        if not self.is_linear:
            raise InputError("this method is not linear")
        if not isinstance(model := self._fitted_model, Network):
            return model.to_network()
        require_stability(model)
        return model

    @classmethod
    def get_setting_names(cls) -> list[str]:
        """Return the names of the constructor's keywords."""
        return [setting.name for setting in fields(cls) if setting.init]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the settings.

        Parameters
        ----------
        deep : bool, default True
            Ignored, because no setting is an estimator. It is accepted for scikit-learn.

        Returns
        -------
        dict
            The value of each setting, by name.
        """
        return {name: getattr(self, name) for name in self.get_setting_names()}

    def set_params(self, **settings: Any) -> Self:
        """Change settings. Their values are validated when the estimator is fitted.

        Parameters
        ----------
        **settings
            The new values, by the names of the constructor's keywords.

        Returns
        -------
        Estimator
            This estimator.
        """
        setting_names = self.get_setting_names()
        for name, value in settings.items():
            if name not in setting_names:
                choices = ", ".join(sorted(set(setting_names) - {"sample_rate"}))
                raise InputError(f"this method has no setting {name!r}; it has {choices}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        # scikit-learn is not a dependency, but it is the only caller.
        return Tags(None, TargetTags(required=False), TransformerTags())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @abstractmethod
    def _fit(self, recording: Signal) -> None:
        """Set `model_` and `history_` from a validated, uniformly sampled `recording`."""

    def _separate_in_place(self, recording: Signal) -> None:
        filter_in_place(recording, self.response)

    @property
    def _fitted_model(self) -> Network | StateSpaceModel:
        if not hasattr(self, "model_"):
            raise InputError("the estimator is not fitted; call fit first")
        return self.model_

    def _convert_input(self, mixtures: Mixtures) -> Signal:
        """Return `mixtures` as a uniformly sampled signal."""
        if not isinstance(mixtures, Signal):
            return Signal.sampled(mixtures, self._parse_number("sample_rate", "Hz"), is_chunk=True)
        return mixtures.to_regular_grid()

    @staticmethod
    def _convert_output(mixtures: Mixtures, outputs: Signal) -> Any:
        """Return `outputs` with the type and the time base of `mixtures`."""
        if isinstance(mixtures, Signal):
            return outputs.restore_time_base(mixtures)
        return outputs.values

    def _parse_number(self, name: str, unit: str = "", allow_zero: bool = False) -> float:
        """Return the setting `name` as a positive number in `unit`."""
        return parse_quantity(getattr(self, name), unit, name, allow_zero)

    def _parse_integer(self, name: str, minimum: int, maximum: int) -> int:
        """Return the setting `name` as an integer from `minimum` to `maximum`."""
        value = self._parse_number(name, allow_zero=True)
        if not (value.is_integer() and minimum <= value <= maximum):
            raise InputError(
                f"{name} must be an integer from {minimum} to {maximum}, not {value:g}"
            )
        return int(value)

    def _parse_boolean(self, name: str) -> bool:
        """Return the setting `name` as a Boolean."""
        if (value := getattr(self, name)) not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}")
        return bool(value)
