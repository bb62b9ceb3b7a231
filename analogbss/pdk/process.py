"""A fabrication process: its transistor models, supplies and device sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from analogbss.circuit import Cell, CellModel, CellModelLibrary
from analogbss.pdk.model_extraction import Size
from analogbss.pdk.variation import ProcessVariation

_P_CHANNEL_ROLES = (
    "pfet",
    "quad",
    "pload",
    "wide_pload",
    "trickle_pload",
    "cascode_bias",
    "compact_load",
    "efficient_load",
)
# Leakage competes with a reference current that is further than this below the minimum bias.
_MAX_REFERENCE_REDUCTION = 4


@dataclass(frozen=True)
class Process:
    """A process description with its models read. docs/processes.md explains the keys.

    Its `repr` is part of the key of the cell model cache, and omits the fields that do not affect
    those models.

    Attributes
    ----------
    name : str
        Usable in decks and file names.
    model_text : str
        A netlist's model block, which copies the models or refers to their files.
    devices : dict
        The block's names for the "nfet" and the "pfet".
    subcircuit_devices : tuple of str
        Those of "nfet" and "pfet" that are subcircuits.
    scale : float
        The unit of a deck's lengths, in metres.
    vdd, vref : float
        The supply and the signal reference, in volts.
    temperature : float
        In °C.
    diffusion : float
        The length of a source or drain, in metres.
    bias_range : tuple of float
        The minimum and the maximum bias current to characterise, in amperes.
    mirrors : str
        "stacked" or "low_voltage".
    sizes : dict
        Each role's width and length, in metres.
    summing_cells : str
        "linear" or "plain".
    thesis_voltages : tuple of float
        The bias voltages of the thesis's cell experiments.
    max_width, max_length : float
        The limits on enlarging a transistor for yield, in metres.
    variation : ProcessVariation
        Corners, mismatch and area figures.
    global_names, global_nodes : frozenset of str
        The names and the `.global` nodes that the block defines at a netlist's top level.
    has_efficient_cells : bool
        Whether the default topology may use the efficient amplifiers.
    limitations : str
        Why a user's transistors suit the cells poorly, or an empty string.
    """

    name: str
    model_text: str
    devices: dict[str, str]
    subcircuit_devices: tuple[str, ...]
    scale: float
    vdd: float
    vref: float
    temperature: float
    diffusion: float
    bias_range: tuple[float, float]
    mirrors: str
    sizes: dict[str, Size]
    summing_cells: str
    thesis_voltages: tuple[float, ...]
    max_width: float
    max_length: float
    variation: ProcessVariation = field(repr=False)
    global_names: frozenset[str] = field(repr=False)
    global_nodes: frozenset[str] = field(repr=False)
    has_efficient_cells: bool = field(repr=False)
    limitations: str = field(default="", repr=False)

    def get_bias_range(self, cell: Cell) -> tuple[float, float]:
        """Return the minimum and the maximum reference current (A) to characterise `cell` at."""
        min_current, max_current = self.bias_range
        low = max(min_current, max_current * cell.bias_fractions[0])
        high = max_current * cell.bias_fractions[1]
        return low / min(cell.mirror_ratio, _MAX_REFERENCE_REDUCTION), high / cell.mirror_ratio

    def get_role_sizes(self, is_p_channel: bool) -> dict[str, Size]:
        """Return the sizes of the p-channel roles, or of the n-channel ones."""
        return select_role_sizes(self.sizes, is_p_channel)

    @property
    def summing_cell_names(self) -> tuple[str, str]:
        """The amplifier and the multiplier that summing stages use."""
        if self.summing_cells == "plain":
            return "amplifier", "fast_multiplier"
        return "linear_amplifier", "linear_multiplier"

    def create_library(self, *models: CellModel) -> CellModelLibrary:
        """Return a library of `models` at this process's supplies and temperature."""
        models_by_cell = {model.cell: model for model in models}
        return CellModelLibrary(self.vdd, self.vref, self.temperature, models_by_cell)


def select_role_sizes(sizes: Mapping[str, Size], is_p_channel: bool) -> dict[str, Size]:
    """Return the entries of `sizes` for the p-channel roles, or for the n-channel ones."""
    return {
        role: size for role, size in sizes.items() if (role in _P_CHANNEL_ROLES) == is_p_channel
    }
