"""Several designs in one standalone testbench: each simulates as itself, or ngspice stops."""

import re
import shutil

import pytest

import analogbss
from analogbss import InputError
from analogbss.characterization.process_loader import load_process
from analogbss.exporters.spice_bundle import bundle_netlists
from analogbss.netlisting.macromodel import render_macromodel_netlist
from analogbss.netlisting.variants import with_models, with_temperature
from analogbss.pdk.conventions import find_model_block
from tests.pdk.helpers import (
    PFET,
    build_mirror,
    format_nfet,
    format_wrapper,
    get_ngspice_error,
    render_mirror,
    solve_in_standalone_deck,
    write_process,
)
from tests.reference import testbench

COPIED = "redistributable = true"


def assert_independent(first, second):
    """Each netlist gives the voltage that it gives alone, in either order of inclusion."""
    netlists = {"first": first, "second": second}
    expected = [solve_in_standalone_deck({name: text})[0] for name, text in netlists.items()]
    assert abs(expected[0] - expected[1]) > 1e-3
    assert solve_in_standalone_deck(netlists) == pytest.approx(expected, abs=5e-5)
    reverse = dict(reversed(netlists.items()))
    assert solve_in_standalone_deck(reverse) == pytest.approx(expected[::-1], abs=5e-5)


def format_cards(threshold, is_wrapped=False):
    model = format_nfet("{v}", "core" if is_wrapped else "nch")
    return f".param v={threshold}\n{format_wrapper(model) if is_wrapped else model}{PFET}"


@pytest.mark.parametrize(
    ("keys", "wrapped"),
    [
        (("", ""), (False, False)),
        (("", ""), (True, False)),
        (("", COPIED), (True, True)),
        ((COPIED, COPIED), (False, False)),
        ((COPIED, COPIED), (True, True)),
    ],
)
def test_models_of_one_name_do_not_collide(keys, wrapped, tmp_path):
    cases = zip(("first", "second"), (0.5, 0.7), keys, wrapped, strict=True)
    assert_independent(
        *(
            render_mirror(
                load_process(
                    write_process(tmp_path / name, format_cards(threshold, is_wrapped), extra_keys)
                ),
                name,
            )
            for name, threshold, extra_keys, is_wrapped in cases
        )
    )


def test_enlarged_cells_do_not_collide(process):
    enlarged = load_process(area_factors={"nfet": 9})
    assert_independent(render_mirror(process, "first"), render_mirror(enlarged, "second"))


def test_size_bins_and_corners_of_a_pdk_do_not_collide(pdk):
    process = load_process(pdk)
    first = render_mirror(process, "first")
    enlarged = load_process(pdk, {"nfet": 16, "pair": 9})
    assert_independent(first, render_mirror(enlarged, "second"))
    slow = str(with_models(render_mirror(process, "second"), process.variation.corner_models["ss"]))
    assert_independent(first, slow)


def test_model_block_of_a_pdk_can_be_replaced(pdk):
    process = load_process(pdk)
    netlist = render_mirror(process)
    span = find_model_block(netlist)
    assert re.findall(r"(?m)^Xfet_1 (?:\S+ ){4}(\S+)", netlist)[0].endswith(("03v3", "01v8"))
    moved = netlist[: span.start] + netlist[span.stop :] + netlist[span]
    assert solve_in_standalone_deck({"mirror": moved}) == solve_in_standalone_deck(
        {"mirror": netlist}
    )


def test_two_designs_of_one_name_stop_ngspice(process, library):
    netlist, macromodel = render_mirror(process), render_macromodel_netlist(build_mirror(), library)
    bundle = bundle_netlists({"mirror": (netlist, "mirror")}, 27)
    for other in (netlist, macromodel, bundle):
        assert "imirror__defined" in get_ngspice_error(netlist, other)


