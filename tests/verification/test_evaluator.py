"""Monte Carlo samples of separators, at both simulation levels and after trimming."""

import numpy as np
import pytest

import analogbss
from analogbss.design.requirements import Requirements
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import SampleEvaluator, concatenate_measurements
from analogbss.verification.sample_batch import BehaviouralSampleBatch, TransistorLevelSample
from tests.helpers import DATA_DIRECTORY


def test_separator_samples_agree_across_levels_and_trim(separator_design):
    design, _ = separator_design
    corner = Corner.create_nominal(design, design.variation)
    with open_simulation_pool() as pool:
        evaluator = SampleEvaluator.from_design(design, Requirements(trim_bits=8), pool)
        threshold_offsets = evaluator.sampler.draw_threshold_offsets(0, range(30))
        result = evaluator.evaluate_behavioural(threshold_offsets)
        sample = TransistorLevelSample(evaluator.sampler, pool, corner, threshold_offsets[0])
        spice_values = evaluator.plan.measure_batch(sample).values
    untrimmed, trimmed = (stage.values for stage in result.stages)
    assert spice_values["sir"][0] == pytest.approx(untrimmed["sir"][0], abs=1)
    assert spice_values["sdr"][0] == pytest.approx(untrimmed["sdr"][0], abs=1)
    assert spice_values["offset"][0] == pytest.approx(untrimmed["offset"][0], rel=0.1)
    assert np.nanmedian(untrimmed["sdr"]) < 22 and np.nanmedian(trimmed["sdr"]) > 35

    # The batched transient must match a separate simulation of each sample.
    _, mixtures = evaluator.plan.stimulus
    batch = BehaviouralSampleBatch(evaluator.sensitivities, threshold_offsets)
    batch_outputs = batch.simulate_transient(mixtures)
    for index in np.flatnonzero(np.isfinite(untrimmed["sdr"])):
        single = BehaviouralSampleBatch(evaluator.sensitivities, threshold_offsets[[index]])
        expected = single.build_testbenches().behavioural.run_transient(mixtures).values
        assert (batch_outputs[index] - expected).std() < 0.002 * expected.std()


def test_offset_trim_restores_learning_under_mismatch():
    design = analogbss.load_design(DATA_DIRECTORY / "format-1-adaptive")
    instances = {instance.name: instance for instance in design.circuit.instances}
    learning_cell = instances["learn_d1_2"]
    bias = design.circuit.biases[learning_cell.bias]
    with open_simulation_pool() as pool:
        evaluator = SampleEvaluator.from_design(design, Requirements(trim_bits=10), pool)
        sampler = evaluator.sampler
        threshold_offsets = 0.3 * sampler.draw_threshold_offsets(0, range(3))
        results = pool.map_jobs("", evaluator.evaluate_behavioural, threshold_offsets[:, None])

        corner = Corner.create_nominal(design, sampler.variation)
        sample = TransistorLevelSample(sampler, pool, corner, threshold_offsets[0])
        model = BehaviouralSampleBatch(evaluator.sensitivities, threshold_offsets[:1])
        spice_current = sample.measure_idle_current(learning_cell, bias)[0]
        assert model.measure_idle_current(learning_cell, bias)[0] == pytest.approx(
            spice_current, rel=0.1
        )

        # With the offset currents, the netlist's summing nodes settle near the reference.
        trimmed_sample = results[0].trim_solution.apply_settings(sample)
        untrimmed_offset = np.abs(sample.measure_offsets()).max()
        assert np.abs(trimmed_sample.measure_offsets()).max() < untrimmed_offset / 5

        ideal, untrimmed, trimmed = evaluator.simulate_weight_histories(threshold_offsets[0])
    assert untrimmed.duration < ideal.duration == trimmed.duration
    untrimmed_sdrs, trimmed_sdrs = (
        concatenate_measurements(results, stage, ["sdr"]).values["sdr"] for stage in (0, 1)
    )
    assert np.nan_to_num(untrimmed_sdrs).max() < 20 < trimmed_sdrs.min()
