import pytest

import analogbss
from tests.helpers import invoke_cli
from tests.reference.nominal_corner import get_nominal_corner_options

SPECIFICATION = """\
order = 1
freq = "200 Hz"
yield = "90%"
[Limits]
response_error = "1 dB"
thd = "5%"
"""


def get_largest_gate_area(design, subcircuit):
    return max(group.w * group.l for group in design.transistors if group.subcircuit == subcircuit)


def test_yield_sizing_holds_on_independent_samples(tmp_path):
    (tmp_path / "spec.toml").write_text(SPECIFICATION)
    invoke_cli("size", tmp_path / "spec.toml", "-o", tmp_path / "enlarged")
    enlarged = analogbss.load_design(tmp_path / "enlarged")
    default = analogbss.size(order=1, freq=200)
    options = {"samples": 500, "confirm": 4, "seed": 3, **get_nominal_corner_options(default)}
    result = analogbss.verify(enlarged, **options)
    assert result.limits["response_error"] == 1 and result.yields[0].share >= 0.9
    default_result = analogbss.verify(default, limits=enlarged.requirements.limits, **options)
    assert default_result.yields[0].share < 0.8

    # The small mirrors contribute the most variance, and the wide input pair the least.
    mirror_scale, pair_scale = (
        get_largest_gate_area(enlarged, subcircuit) / get_largest_gate_area(default, subcircuit)
        for subcircuit in ("abss_nload", "abss_linear_amplifier")
    )
    assert mirror_scale > 2 * pair_scale


def test_infeasible_yield_suggests_trimming_or_limit():
    with pytest.raises(
        analogbss.UnreachableError, match=r"mismatch is the active constraint.*--trim 8, or --limit"
    ):
        analogbss.size(order=1, freq=200, tolerance=0.01, wanted_yield="99%")
