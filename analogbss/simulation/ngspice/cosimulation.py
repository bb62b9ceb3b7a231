"""Runs a transient in which Python sets some of the circuit's voltages at every step.

ngspice runs in a worker process, through PySpice. The Python side stays in the caller's process,
so it can be any function, and a crash of ngspice does not end the caller.
"""

import ctypes.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.common.numerics import Floats
from analogbss.common.progress import defer_cancellation, raise_if_cancelled
from analogbss.common.units import format_quantity
from analogbss.errors import SimulatorError
from analogbss.netlisting.bin_pruning import expand_references
from analogbss.netlisting.mixed_level import edit_subcircuit
from analogbss.netlisting.rendering import render_template
from analogbss.signals import Signal
from analogbss.simulation.ngspice import runner, subprocess_runner
from analogbss.simulation.ngspice.testbench import SpiceTestbench

# Seconds that ngspice may take to start, or to compute one step.
_STEP_TIMEOUT = 300.0
# Seconds that a worker may take to exit after its connection has closed.
_EXIT_TIMEOUT = 5.0
_POLL_INTERVAL = 0.25
_HOMEBREW_PREFIXES = ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")


def run_in_lockstep(
    testbench: SpiceTestbench,
    signal: Signal,
    driven_nodes: Sequence[str],
    compute_drive: Callable[[float, Floats], tuple[Floats, Floats]],
    steps_per_sample: float,
) -> int:
    """Run a transient, and exchange voltages with Python at each accepted time point.

    Parameters
    ----------
    testbench : SpiceTestbench
        The circuit.
    signal : Signal
        The input, evenly sampled.
    driven_nodes : sequence of str
        The fixed-voltage nodes of the circuit that `compute_drive` sets.
    compute_drive : callable
        Takes the time (s) and the free nodes' voltages relative to vref. Returns the voltages of
        `driven_nodes` at that time, and their slopes (V/s) from then on.
    steps_per_sample : float
        The minimum number of ngspice steps in one sample period.

    Returns
    -------
    int
        The number of steps that ngspice rejected.
    """
    circuit, sensed_nodes = testbench.circuit, testbench.circuit.free_nodes
    deck = _render_lockstep_deck(testbench, signal, driven_nodes, steps_per_sample)
    job = {
        "input_samples": signal.values,
        "sample_period": signal.period,
        "input_sources": [f"vin_{node}" for node in circuit.input_channels],
        "driven_sources": [f"v.xdut.v{node}" for node in driven_nodes],
        "initial_voltages": [circuit.voltages[node] for node in driven_nodes],
        # The shared library names a voltage without its `v(...)`.
        "sensed_nodes": [testbench.get_vector_name(node)[2:-1] for node in sensed_nodes],
    }
    with defer_cancellation(), _start_worker(deck) as worker:
        time = rejected_step_count = None
        with suppress(_WorkerExitedError):
            _send_message(worker.connection.send, job)
            # A point holds the time and the voltages. The last message holds one count.
            while len(message := _receive_array(worker.connection)) > 1:
                voltages = message[1:] - testbench.library.vref
                if time is None:
                    initial_voltages = dict(zip(sensed_nodes, voltages, strict=True))
                    testbench.check_start(initial_voltages, signal.values[0])
                time = message.item(0)
                reply = np.concatenate(compute_drive(time, voltages)).tobytes()
                _send_message(worker.connection.send_bytes, reply)
            rejected_step_count = int(message[0])
        if rejected_step_count is None or (time or 0) < signal.duration:
            times = format_quantity(time or 0, "s"), format_quantity(signal.duration, "s")
            raise worker.create_error(f"at {times[0]} of {times[1]}")
    return rejected_step_count


def _render_lockstep_deck(
    testbench: SpiceTestbench, signal: Signal, driven_nodes: Sequence[str], steps_per_sample: float
) -> str:
    assert signal.period
    step, _ = testbench.plan_steps(signal, steps_per_sample)
    netlist = edit_subcircuit(
        testbench.netlist,
        testbench.circuit,
        removed_elements={f"v{node}" for node in driven_nodes},
        added_text=render_template("external", nodes=driven_nodes),
    )
    deck = replace(testbench, netlist=netlist).render_deck(
        "lockstep",
        step=step,
        stop=signal.duration + 0.4 * signal.period,
        saved=[testbench.get_vector_name(node) for node in testbench.circuit.free_nodes],
    )
    return expand_references(deck)


