"""The mismatch model against the PDKs and against transistor-level simulation."""

import numpy as np
import pytest

import analogbss
from analogbss.characterization.process_loader import load_process
from analogbss.design.requirements import Requirements
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import SampleEvaluator
from analogbss.verification.sample_batch import TransistorLevelSample
from tests.reference.testbench import run_ngspice
from tests.reference.verification_testbench import MISMATCH_SWITCHES, ReferenceVerificationTestbench


def test_threshold_deviation_matches_pdk_mismatch(pdk):
    """One ngspice run samples many thresholds, with each device as a separate diode."""
    process, switch, device_count = load_process(pdk), MISMATCH_SWITCHES[pdk], 150
    models = process.model_text.replace(f"{switch}=0.0", f"{switch}=1")
    for device_type, role, current in (("nfet", "nload", 5e-9), ("pfet", "pload", -5e-9)):
        width, length = process.sizes[role]
        size = f"w={width / process.scale} l={length / process.scale}"
        lines = ["diodes", models, ".option seed=1 gmin=1e-15"]
        for index in range(device_count):
            lines.append(f"I{index} 0 n{index} {current}")
            lines.append(f"X{index} n{index} n{index} 0 0 {process.devices[device_type]} {size}")
        vectors = run_ngspice("\n".join([*lines, ".op", ".end"]))
        expected = np.std([vectors[f"v(n{index})"][0] for index in range(device_count)], ddof=1)
        model = getattr(process.variation, device_type)
        assert model.compute_standard_deviation(width, length) == pytest.approx(expected, rel=0.15)


def test_pdk_samples_match_model_and_corners_use_their_models(pdk, tmp_path):
    design = analogbss.size(None, tmp_path, order=2, freq="1k", process=pdk)
    testbench = ReferenceVerificationTestbench(tmp_path)
    nominal_corner = Corner.create_nominal(design, design.variation)
    with open_simulation_pool() as pool:
        evaluator = SampleEvaluator.from_design(design, Requirements(), pool)
        sampler = evaluator.sampler
        threshold_offsets = sampler.draw_threshold_offsets(1, range(4))
        cutoffs = evaluator.evaluate_behavioural(threshold_offsets).stages[0].values["cutoff"]
        for cutoff, sample_offsets in zip(cutoffs, threshold_offsets, strict=True):
            sample = TransistorLevelSample(sampler, pool, nominal_corner, sample_offsets)
            testbench.netlist = str(sample.testbenches.netlist)
            assert cutoff == pytest.approx(testbench.measure_cutoff(), rel=0.01)
        assert np.ptp(cutoffs) > 50

        bias_voltages = []
        for corner_name in ("ff", design.variation.typical_corner, "ss"):
            sample = TransistorLevelSample(sampler, pool, Corner(corner_name, design.vdd, 27))
            bias_voltages.append(
                sample.testbench.solve_operating_point()[design.circuit.bias_lines[0]]
            )
    assert np.diff(bias_voltages).min() > 0.01
