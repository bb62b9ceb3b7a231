"""The `size` command.

Its options are the keys of a specification file. They all default to None, so that only those
given on the command line override the file.
"""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

import analogbss
from analogbss.cli.console import manage_command, print_result
from analogbss.cli.options import (
    PROCESS_HELP,
    JsonOption,
    LimitsOption,
    NameOption,
    NoiseBandOption,
    OutputDirectoryOption,
    SizingYieldOption,
    SupplyOption,
    TrimBitsOption,
    create_option,
    parse_limits,
)
lazy from analogbss.report.kind import build_rating_tables

_create_classical_option = partial(create_option, panel="Classical target")
_create_target_option = partial(create_option, panel="Biquad, pole-zero or polynomial target")
_create_circuit_option = partial(create_option, panel="Circuit constraints")


def run_size(
    output_directory: OutputDirectoryOption,
    spec: Annotated[
        Path | None, Argument(help="TOML specification file. Options override its keys.")
    ] = None,
    family: Annotated[
        str | None,
        _create_classical_option(
            "NAME",
            "Approximation: butterworth (the default), chebyshev1, chebyshev2, elliptic or bessel.",
        ),
    ] = None,
    filter_type: Annotated[
        str | None,
        _create_classical_option(
            "NAME",
            "Response type: lowpass (the default), highpass, bandpass or bandstop. With --f0, "
            "also allpass.",
            "--type",
        ),
    ] = None,
    order: Annotated[
        int | None,
        _create_classical_option(
            "N", "Filter order. A band-pass or band-stop filter has twice as many poles."
        ),
    ] = None,
    edge_frequencies: Annotated[
        list[str] | None,
        _create_classical_option(
            "HZ",
            "Edge frequency. Give the option twice for a band-pass or band-stop filter.",
            "--freq",
        ),
    ] = None,
    ripple: Annotated[
        str | None, _create_classical_option("DB", "Maximum loss in the pass band.")
    ] = None,
    stopband_loss: Annotated[
        str | None, _create_classical_option("DB", "Minimum loss in the stop band.", "--stop")
    ] = None,
    passband: Annotated[
        list[str] | None,
        _create_classical_option(
            "HZ", "Pass-band edge, from which the order is derived. Give it twice for a band."
        ),
    ] = None,
    stopband: Annotated[
        list[str] | None,
        _create_classical_option(
            "HZ", "Stop-band edge, from which the order is derived. Give it twice for a band."
        ),
    ] = None,
    f0: Annotated[
        str | None, _create_target_option("HZ", "Natural frequency of a single biquad.")
    ] = None,
    q: Annotated[
        str | None, _create_target_option("Q", "Quality factor of that biquad.", "--q", "--Q")
    ] = None,
    poles: Annotated[
        list[str] | None,
        _create_target_option(
            "S", "Pole in rad/s, such as -1e3+2e3j. Repeat the option for each pole.", "--pole"
        ),
    ] = None,
    zeros: Annotated[
        list[str] | None,
        _create_target_option(
            "S", "Zero in rad/s, such as 2e3j. Repeat the option for each zero.", "--zero"
        ),
    ] = None,
    gain: Annotated[
        str | None,
        _create_target_option(
            "K", "Gain factor of the pole-zero form, as in SciPy. By default the peak gain is 1."
        ),
    ] = None,
    numerator: Annotated[
        str | None,
        _create_target_option(
            "LIST", 'Numerator coefficients in descending powers of s, such as "1 0 4e6".'
        ),
    ] = None,
    denominator: Annotated[
        str | None,
        _create_target_option("LIST", "Denominator coefficients in descending powers of s."),
    ] = None,
    band_count: Annotated[
        int | None,
        create_option(
            "N",
            "Size a bank of N band-pass filters. Give --freq twice, for the first and the last "
            "centre. Without --q, adjacent bands cross at -3 dB.",
            "--bands",
            panel="Filter bank",
        ),
    ] = None,
    process: Annotated[str | None, _create_circuit_option("NAME", PROCESS_HELP)] = None,
    temperature: Annotated[
        str | None,
        _create_circuit_option(
            "CELSIUS", "Temperature that the biases are sized for; by default that of the process."
        ),
    ] = None,
    supply: SupplyOption = None,
    topology: Annotated[
        str | None,
        _create_circuit_option(
            "NAME",
            "Circuit topology. The default, auto, selects the most efficient one for the target.",
        ),
    ] = None,
    differential: Annotated[
        bool | None, _create_circuit_option("", "Make the input and the output differential.")
    ] = None,
    optimize: Annotated[
        str | None,
        _create_circuit_option(
            "NAME",
            "What to optimise within the limits: power (the default), area or dynamic-range.",
        ),
    ] = None,
    thd_frequency: Annotated[
        str | None,
        _create_circuit_option(
            "HZ", "Rate distortion at this tone; by default at the worst tone in the pass band."
        ),
    ] = None,
    tolerance: Annotated[
        str | None, _create_circuit_option("DB", "Maximum response error; by default 0.1 dB.")
    ] = None,
    amplitude: Annotated[
        str | None,
        _create_circuit_option(
            "V", "Rated peak input voltage; by default 25 mV, or less if distortion requires."
        ),
    ] = None,
    load: Annotated[
        str | None, _create_circuit_option("F", "Load capacitance on the output; by default 1 pF.")
    ] = None,
    power: Annotated[
        str | None,
        _create_circuit_option("W", "Maximum quiescent power, bias references included."),
    ] = None,
    total_capacitance: Annotated[
        str | None, _create_circuit_option("F", "Maximum sum of all capacitors, without the load.")
    ] = None,
    min_capacitor: Annotated[
        str | None,
        _create_circuit_option("F", "Minimum value of each capacitor; by default 50 fF."),
    ] = None,
    max_capacitor: Annotated[
        str | None,
        _create_circuit_option("F", "Maximum value of each capacitor; by default 10 nF."),
    ] = None,
    unit_capacitor: Annotated[
        str | None,
        _create_circuit_option("F", "Make every capacitor an integer multiple of this value."),
    ] = None,
    equal_capacitors: Annotated[
        bool | None, _create_circuit_option("", "Give every capacitor the same value.")
    ] = None,
    target_yield: SizingYieldOption = None,
    trim_bits: TrimBitsOption = None,
    limit_assignments: LimitsOption = None,
    noise_band: NoiseBandOption = None,
    name: NameOption = None,
    as_json: JsonOption = False,
) -> None:
    """Size a filter or a filter bank for a target response, and measure it at transistor level."""
    with manage_command():
        design = analogbss.size(
            spec,
            output_directory,
            family=family,
            type=filter_type,
            order=order,
            freq=edge_frequencies,
            ripple=ripple,
            stop=stopband_loss,
            passband=passband,
            stopband=stopband,
            f0=f0,
            q=q,
            poles=poles,
            zeros=zeros,
            gain=gain,
            numerator=numerator,
            denominator=denominator,
            bands=band_count,
            process=process,
            supply=supply,
            temperature=temperature,
            topology=topology,
            differential=differential,
            optimize=optimize,
            thd_frequency=thd_frequency,
            tolerance=tolerance,
            amplitude=amplitude,
            load=load,
            power=power,
            total_capacitance=total_capacitance,
            min_capacitor=min_capacitor,
            max_capacitor=max_capacitor,
            unit_capacitor=unit_capacitor,
            equal_capacitors=equal_capacitors,
            wanted_yield=target_yield,
            trim=trim_bits,
            limits=parse_limits(limit_assignments),
            noise_band=noise_band,
            name=name,
        )
    tables = build_rating_tables(design)
    print_result(as_json, design.summary(), tables, output_directory / "report.html")
