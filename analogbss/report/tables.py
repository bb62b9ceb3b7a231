"""Tables that the terminal and the HTML report both show, for any design."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from analogbss.common.units import format_quantity
lazy from analogbss.design.base import Design

_NOISE_METRICS = {"noise_rms", "input_noise_rms", "dynamic_range"}


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def format_values(values: Iterable[float], format_spec: str) -> str:
    return ", ".join(format(value, format_spec) for value in values)


def format_quantities(values: Iterable[float], unit: str) -> str:
    return ", ".join(format_quantity(value, unit) for value in values)


def format_span(edges: Sequence[float], unit: str) -> str:
    return f"{format_quantity(edges[0], unit)} to {format_quantity(edges[1], unit)}"


def build_rating_table(title: str, design: Design, kind_rows: list[tuple[str, str]]) -> Table:
    """Return the ratings that every design has, around the `kind_rows` of its design kind."""
    amplitude, load = format_quantity(design.amplitude, "V"), format_quantity(design.load, "F")
    rows = [
        ("Process", f"{design.process}, {design.library.temperature:g} °C"),
        ("Supply, reference", format_quantities((design.vdd, design.vref), "V")),
        ("Rated amplitude, load", f"{amplitude} peak, {load}"),
        ("Band", format_span(design.band, "Hz")),
        *kind_rows,
        *_format_limit_rows(design),
    ]
    if design.expected_yield is not None:
        rows.append(("Yield (model)", f"{design.expected_yield:.1%}"))
    transistor_count = sum(len(group.names) * group.count for group in design.transistors)
    capacitance = sum(capacitor.value for capacitor in design.circuit.capacitors)
    rows += [
        ("Transistors", str(transistor_count)),
        ("Capacitance", format_quantity(capacitance, "F")),
    ]
    return Table(title, ("Quantity", "Value"), rows)


def _format_limit_rows(design: Design) -> list[tuple[str, str]]:
    """Return each of the user's limits with the value at the nominal corner."""
    limits, nominal = design.requirements.limits, design.nominal
    rows = [
        (f"{metric.title} {metric.format_limit(limits[name])}", metric.format_value(nominal[name]))
        for name, metric in design.metrics.items()
        if name in limits and name in nominal
    ]
    if limits.keys() & _NOISE_METRICS:
        rows.append(("Noise band", format_span(design.noise_band, "Hz")))
    return rows


def build_component_tables(design: Design) -> list[Table]:
    """Return the cells, weight voltages, capacitors and transistors, omitting empty tables."""
    circuit = design.circuit
    bias_voltages = design.library.get_bias_voltages(circuit)
    cell_rows = [
        (
            instance.name,
            circuit.get_cell(instance).title,
            " ".join(instance.pins[pin] for pin in circuit.get_cell(instance).pins),
            instance.bias,
            format_quantity(circuit.biases[instance.bias], "A", 4),
            format_quantity(bias_voltages[instance.bias], "V", 4),
        )
        for instance in circuit.instances
    ]
    weight_rows = [
        (node, f"{design.vref + voltage:.5f} V", format_quantity(voltage, "V", 4))
        for node, voltage in circuit.preset_voltages.items()
    ]
    capacitor_rows = [
        (capacitor.node, capacitor.other_node, format_quantity(capacitor.value, "F", 4))
        for capacitor in circuit.capacitors
    ]
    transistor_rows = [
        (
            group.subcircuit,
            " ".join(group.names),
            group.model,
            format_quantity(group.w, "m"),
            format_quantity(group.l, "m"),
            str(group.count),
        )
        for group in design.transistors
    ]
    cell_header = ("Instance", "Cell", "Pins", "Bias line", "Current", "Voltage")
    tables = [
        Table("Cells and biases", cell_header, cell_rows),
        Table("Weight voltages", ("Node", "Voltage", "From the reference"), weight_rows),
        Table("Capacitors", ("From", "To", "Value"), capacitor_rows),
        Table("Transistors", ("Subcircuit", "Names", "Model", "W", "L", "Copies"), transistor_rows),
    ]
    return [table for table in tables if table.rows]


def build_signal_table(summary: Mapping[str, float]) -> Table:
    """Return the table of `simulate`, from the `summary()` of its result."""
    row = (
        str(summary["channels"]),
        str(summary["samples"]),
        format_quantity(summary["duration"], "s"),
        format_quantity(summary["peak"], "V"),
    )
    return Table("Outputs", ("Channels", "Samples", "Duration", "Peak"), [row])
