"""The tables and files that describe a comparison of a design or of a cell."""

from typing import Any

from analogbss.common.atomic_io import format_json
from analogbss.common.progress import report_progress
from analogbss.design.comparison import DesignComparison
from analogbss.report.kind import get_reportable_kind
from analogbss.report.tables import Table
lazy from analogbss.characterization.comparison import CellComparison
lazy from analogbss.report.cell_page import render_cell_page
lazy from analogbss.report.cell_tables import build_experiment_table

COMPARE_FORMAT = 1

type Comparison = DesignComparison[Any] | CellComparison


def build_comparison_tables(comparison: Comparison) -> list[Table]:
    if isinstance(comparison, DesignComparison):
        return get_reportable_kind(comparison.design).build_comparison_tables(comparison)
    return [build_experiment_table(comparison)]


def render_comparison_page(comparison: Comparison) -> str:
    report_progress("Drawing the report")
    if isinstance(comparison, DesignComparison):
        return get_reportable_kind(comparison.design).render_report(comparison)
    return render_cell_page(comparison)


def format_comparison_json(comparison: Comparison) -> str:
    """Return the text of compare.json."""
    return format_json(COMPARE_FORMAT, comparison.summary())
