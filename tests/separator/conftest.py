"""Fixtures of the separator tests."""

import pytest

from analogbss.separator.planner import SeparatorCellSelection


@pytest.fixture(scope="session")
def separator_cells(library):
    return SeparatorCellSelection(library.models["amplifier"], library.models["fast_multiplier"])
