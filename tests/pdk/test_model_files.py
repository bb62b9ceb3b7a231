"""Users' model files: their syntax against plain ngspice, and the faults that they can have."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import analogbss
from analogbss import InputError, SimulatorError, UnreachableError
from analogbss.characterization.process_loader import load_process
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.pdk.expressions import ParameterScope
from analogbss.simulation.ngspice.ac_correction import is_ac_inexact
from analogbss.simulation.ngspice.testbench import SpiceTestbench
from tests.helpers import ROOT, invoke_cli
from tests.pdk.helpers import (
    DIODE_CURRENT,
    PFET,
    build_mirror,
    format_nfet,
    format_wrapper,
    render_mirror,
    simulate_mirror,
    solve_in_standalone_deck,
    write_process,
)
from tests.reference import filter_targets, filter_testbench, testbench

pytestmark = pytest.mark.filterwarnings("ignore:ngspice cannot load")

BINS = format_nfet(0.5, "nch.1", "lmin=0.1um lmax=5um wmin=0.1um wmax=1mm") + format_nfet(
    0.7, "nch.2", "lmin=5um lmax=20.um wmin=0.1um wmax=1mm"
)
CARDS = {
    "tnom": ".param p=60\n.option tnom={p}\n" + format_nfet(),
    "abbreviations": ".params v=0.6\n.opt tnom=50\n.incl other.inc\n",
    "library": ".library sections.lib tt\n",
    "conditional": ".param k=2\n.if (k==1)\n{}.elseif (k>1 && k<3)\n{}.else\n{}.endif\n".format(
        *map(format_nfet, (0.4, 0.6, 0.7))
    ),
    "backslashes": format_nfet().replace(" tox", " \\\\\n tox"),
    "function": ".func f(x) {x+v}\n.param v=0.1 w0=0.5\n" + format_nfet("{f(w0)}"),
    "unused elements": ".subckt u a b\nS1 a b a b sw\nN1 a b a b psp\n.ends\n" + format_nfet(),
    "bins": BINS,
    "global node": ".global vref\n"
    + format_wrapper(format_nfet(name="core")).replace(".ends", "R1 d vref 2e8\n.ends"),
    "disabled random": ".param k=0\n" + format_nfet("'k>0 ? gauss(1,1,1) : 0.5+k*agauss(0,1,1)'"),
    "model named like a node": format_nfet() + ".model out d\n.model in d\n.subckt u a\n.ends\n",
}


def solve_reference_mirror(text, device="nch", files=None):
    """Return the mirror's gate voltage, with ngspice reading the model `text` itself."""
    letter = "X" if f".subckt {device}" in text else "M"
    size = f"{device} w=16u l=4u ad=8p as=8p pd=33u ps=33u"
    elements = f"Vref vref 0 1.65\nI1 0 a {DIODE_CURRENT}\n{letter}1 a a 0 0 {size}"
    deck = f"title\n{text}\n{elements}\n.option gmin=1e-15 reltol=1e-6\n.op\n.end\n"
    return testbench.run_ngspice(deck, files)["v(a)"][0]


