"""The online rules for static mixtures: the thesis's chapters 2 to 4, and those of two papers.

In the equations, a prime on a weight is its time derivative, and on a vector is the transpose.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from analogbss.errors import InputError
from analogbss.learning import rule_parameters
from analogbss.learning.docstrings import inherit_parameter_docs
from analogbss.learning.initialization import parse_square_matrix
from analogbss.learning.online_state import OnlineSetup
from analogbss.learning.published_rule import PublishedRule
from analogbss.learning.rule_parameters import RateSchedule


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class HeraultJutten(PublishedRule):
    """The Hérault-Jutten network y = e - D y, with d_ij' = rate f(y_i) g(y_j).

    Parameters
    ----------
    g : str, default "linear"
        The nonlinearity g, with the same choices as `f`.
    """

    g: str = "linear"
    is_feedback = True
    _RULE = rule_parameters.PRODUCT


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class LinearHeraultJutten(PublishedRule):
    """The thesis's (2.26), which minimizes the outputs' power and only decorrelates them."""

    f: str = field(init=False, default="linear")
    is_feedback = True
    _RULE = rule_parameters.LINEAR


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Gradient(PublishedRule):
    """The gradient rule W' = rate (W^-T - f(y) e').

    Parameters
    ----------
    bias : bool, default False
        Whether to learn an offset too: y = W e + b, with b' = -rate f(y).
    """

    bias: bool = False
    _RULE = rule_parameters.GRADIENT
    _WHITENS_INPUTS = True

    def _create_default_schedule(
        self, update_rms: float, period: float, sample_count: int
    ) -> RateSchedule:
        # Unlike those of the other rules, its steps do not grow with W, so its rate is higher.
        return super()._create_default_schedule(update_rms / 5, period, sample_count)

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        setup.rate_multipliers[-setup.channel_count :] = self._parse_boolean("bias")
        return setup


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Infomax(Gradient):
    """Bell and Sejnowski's rule: the gradient rule with f = tanh(y / 2)."""

    f: str = field(init=False, default="logistic")


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class NaturalGradient(PublishedRule):
    """The natural-gradient rule W' = rate (I - f(y) y') W."""

    _RULE = rule_parameters.NATURAL


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class BiasRemoval(NaturalGradient):
    """Douglas, Cichocki and Amari's natural gradient for noisy sensors.

    Parameters
    ----------
    noise : float or array_like
        The standard deviation in volts of the Gaussian noise on each channel, or its covariance
        matrix. It is required.
    """

    noise: Any = None

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        if self.noise is None:
            raise InputError("this method needs the setting noise, the sensors' RMS noise")
        if np.isscalar(self.noise):
            noise_rms = self._parse_number("noise", "V", allow_zero=True)
            covariance = noise_rms**2 * np.eye(setup.channel_count)
        else:
            covariance = parse_square_matrix(self.noise, setup.channel_count, "noise")
        matrix = setup.input_matrix
        return replace(setup, noise_covariance=matrix @ covariance @ matrix.T)


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class EASI(PublishedRule):
    """Cardoso and Laheld's rule W' = rate (I - y y' - f(y) y' + y f(y)') W."""

    _RULE = rule_parameters.EASI


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class VariableRateEASI(PublishedRule):
    """Normalised EASI, by default on the schedule of Wang et al. with a floor for tracking."""

    _RULE = rule_parameters.NORMALISED_EASI

    def _create_default_schedule(
        self, update_rms: float, period: float, sample_count: int
    ) -> RateSchedule:
        return RateSchedule(
            rate=0.014 / period, decay=0.025 / period, hold=200 * period, floor=0.0017 / period
        )


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class RLS(PublishedRule):
    """Nonlinear PCA of the whitened mixtures by recursive least squares, which needs no rate.

    Parameters
    ----------
    f : str, default "tanh"
        The nonlinearity f: linear, cubic, sinh, tanh, sign, logistic, or f_a to f_d.
    forgetting : float, default 0.982
        The forgetting factor: the fraction of the correlation that is retained at each sample.
    """

    f: str = "tanh"
    forgetting: float = 0.982
    rate: None = field(init=False, default=None)
    decay: None = field(init=False, default=None)
    hold: None = field(init=False, default=None)
    halving: None = field(init=False, default=None)
    floor: None = field(init=False, default=None)
    start: None = field(init=False, default=None)
    _RULE = rule_parameters.RLS
    _WHITENS_INPUTS = True

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        if (forgetting_factor := self._parse_number("forgetting")) > 1:
            raise InputError(f"forgetting must be at most 1, not {forgetting_factor:g}")
        return setup.replace_parameters(leak_fraction=1 - forgetting_factor)

    def _suggest_setting(self, rate: float) -> str:
        return f"Raise the setting forgetting from {self.forgetting} toward 1"


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Rule323(PublishedRule):
    """The thesis's (3.23): W' = rate (I - Z / diag Z) W^-T, with Z' = f(y) g(y)' - leak Z.

    Parameters
    ----------
    g : str, default "linear"
        The nonlinearity g, with the same choices as `f`.
    leak : float, optional
        The decay rate of Z in 1/s. The default is twice the learning rate. The thesis has no leak,
        which makes the weights oscillate.
    """

    g: str = "linear"
    leak: float | None = None
    _RULE = rule_parameters.MEMORY_GRADIENT

    def _customize_setup(self, setup: OnlineSetup, period: float) -> OnlineSetup:
        leak = 2 * setup.schedule.rate
        if self.leak is not None:
            leak = self._parse_number("leak", allow_zero=True)
        return setup.replace_parameters(leak_fraction=min(1.0, leak * period))


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Rule327(Rule323):
    """The thesis's (3.27), which is (3.23) with W in place of W^-T."""

    _RULE = rule_parameters.MEMORY_NATURAL


@inherit_parameter_docs
@dataclass(kw_only=True, eq=False)
class Rule319(Rule323):
    """The thesis's (3.19), which is (3.23) without nonlinearities, and only decorrelates."""

    f: str = field(init=False, default="linear")
    g: str = field(init=False, default="linear")
