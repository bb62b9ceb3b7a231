"""Connects filter banks to the shared packages. Each part loads when it is first used."""

lazy from matplotlib.figure import Figure

from analogbss.design.kind import ComparisonOptions
from analogbss.report.kind import ReportableKind
from analogbss.verification.kind import VerifiableKind
lazy from analogbss.bank.comparison import BankComparison, compare_bank
lazy from analogbss.bank.design import BankDesign
lazy from analogbss.bank.plots import plot_bank_response
lazy from analogbss.bank.report import build_band_section, render_bank_page
lazy from analogbss.bank.schema import StoredBankDesign
lazy from analogbss.bank.tables import build_band_table, build_bank_rating_table, build_level_table
lazy from analogbss.bank.verification import BankVerificationPlan
lazy from analogbss.report.html import ReportSection
lazy from analogbss.report.tables import Table
lazy from analogbss.signals import Signal


class BankKind(
    VerifiableKind["BankDesign", "BankComparison"],
    ReportableKind["BankDesign", "BankComparison"],
):
    name = "bank"

    def get_schema(self) -> type[StoredBankDesign]:
        return StoredBankDesign

    def compare_levels(
        self, design: BankDesign, inputs: Signal | None, options: ComparisonOptions
    ) -> BankComparison:
        return compare_bank(design, inputs)

    def create_verification_plan(self, design: BankDesign) -> BankVerificationPlan:
        return BankVerificationPlan(design)

    def build_rating_table(self, design: BankDesign) -> Table:
        return build_bank_rating_table(design)

    def build_detail_tables(self, design: BankDesign) -> list[Table]:
        return [build_band_table(design)]

    def build_datasheet_sections(self, design: BankDesign) -> list[ReportSection]:
        return [build_band_section(BankComparison.from_sizing(design))]

    def build_comparison_tables(self, comparison: BankComparison) -> list[Table]:
        return [build_level_table(comparison)]

    def plot_design(self, design: BankDesign) -> Figure:
        return plot_bank_response(BankComparison.from_sizing(design))

    def plot_comparison(self, comparison: BankComparison) -> Figure:
        return plot_bank_response(comparison)

    def render_report(self, comparison: BankComparison) -> str:
        return render_bank_page(comparison)
