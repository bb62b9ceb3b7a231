"""The public function `simulate_batch`."""

import os
from collections.abc import Iterable

from analogbss.api.arguments import open_design, open_signal
from analogbss.common.atomic_io import PathLike
from analogbss.common.blas import single_threaded_blas
from analogbss.common.workers import map_parallel
from analogbss.design.base import Design
from analogbss.errors import AnalogBSSError, InputError
from analogbss.signals import Signal


def simulate_batch(
    design: Design | PathLike,
    inputs: Iterable[Signal | PathLike],
    *,
    interpolation: str | None = None,
) -> list[Signal]:
    """Run several signals through a design's behavioural model, on every core.

    Parameters
    ----------
    design : Design, str or path
        A design or its directory.
    inputs : iterable of Signal, str or path
        Signals or signal files, each with one channel for each input of the design.
    interpolation : {"band-limited", "linear"}, optional
        Waveform between the samples. By default audio is band-limited and a table is linear.

    Returns
    -------
    list of Signal
        The outputs for each of `inputs`, in order.
    """
    if isinstance(inputs, Signal | str | os.PathLike):
        raise InputError("a batch is a list of signals or files; simulate takes a single one")
    design = open_design(design)
    testbench = design.testbenches.behavioural

    def simulate_input(input_number: int, source: Signal | PathLike) -> Signal:
        try:
            return testbench.run_transient(open_signal(source, design, interpolation))
        except AnalogBSSError as error:
            raise type(error)(f"input {input_number} of the batch: {error}") from None

    testbench.load_kernel()
    sources = list(inputs)
    with single_threaded_blas:
        return map_parallel(simulate_input, range(1, len(sources) + 1), sources)
