"""Connects fixed-weight separators to the shared packages. Each part loads when first used."""

lazy from matplotlib.figure import Figure

from analogbss.design.kind import ComparisonOptions
from analogbss.report.kind import ReportableKind
from analogbss.verification.kind import VerifiableKind
lazy from analogbss.report.tables import Table
lazy from analogbss.separator.comparison import SeparatorComparison, compare_separator
lazy from analogbss.separator.design import SeparatorDesign
lazy from analogbss.separator.plots import plot_design_paths, plot_separation, plot_sir
lazy from analogbss.separator.report import render_separator_page
lazy from analogbss.separator.schema import StoredSeparatorDesign
lazy from analogbss.separator.tables import (
    build_attribution_tables,
    build_separation_table,
    build_separator_rating_table,
)
lazy from analogbss.separator.verification import SeparatorVerificationPlan
lazy from analogbss.signals import Signal


class SeparatorKind(
    VerifiableKind["SeparatorDesign", "SeparatorComparison"],
    ReportableKind["SeparatorDesign", "SeparatorComparison"],
):
    name = "separator"
    supports_error_attribution = True

    def get_schema(self) -> type[StoredSeparatorDesign]:
        return StoredSeparatorDesign

    def compare_levels(
        self, design: SeparatorDesign, inputs: Signal | None, options: ComparisonOptions
    ) -> SeparatorComparison:
        comparison = compare_separator(design, inputs)
        return comparison.with_error_contributions() if options.attribute_errors else comparison

    def create_verification_plan(self, design: SeparatorDesign) -> SeparatorVerificationPlan:
        return SeparatorVerificationPlan(design)

    def build_rating_table(self, design: SeparatorDesign) -> Table:
        return build_separator_rating_table(design)

    def build_comparison_tables(self, comparison: SeparatorComparison) -> list[Table]:
        return [
            build_separation_table(comparison),
            *build_attribution_tables(comparison.error_contributions),
        ]

    def plot_design(self, design: SeparatorDesign) -> Figure:
        return plot_design_paths(design)

    def plot_comparison(self, comparison: SeparatorComparison) -> Figure:
        return plot_separation(comparison) if comparison.sources else plot_sir(comparison)

    def render_report(self, comparison: SeparatorComparison) -> str:
        return render_separator_page(comparison)
