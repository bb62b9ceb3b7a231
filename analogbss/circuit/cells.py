"""Simple cells, which have a transistor template and a fitted model, and libraries of them."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal

from analogbss.circuit.names import check_name
from analogbss.common.atomic_io import PathLike, read_text
from analogbss.errors import InputError, UnknownCellError

ModelType = Literal["transistor", "nmirror", "pmirror", "tanh", "bump", "triplet", "sinh"]

_DIFFERENTIAL_ROLES = (
    ("signal+", "signal-", "output"),
    ("signal+", "signal-", "weight+", "weight-", "output"),
)
# For each model type, the permitted sequences of pin roles.
_PIN_ROLES: dict[ModelType, tuple[tuple[str, ...], ...]] = {
    "transistor": (("gate", "source", "output"),),
    "nmirror": (("input", "output"),),
    "pmirror": (("input", "output"),),
    "tanh": _DIFFERENTIAL_ROLES,
    "bump": _DIFFERENTIAL_ROLES,
    "triplet": _DIFFERENTIAL_ROLES,
    "sinh": _DIFFERENTIAL_ROLES,
}
_MAX_TEMPLATE_BYTES = 1_000_000


@dataclass(frozen=True)
class Cell:
    """The declaration of a simple cell.

    Parameters
    ----------
    name : str
        Name in circuits and commands. The template defines the subcircuit `abss_<name>`.
    title : str
        Description in reports.
    model_type : {"transistor", "nmirror", "pmirror", "tanh", "bump", "triplet", "sinh"}
        The equations that are fitted to the cell; see `cell_equations`.
    pins : tuple of str
        Signal pins in subcircuit order. The position declares the role: (gate, source, drain) for
        a transistor, (input, output) for a mirror, and otherwise (signal+, signal-, output) or
        (signal+, signal-, weight+, weight-, output).
    subcircuits : tuple of str
        Names of the cell templates that this cell's template instantiates.
    template : str or path, optional
        Jinja text of the subcircuit, or the path of a file that holds it. A string without a line
        break is a path. The default is the package's `templates/cells/<name>.cir.j2`.
    input_span : float
        Largest input swing that characterisation tries, in units of the cell's linear range.
    steepness : float
        Approximate ratio of a plain differential pair's linear range to this cell's.
    bias_fractions : tuple of float
        Bias range to characterise, as fractions of the process's maximum bias current.
    tail_role : str
        Role of the tail transistor, and so of the bias line's diode.
    mirror_ratio : int
        Ratio of the tail current to the bias line's reference current, which is the cell's bias.
    has_cascoded_output : bool
        Whether the Early effect on the gain is negligible. The subcircuit `pload` implies it.
    is_limited_by_headroom : bool
        Whether the voltages of the internal nodes `common` and `load` set the pins' range at each
        bias, instead of `input_span`. See `characterization.headroom`.
    is_learning_cell : bool
        Whether the output charges a stored weight, and so swings as far as a weight input.
    has_second_order_terms : bool
        Whether characterisation also fits the terms that cause even-order distortion.
    is_default : bool
        Whether `characterize` includes the cell when no cell is named.
    """

    name: str
    title: str
    model_type: ModelType
    pins: tuple[str, ...]
    subcircuits: tuple[str, ...] = ()
    _: KW_ONLY
    template: PathLike | None = field(default=None, repr=False, compare=False)
    input_span: float = 1.5
    steepness: float = 1.0
    bias_fractions: tuple[float, float] = (0.0, 1.0)
    tail_role: str = "tail"
    mirror_ratio: int = 1
    has_cascoded_output: bool = False
    is_limited_by_headroom: bool = False
    is_learning_cell: bool = False
    has_second_order_terms: bool = False
    is_default: bool = True
    # The text of `template`. It is read once, so that the netlists and the cache key always agree.
    template_source: str | None = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in (self.name, *self.pins, *self.subcircuits):
            check_name(name)
        if self.model_type not in _PIN_ROLES:
            raise InputError(
                f"{self.name}: model_type={self.model_type!r} is unknown; "
                f"choose from {', '.join(_PIN_ROLES)}"
            )
        role_sequences = _PIN_ROLES[self.model_type]
        if not any(len(set(self.pins)) == len(self.pins) == len(roles) for roles in role_sequences):
            expected = " or ".join(f"({', '.join(roles)})" for roles in role_sequences)
            raise InputError(
                f"{self.name}: pins={self.pins!r} must be distinct names for {expected}"
            )
        if not 0 <= self.bias_fractions[0] < self.bias_fractions[1]:
            raise InputError(
                f"{self.name}: bias_fractions={self.bias_fractions!r} must be non-negative and "
                "increasing"
            )
        object.__setattr__(self, "template_source", _read_template(self.template))

    @property
    def has_tail(self) -> bool:
        """Whether a bias line sets the cell's current. Such cells swing about the reference."""
        return _PIN_ROLES[self.model_type] is _DIFFERENTIAL_ROLES

    @property
    def has_bump(self) -> bool:
        """Whether the signal current has a pair of tanh terms that are shifted apart."""
        return self.model_type in ("bump", "triplet")

    @property
    def has_weight(self) -> bool:
        """Whether a second differential input multiplies the output."""
        return bool(self.weight_pins)

    @property
    def is_cascoded(self) -> bool:
        """Whether the model omits the Early effect on the gain."""
        return self.has_cascoded_output or "pload" in self.subcircuits

    @property
    def signal_pins(self) -> tuple[str, ...]:
        """The positive and negative signal inputs, or else the gate or the mirror's input."""
        return self.pins[: 2 if self.has_tail else 1]

    @property
    def weight_pins(self) -> tuple[str, ...]:
        """The positive and negative weight inputs of a multiplier. Empty for other cells."""
        return self.pins[2:-1]

    @property
    def source_pin(self) -> str | None:
        """The source of a single transistor. None for other cells."""
        return self.pins[1] if self.model_type == "transistor" else None

    @property
    def output_pin(self) -> str:
        """The pin that carries the output current."""
        return self.pins[-1]


