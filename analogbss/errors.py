"""The exceptions that analogbss raises deliberately, with their command-line exit statuses."""


class AnalogBSSError(Exception):
    """Base class of all errors whose message is addressed to the user."""

    exit_status = 2


class InputError(AnalogBSSError, ValueError):
    """A file, an option or a request is invalid."""


class UnreachableError(InputError):
    """The request is valid, but infeasible on the selected process."""


class MissingModelFileError(InputError):
    """A model file that a design refers to does not exist."""


class UnknownCellError(InputError, KeyError):
    """A cell library has no cell of the requested name."""

    def __str__(self) -> str:
        # KeyError would quote the message.
        return str(self.args[0])


class LawError(InputError):
    """A user-supplied learning rule failed during co-simulation."""


class SimulatorError(AnalogBSSError, RuntimeError):
    """A simulator is missing, or its output is invalid."""

    exit_status = 3


class SimulatorUnavailableError(SimulatorError):
    """ngspice or a cluster is unavailable, independently of the circuit."""


class ConvergenceError(SimulatorError):
    """ngspice parsed the circuit, but did not converge."""


class OverdriveWarning(UserWarning):
    """An input exceeds the rated amplitude of its design."""
