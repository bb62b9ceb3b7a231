"""The public function `verify`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analogbss.api.arguments import Quantity, open_design
from analogbss.api.corner_options import (
    MAX_SAMPLE_COUNT,
    load_process_variation,
    parse_process_corner,
    parse_seed,
    parse_supply,
)
from analogbss.api.output_files import (
    CORNERS_FILE,
    REPORT_FILE,
    SAMPLES_FILE,
    VERIFY_FILE,
    check_no_design,
    check_output_directory,
)
from analogbss.common.atomic_io import PathLike, format_json, write_files
from analogbss.common.progress import report_progress
from analogbss.common.toml_reader import as_list
from analogbss.common.units import parse_count, parse_temperature
from analogbss.design.base import Design
from analogbss.errors import InputError
from analogbss.simulation.levels import parse_level
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from analogbss.verification.corners import (
    DEFAULT_TEMPERATURES,
    Corner,
    build_corners,
    get_default_supplies,
)
from analogbss.verification.result import VerificationResult
from analogbss.verification.run import SamplingOptions, verify_design
lazy from analogbss.report.csv_tables import format_corners_csv, format_samples_csv
lazy from analogbss.report.datasheet import render_datasheet

VERIFY_FORMAT = 1
CHECKPOINT_DIRECTORY = ".verify-runs"

type Quantities = Iterable[Quantity] | Quantity | None


def verify(
    design: Design | PathLike,
    output: PathLike | None = None,
    *,
    samples: Quantity | None = None,
    confirm: Quantity | None = None,
    seed: int = 0,
    level: str | None = None,
    limits: Mapping[str, Quantity] | None = None,
    trim: Quantity | None = None,
    wanted_yield: Quantity | None = None,
    noise_band: Sequence[Quantity] | None = None,
    corners: Quantities = None,
    supplies: Quantities = None,
    temperatures: Quantities = None,
    workers: int | None = None,
    cluster: str | None = None,
) -> VerificationResult:
    """Check a design against its limits over corners and Monte Carlo mismatch.

    Parameters
    ----------
    design : Design, str or path
        A design or its directory.
    output : str or path, optional
        Directory for verify.json, chips.csv, corners.csv and the datasheet. A design directory is
        its own default.
    samples : int, optional
        Number of Monte Carlo samples. The default depends on the design kind and on `level`.
    confirm : int, optional
        Number of those samples to re-simulate at transistor level. Half are the lowest sample
        indices, an unbiased subset. The others have the worst behavioural results.
    seed : int, optional
        Seed of the mismatch.
    level : {"behavioural", "transistor"}, optional
        Level at which all the samples are simulated. Default "behavioural".
    limits : dict, optional
        Limit of each metric, by name. They override the design's.
    trim : int, optional
        Trim each sample and corner with DACs of this many bits, and apply the limits afterwards.
        0 disables the design's trimming.
    wanted_yield : quantity, optional
        Fraction of samples that must meet every limit. By default the design's, or 95%.
    noise_band : pair of quantities, optional
        Band in Hz over which noise is integrated.
    corners : str or iterable of str, optional
        Process corners. By default all of the process's.
    supplies : quantity or iterable of quantities, optional
        Supply voltages in V. By default 10% below and above the design's.
    temperatures : quantity or iterable of quantities, optional
        Temperatures in °C. Default 0 and 70.
    workers : int, optional
        Number of concurrent ngspice runs. By default one for each core.
    cluster : str, optional
        Address of a Dask scheduler whose workers run ngspice.

    Returns
    -------
    VerificationResult
        Has `misses`, `nominal`, `yields`, `chips()`, and `summary()`, which is the content of
        verify.json.
    """
    if output is None and not isinstance(design, Design):
        output = design
    design = open_design(design)
    if output is not None:
        check_output_directory(output, (VERIFY_FILE, SAMPLES_FILE, CORNERS_FILE, REPORT_FILE))
        check_no_design(output, design)
    requirements = design.requirements.with_options(
        design.metrics,
        limits=limits,
        trim_bits=trim,
        target_yield=wanted_yield,
        noise_band=noise_band,
    )
    design = replace(design, requirements=requirements)
    if (level := parse_level(level)) == "macromodel":
        raise InputError("Monte Carlo samples run at behavioural or transistor level")
    sampling = SamplingOptions(
        None if samples is None else parse_count(samples, "samples", 1, MAX_SAMPLE_COUNT),
        None if confirm is None else parse_count(confirm, "confirm", 0, MAX_SAMPLE_COUNT),
        parse_seed(seed),
        level == "transistor",
    )
    all_corners = _parse_corners(design, corners, supplies, temperatures)
    checkpoint_directory = None if output is None else Path(output, CHECKPOINT_DIRECTORY)
    with open_simulation_pool(workers, cluster, checkpoint_directory) as pool:
        if output is not None:
            # One worker loads Matplotlib while the others run ngspice.
            pool.workers.submit(_load_datasheet_renderer)
        result = verify_design(design, requirements, all_corners, sampling, pool)
        if output is not None:
            _write_result(Path(output), result)
    return result


def _parse_corners(
    design: Design, corners: Quantities, supplies: Quantities, temperatures: Quantities
) -> list[Corner]:
    variation = load_process_variation(design)
    return build_corners(
        design,
        variation,
        [
            parse_process_corner(variation, name)
            for name in _to_list(corners) or variation.corner_names
        ],
        [parse_supply(design, voltage) for voltage in _to_list(supplies)]
        or get_default_supplies(design),
        [parse_temperature(value) for value in _to_list(temperatures)] or DEFAULT_TEMPERATURES,
    )


def _to_list(values: Quantities) -> list[Any]:
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [] if values is None else as_list(values)


def _load_datasheet_renderer() -> Callable[[VerificationResult], str]:
    """Resolve the lazy import of the datasheet module."""
    return render_datasheet


def _write_result(directory: Path, result: VerificationResult) -> None:
    report_progress("Drawing the datasheet")
    files = {
        VERIFY_FILE: format_json(VERIFY_FORMAT, result.summary()),
        SAMPLES_FILE: format_samples_csv(result),
        CORNERS_FILE: format_corners_csv(result),
        REPORT_FILE: render_datasheet(result),
    }
    write_files(directory, files)