@pytest.mark.parametrize(
    ("prefix", "keys", "is_wrapped", "conflict"),
    [
        (".option scale=1u\n", COPIED, False, "model_options"),
        (".option tnom=50\n", "", False, "model_options"),
        ("", "temperature = 50", False, "temperature"),
        ("", "", True, "global_models"),
    ],
)
def test_incompatible_designs_stop_ngspice(prefix, keys, is_wrapped, conflict, tmp_path):
    first = load_process(write_process(tmp_path / "a", format_cards(0.5, is_wrapped)))
    cards = prefix + format_cards(0.7, is_wrapped)
    second = load_process(write_process(tmp_path / "b", cards, keys))
    netlists = render_mirror(first, "first"), render_mirror(second, "second")
    for order in (netlists, netlists[::-1]):
        assert f"designs_differ_in_{conflict}" in get_ngspice_error(*order)


def test_redefined_built_in_model_stops_ngspice(process, tmp_path):
    cards = format_nfet(name="gharbi1996_n") + PFET + ".subckt unused a\n.ends\n"
    other = load_process(write_process(tmp_path, cards, nfet="gharbi1996_n"))
    netlists = render_mirror(process, "first"), render_mirror(other, "second")
    assert "designs_differ_in_gharbi1996_n" in get_ngspice_error(*netlists)


def test_corner_applies_to_a_netlist_without_annotations(pdk):
    process = load_process(pdk)
    netlist, block = render_mirror(process), process.variation.corner_models["ss"]
    expected = str(with_models(netlist, block))
    assert str(with_models(re.sub(r"\* Devices.*\n", "", netlist), block)) == expected


def test_sample_at_another_temperature_stops_ngspice(process):
    sample_netlist = str(with_temperature(render_mirror(process, "second"), -40))
    assert solve_in_standalone_deck({"second": sample_netlist})
    assert "differ_in_temperature" in get_ngspice_error(
        render_mirror(process, "first"), sample_netlist
    )


@pytest.mark.parametrize("name", ["nmirror", "nch", "vdd", "out", "w", "params", "rig", "v"])
def test_design_named_like_a_cell_or_local_model_works(name, tmp_path):
    process = load_process(write_process(tmp_path, format_cards(0.5)))
    expected = solve_in_standalone_deck({"mirror": render_mirror(process)})
    assert solve_in_standalone_deck({name: render_mirror(process, name)}) == expected


@pytest.mark.parametrize("name", ["abss_nmirror", "nch", "core", "v"])
def test_design_named_like_a_global_definition_is_rejected(name, tmp_path):
    process = load_process(write_process(tmp_path, format_cards(0.5, is_wrapped=True)))
    with pytest.raises(InputError, match=f"name='{name}'"):
        render_mirror(process, name)


def test_bundle_joins_different_processes(tmp_path):
    processes = [
        load_process(write_process(tmp_path / str(threshold), format_cards(threshold)))
        for threshold in (0.5, 0.7)
    ]
    netlists = dict(zip(("first", "second"), map(render_mirror, processes), strict=True))
    expected = [solve_in_standalone_deck({"mirror": text})[0] for text in netlists.values()]
    text = bundle_netlists({name: (netlist, "mirror") for name, netlist in netlists.items()}, 27)
    assert solve_in_standalone_deck({"first": text, "second": ""}) == pytest.approx(
        expected, abs=5e-5
    )


def test_bundle_accepts_non_latin_directory_names(design_directory, tmp_path):
    directories = [
        shutil.copytree(design_directory, tmp_path / name) for name in ("низ", "верх", "低")
    ]
    text = analogbss.bundle(directories)
    names = re.findall(r"(?m)^\.subckt (\w+) e1 e2", text)
    assert names == ["u043du0438u0437", "u0432u0435u0440u0445", "u4f4e"]
    lines = [
        f"X{index} ref ref y{index} z{index} vdd ref {name}" for index, name in enumerate(names)
    ]
    deck = "\n".join(["title", text, "Vdd vdd 0 5", "Vref ref 0 2.5", *lines, ".op", ".end\n"])
    assert testbench.run_ngspice(deck)["v(y2)"][0] == pytest.approx(2.5, abs=0.01)
