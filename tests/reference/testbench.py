"""A reference testbench. It imports nothing from analogbss, so that it is an independent check.

It includes circuit.cir, leaves ngspice's options at their defaults, mixes with SciPy, and computes
its own SDR.
"""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import linalg, signal

SAMPLE_RATE = 384_000
SDR_SAMPLE_RATE = 48_000
# For a differential filter: v(in, vref) = v(inp, inm), and v(out, vref) = v(outp, outm).
BALUNS = ["Einp inp vref in vref 0.5", "Einm vref inm in vref 0.5", "Eout out vref outp outm 1"]


def run_ngspice(deck, files=None):
    """Run ngspice, and return the vectors of a deck's first plot, by name."""
    with tempfile.TemporaryDirectory() as directory:
        for name, text in {"deck.cir": deck, **(files or {})}.items():
            Path(directory, name).write_text(text)
        executable = os.environ.get("ANALOGBSS_NGSPICE", "ngspice")
        environment = os.environ | {"OMP_THREAD_LIMIT": "1", "SPICE_ASCIIRAWFILE": "1"}
        command = [executable, "-b", "-n", "-r", "out.raw", "deck.cir"]
        subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
        header, _, body = Path(directory, "out.raw").read_text().partition("\nValues:\n")
    names = [line.split()[1] for line in header.partition("\nVariables:\n")[2].splitlines()]
    body = body.partition("Title:")[0]
    values = [complex(*map(float, word.split(","))) for word in body.split()]
    table = np.real_if_close(np.array(values).reshape(-1, len(names) + 1)[:, 1:])
    return dict(zip(names, table.T, strict=True))


def generate_sources(kind, channel_count, duration, seed, noise_band=(100, 8000)):
    """Generate independent sources: FM tones in 0.3 to 3 kHz, or noise in `noise_band` (Hz)."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(duration * SAMPLE_RATE))[:, None] / SAMPLE_RATE
    if kind == "tones":
        centre = rng.permutation(np.geomspace(800, 1900, channel_count))
        modulation_frequency = rng.uniform(80, 140, channel_count)
        phase = rng.uniform(0, 6.3, channel_count)
        modulation = np.sin(2 * np.pi * modulation_frequency * time + phase)
        modulation_index = 0.58 * centre / modulation_frequency
        sources = np.sin(2 * np.pi * centre * time + modulation_index * modulation)
    else:
        bandpass = signal.butter(4, noise_band, "bandpass", fs=SAMPLE_RATE, output="sos")
        sources = signal.sosfilt(bandpass, rng.standard_normal((len(time), channel_count)), axis=0)
    return sources * np.minimum(time / 1e-3, 1)


def generate_swept_tones(channel_count, duration, seed):
    """Generate FM tones that each sweep a random part of 0.3 to 3 kHz, from a random phase."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(duration * SAMPLE_RATE))[:, None] / SAMPLE_RATE
    low, high = rng.uniform(300, 900, channel_count), rng.uniform(1500, 3000, channel_count)
    modulation_frequency = rng.uniform(20, 140, channel_count)
    phases = rng.uniform(0, 6.3, (2, channel_count))
    modulation = np.sin(2 * np.pi * modulation_frequency * time + phases[0])
    modulation_index = (high - low) / 2 / modulation_frequency
    return np.sin(np.pi * (high + low) * time + modulation_index * modulation + phases[1])


def mix_sources(paths, sources):
    """Return e = s + H s, for paths with the fields to, source, a, c and d."""
    mixtures = sources.copy()
    for path in paths:
        source_signal = sources[:, path.source - 1]
        mixtures[:, path.to - 1] += path.d * source_signal
        if path.a:
            mixtures[:, path.to - 1] += _apply_filter(
                path.c[::-1], [1, *path.a[::-1]], source_signal
            )
    return mixtures


