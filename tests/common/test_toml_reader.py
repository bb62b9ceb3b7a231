"""Validation of TOML tables, and the messages that it gives."""

import re
from functools import partial
from typing import Annotated

import pytest

from analogbss import InputError
from analogbss.common.toml_reader import (
    ONE_OR_MANY,
    Boolean,
    Integer,
    Number,
    Text,
    TomlTable,
    parse_with,
    read_toml,
    validate_keys,
    validate_table,
)
from analogbss.common.units import parse_quantity


class LinkTable(TomlTable):
    from_: Integer
    gains: tuple[Number, ...] = ()


class ExampleDocument(TomlTable):
    supply_voltage: Annotated[float, parse_with(parse_quantity, "V")]
    names: Annotated[tuple[Text, ...], ONE_OR_MANY] = ()
    enabled: Boolean = False
    link: tuple[LinkTable, ...] = ()


DOCUMENT = """Format = 1
Supply-Voltage = "1.8 V"
names = " a "
enabled = true
[[link]]
from = 1
[[link]]
FROM = 2
gains = [0.5, "13k"]
"""


def read_document(directory, text):
    (path := directory / "example.toml").write_text(text)
    return read_toml(path, 1, partial(validate_table, ExampleDocument))


def test_table_accepts_any_key_case_and_si_prefixes(tmp_path):
    document = read_document(tmp_path, DOCUMENT)
    assert (document.supply_voltage, document.names, document.enabled) == (1.8, ("a",), True)
    assert [(link.from_, link.gains) for link in document.link] == [(1, ()), (2, (0.5, 13e3))]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Format = 1", "", "the file lacks 'format'"),
        ("Format = 1", "format = 2", "this release reads format 1, not 2"),
        ("Supply-", "Suply-", "the file has the unknown key 'suply_voltage'; did you mean"),
        ('Supply-Voltage = "1.8 V"', "", "the file lacks 'supply_voltage'"),
        ("1.8 V", "1.8 A", "supply_voltage is in V"),
        (
            "enabled = true",
            "enabled = true\nEnabled = true",
            "the file has the key 'enabled' twice",
        ),
        ("true", '"true"', "enabled must be true or false"),
        ('" a "', "3", "names must be text in quotes, not 3"),
        ("FROM = 2", "", "[[link]] number 2 lacks 'from'"),
        ("FROM", "form", "[[link]] number 2 has the unknown key 'form'; did you mean 'from'?"),
        ("FROM = 2", "from = 2.5", "[[link]] number 2: from must be a whole number, not 2.5"),
        ('[0.5, "13k"]', "0.5", "[[link]] number 2: gains must be a list"),
        ("0.5", "true", "[[link]] number 2: gains must be a plain number, not True"),
    ],
)
def test_error_names_file_table_and_key(old, new, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(f"example.toml: {message}")):
        read_document(tmp_path, DOCUMENT.replace(old, new))


def test_validate_keys_merges_table_over_defaults():
    defaults = {"json": 1, "model_config": 2}
    merged = validate_keys({"A": None, "JSON": 3}, ("a",), defaults, "[limits]")
    assert merged == {"a": None, "json": 3, "model_config": 2}


@pytest.mark.parametrize(
    ("table", "message"),
    [({}, "lacks 'a'"), ({"z": 1}, "has the unknown key 'z'; choose from a, b"), (5, "must be a")],
)
def test_validate_keys_rejects_invalid_table(table, message):
    with pytest.raises(InputError, match=re.escape(f"[limits] {message}")):
        validate_keys(table, ("a",), {"b": 0}, "[limits]")
