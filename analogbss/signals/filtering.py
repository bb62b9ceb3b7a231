"""Overlap-save filtering of a recording of any length, in bounded memory."""

from collections.abc import Callable

import numpy as np
lazy from scipy import fft

from analogbss.common.numerics import Complexes, Floats
from analogbss.signals.signal import Signal

MAX_FFT_LENGTH = 2**18  # Including both margins.
# The samples of an FFT block that precede and follow the outputs that are kept from it.
HISTORY_LENGTH = 2**16
LOOKAHEAD_LENGTH = 2**13


def filter_in_place(signal: Signal, compute_response: Callable[[Floats], Complexes]) -> None:
    """Overwrite the values of a uniformly sampled `signal` with the output of a linear system.

    `compute_response` maps frequencies in Hz to gains [frequency, output, input]. The signal is
    treated as band-limited, and as equal to its mean before and after the record.
    """
    assert signal.period
    values = signal.values
    history, lookahead = min(HISTORY_LENGTH, len(values)), min(LOOKAHEAD_LENGTH, len(values))
    padded_length = fft.next_fast_len(history + len(values) + lookahead, real=True)
    fft_length = min(MAX_FFT_LENGTH, padded_length)
    frequencies = np.fft.rfftfreq(fft_length, signal.period).astype(float)
    gains = np.moveaxis(compute_response(frequencies), 0, -1).copy()
    input_mean = np.array([column.mean() for column in values.T])
    output_mean = gains[..., 0].real @ input_mean
    hop = fft_length - history - lookahead
    block = np.zeros((signal.channels, fft_length))
    for start in range(0, len(values), hop):
        inputs = values[start : start + hop + lookahead].T - input_mean[:, None]
        block[:, :history] = block[:, hop : hop + history]
        block[:, history:] = 0
        block[:, history : history + inputs.shape[1]] = inputs
        outputs = fft.irfft(np.einsum("ijf,jf->if", gains, fft.rfft(block)), fft_length)
        destination = values[start : start + hop]
        destination[:] = outputs[:, history : history + len(destination)].T + output_mean
