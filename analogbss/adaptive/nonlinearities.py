"""The circuits that compute each learning rule's nonlinearity f(y) from an output y."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analogbss.adaptive.gain_stages import FAST_SERVO_CORNER, NOMINAL_GAIN_CONTROL, GainStageBuilder
from analogbss.circuit import VREF, Circuit
from analogbss.circuit.composites import build_converter, create_instance
from analogbss.circuit.schedule import StorageNode
from analogbss.common.numerics import Floats

# The cells that each rule needs in addition to `COMMON_LEARNING_CELLS`.
RULE_CELLS = {"cubic": (), "sinh": ("learning_sinh_tanh",), "saturating": ("limiter",)}

# Signal levels of the cubic rule: a typical source's peak after the gain control, in units of the
# linear range, and the gains of the two multipliers. They leave headroom for the mixtures' peaks.
_NOMINAL_PEAK, _SQUARE_GAIN, _PRODUCT_GAIN = 0.55, 2.3, 2.5
# The threshold divided by the mean square. At 1.5, f of a tone has no fundamental, which minimises
# the adaptation noise. A slightly lower value also decorrelates the outputs, which is faster.
_THRESHOLD_RATIO = 1.45
# Time constant of the mean square, in cycles of the band's lowest frequency.
_AVERAGING_CYCLE_COUNT = 6


@dataclass(frozen=True)
class NonlinearityCircuit:
    """A `circuit` that drives the differential pair `nodes` with f(y).

    `compute_output` approximates that voltage as a function of y (V), for separated sources.
    """

    circuit: Circuit
    nodes: tuple[str, str]
    compute_output: Callable[[Floats], Floats]


def build_nonlinearity(
    rule: str, stages: GainStageBuilder, channel: int, amplitude: float, source_values: Floats
) -> NonlinearityCircuit:
    """Build f(y) for the output `channel`.

    `amplitude` is the rated peak input, and `source_values` are typical source values, in V.
    """
    if rule == "cubic":
        return _build_cubic_nonlinearity(stages, channel, source_values)
    y, u, f = (f"{name}{channel}" for name in ("y", "u", "f"))
    (cell,) = RULE_CELLS[rule]
    max_input = stages.library.models[cell].reach["p"][1]
    gain = min(max_input, 1.1 * stages.linear_range) / amplitude
    input_stage = stages.build_zero_mean_stage(u, y, gain)
    if rule == "sinh":
        # The learning cell itself applies the sinh.
        return NonlinearityCircuit(input_stage, (u, VREF), lambda values: gain * values)
    input_range, output_limit = stages.get_parameter(cell, "range"), 0.8 * stages.linear_range
    limiter = stages.build_stage(f, cell, {(u, VREF): output_limit / input_range})

    def compute_output(values: Floats) -> Floats:
        return np.asarray(output_limit * np.tanh(gain * values / input_range))

    return _add_offset_servo(stages, input_stage + limiter, f, compute_output)


def _add_offset_servo(
    stages: GainStageBuilder,
    circuit: Circuit,
    node: str,
    compute_output: Callable[[Floats], Floats],
) -> NonlinearityCircuit:
    """Return the nonlinearity whose output is `node` minus its mean.

    Offsets on both inputs of a learning cell would act as a correlation. The servo is fast, because
    an offset in the regressor also passes the low-frequency beats of f.
    """
    mean_node = f"{node}_mean"
    servo = stages.build_servo(mean_node, (node, mean_node), FAST_SERVO_CORNER)
    return NonlinearityCircuit(circuit + servo, (node, mean_node), compute_output)


def _build_cubic_nonlinearity(
    stages: GainStageBuilder, channel: int, source_values: Floats
) -> NonlinearityCircuit:
    """Build f = u (u^2 - threshold), where u is y after automatic gain control.

    The threshold tracks the mean of u^2, so the rule is stable at any signal level. The same node
    reduces the gain, which keeps the learning rate from growing with the fourth power of the level.
    """
    y, u, square, threshold, f = (f"{name}{channel}" for name in ("y", "u", "square", "level", "f"))
    linear_range = stages.linear_range
    gain = _NOMINAL_PEAK * linear_range / float(np.abs(source_values).max())
    mean_square = float(np.mean(np.tanh(gain * source_values / linear_range) ** 2))
    # In units of the linear range.
    nominal_threshold = _THRESHOLD_RATIO * _SQUARE_GAIN * mean_square
    bias, capacitor = stages.size_integrator(
        "amplifier", threshold, stages.band[0] / _AVERAGING_CYCLE_COUNT
    )
    # The gain starts low, because the mixtures are larger than the separated sources.
    initial_threshold = (nominal_threshold + NOMINAL_GAIN_CONTROL / 3) * linear_range
    parts = [
        stages.build_zero_mean_stage(
            u, y, gain / np.tanh(NOMINAL_GAIN_CONTROL), ("full_gain", threshold)
        ),
        stages.build_stage(square, "fast_multiplier", {(u, VREF, u, VREF): _SQUARE_GAIN}),
        create_instance(
            "amplifier", f"learn_{threshold}_1", (square, VREF, threshold), _THRESHOLD_RATIO * bias
        ),
        build_converter(f"learn_{threshold}", threshold, bias),
        capacitor,
        stages.build_stage(f, "fast_multiplier", {(u, VREF, square, threshold): _PRODUCT_GAIN}),
        Circuit(
            voltages={"full_gain": (nominal_threshold + NOMINAL_GAIN_CONTROL) * linear_range},
            storage_nodes={threshold: StorageNode(initial_threshold)},
        ),
    ]

    def compute_output(values: Floats) -> Floats:
        compressed = np.tanh(gain * values / linear_range)
        thresholded_square = np.tanh(_SQUARE_GAIN * compressed**2 - nominal_threshold)
        return np.asarray(linear_range * _PRODUCT_GAIN * compressed * thresholded_square)

    return _add_offset_servo(stages, Circuit().join_circuits(parts), f, compute_output)
