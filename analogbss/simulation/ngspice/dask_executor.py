"""Sends ngspice runs to Dask distributed. A worker needs ngspice, but not this package."""

import operator
import pickle
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

lazy import cloudpickle
lazy import distributed

from analogbss.errors import InputError, SimulatorUnavailableError
from analogbss.simulation.ngspice import subprocess_runner
from analogbss.simulation.ngspice.subprocess_runner import CompletedRun

_CONNECT_TIMEOUT = 10  # Seconds.


class DaskExecutor:
    """Runs ngspice through a Dask `client`. `thread_count` is the total over its workers."""

    def __init__(self, client: Any) -> None:
        cloudpickle.register_pickle_by_value(subprocess_runner)
        self._client = client
        self.thread_count: int = sum(client.nthreads().values())
        self._remote_function = client.submit(
            pickle.loads, cloudpickle.dumps(subprocess_runner.execute_ngspice), pure=False
        )
        self._cancel_event = distributed.Event(f"analogbss-{uuid.uuid4().hex}", client)
        self._pending_futures: set[Any] = set()

    def execute_ngspice(self, files: Mapping[str, str], timeout: float) -> CompletedRun:
        """Run one deck. If its worker dies, the scheduler reassigns it to another."""
        call = (self._remote_function, dict(files), timeout, self._cancel_event.is_set)
        future = self._client.submit(operator.call, *call, pure=False)
        self._pending_futures.add(future)
        try:
            completed_run: CompletedRun = future.result()
        except (distributed.KilledWorker, CancelledError) as error:
            raise SimulatorUnavailableError(f"the cluster abandoned a run: {error}") from None
        finally:
            self._pending_futures.discard(future)
        return completed_run

    def cancel_runs(self) -> None:
        """Stop the runs in progress, and cancel the queued ones."""
        with suppress(OSError, RuntimeError):
            if self._client.status == "running":
                self._cancel_event.set()
                self._client.cancel(list(self._pending_futures))


@contextmanager
def connect_to_cluster(address: str) -> Iterator[DaskExecutor]:
    """Connect to the Dask scheduler at `address`, and wait until it has a worker."""
    try:
        client_type = distributed.Client
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'analogbss[cluster]'") from None
    try:
        client = client_type(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from None
    except OSError:
        raise SimulatorUnavailableError(f"no Dask scheduler answers at {address}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=6 * _CONNECT_TIMEOUT)
        except TimeoutError:
            raise SimulatorUnavailableError(f"the scheduler at {address} has no workers") from None
        yield DaskExecutor(client)
