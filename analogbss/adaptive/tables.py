"""The tables of an adaptive separator, for the terminal and the report."""

from analogbss.adaptive.comparison import AdaptiveComparison
from analogbss.adaptive.design import AdaptiveDesign
from analogbss.adaptive.simulation import AdaptationResult
from analogbss.common.units import format_quantity
from analogbss.report.tables import Table, build_rating_table, format_quantities, format_values
from analogbss.separator.tables import format_noise_rows


def build_adaptive_rating_table(design: AdaptiveDesign) -> Table:
    measured, config, rates = design.measured, design.config, design.rates
    settling_time = format_quantity(config.settling_time, "s")
    if config.hold_time:
        settling_time += f", held from {format_quantity(config.hold_time, 's')}"
    final_rate = f" falling to {rates[-1]:.3g}" if len(rates) > 1 else ""
    scenario_sdrs = format_values(measured.trials, ".1f")
    rows = [
        (
            "Learning rule",
            f"{config.rule}, for {config.source_type} sources, {config.update} update",
        ),
        ("Settling time", settling_time),
        ("Learning rate", f"{rates[0]:.3g}{final_rate} per second"),
        ("Final SDR in each scenario (model)", f"{scenario_sdrs} dB"),
        ("Final SDR of the first scenario", format_values(measured.sdr or (), ".1f") + " dB"),
        *format_noise_rows(measured.noise_rms, measured.sdr_with_noise, design.noise_band),
        ("Behavioural model error", format_values(measured.model_error or (), ".2%")),
        ("Droop of a held weight", f"up to {max(map(abs, measured.droop)):.2g} per second"),
        ("Output offset", format_quantities(measured.offset, "V")),
        ("Power at the initial rate", format_quantity(measured.power, "W")),
    ]
    return build_rating_table("The adaptive transistor circuit", design, rows)


def build_adaptive_agreement_table(comparison: AdaptiveComparison) -> Table:
    sdr, model_error, weight_error = comparison.sdr, comparison.model_error, comparison.weight_error
    rows = [
        (
            "mixtures" if name == "before" else name,
            format_values(sdr[name], ".1f") if name in sdr else "-",
            format_values(model_error[name], ".2%") if name in model_error else "-",
            f"{weight_error[name]:.4f}" if name in weight_error else "-",
        )
        for name in sdr or comparison.runs
    ]
    header = ("Level", "Final SDR, dB", "Model error", "Largest weight error")
    return Table("Results by simulation level, for each output", header, rows)


def build_weights_table(result: AdaptationResult) -> Table:
    initial_weights, final_weights = result.weights.values[[0, -1]]
    rows = [
        (name, f"{initial:.4f}", f"{final:.4f}")
        for name, initial, final in zip(result.names, initial_weights, final_weights, strict=True)
    ]
    title = f"Weights over {format_quantity(result.outputs.duration, 's')}"
    return Table(title, ("Weight", "Initial", "Final"), rows)


def build_schedule_table(design: AdaptiveDesign) -> Table:
    schedule, rows, start_time = design.circuit.schedule, [], 0.0
    bias_lines = schedule.switched_bias_lines
    for phase in schedule.phases:
        currents = (format_quantity(phase.biases[line], "A") for line in bias_lines)
        rows.append((format_quantity(start_time, "s"), " ".join(phase.active_clocks), *currents))
        start_time += phase.duration
    if schedule.loop_length:
        title = f"Clock phases. The last {schedule.loop_length} repeat"
    else:
        title = "Clock phases. The last one continues indefinitely"
    return Table(title, ("Start time", "Active clocks", *bias_lines), rows)