class _WorkerExitedError(Exception):
    """The worker process has exited, or has exceeded `_STEP_TIMEOUT`."""


def _send_message(send: Callable[[Any], None], message: object) -> None:
    try:
        send(message)
    except ConnectionError:
        raise _WorkerExitedError from None


def _receive_array(connection: Connection) -> Floats:
    with suppress(EOFError, ConnectionError):
        for _ in range(round(_STEP_TIMEOUT / _POLL_INTERVAL)):
            raise_if_cancelled()
            if connection.poll(_POLL_INTERVAL):
                return np.frombuffer(connection.recv_bytes())
    raise _WorkerExitedError


def find_library() -> str:
    """Return libngspice beside the executable, or in Homebrew's prefix, or else the system's."""
    executable = Path(runner.find_ngspice())
    # Homebrew's executable is a link into a directory that does not hold the library.
    prefixes = [executable.resolve().parent.parent, executable.parent.parent]
    prefixes += map(Path, filter(None, [os.environ.get("HOMEBREW_PREFIX"), *_HOMEBREW_PREFIXES]))
    for prefix in prefixes:
        for suffix in ("so", "dylib"):
            if (file := prefix / "lib" / f"libngspice.{suffix}").exists():
                return str(file)
    if not (system_library := ctypes.util.find_library("ngspice")):
        raise SimulatorError(
            "lock-step needs ngspice's shared library. Install it with `apt install "
            "libngspice0-dev`, `brew install libngspice` or `conda install -c conda-forge ngspice`"
        )
    return system_library


@dataclass(frozen=True)
class _LockstepWorker:
    """A running cosimulation_worker.py. `log_file` receives ngspice's console output."""

    process: subprocess.Popen[bytes]
    connection: Connection
    log_file: Path

    def check_log(self) -> str:
        """Return the log. Raises SimulatorError if it reports a fault."""
        runner.check_messages(log := self.log_file.read_text(errors="replace"))
        return log

    def create_error(self, progress: str) -> SimulatorError:
        """Return the error that says why the run ended early, at the time that `progress` gives."""
        try:
            exit_status = self.process.wait(_EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            return SimulatorError(f"ngspice made no progress for {_STEP_TIMEOUT:g} s {progress}")
        if exit_status < 0:
            return SimulatorError(f"ngspice crashed {progress}, with signal {-exit_status}")
        last_line = "".join(self.check_log().splitlines()[-1:])
        return SimulatorError(f"ngspice stopped {progress}. {last_line}")


@contextmanager
def _start_worker(deck: str) -> Iterator[_LockstepWorker]:
    """Start a worker that runs `deck` once it receives its job. It never outlives the block."""
    environment = subprocess_runner.build_environment()
    if "NGSPICE_LIBRARY_PATH" not in environment:
        environment["NGSPICE_LIBRARY_PATH"] = find_library()
    parent_connection, worker_connection = Pipe()
    script = Path(__file__).with_name("cosimulation_worker.py")
    with tempfile.TemporaryDirectory(prefix="analogbss-") as directory, parent_connection:
        Path(directory, "deck.cir").write_text(deck, encoding="utf-8")
        # The library has no switch to skip the user's .spiceinit, but prefers this one.
        Path(directory, ".spiceinit").touch()
        log_file = Path(directory, "log.txt")
        with log_file.open("wb") as log_stream, worker_connection:
            process = subprocess.Popen(
                [sys.executable, "-P", str(script), str(worker_connection.fileno())],
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log_stream,
                stderr=subprocess.STDOUT,
                pass_fds=[worker_connection.fileno()],
            )
        worker = _LockstepWorker(process, parent_connection, log_file)
        try:
            yield worker
            worker.check_log()
        finally:
            process.kill()
            process.wait()
