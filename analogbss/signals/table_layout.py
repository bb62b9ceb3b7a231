"""Locate the numeric block of a text table, and the headers and settings around it."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, zip_longest

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.signals.column_headers import ColumnHeader, check_not_sweep

PROBE_ROW_COUNT = 1000  # Non-empty lines from which the layout is determined.
SEPARATORS = ("\t", ";", ",", "|", None)  # In order of precedence. None is any whitespace.
# A spreadsheet's errors, such as #N/A and #DIV/0!, are not comments.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|End of Xyce")
_SUMMARY_ROW = re.compile(r'"?(?:total|sum|mean|average)"?[,;\t]', re.IGNORECASE)
_DATE_OR_CLOCK_TIME = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}(?!\d)|\d+:\d\d")
# A number with a unit or digit grouping, or a spreadsheet's error: a bad value, and not a label.
_MALFORMED_NUMBER = re.compile(r"'?[^\w\s#]?\s?[.,]?\d[\d\s.,'eE+-]*[^\W\d]{0,3}$|#[A-Z]")


@dataclass(frozen=True)
class TableLayout:
    """The parts of a text table.

    Attributes
    ----------
    values : Floats
        The numeric columns, [row, column].
    column_indices : list[int]
        The index in the file of each column of `values`.
    first_row : list[str]
        All cells of the first data row, including those that are not numeric.
    first_line_number : int
        The line number of that row, from 1.
    preamble : list[tuple[int, list[str]]]
        The line number and cells of each row above the data.
    side_settings : list[list[str]]
        The [key, value] rows in columns beside the data.
    """

    values: Floats
    column_indices: list[int]
    first_row: list[str]
    first_line_number: int
    preamble: list[tuple[int, list[str]]]
    side_settings: list[list[str]]


def parse_layout(text: str) -> TableLayout:
    """Split `text` into numeric columns and other rows. A bad data cell raises `InputError`."""
    lines = text.replace("\N{MINUS SIGN}", "-").splitlines()
    probe = list(islice(_enumerate_nonempty(lines, 1), PROBE_ROW_COUNT))
    start, separator = _find_first_data_row([line for _, line in probe])
    first_line_number = probe[start][0]
    titles = {line for _, line in probe[:start]}
    rows = [cells for _, cells in _split_data_rows(probe[start:], separator, titles)]
    column_indices, side_settings = _classify_columns(rows)
    data_lines = lines[first_line_number - 1 :]
    values = _load_regular_rows(data_lines, separator, column_indices)
    if values is None:
        numbered_lines = _enumerate_nonempty(data_lines, first_line_number)
        numbered_rows = _split_data_rows(numbered_lines, separator, titles)
        values = _load_irregular_rows(numbered_rows, column_indices, rows)
    preamble = [
        (line_number, cells)
        for line_number, line in probe[:start]
        if (cells := _split_header(line, separator, len(rows[0])))
    ]
    return TableLayout(values, column_indices, rows[0], first_line_number, preamble, side_settings)


def parse_number(cell: str) -> float | None:
    """Return the value of a cell with a decimal point or comma, or None if it is not a number."""
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return parse_number(cell) is not None


def is_date_or_clock_time(cell: str) -> bool:
    return bool(_DATE_OR_CLOCK_TIME.match(cell))


def _enumerate_nonempty(lines: Iterable[str], first_number: int) -> Iterator[tuple[int, str]]:
    for line_number, line in enumerate(lines, first_number):
        if line.strip('",; \t-') and not line.startswith("sep="):
            yield line_number, line


def _split_cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        # A unit in brackets belongs to the name before it.
        return re.split(r"\s+(?![\s(\[])", line[:10_000].rstrip(",; \t").strip())
    return [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=separator), [])]


def _strip_trailing_blanks(cells: list[str]) -> None:
    while cells and not cells[-1]:
        cells.pop()


def _split_header(line: str, separator: str | None, column_count: int) -> list[str]:
    """Split a row above the data into cells.

    It falls back to whitespace, because ngspice's `print` has spaces in its header and tabs between
    its numbers.
    """
    line = unicodedata.normalize("NFKC", line).lstrip("#")
    cells, words = _split_cells(line, separator), _split_cells(line, None)
    _strip_trailing_blanks(cells)
    has_time = any(ColumnHeader(word).has_time_name for word in words[:2])
    is_header = len(cells) == 1 and has_time and len(words) in (column_count - 1, column_count)
    return words if is_header else cells


def _split_data_rows(
    lines: Iterable[tuple[int, str]], separator: str | None, titles: set[str]
) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in lines:
        if line.startswith("Step Information:"):
            raise InputError(f"line {line_number} starts another step; export one step alone")
        if _SUMMARY_ROW.match(line):
            raise InputError(f"line {line_number} is a summary and not a sample; remove it")
        # A listing repeats its header on each page.
        if not _COMMENT.match(line) and line not in titles:
            yield line_number, _split_cells(line, separator)


def _detect_row_format(line: str) -> tuple[str | None, tuple[int, ...]] | None:
    """Return the separator and the indices of the numbers in a line, if it could be data."""
    partial_match = None
    for separator in SEPARATORS:
        if separator and separator not in line:
            continue
        cells = _split_cells(line, separator)
        indices = tuple(index for index, cell in enumerate(cells) if is_number(cell))
        if indices and len(indices) == sum(map(bool, cells)):
            return separator, indices
        if len(indices) > 1 or (indices and any(map(is_date_or_clock_time, cells))):
            partial_match = partial_match or (separator, indices)
    return partial_match


def _find_first_data_row(lines: Sequence[str]) -> tuple[int, str | None]:
    """Return the index of the first data row, and the separator of the most common row format."""
    candidates = (line for line in reversed(lines) if not _COMMENT.match(line))
    formats = Counter(islice(filter(None, map(_detect_row_format, candidates)), 100))
    if not formats:
        for line in lines[:20]:
            check_not_sweep(re.split(r"[\s,;]", line.strip('" '))[0])
        raise InputError(
            "the table has no rows of numbers; expected time and then a column for each channel"
        )
    separator, (first_index, *other_indices) = formats.most_common(1)[0][0]
    if separator is None and not other_indices:
        # A single column has no separator, so the header determines it.
        separator = next((item for item in SEPARATORS[:-1] if item and item in lines[0]), None)

    def is_data_row(line: str) -> bool:
        cells = _split_cells(line, separator)
        numeric_indices = {index for index, cell in enumerate(cells) if is_number(cell)}
        if _COMMENT.match(line) or first_index not in numeric_indices:
            return False
        if not other_indices:
            return first_index == 0 or any(map(is_date_or_clock_time, cells))
        # One further number suffices, so that a bad first row is not mistaken for a title.
        return not numeric_indices.isdisjoint(other_indices)

    return next((index for index, line in enumerate(lines) if is_data_row(line)), 0), separator


def _is_value(cell: str) -> bool:
    """Return whether `cell` is a number, or a malformed one that must be reported."""
    is_malformed = bool(_MALFORMED_NUMBER.match(cell)) and not is_date_or_clock_time(cell)
    return is_malformed or is_number(cell)


def _classify_columns(rows: Sequence[Sequence[str]]) -> tuple[list[int], list[list[str]]]:
    """Return the indices of the data columns, and the settings in key and value columns."""
    columns = list(zip_longest(*rows, fillvalue=""))
    data_indices: list[int] = []
    settings: list[list[str]] = []
    for index, cells in enumerate(columns):
        if index and index - 1 not in data_indices and _is_settings_pair(*columns[index - 1 :][:3]):
            settings += [[key, value] for key, value in zip(columns[index - 1], cells, strict=True)]
        # A column of comments may have a few that look like numbers.
        elif 2 * sum(map(_is_value, cells)) >= max(1, sum(map(bool, cells))):
            data_indices.append(index)
    if not data_indices:
        raise InputError("the table has no column of numbers")
    return data_indices, [setting for setting in settings if setting[0]]


def _is_settings_pair(
    keys: Sequence[str], values: Sequence[str], next_column: Sequence[str] = ("?",)
) -> bool:
    """Return whether two columns are the keys and the values of instrument settings.

    Settings have distinct keys. They leave rows empty, or a blank column follows them.
    """
    names = [key for key in keys if key]
    if not names or len(set(names)) < len(names) or any(map(is_date_or_clock_time, names)):
        return False
    if any(value and not key for key, value in zip(keys, values, strict=True)):
        return False
    is_delimited = not any(next_column) and bool(re.search(r"[a-z] [A-Za-z]", names[0]))
    return len(names) < len(keys) or is_delimited


def _load_regular_rows(
    lines: Sequence[str], separator: str | None, column_indices: Sequence[int]
) -> Floats | None:
    """Parse rows that hold only numbers, at NumPy's speed. Return None for any other rows."""
    if separator and lines[0].rstrip(" ").endswith(separator):
        lines = [line.rstrip(separator + " ") for line in lines]
    if separator != ",":
        lines = [line.replace(",", ".") for line in lines]
    with suppress(ValueError):
        values = np.loadtxt(lines, delimiter=separator, quotechar='"', comments=None, ndmin=2)
        return values if values.shape[1] == len(column_indices) else None
    return None


