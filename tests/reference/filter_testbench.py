"""Reference ngspice testbenches for a filter, which import nothing from analogbss.

They include the design's circuit.cir. Only the multitone testbench changes any ngspice option.
Frequencies are in Hz, and `zpk` is the target in SciPy's form. A differential filter gets ideal
baluns, so that the nodes `in` and `out` carry its differential signals about vref.
"""

import json
import re
from pathlib import Path

import numpy as np
from scipy import signal

from tests.reference.testbench import BALUNS, run_ngspice


def read_design_json(directory):
    return json.loads(Path(directory, "design.json").read_text())


def run_testbench(directory, lines, ramp_time=None):
    """Simulate the filter with its supplies and load. `lines` has the input and the analysis.

    With `ramp_time` (s), the supplies rise from zero and the start-up aids are removed.
    """
    design, circuit = read_design_json(directory), Path(directory, "circuit.cir").read_text()
    supplies = []
    for rail in ("vdd", "vref"):
        waveform = f"pwl(0 0 {ramp_time} {design[rail]})" if ramp_time else design[rail]
        supplies.append(f"V{rail} {rail} 0 {waveform}")
    if ramp_time:
        circuit = re.sub(r"(?im)^\.(nodeset|ic) .*$", "", circuit)
    ports = design.get("ports", ["in", "out", "vdd", "vref"])
    outputs = [port for port in ports if port.startswith("out")]
    header = ["testbench", ".include circuit.cir", *supplies, f"X1 {' '.join(ports)} filter"]
    header += BALUNS if "inp" in ports else []
    footer = [f"Cload_{node} {node} 0 {design['load']}" for node in outputs]
    footer += [f".save v({node})" for node in dict.fromkeys(["out", *outputs])]
    footer += [".save v(vref) i(vvdd)", ".end\n"]
    return run_ngspice("\n".join([*header, *lines, *footer]), {"circuit.cir": circuit})


def compute_gains(zpk, frequencies):
    """Return the target's magnitude response."""
    return np.abs(signal.freqs_zpk(*zpk, 2 * np.pi * np.asarray(frequencies))[1])


def measure_ac_response(directory, edges, points_per_decade=400):
    """Return frequencies and complex gains, from a decade below `edges` to a decade above."""
    analysis = f".ac dec {points_per_decade} {min(edges) / 10} {max(edges) * 10}"
    vectors = run_testbench(directory, ["Vin in vref dc 0 ac 1", analysis])
    return vectors["frequency"].real, vectors["v(out)"]


def find_test_frequencies(zpk, edges):
    """Return frequencies at which the target is above -20 dB, widening the band until some are."""
    frequencies = np.geomspace(min(edges) / 10, max(edges) * 10, 4000)
    expected = compute_gains(zpk, frequencies)
    if (expected > 0.1).any():
        return frequencies[expected > 0.1]
    is_lowpass = expected[0] > expected[-1]
    return find_test_frequencies(zpk, [*edges, min(edges) / 2 if is_lowpass else 2 * max(edges)])


def measure_multitone_errors(directory, zpk, edges):
    """Return up to 48 frequencies and the gain error (dB) at each, from one small-signal transient.

    At a constant time step h, a tone at f sees the circuit's gain at tan(pi f h) / (pi h), which
    is the trapezoidal rule's frequency warping. The returned frequencies are the warped ones.
    """
    candidates, poles = find_test_frequencies(zpk, edges), np.asarray(zpk[1])
    time_step = 0.5 / np.sqrt(np.abs(poles).min() * np.abs(poles).max())
    radius = np.abs((2 + time_step * poles) / (2 - time_step * poles)).max()
    settling_count = int(12 / -np.log(radius)) + 50
    period_count = max(1024, 2 * settling_count)
    bins = np.arange(1, int(0.49 * period_count), 2)  # Second-order products fall on even bins.
    frequencies = np.tan(np.pi * bins / period_count) / (np.pi * time_step)
    is_valid = (frequencies >= candidates[0]) & (frequencies <= candidates[-1])
    is_valid &= compute_gains(zpk, frequencies) > 0.1
    bins, frequencies = bins[is_valid], frequencies[is_valid]
    # The tones are spread evenly over the change in gain and in log frequency.
    levels = np.log([compute_gains(zpk, frequencies), frequencies])
    distance = np.r_[0, np.minimum(np.hypot(*np.diff(levels)), 0.5).cumsum()]
    indices = np.unique(np.searchsorted(distance, np.linspace(0, distance[-1], 48)))
    bins, frequencies = bins[indices], frequencies[indices]

    amplitude = 5e-3 / np.sqrt(len(bins)) / max(1, compute_gains(zpk, frequencies).max())
    phases = np.random.default_rng(0).uniform(0, 360, len(bins))
    nodes = ["in", *(f"tone{index}" for index in range(1, len(bins))), "vref"]
    lines = [
        f"Vtone{index} {nodes[index]} {nodes[index + 1]} "
        f"sin(0 {amplitude} {tone_bin / period_count / time_step} 0 0 {phase})"
        for index, (tone_bin, phase) in enumerate(zip(bins, phases, strict=True))
    ]
    stop_time = (settling_count + period_count + 4) * time_step
    lines += [".options reltol=2e-7 itl1=500 itl4=200 trtol=1e15", ".save v(in)"]
    vectors = run_testbench(directory, [*lines, f".tran {time_step} {stop_time} 0 {time_step}"])
    rows = slice(-period_count - 2, -2)
    assert np.allclose(np.diff(vectors["time"][rows]), time_step, rtol=1e-5, atol=0)
    outputs, inputs = (
        np.abs(np.fft.rfft(vectors[name][rows])[bins]) for name in ("v(out)", "v(in)")
    )
    return frequencies, 20 * np.log10(outputs / inputs / compute_gains(zpk, frequencies))


