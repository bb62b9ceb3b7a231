"""The behavioural equations in SciPy's solve_ivp, with a compiled right side and Jacobian."""

from dataclasses import replace

import numpy as np
from numba import njit
from scipy.integrate import solve_ivp

from analogbss.circuit.schedule import ClockSchedule
from analogbss.simulation.behavioural import dc_ac


@njit(cache=True)
def _evaluate_state(t, v, samples, period, arguments):
    """Return the state vector w, the inputs' slopes, and the factors followed by a constant 1."""
    k = min(int(t / period), len(samples) - 2)
    slopes = (samples[k + 1] - samples[k]) / period
    w = np.concatenate((v, samples[k] + slopes * (t - k * period), np.ones(1)))
    return w, slopes, np.append(np.tanh(arguments @ w), 1.0)


@njit(cache=True)
def _compute_derivative(
    t, v, samples, period, linear, coupling, injection, arguments, first, second
):
    """Return v'. `first` and `second` are the indices of each branch's two factors."""
    w, slopes, factors = _evaluate_state(t, v, samples, period, arguments)
    return linear @ w - coupling @ slopes + injection @ (factors[first] * factors[second])


@njit(cache=True)
def _compute_jacobian(t, v, samples, period, linear, coupling, injection, arguments, first, second):
    factors = _evaluate_state(t, v, samples, period, arguments)[2]
    tangents = np.zeros((len(first), len(linear[0])))
    for k in range(len(first)):
        for i, j in ((first[k], second[k]), (second[k], first[k])):
            if i >= 0:
                tangents[k] += (1 - factors[i] ** 2) * factors[j] * arguments[i]
    return (linear + injection @ tangents)[:, : len(v)].copy()


def _build_matrices(system):
    """Return the arguments of `_compute_derivative` from `linear` on."""
    assert not system.function_codes.any(), "only tanh is implemented"
    n = system.free_count
    elastance = np.linalg.inv(system.capacitance[:n, :n])
    terms = (system.conductance[:n], system.capacitance[:n, n:-1], system.injection[:n])
    matrices = (*(elastance @ term for term in terms), system.arguments, *system.factors.T)
    return [np.ascontiguousarray(matrix) for matrix in matrices]


def solve_reference_ode(testbench, signal, method, tolerance):
    """Return the outputs of a behavioural `testbench`, solving one phase at a time."""
    circuit, system = testbench.circuit, testbench.system
    stored = {node: storage.initial_voltage for node, storage in circuit.storage_nodes.items()}
    state = dc_ac.solve_dc(system, signal.values[0], pinned_voltages=stored)[: system.free_count]
    options = {"rtol": tolerance, "atol": tolerance * signal.peak, "jac": _compute_jacobian}
    start, segments = 0.0, []
    for end, phase in circuit.schedule.iterate_phases(signal.duration):
        if start:
            phase_circuit = replace(circuit, schedule=ClockSchedule((phase,)))
            system = replace(testbench, circuit=phase_circuit).system
        times = np.append(signal.time[(signal.time >= start) & (signal.time < end)], end)
        arguments = (signal.values, signal.period, *_build_matrices(system))
        solution = solve_ivp(
            _compute_derivative, (start, end), state, method, times, args=arguments, **options
        )
        segments.append(solution.y.T)
        start, state = end, segments[-1][-1]
    return np.vstack([*(segment[:-1] for segment in segments), state])[:, : len(circuit.outputs)]
