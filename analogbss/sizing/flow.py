"""Takes a sizing request to a finished design, with every limit measured."""

from dataclasses import replace

from analogbss.characterization.process_loader import load_process
from analogbss.design.base import Design
from analogbss.design.comparison import DesignComparison
from analogbss.sizing.request import SizingRequest
lazy from analogbss.sizing.yield_optimization import optimize_yield
lazy from analogbss.verification.nominal import measure_nominal_metrics


def run_sizing[DesignT: Design](request: SizingRequest[DesignT]) -> DesignComparison[DesignT]:
    """Size, optimise for yield if requested, and measure.

    Returns the measurements for the report. Their `design` is complete, so callers change nothing
    in it.
    """
    requirements, expected_yield = request.requirements, None
    if requirements.target_yield:
        sized, estimate = optimize_yield(request)
        expected_yield = estimate.share
    else:
        sized = request.size_circuit(load_process(request.process, supply=request.supply))
    comparison = request.measure_design(sized)
    nominal = comparison.design.nominal
    if requirements.limits and not nominal:
        nominal = measure_nominal_metrics(comparison.design)
    design = replace(comparison.design, expected_yield=expected_yield, nominal=nominal)
    return replace(comparison, design=design)
