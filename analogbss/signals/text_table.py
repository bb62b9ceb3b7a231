"""Signals as text tables: time, then one column for each channel."""

import io
import re
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.signals.column_headers import (
    ColumnHeader,
    ColumnQuantity,
    is_known_unit,
    normalize_unit,
    parse_time_unit,
    parse_voltage_unit,
    sort_by_port,
)
from analogbss.signals.signal import Signal
from analogbss.signals.table_layout import (
    TableLayout,
    is_date_or_clock_time,
    is_number,
    parse_layout,
    parse_number,
)

# The values of each instrument setting, by its lower-case key.
type Settings = dict[str, list[str]]

_START_KEY = re.compile(r"(x ?)?start( time)?|t0")
_INCREMENT_KEY = re.compile(r"(x ?)?increment|[tx]inc|sampl(e|ing) (interval|period)")
_INLINE_SETTING = re.compile(r"(t0|tinc)\s*=\s*(\S+)", re.IGNORECASE)


def parse_table(text: str) -> Signal:
    """Parse the signal in a table from a spreadsheet, an instrument or a simulator."""
    if "\0" in text[:100]:
        raise InputError("the file is not UTF-8 text; save it as UTF-8")
    layout = parse_layout(text)
    header_rows, settings = _extract_settings(layout)
    all_headers = _find_headers(layout, header_rows)
    headers = [all_headers[index] for index in layout.column_indices] if all_headers else []
    _check_text_columns(layout, all_headers)
    _check_unit_settings(settings, headers)
    values, time_index = layout.values, _find_time_column(headers)
    if time_index is None and (time := _build_time_axis(values, headers, settings)) is not None:
        values, time_index = np.column_stack([time, values]), 0
        headers = [ColumnHeader("time"), *headers]
    if time_index is None:
        _check_no_text_time(layout, all_headers)
    # Signal reports a value that overflows.
    with np.errstate(over="ignore"):
        return _select_channels(values, headers, time_index or 0)


def format_table(signal: Signal, names: Sequence[str] | None) -> str:
    """Format `signal` as CSV, with time in seconds and a column of volts for each channel.

    `names` are the headers of the channels. If it is None, there is no header row.
    """
    text = io.StringIO()
    text.write("" if names is None else ",".join(["time", *names]) + "\n")
    row_format = "%r" + ",%.9g" * signal.channels + "\n"
    # One format call for many rows is three times as fast as numpy.savetxt.
    for block in np.array_split(np.column_stack([signal.time, signal.values]), 64):
        text.write(row_format * len(block) % tuple(block.ravel().tolist()))
    return text.getvalue()


def _extract_settings(layout: TableLayout) -> tuple[list[tuple[int, list[str]]], Settings]:
    """Return the rows that may be headers, without their settings cells, and all settings."""
    # Some oscilloscopes start with rows that have a time and no values yet.
    rows = [row for row in layout.preamble if len(row[1]) > 1 or not is_number(row[1][0])]
    pairs = [*layout.side_settings, *(cells for _, cells in rows)]
    header_rows: list[tuple[int, list[str]]] = []
    while rows:
        line_number, cells = rows.pop(0)
        keys = [cell.lower() for cell in cells]
        if "start" in keys and "increment" in keys:
            unit_line_number, units = rows.pop(0) if rows else (0, [])
            for key in ("start", "increment"):
                index = keys.index(key)
                if index >= len(units) or not is_number(units[index]):
                    raise InputError(
                        f"line {line_number} names a Start and an Increment, so the row under it "
                        "must have their values"
                    )
                pairs.append([key, units[index]])
                cells[index] = units[index] = ""
            if keys[0] == "x" or units[0].lower() == "sequence":
                cells[0], units[0] = "index", ""
            header_rows += [(line_number, cells), (unit_line_number, units)]
        elif not _INCREMENT_KEY.fullmatch(cells[0].lower()):
            matches = [_INLINE_SETTING.fullmatch(cell) for cell in cells]
            pairs += [[match[1], match[2]] for match in matches if match]
            names = [cell for cell, match in zip(cells, matches, strict=True) if not match]
            header_rows.append((line_number, names))
    settings: Settings = {}
    for key, *values in pairs:
        settings.setdefault(key.lower().rstrip(":= "), []).extend(filter(None, values))
    return [row for row in header_rows if any(row[1])], settings


