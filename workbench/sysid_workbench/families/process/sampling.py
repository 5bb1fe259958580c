"""Paths as a system, sampled exactly: a dead time need not be whole samples.

A path has the state z, z', z'' … of its denominator, so that A is a companion matrix, and any
function of A is a polynomial modulo that denominator. With the dead time d + f samples,
``x[k] = exp(A)·x[k-1] + P(1 - f)·b·u[k-1-d] + (P(1) - P(1 - f))·b·u[k-2-d]``, where P(t) is the
integral of exp(A·t) (Åström & Wittenmark).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.engine.circuit import Circuit
from sysid_workbench.engine.formula import Formula
from sysid_workbench.engine.system import Lagged, Parameters, System
from sysid_workbench.engine.tape import Tape, Writer
from sysid_workbench.families.process.paths import Path
from sysid_workbench.model.channels import Channels
from sysid_workbench.registry.views import Transfer
from sysid_workbench.storable import storable

DOUBLINGS = 14

Polynomial = list[Any]
"""Its constant comes first."""


@storable("workbench.Sampling")
@dataclass(frozen=True, eq=False)
class Sampling(Formula):
    """From a path's parameters to its coefficients. With all of them 0, it is the path `centre`."""

    centre: Path
    output: int

    def path(self, p: Array) -> Path:
        """The path at these parameters."""
        return _moved(self.centre, p.tolist(), Writer(0))


def system_of(
    paths: Sequence[Sequence[Path]],
    levels: Sequence[float],
    n_inputs: int,
    held: bool,
) -> System:
    """`paths` has a list for each output, which is their sum and its level."""
    circuit, outputs = Circuit(n_inputs), []
    for i, (own, level) in enumerate(zip(paths, levels, strict=True)):
        parts = [_wire(circuit, path, i, held) for path in own]
        writer = Writer(len(parts))
        total = Formula(writer.finish([sum(writer.inputs) + writer.parameter(0)]))
        group = Parameters(np.array([level]), ridge=0.01)
        outputs += circuit.add(total, parts, level_group(i), group, channels=[i])
    return circuit.finish(outputs)


def level_group(output: int) -> str:
    return f"level {output + 1}"


def paths_of(system: System) -> list[list[Path]]:
    found: list[list[Path]] = [[] for _ in system.outputs]
    for node in system.nodes:
        if isinstance(node.block, Sampling):
            found[node.block.output].append(node.block.path(system.values(node)))
    return found


def transfers_of(system: System, channels: Channels) -> list[Transfer]:
    """Each path as a difference equation. The first of each output also carries its level."""
    found: list[Transfer] = []
    for node in system.nodes:
        if not isinstance(block := node.block, Sampling):
            continue
        i, j, n = block.output, block.centre.input, block.centre.form.order
        values = block.evaluate(np.empty((1, 0)), system.values(node))[0]
        rows, (direct, whole, balance) = values[:-3].reshape(-1, n), values[-3:]
        transition, (recent, early, output) = rows[:n], rows[n:]
        below, above, constant = np.array(np.poly(transition).real, float), np.zeros(0), 0.0
        if j is not None:
            pulse, x = [], recent
            for k in range(n + 1):
                pulse.append(output @ x + direct * (k == 0))
                x = transition @ x + early * (k == 0)
            lag = window(block.centre, channels.held).start + 1 + round(whole)
            above = np.append(np.zeros(lag), np.convolve(below, pulse)[: n + 1])
            above[np.abs(above) < 1e-10 * np.abs(above).max()] = 0.0
            above *= channels.y.std[i] / channels.u.std[j]
            constant = -above.sum() * (channels.u.offset[j] + channels.u.std[j] * balance)
        if all(each.output != i for each in found):
            level = system.parameters[level_group(i)].values[0]
            constant += below.sum() * (channels.y.offset[i] + channels.y.std[i] * level)
        found.append(Transfer(i, j, below, above, float(constant)))
    return found


def window(path: Path, held: bool) -> range:
    """The whole delays that a path can reach from its centre. A smooth input is half a sample
    ahead of a held one."""
    delay = (path.delay or 0.0) - path.lead(held)
    width = 1 if path.delay is None else 4 if delay < 16 else 16 if delay < 100 else 64
    first = max(math.floor(delay - width / 2 + 0.5), 0 if held and not path.same_row else -1)
    return range(first, first + width)


def _wire(circuit: Circuit, path: Path, output: int, held: bool) -> Any:
    name, delays = f"x{output + 1}{(path.input or 0) + 1}", window(path, held)
    tape = _coefficients(path, delays, held)
    block, start = Sampling(tape, path, output), Parameters(np.zeros(tape.n_parameters))
    coefficients = circuit.add(block, [], f"path {output + 1}, {(path.input or 0) + 1}", start)
    states = [circuit.state(f"{name}_{i + 1}") for i in range(path.form.order)]
    lags = range(delays.start + 1, delays.stop + 2)
    taps = [] if path.input is None else [Lagged("u", path.input, lag) for lag in lags]
    step = Formula(_step(len(states), len(taps)))
    *new, part = circuit.add(step, [*states, *taps, *coefficients])
    circuit.store(states, new)
    return part


