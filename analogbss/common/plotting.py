"""Lets a result draw itself without depending on the report packages."""

from collections.abc import Callable
from typing import Any, ClassVar, Protocol

lazy from matplotlib.figure import Figure


class ResultRenderer(Protocol):
    """Draws any `Plottable`."""

    def plot_result(self, result: Plottable) -> Figure: ...

    def render_html(self, result: Plottable) -> str: ...


class Plottable:
    """Base of results that have a `plot` method and display themselves in a notebook."""

    # Set by the top-level package. It is a factory so that Matplotlib loads on the first plot.
    create_renderer: ClassVar[Callable[[], ResultRenderer]]

    def plot(self) -> Figure:
        """Draw this result.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure that is independent of pyplot's global state.
        """
        return Plottable.create_renderer().plot_result(self)

    def _repr_html_(self) -> str:
        return Plottable.create_renderer().render_html(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        # A notebook stores this text beside the figure, and a design's repr includes its netlist.
        printer.text(f"<analogbss {type(self).__name__}>")
