"""Each command on a small and a large input, in a shell and from Python, with warm caches."""

import contextlib
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import analogbss
from analogbss.network.mixing import create_random_network
from analogbss.network.network_file import format_network
from analogbss.signals.generators import generate_fm_tones
from benchmarks.common import print_header, print_row
from tests.reference import recordings
from tests.reference.commands import run_command
from tests.reference.timing import time_call

SAMPLE_RATE = 48_000
# Runs a command, and prints its peak resident memory in MB.
_MEMORY_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""

# The command, a label for its input, and its arguments and options in Python and in the shell.
CASES = [
    ("size", "1 pole", [], {"order": 1, "freq": 730, "output": "pole"}),
    ("size", "16 poles", [], {"order": 16, "freq": 730, "output": "poles"}),
    ("learn", "2 channels, 2 s", ["talk2.wav"], {"output": "learned"}),
    ("learn", "8 channels, 30 s", ["talk8.wav"], {"output": "learned"}),
    ("map", "2x2, order 2", ["2.toml"], {"output": "two"}),
    ("map", "4x4, order 2", ["4.toml"], {"output": "four"}),
    ("map", "8x8, static", ["8.toml"], {"output": "eight"}),
    ("map", "2x2, adaptive", ["2.toml"], {"output": "adaptive", "adaptive": True}),
    ("netlist", "2x2", ["two"], {}),
    ("netlist", "8x8", ["eight"], {}),
    ("bundle", "three designs", [["two", "eight", "poles"]], {"output": "all.cir"}),
    ("simulate", "2x2, 10 ms", ["two"], {"input": "2-0.01.wav", "output": "y.wav"}),
    ("simulate", "2x2, 1 minute", ["two"], {"input": "2-60.wav", "output": "y.wav"}),
    ("simulate", "2x2, 10 minutes", ["two"], {"input": "2-600.wav", "output": "y.wav"}),
    ("simulate", "16 poles, 1 minute", ["poles"], {"input": "1-60.wav", "output": "y.wav"}),
    ("simulate", "4x4, 1 minute", ["four"], {"input": "4-60.wav", "output": "y.wav"}),
    ("simulate", "8x8, 1 minute", ["eight"], {"input": "8-60.wav", "output": "y.wav"}),
    ("adapt", "2x2, 10 ms", ["adaptive"], {"input": "2-0.01.wav", "output": "run"}),
    ("adapt", "2x2, 1 minute", ["adaptive"], {"input": "2-60.wav", "output": "run"}),
    ("cosimulate", "2x2, 10 ms", ["two"], {"input": "2-0.01.wav", "output": "run"}),
    ("compare", "1 pole", ["pole"], {}),
    ("compare", "2x2", ["two"], {}),
    ("verify", "1 pole", ["pole"], {}),
    ("verify", "16 poles", ["poles"], {}),
    ("trim", "1 pole", ["pole"], {"chip": 3, "output": "trimmed"}),
    ("trim", "2x2", ["two"], {"chip": 3, "output": "trimmed"}),
]


def _write_inputs():
    for channel_count, order in [(2, 2), (4, 2), (8, 0)]:
        Path(f"{channel_count}.toml").write_text(
            format_network(create_random_network(701, channel_count, order))
        )
    for channel_count, duration in [(2, 2), (8, 30)]:
        sources = recordings.generate_sources(
            "bursty", channel_count, duration * recordings.SAMPLE_RATE, 7
        )
        mixtures = sources @ (0.8 * np.eye(channel_count) + 0.2)
        soundfile.write(
            f"talk{channel_count}.wav",
            0.9 * mixtures / np.abs(mixtures).max(),
            recordings.SAMPLE_RATE,
        )
    for channel_count, duration in [(2, 0.01), (2, 60), (2, 600), (1, 60), (4, 60), (8, 60)]:
        chunk = generate_fm_tones(
            channel_count, (300, 3000), min(duration, 1), SAMPLE_RATE, 7
        ).values
        chunk = chunk @ (0.4 * np.eye(channel_count) + 0.4 / channel_count)
        with soundfile.SoundFile(
            f"{channel_count}-{duration}.wav", "w", SAMPLE_RATE, channel_count
        ) as file:
            for _ in range(max(1, round(duration))):
                file.write(chunk)


def _build_command_line(name, arguments, options):
    flags = ([f"--{key}"] + [value] * (value is not True) for key, value in options.items())
    return [name, *np.ravel(arguments), *(word for flag in flags for word in flag)]


def _time_command(*words):
    """Return the run time (s): the median of five if under 3 s. Exit status 1 is accepted."""

    def run_checked():
        assert (result := run_command(*words, check=False)).returncode < 2, result.stderr

    duration = time_call(run_checked)[0]
    return duration if duration > 3 else time_call(run_checked, 5)[0]


def run_benchmark():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        _write_inputs()
        analogbss.demo()
        print_header("Command", "Input", "Command line, s", "Python, s")
        times = {"--help": _time_command("--help")}
        print_row("`--help`", "", f"{times['--help']:.2f}", "")
        for name, label, arguments, options in CASES:
            streaming_options = {"keep": False} if name == "simulate" else {}
            call = partial(getattr(analogbss, name), *arguments, **options, **streaming_options)
            python_time = time_call(call)[0]
            shell_time = times[name, label] = _time_command(
                *_build_command_line(name, arguments, options)
            )
            print_row(f"`{name}`", label, f"{shell_time:.2f}", f"{python_time:.2f}")
        command = [sys.executable, "-m", "analogbss", "simulate", "two", "-i", "2-600.wav"]
        monitored_command = [sys.executable, "-c", _MEMORY_SCRIPT, *command, "-o", "y.wav"]
        peak_memory = float(subprocess.run(monitored_command, capture_output=True).stdout)
    print(f"\nThe 10 minutes stream in {peak_memory:.0f} MB.")
    short_time, minute_time, long_time = (
        times["simulate", f"2x2, {duration}"] for duration in ("10 ms", "1 minute", "10 minutes")
    )
    netlist_times = (times["netlist", size] for size in ("2x2", "8x8"))
    return {
        "--help and netlist finish in 0.5 s": max(times["--help"], *netlist_times) <= 0.5,
        "a short simulate takes under 1.5 s": short_time < 1.5,
        "ten times the signal costs at most 11 times": long_time < 11 * minute_time,
        "ten minutes stream in under 500 MB": peak_memory < 500,
    }
