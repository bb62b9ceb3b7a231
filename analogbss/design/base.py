"""`Design`: a sized circuit with its ratings and measurements, common to all design kinds."""

import fnmatch
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from math import inf, sqrt
from typing import Any, ClassVar

from analogbss.circuit import SUPPLY, VREF, CellModelLibrary, Circuit
from analogbss.common.atomic_io import format_json
from analogbss.common.metric import Metric
from analogbss.common.plotting import Plottable
from analogbss.common.violations import Suggestion, Violation, format_violations
from analogbss.design.kind import get_design_kind
from analogbss.design.metrics import SHARED_METRICS, YIELD
from analogbss.design.migrations import CURRENT_FORMAT
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError, MissingModelFileError
from analogbss.netlisting.edit_detection import find_edits
from analogbss.pdk.references import check_models_unchanged
from analogbss.pdk.transistor_group import TransistorGroup
from analogbss.pdk.variation import ProcessVariation
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.testbench import LogSweep

CIRCUIT_FILE, DESIGN_FILE = "circuit.cir", "design.json"
# Stored keys that design.json has and `summary()` omits.
_FILE_ONLY_KEYS = ("circuit", "library", "silicon", "checksums")
# Keeps ngspice's transient within 0.2% at the fastest pole.
_STEPS_PER_PERIOD = 40
_MAX_LISTED_EDITS = 5


