"""What a design kind provides so that its designs and comparisons have reports and plots."""

from abc import abstractmethod
from typing import Any

lazy from matplotlib.figure import Figure

from analogbss.design.kind import DesignKind, get_design_kind
from analogbss.errors import InputError
lazy from analogbss.design.base import Design
lazy from analogbss.report.html import ReportSection
lazy from analogbss.report.tables import Table


class ReportableKind[DesignT, ComparisonT](DesignKind[DesignT, ComparisonT]):
    """A design kind with terminal tables, figures and an HTML report."""

    @abstractmethod
    def build_rating_table(self, design: DesignT) -> Table:
        """Return the ratings and the measurements that sizing made."""

    def build_detail_tables(self, design: DesignT) -> list[Table]:
        """Return the tables that are printed after the ratings; by default none."""
        return []

    def build_datasheet_sections(self, design: DesignT) -> list[ReportSection]:
        """Return the sections that the kind adds to the datasheet of `verify`; by default none."""
        return []

    @abstractmethod
    def build_comparison_tables(self, comparison: ComparisonT) -> list[Table]:
        """Return the tables that `compare` prints."""

    @abstractmethod
    def plot_design(self, design: DesignT) -> Figure:
        """Return the figure of `design.plot()`. It must need no ngspice run."""

    @abstractmethod
    def plot_comparison(self, comparison: ComparisonT) -> Figure:
        """Return the figure of `comparison.plot()`."""

    @abstractmethod
    def render_report(self, comparison: ComparisonT) -> str:
        """Return the text of report.html."""


def get_reportable_kind(design: Design) -> ReportableKind[Any, Any]:
    kind = get_design_kind(design.kind)
    if not isinstance(kind, ReportableKind):
        raise InputError(f"the design kind {kind.name!r} has no report")
    return kind


def build_rating_tables(design: Design) -> list[Table]:
    """Return the tables that `size` and `map` print for `design`."""
    kind = get_reportable_kind(design)
    return [kind.build_rating_table(design), *kind.build_detail_tables(design)]
