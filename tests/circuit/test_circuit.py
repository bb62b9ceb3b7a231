"""Validation and composition of circuits."""

from dataclasses import replace

import pytest

from analogbss import InputError
from analogbss.circuit import Circuit, Instance
from analogbss.circuit.composites import build_converter


def test_join_rejects_duplicate_instance_name():
    with pytest.raises(InputError, match="defined twice"):
        build_converter("a", "x", 1e-8) + build_converter("a", "y", 1e-8)


def test_circuit_rejects_undefined_bias():
    with pytest.raises(InputError, match="no bias is named"):
        replace(build_converter("a", "x", 1e-8), biases={})


@pytest.mark.parametrize(
    ("cell", "message"), [("absent", "a: no cell is named"), ("amplifier", "a: the pins are")]
)
def test_circuit_rejects_instance_that_matches_no_cell(cell, message):
    with pytest.raises(InputError, match=message):
        Circuit(instances=(Instance("a", cell, {"in": "x", "out": "y"}, "b"),), biases={"b": 1e-8})


def test_circuit_sorts_pins_into_cell_order():
    instance = Instance("a", "amplifier", {"m": "x", "out": "y", "p": "z"}, "b")
    (instance,) = Circuit(instances=(instance,), biases={"b": 1e-8}).instances
    assert list(instance.pins) == ["p", "m", "out"] and instance.output == "y"