@pytest.mark.parametrize("keys", ["", "redistributable = true"])
@pytest.mark.parametrize("case", CARDS)
def test_model_syntax_matches_ngspice(case, keys, tmp_path):
    files = {"other.inc": format_nfet("{v}"), "sections.lib": f".lib tt\n{format_nfet()}.endl\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    process = load_process(write_process(tmp_path, CARDS[case] + PFET, keys))
    expected = pytest.approx(solve_reference_mirror(CARDS[case], files=files), abs=2e-5)
    assert simulate_mirror(process) == expected
    assert solve_in_standalone_deck({"mirror": render_mirror(process)})[0] == expected


@pytest.mark.parametrize("keys", ["", "redistributable = true"])
@pytest.mark.parametrize(
    ("name", "cards"),
    [
        *((name, format_nfet(name=name)) for name in ("n-18", "nch.lv", "in", "nmos")),
        ("nch", format_nfet().replace("level=49", "level = 7")),
        ("nch", ".protect\n.temp 100\n" + format_nfet() + ".unprotect\n"),
        ("nch", ".param a=0.5, b=0.05\n" + format_nfet("{a+b}")),
        ("nch", format_nfet().replace(" vth0", "\n; threshold\n+ vth0")),
        ("nch", "\ufeff" + format_nfet()),
        ("nch", ".include $CARD_DIRECTORY/other.inc\n"),
    ],
)
def test_model_names_and_dialects_give_the_same_transistor(
    name, cards, keys, tmp_path, monkeypatch
):
    monkeypatch.setenv("CARD_DIRECTORY", str(tmp_path))
    (tmp_path / "other.inc").write_text(format_nfet())
    process = load_process(write_process(tmp_path / "kit", cards + PFET, keys, nfet=name))
    expected = pytest.approx(solve_reference_mirror(format_nfet()), abs=2e-5)
    assert simulate_mirror(process) == expected
    assert solve_in_standalone_deck({"mirror": render_mirror(process)})[0] == expected


def test_model_options_are_kept(tmp_path):
    cards = ".option scale=1.e-6 reltol=0.1 wnflag=1 badmos3\n" + format_nfet() + PFET
    process = load_process(write_process(tmp_path, cards, "redistributable = true"))
    options = re.findall(r"(?m)^\.option (.*)", process.model_text)
    assert process.scale == 1e-6 and options == ["scale=1e-06", "wnflag=1", "badmos3"]
    assert simulate_mirror(process) == pytest.approx(
        solve_reference_mirror(format_nfet()), abs=2e-5
    )


def test_global_supply_does_not_bypass_the_ammeter(tmp_path):
    wrapper = format_wrapper(format_nfet(name="core")).replace(".ends", "C1 b vdd 1f\n.ends")
    description = write_process(tmp_path, ".global vdd\n" + wrapper + PFET)
    model = analogbss.characterize("pmirror", process=description).models["pmirror"]
    assert model.at(1e-8)["supply"] == pytest.approx(2, rel=0.2)


def test_global_node_of_a_cell_is_rejected(tmp_path):
    process = load_process(write_process(tmp_path, ".global out\n" + format_nfet() + PFET))
    with pytest.raises(InputError, match=r"\.global out"):
        render_mirror(process)


def test_expressions_match_ngspice():
    texts = ["2**3^2", "-2**2", "1<2 && 3>2 ? 5 : 6", "1+2*3-4/8", "max(1k, 2meg)/sqrt(4)", "2*-3"]
    sources = "\n".join(f"V{index} n{index} 0 {{{text}}}" for index, text in enumerate(texts))
    voltages = testbench.run_ngspice(f"title\n{sources}\n.op\n.end\n")
    expected = [voltages[f"v(n{index})"][0] for index in range(len(texts))]
    assert [ParameterScope({}).evaluate_expression(text) for text in texts] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("length", ["l=1.5um", "L = 1.5U", "l=15.e-7", "l={1.5u}"])
def test_count_transistors_reads_any_spelling_of_a_size(process, length):
    netlist = render_mirror(process).replace("l=6e-06", length)
    assert [group.l for group in count_transistors(netlist, "mirror", 1.0)] == [1.5e-6]


def test_level_is_read_through_references_and_parameters(tmp_path):
    cards = ".param k=2\n.model nch nmos level={k} nfs=1e11 vto=0.7\n* level=3\n" + PFET
    assert is_ac_inexact(render_mirror(load_process(write_process(tmp_path / "a", cards))))
    cards = "* level=2\n" + format_nfet() + PFET
    assert not is_ac_inexact(render_mirror(load_process(write_process(tmp_path / "b", cards))))


@pytest.mark.parametrize(
    ("cards", "parameter"),
    [
        (".param die='draw*agauss(0,0.01,1)'\n" + format_nfet("'0.55+die'"), "die"),
        (format_nfet("{draw > 0 ? aunif(0.55,0.1) : 0.55}"), "vth0"),
        (
            format_wrapper(format_nfet(name="core"), "delvto=shift").replace(
                "M1", ".param shift='draw*gain*gauss(1,0.1,1)/sqrt(w*l)'\nM1"
            ),
            "shift",
        ),
    ],
)
def test_active_random_function_is_rejected_with_its_switch(cards, parameter, tmp_path):
    cards = ".param gain=1e-9 draw=1\n" + cards + PFET
    with pytest.raises(InputError, match=rf"parameter {parameter} is random.*`draw = 0`"):
        load_process(write_process(tmp_path, cards))
    process = load_process(write_process(tmp_path, cards, "[parameters]\ndraw = 0"))
    expected = pytest.approx(solve_reference_mirror(format_nfet()), abs=2e-5)
    assert solve_in_standalone_deck({"mirror": render_mirror(process)})[0] == expected


def test_enabled_mismatch_of_a_pdk_is_rejected_with_its_switch(pdk, tmp_path):
    switch = {"gf180mcu": "sw_stat_mismatch", "sky130": "mc_mm_switch"}[pdk]
    description = (ROOT / "models" / f"{pdk}.toml").read_text()
    (tmp_path / "kit.toml").write_text(description.replace(f"{switch} = 0", f"{switch} = 1"))
    with pytest.raises(InputError, match=f"Add `{switch} = 0` under"):
        load_process(tmp_path / "kit.toml")


LEAKY_CARD = ".model {} {}mos level=54 toxe=1.5e-9 toxm=1.5e-9 toxref=1.5e-9 vth0={} igcmod=1\n"


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        (format_nfet().replace("level=49", "") + PFET, "line 1: model nch has no `level`"),
        (".model nch nmos level=3 vto=0.7\n" + PFET, "without `nfs`"),
        (format_wrapper(".model core psp103va\n").replace("M1", "N1") + PFET, "N1 needs OSDI"),
        (".model nch psp103va type=1\n" + PFET, "nch needs OSDI"),
        (
            LEAKY_CARD.format("nch", "n", "0.3 k1=0.35 k2=0 u0=0.03 igbmod=1")
            + LEAKY_CARD.format("pch", "p", "-0.3 k1=0.35 k2=0 u0=0.01 igbmod=1"),
            "gate leakage",
        ),
        (format_nfet(2.1) + PFET, "vdd=1.8 V is below"),
        (".if (undefined)\n" + format_nfet() + ".endif\n" + PFET, "line 1: the condition"),
    ],
)
def test_unusable_card_is_rejected_with_its_cause(cards, cause, tmp_path):
    options = ("--order", 2, "--freq", "1k", "--process", write_process(tmp_path, cards, vdd=1.8))
    assert cause in invoke_cli("size", *options, "-o", tmp_path / "out", status=2).stderr


