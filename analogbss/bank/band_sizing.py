"""Sizes one band of a bank as a filter. No other module of this package calls filter sizing."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

from analogbss.bank.design import get_band_constraints
from analogbss.characterization.reference_voltage import balance_headroom
from analogbss.design.requirements import Requirements
from analogbss.errors import UnreachableError
from analogbss.filters.design import FilterDesign
from analogbss.filters.sizing.input_range import compute_input_range
from analogbss.filters.sizing.rating import MERIT_THD, NOISE_LIMIT_NAMES, FilterProblem
from analogbss.filters.sizing.selection import CandidateSelector
from analogbss.filters.sizing.sizer import size_filter
from analogbss.filters.specification.constraints import (
    DEFAULT_TOPOLOGY,
    STOP_BAND_LIMIT_DB,
    FilterConstraints,
)
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import get_topology
from analogbss.filters.topologies.resonator import ResonatorTopology
from analogbss.pdk.process import Process
lazy from analogbss.verification.headroom import find_failed_corners

# The first has the wider linear range. The second has less capacitance, and so needs less power
# at a low dynamic range, where the capacitors are small.
_RESONATOR_CELLS = ("efficient_wide_amplifier", "compact_amplifier")
# Factor on the model's noise with which a band that is already sized must meet a new limit. It is
# below the optimiser's margin, so that a small change of the amplitude needs no new sizing.
_NOISE_MARGIN = 1.015
# Below the limit, because the whole bank is measured at other frequencies than a band.
_MAX_STOP_BAND_DB = STOP_BAND_LIMIT_DB - 0.1
_BIAS_INCREASE, _MAX_BIAS_INCREASES = 1.2, 3


class SingleCellResonator(ResonatorTopology):
    """The resonator with one cell throughout, so that similar bands need similar currents.

    A band may be sized several times, so power-up and overload are left to the finished bank.
    """

    needs_recovery_check = False
    # One band would otherwise double the current of every band on its line.
    max_model_error = math.inf
    narrower_cells = ()  # type: ignore[assignment]

    def __init__(self, cell: str = _RESONATOR_CELLS[0]) -> None:
        self.state_cell = cell


def get_shared_bias(design: FilterDesign) -> float:
    """Return the current (A) of the one bias line of `design`, or 0 if its lines are separate."""
    if not get_topology(design.constraints.topology).has_shared_bias:
        return 0.0
    (current,) = design.circuit.biases.values()
    return current


def add_distortion_limit(
    target: FilterTarget, constraints: FilterConstraints, process: Process, bank: Requirements
) -> Requirements:
    """Return the requirements of a `bank`, with a THD limit if distortion sets its amplitude."""
    if not FilterProblem(target, constraints, process, bank).chooses_amplitude:
        return bank
    return replace(bank, limits={"thd": MERIT_THD} | bank.limits)


def limit_amplitude(design: FilterDesign, amplitude: float) -> FilterDesign:
    """Return `design`, rated and estimated for at most `amplitude` (V)."""
    if amplitude >= design.amplitude:
        return design
    input_range = compute_input_range(
        design.testbenches.behavioural,
        design.target,
        amplitude,
        design.requirements.limits.get("thd"),
    )
    dynamic_range = design.estimated.dynamic_range
    if dynamic_range is not None:
        dynamic_range += 20 * math.log10(amplitude / design.amplitude)
    estimated = replace(design.estimated, thd=input_range.thd, dynamic_range=dynamic_range)
    return replace(design, amplitude=amplitude, estimated=estimated)


@dataclass(frozen=True)
class BandSizer:
    """Sizes the bands of one bank.

    Attributes
    ----------
    constraints : FilterConstraints
        Those of the bank. Its totals are not applied.
    requirements : Requirements
        Those of each band.
    process : Process
        At the bank's supply, reference and temperature.
    resonator : SingleCellResonator
        The topology of the bands that it realises, unless `constraints` name another.
    max_amplitude : float or None
        The amplitude (V) to which other bands limit the bank. The dynamic range is rated at it.
    confirms_amplitude : bool
        Whether ngspice measures a band's THD, and sizing lowers the amplitude if it is too high.
    minimizes_bias : bool
        Whether a shared bias is as low as possible, even if no noise limit is given.
    """

    constraints: FilterConstraints
    requirements: Requirements
    process: Process
    resonator: SingleCellResonator = field(default_factory=SingleCellResonator)
    max_amplitude: float | None = None
    confirms_amplitude: bool = False
    minimizes_bias: bool = False

    def select_topology_name(self, target: FilterTarget) -> str:
        """Return the topology that is tried first for `target`."""
        if self.constraints.topology == DEFAULT_TOPOLOGY:
            with suppress(UnreachableError):
                self.resonator.build_flow_graph(target)
                return self.resonator.name
        return self.constraints.topology

    def select_cell(self, targets: Sequence[FilterTarget], is_supply_reduced: bool) -> Self:
        """Return the sizer with the best cell for the resonators, and with the bank's reference.

        The highest feasible band draws the most power, so it decides. At a reduced supply, a cell
        that keeps its operating point at every corner is preferred.
        """
        process, name = self.process, self.resonator.name
        resonances = [target for target in targets if self.select_topology_name(target) == name]
        if not resonances:
            if not is_supply_reduced:
                return self
            vref = get_topology(self.constraints.topology).select_reference_voltage(process)
            return replace(self, process=replace(process, vref=vref))
        sizers = []
        for cell in _RESONATOR_CELLS:
            vref = balance_headroom(process, cell) if is_supply_reduced else process.vref
            resonator = SingleCellResonator(cell)
            sizers.append(replace(self, process=replace(process, vref=vref), resonator=resonator))
        for target in sorted(resonances, key=lambda target: -target.centre_frequency):
            costs = [sizer._estimate_cost(target) for sizer in sizers]
            if min(costs) < math.inf:
                break
        sizers = [sizers[index] for index in sorted(range(len(costs)), key=costs.__getitem__)]
        if is_supply_reduced:
            return next((sizer for sizer in sizers if sizer._has_headroom(target)), sizers[0])
        return sizers[0]

    def _estimate_cost(self, target: FilterTarget) -> float:
        """Return the optimiser's objective for a resonator, or infinity if it is infeasible."""
        constraints = get_band_constraints(self.constraints, self.resonator.name)
        selector = CandidateSelector(
            FilterProblem(target, constraints, self.process, self.requirements)
        )
        candidates = selector.rank_candidates([self.resonator], has_fallback=True)
        return candidates[0].objective if candidates else math.inf

    def _has_headroom(self, target: FilterTarget) -> bool:
        constraints = get_band_constraints(self.constraints, self.resonator.name)
        with suppress(UnreachableError):
            return not find_failed_corners(self.size_with_constraints(target, constraints))
        return False

    @property
    def has_noise_limit(self) -> bool:
        """Whether a limit on noise makes sizing find the least power."""
        return not self.requirements.limits.keys().isdisjoint(NOISE_LIMIT_NAMES)

    @property
    def _max_input_noise(self) -> float:
        """The input-referred noise (V) that gives the dynamic range at `max_amplitude`."""
        dynamic_range = self.requirements.limits.get("dynamic_range")
        if dynamic_range is None or self.max_amplitude is None:
            return math.inf
        return float(self.max_amplitude / math.sqrt(2) / 10 ** (dynamic_range / 20))

    def meets_dynamic_range(self, design: FilterDesign) -> bool:
        """Whether `design` has the required dynamic range at `max_amplitude`, on the model."""
        return _NOISE_MARGIN * (design.estimated.input_noise_rms or 0.0) <= self._max_input_noise

    def size_band(self, target: FilterTarget, min_bias: float) -> FilterDesign:
        """Size a band. A shared bias is at least `min_bias` (A), unless that is infeasible."""
        topology = self.select_topology_name(target)
        constraints = get_band_constraints(self.constraints, topology)
        if self.minimizes_bias and get_topology(topology).has_shared_bias:
            constraints = replace(constraints, optimize="area")
        if min_bias:
            with suppress(UnreachableError):
                return self._size_for_stop_band(target, constraints, min_bias)
        try:
            return self._size_for_stop_band(target, constraints, 0.0)
        except UnreachableError:
            if topology == self.constraints.topology:
                raise
        constraints = get_band_constraints(self.constraints, self.constraints.topology)
        return self.size_with_constraints(target, constraints)

    def _size_for_stop_band(
        self, target: FilterTarget, constraints: FilterConstraints, min_bias: float
    ) -> FilterDesign:
        """Size a band, and raise a shared bias while feedthrough lifts the stop band too far."""
        design = self.size_with_constraints(target, constraints, min_bias)
        with suppress(UnreachableError):
            for _ in range(_MAX_BIAS_INCREASES):
                if design.measured.stop_band <= _MAX_STOP_BAND_DB or not get_shared_bias(design):
                    break
                min_bias = _BIAS_INCREASE * get_shared_bias(design)
                design = self.size_with_constraints(target, constraints, min_bias)
        return design

    def size_with_constraints(
        self, target: FilterTarget, constraints: FilterConstraints, min_bias: float = 0.0
    ) -> FilterDesign:
        """Size a band for its own `constraints`, with a shared bias of at least `min_bias` (A)."""
        limits = dict(self.requirements.limits)
        if self._max_input_noise < limits.get("input_noise_rms", math.inf):
            limits["input_noise_rms"] = self._max_input_noise
        return size_filter(
            target,
            constraints,
            self.process,
            "band",
            replace(self.requirements, limits=limits),
            min_bias,
            measures_limits=self.confirms_amplitude and "thd" in limits,
            topology=self.resonator if constraints.topology == self.resonator.name else None,
        ).design
