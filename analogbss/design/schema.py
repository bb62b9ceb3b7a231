"""The stored schema of design.json: the parts that every design kind shares.

Each field name here is a key of the file. Conversions name every attribute and constructor
keyword explicitly, so renaming a field of a domain class cannot change the file or drop a stored
value. Defaults are those that older files of the same format need. The domain classes document
the meaning and the unit of each value.
"""

from abc import abstractmethod
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from analogbss.circuit import Capacitor, CellModel, CellModelLibrary, Circuit, Instance
from analogbss.circuit.schedule import ClockPhase, ClockSchedule, StorageNode
from analogbss.design.base import Design
from analogbss.design.requirements import Requirements
from analogbss.pdk.transistor_group import TransistorGroup
from analogbss.pdk.variation import PelgromModel, ProcessVariation

PositiveFloat = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegativeFloat = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class StoredModel(BaseModel):
    """One JSON object of design.json, which corresponds to one domain object."""

    # Only the top-level model of the kind that is loaded needs a validator.
    model_config = ConfigDict(frozen=True, defer_build=True)

    @abstractmethod
    def to_domain(self) -> object:
        """Build the domain object, which raises `InputError` if its values are inconsistent."""


class StoredInstance(StoredModel):
    name: str
    cell: str
    pins: dict[str, str]
    bias: str

    @classmethod
    def from_domain(cls, instance: Instance) -> Self:
        return cls(name=instance.name, cell=instance.cell, pins=instance.pins, bias=instance.bias)

    def to_domain(self) -> Instance:
        return Instance(name=self.name, cell=self.cell, pins=self.pins, bias=self.bias)


class StoredCapacitor(StoredModel):
    name: str
    node: str
    value: float
    other: str = "0"

    @classmethod
    def from_domain(cls, capacitor: Capacitor) -> Self:
        return cls(
            name=capacitor.name,
            node=capacitor.node,
            value=capacitor.value,
            other=capacitor.other_node,
        )

    def to_domain(self) -> Capacitor:
        return Capacitor(name=self.name, node=self.node, value=self.value, other_node=self.other)


class StoredStorageNode(StoredModel):
    start: float
    clock: str = "run"
    leak: float = 0.0

    @classmethod
    def from_domain(cls, storage_node: StorageNode) -> Self:
        return cls(
            start=storage_node.initial_voltage,
            clock=storage_node.clock,
            leak=storage_node.leakage_current,
        )

    def to_domain(self) -> StorageNode:
        return StorageNode(initial_voltage=self.start, clock=self.clock, leakage_current=self.leak)


class StoredPhase(StoredModel):
    duration: float = 1.0
    on: tuple[str, ...] = ()
    biases: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def from_domain(cls, phase: ClockPhase) -> Self:
        return cls(duration=phase.duration, on=phase.active_clocks, biases=phase.biases)

    def to_domain(self) -> ClockPhase:
        return ClockPhase(duration=self.duration, active_clocks=self.on, biases=self.biases)


class StoredClockSchedule(StoredModel):
    phases: tuple[StoredPhase, ...] = Field(default_factory=lambda: (StoredPhase(),))
    repeated: int = 0

    @classmethod
    def from_domain(cls, schedule: ClockSchedule) -> Self:
        return cls(
            phases=tuple(map(StoredPhase.from_domain, schedule.phases)),
            repeated=schedule.loop_length,
        )

    def to_domain(self) -> ClockSchedule:
        return ClockSchedule(
            phases=tuple(phase.to_domain() for phase in self.phases), loop_length=self.repeated
        )


