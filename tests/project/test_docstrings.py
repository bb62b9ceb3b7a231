"""Every public function and constructor has typed parameters, documented in numpydoc format."""

import inspect
from annotationlib import Format

import pytest
from numpydoc.docscrape import NumpyDocString

import analogbss
from analogbss import learning

PUBLIC_FUNCTIONS = [
    *filter(inspect.isfunction, (getattr(analogbss, name) for name in analogbss.__all__)),
    analogbss.Signal.sampled,
    learning.BatchFit.fit,
    learning.BatchFit.transform,
]
PUBLIC_CLASSES = [
    analogbss.Network,
    analogbss.Path,
    analogbss.Signal,
    *(getattr(learning, name) for name in learning.__all__),
]
# Their remaining keywords are the parameters of an estimator class, which documents them.
FORWARDING_FUNCTIONS = {"learn", "cosimulate"}


def get_parameters(function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    return [parameter for name, parameter in parameters.items() if name != "self"]


def find_documentation_errors(function):
    """Return the parameters that are undocumented, and the documented ones that do not exist."""
    documented_names = {
        name.strip().lstrip("*")
        for entry in NumpyDocString(inspect.getdoc(function) or "")["Parameters"]
        for name in entry.name.split(",")
        if entry.desc
    }
    return documented_names ^ {parameter.name for parameter in get_parameters(function)}


@pytest.mark.parametrize("function", [*PUBLIC_FUNCTIONS, *PUBLIC_CLASSES])
def test_parameters_are_typed_and_documented(function):
    assert not find_documentation_errors(function)
    for parameter in get_parameters(function):
        assert parameter.annotation is not parameter.empty, parameter.name
        assert parameter.kind != parameter.VAR_KEYWORD or function.__name__ in FORWARDING_FUNCTIONS


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS)
def test_return_value_is_documented(function):
    assert NumpyDocString(inspect.getdoc(function))["Returns"]


def test_undocumented_parameter_is_detected():
    def scale_value(value, gain):
        """Scale a value.

        Parameters
        ----------
        value : float
            The value.
        """

    assert find_documentation_errors(scale_value) == {"gain"}
