"""A standalone deck in which an adaptive separator learns."""

from collections.abc import Sequence

import numpy as np

from analogbss.adaptive.design import AdaptiveDesign
from analogbss.network import Network
from analogbss.network.ladder import Ladder
from analogbss.simulation.ngspice.testbench import SpiceTestbench


def build_learning_deck(
    design: AdaptiveDesign,
    testbench: SpiceTestbench,
    mixing_system: Network,
    frequencies: Sequence[float],
) -> str:
    """Return a transient deck that lasts for the design's settling time.

    Source k is a tone at `frequencies[k]` (Hz). The deck mixes the sources by `mixing_system`, and
    scales them so that the mixtures peak at the rated amplitude.
    """
    source_gains = [
        np.abs(mixing_system.compute_mixing_matrix(np.array([frequency]))[0, :, source_index])
        for source_index, frequency in enumerate(frequencies)
    ]
    filters = []
    # For each mixture, the (node, weight) pairs that are added to its source.
    mixing_terms: list[list[tuple[str, float]]] = [[] for _ in frequencies]
    for path in mixing_system.paths:
        ladder, name = Ladder.from_path(path), f"heard{path.to}_{path.source}"
        matrices = (matrix.tolist() for matrix in ladder.build_state_matrices())
        filters.append((name, path.source, *matrices))
        taps = [f"s{path.source}", *(f"{name}_{index + 1}" for index in range(path.order))]
        mixing_terms[path.to - 1] += zip(taps, ladder.weights.tolist(), strict=True)
    saved_nodes = [*design.circuit.ports, *design.weights.names]
    source_vectors = [f"v(s{index + 1})" for index in range(len(frequencies))]
    return testbench.render_deck(
        "learning",
        frequencies=frequencies,
        amplitude=design.amplitude / float(np.sum(source_gains, axis=0).max()),
        filters=filters,
        mixing_terms=mixing_terms,
        step=testbench.max_step,
        stop=design.config.settling_time * 1.0003,
        saved=[*map(testbench.get_vector_name, saved_nodes), *source_vectors],
    )
