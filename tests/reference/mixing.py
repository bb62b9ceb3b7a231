"""Seeded mixing systems."""

from functools import partial

import numpy as np

from analogbss.network.mixing import create_random_network
from tests.reference import recordings
from tests.reference.recordings import SAMPLE_RATE

SAMPLE_COUNT = 40_000
FIRST_SEED = 50_000
# In Hz: the range from 2 to 20 rad/s at a sample rate of 50 Hz, scaled to SAMPLE_RATE.
POLE_FREQUENCY_RANGE = tuple(SAMPLE_RATE / 50 * omega / (2 * np.pi) for omega in (2, 20))


def create_mixing_system(seed, channel_count=2, order=2):
    """Return a random network, and a function from frequencies to its mixing matrix."""
    network = create_random_network(seed, channel_count, order, POLE_FREQUENCY_RANGE)
    return network, partial(recordings.compute_mixing_matrix, network.paths, channel_count)
