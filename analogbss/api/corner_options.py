"""Validates the corner and sampling options that `verify` and `trim` share."""

from analogbss.common.units import parse_choice, parse_count, parse_quantity
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.pdk.references import check_models_unchanged
from analogbss.pdk.variation import ProcessVariation
from analogbss.verification.evaluator import get_process_variation

MAX_SAMPLE_COUNT, MAX_SEED = 200_000, 2**32 - 1


def load_process_variation(design: Design) -> ProcessVariation:
    """Return the design's corner and mismatch models, once their files are known to be intact."""
    variation = get_process_variation(design)
    check_models_unchanged(design.netlist, variation.corner_models.values())
    return variation


def parse_seed(seed: object) -> int:
    return parse_count(seed, "seed", 0, MAX_SEED)


def parse_process_corner(variation: ProcessVariation, name: object) -> str:
    """Return the process's own spelling of the corner `name`, in any letter case."""
    names_by_lower_case = {corner.lower(): corner for corner in variation.corner_names}
    return names_by_lower_case[parse_choice(name, names_by_lower_case, "corner")]


def parse_supply(design: Design, value: object) -> float:
    voltage = parse_quantity(value, "V", "a supply")
    if not design.vdd / 2 <= voltage <= 1.5 * design.vdd:
        raise InputError(
            f"a supply must be within half of the design's {design.vdd:g} V, not {voltage:g} V"
        )
    return voltage
