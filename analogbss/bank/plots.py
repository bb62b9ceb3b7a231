"""The figures of a bank's report."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from analogbss.bank.comparison import BankComparison
from analogbss.filters.plots import draw_response_curves
from analogbss.report.style import create_axes_grid, finalize_figure

# The vertical range of the gain, in dB below the lowest and above the highest peak.
_RANGE_BELOW_PEAK, _RANGE_ABOVE_PEAK = 35, 3


def plot_bank_response(comparison: BankComparison) -> Figure:
    """Overlay the gains of all bands at each level, and their errors against the targets."""
    figure, axes = create_axes_grid(2, 1, 2.6)
    gain_axis, error_axis = axes[:, 0]
    design = comparison.design
    names = draw_response_curves(gain_axis, error_axis, comparison.bands)
    peaks_db = 20 * np.log10([band.target.peak_gain for band in design.bands])
    gain_axis.set_xlim(design.band)
    gain_axis.set_ylim(peaks_db.min() - _RANGE_BELOW_PEAK, peaks_db.max() + _RANGE_ABOVE_PEAK)
    gain_axis.xaxis.set_minor_locator(NullLocator())
    return finalize_figure(figure, axes, "Hz", names)
