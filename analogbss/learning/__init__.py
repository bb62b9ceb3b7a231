"""Estimators that learn to separate mixtures. Each is a class with `fit` and `transform`.

The classes are imported on first use, because they load SciPy and Numba.
"""

from collections.abc import Callable
from typing import Any

from analogbss.errors import InputError
lazy from analogbss.learning.adjoint import Adjoint
lazy from analogbss.learning.base import Estimator
lazy from analogbss.learning.batch import BatchFit
lazy from analogbss.learning.divergence import CICA, KLICA, NCICA, CauchySchwarzICA, EuclideanICA
lazy from analogbss.learning.dynamic_rules import Feedback, Feedforward
lazy from analogbss.learning.edgeworth import Edgeworth, EdgeworthRBF
lazy from analogbss.learning.online import Online
lazy from analogbss.learning.static_rules import (
    EASI,
    RLS,
    BiasRemoval,
    Gradient,
    HeraultJutten,
    Infomax,
    LinearHeraultJutten,
    NaturalGradient,
    Rule319,
    Rule323,
    Rule327,
    VariableRateEASI,
)

# A factory for each value of --method. Naming a class outside a lambda would import it at once.
METHODS: dict[str, Callable[[], Estimator]] = {
    "batch": lambda: BatchFit(),
    "online": lambda: Online(),
    "feedback": lambda: Feedback(),
    "feedforward": lambda: Feedforward(),
    "adjoint": lambda: Adjoint(),
    "herault-jutten": lambda: HeraultJutten(),
    "linear-herault-jutten": lambda: LinearHeraultJutten(),
    "gradient": lambda: Gradient(),
    "natural-gradient": lambda: NaturalGradient(),
    "infomax": lambda: Infomax(),
    "easi": lambda: EASI(),
    "rule-3.19": lambda: Rule319(),
    "rule-3.23": lambda: Rule323(),
    "rule-3.27": lambda: Rule327(),
    "variable-rate-easi": lambda: VariableRateEASI(),
    "rls": lambda: RLS(),
    "bias-removal": lambda: BiasRemoval(),
    "edgeworth": lambda: Edgeworth(),
    "edgeworth-rbf": lambda: EdgeworthRBF(),
    "nc-ica": lambda: NCICA(),
    "c-ica": lambda: CICA(),
    "kl-ica": lambda: KLICA(),
    "euclidean-ica": lambda: EuclideanICA(),
    "cauchy-schwarz-ica": lambda: CauchySchwarzICA(),
}

__all__ = [
    "CICA",
    "EASI",
    "KLICA",
    "NCICA",
    "RLS",
    "Adjoint",
    "BatchFit",
    "BiasRemoval",
    "CauchySchwarzICA",
    "Edgeworth",
    "EdgeworthRBF",
    "EuclideanICA",
    "Feedback",
    "Feedforward",
    "Gradient",
    "HeraultJutten",
    "Infomax",
    "LinearHeraultJutten",
    "NaturalGradient",
    "Online",
    "Rule319",
    "Rule323",
    "Rule327",
    "VariableRateEASI",
]


def create_estimator(method: str, order: int | None = None, **settings: Any) -> Estimator:
    """Create the estimator for a key of `METHODS`. A static method accepts only `order` 0."""
    estimator = METHODS[method]()
    if "sample_rate" in settings:
        raise InputError("sample_rate cannot be set: it is taken from the recording")
    if order or (order == 0 and "order" in estimator.get_setting_names()):
        settings["order"] = order
    return estimator.set_params(**settings)
