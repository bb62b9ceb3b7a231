"""The open PDKs, and processes that users describe."""

import re
import shutil

import pytest

import analogbss
from analogbss import InputError, UnreachableError
from analogbss.characterization.process_loader import load_process
from analogbss.network.mixing import create_random_network
from analogbss.pdk.references import expand_block
from tests.helpers import invoke_cli
from tests.reference import filter_targets, filter_testbench, testbench
from tests.reference.commands import read_examples
from tests.reference.filter_checks import MAX_SETTLING_ERROR, format_flags, measure_filter
from tests.reference.separator_scores import score_separator

pytestmark = pytest.mark.filterwarnings("ignore:ngspice cannot load")

BANDPASS = {"family": "chebyshev1", "type": "bandpass", "order": 2, "freq": [300, 900], "ripple": 1}

# An invented 2.5 V process, with the file structure of a foundry's.
CORNERS = """* Corners
.LIB slow
.param shift = 0.08
.include "devices/core models.inc"
.ENDL
.LIB Typical
.param shift = 0  unused = 7
.include "devices/core models.inc"
.ENDL Typical
"""
DEVICES = """.param thick=5.8e-9
.MODEL NCH NMOS (LEVEL=8 VERSION=3.3.0 TOX='thick' $ gate oxide
* a comment between continuations
+ VTH0={0.47+shift} K1=0.48 K2=0.005 NCH=2.4e17 U0=340 NFACTOR=1.3 VOFF=-0.1 PCLM=1.6
+ CJ=1.6e-3 CJSW=3.6e-10 CGSO=4e-10 CGDO=4e-10)
.MODEL PCH PMOS (LEVEL=8 VERSION=3.3.0 TOX='thick'
+ VTH0={-0.56-shift} K1=0.6 K2=0.004 NCH=4e17 U0=110 NFACTOR=1.1 VOFF=-0.11 PCLM=1.3
+ CJ=1.9e-3 CJSW=3.2e-10 CGSO=5e-10 CGDO=5e-10)
.model spare d is=1e-15
"""
DESCRIPTION = read_examples("processes", "toml")[0].replace("pch", "PCH")


@pytest.fixture
def write_description(tmp_path):
    """A function that writes that process under a path with spaces, and returns its description."""
    root = tmp_path / "My Foundry's kit"

    def write_files(devices=DEVICES, description=DESCRIPTION):
        (root / "model cards" / "devices").mkdir(parents=True, exist_ok=True)
        (root / "model cards" / "corners.lib").write_text(CORNERS, newline="\r\n")
        (root / "model cards" / "devices" / "core models.inc").write_text(devices)
        (root / "quarter micron.toml").write_text(description)
        return root / "quarter micron.toml"

    return write_files


def test_custom_process_supports_size_and_map(write_description, tmp_path):
    file = write_description(description=DESCRIPTION + "redistributable = true\n")
    filter_directory, network = tmp_path / "a filter", create_random_network(7, order=1)
    invoke_cli("size", *format_flags(BANDPASS), "--process", file, "-o", filter_directory)
    assert not analogbss.map(network, tmp_path / "separator", process=file).misses
    shutil.rmtree(file.parent)
    error, thd, startup_error, recovery_error = measure_filter(filter_directory, BANDPASS)
    assert error <= 0.1 and thd < 0.01 and max(startup_error, recovery_error) < MAX_SETTLING_ERROR
    _, sdr, error = score_separator(network, tmp_path / "separator", "tones", seed=3, duration=0.01)
    assert sdr >= 35 and error <= 0.01


def test_specification_resolves_relative_process_path(write_description, tmp_path):
    spec = write_description().with_name("filter.toml")
    spec.write_text('order = 2\nfreq = "2k"\nprocess = "quarter micron.toml"\n')
    design = analogbss.size(spec, tmp_path / "out")
    zpk = filter_targets.compute_zpk(
        {"family": "butterworth", "type": "lowpass", "order": 2, "freq": 2000}
    )
    assert (
        design.vdd == 2.5
        and filter_testbench.measure_response_error(tmp_path / "out", zpk, [2000]) <= 0.1
    )


