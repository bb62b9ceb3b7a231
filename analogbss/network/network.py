"""The feedback network y_i = e_i - sum over j != i of H_ij(s) y_j, with s in rad/s."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyroots, polyval

from analogbss.common.numerics import Complexes, Floats
from analogbss.common.plotting import Plottable
from analogbss.errors import InputError

MAX_CHANNEL_COUNT = 16
MAX_ORDER = 12
MAX_COEFFICIENT = 1e100


@dataclass(frozen=True)
class Path:
    """The transfer function H(s) from one channel of a network to another.

    H(s) = d + (c[0] + c[1] s + ...) / (a[0] + a[1] s + ... + s^p), with s in rad/s.

    Parameters
    ----------
    to : int
        The destination channel, numbered from 1.
    source : int
        The source channel, numbered from 1. It is the key `from` in network.toml.
    a : tuple of float, default ()
        Denominator coefficients in ascending powers of s, without the leading 1. Their number p
        is the order of the path, at most 12.
    c : tuple of float, default ()
        Numerator coefficients in ascending powers of s, as many as in `a`.
    d : float, default 0
        The direct gain.
    """

    to: int
    source: int
    a: tuple[float, ...] = ()
    c: tuple[float, ...] = ()
    d: float = 0.0

    def __post_init__(self) -> None:
        if len(self.a) > MAX_ORDER:
            raise InputError(f"{self} has order {len(self.a)}; the limit is {MAX_ORDER}")
        if len(self.c) != len(self.a):
            raise InputError(
                f"{self} has {len(self.a)} values in a and {len(self.c)} in c. They must match: "
                "omit the denominator's leading 1, and include the zero coefficients of c"
            )
        if not all(abs(value) < MAX_COEFFICIENT for value in (*self.a, *self.c, self.d)):
            raise InputError(
                f"{self} has a coefficient that is not a number below {MAX_COEFFICIENT:g}"
            )
        object.__setattr__(self, "a", tuple(map(float, self.a)))
        object.__setattr__(self, "c", tuple(map(float, self.c)))
        object.__setattr__(self, "d", float(self.d))

    def __str__(self) -> str:
        return f"the path to {self.to} from {self.source}"

    @property
    def order(self) -> int:
        """The number of poles."""
        return len(self.a)

    @property
    def poles(self) -> Complexes:
        """The poles in rad/s."""
        return np.asarray(polyroots([*self.a, 1.0]), complex)

    @property
    def quality_factor(self) -> float:
        """The highest pole Q of a stable path, or 0 for a static path."""
        return float(max((abs(pole) / (-2 * pole.real) for pole in self.poles), default=0))

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return H at `frequencies` (Hz)."""
        s = 2j * np.pi * frequencies
        return np.asarray(self.d + polyval(s, [*self.c, 0.0]) / polyval(s, [*self.a, 1.0]))


@dataclass(frozen=True)
class Network(Plottable):
    """The feedback separation network y_i = e_i - sum over j != i of H_ij(s) y_j.

    Parameters
    ----------
    channels : int
        The number of inputs e and of outputs y, from 2 to 16.
    paths : tuple of Path
        The transfer functions H_ij, at most one for each ordered pair of distinct channels. An
        omitted path is zero.
    """

    channels: int
    paths: tuple[Path, ...]

    def __post_init__(self) -> None:
        if not 2 <= self.channels <= MAX_CHANNEL_COUNT:
            raise InputError(f"channels must be from 2 to {MAX_CHANNEL_COUNT}, not {self.channels}")
        seen_endpoints = set()
        for path in self.paths:
            endpoints = (path.to, path.source)
            if not 1 <= min(endpoints) <= max(endpoints) <= self.channels:
                raise InputError(f"{path}: channel numbers must be from 1 to {self.channels}")
            if path.to == path.source:
                raise InputError(f"{path}: a channel has no path to itself")
            if endpoints in seen_endpoints:
                raise InputError(f"{path} is given twice")
            seen_endpoints.add(endpoints)
        object.__setattr__(self, "paths", tuple(self.paths))

    def compute_mixing_matrix(self, frequencies: Floats) -> Complexes:
        """Return I + H [frequency, to, from] at `frequencies` (Hz). The network inverts it."""
        matrix = np.tile(np.eye(self.channels, dtype=complex), (len(frequencies), 1, 1))
        for path in self.paths:
            matrix[:, path.to - 1, path.source - 1] = path.compute_response(frequencies)
        return matrix

    def compute_response(self, frequencies: Floats) -> Complexes:
        """Return the closed-loop gain [frequency, output, input] at `frequencies` (Hz)."""
        return np.asarray(np.linalg.inv(self.compute_mixing_matrix(frequencies)), complex)

    @property
    def direct_matrix(self) -> Floats:
        """I + D, where D holds the direct gains."""
        matrix = np.eye(self.channels)
        for path in self.paths:
            matrix[path.to - 1, path.source - 1] = path.d
        return matrix

    @property
    def quality_factor(self) -> float:
        """The highest pole Q of all paths, or 0 for a static network."""
        return max((path.quality_factor for path in self.paths), default=0)

    @property
    def pole_frequency_range(self) -> tuple[float, float] | None:
        """The lowest and highest pole frequency of the paths in Hz, or None without poles."""
        frequencies = [abs(pole) / (2 * np.pi) for path in self.paths for pole in path.poles]
        return (float(min(frequencies)), float(max(frequencies))) if frequencies else None

    def with_zero_weights(self) -> Network:
        """Return a network with the same poles, and with every c and d set to zero."""
        paths = (replace(path, c=(0.0,) * path.order, d=0.0) for path in self.paths)
        return Network(self.channels, tuple(paths))

    def with_time_scale(self, factor: float) -> Network:
        """Return the network with every pole and zero frequency multiplied by `factor`."""

        def scale_coefficients(coefficients: tuple[float, ...]) -> tuple[float, ...]:
            order = len(coefficients)
            return tuple(value * factor ** (order - k) for k, value in enumerate(coefficients))

        if not 1e-12 <= factor <= 1e12:
            raise InputError(f"the time scale must be from 1e-12 to 1e12, not {factor:g}")
        paths = (
            replace(path, a=scale_coefficients(path.a), c=scale_coefficients(path.c))
            for path in self.paths
        )
        return Network(self.channels, tuple(paths))
