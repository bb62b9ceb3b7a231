"""Least-squares fit of a filter's transconductances to its target, on the behavioural model."""

from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import lsq_linear

from analogbss.circuit import VREF, CellModelLibrary
from analogbss.common.numerics import Complexes, Floats
from analogbss.filters.sizing.sized_graph import SizedGraph
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.topologies import OUTPUT_NODE, FlowBranch
from analogbss.simulation.behavioural import BehaviouralTestbench

# Residuals are relative to the target's gain, and an in-band magnitude residual has the weight 1.
# The phase shift from lag cannot be corrected, so phase has just enough weight to anchor the poles.
_PHASE_WEIGHT, _COARSE_PHASE_WEIGHT = 0.02, 0.2
_STOPBAND_WEIGHT, _NOTCH_WEIGHT = 0.03, 0.1
# Penalty for doubling a component. It holds those to which the response is insensitive.
_REGULARIZATION_WEIGHT = 2e-3
# Damping of a step, relative to the norm of the residuals.
_STEP_DAMPING = 2.0
# A trim is kept if it changes the complex gain anywhere by the first fraction, or the in-band
# magnitude by the second. Its effect is mostly in quadrature, where omitting that costs 0.01 dB.
_MIN_TRIM_GAIN_CHANGE, _MIN_TRIM_MAGNITUDE_CHANGE = 0.045, 0.003
_MAX_ITERATIONS, _MAX_REWEIGHTINGS = 14, 8


