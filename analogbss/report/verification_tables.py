"""Tables of a verification and of a trim result, for the terminal and the datasheet."""

from analogbss.common.metric import Metric
from analogbss.common.numerics import Floats
from analogbss.common.units import format_quantity
from analogbss.report.tables import Table
from analogbss.verification.result import VerificationResult
from analogbss.verification.trimming.result import TrimResult
from analogbss.verification.yield_estimate import CONFIDENCE

_MAX_LISTED_FAILURES = 40
_VERDICTS = {True: "pass", False: "FAIL", None: ""}


def format_stage_names(result: VerificationResult) -> list[str]:
    """Return the display name of each trim stage."""
    if not (bits := result.requirements.trim_bits):
        return ["untrimmed"]
    return ["untrimmed", f"{result.plan.trim_description} at {bits} bits"]


def build_limits_table(result: VerificationResult, stage: int = -1) -> Table:
    """Return each metric's range over corners and samples together, its limit and its verdict."""
    rows = []
    for summary in result.summarize_metrics(stage):
        metric = summary.metric
        extremes = [*(summary.corner_range or ()), *(summary.sample_range or ())]
        rows.append(
            (
                metric.title,
                metric.format_value(min(extremes, default=None)),
                metric.format_value(summary.typical),
                metric.format_value(max(extremes, default=None)),
                metric.format_limit(summary.limit),
                f"{summary.yield_estimate.share:.1%}" if summary.yield_estimate else "",
                _VERDICTS[summary.passed],
            )
        )
    title = f"Over corners and Monte Carlo samples, {format_stage_names(result)[stage]}"
    header = ("Metric", "Minimum", "Typical", "Maximum", "Limit", "Yield", "Verdict")
    return Table(title, header, rows)


def build_spread_table(result: VerificationResult, stage: int) -> Table:
    """Return the separate ranges over corners and samples, of the metrics that samples have."""
    rows = [
        (
            summary.metric.title,
            _format_range(summary.metric, summary.corner_range),
            _format_range(summary.metric, summary.sample_range),
            summary.metric.format_value(summary.standard_deviation),
        )
        for summary in result.summarize_metrics(stage)
        if summary.sample_range
    ]
    header = ("Metric", "Over corners", "Over samples", "Standard deviation")
    return Table(format_stage_names(result)[stage].capitalize(), header, rows)


def build_yield_table(result: VerificationResult) -> Table:
    """Return the Monte Carlo settings, the yields, and how well ngspice confirms the model."""
    variation, stage_names = result.sampler.variation, format_stage_names(result)
    origin = "ASSUMED, not foundry data" if variation.is_mismatch_assumed else "foundry data"
    sample_count = result.yields[0].sample_count
    rows = [
        ("Threshold mismatch", f"n {variation.nfet}, p {variation.pfet}: {origin}"),
        ("Monte Carlo samples", f"{sample_count} with seed {result.seed}, at {result.level} level"),
    ]
    for stage_name, estimate in zip(stage_names, result.yields, strict=True):
        rows.append((f"Yield, {stage_name}", f"{estimate} at {CONFIDENCE:.0%} confidence"))
    if result.is_behavioural:
        spice_count, false_pass_count = len(result.spice_sample_indices), len(result.false_passes)
        text = f"{spice_count}, of which {false_pass_count} pass only on the model"
        rows.append(("Re-simulated in ngspice", text))
    for stage, stage_name in enumerate(stage_names):
        agreement = result.compute_agreement(stage).get(result.plan.correlation_metric)
        if agreement and agreement.sample_count:
            metric = result.design.metrics[result.plan.correlation_metric]
            text = f"within {metric.format_value(agreement.largest_difference)} of ngspice"
            rows.append((f"{metric.title} on the model, {stage_name}", text))
    if result.failures:
        rows.append(("Failed simulations", str(len(result.failures))))
    return Table("Mismatch", ("Quantity", "Value"), rows)


def build_agreement_table(result: VerificationResult) -> Table:
    """Return the agreement between the behavioural model and ngspice, by stage and metric."""
    metrics = result.design.metrics
    rows = [
        (
            f"{metrics[name].title}, {stage_name}",
            str(agreement.sample_count),
            "" if agreement.correlation is None else f"{agreement.correlation:.4f}",
            metrics[name].format_value(agreement.largest_difference),
        )
        for stage, stage_name in enumerate(format_stage_names(result))
        for name, agreement in result.compute_agreement(stage).items()
    ]
    header = ("Metric", "Samples", "Correlation", "Largest difference")
    return Table("Behavioural model against ngspice, on the same samples", header, rows)


def build_corner_table(result: VerificationResult) -> Table:
    """Return the metrics at each corner, after trimming if corners are trimmed."""
    values = result.stages[-1].corners.values
    metrics = [
        metric
        for name, metric in result.design.metrics.items()
        if name in values and name != "input_noise_rms"
    ]
    rows = [
        (str(corner), *(metric.format_value(float(values[metric.name][row])) for metric in metrics))
        for row, corner in enumerate(result.corners)
    ]
    stage_name = format_stage_names(result)[-1 if result.plan.trims_corners else 0]
    header = ("Corner", *(metric.title for metric in metrics))
    return Table(f"Each corner, {stage_name}", header, rows)


def build_failure_table(result: VerificationResult) -> Table:
    """Return the error message of each failed simulation."""
    rows = list(result.failures.items())[:_MAX_LISTED_FAILURES]
    return Table("Failed simulations", ("Simulation", "Cause"), rows)


def build_contributor_table(result: VerificationResult, title: str, contributions: Floats) -> Table:
    """Return the transistors with the largest `contributions` to a variance."""
    rows = []
    for contributor in result.rank_contributors(contributions):
        device = contributor.device
        size = f"{format_quantity(device.width, 'm')} / {format_quantity(device.length, 'm')}"
        deviation = format_quantity(contributor.standard_deviation, "V")
        rows.append((contributor.name, size, deviation, f"{contributor.fraction:.1%}"))
    header = ("Transistor", "W / L", "Threshold standard deviation", "Fraction of variance")
    return Table(title, header, rows)


def build_trim_tables(result: TrimResult) -> list[Table]:
    """Return the DAC codes, and the metrics before and after trimming."""
    code_rows = [(name, str(codes[0])) for name, codes in result.solution.codes.items()]
    metric_rows = [
        (
            metric.title,
            *(metric.format_value(values[name]) for values in result.stage_metrics),
            metric.format_limit(result.limits.get(name)),
        )
        for name, metric in result.metrics.items()
        if name in result.stage_metrics[1]
    ]
    sample_name = "No mismatch"
    if result.sample_index is not None:
        sample_name = f"Sample {result.sample_index} with seed {result.seed}"
    metric_header = ("Metric", "Untrimmed", "Trimmed", "Limit")
    return [
        Table(f"{result.bits}-bit codes", ("DAC", "Code"), code_rows),
        Table(f"{sample_name}, at {result.corner}", metric_header, metric_rows),
    ]


def _format_range(metric: Metric, value_range: tuple[float, float] | None) -> str:
    return " to ".join(map(metric.format_value, value_range or ()))
