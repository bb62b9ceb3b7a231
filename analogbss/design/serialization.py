"""Loads a design from its directory."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from analogbss.common.atomic_io import PathLike, read_text
from analogbss.design.base import CIRCUIT_FILE, DESIGN_FILE, Design
from analogbss.design.kind import get_design_kind
from analogbss.design.migrations import migrate_document
from analogbss.design.schema import StoredModel
from analogbss.errors import InputError
from analogbss.pdk.netlist_validation import validate_netlist

_MAX_FILE_SIZE = 50_000_000  # Bytes.

# The keys and list indices that lead from the top of the document to one value.
type _KeyPath = tuple[str | int, ...]


def read_design(directory: PathLike) -> Design:
    """Read the design in `directory`, of any registered kind and any released format."""
    design_file, circuit_file = Path(directory, DESIGN_FILE), Path(directory, CIRCUIT_FILE)
    if not design_file.is_file():
        raise InputError(f"{directory} is not a design directory: it has no {DESIGN_FILE}")
    text = read_text(design_file, _MAX_FILE_SIZE)
    netlist = read_text(circuit_file, _MAX_FILE_SIZE)
    validate_netlist(netlist, str(circuit_file))
    stored = None
    try:
        document = migrate_document(dict(json.loads(text)))
        schema = get_design_kind(document.get("kind", "")).get_schema()
        stored = schema.model_validate(document)
        design: Design = stored.to_design(netlist)
        # Building the equations reads every table that the other commands will need.
        design.testbenches.behavioural.system  # noqa: B018
    except ValidationError as error:
        details = error.errors()[0]
        raise InputError(_format_error(design_file, details["loc"], details["msg"])) from None
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise InputError(_format_error(design_file, _locate_error(stored), str(error))) from None
    return design


def _format_error(file: Path, key_path: _KeyPath, message: str) -> str:
    if not key_path:
        return f"{file} cannot be used: {message}"
    return f"{file} is damaged at {'.'.join(map(str, key_path))}: {message}"


def _locate_error(value: object, key_path: _KeyPath = ()) -> _KeyPath:
    """Return the path of the innermost stored object that its domain class rejects, or ()."""
    children: dict[Any, object] = {}
    if isinstance(value, BaseModel | dict):
        children = dict(value)
    elif isinstance(value, list | tuple):
        children = dict(enumerate(value))
    for key, child in children.items():
        if error_path := _locate_error(child, (*key_path, key)):
            return error_path
    if isinstance(value, StoredModel):
        try:
            value.to_domain()
        except ValueError, TypeError, LookupError, ArithmeticError:
            return key_path
    return ()
