"""The adaptive separator design kind."""

from analogbss.adaptive.kind import AdaptiveKind
from analogbss.design.kind import register_design_kind

register_design_kind(AdaptiveKind())
