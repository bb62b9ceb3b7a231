"""The built-in stimulus of a separator."""

from analogbss.design.base import Design
from analogbss.design.stimulus import generate_swept_sources
from analogbss.network import Network
from analogbss.network.mixing import mix_sources
from analogbss.signals import Signal


def generate_swept_mixtures(design: Design, mixing_system: Network) -> tuple[Signal, Signal]:
    """Return swept-tone sources and their mixtures, which peak at the rated amplitude."""
    sources = generate_swept_sources(design)
    mixtures = mix_sources(mixing_system, sources)
    gain = design.amplitude / mixtures.peak
    return sources.with_gain(gain), mixtures.with_gain(gain)
