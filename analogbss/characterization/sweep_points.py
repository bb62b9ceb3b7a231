"""The pin voltages at which a cell is fitted and validated."""

from collections.abc import Mapping

import numpy as np

from analogbss.characterization.headroom import MAX_OUTPUT_DROP
from analogbss.circuit import Cell
from analogbss.circuit.cell_model import Interval
from analogbss.common.numerics import Floats

# The range (V) of each pin, relative to its quiescent voltage.
type VoltageRanges = Mapping[str, Interval]

# The key in `VoltageRanges` of the differential input, for a cell that is limited by headroom.
DIFFERENCE = "difference"


def build_trajectory(cell: Cell, ranges: VoltageRanges, point_count: int, seed: int) -> Floats:
    """Return offsets [point, pin] (V) along a smooth path that starts at the operating point.

    Each pin follows a clipped sine, so many points lie on the limits of `ranges`. Consecutive
    points are close, so that ngspice stays on one branch of the solution.
    """
    rng = np.random.default_rng(seed)
    cycle_counts = rng.permutation(np.geomspace(point_count / 45, point_count / 14, len(cell.pins)))
    cycle_counts *= rng.uniform(0.9, 1.1, len(cycle_counts))
    if cell.steepness > 1:
        cycle_counts.sort()
    angles = 2 * np.pi * np.outer(np.arange(point_count) / point_count, cycle_counts)
    path = np.clip(1.3 * np.sin(angles), -1, 1)
    if cell.steepness > 1:
        # ngspice does not converge after a large step across the steep region, so the first input
        # takes smaller steps near zero.
        path[:, 0] = np.sinh(np.arcsinh(2 * cell.steepness) * path[:, 0]) / (2 * cell.steepness)
    if cell.is_limited_by_headroom:
        max_difference = ranges[DIFFERENCE][1] / ranges[cell.pins[0]][1]
        path[:, 1] = path[:, 1].clip(path[:, 0] - max_difference, path[:, 0] + max_difference)
        path[:, -1] = np.maximum(path[:, -1], path[:, :-1].max(axis=1) - MAX_OUTPUT_DROP)
    low, high = np.array([ranges[pin] for pin in cell.pins]).T
    return np.asarray(np.where(low < 0, path, np.abs(path)) * high)


def build_validation_points(cell: Cell, ranges: VoltageRanges) -> Floats:
    """Return offsets [point, pin] (V) that are independent of the fitting points."""
    return build_trajectory(cell, ranges, 60 * len(cell.pins), seed=99)


def build_fitting_points(cell: Cell, ranges: VoltageRanges) -> tuple[Floats, Floats]:
    """Return offsets [point, pin] (V) to fit on, and the least-squares weight of each point."""
    full_scale = build_trajectory(cell, ranges, 120, seed=0)
    if not cell.has_tail:
        return full_scale, np.ones(len(full_scale))
    # Circuits depend on small-signal gains and offsets, so small trajectories get more weight.
    # A multiplier's weight input is large and differential even then.
    is_weight_pin = np.array([pin in cell.weight_pins for pin in cell.pins])
    small_signal = build_trajectory(cell, ranges, 45, seed=1) * np.where(is_weight_pin, 0.5, 0.15)
    if cell.has_weight:
        plus, minus = map(cell.pins.index, cell.weight_pins)
        small_signal[:, minus] = -small_signal[:, plus]
    common_mode = small_signal.copy()
    common_mode[:, 1] = common_mode[:, 0]
    groups = [(common_mode, 100.0), (small_signal, 10.0)]
    if cell.has_bump:
        # A high-Q filter needs the slope at the operating point to within 0.01%. A plain tanh has
        # no free parameter for that.
        near_zero = small_signal[::3] * np.where(is_weight_pin, 1, 0.1)
        # The trajectory is mostly at large weight inputs, so scaled copies cover the small ones.
        for scale in (1.0, 0.5, 0.25) if cell.has_weight else (1.0,):
            groups.append((near_zero * np.where(is_weight_pin, scale, 1), 1000 / scale))
    # A copy of each group with inverted signals keeps the model error from biasing the offsets.
    signs = np.where(is_weight_pin, 1, -1)
    groups += [(offsets * signs, weight) for offsets, weight in groups]
    groups.append((full_scale, 1.0))
    return (
        np.vstack([offsets for offsets, _ in groups]),
        np.concatenate([[weight] * len(offsets) for offsets, weight in groups]),
    )