class StoredCircuit(StoredModel):
    name: str = "circuit"
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    instances: tuple[StoredInstance, ...] = ()
    capacitors: tuple[StoredCapacitor, ...] = ()
    biases: dict[str, float] = Field(default_factory=dict)
    voltages: dict[str, float] = Field(default_factory=dict)
    currents: dict[str, float] = Field(default_factory=dict)
    stores: dict[str, StoredStorageNode] = Field(default_factory=dict)
    timetable: StoredClockSchedule = Field(default_factory=StoredClockSchedule)
    differential: bool = False

    @classmethod
    def from_domain(cls, circuit: Circuit) -> Self:
        return cls(
            name=circuit.name,
            inputs=circuit.inputs,
            outputs=circuit.outputs,
            instances=tuple(map(StoredInstance.from_domain, circuit.instances)),
            capacitors=tuple(map(StoredCapacitor.from_domain, circuit.capacitors)),
            biases=circuit.biases,
            voltages=circuit.voltages,
            currents=circuit.currents,
            stores={
                name: StoredStorageNode.from_domain(node)
                for name, node in circuit.storage_nodes.items()
            },
            timetable=StoredClockSchedule.from_domain(circuit.schedule),
            differential=circuit.is_differential,
        )

    def to_domain(self) -> Circuit:
        return Circuit(
            name=self.name,
            inputs=self.inputs,
            outputs=self.outputs,
            instances=tuple(instance.to_domain() for instance in self.instances),
            capacitors=tuple(capacitor.to_domain() for capacitor in self.capacitors),
            biases=self.biases,
            voltages=self.voltages,
            currents=self.currents,
            storage_nodes={name: node.to_domain() for name, node in self.stores.items()},
            schedule=self.timetable.to_domain(),
            is_differential=self.differential,
        )


class StoredCellModel(StoredModel):
    cell: str
    currents: tuple[float, ...]
    table: dict[str, tuple[float, ...]]
    reach: dict[str, tuple[float, float]]
    error: float

    @classmethod
    def from_domain(cls, model: CellModel) -> Self:
        return cls(
            cell=model.cell,
            currents=model.currents,
            table=model.table,
            reach=model.reach,
            error=model.error,
        )

    def to_domain(self) -> CellModel:
        return CellModel(
            cell=self.cell,
            currents=self.currents,
            table=self.table,
            reach=self.reach,
            error=self.error,
        )


class StoredCellModels(StoredModel):
    vdd: float
    vref: float
    temperature: float
    models: dict[str, StoredCellModel]

    @classmethod
    def from_domain(cls, library: CellModelLibrary) -> Self:
        return cls(
            vdd=library.vdd,
            vref=library.vref,
            temperature=library.temperature,
            models={
                cell: StoredCellModel.from_domain(model) for cell, model in library.models.items()
            },
        )

    def to_domain(self) -> CellModelLibrary:
        return CellModelLibrary(
            vdd=self.vdd,
            vref=self.vref,
            temperature=self.temperature,
            models={cell: model.to_domain() for cell, model in self.models.items()},
        )


class StoredTransistorGroup(StoredModel):
    subcircuit: str
    names: tuple[str, ...]
    model: str
    w: float
    l: float  # noqa: E741
    count: int

    @classmethod
    def from_domain(cls, group: TransistorGroup) -> Self:
        return cls(
            subcircuit=group.subcircuit,
            names=group.names,
            model=group.model,
            w=group.w,
            l=group.l,
            count=group.count,
        )

    def to_domain(self) -> TransistorGroup:
        return TransistorGroup(
            subcircuit=self.subcircuit,
            names=self.names,
            model=self.model,
            w=self.w,
            l=self.l,
            count=self.count,
        )


class StoredPelgromModel(StoredModel):
    threshold: float
    shorter: float = 0.0
    narrower: float = 0.0
    length_factor: tuple[float, float] = (1.0, 0.0)
    width_factor: tuple[float, float] = (1.0, 0.0)
    area_factor: tuple[float, float] = (1.0, 0.0)

    @classmethod
    def from_domain(cls, model: PelgromModel) -> Self:
        return cls(
            threshold=model.a_vt,
            shorter=model.delta_length,
            narrower=model.delta_width,
            length_factor=model.length_factor,
            width_factor=model.width_factor,
            area_factor=model.area_factor,
        )

    def to_domain(self) -> PelgromModel:
        return PelgromModel(
            a_vt=self.threshold,
            delta_length=self.shorter,
            delta_width=self.narrower,
            length_factor=self.length_factor,
            width_factor=self.width_factor,
            area_factor=self.area_factor,
        )


