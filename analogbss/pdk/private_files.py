"""Links and copies in the per-user data directory, for model files that ngspice cannot open."""

import tempfile
from pathlib import Path

import platformdirs

from analogbss.errors import InputError
from analogbss.pdk.conventions import compute_checksum


def get_private_directory() -> Path:
    """Return the directory of the links and copies."""
    return platformdirs.user_data_path("analogbss").absolute() / "models"


def get_link_path(directory: Path) -> Path:
    """Return the path of the symbolic link that `create_link` makes to `directory`."""
    return get_private_directory() / compute_checksum(str(directory))[:16]


def create_link(directory: Path) -> None:
    """Create a symbolic link to `directory`, unless it exists."""
    link = get_link_path(directory)
    try:
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        link.symlink_to(directory, target_is_directory=True)
    except OSError as error:
        if link.resolve() != directory.resolve():
            raise _create_write_error(link, error) from None


def write_private_copy(text: str) -> Path:
    """Write `text` to a file with mode 0600 that is named after its content. Return its path."""
    path = get_private_directory() / f"{compute_checksum(text)[:16]}.lib"
    try:
        if path.is_file() and path.read_bytes() == text.encode():
            return path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            temporary_file = Path(temporary_directory, path.name)
            temporary_file.touch(mode=0o600)
            temporary_file.write_bytes(text.encode())
            temporary_file.replace(path)
    except OSError as error:
        raise _create_write_error(path, error) from None
    return path


def _create_write_error(path: Path, error: OSError) -> InputError:
    return InputError(
        f"ngspice cannot read the model files as they are, and {path} cannot be written: "
        f"{error.strerror}. Set XDG_DATA_HOME to a writable directory"
    )
