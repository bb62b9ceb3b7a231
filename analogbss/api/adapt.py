"""The public function `adapt`."""

from collections.abc import Iterable

from analogbss.adaptive.design import AdaptiveDesign
from analogbss.adaptive.simulation import AdaptationResult, run_adaptive, run_warmup
from analogbss.api.adaptation_files import (
    check_adaptation_output,
    resample_outputs,
    write_adaptation,
)
from analogbss.api.arguments import Quantity, open_design, open_signal, parse_design_level
from analogbss.circuit.schedule import CircuitState
from analogbss.common.atomic_io import PathLike
from analogbss.common.progress import report_progress
from analogbss.common.units import parse_quantity
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.signals import Signal


def adapt(
    design: Design | PathLike,
    input: Signal | PathLike,
    output: PathLike | None = None,
    *,
    level: str | None = None,
    transistors: Iterable[str] | str = (),
    handover: Quantity = 0.0,
    start: CircuitState | None = None,
    interpolation: str | None = None,
) -> AdaptationResult:
    """Run mixtures through an adaptive separator, and record its weights as they adapt.

    Parameters
    ----------
    design : Design, str or path
        An adaptive design or its directory.
    input : Signal, str or path
        The mixtures, as a signal or a signal file.
    output : str or path, optional
        Directory for the outputs, weights.csv and learned.toml. By default nothing is written.
    level : {"behavioural", "macromodel", "transistor"}, optional
        Default "behavioural", or "macromodel" if `transistors` is given.
    transistors : str or iterable of str, optional
        Groups, instances or * patterns that run at transistor level among macromodels.
    handover : quantity, optional
        Time in s until which the behavioural model runs. `level` continues from its state.
    start : CircuitState, optional
        The `state` of an earlier run, whose last sample is this run's first.
    interpolation : {"band-limited", "linear"}, optional
        Waveform between the samples. By default audio is band-limited and a table is linear.

    Returns
    -------
    AdaptationResult
        The signals `outputs` and `weights`, the weights' `names`, the learned `network`, and the
        final `state`.
    """
    design = open_design(design)
    if not isinstance(design, AdaptiveDesign):
        raise InputError("this design does not learn; make one with map --adaptive")
    run_level, transistor_instances = parse_design_level(design, level, transistors)
    # Rejects an invalid mix of levels before the input is read.
    design.testbenches.get_testbench(run_level, transistor_instances)
    check_adaptation_output(output, input)
    inputs = open_signal(input, design, interpolation)
    report_progress(f"Simulating at {run_level} level")
    switch_time = parse_quantity(handover, "s", "handover", allow_zero=True)
    warmup_run, remaining_inputs = run_warmup(
        design, inputs.to_resolving_grid(), switch_time, start
    )
    initial_state = warmup_run.state if warmup_run else start
    result = run_adaptive(design, remaining_inputs, run_level, transistor_instances, initial_state)
    result = resample_outputs(warmup_run.append_run(result) if warmup_run else result, inputs)
    if output is not None:
        write_adaptation(output, result, input)
    return result
