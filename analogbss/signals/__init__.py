"""Sampled signals: generators, file formats, and separation metrics."""

from analogbss.signals.signal import Signal

__all__ = ["Signal"]
