"""Error of a cell model against ngspice at random operating points."""

from itertools import product

import numpy as np

import analogbss
from analogbss.characterization.process_loader import load_process
from analogbss.circuit import Circuit, get_default_cells
from analogbss.circuit.composites import create_instance
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.simulation.levels import TestbenchFactory


def measure_worst_error(name, seed, bias_count, process="gharbi1996"):
    """Return the worst output error of the cell `name`, as a fraction of full scale at each bias.

    The biases are both ends of the valid range and `bias_count` random ones. Each is measured at
    40 random points and at every corner of the pins' ranges.
    """
    rng, cell = np.random.default_rng(seed), get_default_cells()[name]
    library, process = analogbss.characterize(name, process=process), load_process(process)
    model, pins = library.models[name], cell.pins
    low, high = np.array([model.reach[pin] for pin in pins]).T
    corners = np.array(list(product(*zip(low, high, strict=True))))
    offsets = np.vstack([rng.uniform(low, high, (40, len(pins))), corners])
    if cell.is_limited_by_headroom:
        # The documented valid range of such a cell bounds its output by its higher input.
        offsets[:, -1] = np.maximum(offsets[:, -1], offsets[:, :-1].max(axis=1) - 1.4 * high[-1])
    random_biases = np.exp(rng.uniform(*np.log(model.valid_currents), bias_count))
    worst_error = 0.0
    for bias in [*model.valid_currents, *random_biases]:
        circuit = Circuit(inputs=pins) + create_instance(name, "dut", pins, bias)
        netlist = render_transistor_netlist(circuit, process, library)
        testbenches = TestbenchFactory(circuit, library, netlist)
        quiescent = [library.get_quiescent_voltage(cell, pin, model.at(bias)) for pin in pins]
        scale = model.at(bias).get("reach_scale", 1.0)
        points = dict(zip(pins, (quiescent + scale * offsets).T, strict=True))
        actual, expected = (
            testbenches.get_testbench(level).run_dc_sweep(points).currents[:, -1]
            for level in ("behavioural", "transistor")
        )
        worst_error = max(worst_error, np.abs(actual - expected).max() / np.abs(expected).max())
    return worst_error
