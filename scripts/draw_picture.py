"""Draws the README's picture from the demo. Run it with `make picture`."""

from pathlib import Path

import analogbss

if __name__ == "__main__":
    analogbss.demo().plot().savefig(Path(__file__).parent.parent / "docs" / "demo.png", dpi=110)
