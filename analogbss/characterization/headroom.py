"""The swing that a five-transistor amplifier allows before one of its transistors desaturates.

The tail lies between ground and the cell's node `common`, and the pair between that node and the
node `load`. All voltages are in V.
"""

from analogbss.circuit.cell_model import Parameters

# The amplifiers are not linear beyond this, so a larger swing is not worth characterising.
MAX_SWING = 0.25
# How far the output lies below the higher input, in units of the swing. It is that of two tones in
# quadrature, such as an integrator's input and output.
MAX_OUTPUT_DROP = 1.4
# The source of an input pair follows its gates with about this gain, because of the body effect.
SOURCE_FOLLOWER_GAIN = 0.8
_SATURATION_VOLTAGE = 0.11
# A differential input raises the pair's source, so the tail needs less at balance.
_MIN_TAIL_VOLTAGE = 0.035


def compute_swing(operating_point: Parameters, vdd: float, vref: float) -> float:
    """Return the peak swing of each pin about `vref`. It is negative without any headroom."""
    common, load = operating_point["v:common"], operating_point["v:load"]
    return min(
        MAX_SWING,
        vdd - vref - _SATURATION_VOLTAGE,
        (common - _MIN_TAIL_VOLTAGE) / SOURCE_FOLLOWER_GAIN,
        (load - common - _SATURATION_VOLTAGE) / SOURCE_FOLLOWER_GAIN,
        (vref - common - _SATURATION_VOLTAGE) / MAX_OUTPUT_DROP,
    )
