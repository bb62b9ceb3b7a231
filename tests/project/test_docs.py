"""The examples in the manual run as they are written, and its links resolve."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from analogbss import learning
from tests.helpers import ROOT, invoke_cli
from tests.reference import recordings, testbench
from tests.reference.commands import read_examples, run_command

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")])


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec("\n".join(read_examples("python", "python")), namespace)
    assert not namespace["design"].misses and namespace["outputs"].channels == 2
    assert max(namespace["comparison"].model_error["behavioural"]) < 0.01
    assert "SIR" in namespace["comparison"].plot().axes[0].get_ylabel() and Path("hum.png").exists()
    assert not namespace["notch"].misses and namespace["lowpass"].measured.power < 2e-6


def test_filter_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("spec.toml").write_text(read_examples("filters", "toml")[0])
    commands = re.findall(r"(?m)^analogbss (size .*)", read_page("filters"))
    for command in [*commands, "size spec.toml -o band"]:
        invoke_cli(*command.split())
    assert len(list(tmp_path.glob("*/circuit.cir"))) == 4


def test_verification_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"(?m)^analogbss (.*)", read_page("verification")):
        options = ["--samples", 100, "--confirm", 0] if command.startswith("verify") else []
        invoke_cli(*command.split(), *options)
    assert Path("filter/verify.json").exists() and Path("chip17/circuit.cir").exists()


def test_learning_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = recordings.generate_sources("Laplace", 2, 20_000, 0)
    mixtures = 0.05 * sources @ [[1, 0.4], [0.6, 1]]
    files = {
        "mix.wav": mixtures,
        "sources.wav": 0.05 * sources,
        "left.flac": mixtures[:, 0],
        "right.flac": mixtures[:, 1],
    }
    for name, values in files.items():
        soundfile.write(name, values, 8000)
    page, namespace = read_page("learning"), {}
    for command in re.findall(r"(?m)^analogbss (learn .*)", page):
        invoke_cli(*command.split())
    assert len(list(tmp_path.glob("*/network.toml"))) == 3
    exec(read_examples("learning", "python")[0], namespace)
    assert np.corrcoef(namespace["outputs"][:, 0], sources[-544:, 0])[0, 1] > 0.995
    assert all(f"`{name}`" in page for name in [*learning.METHODS, *learning.__all__])


def test_cell_example_runs_in_checkout(tmp_path):
    package, ignore = tmp_path / "analogbss", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "analogbss", package, ignore=ignore)
    for name in ("templates", "models"):
        shutil.copytree(ROOT / name, package / name, ignore=ignore)
    template = read_examples("cells", "jinja")[0]
    (package / "templates/cells/large_amplifier.cir.j2").write_text(template)
    module, first_cell = package / "circuit" / "cells.py", 'Cell("transistor"'
    new_cell = read_examples("cells", "text")[0].strip()
    module.write_text(module.read_text().replace(first_cell, f"{new_cell} {first_cell}"))
    for command in read_examples("cells", "sh")[0].splitlines():
        run_command(*command.split()[1:], cwd=tmp_path)
    deck = (tmp_path / "large.cir").read_text()
    current = testbench.run_ngspice(deck)[re.search(r"(?m)^\.print dc (\S+)", deck)[1]]
    assert current[0] < 0 < current[-1] and (np.diff(current) > 0).all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file_name, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()
    ):
        target = page.parent / file_name if file_name else page
        assert target.exists(), file_name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{file_name}#{anchor}"
