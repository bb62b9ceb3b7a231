"""The designer's constraints on a filter circuit."""

from dataclasses import dataclass

from analogbss.circuit import Circuit
from analogbss.circuit.differential import build_differential_circuit
from analogbss.common.defaults import LOAD, OBJECTIVES
from analogbss.common.units import parse_quantity

DEFAULT_TOPOLOGY = "auto"
# Maximum amount by which the gain may exceed the target's stop band.
STOP_BAND_LIMIT_DB = 3.0


@dataclass(frozen=True)
class FilterConstraints:
    """Constraints on a filter circuit. The field names are also keys of a specification.

    Attributes
    ----------
    topology : str
        Name of a registered `Topology`.
    min_capacitor, max_capacitor : float
        Range of each capacitor, in F.
    unit_capacitor : float or None
        If given, every capacitor is an integer multiple of it, in F.
    equal_capacitors : bool
        Whether all capacitors must have the same value.
    total_capacitance : float or None
        Maximum sum of all capacitors, in F.
    power : float or None
        Maximum quiescent power, in W.
    load : float
        Capacitance on the output, in F.
    amplitude : float or None
        Required peak input, in V. With None, sizing chooses it.
    tolerance : float
        Maximum response error, in dB.
    differential : bool
        Whether the input and the output are differential. `amplitude` is then the differential
        peak, and `load` is on each output.
    thd_frequency : float or None
        The tone at which distortion is rated, in Hz. None selects the worst in the pass band.
    optimize : str
        One of `OBJECTIVES`: what sizing optimises within the limits.
    """

    topology: str = DEFAULT_TOPOLOGY
    min_capacitor: float = 50e-15
    max_capacitor: float = 10e-9
    unit_capacitor: float | None = None
    equal_capacitors: bool = False
    total_capacitance: float | None = None
    power: float | None = None
    load: float = parse_quantity(LOAD, "F", "load")
    amplitude: float | None = None
    tolerance: float = 0.1
    differential: bool = False
    thd_frequency: float | None = None
    optimize: str = OBJECTIVES[0]

    @property
    def half_count(self) -> int:
        """The number of copies of the single-ended circuit in the filter."""
        return 2 if self.differential else 1

    def build_full_circuit(self, single_ended: Circuit) -> Circuit:
        """Return the filter's circuit: `single_ended` itself, or its differential form."""
        return build_differential_circuit(single_ended) if self.differential else single_ended
