"""Cell models fitted to a process from ngspice sweeps, and their cache."""

from analogbss.characterization.cache import load_cell_models

__all__ = ["load_cell_models"]
