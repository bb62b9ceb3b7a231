"""Connects filters to the shared packages. Each part loads when it is first used."""

lazy from matplotlib.figure import Figure

from analogbss.design.kind import ComparisonOptions
from analogbss.report.kind import ReportableKind
from analogbss.verification.kind import VerifiableKind
lazy from analogbss.filters.comparison import FilterComparison, compare_filter
lazy from analogbss.filters.design import FilterDesign
lazy from analogbss.filters.plots import plot_filter_response
lazy from analogbss.filters.report import build_performance_sections, render_filter_page
lazy from analogbss.filters.schema import StoredFilterDesign
lazy from analogbss.filters.tables import build_error_table, build_filter_rating_table
lazy from analogbss.filters.verification import FilterVerificationPlan
lazy from analogbss.report.html import ReportSection
lazy from analogbss.report.tables import Table
lazy from analogbss.signals import Signal


class FilterKind(
    VerifiableKind["FilterDesign", "FilterComparison"],
    ReportableKind["FilterDesign", "FilterComparison"],
):
    name = "filter"

    def get_schema(self) -> type[StoredFilterDesign]:
        return StoredFilterDesign

    def compare_levels(
        self, design: FilterDesign, inputs: Signal | None, options: ComparisonOptions
    ) -> FilterComparison:
        return compare_filter(design, inputs)

    def create_verification_plan(self, design: FilterDesign) -> FilterVerificationPlan:
        return FilterVerificationPlan(design)

    def build_rating_table(self, design: FilterDesign) -> Table:
        return build_filter_rating_table(design)

    def build_datasheet_sections(self, design: FilterDesign) -> list[ReportSection]:
        return build_performance_sections(design)

    def build_comparison_tables(self, comparison: FilterComparison) -> list[Table]:
        return [build_error_table(comparison)]

    def plot_design(self, design: FilterDesign) -> Figure:
        return plot_filter_response(FilterComparison.from_sizing(design))

    def plot_comparison(self, comparison: FilterComparison) -> Figure:
        return plot_filter_response(comparison)

    def render_report(self, comparison: FilterComparison) -> str:
        return render_filter_page(comparison)
