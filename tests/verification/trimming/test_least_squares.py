import analogbss
from analogbss.design.requirements import Requirements
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.evaluator import SampleEvaluator


def test_coincident_zeros_are_trimmed_with_enough_bits():
    design = analogbss.size(type="bandstop", order=2, freq=[800, 1250])
    worst_errors = {}
    with open_simulation_pool() as pool:
        for bits in (5, 9):
            evaluator = SampleEvaluator.from_design(design, Requirements(trim_bits=bits), pool)
            threshold_offsets = 0.3 * evaluator.sampler.draw_threshold_offsets(0, range(8))
            trimmed = evaluator.evaluate_behavioural(threshold_offsets).stages[1]
            worst_errors[bits] = trimmed.values["response_error"].max()
    assert worst_errors[9] < 0.1 < worst_errors[5]