@pytest.mark.parametrize("section", ["typical", "slow"])
def test_extracted_models_match_ngspice_reading_the_files(write_description, section):
    file = write_description(description=DESCRIPTION.replace("typical", section))
    process = load_process(file)
    extracted = expand_block(process.model_text)
    assert "unused" not in extracted and "spare" not in extracted
    library_text = CORNERS.replace('.include "devices/core models.inc"', DEVICES)
    stimulus = "Vg g 0 0\nVd d 0 1\n{}1 d g 0 0 {} w=10u l=2u\n.dc Vg 0.2 1 0.1\n.end\n"
    extracted_current, reference_current = (
        testbench.run_ngspice(
            f"title\n{models}\n{stimulus.format(*device)}", {"all.lib": library_text}
        )["i(vd)"]
        for models, device in (
            (extracted, ("X", process.devices["nfet"])),
            (f".lib all.lib {section}", ("M", "nch")),
        )
    )
    assert (
        extracted_current == pytest.approx(reference_current, rel=1e-9)
        and reference_current[-1] < -1e-5
    )


def test_included_model_file_edit_changes_fitted_models(write_description):
    def fit_gate_voltage(devices):
        library = analogbss.characterize("nmirror", process=write_description(devices))
        return library.models["nmirror"].at(1e-9)["voltage"]

    voltage_increase = fit_gate_voltage(DEVICES.replace("0.47+", "0.52+")) - fit_gate_voltage(
        DEVICES
    )
    assert voltage_increase == pytest.approx(0.05, abs=0.003)


