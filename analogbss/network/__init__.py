"""Separation networks as transfer functions, independent of any circuit."""

from analogbss.network.network import Network, Path

__all__ = ["Network", "Path"]
