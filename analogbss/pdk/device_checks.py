"""Rejects transistor models that no design can be sized on, before ngspice is run."""

from collections.abc import Sequence

from analogbss.errors import UnreachableError
from analogbss.pdk.expressions import ParameterScope, Value
from analogbss.pdk.model_extraction import (
    build_formulas,
    create_osdi_error,
    get_defined_name,
    is_osdi_model,
)
from analogbss.pdk.model_parser import is_mosfet_model
from analogbss.pdk.syntax import Statement

_SQUARE_LAW_LEVELS = (1, 6)
# These levels conduct below threshold only if `nfs` is given.
_NFS_LEVELS = (2, 3, 9)


def get_mosfet_levels(statements: Sequence[Statement]) -> list[tuple[Statement, Value]]:
    """Return each MOSFET model with its level, which is 1 if the card gives none."""
    scope = ParameterScope(
        build_formulas(s for s in statements if s.keyword in (".param", ".func"))
    )
    return [
        (
            model,
            model.find_number("level") or scope.evaluate_expression(model.values.get("level", "1")),
        )
        for model in filter(is_mosfet_model, statements)
    ]


def check_device(statements: Sequence[Statement]) -> None:
    """Raise InputError unless `statements` define a built-in model that covers weak inversion."""
    for statement in statements:
        if statement.keyword == ".model" and is_osdi_model(statement):
            raise create_osdi_error(statement)
    levels = get_mosfet_levels(statements)
    if not levels or any(_has_weak_inversion(*pair) for pair in levels):
        return
    model, level = levels[0]
    if "level" not in model.values:
        cause = "has no `level`, so ngspice reads it as level 1, which"
    else:
        cause = f"is level {level:g}{' without `nfs`' * (level in _NFS_LEVELS)}, which"
    raise UnreachableError(
        f"{model.file}, line {model.line_number}: model {get_defined_name(model)} {cause} has no "
        "weak inversion. Use a BSIM card (level 8, 14, 49 or 54), or level 2 or 3 with `nfs`"
    )


def _has_weak_inversion(model: Statement, level: Value) -> bool:
    if level in _NFS_LEVELS:
        return "nfs" in model.values and model.get_number("nfs") != 0
    return level not in _SQUARE_LAW_LEVELS
