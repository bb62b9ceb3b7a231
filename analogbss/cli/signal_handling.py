"""Cancels a command on SIGINT, SIGTERM or SIGHUP."""

import signal
import sys
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager
lazy import socket

from analogbss.common import progress

_CANCELLATION_SIGNAL_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def cancel_on_signals() -> Iterator[None]:
    """Unwind on SIGTERM and SIGHUP as on Ctrl-C, so that no ngspice or temporary file is left."""

    is_handled = False

    def cancel_command(*_: object) -> None:
        nonlocal is_handled
        # A second signal must not interrupt the clean-up after the first.
        if not is_handled:
            is_handled = True
            progress.cancellation.set()
            if not progress.is_cancellation_deferred.get():
                raise KeyboardInterrupt

    def report_unraisable(arguments: sys.UnraisableHookArgs) -> None:
        # A finalizer or a callback swallows the exception. The next progress report re-raises it.
        if arguments.exc_type is not KeyboardInterrupt:
            previous_hook(arguments)

    previous_hook, sys.unraisablehook = sys.unraisablehook, report_unraisable
    # An ignored signal, as under nohup, stays ignored.
    previous_handlers = {
        signal_number: signal.signal(signal_number, cancel_command)
        for signal_number in signal.Signals
        if signal_number.name in _CANCELLATION_SIGNAL_NAMES
        and signal.getsignal(signal_number) != signal.SIG_IGN
    }
    try:
        with _watch_signals(previous_handlers.keys()):
            yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        sys.unraisablehook = previous_hook
        progress.cancellation.clear()


@contextmanager
def _watch_signals(signal_numbers: Container[int]) -> Iterator[None]:
    """Request cancellation from a separate thread as soon as one of `signal_numbers` arrives.

    Python runs handlers only in the main thread. If the kernel delivers a signal to a worker, a
    main thread that waits for that worker would not run the handler until ngspice had finished.
    """
    reader, writer = socket.socketpair()

    def read_signals() -> None:
        with reader:
            while data := reader.recv(1):
                if data[0] in signal_numbers:
                    progress.cancellation.set()

    thread = threading.Thread(target=read_signals, daemon=True)
    thread.start()
    writer.setblocking(False)
    previous_descriptor = signal.set_wakeup_fd(writer.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous_descriptor)
        writer.close()
        thread.join()
