"""Cell models fitted to a process: tables of parameters over bias current."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from analogbss.circuit.cells import Cell
from analogbss.circuit.circuit import Circuit, Instance
from analogbss.circuit.names import check_name
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.errors import InputError, UnreachableError

type Parameters = dict[str, float]
type Interval = tuple[float, float]

_MAX_CACHED_ROWS = 1024
_PARAMETER_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_.:]*")


@dataclass(frozen=True)
class CellModel:
    """The fitted parameters of one cell as functions of its bias current.

    Attributes
    ----------
    cell : str
        Name of the cell.
    currents : tuple of float
        Increasing bias currents (A). The first and the last bound the valid range.
    table : dict
        The value of each parameter at each of `currents`.
    reach : dict
        The valid voltage range (V) of each pin, relative to its quiescent voltage.
    error : float
        Worst error within these ranges on validation points, as a fraction of full scale.

    Notes
    -----
    Parameters are normalised by the bias current I, so that they vary slowly. Their names are keys
    in design.json. Besides those of `cell_equations` and `cell_noise`, the table has::

        voltage         gate voltage at the bias current
        supply          supply current / I
        lag             delay from the signal input through the mirrors, times I
        weight_lag      the same from a multiplier's weight input
        tilt            change of the transconductance per volt of common mode / I
        c:PIN:PIN       capacitance matrix
        k:PIN:PIN:PIN   change of that capacitance per volt on the last pin
        v:NODE          quiescent voltage of an internal node
        reach_scale     factor on `reach` at this bias, if headroom limits the cell
    """

    cell: str
    currents: tuple[float, ...]
    table: dict[str, tuple[float, ...]] = field(repr=False)
    reach: dict[str, Interval]
    error: float

    def __post_init__(self) -> None:
        for name in self.table:
            check_name(name, _PARAMETER_NAME_PATTERN)
        lengths = {len(column) for column in self.table.values()}
        if lengths != {len(self.currents)} or not np.isfinite(self._table_array).all():
            raise InputError(
                f"the model of {self.cell} has a damaged table: every parameter needs "
                f"{len(self.currents)} finite values"
            )

    @cached_property
    def _table_array(self) -> Floats:
        """`table` as an array [parameter, current]."""
        return np.array(list(self.table.values()))

    @cached_property
    def _row_cache(self) -> dict[float, Parameters]:
        return {}

    @property
    def valid_currents(self) -> Interval:
        """The minimum and the maximum valid bias current (A)."""
        return self.currents[0], self.currents[-1]

    @cached_property
    def transconductances(self) -> Floats:
        """The small-signal gain (S) at each of `currents`; for a multiplier, at full weight."""
        return np.divide(np.multiply(self.currents, self.table["gain"]), self.table["range"])

    def at(self, current: float) -> Parameters:
        """Interpolate the parameters at a bias current.

        Parameters
        ----------
        current : float
            Bias current (A), within `valid_currents`.

        Returns
        -------
        dict
            The value of each parameter in `table`.
        """
        if (row := self._row_cache.get(current)) is None:
            if len(self._row_cache) >= _MAX_CACHED_ROWS:
                self._row_cache.clear()
            row = self._row_cache[current] = self._interpolate_row(current)
        return row.copy()

    def _interpolate_row(self, current: float) -> Parameters:
        low, high = self.valid_currents
        if not low * (1 - 1e-9) <= current <= high * (1 + 1e-9):
            raise UnreachableError(
                f"{self.cell} is valid from {format_quantity(low, 'A')} to "
                f"{format_quantity(high, 'A')} of bias, not at {format_quantity(current, 'A')}"
            )
        grid = np.log(self.currents)
        position = float(np.interp(np.log(current), grid, np.arange(len(grid))))
        # Cubic Lagrange interpolation: a high-Q filter is sensitive to 0.01% of transconductance.
        first = max(0, min(int(position) - 1, len(grid) - 4))
        indices = range(first, min(first + 4, len(grid)))
        weights = [math.prod((position - j) / (k - j) for j in indices if j != k) for k in indices]
        row = self._table_array[:, first : indices.stop] @ weights
        return dict(zip(self.table, row.tolist(), strict=True))

    def get_voltage_range(self, pin: str, parameters: Parameters) -> Interval:
        """Return the valid range (V) of `pin` at the bias that has `parameters`."""
        scale, (low, high) = parameters.get("reach_scale", 1.0), self.reach[pin]
        return scale * low, scale * high

    def get_common_reach(self, pin: str) -> float:
        """Return the upper limit (V) of the range of `pin` that is valid at every bias."""
        return self.reach[pin][1] * min(self.table.get("reach_scale", [1.0]))

    def get_transconductance(self, current: float) -> float:
        """Return the transconductance (S) at a bias `current` (A)."""
        return _interpolate_log_log(current, np.array(self.currents), self.transconductances)

    def get_bias_for_transconductance(self, transconductance: float) -> float:
        """Return the valid bias current (A) that comes nearest to `transconductance` (S)."""
        currents = np.array(self.currents)
        return _interpolate_log_log(transconductance, self.transconductances, currents)

    def get_bias_for_voltage(self, voltage: float) -> float:
        """Return the valid bias current (A) whose bias line comes nearest to `voltage` (V)."""
        return float(np.exp(np.interp(voltage, self.table["voltage"], np.log(self.currents))))

    def get_delay_capacitance(self, current: float) -> float:
        """Return the delay times the transconductance (F), which is nearly independent of bias."""
        parameters = self.at(current)
        return parameters["lag"] * parameters["gain"] / parameters["range"]


def _interpolate_log_log(x: float, xs: Floats, ys: Floats) -> float:
    return float(np.exp(np.interp(np.log(x), np.log(xs), np.log(ys))))


@dataclass(frozen=True)
class CellModelLibrary:
    """Fitted cell models, and the conditions under which they were characterised.

    Attributes
    ----------
    vdd, vref : float
        Supply and reference voltage (V).
    temperature : float
        Degrees Celsius.
    models : dict
        The `CellModel` of each cell, by name.
    """

    vdd: float
    vref: float
    temperature: float
    models: dict[str, CellModel]

    @property
    def thermal_voltage(self) -> float:
        """kT/q, in volts."""
        return 8.617333e-5 * (self.temperature + 273.15)

    def get_parameters(self, circuit: Circuit, instance: Instance, bias: float = 0.0) -> Parameters:
        """Return the parameters of `instance` at `bias` (A), by default at its nominal bias."""
        if instance.cell not in self.models:
            raise InputError(f"{instance.name}: the library has no model of {instance.cell}")
        try:
            return self.models[instance.cell].at(bias or circuit.biases[instance.bias])
        except UnreachableError as error:
            raise UnreachableError(f"{instance.name}: {error}") from None

    def get_bias_voltages(self, circuit: Circuit) -> dict[str, float]:
        """Return the DC voltage (V, relative to ground) of each bias line of `circuit`."""
        return {
            instance.bias: self.get_parameters(circuit, instance)["voltage"]
            for instance in circuit.instances
            if circuit.get_cell(instance).has_tail
        }

    def get_quiescent_voltage(self, cell: Cell, pin: str, parameters: Parameters) -> float:
        """Return the voltage (V, relative to the reference) of `pin` with no signal."""
        if cell.has_tail or pin == cell.output_pin:
            return 0.0
        return (0.0 if pin == cell.source_pin else parameters["voltage"]) - self.vref

    def get_voltage_limits(self, circuit: Circuit) -> dict[str, Interval]:
        """Return, for each node on a cell, the range in which all models on that node are valid.

        The voltages are relative to the reference.
        """
        limits: dict[str, Interval] = {}
        for instance in circuit.instances:
            cell, parameters = circuit.get_cell(instance), self.get_parameters(circuit, instance)
            for pin, node in instance.pins.items():
                quiescent = self.get_quiescent_voltage(cell, pin, parameters)
                low, high = self.models[cell.name].get_voltage_range(pin, parameters)
                node_low, node_high = limits.get(node, (-np.inf, np.inf))
                limits[node] = max(node_low, quiescent + low), min(node_high, quiescent + high)
        return limits
