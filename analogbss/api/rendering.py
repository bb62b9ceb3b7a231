"""Selects the figure that represents each type of result."""

from matplotlib.figure import Figure

from analogbss.adaptive.simulation import AdaptationResult
from analogbss.characterization.comparison import CellComparison
from analogbss.common.plotting import Plottable
from analogbss.design.base import Design
from analogbss.design.comparison import DesignComparison
from analogbss.learning.result import LearningResult
from analogbss.network import Network
from analogbss.report.cell_page import plot_experiment
from analogbss.report.html import render_figure_fragment
from analogbss.report.kind import get_reportable_kind
from analogbss.report.learning_plots import plot_paths, plot_spectrograms
from analogbss.report.plots import plot_signal
from analogbss.report.verification_plots import plot_histograms
from analogbss.signals import Signal
from analogbss.verification.result import VerificationResult

# Hz: the top of the frequency axis for a network that has no poles.
_STATIC_NETWORK_BANDWIDTH = 20e3


class ReportRenderer:
    """Implements `Plottable.plot` and its notebook display with the figures of the reports."""

    def render_html(self, result: Plottable) -> str:
        return render_figure_fragment(result.plot(), getattr(result, "misses", ()))

    def plot_result(self, result: Plottable) -> Figure:
        match result:
            case Design():
                result.require_unedited()
                return get_reportable_kind(result).plot_design(result)
            case DesignComparison():
                return get_reportable_kind(result.design).plot_comparison(result)
            case Signal():
                names = [f"channel {index + 1}" for index in range(result.channels)]
                return plot_signal(result, names, "V")
            case AdaptationResult():
                return plot_signal(result.weights, result.names, "weight")
            case Network():
                poles = result.pole_frequency_range
                return plot_paths(result, 10 * poles[1] if poles else _STATIC_NETWORK_BANDWIDTH)
            case CellComparison():
                return plot_experiment(result.results[0])
            case LearningResult():
                return plot_spectrograms(result)
            case VerificationResult():
                return plot_histograms(result)
        raise TypeError(f"{type(result).__name__} has no figure")
