"""Learns, maps and simulates a separator on recorded speech."""

from functools import partial

import numpy as np
import soundfile
from scipy import signal

import analogbss
from analogbss.network.mixing import create_random_network
from tests.reference import recordings
from tests.reference.learning_runs import fit_output_sir

SPEECH_RATE = 8000
TAP_COUNT = 128


def write_speech(path, seed, duration=4.0):
    """Write two talkers, mixed by second-order paths, as 16-bit audio. Return the talkers."""
    talkers = recordings.generate_sources(
        "speech", 2, round(duration * recordings.SAMPLE_RATE), seed
    )
    sources = signal.resample_poly(talkers, SPEECH_RATE, recordings.SAMPLE_RATE)
    paths = create_random_network(seed, band=(200, 1500)).paths
    mixtures = recordings.apply_response(
        partial(recordings.compute_mixing_matrix, paths, 2), sources, SPEECH_RATE
    )
    soundfile.write(path, 0.9 * mixtures / np.abs(mixtures).max(), SPEECH_RATE, "PCM_16")
    return sources


def run_speech_chain(directory, seed, level="behavioural", duration=4.0):
    """Return each channel's SIR (dB) in the mixture, after learning and after simulation."""
    mixture, learned, output = (directory / name for name in ("mix.wav", "learned", "out.wav"))
    sources = write_speech(mixture, seed, duration)
    design = analogbss.map(analogbss.learn(mixture, learned).network)
    analogbss.simulate(design, mixture, output, level=level, keep=False)
    paths = mixture, learned / "separated.wav", output
    return [fit_output_sir(soundfile.read(path)[0], sources, TAP_COUNT) for path in paths]
