"""Checks that the NumPy, kernel and symbolic forms of a static function agree."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.authoring.trial import Fault, Trial, close, require, same
from sysid_workbench.engine.kernel import Kernel
from sysid_workbench.engine.kernel_check import check_kernel
from sysid_workbench.engine.system import Block

STEP = 1e-6


def check_block(trial: Trial, block: Block, x: Array, p: Array, symbolic: bool) -> Array:
    """Check a block on the rows of x, and return its outputs."""
    out: Array = trial.call(block.evaluate, x, p)
    with trial.check("no look-ahead"):
        alone = [block.evaluate(row[None].copy(), p) for row in x]
        require(
            all(close(one, row[None]) for one, row in zip(alone, out, strict=True)),
            "A sample's result depends on the other samples, but a simulation has only one at a "
            "time. Compute each row from that row alone: no sum, mean or shift along axis 0.",
        )
    with trial.check("shapes"):
        shape = len(x), block.sizes(x.shape[1])[0]
        require(np.shape(out) == shape, f"The result has shape {np.shape(out)}, not {shape}.")
    with trial.check("finite"):
        require(
            np.isfinite(out).all(),
            "It gave NaN or infinity. Its inputs are scaled, so they can be zero or negative: "
            "guard each division, root and logarithm.",
        )
    _check_kernel(trial, block, x, p, out)
    if symbolic:
        with trial.check("symbolic form"):
            require(
                close(_symbolic_values(block, x[:3], p), out[:3]),
                "symbolic() and the NumPy form disagree. Return the same terms in the same order.",
            )
    return out


def _check_kernel(trial: Trial, block: Block, x: Array, p: Array, out: Array) -> None:
    """The kernel runs as plain Python here, since only Python checks bounds."""
    with trial.check("kernel", counts=False):
        kernel = block.kernel(x.shape[1])
        if kernel is None:
            return
        check_kernel(kernel, block, x.shape[1], p)
    # One copy serves every call, as in a run: c keeps whatever the last call left in it.
    c = np.array(kernel.constants, dtype=float).ravel()
    with trial.check("kernel"):
        for row, expected in zip(x, out, strict=True):
            written = np.full(len(expected), np.nan)
            _run(kernel.forward, [row, p], c, [], written)
            require(
                not np.isnan(written).any(),
                "forward() must assign every entry of out, which does not start at zero.",
            )
            require(
                close(written, expected),
                f"At x = {row.round(3)}, forward() gives {written.round(6)} and the NumPy form "
                f"{expected.round(6)}. Make them compute the same function.",
            )
    if kernel.backward:
        with trial.check("derivatives"):
            for row, result in zip(x[:6], out, strict=False):
                _check_backward(block, kernel, row, p, c, result, trial.rng)


def _check_backward(
    block: Block, kernel: Kernel, x: Array, p: Array, c: Array, out: Array, rng: np.random.Generator
) -> None:
    assert kernel.backward
    d_out, both = rng.standard_normal(len(out)), np.r_[x, p]

    def value(at: Array) -> float:
        return float(block.evaluate(at[None, : len(x)], at[len(x) :])[0] @ d_out)

    slopes = [(value(both + h) - value(both - h)) / (2 * STEP) for h in STEP * np.eye(len(both))]
    once, twice = np.zeros(len(both)), np.ones(len(both))
    for sums in (once, twice):
        _run(kernel.backward, [x, p], c, [out, d_out], sums[: len(x)], sums[len(x) :])
    for i in np.flatnonzero(~np.isclose(once, slopes, rtol=1e-4, atol=1e-6)):
        entry = f"d_x[{i}]" if i < len(x) else f"d_p[{i - len(x)}]"
        raise Fault(
            f"backward() gives {entry} = {once[i]:.6g}, and finite differences {slopes[i]:.6g}. "
            "It must add Σ_j d_out[j]·∂out[j]/∂x[i] to d_x[i], and likewise for p, without "
            "relying on what forward() left in c."
        )
    require(close(twice, once + 1), "backward() must add to d_x and d_p: write +=, not =.")


def _run(
    function: Callable[..., None], before: list[Array], c: Array, after: list[Array], *out: Array
) -> None:
    """Call a kernel function, which may only read the arrays before and after c."""
    read = [array.copy() for array in before + after]
    function(*read[:2], c, *read[2:], *out)
    require(
        same(read, before + after),
        f"{function.__name__}() changed an array that it may only read. Use c as working space.",
    )


def _symbolic_values(block: Block, x: Array, p: Array) -> list[list[float]]:
    import sympy

    symbols = sympy.symbols(f"x:{x.shape[1]}", real=True)
    forms = sympy.Tuple(*block.symbolic(symbols, p, lambda _, expression: expression))
    points: list[Any] = [dict(zip(symbols, map(sympy.Float, row), strict=True)) for row in x]
    return [[float(value) for value in forms.xreplace(point)] for point in points]
