"""The interface between the optimiser and the sizing of one circuit structure."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Protocol, Self

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.common.numerics import Complexes
from analogbss.errors import UnreachableError
from analogbss.filters.sizing.rating import FilterProblem
from analogbss.filters.topologies import Topology


class SizedFilter(Protocol):
    """Component values."""

    def build_circuit(self) -> Circuit:
        """Return the single-ended circuit."""


class SizingError(UnreachableError):
    """A request that one circuit structure cannot meet.

    Attributes
    ----------
    excess : float
        Ratio of the nearest feasible value to the requested one, if a limit or a budget is the
        active constraint. The structure with the lowest ratio gives the best suggestion.
    build_message : callable
        Returns the message with its suggestion, which may take seconds to find.
    """

    def __init__(
        self, message: str, excess: float = inf, build_message: Callable[[], str] | None = None
    ) -> None:
        super().__init__(message)
        self.excess, self.build_message = excess, build_message or (lambda: message)


class LinearRangeError(SizingError):
    """The requested amplitude exceeds the linear range of the structure."""


class NoiseLimitError(SizingError):
    """The structure cannot meet a noise limit."""


class InsufficientScaleError(SizingError):
    """A constraint that the same structure may meet at a larger scale."""


@dataclass(frozen=True, eq=False)
class SizingFamily[Sizing: SizedFilter](ABC):
    """The sizings of one structure, in which currents and capacitors are proportional to a scale.

    Power and area therefore grow with the scale, and the noise power falls in proportion.

    Attributes
    ----------
    problem : FilterProblem
        Its constraints name `topology`.
    topology : Topology
        The source of the structure.
    library : CellModelLibrary
        The models of its cells.
    """

    problem: FilterProblem
    topology: Topology
    library: CellModelLibrary

    def with_problem(self, problem: FilterProblem) -> Self:
        """Return the same structure for another `problem` with the same target."""
        return replace(self, problem=problem)

    def create_cheaper_variant(self, node_index: int) -> Self | None:
        """Return the structure with a cheaper cell on one node, or None if there is none."""
        return None

    @property
    @abstractmethod
    def scale_range(self) -> tuple[float, float]:
        """The lowest and the highest scale that are worth trying."""

    @property
    @abstractmethod
    def default_scale(self) -> float:
        """The scale that applies if no limit sets it."""

    @abstractmethod
    def size_filter(self, scale: float) -> Sizing:
        """Return component values that are tuned to the target, or raise `SizingError`."""

    @abstractmethod
    def refine_sizing(self, sized: Sizing, model_error: Complexes) -> Sizing:
        """Tune `sized` again, given the transistor-level gain minus the model's."""
