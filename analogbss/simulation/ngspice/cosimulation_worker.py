"""The worker process of a lock-step run, which `cosimulation` starts as a script.

ngspice's shared library can crash, or return an earlier circuit's result, so each process serves
one run.
"""

import os
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from PySpice.Spice.NgSpice.Shared import NgSpiceCommandError, NgSpiceShared


class _LockstepSimulator(NgSpiceShared):  # type: ignore[misc]
    """Implements ngspice's callbacks.

    ngspice requests the source voltages at every time that it attempts, but sends only the points
    that it accepts. The sources are therefore functions of time alone, and only `send_data`
    advances the state.
    """

    def __init__(self, connection: Connection, job: dict[str, Any]) -> None:
        self.connection = connection
        self.input_samples, self.sample_period = job["input_samples"], job["sample_period"]
        self.sensed_vectors = ["time", *job["sensed_nodes"]]
        self.input_indices = {name: index for index, name in enumerate(job["input_sources"])}
        self.drive_indices = {name: index for index, name in enumerate(job["driven_sources"])}
        self.drive_voltages = job["initial_voltages"]
        self.drive_slopes = [0.0] * len(self.drive_voltages)
        self.last_accepted_time = self.last_attempted_time = 0.0
        self.rejected_step_count = 0
        super().__init__(send_data=True)

    def send_char(self, message: str, _: int) -> int:
        """Log one line of console output, without the name of its stream."""
        print(message.partition(" ")[2], flush=True)
        return 0

    def get_vsrc_data(self, voltage: Any, time: float, source: str, _: int) -> int:
        """Store in `voltage[0]` the value of the external `source` at `time`."""
        self.rejected_step_count += time < self.last_attempted_time
        self.last_attempted_time = time
        if (index := self.drive_indices.get(source)) is not None:
            elapsed_time = time - self.last_accepted_time
            voltage[0] = self.drive_voltages[index] + self.drive_slopes[index] * elapsed_time
            return 0
        position, column = time / self.sample_period, self.input_indices[source]
        row = min(int(position), len(self.input_samples) - 2)
        left, right = self.input_samples.item(row, column), self.input_samples.item(row + 1, column)
        voltage[0] = left + (right - left) * min(position - row, 1.0)
        return 0

    def send_data(self, vectors: dict[str, complex], *_: int) -> int:
        """Send an accepted point to the parent, and receive the next voltages and slopes."""
        point = np.array([vectors[name].real for name in self.sensed_vectors])
        try:
            self.connection.send_bytes(point.tobytes())
            reply = np.frombuffer(self.connection.recv_bytes())
        except EOFError, OSError:
            # An exception in a callback would not stop ngspice.
            os._exit(1)
        self.last_accepted_time = point.item(0)
        self.drive_voltages, self.drive_slopes = reply.reshape(2, -1).tolist()
        return 0


def main() -> None:
    """Run deck.cir. The argument is the file descriptor of the connection to the parent."""
    connection = Connection(int(sys.argv[1]))
    simulator = _LockstepSimulator(connection, connection.recv())
    for command in ("source deck.cir", "run"):
        # PySpice takes any notice for an error. The parent validates the run's data and log.
        with suppress(NgSpiceCommandError):
            simulator.exec_command(command)
    connection.send_bytes(np.array([simulator.rejected_step_count], float).tobytes())


if __name__ == "__main__":
    main()