def _apply_filter(numerator, denominator, samples):
    """Filter by partial fractions. For distinct poles this equals `signal.lsim`, and is faster."""
    poles, total = np.roots(denominator), 0
    for pole in poles:
        residue = np.polyval(numerator, pole) / np.prod(pole - poles[poles != pole])
        step_gain = np.expm1(pole / SAMPLE_RATE) / pole
        ramp_gain = (step_gain * SAMPLE_RATE - 1) / pole
        coefficients = [ramp_gain, step_gain - ramp_gain], [1, -np.exp(pole / SAMPLE_RATE)]
        response, _ = signal.lfilter(*coefficients, samples, zi=[-ramp_gain * samples[0]])
        total += residue * response
    assert len(set(poles)) == len(poles)
    return total.real


def run_transient(design_directory, inputs, step=1 / SAMPLE_RATE, internal_nodes=()):
    """Simulate a design's circuit.cir for `inputs` at SAMPLE_RATE. Voltages are relative to vref.

    Returns one column for each output, and then one for each of `internal_nodes`.
    """
    design = json.loads(Path(design_directory, "design.json").read_text())
    channels, time = range(1, inputs.shape[1] + 1), np.arange(len(inputs)) / SAMPLE_RATE
    input_nodes, output_nodes = ([f"{letter}{number}" for number in channels] for letter in "ey")
    saved = [*output_nodes, *(f"x1.{node}" for node in internal_nodes)]
    lines = [
        "testbench",
        ".include circuit.cir",
        f"Vdd vdd 0 {design['vdd']}",
        f"Vref vref 0 {design['vref']}",
        f"X1 {' '.join(input_nodes + output_nodes)} vdd vref separator",
        *(f"C{node} {node} 0 {design['load']}" for node in output_nodes),
        f"A1 %vd([{' '.join(node + ' vref' for node in input_nodes)}]) recording",
        f'.model recording filesource(file="in.txt" amploffset=[{" 0" * len(input_nodes)} ]',
        f"+ amplscale=[{' 1' * len(input_nodes)} ])",
        ".save " + " ".join(f"v({node})" for node in saved),
        f".tran {step} {time[-1]}",
        ".end\n",
    ]
    table = np.vstack([np.column_stack([time, inputs]), [1 + time[-1], *inputs[-1]]])
    files = {
        "in.txt": "".join(" ".join(map(str, row)) + "\n" for row in table.tolist()),
        "circuit.cir": Path(design_directory, "circuit.cir").read_text(),
    }
    vectors = run_ngspice("\n".join(lines), files)
    assert vectors["time"][-1] > 0.999 * time[-1]
    outputs = [np.interp(time, vectors["time"], vectors[f"v({node})"]) for node in saved]
    return np.column_stack(outputs) - design["vref"]


def compute_sdr(outputs, sources):
    """Return the SDR in dB of each channel, from a 32-tap fit at SDR_SAMPLE_RATE."""
    stride, ratios = SAMPLE_RATE // SDR_SAMPLE_RATE, []
    for output, source in zip(outputs[::stride].T, sources[::stride].T, strict=True):
        delayed_sources = linalg.toeplitz(source[31:], source[31::-1])
        taps = np.column_stack([delayed_sources, np.ones(len(source) - 31)])
        fitted = taps @ linalg.lstsq(taps, output[31:])[0]
        ratios.append(10 * np.log10(fitted.var() / (output[31:] - fitted).var()))
    return np.array(ratios)


def add_noise_to_sdr(sdr, outputs, noise_rms):
    """Return the SDR in dB of noiseless `outputs`, with `noise_rms` (V) added to the residual."""
    signal_power = outputs.var(axis=0) / (1 + 10 ** (-sdr / 10))
    return -10 * np.log10(10 ** (-sdr / 10) + noise_rms**2 / signal_power)


def compute_model_error(model, reference):
    """Return the RMS error of each channel, relative to the standard deviation of `reference`."""
    return np.sqrt(((model - reference) ** 2).mean(axis=0)) / reference.std(axis=0)
