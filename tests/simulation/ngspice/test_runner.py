"""Failures that ngspice reports with exit status 0, each reproduced in the real program."""

from dataclasses import replace

import jinja2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analogbss import InputError, Signal, SimulatorError
from analogbss.circuit import Capacitor, Circuit
from analogbss.circuit.composites import build_converter, create_instance
from analogbss.netlisting.rendering import render_template, render_transistor_netlist
from analogbss.pdk.netlist_validation import validate_netlist
from analogbss.signals.rawfile import read_raw
from analogbss.simulation.ngspice import runner
from analogbss.simulation.ngspice.runner import AC, OPERATING_POINT, TRANSIENT, ExpectedPlot
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from analogbss.simulation.testbench import LogSweep

DIVIDER = "title\nV1 a 0 dc 3 ac 1\nR1 a b 2k\nR2 b 0 1k\n"
EXPECTED_OPERATING_POINT = [ExpectedPlot(OPERATING_POINT, ["v(b)"])]


def run_body(body, expected=EXPECTED_OPERATING_POINT, **options):
    return runner.run_deck(body + ".end\n", expected, **options)


def test_run_selects_plots_by_name():
    expected_plots = [
        ExpectedPlot(TRANSIENT, end=1e-3),
        *EXPECTED_OPERATING_POINT,
        ExpectedPlot(AC, ["v(b)"], 100),
    ]
    tran, op, ac = run_body(DIVIDER + ".tran 1e-4 1e-3\n.op\n.ac dec 1 1 100\n", expected_plots)
    assert tran.vectors["v(b)"][-1] == op.vectors["v(b)"][0] == pytest.approx(1)
    np.testing.assert_allclose(ac.vectors["v(b)"], [1 / 3] * 3)


def test_run_ignores_user_configuration(tmp_path, monkeypatch):
    (tmp_path / ".spiceinit").write_text("set filetype=ascii\noption rshunt=1\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SPICE_ASCIIRAWFILE", "1")
    assert run_body(DIVIDER + ".op\n")[0].vectors["v(b)"][0] == pytest.approx(1)


def test_run_limits_ngspice_to_one_thread(fake_ngspice):
    fake_ngspice('[ "$OMP_THREAD_LIMIT" = 1 ] && exec "$REAL" "$@"')
    assert run_body(DIVIDER + ".op\n")[0].vectors["v(b)"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("body", "expected", "cause"),
    [
        (DIVIDER + "B1 c 0 v=1/(v(a)-3)\n.op\n", EXPECTED_OPERATING_POINT, "overflowed"),
        (DIVIDER + "C1 b c 1p\nC2 c 0 1p\n.op\n", EXPECTED_OPERATING_POINT, "singular matrix"),
        (DIVIDER + "V2 c 0\nR3 c 0 1\n.op\n", EXPECTED_OPERATING_POINT, "has no value"),
        (
            DIVIDER + ".model n nmos nfs=1e11 uexp=0.1\nM1 b a 0 0 n\n.op\n",
            EXPECTED_OPERATING_POINT,
            "unrecognized",
        ),
        (
            DIVIDER + ".save v(a) v(typo)\n.op\n",
            [ExpectedPlot(OPERATING_POINT, ["v(typo)"])],
            "lacks",
        ),
        (DIVIDER + ".op\n", [ExpectedPlot(TRANSIENT)], "no transient"),
        (DIVIDER + "X1 a b nothing\n.op\n", EXPECTED_OPERATING_POINT, "unknown subckt"),
        (DIVIDER + ".tran 1e-4 1e-3\n", [ExpectedPlot(TRANSIENT, end=2e-3)], "aborted .* at 0.001"),
        (
            DIVIDER + "B1 c 0 v=time < 5e-4 ? 0 : (v(c) > 0.5 ? 0 : 1)\n.tran 1e-5 1e-3\n",
            [ExpectedPlot(TRANSIENT, end=1e-3)],
            "(?i)timestep too small",
        ),
        (
            DIVIDER
            + 'A1 %v([c]) f\n.model f filesource(file="gone.txt" amploffset=[0] amplscale=[1])\n'
            "R3 c 0 1\n.tran 1e-4 1e-3\n",
            [ExpectedPlot(TRANSIENT, end=1e-3)],
            "cannot open file",
        ),
    ],
    ids=[
        "division by zero",
        "no DC path",
        "empty value",
        "forgotten level",
        "unknown saved name",
        "missing analysis",
        "unknown subcircuit",
        "short run",
        "aborted transient",
        "missing input file",
    ],
)
def test_run_rejects_invalid_output(body, expected, cause):
    with pytest.raises(SimulatorError, match=cause):
        run_body(body, expected)


