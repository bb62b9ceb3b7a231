"""Checks of a sized filter in the reference testbench."""

import numpy as np

from tests.reference import filter_targets, filter_testbench

# Relative to the rated amplitude. At its default tolerances, ngspice itself leaves about 1%.
MAX_SETTLING_ERROR = 0.05


def format_flags(options):
    """Return the command-line arguments for `options`, with a flag repeated for a list."""
    arguments = []
    for key, values in options.items():
        for value in np.atleast_1d(values):
            arguments += [f"--{key.replace('_', '-')}", value]
    return arguments


def measure_filter(directory, options):
    """Return the response error (dB), the worst THD, and the two settling errors.

    The settling errors are those after power-up and after overload.
    """
    zpk, edges = filter_targets.compute_zpk(options), options["freq"]
    thd = max(
        filter_testbench.measure_tone(directory, zpk, frequency)[1]
        for frequency in filter_testbench.select_tone_frequencies(zpk, edges)
    )
    response_error = filter_testbench.measure_response_error(directory, zpk, edges)
    return response_error, thd, *filter_testbench.measure_settling_error(directory, zpk)
