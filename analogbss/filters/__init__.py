"""The filter design kind."""

from analogbss.design.kind import register_design_kind
from analogbss.filters.kind import FilterKind

register_design_kind(FilterKind())
