"""Measures a circuit's output noise and its gain from the supply."""

from dataclasses import dataclass

import numpy as np

from analogbss.common.numerics import Complexes, Floats
from analogbss.common.workers import map_parallel
from analogbss.signals.rawfile import RawPlot
from analogbss.simulation.ngspice import runner
from analogbss.simulation.ngspice.deck_renderer import get_sweep_variables
from analogbss.simulation.ngspice.runner import ExpectedPlot
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.simulation.testbench import LogSweep

_SPECTRUM_PLOT = "noise spectral density curves"
_TOTAL_VECTOR = "onoise_spectrum"


@dataclass(frozen=True, eq=False)
class NoiseSpectrum:
    """The noise at one output.

    Attributes
    ----------
    frequencies : ndarray
        In Hz.
    density : ndarray
        In V/√Hz, at each of `frequencies`.
    rms : float
        In volts, integrated over `frequencies`.
    contributions : dict
        The mean square (V²) from each element, by ngspice's vector name.
    """

    frequencies: Floats
    density: Floats
    rms: float
    contributions: dict[str, float]


def measure_noise(
    testbench: SpiceTestbench,
    band: tuple[float, float],
    points_per_decade: int,
    with_contributions: bool = False,
    worker_count: int | None = 1,
) -> list[NoiseSpectrum]:
    """Run one `.noise` analysis for each output.

    Parameters
    ----------
    testbench : SpiceTestbench
        The circuit at transistor level.
    band : tuple of float
        The limits of integration, in Hz.
    points_per_decade : int
        Density of the frequency sweep.
    with_contributions : bool
        Whether to record each element's contribution.
    worker_count : int or None
        The maximum number of concurrent runs. None for one on each CPU.

    Returns
    -------
    list of NoiseSpectrum
        In the order of the outputs.
    """
    sweep = LogSweep(*band, points_per_decade)
    needs_scaling = bool(testbench.ac_corrections)
    # The sweep ends on the first of its points that is not below the band's upper edge.
    frequencies = np.minimum(sweep.frequencies, band[1])
    expected_plot = ExpectedPlot(_SPECTRUM_PLOT, [_TOTAL_VECTOR], sweep.frequencies[-1])

    def measure_output(index: int) -> NoiseSpectrum:
        driven_input = testbench.circuit.input_channels[index]
        deck = testbench.render_deck(
            "noise",
            driven_input=driven_input,
            output=testbench.circuit.output_channels[index],
            with_contributions=with_contributions,
            **get_sweep_variables(sweep),
        )
        (spectrum,) = testbench.run_deck(deck, [expected_plot])
        scale = np.ones(1)
        if needs_scaling:
            gains = testbench.run_ac(sweep, [driven_input]).voltages[:, index]
            scale = _compute_gain_ratio(spectrum, gains)
        densities = {
            name: np.interp(frequencies, spectrum.scale, scale * values)
            for name, values in spectrum.vectors.items()
            if name.startswith("onoise")
        }
        # ngspice's own integral overflows where one element's noise falls into a notch.
        mean_squares = {
            name: float(np.trapezoid(density**2 * frequencies, np.log(frequencies)))
            for name, density in densities.items()
        }
        rms = mean_squares.pop(_TOTAL_VECTOR) ** 0.5
        return NoiseSpectrum(frequencies, densities[_TOTAL_VECTOR], rms, mean_squares)

    output_indices = range(len(testbench.circuit.output_channels))
    return map_parallel(measure_output, output_indices, worker_count=worker_count)


def _compute_gain_ratio(spectrum: RawPlot, gains: Complexes) -> Floats:
    """Return the true `gains` over those of the `.noise` analysis in the pass band, else 1.

    `.noise` overstates a transistor's noise as it does its gm, and the two errors largely cancel.
    It therefore runs without AC corrections, and only the height of a resonance is corrected.
    """
    magnitudes = np.interp(np.arange(len(spectrum.scale)), np.arange(len(gains)), np.abs(gains))
    ratios = magnitudes * spectrum.vectors["inoise_spectrum"] / spectrum.vectors[_TOTAL_VECTOR]
    is_passband = (magnitudes > magnitudes.max() / 2) & (ratios > 0.5) & (ratios < 2)
    return np.where(is_passband, ratios, 1.0)


def measure_supply_gain(testbench: SpiceTestbench, sweep: LogSweep) -> Complexes:
    """Return the small-signal gain from vdd with vref fixed, indexed [frequency, output]."""
    vectors = [testbench.get_vector_name(node) for node in testbench.circuit.output_channels]
    deck = testbench.render_deck(
        "ripple",
        driven_inputs=(),
        with_operating_point=False,
        saved=vectors,
        corrections=testbench.ac_corrections,
        **get_sweep_variables(sweep),
    )
    (plot,) = testbench.run_deck(deck, [ExpectedPlot(runner.AC, vectors, sweep.frequencies[-1])])
    return np.column_stack([plot.vectors[name] for name in vectors])
