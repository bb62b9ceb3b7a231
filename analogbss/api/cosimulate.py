"""The public function `cosimulate`."""

from typing import Any

from analogbss.adaptive.cosimulation import (
    CosimulationResult,
    LearningRuleFunction,
    cosimulate_design,
)
from analogbss.api.adaptation_files import (
    check_adaptation_output,
    resample_outputs,
    write_adaptation,
)
from analogbss.api.arguments import open_design, open_signal
from analogbss.common.atomic_io import PathLike
from analogbss.common.progress import report_progress
from analogbss.common.units import parse_choice
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.learning import METHODS, create_estimator
from analogbss.learning.base import Estimator
from analogbss.separator.design import NetworkDesign
from analogbss.signals import Signal
from analogbss.simulation.levels import parse_level


def cosimulate(
    design: Design | PathLike,
    input: Signal | PathLike,
    output: PathLike | None = None,
    *,
    law: str | Estimator | LearningRuleFunction = "online",
    level: str = "transistor",
    interpolation: str | None = None,
    **settings: Any,
) -> CosimulationResult:
    """Run a separator's signal path in ngspice, in lock-step with a learning rule in Python.

    Parameters
    ----------
    design : Design, str or path
        A separator, fixed or adaptive, or its directory.
    input : Signal, str or path
        The mixtures, as a signal or a signal file.
    output : str or path, optional
        Directory for the outputs, weights.csv and learned.toml. By default nothing is written.
    law : str, estimator or callable, optional
        The name of an online method, an instance of one, or a function that takes the present
        sample and returns each weight's change per second.
    level : {"transistor", "macromodel"}, optional
        Level of the signal path.
    interpolation : {"band-limited", "linear"}, optional
        Waveform between the samples. By default audio is band-limited and a table is linear.
    **settings
        Parameters of the estimator class, if `law` is a method's name.

    Returns
    -------
    CosimulationResult
        The signals `outputs` and `weights`, the weights' `names`, the learned `network`, and the
        number of `rejected` ngspice steps.

    Raises
    ------
    LawError
        If the function `law` raises an exception or returns invalid rates.
    """
    design = open_design(design)
    if not isinstance(design, NetworkDesign):
        raise InputError("a filter has no weights to learn; co-simulation needs a separator")
    if isinstance(law, str):
        law = create_estimator(parse_choice(law, METHODS, "method"), **settings)
    elif settings:
        raise InputError(f"{min(settings)} is a setting, which only a method's name takes")
    check_adaptation_output(output, input)
    inputs = open_signal(input, design, interpolation)
    report_progress("Simulating in lock-step")
    result = cosimulate_design(design, inputs.to_regular_grid(), law, parse_level(level))
    result = resample_outputs(result, inputs)
    if output is not None:
        write_adaptation(output, result, input)
    return result
