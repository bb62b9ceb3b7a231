"""The initial sizing of a separator: its state capacitances and summing-stage biases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.circuit import CellModel
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import UnreachableError
from analogbss.network import Network, Path
from analogbss.network.ladder import Ladder

# A state's capacitance (F), including parasitics. At the preferred value sqrt(kT/C) is 20 uV.
MIN_CAPACITANCE, PREFERRED_CAPACITANCE, MAX_CAPACITANCE = 1e-12, 10e-12, 500e-12
MAX_CELL_COUNT = 1000
# Biases stay inside their valid range by this factor, to allow tuning.
_TUNING_MARGIN = 1.25
# The largest weight uses at most this fraction of a multiplier's full scale.
_MAX_FULL_SCALE_FRACTION = 0.85
# Phase lag (rad) of a summing stage at the upper band edge. A larger one would save power.
_MAX_PHASE_LAG = 0.01


@dataclass(frozen=True)
class SeparatorCellSelection:
    """The models of the cells in a separator's signal path.

    `multiplier` is the cell that applies a weight. If it is `amplifier`, each weight is the ratio
    of two transconductances, and is set by a bias current instead of a voltage.
    """

    amplifier: CellModel
    multiplier: CellModel

    @property
    def has_bias_weights(self) -> bool:
        return self.multiplier.cell == self.amplifier.cell

    @property
    def delay_capacitance(self) -> float:
        """The amplifier's delay times its transconductance (F), at the maximum usable bias."""
        return self.amplifier.get_delay_capacitance(get_usable_currents(self.amplifier)[1])


@dataclass(frozen=True)
class SummingStageBiases:
    """The bias currents (A) of the cells of one channel's summing stage.

    With bias weights, `multiplier` is the bias that a full-scale weight would need.
    """

    converter: float
    multiplier: float
    buffer: float


@dataclass(frozen=True)
class InitialSeparatorSizing:
    """The values that stay fixed while a separator's ladders are tuned.

    Attributes
    ----------
    cells : SeparatorCellSelection
        The cell models.
    summers : list of SummingStageBiases
        The summing stage of each channel.
    state_capacitances : list of ndarray
        For each path, the capacitance (F) of each state, including parasitics.
    damping_capacitance : float
        The capacitor (F) on every summing node, or 0 for none.
    has_buffers : bool
        Whether each output is buffered. Otherwise it is its channel's summing node.
    """

    cells: SeparatorCellSelection
    summers: list[SummingStageBiases]
    state_capacitances: list[Floats]
    damping_capacitance: float = 0.0
    has_buffers: bool = True

    def get_sum_node(self, channel: int) -> str:
        """Return the name of the summing node of `channel`, which counts from 1."""
        return f"sum{channel}" if self.has_buffers else f"y{channel}"


def plan_separator(
    network: Network,
    ladders: Sequence[Ladder],
    cells: SeparatorCellSelection,
    max_frequency: float,
    load: float,
    time_scale: float,
) -> InitialSeparatorSizing:
    """Return a sizing for signals up to `max_frequency` (Hz), with `load` (F) on each output.

    `ladders` has one entry for each path. `time_scale` has already been applied to `network`, and
    is needed only to suggest another. Raises `UnreachableError` if the network is infeasible.
    """
    check_cell_count(2 * network.channels + sum(max(1, 3 * path.order) for path in network.paths))
    path_ladders = list(zip(network.paths, ladders, strict=True))
    _check_time_scale(path_ladders, cells, time_scale)
    summers = []
    for channel in range(1, network.channels + 1):
        max_weight = max(
            (np.abs(ladder.weights).max() for path, ladder in path_ladders if path.to == channel),
            default=0.0,
        )
        summers.append(_size_summing_stage(channel, max_weight, cells, max_frequency, load))
    capacitances = [_size_state_capacitances(path, ladder, cells) for path, ladder in path_ladders]
    return InitialSeparatorSizing(cells, summers, capacitances)


def check_cell_count(cell_count: int) -> None:
    """Raise `UnreachableError` if `cell_count` exceeds `MAX_CELL_COUNT`."""
    if cell_count > MAX_CELL_COUNT:
        raise UnreachableError(
            f"the network needs {cell_count} cells and the limit is {MAX_CELL_COUNT}; "
            "use fewer channels or a lower order"
        )


def get_usable_currents(*models: CellModel) -> tuple[float, float]:
    """Return the bias range (A) that is valid for all `models`, with a margin for tuning."""
    minima, maxima = zip(*(model.valid_currents for model in models), strict=True)
    return max(minima) * _TUNING_MARGIN, min(maxima) / _TUNING_MARGIN


def get_usable_transconductances(model: CellModel) -> tuple[float, float]:
    """Return the transconductance range (S) that corresponds to `get_usable_currents`."""
    min_gm, max_gm = map(model.get_transconductance, get_usable_currents(model))
    return min_gm, max_gm


