"""Fixtures of the filter tests."""

import pytest

from tests.filters.helpers import ELLIPTIC, size_and_check_filter


@pytest.fixture(scope="session")
def elliptic_filter(private_cache, tmp_path_factory):
    """The design for `ELLIPTIC` and its directory, which tests must not modify."""
    directory = tmp_path_factory.mktemp("elliptic")
    return size_and_check_filter(directory, ELLIPTIC), directory
