"""Disk cache of fitted cell models, keyed by a digest of everything that determines them."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import resources
from pathlib import Path

import platformdirs
from pydantic import TypeAdapter

from analogbss.characterization.characterize import characterize_cell
from analogbss.circuit import Cell, CellLibrary, CellModel, CellModelLibrary, get_default_cells
from analogbss.common.atomic_io import stage_directory
from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.errors import InputError
from analogbss.netlisting.rendering import get_template_environment
from analogbss.pdk.process import Process
from analogbss.simulation.ngspice.version import get_ngspice_version

# The packages whose code determines a fitted model.
_SOURCE_PACKAGES = ("characterization", "circuit", "pdk", "netlisting", "simulation/ngspice")
_MODEL_ADAPTER = TypeAdapter(CellModel)


def get_cache_directory() -> Path:
    """Return `$ANALOGBSS_CACHE`, or else the user's cache directory for analogbss."""
    return Path(os.environ.get("ANALOGBSS_CACHE") or platformdirs.user_cache_path("analogbss"))


def load_cell_models(
    process: Process,
    cell_names: Iterable[str],
    refresh: bool = False,
    cells: CellLibrary | None = None,
) -> CellModelLibrary:
    """Return the models of `cell_names` on `process`, characterising those not in the cache.

    `refresh` ignores the cache entries. `cells` defaults to the default cell library.
    """
    cells = get_default_cells() if cells is None else cells
    requested = [cells[name] for name in dict.fromkeys(cell_names)]
    process_key, ngspice_version = _compute_process_key(process), get_ngspice_version()

    def load_model(cell: Cell) -> CellModel:
        key = _compute_cell_key(process_key, cell, cells)
        return _load_model(process, cell, cells, key, ngspice_version, refresh)

    # The largest cells start first, so that no core is idle at the end.
    by_size = sorted(requested, key=lambda cell: (-len(cell.pins), -len(cell.subcircuits)))
    models = {model.cell: model for model in map_parallel(load_model, by_size)}
    return process.create_library(*(models[cell.name] for cell in requested))


def _compute_process_key(process: Process) -> str:
    """Return a digest of `process`, the package's SPICE templates and the fitting code."""
    environment = get_template_environment()
    assert environment.loader
    names = environment.list_templates(filter_func=lambda name: name.endswith(".cir.j2"))
    texts = [
        repr(process),
        *(environment.loader.get_source(environment, name)[0] for name in names),
    ]
    for package in _SOURCE_PACKAGES:
        directory = resources.files("analogbss").joinpath(package)
        files = sorted(directory.iterdir(), key=lambda file: file.name)
        texts += [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".py")]
    return _compute_digest("\0".join(texts).encode())


def _compute_cell_key(process_key: str, cell: Cell, cells: CellLibrary) -> str:
    """Extend `process_key` by the declaration of `cell` and the user's templates that it uses."""
    templates = [cells.get_template_source(name) for name in (*cell.subcircuits, cell.name)]
    return _compute_digest(repr((process_key, cell, templates)).encode())


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _compute_checksum(key: str, file: Path, body: bytes) -> bytes:
    """Return the first line of a cache file. It covers the name, so a renamed file is invalid."""
    return _compute_digest(f"{key} {file.name} ".encode() + body).encode()


def _load_model(
    process: Process,
    cell: Cell,
    cells: CellLibrary,
    key: str,
    ngspice_version: str | None,
    refresh: bool,
) -> CellModel:
    """Read the model of `cell` from the cache, or characterise the cell and store its model.

    If `ngspice_version` is None, ngspice cannot be run, and a model from any version is accepted.
    """
    prefix = f"{process.name}-{cell.name}-{key[:16]}-ngspice"
    path = get_cache_directory() / f"{prefix}{ngspice_version or ''}.model"
    candidates = (
        [path] if ngspice_version else sorted(path.parent.glob(f"{prefix}*.model"), reverse=True)
    )
    for file in () if refresh else candidates:
        with suppress(OSError):
            stored_checksum, _, body = file.read_bytes().partition(b"\n")
            if stored_checksum == _compute_checksum(key, file, body):
                return _MODEL_ADAPTER.validate_json(body)
    report_progress(f"Characterising {cell.name} on {process.name}")
    model = characterize_cell(cell, process, cells)
    body = _MODEL_ADAPTER.dump_json(model)
    # An unwritable cache is not an error: the next call characterises the cell again.
    with suppress(InputError), stage_directory(path.parent) as staging:
        (staging / path.name).write_bytes(_compute_checksum(key, path, body) + b"\n" + body)
    return model
