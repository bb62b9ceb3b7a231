"""Harmonic distortion of a tone, computed without a transient.

The tone's small-signal voltages are applied to each cell's nonlinear equations. The difference
from their tangents is then injected into the linear circuit. The result is exact to first order in
the distortion.
"""

from collections.abc import Iterable

import numpy as np

from analogbss.circuit.instance_model import SecondOrderTerm
from analogbss.common.numerics import Floats
from analogbss.simulation.behavioural.dc_ac import SmallSignalSystem
from analogbss.simulation.behavioural.system import NodalSystem

_HARMONIC_COUNT = 7
_SAMPLES_PER_PERIOD = 20


class HarmonicAnalysis:
    """Distortion of a tone at each of `frequencies` (Hz).

    `drive` has the tone's gain to each input node, and `output_weights` each output node's weight.

    Attributes
    ----------
    second_harmonic : ndarray
        The phasor (V) that the second-order terms add to the second harmonic, for a tone of 1 V.
    """

    def __init__(
        self,
        system: NodalSystem,
        operating_point: Floats,
        frequencies: Floats,
        second_order_terms: Iterable[SecondOrderTerm],
        drive: Floats,
        output_weights: Floats,
    ) -> None:
        self._system, self._operating_point = system, operating_point
        small_signal = SmallSignalSystem(system, operating_point, frequencies)
        external_phasors = small_signal.solve_voltages(drive[:, None])[:, :, 0]
        self._gains = external_phasors[:, : len(output_weights)] @ output_weights
        # No branch reads an internal node, so those get a zero phasor, as does the constant in w.
        zero_indices = [system.free_count - system.internal_count] * system.internal_count
        zero_indices.append(external_phasors.shape[1])
        self._phasors = np.insert(external_phasors, zero_indices, 0, axis=1).T

        harmonics = np.outer(frequencies, np.arange(1, _HARMONIC_COUNT + 1))
        small_signal = SmallSignalSystem(system, operating_point, harmonics.ravel())
        transimpedances = small_signal.compute_transimpedances(output_weights)
        transimpedances = transimpedances.reshape(*harmonics.shape, -1)
        # The output voltage [frequency, harmonic, branch] per unit of each branch.
        self._branch_gains = transimpedances @ system.injection[: system.free_count]
        slopes = system.evaluate_branches(operating_point)[1]
        self._linear_branch_phasors = system.compute_tangents(slopes) @ self._phasors

        phasors = dict(zip(system.nodes, self._phasors, strict=False))
        second_gains = dict(zip(system.nodes, transimpedances[:, 1].T, strict=False))
        s = 2j * np.pi * frequencies
        self.second_harmonic = -sum(
            (term.conductance + s * term.capacitance)
            / (2 + 2 * s * term.delay)
            * (phasors[term.driven_node] * phasors[term.modulating_node] * second_gains[term.node])
            for term in second_order_terms
            if term.node in second_gains
            and term.driven_node in phasors
            and term.modulating_node in phasors
        )

    def compute_distortion(self, amplitude: float) -> tuple[Floats, Floats]:
        """Return each tone's THD and relative gain change, at the peak input `amplitude` (V)."""
        rotations = np.exp(2j * np.pi * np.arange(_SAMPLES_PER_PERIOD) / _SAMPLES_PER_PERIOD)
        voltages = amplitude * (self._phasors[:, :, None] * rotations).real
        states = self._operating_point + voltages.reshape(len(voltages), -1).T
        branch_values, _ = self._system.evaluate_branches(states)
        spectra = np.fft.rfft(branch_values.T.reshape(-1, len(voltages[0]), _SAMPLES_PER_PERIOD))
        spectra = spectra[:, :, 1 : _HARMONIC_COUNT + 1]
        spectra *= 2 / (_SAMPLES_PER_PERIOD * amplitude)
        spectra[:, :, 0] -= self._linear_branch_phasors
        # The nonlinear part of each harmonic of the output, relative to the linear output.
        distortion = np.einsum("fkb,bfk->fk", self._branch_gains, spectra)
        distortion[:, 1] += amplitude * self.second_harmonic
        distortion /= self._gains[:, None]
        return np.linalg.norm(distortion[:, 1:], axis=1), np.abs(np.abs(1 + distortion[:, 0]) - 1)
