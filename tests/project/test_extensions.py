"""A topology, a cell and a design kind from outside the package, each with one registration."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest

import analogbss
from analogbss import InputError
from analogbss.characterization import load_cell_models
from analogbss.circuit import VREF, Capacitor, Cell, Circuit, register_cell, unregister_cell
from analogbss.circuit.composites import create_instance
from analogbss.common.metric import Metric, index_metrics
from analogbss.design.base import Design
from analogbss.design.comparison import DesignComparison, compute_model_errors, simulate_levels
from analogbss.design.kind import register_design_kind, unregister_design_kind
from analogbss.design.metrics import SHARED_METRICS
from analogbss.design.schema import StoredDesign, store_shared_fields
from analogbss.design.stimulus import generate_swept_sources
from analogbss.filters.topologies import (
    INPUT_NODE,
    OUTPUT_NODE,
    FlowBranch,
    FlowGraph,
    FlowNode,
    Topology,
    register_topology,
    unregister_topology,
)
from analogbss.netlisting.edit_detection import compute_checksums
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.report.html import render_page
from analogbss.report.kind import ReportableKind
from analogbss.report.plots import plot_signal, plot_waveforms
from analogbss.report.sections import build_rating_section
from analogbss.report.tables import build_rating_table
from analogbss.simulation.levels import LEVELS
from analogbss.verification.kind import VerifiableKind
from analogbss.verification.plan import Measurements, VerificationPlan
from analogbss.verification.sample_batch import FrequencyGrid
from analogbss.verification.thd import ThdTone
from tests.helpers import invoke_cli
from tests.reference import filter_testbench, testbench

CELL_TEMPLATE = """\
{% import "devices.cir.j2" as d with context %}
.subckt abss_large_amplifier p m out bias vdd
{{ d.tail("common") }}
{{ d.pair("", "load", "out", "common", "pair") }}
Xload load out vdd abss_pmirror
.ends
"""
GAIN_ERROR = Metric("gain_error", "Gain error", "%")


class SinglePoleTopology(Topology):
    """One integrator with unity feedback."""

    name = "single-pole"

    def build_flow_graph(self, target, *, use_couplings=False):
        pole = -target.zpk[1][0].real
        branch = FlowBranch("gm", INPUT_NODE, OUTPUT_NODE, pole, "pole", minus=OUTPUT_NODE)
        return FlowGraph.from_elements([FlowNode(OUTPUT_NODE, pole, 0.5), branch])


@dataclass(frozen=True)
class GainStageDesign(Design):
    """A transconductor that drives a diode-connected one, for a voltage gain of `gain`."""

    kind = "gain-stage"
    metrics = index_metrics(GAIN_ERROR) | SHARED_METRICS
    title = "Gain stage"
    pole_frequency_range = None

    gain: float

    @property
    def violations(self):
        return self.limit_violations

    def get_sizing_metrics(self):
        return {}


class StoredGainStage(StoredDesign[GainStageDesign]):
    gain: float

    @classmethod
    def from_design(cls, design):
        return cls(**store_shared_fields(design), gain=design.gain)

    def to_design(self, netlist):
        return GainStageDesign(**self.load_shared_fields(netlist), gain=self.gain)


@dataclass(frozen=True, eq=False)
class GainStageComparison(DesignComparison):
    inputs: analogbss.Signal
    outputs: dict

    @property
    def violations(self):
        return self.design.violations

    def summary(self):
        return {"model_error": compute_model_errors(self.outputs), "misses": self.misses}


class GainStagePlan(VerificationPlan):
    correlation_metric = "gain_error"

    @property
    def default_limits(self):
        return {"gain_error": 0.03}

    @property
    def frequency_grid(self):
        return FrequencyGrid(self.design.ac_sweep.frequencies, self.design.ac_sweep)

    @property
    def thd_tone(self):
        return ThdTone.from_poles(300, self.design.amplitude, 1, np.zeros(0))

    def compute_response_errors(self, response):
        return np.abs(response[:, :, 0, 0]) / self.design.gain - 1

    def compute_cost(self, response):
        return np.abs(self.compute_response_errors(response)).max(axis=1)

    def compute_cost_threshold(self, limits):
        return 0.5 * limits["gain_error"]

    def compute_signal_gain(self, gains):
        return float(np.abs(gains).max())

    def measure_batch(self, batch, behavioural_sample=None):
        response = batch.measure_response(self.frequency_grid)
        gains_db = 20 * np.log10(np.abs(response[:, :, 0, 0]))
        return Measurements({"gain_error": self.compute_cost(response)}, gains_db)


class GainStageKind(VerifiableKind, ReportableKind):
    name = "gain-stage"

    def get_schema(self):
        return StoredGainStage

    def compare_levels(self, design, inputs, options):
        inputs = inputs or generate_swept_sources(design).with_gain(design.amplitude)
        outputs, _ = simulate_levels(design, inputs, LEVELS, lambda: None)
        return GainStageComparison(design, inputs, outputs)

    def create_verification_plan(self, design):
        return GainStagePlan(design)

    def build_rating_table(self, design):
        return build_rating_table(design.title, design, [("Gain", f"{design.gain:g}")])

    def build_comparison_tables(self, comparison):
        return [self.build_rating_table(comparison.design)]

    def plot_design(self, design):
        return plot_signal(generate_swept_sources(design), ["stimulus"], "V")

    def plot_comparison(self, comparison):
        return plot_waveforms(comparison.inputs, comparison.outputs, ["out"])

    def render_report(self, comparison):
        section = build_rating_section(self.build_rating_table(comparison.design))
        return render_page(comparison.design.title, "Passes.", comparison.misses, [section])


def size_gain_stage(process, gain):
    library = load_cell_models(process, ["amplifier"])
    model, load_current = library.models["amplifier"], 10e-9
    input_current = model.get_bias_for_transconductance(
        gain * model.get_transconductance(load_current)
    )
    circuit = replace(
        Circuit(inputs=("in",), outputs=("out",), capacitors=(Capacitor("c", "out", 1e-12),))
        + create_instance("amplifier", "input", ("in", VREF, "out"), input_current)
        + create_instance("amplifier", "load", (VREF, "out", "out"), load_current),
        name="stage",
    )
    netlist = render_transistor_netlist(circuit, process, library)
    return GainStageDesign(
        process=process.name,
        amplitude=5e-3,
        load=0.0,
        band=(100.0, 1e3),
        transistors=count_transistors(netlist, circuit.name, process.scale),
        circuit=circuit,
        library=library,
        netlist=netlist,
        variation=process.variation,
        checksums=compute_checksums(netlist, circuit),
        gain=gain,
    )


def test_registered_topology_is_sized(tmp_path, request):
    with pytest.raises(InputError, match="single-pole"):
        analogbss.size(order=1, freq=1e3, topology="single-pole")
    register_topology(SinglePoleTopology())
    request.addfinalizer(lambda: unregister_topology("single-pole"))
    design = analogbss.size(order=1, freq=1e3, topology="single-pole", output=tmp_path)
    assert not design.misses and len(design.circuit.instances) == 1
    zpk = ([], np.array([-2e3 * np.pi]), 2e3 * np.pi)
    assert filter_testbench.measure_response_error(tmp_path, zpk, [1e3]) < 0.1


def test_registered_cell_is_characterized_and_exported(request):
    name = "large_amplifier"
    with pytest.raises(InputError, match=name):
        analogbss.characterize(name)
    pins = ("p", "m", "out")
    register_cell(Cell(name, "Large amplifier", "tanh", pins, ("pmirror",), template=CELL_TEMPLATE))
    request.addfinalizer(lambda: unregister_cell(name))
    assert analogbss.characterize(name).models[name].error < 0.02
    assert not analogbss.compare(name).misses
    vectors = testbench.run_ngspice(analogbss.netlist(name, analysis="dc"))
    current = next(
        values for vector, values in vectors.items() if "out" in vector and "i(" in vector
    )
    assert current[0] < 0 < current[-1] and (np.diff(current) > 0).all()


def test_registered_design_kind_works_in_every_command(process, tmp_path, request):
    register_design_kind(GainStageKind())
    design, directory = size_gain_stage(process, gain=2.0), tmp_path / "stage"
    directory.mkdir()
    for name, text in design.serialize_files().items():
        (directory / name).write_text(text)
    unregister_design_kind("gain-stage")
    with pytest.raises(InputError, match="gain-stage"):
        analogbss.load_design(directory)
    register_design_kind(GainStageKind())
    request.addfinalizer(lambda: unregister_design_kind("gain-stage"))

    assert analogbss.load_design(directory) == design and design.plot().axes
    vectors = testbench.run_ngspice(analogbss.netlist(directory, analysis="ac"))
    assert np.abs(vectors["v(out)"]) == pytest.approx(2.0, rel=0.02)
    assert ".subckt stage " in analogbss.bundle([directory])

    comparison = json.loads(invoke_cli("compare", directory, "--json").stdout)
    assert max(comparison["model_error"]["behavioural"]) < 0.01
    assert "Gain stage" in (directory / "report.html").read_text()

    options = {"samples": 40, "confirm": 2, "supplies": process.vdd, "temperatures": 27}
    untrimmed, trimmed = analogbss.verify(directory, trim=8, **options).yields
    assert untrimmed.share < trimmed.share == 1
    assert "Gain error" in (directory / "report.html").read_text()


@pytest.mark.parametrize(
    ("template", "subcircuits", "message"),
    [
        ("{{ undefined_macro() }}\n", (), "template of the cell broken is invalid"),
        ("{% if %}\n", (), "template of the cell broken is invalid"),
        (CELL_TEMPLATE, ("absent",), "missing template cells/absent"),
    ],
)
def test_invalid_cell_template_is_rejected(template, subcircuits, message, request):
    pins = ("p", "m", "out")
    register_cell(Cell("broken", "Broken", "tanh", pins, subcircuits, template=template))
    request.addfinalizer(lambda: unregister_cell("broken"))
    with pytest.raises(InputError, match=message):
        analogbss.characterize("broken")
