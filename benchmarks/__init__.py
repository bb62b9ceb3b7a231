"""Measurements behind the figures in docs/results.md. Run `make bench`."""
