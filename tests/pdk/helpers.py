"""Invented model cards, and standalone decks for netlists that are built on them."""

import subprocess

import pytest

from analogbss.circuit import Circuit
from analogbss.circuit.composites import create_instance
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from tests.reference import testbench

BSIM3 = "level=49 version=3.3.0 tox=8e-9 k1=0.55 k2=0.01"
PFET = f".model pch pmos {BSIM3} vth0=-0.65 u0=140\n"
DIODE_CURRENT = 1e-8


def format_nfet(threshold=0.55, name="nch", extra=""):
    return f".model {name} nmos {BSIM3} vth0={threshold} u0=380 {extra}\n"


def format_wrapper(model, instance_parameters=""):
    """Return a subcircuit `nch` around the model `core`, as foundries write them."""
    return (
        ".subckt nch d g s b w=1u l=1u ad=0 as=0 pd=0 ps=0\n"
        f"M1 d g s b core w=w l=l ad=ad as=as pd=pd ps=ps {instance_parameters}\n.ends\n{model}"
    )


def write_process(directory, cards, keys="", nfet="nch", pfet="pch", models='"cards.lib"', vdd=3.3):
    """Write `cards` and a description with the extra `keys`. Return the description's path."""
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "cards.lib").write_text(cards)
    description = directory / "custom.toml"
    description.write_text(
        f'models = {models}\nnfet = "{nfet}"\npfet = "{pfet}"\nvdd = {vdd}\n{keys}'
    )
    return description


def build_mirror(name="mirror"):
    mirror = create_instance("nmirror", "c", ("a", "b"), DIODE_CURRENT)
    return Circuit(
        name, outputs=("a",), currents={"a": DIODE_CURRENT}, voltages={"b": 0.0}
    ).join_circuits([mirror])


def render_mirror(process, name="mirror"):
    """Return the netlist of a mirror whose one port is its gate."""
    return render_transistor_netlist(build_mirror(name), process)


def simulate_mirror(process):
    """Return the mirror's gate voltage from the package's own run."""
    spice_testbench = SpiceTestbench(
        build_mirror(), render_mirror(process), process.create_library()
    )
    return spice_testbench.solve_operating_point()["a"] + process.vref


def solve_in_standalone_deck(netlists):
    """Include every netlist, given by its design's name, and return each mirror's gate voltage."""
    lines = ["title", "Vdd vdd 0 3.3", "Vref vref 0 1.65"]
    for index, name in enumerate(netlists):
        lines += [f".include {index}.cir", f"X{index} gate{index} vdd vref {name}"]
    files = {f"{index}.cir": text for index, text in enumerate(netlists.values())}
    voltages = testbench.run_ngspice("\n".join([*lines, ".op", ".end\n"]), files)
    return [float(voltages[f"v(gate{index})"][0]) for index in range(len(netlists))]


def get_ngspice_error(*netlists):
    """Return what ngspice prints when it rejects a testbench that holds `netlists`."""
    with pytest.raises(subprocess.CalledProcessError) as failure:
        testbench.run_ngspice("\n".join(["title", *netlists, "V1 a 0 1", ".op", ".end\n"]))
    return failure.value.stderr.decode()
