"""Renders the Jinja templates that hold the SPICE text of cells, netlists and decks."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import jinja2

from analogbss.circuit import GROUND, SUPPLY, VREF, CellModelLibrary, Circuit
from analogbss.circuit.cell_model import Parameters
from analogbss.circuit.schedule import RESET
from analogbss.common.ownership import SIGNATURE
from analogbss.errors import InputError
from analogbss.netlisting.elements import Element, Mosfet, NetlistItem
from analogbss.netlisting.netlist import Netlist, Subcircuit, walk_items
from analogbss.netlisting.parser import parse_uncached_netlist
from analogbss.netlisting.transforms import rename_node, rename_subcircuits
from analogbss.pdk.conventions import RESERVED_PREFIX
from analogbss.pdk.process import Process

# The prefix of the fitted parameters that hold the voltages of a cell's internal nodes.
_NODE_VOLTAGE_PREFIX = "v:"


def format_number(value: float) -> str:
    """Return `value` with a plain exponent, since SPICE misreads SI prefixes and NumPy's reprs."""
    if not math.isfinite(value):
        raise InputError(f"a deck cannot hold the non-finite value {value}")
    return f"{value:.12g}"


def _finalize_value(value: Any) -> Any:
    return format_number(value) if isinstance(value, float) else value


@cache
def get_template_environment() -> jinja2.Environment:
    """Return the SPICE templates. An undefined name is an error: ngspice would read it as 0."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("analogbss.templates", ""),
        undefined=jinja2.StrictUndefined,
        finalize=_finalize_value,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(signature=SIGNATURE)
    return environment


def render_template(template: str, **values: Any) -> str:
    """Render templates/`template`.cir.j2 with the variables `values`."""
    return get_template_environment().get_template(f"{template}.cir.j2").render(values)


def render_macro(template: str, macro: str, *arguments: Any) -> str:
    """Call `macro` of templates/`template`.cir.j2 with `arguments`."""
    module = get_template_environment().get_template(f"{template}.cir.j2").module
    return str(getattr(module, macro)(*arguments))


def render_transistor_netlist(
    circuit: Circuit,
    process: Process,
    library: CellModelLibrary | None = None,
    instance_parameters: Sequence[Parameters] = (),
    with_ammeters: bool = False,
) -> str:
    """Return the text of `build_transistor_netlist`, which describes the parameters."""
    return str(
        build_transistor_netlist(circuit, process, library, instance_parameters, with_ammeters)
    )


def build_transistor_netlist(
    circuit: Circuit,
    process: Process,
    library: CellModelLibrary | None = None,
    instance_parameters: Sequence[Parameters] = (),
    with_ammeters: bool = False,
) -> Netlist:
    """Build a circuit as a subcircuit of MOSFETs, with its cells and its model block.

    Parameters
    ----------
    circuit : Circuit
        Each cell's subcircuit gets its name as a suffix.
    process : Process
        Gives the models and the size of each role.
    library : CellModelLibrary, optional
        Fitted models, whose node voltages become `.nodeset` statements.
    instance_parameters : sequence of Parameters
        Without a `library`, the fitted parameters of each instance, for the same purpose.
    with_ammeters : bool
        Whether each instance has a 0 V source in series with its supply.

    Returns
    -------
    Netlist
        Each `Mosfet` has its `role`. The netlist's text does not record the roles.
    """
    check_design_name(circuit.name, process.global_names)
    cells = map(circuit.get_cell, circuit.instances)
    cell_names = dict.fromkeys(name for cell in cells for name in (*cell.subcircuits, cell.name))
    text = render_template(
        "transistor",
        circuit=circuit,
        process=process,
        cell_text="\n".join(_render_cell(name, circuit, process) for name in cell_names),
        schedule_text=render_schedule(circuit, process.vdd) if circuit.storage_nodes else "",
        nodesets=_compute_nodesets(circuit, library, instance_parameters),
        with_ammeters=with_ammeters,
    )
    netlist = parse_uncached_netlist(text).transform_items(_remove_role_comment)
    # A cell's supply pin with the name of a global node would bypass its ammeter.
    if with_ammeters and SUPPLY in process.global_nodes:
        netlist = netlist.transform_items(lambda item: _rename_cell_supply(item, circuit.name))
    _check_global_nodes(netlist, process)
    names = [RESERVED_PREFIX + name for name in cell_names]
    return rename_subcircuits(netlist, {name: f"{name}__{circuit.name}" for name in names})


def _render_cell(name: str, circuit: Circuit, process: Process) -> str:
    try:
        if (source := circuit.cells.get_template_source(name)) is None:
            return render_template(f"cells/{name}", process=process)
        text = get_template_environment().from_string(source).render(process=process)
    except jinja2.TemplateNotFound as error:
        raise InputError(f"the cell {name} needs the missing template {error.name}") from None
    except jinja2.TemplateError as error:
        raise InputError(f"the template of the cell {name} is invalid: {error}") from None
    return text if text.endswith("\n") else f"{text}\n"


def _remove_role_comment(item: NetlistItem) -> NetlistItem:
    """Users' scripts append parameters to a MOSFET's line, which a comment there would hide."""
    return replace(item) if isinstance(item, Mosfet) and item.role else item


def _rename_cell_supply(item: NetlistItem, top: str) -> NetlistItem:
    if isinstance(item, Subcircuit) and item.name != top:
        return rename_node(item, SUPPLY, f"{SUPPLY}__cell")
    return item


def _check_global_nodes(netlist: Netlist, process: Process) -> None:
    if not (global_nodes := process.global_nodes - {GROUND, "gnd", SUPPLY, VREF}):
        return
    for item in walk_items(netlist.items):
        if isinstance(item, Element | Subcircuit):
            nodes = item.nodes if isinstance(item, Element) else item.ports
            if shorted_nodes := global_nodes.intersection(nodes):
                raise InputError(
                    f"the model files declare `.global {min(shorted_nodes)}`, which would short "
                    "the circuit's nodes of that name; rename the global node"
                )


def check_design_name(name: str, global_names: Collection[str] = ()) -> None:
    """Raise InputError if `name` is reserved for cells, or is in the models' `global_names`."""
    if name.startswith(RESERVED_PREFIX) or "__abss" in name:
        raise InputError(f"name={name!r} is reserved: {RESERVED_PREFIX} marks the generated cells")
    if name in global_names:
        raise InputError(f"name={name!r} is defined by the process's model files; choose another")


