"""The public function `simulate`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal, overload

from analogbss.api.arguments import (
    list_input_files,
    open_chunks,
    open_design,
    parse_design_level,
)
from analogbss.api.output_files import check_not_input
from analogbss.common.atomic_io import PathLike, check_replaceable, write_files
from analogbss.common.progress import report_progress
from analogbss.common.units import format_quantity
from analogbss.common.workers import open_worker_pool
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.signals import Signal
from analogbss.signals.files import check_output_format, create_chunk_writer
from analogbss.simulation.behavioural import BehaviouralTestbench

# Values in each chunk of a streamed file: few enough to stay in the processor's cache.
CHUNK_VALUE_COUNT = 1 << 19


@dataclass
class SignalSummary:
    """Size and peak of outputs that were written to a file and not kept in memory.

    Attributes
    ----------
    samples, channels : int
        Number of samples and of channels.
    duration : float
        Time from the first sample to the last, in s.
    peak : float
        Largest magnitude, in V.
    """

    samples: int = 0
    channels: int = 0
    duration: float = 0.0
    peak: float = 0.0

    def accumulate_chunks(self, chunks: Iterable[Signal]) -> Iterator[Signal]:
        """Yield `chunks` unchanged, and add each to this summary."""
        start_time = None
        for chunk in chunks:
            if start_time is None:
                start_time = chunk.start
            self.samples += len(chunk)
            self.channels = chunk.channels
            self.duration = chunk.start - start_time + chunk.duration
            self.peak = max(self.peak, chunk.peak)
            report_progress(f"Simulated {format_quantity(self.duration, 's')}")
            yield chunk

    def summary(self) -> dict[str, float]:
        return {
            "samples": self.samples,
            "channels": self.channels,
            "duration": self.duration,
            "peak": self.peak,
        }


@overload
def simulate(
    design: Design | PathLike,
    input: Signal | PathLike,
    output: PathLike | None = None,
    *,
    level: str | None = None,
    transistors: Iterable[str] | str = (),
    interpolation: str | None = None,
    keep: Literal[True] = True,
) -> Signal: ...
@overload
def simulate(
    design: Design | PathLike,
    input: Signal | PathLike,
    output: PathLike,
    *,
    level: str | None = None,
    transistors: Iterable[str] | str = (),
    interpolation: str | None = None,
    keep: Literal[False],
) -> SignalSummary: ...
def simulate(
    design: Design | PathLike,
    input: Signal | PathLike,
    output: PathLike | None = None,
    *,
    level: str | None = None,
    transistors: Iterable[str] | str = (),
    interpolation: str | None = None,
    keep: bool = True,
) -> Signal | SignalSummary:
    """Run a signal through a design.

    Parameters
    ----------
    design : Design, str or path
        A design or its directory.
    input : Signal, str or path
        A signal or a signal file, with one channel for each input of the design.
    output : str or path, optional
        CSV, WAV or FLAC file to write. By default nothing is written.
    level : {"behavioural", "macromodel", "transistor"}, optional
        Default "behavioural", or "macromodel" if `transistors` is given.
    transistors : str or iterable of str, optional
        Groups, instances or * patterns that run at transistor level among macromodels.
    interpolation : {"band-limited", "linear"}, optional
        Waveform between the samples. By default audio is band-limited and a table is linear.
    keep : bool, optional
        If false, the outputs are only written to `output`. Audio then streams through the
        behavioural level in little memory.

    Returns
    -------
    Signal or SignalSummary
        The outputs on the input's time base. If `keep` is false, only their `samples`,
        `channels`, `duration` and `peak`.
    """
    design = open_design(design, allow_edits=True)
    level, transistor_instances = parse_design_level(design, level, transistors)
    testbench = design.testbenches.get_testbench(level, transistor_instances)
    if not keep and output is None:
        raise InputError("without keep, simulate needs an output")
    engine = testbench if isinstance(testbench, BehaviouralTestbench) else None
    max_chunk_values = CHUNK_VALUE_COUNT if engine and not keep else None
    input_chunks = open_chunks(input, design, max_chunk_values, interpolation)
    with open_worker_pool(1) as pool:
        # Reading a long recording takes about as long as loading the compiled engine.
        first_chunk_future = pool.submit(next, input_chunks)
        if engine and not isinstance(input, Signal):
            engine.load_kernel()
        first_chunk = first_chunk_future.result()
    if output is not None:
        output = Path(output)
        check_not_input(output, list_input_files(input))
        check_output_format(output, first_chunk)
        check_replaceable(output)
    report_progress(f"Simulating at {level} level")
    output_chunks: Iterable[Signal]
    if engine and not keep and first_chunk.period:
        output_chunks = engine.stream_transient(chain([first_chunk], input_chunks))
    else:
        outputs = testbench.run_transient(first_chunk)
        output_chunks = [outputs]
    summary = SignalSummary()
    if output is not None:
        writer = create_chunk_writer(
            summary.accumulate_chunks(output_chunks),
            design.circuit.output_channels,
            design.amplitude,
        )
        write_files(output.parent, {output.name: writer})
    return outputs if keep else summary
