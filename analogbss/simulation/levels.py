"""The three simulation levels, and a factory for the testbench of each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Literal, cast, get_args

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.circuit.schedule import CircuitState
from analogbss.common.units import parse_choice
from analogbss.errors import InputError
from analogbss.netlisting.macromodel import render_macromodel_netlist
from analogbss.netlisting.mixed_level import build_mixed_netlist, replace_schedule
from analogbss.netlisting.netlist import Netlist
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.simulation.testbench import Testbench

Level = Literal["behavioural", "macromodel", "transistor"]
LEVELS: tuple[Level, ...] = get_args(Level)


def parse_level(name: str | None, is_mixed: bool = False, default: Level = "behavioural") -> Level:
    """Return the level that `name` selects, in British or American spelling.

    If `name` is None, the result is macromodel for a mixed-level run, and otherwise `default`.
    """
    if name is None:
        return "macromodel" if is_mixed else default
    normalized = name.lower().replace("behavioral", "behavioural")
    return cast("Level", parse_choice(normalized, LEVELS, "level"))


@dataclass(frozen=True)
class TestbenchFactory:
    """Creates testbenches for one circuit, with the same conditions at every level.

    Attributes
    ----------
    circuit : Circuit
        The circuit under test.
    library : CellModelLibrary
        The models of its cells.
    netlist : Netlist or str
        Its transistor-level netlist.
    load : float
        Capacitance (F) on each output.
    quiescent_inputs : mapping
        DC voltage of each input, by default 0. Voltages are relative to the reference.
    max_step : float
        Maximum time step (s) of an ngspice transient.
    initial_voltages : mapping
        Voltages of some nodes at the start of a transient.
    """

    __test__ = False  # pytest would otherwise collect the class by its name.

    circuit: Circuit
    library: CellModelLibrary
    netlist: Netlist | str
    load: float = 0.0
    quiescent_inputs: Mapping[str, float] = field(default_factory=dict)
    max_step: float = inf
    initial_voltages: Mapping[str, float] = field(default_factory=dict)

    def get_testbench(self, level: Level, transistors: Collection[str] = ()) -> Testbench:
        """Return the testbench at `level`. See `create_spice_testbench` for `transistors`."""
        if level == "behavioural" and not transistors:
            return self.behavioural
        return self.create_spice_testbench(level, transistors)

    @cached_property
    def behavioural(self) -> BehaviouralTestbench:
        """The testbench at the behavioural level."""
        return BehaviouralTestbench(
            self.circuit, self.library, self.load, self.quiescent_inputs, self.initial_voltages
        )

    def create_spice_testbench(
        self, level: Level, transistors: Collection[str] = ()
    ) -> SpiceTestbench:
        """Return the ngspice testbench at `level`.

        `transistors` names the instances that stay at transistor level in a macromodel.
        """
        if transistors and level != "macromodel":
            raise InputError(f"transistors can be mixed into the macromodel level, not {level}")
        if level == "behavioural":
            raise InputError("the behavioural level has no deck; macromodel has its equations")
        circuit, library, netlist = self.circuit, self.library, self.netlist
        if transistors:
            netlist = build_mixed_netlist(netlist, circuit, library, transistors)
        elif level == "macromodel":
            netlist = render_macromodel_netlist(circuit, library)
        testbench = SpiceTestbench(
            circuit,
            netlist,
            library,
            load=self.load,
            quiescent_inputs=self.quiescent_inputs,
            compute_poles=self.behavioural.compute_poles,
            max_step=self.max_step,
            initial_voltages=self.initial_voltages,
        )
        return testbench.with_relaxed_tolerances() if circuit.storage_nodes else testbench

    def resume_from(self, state: CircuitState, duration: float) -> TestbenchFactory:
        """Return a factory whose transients continue from `state` for up to `duration` seconds."""
        if set(state.voltages) != set(self.circuit.state_nodes):
            node = min(set(state.voltages) ^ set(self.circuit.state_nodes))
            raise InputError(
                f"the start state belongs to another circuit: only one of them has node {node!r}"
            )
        schedule = self.circuit.schedule.slice_interval(state.time, duration)
        return self.with_schedule(replace(self.circuit, schedule=schedule), state.voltages)

    def with_schedule(
        self, circuit: Circuit, initial_voltages: Mapping[str, float]
    ) -> TestbenchFactory:
        """Return a factory for `circuit`, which differs from this one's only in its schedule."""
        netlist = replace_schedule(self.netlist, circuit, self.library)
        return replace(self, circuit=circuit, netlist=netlist, initial_voltages=initial_voltages)
