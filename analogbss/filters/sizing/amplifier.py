"""An amplifier cell's model as a function of transconductance instead of bias current."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analogbss.circuit import CellModel, get_default_cells
from analogbss.common.numerics import Floats

# The initial sizing stays inside the valid transconductance range by this factor, to allow tuning.
TUNING_MARGIN = 1.3


@dataclass(frozen=True)
class ScalableAmplifier:
    """An amplifier that reaches any transconductance by parallel copies of one cell.

    Each method takes a total transconductance `gm` (S), as a float or an array. Above
    `max_transconductance` it is split equally among copies, and the result is their total.
    """

    model: CellModel

    @cached_property
    def valid_transconductances(self) -> tuple[float, float]:
        """The range (S) of one copy in which the model is valid."""
        return float(self.model.transconductances[0]), float(self.model.transconductances[-1])

    @property
    def min_transconductance(self) -> float:
        return self.valid_transconductances[0] * TUNING_MARGIN

    @property
    def max_transconductance(self) -> float:
        return self.valid_transconductances[1] / TUNING_MARGIN

    @property
    def is_physical(self) -> bool:
        """Whether the pin capacitances and the supply current are positive at every bias."""
        return min(map(min, self._fitted_columns.values())) > 0

    def count_copies(self, gm: Any) -> Any:
        return np.maximum(np.ceil(gm / self.max_transconductance - 1e-6), 1)

    def get_input_capacitance(self, gm: Any) -> Any:
        return self._interpolate_total("input", gm)

    def get_output_capacitance(self, gm: Any) -> Any:
        return self._interpolate_total("output", gm)

    def get_delay_capacitance(self, gm: Any) -> Any:
        """Return the delay times the transconductance, in F."""
        return self._interpolate_total("delay", gm)

    def get_supply_current(self, gm: Any, half_count: int = 1) -> Any:
        """Return the supply current (A) in `half_count` halves, which share one reference."""
        reference_current = self._interpolate_total("bias", gm) / self.count_copies(gm)
        return half_count * self._interpolate_total("supply", gm) + reference_current

    @cached_property
    def _fitted_columns(self) -> dict[str, tuple[float, ...]]:
        cell, table = get_default_cells()[self.model.cell], self.model.table
        input_pin, output_pin = cell.signal_pins[0], cell.output_pin
        return {
            "input": table[f"c:{input_pin}:{input_pin}"],
            "output": table[f"c:{output_pin}:{output_pin}"],
            "supply": table["supply"],
        }

    @cached_property
    def _log_columns(self) -> dict[str, Floats]:
        """The logarithm of each quantity of one copy, at the model's bias currents."""
        columns, currents = self._fitted_columns, np.array(self.model.currents)
        return {
            "gm": np.log(self.model.transconductances),
            "input": np.log(columns["input"]),
            "output": np.log(columns["output"]),
            "delay": np.log([self.model.get_delay_capacitance(current) for current in currents]),
            "bias": np.log(currents),
            "supply": np.log(currents * columns["supply"]),
        }

    def _interpolate_total(self, quantity: str, gm: Any) -> Any:
        copy_count, columns = self.count_copies(gm), self._log_columns
        log_gm = np.log(np.maximum(gm / copy_count, self.min_transconductance))
        return copy_count * np.exp(np.interp(log_gm, columns["gm"], columns[quantity]))