@dataclass(frozen=True)
class Design(Plottable, ABC):
    """A sized circuit, as `size`, `map` and `load_design` return it.

    Attributes
    ----------
    kind : str
        Name of the registered `DesignKind`.
    metrics : mapping of str to Metric
        The metrics of this kind, in report order. On a design, they have its target values.
    default_analysis : str
        Analysis of an exported deck if the user names none.
    process : str
        Name of the process.
    amplitude : float
        Rated peak input, in V. For a differential circuit, the peak between its two inputs.
    load : float
        Capacitance expected on each output, in F.
    band : (float, float)
        Band in which the circuit was tuned, in Hz.
    transistors : list of TransistorGroup
        Sizes and counts of the MOSFETs.
    circuit : Circuit
        Cell-level description, from which every simulation level is built.
    library : CellModelLibrary
        Fitted models of the circuit's cells.
    netlist : str
        Text of circuit.cir.
    variation : ProcessVariation or None
        Corner and mismatch models. None for a design stored before version 0.4.
    requirements : Requirements
        The user's limits, trimming and target yield.
    expected_yield : float or None
        Yield on the behavioural model, if the design was sized for one.
    nominal : dict of str to float
        Transistor-level value of each metric that has a limit, at the nominal corner.
    checksums : dict of str to str
        Checksums of the netlist as it was sized, for detecting edits.
    """

    kind: ClassVar[str]
    metrics: ClassVar[Mapping[str, Metric]] = SHARED_METRICS
    default_analysis: ClassVar[str] = "tran"

    process: str
    amplitude: float
    load: float
    band: tuple[float, float]
    transistors: list[TransistorGroup]
    circuit: Circuit
    library: CellModelLibrary
    netlist: str
    _: KW_ONLY
    variation: ProcessVariation | None = field(default=None, repr=False)
    requirements: Requirements = field(default_factory=Requirements)
    expected_yield: float | None = None
    nominal: dict[str, float] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        for name in self.requirements.limits:
            if name not in self.metrics or not self.metrics[name].bound:
                raise InputError(f"there is no limit named {name!r}")
        if targets := self.get_metric_targets():
            metrics = {
                name: replace(metric, target=targets.get(name))
                for name, metric in self.metrics.items()
            }
            object.__setattr__(self, "metrics", metrics)

    def get_metric_targets(self) -> dict[str, float]:
        """Return the target value of each metric whose limit in `requirements` is a tolerance."""
        return {}

    @property
    @abstractmethod
    def title(self) -> str:
        """Short description of the circuit, for report headings."""

    @property
    @abstractmethod
    def violations(self) -> list[Violation]:
        """Every target and limit that the transistor-level circuit does not meet."""

    @property
    @abstractmethod
    def pole_frequency_range(self) -> tuple[float, float] | None:
        """Lowest and highest intended pole frequency in Hz, or None if there are no poles."""

    @abstractmethod
    def get_sizing_metrics(self) -> dict[str, float]:
        """Return the metrics that sizing measured at transistor level, for the worst output."""

    @property
    def misses(self) -> list[str]:
        """One sentence for each of `violations`."""
        return format_violations(self.violations)

    @property
    def limit_violations(self) -> list[Violation]:
        """The user's limits that are not met at the nominal corner."""
        limits = self.requirements.limits
        return [
            Violation(
                self.metrics[name],
                value,
                limits[name],
                corner="nominal",
                template="{name} is {value} at the {corner} corner, and its limit is {limit}",
            )
            for name, value in self.nominal.items()
            if name in limits and not self.metrics[name].meets_limit(value, limits[name])
        ]

    @property
    def yield_violations(self) -> list[Violation]:
        target_yield = self.requirements.target_yield
        if not target_yield or self.expected_yield is None or self.expected_yield >= target_yield:
            return []
        return [
            Violation(
                YIELD,
                self.expected_yield,
                target_yield,
                template="the yield is {value:.1%}, short of {percent:.4g}%",
                cause="Larger transistors add too much delay or do not reduce mismatch enough",
                suggestions=(
                    Suggestion("trimming with {option}", "trim"),
                    Suggestion("looser limits", "limit"),
                    Suggestion("a slower circuit"),
                ),
                details={"percent": 100 * target_yield},
            )
        ]

    @property
    def vdd(self) -> float:
        return self.library.vdd

    @property
    def vref(self) -> float:
        return self.library.vref

    @property
    def noise_band(self) -> tuple[float, float]:
        """Band over which noise is integrated, in Hz."""
        return self.requirements.noise_band or self.band

    @property
    def stimulus_band(self) -> tuple[float, float]:
        """Band of the built-in stimulus in Hz: by default at most a decade, around the poles."""
        low, high = self.band
        poles = self.pole_frequency_range
        centre = sqrt(poles[0] * poles[1]) if poles else high / 20
        upper_edge = min(max(centre * sqrt(10), low * 10), high)
        return max(upper_edge / 10, low), upper_edge

    @property
    def ac_sweep(self) -> LogSweep:
        """Frequencies of an exported AC deck."""
        return LogSweep(*self.band)

    @property
    def max_time_step(self) -> float:
        """Largest time step of an ngspice transient, in seconds."""
        poles = self.pole_frequency_range
        return 1 / (_STEPS_PER_PERIOD * poles[1]) if poles else inf

    @property
    def instance_groups(self) -> dict[str, list[str]]:
        """Names of the instances in each functional block of the circuit."""
        return {}

    @cached_property
    def testbenches(self) -> TestbenchFactory:
        return TestbenchFactory(
            self.circuit, self.library, self.netlist, self.load, max_step=self.max_time_step
        )

    @cached_property
    def edits(self) -> list[str]:
        """The electrical differences between `netlist` and the circuit that was sized."""
        scale = self.variation.scale if self.variation else None
        return find_edits(
            self.netlist, self.checksums, self.circuit, self.transistors, self.vdd, scale
        )

    def require_unedited(self) -> None:
        """Raise `InputError` unless `circuit` and `library` still describe `netlist`."""
        if edits := self.edits:
            listing = "; ".join(edits[:_MAX_LISTED_EDITS])
            if len(edits) > _MAX_LISTED_EDITS:
                listing += f"; and {len(edits) - _MAX_LISTED_EDITS} more"
            raise InputError(
                f"{CIRCUIT_FILE} no longer matches {DESIGN_FILE}: {listing}. "
                "An edited circuit is simulated and exported at transistor level only"
            )
        # The behavioural level needs no model files, and transistor level reports a missing one.
        with suppress(MissingModelFileError):
            check_models_unchanged(self.netlist)

    def select_instances(self, patterns: Iterable[str] | str) -> list[str]:
        """Return the instances that `patterns` match by group, by name or by a * wildcard."""
        names = [instance.name for instance in self.circuit.instances]
        selected_names = []
        for text in [patterns] if isinstance(patterns, str) else patterns:
            for pattern in str(text).lower().replace(",", " ").split():
                matches = self.instance_groups.get(pattern) or fnmatch.filter(names, pattern)
                if not matches:
                    examples = ", ".join([*self.instance_groups, *names[:3]])
                    raise InputError(
                        f"no group or instance is named {pattern!r}; there are {examples}..."
                    )
                selected_names += matches
        return selected_names

    def summary(self) -> dict[str, Any]:
        """Return the ratings, the measurements and the value of every component.

        Returns
        -------
        dict
            The content of design.json, without the circuit description and its models.
        """
        document = self._build_document()
        return {key: value for key, value in document.items() if key not in _FILE_ONLY_KEYS}

    def serialize_files(self) -> dict[str, str]:
        """Return the text of circuit.cir and design.json, by file name."""
        document = format_json(CURRENT_FORMAT, self._build_document())
        return {CIRCUIT_FILE: self.netlist, DESIGN_FILE: document}

    def _build_document(self) -> dict[str, Any]:
        """Return the stored fields with the derived values, the bulky fields last."""
        schema = get_design_kind(self.kind).get_schema()
        stored_fields = schema.from_design(self).model_dump(mode="json")
        file_only_fields = {key: stored_fields.pop(key) for key in _FILE_ONLY_KEYS}
        circuit = self.circuit
        return {
            "kind": self.kind,
            "ports": [*circuit.ports, SUPPLY, VREF],
            "vdd": self.vdd,
            "vref": self.vref,
            "temperature": self.library.temperature,
            "misses": self.misses,
            "noise_band": list(self.noise_band),
            **stored_fields,
            "biases": {
                line: {"current": circuit.biases[line], "voltage": voltage}
                for line, voltage in self.library.get_bias_voltages(circuit).items()
            },
            "weight_voltages": {
                node: self.vref + voltage for node, voltage in circuit.preset_voltages.items()
            },
            "capacitors": {capacitor.name: capacitor.value for capacitor in circuit.capacitors},
            **file_only_fields,
        }
