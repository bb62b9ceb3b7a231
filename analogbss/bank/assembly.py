"""Builds a bank from its sized bands, and measures them together in ngspice."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analogbss.bank.band_sizing import get_shared_bias, limit_amplitude
from analogbss.bank.circuits import join_bands
from analogbss.bank.design import BankBand, BankDesign, join_ranges
from analogbss.common.numerics import Complexes
from analogbss.common.progress import report_progress
from analogbss.common.workers import map_parallel
from analogbss.design.requirements import Requirements
from analogbss.filters.design import FilterDesign, FilterMeasurements
from analogbss.filters.measurements import MeasuredFilterResponse
from analogbss.filters.specification.constraints import FilterConstraints
from analogbss.netlisting.edit_detection import compute_checksums
from analogbss.netlisting.hierarchy import count_transistors
from analogbss.netlisting.rendering import render_transistor_netlist
from analogbss.pdk.process import Process
from analogbss.simulation.levels import TestbenchFactory
from analogbss.simulation.testbench import LogSweep
from analogbss.sizing.request import SizedDesign


def assemble_bank(
    designs: Sequence[FilterDesign],
    constraints: FilterConstraints,
    requirements: Requirements,
    process: Process,
    name: str,
) -> SizedDesign[BankDesign]:
    """Join the filters `designs`. The result's gains are those at each band's dense frequencies."""
    report_progress("Measuring the bands of each bias line together")
    biases = [get_shared_bias(design) for design in designs]
    circuit = join_bands([design.circuit for design in designs], biases, name)
    library = process.create_library(
        *(model for design in designs for model in design.library.models.values())
    )
    netlist = render_transistor_netlist(circuit, process, library)
    # Bands interact only through a bias line, and ngspice is much faster on small circuits.
    indices_by_line: dict[float, list[int]] = {}
    for index, bias in enumerate(biases):
        indices_by_line.setdefault(bias, []).append(index)

    def measure_line(bias: float) -> list[MeasuredFilterResponse]:
        line_designs = [designs[index] for index in indices_by_line[bias]]
        line = join_bands([item.circuit for item in line_designs], [bias] * len(line_designs), name)
        line_netlist = render_transistor_netlist(line, process, library)
        testbenches = TestbenchFactory(line, library, line_netlist, constraints.load)
        return _measure_responses(testbenches, line_designs)

    line_responses = map_parallel(measure_line, indices_by_line)
    responses = {
        index: response
        for indices, results in zip(indices_by_line.values(), line_responses, strict=True)
        for index, response in zip(indices, results, strict=True)
    }
    power = sum(results[0].ac_result.power for results in line_responses)
    amplitude = min(design.amplitude for design in designs)

    bands, gains = [], list[Complexes]()
    for index, design in enumerate(designs):
        target, response = design.target, responses[index]
        measured = replace(
            design.measured,
            response_error=response.response_error,
            stop_band=response.stopband_exceedance,
            offset=float(response.ac_result.offsets[0]),
        )
        estimated = limit_amplitude(design, amplitude).estimated
        bands.append(BankBand(index + 1, target, design.constraints.topology, measured, estimated))
        gains.append(response.interpolate_gains(target.dense_frequencies))
    bank = BankDesign(
        process=process.name,
        amplitude=amplitude,
        load=constraints.load,
        band=join_ranges(design.band for design in designs),
        transistors=count_transistors(netlist, name, process.scale),
        circuit=circuit,
        library=library,
        netlist=netlist,
        bands=tuple(bands),
        constraints=constraints,
        measured=summarize_bands(bands, power),
        variation=process.variation,
        requirements=requirements,
        checksums=compute_checksums(netlist, circuit),
    )
    return SizedDesign(bank, np.concatenate(gains))


def _measure_responses(
    testbenches: TestbenchFactory, designs: Sequence[FilterDesign]
) -> list[MeasuredFilterResponse]:
    """Run one AC analysis of the joined `designs`, and return the part that belongs to each."""
    point_count = max(design.ac_sweep.points_per_decade for design in designs)
    sweep = LogSweep(*join_ranges(design.band for design in designs), point_count)
    result, responses = testbenches.create_spice_testbench("transistor").measure_ac(sweep), []
    for index, design in enumerate(designs):
        start, stop = np.searchsorted(sweep.frequencies, design.band)
        rows, columns = slice(max(start - 1, 0), stop + 1), slice(index, index + 1)
        part = replace(result, gains=result.gains[rows, columns], offsets=result.offsets[columns])
        responses.append(MeasuredFilterResponse(design.target, sweep.frequencies[rows], part))
    return responses


def summarize_bands(bands: Sequence[BankBand], power: float) -> FilterMeasurements:
    """Return the worst measurements of `bands`, with the bank's total `power` (W)."""
    results = [band.measured for band in bands]

    def combine_checks(checks: Sequence[bool | None]) -> bool | None:
        return None if set(checks) == {None} else False not in checks

    corner_lists = [item.failed_corners for item in results if item.failed_corners is not None]
    failed_corners = list(dict.fromkeys(name for names in corner_lists for name in names))
    return FilterMeasurements(
        response_error=max(result.response_error for result in results),
        stop_band=max(result.stop_band for result in results),
        offset=max((result.offset for result in results), key=abs),
        power=power,
        runs=sum(result.runs for result in results),
        starts=combine_checks([result.starts for result in results]),
        recovers=combine_checks([result.recovers for result in results]),
        failed_corners=failed_corners if corner_lists else None,
    )