class StoredProcessVariation(StoredModel):
    nfet: StoredPelgromModel
    pfet: StoredPelgromModel
    assumed: bool
    typical: str
    corners: dict[str, str]
    capacitor_tolerance: float
    capacitor_density: float
    diffusion: float
    scale: float

    @classmethod
    def from_domain(cls, variation: ProcessVariation) -> Self:
        return cls(
            nfet=StoredPelgromModel.from_domain(variation.nfet),
            pfet=StoredPelgromModel.from_domain(variation.pfet),
            assumed=variation.is_mismatch_assumed,
            typical=variation.typical_corner,
            corners=variation.corner_models,
            capacitor_tolerance=variation.capacitor_tolerance,
            capacitor_density=variation.capacitor_density,
            diffusion=variation.diffusion,
            scale=variation.scale,
        )

    def to_domain(self) -> ProcessVariation:
        return ProcessVariation(
            nfet=self.nfet.to_domain(),
            pfet=self.pfet.to_domain(),
            is_mismatch_assumed=self.assumed,
            typical_corner=self.typical,
            corner_models=self.corners,
            capacitor_tolerance=self.capacitor_tolerance,
            capacitor_density=self.capacitor_density,
            diffusion=self.diffusion,
            scale=self.scale,
        )


class StoredRequirements(StoredModel):
    limits: dict[str, float] = Field(default_factory=dict)
    trim: int | None = None
    wanted_yield: float | None = None
    noise_band: tuple[float, float] | None = None

    @classmethod
    def from_domain(cls, requirements: Requirements) -> Self:
        return cls(
            limits=requirements.limits,
            trim=requirements.trim_bits,
            wanted_yield=requirements.target_yield,
            noise_band=requirements.noise_band,
        )

    def to_domain(self) -> Requirements:
        return Requirements(
            limits=self.limits,
            trim_bits=self.trim,
            target_yield=self.wanted_yield,
            noise_band=self.noise_band,
        )


class StoredDesign[DesignT: Design](BaseModel):
    """The top-level keys that every kind stores. Each kind subclasses it to add its own."""

    model_config = StoredModel.model_config

    process: str
    amplitude: PositiveFloat
    load: NonNegativeFloat
    band: tuple[PositiveFloat, PositiveFloat]
    transistors: list[StoredTransistorGroup]
    circuit: StoredCircuit
    library: StoredCellModels
    silicon: StoredProcessVariation | None = None
    demands: StoredRequirements = Field(default_factory=StoredRequirements)
    expected_yield: float | None = None
    nominal: dict[str, float] = Field(default_factory=dict)
    checksums: dict[str, str] = Field(default_factory=dict)

    @classmethod
    @abstractmethod
    def from_design(cls, design: DesignT) -> Self:
        """Return the stored form of `design`, without its netlist."""

    @abstractmethod
    def to_design(self, netlist: str) -> DesignT:
        """Build the design, given `netlist`, the text of its circuit.cir."""

    def load_shared_fields(self, netlist: str) -> dict[str, Any]:
        """Return the constructor keywords that every `Design` has."""
        return {
            "process": self.process,
            "amplitude": self.amplitude,
            "load": self.load,
            "band": self.band,
            "transistors": [group.to_domain() for group in self.transistors],
            "circuit": self.circuit.to_domain(),
            "library": self.library.to_domain(),
            "netlist": netlist,
            "variation": self.silicon.to_domain() if self.silicon else None,
            "requirements": self.demands.to_domain(),
            "expected_yield": self.expected_yield,
            "nominal": self.nominal,
            "checksums": self.checksums,
        }


def store_shared_fields(design: Design) -> dict[str, Any]:
    """Return the value of each field of `StoredDesign`, by its key in the file."""
    variation = design.variation
    return {
        "process": design.process,
        "amplitude": design.amplitude,
        "load": design.load,
        "band": design.band,
        "transistors": [StoredTransistorGroup.from_domain(group) for group in design.transistors],
        "circuit": StoredCircuit.from_domain(design.circuit),
        "library": StoredCellModels.from_domain(design.library),
        "silicon": StoredProcessVariation.from_domain(variation) if variation else None,
        "demands": StoredRequirements.from_domain(design.requirements),
        "expected_yield": design.expected_yield,
        "nominal": design.nominal,
        "checksums": design.checksums,
    }
