"""The `DesignKind` extension point and its registry.

The shared packages work on any design, and ask the design's kind for everything that is specific
to it. `analogbss.verification.kind` and `analogbss.report.kind` add the methods that they need.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

from analogbss.errors import InputError
lazy from analogbss.signals import Signal
lazy from analogbss.simulation.ngspice.testbench import SpiceTestbench


class DesignSchema[DesignT](Protocol):
    """The stored form of a design. Subclass `schema.StoredDesign` to implement it."""

    @classmethod
    def model_validate(cls, document: Any, /) -> Self: ...

    @classmethod
    def from_design(cls, design: DesignT) -> Self: ...

    def to_design(self, netlist: str) -> DesignT: ...

    def model_dump(self, *, mode: str) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ComparisonOptions:
    """Options of `compare` that only some design kinds support.

    Attributes
    ----------
    attribute_errors : bool
        Whether to rank the instance groups by the error that each adds at transistor level.
    switch_time : float or None
        Time in seconds at which ngspice continues from the behavioural model's state.
    """

    attribute_errors: bool = False
    switch_time: float | None = None


class DesignKind[DesignT, ComparisonT](ABC):
    """Storage, comparison and export of one `Design` subclass, `DesignT`.

    Attributes
    ----------
    name : str
        Equal to `DesignT.kind`, and stored as "kind" in design.json.
    supports_error_attribution, supports_switch_time : bool
        Whether `compare_levels` honours the corresponding field of `ComparisonOptions`.
    """

    name: ClassVar[str]
    supports_error_attribution: ClassVar[bool] = False
    supports_switch_time: ClassVar[bool] = False

    @abstractmethod
    def get_schema(self) -> type[DesignSchema[DesignT]]:
        """Return the model that converts between `DesignT` and design.json."""

    @abstractmethod
    def compare_levels(
        self, design: DesignT, inputs: Signal | None, options: ComparisonOptions
    ) -> ComparisonT:
        """Simulate `design` at every level, on `inputs` or else on the kind's own stimulus."""

    def render_transient_deck(
        self, design: DesignT, testbench: SpiceTestbench, frequencies: Sequence[float]
    ) -> str | None:
        """Return a transient deck for tones at `frequencies` (Hz), or None for the generic one."""
        return None


_DESIGN_KINDS: dict[str, DesignKind[Any, Any]] = {}


def register_design_kind(kind: DesignKind[Any, Any]) -> None:
    """Make designs of `kind` loadable, and usable in every command that takes a design."""
    if kind.name in _DESIGN_KINDS:
        raise InputError(f"the design kind {kind.name!r} is already registered")
    _DESIGN_KINDS[kind.name] = kind


def unregister_design_kind(name: str) -> None:
    """Remove the kind that is registered as `name`."""
    del _DESIGN_KINDS[get_design_kind(name).name]


def get_design_kind(name: str) -> DesignKind[Any, Any]:
    """Return the kind that is registered as `name`, or raise `InputError`."""
    if name not in _DESIGN_KINDS:
        names = " or ".join(sorted(_DESIGN_KINDS))
        raise InputError(f"the design kind must be {names}, not {name!r}")
    return _DESIGN_KINDS[name]
