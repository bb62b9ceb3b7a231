"""The public function `bundle`."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from analogbss.api.output_files import write_exported_file
from analogbss.circuit.names import check_name
from analogbss.common.atomic_io import PathLike
from analogbss.design.base import Design
from analogbss.design.serialization import read_design
from analogbss.errors import InputError
from analogbss.exporters.spice_bundle import bundle_netlists


def bundle(folders: Iterable[PathLike], output: PathLike | None = None) -> str:
    """Join several designs in one netlist, each as a subcircuit named after its directory.

    Parameters
    ----------
    folders : iterable of str or path
        Design directories. All the designs must have the same supplies and temperature.
    output : str or path, optional
        File to write. By default nothing is written.

    Returns
    -------
    str
        The text of the netlist.
    """
    designs: dict[str, Design] = {}
    for directory in [folders] if isinstance(folders, str | os.PathLike) else folders:
        name = _format_design_name(Path(directory).resolve().name)
        if name in designs:
            raise InputError(f"two directories would both be named {name}; rename one")
        designs[name] = read_design(directory)
    conditions = {
        (design.vdd, design.vref, design.library.temperature) for design in designs.values()
    }
    if len(conditions) != 1:
        raise InputError("give one or more designs, all for the same supplies and temperature")
    _, _, temperature = conditions.pop()
    netlists = {name: (design.netlist, design.circuit.name) for name, design in designs.items()}
    text = bundle_netlists(netlists, temperature)
    if output is not None:
        write_exported_file(Path(output), text)
    return text


def _format_design_name(directory_name: str) -> str:
    """Return a SPICE name. A letter or digit outside ASCII is spelled as its code point."""
    ascii_name = "".join(
        f"u{ord(character):04x}" if character.isalnum() and not character.isascii() else character
        for character in unicodedata.normalize("NFC", directory_name).lower()
    )
    name = re.sub(r"[^a-z0-9]+", "_", ascii_name)
    if not name[:1].isalpha():
        name = f"design_{name}"
    check_name(name)
    return name
