"""Read and write signal files.

Text and raw files hold volts. In an audio file, full scale corresponds to `full_scale` volts.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from analogbss.common.atomic_io import FileContent, PathLike, read_bytes
from analogbss.errors import InputError
from analogbss.signals import audio
from analogbss.signals.column_headers import is_spice_non_voltage, sort_by_port
from analogbss.signals.rawfile import parse_raw_plots
from analogbss.signals.signal import Signal
from analogbss.signals.text_table import format_table, parse_table

MAX_BYTES = 1_000_000_000

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data", ".out", ".prn")
RAW_SUFFIX = ".raw"
AUDIO_SUFFIXES = audio.INPUT_SUFFIXES
OUTPUT_AUDIO_SUFFIXES = tuple(audio.OUTPUT_FORMATS)
# The declared types of raw-file vectors that may be voltages. The last three are of expressions.
_VOLTAGE_TYPES = ("voltage", "", "notype", "unknown", "expression")


def read_signal(file: PathLike, full_scale: float) -> Signal:
    """Read the signal in a text table, an ngspice or Xyce raw file, or an audio file."""
    return next(read_chunks(Path(file), full_scale, None))


def read_chunks(path: Path, full_scale: float, max_chunk_values: int | None) -> Iterator[Signal]:
    """Yield audio in chunks of about `max_chunk_values` values, and other formats in one chunk.

    Consecutive chunks overlap by one row.
    """
    suffix, supported_suffixes = path.suffix.lower(), (*TEXT_SUFFIXES, RAW_SUFFIX, *AUDIO_SUFFIXES)
    if suffix not in supported_suffixes:
        raise InputError(f"{path}: a signal file must end in {', '.join(supported_suffixes)}")
    text = raw_data = None
    if suffix in TEXT_SUFFIXES:
        # Numbers are ASCII in every code page, so other bytes in a title or a comment are harmless.
        text = read_bytes(path, MAX_BYTES).decode("utf-8-sig", "replace")
    elif suffix == RAW_SUFFIX:
        raw_data = read_bytes(path, MAX_BYTES)
    try:
        if text is not None:
            yield parse_table(text)
        elif raw_data is not None:
            yield _parse_raw_transient(raw_data)
        else:
            yield from audio.read_audio(path, full_scale, max_chunk_values or audio.MAX_VALUES)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_raw_transient(data: bytes) -> Signal:
    """Return the voltages of the single transient analysis in the raw file `data`."""
    if data[1:2] == b"\0" or b"Linear Technology" in data[:2000]:
        raise InputError(
            "LTspice's raw format is not supported; use its File > Export data as text"
        )
    plots = [plot for plot in parse_raw_plots(data) if plot.name == "transient analysis"]
    if len(plots) != 1:
        raise InputError(f"the file has {len(plots)} transient analyses; expected exactly one")
    (plot,) = plots
    names = [
        name
        for name in list(plot.vectors)[1:]
        if plot.vector_types[name] in _VOLTAGE_TYPES and not is_spice_non_voltage(name)
    ]
    if not names:
        raise InputError(
            f"the file has no voltage among its vectors: {', '.join(plot.vectors)[:200]}"
        )
    columns = [plot.vectors[names[index]].real for index in sort_by_port(names)]
    return Signal(plot.scale, np.column_stack(columns))


def read_channels(files: Sequence[Path]) -> Signal:
    """Read the channels of all `files` into one signal, with a full scale of 1 V."""
    signal = read_signal(files[0], 1.0)
    for file in files[1:]:
        additional = read_signal(file, 1.0)
        if not _have_same_time_base(signal, additional):
            raise InputError(
                f"{files[0]} has {_format_time_base(signal)}, but {file} has "
                f"{_format_time_base(additional)}. The channels must have the same sample times"
            )
        # The previous array is released once it is copied, which bounds the peak memory.
        joined = np.empty((len(signal), signal.channels + additional.channels))
        joined[:, : signal.channels] = signal.values
        signal = signal.with_values(joined)
        joined[:, -additional.channels :] = additional.values
    return signal


def _format_time_base(signal: Signal) -> str:
    return f"{len(signal):,} samples in {signal.duration:g} s from {signal.start:g} s"


def _have_same_time_base(first: Signal, second: Signal) -> bool:
    """Return whether all sample times agree within a quarter of the mean period."""
    if len(first) != len(second):
        return False
    is_uniform = first.period and second.period
    first_times, second_times = (
        np.array([signal.start, signal.start + signal.duration]) if is_uniform else signal.time
        for signal in (first, second)
    )
    return bool(np.abs(first_times - second_times).max() < 0.25 * first.duration / len(first))


def has_audio_sample_rate(signal: Signal) -> bool:
    """Return whether `signal` is uniformly sampled at an integer rate in Hz."""
    if not signal.period:
        return False
    sample_rate = 1 / signal.period
    return 1 <= round(sample_rate) < 2**31 and abs(sample_rate / round(sample_rate) - 1) < 1e-5


def check_output_format(path: Path, signal: Signal) -> None:
    """Raise `InputError` if the file type of `path` cannot store the time base of `signal`."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", *OUTPUT_AUDIO_SUFFIXES):
        raise InputError(f"{path}: an output file must end in .csv, .wav or .flac")
    if suffix in OUTPUT_AUDIO_SUFFIXES and not has_audio_sample_rate(signal):
        raise InputError(f"{path}: audio needs uniform samples at an integer rate in Hz; use .csv")


def create_signal_writer(
    path: Path, signal: Signal, names: Sequence[str], full_scale: float
) -> FileContent:
    """Return a function that writes `signal` in the format of `path`, with the column `names`."""
    check_output_format(path, signal)
    return create_chunk_writer([signal], names, full_scale)


def create_chunk_writer(
    chunks: Iterable[Signal], names: Sequence[str], full_scale: float
) -> FileContent:
    """Return a function that writes consecutive, non-overlapping `chunks` as they are produced."""

    def write_chunks(file: Path) -> None:
        if file.suffix.lower() in OUTPUT_AUDIO_SUFFIXES:
            audio.write_audio(file, chunks, full_scale)
            return
        with file.open("w", encoding="utf-8") as stream:
            for index, chunk in enumerate(chunks):
                stream.write(format_table(chunk, None if index else names))

    return write_chunks
