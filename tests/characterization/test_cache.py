"""The disk cache of cell models: hits, invalidation and corruption."""

from dataclasses import replace

import jinja2
import pytest

from analogbss import SimulatorError
from analogbss.characterization import load_cell_models
from analogbss.netlisting.rendering import get_template_environment


@pytest.fixture
def cache_entry(tmp_path, monkeypatch, process):
    """The model and the file of the only entry in a new cache."""
    monkeypatch.setenv("ANALOGBSS_CACHE", str(tmp_path / "cache"))
    model = load_cell_models(process, ["nmirror"]).models["nmirror"]
    (file,) = (tmp_path / "cache").iterdir()
    return model, file


def test_cache_hit_does_not_run_ngspice(cache_entry, process, fake_ngspice):
    fake_ngspice("exit 1")
    assert load_cell_models(process, ["nmirror"]).models["nmirror"] == cache_entry[0]
    with pytest.raises(SimulatorError):
        load_cell_models(process, ["nmirror"], refresh=True)


@pytest.mark.parametrize(
    "corrupt_content",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b'"ratio":[1.', b'"ratio":[2.'),
    ],
    ids=["empty", "truncated", "one digit"],
)
def test_corrupt_entry_is_rebuilt(cache_entry, process, corrupt_content):
    model, file = cache_entry
    original = file.read_bytes()
    assert corrupt_content(original) != original
    file.write_bytes(corrupt_content(original))
    assert load_cell_models(process, ["nmirror"]).models["nmirror"] == model
    assert file.read_bytes() == original


def test_changed_model_card_invalidates_entry(cache_entry, process):
    shifted = replace(
        process, model_text=process.model_text.replace("vto=0.783736", "vto=0.833736")
    )
    model = load_cell_models(shifted, ["nmirror"]).models["nmirror"]
    assert model.at(1e-8)["voltage"] - cache_entry[0].at(1e-8)["voltage"] == pytest.approx(
        0.05, abs=0.002
    )


def test_changed_template_invalidates_entry(cache_entry, process, monkeypatch):
    environment, name = get_template_environment(), "cells/nmirror.cir.j2"
    text = environment.loader.get_source(environment, name)[0]
    doubled = text.replace(".ends", '{{ d.nfet(3, "out", "in", 0, "nfet") }}\n.ends')
    loader = jinja2.ChoiceLoader([jinja2.DictLoader({name: doubled}), environment.loader])
    monkeypatch.setattr(environment, "loader", loader)
    model = load_cell_models(process, ["nmirror"]).models["nmirror"]
    assert model.at(1e-8)["ratio"] == pytest.approx(2 * cache_entry[0].at(1e-8)["ratio"], rel=0.01)


def test_unwritable_cache_is_not_an_error(cache_entry, process, monkeypatch):
    monkeypatch.setenv("ANALOGBSS_CACHE", str(cache_entry[1] / "under a file"))
    assert load_cell_models(process, ["nmirror"]).models["nmirror"] == cache_entry[0]


def test_other_ngspice_version_invalidates_entry(cache_entry, process, fake_ngspice):
    fake_ngspice('[ "$1" = --version ] && echo "** ngspice-999 : Circuit level" || exit 1')
    with pytest.raises(SimulatorError, match="exit status 1"):
        load_cell_models(process, ["nmirror"])