def test_leaky_card_with_foreign_parameters_is_sized(tmp_path):
    leakage = (
        "aigc=0.0125 bigc=0.0028 cigc=0.002 aigsd=0.0125 bigsd=0.0028 cigsd=0.002 k1=0.35 k2=0"
    )
    nfet = LEAKY_CARD.format("n", "n", f"0.4 {leakage} u0=0.03 tref=27 ldif=0 acm=3 php=1")
    pfet = LEAKY_CARD.format("p", "p", f"-0.4 {leakage} u0=0.01 cta=0")
    cards = (nfet + pfet).replace("1.5e-9", "2.3e-9")
    description = write_process(tmp_path, cards, nfet="n", pfet="p", vdd=1.2)
    options = ("--order", 2, "--freq", "1k", "--process", description, "-o", tmp_path / "out")
    messages = invoke_cli("size", *options).stderr
    assert messages.count("ignores the model parameters acm, cta, ldif, php, tref\n") == 1
    assert re.search(r"scaled by 0\.\d+ to limit gate leakage", messages)
    zpk = filter_targets.compute_zpk(
        {"family": "butterworth", "type": "lowpass", "order": 2, "freq": 1000}
    )
    assert filter_testbench.measure_response_error(tmp_path / "out", zpk, [1000]) <= 0.1


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (format_nfet().replace("49", "21"), r"line \d+ : \.model nch nmos: Only MOS device levels"),
        (format_nfet().replace("8e-9", "-1"), r"Tox = -1 is not positive.*m\.xdut\.xc"),
        (format_nfet("{missing}"), r"line no\. \d+: Undefined parameter \[missing\]"),
    ],
)
def test_ngspice_failure_passes_on_its_cause(card, cause, tmp_path):
    with pytest.raises(SimulatorError, match=cause):
        simulate_mirror(load_process(write_process(tmp_path, card + PFET)))


