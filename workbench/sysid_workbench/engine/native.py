"""Calls by address, so that one cached recurrence can run the kernels of any plugin.

Passing numba functions as arguments would need a new compilation for each number of blocks,
and cost 85 µs a call from Python. Arguments go as one pointer to a table of addresses and
lengths, because passing numba's arrays by value costs more than most kernels do.
"""

import uuid
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic, register_jitable

from sysid_workbench.engine.kernel import PER_SAMPLE

_FLAT = types.float64[::1]


def _flat(context: Any, builder: Any, data: Any, length: Any) -> Any:
    part = context.make_array(_FLAT)(context, builder)
    size = context.get_constant(types.intp, 8)
    context.populate_array(
        part, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return part._getvalue()


def _view(_: Any, array: Any, start: Any, length: Any) -> Any:
    """``array.ravel()[start:start + length]``, with no bounds check or reference count."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        return _flat(context, builder, builder.gep(whole.data, [values[1]]), values[2])

    return _FLAT(array, types.intp, types.intp), generate


def _row_of(_: Any, table: Any, row: Any) -> Any:
    """``table[row]`` of a C-ordered table, in the same way."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(table)(context, builder, values[0])
        width = builder.extract_value(whole.shape, 1)
        data = builder.gep(whole.data, [builder.mul(values[1], width)])
        return _flat(context, builder, data, width)

    return _FLAT(table, types.intp), generate


def _argument(_: Any, table: Any, number: Any) -> Any:
    """The array whose address and length are pair `number` of an argument table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = builder.gep(values[0], [builder.add(values[1], values[1])])
        data = builder.inttoptr(builder.load(pair), ir.DoubleType().as_pointer())
        length = builder.load(builder.gep(pair, [context.get_constant(types.intp, 1)]))
        builder.assume(builder.icmp_signed(">=", length, context.get_constant(types.intp, 0)))
        return _flat(context, builder, data, length)

    return _FLAT(table, types.intp), generate


def _call(_: Any, calls: Any, row: Any) -> Any:
    """Make the call that a row describes: a function's address, and then its argument table."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(calls)(context, builder, values[0])
        width = builder.extract_value(whole.shape, 1)
        start = builder.gep(whole.data, [builder.mul(values[1], width)])
        kind = ir.FunctionType(ir.VoidType(), [start.type])
        function = builder.inttoptr(builder.load(start), kind.as_pointer())
        builder.call(function, [builder.gep(start, [context.get_constant(types.intp, 1)])])
        return context.get_dummy_value()

    return types.void(calls, types.intp), generate


def _add_four(_: Any, array: Any, target: Any, factor: Any, source: Any) -> Any:
    """``array[target:target + 4] += factor * array[source:source + 4]``, as one vector operation.

    The compiler's own vector loops start at sixteen numbers, and test for overlap each time.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        four = ir.VectorType(ir.DoubleType(), 4)
        into, out_of = (
            builder.bitcast(builder.gep(data, [values[i]]), four.as_pointer()) for i in (1, 3)
        )
        factors = ir.Constant(four, ir.Undefined)
        for lane in range(4):
            factors = builder.insert_element(factors, values[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(out_of, align=8), flags=["contract"])
        total = builder.fadd(builder.load(into, align=8), product, flags=["contract"])
        builder.store(total, into, align=8)
        return context.get_dummy_value()

    return types.void(array, types.intp, types.float64, types.intp), generate


def _short_loops(_: Any) -> Any:
    """Tell the compiler not to unroll this function's loops: most run only a few times."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.void(), generate


short_loops = intrinsic(_short_loops)
add_four = intrinsic(_add_four)
view = intrinsic(_view)
row_of = intrinsic(_row_of)
argument = intrinsic(_argument)
call = intrinsic(_call)


def entry(function: Any, source: str, online: bool) -> Any:
    """A kernel, or an `online` update rule, as a function of its argument table.

    `source` is a digest of the function's file. It goes into the name under which numba caches the
    result, so that a change there is noticed. Without it, nothing is cached.
    """
    register_jitable(inline="always", **PER_SAMPLE)(function)

    def forward(t: Any) -> None:
        short_loops()
        function(argument(t, 0), argument(t, 1), argument(t, 2), argument(t, 3))

    def rule(t: Any) -> None:
        function(argument(t, 0), argument(t, 1), argument(t, 2), argument(t, 3))

    def backward(t: Any) -> None:
        x, p, c, out = argument(t, 0), argument(t, 1), argument(t, 2), argument(t, 3)
        function(x, p, c, out, argument(t, 4), argument(t, 5), argument(t, 6))

    chosen = rule if online else forward if function.__code__.co_argcount == 4 else backward
    chosen.__qualname__ = f"{function.__name__}_{source or uuid.uuid4().hex}"
    signature = types.void(types.CPointer(types.int64))
    return cfunc(signature, cache=bool(source), **PER_SAMPLE)(chosen)
