"""Tuples of arrays packed as raw bytes, which compiled code indexes without reference counting.

The bytes hold only pointers to the arrays, so the caller must keep a packed tuple alive.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types
from numpy.typing import NDArray

# One packed tuple in each row.
type PackedBuffer = NDArray[np.int64]

_WORDS_PER_ROW = 256


def allocate_packed_buffer(row_count: int) -> PackedBuffer:
    """Return a buffer for `row_count` tuples."""
    return np.zeros((row_count, _WORDS_PER_ROW), np.int64)


def _emit_row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of a row, for a call with the arguments (buffer, row index, tuple)."""
    tuple_type = context.get_value_type(signature.args[2])
    assert context.get_abi_sizeof(tuple_type) <= 8 * _WORDS_PER_ROW
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    address = builder.gep(data, [builder.mul(index, index.type(_WORDS_PER_ROW))])
    return builder.bitcast(address, tuple_type.as_pointer())


def _define_store_tuple(_: Any, buffer: Any, index: Any, value: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_row_pointer(context, builder, signature, arguments))

    return types.none(buffer, index, value), emit_code


def _define_load_tuple(_: Any, buffer: Any, index: Any, prototype: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        assert not context.enable_nrt
        return builder.load(_emit_row_pointer(context, builder, signature, arguments))

    return prototype(buffer, index, prototype), emit_code


# (buffer, index, value): store the tuple `value` in row `index`.
store_tuple: Callable[[PackedBuffer, int, Any], None] = extending.intrinsic(_define_store_tuple)
# (buffer, index, prototype): load the tuple in row `index`, which has the type of `prototype`.
load_tuple: Callable[[PackedBuffer, int, Any], Any] = extending.intrinsic(_define_load_tuple)
