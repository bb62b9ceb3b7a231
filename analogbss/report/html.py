"""Renders report.html: one page that needs no other file and no network."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from analogbss.common.ownership import SIGNATURE
from analogbss.report.tables import Table


@dataclass(frozen=True)
class ReportSection:
    """One section of a page. `audio_clips` are (caption, data URL) pairs, and `diagram` is SVG."""

    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    figure: Figure | None = None
    audio_clips: Sequence[tuple[str, str]] = ()
    diagram: Markup | None = None


def render_page(
    title: str, verdict: str, violations: Sequence[str], sections: Sequence[ReportSection]
) -> str:
    """Render a page. `verdict` is shown only if there are no sentences in `violations`."""
    return _render_template(
        "page.html.j2",
        signature=SIGNATURE,
        title=title,
        verdict=verdict,
        violations=violations,
        sections=sections,
    )


def render_figure_fragment(figure: Figure, violations: Sequence[str]) -> str:
    """Render `figure` with the sentences `violations` under it, for a notebook."""
    return _render_template("figure.html.j2", figure=figure, violations=violations)


def render_block_diagram(**variables: Any) -> Markup:
    return Markup(_render_template("schematic.svg.j2", **variables))


def _render_template(name: str, /, **variables: Any) -> str:
    return _get_template_environment().get_template(name).render(variables)


@cache
def _get_template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("analogbss.templates", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["to_data_url"] = _to_data_url
    return environment


def _to_data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
