"""Determine the length of an MP3 stream from its frame headers.

Without a Xing header, libsndfile extrapolates the length from the first frame's bit rate and stops
there. That would drop part of a variable-rate stream that was written to a pipe.
"""

from dataclasses import dataclass

from analogbss.errors import InputError
from analogbss.signals.containers import FileBytes, create_truncation_error

# In kbit/s and Hz, by their indices in a Layer III frame header.
_MPEG1_BIT_RATES = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_BIT_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_SAMPLE_RATES = (44100, 48000, 32000, 0)
_SAMPLE_RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # By the version field: MPEG-1, 2 and 2.5.


@dataclass(frozen=True)
class FrameHeader:
    """The frame's `size` in bytes, and the offset in it at which a Xing header would start."""

    size: int
    xing_offset: int


def add_length_header(data: FileBytes) -> bytes | None:
    """Return the stream with a Xing header, or None if it has one or is not MPEG Layer III.

    Raises `InputError` if the stream is truncated.
    """
    start = 0
    if data[:3] == b"ID3":
        start = 10 + sum(byte << 7 * index for index, byte in enumerate(data[6:10][::-1]))
    if not (first_header := _parse_frame_header(data[start : start + 4])):
        return None
    end, frame_count = start, 0
    while header := _parse_frame_header(data[end : end + 4]):
        end, frame_count = end + header.size, frame_count + 1
    if end > len(data):
        raise InputError(f"the file is truncated in MP3 frame {frame_count:,}")
    xing_start = start + first_header.xing_offset
    xing = data[xing_start : xing_start + 12]
    if xing[:4] in (b"Xing", b"Info") and xing[7] & 1:
        declared_count = int.from_bytes(xing[8:])
        if end == len(data) and frame_count < declared_count:
            raise create_truncation_error(frame_count - 1, declared_count, "MP3 frames")
        return None
    # The count is incomplete if frames follow corrupt bytes; only a tag may follow the last one.
    if len(data) - end > 128 and data[end : end + 3] not in (b"TAG", b"APE", b"ID3", b"LYR"):
        raise InputError(f"the file is corrupt after MP3 frame {frame_count:,}")
    return _create_xing_frame(data[start : start + 4], frame_count) + data[start:end]


def _parse_frame_header(header: bytes) -> FrameHeader | None:
    """Parse the 4 bytes of a Layer III frame header. Return None for any other bytes."""
    if len(header) < 4 or header[0] != 0xFF or header[1] & 0xE6 != 0xE2:
        return None
    divisor = _SAMPLE_RATE_DIVISORS.get(header[1] >> 3 & 3)
    is_mpeg1, is_mono = divisor == 1, header[3] >> 6 == 3
    bit_rate = (_MPEG1_BIT_RATES if is_mpeg1 else _MPEG2_BIT_RATES)[header[2] >> 4]
    base_rate = _MPEG1_SAMPLE_RATES[header[2] >> 2 & 3]
    if not (divisor and bit_rate and base_rate):
        return None
    size = (144_000 if is_mpeg1 else 72_000) * bit_rate * divisor // base_rate
    side_information_size = ((17, 9), (32, 17))[is_mpeg1][is_mono]
    return FrameHeader(size + (header[2] >> 1 & 1), 4 + side_information_size)


def _create_xing_frame(first_header: bytes, frame_count: int) -> bytes:
    """Return a frame in the stream's format, with no checksum and bit-rate index 9."""
    fields = bytes([0xFF, first_header[1] | 1, 0x90 | first_header[2] & 0x0C, first_header[3]])
    header = _parse_frame_header(fields)
    assert header
    xing = b"Xing" + (1).to_bytes(4) + frame_count.to_bytes(4)
    return (fields.ljust(header.xing_offset, b"\0") + xing).ljust(header.size, b"\0")
