"""Read and write network.toml, which users may also write by hand."""

from typing import Annotated, Any

from analogbss.common.atomic_io import PathLike
from analogbss.common.ownership import SIGNATURE
from analogbss.common.toml_reader import (
    Integer,
    Number,
    TomlTable,
    parse_number,
    parse_with,
    read_toml,
    validate_table,
)
from analogbss.errors import InputError
from analogbss.network.network import Network, Path

FORMAT_VERSION = 1


def _parse_coefficients(value: Any, name: str) -> tuple[float, ...]:
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list such as [42.0, 13.0], not {value!r}")
    return tuple(parse_number(item, f"each value of {name}") for item in value)


def _check_table_array(value: Any, name: str) -> Any:
    if not (isinstance(value, list) and all(isinstance(table, dict) for table in value)):
        raise InputError(f"start each {name} with [[{name}]], in double brackets")
    return value


class NetworkPathTable(TomlTable):
    """One [[path]] table."""

    to: Integer
    from_: Integer
    d: Number
    a: Annotated[tuple[float, ...], parse_with(_parse_coefficients)] = ()
    c: Annotated[tuple[float, ...], parse_with(_parse_coefficients)] = ()


class NetworkFileTable(TomlTable):
    """The top level of network.toml, without `format`."""

    channels: Integer
    path: Annotated[list[NetworkPathTable], parse_with(_check_table_array)]


def read_network(file: PathLike) -> Network:
    """Read a network.toml file.

    Parameters
    ----------
    file : str or path-like
        The path of the file.

    Returns
    -------
    Network
        The network that the file describes. Its stability is not checked.

    Raises
    ------
    InputError
        If the file cannot be read, or if a key or a value is invalid.
    """
    return read_toml(file, FORMAT_VERSION, _parse_network)


def format_network(network: Network) -> str:
    """Return the text of a network.toml from which `read_network` restores `network` exactly."""
    lines = [
        f"# {SIGNATURE}. y_i = e_i - sum over j of H_ij(s) y_j, with s in rad/s and",
        "# H(s) = d + (c[0] + c[1] s + ...) / (a[0] + a[1] s + ... + s^p).",
        f"format = {FORMAT_VERSION}",
        f"channels = {network.channels}",
    ]
    for path in network.paths:
        lines += ["", "[[path]]", f"to = {path.to}", f"from = {path.source}"]
        lines += [f"a = {list(path.a)}", f"c = {list(path.c)}", f"d = {path.d}"]
    return "\n".join(lines) + "\n"


def _parse_network(document: dict[str, Any]) -> Network:
    table = validate_table(NetworkFileTable, document)
    paths = (Path(path.to, path.from_, path.a, path.c, path.d) for path in table.path)
    return Network(table.channels, tuple(paths))