def _read_template(template: PathLike | None) -> str | None:
    if template is None or (isinstance(template, str) and "\n" in template):
        return template
    return read_text(Path(os.fspath(template)), _MAX_TEMPLATE_BYTES)


class CellLibrary(Mapping[str, Cell]):
    """An immutable mapping from names to cells. An unknown name raises `UnknownCellError`.

    Parameters
    ----------
    cells : iterable of Cell
        The cells. Two different cells cannot have the same name.
    """

    def __init__(self, cells: Iterable[Cell] = ()) -> None:
        self._cells: dict[str, Cell] = {}
        for cell in cells:
            if self._cells.setdefault(cell.name, cell) != cell:
                raise InputError(f"a different cell is already named {cell.name!r}")

    def __getitem__(self, name: str) -> Cell:
        try:
            return self._cells[name]
        except KeyError:
            raise UnknownCellError(
                f"no cell is named {name!r}; choose from {', '.join(self)}"
            ) from None

    def __contains__(self, name: object) -> bool:
        return name in self._cells

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"<CellLibrary: {', '.join(self)}>"

    @property
    def default_names(self) -> tuple[str, ...]:
        """The cells that `characterize` includes when no cell is named."""
        return tuple(name for name, cell in self._cells.items() if cell.is_default)

    def with_cell(self, cell: Cell) -> CellLibrary:
        """Return a copy of this library that also has `cell`."""
        return CellLibrary([*self.values(), cell])

    def get_template_source(self, name: str) -> str | None:
        """Return the Jinja text of the subcircuit `name`, or None to use the package's template."""
        return self._cells[name].template_source if name in self._cells else None


# Pin names of the built-in cells.
_PAIR = ("p", "m", "out")
_PRODUCT = ("p", "m", "wp", "wm", "out")
_MIRROR = ("in", "out")
# Subcircuits of the built-in cells.
_CASCODES = ("nload", "pload")
_GILBERT = (*_CASCODES, "wide_pload")
_EXPONENTIAL = (*_CASCODES, "exponential")


def _declare_efficient_cell(name: str, title: str, model_type: ModelType) -> Cell:
    """Declare a five-transistor amplifier whose tail is eight copies of the bias line's diode."""
    return Cell(
        name,
        title,
        model_type,
        _PAIR,
        tail_role="efficient_tail",
        mirror_ratio=8,
        is_limited_by_headroom=True,
        has_second_order_terms=True,
        is_default=False,
    )


