"""Measures a user's transistors in one DC sweep, and adapts the default sizes to them."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import prod, sqrt

import numpy as np

from analogbss.common.units import format_quantity
from analogbss.errors import InputError, SimulatorError, UnreachableError
from analogbss.netlisting.bin_pruning import expand_references
from analogbss.netlisting.rendering import render_template
from analogbss.pdk.process import Process
from analogbss.simulation.ngspice import diagnostics, runner

# Gate current over drain current. Above it, public cards missed a filter's target by 0.1 dB.
MAX_GATE_LEAKAGE = 0.001
# Volts: four thermal voltages, below which a diode-connected transistor is not saturated.
_MIN_GATE_VOLTAGE = 0.1
# No cell works when gate leakage is this fraction of the drain current.
_FATAL_GATE_LEAKAGE = 0.25
_REDUCED_SIZE_FACTORS = (0.5, 0.25, 0.125)
_SWEEP_STEP, _SWEEP_STOP = 0.01, 2.0  # Volts.
_TIMEOUT = 60  # Seconds.
# The roles with the largest gates, and the mirrors that every amplifier has.
_ROLES = {"nfet": "nfet", "pfet": "pfet", "nload": "nfet", "pload": "pfet"}


@dataclass(frozen=True)
class ProbeResult:
    """The transistors at a drain `current` (A) in the middle of the bias range.

    `gate_leakage` is the largest ratio of gate to drain current. `gate_voltages` (V) are the
    magnitudes for the `nload` and the `pload` role.
    """

    current: float
    gate_leakage: float
    gate_voltages: tuple[float, float]
    ignored_parameters: tuple[str, ...]

    def describe_limitations(self, vdd: float) -> str:
        """Return why the transistors suit the cells poorly, or an empty string."""
        limitations, bias = [], f"at {format_quantity(self.current, 'A')}"
        if self.gate_leakage > MAX_GATE_LEAKAGE:
            limitations.append(
                f"gate leakage is {self.gate_leakage:.2g} times the drain current {bias} (use "
                "thick-oxide transistors, or smaller [sizes])"
            )
        if min(self.gate_voltages) < _MIN_GATE_VOLTAGE:
            limitations.append(
                f"the threshold is so low that a gate needs under {_MIN_GATE_VOLTAGE:g} V {bias}, "
                "so mirrors do not saturate (use a higher threshold, or [sizes] of lower W/L)"
            )
        if sum(self.gate_voltages) > vdd:
            limitations.append(
                f"vdd={vdd:g} V is below the {sum(self.gate_voltages):.2g} V that an nfet's and a "
                f"pfet's gate need together {bias} (raise vdd, or use a lower threshold)"
            )
        return ", and ".join(limitations)


def adapt_to_models(
    build_process: Callable[[Mapping[str, float], float], Process],
    area_factors: Mapping[str, float],
) -> Process:
    """Return the process with default sizes that suit its gate leakage, and warn of limitations.

    `build_process` takes the `area_factors` by role, and a factor on the default widths and
    lengths.
    """
    process, size_factor = build_process({}, 1.0), 1.0
    try:
        result = probe_transistors(process)
    except SimulatorError:
        # A command that needs these transistors reports ngspice's cause itself.
        return build_process(area_factors, size_factor) if area_factors else process
    for factor in _REDUCED_SIZE_FACTORS:
        if result.gate_leakage <= MAX_GATE_LEAKAGE:
            break
        try:
            smaller_result = probe_transistors(smaller_process := build_process({}, factor))
        except InputError, SimulatorError:
            break
        if smaller_result.gate_leakage < 0.9 * result.gate_leakage:
            process, result, size_factor = smaller_process, smaller_result, factor
    limitations = result.describe_limitations(process.vdd)
    if result.gate_leakage > _FATAL_GATE_LEAKAGE or max(result.gate_voltages) >= process.vdd:
        raise UnreachableError(f"no cell can work, because {limitations}")
    notes = [limitations] if limitations else []
    if size_factor != 1:
        notes.append(f"the default sizes are scaled by {size_factor:g} to limit gate leakage")
    if result.ignored_parameters:
        notes.append(f"ngspice ignores the model parameters {', '.join(result.ignored_parameters)}")
    for note in notes:
        warnings.warn(f"on {process.name}, {note}", stacklevel=1)
    if area_factors:
        process = build_process(area_factors, size_factor)
    return replace(process, limitations=limitations)


def probe_transistors(process: Process) -> ProbeResult:
    """Run ngspice on `process`. Raises SimulatorError with ngspice's cause if a model fails."""
    text = render_template(
        "probe", process=process, roles=_ROLES, step=_SWEEP_STEP, stop=_SWEEP_STOP
    )
    deck = expand_references(text)
    completed_run = runner.execute_deck(runner.execute_cancellable, deck, None, _TIMEOUT)
    names = [f"i(v{role}_{pin})" for role in _ROLES for pin in ("drain", "gate")]
    (plot,) = runner.validate_run(completed_run, [runner.ExpectedPlot(runner.DC, names)], deck)
    current, leakages, voltages = sqrt(prod(process.bias_range)), [], {}
    for role in _ROLES:
        drain, gate = (np.abs(plot.vectors[f"i(v{role}_{pin})"]) for pin in ("drain", "gate"))
        # The first point at `current` or above, or else the last one.
        index = int(np.argmax(np.r_[drain[:-1] >= current, True]))
        leakages.append(float(gate[index] / max(drain[index], current)))
        voltages[role] = float(plot.scale[index])
    ignored = tuple(diagnostics.find_ignored_parameters(completed_run[0]))
    return ProbeResult(current, max(leakages), (voltages["nload"], voltages["pload"]), ignored)
