"""The simulation pool: interrupted, resumed, and on a Dask scheduler with two loopback workers."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

import analogbss
from analogbss.simulation.ngspice.runner import find_ngspice
from tests.helpers import DATA_DIRECTORY, invoke_cli

STORED_DESIGN = DATA_DIRECTORY / "format-1-filter"
QUICK_OPTIONS = ["--samples", "20", "--confirm", "2", "--supply", "5", "--temperature", "27"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


class NgspiceWrapper:
    """An ngspice script that logs each deck, and blocks on noise runs if `block_flag` exists."""

    def __init__(self, directory):
        self.log, self.block_flag, self.blocked_log = (
            directory / name for name in ("log", "block", "blocked")
        )
        (script := directory / "ngspice").write_text(
            f"#!/bin/sh\nif [ -e '{self.block_flag}' ] && grep -q '^.noise' deck.cir; then\n"
            f"echo $$ $PPID >> '{self.blocked_log}'; exec sleep 100; fi\n"
            f"'{find_ngspice()}' \"$@\" && cksum < deck.cir >> '{self.log}'\n"
        )
        script.chmod(0o755)
        self.environment = os.environ | {"ANALOGBSS_NGSPICE": str(script)}

    def wait_for_blocked_runs(self):
        """Return the process ID of each blocked run, and that of its parent."""
        lines = wait_until(
            lambda: self.blocked_log.exists() and self.blocked_log.read_text().splitlines()
        )
        return [tuple(map(int, line.split())) for line in lines]


@pytest.fixture(scope="module")
def expected_summary():
    options = {"samples": 20, "confirm": 2, "supplies": 5, "temperatures": 27}
    return json.loads(
        json.dumps(analogbss.verify(analogbss.load_design(STORED_DESIGN), **options).summary())
    )


def start_verify(directory, environment, *options):
    arguments = ["verify", directory, *QUICK_OPTIONS, "--json", *options]
    command = [sys.executable, "-m", "analogbss", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A test runner may have been started with Ctrl-C ignored, which a child would inherit.
    return subprocess.Popen(
        command,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    )


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_verify_stops_ngspice_and_resumes_from_checkpoints(
    tmp_path, expected_summary, signal_number
):
    directory = shutil.copytree(STORED_DESIGN, tmp_path / "design")
    wrapper = NgspiceWrapper(tmp_path)
    wrapper.block_flag.touch()
    first_process = start_verify(directory, wrapper.environment, "--workers", "1")
    blocked_runs = wrapper.wait_for_blocked_runs()
    first_process.send_signal(signal_number)
    assert "Traceback" not in first_process.communicate(timeout=20)[1]
    assert first_process.returncode == 130
    assert not any(is_running(pid) for pid, _ in blocked_runs)
    assert not (directory / "verify.json").exists()

    finished_runs = set(wrapper.log.read_text().splitlines())
    wrapper.log.unlink()
    wrapper.block_flag.unlink()
    output, _ = start_verify(directory, wrapper.environment).communicate(timeout=100)
    assert json.loads(output) == expected_summary
    assert len(finished_runs) > 3 and finished_runs.isdisjoint(wrapper.log.read_text().splitlines())
    assert not (directory / ".verify-runs").exists()


def test_pool_retries_killed_run(tmp_path, fake_ngspice, expected_summary):
    fake_ngspice(f"mkdir '{tmp_path}/once' 2>/dev/null && kill -9 $$\nexec $REAL \"$@\"")
    result = invoke_cli(
        "verify", STORED_DESIGN, "-o", tmp_path / "out", *QUICK_OPTIONS, "--json", status=1
    )
    assert json.loads(result.stdout) == expected_summary and (tmp_path / "once").exists()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and its workers' wrapper. Neither process can import analogbss."""
    wrapper, file = NgspiceWrapper(tmp_path), tmp_path / "scheduler.json"

    def start_dask(module, *options):
        code = f"import sys; sys.modules['analogbss'] = None; import distributed.cli.{module} as m"
        command = [sys.executable, "-c", f"{code}; m.main()", "--scheduler-file", file, *options]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        null_streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=tmp_path, env=wrapper.environment, **null_streams)

    processes = [start_dask("dask_scheduler", "--port", "0")]
    processes += [start_dask("dask_worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"], wrapper
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_recovers_from_interrupt_and_killed_worker(tmp_path, cluster, expected_summary):
    (address, wrapper), directory = cluster, shutil.copytree(STORED_DESIGN, tmp_path / "design")
    without_ngspice = os.environ | {"ANALOGBSS_NGSPICE": str(tmp_path / "none")}
    wrapper.block_flag.touch()
    first_process = start_verify(directory, without_ngspice, "--cluster", address)
    wrapper.wait_for_blocked_runs()
    first_process.send_signal(signal.SIGINT)
    assert "Traceback" not in first_process.communicate(timeout=20)[1]
    assert first_process.returncode == 130
    wait_until(lambda: not any(is_running(pid) for pid, _ in wrapper.wait_for_blocked_runs()))

    wrapper.blocked_log.unlink()
    second_process = start_verify(directory, without_ngspice, "--cluster", address)
    wait_until(lambda: len(wrapper.wait_for_blocked_runs()) == 2)
    wrapper.block_flag.unlink()
    (killed_run, worker), (other_run, other_worker) = wrapper.wait_for_blocked_runs()
    assert worker != other_worker
    for pid in (worker, killed_run, other_run):
        os.kill(pid, signal.SIGKILL)
    assert json.loads(second_process.communicate(timeout=100)[0]) == expected_summary


def test_verify_reports_unreachable_scheduler(tmp_path, monkeypatch):
    monkeypatch.setattr("analogbss.simulation.ngspice.dask_executor._CONNECT_TIMEOUT", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        result = invoke_cli("verify", STORED_DESIGN, "-o", tmp_path, "--cluster", address, status=3)
    assert "no Dask scheduler answers" in result.output
