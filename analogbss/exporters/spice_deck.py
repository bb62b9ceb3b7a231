"""Complete decks that run in plain ngspice, with no other file."""

from collections.abc import Collection

import numpy as np

from analogbss.characterization.experiments import build_experiments
from analogbss.common.numerics import Floats
from analogbss.design.base import Design
from analogbss.design.kind import get_design_kind
from analogbss.errors import InputError
from analogbss.pdk.process import Process
from analogbss.simulation.levels import Level
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.simulation.testbench import LogSweep

ANALYSES = ("op", "dc", "ac", "tran")
_TRANSIENT_NAMES = ("tran", "transient")
_STEPS_PER_PERIOD, _PERIOD_COUNT = 100, 5

# The (amplitude in V, frequency in Hz) of the tone on each input node.
type _Tones = dict[str, tuple[float, float]]


def build_design_deck(
    design: Design, level: Level, analysis: str | None, transistor_instances: Collection[str] = ()
) -> str:
    """Return a deck for `analysis`, by default the design kind's.

    A transient puts a different tone on each input, unless the kind has a transient deck of its
    own. The other analyses drive the first input.
    """
    testbench = design.testbenches.create_spice_testbench(level, transistor_instances)
    analysis, inputs = analysis or design.default_analysis, design.circuit.input_channels
    frequencies = [
        float(f"{frequency:.3g}")
        for frequency in np.geomspace(*design.stimulus_band, len(inputs) + 2)[1:-1]
    ]
    if analysis.strip().lower() in _TRANSIENT_NAMES and (
        deck := get_design_kind(design.kind).render_transient_deck(design, testbench, frequencies)
    ):
        return deck
    tones = {
        node: (design.amplitude, frequency)
        for node, frequency in zip(inputs, frequencies, strict=True)
    }
    dc_points = {inputs[0]: np.linspace(-design.amplitude, design.amplitude, 21)}
    return _render_deck(testbench, analysis, dc_points, design.ac_sweep, tones)


def build_cell_deck(cell_name: str, process: Process, level: Level, analysis: str | None) -> str:
    """Return a deck for the median curve of the cell's first experiment.

    The default `analysis` is that of the experiment.
    """
    experiment = next(iter(build_experiments(cell_name, process)))
    curve = experiment.curves[len(experiment.curves) // 2]
    testbench = curve.testbenches.create_spice_testbench(level)
    first_input = testbench.circuit.input_channels[0]
    low, high = testbench.library.get_voltage_limits(testbench.circuit)[first_input]
    return _render_deck(
        testbench,
        analysis or ("ac" if experiment.sweep else "dc"),
        dc_points=curve.points or {first_input: np.linspace(low, high, 41) / 4},
        ac_sweep=experiment.sweep or LogSweep(10, 1e6),
        tones={first_input: ((high - low) / 16, 1e3)},
    )


def _render_deck(
    testbench: SpiceTestbench,
    analysis: str,
    dc_points: dict[str, Floats],
    ac_sweep: LogSweep,
    tones: _Tones,
) -> str:
    match analysis.strip().lower():
        case "op":
            return testbench.render_deck("op")
        case "dc":
            return testbench.render_dc_deck(dc_points)
        case "ac":
            return testbench.render_ac_deck(ac_sweep, testbench.circuit.input_channels[:1])
        case name if name in _TRANSIENT_NAMES:
            frequencies = [frequency for _, frequency in tones.values()]
            step = min(1 / (_STEPS_PER_PERIOD * max(frequencies)), testbench.max_step)
            stop = _PERIOD_COUNT / min(frequencies)
            return testbench.render_deck("tones", tones=tones, step=step, stop=stop)
    raise InputError(f"there is no analysis {analysis!r}; choose from {', '.join(ANALYSES)}")
