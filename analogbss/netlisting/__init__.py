"""The device-level netlist: parser, transforms and writer."""
