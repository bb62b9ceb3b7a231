"""Recordings and reference solutions for the learning rules."""

import numpy as np
import soundfile
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal
from scipy.integrate import solve_ivp

from tests.reference import recordings
from tests.reference.claims import dynamic
from tests.reference.mixing import SAMPLE_COUNT, create_mixing_system
from tests.reference.recordings import SAMPLE_RATE


def write_mixture(file, kind, seed, sample_count=SAMPLE_COUNT, channel_count=2):
    """Write a 16-bit mixture at SAMPLE_RATE to `file`, and return its sources."""
    sources = recordings.generate_sources(kind, channel_count, sample_count, seed)
    _, response = create_mixing_system(seed, channel_count)
    mixtures = recordings.apply_response(response, sources)
    soundfile.write(file, 0.95 / np.abs(mixtures).max() * mixtures, SAMPLE_RATE, "PCM_16")
    return sources


def fit_output_sir(outputs, sources, tap_count=64):
    """Return each output's SIR in dB, from a joint least-squares FIR fit of all the sources."""
    windows = sliding_window_view(sources, tap_count, axis=0)
    windows = windows - windows.mean(axis=0)
    targets = outputs[tap_count // 2 : 1 - tap_count // 2]
    taps = np.linalg.lstsq(windows.reshape(len(windows), -1), targets - targets.mean(axis=0))[0]
    components = np.einsum("tsk,sko->tos", windows, taps.reshape(-1, tap_count, outputs.shape[1]))
    powers = components.var(axis=0)
    return 10 * np.log10(powers.diagonal() / (powers.sum(axis=1) - powers.diagonal()))


@njit(cache=True)
def compute_thesis_derivatives(t, v):
    """Return v' for the thesis's chapter 6 experiment.

    `v` holds the four states of the mixing system, the four of the network, and then c and d.
    """
    s1, s2 = 1.0 if t % 1 < 0.5 else -1.0, 2 * (2 * t % 1) - 1
    u1 = s1 + 0.6 * s2 - 22.8 * v[0] - 4.8 * v[1] - v[8] * v[4] - v[9] * v[5]
    u2 = s2 + 0.4 * s1 - 13.6 * v[2] - 3.2 * v[3] - v[10] * v[6] - v[11] * v[7]
    y1 = (u1 - v[12] * u2) / (1 - v[12] * v[13])
    y2 = u2 - v[13] * y1
    derivatives = np.zeros(14)
    for k, path_input, a0 in ((0, s2, 42), (2, s1, 40), (4, y2, 42), (6, y1, 40)):
        derivatives[k] = v[k + 1]
        derivatives[k + 1] = path_input - a0 * v[k] - 13 * v[k + 1]
    if t % 100 < 50:
        derivatives[12] = 0.2 * np.sinh(y1) * np.tanh(y2)
        derivatives[13] = 0.2 * np.sinh(y2) * np.tanh(y1)
    else:
        derivatives[8], derivatives[9] = 200 * y1 * v[4], 10 * y1 * v[5]
        derivatives[10], derivatives[11] = 200 * y2 * v[6], 10 * y2 * v[7]
    return derivatives


def solve_thesis_ode(duration, method, tolerance, compute_derivatives=compute_thesis_derivatives):
    """Return the weights c and d after `duration` seconds, integrated by `solve_ivp`."""
    initial_state = np.r_[np.zeros(8), 0.8 * np.array([-22.8, -4.8, -13.6, -3.2]), 0, 0]
    options = {"rtol": tolerance, "atol": tolerance / 1000, "t_eval": [duration]}
    return solve_ivp(compute_derivatives, (0, duration), initial_state, method, **options).y[8:, 0]


def run_thesis_estimator(duration, sample_rate=100):
    """Return the weights c and d after `duration` seconds, from the `Feedback` estimator."""
    waveforms = (signal.square, signal.sawtooth)
    one_period = dynamic.generate_periodic_sources(waveforms, (1, 2), 1, sample_rate)
    mixtures = dynamic.mix_sources(np.tile(one_period, (duration, 1)), sample_rate)
    estimator = dynamic.create_feedback_estimator(0.8, 0, sample_rate)
    estimator.set_params(**dynamic.STANDARD_SETTINGS, turn=50, average=0)
    return dynamic.get_weights(estimator.fit(mixtures))
