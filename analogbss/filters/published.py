"""Published subthreshold low-pass filters, with which a datasheet compares a design."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PublishedFilter:
    """The published figures: `cutoff` in Hz, `power` in W and `dynamic_range` in dB."""

    source: str
    circuit: str
    evidence: str
    is_simulated: bool
    pole_count: int
    cutoff: float
    power: float
    dynamic_range: float

    @property
    def normalized_power(self) -> float:
        """The power per pole and hertz, in J."""
        return self.power / (self.pole_count * self.cutoff)

    @property
    def figure_of_merit(self) -> float:
        """Power / (poles x cutoff x SNR), in J."""
        return float(self.normalized_power / 10 ** (self.dynamic_range / 10))


PUBLISHED_FILTERS = (
    PublishedFilter("Kulej 2020", "Bulk-driven, 0.3 V", "Simulated", True, 4, 100, 0.68e-9, 58.1),
    PublishedFilter(
        "MacAnalog dn-003, 2026",
        "Stacked super source followers, 1.5 V",
        "Simulated after layout",
        True,
        4,
        249,
        11.9e-9,
        66.5,
    ),
    PublishedFilter(
        "Thanapitak 2024",
        "Degenerated pairs, 1.2 V",
        "Reported as implemented",
        False,
        2,
        250,
        38.4e-9,
        70.7,
    ),
    PublishedFilter(
        "Pawarangkoon 2025",
        "Current-sharing pairs, 1.2 V",
        "Measured on silicon",
        False,
        3,
        150,
        16.3e-9,
        65.2,
    ),
)
