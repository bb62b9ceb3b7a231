"""The amplitude, noise and cost of a sized filter on the behavioural model."""

from dataclasses import dataclass
from functools import cached_property

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError
from analogbss.filters.design import get_default_noise_band
from analogbss.filters.sizing.input_range import THD_MODEL_ERROR, InputRange, compute_input_range
from analogbss.filters.sizing.noise import NoiseEstimate, compute_figure_of_merit, estimate_noise
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.pdk.process import Process
from analogbss.simulation.behavioural import BehaviouralTestbench

NOISE_LIMIT_NAMES = ("dynamic_range", "input_noise_rms", "noise_rms")
# The THD at which the figure of merit is rated.
MERIT_THD = 0.01


@dataclass(frozen=True)
class FilterProblem:
    """Everything that a filter is sized for.

    `thd_derating` multiplies the THD limit on the model, if ngspice has shown more distortion.
    """

    target: FilterTarget
    constraints: FilterConstraints
    process: Process
    requirements: Requirements
    thd_derating: float = 1.0

    @property
    def noise_limits(self) -> dict[str, float]:
        limits = self.requirements.limits
        return {name: limits[name] for name in NOISE_LIMIT_NAMES if name in limits}

    @property
    def budgets(self) -> dict[str, float]:
        """The given maxima of `power`, `total_capacitance` and `area`."""
        budgets = {
            "power": self.constraints.power,
            "total_capacitance": self.constraints.total_capacitance,
            "area": self.requirements.limits.get("area"),
        }
        return {name: budget for name, budget in budgets.items() if budget}

    @property
    def optimizes_noise(self) -> bool:
        return bool(self.noise_limits) or self.constraints.optimize == "dynamic-range"

    @property
    def chooses_amplitude(self) -> bool:
        """Whether the largest amplitude is rated. A yield needs a margin for mismatch instead."""
        is_free = not (self.constraints.amplitude or self.requirements.target_yield)
        return is_free and self.optimizes_noise


@dataclass(frozen=True, eq=False)
class FilterRating:
    """The metrics of the complete `circuit`, each computed when it is first used."""

    problem: FilterProblem
    circuit: Circuit
    library: CellModelLibrary

    @cached_property
    def testbench(self) -> BehaviouralTestbench:
        return BehaviouralTestbench(self.circuit, self.library, self.problem.constraints.load)

    @cached_property
    def input_range(self) -> InputRange:
        """Raises `AmplitudeError` if the requested amplitude is infeasible."""
        problem, thd_limit = self.problem, self.problem.requirements.limits.get("thd")
        return compute_input_range(
            self.testbench,
            problem.target,
            problem.constraints.amplitude,
            thd_limit and problem.thd_derating * thd_limit,
            rates_maximum=problem.chooses_amplitude,
            thd_frequency=problem.constraints.thd_frequency,
        )

    @cached_property
    def noise(self) -> NoiseEstimate | None:
        """None if the process's cards give no usable noise."""
        target = self.problem.target
        band = self.problem.requirements.noise_band or get_default_noise_band(target)
        try:
            return estimate_noise(self.testbench, target, band)
        except InputError:
            return None

    @cached_property
    def power(self) -> float:
        """In W, with the reference current of each bias line."""
        circuit, library = self.circuit, self.library
        cell_currents = (
            circuit.biases[instance.bias] * library.get_parameters(circuit, instance)["supply"]
            for instance in circuit.instances
        )
        return library.vdd * (sum(cell_currents) + sum(circuit.biases.values()))

    @property
    def total_capacitance(self) -> float:
        return sum(capacitor.value for capacitor in self.circuit.capacitors)

    @cached_property
    def area(self) -> float:
        """In m², without wiring."""
        process, circuit = self.problem.process, self.circuit
        netlist = render_transistor_netlist(circuit, process, self.library)
        transistors = count_transistors(netlist, circuit.name, process.scale)
        return process.variation.compute_area(transistors, circuit)

    def compute_figure_of_merit(self, power: float) -> float | None:
        """Return it in J, for `power` (W) and the largest amplitude for `MERIT_THD`."""
        if self.noise is None:
            return None
        problem, target = self.problem, self.problem.target
        # This is an estimate and not a rating, so the margin for the model's error is cancelled.
        input_range = compute_input_range(
            self.testbench,
            target,
            None,
            problem.thd_derating * THD_MODEL_ERROR * MERIT_THD,
            rates_maximum=True,
            thd_frequency=problem.constraints.thd_frequency,
        )
        dynamic_range = self.noise.compute_dynamic_range(input_range.max_amplitude)
        return compute_figure_of_merit(target, power, dynamic_range)