BUILT_IN_CELLS = CellLibrary(
    cell
    for cell in (
        Cell("transistor", "Transistor", "transistor", ("g", "s", "d")),
        Cell("nmirror", "n-channel mirror", "nmirror", _MIRROR),
        Cell("pmirror", "p-channel mirror", "pmirror", _MIRROR),
        Cell("simple_amplifier", "Five-transistor amplifier", "tanh", _PAIR, ("pmirror",)),
        Cell("wide_amplifier", "Wide-linear amplifier", "tanh", _PAIR, ("pmirror",)),
        Cell(
            "amplifier",
            "Low-offset amplifier",
            "tanh",
            _PAIR,
            _CASCODES,
            has_second_order_terms=True,
        ),
        Cell(
            "compact_amplifier",
            "Linearised five-transistor amplifier",
            "bump",
            _PAIR,
            input_span=1.7,
            has_second_order_terms=True,
            is_default=False,
        ),
        _declare_efficient_cell("efficient_pair", "Efficient plain amplifier", "tanh"),
        _declare_efficient_cell("efficient_amplifier", "Efficient amplifier", "bump"),
        _declare_efficient_cell(
            "efficient_wide_amplifier", "Efficient wide-linear amplifier", "triplet"
        ),
        Cell(
            "low_noise_amplifier",
            "Low-noise amplifier",
            "bump",
            _PAIR,
            input_span=1.7,
            mirror_ratio=8,
            has_second_order_terms=True,
            is_default=False,
        ),
        Cell("sinh", "sinh cell", "sinh", _PAIR, _EXPONENTIAL, input_span=1.0),
        Cell("sinh_tanh", "sinh-tanh cell", "sinh", _PRODUCT, _EXPONENTIAL, input_span=1.0),
        Cell("multiplier", "Gilbert multiplier", "tanh", _PRODUCT, _CASCODES),
        Cell("fast_multiplier", "Fast Gilbert multiplier", "tanh", _PRODUCT, _GILBERT),
        Cell(
            "linear_amplifier",
            "Linearised amplifier",
            "bump",
            _PAIR,
            _CASCODES,
            has_second_order_terms=True,
        ),
        Cell(
            "linear_multiplier", "Linearised multiplier", "bump", _PRODUCT, _GILBERT, input_span=1.2
        ),
        Cell(
            "limiter",
            "Limiter",
            "tanh",
            _PAIR,
            _CASCODES,
            steepness=17.0,
            bias_fractions=(0.016, 0.25),
            is_default=False,
        ),
        Cell(
            "learning_multiplier",
            "Learning multiplier",
            "tanh",
            _PRODUCT,
            _GILBERT,
            bias_fractions=(0.0025, 0.4),
            is_learning_cell=True,
            is_default=False,
        ),
        Cell(
            "learning_sinh_tanh",
            "Learning sinh-tanh cell",
            "sinh",
            _PRODUCT,
            _EXPONENTIAL,
            input_span=1.1,
            bias_fractions=(0.0025, 0.1),
            is_learning_cell=True,
            is_default=False,
        ),
    )
)

# Commands accept these names as cells too; see `composites`.
COMPOSITE_CELL_NAMES = (
    "vector_multiplier",
    "converter",
    "second_order_section",
    "canonical_second_order",
    "canonical_order_n",
)

_default_cells = BUILT_IN_CELLS


def get_default_cells() -> CellLibrary:
    """Return the library that new circuits carry: the built-in and the registered cells."""
    return _default_cells


def register_cell(cell: Cell) -> None:
    """Add a cell to the default library, for new circuits and every function that takes a cell.

    Parameters
    ----------
    cell : Cell
        The cell, with its `template`. Registering an equal cell again has no effect.

    Raises
    ------
    InputError
        If `cell` has no template, or its name is that of another cell or subcircuit.
    """
    global _default_cells
    if cell.template_source is None:
        raise InputError(f"{cell.name}: template must be given, as Jinja text or as a path")
    subcircuits = {name for built_in in BUILT_IN_CELLS.values() for name in built_in.subcircuits}
    if cell.name in subcircuits or cell.name in COMPOSITE_CELL_NAMES:
        raise InputError(f"a built-in subcircuit or composite cell is already named {cell.name!r}")
    _default_cells = _default_cells.with_cell(cell)


def unregister_cell(name: str) -> None:
    """Remove a registered cell from the default library. Existing circuits keep it.

    Parameters
    ----------
    name : str
        The name of a cell that was passed to `register_cell`.
    """
    global _default_cells
    if name in BUILT_IN_CELLS:
        raise InputError(f"name={name!r} is a built-in cell, which cannot be unregistered")
    removed = _default_cells[name]
    _default_cells = CellLibrary(cell for cell in _default_cells.values() if cell is not removed)
