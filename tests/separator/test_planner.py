"""Feasibility of a separator's initial sizing, and the errors for infeasible networks."""

import re
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import analogbss
from analogbss import InputError, Network, Path, UnreachableError
from analogbss.network.ladder import Ladder
from analogbss.network.mixing import create_random_network
from analogbss.network.stability import require_stability
from analogbss.separator.planner import plan_separator

TIME_SCALE_RANGE = r"time-scale from (\S+) to (\S+) is feasible"
WILD_VALUES = st.builds(
    lambda sign, exponent: sign * 10.0**exponent,
    st.sampled_from([1, 1, 1, -1, 0]),
    st.floats(-90, 90),
)


@st.composite
def draw_wild_path(draw):
    """Draw a path of order 0 to 4 whose coefficients have any sign and span 180 decades."""
    order = draw(st.integers(0, 4))
    values = draw(st.lists(WILD_VALUES, min_size=2 * order + 1, max_size=2 * order + 1))
    return Path(1, 2, tuple(values[:order]), tuple(values[order:-1]), values[-1])


@st.composite
def draw_feasible_path(draw):
    """Draw a low-pass path of order 1 to 4, with real poles within a decade at 10 Hz to 30 kHz."""
    exponents = draw(st.lists(st.floats(0, 1), min_size=1, max_size=4))
    poles = -2 * np.pi * 10 ** (draw(st.floats(1, 3.5)) + np.array(exponents))
    a = np.poly(poles)[:0:-1]
    c = np.r_[draw(st.floats(0.1, 1)) * a[0], np.zeros(len(a) - 1)]
    return Path(1, 2, tuple(a.tolist()), tuple(c.tolist()), draw(st.floats(-1, 1)))


def plan_capacitances(path, cells):
    """Return the state capacitances of `path` in a 2x2 separator."""
    network = Network(2, (path, Path(2, 1, d=0.1)))
    require_stability(network)
    ladders = [Ladder.from_path(network_path) for network_path in network.paths]
    return plan_separator(network, ladders, cells, 2e4, 0, 1).state_capacitances[0]


@given(draw_wild_path(), draw_feasible_path())
def test_wild_coefficients_are_planned_or_rejected(separator_cells, wild_path, feasible_path):
    """The planner may reject `wild_path`, but must accept `feasible_path`."""
    capacitances = list(plan_capacitances(feasible_path, separator_cells))
    assert len(capacitances) == feasible_path.order
    with suppress(InputError):
        capacitances += list(plan_capacitances(wild_path, separator_cells))
    assert all(1e-12 <= capacitance <= 500e-12 for capacitance in capacitances)


@pytest.mark.parametrize(("time_scale", "cause"), [(1, "too slow"), (1e7, "too fast")])
def test_infeasible_time_scale_error_gives_feasible_range(thesis_file, time_scale, cause):
    message = rf"time_scale=\S+ is infeasible: .*{cause} for the"
    with pytest.raises(UnreachableError, match=message) as caught:
        analogbss.map(thesis_file, time_scale=time_scale)
    minimum, maximum = map(float, re.search(TIME_SCALE_RANGE, str(caught.value)).groups())
    assert 2 < minimum < 3
    assert maximum > 1e4


def test_suggested_time_scale_is_feasible(thesis_file):
    with pytest.raises(UnreachableError) as caught:
        analogbss.map(thesis_file)
    time_scale = re.search(TIME_SCALE_RANGE, str(caught.value))[1]
    assert not analogbss.map(thesis_file, time_scale=time_scale).misses


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (
            create_random_network(1),
            {"load": "1nF"},
            r"load=1 nF is infeasible: .* feasible with a --load of \d",
        ),
        (
            Network(2, (Path(1, 2, d=1e4),)),
            {},
            r"active constraint .* Weights up to \d+ are feasible",
        ),
        (
            Network(2, (Path(1, 2, (1e8, 1.0), (1e3, 0)),)),
            {},
            "too far apart or their Q is too high",
        ),
        (
            Network(2, (Path(1, 2, (30,), (9,)), Path(2, 1, (3e7,), (9,)))),
            {},
            "no time scale is feasible",
        ),
        (create_random_network(1, 16), {}, "the limit is 1000"),
    ],
)
def test_infeasible_error_names_active_constraint(network, options, message):
    with pytest.raises(UnreachableError, match=message):
        analogbss.map(network, **options)
