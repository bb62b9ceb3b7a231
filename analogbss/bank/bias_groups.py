"""Chooses the bands that share a bias line, and sizes them for one current and one amplitude."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from analogbss.bank.band_sizing import BandSizer, get_shared_bias, limit_amplitude
from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.errors import UnreachableError
from analogbss.filters.design import FilterDesign
from analogbss.filters.specification.target import FilterTarget

# The ratios of centre frequencies within a group that are tried by default: one to three octaves.
_DEFAULT_SPANS = (2.0, 4.0, 8.0)
# Keeps bands that are nominally a whole span apart in one group.
_SPAN_MARGIN = 1.02
_MAX_AMPLITUDE_ROUNDS = 4

# Indices into the bands, by descending centre frequency.
type BiasGroup = list[int]


def group_bands(sizer: BandSizer, targets: Sequence[FilterTarget], span: float) -> list[BiasGroup]:
    """Group the bands of one topology whose centres are within the ratio `span`, from the top.

    A `span` of 0 gives each band a group of its own.
    """
    centres = [target.centre_frequency for target in targets]
    groups, open_groups = [], dict[str, BiasGroup]()
    for index in sorted(range(len(targets)), key=lambda index: -centres[index]):
        name = sizer.select_topology_name(targets[index])
        group = open_groups.get(name)
        if group and centres[group[0]] <= _SPAN_MARGIN * span * centres[index]:
            group.append(index)
        else:
            open_groups[name] = [index]
            groups.append(open_groups[name])
    return groups


def select_default_span(sizer: BandSizer, targets: Sequence[FilterTarget]) -> float:
    """Return an octave, or a wider span if that is needed for two bands a group on average."""
    max_group_count = math.ceil(len(targets) / 2)
    return next(
        (
            span
            for span in _DEFAULT_SPANS
            if len(group_bands(sizer, targets, span)) <= max_group_count
        ),
        _DEFAULT_SPANS[-1],
    )


def size_groups(
    sizer: BandSizer,
    targets: Sequence[FilterTarget],
    groups: Sequence[BiasGroup],
    min_biases: Sequence[float],
) -> list[FilterDesign]:
    """Size every band, so that each has its dynamic range at the lowest of their amplitudes.

    `min_biases` has the lowest current (A) of each band's shared bias line.
    """
    # The top band of a group has the smallest capacitors. At the lowest current it distorts
    # most, and at the highest it has the least headroom. So those two give the first amplitude.
    first_sizer = replace(sizer, confirms_amplitude=True)
    designs = _size_group(first_sizer, targets, min_biases, {}, groups[-1][:1])
    designs |= _size_group(sizer, targets, min_biases, designs, groups[0][:1])
    amplitude = min(design.amplitude for design in designs.values())
    for _ in range(_MAX_AMPLITUDE_ROUNDS):
        sizer = replace(sizer, max_amplitude=amplitude)
        size_group = partial(_size_group, sizer, targets, min_biases, designs)
        for group_designs in map_parallel(size_group, groups):
            designs = designs | group_designs
        amplitude = min(amplitude, *(design.amplitude for design in designs.values()))
        if amplitude == sizer.max_amplitude:
            break
    return [limit_amplitude(designs[index], amplitude) for index in range(len(targets))]


def _size_group(
    sizer: BandSizer,
    targets: Sequence[FilterTarget],
    min_biases: Sequence[float],
    previous_designs: Mapping[int, FilterDesign],
    group: BiasGroup,
) -> dict[int, FilterDesign]:
    """Size the bands of `group` at the highest bias that any of them needs.

    The `previous_designs` that are still valid are kept. The highest band usually needs the most
    current, so each band is usually sized once.
    """
    designs = {index: previous_designs[index] for index in group if index in previous_designs}
    bias = max([min_biases[group[0]], *map(get_shared_bias, designs.values())])
    attempted_biases: dict[int, float] = {}

    def needs_sizing(index: int) -> bool:
        if (design := designs.get(index)) is None:
            return True
        if not (band_bias := get_shared_bias(design)) or attempted_biases.get(index) == bias:
            return False
        return band_bias != bias or not sizer.meets_dynamic_range(design)

    while (index := next(filter(needs_sizing, group), None)) is not None:
        report_progress(f"Sizing band {index + 1}")
        try:
            designs[index] = sizer.size_band(targets[index], bias)
        except UnreachableError as error:
            raise UnreachableError(f"band {index + 1}: {error}") from None
        attempted_biases[index] = bias = max(bias, get_shared_bias(designs[index]))
    return designs
