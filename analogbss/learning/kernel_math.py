"""Compiled primitives that are inlined into the per-sample loop of `kernel`."""

from analogbss.common.numerics import Floats, create_compiler
from analogbss.learning import rule_parameters

FASTMATH_FLAGS = {"contract", "arcp", "nsz"}
# Inlined functions allocate nothing, so they are compiled without reference counting.
compile_inline = create_compiler(_nrt=False, forceinline=True, fastmath=FASTMATH_FLAGS)
apply_nonlinearity = compile_inline(rule_parameters.apply_nonlinearity)


@compile_inline
def clip_magnitude(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compile_inline
def reduce_rows(matrix: Floats, column_count: int) -> None:
    """Reduce the first `column_count` columns in place, by Gauss-Jordan with row exchanges."""
    for pivot in range(len(matrix)):
        for i in range(pivot + 1, len(matrix)):
            if abs(matrix[i, pivot]) > 10 * abs(matrix[pivot, pivot]):
                for j in range(pivot, column_count):
                    matrix[i, j], matrix[pivot, j] = matrix[pivot, j], matrix[i, j]
        inverse_pivot = 1 / matrix[pivot, pivot]
        for j in range(pivot, column_count):
            matrix[pivot, j] *= inverse_pivot
        for i in range(len(matrix)):
            factor = matrix[i, pivot] * (i != pivot)
            for j in range(pivot, column_count):
                matrix[i, j] -= factor * matrix[pivot, j]
