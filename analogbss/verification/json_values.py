"""Converts results to values that JSON can represent."""

from collections.abc import Mapping
from math import isfinite
from typing import Any


def replace_nonfinite(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return a deep copy of `document` with None for NaN and infinity, and lists for tuples."""
    return {key: _convert_value(value) for key, value in document.items()}


def _convert_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return replace_nonfinite(value)
    if isinstance(value, list | tuple):
        return [_convert_value(element) for element in value]
    return None if isinstance(value, float) and not isfinite(value) else value