def test_low_threshold_is_named_as_the_cause(tmp_path):
    cards = format_nfet(-1) + PFET
    with pytest.warns(match="threshold"), pytest.raises(UnreachableError, match="threshold is so"):
        analogbss.characterize("nmirror", process=write_process(tmp_path, cards))


@pytest.mark.parametrize("keys", ["", "redistributable = true"])
def test_added_transistor_outside_the_size_bins_is_named(keys, tmp_path):
    process = load_process(write_process(tmp_path, BINS + PFET, keys))
    letter, device = "X" if process.subcircuit_devices else "M", process.devices["nfet"]
    added = f"{letter}extra a a 0 0 {device} w=2um l=90um\n* Cells"
    netlist = render_mirror(process).replace("* Cells", added)
    with pytest.raises(InputError, match=f"{letter}extra in subcircuit mirror .* L = 90 um"):
        SpiceTestbench(build_mirror(), netlist, process.create_library()).solve_operating_point()


def test_mismatch_matches_the_pdk_for_a_narrow_nfet(pdk):
    process, sample_count = load_process(pdk), 200
    models = re.sub(r"(sw_stat_mismatch|mc_mm_switch)=0.0", r"\1=1", process.model_text)
    width, length = process.sizes["cascode_bias" if pdk == "sky130" else "switch"][0], 0.6e-6
    size = f"{process.devices['nfet']} w={width / process.scale} l={length / process.scale}"
    diodes = [
        f"I{index} 0 n{index} 1e-9\nX{index} n{index} n{index} 0 0 {size}"
        for index in range(sample_count)
    ]
    voltages = testbench.run_ngspice(
        "\n".join(["title", models, ".option seed=1", *diodes, ".op\n.end"])
    )
    measured_deviation = np.std(
        [voltages[f"v(n{index})"][0] for index in range(sample_count)], ddof=1
    )
    assert process.variation.nfet.compute_standard_deviation(width, length) == pytest.approx(
        measured_deviation, rel=0.12
    )


@pytest.mark.parametrize("pdk", ["sky130"], indirect=True)
def test_older_sky130_is_found_in_the_volare_directory(pdk, tmp_path, monkeypatch):
    expected, relative = load_process(pdk), Path("sky130A/libs.tech/combined/continuous")
    roots = [
        Path(os.environ.get("PDK_ROOT") or Path.home() / name) for name in (".ciel", ".volare")
    ]
    source = next(root / relative for root in roots if (root / relative).is_dir())
    copy = shutil.copytree(source, tmp_path / ".volare" / relative, copy_function=shutil.copyfile)
    if files := sorted(copy.glob("models_fet/*fet_01v8.spice")):
        (copy / "models_fet.spice").write_text("\n".join(file.read_text() for file in files))
        shutil.rmtree(copy / "models_fet")
    monkeypatch.delenv("PDK_ROOT", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_process(pdk).model_text == expected.model_text
