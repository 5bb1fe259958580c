"""Symbolic forms, run on a tape's registers in place of SymPy's symbols, and so compiled.

Each block's tape is compiled by its shape, which many candidates of a search share. A whole
system's is compiled only where it will run long.
"""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.algebra import Numeric
from sysid_workbench.engine.fingerprint import is_lasting
from sysid_workbench.engine.formula import generalised, gradient
from sysid_workbench.engine.system import Block, Define, Lagged, Node, System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.errors import Cancelled

LARGEST = 600
"""With more parameters and signals than this, the blocks' loops beat one unrolled sample."""
PROBES = (1, -1, 0, 10, -10, 1000, -1000)
"""The sizes of input at which an outside plugin's two forms must agree. Its NumPy form may guard
against zero or a far sample where its symbolic form does not."""


class Traced(NamedTuple):
    """A `tape` whose last inputs are these fixed `numbers`."""

    tape: Tape
    numbers: Array


def one_sample(
    system: System,
    x: Sequence[Any],
    u: Sequence[Any],
    fed: Callable[[int, Any], Any],
    parameters: Mapping[str, Any],
    define: Define,
) -> tuple[list[Any], list[Any]]:
    """The scaled next state and outputs. ``fed(j, estimate)`` is what is fed back of output j."""
    values: dict[Any, Any] = dict(zip(system.delays, x, strict=True))
    values |= {Lagged("u", j, 0): value for j, value in enumerate(u)}
    values[Lagged("dt", 0, 0)] = u[-1] if u else 0
    values |= {i: values[tap] for i, tap in enumerate(system.taps)}
    for node, span in zip(system.nodes, system.spans, strict=True):
        p = parameters.get(node.parameters, system.values(node))
        results = node.block.symbolic([values[i] for i in node.inputs], p, define)
        values |= zip(span, (define(node.label or "s", r) for r in results), strict=True)
    outputs = [values[signal] for signal in system.outputs]
    values |= {Lagged("y", j, 0): fed(j, own) for j, own in enumerate(outputs)}
    return [values[plus] - values.get(minus, 0) for plus, minus in system.updates], outputs


def traced(system: System, node: Node) -> Traced | None:
    """The tape of a node, which reads x, p and its numbers. None unless the block's symbolic form
    is plain arithmetic, and agrees with its NumPy form."""
    if (key := ("block", node)) not in system.compiled:
        plugins = [part for part in vars(node.block).values() if hasattr(part, "kind")]
        lasting = all(is_lasting(type(part)) for part in (node.block, *plugins))
        trace: Callable[..., Traced | None] = _trace if lasting else _trace.__wrapped__
        sizes, scales = (len(node.inputs), system.values(node).size), (1,) if lasting else PROBES
        system.compiled[key] = trace(node.block, *sizes, scales)
    result: Traced | None = system.compiled[key]
    return result


@lru_cache(256)
def _trace(block: Block, n_x: int, n_p: int, scales: tuple[float, ...]) -> Traced | None:
    writer, at = Writer(n_x + n_p), np.linspace(0.3, 1.3, n_x + n_p) * (-1) ** np.arange(n_x + n_p)
    try:
        tape = writer.finish(
            block.symbolic(writer.inputs[:n_x], np.array(writer.inputs[n_x:]), unnamed)
        )
        with np.errstate(all="ignore"):
            x, p = np.outer(scales, at[:n_x]), at[n_x:]
            actual = np.array([tape.run([*row, *p], (), Numeric()) for row in x], dtype=float)
            expected = block.evaluate(x, p)
    except Cancelled:
        raise
    except Exception:  # It has no symbolic form, or one that needs SymPy itself.
        return None
    agrees = actual.shape == expected.shape and np.allclose(actual, expected, equal_nan=True)
    return Traced(*generalised(tape)) if agrees else None


