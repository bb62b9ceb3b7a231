"""The corner check of a separator's operating point. The two-OTA tests have a filter's."""

from dataclasses import replace

import analogbss
from analogbss.verification.headroom import find_failed_corners


def test_process_supply_passes_with_one_run_for_each_corner(
    separator_design, fake_ngspice, tmp_path
):
    design, log = separator_design[0], tmp_path / "arguments.txt"
    fake_ngspice(f'echo "$@" >> "{log}"\nexec "$REAL" "$@"')
    assert find_failed_corners(design) == []
    # The nominal corner, and each process corner at two temperatures.
    assert log.read_text().count(".cir") == 1 + 2 * len(design.variation.corner_names)


def test_failed_corner_is_stored_as_violation(separator_design, tmp_path):
    design = separator_design[0]
    assert design.measured.failed_corners is None
    measured = replace(design.measured, failed_corners=["ss, 1.35 V, 0 °C"])
    for name, text in replace(design, measured=measured).serialize_files().items():
        (tmp_path / name).write_text(text)
    assert analogbss.load_design(tmp_path).misses == [
        "the separator loses its operating point at 1 corner(s), such as ss, 1.35 V, 0 °C. "
        "Try a higher --supply"
    ]
