"""The demo from a built wheel, outside the checkout, with every cache empty."""

import tempfile
from functools import partial
from pathlib import Path

from tests.reference.commands import run_command
from tests.reference.timing import time_call
from tests.reference.wheel import install_wheel


def run_benchmark():
    with tempfile.TemporaryDirectory() as directory:
        run_demo = partial(run_command, "demo", cwd=directory, env=install_wheel(Path(directory)))
        cold_time, warm_time = time_call(run_demo)[0], time_call(run_demo)[0]
    print(
        f"`analogbss demo` takes {cold_time:.0f} s from cold caches "
        f"and {warm_time:.0f} s from warm ones."
    )
    return {"the demo ends within 90 s": cold_time < 90}
