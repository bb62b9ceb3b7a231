"""The transform of a wide band-stop target to a high-pass prototype.

In a direct cascade, one section would strongly attenuate half of the pass band. The next would
amplify it again, together with the offsets and noise in between. Substituting s + centre² / s for s
in a high-pass cascade, which turns each integrator into a resonator, avoids that gain.
"""

import numpy as np

from analogbss.common.numerics import Complexes
from analogbss.filters.specification.sections import split_into_sections
from analogbss.filters.specification.target import FilterTarget

# Maximum DC gain from an inner node to the output for which the direct cascade is used.
_MAX_OFFSET_GAIN = 6.0


def find_highpass_prototype(target: FilterTarget) -> tuple[FilterTarget, float]:
    """Return `(prototype, centre_frequency)`, with the frequency in rad/s.

    Returns `(target, 0.0)` if the direct cascade is adequate or `target` has no such prototype.
    """
    zeros, poles, gain = target.zpk
    sections = split_into_sections(target)
    dc_gains = np.abs([section.compute_response(np.zeros(1))[0] for section in sections])
    offset_gain = np.cumprod(dc_gains[:0:-1]).max(initial=0)
    if len(zeros) < len(poles) or offset_gain <= _MAX_OFFSET_GAIN:
        return target, 0.0
    centre_frequency = float(np.exp(np.log(np.abs(poles)).mean()))
    prototype_zeros = _merge_mirrored_roots(zeros, centre_frequency)
    prototype_poles = _merge_mirrored_roots(poles, centre_frequency)
    if 2 * len(prototype_zeros) == 2 * len(prototype_poles) == len(poles):
        prototype = FilterTarget.from_roots(target.title, prototype_zeros, prototype_poles, gain)
        frequencies = target.critical_frequencies
        transformed_gains = prototype.compute_response(
            frequencies - (centre_frequency / 2 / np.pi) ** 2 / frequencies
        )
        error = np.abs(transformed_gains - target.compute_response(frequencies)).max()
        if error < 1e-5 * target.peak_gain:
            return prototype, centre_frequency
    return target, 0.0


def _merge_mirrored_roots(roots: Complexes, centre_frequency: float) -> Complexes:
    """Map each pair of roots r and `centre_frequency`² / r to one prototype root, their sum."""
    radii = np.abs(roots) / centre_frequency
    outer_roots = roots[np.where(np.abs(radii - 1) < 1e-6, roots.imag > 0, radii > 1)]
    sums = outer_roots + centre_frequency**2 / outer_roots
    return np.asarray(sums * (np.abs(sums) > 1e-5 * centre_frequency))
