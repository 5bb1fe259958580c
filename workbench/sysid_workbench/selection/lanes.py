"""Eight numbers that compiled code treats as one, so that a filter runs for eight draws at once.

A filter's next row waits for its last, and numba does not vectorise across the draws by itself.
Importing this imports numba. Without compilation, a NumPy row stands in for the lanes.
"""

import math
import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sysid_workbench.arrays import Array

WIDTH = 8
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


LANES = _Lanes("lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def zeros(*shape: int) -> Array:
    """Zeros of this shape with the lanes last, each row on a line of the cache of its own."""
    room = np.zeros((math.prod(shape) + 1) * WIDTH)
    return room[-room.ctypes.data // 8 % WIDTH :][: len(room) - WIDTH].reshape(*shape, WIDTH)


def in_lanes(draws: Array) -> Array:
    """These `draws` in groups on the first axis, and lanes on the last. The first fill any gap."""
    groups = np.arange(-(-len(draws) // WIDTH) * WIDTH).reshape(-1, WIDTH) % len(draws)
    return np.moveaxis(draws[groups], 1, -1).copy()


def _row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [values[1]])


def _get(_: Any, table: Any, row: Any) -> Any:
    """``table[row]`` of a C-ordered table of shape (rows, `WIDTH`)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_row(context, builder, signature, values), align=8)

    return LANES(table, types.intp), generate


def _put(_: Any, table: Any, row: Any, lanes: Any) -> Any:
    """``table[row] = lanes``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row(context, builder, signature, values), align=8)
        return context.get_dummy_value()

    return types.void(table, types.intp, LANES), generate


def _define(function: Any, instruction: str, *signatures: tuple[Any, ...]) -> None:
    """Make a `function` work on lanes. A number stands for eight of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def spread(number: Any) -> Any:
            one = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
            return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, WIDTH)(None))

        own = [value if value.type == _VECTOR else spread(value) for value in values]
        if hasattr(builder, instruction):
            return getattr(builder, instruction)(*own, flags=["contract"])
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * len(own)), f"{instruction}.v{WIDTH}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), own)

    def one(x: Any) -> Any:
        return LANES if (x,) in signatures else None

    def two(x: Any, y: Any) -> Any:
        return LANES if (x, y) in signatures else None

    type_callable(function)(lambda _: one if len(signatures[0]) == 1 else two)
    for signature in signatures:
        lower_builtin(function, *signature)(generate)


_PAIRS = (LANES, LANES), (LANES, types.float64), (types.float64, LANES)
_define(operator.add, "fadd", *_PAIRS)
_define(operator.sub, "fsub", *_PAIRS)
_define(operator.mul, "fmul", *_PAIRS)
_define(operator.truediv, "fdiv", *_PAIRS)


def root(x: Any) -> Any:
    return np.sqrt(x)


def larger(x: Any, y: Any) -> Any:
    return np.fmax(x, y)


_define(root, "llvm.sqrt", (LANES,))
_define(larger, "llvm.maxnum", *_PAIRS)
get: Any = (lambda table, row: table[row].copy()) if numba.config.DISABLE_JIT else intrinsic(_get)
put: Any = operator.setitem if numba.config.DISABLE_JIT else intrinsic(_put)
