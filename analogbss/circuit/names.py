"""Validation of names that are written into SPICE decks."""

import re

from analogbss.errors import InputError

# ngspice is case-insensitive and executes some lines as commands, so names are restricted to this.
_NAME_PATTERN = re.compile(r"[a-z][a-z0-9_]*")
_MAX_NAME_LENGTH = 64
_RESERVED_NAMES = {"gnd", "time", "temper", "hertz", "frequency"}


def check_name(name: str, pattern: re.Pattern[str] = _NAME_PATTERN) -> None:
    """Raise an `InputError` unless `name` matches `pattern` and is not reserved by ngspice."""
    if not pattern.fullmatch(name) or name in _RESERVED_NAMES:
        raise InputError(
            f"{name!r} cannot be a name in a circuit: use lower-case letters, digits and _, "
            f"start with a letter, and avoid {', '.join(sorted(_RESERVED_NAMES))}"
        )


def parse_name(name: object, default: str) -> str:
    """Return a user's design `name` in lower case, or `default` if it is None."""
    if name is None:
        return default
    if not isinstance(name, str) or len(name) > _MAX_NAME_LENGTH:
        raise InputError(f"name must be text of at most {_MAX_NAME_LENGTH} characters")
    check_name(name := name.strip().lower())
    return name
