"""Targets from the classical filter families, designed with SciPy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import signal

from analogbss.common.units import format_quantity
from analogbss.errors import InputError
from analogbss.filters.specification.target import MAX_POLES, FilterTarget


@dataclass(frozen=True)
class FilterFamily:
    """A classical approximation.

    Attributes
    ----------
    title : str
        Its name in reports.
    scipy_name : str
        The `ftype` of `scipy.signal.iirfilter`, which users may also give as `family`.
    order_function : str or None
        Name of the function in `scipy.signal` that selects the minimum order, if there is one.
    required_keys : tuple of str
        The specification keys that it needs besides the order and the edges.
    """

    title: str
    scipy_name: str
    order_function: str | None
    required_keys: tuple[str, ...] = ()


FAMILIES = {
    "butterworth": FilterFamily("Butterworth", "butter", "buttord"),
    "chebyshev1": FilterFamily("Chebyshev I", "cheby1", "cheb1ord", ("ripple",)),
    "chebyshev2": FilterFamily("Chebyshev II", "cheby2", "cheb2ord", ("stop",)),
    "elliptic": FilterFamily("Elliptic", "ellip", "ellipord", ("ripple", "stop")),
    "bessel": FilterFamily("Bessel", "bessel_mag", None),
}


def design_by_order(
    family: FilterFamily,
    filter_type: str,
    order: int,
    edges: list[float],
    ripple_db: float | None = None,
    stop_db: float | None = None,
) -> FilterTarget:
    """Return the target that `scipy.signal.iirfilter` designs, for ascending `edges` in Hz."""
    if not 1 <= (pole_count := order * len(edges)) <= MAX_POLES:
        raise InputError(
            f"a {filter_type} with order={order} has {pole_count} poles; the limits are 1 and "
            f"{MAX_POLES}"
        )
    design_filter: Any = signal.iirfilter
    with np.errstate(all="ignore"):
        zeros, poles, gain = design_filter(
            order,
            2 * np.pi * np.squeeze(edges),
            ripple_db,
            stop_db,
            filter_type,
            analog=True,
            ftype=family.scipy_name,
            output="zpk",
        )
    edge_text = " and ".join(format_quantity(edge, "Hz", 4) for edge in edges)
    title = f"{family.title} {filter_type} of order {order} at {edge_text}"

    # A Chebyshev II edge is in the stop band, and the pass band can be far from it. Downwards, the
    # band is extended to cover the pass band. Upwards, where bandwidth is expensive, it is only
    # extended to the -20 dB point.
    pole_frequencies = np.abs(poles) / (2 * np.pi)
    low_edge, high_edge = float(pole_frequencies.min()), float(pole_frequencies.max()) / 100
    if low_edge < edges[0] / 10:
        edges = [low_edge, *edges]
    if high_edge > edges[-1]:
        edges = [*edges, high_edge]
    target = FilterTarget.from_roots(title, zeros, poles, float(gain), edges)
    return replace(target, stopband_floor=min(target.stopband_floor, 10 ** (-(stop_db or 0) / 20)))


def design_by_edges(
    family: FilterFamily,
    filter_type: str,
    pass_edges: list[float],
    stop_edges: list[float],
    ripple_db: float,
    stop_db: float,
) -> FilterTarget:
    """Return the lowest-order target that meets the attenuations at the ascending edges (Hz).

    It attenuates by at most `ripple_db` at `pass_edges`, and by at least `stop_db` at `stop_edges`.
    """
    if family.order_function is None:
        target = _search_bessel_order(filter_type, pass_edges, stop_edges, ripple_db, stop_db)
    else:
        order, natural_edges = getattr(signal, family.order_function)(
            np.squeeze(pass_edges), np.squeeze(stop_edges), ripple_db, stop_db, analog=True
        )
        edges = sorted(np.atleast_1d(natural_edges).tolist())
        target = design_by_order(family, filter_type, int(order), edges, ripple_db, stop_db)
    return replace(target, edges=(*target.edges, *pass_edges))


def _search_bessel_order(
    filter_type: str,
    pass_edges: list[float],
    stop_edges: list[float],
    ripple_db: float,
    stop_db: float,
) -> FilterTarget:
    """Try each order with exactly `ripple_db` at `pass_edges`, until one reaches `stop_db`."""
    bessel, frequencies = FAMILIES["bessel"], np.geomspace(1e-4, 1e5, 9000)
    max_attenuation_db = 0.0
    for order in range(1, MAX_POLES // len(pass_edges) + 1):
        prototype = design_by_order(bessel, "lowpass", order, [1.0])
        loss_nepers = -np.log(np.abs(prototype.compute_response(frequencies)))
        # The ratio of the -3 dB frequency, or bandwidth, to that of the pass edges.
        scale = 1 / float(np.interp(ripple_db * np.log(10) / 20, loss_nepers, frequencies))
        scale **= 1 if filter_type in ("lowpass", "bandpass") else -1
        half_width = scale * (pass_edges[-1] - pass_edges[0]) / 2
        centre = float(np.sqrt(half_width**2 + pass_edges[0] * pass_edges[-1]))
        edges = [centre - half_width, centre + half_width] if half_width else [centre * scale]
        target = design_by_order(bessel, filter_type, order, edges, ripple_db, stop_db)
        stop_gain = np.abs(target.compute_response(np.array(stop_edges))).max()
        max_attenuation_db = max(max_attenuation_db, -20 * np.log10(stop_gain))
        if max_attenuation_db >= stop_db:
            return target
    raise InputError(
        f"stop={stop_db:g} dB is infeasible: no Bessel filter rolls off that steeply. These edges "
        f"are feasible with stop={np.floor(10 * max_attenuation_db) / 10:g} dB, or with another "
        "family"
    )