def test_run_accepts_gmin_stepping():
    plots = run_body(DIVIDER + ".options noopiter\n.op\n")
    assert plots[0].vectors["v(b)"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("exit 0", "wrote no operating point"),
        ("kill -9 $$", "exit status"),
        ("exec sleep 30", "stopped after"),
        (
            '"$REAL" "$@"; head -c $(($(wc -c < out.raw) - 4)) out.raw > cut; mv cut out.raw',
            "truncated",
        ),
    ],
)
def test_run_rejects_empty_killed_timed_out_or_truncated_process(fake_ngspice, script, cause):
    fake_ngspice(script)
    with pytest.raises(SimulatorError, match=cause):
        run_body(DIVIDER + ".op\n", timeout=1)


RAW_DATA = (
    b"Title: t\nPlotname: Operating Point\nFlags: real\nNo. Variables: 2\nNo. Points: 1\n"
    b"Variables:\n\t0\tv(a)\tvoltage\n\t1\tv(b)\tvoltage\nBinary:\n"
    + np.array([3.0, 1.0]).tobytes()
)


@given(st.integers(1, len(RAW_DATA) - 1))
def test_read_raw_rejects_truncation_at_any_length(length):
    assert read_raw(RAW_DATA)[OPERATING_POINT].vectors["v(b)"] == 1
    with pytest.raises(ValueError, match="truncated"):
        read_raw(RAW_DATA[:length])


def test_testbench_rejects_latched_operating_point(process, library):
    # The amplifier's positive feedback outweighs the converter, so the rails are stable states.
    circuit = Circuit("latch", ("in",), ("out",)) + build_converter(
        "c", "out", 1e-8, base_node="in"
    )
    circuit += create_instance("amplifier", "a", ("out", "vref", "out"), 3e-8)
    netlist = render_transistor_netlist(circuit, process, library).replace(
        "v(out)=2.5", "v(out)=4.5"
    )
    testbench = SpiceTestbench(circuit, netlist, library)
    for analysis in (
        testbench.solve_operating_point,
        lambda: testbench.run_ac(LogSweep(1, 10), ["in"]),
        lambda: testbench.run_transient(Signal.sampled([0, 0.01, 0], 1e3)),
    ):
        with pytest.raises(SimulatorError, match=r"node out is at .* latched operating point"):
            analysis()


def test_transient_preserves_every_input_sample(library):
    wire = Circuit("wire", ("a",), ("b",))
    testbench = SpiceTestbench(wire, ".subckt wire a b vdd vref\nR1 a b 1\n.ends\n", library)
    signal = Signal(7 + np.arange(300) / 48e3, np.random.default_rng(0).uniform(-1, 1, 300))
    np.testing.assert_allclose(testbench.run_transient(signal).values, signal.values, atol=1e-5)
    with pytest.raises(InputError, match="limit is"):
        replace(testbench, max_step=1e-12).run_transient(signal)


def test_ac_correction_removes_level_2_gain_error(process, library):
    circuit = Circuit("pole", ("in",), ("out",), capacitors=(Capacitor("c", "out", 1e-9),))
    circuit += build_converter("a", "out", 1e-8, base_node="in")
    netlist = render_transistor_netlist(circuit, process, library)
    open_loop_circuit = replace(circuit, inputs=("in", "out"), outputs=())
    sweep = SpiceTestbench(open_loop_circuit, netlist, library).run_dc_sweep(
        {"in": np.array([-1e-3, 1e-3])}
    )
    pole = np.diff(sweep.currents[:, 1])[0] / 2e-3 / 1e-9
    testbench = SpiceTestbench(circuit, netlist, library)
    pole_sweep = LogSweep(pole / 2 / np.pi, pole / 2 / np.pi)
    assert abs(testbench.compute_response(pole_sweep)[0, 0, 0] - 1 / (1 + 1j)) < 0.001
    assert (
        0.002
        < abs(
            replace(testbench, corrects_ac=False).run_ac(pole_sweep, ["in"]).voltages[0, 0]
            - 1 / (1 + 1j)
        )
        < 0.01
    )


def test_render_rejects_undefined_variable():
    with pytest.raises(jinja2.UndefinedError):
        render_template("op")


def test_render_formats_numbers_without_prefixes(process):
    circuit = Circuit(voltages={"w": np.float64(1e6)})
    assert "Vw w vref 1000000\n" in render_transistor_netlist(circuit, process)
    with pytest.raises(InputError, match="nan"):
        render_transistor_netlist(Circuit(voltages={"w": np.nan}), process)


@pytest.mark.parametrize("name", ["time", "temper", "gnd", "Out", "a b", "a\n.control", "a\n", ""])
def test_circuit_rejects_name_that_ngspice_misreads(name):
    with pytest.raises(InputError, match="cannot be a name"):
        build_converter("c", name, 1e-8)


@pytest.mark.parametrize("line", [".control", " .CONTROL", "*# echo hi", ".include x", ".lib x tt"])
def test_validate_netlist_reports_line_of_command(line):
    with pytest.raises(InputError, match=r"my\.cir, line 3"):
        validate_netlist(f"* fine\nR1 a b 1\n{line}\n", "my.cir")
