"""Monte Carlo sampling of threshold-voltage mismatch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.netlisting.hierarchy import FlatMosfet, flatten_mosfets
from analogbss.pdk.variation import ProcessVariation


@dataclass(frozen=True)
class MismatchSampler:
    """Draws threshold offsets for the transistors of `design`.

    A seed and a sample index determine a sample, so every simulation level sees the same offsets.
    """

    design: Design
    variation: ProcessVariation

    @cached_property
    def devices(self) -> list[FlatMosfet]:
        """Every transistor of the design, in the order of each array's device axis."""
        return flatten_mosfets(self.design.netlist, self.design.circuit.name, self.variation.scale)

    @cached_property
    def standard_deviations(self) -> Floats:
        """The standard deviation (V) of each device's threshold voltage."""
        deviations = []
        for device in self.devices:
            model = self.variation.pfet if device.is_p_channel else self.variation.nfet
            deviations.append(model.compute_standard_deviation(device.width, device.length))
        return np.array(deviations)

    @cached_property
    def _indices_by_parent(self) -> dict[str, list[int]]:
        """Indices into `devices`, by the name of the instance or bias line that contains them."""
        indices: dict[str, list[int]] = {}
        for index, device in enumerate(self.devices):
            indices.setdefault(device.names[0], []).append(index)
        return indices

    def get_device_indices(self, bias_line: str, instance_name: str) -> list[int]:
        """Return the indices of the diode of `bias_line`, and then of an instance's transistors."""
        if missing_names := {bias_line, instance_name} - self._indices_by_parent.keys():
            raise InputError(f"{min(missing_names)} is in design.json but not in the netlist")
        return self._indices_by_parent[bias_line] + self._indices_by_parent[instance_name]

    def draw_threshold_offsets(self, seed: int, sample_indices: Sequence[int]) -> Floats:
        """Return the voltage (V) that mismatch adds to each gate, indexed [sample, device]."""
        device_count = len(self.devices)
        draws = [
            np.random.default_rng([seed, sample_index]).standard_normal(device_count)
            for sample_index in sample_indices
        ]
        return np.reshape(draws, (len(sample_indices), device_count)) * self.standard_deviations
