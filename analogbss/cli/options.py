"""Arguments and options that several commands share, and the parser of NAME=VALUE options."""

from pathlib import Path
from typing import Annotated, Any
lazy import tomllib

from typer import Argument, Option

from analogbss.errors import InputError

PROCESS_HELP = "Process: gharbi1996, gf180mcu, sky130, or the path of a process description."


def create_option(metavar: str, help_text: str, *flags: str, panel: str | None = None) -> Any:
    """Return a Typer option that `--help` lists in `panel`.

    Without `flags`, the flag is derived from the parameter's name. The default is not shown, so
    `help_text` should state it.
    """
    return Option(
        *flags, metavar=metavar, help=help_text, rich_help_panel=panel, show_default=False
    )


# Typer does not resolve `type` aliases, so these are assignments.
DesignArgument = Annotated[
    Path, Argument(metavar="DIR", help="Design directory, as written by size, map or demo.")
]
DesignOrCellArgument = Annotated[
    str, Argument(metavar="DIR|CELL", help="Design directory, or the name of a cell.")
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON instead of tables.")]
ProcessOption = Annotated[str, Option(help=PROCESS_HELP)]
OutputDirectoryOption = Annotated[
    Path, Option("--output", "-o", help="Directory to write the results to.")
]
InputFileOption = Annotated[
    Path, Option("--input", "-i", help="Input signals: a text table, audio or a SPICE raw file.")
]
InterpolationOption = Annotated[
    str | None,
    create_option(
        "RULE",
        "Interpolation between input samples: band-limited (the default for audio) or linear "
        "(the default for tables and raw files).",
    ),
]
LevelOption = Annotated[
    str | None,
    create_option("NAME", "Simulation level: behavioural (the default), macromodel or transistor."),
]
TransistorsOption = Annotated[
    list[str] | None,
    create_option(
        "NAMES",
        "Instances or instance groups, such as filters, to simulate at transistor level while "
        "the others are macromodels.",
    ),
]
SettingsOption = Annotated[
    list[str] | None,
    create_option(
        "NAME=VALUE",
        "Setting of the learning method, such as rate=50. Repeat the option for more settings.",
        "--set",
    ),
]
LimitsOption = Annotated[
    list[str] | None,
    create_option(
        "NAME=VALUE",
        "Limit on a metric, such as offset=10mV or cutoff=5%. Repeat the option for more limits.",
        "--limit",
    ),
]
NoiseBandOption = Annotated[
    tuple[str, str] | None,
    create_option(
        "LOW HIGH",
        "Frequency band over which noise is integrated, in Hz. By default it follows from the "
        "design's band.",
    ),
]
SupplyOption = Annotated[
    str | None,
    create_option(
        "V", "Supply voltage, at most the process's, which is the default. Sizing picks vref."
    ),
]
NameOption = Annotated[
    str | None,
    create_option(
        "NAME", "Name of the top-level subcircuit; by default filter or separator.", "--name"
    ),
]
TrimBitsOption = Annotated[
    str | None,
    create_option(
        "BITS",
        "Resolution of the trim DACs, from 2 to 16 bits; 0 disables trimming. Monte Carlo samples "
        "are checked against the limits after trimming.",
        "--trim",
    ),
]
SizingYieldOption = Annotated[
    str | None,
    create_option(
        "FRACTION",
        "Target yield, such as 95%. Transistors are enlarged until this fraction of Monte Carlo "
        "samples meets the limits.",
        "--yield",
    ),
]


def parse_limits(assignments: list[str] | None) -> dict[str, Any] | None:
    """Return the values of `--limit` by metric name, or None if there are no `assignments`."""
    if not assignments:
        return None
    return dict(_parse_assignment(assignment, "--limit") for assignment in assignments)


def parse_settings(assignments: list[str] | None, reserved_names: set[str]) -> dict[str, Any]:
    """Return the values of `--set` by name. Raises `InputError` for any of `reserved_names`."""
    settings = dict(_parse_assignment(assignment, "--set") for assignment in assignments or ())
    if conflicts := settings.keys() & reserved_names:
        raise InputError(f"--set: {conflicts.pop()} is not a setting of a method")
    return settings


def _parse_assignment(assignment: str, flag: str) -> tuple[str, Any]:
    """Split the NAME=VALUE `assignment` of the option `flag`.

    Lists and booleans are parsed as TOML. Numbers stay strings, since they may have units.
    """
    name, separator, value = (part.strip() for part in assignment.partition("="))
    if not separator:
        raise InputError(f"{flag} takes NAME=VALUE, not {assignment!r}")
    name = name.lower().replace("-", "_")
    if not (value.startswith("[") or value.lower() in ("true", "false")):
        return name, value
    try:
        return name, tomllib.loads(f"value = {value.lower()}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        raise InputError(f"{flag}: {name} is not a list such as [[1, 0.5], [0.5, 1]]") from None