def _find_headers(layout: TableLayout, rows: Sequence[tuple[int, list[str]]]) -> list[ColumnHeader]:
    """Return a header for each column of the file, or none if the table has no header row."""
    column_count = layout.column_indices[-1] + 1
    candidates = [(number, [ColumnHeader(cell) for cell in cells]) for number, cells in rows]
    if len(rows) > 1 and _is_unit_row(rows[-1][1], rows[-2][1]):
        pairs = zip_longest(rows[-2][1], rows[-1][1], fillvalue="")
        merged = [ColumnHeader(name, unit.strip("()[]- ")) for name, unit in pairs]
        candidates[-2:] = [(rows[-2][0], merged)]
    for line_number, headers in reversed(candidates):
        # Rows may omit their empty trailing cells, but not those of a channel.
        extra_headers = headers[max(column_count, len(layout.first_row)) :]
        is_optional = (
            not extra_headers
            or not extra_headers[0].name
            or extra_headers[0].name in layout.first_row
        )
        is_optional = is_optional or all(
            header.quantity is ColumnQuantity.ANNOTATION for header in extra_headers
        )
        if len(headers) < column_count or not is_optional:
            continue
        first, *other_headers = (headers[index] for index in layout.column_indices)
        if is_number(first.name) and not first.unit_text:
            raise InputError(f"line {line_number} has a time, but its values are not numbers")
        is_data_row = other_headers and all(is_number(header.name) for header in other_headers)
        if is_data_row and first.quantity is not ColumnQuantity.TIME:
            raise InputError(f"line {line_number}: {first.name[:40]!r} is not a time")
        return headers
    if candidates and len(candidates[-1][1]) > 1:
        raise InputError(
            f"the header has {len(candidates[-1][1])} columns, but line "
            f"{layout.first_line_number} has {column_count}. "
            "If numbers have decimal commas, separate the columns with semicolons"
        )
    return []


