"""The trim DACs: a master for all biases, one for each weight, and one for each bias line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.common.numerics import Floats, Integers
from analogbss.verification.sensitivity import CellSensitivities, TrimSettings

# The master DAC scales every bias by up to this fraction, for temperature and capacitor variation.
_MASTER_HALF_RANGE = 0.4
# A bias line's DAC covers this many standard deviations of its cells' gain, plus a margin for
# corners, up to a maximum. The last two are fractions of the nominal current.
_LINE_RANGE_SIGMAS = 4.0
_LINE_CORNER_MARGIN = 0.06
_MAX_LINE_HALF_RANGE = 0.8


@dataclass(frozen=True)
class Dac:
    """A linear DAC, from `midscale - half_range` to one step below `midscale + half_range`.

    The output of a bias DAC is a factor on a current, that of a weight DAC is a voltage, and that
    of an offset DAC is a current.

    Attributes
    ----------
    name : str
        Name in trim.json.
    half_range, midscale : float
        Half of the output range, and the output at the middle code.
    nominal_value : float
        Output in the nominal design.
    nodes : tuple of str or None
        For a weight DAC, the plus and minus nodes between which it sets the voltage.
    weight_range : float
        For a weight DAC, the voltage (V) that scales the argument of the multiplier's tanh.
    """

    name: str
    half_range: float
    midscale: float = 1.0
    nominal_value: float = 1.0
    nodes: tuple[str, str] | None = None
    weight_range: float = 1.0

    @property
    def _nominal_weight(self) -> float:
        return float(np.tanh(self.nominal_value / self.weight_range))

    def normalize_values(self, values: Floats) -> Floats:
        """Map output `values` to coordinates in which their effect is nearly linear.

        The nominal value maps to zero.
        """
        if not self.nodes:
            return np.log(values) / self.half_range
        return np.tanh(values / self.weight_range) - self._nominal_weight

    def denormalize_values(self, coordinates: Floats) -> Floats:
        """Invert `normalize_values`, with `coordinates` clipped so that the result is finite."""
        if not self.nodes:
            return np.asarray(np.exp((coordinates * self.half_range).clip(-10, 10)))
        weights = coordinates + self._nominal_weight
        return np.asarray(self.weight_range * np.arctanh(weights.clip(-0.9999, 0.9999)))

    def encode_values(self, values: Floats, bits: int) -> Integers:
        """Return the code whose output is nearest to each of `values`."""
        codes = np.rint(2 ** (bits - 1) * (1 + (values - self.midscale) / self.half_range))
        return np.asarray(codes.clip(0, 2**bits - 1), np.int64)

    def decode_codes(self, codes: Integers, bits: int) -> Floats:
        """Return the output for each of `codes`."""
        return np.asarray(self.midscale + self.half_range * (codes / 2 ** (bits - 1) - 1))


def build_dacs(sensitivities: CellSensitivities) -> list[Dac]:
    """Return a design's DACs from coarsest to finest: the master, the weights, the bias lines."""
    sampler = sensitivities.sampler
    circuit, models = sampler.design.circuit, sampler.design.library.models
    weight_dacs, line_dacs = [], {}
    for instance in circuit.instances:
        bias = circuit.biases[instance.bias]
        # The first mismatch parameter is the logarithm of the gain error.
        gain_sensitivities = sensitivities.interpolate_table(instance.cell, bias)[0]
        device_indices = sampler.get_device_indices(instance.bias, instance.name)
        sigma = np.linalg.norm(gain_sensitivities * sampler.standard_deviations[device_indices])
        half_range = float(np.expm1(_LINE_RANGE_SIGMAS * sigma)) + _LINE_CORNER_MARGIN
        line_dacs[instance.bias] = Dac(
            instance.bias, round(min(half_range, _MAX_LINE_HALF_RANGE), 2)
        )
        if (cell := circuit.get_cell(instance)).has_weight:
            plus_pin, minus_pin = cell.weight_pins
            plus_node, minus_node = instance.pins[plus_pin], instance.pins[minus_pin]
            model = models[instance.cell]
            weight_dacs.append(
                Dac(
                    name=minus_node.removesuffix("_m"),
                    half_range=round(2 * model.reach[minus_pin][1], 4),
                    midscale=0.0,
                    nominal_value=circuit.voltages[minus_node] - circuit.voltages[plus_node],
                    nodes=(plus_node, minus_node),
                    weight_range=model.at(bias)["weight_range"],
                )
            )
    return [Dac("master", _MASTER_HALF_RANGE), *weight_dacs, *line_dacs.values()]


def compute_trim_settings(
    dacs: Sequence[Dac], nominal_biases: Mapping[str, float], values: Floats
) -> TrimSettings:
    """Return the bias currents and node voltages for the DAC outputs `values` [sample, DAC].

    `dacs` is the result of `build_dacs`, so the first is the master.
    """
    master_values = values[:, 0]
    settings: dict[str, Floats] = {}
    for dac, dac_values in zip(dacs[1:], values.T[1:], strict=True):
        if dac.nodes:
            plus_node, minus_node = dac.nodes
            settings |= {plus_node: -dac_values / 2, minus_node: dac_values / 2}
        else:
            settings[dac.name] = nominal_biases[dac.name] * dac_values * master_values
    return settings
