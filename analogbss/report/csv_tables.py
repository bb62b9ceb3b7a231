"""A verification's samples and corners as CSV, in SI units. A failed simulation has empty cells."""

import csv
import io
from collections.abc import Iterable, Sequence
from math import isnan

from analogbss.verification.result import STAGE_KEYS, VerificationResult


def format_samples_csv(result: VerificationResult) -> str:
    """Return the text of chips.csv. A sample simulated at both levels has a row for each."""
    rows: list[Sequence[object]] = []
    for stage_key, stage in zip(STAGE_KEYS, result.stages, strict=False):
        if result.is_behavioural:
            columns = (values.tolist() for values in stage.samples.values.values())
            for index, values in enumerate(zip(*columns, strict=True)):
                rows.append((index, stage_key, "behavioural", *values))
        spice_columns = stage.spice_samples.values.values()
        for index, *spice_values in zip(result.spice_sample_indices, *spice_columns, strict=True):
            rows.append((index, stage_key, "transistor", *spice_values))
    return _format_csv(["chip", "stage", "level", *result.stages[0].samples.values], rows)


def format_corners_csv(result: VerificationResult) -> str:
    """Return the text of corners.csv, with a row for each trim stage and corner."""
    rows = []
    for stage_key, stage in zip(STAGE_KEYS, result.stages, strict=False):
        for corner, *values in zip(result.corners, *stage.corners.values.values(), strict=True):
            conditions = corner.process, corner.supply, corner.temperature, corner.capacitance_scale
            rows.append((*conditions, stage_key, *values))
    header = ["corner", "supply", "temperature", "capacitors", "stage"]
    return _format_csv([*header, *result.stages[0].corners.values], rows)


def _format_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(_format_cell, row) for row in rows)
    return buffer.getvalue()


def _format_cell(value: object) -> object:
    if not isinstance(value, float):
        return value
    return "" if isnan(value) else f"{value:.7g}"