def kernel_address(own: Traced, n_x: int, backward: bool) -> int:
    """Where a node's forward or backward kernel is, which takes its numbers as constants."""
    from sysid_workbench.engine.machine_code import compiled_kernel

    tape, n_c = own.tape, len(own.numbers)
    n_p, n_out = tape.n_inputs - n_x - n_c, len(tape.outputs)
    reads = (0, n_x), (1, n_p), (2, n_c)
    if not backward:
        return compiled_kernel(tape, reads, ((3, n_out),), False)
    slopes = gradient(tape, n_x + n_p)
    return compiled_kernel(slopes, (*reads, (4, n_out)), ((5, n_x), (6, n_p)), True)


def can_unroll(system: System) -> bool:
    """Whether a whole sample makes one tape. An interval's steps are a loop, and do not."""
    size = sum(_sizes(system).values()) + system.spans[-1].stop
    if size > LARGEST or system.timed or system.longest_interval:
        return False
    return all(traced(system, node) for node in system.nodes)


def sample_on(
    writer: Writer, system: System, x: Sequence[Any], u: Sequence[Any], y: Sequence[Any]
) -> tuple[list[Any], list[Any]]:
    """`one_sample` with any measured outputs `y`, which may be NaN, and with the writer's last
    inputs for all the parameters."""
    sizes = _sizes(system)
    unread = iter(writer.inputs[len(writer.inputs) - sum(sizes.values()) :])
    groups = {name: np.array([next(unread) for _ in range(n)]) for name, n in sizes.items()}

    def fed(j: int, own: Any) -> Any:
        return writer.select(y[j] ** 2 + 1, y[j], own) if y else own  # NaN is above nothing.

    return one_sample(system, x, u, fed, groups, unnamed)


class LongRun:
    """A system's whole run as one loop, with or without `measured` outputs.

    Its state stays in registers, and it reads past inputs from the record, so a dead time is free.
    """

    def __init__(self, system: System, measured: bool) -> None:
        from sysid_workbench.engine.machine_code import compiled_run

        n_u, n_y = system.n_inputs, len(system.outputs) * measured
        self.lags = np.array(system.entries("u"), dtype=int)
        self.carried = np.setdiff1d(np.arange(len(system.delays)), self.lags)
        self._places = [system.delays[i].channel - system.delays[i].lag * n_u for i in self.lags]
        self.depth = max((system.delays[i].lag for i in self.lags), default=0)
        own = {tap.channel - tap.lag * n_u for tap in system.taps if tap.source == "u"}
        n, taps = len(self.carried), sorted(own.union(range(n_u)))
        writer = Writer(n + len(taps) + n_y + sum(_sizes(system).values()))
        read = dict(zip(taps, writer.inputs[n:], strict=False))
        x = np.zeros(len(system.delays), object)
        x[self.carried] = writer.inputs[:n]
        x[self.lags] = [read.get(at, 0.0) for at in self._places]
        y = writer.inputs[n + len(taps) :][:n_y]
        following, outputs = sample_on(writer, system, list(x), [read[j] for j in range(n_u)], y)
        results = [*(following[i] for i in self.carried), *outputs]
        tape, self._numbers = generalised(writer.finish(results))
        self._function = _RUN(compiled_run(tape, n, tuple(taps), n_u, n_y))

    def __call__(
        self, state: Array, groups: list[Array], u: Array, y: Array, out: Array, limit: float
    ) -> int:
        """Run the rows from `depth` on, and move the `state`. Returns the row that it reached."""
        own, fixed = state[self.carried], np.concatenate([*groups, self._numbers])
        arrays = own, u[self.depth :], y[self.depth :], fixed, out[self.depth :]
        done = self._function(*(each.ctypes.data for each in arrays), len(u) - self.depth, limit)
        state[self.carried], state[self.lags] = own, u.ravel()[self._places]
        return int(self.depth + done)


def _sizes(system: System) -> dict[str, int]:
    return {name: group.values.size for name, group in system.parameters.items()}


def unnamed(stem: str, value: Any) -> Any:
    return value


_RUN = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, ctypes.c_int64, ctypes.c_double)
