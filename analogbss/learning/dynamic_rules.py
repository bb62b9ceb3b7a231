"""The state-space networks of the thesis's chapters 5 and 6. They learn C and D, but not poles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.common.units import parse_choice, parse_quantity
from analogbss.errors import InputError
from analogbss.learning import rule_parameters
from analogbss.learning.batch import MAX_ORDER
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.online_state import OnlineSetup
from analogbss.learning.published_rule import PublishedRule
from analogbss.learning.rule_parameters import NONLINEARITIES


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Feedback(PublishedRule):
    """The thesis's feedback network y = e - C x - D y.

    The rules are d_ij' = rate f(y_i) g(y_j) and c_ijk' = c_rate c_f(y_i) c_g(x_ijk).

    Parameters
    ----------
    order : int, default 2
        The number of poles in each path, from 0 to 4. It applies only without `start`.
    g : str, default "linear"
        The nonlinearity g, with the same choices as `f`.
    c_f : str, optional
        The nonlinearity of the output in the rule for C. The default is `f`.
    c_g : str, optional
        The nonlinearity of the state in the rule for C. The default is `g`.
    c_rate : float or sequence of float, optional
        The learning rate of C in 1/s: one value, or one for each state. The default is `rate`.
    learn : {"cd", "c", "d"}, default "cd"
        The matrices that learn.
    turn : float, default 0
        The seconds for which D and C learn alternately, or 0 if they learn simultaneously.
    """

    order: int = 2
    g: str = "linear"
    c_f: str | None = None
    c_g: str | None = None
    c_rate: Any = None
    learn: str = "cd"
    turn: float = 0.0
    is_feedback = True
    _RULE = rule_parameters.PRODUCT
    _OTHER_RATE_SETTINGS = ("c_rate", "floor")

    def _parse_order(self) -> int:
        return self._parse_integer("order", 0, MAX_ORDER)

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        n, parameters = setup.channel_count, setup.parameters
        d_multipliers = setup.rate_multipliers[: n * n]
        c_multipliers = setup.rate_multipliers[n * n : -n]
        matrix_names = parse_choice(self.learn, ("cd", "c", "d"), "setting learn =")
        d_multipliers *= "d" in matrix_names
        c_multipliers *= "c" in matrix_names
        if self.c_rate is not None:
            c_multipliers *= self._parse_c_rates(len(c_multipliers)) / setup.schedule.rate
        return setup.replace_parameters(
            c_f=self._parse_nonlinearity("c_f", NONLINEARITIES[parameters.f]),
            c_g=self._parse_nonlinearity("c_g", NONLINEARITIES[parameters.g]),
            alternation_time=self._parse_number("turn", "s", allow_zero=True),
        )

    def _parse_c_rates(self, state_count: int) -> Floats:
        values = [self.c_rate] if np.isscalar(self.c_rate) else list(self.c_rate)
        if len(values) not in (1, state_count):
            raise InputError(
                f"c_rate needs one rate, or {state_count}, one for each state; it has {len(values)}"
            )
        return np.array([parse_quantity(value, "", "c_rate", allow_zero=True) for value in values])


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Feedforward(Feedback):
    """The thesis's feedforward network y = C x + D e, whose states are driven by e.

    Only the paths between different channels learn; `start` may also list self paths. C follows
    (5.60), and D follows (5.65).

    Parameters
    ----------
    gradient : bool, default False
        Whether D follows (5.62) instead of (5.65).
    """

    gradient: bool = False
    is_feedback = False

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        uses_gradient = self._parse_boolean("gradient")
        rule = rule_parameters.GRADIENT if uses_gradient else rule_parameters.PRODUCT
        return super()._customize_setup(setup.replace_parameters(rule=rule), period)
