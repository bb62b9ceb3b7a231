"""The public function `size`."""

from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.api.arguments import Quantity, normalize_keywords
from analogbss.api.output_files import DESIGN_FILES, check_design_output, write_design
from analogbss.bank.specification import BankTable
from analogbss.common.atomic_io import PathLike
from analogbss.design.base import Design
from analogbss.design.comparison import DesignComparison
from analogbss.filters.loader import build_specification, load_table
from analogbss.filters.request import FilterRequest
from analogbss.filters.specification.target_parser import parse_target
from analogbss.sizing.flow import run_sizing
lazy from analogbss.bank.request import BankRequest

type Frequencies = Quantity | Sequence[Quantity]
type Roots = complex | str | Sequence[complex | str]
type Coefficients = str | Sequence[float]


@normalize_keywords
def size(
    spec: Any = None,
    output: PathLike | None = None,
    *,
    family: str | None = None,
    type: str | None = None,
    order: int | None = None,
    freq: Frequencies | None = None,
    ripple: Quantity | None = None,
    stop: Quantity | None = None,
    passband: Frequencies | None = None,
    stopband: Frequencies | None = None,
    f0: Quantity | None = None,
    q: Quantity | None = None,
    poles: Roots | None = None,
    zeros: Roots | None = None,
    gain: Quantity | None = None,
    numerator: Coefficients | None = None,
    denominator: Coefficients | None = None,
    stage: Sequence[Mapping[str, Any]] | None = None,
    bands: int | None = None,
    band: Sequence[Mapping[str, Any]] | None = None,
    process: PathLike | None = None,
    temperature: Quantity | None = None,
    supply: Quantity | None = None,
    topology: str | None = None,
    differential: bool | None = None,
    optimize: str | None = None,
    thd_frequency: Quantity | None = None,
    name: str | None = None,
    tolerance: Quantity | None = None,
    amplitude: Quantity | None = None,
    load: Quantity | None = None,
    power: Quantity | None = None,
    total_capacitance: Quantity | None = None,
    min_capacitor: Quantity | None = None,
    max_capacitor: Quantity | None = None,
    unit_capacitor: Quantity | None = None,
    equal_capacitors: bool | None = None,
    limits: Mapping[str, Quantity] | None = None,
    trim: Quantity | None = None,
    wanted_yield: Quantity | None = None,
    noise_band: Sequence[Quantity] | None = None,
) -> Design:
    """Size a Gm-C filter or a bank of filters, and measure its response at transistor level.

    Each keyword is a key of a specification file, and overrides that key in `spec`. A quantity
    is an SI number or text such as "25 mV".

    Parameters
    ----------
    spec : str, path, scipy.signal.lti or tuple, optional
        A TOML specification, a SciPy system, (zeros, poles, gain) or (numerator, denominator).
    output : str or path, optional
        Directory for circuit.cir, design.json and report.html. By default nothing is written.
    family : str, optional
        "butterworth" (default), "chebyshev1", "chebyshev2", "elliptic" or "bessel".
    type : str, optional
        "lowpass" (default), "highpass", "bandpass", "bandstop" or "notch". With `f0`, also
        "allpass".
    order : int, optional
        Order of the low-pass prototype. A band-pass or band-stop filter has twice as many poles.
    freq : quantity or pair of quantities, optional
        Edge frequency in Hz, or both edges of a band.
    ripple, stop : quantity, optional
        Maximum loss in the pass band and minimum loss in the stop band, in dB.
    passband, stopband : quantity or pair of quantities, optional
        Edges in Hz, from which the lowest sufficient order is found.
    f0, q : quantity, optional
        Frequency in Hz and quality factor of a single biquad.
    poles, zeros : sequence of complex, optional
        Roots in rad/s, each with its conjugate.
    gain : quantity, optional
        Gain factor of `poles` and `zeros`, as in SciPy. By default the peak gain is 1.
    numerator, denominator : sequence of float or str, optional
        Coefficients in descending powers of s, with s in rad/s.
    stage : sequence of dict, optional
        Targets, each given by the keywords above, whose product is sized as one filter.
    bands : int, optional
        Size a bank of this many band-pass filters. `freq` gives the first and the last centre,
        and the others are spaced logarithmically. Without `q`, adjacent bands cross at -3 dB.
    band : sequence of dict, optional
        Size a bank of these targets, each given by the keywords above.
    process : str or path, optional
        Name of a built-in process, or path of a process description. Default "gharbi1996".
    temperature : quantity, optional
        Temperature in °C for which the biases are sized. By default the process's.
    supply : quantity, optional
        Supply voltage in V, at most the process's, which is the default. Sizing picks `vref`.
    topology : str, optional
        "auto" (default), which selects the most efficient one, or the name of a topology.
    differential : bool, optional
        Build the filter with a differential input and output.
    optimize : str, optional
        What to optimise within the limits: "power" (default), "area" or "dynamic-range".
    thd_frequency : quantity, optional
        Rate distortion at this tone in Hz. By default it is rated at the worst pass-band tone.
    name : str, optional
        Name of the top subcircuit. Default "filter", or "bank".
    tolerance : quantity, optional
        Maximum response error in dB. Default 0.1.
    amplitude : quantity, optional
        Rated peak input in V. By default 25 mV, or less if the filter needs it.
    load : quantity, optional
        Capacitance on the output in F. Default 1 pF.
    power : quantity, optional
        Maximum quiescent power in W, bias references included.
    total_capacitance : quantity, optional
        Maximum sum of the capacitors in F, without the load.
    min_capacitor, max_capacitor : quantity, optional
        Range of each capacitor in F. Defaults 50 fF and 10 nF.
    unit_capacitor : quantity, optional
        Every capacitor is a whole multiple of this value, in F.
    equal_capacitors : bool, optional
        Give every capacitor the same value.
    limits : dict, optional
        Limit of each metric, by name. They are checked at the nominal corner, and stored for
        `verify`.
    trim : int, optional
        Resolution in bits of the trimming DACs that the yield assumes.
    wanted_yield : quantity, optional
        Enlarge the transistors until this fraction of Monte Carlo samples meets the limits.
    noise_band : pair of quantities, optional
        Band in Hz over which noise is integrated.

    Returns
    -------
    Design
        The filter or the bank. Its `misses` lists every target or limit that is not met.

    Raises
    ------
    UnreachableError
        If the process cannot build the request. The message names the active constraint.
    """
    options = {key: value for key, value in locals().items() if key not in ("spec", "output")}
    check_design_output(output, DESIGN_FILES)
    table = load_table(BankTable, spec, options)
    comparison: DesignComparison[Any]
    if table.is_bank:
        comparison = run_sizing(BankRequest.from_table(table))
    else:
        specification = build_specification(table, parse_target(table))
        comparison = run_sizing(FilterRequest.from_specification(specification))
    design: Design = comparison.design
    if output is not None:
        write_design(output, comparison)
    return design
