"""Writes the complete deck of each analysis around a circuit's netlist."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import InputError
from analogbss.netlisting.bin_pruning import prune_model_bins
from analogbss.netlisting.netlist import Netlist
from analogbss.netlisting.rendering import render_template
from analogbss.signals import Signal
from analogbss.simulation.testbench import (
    LogSweep,
    build_input_table,
)

MAX_STEPS = 1e7

# In lower case, since older versions of ngspice lower-case the name before they open the file.
_SAMPLE_FILE = "samples.txt"


@dataclass(frozen=True)
class DeckRenderer:
    """A circuit and the conditions that its decks apply. Voltages are relative to vref.

    The analysis templates receive it as `testbench`.

    Attributes
    ----------
    circuit : Circuit
        The device under test.
    netlist : Netlist or str
        Defines `circuit` as a subcircuit.
    library : CellModelLibrary
        Gives the supplies, the temperature and each node's valid voltage range.
    load : float
        The capacitance on each output, in farads.
    quiescent_inputs : mapping
        The DC voltage of each input. The default is 0.
    max_step : float
        An upper bound (s) on a transient's step, besides that which the input sets.
    relative_tolerance : float
        ngspice's `reltol`. Its default is too coarse, as node voltages are 100 times the signal.
    current_tolerance : float
        ngspice's `abstol`, in amperes.
    has_sample_breakpoints : bool
        Whether a transient has a time point on every input sample.
    initial_voltages : mapping
        The node voltages that a transient starts with.
    """

    circuit: Circuit
    netlist: Netlist | str
    library: CellModelLibrary
    load: float = 0.0
    quiescent_inputs: Mapping[str, float] = field(default_factory=dict)
    max_step: float = np.inf
    relative_tolerance: float = 1e-5
    current_tolerance: float = 1e-14
    has_sample_breakpoints: bool = True
    initial_voltages: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def pruned_netlist(self) -> Netlist:
        """`netlist` without the model size bins that `circuit` does not use."""
        return prune_model_bins(self.netlist, self.circuit.name)

    @cached_property
    def free_node_vectors(self) -> list[str]:
        """The vector name for the voltage of each free node."""
        return [self.get_vector_name(node) for node in self.circuit.free_nodes]

    @cached_property
    def voltage_vectors(self) -> list[str]:
        """The vector names of the free nodes and of the output channels."""
        return list(dict.fromkeys([*self.free_node_vectors, *self.output_vectors]))

    @cached_property
    def output_vectors(self) -> list[str]:
        """The vector name for the voltage of each output channel."""
        return [self.get_vector_name(node) for node in self.circuit.output_channels]

    @cached_property
    def input_current_vectors(self) -> list[str]:
        """The vector name for the current of each input source."""
        return [f"i(vin_{node})" for node in self.circuit.input_channels]

    def get_vector_name(self, node: str) -> str:
        """Return the name of a node's voltage in a deck."""
        is_top_level = node in self.circuit.ports or node in self.circuit.output_channels
        return f"v({node})" if is_top_level else f"v(xdut.{node})"

    def render_deck(self, template: str, **values: Any) -> str:
        """Return the complete deck of an analysis `template`, with the variables `values`."""
        printed = self.output_vectors or self.input_current_vectors[-1:]
        defaults = {"saved": (), "corrections": (), "printed": printed}
        return render_template(template, testbench=self, **defaults | values)

    def render_dc_deck(self, points: Mapping[str, Floats], **values: Any) -> str:
        """Return a deck that steps the named inputs through their `points` (V)."""
        table = build_input_table(self.circuit, self.quiescent_inputs, points)
        columns = dict(zip(self.circuit.input_channels, table.T.tolist(), strict=True))
        return self.render_deck("dc", points=columns, point_count=len(table), **values)

    def render_ac_deck(self, sweep: LogSweep, driven_inputs: Sequence[str], **values: Any) -> str:
        """Return a deck that drives each of `driven_inputs` with 1 V AC."""
        defaults = {"with_operating_point": False, **get_sweep_variables(sweep)}
        return self.render_deck("ac", driven_inputs=driven_inputs, **defaults | values)

    def render_transient_deck(
        self,
        signal: Signal,
        saved: Sequence[str],
        steps_per_sample: float = 2.0,
        align_steps: bool | None = None,
        method: str = "trap",
    ) -> tuple[str, dict[str, str], float]:
        """Return a deck that saves the vectors `saved`, its input file, and its step count."""
        step, step_count = self.plan_steps(signal, steps_per_sample)
        time = signal.time - signal.time[0]
        rows = np.column_stack([time, signal.values])
        sample_text = io.StringIO()
        # filesource is unreliable past its last row, so the file extends beyond the run.
        np.savetxt(sample_text, np.vstack([rows, [2 * time[-1], *rows[-1, 1:]]]), fmt="%.13g")
        has_breakpoints = self.has_sample_breakpoints if align_steps is None else align_steps
        deck = self.render_deck(
            "tran",
            sample_file=_SAMPLE_FILE,
            breakpoint_period=signal.period if has_breakpoints else None,
            step=step,
            # A stop time within a rounding error of a breakpoint would abort the run.
            stop=time[-1] + 0.4 * (time[-1] - time[-2]),
            method=method,
            saved=saved,
        )
        return deck, {_SAMPLE_FILE: sample_text.getvalue()}, step_count

    def plan_steps(self, signal: Signal, steps_per_sample: float = 2.0) -> tuple[float, float]:
        """Return the maximum step (s) for `signal`, and an estimate of the step count."""
        signal.require_channels(len(self.circuit.input_channels))
        time = signal.time - signal.time[0]
        period = signal.period or float(np.median(np.diff(time))) / 2
        step = min(period / steps_per_sample, self.max_step)
        step_count = time[-1] / step + 3 * len(time) * (steps_per_sample > 1)
        if step_count > MAX_STEPS:
            raise InputError(
                f"{format_quantity(time[-1], 's')} of this signal needs {step_count:.2g} steps in "
                f"ngspice, and the limit is {MAX_STEPS:.0e}. Use a shorter signal, or the "
                "behavioural level"
            )
        return step, step_count


def get_sweep_variables(sweep: LogSweep) -> dict[str, Any]:
    """Return the template variables of an `.ac` or `.noise` statement for `sweep`."""
    low, high = sweep.frequencies[[0, -1]]
    # ngspice rounds the number of steps down, so the end lies just past the last point.
    high *= 1 + 1e-9 * (high > low)
    return {"low": low, "high": high, "points_per_decade": sweep.points_per_decade}
