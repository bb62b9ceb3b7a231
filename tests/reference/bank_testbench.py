"""Reference ngspice testbenches for a bank of biquads, which import nothing from analogbss.

Every analysis simulates the whole of circuit.cir, with ngspice's default options.
"""

import json
from pathlib import Path

import numpy as np

from tests.reference.testbench import run_ngspice


class ReferenceBankTestbench:
    """The bank in `directory`, whose bands have the `centres` (Hz) and the quality factor `q`."""

    def __init__(self, directory, centres, q):
        self.design = json.loads(Path(directory, "design.json").read_text())
        self.files = {"circuit.cir": Path(directory, "circuit.cir").read_text()}
        self.centres, self.q = np.asarray(centres), q
        self.outputs = [f"out{index + 1}" for index in range(len(centres))]

    def run_deck(self, source, *lines):
        design, outputs = self.design, self.outputs
        ports, baluns = ["in", *outputs], []
        if "inp" in design["ports"]:
            ports = [port + end for port in ports for end in "pm"]
            baluns = ["Einp inp vref in vref 0.5", "Einm vref inm in vref 0.5"]
            baluns += [f"E{node} {node} vref {node}p {node}m 1" for node in outputs]
        deck = [
            *("bank", ".include circuit.cir", f"Vdd vdd 0 {design['vdd']}"),
            *(f"Vref vref 0 {design['vref']}", f"Vin in vref {source}", *baluns),
            f"X1 {' '.join(ports)} vdd vref bank",
            *(f"C{port} {port} 0 {design['load']}" for port in ports if port.startswith("out")),
            *lines,
            ".end\n",
        ]
        return run_ngspice("\n".join(deck), self.files)

    def measure_power(self):
        return float(-self.run_deck("0", ".op", ".save i(vdd)")["i(vdd)"][0] * self.design["vdd"])

    def measure_response_errors(self):
        """Return each band's largest gain error (dB) where its target is above -20 dB."""
        sweep = f"dec {round(50 * self.q) + 50} {self.centres.min() / 10} {self.centres.max() * 10}"
        saved = [f".save v({node})" for node in self.outputs]
        vectors = self.run_deck("dc 0 ac 1", f".ac {sweep}", *saved)
        ratios = vectors["frequency"].real / self.centres[:, None]
        expected = 1 / np.hypot(1, self.q * (ratios - 1 / ratios))
        actual = np.abs([vectors[f"v({node})"] for node in self.outputs])
        return (np.abs(20 * np.log10(actual / expected)) * (expected > 0.1)).max(axis=1)

    def measure_dynamic_range(self, index):
        """Return the RMS of the rated tone over one band's noise in the noise band, in dB."""
        low, high = self.design["noise_band"]
        sweep = f"dec {round(15 * self.q) + 10} {low} {high}"
        vectors = self.run_deck("dc 0 ac 1", f".noise v({self.outputs[index]}) Vin {sweep}")
        power = np.trapezoid(vectors["onoise_spectrum"] ** 2, vectors["frequency"])
        return float(10 * np.log10(self.design["amplitude"] ** 2 / 2 / power))

    def measure_thd(self, index, detuning):
        """Return one band's THD (harmonics 2 to 10) at the rated amplitude.

        The tone is `detuning` half-bandwidths from the centre: -1 and 1 are the -3 dB edges.
        """
        offset, node = detuning / (2 * self.q), self.outputs[index]
        frequency = self.centres[index] * (np.hypot(1, offset) + offset)
        cycle_count, time_step = 4 + np.ceil(3 * self.q), 1 / (50 * frequency)
        vectors = self.run_deck(
            f"sin(0 {self.design['amplitude']} {frequency})",
            f".tran {time_step} {cycle_count / frequency} 0 {time_step}",
            f".save v({node})",
        )
        cycles = vectors["time"] * frequency - cycle_count
        angles = 2 * np.pi * np.outer(cycles[cycles > -2], np.arange(1, 11))
        basis = np.column_stack([np.cos(angles), np.sin(angles), np.vander(cycles[cycles > -2], 3)])
        coefficients = np.linalg.lstsq(basis, vectors[f"v({node})"][cycles > -2])[0]
        harmonics = np.hypot(coefficients[:10], coefficients[10:20])
        return float(np.linalg.norm(harmonics[1:]) / harmonics[0])
