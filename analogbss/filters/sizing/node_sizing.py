"""Selection of each state's capacitor and each sum's conductance, for given margins."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats, create_log_grid
from analogbss.common.units import format_quantity
from analogbss.errors import UnreachableError
from analogbss.filters.sizing.amplifier import ScalableAmplifier
from analogbss.filters.sizing.initial_sizing import FilterCellSelection, InitialFilterSizing
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import OUTPUT_NODE, FlowBranch, FlowGraph, FlowNode

# Default capacitance of a state, including parasitics. sqrt(kT/C) is then 20 uV.
PREFERRED_CAPACITANCE = 10e-12
_MAX_PARALLEL_COPIES = 16
_MAX_ITERATIONS = 12

# Each margin is a pair: the value at `margin_fraction` 0, which is just feasible, and that at 1.
# Lag reduces a loop's damping in proportion to Q. These are the ratios of the damping to the
# reduction that is caused by a state's amplifier, and by a sum.
_STATE_DAMPING_MARGIN, _SUM_DAMPING_MARGIN = (4.0, 12.0), (2.5, 7.0)
# Ratio of one radian at a notch frequency to the delay of the amplifier that realises the notch.
_NOTCH_DELAY_MARGIN = (1.5, 4.0)
# Total droop of the sums at the highest in-band frequency, as a fraction of the tolerance.
_DROOP_BUDGET = (1.2, 0.6)
# Tuning compensates much of the droop, so it is infeasible only above this many tolerances.
_MAX_DROOP_TOLERANCES = 10.0
# A node is enlarged by up to this factor if a small zero branch then needs one amplifier, not two.
_MAX_ENLARGEMENT = 5.0


@dataclass(frozen=True)
class NodeSizer:
    """Sizes the nodes of `graph`. See `SizingStrategy` and `plan_filter` for the scales."""

    graph: FlowGraph
    target: FilterTarget
    constraints: FilterConstraints
    cells: FilterCellSelection
    capacitance_scale: float
    noise_scale: float = 1.0
    enlargements: Mapping[str, float] = field(default_factory=dict)

    def size_nodes(self, state_margin: float, sum_margin: float) -> InitialFilterSizing:
        """Return the sizing for the margin fractions of the states and of the sums.

        Each ranges from 0, the smallest feasible size, to 1, the preferred size.
        """
        nodes = self.graph.nodes
        sizing = InitialFilterSizing(self.graph, self.cells, {node.name: 0.0 for node in nodes})
        # Larger amplifiers load their input nodes, which then need larger amplifiers in turn.
        for _ in range(_MAX_ITERATIONS):
            capacitors = self._select_capacitors(sizing, state_margin)
            scales = {
                name: capacitance + self._get_load_capacitance(sizing, name)
                for name, capacitance in capacitors.items()
            }
            scales |= {
                node.name: self._select_conductance(sizing, node, sum_margin)
                for node in nodes
                if node.is_sum
            }
            has_converged = all(scales[name] <= 1.03 * sizing.node_scales[name] for name in scales)
            sizing = InitialFilterSizing(self.graph, self.cells, scales, capacitors)
            self._check_copy_counts(sizing)
            if has_converged:
                break
        return sizing

    @cached_property
    def _max_angular_frequency(self) -> float:
        """The highest frequency (rad/s) that counts towards the response error."""
        frequencies = self.target.fit_frequencies
        return float(2 * np.pi * frequencies[self.target.compute_in_band_mask(frequencies)].max())

    def _get_load_capacitance(self, sizing: InitialFilterSizing, node_name: str) -> float:
        """Return a node's parasitic capacitance (F), plus the external load if it is the output."""
        return sizing.parasitics[node_name] + self.constraints.load * (node_name == OUTPUT_NODE)

    def _check_copy_counts(self, sizing: InitialFilterSizing) -> None:
        for node in self.graph.nodes:
            for branch in self.graph.get_driving_branches(node.name):
                gm = sizing.get_transconductance(branch)
                if sizing.get_amplifier(branch).count_copies(gm) > _MAX_PARALLEL_COPIES:
                    raise self._create_speed_error(node)

    def _select_capacitors(
        self, sizing: InitialFilterSizing, margin_fraction: float
    ) -> dict[str, float]:
        states = [node for node in self.graph.nodes if not node.is_sum]
        ranges = [self._compute_capacitor_range(sizing, node) for node in states]
        if self.constraints.equal_capacitors:
            minima, preferred_values = zip(*ranges, strict=True)
            ranges = [(max(minima), max(*minima, min(preferred_values)))] * len(states)
        return {
            node.name: self._quantize_capacitor(
                _interpolate_margin(minimum, preferred, margin_fraction), minimum
            )
            for node, (minimum, preferred) in zip(states, ranges, strict=True)
        }

    def _quantize_capacitor(self, capacitance: float, minimum: float) -> float:
        """Round to a multiple of `unit_capacitor`, or else to three significant digits.

        The result (F) lies from `minimum` to `max_capacitor`.
        """
        maximum, unit = self.constraints.max_capacitor, self.constraints.unit_capacitor
        capacitance = min(capacitance, maximum)
        step = unit or 10.0 ** (math.floor(math.log10(capacitance)) - 2)
        min_count, max_count = math.ceil(minimum / step - 1e-9), math.floor(maximum / step + 1e-9)
        if unit and min_count > max_count:
            raise self._create_capacitor_error(
                f"no multiple of unit_capacitor={format_quantity(unit, 'F')} up to it reaches the "
                f"required {format_quantity(minimum, 'F')}"
            )
        capacitance = max(round(capacitance / step), min_count) * step
        return float(f"{min(capacitance, max_count * step if unit else maximum):.12g}")

    def _compute_capacitor_range(
        self, sizing: InitialFilterSizing, node: FlowNode
    ) -> tuple[float, float]:
        """Return the minimum feasible and the preferred explicit capacitor (F) of a state."""
        amplifier, branches = self.cells.state_amplifier, self.graph.get_driving_branches(node.name)
        load, max_capacitor = (
            self._get_load_capacitance(sizing, node.name),
            self.constraints.max_capacitor,
        )

        # The following bounds are on the total capacitance, which includes `load`.
        min_pole_gain = min(branch.gain_magnitude for branch in branches if branch.role == "pole")
        min_for_bias = amplifier.min_transconductance / min_pole_gain
        if min_for_bias - load > max_capacitor:
            min_bias = amplifier.model.get_bias_for_transconductance(amplifier.min_transconductance)
            raise self._create_capacitor_error(
                f"{_describe_poles(node)} too slow for it, even at the minimum bias of "
                + format_quantity(min_bias, "A")
            )
        pole_gm = node.natural_frequency * sizing.node_scales[node.name]
        damping_loss = node.quality_factor * amplifier.get_delay_capacitance(pole_gm)
        min_for_delay, preferred_for_delay = (
            margin * damping_loss for margin in _STATE_DAMPING_MARGIN
        )
        if min_for_delay - load > max_capacitor:
            raise self._create_capacitor_error(
                f"{_describe_poles(node)} too sensitive to the amplifiers' lag on that capacitance"
            )
        max_gain = max(branch.gain_magnitude for branch in branches)
        max_for_one_copy = amplifier.max_transconductance / max_gain
        # Parasitic capacitance is nonlinear and inexact, so the explicit capacitor is at least as
        # large, unless speed or `max_capacitor` prevents that.
        min_for_parasitics = min(
            load + sizing.parasitics[node.name], 0.99 * max_for_one_copy, load + max_capacitor
        )
        lower_bounds = [min_for_bias, min_for_delay, min_for_parasitics]
        for branch in self.graph.couplings:
            if branch.output == node.name and not branch.is_trim:
                lower_bounds.append(1.2 * self.constraints.min_capacitor / branch.gain)
            if branch.plus == node.name:
                # A coupling capacitor also feeds the next section's signal back.
                lower_bounds.append(4 * sizing.coupling_capacitances[branch.name])

        minimum = max(max(lower_bounds) - load, self.constraints.min_capacitor, 1e-15)
        if minimum > max_capacitor * (1 + 1e-9):
            raise self._create_capacitor_error(
                f"node {node.name} needs at least {format_quantity(minimum, 'F')}"
            )
        preferred_for_noise = self.noise_scale * PREFERRED_CAPACITANCE
        preferred = self.capacitance_scale * max(preferred_for_noise, preferred_for_delay)
        preferred = max(
            _enlarge_for_zeros(max(preferred, min_for_bias), branches, amplifier),
            self.enlargements.get(node.name, 1.0) * preferred_for_noise,
        )
        # Only a noise limit justifies more parallel amplifiers than the speed needs.
        copy_count = min(max(self.noise_scale, 1.0), _MAX_PARALLEL_COPIES / 2)
        return minimum, max(minimum, 0.99 * min(preferred, copy_count * max_for_one_copy) - load)

    def _select_conductance(
        self, sizing: InitialFilterSizing, node: FlowNode, margin_fraction: float
    ) -> float:
        """Return the smallest conductance (S) that keeps a sum fast for its poles, and flat."""
        amplifier, branches = self.cells.sum_amplifier, self.graph.get_driving_branches(node.name)
        max_gain = max(branch.gain_magnitude for branch in branches)
        min_gain = min(branch.gain_magnitude for branch in branches if branch.role != "zero")
        minimum = amplifier.min_transconductance / min_gain
        maximum = _MAX_PARALLEL_COPIES * amplifier.max_transconductance / max_gain
        if maximum < minimum:
            raise self._create_speed_error(node)

        # The following arrays have one value for each candidate conductance in `g`.
        g = create_log_grid(minimum, maximum, 25)
        capacitance = (
            self._get_load_capacitance(sizing, node.name)
            - self._compute_self_capacitance(node, sizing.node_scales[node.name])
            + self._compute_self_capacitance(node, g)
        )
        direct_gain = max(
            (branch.gain_magnitude for branch in branches if branch.role == "zero"), default=1.0
        )
        droop_db = self._compute_droop(g, capacitance, direct_gain)
        tolerance_db = self.constraints.tolerance / sum(other.is_sum for other in self.graph.nodes)
        damping_loss = node.natural_frequency * node.quality_factor * capacitance / g
        is_feasible = damping_loss * _SUM_DAMPING_MARGIN[0] <= 1
        is_feasible &= droop_db <= _MAX_DROOP_TOLERANCES * tolerance_db
        if not is_feasible.any():
            raise self._create_speed_error(node)

        # The lag of the direct branch moves the zeros, which raises the stop band.
        direct_gm = direct_gain * g
        notch_phase = node.notch_frequency * amplifier.get_delay_capacitance(direct_gm) / direct_gm
        # A cost of at most 1 satisfies all three margins.
        costs = np.maximum.reduce(
            [
                droop_db / (tolerance_db * _interpolate_margin(*_DROOP_BUDGET, margin_fraction)),
                damping_loss * _interpolate_margin(*_SUM_DAMPING_MARGIN, margin_fraction),
                notch_phase * _interpolate_margin(*_NOTCH_DELAY_MARGIN, margin_fraction),
            ]
        )
        costs *= self.capacitance_scale**margin_fraction
        is_acceptable = is_feasible & (costs <= max(1.0, 1.2 * costs[is_feasible].min()))
        conductance = float(g[is_acceptable.argmax()])
        enlarged = min(
            _enlarge_for_zeros(conductance, branches, amplifier),
            amplifier.max_transconductance / max_gain,
        )
        if self.noise_scale > 1:
            # Over the band, a sum with this conductance adds as much noise as a state.
            noise_capacitance = (self.noise_scale - 1) * PREFERRED_CAPACITANCE
            for_noise = noise_capacitance * self._max_angular_frequency * 2 / np.pi
            enlarged = max(enlarged, min(for_noise, maximum / 2))
        return _interpolate_margin(conductance, max(conductance, enlarged), margin_fraction)

    def _compute_self_capacitance(self, node: FlowNode, conductance: float | Floats) -> Any:
        """Return the capacitance (F) that a sum's driving amplifiers add to it at `conductance`."""
        amplifier, branches = self.cells.sum_amplifier, self.graph.get_driving_branches(node.name)
        input_capacitance = sum(
            amplifier.get_input_capacitance(conductance)
            for branch in branches
            if branch.minus == node.name
        )
        output_capacitances = (
            amplifier.get_output_capacitance(branch.gain_magnitude * conductance)
            for branch in branches
        )
        return sum(output_capacitances, input_capacitance)

    def _compute_droop(self, g: Floats, capacitance: Floats, direct_gain: float) -> Floats:
        """Return a sum's gain error (dB) at the highest in-band frequency, for conductances `g`."""
        amplifier, w = self.cells.sum_amplifier, self._max_angular_frequency
        direct_capacitance = amplifier.get_delay_capacitance(direct_gain * g) / max(
            direct_gain, 0.5
        )
        node_phase = w * capacitance / g
        direct_phase = w * direct_capacitance / g
        converter_phase = w * amplifier.get_delay_capacitance(g) / g
        gain = 1 / ((1 + 1j * direct_phase) * (1j * node_phase + 1 / (1 + 1j * converter_phase)))
        # The converter's lag causes peaking, which can cancel the droop. That cancellation depends
        # on approximate capacitances, so a tenth of the uncancelled droop is always added.
        return np.asarray(np.abs(20 * np.log10(np.abs(gain))) + np.log10(1 + node_phase**2))

    def _create_capacitor_error(self, cause: str) -> UnreachableError:
        max_capacitor = format_quantity(self.constraints.max_capacitor, "F")
        return UnreachableError(f"max_capacitor={max_capacitor} is infeasible: {cause}")

    def _create_speed_error(self, node: FlowNode) -> UnreachableError:
        amplifier = self.cells.sum_amplifier if node.is_sum else self.cells.state_amplifier
        max_bias = amplifier.model.get_bias_for_transconductance(amplifier.max_transconductance)
        problem = f"{_describe_poles(node)} too fast"
        w = self._max_angular_frequency
        if node.is_sum and w > node.natural_frequency * node.quality_factor:
            problem = f"a summing stage cannot stay flat to {format_quantity(w / math.tau, 'Hz')}"
        return UnreachableError(
            f"{problem}: the active constraint is the maximum bias in weak inversion, "
            f"{format_quantity(max_bias, 'A')}, even with {_MAX_PARALLEL_COPIES} amplifiers in "
            "parallel"
        )


def _interpolate_margin(minimum: float, preferred: float, margin_fraction: float) -> float:
    """Interpolate geometrically, from `minimum` at 0 to `preferred` at 1."""
    return float(minimum * (preferred / minimum) ** margin_fraction)


def _enlarge_for_zeros(
    node_scale: float, branches: list[FlowBranch], amplifier: ScalableAmplifier
) -> float:
    """Return `node_scale`, increased if one amplifier can then realise the smallest branch."""
    min_gain = min(branch.gain_magnitude for branch in branches if not branch.is_trim)
    required_scale = 1.02 * amplifier.min_transconductance / min_gain
    is_within_limit = node_scale < required_scale <= _MAX_ENLARGEMENT * node_scale
    return required_scale if is_within_limit else node_scale


def _describe_poles(node: FlowNode) -> str:
    """Return the subject and verb of a sentence about the poles of `node`."""
    frequency = format_quantity(node.natural_frequency / math.tau, "Hz")
    if node.quality_factor > 0.5:
        return f"the poles at {frequency} with Q {node.quality_factor:.3g} are"
    return f"the pole at {frequency} is"
