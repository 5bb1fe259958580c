"""Calls by address, so that one cached recurrence can run the kernels of any plugin.

Passing numba functions as arguments would need a new compilation for each number of blocks,
and cost 85 µs a call from Python.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_FLAT = types.float64[::1]


def _part(context: Any, builder: Any, whole: Any, start: Any, length: Any) -> Any:
    part = context.make_array(_FLAT)(context, builder)
    data, size = builder.gep(whole.data, [start]), context.get_constant(types.intp, 8)
    context.populate_array(
        part, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return part._getvalue()


def _view(_: Any, array: Any, start: Any, length: Any) -> Any:
    """``array.ravel()[start:start + length]``, with no bounds check or reference count."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        return _part(context, builder, whole, values[1], values[2])

    return _FLAT(array, types.intp, types.intp), generate


def _row_of(_: Any, table: Any, row: Any) -> Any:
    """``table[row]`` of a C-ordered table, in the same way."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(table)(context, builder, values[0])
        width = builder.extract_value(whole.shape, 1)
        return _part(context, builder, whole, builder.mul(values[1], width), width)

    return _FLAT(table, types.intp), generate


def _call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the function at `address` with a tuple of arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [context.get_value_type(t) for t in arguments])
        unpacked = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.void(types.intp, arguments), generate


view = intrinsic(_view)
call = intrinsic(_call)
row_of = intrinsic(_row_of)
