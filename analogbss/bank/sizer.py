"""Sizes a bank within its budgets of power, capacitance and area."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analogbss.bank.assembly import assemble_bank
from analogbss.bank.band_sizing import BandSizer, get_shared_bias
from analogbss.bank.bias_groups import group_bands, select_default_span, size_groups
from analogbss.bank.design import BankDesign
from analogbss.common.units import format_quantity
from analogbss.design.base import Design
from analogbss.design.requirements import Requirements
from analogbss.errors import UnreachableError
from analogbss.filters.design import FilterDesign
from analogbss.filters.specification.target import FilterTarget
from analogbss.sizing.request import SizedDesign

# Keeps a suggested budget feasible when it is rounded to three digits.
_SUGGESTION_MARGIN = 1.01
# The fraction of a budget for which the bias currents are scaled.
_BUDGET_FRACTION = 0.95


@dataclass(frozen=True)
class BankSizer:
    """Sizes the bank `name` of `targets`. `requirements` are those of the whole bank."""

    targets: Sequence[FilterTarget]
    band_sizer: BandSizer
    requirements: Requirements
    name: str

    def size_bank(self) -> SizedDesign[BankDesign]:
        """Return the bank with the default sharing of bias lines, or less if a budget needs it.

        A band on a shared line gets the current of the most demanding one, so sharing costs power
        and capacitance. Raises `UnreachableError` if separate lines exceed a budget too.
        """
        span = select_default_span(self.band_sizer, self.targets)
        if self.band_sizer.constraints.optimize == "area":
            span = 0.0
        sized = self._size_with_span(span)
        if not (overruns := self._find_overruns(sized.design)):
            return sized
        sizer = replace(self, band_sizer=replace(self.band_sizer, minimizes_bias=True))
        # Without a noise limit, the currents are above their minimum.
        if not self.band_sizer.has_noise_limit:
            ratio = _BUDGET_FRACTION * min(budget / value for value, budget in overruns.values())
            biases = [ratio * get_shared_bias(design) for design in sized.design.band_designs]
            for min_biases in (biases, None):
                sized = sizer._size_with_span(span, min_biases)
                if not self._find_overruns(sized.design):
                    return sized
        return sizer._reduce_sharing(span, sized)

    def _reduce_sharing(
        self, span: float, shared: SizedDesign[BankDesign]
    ) -> SizedDesign[BankDesign]:
        """Return a bank within the budgets, which `shared`, with groups of `span`, exceeds."""
        separate = self._size_with_span(0.0) if self._has_sharing(span) else shared
        if overruns := self._find_overruns(separate.design):
            raise UnreachableError(self._describe_overruns(overruns))
        if self._has_sharing(math.sqrt(span)):
            partly_shared = self._size_with_span(math.sqrt(span))
            if not self._find_overruns(partly_shared.design):
                return partly_shared
        return separate

    def _has_sharing(self, span: float) -> bool:
        return len(group_bands(self.band_sizer, self.targets, span)) < len(self.targets)

    def _size_with_span(
        self, span: float, min_biases: Sequence[float] | None = None
    ) -> SizedDesign[BankDesign]:
        sizer, targets = self.band_sizer, self.targets
        groups = group_bands(sizer, targets, span)
        designs = size_groups(sizer, targets, groups, min_biases or [0.0] * len(targets))
        sized = self._assemble_bands(designs)
        if shrunk_designs := self._shrink_other_bands(designs, sized.design):
            return self._assemble_bands(shrunk_designs)
        return sized

    def _assemble_bands(self, designs: Sequence[FilterDesign]) -> SizedDesign[BankDesign]:
        sizer = self.band_sizer
        return assemble_bank(
            designs, sizer.constraints, self.requirements, sizer.process, self.name
        )

    def _shrink_other_bands(
        self, designs: Sequence[FilterDesign], bank: BankDesign
    ) -> list[FilterDesign] | None:
        """Resize the bands that are not resonators, so that they give up the excess in proportion.

        Returns None if there is no excess of power or capacitance, or if they cannot remove it.
        """
        totals = {
            index: self._compute_totals(design, design.measured.power)
            for index, design in enumerate(designs)
            if design.constraints.topology != self.band_sizer.resonator.name
        }
        if not totals or self.band_sizer.has_noise_limit:
            return None
        ratios = {
            name: 1 - (value - budget) / sum(total[name] for total in totals.values())
            for name, (value, budget) in self._find_overruns(bank).items()
            if name != "area"
        }
        if not ratios or min(ratios.values()) <= 0:
            return None
        resized = list(designs)
        for index, total in totals.items():
            design = designs[index]
            budgets = {name: ratio * total[name] for name, ratio in ratios.items()}
            constraints = replace(
                design.constraints,
                power=budgets.get("power"),
                total_capacitance=budgets.get("total_capacitance"),
            )
            try:
                resized[index] = self.band_sizer.size_with_constraints(design.target, constraints)
            except UnreachableError:
                return None
        return resized

    def _compute_totals(self, design: Design, power: float) -> dict[str, float]:
        variation = self.band_sizer.process.variation
        return {
            "power": power,
            "total_capacitance": sum(capacitor.value for capacitor in design.circuit.capacitors),
            "area": variation.compute_area(design.transistors, design.circuit),
        }

    def _find_overruns(self, bank: BankDesign) -> dict[str, tuple[float, float]]:
        """Return `(value, budget)` for each total that exceeds its budget."""
        budgets = {
            "power": bank.constraints.power,
            "total_capacitance": bank.constraints.total_capacitance,
            "area": self.requirements.limits.get("area"),
        }
        return {
            name: (value, budget)
            for name, value in self._compute_totals(bank, bank.measured.power).items()
            if (budget := budgets[name]) and value > budget
        }

    def _describe_overruns(self, overruns: dict[str, tuple[float, float]]) -> str:
        def format_assignment(name: str, value: float) -> str:
            metric = BankDesign.metrics.get(name)
            return f"{name}={metric.format_value(value) if metric else format_quantity(value, 'F')}"

        requested = [format_assignment(name, budget) for name, (_, budget) in overruns.items()]
        feasible = [
            format_assignment(name, _SUGGESTION_MARGIN * value)
            for name, (value, _) in overruns.items()
        ]
        return (
            f"{' with '.join(requested)} is infeasible for {len(self.targets)} band(s), even if no "
            f"bias line is shared. It is feasible with {' and '.join(feasible)}"
        )
