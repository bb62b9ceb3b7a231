import dataclasses
import json
import shutil

import pytest

import analogbss
from analogbss.design.kind import get_design_kind
from analogbss.design.schema import StoredModel
from tests.helpers import DATA_DIRECTORY

DESIGN_NAMES = sorted(file.parent.name for file in DATA_DIRECTORY.glob("*/design.json"))


def flatten_document(value, key_path=()):
    """Return every scalar and empty list of a JSON document, by its path of keys and indices."""
    if not (isinstance(value, dict) or (isinstance(value, list) and value)):
        return {key_path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        leaf_path: leaf
        for key, child in children
        for leaf_path, leaf in flatten_document(child, (*key_path, key)).items()
    }


def read_document(directory):
    return json.loads((directory / "design.json").read_text())


def write_edited_design(name, directory, changes):
    """Copy a stored design to `directory`, with the value at each key path in `changes` set."""
    shutil.copytree(DATA_DIRECTORY / name, directory)
    document = read_document(directory)
    for (*parent_keys, key), value in changes.items():
        parent = document
        for parent_key in parent_keys:
            parent = parent[parent_key]
        parent[key] = value
    (directory / "design.json").write_text(json.dumps(document))
    return directory


def assert_round_trip(directory):
    saved = json.loads(analogbss.load_design(directory).serialize_files()["design.json"])
    actual = flatten_document(saved)
    for key_path, expected in flatten_document(read_document(directory)).items():
        # Bias voltages are not loaded: each save interpolates them from the cell models.
        if key_path[0] == "biases" and key_path[-1] == "voltage":
            expected = pytest.approx(expected, abs=1e-3)
        assert actual[key_path] == expected, key_path


@pytest.mark.parametrize("name", DESIGN_NAMES)
def test_round_trip_preserves_every_stored_value(name):
    assert_round_trip(DATA_DIRECTORY / name)


# A conversion that omits an optional field is invisible while the file holds the default.
@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (
            "format-1-yield",
            {
                ("checksums",): {"filter": "0123"},
                ("nominal",): {"offset": 0.001},
                ("demands", "noise_band"): [2.0, 3000.0],
                ("noise_band",): [2.0, 3000.0],
                ("silicon", "nfet", "shorter"): 1e-8,
                ("silicon", "nfet", "narrower"): 2e-8,
                ("silicon", "nfet", "length_factor"): [1.1, 0.1],
                ("silicon", "nfet", "width_factor"): [1.2, 0.2],
                ("silicon", "nfet", "area_factor"): [1.3, 0.3],
                ("target", "depth"): 0.02,
                ("constraints", "topology"): "canonical",
                ("constraints", "min_capacitor"): 1e-13,
                ("constraints", "max_capacitor"): 1e-9,
                ("constraints", "unit_capacitor"): 1e-14,
                ("constraints", "equal_capacitors"): True,
                ("constraints", "total_capacitance"): 1e-8,
                ("constraints", "power"): 1.0,
                ("constraints", "load"): 3e-12,
                ("constraints", "amplitude"): 0.011,
                ("constraints", "tolerance"): 0.9,
                ("circuit", "capacitors", 0, "other"): "vref",
            },
        ),
        *(
            (
                name,
                {
                    ("measured", "noise_rms"): [1e-4, 2e-4],
                    ("measured", "sdr_with_noise"): [31.0, 32.0],
                },
            )
            for name in ("format-1", "format-1-adaptive")
        ),
    ],
)
def test_round_trip_preserves_non_default_values(name, changes, tmp_path):
    assert_round_trip(write_edited_design(name, tmp_path / "design", changes))


def test_stored_models_have_one_key_per_domain_field():
    for name in DESIGN_NAMES:
        design = analogbss.load_design(DATA_DIRECTORY / name)
        # The netlist is stored in its own file.
        assert (
            len(get_design_kind(design.kind).get_schema().model_fields)
            == len(dataclasses.fields(design)) - 1
        )
    for model in StoredModel.__subclasses__():
        domain_class = model.to_domain.__annotations__["return"]
        field_names = {field.name for field in dataclasses.fields(domain_class)}
        # A circuit's cell library is code, and is not stored.
        assert len(model.model_fields) == len(field_names - {"cells"}), model


@pytest.mark.parametrize(
    ("key_path", "value", "location"),
    [
        (("load",), -1, "load"),
        (("circuit", "instances", 1, "pins"), 3, "circuit.instances.1.pins"),
        (("circuit", "instances", 1, "name"), "two words", "circuit.instances.1"),
        (("circuit", "instances", 1, "cell"), "unknown", "circuit"),
        (("network", "channels"), 1, "network"),
    ],
)
def test_load_design_reports_location_of_invalid_value(key_path, value, location, tmp_path):
    directory = write_edited_design("format-1", tmp_path / "design", {key_path: value})
    with pytest.raises(analogbss.InputError, match=f"is damaged at {location}: "):
        analogbss.load_design(directory)
