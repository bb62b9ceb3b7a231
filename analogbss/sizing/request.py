"""The interface between the shared sizing flow and the sizing of one design kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from analogbss.common.atomic_io import PathLike
from analogbss.common.numerics import Complexes
from analogbss.design.base import Design
from analogbss.design.comparison import DesignComparison
from analogbss.design.requirements import Requirements
from analogbss.pdk.process import Process
lazy from analogbss.verification.headroom import find_failed_corners


@dataclass(frozen=True, eq=False)
class SizedDesign[DesignT: Design]:
    """A design that is sized, but whose large-signal figures may not be measured yet.

    `transistor_gains` is the frequency response that sizing measured in ngspice, if the kind's
    report reuses it.
    """

    design: DesignT
    transistor_gains: Complexes | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class SizingRequest[DesignT: Design](ABC):
    """The validated inputs for sizing one design. Each design kind subclasses it.

    Attributes
    ----------
    process : str or path
        Name of a built-in process, or path of a process description.
    requirements : Requirements
        Limits, trimming and target yield.
    name : str
        Name of the top subcircuit.
    supply : float or None
        Supply voltage in V. None selects that of the process.
    """

    process: PathLike
    requirements: Requirements
    name: str
    supply: float | None = None

    @abstractmethod
    def size_circuit(self, process: Process) -> SizedDesign[DesignT]:
        """Size the circuit on `process`. Yield optimisation calls this for each candidate."""

    @abstractmethod
    def measure_design(self, sized: SizedDesign[DesignT]) -> DesignComparison[DesignT]:
        """Make the measurements that only the selected design needs, and record them in it."""

    def check_corners(self, design: Design) -> list[str] | None:
        """Return the corners at which `design` loses its operating point, if `supply` is given.

        A process's own supply was chosen for its cells, so the result is None without one.
        """
        return None if self.supply is None else list(map(str, find_failed_corners(design)))
