"""Compare the length that an audio container declares with the bytes that it holds.

libsndfile reads a truncated file up to its end and reports no error.
"""

import re
from dataclasses import dataclass
from mmap import mmap
from typing import Literal

from analogbss.errors import InputError

type FileBytes = bytes | mmap

MAX_CHUNK_COUNT = 10_000  # Before the sample data. Bounds the time spent on a corrupt file.
_MAX_OGG_PAGE_SIZE = 27 + 255 + 255 * 255
_OGG_END_OF_STREAM = 0x04
# A writer to a pipe cannot know the size, and declares one within 64 KiB of these.
_PLACEHOLDER_SIZES = (0x7F000000, 2**31, 2**32, 2**63, 2**64)
# For legacy formats, the declared frame count in libsndfile's log of the header.
_LOGGED_FRAME_COUNTS = {
    "AVR": r"Frames\s*: (\d+)",
    "MPC2K": r"Frames\s*: (\d+)",
    "MAT4": r"Cols\s*: (\d+)",
    "MAT5": r"Cols\s*: (\d+)",
    "WVE": r"Data length (\d+)",
}


@dataclass(frozen=True)
class ChunkFormat:
    """The layout of a container that is a sequence of (identifier, size, payload) chunks."""

    first_offset: int
    byte_order: Literal["little", "big"]
    data_identifiers: tuple[bytes, ...] = (b"data",)
    identifier_size: int = 4
    length_size: int = 4
    alignment: int = 2
    length_includes_header: bool = False


_CHUNK_FORMATS = {
    b"RIFF": ChunkFormat(12, "little"),
    b"RF64": ChunkFormat(12, "little"),
    b"RIFX": ChunkFormat(12, "big"),
    b"FORM": ChunkFormat(12, "big", (b"SSND", b"BODY")),
    b"caff": ChunkFormat(8, "big", length_size=8, alignment=1),
    b"riff": ChunkFormat(
        40, "little", identifier_size=16, length_size=8, alignment=8, length_includes_header=True
    ),
}


def check_container(data: FileBytes) -> None:
    """Raise `InputError` if the file `data` ends before the samples that its header declares."""
    magic = data[:4]
    if magic in _CHUNK_FORMATS:
        _check_chunks(data, _CHUNK_FORMATS[magic])
    elif magic in (b".snd", b"dns."):
        byte_order: Literal["little", "big"] = "big" if magic == b".snd" else "little"
        offset, size = (int.from_bytes(data[start : start + 4], byte_order) for start in (4, 8))
        _check_payload(data, offset, size)
    elif magic == b"OggS":
        _check_ogg_end(data)
    elif magic == b"NIST":
        _check_nist_header(data)
    elif data[:19] == b"Creative Voice File":
        _check_voc_blocks(data)
    elif magic[:2] == b"\xf0\x7e" and len(data) > 21:
        # A MIDI sample dump has 7-bit bytes, and 120 of them in each packet of 127.
        sample_count = sum(byte << 7 * index for index, byte in enumerate(data[10:13]))
        samples_per_packet = 120 // max(1, (data[6] + 6) // 7)
        _check_payload(data, 21, 127 * -(-sample_count // samples_per_packet))


def check_logged_header(format_name: str, log: str, frame_count: int) -> None:
    """Raise `InputError` if libsndfile's `log` declares more frames than `frame_count`."""
    if format_name == "RAW" or (format_name == "MAT5" and log.count("Name :") < 2):
        raise InputError("the file cannot be read as audio: no header gives its sample rate")
    pattern = _LOGGED_FRAME_COUNTS.get(format_name)
    if pattern and (counts := re.findall(pattern, log)) and frame_count < int(counts[-1]):
        raise create_truncation_error(frame_count, int(counts[-1]), "samples")


def create_truncation_error(actual: int, declared: int, unit: str) -> InputError:
    """Return the error for a file with `actual` of its `declared` samples, bytes or frames."""
    return InputError(f"the file is truncated: it has {actual:,} of {declared:,} declared {unit}")


def _check_payload(data: FileBytes, offset: int, size: int) -> None:
    """Raise `InputError` if `data` has fewer than `size` bytes from `offset`."""
    is_unknown = any(abs(size - placeholder) <= 2**16 for placeholder in _PLACEHOLDER_SIZES)
    # Some writers count the padding byte of an odd size, and omit it.
    if not is_unknown and offset + size > len(data) + 1:
        raise create_truncation_error(max(0, len(data) - offset), size, "bytes of samples")


def _check_chunks(data: FileBytes, layout: ChunkFormat) -> None:
    offset, header_size = layout.first_offset, layout.identifier_size + layout.length_size
    extended_size = None
    for _ in range(MAX_CHUNK_COUNT):
        if (payload_offset := offset + header_size) > len(data):
            return
        size = int.from_bytes(
            data[offset + layout.identifier_size : payload_offset], layout.byte_order
        )
        size = max(0, size - header_size * layout.length_includes_header)
        identifier = data[offset : offset + 4]
        if identifier == b"ds64":
            extended_size = int.from_bytes(data[payload_offset + 8 : payload_offset + 16], "little")
        if identifier in layout.data_identifiers:
            _check_payload(data, payload_offset, size if extended_size is None else extended_size)
            return
        offset = payload_offset + size + -size % layout.alignment


def _check_ogg_end(data: FileBytes) -> None:
    """Require a complete page with the end-of-stream flag, since Ogg declares no length.

    A metadata tag may follow that page.
    """
    tail = data[-2 * _MAX_OGG_PAGE_SIZE :]
    for page in re.finditer(rb"OggS\0(.).{20}(.)", tail, re.DOTALL):
        flags, segment_count = page[1][0], page[2][0]
        payload_offset = page.end() + segment_count
        page_end = payload_offset + sum(tail[page.end() : payload_offset])
        if flags & _OGG_END_OF_STREAM and page_end <= len(tail):
            return
    raise InputError("the file is truncated: its Ogg stream has no last page")


def _check_nist_header(data: FileBytes) -> None:
    header = data[:1024]
    header_size = re.match(rb"NIST_1A\s+(\d{1,9})", header)
    fields = dict(re.findall(rb"(\w+) -\w+ (\d{1,18})\s", header))
    if header_size and b"shorten" not in header:
        size = int(fields.get(b"sample_count", 0)) * int(fields.get(b"channel_count", 1))
        _check_payload(data, int(header_size[1]), size * int(fields.get(b"sample_n_bytes", 1)))


def _check_voc_blocks(data: FileBytes) -> None:
    """Check the first block of samples in a VOC file.

    Each block has a type byte and a 24-bit size. Types 1 and 9 start samples; 2 continues them.
    """
    offset = int.from_bytes(data[20:22], "little")
    for _ in range(MAX_CHUNK_COUNT):
        if offset + 4 > len(data) or not data[offset]:
            return
        size = int.from_bytes(data[offset + 1 : offset + 4], "little")
        if data[offset] in (1, 9):
            _check_payload(data, offset + 4, size)
            end = offset + 4 + size
            # libsndfile would decode the headers of further blocks as samples.
            if data[end : end + 1] == b"\2" and len(data) - end > 16:
                raise InputError("a VOC file of several blocks cannot be read; convert it to WAV")
            return
        offset += 4 + size
