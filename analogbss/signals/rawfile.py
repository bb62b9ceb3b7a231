"""Parse the raw file format of ngspice and Xyce, binary or ASCII."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.errors import InputError


@dataclass(frozen=True)
class RawPlot:
    """The vectors of one analysis. The first is its scale: time, frequency or the swept value.

    `vector_types` has each vector's declared type in lower case, such as "voltage" or "current".
    """

    name: str
    vectors: dict[str, NDArray[Any]]
    vector_types: dict[str, str] = field(default_factory=dict)

    @property
    def scale(self) -> NDArray[np.float64]:
        return np.asarray(next(iter(self.vectors.values())).real)


def read_raw(data: bytes) -> dict[str, RawPlot]:
    """Return the plots of a raw file by lower-case name, since they are not in deck order."""
    return {plot.name: plot for plot in parse_raw_plots(data)}


def parse_raw_plots(data: bytes) -> list[RawPlot]:
    """Return the plots of a raw file in file order. Raise `InputError` if it is malformed."""
    plots, offset = [], 0
    try:
        while offset < len(data):
            plot, offset = _parse_plot(data, offset)
            plots.append(plot)
    except InputError:
        raise
    except ValueError, KeyError, IndexError, OverflowError:
        raise InputError("the file is truncated or corrupt") from None
    return plots


def _parse_plot(data: bytes, offset: int) -> tuple[RawPlot, int]:
    """Return the plot that starts at `offset`, and the offset of its end."""
    header_end = data.index(b"\nVariables:", offset)
    lines = data[offset:header_end].decode(errors="replace").splitlines()
    header = dict(line.split(":", 1) for line in lines if ":" in line)
    variable_count, point_count = int(header["No. Variables"]), int(header["No. Points"])
    if point_count <= 0 or variable_count <= 0:
        raise InputError("the file has an analysis with no data")
    # There is a row for each variable, and then one that names the encoding of the values.
    offset, rows = data.index(b"\n", header_end + 1) + 1, []
    for _ in range(variable_count + 1):
        row_end = data.index(b"\n", offset) + 1
        rows.append(data[offset:row_end])
        offset = row_end
    variables = [_parse_variable(row) for row in rows[:-1]]
    parsers = {b"Binary:": _parse_binary_values, b"Values:": _parse_ascii_values}
    shape, is_complex = (point_count, variable_count), "complex" in header["Flags"]
    values, offset = parsers[rows[-1].strip()](data, offset, shape, is_complex)
    vectors = dict(zip((name for name, _ in variables), values.T, strict=True))
    return RawPlot(header["Plotname"].strip().lower(), vectors, dict(variables)), offset


def _parse_variable(row: bytes) -> tuple[str, str]:
    """Return the name and the type in a row of the variable list, which starts with an index."""
    text = row.decode(errors="replace").strip().lower()
    # Tabs take precedence, because the name of an expression may contain spaces.
    fields = text.split("\t") if text.count("\t") > 1 else text.split()
    return fields[1].strip(), "".join(fields[2:3]).partition(" ")[0]


def _parse_binary_values(
    data: bytes, offset: int, shape: tuple[int, int], is_complex: bool
) -> tuple[NDArray[Any], int]:
    """Return the binary values [point, variable] at `offset`, and the offset of their end."""
    dtype = np.complex128 if is_complex else np.float64
    values = np.frombuffer(data, dtype, shape[0] * shape[1], offset)
    return values.reshape(shape), offset + values.nbytes


def _parse_ascii_values(
    data: bytes, offset: int, shape: tuple[int, int], is_complex: bool
) -> tuple[NDArray[Any], int]:
    """Return the ASCII values [point, variable] at `offset`, and the offset of their end."""
    next_title = data.find(b"Title:", offset)
    end = next_title if next_title >= 0 else len(data)
    if data[end - 1 : end] != b"\n":
        raise ValueError("the last line has no terminator")
    tokens = data[offset:end].replace(b",", b" ").split()
    # Each point starts with its index.
    values = np.array(tokens, float).reshape(shape[0], 1 + shape[1] * (1 + is_complex))[:, 1:]
    return (values[:, ::2] + 1j * values[:, 1::2] if is_complex else values), end
