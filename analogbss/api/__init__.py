"""One module for each public function, and the helpers that they share."""

# Importing the package of a design kind registers the kind.
from analogbss import adaptive, bank, filters, separator

__all__ = ["adaptive", "bank", "filters", "separator"]