@pytest.mark.parametrize(
    "lines",
    [
        ".control\nshell touch {marker}\n.endc",
        "  .CONTROL\nshell touch {marker}\n.endc",
        "*#shell touch {marker}",
        ".subckt nch d g s b\n.control\nshell touch {marker}\n.endc\n.ends",
        "shell touch {marker}",
        ".osdi {marker}",
        ".tran 1n 1",
    ],
)
def test_load_process_rejects_commands_in_model_file(write_description, lines, tmp_path):
    file = write_description(DEVICES + lines.format(marker=tmp_path / "ran") + "\n")
    result = invoke_cli(
        "size", *format_flags(BANDPASS), "--process", file, "-o", tmp_path / "out", status=2
    )
    assert re.search(r"core models.inc, line \d+", result.stderr)
    assert not (tmp_path / "ran").exists() and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('vdd = "2.5 V"', "", "lacks 'vdd'"),
        ('"2.5 V"', '"2.5 A"', "vdd is in V"),
        ("format = 1", "vref = 3", "must be below vdd"),
        ("format = 1", "temprature = 50", "did you mean 'temperature'"),
        ("format = 1", "format = 2", "reads format 1"),
        ("format = 1", "sizes.pair = { w = 10, l = 2 }", "in metres"),
        ("format = 1", "sizes.pare = { w = 1e-6, l = 1e-6 }", "did you mean 'pair'"),
        ("format = 1", "sizes.pair = { w = 1e-6 }", "lacks 'l'"),
        ("format = 1", 'redistributable = "yes"', "true or false"),
        ("format = 1", "currents = [1e-9, 2e-9]", "one to seven decades"),
        ("format = 1", "corners = []", "1 to 30 different names"),
        ("format = 1", "parameters.switch = true", "switch must be a plain number"),
        ("format = 1", "mismatch.nfet = 5", "lacks 'pfet'"),
        ("format = 1", 'mirrors = "folded"', "choose from stacked, low_voltage"),
        ("corners.lib", "gone.lib", "there is no model file"),
        ('"typical"', '"fast"', "choose a section from slow, typical"),
        ('"nch"', '"nchh"', "did you mean 'nch'"),
        ('"nch"', '"pch"', "needed as nmos, but it is pmos"),
        (".model spare d is=1e-15", '.include "core models.inc"', "includes itself"),
        (".model spare d is=1e-15", ".include lost.inc", "line 9: there is no file 'lost.inc'"),
        (".model spare d is=1e-15", ".subckt open a b", "has no .ends"),
    ],
)
def test_load_process_reports_cause_of_invalid_input(write_description, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load_process(write_description(DEVICES.replace(old, new), DESCRIPTION.replace(old, new)))


def test_description_accepts_alternative_spellings(write_description):
    keys = 'Capacitor-Tolerance = 0\ncurrents = ["1 uA", "1 nA"]\nMirrors = "Low-Voltage"\n'
    keys += 'thesis_voltages = 0.7\nmin_length = 0\n[Sizes]\nPair = { W = "12 um", L = 2e-6 }\n'
    process = load_process(write_description(description=DESCRIPTION + keys))
    assert process.variation.capacitor_tolerance == 0 and process.mirrors == "low_voltage"
    assert process.bias_range == pytest.approx((1e-9, 1e-6)) and process.thesis_voltages == (0.7,)
    assert process.sizes["pair"] == pytest.approx((12e-6, 2e-6))


def test_size_rejects_card_without_weak_inversion(write_description):
    card = ".model nch nmos level=1 vto=0.5 kp=1e-4\n.model pch pmos level=1 vto=-0.5 kp=4e-5\n"
    with pytest.raises(UnreachableError, match="weak inversion"):
        analogbss.size(order=2, freq=1000, process=write_description(card))


@pytest.mark.parametrize("name", ["gf180mcu", "sky130"])
def test_missing_pdk_error_gives_install_command(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PDK_ROOT", str(tmp_path))
    message = invoke_cli("characterize", "--process", name, status=2).stderr
    assert f"ciel enable --pdk-family {name}" in message and "PDK_ROOT" in message


def test_description_sets_corners_and_mismatch(write_description):
    default_variation = load_process(write_description()).variation
    assert default_variation.is_mismatch_assumed and not default_variation.corner_models
    text = DESCRIPTION.replace('"typical"', '"{corner}"') + 'corners = ["Typical", "slow"]\n'
    text += 'capacitor_tolerance = "15%"\n'
    text += '[Mismatch]\nnfet = 4\npfet = { threshold = 3, shorter = "1um" }\n'
    variation = load_process(write_description(description=text)).variation
    assert re.search(r"shift\w* = 0.08", expand_block(variation.corner_models["slow"]))
    assert variation.corner_names == ["Typical", "slow"]
    assert not variation.is_mismatch_assumed and variation.capacitor_tolerance == 0.15
    deviations = [
        model.compute_standard_deviation(2e-6, 3e-6) for model in (variation.nfet, variation.pfet)
    ]
    assert deviations == pytest.approx([4e-3 / 6**0.5, 1.5e-3])
    for old, new, cause in [
        ("{corner}", "typical", "needs {corner} in its name"),
        ("nfet = 4", "nfet = 4e-9", "in mV um"),
        ('"slow"', '"fast"', "no models in section 'fast'"),
    ]:
        with pytest.raises(InputError, match=re.escape(cause)):
            load_process(write_description(description=text.replace(old, new)))


def test_bin_pruning_preserves_operating_point(pdk):
    design = analogbss.size(order=1, freq="1k", process=pdk)
    spice_testbench = design.testbenches.create_spice_testbench("transistor")
    deck = spice_testbench.render_deck("op")
    unpruned_deck = deck.replace(str(spice_testbench.pruned_netlist), design.netlist)
    assert deck.count(".model") < unpruned_deck.count(".model")
    expected = testbench.run_ngspice(unpruned_deck)["v(out)"]
    assert testbench.run_ngspice(deck)["v(out)"] == pytest.approx(expected, abs=1e-12)


def test_pdk_cells_agree_at_all_levels(pdk):
    # The cells of filters and fixed separators. The benchmarks run every cell.
    names = ("linear_amplifier", "linear_multiplier")
    analogbss.characterize(names, process=pdk)
    assert [
        violation for name in names for violation in analogbss.compare(name, process=pdk).misses
    ] == []


def test_pdk_separator_meets_sdr_in_reference_testbench(pdk, tmp_path):
    network = create_random_network(8, order=1)
    design = analogbss.map(network, tmp_path, process=pdk)
    input_sdr, output_sdr, error = score_separator(
        network, tmp_path, "tones", seed=4, duration=0.008
    )
    assert design.amplitude >= 0.025 and not design.misses
    assert input_sdr < 12 and output_sdr >= 35 and error <= 0.01


def test_built_in_model_block_keeps_released_size_bins(pdk):
    # ngspice uses the first definition of a device, so stored designs must have the same bins.
    model_names = re.findall(r"(?m)^\.model (\S+)", load_process(pdk).model_text)
    assert len(set(model_names)) == {"gf180mcu": 12, "sky130": 15}[pdk]
