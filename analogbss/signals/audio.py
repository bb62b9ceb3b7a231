"""Read and write audio files in chunks. Full scale corresponds to `full_scale` volts."""

import io
import mmap
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
lazy import soundfile

from analogbss.common.ownership import SIGNATURE
from analogbss.errors import InputError
from analogbss.signals.containers import (
    check_container,
    check_logged_header,
    create_truncation_error,
)
from analogbss.signals.mp3 import add_length_header
from analogbss.signals.signal import Signal

MAX_VALUES = 400_000_000
WRITE_BLOCK_LENGTH = 32768
# The container and subtype for each suffix. Floats can exceed full scale, but FLAC has no floats.
OUTPUT_FORMATS = {".wav": ("WAV", "FLOAT"), ".flac": ("FLAC", "PCM_24")}
# The suffixes of the formats that libsndfile reads. It identifies a format by its content.
INPUT_SUFFIXES = (
    *(".wav", ".wave", ".wavex", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aifc", ".aiff"),
    *(".caf", ".au", ".snd", ".ogg", ".oga", ".opus", ".mp3", ".mp2", ".mp1", ".m1a", ".sph"),
    *(".nist", ".voc", ".sf", ".ircam", ".paf", ".pvf", ".iff", ".svx", ".8svx", ".avr", ".htk"),
    *(".mat", ".mat4", ".mat5", ".mpc", ".mpc2k", ".sd2", ".sds", ".wve", ".xi"),
)
_UNKNOWN_FRAME_COUNT = 2**63 - 1  # libsndfile's SF_COUNT_MAX.


def read_audio(
    path: Path, full_scale: float, max_chunk_values: int = MAX_VALUES
) -> Iterator[Signal]:
    """Yield chunks of about `max_chunk_values` values. Consecutive chunks overlap by one row."""
    if not path.is_file():
        raise InputError("no such file")
    try:
        source = _prepare_source(path)
        frame_count = _count_frames(source)
        with _open_sequential(source) as audio:
            read_count, last_row = 0, np.zeros((0, audio.channels))
            while read_count < frame_count:
                row_count = min(
                    frame_count - read_count, max(2, max_chunk_values // audio.channels)
                )
                values = np.empty((len(last_row) + row_count, audio.channels))
                values[: len(last_row)], new_rows = last_row, values[len(last_row) :]
                if (decoded_count := len(audio.read(out=new_rows))) < row_count:
                    raise create_truncation_error(
                        read_count + decoded_count, frame_count, "samples"
                    )
                new_rows *= full_scale
                chunk = Signal.sampled(
                    values,
                    audio.samplerate,
                    first_index=read_count - len(last_row),
                    band_limited=True,
                )
                read_count, last_row = read_count + row_count, values[-1:].copy()
                yield chunk
    except soundfile.LibsndfileError as error:
        has_lost_sync = "sync" in error.error_string
        cause = "is truncated or corrupt" if has_lost_sync else "cannot be read as audio"
        raise InputError(f"the file {cause}: {error.error_string}") from None
    except OSError as error:
        raise InputError(f"the file cannot be read: {error.strerror}") from None


def _prepare_source(path: Path) -> Path | bytes:
    """Reject a truncated file. Return `path`, or the bytes of an MP3 with a length header added."""
    if not path.stat().st_size:
        raise InputError("the file cannot be read as audio: it is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        check_container(data)
        return add_length_header(data) or path


def _open_sequential(source: Path | bytes) -> Any:
    """Open `source` for reading from start to end.

    soundfile seeks after each read of a seekable file. That fails at the end of a FLAC stream of
    unknown length, and makes an MP3 decoder lose its state.
    """

    class SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            return False

    return SequentialFile(io.BytesIO(source) if isinstance(source, bytes) else source)


def _count_frames(source: Path | bytes) -> int:
    """Return the frame count from the header, or by decoding if the header has no exact one."""
    with _open_sequential(source) as audio:
        frame_count, max_frame_count = int(audio.frames), MAX_VALUES // audio.channels
        check_logged_header(audio.format, audio.extra_info, frame_count)
        is_estimated = audio.subtype in ("MPEG_LAYER_I", "MPEG_LAYER_II")
        if frame_count == _UNKNOWN_FRAME_COUNT or is_estimated:
            frame_count, buffer = 0, np.empty((2**16, audio.channels), np.int16)
            while frame_count <= max_frame_count and (row_count := len(audio.read(out=buffer))):
                frame_count += row_count
    if frame_count > max_frame_count:
        raise InputError(f"the file holds more than the limit of {MAX_VALUES:,} values")
    if not frame_count:
        raise InputError("the file has no samples, or its header does not give their count")
    return frame_count


def write_audio(path: Path, chunks: Iterable[Signal], full_scale: float) -> None:
    """Write consecutive, non-overlapping `chunks`. Raise `InputError` instead of clipping."""
    container, subtype = OUTPUT_FORMATS[path.suffix.lower()]
    audio = None
    try:
        with ExitStack() as stack:
            for chunk in chunks:
                if subtype != "FLOAT" and chunk.peak > full_scale:
                    raise InputError(
                        f"{path.name}: the signal reaches {chunk.peak / full_scale:.3g} times "
                        "full scale, which FLAC would clip; use .wav or .csv"
                    )
                if audio is None:
                    assert chunk.period
                    sample_rate = round(1 / chunk.period)
                    audio = soundfile.SoundFile(
                        path, "w", sample_rate, chunk.channels, subtype, format=container
                    )
                    stack.enter_context(audio)
                    audio.comment = SIGNATURE
                for block in np.array_split(chunk.values, len(chunk) // WRITE_BLOCK_LENGTH + 1):
                    audio.write((block / full_scale).astype(np.float32))
    except soundfile.LibsndfileError as error:
        raise InputError(f"cannot write {path.name}: {error.error_string}") from None
