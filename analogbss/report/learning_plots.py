"""The figures and the audio clips of a learning result."""

import base64
import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.lib.stride_tricks import sliding_window_view
lazy import soundfile

from analogbss.common.numerics import Floats, create_log_grid, to_decibels
from analogbss.learning.base import LearningHistory
from analogbss.learning.result import LearningResult
from analogbss.network import Network
from analogbss.report.style import add_line_legend, create_axes_grid

PLAYABLE_SAMPLE_RATES = (8000, 96_000)  # The range in Hz that every browser plays.
SPECTROGRAM_FRAME_COUNT = 400
SPECTROGRAM_RANGE_DB = 70
SIGNAL_TITLES = ("Channel", "Output")  # Of `LearningResult.before` and `LearningResult.after`.


def plot_convergence(history: LearningHistory) -> Figure:
    """Plot an online estimator's weights against time, or a cost against the iteration."""
    figure, axes = create_axes_grid(1, 1, 2.4)
    axis, labels = axes[0, 0], list(history.labels)
    if history.unit:
        axis.plot(history.steps, history.values, lw=1.2, label=labels)
        axis.set_ylabel("weight")
        axis.xaxis.set_major_formatter(EngFormatter(history.unit))
        add_line_legend(figure, len(labels))
    else:
        axis.plot(history.steps, history.values, ".-", lw=1.2)
        axis.set(xlabel="step", ylabel=labels[0])
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def plot_paths(network: Network, max_frequency: float) -> Figure:
    """Plot the gain and the phase of each path up to `max_frequency` (Hz)."""
    figure, axes = create_axes_grid(1, 2, 2.6)
    gain_axis, phase_axis = axes[0]
    min_frequency = max_frequency / 1000
    if pole_range := network.pole_frequency_range:
        min_frequency = min(min_frequency, pole_range[0] / 5)
    frequencies = create_log_grid(min_frequency, max_frequency, 60)
    for path in network.paths:
        response, label = path.compute_response(frequencies), f"to {path.to} from {path.source}"
        gain_axis.semilogx(frequencies, np.abs(response), lw=1.2, label=label)
        phase_axis.semilogx(frequencies, np.degrees(np.unwrap(np.angle(response))), lw=1.2)
    gain_axis.set(ylabel="gain", ylim=(0, None))
    phase_axis.set(ylabel="phase, degrees")
    phase_axis.xaxis.set_major_formatter(EngFormatter("Hz"))
    add_line_legend(figure, len(network.paths))
    return figure


def plot_spectrograms(result: LearningResult) -> Figure:
    """Plot each input channel beside its output, on the same colour scale."""
    before = result.before
    assert before.period
    figure, axes = create_axes_grid(before.channels, 2, 1.7)
    extent = (before.start, before.start + before.duration, 0, 0.5 / before.period)
    style = {"origin": "lower", "aspect": "auto", "cmap": "magma_r", "extent": extent}
    for index, row in enumerate(axes):
        images = [
            _compute_spectrogram(signal.values[:, index]) for signal in (before, result.after)
        ]
        peak_db = images[0].max()
        for axis, image, title in zip(row, images, SIGNAL_TITLES, strict=True):
            axis.imshow(image, vmin=peak_db - SPECTROGRAM_RANGE_DB, vmax=peak_db, **style)
            axis.grid(False)
            axis.set_title(f"{title} {index + 1}", fontsize=10)
            axis.xaxis.set_major_formatter(EngFormatter("s"))
            axis.yaxis.set_major_formatter(EngFormatter("Hz"))
    return figure


def encode_audio_clips(result: LearningResult) -> list[tuple[str, str]]:
    """Return a title and a WAV data URL for each channel and its output, which share one gain."""
    assert result.before.period
    sample_rate = round(np.clip(1 / result.before.period, *PLAYABLE_SAMPLE_RATES))
    clips = []
    for index in range(result.before.channels):
        columns = [signal.values[:, index] for signal in (result.before, result.after)]
        waveforms = [column - column.mean() for column in columns]
        gain = 0.9 / (max(np.abs(waveform).max() for waveform in waveforms) + 1e-300)
        for title, waveform in zip(SIGNAL_TITLES, waveforms, strict=True):
            buffer = io.BytesIO()
            soundfile.write(buffer, gain * waveform, sample_rate, "PCM_16", format="WAV")
            url = "data:audio/wav;base64," + base64.b64encode(buffer.getvalue()).decode()
            clips.append((f"{title} {index + 1}", url))
    return clips


def _compute_spectrogram(samples: Floats) -> Floats:
    """Return the power [frequency, time] in dB."""
    frame_length = int(np.clip(2 * np.sqrt(len(samples)), 16, 512))
    hop = max(1, len(samples) // SPECTROGRAM_FRAME_COUNT)
    frames = sliding_window_view(samples - samples.mean(), frame_length)[::hop]
    return to_decibels(np.abs(np.fft.rfft(frames * np.hanning(frame_length))).T ** 2)
