"""Inheritance of numpydoc parameter descriptions between dataclasses."""

import re
from dataclasses import fields
from typing import Any

_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n((?:.+\n?)*)", re.MULTILINE)
_PARAMETER_ENTRY = re.compile(r"^(\w+) : .*(?:\n +.+)*", re.MULTILINE)


def inherit_parameter_docs[Dataclass: type[Any]](cls: Dataclass) -> Dataclass:
    """Complete the Parameters section of `cls` with the entries of its base classes.

    The section becomes the last one, and lists each field that `__init__` takes. An entry in `cls`
    overrides an inherited one. Entries must not contain blank lines.
    """
    entries: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        if section := _PARAMETERS_SECTION.search(base.__doc__ or ""):
            entries |= {match[1]: match[0] for match in _PARAMETER_ENTRY.finditer(section[1])}
    names = [field.name for field in fields(cls) if field.init and field.name in entries]
    description = _PARAMETERS_SECTION.sub("", cls.__doc__ or "").rstrip()
    parameters = "".join(f"{entries[name]}\n" for name in names)
    cls.__doc__ = f"{description}\n\nParameters\n----------\n{parameters}"
    return cls
