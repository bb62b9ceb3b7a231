"""Conversion of a SciPy system to the keys of a filter specification."""

from typing import Any

import numpy as np
lazy from scipy import signal

from analogbss.errors import InputError


def convert_system_to_options(system: Any) -> dict[str, Any]:
    """Return the specification keys for a SciPy `lti`, or for a tuple that `lti` accepts."""
    if isinstance(system, signal.dlti):
        raise InputError("the target is a discrete-time system; give an analog one (analog=True)")
    if isinstance(system, signal.StateSpace):
        if np.shape(system.D) != (1, 1):
            raise InputError(
                "the target must have one input and one output, but its D matrix has the shape "
                f"{np.shape(system.D)}"
            )
        numerator, denominator = map(np.ravel, signal.ss2tf(system.A, system.B, system.C, system.D))
        # Terms that should cancel leave rounding errors, which would become very large zeros.
        is_significant = np.abs(numerator) > 1e-11 * np.abs(denominator)
        system = np.where(is_significant, numerator, 0), denominator
    elif isinstance(system, signal.ZerosPolesGain):
        system = system.zeros, system.poles, system.gain
    elif isinstance(system, signal.TransferFunction):
        system = system.num, system.den
    if not (isinstance(system, tuple | list) and len(system) in (2, 3)):
        raise InputError(
            "the target must be a TOML file, a SciPy lti, (zeros, poles, gain) or "
            f"(numerator, denominator), not this {type(system).__name__}"
        )
    keys = ("zeros", "poles", "gain") if len(system) == 3 else ("numerator", "denominator")
    return dict(zip(keys, system, strict=True))