def _load_irregular_rows(
    rows: Iterable[tuple[int, list[str]]],
    column_indices: Sequence[int],
    probed_rows: Sequence[Sequence[str]],
) -> Floats:
    """Parse the `column_indices` of each row, and report a bad cell by its line number."""
    text_indices = {index for cells in probed_rows for index, cell in enumerate(cells) if cell}
    values: list[list[float | None]] = []
    column_count = column_indices[-1] + 1
    for line_number, cells in rows:
        _strip_trailing_blanks(cells)
        # Below the probed rows, a number in any other column is a channel that started late.
        if len(cells) > len(column_indices) and len(values) >= len(probed_rows):
            for index in set(range(len(cells))).difference(column_indices, text_indices):
                if is_number(cells[index]):
                    raise InputError(
                        f"line {line_number} has a number in column {index + 1}, "
                        "which is empty above it"
                    )
        row = [parse_number(cells[index]) for index in column_indices if index < len(cells)]
        if None in row:
            bad_cell = cells[column_indices[row.index(None)]]
            raise InputError(f"line {line_number}: {bad_cell[:40]!r} is not a number")
        if len(cells) < column_count:
            raise InputError(f"line {line_number} has {len(cells)} columns, not {column_count}")
        values.append(row)
    return np.array(values, float)
