"""The sizing family of a topology in which each amplifier has its own bias line."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import override

from analogbss.characterization import load_cell_models
from analogbss.common.numerics import Complexes
from analogbss.common.progress import report_progress
from analogbss.errors import UnreachableError
from analogbss.filters.sizing.family import SizingError, SizingFamily
from analogbss.filters.sizing.planner import BudgetExceededError
from analogbss.filters.sizing.rating import FilterProblem
from analogbss.filters.sizing.relaxation import (
    find_feasible_frequency,
    format_constraint_value,
    format_frequency_change,
    format_options,
    relax_constraints,
    suggest_feasible_spec,
)
from analogbss.filters.sizing.search import SizingSearch
from analogbss.filters.sizing.sized_graph import SizedGraph
from analogbss.filters.sizing.tuning import FilterTuner
from analogbss.filters.topologies import Topology, find_topology, get_fallback_name

# If the model's error exceeds the tolerance by more than this, the frequencies are infeasible.
_MAX_EXCEEDANCE_DB = 0.5
_SCALE_RANGE = (0.05, 300.0)


@dataclass(frozen=True, eq=False)
class SeparateBiasFamily(SizingFamily[SizedGraph]):
    """The scale multiplies the states' preferred capacitance.

    With `has_fallback`, another topology takes over if this one exceeds the tolerance. Otherwise
    a stable sizing that exceeds it is rejected only if a feasible alternative is known.
    """

    has_fallback: bool

    @classmethod
    def from_topology(
        cls, problem: FilterProblem, topology: Topology, has_fallback: bool
    ) -> SeparateBiasFamily:
        """Load the models for `topology` and for its fallback, which suggestions are tried on."""
        cell_names = [topology.state_cell, topology.get_sum_cell(problem.process)]
        if topology.fallback and not topology.sum_cell:
            cell_names.append((find_topology(topology.fallback) or topology).state_cell)
        return cls(problem, topology, load_cell_models(problem.process, cell_names), has_fallback)

    @override
    @property
    def scale_range(self) -> tuple[float, float]:
        return _SCALE_RANGE

    @override
    @property
    def default_scale(self) -> float:
        return 1.0

    @override
    def size_filter(self, scale: float) -> SizedGraph:
        target, constraints = self.problem.target, self.problem.constraints
        try:
            candidate = replace(self._search, scale=scale).find_best_candidate(target, constraints)
        except UnreachableError as error:
            excess = inf
            if isinstance(error, BudgetExceededError):
                excess = error.required_value / getattr(constraints, error.constraint)
            raise SizingError(str(error), excess, partial(self._add_suggestion, error)) from None
        error_db = candidate.response_error
        if error_db <= constraints.tolerance:
            return candidate.sized_graph
        failure = f"has a response error of {error_db:.2g} dB" if error_db < inf else "is unstable"
        if self.has_fallback or scale != self.default_scale:
            raise SizingError(f"the best circuit {failure}")
        if message := self._explain_error(error_db, failure):
            raise SizingError(message)
        return candidate.sized_graph

    @override
    def refine_sizing(self, sized: SizedGraph, model_error: Complexes) -> SizedGraph:
        tuner = FilterTuner(self.problem.target, self.library, self.problem.constraints)
        return tuner.refine_transconductances(sized, model_error)

    @property
    def _search(self) -> SizingSearch:
        process = self.problem.process
        return SizingSearch(self.library, self.topology.get_sum_cell(process), process.limitations)

    def _add_suggestion(self, error: UnreachableError) -> str:
        report_progress("Searching for the nearest feasible filter")
        problem = self.problem
        return (
            f"{error}. {suggest_feasible_spec(self._search, problem.target, problem.constraints)}"
        )

    def _explain_error(self, error_db: float, failure: str) -> str | None:
        """Return why the tolerance is infeasible, or None if the circuit is worth building."""
        search, target, constraints = self._search, self.problem.target, self.problem.constraints
        if relaxed_values := relax_constraints(search, target, constraints):
            active_constraints = " with ".join(
                f"{key}={format_constraint_value(key, getattr(constraints, key))}"
                for key in relaxed_values
            )
            return (
                f"{active_constraints} is infeasible: the best circuit {failure}. "
                f"It is feasible with {format_options(relaxed_values)}"
            )
        if error_db > constraints.tolerance + _MAX_EXCEEDANCE_DB and (
            frequency := find_feasible_frequency(search, target, constraints)
        ):
            tolerance = format_constraint_value("tolerance", constraints.tolerance)
            return (
                f"the active constraint is the amplifiers' lag: the best circuit {failure}, with "
                f"tolerance={tolerance}. It is feasible with "
                + format_frequency_change(target, frequency)
            )
        if error_db < inf:
            return None
        if search.process_limitations:
            return f"the circuit would saturate, because {search.process_limitations}"
        fallback = get_fallback_name(constraints.topology)
        return (
            "the active constraints are the amplifiers' lag and offset: the circuit would "
            "oscillate or saturate. Try "
            + (f"--topology {fallback}" if fallback else "less gain, or a lower Q")
        )