def _is_unit_row(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether `cells`, some of which may be blank, are the units of the `names` above."""
    units = [unit for cell in cells if (unit := normalize_unit(cell))]
    if len(cells) > len(names) or not any(map(is_known_unit, units)):
        return False
    if any(ColumnHeader(name).has_time_name for name in names):
        return not any(cell.lower() == "time" for cell in cells)
    known_count = sum(map(is_known_unit, units))
    if known_count == len(units) and len(cells) == len(names):
        return True
    # A row with a number is a setting, and the row under it is a header such as `s,a,b`.
    return known_count > 1 and not any(map(is_number, names))


def _check_text_columns(layout: TableLayout, headers: Sequence[ColumnHeader]) -> None:
    """Reject a column that is declared as a voltage but has text in place of numbers."""
    for index, (header, cell) in enumerate(zip(headers, layout.first_row, strict=False)):
        if (
            cell
            and index not in layout.column_indices
            and header.quantity is ColumnQuantity.VOLTAGE
        ):
            raise InputError(f"line {layout.first_line_number}: {cell[:40]!r} is not a number")


def _check_no_text_time(layout: TableLayout, headers: Sequence[ColumnHeader]) -> None:
    """Reject a time column of text, so that the first channel is not mistaken for the time."""
    for cell in layout.first_row[: layout.column_indices[0]]:
        if is_date_or_clock_time(cell):
            raise InputError(
                f"line {layout.first_line_number}: {cell[:40]!r} is a date or a time of day. "
                "Add a column named time, in seconds"
            )
    for header, cell in zip(headers, layout.first_row, strict=False):
        if header.has_time_name:
            raise InputError(
                f"line {layout.first_line_number}: {cell[:40]!r} is not a time in seconds"
            )


def _check_unit_settings(settings: Settings, headers: Sequence[ColumnHeader]) -> None:
    """Reject an oscilloscope's capture whose settings give units other than s and V."""
    has_units = bool(headers) and all(header.unit for header in headers)
    for key, parse_unit, expected in (
        ("horizontal units", parse_time_unit, "s"),
        ("vertical units", parse_voltage_unit, "V"),
    ):
        for value in settings.get(key, []):
            unit = normalize_unit(value.rpartition(":")[2])
            scale = parse_unit(unit)
            if is_known_unit(unit) and (scale is None or (scale != 1 and not has_units)):
                cause = "the file is a frequency sweep: " if unit.endswith("hz") else ""
                raise InputError(
                    f"{cause}the setting {key.title()!r} is {value!r}, not {expected}. Export "
                    "voltages against time, with any other unit in the column's header"
                )


def _find_time_column(headers: Sequence[ColumnHeader]) -> int | None:
    """Return the index of the column named as the time, or else of one with a unit of time."""
    by_unit = [
        index for index, header in enumerate(headers) if header.quantity is ColumnQuantity.TIME
    ]
    by_name = [index for index, header in enumerate(headers) if header.has_time_name]
    return next(iter([index for index in by_name if index in by_unit] or by_unit or by_name), None)


def _build_time_axis(
    values: Floats, headers: Sequence[ColumnHeader], settings: Settings
) -> Floats | None:
    """Return the times from a start and an increment, if the first column is not the time."""
    start, increment = (
        next((cells[0] for key, cells in settings.items() if cells and pattern.fullmatch(key)), "")
        for pattern in (_START_KEY, _INCREMENT_KEY)
    )
    first_quantity = headers[0].quantity if headers else ColumnQuantity.UNSPECIFIED
    has_index = first_quantity is ColumnQuantity.INDEX
    is_channel = first_quantity is ColumnQuantity.VOLTAGE or "increment" in settings
    if not (headers and increment and (has_index or is_channel)):
        return None
    start_time, period = parse_number(start or "0"), parse_number(increment)
    if start_time is None or period is None or not 0 < period < np.inf:
        raise InputError(
            f"the start {start!r} and the increment {increment!r} must be numbers in seconds, "
            "and the increment must be positive"
        )
    return start_time + period * (values[:, 0] if has_index else np.arange(len(values)))


def _select_channels(values: Floats, headers: Sequence[ColumnHeader], time_index: int) -> Signal:
    """Return the voltage columns in port order, in SI units."""
    column_count = values.shape[1]
    # ngspice's `wrdata` and some instruments repeat the time before each channel.
    is_paired = column_count % 2 == 0 and not time_index
    is_paired = is_paired and bool((values[:, 2::2] == values[:, :1]).all())
    indices = [
        index
        for index in range(column_count)
        if index != time_index and (index % 2 or not is_paired)
    ]
    time_scale, scales = 1.0, [1.0]
    if headers:
        time_scale = headers[time_index].get_time_scale()
        ignored = (ColumnQuantity.INDEX, ColumnQuantity.ANNOTATION)
        indices = [index for index in indices if headers[index].quantity not in ignored]
        for index in indices:
            if headers[index].quantity is ColumnQuantity.TIME:
                raise InputError(
                    f"column {index + 1}, {str(headers[index])!r}, is a second time column; "
                    "all channels must have the same sample times"
                )
        port_order = sort_by_port([headers[index].name for index in indices])
        indices = [indices[position] for position in port_order]
        scales = [headers[index].get_voltage_scale() for index in indices]
    if not indices:
        raise InputError(
            "the table has one column of numbers; expected time and a column for each channel"
        )
    return Signal(values[:, time_index] * time_scale, values[:, indices] * scales)
