"""Comparison of the simulation levels on the experiments of one cell."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.characterization.experiments import (
    Experiment,
    ExperimentCurve,
    build_experiments,
    get_cell_titles,
)
from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats
from analogbss.common.plotting import Plottable
from analogbss.common.progress import report_progress
from analogbss.common.violations import Violation, format_violations
from analogbss.common.workers import map_parallel
from analogbss.pdk.process import Process
from analogbss.simulation.levels import LEVELS, Level

# Maximum model error, as a fraction of full scale.
CELL_ERROR_LIMIT = 0.02
_MODEL_ERROR = Metric("error", "Model error", "%")


@dataclass(frozen=True, eq=False)
class CurveResult:
    """One curve at each level: current (A) against voltage, or complex gain against frequency."""

    label: str
    x: Floats
    y: dict[Level, NDArray[Any]]

    @property
    def full_scale(self) -> float:
        """The peak magnitude at transistor level."""
        return float(np.abs(self.y["transistor"]).max())

    def compute_relative_error(self, level: Level) -> Floats:
        """Return the error of `level` against transistor level, as a fraction of `full_scale`."""
        return np.asarray(np.abs(self.y[level] - self.y["transistor"]) / self.full_scale)


@dataclass(frozen=True, eq=False)
class ExperimentResult:
    """The simulated `curves` of one `experiment`."""

    experiment: Experiment
    curves: list[CurveResult]

    @property
    def errors(self) -> dict[str, float]:
        """The worst relative error of each model level."""
        return {
            level: max(float(curve.compute_relative_error(level).max()) for curve in self.curves)
            for level in LEVELS[:-1]
        }


@dataclass(frozen=True, eq=False)
class CellComparison(Plottable):
    """The result of `compare` for a cell.

    Attributes
    ----------
    cell, process : str
        Names of the cell and of the process.
    title : str
        Description of the cell.
    results : list of ExperimentResult
        One entry for each experiment.
    """

    cell: str
    process: str
    title: str
    results: list[ExperimentResult]

    @property
    def violations(self) -> list[Violation]:
        """The model errors above `CELL_ERROR_LIMIT`."""
        return [
            Violation(
                _MODEL_ERROR,
                error,
                CELL_ERROR_LIMIT,
                template="{experiment}: the {level} model is off by {value:.2%} of full scale",
                details={"experiment": result.experiment.title, "level": level},
            )
            for result in self.results
            for level, error in result.errors.items()
            if error > CELL_ERROR_LIMIT
        ]

    @property
    def misses(self) -> list[str]:
        """One sentence for each violation."""
        return format_violations(self.violations)

    def summary(self) -> dict[str, Any]:
        """Return the content of compare.json."""
        experiments = [
            {
                "title": result.experiment.title,
                "figure": result.experiment.figure,
                "error": result.errors,
                "peaks": {curve.label: curve.full_scale for curve in result.curves},
            }
            for result in self.results
        ]
        header = {"kind": "cell", "cell": self.cell, "process": self.process}
        return {**header, "experiments": experiments, "misses": self.misses}


def compare_cell(cell: str, process: Process) -> CellComparison:
    """Run every experiment of `cell` at every level."""
    results = []
    for experiment in build_experiments(cell, process):
        report_progress(experiment.title)
        curves = map_parallel(partial(_simulate_curve, experiment), experiment.curves)
        results.append(ExperimentResult(experiment, curves))
    return CellComparison(cell, process.name, get_cell_titles()[cell], results)


def _simulate_curve(experiment: Experiment, curve: ExperimentCurve) -> CurveResult:
    testbenches = {level: curve.testbenches.get_testbench(level) for level in LEVELS}
    if sweep := experiment.sweep:
        gains = {level: testbenches[level].compute_response(sweep)[:, 0, 0] for level in LEVELS}
        return CurveResult(curve.label, sweep.frequencies, gains)
    currents = {
        level: testbenches[level].run_dc_sweep(curve.points).currents[:, -1] for level in LEVELS
    }
    return CurveResult(curve.label, curve.x, currents)
