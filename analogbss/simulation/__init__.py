"""The testbench protocol, and the simulators that implement it."""
