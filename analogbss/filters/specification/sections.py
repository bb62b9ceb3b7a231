"""Factorisation of a target into first- and second-order sections, arranged for dynamic range."""

from dataclasses import dataclass, replace

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.filters.specification.target import (
    FilterTarget,
    compute_quality_factors,
    evaluate_factored_response,
)


@dataclass(frozen=True)
class FilterSection:
    """A transfer function with one or two `poles` and at most as many `zeros`, in rad/s."""

    poles: tuple[complex, ...]
    zeros: tuple[complex, ...] = ()
    gain: float = 1.0

    @property
    def denominator(self) -> Floats:
        """The coefficients in ascending powers of s. The last is 1."""
        return np.asarray(np.poly(self.poles).real[::-1], float)

    @property
    def numerator(self) -> Floats:
        """The coefficients in ascending powers of s, padded to the length of `denominator`."""
        coefficients = self.gain * np.atleast_1d(np.poly(self.zeros)).real[::-1]
        return np.pad(coefficients, (0, self.spare_zero_count))

    @property
    def spare_zero_count(self) -> int:
        """The number of zeros that can still be added."""
        return len(self.poles) - len(self.zeros)

    @property
    def natural_frequency(self) -> float:
        """The geometric mean of the pole magnitudes, in rad/s."""
        return float(self.denominator[0] ** (1 / len(self.poles)))

    @property
    def quality_factor(self) -> float:
        return float(compute_quality_factors(np.array(self.poles)).max())

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return the complex gain at `frequencies` (Hz)."""
        zeros, poles = np.array(self.zeros), np.array(self.poles)
        return self.gain * evaluate_factored_response(zeros, poles, frequencies)


def split_into_sections(target: FilterTarget) -> list[FilterSection]:
    """Return sections whose product is `target`, from input to output.

    Every intermediate output has the same peak gain as the larger of the input and the final
    output. No section then overloads first, and none has a needlessly small signal.
    """
    frequencies = target.critical_frequencies
    paired_sections = _pair_poles_with_complex_zeros(target)
    narrowband_sections, narrowband_noise = _order_sections(
        _assign_real_zeros(paired_sections, target, is_wideband=False), frequencies
    )
    wideband_sections, wideband_noise = _order_sections(
        _assign_real_zeros(paired_sections, target, is_wideband=True), frequencies
    )
    # Band-pass sections need no summing stage, but for a wide band, high-pass and low-pass sections
    # have much less noise.
    is_wideband = narrowband_noise > 4 * wideband_noise

    sections, cumulative_gains = [], np.ones(len(frequencies))
    for section in wideband_sections if is_wideband else narrowband_sections:
        cumulative_gains = cumulative_gains * np.abs(section.compute_response(frequencies))
        sections.append(replace(section, gain=max(1.0, target.peak_gain) / cumulative_gains.max()))
        cumulative_gains *= sections[-1].gain
    preceding_gain = float(np.prod([section.gain for section in sections[:-1]]))
    return [*sections[:-1], replace(sections[-1], gain=target.gain / preceding_gain)]


def _compute_log_distance(root: complex, section: FilterSection) -> float:
    return float(abs(np.log(abs(root) / section.natural_frequency)))


def _pair_poles_with_complex_zeros(target: FilterTarget) -> list[FilterSection]:
    """Group the poles into sections, and assign each pair of complex zeros to one.

    Sections get their nearest zeros in order of descending Q, because a nearby zero reduces the
    peak of a high-Q section the most.
    """
    zeros, poles, _ = target.zpk
    unassigned_zeros = zeros[zeros.imag > 0].tolist()
    real_poles = sorted(poles[poles.imag == 0].tolist(), key=abs)
    sections = [FilterSection((pole, pole.conjugate())) for pole in poles[poles.imag > 0].tolist()]
    while len(sections) < len(unassigned_zeros):
        sections.append(FilterSection((real_poles.pop(0), real_poles.pop())))
    sections.sort(key=lambda section: -section.quality_factor)
    for index, section in enumerate(sections[: len(unassigned_zeros)]):
        zero = min(unassigned_zeros, key=lambda root: _compute_log_distance(root, section))
        unassigned_zeros.remove(zero)
        sections[index] = replace(section, zeros=(zero, zero.conjugate()))
    return sections + [FilterSection((pole,)) for pole in real_poles]


def _assign_real_zeros(
    sections: list[FilterSection], target: FilterTarget, *, is_wideband: bool
) -> list[FilterSection]:
    """Assign each real zero to the nearest section that can take it.

    Zeros at the origin go to the lowest-frequency sections. With `is_wideband` they fill one
    section at a time, and otherwise they are distributed evenly.
    """
    zeros = target.zpk[0]
    sections = sorted(sections, key=lambda section: section.natural_frequency)
    for zero in sorted(zeros[zeros.imag == 0].tolist(), key=abs, reverse=True):
        candidates = [section for section in sections if section.spare_zero_count]
        if zero:
            selected = min(candidates, key=lambda section: _compute_log_distance(zero, section))
        elif is_wideband:
            selected = candidates[0]
        else:
            selected = min(
                candidates, key=lambda section: (len(section.zeros), -len(section.poles))
            )
        sections[sections.index(selected)] = replace(selected, zeros=(*selected.zeros, zero))
    return sections


def _order_sections(
    sections: list[FilterSection], frequencies: Floats
) -> tuple[list[FilterSection], float]:
    """Order `sections` greedily, by the noise gain from each one's output to the filter's output.

    Returns the ordered sections and the sum of their squared noise gains.
    """
    remaining = [(section, np.abs(section.compute_response(frequencies))) for section in sections]
    peak_gain = np.prod([gains for _, gains in remaining], axis=0).max()
    upstream_gains, ordered_sections, noise_power = np.ones(len(frequencies)), [], 0.0
    while remaining:
        # [candidate, frequency]: each candidate's gain, and that of all sections after it.
        gains = np.array([section_gains for _, section_gains in remaining])
        noise_gains = np.array(
            [np.delete(gains, index, axis=0).prod(axis=0) for index in range(len(gains))]
        )
        noise_gains *= (upstream_gains * gains).max(axis=1, keepdims=True) / peak_gain
        # Downstream gain at the highest frequency is penalised: it reduces a sum's bandwidth.
        best_index = int((noise_gains.max(axis=1) * noise_gains[:, -1].clip(1) ** 0.3).argmin())
        section, section_gains = remaining.pop(best_index)
        ordered_sections.append(section)
        upstream_gains = upstream_gains * section_gains
        noise_power += noise_gains[best_index].max() ** 2
    return ordered_sections, noise_power
