"""A separator's metrics on the behavioural model, and their extrapolation to nearby sizings."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from analogbss.common.numerics import Floats, to_decibels
from analogbss.separator.goals import Levels
from analogbss.separator.node_scaling import NodeScaling
from analogbss.separator.problem import SeparatorProblem, TunedSeparator
from analogbss.separator.verification import SeparatorVerificationPlan
from analogbss.signals.metrics import compute_sdr, compute_sir

# At this fraction of the rated amplitude, the residual of the SDR is leakage alone.
_SMALL_SIGNAL_FRACTION = 0.1
# The relative power of distortion rises with this power of the amplitude. It is 4 for a cubic
# nonlinearity, and more for a linearised cell.
_DISTORTION_EXPONENT = 5.0
# The assumed fractions of an output's leakage that are due to the lag of its summing node, to that
# of the other summing nodes, and to that of the states.
_LEAKAGE_FRACTIONS = 0.1, 0.8, 0.1
# Keeps the logarithm of a power ratio finite.
_MIN_POWER_RATIO = 1e-15


@dataclass(frozen=True, eq=False, kw_only=True)
class SeparatorPerformance:
    """The metrics of one tuned circuit, split into terms that scale in known ways.

    Attributes
    ----------
    amplitude : float
        Rated peak input, in V.
    node_powers, node_areas : ndarray
        The power (W) of the cells that drive each node, and the area (m²) of its capacitance.
    area : float
        The total, in m².
    thermal_noise : ndarray
        The mean square (V²) [node, output] of the cells that drive each node.
    flicker_noise : ndarray
        The mean square (V²) at each output.
    signal_gains, signal_powers : ndarray
        For each output, the gain from its input, and its variance (V²) on the built-in stimulus.
    interference, leakage, distortion : ndarray
        Power ratios to the signal at each output: that of the SIR, and the two parts of the SDR.
    leakage_fractions : ndarray
        The fraction [node, output] of the leakage's amplitude that each node's lag causes.
    thd : float
        As a ratio.
    """

    amplitude: float
    node_powers: Floats
    node_areas: Floats
    area: float
    thermal_noise: Floats
    flicker_noise: Floats
    signal_gains: Floats
    signal_powers: Floats
    interference: Floats
    leakage: Floats
    distortion: Floats
    leakage_fractions: Floats
    thd: float

    @classmethod
    def from_model(
        cls,
        problem: SeparatorProblem,
        plan: SeparatorVerificationPlan,
        scaling: NodeScaling,
        tuned: TunedSeparator,
        amplitude: float,
        metric_names: Collection[str],
    ) -> Self:
        """Measure `tuned` at `amplitude` (V), with the stimuli of `plan`.

        The area and the THD are computed only if they are in `metric_names`, and are otherwise 1.
        """
        model, variation = tuned.model, problem.process.variation
        circuit, library, response = model.circuit, model.library, tuned.iteration.response
        node_indices = {node: index for index, node in enumerate(scaling.nodes)}
        node_powers, node_areas = np.zeros((2, len(node_indices)))
        thermal_noise = np.zeros((len(node_indices), len(circuit.outputs)))
        flicker_noise = np.zeros(len(circuit.outputs))
        spectra = model.compute_noise(plan.design.noise_band)
        powered_lines = set()
        for instance in circuit.instances:
            index = node_indices[instance.output]
            supply_ratio = library.get_parameters(circuit, instance)["supply"]
            # Each bias line draws one reference current.
            supply_ratio += instance.bias not in powered_lines
            powered_lines.add(instance.bias)
            node_powers[index] += library.vdd * supply_ratio * circuit.biases[instance.bias]
            contributions = [spectrum.contributions[instance.name] for spectrum in spectra]
            thermal_noise[index] += [contribution.thermal for contribution in contributions]
            flicker_noise += [contribution.flicker for contribution in contributions]
        node_areas[scaling.first_state_index :] = np.concatenate(
            [[], *tuned.sizing.state_capacitances]
        )

        area = thd = 1.0
        if "area" in metric_names:
            design = problem.build_design(problem.build_testbenches(circuit), amplitude)
            area = variation.compute_area(design.transistors, circuit)
        if "thd" in metric_names:
            harmonics = model.analyse_harmonics(np.array([plan.thd_tone.frequency]))
            thd = float(harmonics.compute_distortion(amplitude)[0][0])

        sources, mixtures = plan.stimulus
        small_outputs, outputs = (
            model.run_transient(mixtures.with_gain(fraction * amplitude / mixtures.peak))
            for fraction in (_SMALL_SIGNAL_FRACTION, 1.0)
        )
        residual = 10 ** (-compute_sdr(outputs, sources) / 10)
        leakage = np.minimum(10 ** (-compute_sdr(small_outputs, sources) / 10), residual)
        mixing = problem.network.compute_mixing_matrix(problem.sweep.frequencies)
        return cls(
            amplitude=amplitude,
            node_powers=node_powers,
            node_areas=node_areas / variation.capacitor_density,
            area=area,
            thermal_noise=thermal_noise,
            flicker_noise=flicker_noise,
            signal_gains=plan.compute_channel_gains(response),
            signal_powers=outputs.values.var(axis=0),
            interference=10 ** (-compute_sir(response @ mixing) / 10),
            leakage=leakage,
            distortion=residual - leakage,
            leakage_fractions=_build_leakage_fractions(scaling),
            thd=thd,
        )

    @property
    def levels(self) -> Levels:
        """The level of each metric, as it was measured."""
        return self.predict_levels(np.ones(len(self.node_powers) + 1))

    def predict_levels(self, factors: Floats) -> Levels:
        """Return the levels after scaling each node, and last the amplitude, by `factors`.

        `factors` has the shape [..., variable].
        """
        node_factors, amplitude_factor = factors[..., :-1], factors[..., -1:]
        noise = (1 / node_factors) @ self.thermal_noise + self.flicker_noise
        input_noise = noise / self.signal_gains**2
        leakage_factors = ((1 / node_factors) @ self.leakage_fractions) ** 2
        distortion_factor = amplitude_factor**_DISTORTION_EXPONENT
        residual = self.leakage * leakage_factors + self.distortion * distortion_factor
        ratios = {
            "power": node_factors @ self.node_powers[:, None],
            "area": self.area + (node_factors - 1) @ self.node_areas[:, None],
            "noise_rms": noise,
            "input_noise_rms": input_noise,
            "dynamic_range": 2 * input_noise / (self.amplitude * amplitude_factor) ** 2,
            "thd": self.thd**2 * distortion_factor,
            "sir": self.interference * leakage_factors,
            "sdr": residual,
            "sdr_with_noise": residual + noise / (self.signal_powers * amplitude_factor**2),
        }
        return {
            name: -to_decibels(np.maximum(ratio, _MIN_POWER_RATIO))
            for name, ratio in ratios.items()
        }


def _build_leakage_fractions(scaling: NodeScaling) -> Floats:
    channel_count, first_state = len(scaling.full_scales), scaling.first_state_index
    same_channel, other_channels, states = _LEAKAGE_FRACTIONS
    fractions = np.zeros((len(scaling.nodes), channel_count))
    fractions[:channel_count] = other_channels / max(channel_count - 1, 1)
    np.fill_diagonal(fractions[:channel_count], same_channel)
    fractions[first_state:] = states / max(len(scaling.nodes) - first_state, 1)
    return np.asarray(fractions / fractions.sum(axis=0))
