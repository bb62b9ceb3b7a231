"""Runs many decks in parallel, locally or on a Dask cluster, with checkpoints to resume from."""

import hashlib
import json
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from analogbss.common.atomic_io import stage_directory
from analogbss.common.progress import report_progress
from analogbss.common.workers import WorkerPool, get_worker_count, open_worker_pool
from analogbss.errors import InputError, SimulatorError
from analogbss.netlisting.bin_pruning import expand_references
from analogbss.signals.rawfile import RawPlot
from analogbss.simulation.ngspice import runner, subprocess_runner
from analogbss.simulation.ngspice.dask_executor import connect_to_cluster
from analogbss.simulation.ngspice.runner import DeckExecutor, ExpectedPlot
from analogbss.simulation.ngspice.subprocess_runner import CompletedRun

MAX_WORKERS = 1024
_MAX_ATTEMPTS = 3


@dataclass
class SimulationPool:
    """The workers of one command. `open_simulation_pool` creates it.

    Attributes
    ----------
    workers : WorkerPool
        The threads that run jobs.
    executor : DeckExecutor
        Runs ngspice, locally or on a cluster.
    checkpoint_directory : Path or None
        Holds the raw file of each valid run.
    stop_event : threading.Event
        Set when the pool closes.
    """

    workers: WorkerPool
    executor: DeckExecutor
    checkpoint_directory: Path | None
    stop_event: threading.Event

    def map_jobs[Item, Result](
        self, description: str, run_job: Callable[[Item], Result], items: Iterable[Item]
    ) -> list[Result]:
        """Return `run_job` of each of `items`, in order. Progress is shown as `description`."""
        futures = [self.workers.submit(run_job, item) for item in items]
        results = []
        for index, future in enumerate(futures):
            report_progress(f"{description}: {index} of {len(futures)}")
            results.append(future.result())
        return results

    def run_deck(
        self,
        deck: str,
        expected_plots: Sequence[ExpectedPlot],
        files: Mapping[str, str] | None = None,
        timeout: float = runner.DEFAULT_TIMEOUT,
    ) -> list[RawPlot]:
        """As `runner.run_deck`, but reuse the deck's checkpoint, or write one after a valid run."""
        deck = expand_references(deck)
        checkpoint_name = hashlib.sha256(json.dumps([deck, files or {}]).encode()).hexdigest()
        if self.checkpoint_directory:
            with suppress(OSError, SimulatorError):
                raw_data = (self.checkpoint_directory / checkpoint_name).read_bytes()
                return runner.validate_run(("", 0, raw_data), expected_plots)
        completed_run = runner.execute_deck(self._execute_with_retry, deck, files, timeout)
        plots = runner.validate_run(completed_run, expected_plots, deck)
        if self.checkpoint_directory:
            _, _, raw_data = completed_run
            with stage_directory(self.checkpoint_directory) as staging_directory:
                (staging_directory / checkpoint_name).write_bytes(raw_data)
        return plots

    def _execute_with_retry(self, files: Mapping[str, str], timeout: float) -> CompletedRun:
        """Repeat a run that a signal has killed, since that is no fault of the circuit."""
        for _ in range(_MAX_ATTEMPTS):
            if self.stop_event.is_set():
                raise CancelledError
            _, exit_status, _ = completed_run = self.executor(files, timeout)
            if exit_status >= 0:
                break
        return completed_run


@contextmanager
def open_simulation_pool(
    worker_count: int | None = None,
    cluster_address: str | None = None,
    checkpoint_directory: Path | None = None,
) -> Iterator[SimulationPool]:
    """Open a pool for ngspice runs. No run outlives the `with` block.

    Parameters
    ----------
    worker_count : int, optional
        The number of concurrent jobs. By default the CPU count, or more on a larger cluster.
    cluster_address : str, optional
        A Dask scheduler, whose workers then run ngspice.
    checkpoint_directory : Path, optional
        Keeps finished runs for a resumed command. It is removed if the block does not raise.

    Yields
    ------
    SimulationPool
    """
    if worker_count is not None and not 1 <= worker_count <= MAX_WORKERS:
        raise InputError(f"workers must be from 1 to {MAX_WORKERS}, not {worker_count}")
    stop_event = threading.Event()
    default_worker_count = get_worker_count()
    executor: DeckExecutor
    with ExitStack() as stack:
        if cluster_address:
            cluster = stack.enter_context(connect_to_cluster(cluster_address))
            executor = cluster.execute_ngspice
            # Two jobs for each remote thread, so that none idles while its next deck is written.
            job_count = max(default_worker_count, 2 * cluster.thread_count)
            default_worker_count = min(job_count, MAX_WORKERS)
        else:
            runner.find_ngspice()
            executor = partial(subprocess_runner.execute_ngspice, is_cancelled=stop_event.is_set)
        workers = stack.enter_context(open_worker_pool(worker_count or default_worker_count))
        # Callbacks run in reverse order, so runs are stopped before the workers are awaited.
        if cluster_address:
            stack.callback(cluster.cancel_runs)
        stack.callback(stop_event.set)
        yield SimulationPool(workers, executor, checkpoint_directory, stop_event)
    if checkpoint_directory:
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
