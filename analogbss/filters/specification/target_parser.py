"""Construction of a target from each of the forms in which it can be specified."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analogbss.common.units import format_quantity, parse_choice
from analogbss.errors import InputError
from analogbss.filters.specification.families import FAMILIES, design_by_edges, design_by_order
from analogbss.filters.specification.target import MAX_POLES, FilterTarget
from analogbss.filters.specification.target_table import StageTable, TargetTable

_DEFAULT_FAMILY = "butterworth"
# The filter type for each sequence of pass (p) and stop (s) edges, in ascending frequency.
_TYPES_BY_EDGE_PATTERN = {"ps": "lowpass", "sp": "highpass", "spps": "bandpass", "pssp": "bandstop"}
_FILTER_TYPES = tuple(_TYPES_BY_EDGE_PATTERN.values())

# The validated values of the keys that a `StageTable` or `TargetTable` gives.
type TargetOptions = Mapping[str, Any]


@dataclass(frozen=True)
class TargetForm:
    """One form of a target. Any of its `required_keys` selects it."""

    build_target: Callable[[TargetOptions], FilterTarget]
    required_keys: tuple[str, ...]
    optional_keys: tuple[str, ...] = ()


def get_target_options(table: StageTable) -> dict[str, Any]:
    """Return the keys of a target that `table` gives, with their values."""
    return {
        key: value for key, value in table if key in TargetTable.model_fields and value is not None
    }


def parse_target(table: StageTable) -> FilterTarget:
    """Build the target that `table` specifies in exactly one of `TARGET_FORMS`."""
    options = get_target_options(table)
    forms = [form for form in TARGET_FORMS if options.keys() & form.required_keys]
    if len(forms) != 1:
        raise InputError(
            "state the filter in one way: order and freq; passband and stopband; f0 and q; poles "
            "and zeros; numerator and denominator; or stages"
        )
    (form,) = forms
    selecting_key = next(key for key in form.required_keys if key in options)
    _require_keys(options, form.required_keys, f"a filter with {selecting_key}")
    for key in options:
        if key not in (*form.required_keys, *form.optional_keys):
            raise InputError(
                f"{key} has no meaning with {' and '.join(form.required_keys)}; remove it"
            )
    return form.build_target(options)


def _require_keys(options: TargetOptions, required_keys: Iterable[str], description: str) -> None:
    if missing_keys := [key for key in required_keys if key not in options]:
        raise InputError(f"{description} needs {' and '.join(missing_keys)} too")


def parse_filter_type(
    options: TargetOptions, default: str, choices: Iterable[str] = _FILTER_TYPES
) -> str:
    """Return the value of the key `type`, which is one of `choices`."""
    text = str(options.get("type", default)).strip().lower()
    return parse_choice("bandstop" if text == "notch" else text, choices, "type")


def _check_attenuations(options: TargetOptions) -> None:
    ripple, stop = options.get("ripple"), options.get("stop")
    if ripple and stop and stop <= ripple:
        raise InputError(f"stop={stop:g} dB must be more than ripple={ripple:g} dB")


def _build_from_order(options: TargetOptions) -> FilterTarget:
    edges, filter_type = options["freq"], parse_filter_type(options, "lowpass")
    has_two_edges = filter_type.startswith("band")
    if not len(set(edges)) == len(edges) == (2 if has_two_edges else 1):
        expected = "two different values" if has_two_edges else "one value"
        raise InputError(f"type={filter_type} takes {expected} of freq, not freq={edges}")
    if "ripple" in options or "stop" in options:
        _require_keys(options, ("family",), "an order with ripple or stop")
    family_name = options.get("family", _DEFAULT_FAMILY)
    family = FAMILIES[family_name]
    _require_keys(options, family.required_keys, f"the {family_name} family")
    _check_attenuations(options)
    return design_by_order(
        family, filter_type, options["order"], edges, options.get("ripple"), options.get("stop")
    )


def _build_from_edges(options: TargetOptions) -> FilterTarget:
    pass_edges, stop_edges = options["passband"], options["stopband"]
    labelled_edges = [(edge, "p") for edge in pass_edges] + [(edge, "s") for edge in stop_edges]
    filter_type = _TYPES_BY_EDGE_PATTERN.get("".join(label for _, label in sorted(labelled_edges)))
    if filter_type is None or len({*pass_edges, *stop_edges}) < len(labelled_edges):
        raise InputError(
            f"passband={pass_edges} and stopband={stop_edges} are invalid: give one passband and "
            "one stopband edge, or two of each with one pair inside the other"
        )
    if parse_filter_type(options, filter_type) != filter_type:
        raise InputError(f"passband and stopband make a {filter_type}, but type={options['type']}")
    _require_keys(options, ("ripple", "stop"), "a filter with passband and stopband")
    _check_attenuations(options)
    family = FAMILIES[options.get("family", _DEFAULT_FAMILY)]
    return design_by_edges(
        family, filter_type, pass_edges, stop_edges, options["ripple"], options["stop"]
    )


def _build_from_resonance(options: TargetOptions) -> FilterTarget:
    frequency, q = options["f0"], options["q"]
    filter_type = parse_filter_type(options, "lowpass", (*_FILTER_TYPES, "allpass"))
    w = 2 * np.pi * frequency
    poles = w * np.roots([1, 1 / q, 1])
    zeros, gain = {
        "lowpass": ([], w * w),
        "highpass": ([0j, 0j], 1.0),
        "bandpass": ([0j], w / q),
        "bandstop": ([1j * w, -1j * w], 1.0),
        "allpass": (list(-poles), 1.0),
    }[filter_type]
    title = f"Second-order {filter_type} at {format_quantity(frequency, 'Hz', 4)} with Q {q:.4g}"
    return FilterTarget.from_roots(title, zeros, poles, gain, [frequency])


def _build_from_roots(options: TargetOptions) -> FilterTarget:
    zeros, poles = options.get("zeros", []), options["poles"]
    title = f"Filter of order {len(poles)}"
    return FilterTarget.from_roots(title, zeros, poles, options.get("gain"))


def _build_from_polynomials(options: TargetOptions) -> FilterTarget:
    numerator, denominator = options["numerator"], options["denominator"]
    gain = numerator[0] / denominator[0]
    return _build_from_roots(
        {"zeros": np.roots(numerator), "poles": np.roots(denominator), "gain": gain}
    )


def _build_from_stages(options: TargetOptions) -> FilterTarget:
    """Multiply the stages' transfer functions, so that they are sized as one filter."""
    tables = options["stage"]
    if not 1 <= len(tables) <= MAX_POLES:
        raise InputError(f"give 1 to {MAX_POLES} [[stage]] tables, not {len(tables)}")
    stages = []
    for number, table in enumerate(tables, 1):
        try:
            stages.append(parse_target(table))
        except InputError as error:
            raise InputError(f"stage {number}: {error}") from None
    zeros, poles, gains = zip(*(stage.zpk for stage in stages), strict=True)
    product = FilterTarget.from_roots(
        ", then ".join(stage.title for stage in stages),
        np.concatenate(zeros),
        np.concatenate(poles),
        np.prod(gains),
        [edge for stage in stages for edge in stage.edges],
    )
    return replace(product, stopband_floor=min(stage.stopband_floor for stage in stages))


_FAMILY_KEYS = ("family", "type", "ripple", "stop")
TARGET_FORMS = (
    TargetForm(_build_from_order, ("order", "freq"), _FAMILY_KEYS),
    TargetForm(_build_from_edges, ("passband", "stopband"), _FAMILY_KEYS),
    TargetForm(_build_from_resonance, ("f0", "q"), ("type",)),
    TargetForm(_build_from_roots, ("poles",), ("zeros", "gain")),
    TargetForm(_build_from_polynomials, ("numerator", "denominator")),
    TargetForm(_build_from_stages, ("stage",)),
)
