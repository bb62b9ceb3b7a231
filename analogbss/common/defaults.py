"""Default option values shared by the command line and the Python API."""

PROCESS = "gharbi1996"
AMPLITUDE = "25mV"
LOAD = "1pF"
TARGET = 35.0  # A separator's required SDR, in dB.
# What sizing can optimise within the limits. The first is the default.
OBJECTIVES = ("power", "area", "dynamic-range")
METHOD = "batch"  # The learning method.
