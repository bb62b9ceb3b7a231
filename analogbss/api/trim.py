"""The public function `trim`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from analogbss.api.arguments import Quantity, open_design
from analogbss.api.corner_options import (
    MAX_SAMPLE_COUNT,
    load_process_variation,
    parse_process_corner,
    parse_seed,
    parse_supply,
)
from analogbss.api.output_files import (
    TRIM_FILE,
    UNTRIMMED_FILE,
    check_no_design,
    check_output_directory,
)
from analogbss.common.atomic_io import PathLike, format_json, write_files
from analogbss.common.progress import report_progress
from analogbss.common.units import parse_count, parse_temperature
from analogbss.design.base import CIRCUIT_FILE, Design
from analogbss.design.requirements import MIN_TRIM_BITS
from analogbss.errors import InputError
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import Corner
from analogbss.verification.evaluator import SampleEvaluator
from analogbss.verification.trimming.result import TrimResult

TRIM_FORMAT = 1
DEFAULT_TRIM_BITS = 8


def trim(
    design: Design | PathLike,
    output: PathLike | None = None,
    *,
    chip: int | None = None,
    seed: int = 0,
    corner: str | None = None,
    supply: Quantity | None = None,
    temperature: Quantity | None = None,
    bits: Quantity | None = None,
    limits: Mapping[str, Quantity] | None = None,
) -> TrimResult:
    """Find the DAC codes that restore one Monte Carlo sample or corner, at transistor level.

    Parameters
    ----------
    design : Design, str or path
        A design or its directory.
    output : str or path, optional
        Directory for trim.json, and for the sample's netlist before trimming (untrimmed.cir) and
        after it (circuit.cir). By default nothing is written.
    chip : int, optional
        Index of the Monte Carlo sample, as in `verify`. By default there is no mismatch.
    seed : int, optional
        Seed of the mismatch, as in `verify`.
    corner : str, optional
        Process corner. By default the typical one.
    supply : quantity, optional
        Supply voltage in V. By default the design's.
    temperature : quantity, optional
        Temperature in °C. By default the design's.
    bits : int, optional
        Resolution of each DAC. By default the design's, or 8.
    limits : dict, optional
        Limit of each metric, by name. They override the design's.

    Returns
    -------
    TrimResult
        Has `misses`, and `summary()`, which is the content of trim.json.
    """
    design = open_design(design)
    if output is not None:
        check_output_directory(output, (TRIM_FILE, UNTRIMMED_FILE, CIRCUIT_FILE))
        check_no_design(output)
    if bits is None:
        bits = design.requirements.trim_bits or DEFAULT_TRIM_BITS
    requirements = design.requirements.with_options(design.metrics, limits=limits, trim_bits=bits)
    design = replace(design, requirements=requirements)
    if not requirements.trim_bits:
        raise InputError(f"trimming needs at least {MIN_TRIM_BITS} bits, not {bits}")
    conditions = _parse_corner(design, corner, supply, temperature)
    sample_index = None if chip is None else parse_count(chip, "chip", 0, MAX_SAMPLE_COUNT)
    seed = parse_seed(seed)
    with open_simulation_pool() as pool:
        evaluator = SampleEvaluator.from_design(design, requirements, pool)
        report_progress("Trimming in ngspice")
        result = TrimResult.from_simulation(evaluator, conditions, sample_index, seed)
    if output is not None:
        untrimmed_netlist, trimmed_netlist = result.netlists
        files = {
            TRIM_FILE: format_json(TRIM_FORMAT, result.summary()),
            UNTRIMMED_FILE: untrimmed_netlist,
            CIRCUIT_FILE: trimmed_netlist,
        }
        write_files(Path(output), files)
    return result


def _parse_corner(
    design: Design, process: str | None, supply: Quantity | None, temperature: Quantity | None
) -> Corner:
    """Return the nominal corner, with each condition that is not None replaced."""
    variation = load_process_variation(design)
    corner = Corner.create_nominal(design, variation)
    if process is not None:
        corner = replace(corner, process=parse_process_corner(variation, process))
    if supply is not None:
        corner = replace(corner, supply=parse_supply(design, supply))
    if temperature is not None:
        corner = replace(corner, temperature=parse_temperature(temperature))
    return corner
