"""The ringing and headroom checks of a separator."""

import pytest

import analogbss
from analogbss import Network, Path, UnreachableError
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.network.ladder import Ladder
from analogbss.network.mixing import create_random_network
from analogbss.separator.checks import has_ringing
from analogbss.separator.planner import plan_separator
from analogbss.separator.topology import build_separator_circuit
from analogbss.simulation import levels


def test_has_ringing_detects_undamped_loop(process, library, separator_cells):
    network = Network(2, (Path(1, 2, d=1.3), Path(2, 1, d=-1.3)))
    ladders = [Ladder.from_path(path) for path in network.paths]
    undamped_sizing = plan_separator(network, ladders, separator_cells, 2e4, 0, 1)
    circuit = build_separator_circuit(network, ladders, undamped_sizing, library)
    netlist = render_transistor_netlist(circuit, process, library)
    assert has_ringing(levels.TestbenchFactory(circuit, library, netlist), 0.025)


def test_infeasible_amplitude_error_suggests_amplitude():
    message = r"amplitude=1 V is infeasible: .* valid range .* feasible with an --amplitude of \d"
    with pytest.raises(UnreachableError, match=message):
        analogbss.map(create_random_network(1), amplitude="1V")
