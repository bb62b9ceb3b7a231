"""Search over sizing strategies for the best filter on the behavioural model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import inf

from analogbss.circuit import CellModelLibrary
from analogbss.errors import InputError, UnreachableError
from analogbss.filters.sizing.amplifier import ScalableAmplifier
from analogbss.filters.sizing.initial_sizing import FilterCellSelection, InitialFilterSizing
from analogbss.filters.sizing.planner import BudgetExceededError, SizingStrategy, plan_filter
from analogbss.filters.sizing.sized_graph import SizedGraph
from analogbss.filters.sizing.tuning import FilterTuner
from analogbss.filters.specification.constraints import STOP_BAND_LIMIT_DB, FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import get_topology

# The search stops at a candidate whose errors are within this fraction of their limits.
_SUFFICIENT_ERROR_FRACTION = 0.45
# Fraction of the tolerance that leaves enough margin for the model's error.
_SAFE_ERROR_FRACTION = 0.8
# A trim's coupling capacitor is a few times this. A larger `min_capacitor` rules couplings out.
_MAX_MIN_CAPACITOR_FOR_COUPLINGS = 100e-15
_STRATEGIES = (
    SizingStrategy(),
    SizingStrategy(power_split=3),
    SizingStrategy(power_split=1 / 3),
    SizingStrategy(capacitance_scale=2),
    SizingStrategy(capacitance_scale=4),
    SizingStrategy(capacitance_scale=10),
)


@dataclass(frozen=True)
class SizingCandidate:
    """A tuned filter with its errors (dB) on the model, which are infinite if it is unusable."""

    strategy: SizingStrategy
    sized_graph: SizedGraph
    response_error: float = inf
    stopband_exceedance: float = inf


@dataclass(frozen=True)
class SizingSearch:
    """Sizes filters on the behavioural model of one process.

    Attributes
    ----------
    library : CellModelLibrary
        The models of `summing_cell`, and of the `state_cell` of each topology to be sized.
    summing_cell : str
        Name of the amplifier cell that drives the sums.
    process_limitations : str
        The known limitations of the process, which error messages give as the likely cause.
    scale : float
        Multiplies the preferred capacitance, which divides the noise power.
    """

    library: CellModelLibrary
    summing_cell: str
    process_limitations: str = ""
    scale: float = 1.0

    def find_best_candidate(
        self, target: FilterTarget, constraints: FilterConstraints
    ) -> SizingCandidate:
        """Return the first candidate with sufficiently small errors, or else the best one."""
        ranked_candidates = []
        for candidate in self._generate_candidates(target, constraints):
            error_fraction = candidate.response_error / constraints.tolerance
            is_unsafe = error_fraction > _SAFE_ERROR_FRACTION
            # The stop band only ranks candidates whose pass band is safe.
            if not is_unsafe:
                stopband_fraction = candidate.stopband_exceedance / STOP_BAND_LIMIT_DB
                error_fraction = max(error_fraction, stopband_fraction)
            # Larger capacitors cost area and power, so they must reduce the error to be chosen.
            cost = error_fraction * candidate.strategy.capacitance_scale**0.2
            ranked_candidates.append(((is_unsafe, cost), candidate))
            if error_fraction <= _SUFFICIENT_ERROR_FRACTION:
                break
        return min(ranked_candidates, key=lambda entry: entry[0])[1]

    def can_plan(self, target: FilterTarget, constraints: FilterConstraints) -> bool:
        """Return whether an initial sizing exists: a fast, necessary condition of `is_feasible`."""
        try:
            self._find_initial_sizing(target, constraints, _STRATEGIES[0])
        except InputError:
            return False
        return True

    def is_feasible(self, target: FilterTarget, constraints: FilterConstraints) -> bool:
        """Return whether some candidate meets the tolerance with margin for the model's error."""
        return self.can_plan(target, constraints) and any(
            candidate.response_error <= _SAFE_ERROR_FRACTION * constraints.tolerance
            for candidate in self._generate_candidates(target, constraints)
        )

    @cached_property
    def _amplifiers(self) -> dict[str, ScalableAmplifier]:
        amplifiers = {cell: ScalableAmplifier(model) for cell, model in self.library.models.items()}
        for cell, amplifier in amplifiers.items():
            if not amplifier.is_physical:
                cause = (
                    self.process_limitations or "the card's capacitances or leakage are unphysical"
                )
                raise InputError(f"{cell} has a negative capacitance or supply current: {cause}")
        return amplifiers

    def _find_initial_sizing(
        self, target: FilterTarget, constraints: FilterConstraints, strategy: SizingStrategy
    ) -> InitialFilterSizing:
        """Return the first feasible sizing, in order of preference.

        Coupling capacitors are preferred where the constraints allow them. The states use the
        topology's `state_cell`, unless only the summing amplifier is fast enough.
        """
        topology = get_topology(constraints.topology)
        allows_couplings = (
            not (constraints.equal_capacitors or constraints.unit_capacitor)
            and constraints.min_capacitor <= _MAX_MIN_CAPACITOR_FOR_COUPLINGS
        )
        allocates_noise = topology.allocates_noise and constraints.optimize != "area"
        state_cells = dict.fromkeys((topology.state_cell, self.summing_cell))
        amplifiers, errors = self._amplifiers, []
        for state_cell, use_couplings in product(
            state_cells, [True, False] if allows_couplings else [False]
        ):
            cells = FilterCellSelection(
                amplifiers[state_cell],
                amplifiers[self.summing_cell],
                self.library.vdd,
                constraints.half_count,
            )
            try:
                graph = topology.build_flow_graph(target, use_couplings=use_couplings)
                return plan_filter(
                    graph, target, constraints, cells, strategy, self.scale, allocates_noise
                )
            except UnreachableError as error:
                errors.append(error)
        raise _select_error(errors)

    def _generate_candidates(
        self, target: FilterTarget, constraints: FilterConstraints
    ) -> Iterator[SizingCandidate]:
        """Yield a tuned candidate for each strategy that gives a new initial sizing."""
        tuner = FilterTuner(target, self.library, constraints)
        previous_scales: list[dict[str, float]] = []
        for strategy in _STRATEGIES:
            if strategy.power_split != 1 and not constraints.power:
                continue
            try:
                sizing = self._find_initial_sizing(target, constraints, strategy)
            except UnreachableError:
                if previous_scales:
                    continue
                raise
            if sizing.node_scales in previous_scales:
                continue
            previous_scales.append(sizing.node_scales)
            sized_graph = SizedGraph.from_initial_sizing(sizing, constraints)
            try:
                sized_graph = tuner.fit_transconductances(sized_graph)
                yield SizingCandidate(strategy, sized_graph, *tuner.compute_errors(sized_graph))
            except InputError:
                # The model rejects a circuit whose offsets take a node outside its valid range.
                yield SizingCandidate(strategy, sized_graph)


def _select_error(errors: list[UnreachableError]) -> UnreachableError:
    """Return the last error or, if that is an exceeded budget, the lowest requirement for it."""
    last_error = errors[-1]
    if not isinstance(last_error, BudgetExceededError):
        return last_error
    budget_errors = [
        error
        for error in errors
        if isinstance(error, BudgetExceededError) and error.constraint == last_error.constraint
    ]
    return min(budget_errors, key=lambda error: error.required_value)
