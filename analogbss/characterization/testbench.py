"""The ngspice testbench that measures one cell at several bias currents in one deck."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.characterization.headroom import MAX_SWING, compute_swing
from analogbss.circuit import GROUND, VREF, Cell, CellLibrary, Circuit
from analogbss.circuit.cell_model import Parameters
from analogbss.circuit.composites import create_instance
from analogbss.common.numerics import Complexes, Floats
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.pdk.process import Process
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.simulation.testbench import LogSweep

# Hz. Low enough that a cell's admittances are G + jwC even at its minimum bias.
PROBE_FREQUENCY = 0.1
_MIN_RANGE_SCALE = 0.1


@dataclass(frozen=True)
class CharacterizationTestbench:
    """One copy of `cell`, from the library `cells`, for each of the bias `currents` (A).

    The methods take pin voltages as offsets from `quiescent_voltages`.
    """

    cell: Cell
    process: Process
    currents: Floats
    cells: CellLibrary

    def with_currents(self, currents: Floats) -> CharacterizationTestbench:
        """Return a testbench for the same cell at other bias `currents`."""
        return replace(self, currents=currents)

    @cached_property
    def operating_points(self) -> list[Parameters]:
        """The `CellModel` parameters `voltage`, `supply`, `v:NODE` and `reach_scale`, by copy."""
        cell, parts = self.cell, []
        for index, current in enumerate(self.currents):
            gate = f"gate{index}"
            if cell.has_tail:
                parts.append(self._create_copy(index, (VREF,) * len(cell.pins), gate))
                continue
            # A current source drives the diode-connected transistor, or the mirror's input.
            nodes = (gate, GROUND, gate) if cell.model_type == "transistor" else (gate, VREF)
            gate_current = -current if cell.model_type == "pmirror" else current
            source = Circuit(currents={gate: gate_current}, cells=self.cells)
            parts += [self._create_copy(index, nodes), source]
        testbench = self._create_spice_testbench(parts, with_ammeters=True)
        # The nodes inside a transistor's model or subcircuit need no nodeset.
        voltages = {
            node: voltage + self.process.vref
            for node, voltage in testbench.solve_operating_point().items()
            if "#" not in node and ".xfet_" not in node
        }
        rows = [
            {
                "voltage": voltages[f"gate{index}"],
                "supply": testbench.measure_supply_current(f"c{index}") / current,
            }
            | {
                f"v:{node.partition('.')[2]}": voltage
                for node, voltage in voltages.items()
                if node.startswith(f"xc{index}.")
            }
            for index, current in enumerate(self.currents)
        ]
        if cell.is_limited_by_headroom:
            for row in rows:
                swing = compute_swing(row, self.process.vdd, self.process.vref)
                row["reach_scale"] = max(swing / MAX_SWING, _MIN_RANGE_SCALE)
        return rows

    @property
    def range_scales(self) -> Floats:
        """The factor on the pins' voltage ranges for each copy."""
        return np.array([row.get("reach_scale", 1.0) for row in self.operating_points])

    @cached_property
    def quiescent_voltages(self) -> Floats:
        """The voltages [copy, pin] with no signal, relative to the reference."""
        cell, library = self.cell, self.process.create_library()
        return np.array(
            [
                [library.get_quiescent_voltage(cell, pin, parameters) for pin in cell.pins]
                for parameters in self.operating_points
            ]
        )

    def compute_pin_voltages(self, offsets: Floats) -> Floats:
        """Return the voltages [copy, point, pin] for `offsets` [point, pin] (V), scaled by copy."""
        return self.quiescent_voltages[:, None] + self.range_scales[:, None, None] * offsets

    def measure_currents(self, offsets: Floats) -> Floats:
        """Return the pin currents [copy, point, pin] (A) at `compute_pin_voltages(offsets)`."""
        testbench, quiescent = self._driven_testbench, self.quiescent_voltages
        voltages = self.compute_pin_voltages(offsets).swapaxes(0, 1).reshape(len(offsets), -1)
        points = dict(zip(testbench.circuit.inputs, voltages.T, strict=True))
        currents = testbench.run_dc_sweep(points).currents
        return currents.reshape(len(offsets), *quiescent.shape).swapaxes(0, 1)

    def measure_admittances(self, offsets: Mapping[str, float]) -> Complexes:
        """Return the admittances [copy, pin, driven pin] (S), with some pins at DC `offsets`."""
        inputs, pin_count = self._driven_testbench.circuit.inputs, len(self.cell.pins)
        voltages = self.quiescent_voltages + [offsets.get(pin, 0.0) for pin in self.cell.pins]
        testbench = replace(
            self._driven_testbench,
            quiescent_inputs=dict(zip(inputs, voltages.ravel(), strict=True)),
        )
        sweep = LogSweep(PROBE_FREQUENCY, PROBE_FREQUENCY)
        columns = [
            testbench.run_ac(sweep, inputs[index::pin_count]).currents[0]
            for index in range(pin_count)
        ]
        return -np.stack(columns, axis=-1).reshape(-1, pin_count, pin_count)

    def create_driven_testbench(
        self, operating_points: list[Parameters], voltages: Floats
    ) -> SpiceTestbench:
        """Return the copies with sources of `voltages` [copy, pin] (V, relative to the reference).

        `operating_points` gives the nodesets of each copy.
        """
        parts = []
        for index in range(len(self.currents)):
            nodes = tuple(f"{pin}_{index}" for pin in self.cell.pins)
            parts += [Circuit(inputs=nodes, cells=self.cells), self._create_copy(index, nodes)]
        testbench = self._create_spice_testbench(parts, instance_parameters=operating_points)
        inputs = dict(zip(testbench.circuit.inputs, voltages.ravel().tolist(), strict=True))
        return replace(testbench, quiescent_inputs=inputs)

    @cached_property
    def _driven_testbench(self) -> SpiceTestbench:
        """The copies with a voltage source on every pin."""
        return self.create_driven_testbench(self.operating_points, self.quiescent_voltages)

    def _create_copy(self, index: int, nodes: tuple[str, ...], bias: str | None = None) -> Circuit:
        current = self.currents[index]
        return create_instance(self.cell.name, f"c{index}", nodes, current, bias, cells=self.cells)

    def _create_spice_testbench(self, parts: Iterable[Circuit], **options: Any) -> SpiceTestbench:
        circuit = Circuit("testbench", cells=self.cells).join_circuits(parts)
        netlist = render_transistor_netlist(circuit, self.process, **options)
        return SpiceTestbench(circuit, netlist, self.process.create_library(), corrects_ac=False)
