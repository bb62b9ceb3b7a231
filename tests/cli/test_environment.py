"""Commands under signals, other encodings, read-only caches and restricted CPU affinity."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import soundfile

from analogbss.cli.signal_handling import cancel_on_signals
from analogbss.common import progress
from analogbss.common.workers import open_worker_pool
from analogbss.simulation.ngspice import cosimulation
from analogbss.simulation.ngspice.job_pool import open_simulation_pool
from tests.helpers import DATA_DIRECTORY, ROOT

COMMAND = [sys.executable, "-m", "analogbss"]


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("arguments", "busy_pattern"),
    [
        ("size --order 2 --freq 1k -o out/design", "tmp/*/started"),
        ("compare DESIGN -o out", "tmp/*/started"),
        ("cosimulate DESIGN -i short.wav -o out", "tmp/*/log.txt"),
        ("simulate DESIGN -i long.wav -o out/y.csv", "out/.analogbss-*/new/y.csv"),
    ],
)
def test_sigterm_leaves_no_file_or_process(arguments, busy_pattern, tmp_path, fake_ngspice):
    fake_ngspice('[ "$1" = -b ] || exec "$REAL" "$@"\n: > started; exec sleep 100')
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, (2_000_000, 2))
    soundfile.write(tmp_path / "long.wav", noise, 48_000)
    soundfile.write(tmp_path / "short.wav", noise[:40_000], 48_000)
    (tmp_path / "tmp").mkdir()
    environment = {"TMPDIR": str(tmp_path / "tmp"), "ANALOGBSS_CACHE": str(tmp_path / "cache")}
    design_directory = DATA_DIRECTORY / "format-1"
    argv = [design_directory if word == "DESIGN" else word for word in arguments.split()]
    options = {"cwd": tmp_path, "env": os.environ | environment, "start_new_session": True}
    with subprocess.Popen([*COMMAND, *argv], stderr=subprocess.PIPE, **options) as process:
        wait_until(lambda: any(tmp_path.glob(busy_pattern)))
        process.terminate()
        assert b"Traceback" not in process.communicate(timeout=20)[1] and process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    assert not list((tmp_path / "tmp").iterdir()) and not (tmp_path / "out").exists()


def test_verify_passes_on_ascii_output_without_numba_cache(tmp_path):
    # A file in place of each cache directory makes it unwritable even for root.
    package = tmp_path / "analogbss"
    for source, target in [("analogbss", ""), ("templates", "templates"), ("models", "models")]:
        shutil.copytree(
            ROOT / source, package / target, ignore=shutil.ignore_patterns("__pycache__")
        )
    (blocking_file := package / "simulation" / "behavioural" / "__pycache__").touch()
    environment = os.environ | {"PYTHONIOENCODING": "ascii", "XDG_CACHE_HOME": str(blocking_file)}
    environment |= {"HOME": str(blocking_file), "NUMBA_CACHE_DIR": str(blocking_file)}
    options = "--samples 2 --confirm 0 --supply 5 --temperature 27 -o out --limit thd=50%"
    arguments = [
        "verify",
        DATA_DIRECTORY / "format-1-filter",
        *options.split(),
        "--limit=response_error=30",
    ]
    result = subprocess.run(
        [*COMMAND, *arguments], cwd=tmp_path, env=environment, capture_output=True
    )
    assert result.returncode == 0 and b"Response error" in result.stdout, result.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_worker_count_follows_cpu_affinity():
    original_affinity = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(original_affinity)})
    try:
        with open_simulation_pool() as pool:
            assert pool.workers._max_workers == 1
    finally:
        os.sched_setaffinity(0, original_affinity)


def test_shared_library_is_found_in_homebrew_prefix(tmp_path, monkeypatch):
    program, library = tmp_path / "Cellar/ngspice/46/bin/ngspice", tmp_path / "lib/libngspice.dylib"
    for path in (program, library):
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "ngspice").symlink_to(program)
    monkeypatch.setenv("ANALOGBSS_NGSPICE", str(tmp_path / "bin" / "ngspice"))
    assert cosimulation.find_library() == str(library)
    monkeypatch.setenv("ANALOGBSS_NGSPICE", str(program))
    monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
    assert cosimulation.find_library() == str(library)


def test_signal_to_worker_thread_cancels_waiting_main_thread():
    def wait_for_cancellation():
        # The main thread is blocked on this task's result by now.
        time.sleep(0.2)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        results.append(progress.cancellation.wait(timeout=10))

    results = []
    with pytest.raises(KeyboardInterrupt), cancel_on_signals(), open_worker_pool(1) as pool:
        pool.submit(wait_for_cancellation).result()
    assert results == [True]
