"""Simulates one cell of a design alone in ngspice, as the design's netlist defines it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from analogbss.circuit import Circuit, Instance
from analogbss.common.numerics import Floats
from analogbss.netlisting.elements import SubcircuitInstance
from analogbss.netlisting.netlist import Netlist
from analogbss.netlisting.parser import parse_fragment, parse_netlist
from analogbss.netlisting.rendering import get_internal_nodesets, render_macro, render_template
from analogbss.netlisting.variants import with_gate_sources
from analogbss.simulation.ngspice.job_pool import SimulationPool
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.verification.mismatch import MismatchSampler

# Volts on a gate: far below the steepest cell's linear range, and far above ngspice's tolerance.
_FINITE_DIFFERENCE_STEP = 3e-4
_SUBCIRCUIT_NAME = "abss_sensitivity"
# The input whose voltage selects the gate to perturb. It is global, so that cells can read it.
_SELECTOR_NODE = "gate_selector"


@dataclass(frozen=True)
class SensitivityTestbench:
    """One instance of a design, on a bias line of its own.

    Attributes
    ----------
    sampler : MismatchSampler
        Gives the design and the order of its transistors.
    pool : SimulationPool
        Runs the decks.
    instance : Instance
        The instance to simulate.
    bias : float
        Its bias current, in amperes.
    points : mapping
        Each pin's voltage relative to vref at each point of the sweep.
    """

    sampler: MismatchSampler
    pool: SimulationPool
    instance: Instance
    bias: float
    points: Mapping[str, Floats]

    def measure_currents(self, threshold_offsets: Floats) -> Floats:
        """Return the output current (A) at each point, given the whole design's offsets (V)."""
        return self._sweep_output(threshold_offsets[self._device_indices].tolist(), self.points)

    def measure_sensitivities(self) -> Floats:
        """Return d(output current) / d(gate voltage) in A/V, indexed [point, transistor].

        The bias line's diode-connected transistor is the first.
        """
        device_count, step = len(self._device_indices), _FINITE_DIFFERENCE_STEP
        # Each point is repeated with each gate raised by the step, and then lowered.
        points = {pin: np.repeat(values, 2 * device_count) for pin, values in self.points.items()}
        row_count = max(map(len, points.values()))
        points[_SELECTOR_NODE] = np.resize(np.arange(2 * device_count, dtype=float), row_count)
        vref = self.sampler.design.vref
        expressions = [
            render_macro("sample", "perturb_gate", step, _SELECTOR_NODE, vref + 2 * index)
            for index in range(device_count)
        ]
        currents = self._sweep_output(expressions, points).reshape(-1, device_count, 2)
        return np.asarray((currents[..., 0] - currents[..., 1]) / (2 * step))

    @property
    def _device_indices(self) -> list[int]:
        return self.sampler.get_device_indices(self.instance.bias, self.instance.name)

    def _sweep_output(
        self, gate_voltages: Sequence[float | str], points: Mapping[str, Floats]
    ) -> Floats:
        design = self.sampler.design
        pins = design.circuit.get_cell(self.instance).pins
        netlist = with_gate_sources(self._build_netlist(pins), _SUBCIRCUIT_NAME, gate_voltages)
        declaration = render_macro("sample", "declare_global_node", _SELECTOR_NODE)
        testbench = SpiceTestbench(
            Circuit(_SUBCIRCUIT_NAME, (*pins, _SELECTOR_NODE)),
            netlist.with_appended_items(parse_fragment(declaration)),
            replace(design.library, models={}),
            relative_tolerance=1e-6,
            run_deck=self.pool.run_deck,
        )
        return testbench.run_dc_sweep(points).currents[:, len(pins) - 1]

    def _build_netlist(self, pins: Sequence[str]) -> Netlist:
        """Return the design's netlist with one more subcircuit: the cell and its bias line."""
        design, instance = self.sampler.design, self.instance
        netlist = parse_netlist(design.netlist)
        diode, first_device = (self.sampler.devices[index] for index in self._device_indices[:2])
        element = netlist.get_subcircuit(design.circuit.name).elements[first_device.path[0].lower()]
        assert isinstance(element, SubcircuitInstance)
        parameters = design.library.get_parameters(design.circuit, instance, self.bias)
        nodesets = get_internal_nodesets("cell", parameters)
        text = render_template(
            "sensitivity",
            name=_SUBCIRCUIT_NAME,
            pins=pins,
            selector_node=_SELECTOR_NODE,
            bias_line=instance.bias,
            bias=self.bias,
            diode=diode.element.format_text(),
            subcircuit=element.subcircuit,
            nodesets=nodesets | {instance.bias: parameters["voltage"]},
        )
        return netlist.with_appended_items(parse_fragment(text, netlist))
