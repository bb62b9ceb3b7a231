"""The keys that make a filter specification a bank, and the target of each band."""

import math
from typing import Annotated, Any

import numpy as np

from analogbss.common.toml_reader import ONE_OR_MANY, parse_with
from analogbss.common.units import parse_count
from analogbss.errors import InputError
from analogbss.filters.loader import SpecificationTable
from analogbss.filters.specification.target import FilterTarget
from analogbss.filters.specification.target_parser import (
    TARGET_FORMS,
    get_target_options,
    parse_filter_type,
    parse_target,
)
from analogbss.filters.specification.target_table import TargetTable

MAX_BAND_COUNT = 128
# The top-level keys that describe a shape and no frequency. They apply to each band.
_SHAPE_KEYS = ("type", "q", "order", "family", "ripple", "stop")


def _parse_band_count(value: Any, name: str) -> int:
    return parse_count(value, name, 2, MAX_BAND_COUNT)


class BankTable(SpecificationTable):
    """All keys of `size`: those of a filter, and the two that docs/banks.md defines."""

    bands: Annotated[int, parse_with(_parse_band_count)] | None = None
    band: Annotated[list[TargetTable], ONE_OR_MANY] | None = None

    @property
    def is_bank(self) -> bool:
        return self.bands is not None or self.band is not None


def parse_band_targets(table: BankTable) -> list[FilterTarget]:
    """Return the target of each band, in the order of the outputs."""
    options = get_target_options(table)
    if table.band is None:
        assert table.bands
        band_tables = _build_spaced_bands(table.bands, options)
    elif table.bands is None:
        band_tables = _inherit_shape_keys(table.band, options)
    else:
        raise InputError("give either bands, which is a count, or [[band]] tables, but not both")
    targets = []
    for number, band_table in enumerate(band_tables, 1):
        try:
            targets.append(parse_target(band_table))
        except InputError as error:
            raise InputError(f"band {number}: {error}") from None
    return targets


def _build_spaced_bands(band_count: int, options: dict[str, Any]) -> list[TargetTable]:
    """Return band-pass filters of equal Q, with logarithmically spaced centres."""
    for key in sorted(options.keys() - {"freq", *_SHAPE_KEYS}):
        raise InputError(f"{key} has no meaning with bands; give the centres with freq")
    centre_range = options.pop("freq", [])
    if not len(set(centre_range)) == len(centre_range) == 2:
        raise InputError(
            "bands needs two different values of freq: the centres of the first and the last band"
        )
    if (filter_type := parse_filter_type(options, "bandpass")) != "bandpass":
        raise InputError(
            f"bands needs type=bandpass, not type={filter_type}; other types need [[band]] tables"
        )
    centres = np.geomspace(centre_range[0], centre_range[1], band_count).tolist()
    # The edges of adjacent bands coincide at the geometric mean of their centres.
    edge_ratio = math.sqrt(centres[1] / centres[0])
    q = options.pop("q", 1 / (edge_ratio - 1 / edge_ratio))
    options["type"] = "bandpass"
    if options.keys() == {"type"}:
        return [TargetTable.model_construct(f0=centre, q=q, **options) for centre in centres]
    edge_ratio = math.hypot(1, 0.5 / q) + 0.5 / q
    return [
        TargetTable.model_construct(freq=[centre / edge_ratio, centre * edge_ratio], **options)
        for centre in centres
    ]


def _inherit_shape_keys(tables: list[TargetTable], options: dict[str, Any]) -> list[TargetTable]:
    """Complete each of `tables` with the top-level `options` that its form of target takes."""
    if not 1 <= len(tables) <= MAX_BAND_COUNT:
        raise InputError(f"give 1 to {MAX_BAND_COUNT} [[band]] tables, not {len(tables)}")
    for key in sorted(options.keys() - {*_SHAPE_KEYS}):
        raise InputError(
            f"{key} belongs in a [[band]] table; the bands inherit only {', '.join(_SHAPE_KEYS)}"
        )
    completed_tables, unused_keys = [], set(options)
    for table in tables:
        band_options = get_target_options(table)
        accepted_keys = {
            key
            for form in TARGET_FORMS
            if band_options.keys() & form.required_keys
            for key in (*form.required_keys, *form.optional_keys)
        }
        # A table with no form at all is reported when it is parsed.
        unused_keys -= accepted_keys or unused_keys
        defaults = {key: value for key, value in options.items() if key in accepted_keys}
        completed_tables.append(table.model_copy(update=defaults | band_options))
    if unused_keys:
        raise InputError(f"{min(unused_keys)} has no meaning for any [[band]] table; remove it")
    return completed_tables
