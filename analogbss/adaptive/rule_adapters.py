"""Adapters that give each kind of learning rule the same interface for co-simulation.

`update_weights(sample)` is called at every accepted time point. It returns the weights at that
time, and their rates of change (1/s), from which the weights are extrapolated to the next one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import LawError
from analogbss.learning.observer import CircuitObserver
from analogbss.network import Network
from analogbss.signals import Signal


class CosimulationSample(NamedTuple):
    """The signals that a learning rule receives at one time point.

    Voltages are in V, relative to the reference.

    Attributes
    ----------
    time : float
        In s.
    inputs, outputs : ndarray
        The voltage of each channel.
    errors : ndarray
        For each weight, the voltage of the output that its product is subtracted from.
    taps : ndarray
        For each weight, the voltage that it multiplies.
    weights : ndarray
        The current weights.
    """

    time: float
    inputs: Floats
    outputs: Floats
    errors: Floats
    taps: Floats
    weights: Floats


type LearningRuleFunction = Callable[[CosimulationSample], ArrayLike]


class FunctionRuleAdapter:
    """Integrates the rates that a user's function returns, by the trapezoidal rule."""

    def __init__(self, rule: LearningRuleFunction) -> None:
        self._rule = rule
        self._previous: tuple[float, Floats] | None = None

    def update_weights(self, sample: CosimulationSample) -> tuple[Floats, Floats]:
        # These were extrapolated with the previous rates. The rule could modify the sample.
        predicted_weights = sample.weights.copy()
        rates = self._evaluate_rule(sample, predicted_weights.shape)
        previous_time, previous_rates = self._previous or (sample.time, rates)
        self._previous = sample.time, rates
        correction = (sample.time - previous_time) * (rates - previous_rates) / 2
        return predicted_weights + correction, rates

    def _evaluate_rule(self, sample: CosimulationSample, expected_shape: tuple[int, ...]) -> Floats:
        try:
            rates = np.array(self._rule(sample), float)
        except Exception as error:
            raise LawError(
                f"the function given as law failed at {format_quantity(sample.time, 's')} with "
                f"{type(error).__name__}: {error}"
            ) from error
        if rates.shape != expected_shape or not np.isfinite(rates).all():
            raise LawError(
                f"the function given as law must return {expected_shape[0]} finite rates, one for "
                f"each weight, but at {format_quantity(sample.time, 's')} it returned "
                + np.array2string(rates, threshold=8)
            )
        return rates


class EstimatorRuleAdapter:
    """Updates an online estimator at each sample of `inputs`, once ngspice has passed its time.

    The returned weights interpolate linearly between the last two updates.
    """

    def __init__(self, estimator: Any, network: Network, inputs: Signal) -> None:
        self._observer, self._inputs = CircuitObserver(estimator, network, inputs), inputs
        self._next_index, self._period = 0, inputs.duration / (len(inputs) - 1)
        self._previous_sample: CosimulationSample | None = None

    def update_weights(self, sample: CosimulationSample) -> tuple[Floats, Floats]:
        if (previous := self._previous_sample) is None:
            previous = sample
            self._old_weights = self._new_weights = sample.weights
        self._previous_sample, times = sample, self._inputs.time
        while self._next_index < len(times) and times[self._next_index] <= sample.time:
            # Interpolate the circuit's signals back to the time of the input sample.
            fraction = (sample.time - times[self._next_index]) / (
                sample.time - previous.time or 1.0
            )
            outputs = sample.outputs + fraction * (previous.outputs - sample.outputs)
            taps = sample.taps + fraction * (previous.taps - sample.taps)
            inputs = self._inputs.values[self._next_index]
            self._old_weights = self._new_weights
            self._new_weights = self._observer.update_weights(inputs, outputs, taps)
            self._next_index += 1
        rates = (self._new_weights - self._old_weights) / self._period
        return self._old_weights + rates * (sample.time - times[self._next_index - 1]), rates
