import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from analogbss.verification.trimming.dacs import Dac


@given(st.integers(2, 16), st.floats(-2, 2), st.floats(0.01, 0.8))
def test_dac_outputs_nearest_value_in_range(bits, requested_offset, half_range):
    dac, step = Dac("line", half_range), half_range / 2 ** (bits - 1)
    codes = dac.encode_values(np.array([1 + requested_offset]), bits)
    assert 0 <= codes[0] < 2**bits
    expected_offset = np.clip(requested_offset, -half_range, half_range - step)
    assert abs(dac.decode_codes(codes, bits)[0] - 1 - expected_offset) <= 0.501 * step
