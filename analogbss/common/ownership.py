"""File ownership: analogbss replaces only files that it wrote and that are unmodified.

Each output directory has a manifest, with one entry for every file content written there. It is
append-only, so concurrent commands cannot overwrite each other's entries.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

MANIFEST_FILE = ".analogbss-checksums"
# Every generated file except a CSV file has this signature near its start.
SIGNATURE = "Written by analogbss"
_SIGNATURE_SEARCH_LENGTH = 400
_VERIFICATION_HEADERS = (b"chip,stage,level,", b"corner,supply,temperature,capacitors,stage,")


class Ownership(Enum):
    """The state of an output path."""

    # The file is absent, is empty, or matches a checksum in the manifest.
    REPLACEABLE = auto()
    # The file has the signature but no manifest entry: it was copied, or predates the manifest.
    UNVERIFIABLE = auto()
    # The manifest lists the file, but with other checksums.
    MODIFIED = auto()
    # The file has neither a signature nor an entry, or is not a regular file.
    FOREIGN = auto()


def get_ownership(path: Path) -> Ownership:
    """Classify `path` by its checksum and its signature."""
    if not path.exists():
        return Ownership.REPLACEABLE
    if not path.is_file():
        return Ownership.FOREIGN
    with path.open("rb") as file:
        if not (header := file.read(_SIGNATURE_SEARCH_LENGTH)):
            return Ownership.REPLACEABLE
    manifest = _read_manifest(path.parent)
    if _format_entry("", path.name) in manifest:
        return Ownership.REPLACEABLE if compute_entry(path) in manifest else Ownership.MODIFIED
    is_signed = SIGNATURE.encode() in header or header.startswith(_VERIFICATION_HEADERS)
    return Ownership.UNVERIFIABLE if is_signed else Ownership.FOREIGN


def compute_entry(path: Path) -> bytes:
    """Return the manifest entry for the current content of `path`."""
    with path.open("rb") as file:
        return _format_entry(hashlib.file_digest(file, "sha256").hexdigest(), path.name)


def append_entries(directory: Path, entries: Iterable[bytes]) -> None:
    """Append new `entries` to the manifest of `directory`.

    A failure is ignored: a file without its entry is protected more strictly, never less.
    """
    with suppress(OSError):
        manifest = _read_manifest(directory)
        with (directory / MANIFEST_FILE).open("ab") as file:
            file.write(b"".join(entry for entry in entries if entry not in manifest))


def _format_entry(checksum: str, name: str) -> bytes:
    return os.fsencode(f"{checksum}  {name}\n")


def _read_manifest(directory: Path) -> bytes:
    path = directory / MANIFEST_FILE
    return path.read_bytes() if path.is_file() else b""
