"""The fixed-weight separator design kind."""

from analogbss.design.kind import register_design_kind
from analogbss.separator.kind import SeparatorKind

register_design_kind(SeparatorKind())
