"""From a filter target or mixed signals to a subthreshold netlist, checked in ngspice."""

# The imports are lazy so that `analogbss --help` does not wait for NumPy.
from analogbss.common.plotting import Plottable
from analogbss.errors import (
    AnalogBSSError,
    InputError,
    LawError,
    OverdriveWarning,
    SimulatorError,
    UnreachableError,
)
lazy from analogbss.api.adapt import adapt
lazy from analogbss.api.bundle import bundle
lazy from analogbss.api.characterize import characterize
lazy from analogbss.api.compare import compare
lazy from analogbss.api.cosimulate import cosimulate
lazy from analogbss.api.demo import demo
lazy from analogbss.api.learn import learn
lazy from analogbss.api.load_design import load_design
lazy from analogbss.api.map import map
lazy from analogbss.api.netlist import netlist
lazy from analogbss.api.rendering import ReportRenderer
lazy from analogbss.api.simulate import simulate
lazy from analogbss.api.simulate_batch import simulate_batch
lazy from analogbss.api.size import size
lazy from analogbss.api.subcircuit import subcircuit
lazy from analogbss.api.trim import trim
lazy from analogbss.api.verify import verify
lazy from analogbss.design.base import Design
lazy from analogbss.network import Network, Path
lazy from analogbss.network.network_file import read_network
lazy from analogbss.signals import Signal

__all__ = [
    "AnalogBSSError",
    "Design",
    "InputError",
    "LawError",
    "Network",
    "OverdriveWarning",
    "Path",
    "Signal",
    "SimulatorError",
    "UnreachableError",
    "adapt",
    "bundle",
    "characterize",
    "compare",
    "cosimulate",
    "demo",
    "learn",
    "load_design",
    "map",
    "netlist",
    "read_network",
    "simulate",
    "simulate_batch",
    "size",
    "subcircuit",
    "trim",
    "verify",
]

Plottable.create_renderer = lambda: ReportRenderer()