def render_sources(circuit: Circuit) -> str:
    """Return the capacitors and the fixed voltage and current sources of `circuit`."""
    return render_template("sources", circuit=circuit, nodesets={})


def render_schedule(circuit: Circuit, vdd: float) -> str:
    """Return the sources of the clocks (0 to `vdd` V), their complements and switched biases."""
    schedule, phases = circuit.schedule, circuit.schedule.phases
    clock_levels = {RESET: [vdd * (RESET in phase.active_clocks) for phase in phases]}
    for clock in circuit.clocks:
        clock_levels[clock] = [vdd * (clock in phase.active_clocks) for phase in phases]
        clock_levels[f"{clock}__off"] = [vdd - level for level in clock_levels[clock]]
    bias_levels = {
        line: [phase.biases.get(line, circuit.biases[line]) for phase in phases]
        for line in schedule.switched_bias_lines
    }
    return render_template(
        "schedule",
        clocks={name: schedule.build_waveform(levels) for name, levels in clock_levels.items()},
        biases={line: schedule.build_waveform(levels) for line, levels in bias_levels.items()},
    )


def compute_signal_nodesets(circuit: Circuit, library: CellModelLibrary) -> dict[str, float]:
    """Return an initial guess (V) for each signal node and storage node of `circuit`."""
    limits = library.get_voltage_limits(circuit)
    offsets = {node: sum(limits[node]) / 2 for node in circuit.free_nodes if node in limits}
    offsets |= {node: storage.initial_voltage for node, storage in circuit.storage_nodes.items()}
    return {node: library.vref + offset for node, offset in offsets.items()}


def get_internal_nodesets(instance_name: str, parameters: Parameters) -> dict[str, float]:
    """Return the characterised voltage of each internal node of an instance, by SPICE's name."""
    return {
        f"x{instance_name}.{name.removeprefix(_NODE_VOLTAGE_PREFIX)}": voltage
        for name, voltage in parameters.items()
        if name.startswith(_NODE_VOLTAGE_PREFIX)
    }


def _compute_nodesets(
    circuit: Circuit, library: CellModelLibrary | None, instance_parameters: Sequence[Parameters]
) -> dict[str, float]:
    nodesets: dict[str, float] = {}
    if library:
        nodesets = compute_signal_nodesets(circuit, library)
        nodesets |= {f"{node}__feed": library.vref for node in circuit.storage_nodes}
        instance_parameters = [
            library.get_parameters(circuit, instance) for instance in circuit.instances
        ]
    for instance, parameters in zip(circuit.instances, instance_parameters, strict=False):
        if circuit.get_cell(instance).has_tail:
            nodesets[instance.bias] = parameters["voltage"]
        nodesets |= get_internal_nodesets(instance.name, parameters)
    return nodesets
