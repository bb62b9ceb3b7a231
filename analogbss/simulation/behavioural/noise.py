"""Small-signal noise analysis: each cell's output noise, times its transimpedance to an output."""

import math
from dataclasses import dataclass

import numpy as np

from analogbss.circuit import CellModelLibrary, Circuit
from analogbss.circuit.cell_noise import CurrentNoise, get_current_noise
from analogbss.common.numerics import Complexes, Floats
from analogbss.errors import InputError
from analogbss.simulation.behavioural import dc_ac
from analogbss.simulation.behavioural.system import NodalSystem, get_fixed_voltages

# A resonance gets extra points if its relative half-width, 1 / 2Q, is below this.
_MAX_REFINED_HALF_WIDTH = 0.4
# The lower limit of that half-width, which bounds the number of points for an undamped pole.
_MIN_HALF_WIDTH = 1e-6
# Offsets from a resonance, in half-widths, at which the grid's index function is tabulated.
_TABULATED_OFFSETS = np.sinh(np.linspace(-14, 14, 113))


@dataclass(frozen=True)
class NoiseContribution:
    """The mean square (V²) that one instance adds to an output: `thermal` and `flicker`."""

    thermal: float
    flicker: float

    @property
    def total(self) -> float:
        """The sum of both terms (V²)."""
        return self.thermal + self.flicker


@dataclass(frozen=True, eq=False)
class OutputNoise:
    """The noise at one output, according to the cell models.

    Attributes
    ----------
    frequencies : ndarray
        In Hz, from one edge of the band to the other. They are denser around resonances.
    density : ndarray
        In V/√Hz, at each of `frequencies`.
    rms : float
        In volts, integrated over the band.
    contributions : dict
        The `NoiseContribution` of each instance, by name. Their totals sum to `rms` squared.
    """

    frequencies: Floats
    density: Floats
    rms: float
    contributions: dict[str, NoiseContribution]


def compute_output_noise(
    circuit: Circuit,
    library: CellModelLibrary,
    system: NodalSystem,
    w: Floats,
    band: tuple[float, float],
    points_per_decade: int,
) -> list[OutputNoise]:
    """Return the noise over `band` (Hz) at each output of `circuit`.

    `system` holds the equations of `circuit`, and `w` is their operating point.
    """
    if not 0 < band[0] < band[1] < math.inf:
        raise InputError(f"band={band!r} must be two increasing, positive and finite frequencies")
    if not points_per_decade >= 1:
        raise InputError(f"points_per_decade={points_per_decade!r} must be at least 1")
    voltages = get_fixed_voltages(circuit, library) | dict(zip(system.nodes, w, strict=False))
    sources = _get_noise_sources(circuit, library, voltages)
    frequencies = _build_frequency_grid(band, points_per_decade, dc_ac.compute_poles(system, w))
    # The trapezoidal rule over the logarithm of the frequency.
    half_steps = np.diff(np.log(frequencies)) / 2
    weights = frequencies * (np.append(half_steps, 0.0) + np.append(0.0, half_steps))

    # The densities (A²/Hz) are indexed [frequency, instance].
    thermal = np.array([source.thermal for source in sources])
    flicker = np.zeros((len(frequencies), len(sources)))
    for exponent in sorted({exponent for source in sources for exponent in source.flicker}):
        coefficients = [source.flicker.get(exponent, 0.0) for source in sources]
        flicker += np.outer(frequencies**-exponent, coefficients)

    # A current into a node that a voltage source drives has no effect.
    free_indices = {node: index for index, node in enumerate(system.nodes[: system.free_count])}
    indices = [free_indices.get(instance.output, 0) for instance in circuit.instances]
    is_free = np.array([instance.output in free_indices for instance in circuit.instances])
    small_signal, results = dc_ac.SmallSignalSystem(system, w, frequencies), []
    for output_weights in circuit.combine_ports(np.eye(len(circuit.outputs))).T:
        transimpedances = small_signal.compute_transimpedances(output_weights)
        power_gains = np.abs(transimpedances[:, indices]) ** 2 * is_free
        thermal_power, flicker_power = power_gains * thermal, power_gains * flicker
        power = (thermal_power + flicker_power).sum(axis=1)
        mean_squares = (weights @ thermal_power).tolist(), (weights @ flicker_power).tolist()
        contributions = {
            instance.name: NoiseContribution(*terms)
            for instance, *terms in zip(circuit.instances, *mean_squares, strict=True)
        }
        rms = math.sqrt(weights @ power)
        results.append(OutputNoise(frequencies, np.sqrt(power), rms, contributions))
    return results


def _get_noise_sources(
    circuit: Circuit, library: CellModelLibrary, voltages: dict[str, float]
) -> list[CurrentNoise]:
    """Return the noise of each instance at the quiescent node `voltages`."""
    sources = []
    for instance in circuit.instances:
        weights = [voltages[instance.pins[pin]] for pin in circuit.get_cell(instance).weight_pins]
        weight_voltage = weights[0] - weights[1] if weights else 0.0
        sources.append(get_current_noise(circuit, instance, library, weight_voltage))
    return sources


def _build_frequency_grid(
    band: tuple[float, float], points_per_decade: int, poles: Complexes
) -> Floats:
    """Return a logarithmic grid over `band` (Hz), refined around the high-Q `poles` (rad/s).

    The points are equally spaced in a smooth index function of log frequency, to which each
    resonance adds a step. A peak of any Q then has as many points in its width.
    """
    low, high = np.log(band)
    poles = poles[poles.imag > 0]
    half_widths = np.maximum(np.abs(poles.real) / np.abs(poles), _MIN_HALF_WIDTH)
    is_narrow = half_widths < _MAX_REFINED_HALF_WIDTH
    centres = np.log(np.abs(poles[is_narrow, None]) / (2 * np.pi))
    half_widths = half_widths[is_narrow, None]

    samples = np.sort((centres + half_widths * _TABULATED_OFFSETS).ravel())
    samples = np.concatenate([[low], samples[(low < samples) & (samples < high)], [high]])
    offsets = samples - centres
    steps = np.arcsinh(offsets / half_widths) - np.arcsinh(offsets / _MAX_REFINED_HALF_WIDTH)
    indices = (samples + _MAX_REFINED_HALF_WIDTH * steps.sum(axis=0)) / math.log(10)
    interval_count = max(1, math.ceil(points_per_decade * (indices[-1] - indices[0]) - 1e-9))
    uniform_indices = np.linspace(indices[0], indices[-1], interval_count + 1)
    frequencies = np.exp(np.interp(uniform_indices, indices, samples))
    frequencies[[0, -1]] = band
    return np.asarray(frequencies)
