"""The public function `map`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from analogbss.adaptive.design import AdaptiveDesign
from analogbss.api.arguments import Quantity, normalize_keywords
from analogbss.api.output_files import DESIGN_FILES, check_design_output, write_design
from analogbss.circuit.names import parse_name
from analogbss.common.atomic_io import PathLike
from analogbss.common.defaults import LOAD, OBJECTIVES, PROCESS
from analogbss.common.units import parse_band, parse_choice, parse_quantity
from analogbss.design.comparison import DesignComparison
from analogbss.design.requirements import Requirements
from analogbss.errors import InputError
from analogbss.network import Network
from analogbss.network.network_file import read_network
from analogbss.separator.design import SeparatorDesign
from analogbss.separator.request import WEIGHT_STYLES, NetworkRequest, SeparatorRequest
from analogbss.sizing.flow import run_sizing
lazy from analogbss.adaptive.request import AdaptiveRequest


@normalize_keywords
def map(
    network: Network | PathLike,
    output: PathLike | None = None,
    *,
    process: PathLike = PROCESS,
    supply: Quantity | None = None,
    time_scale: Quantity = 1.0,
    amplitude: Quantity | None = None,
    load: Quantity = LOAD,
    band: tuple[Quantity, Quantity] | None = None,
    target: Quantity | None = None,
    limits: Mapping[str, Quantity] | None = None,
    optimize: str | None = None,
    weights: str | None = None,
    trim: Quantity | None = None,
    wanted_yield: Quantity | None = None,
    noise_band: Sequence[Quantity] | None = None,
    name: str | None = None,
    adaptive: bool = False,
    sources: str | None = None,
    law: str | None = None,
    settling: Quantity | None = None,
    schedule: str | None = None,
    update: str | None = None,
    hold: Quantity | None = None,
) -> SeparatorDesign | AdaptiveDesign:
    """Size a separator for a network, and measure it at transistor level.

    A quantity is an SI number or text such as "25 mV". The keywords after `adaptive` apply only
    to an adaptive separator.

    Parameters
    ----------
    network : Network, str or path
        The network, or the path of its network.toml.
    output : str or path, optional
        Directory for circuit.cir, design.json and report.html. By default nothing is written.
    process : str or path, optional
        Name of a built-in process, or path of a process description.
    supply : quantity, optional
        Supply voltage in V, at most the process's, which is the default. Sizing picks `vref`.
    time_scale : quantity, optional
        Factor on every frequency of the network.
    amplitude : quantity, optional
        Rated peak input in V. Default 25 mV; with a limit on noise, dynamic range or SDR with
        noise, sizing chooses it for fixed weights.
    load : quantity, optional
        Capacitance on each output in F.
    band : pair of quantities, optional
        Signal band in Hz, after `time_scale`. By default it is chosen from the poles.
    target : quantity, optional
        Minimum SIR and SDR in dB. Default 35; for an adaptive separator 30, or 20 with speech.
    limits : dict, optional
        Limit of each metric, by name. They guide the sizing of fixed weights, are checked at the
        nominal corner, and are stored for `verify`.
    optimize : str, optional
        What to optimise within the limits: "power" (default), "area" or "dynamic-range". For fixed
        weights only.
    weights : str, optional
        What sets a fixed weight: a "voltage" on a multiplier, or the "bias" of an amplifier, which
        takes less power. The default is "bias" with `optimize`, `supply`, or a limit on power, area
        or noise.
    trim : int, optional
        Resolution in bits of the trimming DACs that the yield assumes.
    wanted_yield : quantity, optional
        Enlarge the transistors until this fraction of Monte Carlo samples meets the limits. For
        fixed weights only.
    noise_band : pair of quantities, optional
        Band in Hz over which noise is integrated.
    name : str, optional
        Name of the top subcircuit. Default "separator".
    adaptive : bool, optional
        Build a circuit whose weights start at the network's values and adapt on chip.
    sources : str, optional
        Type of the sources: "sub-gaussian" (default) or "speech".
    law : str, optional
        Learning rule: "cubic" (default) or "sinh"; for speech, "saturating".
    settling : quantity, optional
        Time in s in which the weights should settle.
    schedule : str, optional
        Learning rate against time: "decaying" (default), or "constant" to track changes.
    update : str, optional
        "simultaneous" (default), or "sequential" to update the D and C weights alternately.
    hold : quantity, optional
        Time in s from which the weights are held.

    Returns
    -------
    Design
        The separator. Its `misses` lists every target or limit that is not met.

    Raises
    ------
    UnreachableError
        If the process cannot build the request. The message names the active constraint.
    """
    check_design_output(output, DESIGN_FILES)
    adaptation_options = {
        "sources": sources,
        "law": law,
        "settling": settling,
        "schedule": schedule,
        "update": update,
        "hold": hold,
    }
    given_names = [key for key, value in adaptation_options.items() if value is not None]
    if given_names and not adaptive:
        raise InputError(f"{min(given_names)} is not an option of map without --adaptive")
    if adaptive and (optimize is not None or weights is not None):
        option = "weights" if optimize is None else "optimize"
        raise InputError(f"{option} is not an option of map with --adaptive")
    create_request = (
        partial(AdaptiveRequest, adaptation_options=adaptation_options)
        if adaptive
        else partial(
            SeparatorRequest,
            objective=None if optimize is None else parse_choice(optimize, OBJECTIVES, "optimize"),
            weight_style=None
            if weights is None
            else parse_choice(weights, WEIGHT_STYLES, "weights"),
        )
    )
    request: NetworkRequest[Any] = create_request(
        band=parse_band(band, "band"),
        name=parse_name(name, SeparatorDesign.kind),
        network=network if isinstance(network, Network) else read_network(network),
        requirements=Requirements().with_options(
            (AdaptiveDesign if adaptive else SeparatorDesign).metrics,
            limits=limits,
            trim_bits=trim,
            target_yield=wanted_yield,
            noise_band=noise_band,
        ),
        process=process,
        supply=None if supply is None else parse_quantity(supply, "V", "supply"),
        amplitude=None if amplitude is None else parse_quantity(amplitude, "V", "amplitude"),
        load=parse_quantity(load, "F", "load", allow_zero=True),
        target=None if target is None else parse_quantity(target, "dB", "target"),
        time_scale=parse_quantity(time_scale, "", "time scale"),
    )
    comparison: DesignComparison[SeparatorDesign | AdaptiveDesign] = run_sizing(request)
    if output is not None:
        write_design(output, comparison)
    return comparison.design
