"""The transistor count of a design, from which its area is computed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TransistorGroup:
    """Transistors of one subcircuit that have the same model and size.

    Attributes
    ----------
    subcircuit : str
        The subcircuit that defines them.
    names : tuple of str
        Their element names.
    model : str
        Their model or transistor subcircuit.
    w, l : float
        Their width and length in metres.
    count : int
        The number of instances of each of `names` in the design.
    """

    subcircuit: str
    names: tuple[str, ...]
    model: str
    w: float
    l: float  # noqa: E741
    count: int
