"""Runs one input through every simulation level of a design, and compares the outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from analogbss.common.plotting import Plottable
from analogbss.common.progress import report_progress
from analogbss.common.violations import Violation, format_violations
from analogbss.common.workers import open_worker_pool
from analogbss.design.base import Design
from analogbss.design.metrics import MODEL_ERROR
from analogbss.signals import Signal
from analogbss.signals.metrics import compute_model_error
from analogbss.simulation.levels import Level

MODEL_ERROR_LIMIT = 0.01


@dataclass(frozen=True, eq=False)
class DesignComparison[DesignT: Design](Plottable, ABC):
    """The results of every simulation level for one design. Each design kind subclasses it."""

    design: DesignT

    @property
    @abstractmethod
    def violations(self) -> list[Violation]:
        """The design's violations, and any further ones that this comparison shows."""

    @property
    def misses(self) -> list[str]:
        """One sentence for each of `violations`."""
        return format_violations(self.violations)

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Return the content of compare.json."""


def simulate_levels[Result](
    design: Design, inputs: Signal, levels: Sequence[Level], concurrent_task: Callable[[], Result]
) -> tuple[dict[Level, Signal], Result]:
    """Run `inputs` at each of `levels`, and call `concurrent_task` while ngspice runs.

    Returns the outputs by level, and the result of `concurrent_task`.
    """
    report_progress(f"Simulating at {', '.join(levels)} level")
    testbenches = design.testbenches
    # The behavioural model runs first, so that an invalid input is rejected without delay.
    outputs: dict[Level, Signal] = {"behavioural": testbenches.behavioural.run_transient(inputs)}
    with open_worker_pool() as pool:
        futures = {
            level: pool.submit(testbenches.get_testbench(level).run_transient, inputs)
            for level in levels
            if level != "behavioural"
        }
        result = concurrent_task()
        return outputs | {level: future.result() for level, future in futures.items()}, result


def compute_model_errors(outputs: Mapping[Level, Signal]) -> dict[str, list[float]]:
    """Return each model level's relative error at each output, against transistor level."""
    return {
        level: compute_model_error(signal, outputs["transistor"]).tolist()
        for level, signal in outputs.items()
        if level != "transistor"
    }


def find_model_violations(errors_by_level: Mapping[str, Sequence[float]]) -> list[Violation]:
    """Return a violation for each level whose error exceeds `MODEL_ERROR_LIMIT` at any output."""
    return [
        Violation(
            MODEL_ERROR,
            max(errors),
            MODEL_ERROR_LIMIT,
            template="the {level} model's error is {value:.2%}, above {limit:.0%}",
            details={"level": level},
        )
        for level, errors in errors_by_level.items()
        if max(errors, default=0.0) > MODEL_ERROR_LIMIT
    ]
