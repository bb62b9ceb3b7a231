"""A separator that is being sized: its fixed ratings, and its circuit for any values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.common.numerics import Complexes
from analogbss.design.requirements import Requirements
from analogbss.netlisting.edit_detection import compute_checksums
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.network import Network
from analogbss.network.ladder import Ladder
from analogbss.pdk.process import Process
from analogbss.separator.checks import add_damping, require_settling
from analogbss.separator.design import SeparatorDesign, SeparatorMeasurements
from analogbss.separator.planner import InitialSeparatorSizing
from analogbss.separator.topology import build_separator_circuit
from analogbss.separator.tuning import TuningIteration, select_best_iteration, tune_ladders
from analogbss.simulation.behavioural import BehaviouralTestbench
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.testbench import LogSweep

_MAX_MODEL_ITERATIONS = 10


@dataclass(frozen=True, eq=False)
class TunedSeparator:
    """A `sizing`, the best `iteration` of tuning its ladders, and the `model` of that circuit."""

    sizing: InitialSeparatorSizing
    iteration: TuningIteration
    model: BehaviouralTestbench


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparatorProblem:
    """The values that stay fixed during sizing. See `SeparatorDesign` for the fields.

    `network` includes `time_scale`, and `sweep` has the frequencies at which it is tuned.
    """

    network: Network
    process: Process
    library: CellModelLibrary
    load: float
    target: float
    band: tuple[float, float]
    sweep: LogSweep
    time_scale: float
    name: str
    requirements: Requirements

    @cached_property
    def ideal_ladders(self) -> list[Ladder]:
        return [Ladder.from_path(path) for path in self.network.paths]

    def build_circuit(self, ladders: Sequence[Ladder], sizing: InitialSeparatorSizing) -> Circuit:
        return build_separator_circuit(self.network, ladders, sizing, self.library)

    def build_model(
        self, ladders: Sequence[Ladder], sizing: InitialSeparatorSizing
    ) -> BehaviouralTestbench:
        return BehaviouralTestbench(self.build_circuit(ladders, sizing), self.library, self.load)

    def build_testbenches(self, circuit: Circuit) -> TestbenchFactory:
        circuit = replace(circuit, name=self.name)
        netlist = render_transistor_netlist(circuit, self.process, self.library)
        return TestbenchFactory(circuit, self.library, netlist, self.load)

    def tune_on_model(self, sizing: InitialSeparatorSizing) -> TunedSeparator:
        """Damp and tune `sizing`. Raises `UnreachableError` if the circuit would oscillate."""
        sizing = add_damping(self.network, sizing, partial(self.build_model, self.ideal_ladders))

        def compute_response(ladders: Sequence[Ladder]) -> Complexes:
            return self.build_model(ladders, sizing).compute_response(self.sweep)

        iterations = tune_ladders(
            self.network,
            self.ideal_ladders,
            self.sweep.frequencies,
            compute_response,
            _MAX_MODEL_ITERATIONS,
        )
        iteration = select_best_iteration(iterations)
        model = self.build_model(iteration.ladders, sizing)
        require_settling(model)
        return TunedSeparator(sizing, iteration, model)

    def build_design(self, testbenches: TestbenchFactory, amplitude: float) -> SeparatorDesign:
        """Return the design of the circuit in `testbenches`, with empty measurements."""
        circuit, netlist = testbenches.circuit, str(testbenches.netlist)
        return SeparatorDesign(
            process=self.process.name,
            amplitude=amplitude,
            load=self.load,
            band=self.band,
            transistors=count_transistors(netlist, circuit.name, self.process.scale),
            circuit=circuit,
            library=self.library,
            netlist=netlist,
            target=self.target,
            time_scale=self.time_scale,
            network=self.network,
            measured=SeparatorMeasurements(
                sir=[], offset=[], power=0.0, rings=False, corrections=0
            ),
            variation=self.process.variation,
            requirements=self.requirements,
            checksums=compute_checksums(netlist, circuit),
        )
