"""Enlarges the states that add much noise for little power.

A node's noise power falls in proportion to its size, and its supply current rises. The product of
the totals is lowest if each size is multiplied by the square root of that node's noise per current.
"""

import numpy as np

from analogbss.filters.sizing.initial_sizing import InitialFilterSizing
from analogbss.filters.specification.target import FilterTarget

# Limits the area that is spent on efficiency.
_MAX_ENLARGEMENT = 4.0


def compute_state_enlargements(
    sizing: InitialFilterSizing, target: FilterTarget
) -> dict[str, float]:
    """Return a factor of at least 1 on the preferred capacitance of each state of `sizing`."""
    graph, frequencies = sizing.graph, target.fit_frequencies
    transconductances, noise_powers = {}, {}
    for name, gains in graph.compute_injection_gains(frequencies).items():
        # Both the supply current and the noise current's density follow the transconductance.
        transconductances[name] = gm = sum(
            sum(sizing.split_transconductance(branch))
            for branch in graph.get_driving_branches(name)
        )
        transimpedances = np.abs(gains) / sizing.node_scales[name]
        noise_powers[name] = gm * float(np.trapezoid(transimpedances**2, frequencies))
    mean_ratio = sum(noise_powers.values()) / sum(transconductances.values())
    ratios = {name: noise_powers[name] / transconductances[name] for name in sizing.capacitors}
    return {
        name: float(np.clip(np.sqrt(ratio / mean_ratio), 1.0, _MAX_ENLARGEMENT))
        for name, ratio in ratios.items()
    }
