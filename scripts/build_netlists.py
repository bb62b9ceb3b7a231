"""Rebuilds the example decks in netlists/. Run `make netlists`."""

from pathlib import Path

import analogbss
from analogbss.adaptive.decks import build_learning_deck

NETLIST_DIRECTORY = Path(__file__).parent.parent / "netlists"


def render_decks():
    """Return the text of each deck, by file name."""
    separator = analogbss.map(NETLIST_DIRECTORY / "thesis-network.toml", time_scale=1000)
    elliptic_filter = analogbss.size(family="elliptic", order=3, freq="1k", ripple=0.5, stop=40)
    mixing_system = analogbss.read_network(NETLIST_DIRECTORY / "thesis-chapter-7.toml")
    adaptive_separator = analogbss.map(
        mixing_system.with_zero_weights(), adaptive=True, law="sinh", settling=0.2, band=(800, 2500)
    )
    return {
        "thesis-chapter-7.cir": build_learning_deck(
            adaptive_separator,
            adaptive_separator.testbenches.create_spice_testbench("transistor"),
            mixing_system,
            (1e3, 2e3),
        ),
        "elliptic-filter-ac.cir": analogbss.netlist(elliptic_filter),
        "separator-tran.cir": analogbss.netlist(separator),
        "separator-macromodel-ac.cir": analogbss.netlist(
            separator, level="macromodel", analysis="ac"
        ),
        "wide-amplifier-dc.cir": analogbss.netlist("wide_amplifier"),
        "multiplier-dc.cir": analogbss.netlist("multiplier"),
        "second-order-section-ac.cir": analogbss.netlist("second_order_section"),
    }


if __name__ == "__main__":
    for name, text in render_decks().items():
        (NETLIST_DIRECTORY / name).write_text(text)
        print(f"Wrote netlists/{name}")
