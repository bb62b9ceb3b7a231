"""Seeded random filter targets, and their transfer functions according to SciPy."""

import itertools

import numpy as np
from scipy import signal

# The SciPy name of each family.
FAMILIES = {
    "butterworth": "butter",
    "chebyshev1": "cheby1",
    "chebyshev2": "cheby2",
    "elliptic": "ellip",
    "bessel": "bessel_mag",
}
TYPES = ("lowpass", "highpass", "bandpass", "bandstop")
_MAX_QUALITY_FACTOR = 10


def compute_zpk(options):
    """Return the zeros, poles and gain for the `analogbss.size` options of a classical filter."""
    return signal.iirfilter(
        options["order"],
        2 * np.pi * np.squeeze(options["freq"]),
        rp=options.get("ripple"),
        rs=options.get("stop"),
        btype=options["type"],
        analog=True,
        ftype=FAMILIES[options["family"]],
        output="zpk",
    )


def draw_targets(seed, count):
    """Return the options of `count` targets, which cycle through every family and type.

    A target has 1 to 8 poles, edges from 10 Hz to 10 kHz and a Q of at most 10. The ripple is 0.1
    to 3 dB, the stop band 30 to 60 dB down, and the ratio of a band's edges 1.1 to 30.
    """
    rng = np.random.default_rng(seed)
    combinations = itertools.islice(itertools.cycle(itertools.product(FAMILIES, TYPES)), count)
    return [_draw_target(rng, family, filter_type) for family, filter_type in combinations]


def _draw_log_uniform(rng, low, high):
    return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.4g}")


def _draw_target(rng, family, filter_type):
    while True:
        options = {"family": family, "type": filter_type}
        if filter_type.startswith("band"):
            edge_ratio = 1 + _draw_log_uniform(rng, 0.1, 29)
            low = _draw_log_uniform(rng, 10, 1e4 / edge_ratio)
            options["order"] = int(rng.integers(1, 5))
            options["freq"] = [low, float(f"{low * edge_ratio:.4g}")]
        else:
            options["order"] = int(rng.integers(1, 9))
            options["freq"] = [_draw_log_uniform(rng, 10, 1e4)]
        if family in ("chebyshev1", "elliptic"):
            options["ripple"] = _draw_log_uniform(rng, 0.1, 3)
        if family in ("chebyshev2", "elliptic"):
            options["stop"] = round(rng.uniform(30, 60))
        poles = compute_zpk(options)[1]
        if (np.abs(poles) / (-2 * poles.real)).max() <= _MAX_QUALITY_FACTOR:
            return options
