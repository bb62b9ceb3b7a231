"""The names of the output files, and the checks that writing them loses no user's work."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from analogbss.common.atomic_io import PathLike, check_replaceable, write_files
from analogbss.common.ownership import Ownership, get_ownership
from analogbss.design.base import CIRCUIT_FILE, DESIGN_FILE, Design
from analogbss.errors import InputError
lazy from analogbss.api.summaries import format_comparison_json, render_comparison_page
lazy from analogbss.design.comparison import DesignComparison
lazy from analogbss.design.serialization import read_design

REPORT_FILE = "report.html"
NETWORK_FILE = "network.toml"
COMPARE_FILE, COMPARE_PAGE = "compare.json", "compare.html"
VERIFY_FILE, SAMPLES_FILE, CORNERS_FILE = "verify.json", "chips.csv", "corners.csv"
TRIM_FILE, UNTRIMMED_FILE = "trim.json", "untrimmed.cir"
DESIGN_FILES = (CIRCUIT_FILE, DESIGN_FILE, REPORT_FILE)
# These describe a design, and are stale once it is replaced.
RESULT_FILES = (
    COMPARE_FILE,
    COMPARE_PAGE,
    VERIFY_FILE,
    SAMPLES_FILE,
    CORNERS_FILE,
    TRIM_FILE,
    UNTRIMMED_FILE,
)


def get_comparison_page_name(directory: PathLike) -> str:
    """Return compare.html if `verify` has made report.html a datasheet, and else report.html."""
    return COMPARE_PAGE if Path(directory, VERIFY_FILE).exists() else REPORT_FILE


def check_output_directory(directory: PathLike | None, file_names: Sequence[str]) -> None:
    """Raise `InputError` if a file could not be replaced. Call this before any long work."""
    if directory is not None:
        check_replaceable(*(Path(directory, name) for name in file_names))


def check_design_output(directory: PathLike | None, file_names: Sequence[str]) -> None:
    """As `check_output_directory`, for a command that replaces any design in `directory`."""
    if directory is None:
        return
    check_output_directory(directory, file_names)
    # A circuit.cir with no recorded checksum may still differ from its design.json.
    circuit_path = Path(directory, CIRCUIT_FILE)
    if get_ownership(circuit_path) is Ownership.UNVERIFIABLE:
        edits = []
        with suppress(InputError):
            edits = read_design(directory).edits
        if edits:
            raise InputError(
                f"{circuit_path} has been edited ({edits[0]}); move it or choose another output"
            )


def check_no_design(directory: PathLike, allowed: Design | str | None = None) -> None:
    """Raise `InputError` if `directory` holds a design other than `allowed`."""
    if Path(directory, DESIGN_FILE).exists() and read_design(directory) != allowed:
        raise InputError(f"{directory} holds a design, whose report would be lost; choose another")


def check_not_input(output: Path, input_files: Iterable[Path]) -> None:
    if output.exists() and any(file.exists() and output.samefile(file) for file in input_files):
        raise InputError(f"{output} is the input; choose another output")


def write_design(directory: PathLike, comparison: DesignComparison[Any]) -> None:
    """Write the design of `comparison` with its report, and remove the results of an older one."""
    files = comparison.design.serialize_files()
    # An existing compare.json is updated, unless the user has changed it.
    comparison_path = Path(directory, COMPARE_FILE)
    if comparison_path.exists() and get_ownership(comparison_path) is Ownership.REPLACEABLE:
        files[COMPARE_FILE] = format_comparison_json(comparison)
    files[REPORT_FILE] = render_comparison_page(comparison)
    write_files(Path(directory), files, RESULT_FILES)


def write_exported_file(output: Path, text: str) -> None:
    """Write a deck or a netlist, unless `output` is one of a design's own files."""
    if output.name in DESIGN_FILES and output.with_name(DESIGN_FILE).exists():
        raise InputError(f"{output} is part of a design; choose another output")
    write_files(output.parent, {output.name: text})
