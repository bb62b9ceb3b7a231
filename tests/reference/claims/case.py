"""The registry of claims, and helpers that their experiments share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, signal

from tests.reference import recordings

REGISTERED_CASES = []


@dataclass(frozen=True)
class ClaimCase:
    """One row of docs/claims.md. The test suite runs those that are `is_quick`.

    `run_experiment` returns the measurement as text, and whether it supports `verdict`.
    """

    source: str
    experiment: str
    claim: str
    verdict: str
    is_quick: bool
    run_experiment: Callable[[], tuple[str, bool]]


def register_case(source, experiment, claim="", verdict="yes", is_quick=True):
    """Return a decorator that registers an experiment. One with no `claim` explains another."""

    def register_function(function):
        case = ClaimCase(source, experiment, claim, verdict if claim else "", is_quick, function)
        REGISTERED_CASES.append(case)
        return function

    return register_function


def format_values(values, format_spec=".4f"):
    """Format `values` as a comma-separated list, without negative zeros."""
    format_spec = format_spec if format_spec == "d" else "z" + format_spec
    return ", ".join(format(value, format_spec) for value in np.ravel(values))


def is_close(values, expected, tolerance):
    return bool((np.abs(np.ravel(values) - np.ravel(expected)) <= tolerance).all())


def generate_sines(frequencies, duration, sample_rate):
    """Return unit sines [sample, frequency] of `duration` seconds."""
    time = np.arange(round(duration * sample_rate)) / sample_rate
    return np.sin(2 * np.pi * np.outer(time, frequencies))


def get_direct_weights(estimator):
    """Return d12 and d21 of a static feedback network."""
    return np.linalg.inv(estimator.unmixing_)[[0, 1], [1, 0]]


def compute_static_sir(gains):
    return recordings.compute_best_sir(gains**2)


def compute_snr(outputs, sources):
    """Return the mean SNR (dB), from each output's correlation with its best-matching source."""
    n = sources.shape[1]
    squared_correlations = np.corrcoef(outputs.T, sources.T)[:n, n:] ** 2
    matched = squared_correlations[optimize.linear_sum_assignment(-squared_correlations)]
    return float(np.mean(10 * np.log10(matched / (1 - matched))))


def apply_analog_filter(numerator, denominator, samples, sample_rate):
    """Filter `samples` with an s-domain transfer function. Exact for a piecewise-linear input."""
    b, a, _ = signal.cont2discrete((numerator, denominator), 1 / sample_rate, "foh")
    return signal.lfilter(b[0], a, samples)