@dataclass(frozen=True)
class FilterTuner:
    """Tunes sized graphs to `target`, at its `fit_frequencies`."""

    target: FilterTarget
    library: CellModelLibrary
    constraints: FilterConstraints

    @property
    def error_goal(self) -> float:
        """The response error (dB) at which tuning stops."""
        return 0.08 * self.constraints.tolerance

    def build_testbench(self, sized_graph: SizedGraph) -> BehaviouralTestbench:
        return BehaviouralTestbench(
            sized_graph.build_circuit(), self.library, self.constraints.load
        )

    def compute_errors(self, sized_graph: SizedGraph) -> tuple[float, float]:
        """Return the response error and the stop-band exceedance, in dB.

        Both are infinite if the circuit is unstable, or its offset uses a third of the valid range.
        """
        testbench, target = self.build_testbench(sized_graph), self.target
        offset = testbench.solve_operating_point()[OUTPUT_NODE]
        max_voltage = testbench.system.limits[0, 1]
        if testbench.compute_poles().real.max() >= 0 or abs(offset) > max_voltage / 3:
            return np.inf, np.inf
        gains = testbench.compute_gain(target.fit_frequencies)
        return (
            target.compute_response_error(target.fit_frequencies, gains),
            target.compute_stopband_exceedance(target.fit_frequencies, gains),
        )

    def fit_transconductances(self, sized_graph: SizedGraph) -> SizedGraph:
        """Tune a graph from its ideal values.

        After a coarse fit, insignificant trims are removed, and each remaining difference becomes
        one amplifier if possible.
        """
        sized_graph = self.refine_transconductances(sized_graph, is_coarse=True)
        target, frequencies = self.target, self.target.fit_frequencies
        gains, sensitivities = self._compute_sensitivities(sized_graph)
        reference_gains = np.maximum(
            np.abs(target.compute_response(frequencies)), target.stopband_floor * target.peak_gain
        )
        gain_changes = np.abs(sensitivities) / reference_gains[:, None]
        magnitude_changes = np.abs((sensitivities / gains[:, None]).real)
        is_in_band = target.compute_in_band_mask(frequencies)
        significances = np.maximum(
            gain_changes.max(axis=0) / _MIN_TRIM_GAIN_CHANGE,
            magnitude_changes[is_in_band].max(axis=0) / _MIN_TRIM_MAGNITUDE_CHANGE,
        )
        components = tuple(
            component.fix_structure()
            for component, significance in zip(sized_graph.components, significances, strict=True)
            if not component.branch.is_trim or significance * abs(component.value) > 1
        )
        return self.refine_transconductances(replace(sized_graph, components=components))

    def refine_transconductances(
        self, sized_graph: SizedGraph, model_error: Complexes | float = 0.0, is_coarse: bool = False
    ) -> SizedGraph:
        """Return the best iterate of a bounded Gauss-Newton fit.

        `model_error` is the transistor-level gain minus the model's, at the fit frequencies. With
        `is_coarse`, the fit stops at ten times `error_goal`.
        """
        target, components = self.target, sized_graph.components
        # The variables x are the values divided by `scales`. A trim's nominal value is only an
        # estimate, so it gets a larger scale, which lets it move further.
        scales = np.array(
            [
                component.nominal_value * (5 if component.branch.is_trim else 1)
                for component in components
            ]
        )
        initial_x = np.array([component.value for component in components]) / scales
        min_x, max_x = np.array([component.bounds for component in components]).T / scales
        x = initial_x.clip(min_x, max_x)
        # A converter only sets the scale of its sum's other branches, and thereby the power.
        is_free = np.array([component.branch.role != "converter" for component in components])
        error_goal = (10 if is_coarse else 1) * self.error_goal

        best_graph, best_error, previous_error = sized_graph, np.inf, np.inf
        for iteration in range(_MAX_ITERATIONS):
            sized_graph = sized_graph.with_values(x * scales)
            gains, sensitivities = self._compute_sensitivities(sized_graph)
            gains = gains + model_error
            error = target.compute_response_error(target.fit_frequencies, gains)
            if error < best_error:
                best_graph, best_error = sized_graph, error
            has_stalled = iteration > 2 and abs(error - previous_error) < 0.03 * error
            if has_stalled or (iteration > 0 and error < error_goal):
                break
            previous_error = error
            phase_weight = _COARSE_PHASE_WEIGHT if is_coarse and error > 1 else _PHASE_WEIGHT
            jacobian, residuals = self._build_weighted_system(
                gains, (sensitivities * scales)[:, is_free], phase_weight
            )
            max_step = 0.4 * np.maximum(np.abs(x), 1)
            step_bounds = (
                np.maximum(min_x - x, -max_step)[is_free],
                np.minimum(max_x - x, max_step)[is_free],
            )
            x[is_free] += self._solve_step(
                jacobian,
                residuals,
                (x - initial_x)[is_free],
                step_bounds,
                is_minimax=error < 1 and not is_coarse,
            )
        return best_graph

    def _compute_sensitivities(self, sized_graph: SizedGraph) -> tuple[Complexes, Complexes]:
        """Return the gain, and its derivative [frequency, component] by each component's value.

        One adjoint solve gives all derivatives. Each is the voltage across the component's input,
        times the transimpedance from the node that it drives to the output.
        """
        frequencies = self.target.fit_frequencies
        testbench = self.build_testbench(sized_graph)
        voltages, transimpedances = testbench.compute_transfers(frequencies, OUTPUT_NODE)
        voltages[VREF] = np.zeros_like(voltages[OUTPUT_NODE])
        s = 2j * np.pi * frequencies

        def compute_derivative(branch: FlowBranch) -> Complexes:
            transimpedance = transimpedances[branch.output]
            if branch.role == "coupling":
                transimpedance = transimpedance - transimpedances.get(branch.plus, 0)
                return s * (voltages[branch.plus] - voltages[branch.output]) * transimpedance
            return (voltages[branch.plus] - voltages[branch.minus]) * transimpedance

        derivatives = [compute_derivative(component.branch) for component in sized_graph.components]
        return voltages[OUTPUT_NODE], np.column_stack(derivatives)

    def _build_weighted_system(
        self, gains: Complexes, sensitivities: Complexes, phase_weight: float
    ) -> tuple[Floats, Floats]:
        """Return the real Jacobian and residuals: all magnitude rows, and then all phase rows."""
        target, frequencies = self.target, self.target.fit_frequencies
        expected = target.compute_response(frequencies)
        magnitudes, floor = np.abs(expected), target.stopband_floor * target.peak_gain
        weights = np.maximum(
            1 / np.maximum(magnitudes, target.gain_threshold),
            _STOPBAND_WEIGHT / np.maximum(magnitudes, floor),
        )
        weights[np.isin(frequencies, target.notch_frequencies)] = _NOTCH_WEIGHT / floor

        # The rotation makes magnitude errors real and phase errors imaginary. In a notch the full
        # complex error counts, because the zero could otherwise leave the imaginary axis.
        is_in_notch = magnitudes < 0.1 * floor
        rotation = np.exp(-1j * np.angle(gains))
        phase_errors = np.where(is_in_notch, 0.0, np.angle(gains * expected.conj()))
        errors = np.where(
            is_in_notch,
            (gains - expected) * rotation,
            np.abs(gains) - magnitudes + 1j * phase_errors * magnitudes,
        )
        augmented = np.column_stack([sensitivities * rotation[:, None], errors])
        phase_weights = weights * np.where(is_in_notch, 1.0, phase_weight)
        phase_rows = augmented.imag * phase_weights[:, None]
        # A pure delay is not an error, so it is projected out of the phase rows.
        delay = frequencies * magnitudes * phase_weights * ~is_in_notch
        phase_rows -= np.outer(delay, delay @ phase_rows) / (delay @ delay)
        rows = np.vstack([augmented.real * weights[:, None], phase_rows])
        return rows[:, :-1], rows[:, -1]

    def _solve_step(
        self,
        jacobian: Floats,
        residuals: Floats,
        displacement: Floats,
        bounds: tuple[Floats, Floats],
        is_minimax: bool,
    ) -> Floats:
        """Return the least-squares step within `bounds`.

        `displacement` is the change of the variables so far, which is regularised. With
        `is_minimax`, the in-band rows are reweighted iteratively to reduce the largest residual.
        """
        in_band_rows = self.target.compute_in_band_mask(self.target.fit_frequencies).nonzero()[0]
        regularization = _REGULARIZATION_WEIGHT * np.sqrt(len(jacobian) // 2)
        # Far from the solution the linearisation is poor, so the step is damped more.
        damping = _STEP_DAMPING * np.linalg.norm(residuals)
        row_weights, identity = np.ones(len(jacobian)), np.eye(len(displacement))
        for _ in range(_MAX_REWEIGHTINGS):
            matrix = np.vstack(
                [jacobian * row_weights[:, None], regularization * identity, damping * identity]
            )
            offsets = np.concatenate(
                [residuals * row_weights, regularization * displacement, 0 * displacement]
            )
            step: Floats = lsq_linear(matrix, -offsets, bounds, method="bvls").x
            predicted_errors = np.abs(jacobian @ step + residuals)[in_band_rows]
            if not is_minimax or 20 * np.log10(1 + predicted_errors.max()) < 4 * self.error_goal:
                break
            row_weights[in_band_rows] *= np.sqrt(predicted_errors / predicted_errors.mean() + 0.1)
            row_weights[in_band_rows] *= 2 / np.sqrt(np.mean(row_weights[in_band_rows] ** 2))
        return step
