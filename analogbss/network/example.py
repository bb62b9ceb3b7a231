"""The demo's input: the mixing system of the thesis's chapter 6, scaled to audio frequencies."""

from analogbss.network.mixing import mix_sources
from analogbss.network.network import Network, Path
from analogbss.signals import Signal
from analogbss.signals.generators import generate_fm_tones

# H12 = 0.6 (s+1)(s+4) / ((s+6)(s+7)) and H21 = 0.4 (s+2)(s+3) / ((s+5)(s+8)), 1000 times faster.
EXAMPLE_MIXING_SYSTEM = Network(
    2, (Path(1, 2, (42, 13), (-22.8, -4.8), 0.6), Path(2, 1, (40, 13), (-13.6, -3.2), 0.4))
).with_time_scale(1000)


def create_example_recording(seed: int) -> Signal:
    """Return two seconds of mixed FM tones with a peak of 0.95."""
    sources = generate_fm_tones(2, (100, 6000), 2.0, 48_000, seed)
    mixtures = mix_sources(EXAMPLE_MIXING_SYSTEM, sources)
    return mixtures.with_gain(0.95 / mixtures.peak)