def _size_summing_stage(
    channel: int,
    max_weight: float,
    cells: SeparatorCellSelection,
    max_frequency: float,
    load: float,
) -> SummingStageBiases:
    amplifier, multiplier = cells.amplifier, cells.multiplier
    min_gm, max_gm = get_usable_transconductances(amplifier)
    min_bias, max_bias = get_usable_currents(amplifier, multiplier)
    w = 2 * np.pi * max_frequency
    weight_limit = _MAX_FULL_SCALE_FRACTION * multiplier.get_transconductance(max_bias) / min_gm
    if max_weight > weight_limit:
        raise UnreachableError(
            f"output {channel} needs a weight of {max_weight:.3g}, which is infeasible: the active "
            "constraint is the ratio of the maximum to the minimum bias current. Weights up to "
            f"{weight_limit:.3g} are feasible"
        )
    if w * load > max_gm:
        raise UnreachableError(
            f"load={format_quantity(load, 'F')} is infeasible: an output buffer cannot drive it at "
            f"{format_quantity(max_frequency, 'Hz')}, even at its maximum bias of "
            f"{format_quantity(max_bias, 'A')}. It is feasible with a --load of "
            f"{format_quantity(max_gm / w, 'F')}, or with a --band that ends at "
            + format_quantity(max_gm / load / 2 / np.pi, "Hz")
        )
    # A weight's full scale is the ratio of the multiplier's to the converter's transconductance.
    full_scale = max(max_weight / _MAX_FULL_SCALE_FRACTION, 1.0)
    # The multiplier contributes about half of the stage's lag.
    bias_for_speed = 2 * full_scale * multiplier.at(max_bias)["lag"] * w / _MAX_PHASE_LAG
    bias_for_scale = multiplier.get_bias_for_transconductance(min_gm * full_scale)
    multiplier_bias = float(np.clip(max(bias_for_speed, bias_for_scale), min_bias, max_bias))
    converter_gm = min(multiplier.get_transconductance(multiplier_bias) / full_scale, max_gm)
    buffer_gm = np.clip(w * (load + cells.delay_capacitance) / _MAX_PHASE_LAG, min_gm, max_gm)
    return SummingStageBiases(
        converter=amplifier.get_bias_for_transconductance(converter_gm),
        multiplier=multiplier_bias,
        buffer=amplifier.get_bias_for_transconductance(buffer_gm),
    )


def _get_rate_ranges(ladder: Ladder) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum gm / C (rad/s) of the amplifiers into each state."""
    rates = np.abs(ladder.build_state_matrices()[0])
    return np.where(rates > 0, rates, np.inf).min(axis=1), rates.max(axis=1)


def _compute_min_capacitance(path: Path, cells: SeparatorCellSelection) -> float:
    # Amplifier lag reduces the damping in proportion to Q, so a high-Q path needs more capacitance.
    return max(MIN_CAPACITANCE, 8 * path.quality_factor * cells.delay_capacitance)


def get_capacitance_ranges(
    path: Path, ladder: Ladder, cells: SeparatorCellSelection
) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum capacitance (F) of each state of a dynamic `path`."""
    min_gm, max_gm = get_usable_transconductances(cells.amplifier)
    min_rates, max_rates = _get_rate_ranges(ladder)
    return (
        np.maximum(min_gm / min_rates, _compute_min_capacitance(path, cells)),
        np.minimum(max_gm / max_rates, MAX_CAPACITANCE),
    )


def _size_state_capacitances(path: Path, ladder: Ladder, cells: SeparatorCellSelection) -> Floats:
    """Return the capacitances (F) nearest to the preferred one that keep every bias usable."""
    if not path.order:
        return np.zeros(0)
    preferred = max(3 * _compute_min_capacitance(path, cells), PREFERRED_CAPACITANCE)
    return np.asarray(np.clip(preferred, *get_capacitance_ranges(path, ladder, cells)))


def _check_time_scale(
    path_ladders: Sequence[tuple[Path, Ladder]], cells: SeparatorCellSelection, time_scale: float
) -> None:
    """Raise `UnreachableError` unless usable biases and capacitances realise every path's poles."""
    min_gm, max_gm = get_usable_transconductances(cells.amplifier)
    min_bias, max_bias = (
        format_quantity(bias, "A") for bias in get_usable_currents(cells.amplifier)
    )
    # The range of factors by which all frequencies could be multiplied, and what sets each end.
    min_factor, max_factor, min_cause, max_cause = 0.0, np.inf, "", ""
    for path, ladder in path_ladders:
        if not path.order:
            continue
        min_rates, max_rates = _get_rate_ranges(ladder)
        rate_ratio = (max_rates / min_rates).max()
        min_capacitance = _compute_min_capacitance(path, cells)
        if rate_ratio > max_gm / min_gm or min_capacitance > MAX_CAPACITANCE:
            raise UnreachableError(
                f"{path} is infeasible: its poles are too far apart or their Q is too high. The "
                f"active constraint is the bias range, {min_bias} to {max_bias}: the "
                f"transconductances into one state may differ {max_gm / min_gm:.0f}-fold, and here "
                f"they differ {rate_ratio:.0f}-fold. Better damped poles would be feasible"
            )
        if (factor := min_gm / MAX_CAPACITANCE / min_rates.min()) > min_factor:
            min_factor = factor
            min_cause = (
                f"{path} is too slow for the minimum bias, {min_bias}, on the maximum capacitance, "
                + format_quantity(MAX_CAPACITANCE, "F")
            )
        if (factor := max_gm / min_capacitance / max_rates.max()) < max_factor:
            max_factor = factor
            max_cause = (
                f"{path} is too fast for the maximum bias, {max_bias}, on the minimum capacitance, "
                + format_quantity(min_capacitance, "F")
            )
    if min_factor > max_factor:
        raise UnreachableError(
            f"no time scale is feasible: at any scale, either {min_cause}, or {max_cause}. "
            f"Poles {min_factor / max_factor:.3g} times closer together would be feasible"
        )
    if not min_factor <= 1 <= max_factor:
        raise UnreachableError(
            f"time_scale={time_scale:g} is infeasible: {min_cause if min_factor > 1 else max_cause}"
            f". A --time-scale from {time_scale * min_factor * 1.01:.3g} to "
            f"{time_scale * max_factor / 1.01:.3g} is feasible"
        )
