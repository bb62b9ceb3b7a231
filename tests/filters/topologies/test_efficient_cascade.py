"""The efficient cascade's merged branches, against SciPy."""

import numpy as np
import pytest
from scipy import signal

from analogbss.filters.loader import load_specification
from analogbss.filters.topologies import get_topology
from tests.reference.filter_targets import compute_zpk, draw_targets


@pytest.mark.parametrize("use_couplings", [False, True])
def test_merged_graphs_realise_targets_with_less_transconductance(use_couplings):
    ratios = []
    for options in draw_targets(16, 40):
        target = load_specification(None, options).target
        merged, plain = (
            get_topology(name).build_flow_graph(target, use_couplings=use_couplings)
            for name in ("efficient-cascade", "cascade")
        )
        frequencies = np.geomspace(*target.band, 30)
        expected = signal.freqs_zpk(*compute_zpk(options), 2 * np.pi * frequencies)[1]
        assert merged.compute_node_gains(frequencies)["out"] == pytest.approx(expected, abs=5e-3)
        merged_total, plain_total = (
            sum(abs(branch.gain) for branch in graph.amplifiers) for graph in (merged, plain)
        )
        ratios.append(merged_total / plain_total)
    assert max(ratios) < 1 + 1e-9 and np.mean(ratios) < 0.85
