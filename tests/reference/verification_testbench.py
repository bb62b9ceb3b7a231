"""Reference testbenches for power, noise, distortion and mismatch, independent of analogbss."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.reference import testbench

# The parameter that enables each PDK's built-in mismatch.
MISMATCH_SWITCHES = {"gf180mcu": "sw_stat_mismatch", "sky130": "mc_mm_switch"}
_HALF_POWER_DB = 3.0103


class ReferenceVerificationTestbench:
    """A testbench for the circuit.cir in `design_directory`, or in `trim_directory` if given.

    `trim_directory` is the output of `trim` for that design. Assign to `netlist` to simulate
    another netlist with the same ports. A differential filter has one input and one output.
    """

    def __init__(self, design_directory, trim_directory=None):
        self.design = json.loads(Path(design_directory, "design.json").read_text())
        self.netlist = Path(trim_directory or design_directory, "circuit.cir").read_text()
        self.rails = self.design
        if trim_directory:
            self.rails = json.loads(Path(trim_directory, "trim.json").read_text())
        self.name, *ports = re.findall(r"(?m)^\.subckt (.*) vdd vref$", self.netlist)[-1].split()
        self.ports, self.baluns = self.design.get("ports", [*ports, "vdd", "vref"]), []
        self.loaded_nodes = ports[len(ports) // 2 :]
        if "inp" in self.ports:
            ports, self.baluns = ["in", "out"], testbench.BALUNS
        self.inputs, self.outputs = ports[: len(ports) // 2], ports[len(ports) // 2 :]

    def run_analysis(self, source, *statements, input_index=0, supply_ac=0, save_outputs=True):
        """Run `statements` with the SPICE `source` on one input, and return ngspice's vectors."""
        lines = [
            "testbench",
            ".include circuit.cir",
            f"Vdd vdd 0 dc {self.rails['vdd']} ac {supply_ac}",
            f"Vref vref 0 {self.rails['vref']}",
            f"X1 {' '.join(self.ports)} {self.name}",
            *self.baluns,
        ]
        for index, node in enumerate(self.inputs):
            lines.append(f"V{node} {node} vref {source if index == input_index else 0}")
        lines += [f"C{node} {node} 0 {self.design['load']}" for node in self.loaded_nodes]
        if save_outputs:
            lines.append(".save i(vdd) " + " ".join(f"v({node})" for node in self.outputs))
        deck = "\n".join([*lines, *statements, ".end\n"])
        return testbench.run_ngspice(deck, {"circuit.cir": self.netlist})

    def measure_power(self):
        """Return the quiescent power, in W."""
        return float(-self.run_analysis("0", ".op")["i(vdd)"][0] * self.rails["vdd"])

    def measure_noise(self, band):
        """Return the RMS noise (V) of the noisiest output."""
        return max(self.measure_output_noise(band))

    def measure_output_noise(self, band):
        """Return the RMS noise (V) of each output, by integrating its spectrum."""
        noise_rms = []
        for node in self.outputs:
            analysis = f".noise v({node}) V{self.inputs[0]} dec 100 {band[0]} {band[1]}"
            vectors = self.run_analysis("dc 0 ac 1", analysis, save_outputs=False)
            power = np.trapezoid(vectors["onoise_spectrum"] ** 2, vectors["frequency"])
            noise_rms.append(power**0.5)
        return np.array(noise_rms)

    def measure_thd(self, frequency, cycle_count=12):
        """Return the THD of the first output at `frequency` (Hz), by an FFT of the last cycle."""
        step = 1 / (200 * frequency)
        vectors = self.run_analysis(
            f"sin(0 {self.design['amplitude']} {frequency})",
            ".options reltol=1e-5",
            f".tran {step} {cycle_count / frequency} 0 {step}",
        )
        times = (cycle_count - 1 + np.arange(1024) / 1024) / frequency
        last_cycle = np.interp(times, vectors["time"], vectors[f"v({self.outputs[0]})"])
        amplitudes = np.abs(np.fft.rfft(last_cycle))
        return float(np.linalg.norm(amplitudes[2:11]) / amplitudes[1])

    def measure_response(self, band, *statements, points_per_decade=100, from_supply=False):
        """Return the frequencies (Hz) and the gains [frequency, output, input] over `band`.

        With `from_supply`, the gains are those from vdd.
        """
        analysis = f".ac dec {points_per_decade} {band[0]} {band[1]}"
        source, supply_ac = ("dc 0 ac 0", 1) if from_supply else ("dc 0 ac 1", 0)
        results = [
            self.run_analysis(source, *statements, analysis, input_index=index, supply_ac=supply_ac)
            for index in range(len(self.inputs))
        ]
        gains = [[vectors[f"v({node})"] for node in self.outputs] for vectors in results]
        return results[0]["frequency"].real, np.transpose(gains)

    def measure_cutoff(self, *statements):
        """Return where a low-pass filter's gain is 3 dB below that at the band's lower edge."""
        frequencies, gains = self.measure_response(self.design["band"], *statements)
        losses = 20 * np.log10(np.abs(gains[0, 0, 0] / gains[:, 0, 0]))
        index = np.flatnonzero(losses < _HALF_POWER_DB)[-1]
        bracket = slice(index, index + 2)
        return float(np.interp(_HALF_POWER_DB, losses[bracket], frequencies[bracket]))

    def measure_sir(self, *statements):
        """Return the worst output's SIR (dB), for sources with equal power in each octave."""
        band = self.design["band"]
        frequencies, gains = self.measure_response(band, *statements, points_per_decade=20)
        s = 2j * np.pi * frequencies
        mixing = np.tile(np.eye(len(self.inputs)) + 0j, (len(frequencies), 1, 1))
        for path in self.design["network"]["paths"]:
            rational = np.polyval(path["c"][::-1], s) / np.polyval([1, *path["a"][::-1]], s)
            mixing[:, path["to"] - 1, path["source"] - 1] = path["d"] + rational
        power = (np.abs(gains @ mixing) ** 2).sum(axis=0)
        interference = power.sum(axis=1) - power.diagonal()
        return float(10 * np.log10(power.diagonal() / interference).min())

    def sample_pdk_mismatch(self, measure_metric, sample_count):
        """Enable the PDK's mismatch in `netlist`, and call `measure_metric` once for each seed."""
        switch = MISMATCH_SWITCHES[self.design["process"]]
        self.netlist, match_count = re.subn(rf"(?m)^(\.param {switch}=).*", r"\g<1>1", self.netlist)
        assert match_count == 1
        seed_options = [f".option seed={index + 1}" for index in range(sample_count)]
        with ThreadPoolExecutor(2) as pool:
            return np.array(list(pool.map(measure_metric, seed_options)))


def measure_trimmed_sdr(design_directory, trim_directory, paths, seed):
    """Return the worse output's SDR (dB) of a trimmed 2x2 separator, on tones from `seed`."""
    # The transient testbench reads design.json beside the netlist.
    design_file = Path(trim_directory, "design.json")
    design_file.write_text(Path(design_directory, "design.json").read_text())
    sources = testbench.generate_sources("tones", 2, 0.015, seed)
    mixtures = testbench.mix_sources(paths, sources)
    gain = json.loads(design_file.read_text())["amplitude"] / np.abs(mixtures).max()
    outputs = testbench.run_transient(
        trim_directory, gain * mixtures, step=4 / testbench.SAMPLE_RATE
    )
    design_file.unlink()
    return float(testbench.compute_sdr(outputs, sources).min())
