"""The pairing and scaling of a target's sections."""

import numpy as np
from hypothesis import given

from analogbss.filters.specification.sections import split_into_sections
from tests.filters.helpers import draw_stable_system, load_target


@given(draw_stable_system())
def test_inner_sections_peak_no_higher_than_input_or_output(zpk):
    target = load_target(zpk)
    section_gains = [
        np.abs(section.compute_response(target.dense_frequencies))
        for section in split_into_sections(target)
    ]
    peak_gains = np.cumprod(section_gains, axis=0).max(axis=1)
    assert (peak_gains < 1.03 * max(1, target.peak_gain)).all()


def test_highest_q_poles_are_paired_with_nearest_zeros():
    target = load_target(family="elliptic", order=6, freq=1000, ripple=1, stop=60)
    sections = sorted(split_into_sections(target), key=lambda section: -section.quality_factor)
    notch_frequencies = [abs(section.zeros[0]) for section in sections]
    assert notch_frequencies == sorted(notch_frequencies)