def measure_response_error(directory, zpk, edges):
    """Return the largest gain error (dB) in a transient, where the target is above -20 dB."""
    return float(np.abs(measure_multitone_errors(directory, zpk, edges)[1]).max())


def measure_power(directory):
    """Return the quiescent power, in W."""
    supply_current = -run_testbench(directory, ["Vin in vref 0", ".op"])["i(vvdd)"][0]
    return float(supply_current * read_design_json(directory)["vdd"])


def find_highest_q_pole(zpk):
    """Return the frequency and the Q of the pole with the highest Q."""
    pole = max(zpk[1], key=lambda root: abs(root) / -root.real)
    return abs(pole) / (2 * np.pi), abs(pole) / (-2 * pole.real)


def select_tone_frequencies(zpk, edges):
    """Return distinct pass-band frequencies nearest to 1/3, 1 and 3 times the highest-Q pole."""
    frequencies = np.geomspace(min(edges) / 10, max(edges) * 10, 2000)
    gains = compute_gains(zpk, frequencies)
    passband = frequencies[gains > 0.7 * gains.max()]
    targets = find_highest_q_pole(zpk)[0] * np.array([1 / 3, 1, 3])
    nearest = sorted(passband[np.abs(np.log(passband[:, None] / targets)).argmin(axis=0)])
    return [
        frequency
        for frequency, previous in zip(nearest, [0, *nearest], strict=False)
        if frequency > 1.3 * previous
    ]


def measure_tone(directory, zpk, frequency, amplitude=None, steps_per_cycle=50):
    """Return the gain and the THD (harmonics 2 to 10) of a tone.

    The default `amplitude` is the rated one.
    """
    amplitude = amplitude or read_design_json(directory)["amplitude"]
    # The residue of a much slower pole is a drift, which the polynomial in the fit removes.
    decay_rates = [-pole.real for pole in zpk[1] if abs(pole) > frequency / 3]
    cycle_count = 4 + min(np.ceil(8 * frequency / min(decay_rates, default=np.inf)), 250)
    time_step = 1 / (steps_per_cycle * frequency)
    lines = [
        f"Vin in vref sin(0 {amplitude} {frequency})",
        f".tran {time_step} {cycle_count / frequency} 0 {time_step}",
    ]
    vectors = run_testbench(directory, lines)
    is_settled = vectors["time"] * frequency > cycle_count - 3
    phase = 2 * np.pi * (vectors["time"][is_settled] * frequency - cycle_count + 1.5)
    angles = np.outer(phase, np.arange(1, 11))
    basis = np.column_stack([np.cos(angles), np.sin(angles), np.vander(phase / 10, 3)])
    coefficients = np.linalg.lstsq(basis, vectors["v(out)"][is_settled])[0]
    harmonics = np.hypot(coefficients[:10], coefficients[10:20])
    return harmonics[0] / amplitude, np.linalg.norm(harmonics[1:]) / harmonics[0]


def measure_settling_error(directory, zpk):
    """Return the output's distance from its operating point after power-up and after overload.

    Both are relative to the rated amplitude, after 40 time constants. The overload is a burst of
    ten times that amplitude at the highest-Q pole. With time steps ten times as long, ngspice's
    trapezoidal rule would ring after the supply ramp.
    """
    amplitude, (frequency, q) = read_design_json(directory)["amplitude"], find_highest_q_pole(zpk)
    operating_point = run_testbench(directory, ["Vin in vref 0", ".op"])
    ramp_time, settling_time = 1e-3, 40 / -zpk[1].real.max()
    burst_start = ramp_time + settling_time
    cycles = np.arange(12 * round(6 + 2 * q) + 1) / 12
    burst_times = burst_start + cycles / frequency
    burst_voltages = 10 * amplitude * np.sin(2 * np.pi * cycles)
    stop_time = burst_times[-1] + settling_time
    lines = [
        "Vin in vref pwl(0 0",
        *(
            f"+ {time:.12g} {voltage:.6f}"
            for time, voltage in zip(burst_times, burst_voltages, strict=True)
        ),
        "+ )",
        f".tran {stop_time / 4000} {stop_time}",
    ]
    vectors = run_testbench(directory, lines, ramp_time)
    assert vectors["time"][-1] > 0.999 * stop_time
    # The halves of a differential filter could latch together, so each output is checked too.
    outputs = [name for name in vectors if name.startswith("v(out")]
    distances = [np.abs(vectors[name] - operating_point[name][0]) for name in outputs]
    errors = np.max(distances, axis=0) / amplitude
    half_window = settling_time / 10
    return [
        errors[np.abs(vectors["time"] - end_time + half_window) <= half_window].max()
        for end_time in (burst_start, stop_time)
    ]
