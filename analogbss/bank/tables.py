"""The tables of a bank, for the terminal and the report."""

from analogbss.bank.circuits import get_output_name
from analogbss.bank.comparison import BankComparison
from analogbss.bank.design import BankDesign
from analogbss.common.units import format_quantity
from analogbss.filters.tables import format_stability_rows
from analogbss.report.tables import Table, build_rating_table
from analogbss.verification.evaluator import get_process_variation


def build_bank_rating_table(design: BankDesign) -> Table:
    measured, metrics = design.measured, design.metrics
    estimates = [band.estimated for band in design.bands]
    area = get_process_variation(design).compute_area(design.transistors, design.circuit)
    rows = [
        ("Topology", ", ".join(dict.fromkeys(band.topology for band in design.bands))),
        ("Bias lines", str(len(design.circuit.bias_lines))),
        ("Response error, worst band", f"{measured.response_error:.3f} dB"),
        ("Stop-band gain above the target", f"{max(measured.stop_band, 0):.1f} dB"),
        *format_stability_rows(measured.starts, measured.recovers),
        ("Output offset, worst band", format_quantity(measured.offset, "V")),
        ("Power, all bands", format_quantity(measured.power, "W")),
        ("THD, worst band (model)", f"{max(estimate.thd for estimate in estimates):.2%}"),
    ]
    if ranges := [item.dynamic_range for item in estimates if item.dynamic_range is not None]:
        rows.append(("Dynamic range, worst band (model)", f"{min(ranges):.1f} dB"))
    rows.append(("Area without wiring (estimate)", metrics["area"].format_value(area)))
    return build_rating_table(design.title, design, rows)


def build_band_table(design: BankDesign, with_targets: bool = False) -> Table:
    """Return one row for each band. `with_targets` describes each target in full."""
    rows = []
    for band, band_design in zip(design.bands, design.band_designs, strict=True):
        estimated, lines = band.estimated, band_design.circuit.bias_lines
        bias = f"{len(lines)} lines"
        if len(lines) == 1:
            bias = f"{lines[0]}, {format_quantity(band_design.circuit.biases[lines[0]], 'A')}"
        model_values = {
            "thd": estimated.thd,
            "input_noise_rms": estimated.input_noise_rms,
            "dynamic_range": estimated.dynamic_range,
        }
        target = band.target
        rows.append(
            [
                get_output_name(band.number),
                *(
                    (target.title, band.topology)
                    if with_targets
                    else (format_quantity(target.centre_frequency, "Hz"),)
                ),
                bias,
                f"{band.measured.response_error:.3f} dB",
                *(design.metrics[name].format_value(value) for name, value in model_values.items()),
            ]
        )
    header = ["Output", *(("Target", "Topology") if with_targets else ("Frequency",))]
    header += ["Bias", "Error", "THD", "Noise", "Dynamic range"]
    return Table("Bands, with THD and noise from the model", header, rows)


def build_level_table(comparison: BankComparison) -> Table:
    """Return the errors of each band at each simulation level."""
    columns = {
        f"Response, {level}": [f"{error:.3f} dB" for error in errors]
        for level, errors in comparison.response_error.items()
    } | {
        f"Waveform, {level}": [f"{error:.2%}" for error in errors]
        for level, errors in comparison.model_error.items()
    }
    outputs = [get_output_name(band.number) for band in comparison.design.bands]
    rows = list(zip(outputs, *columns.values(), strict=True))
    return Table("Errors by simulation level", ("Output", *columns), rows)
