"""The built-in stimulus of a design."""

from analogbss.design.base import Design
from analogbss.signals import Signal
from analogbss.signals.generators import generate_fm_tones

_SAMPLES_PER_PERIOD, _SAMPLE_COUNT, _SEED = 32, 2000, 1996


def generate_swept_sources(design: Design) -> Signal:
    """Return one tone for each input, sweeping `design.stimulus_band` with a peak of 1."""
    band = design.stimulus_band
    sample_rate = float(f"{_SAMPLES_PER_PERIOD * band[1]:.2g}")
    duration = _SAMPLE_COUNT / sample_rate
    return generate_fm_tones(
        len(design.circuit.input_channels), band, duration, sample_rate, seed=_SEED
    )
