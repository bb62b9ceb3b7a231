"""The HTML report of `learn`."""

from analogbss.common.units import format_quantity
from analogbss.learning.result import LearningResult
from analogbss.report.html import ReportSection, render_page
from analogbss.report.learning_plots import (
    PLAYABLE_SAMPLE_RATES,
    encode_audio_clips,
    plot_convergence,
    plot_paths,
    plot_spectrograms,
)
from analogbss.report.learning_tables import build_result_tables


def render_learning_page(result: LearningResult) -> str:
    window = result.before
    assert window.period
    duration, start = format_quantity(window.duration, "s"), format_quantity(window.start, "s")
    audio_description = f"The {duration} with the highest signal power, from {start}."
    min_rate, max_rate = PLAYABLE_SAMPLE_RATES
    if not min_rate <= round(1 / window.period) <= max_rate:
        audio_description += " The playback speed is changed to make it audible."
    sections = [
        ReportSection("Result", tables=build_result_tables(result)),
        ReportSection("Listen", audio_description, audio_clips=encode_audio_clips(result)),
        ReportSection(
            "Spectrograms",
            "The same interval before and after separation, with one colour scale for each row.",
            figure=plot_spectrograms(result),
        ),
        *build_learning_sections(result),
    ]
    return render_page(
        f"{window.channels} channels separated by the method {result.method}",
        "The checks that need no reference sources all pass.",
        result.misses,
        sections,
    )


def build_learning_sections(result: LearningResult) -> list[ReportSection]:
    """Return the sections on the convergence and, if there is a network, on its paths."""
    assert result.before.period
    convergence = plot_convergence(result.estimator.history_)
    sections = [
        ReportSection("Convergence", "Learning used the mixtures only.", figure=convergence)
    ]
    if result.network:
        text = (
            "The coupling from each source into each other channel. It is an extrapolation at "
            "frequencies where the source has no power."
        )
        figure = plot_paths(result.network, 0.5 / result.before.period)
        sections.append(ReportSection("Learned paths", text, figure=figure))
    return sections