def _unit(path: Path) -> float:
    """The time in which the state's derivatives are taken, so that all are of like size."""
    return (
        float(max(*map(abs, path.taus), 1.0))
        if path.taus
        else max(1 / (abs(path.gain) + 1e-4), 1.0)
    )


def _moved(centre: Path, p: Any, writer: Writer) -> Path:
    """Each parameter has a wide prior of deviation 1. `p` holds them, or is None on a tape."""
    places, unit = iter(range(9)), _unit(centre)

    def take() -> Any:
        return writer.parameter(next(places)) if p is None else p[next(places)]

    changes: dict[str, Any] = {}
    if centre.input is not None:
        usual = 1 / unit if centre.form.integrator else 1.0
        changes["gain"] = centre.gain + 3 * (abs(centre.gain) + usual) * take()
    changes["taus"] = tuple(tau * writer.call("exp", 2 * take()) for tau in centre.taus)
    if centre.damping is not None:
        changes["damping"] = centre.damping * writer.call("exp", 2 * take())
    if centre.zero is not None:
        changes["zero"] = centre.zero + 2 * unit * take()
    if centre.delay is not None:
        delay = centre.delay + (centre.delay + unit) * take()
        changes["delay"] = writer.select(-delay, -delay, delay)  # Mirrored, to keep its slope.
    if centre.balance is not None:
        changes["balance"] = centre.balance + take()
    return replace(centre, **changes)


def _coefficients(centre: Path, delays: range, held: bool) -> Tape:
    """Those that `_step` reads."""
    writer, unit = Writer(0), _unit(centre)
    path, a = _moved(centre, None, writer), [1.0]
    for factor in path.factors():
        a = _product(a, [c / unit**i for i, c in enumerate(factor)])
    drive, gain = 1 / a[-1], path.gain * (unit if path.form.integrator else 1.0)
    a = ([0.0] if path.form.integrator else []) + [c * drive for c in a[:-1]]
    n, delay = len(a), (path.delay or 0.0) - path.lead(held) - delays.start
    delay = writer.clip(delay, 0.0, float(len(delays)))
    whole = sum(writer.select(delay - i, 1.0, 0.0) for i in range(1, len(delays)))
    period, recent = _integral(a, 1 / unit), _integral(a, (1 + whole - delay) / unit)
    exponential = _shifted(period, a)
    exponential[0] += 1.0
    early = [x - y for x, y in zip(period, recent, strict=True)]
    one, zero = [1.0] + [0.0] * (n - 1), (path.zero or 0.0) / unit
    return writer.finish(
        [
            *(c for row in _matrix(exponential, a) for c in row),
            *(drive * row[-1] for part in (recent, early) for row in _matrix(part, a)),
            *(gain * (x + zero * y) for x, y in zip(one, _shifted(one, a), strict=True)),
            gain * zero * drive if n == 1 else 0.0,
            whole,
            path.balance or 0.0,
        ]
    )


@cache
def _step(n: int, n_taps: int) -> Tape:
    """From the state, the taps and the coefficients, to the new state and the path's output."""
    writer = Writer(n + n_taps + n * n + 3 * n + 3)
    unread = iter(writer.inputs)
    x, taps, *transition, recent, early, output, (direct, whole, balance) = (
        [next(unread) for _ in range(size)] for size in (n, n_taps, *[n] * (n + 3), 3)
    )
    pair: list[Any] = [*taps[:2]] or [0.0, 0.0]
    for i in range(1, n_taps - 1):
        pair = [writer.select(whole - (i - 0.5), taps[i + j], pair[j]) for j in (0, 1)]
    now, before = (u - balance for u in pair)
    new = [_dot(transition[i], x) + recent[i] * now + early[i] * before for i in range(n)]
    return writer.finish([*new, _dot(output, new) + direct * now])


def _integral(a: Polynomial, time: Any) -> Polynomial:
    """P(time), by a series for a very short time, and ``P(2t) = P(t)·(2 + A·P(t))``."""
    t, p = time / 2**DOUBLINGS, [0.0] * len(a)
    for k in (4, 3, 2, 1):
        p = _shifted(p, a)
        p = [(c + (i == 0)) * t / k for i, c in enumerate(p)]
    for _ in range(DOUBLINGS):
        factor = _shifted(p, a)
        factor[0] += 2.0
        p = [_dot(factor, column) for column in zip(*_matrix(p, a), strict=True)]
    return p


def _shifted(p: Polynomial, a: Polynomial) -> Polynomial:
    """s·p, modulo the polynomial whose highest coefficient is 1 and whose others are a."""
    return [lower - p[-1] * c for lower, c in zip([0.0, *p], a, strict=False)]


def _matrix(p: Polynomial, a: Polynomial) -> list[Polynomial]:
    rows = [p]
    for _ in a[1:]:
        rows.append(_shifted(rows[-1], a))
    return rows


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    terms = range(len(p) + len(q) - 1)
    return [sum(c * q[k - i] for i, c in enumerate(p) if 0 <= k - i < len(q)) for k in terms]


def _dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return sum(x * y for x, y in zip(a, b, strict=True))
