"""The initial paths of an online estimator: from its `start` setting, or from the recording."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.errors import InputError
from analogbss.learning.batch import BatchFit
from analogbss.network import Network, Path
from analogbss.network.ladder import check_poles
from analogbss.network.network_file import read_network
from analogbss.signals import Signal


def parse_square_matrix(value: Any, size: int, name: str) -> Floats:
    """Return the `value` of the setting `name` as a finite `size`-by-`size` matrix."""
    try:
        matrix = np.array(value, float)
    except TypeError, ValueError:
        matrix = np.zeros(0)
    if matrix.shape != (size, size) or not np.isfinite(matrix).all():
        raise InputError(f"{name} must be a matrix of {size} rows of {size} numbers")
    return matrix


def create_initial_paths(
    start: Any, recording: Signal, is_feedback: bool, order: int | None
) -> list[Path]:
    """Return the paths that the setting `start` describes, sorted by their endpoints.

    `order` is the number of poles to estimate if `start` is None. It is None for a static rule.
    """
    if isinstance(start, str | os.PathLike):
        start = read_network(start)
    elif start is None:
        start = _estimate_poles(recording, order) if order else np.eye(recording.channels)
    all_endpoints = list(product(range(1, recording.channels + 1), repeat=2))
    if isinstance(start, Network):
        recording.require_channels(start.channels)
        paths = list(start.paths) if is_feedback else _convert_to_feedforward(start)
    elif isinstance(start, Sequence) and start and all(isinstance(item, Path) for item in start):
        paths = list(start)
    else:
        matrix = parse_square_matrix(start, recording.channels, "start")
        paths = [Path(to, source, d=matrix[to - 1, source - 1]) for to, source in all_endpoints]
    given_endpoints = {(path.to, path.source) for path in paths}
    if len(given_endpoints) < len(paths) or not given_endpoints <= set(all_endpoints):
        raise InputError(
            f"start must have each path at most once, with channels from 1 to {recording.channels}"
        )
    for path in paths:
        check_poles(path)
        if path.order and order is None:
            raise InputError(f"this method is static, but in start, {path} has poles")
    # A static rule updates every entry of its matrix.
    if order is None:
        paths += [Path(to, source) for to, source in set(all_endpoints) - given_endpoints]
    if is_feedback:
        paths = [path for path in paths if path.to != path.source]
    return sorted(paths, key=lambda path: (path.to, path.source))


def _convert_to_feedforward(network: Network) -> list[Path]:
    """Return the paths of I - H, the first-order approximation of the feedback `network`."""
    paths = [replace(path, c=tuple(-c for c in path.c), d=-path.d) for path in network.paths]
    return paths + [Path(channel, channel, d=1) for channel in range(1, network.channels + 1)]


def _estimate_poles(recording: Signal, order: int) -> Network:
    """Return a network with the poles that `BatchFit` finds, and with zero weights."""
    try:
        return BatchFit(order=order).fit(recording).network_.with_zero_weights()
    except InputError as error:
        raise InputError(
            f"{error}. Alternatively, give the poles in a network as the setting start"
        ) from None
