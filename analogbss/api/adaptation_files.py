"""The output files that `adapt` and `cosimulate` share."""

from dataclasses import replace
from pathlib import Path

from analogbss.adaptive.simulation import AdaptationResult
from analogbss.api.arguments import list_input_files
from analogbss.api.output_files import check_not_input, check_output_directory
from analogbss.common.atomic_io import PathLike, write_files
from analogbss.network.network_file import format_network
from analogbss.signals import Signal
from analogbss.signals.files import AUDIO_SUFFIXES, create_signal_writer

WEIGHTS_FILE, LEARNED_NETWORK_FILE = "weights.csv", "learned.toml"


def check_adaptation_output(directory: PathLike | None, source: Signal | PathLike) -> None:
    """Raise `InputError` if the results for the input `source` cannot go into `directory`."""
    file_names = (_get_outputs_file_name(source), WEIGHTS_FILE, LEARNED_NETWORK_FILE)
    check_output_directory(directory, file_names)
    if directory is not None:
        for name in file_names:
            check_not_input(Path(directory, name), list_input_files(source))


def resample_outputs[Result: AdaptationResult](result: Result, inputs: Signal) -> Result:
    """Return `result` with its outputs on the time base of `inputs`."""
    outputs = result.outputs if inputs.period else result.outputs.resample_at(inputs.time)
    return replace(result, outputs=inputs.with_values(outputs.values))


def write_adaptation(
    directory: PathLike, result: AdaptationResult, source: Signal | PathLike
) -> None:
    """Write the outputs, the weights against time, and the learned network."""
    design, outputs_name = result.design, _get_outputs_file_name(source)
    files = {
        outputs_name: create_signal_writer(
            Path(outputs_name), result.outputs, design.circuit.outputs, design.amplitude
        ),
        WEIGHTS_FILE: create_signal_writer(Path(WEIGHTS_FILE), result.weights, result.names, 1.0),
        LEARNED_NETWORK_FILE: format_network(result.network),
    }
    write_files(Path(directory), files)


def _get_outputs_file_name(source: Signal | PathLike) -> str:
    is_audio = any(file.suffix.lower() in AUDIO_SUFFIXES for file in list_input_files(source))
    return "outputs.wav" if is_audio else "outputs.csv"
