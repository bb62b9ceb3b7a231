"""The `verify` and `trim` commands."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    DesignArgument,
    JsonOption,
    LimitsOption,
    NoiseBandOption,
    OutputDirectoryOption,
    TrimBitsOption,
    create_option,
    parse_limits,
)
lazy from analogbss.report.verification_tables import (
    build_limits_table,
    build_trim_tables,
    build_yield_table,
)

SeedOption = Annotated[
    int, Option(help="Random seed. The seed and a sample's index determine its mismatch.")
]

_create_sampling_option = partial(create_option, panel="Monte Carlo")
_create_corner_option = partial(create_option, panel="Corners (repeat an option for more values)")
_create_execution_option = partial(create_option, panel="Parallel execution")


def run_verify(
    design_directory: DesignArgument,
    output_directory: Annotated[
        Path | None,
        Option("--output", "-o", help="Directory to write the results to; by default DIR."),
    ] = None,
    limit_assignments: LimitsOption = None,
    target_yield: Annotated[
        str | None,
        create_option(
            "FRACTION",
            "Fraction of Monte Carlo samples that must meet the limits; by default the design's "
            "target yield, or 95%.",
            "--yield",
        ),
    ] = None,
    trim_bits: TrimBitsOption = None,
    noise_band: NoiseBandOption = None,
    sample_count: Annotated[
        str | None,
        _create_sampling_option(
            "N",
            "Number of Monte Carlo samples; by default 2000, or 200 for an adaptive design.",
            "--samples",
        ),
    ] = None,
    spice_sample_count: Annotated[
        str | None,
        _create_sampling_option(
            "N",
            "Number of Monte Carlo samples to re-simulate at transistor level; by default 12, or "
            "4 for an adaptive design. Half are the lowest sample indices, an unbiased subset. "
            "The others have the worst behavioural result against each limit.",
            "--confirm",
        ),
    ] = None,
    level: Annotated[
        str | None,
        _create_sampling_option(
            "NAME",
            "Level at which all samples are simulated: behavioural (the default) or transistor. "
            "At transistor level, --samples has the default of --confirm.",
        ),
    ] = None,
    seed: SeedOption = 0,
    process_corners: Annotated[
        list[str] | None,
        _create_corner_option(
            "NAME", "Process corner; by default every corner of the process.", "--corner"
        ),
    ] = None,
    supplies: Annotated[
        list[str] | None,
        _create_corner_option(
            "V", "Supply voltage; by default 10% below and 10% above the design's.", "--supply"
        ),
    ] = None,
    temperatures: Annotated[
        list[str] | None,
        _create_corner_option("CELSIUS", "Temperature; by default 0 and 70.", "--temperature"),
    ] = None,
    worker_count: Annotated[
        int | None,
        _create_execution_option(
            "N", "Number of parallel simulations; by default one for each core.", "--workers"
        ),
    ] = None,
    cluster_address: Annotated[
        str | None,
        _create_execution_option(
            "ADDRESS", "Address of a Dask scheduler to run the ngspice simulations.", "--cluster"
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check a design over corners and mismatch, with its noise, distortion and power."""
    with manage_command():
        result = analogbss.verify(
            design_directory,
            output_directory,
            samples=sample_count,
            confirm=spice_sample_count,
            seed=seed,
            level=level,
            limits=parse_limits(limit_assignments),
            trim=trim_bits,
            noise_band=noise_band,
            wanted_yield=target_yield,
            corners=process_corners,
            supplies=supplies,
            temperatures=temperatures,
            workers=worker_count,
            cluster=cluster_address,
        )
    tables = [build_limits_table(result), build_yield_table(result)]
    report_file = (output_directory or design_directory) / "report.html"
    print_result(as_json, result.summary(), tables, report_file)


def run_trim(
    design_directory: DesignArgument,
    output_directory: OutputDirectoryOption,
    sample_index: Annotated[
        int | None,
        create_option(
            "N",
            "Index of the Monte Carlo sample to trim; by default there is no mismatch.",
            "--chip",
        ),
    ] = None,
    seed: SeedOption = 0,
    corner: Annotated[
        str | None, create_option("NAME", "Process corner; by default the typical one.")
    ] = None,
    supply: Annotated[
        str | None, create_option("V", "Supply voltage; by default the design's.")
    ] = None,
    temperature: Annotated[
        str | None, create_option("CELSIUS", "Temperature; by default the design's.")
    ] = None,
    bits: Annotated[
        str | None,
        create_option("N", "Resolution of each trim DAC; by default the design's --trim, or 8."),
    ] = None,
    limit_assignments: LimitsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the trim DAC codes for one Monte Carlo sample or corner, and write its netlist."""
    with manage_command():
        result = analogbss.trim(
            design_directory,
            output_directory,
            chip=sample_index,
            seed=seed,
            corner=corner,
            supply=supply,
            temperature=temperature,
            bits=bits,
            limits=parse_limits(limit_assignments),
        )
    tables = build_trim_tables(result)
    print_result(as_json, result.summary(), tables, output_directory / "trim.json")
