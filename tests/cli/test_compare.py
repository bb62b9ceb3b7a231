import json
import re

from analogbss.common.ownership import MANIFEST_FILE
from tests.helpers import invoke_cli, read_directory


def test_compare_writes_summary_and_self_contained_report(design_directory, input_file):
    printed = json.loads(invoke_cli("compare", design_directory, "--json").stdout)
    stored = json.loads((design_directory / "compare.json").read_text())
    assert printed.items() <= stored.items()
    assert max(max(errors) for errors in stored["model_error"].values()) < 0.01
    assert min(stored["sdr"]["transistor"]) > 40 > max(stored["sdr"]["before"])
    report = (design_directory / "report.html").read_text()
    assert {link[:5] for link in re.findall(r'src="([^"]*)', report)} == {"data:"}
    assert "http" not in re.sub(r'src="[^"]*', "", report) and "weigh1_1" in report
    assert "transistor" in invoke_cli("compare", design_directory, "--input", input_file).stdout
    assert json.loads((design_directory / "compare.json").read_text())["samples"] == 240


def test_compare_rejects_edited_weight(design_directory):
    circuit_file = design_directory / "circuit.cir"
    netlist = re.sub(r"(Vd1_2_p d1_2_p vref) \S+", r"\1 0.15", circuit_file.read_text())
    circuit_file.write_text(netlist)
    result = invoke_cli("compare", design_directory, status=2)
    assert "Vd1_2_p is 'd1_2_p vref 0.15'" in result.stderr


def test_compare_rejects_control_block_in_netlist(design_directory):
    with (design_directory / "circuit.cir").open("a") as circuit_file:
        circuit_file.write(".control\necho hello\n.endc\n")
    assert "'.control' is not run" in invoke_cli("compare", design_directory, status=2).stderr


def test_compare_escapes_design_text_in_report(design_directory, input_file):
    design_file = design_directory / "design.json"
    text = design_file.read_text().replace('"process": "gharbi1996"', '"process": "<script>"')
    design_file.write_text(text)
    invoke_cli("compare", design_directory, "--input", input_file)
    assert "<script>" not in (design_directory / "report.html").read_text()


def test_compare_accepts_cell_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The second run finds a directory with the cell's name.
    for _ in range(2):
        assert "7.5" in invoke_cli("compare", "sinh").stdout
    assert set(read_directory(tmp_path / "sinh")) == {MANIFEST_FILE, "compare.json", "report.html"}
    assert "wide_amplifier" in invoke_cli("compare", "nothing", status=2).stderr
