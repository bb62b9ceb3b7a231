"""Offset cancellation in an adaptive separator, with a current DAC on each driven node.

A learning cell's offset acts as a correlation, and drives its weight to a supply rail. The offsets
of the preceding cells have the same effect, so all are cancelled. Each cell's current is measured
with its inputs shorted. A learning cell's offset is not exactly proportional to its bias, so its
DAC has one code for each step of the learning rate.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.circuit import Circuit, Instance
from analogbss.common.numerics import Floats
from analogbss.verification.sample_batch import BehaviouralSampleBatch, SampleBatch
from analogbss.verification.sensitivity import CellSensitivities, format_offset_current_name
from analogbss.verification.trimming.dacs import Dac
from analogbss.verification.trimming.least_squares import TrimSolution

# A DAC's half range, as a multiple of the RMS offset current of its node.
_HALF_RANGE_TO_RMS_RATIO = 5.0
# Number of behavioural Monte Carlo samples from which that RMS value is estimated.
_RANGE_SAMPLE_COUNT = 200


@dataclass(frozen=True, eq=False)
class OffsetTrimmer:
    """The `TrimStrategy` of an adaptive separator, with DACs of `bits` bits."""

    sensitivities: CellSensitivities
    bits: int

    @cached_property
    def dacs(self) -> list[Dac]:
        sampler = self.sensitivities.sampler
        threshold_offsets = sampler.draw_threshold_offsets(0, range(_RANGE_SAMPLE_COUNT))
        batch = BehaviouralSampleBatch(self.sensitivities, threshold_offsets)
        dacs = []
        for name, currents in self._measure_offset_currents(batch).items():
            half_range = _HALF_RANGE_TO_RMS_RATIO * np.sqrt(np.mean(currents**2))
            dacs.append(Dac(name, float(f"{half_range:.2g}"), midscale=0.0, nominal_value=0.0))
        return dacs

    def trim_batch(self, batch: SampleBatch) -> TrimSolution:
        """Return the codes that cancel the offset currents of each sample in `batch`."""
        offsets = self._measure_offset_currents(batch)
        codes = {dac.name: dac.encode_values(-offsets[dac.name], self.bits) for dac in self.dacs}
        currents = {dac.name: dac.decode_codes(codes[dac.name], self.bits) for dac in self.dacs}
        measurement_count = sum(map(len, self._drivers_by_dac.values()))
        return TrimSolution(codes, currents, np.full(len(batch), measurement_count))

    @property
    def _circuit(self) -> Circuit:
        return self.sensitivities.sampler.design.circuit

    @cached_property
    def _drivers_by_dac(self) -> dict[str, list[tuple[Instance, float]]]:
        """For each DAC, the instances that drive its node, each with its bias (A)."""
        circuit, drivers = self._circuit, defaultdict(list)
        for instance in circuit.instances:
            for bias in circuit.get_bias_currents(instance):
                drivers[format_offset_current_name(circuit, instance, bias)].append(
                    (instance, bias)
                )
        return drivers

    def _measure_offset_currents(self, batch: SampleBatch) -> dict[str, Floats]:
        """Return the net current (A) into each DAC's node, including any fixed current source."""
        offsets = {}
        for name, drivers in self._drivers_by_dac.items():
            currents = [batch.measure_idle_current(instance, bias) for instance, bias in drivers]
            node = drivers[0][0].output
            offsets[name] = np.sum(currents, axis=0) + self._circuit.currents.get(node, 0.0)
        return offsets
