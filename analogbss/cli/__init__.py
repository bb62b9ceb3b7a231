"""The command line. Each command parses options, calls one API function and prints its result."""

import gc
import io
import sys

from analogbss.cli.app import app
from analogbss.common import progress


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    # Importing Numba allocates many objects and no garbage. Collections during the import and at
    # exit would take a fifth of a short command's run time.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="analogbss")
    finally:
        # A signal that arrives while a pool starts a thread leaves that thread out of the pool's
        # shutdown. The interpreter waits for it at exit, so its simulation must still be cancelled.
        progress.cancellation.set()
        gc.freeze()
