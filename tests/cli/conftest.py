import pytest

from analogbss.signals.generators import generate_fm_tones
from analogbss.signals.text_table import format_table


@pytest.fixture
def input_file(tmp_path):
    """A CSV file of two swept tones, with 240 samples."""
    signal = generate_fm_tones(2, (300, 3000), 0.005, 48e3).with_gain(0.02)
    file = tmp_path / "in.csv"
    file.write_text(format_table(signal, ["e1", "e2"]))
    return file
