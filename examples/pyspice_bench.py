"""A two-channel separator in a PySpice testbench: python pyspice_bench.py DESIGN_DIRECTORY."""

import sys

import numpy as np
from PySpice.Spice.Netlist import Circuit

import analogbss

design = analogbss.load_design(sys.argv[1])
separator = analogbss.subcircuit(design)

testbench = Circuit("A tone on the first input")
testbench.subcircuit(separator)
testbench.X("dut", separator.name, "e1", "vref", "y1", "y2", "vdd", "vref")
testbench.V("dd", "vdd", testbench.gnd, design.vdd)
testbench.V("ref", "vref", testbench.gnd, design.vref)
testbench.SinusoidalVoltageSource("in", "e1", "vref", amplitude=design.amplitude, frequency=1e3)
for output in ("y1", "y2"):
    testbench.C(output, output, testbench.gnd, design.load)

analysis = testbench.simulator().transient(step_time=5e-6, end_time=10e-3, start_time=5e-3)
for output in ("y1", "y2"):
    print(f"{output}: {1e3 * np.ptp(np.array(analysis[output])) / 2:.3f} mV peak")
