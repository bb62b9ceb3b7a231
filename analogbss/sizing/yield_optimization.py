"""Enlarges each group of transistors until the design reaches its target yield.

Larger transistors are slower and have other mismatch sensitivities, so each round sizes the design
again and estimates its yield again.
"""

import numpy as np

from analogbss.characterization.process_loader import load_process
from analogbss.common.blas import single_threaded_blas
from analogbss.design.base import Design
from analogbss.errors import UnreachableError
from analogbss.simulation.ngspice.job_pool import SimulationPool, open_simulation_pool
from analogbss.sizing.request import SizedDesign, SizingRequest
from analogbss.sizing.yield_candidate import AreaScaleFactors, YieldCandidate
from analogbss.verification.evaluator import SampleEvaluator
from analogbss.verification.yield_estimate import YieldEstimate, compute_exceedance_db

MAX_ROUNDS = 5
# A suggested limit is this much looser than the one that would just give the target yield.
_SUGGESTION_MARGIN_DB = 3.0
# Stands in for the infinite exceedance of a failed sample, so that quantiles stay finite.
_MAX_EXCEEDANCE_DB = 200


@single_threaded_blas
def optimize_yield[DesignT: Design](
    request: SizingRequest[DesignT],
) -> tuple[SizedDesign[DesignT], YieldEstimate]:
    """Return the first design that reaches the target yield, or else the one with the best yield.

    Raises `UnreachableError` if even the largest transistors would not reach the target.
    """
    with open_simulation_pool() as pool:
        best = _size_candidate(request, {}, pool)
        if not best.is_final:
            _require_feasible_yield(best)
        # Groups grow independently at first. If that fails, the signal path's groups grow together.
        tie_signal_path = False
        for _ in range(MAX_ROUNDS):
            if best.is_final:
                break
            scale_factors = best.propose_scale_factors(tie_signal_path)
            if scale_factors == best.scale_factors:
                break
            try:
                candidate = _size_candidate(request, scale_factors, pool)
            except UnreachableError:
                candidate = best
            if not candidate.sized.design.violations and (
                candidate.yield_estimate.share > best.yield_estimate.share
            ):
                best = candidate
            elif tie_signal_path:
                break
            else:
                tie_signal_path = True
        return best.sized, best.yield_estimate


def _size_candidate[DesignT: Design](
    request: SizingRequest[DesignT], scale_factors: AreaScaleFactors, pool: SimulationPool
) -> YieldCandidate[DesignT]:
    process = load_process(request.process, scale_factors, request.supply)
    sized = request.size_circuit(process)
    evaluator = SampleEvaluator.from_design(sized.design, request.requirements, pool)
    return YieldCandidate(sized, evaluator, process, scale_factors)


def _require_feasible_yield[DesignT: Design](candidate: YieldCandidate[DesignT]) -> None:
    """Raise `UnreachableError`, with feasible limits, if no transistor size gives the yield."""
    values = candidate.measure_at_max_size()
    estimate = candidate.count_passes(values)
    if candidate.meets_target(estimate):
        return
    relaxed_limits = []
    for name, limit in candidate.evaluator.limits.items():
        if name not in values:
            continue
        metric = candidate.sized.design.metrics[name]
        exceedances = compute_exceedance_db(metric, values[name], limit)
        exceedance = np.quantile(
            exceedances.clip(None, _MAX_EXCEEDANCE_DB), candidate.min_lower_bound
        )
        if exceedance > 0:
            relaxation_db = exceedance + _SUGGESTION_MARGIN_DB
            is_minimum = metric.bound == "minimum"
            relaxed = limit - relaxation_db if is_minimum else limit * 10 ** (relaxation_db / 20)
            relaxed_limits.append(
                f"--limit {name}={metric.format_limit_value(relaxed).replace(' ', '')}"
            )
    suggestions = [] if candidate.evaluator.requirements.trim_bits else ["--trim 8"]
    if relaxed_limits:
        suggestions.append(" ".join(relaxed_limits))
    raise UnreachableError(
        "mismatch is the active constraint: with the largest transistors that the process allows, "
        f"the yield would be {estimate.share:.0%}. "
        f"Try {', or '.join(suggestions) or 'a lower --yield'}"
    )
