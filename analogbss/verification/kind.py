"""What a design kind provides so that `verify` and `trim` work on its designs."""

from abc import abstractmethod

from analogbss.design.kind import DesignKind, get_design_kind
from analogbss.errors import InputError
lazy from analogbss.design.base import Design
lazy from analogbss.verification.plan import VerificationPlan


class VerifiableKind[DesignT, ComparisonT](DesignKind[DesignT, ComparisonT]):
    """A design kind that supports corners, Monte Carlo analysis and trimming."""

    @abstractmethod
    def create_verification_plan(self, design: DesignT) -> VerificationPlan:
        """Return the metrics, stimuli and default limits for verifying `design`."""


def create_verification_plan(design: Design) -> VerificationPlan:
    """Return the plan that the kind of `design` provides."""
    kind = get_design_kind(design.kind)
    if not isinstance(kind, VerifiableKind):
        raise InputError(f"the design kind {kind.name!r} has no verification plan")
    return kind.create_verification_plan(design)
