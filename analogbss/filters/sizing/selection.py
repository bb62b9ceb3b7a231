"""Ranks the circuits that the candidate topologies offer, on the behavioural model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from analogbss.common.progress import report_progress
from analogbss.errors import InputError, SimulatorError, SimulatorUnavailableError, UnreachableError
from analogbss.filters.sizing.family import (
    LinearRangeError,
    NoiseLimitError,
    SizingError,
    SizingFamily,
)
from analogbss.filters.sizing.optimizer import (
    FilterCandidate,
    evaluate_scale,
    find_initial_candidate,
    optimize_scale,
)
from analogbss.filters.sizing.rating import FilterProblem
from analogbss.filters.sizing.separate_bias_family import SeparateBiasFamily
from analogbss.filters.sizing.shared_bias_family import create_shared_bias_families
from analogbss.filters.topologies import Topology

# The number of feasible families that are compared, in order of their efficiency at one scale.
_OPTIMIZED_FAMILY_COUNT = 6
# The number of those that ngspice may try, if the best has a violation.
_MAX_CANDIDATE_COUNT = 3
# Once one is feasible, a family with separate biases is optimised only if it is this close to it in
# efficiency, since each of its sizings takes ten times as long.
_MAX_INEFFICIENCY_RATIO = 1.5


@dataclass
class CandidateSelector:
    """Optimises the topologies for `problem`, and records the `errors` of those that fail.

    `min_bias` is the lowest current (A) of a shared bias line.
    """

    problem: FilterProblem
    min_bias: float = 0.0
    errors: list[SizingError] = field(default_factory=list)

    def rank_candidates(
        self, topologies: Sequence[Topology], has_fallback: bool
    ) -> list[FilterCandidate[Any]]:
        """Return optimised candidates, the best first. See `SeparateBiasFamily.has_fallback`."""
        report_progress("Sizing on the behavioural model")
        starts: list[FilterCandidate[Any]] = []
        for family in self._create_families(topologies, has_fallback):
            try:
                starts.append(find_initial_candidate(family, self._get_min_scale(family)))
            except SizingError as error:
                self.errors.append(error)
        if len(starts) > 1:
            starts.sort(key=lambda start: start.inefficiency)
        optima: list[FilterCandidate[Any]] = []
        for start in starts:
            if len(optima) == _OPTIMIZED_FAMILY_COUNT:
                break
            if (
                optima
                and not start.family.topology.has_shared_bias
                and start.inefficiency > _MAX_INEFFICIENCY_RATIO * optima[0].inefficiency
            ):
                continue
            try:
                optima.append(optimize_scale(start, self._get_min_scale(start.family)))
            except SizingError as error:
                self.errors.append(error)
        if len(optima) > 1:
            optima.sort(key=lambda optimum: optimum.objective)
        if optima and (refined := self._refine_cells(optima[0])) is not optima[0]:
            optima.insert(0, refined)
        return optima[:_MAX_CANDIDATE_COUNT]

    def create_error(self) -> UnreachableError:
        """Return the error that is nearest to being feasible, or else that of the last topology."""

        def rank_error(error: SizingError) -> tuple[bool, bool, bool, float]:
            # The amplitude is not the active constraint if another structure fails at a limit.
            # A structure that only exceeds a budget is preferred to one that is too noisy.
            is_range, is_noise = (
                isinstance(error, kind) for kind in (LinearRangeError, NoiseLimitError)
            )
            return error.excess == inf, is_range, is_noise, error.excess

        nearest = min(reversed(self.errors), key=rank_error)
        return UnreachableError(nearest.build_message())

    def _refine_cells(self, best: FilterCandidate[Any]) -> FilterCandidate[Any]:
        """Try a cheaper cell on each node in turn, and keep each change that is an improvement."""
        for node_index in range(len(best.sized.build_circuit().free_nodes)):
            if variant := best.family.create_cheaper_variant(node_index):
                with suppress(SizingError):
                    scale = min(max(best.scale, variant.scale_range[0]), variant.scale_range[1])
                    start = evaluate_scale(variant, scale)
                    if start.inefficiency < best.inefficiency:
                        optimum = optimize_scale(start, self._get_min_scale(variant))
                        best = min(best, optimum, key=lambda candidate: candidate.objective)
        return best

    def _create_families(
        self, topologies: Sequence[Topology], has_fallback: bool
    ) -> Iterator[SizingFamily[Any]]:
        for topology in topologies:
            constraints = replace(self.problem.constraints, topology=topology.name)
            problem = replace(self.problem, constraints=constraints)
            try:
                # Reject a target that the topology cannot realise before characterising any cell.
                topology.build_flow_graph(problem.target)
                if topology.has_shared_bias:
                    yield from create_shared_bias_families(problem, topology)
                else:
                    yield SeparateBiasFamily.from_topology(problem, topology, has_fallback)
            except SimulatorUnavailableError:
                raise
            except (InputError, SimulatorError) as error:
                if not has_fallback:
                    raise
                self.errors.append(SizingError(str(error), inf))

    def _get_min_scale(self, family: SizingFamily[Any]) -> float:
        return self.min_bias if family.topology.has_shared_bias else 0.0
