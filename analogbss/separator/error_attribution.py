"""Attribution of a separator's error to its instance groups, by mixed-level simulation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.separator.design import NetworkDesign
from analogbss.signals import Signal
from analogbss.signals.metrics import compute_model_error, compute_sdr
from analogbss.simulation.levels import TestbenchFactory


@dataclass(frozen=True)
class ErrorContribution:
    """The effect of simulating one group at transistor level, relative to all macromodels.

    The field names are keys of compare.json.

    Attributes
    ----------
    group : str
        Name of the instance group.
    cost : float or None
        The largest SDR loss (dB) of any output. It is None if the sources are unknown.
    change : float
        The largest RMS change of any output, divided by that output's standard deviation.
    """

    group: str
    cost: float | None
    change: float


def attribute_errors(
    design: NetworkDesign, testbenches: TestbenchFactory, inputs: Signal, sources: Signal | None
) -> list[ErrorContribution]:
    """Return the contribution of each instance group, in descending order.

    If `sources` is given, it corresponds to the end of `inputs`, and only that part is evaluated.
    """
    report_progress("Simulating one group at a time at transistor level")

    def simulate_mixed_level(transistor_instances: Sequence[str]) -> Signal:
        testbench = testbenches.create_spice_testbench("macromodel", transistor_instances)
        outputs = testbench.run_transient(inputs)
        return outputs.slice_last_samples(len(sources)) if sources else outputs

    # The last group is the largest, so it is started first.
    groups = dict(reversed(design.instance_groups.items()))
    *group_outputs, baseline = map_parallel(simulate_mixed_level, [*groups.values(), []])
    contributions = []
    for group, outputs in zip(groups, group_outputs, strict=True):
        sdr_loss = None
        if sources:
            sdr_loss = float(np.max(compute_sdr(baseline, sources) - compute_sdr(outputs, sources)))
        change = float(compute_model_error(outputs, baseline).max())
        contributions.append(ErrorContribution(group, sdr_loss, change))
    return sorted(
        contributions, key=lambda entry: -(entry.change if entry.cost is None else entry.cost)
    )
