"""The public function `characterize`."""

from collections.abc import Iterable

from analogbss.characterization import load_cell_models
from analogbss.characterization.experiments import get_base_cell, parse_cell_name
from analogbss.characterization.process_loader import load_process
from analogbss.circuit import CellModelLibrary, get_default_cells
from analogbss.common.atomic_io import PathLike
from analogbss.common.defaults import PROCESS


def characterize(
    cells: Iterable[str] | str = (), *, process: PathLike = PROCESS, refresh: bool = False
) -> CellModelLibrary:
    """Fit the behavioural models of cells to a process, or read them from the cache.

    Parameters
    ----------
    cells : str or iterable of str, optional
        Names of the cells. By default, all except the low-power amplifiers, the limiter and the
        learning cells.
    process : str or path, optional
        Name of a built-in process, or path of a process description.
    refresh : bool, optional
        Measure the cells in ngspice again, even if their models are cached.

    Returns
    -------
    CellModelLibrary
        `models[name]` has `valid_currents`, `reach`, `error` and `at(current)`.
    """
    names = [cells] if isinstance(cells, str) else cells
    base_names = [get_base_cell(parse_cell_name(name)) for name in names]
    return load_cell_models(
        load_process(process), base_names or get_default_cells().default_names, refresh
    )
