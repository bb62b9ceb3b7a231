"""A Numba type that holds one window of a waveform in the vector registers.

Arithmetic on a `SimdVector` operates on all of its lanes at once, in single precision. Each lane is
one time point, and a scalar operand is broadcast. LLVM splits the vector to suit the processor.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]

LOG2_LANE_COUNT = 6
LANE_COUNT = 1 << LOG2_LANE_COUNT

_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INDEX_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)


class SimdVector(Protocol):
    """The operators of a vector, for type checking. Instances exist only in compiled code."""

    def __add__(self, other: SimdVector | float) -> SimdVector: ...
    def __radd__(self, other: float) -> SimdVector: ...
    def __sub__(self, other: SimdVector | float) -> SimdVector: ...
    def __mul__(self, other: SimdVector | float) -> SimdVector: ...
    def __rmul__(self, other: float) -> SimdVector: ...
    def __truediv__(self, other: SimdVector | float) -> SimdVector: ...


class _SimdVectorType(types.Type):  # type: ignore[misc]
    """The Numba type of a `SimdVector`."""


_SIMD_TYPE = _SimdVectorType("SimdVector")


@extending.register_model(_SimdVectorType)
class _SimdDataModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOAT_VECTOR)


def allocate_vectors(row_count: int) -> Float32Array:
    """Return an array [row, lane] of ones, aligned to a 64-byte cache line."""
    buffer = np.ones(row_count * LANE_COUNT + 16, np.float32)
    aligned = buffer[-buffer.ctypes.data % 64 // 4 :]
    return aligned[: row_count * LANE_COUNT].reshape(row_count, LANE_COUNT)


class _IntrinsicCall:
    """The arguments of one call of an intrinsic, and the LLVM `builder` that emits its code."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.argument_types, self.arguments = signature.args, arguments

    def get_scalar(self, index: int, numba_type: Any) -> Any:
        """Return argument `index`, cast to `numba_type`."""
        value, value_type = self.arguments[index], self.argument_types[index]
        return self.context.cast(self.builder, value, value_type, numba_type)

    def broadcast_argument(self, index: int, numba_type: Any, vector_type: Any) -> Any:
        """Return a vector with the scalar argument `index` in every lane."""
        scalar = self.get_scalar(index, numba_type)
        vector = self.builder.insert_element(vector_type(None), scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(vector, vector, _INDEX_VECTOR(None))

    def get_vector(self, index: int) -> Any:
        """Return argument `index` as a vector, broadcasting a scalar."""
        if self.argument_types[index] == _SIMD_TYPE:
            return self.arguments[index]
        return self.broadcast_argument(index, types.float32, _FLOAT_VECTOR)

    def get_row_pointer(self) -> Any:
        """Return the address of a row, for a call whose first arguments are (array, row index)."""
        array_type = self.context.make_array(self.argument_types[0])
        data = array_type(self.context, self.builder, self.arguments[0]).data
        rows = self.builder.bitcast(data, _FLOAT_VECTOR.as_pointer())
        return self.builder.gep(rows, [self.get_scalar(1, types.intp)])


def _define_intrinsic(
    result_type: Any, emit_code: Callable[[_IntrinsicCall], Any], *argument_types: Any
) -> Any:
    """Return the signature and the code generator that `numba.extending.intrinsic` expects."""
    return result_type(*argument_types), lambda *call: emit_code(_IntrinsicCall(*call))


def _define_broadcast(_: Any, value: Any) -> Any:
    return _define_intrinsic(_SIMD_TYPE, lambda call: call.get_vector(0), value)


def _define_load(_: Any, array: Any, row: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> Any:
        return call.builder.load(call.get_row_pointer(), align=4)

    return _define_intrinsic(_SIMD_TYPE, emit_code, array, row)


def _define_store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> None:
        call.builder.store(call.get_vector(2), call.get_row_pointer(), align=4)

    return _define_intrinsic(types.none, emit_code, array, row, vector)


def _define_sum(_: Any, vector: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _FLOAT_VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANE_COUNT}f32"
        function = cgutils.get_or_insert_function(call.builder.module, function_type, name)
        arguments = [ir.FloatType()(0), call.get_vector(0)]
        return call.builder.call(function, arguments, fastmath=("reassoc",))

    return _define_intrinsic(types.float32, emit_code, vector)


def _define_clip(_: Any, vector: Any, low: Any, high: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> Any:
        builder, value = call.builder, call.get_vector(0)
        for comparison, limit in (("<", call.get_vector(1)), (">", call.get_vector(2))):
            value = builder.select(builder.fcmp_ordered(comparison, value, limit), limit, value)
        return value

    return _define_intrinsic(_SIMD_TYPE, emit_code, vector, low, high)


def _define_select(_: Any, width: Any, inside: Any, outside: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> Any:
        # Lane t holds t - 1. Lane 0 holds a value that is never below `width`.
        previous_lanes = _INDEX_VECTOR([LANE_COUNT, *range(LANE_COUNT - 1)])
        widths = call.broadcast_argument(0, types.int32, _INDEX_VECTOR)
        mask = call.builder.icmp_signed("<", previous_lanes, widths)
        return call.builder.select(mask, call.get_vector(1), call.get_vector(2))

    return _define_intrinsic(_SIMD_TYPE, emit_code, width, inside, outside)


def _define_delay(_: Any, vector: Any, log2_delay: Any) -> Any:
    def emit_code(call: _IntrinsicCall) -> Any:
        # A shuffle mask must be a constant, so there is a branch for each delay. LLVM removes the
        # branches when it unrolls the caller's loop.
        builder, requested = call.builder, call.get_scalar(1, types.int32)
        result = cgutils.alloca_once_value(builder, call.get_vector(0))
        for exponent in range(LOG2_LANE_COUNT):
            with builder.if_then(builder.icmp_signed("==", requested, requested.type(exponent))):
                mask = _INDEX_VECTOR([LANE_COUNT + t - 2**exponent for t in range(LANE_COUNT)])
                shifted = builder.shuffle_vector(_FLOAT_VECTOR(None), call.get_vector(0), mask)
                builder.store(shifted, result)
        return builder.load(result)

    return _define_intrinsic(_SIMD_TYPE, emit_code, vector, log2_delay)


def _overload_operators(instruction: str, *operators: Any) -> None:
    """Implement Python's `operators` on vectors with the LLVM `instruction`."""

    def emit_code(call: _IntrinsicCall) -> Any:
        emit_instruction = getattr(call.builder, instruction)
        return emit_instruction(call.get_vector(0), call.get_vector(1), flags=("contract", "nsz"))

    intrinsic: Any = extending.intrinsic(
        lambda _, x, y: _define_intrinsic(_SIMD_TYPE, emit_code, x, y)
    )
    for python_operator in operators:
        extending.overload(python_operator, jit_options={"forceinline": True})(
            lambda x, y: (lambda x, y: intrinsic(x, y)) if _SIMD_TYPE in (x, y) else None
        )


_overload_operators("fadd", operator.add, operator.iadd)
_overload_operators("fsub", operator.sub, operator.isub)
_overload_operators("fmul", operator.mul, operator.imul)
_overload_operators("fdiv", operator.truediv)

type _Operand = SimdVector | float

# (value): a vector with `value` in every lane.
broadcast_scalar: Callable[[float], SimdVector] = extending.intrinsic(_define_broadcast)
# (array, row) and (array, row, vector), for an array from `allocate_vectors`.
load_vector: Callable[[Float32Array, int], SimdVector] = extending.intrinsic(_define_load)
store_vector: Callable[[Float32Array, int, _Operand], None] = extending.intrinsic(_define_store)
sum_lanes: Callable[[SimdVector], float] = extending.intrinsic(_define_sum)
# (vector, low, high). NaN is preserved.
clip_vector: Callable[[SimdVector, float, float], SimdVector] = extending.intrinsic(_define_clip)
# (width, inside, outside): `inside` in the lanes 1 to `width`, and `outside` in the others.
select_window: Callable[[int, _Operand, _Operand], SimdVector] = extending.intrinsic(_define_select)
# (vector, log2_delay): `vector` delayed by 2**log2_delay lanes, with zeros shifted in.
delay_vector: Callable[[SimdVector, int], SimdVector] = extending.intrinsic(_define_delay)
