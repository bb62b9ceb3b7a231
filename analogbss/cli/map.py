"""The `map` command."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    JsonOption,
    LimitsOption,
    NameOption,
    NoiseBandOption,
    OutputDirectoryOption,
    ProcessOption,
    SizingYieldOption,
    SupplyOption,
    TrimBitsOption,
    create_option,
    parse_limits,
)
from analogbss.common import defaults
lazy from analogbss.report.kind import build_rating_tables

_create_adaptation_option = partial(create_option, panel="Learning on chip")


def run_map(
    network: Annotated[Path, Argument(help="Network file, such as the network.toml from learn.")],
    output_directory: OutputDirectoryOption,
    process: ProcessOption = defaults.PROCESS,
    supply: SupplyOption = None,
    time_scale: Annotated[
        str, Option(metavar="K", help="Factor that multiplies every frequency of the network.")
    ] = "1",
    amplitude: Annotated[
        str | None,
        create_option(
            "V",
            f"Rated peak input voltage. The default is {defaults.AMPLITUDE}; with a noise limit, "
            "sizing chooses it.",
        ),
    ] = None,
    load: Annotated[
        str, Option(metavar="F", help="Load capacitance on each output.")
    ] = defaults.LOAD,
    band: Annotated[
        tuple[str, str] | None,
        create_option(
            "LOW HIGH", "Signal band in Hz, after --time-scale. A lower upper edge saves power."
        ),
    ] = None,
    target: Annotated[
        str | None,
        create_option(
            "DB",
            "Minimum acceptable SIR and SDR. The default is 35 dB; with --adaptive it is 30 dB, "
            "or 20 dB for speech.",
        ),
    ] = None,
    optimize: Annotated[
        str | None,
        create_option(
            "NAME",
            "What to optimise within the limits: power (the default), area or dynamic-range.",
        ),
    ] = None,
    weights: Annotated[
        str | None,
        create_option(
            "NAME",
            "What sets a fixed weight: voltage, or bias, which takes less power. The default is "
            "bias with --optimize, --supply, or a limit on power, area or noise.",
        ),
    ] = None,
    target_yield: SizingYieldOption = None,
    trim_bits: TrimBitsOption = None,
    limit_assignments: LimitsOption = None,
    noise_band: NoiseBandOption = None,
    name: NameOption = None,
    adaptive: Annotated[
        bool,
        _create_adaptation_option(
            "", "Add circuits that learn the weights, starting from the network's.", "--adaptive"
        ),
    ] = False,
    source_type: Annotated[
        str | None,
        _create_adaptation_option(
            "NAME", "Type of the sources: sub-gaussian (the default) or speech.", "--sources"
        ),
    ] = None,
    rule: Annotated[
        str | None,
        _create_adaptation_option(
            "NAME", "Learning rule: cubic (the default) or sinh; for speech, saturating.", "--law"
        ),
    ] = None,
    settling_time: Annotated[
        str | None,
        _create_adaptation_option(
            "TIME",
            "Time for the weights to converge, such as 1s. The default is 300 cycles of the "
            "band's lowest frequency, or 1500 for speech.",
            "--settling",
        ),
    ] = None,
    schedule: Annotated[
        str | None,
        _create_adaptation_option(
            "NAME",
            "Learning-rate schedule: decaying (the default), or constant to track a changing "
            "mixing system.",
        ),
    ] = None,
    update: Annotated[
        str | None,
        _create_adaptation_option(
            "NAME",
            "Update order: simultaneous (the default), or sequential, which alternates between "
            "the direct weights D and the state weights C.",
        ),
    ] = None,
    hold_time: Annotated[
        str | None,
        _create_adaptation_option(
            "TIME", "Time from which the weights are held; by default never.", "--hold"
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Size a separator for a network, and measure it at transistor level."""
    with manage_command():
        design = analogbss.map(
            network,
            output_directory,
            process=process,
            supply=supply,
            time_scale=time_scale,
            amplitude=amplitude,
            load=load,
            band=band,
            target=target,
            optimize=optimize,
            weights=weights,
            wanted_yield=target_yield,
            trim=trim_bits,
            limits=parse_limits(limit_assignments),
            noise_band=noise_band,
            name=name,
            adaptive=adaptive,
            sources=source_type,
            law=rule,
            settling=settling_time,
            schedule=schedule,
            update=update,
            hold=hold_time,
        )
    tables = build_rating_tables(design)
    print_result(as_json, design.summary(), tables, output_directory / "report.html")
