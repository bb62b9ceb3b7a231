"""The public function `demo`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from analogbss.api.learn import learn
from analogbss.api.map import map as map_network
from analogbss.api.output_files import (
    COMPARE_FILE,
    DESIGN_FILES,
    NETWORK_FILE,
    REPORT_FILE,
    RESULT_FILES,
    check_design_output,
)
from analogbss.api.summaries import format_comparison_json
from analogbss.characterization.process_loader import load_process
from analogbss.common.atomic_io import FileContent, PathLike, write_files
from analogbss.common.defaults import PROCESS
from analogbss.common.plotting import Plottable
from analogbss.common.progress import report_progress
from analogbss.learning.result import LearningResult
from analogbss.network.example import EXAMPLE_MIXING_SYSTEM, create_example_recording
from analogbss.network.network_file import format_network
from analogbss.separator.comparison import SeparatorComparison, compare_separator
from analogbss.separator.design import SeparatorDesign
from analogbss.signals.files import create_signal_writer
from analogbss.simulation.ngspice.runner import find_ngspice
lazy from analogbss.separator.report import render_separator_page

MIXTURES_FILE, RECORDING_FILE = "mixtures.wav", "recording.wav"


@dataclass(frozen=True, eq=False)
class DemoResult(Plottable):
    """The learned network, the design built from it, and its test in the true mixing system."""

    learned: LearningResult
    design: SeparatorDesign
    comparison: SeparatorComparison

    def plot(self) -> Figure:
        return self.comparison.plot()

    def summary(self) -> dict[str, Any]:
        return self.comparison.summary() | {"design": self.design.summary()}


def demo(
    output: PathLike | None = None, *, process: PathLike = PROCESS, seed: int = 0
) -> DemoResult:
    """Mix two sources, learn a network, size its circuit, and simulate it at every level.

    Parameters
    ----------
    output : str or path, optional
        Directory for the design, its network, the signals and the report. By default nothing is
        written.
    process : str or path, optional
        Name of a built-in process, or path of a process description.
    seed : int, optional
        Seed of the sources in the recording.

    Returns
    -------
    DemoResult
        Has `design` and `comparison`.
    """
    check_design_output(
        output, (*DESIGN_FILES, COMPARE_FILE, NETWORK_FILE, MIXTURES_FILE, RECORDING_FILE)
    )
    # A missing process or simulator is reported before learning starts.
    load_process(process)
    find_ngspice()
    recording = create_example_recording(seed)
    learned = learn(recording)
    assert learned.network
    design = map_network(learned.network, process=process)
    assert isinstance(design, SeparatorDesign)
    comparison = compare_separator(design, mixing_system=EXAMPLE_MIXING_SYSTEM)
    if output is not None:
        report_progress("Drawing the report")
        files: dict[str, FileContent] = {
            **design.serialize_files(),
            COMPARE_FILE: format_comparison_json(comparison),
            REPORT_FILE: render_separator_page(comparison, learned),
            NETWORK_FILE: format_network(learned.network),
            MIXTURES_FILE: create_signal_writer(
                Path(MIXTURES_FILE), comparison.inputs, (), design.amplitude
            ),
            RECORDING_FILE: create_signal_writer(Path(RECORDING_FILE), recording, (), 1.0),
        }
        write_files(Path(output), files, RESULT_FILES)
    return DemoResult(learned, design, comparison)
