"""The public function `learn`."""

import os
from pathlib import Path
from typing import Any

from analogbss.api.arguments import Recording, list_input_files
from analogbss.api.output_files import (
    NETWORK_FILE,
    REPORT_FILE,
    check_no_design,
    check_not_input,
    check_output_directory,
)
from analogbss.common.atomic_io import PathLike, write_files
from analogbss.common.defaults import METHOD
from analogbss.common.progress import report_progress
from analogbss.common.units import parse_choice
from analogbss.learning import METHODS, create_estimator
from analogbss.learning.result import LearningResult, learn_and_separate
from analogbss.network.network_file import format_network
from analogbss.signals import Signal
from analogbss.signals.files import (
    AUDIO_SUFFIXES,
    create_signal_writer,
    has_audio_sample_rate,
    read_channels,
)
lazy from analogbss.report.learning_page import render_learning_page


def learn(
    recording: Recording,
    output: PathLike | None = None,
    *,
    method: str = METHOD,
    order: int | None = None,
    reference: Recording | None = None,
    **settings: Any,
) -> LearningResult:
    """Learn a separation network from a recording of mixtures, and separate the recording.

    Parameters
    ----------
    recording : Signal, str, path or list of paths
        The mixtures: a signal, a signal file, or one file for each channel.
    output : str or path, optional
        Directory for network.toml, the separated signals and report.html. By default nothing is
        written.
    method : str, optional
        A name in `analogbss.learning.METHODS`.
    order : int, optional
        Order of each coupling path. By default the method's own.
    reference : Signal, str, path or list of paths, optional
        The true sources. They are used only to score the result.
    **settings
        Parameters of the method's estimator class.

    Returns
    -------
    LearningResult
        Has `network`, `separated`, `sir`, `sdr`, `misses` and `estimator`.
    """
    method = parse_choice(method, METHODS, "method")
    estimator = create_estimator(method, order, **settings)
    recording_files, separated_name = list_input_files(recording), _get_separated_name(recording)
    if output is not None:
        file_names = (NETWORK_FILE, separated_name, REPORT_FILE)
        check_output_directory(output, file_names)
        check_no_design(output)
        input_files = [*recording_files, *list_input_files(reference)]
        if isinstance(initial_network := settings.get("start"), str | os.PathLike):
            input_files.append(Path(initial_network))
        for name in file_names:
            check_not_input(Path(output, name), input_files)
    report_progress("Reading the recording")
    mixtures = _read_recording(recording)
    sources = None if reference is None else _read_recording(reference)
    result = learn_and_separate(mixtures, method, estimator, sources, copy=not recording_files)
    if output is not None:
        _write_result(Path(output), result, separated_name)
    return result


def _get_separated_name(recording: Recording) -> str:
    """Return the name of the output file: audio if the recording is audio, and else a table."""
    if isinstance(recording, Signal):
        is_audio = has_audio_sample_rate(recording) and not recording.start
    else:
        is_audio = all(
            file.suffix.lower() in AUDIO_SUFFIXES for file in list_input_files(recording)
        )
    return "separated.wav" if is_audio else "separated.csv"


def _read_recording(recording: Recording) -> Signal:
    return (
        recording if isinstance(recording, Signal) else read_channels(list_input_files(recording))
    )


def _write_result(directory: Path, result: LearningResult, separated_name: str) -> None:
    report_progress("Drawing the report")
    channel_names = [f"y{index + 1}" for index in range(result.separated.channels)]
    files = {
        separated_name: create_signal_writer(
            directory / separated_name, result.separated, channel_names, 1.0
        ),
        REPORT_FILE: render_learning_page(result),
    }
    if result.network:
        files[NETWORK_FILE] = format_network(result.network)
    # If this method gives no network, an earlier run's would be mistaken for its result.
    write_files(directory, files, [NETWORK_FILE])
