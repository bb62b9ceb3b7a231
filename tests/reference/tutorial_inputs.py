"""Input files and measurements for the tutorials."""

from functools import partial

import numpy as np
import soundfile

from analogbss.network.mixing import create_random_network
from tests.reference import recordings, testbench
from tests.reference.commands import read_examples


def measure_bank_peaks(netlist, subcircuit_names, vdd, band):
    """Return each subcircuit's frequency (Hz) of maximum gain, with all in one ngspice deck."""
    lines = ["bank", ".include bank.cir", f"Vdd vdd 0 {vdd}", f"Vref vref 0 {vdd / 2}"]
    for name in subcircuit_names:
        lines += [f"X{name} in {name}_out vdd vref {name}", f"C{name} {name}_out 0 1p"]
        lines += [f".save v({name}_out)"]
    lines += ["Vin in vref dc 0 ac 1", f".ac dec 400 {band[0]} {band[1]}", ".end\n"]
    vectors = testbench.run_ngspice("\n".join(lines), {"bank.cir": netlist})
    peak_indices = [np.abs(vectors[f"v({name}_out)"]).argmax() for name in subcircuit_names]
    return vectors["frequency"].real[peak_indices]


def generate_talkers():
    """Return the two speech sources that are mixed in talkers.wav."""
    return recordings.generate_sources("speech", 2, 4 * recordings.SAMPLE_RATE, 5)


def write_tutorial_inputs(directory):
    """Write ecg.toml and talkers.wav to `directory`."""
    (directory / "ecg.toml").write_text(read_examples("tutorials", "toml")[0])
    compute_mixing = partial(recordings.compute_mixing_matrix, create_random_network(21).paths, 2)
    mixtures = recordings.apply_response(compute_mixing, generate_talkers())
    mixtures = 0.9 * mixtures / np.abs(mixtures).max()
    soundfile.write(directory / "talkers.wav", mixtures, recordings.SAMPLE_RATE)
