"""Builds a `Process` from its description. A user's transistors are probed in ngspice first."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from analogbss.characterization.transistor_probe import adapt_to_models
from analogbss.common.atomic_io import PathLike
from analogbss.common.defaults import PROCESS
from analogbss.common.toml_reader import read_toml
from analogbss.errors import InputError
from analogbss.netlisting.model_block import ModelSource, build_model_blocks
from analogbss.pdk.description import (
    BUILT_IN_DIRECTORY,
    FORMAT_VERSION,
    ProcessDescription,
    find_description_file,
)
from analogbss.pdk.model_extraction import Size
from analogbss.pdk.process import Process, select_role_sizes
from analogbss.pdk.variation import ProcessVariation

_MAX_NAME_LENGTH = 60


def load_process(
    name: PathLike = PROCESS,
    area_factors: Mapping[str, float] | None = None,
    supply: float | None = None,
) -> Process:
    """Load a built-in process, or a user's.

    Parameters
    ----------
    name : str or path
        The name of a built-in process, or the path of a description file.
    area_factors : mapping, optional
        By role, the factor on its transistors' area. Their W/L stays the same.
    supply : float, optional
        A supply voltage in V to use instead of the description's `vdd`, and no higher than it.

    Returns
    -------
    Process

    Raises
    ------
    InputError
        If the description or a model file is invalid. The message starts with the description.
    """
    file = find_description_file(name)
    description = read_toml(
        file, FORMAT_VERSION, ProcessDescription.from_document, default_version=1
    )
    if supply is not None:
        description = description.with_supply(supply)
    build_process = partial(_build_process, file, description)
    try:
        if file.parent == BUILT_IN_DIRECTORY:
            return build_process(area_factors or {}, 1.0)
        return adapt_to_models(build_process, area_factors or {})
    except (ValueError, OverflowError, RecursionError) as error:
        error_type = type(error) if isinstance(error, InputError) else InputError
        raise error_type(f"{file}: {error}") from None


def _build_process(
    file: Path,
    description: ProcessDescription,
    area_factors: Mapping[str, float],
    default_size_factor: float,
) -> Process:
    """`default_size_factor` multiplies the width and length of each role that `file` omits."""
    base_sizes = description.compute_sizes(default_size_factor)
    sizes = {}
    for role, (width, length) in base_sizes.items():
        side_factor = area_factors.get(role, 1.0) ** 0.5
        sizes[role] = width * side_factor, length * side_factor
    source = ModelSource(
        references={
            corner: description.resolve_model_files(file.parent, corner)
            for corner in description.corners
        },
        overrides=description.parameters,
        candidates={"nfet": description.nfet, "pfet": description.pfet},
        is_redistributable=description.redistributable,
        is_built_in=file.parent == BUILT_IN_DIRECTORY,
    )
    blocks = build_model_blocks(source, _group_by_device(sizes), _group_by_device(base_sizes))
    typical_corner, *other_corners = description.corners
    block = blocks[typical_corner]
    variation = ProcessVariation(
        nfet=description.mismatch.nfet.to_pelgrom_model(),
        pfet=description.mismatch.pfet.to_pelgrom_model(),
        is_mismatch_assumed=description.mismatch.assumed,
        typical_corner=typical_corner,
        corner_models={corner: blocks[corner].text for corner in other_corners},
        capacitor_tolerance=description.capacitor_tolerance or 0.0,
        capacitor_density=description.capacitor_density,
        diffusion=description.diffusion,
        scale=description.length_unit or block.scale,
    )
    min_bias, max_bias = description.currents
    return Process(
        # The name goes into decks and file names.
        name=re.sub(r"[^\w.-]+", "_", file.stem, flags=re.ASCII)[:_MAX_NAME_LENGTH],
        model_text=block.text,
        devices=block.devices,
        subcircuit_devices=block.subcircuit_devices,
        scale=variation.scale,
        vdd=description.vdd,
        vref=description.reference_voltage,
        temperature=description.temperature,
        diffusion=description.diffusion,
        bias_range=(min_bias, max_bias),
        mirrors=description.mirror_style,
        sizes=sizes,
        summing_cells=description.summing_cells,
        has_efficient_cells=description.efficient_cells,
        thesis_voltages=tuple(description.thesis_voltages),
        max_width=description.max_width,
        max_length=description.max_length,
        variation=variation,
        global_names=block.global_names,
        global_nodes=block.global_nodes,
    )


def _group_by_device(sizes: Mapping[str, Size]) -> dict[str, list[Size]]:
    return {
        device: list(select_role_sizes(sizes, is_p_channel=device == "pfet").values())
        for device in ("nfet", "pfet")
    }
