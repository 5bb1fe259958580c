"""Tries a plugin's kernel as plain Python, since compiled code checks no bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.fingerprint import fingerprint
from sysid_workbench.engine.kernel import Kernel, address
from sysid_workbench.engine.system import Block

_checked: set[tuple[Any, ...]] = set()


def check_kernel(kernel: Kernel, block: Block, n_inputs: int, p: Array) -> None:
    """Try a `block`'s `kernel` on `n_inputs` and `p`, shape (parameters,), and compile it, once.

    The errors are plain ones, for the caller to put the plugin's name to.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError("kernel() must return Kernel(forward), or Kernel(forward, backward).")
    c = np.array(kernel.constants, dtype=float).ravel()
    key: tuple[Any, ...] = kernel.forward, kernel.backward, n_inputs, len(c), block.sizes(n_inputs)
    key += (fingerprint(kernel.forward, kernel.backward),)
    if key in _checked:
        return
    x = np.linspace(0.3, 0.9, n_inputs)
    expected = block.evaluate(x[None].copy(), p)[0]
    out = np.full(len(expected), np.nan)
    _run(kernel.forward, x=x.copy(), p=p.copy(), c=c, out=out)
    if not np.allclose(out, expected, equal_nan=True):
        raise ValueError(
            f"At x = {x.round(3)}, the kernel gives {out.round(6)} and the NumPy form "
            f"{expected.round(6)}. It must assign the same values to every entry of out, which "
            "does not start at zero."
        )
    if kernel.backward:
        sums = {"d_out": np.ones(len(out)), "d_x": np.zeros(len(x)), "d_p": np.zeros(len(p))}
        _run(kernel.backward, x=x, p=p.copy(), c=c, out=out, **sums)
    _checked.add(key)


def _run(function: Callable[..., None], **arrays: Array) -> None:
    if hasattr(function, "py_func") or function.__code__.co_argcount != len(arrays):
        raise TypeError(
            f"{function.__name__} must be a plain function of ({', '.join(arrays)}), with no "
            "decorator: the workbench compiles it."
        )
    try:
        function(*arrays.values())
    except IndexError as error:
        sizes = ", ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise IndexError(f"{function.__name__} goes out of bounds: {error}; {sizes}.") from error
    try:
        address(function)
    except Exception as error:
        raise TypeError(
            f"numba cannot compile {function.__name__}. Use loops over numbers and the math "
            "module, and create no array or list. The error above this one has the details."
        ) from error
