"""Arithmetic on `SimdVector`s that is inlined into the kernel."""

from numba.extending import register_jitable

from analogbss.common.numerics import Decorator
from analogbss.simulation.behavioural.propagator import SparseMatrix
from analogbss.simulation.behavioural.simd import (
    Float32Array,
    SimdVector,
    broadcast_scalar,
    clip_vector,
    load_vector,
)

# The kernel allocates nothing, and reference counting would take a fifth of its time.
compile_inline: Decorator = register_jitable(_nrt=False, error_model="numpy", forceinline=True)


@compile_inline
def multiply_row(matrix: SparseMatrix, row: int, vectors: Float32Array) -> SimdVector:
    """Return row `row` of `matrix @ vectors`."""
    result = broadcast_scalar(0)
    for j in range(matrix.starts[row], matrix.starts[row + 1]):
        result += matrix.values[j] * load_vector(vectors, matrix.columns[j])
    return result


@compile_inline
def square_vector(x: SimdVector) -> SimdVector:
    """Return the square of each lane."""
    return x * x


@compile_inline
def _compute_expm1(x: SimdVector) -> SimdVector:
    """Return exp(x) - 1, from the Taylor series at x / 32 and five doublings of the argument."""
    x = clip_vector(x, -60, 90) * (1 / 32)
    m = x + x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))))
    for _ in range(5):
        m *= m + 2
    return m


@compile_inline
def evaluate_function(code: int, z: SimdVector) -> SimdVector:
    """Return tanh(z), sinh(z) or exp(z), for the `code` 0, 1 or 2 of `FUNCTION_CODES`."""
    if code:
        m = _compute_expm1(z)
        return (m - _compute_expm1(-1 * z)) * 0.5 if code == 1 else m + 1
    # Lambert's continued fraction for tanh, within 1e-5 everywhere.
    x = clip_vector(z, -6.3, 6.3)
    s = x * x
    numerator = 34459425 + s * (4729725 + s * (135135 + s * (990 + s)))
    return x * numerator / (34459425 + s * (16216200 + s * (945945 + s * (13860 + s * 45))))
