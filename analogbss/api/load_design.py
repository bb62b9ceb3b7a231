"""The public function `load_design`."""

from analogbss.common.atomic_io import PathLike
from analogbss.design.base import Design
from analogbss.design.serialization import read_design


def load_design(folder: PathLike) -> Design:
    """Load the design that `map`, `size` or `demo` wrote.

    Parameters
    ----------
    folder : str or path
        Design directory, which contains design.json and circuit.cir.

    Returns
    -------
    Design
        An instance of the stored kind's design class.

    Raises
    ------
    InputError
        If a file is missing or damaged, or has an unsupported format.
    """
    return read_design(folder)
