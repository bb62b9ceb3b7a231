"""Size-limited file input, and atomic file output."""

import json
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from analogbss.common.ownership import (
    SIGNATURE,
    Ownership,
    append_entries,
    compute_entry,
    get_ownership,
)
from analogbss.common.progress import defer_cancellation
from analogbss.errors import InputError

PathLike = str | os.PathLike[str]
# A file's text, or a function that writes the file to a given path.
type FileContent = str | Callable[[Path], None]


def read_text(path: Path, max_bytes: int) -> str:
    """Return the text of a UTF-8 file of at most `max_bytes` bytes."""
    try:
        with _guard_read(path, max_bytes):
            return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return the content of a file of at most `max_bytes` bytes."""
    with _guard_read(path, max_bytes):
        return path.read_bytes()


@contextmanager
def _guard_read(path: Path, max_bytes: int) -> Iterator[None]:
    """Check the size of `path`, and convert an `OSError` in the block to an `InputError`."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB")
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def check_replaceable(*paths: Path) -> None:
    """Raise an `InputError` if one of `paths` is unwritable, foreign or modified by the user."""
    for path in paths:
        try:
            directory = next(parent for parent in path.absolute().parents if parent.exists())
            _require_replaceable(path)
        except OSError as error:
            raise InputError(f"cannot write to {path}: {error.strerror}") from None
        if not directory.is_dir():
            raise InputError(f"{directory} is not a directory")
        if not os.access(directory, os.W_OK | os.X_OK):
            raise InputError(f"cannot write to {directory}: it is read-only")


def _require_replaceable(path: Path) -> Ownership:
    causes = {
        Ownership.FOREIGN: "exists and was not written by analogbss",
        Ownership.MODIFIED: "has been changed since analogbss wrote it",
    }
    if (ownership := get_ownership(path)) in causes:
        raise InputError(f"{path} {causes[ownership]}; move it or choose another output")
    return ownership


@contextmanager
def stage_directory(directory: Path) -> Iterator[Path]:
    """Yield a staging directory whose files then move into `directory`, either all or none."""
    with defer_cancellation():
        created_directories: list[Path] = []
        try:
            created_directories = list(
                takewhile(lambda path: not path.exists(), [directory, *directory.parents])
            )
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=directory, prefix=".analogbss-") as temporary:
                staging, backup = Path(temporary, "new"), Path(temporary, "old")
                staging.mkdir()
                backup.mkdir()
                with defer_cancellation(False):
                    yield staging
                _commit_files(staging, backup, directory)
        except OSError as error:
            raise InputError(f"cannot write to {directory}: {error.strerror or error}") from None
        finally:
            # rmdir succeeds only on an empty directory, that is, after a failure.
            with suppress(OSError):
                for created_directory in created_directories:
                    created_directory.rmdir()


def _commit_files(staging: Path, backup: Path, directory: Path) -> None:
    """Move the files in `staging` into `directory`. On failure, roll back from `backup`."""
    names = sorted(path.name for path in staging.iterdir())
    # One rename is atomic. Several need backup copies for the rollback.
    for name in names if len(names) > 1 else ():
        if (directory / name).exists():
            shutil.copy2(directory / name, backup / name)
    moved_names = []
    try:
        for name in names:
            (staging / name).replace(directory / name)
            moved_names.append(name)
    except BaseException:
        for name in moved_names:
            if (backup / name).exists():
                (backup / name).replace(directory / name)
            else:
                (directory / name).unlink()
        raise


# Cancellation must not separate the files from their checksums or from the removal of stale files.
@defer_cancellation()
def write_files(
    directory: Path, contents: Mapping[str, FileContent], stale_names: Iterable[str] = ()
) -> None:
    """Write all of `contents` into `directory`, or none of them.

    Then remove the files in `stale_names`, unless they are foreign or modified.
    """
    with stage_directory(directory) as staging:
        for name, content in contents.items():
            if isinstance(content, str):
                (staging / name).write_text(content, encoding="utf-8")
            else:
                content(staging / name)
        entries = [compute_entry(staging / name) for name in contents]
        # The files may have been edited while the contents were computed.
        ownerships = {name: _require_replaceable(directory / name) for name in contents}
        for name, ownership in ownerships.items():
            if ownership is Ownership.UNVERIFIABLE:
                _back_up_file(directory / name)
            if (directory / name).exists():
                shutil.copymode(directory / name, staging / name)
    append_entries(directory, entries)
    for path in (directory / name for name in stale_names if name not in contents):
        if (ownership := get_ownership(path)) is Ownership.UNVERIFIABLE:
            _back_up_file(path)
        if ownership in (Ownership.REPLACEABLE, Ownership.UNVERIFIABLE):
            path.unlink(missing_ok=True)


def _back_up_file(path: Path) -> None:
    candidates = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    backup = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    shutil.copy2(path, backup)
    message = f"{path} has no recorded checksum and may have been edited, so it is kept as {backup}"
    warnings.warn(message, stacklevel=1)


def format_json(version: int, fields: Mapping[str, Any]) -> str:
    """Return `fields` as a JSON document that starts with its format `version` and signature."""
    document = {"format": version, "about": SIGNATURE, **fields}
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
