"""Connects adaptive separators to the shared packages. Each part loads when it is first used."""

from collections.abc import Sequence

lazy from matplotlib.figure import Figure

from analogbss.design.kind import ComparisonOptions
from analogbss.report.kind import ReportableKind
from analogbss.verification.kind import VerifiableKind
lazy from analogbss.adaptive.comparison import AdaptiveComparison, compare_adaptive
lazy from analogbss.adaptive.decks import build_learning_deck
lazy from analogbss.adaptive.design import AdaptiveDesign
lazy from analogbss.adaptive.plots import plot_weight_trajectories
lazy from analogbss.adaptive.report import render_adaptive_page
lazy from analogbss.adaptive.schema import StoredAdaptiveDesign
lazy from analogbss.adaptive.tables import (
    build_adaptive_agreement_table,
    build_adaptive_rating_table,
)
lazy from analogbss.adaptive.verification import AdaptiveVerificationPlan
lazy from analogbss.network.mixing import randomize_weights
lazy from analogbss.report.tables import Table
lazy from analogbss.separator.plots import plot_design_paths
lazy from analogbss.separator.tables import build_attribution_tables
lazy from analogbss.signals import Signal
lazy from analogbss.simulation.ngspice.testbench import SpiceTestbench


class AdaptiveKind(
    VerifiableKind["AdaptiveDesign", "AdaptiveComparison"],
    ReportableKind["AdaptiveDesign", "AdaptiveComparison"],
):
    name = "adaptive"
    supports_error_attribution = True
    supports_switch_time = True

    def get_schema(self) -> type[StoredAdaptiveDesign]:
        return StoredAdaptiveDesign

    def compare_levels(
        self, design: AdaptiveDesign, inputs: Signal | None, options: ComparisonOptions
    ) -> AdaptiveComparison:
        comparison = compare_adaptive(design, inputs, options.switch_time)
        return comparison.with_error_contributions() if options.attribute_errors else comparison

    def render_transient_deck(
        self, design: AdaptiveDesign, testbench: SpiceTestbench, frequencies: Sequence[float]
    ) -> str:
        """Return a deck that mixes the tones as the design's first test scenario does."""
        mixing_system = randomize_weights(design.network, 0, design.band)
        return build_learning_deck(design, testbench, mixing_system, frequencies)

    def create_verification_plan(self, design: AdaptiveDesign) -> AdaptiveVerificationPlan:
        return AdaptiveVerificationPlan(design)

    def build_rating_table(self, design: AdaptiveDesign) -> Table:
        return build_adaptive_rating_table(design)

    def build_comparison_tables(self, comparison: AdaptiveComparison) -> list[Table]:
        return [
            build_adaptive_agreement_table(comparison),
            *build_attribution_tables(comparison.error_contributions),
        ]

    def plot_design(self, design: AdaptiveDesign) -> Figure:
        return plot_design_paths(design)

    def plot_comparison(self, comparison: AdaptiveComparison) -> Figure:
        return plot_weight_trajectories(comparison)

    def render_report(self, comparison: AdaptiveComparison) -> str:
        return render_adaptive_page(comparison)
