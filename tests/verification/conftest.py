import pytest

import analogbss


@pytest.fixture(scope="session")
def lowpass_directory(private_cache, tmp_path_factory):
    """The directory of a second-order 1 kHz low-pass filter. Tests must not modify it."""
    directory = tmp_path_factory.mktemp("lowpass")
    analogbss.size(None, directory, order=2, freq="1k")
    return directory
