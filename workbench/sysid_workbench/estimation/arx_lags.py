"""Choosing the orders and delays of a linear ARX model."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array, Indices
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_LAG, Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.folding import unfolded
from sysid_workbench.registry.problems import Lags

T = TypeVar("T")

MAX_ORDER = 8
MAX_INPUT_LAG = 40
MAX_ROWS = 20_000
"""The lags are chosen on this many rows, evenly spread. The coefficients are fitted to all."""


def choose_lags(record: Record, delays: tuple[int, int] = (0, MAX_LAG)) -> Lags:
    """Returns the `record`'s lags of least BIC. A long delay is taken only if it is much better.

    `delays` gives the least and the most that are allowed.
    """
    if (least := delays[0]) and record.u.size:
        later = _delayed(record, np.full(record.u.shape[1], least))
        lags = choose_lags(later, (0, delays[1] - least))
        return replace(lags, nk=tuple(nk + least for nk in lags.nk))
    best, shifts = _descend(record, delays[1]), np.zeros(record.u.shape[1], dtype=int)
    for j, delay in _far_delays(record, best):
        moved = np.array(_put(tuple(shifts), j, delay - MAX_INPUT_LAG // 2))
        with suppress(WorkbenchError):
            lags = _descend(_delayed(record, moved))
            lags = replace(lags, nk=tuple((moved + lags.nk).tolist()))
            if max(lags.nk) <= delays[1] and much_better(record, lags, record, best):
                best, shifts = lags, moved
    return best


def even_lags(record: Record, linear: Lags) -> Lags | None:
    """The lags for an `unfolded` output, or for the inputs' distances from their means, if those do
    much better than `linear`.

    No linear model sees an even response, such as a rectifier's, so its delays are then chance.
    """
    for j in range(record.y.shape[1]):
        if found := unfolded(replace(record, y=record.y[:, [j]])):
            lags = choose_lags(found.record)
            return replace(lags, na=lags.na * len(linear.na))
    folded = Record(np.abs(record.u), record.y)
    lags = choose_lags(folded)
    return lags if much_better(folded, lags, record, linear) else None


def much_better(record: Record, lags: Lags, old_record: Record, old_lags: Lags) -> bool:
    """Whether an output's one-step error variance is 30 % lower, on enough common rows."""
    rows = record.complete(lags.regressors() + old_lags.regressors())[:MAX_ROWS]
    if len(rows) <= 10 * len(lags.regressors()):
        return False
    new, old = _errors(record, lags, rows), _errors(old_record, old_lags, rows)
    return bool((new.var(axis=0) < 0.7 * old.var(axis=0)).any())


def _far_delays(record: Record, lags: Lags) -> Iterator[tuple[int, int]]:
    """Each input whose moves the errors echo later than the descent looks, and that delay."""
    rows = record.complete(lags.regressors())[:MAX_ROWS]
    reach = min(len(rows) // 3, MAX_LAG // 2 - MAX_INPUT_LAG)
    if reach <= MAX_INPUT_LAG:
        return
    errors = np.zeros((rows[-1] + 1, record.y.shape[1]))
    errors[rows] = _errors(record, lags, rows)
    moves = np.nan_to_num(np.diff(record.u[: len(errors)], axis=0, prepend=np.nan))
    size = len(errors) + reach
    spectra = np.fft.rfft(errors / (np.linalg.norm(errors, axis=0) + 1e-9), size, axis=0)
    for j, move in enumerate(moves.T):
        spectrum = np.fft.rfft(move / (np.linalg.norm(move) + 1e-9), size).conj()
        echo = np.abs(np.fft.irfft(spectra * spectrum[:, None], size, axis=0)[:reach]).max(axis=1)
        if echo.argmax() >= MAX_INPUT_LAG - MAX_ORDER and echo.max() > 0.3:
            yield j, int(echo.argmax())


def _delayed(record: Record, shifts: Indices) -> Record:
    """The record with each input so many rows later, and gaps where that would cross one."""
    taps = [Lagged("u", j, int(shift)) for j, shift in enumerate(shifts)]
    u, rows = np.full_like(record.u, np.nan), record.complete(taps)
    u[rows] = record.columns(taps, rows)
    return Record(u, record.y)


def _errors(record: Record, lags: Lags, rows: Indices) -> Array:
    """The one-step errors of a least-squares fit to these rows."""
    table = np.column_stack([record.columns(lags.regressors(), rows), np.ones(len(rows))])
    return np.asarray(record.y[rows] - table @ np.linalg.lstsq(table, record.y[rows])[0])


def _descend(record: Record, most_delay: int = MAX_LAG) -> Lags:
    """Descend BIC by changing one channel's lags at a time, so that no combinations are tried."""
    widest, rows = _widest(record)
    if _misses_moves(record, rows):
        record, widest, rows = _from_rest(record)
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    table = np.column_stack([record.columns(widest.regressors(), rows), record.y[rows]])
    table -= table.mean(axis=0)
    products = table.T @ table / len(rows) + 1e-13 * np.eye(table.shape[1])
    n_u, n_y = len(widest.nb), len(widest.na)
    offsets = np.cumsum([0, *widest.na, *widest.nb])
    # For each output and then each input, its first column and how many it has.
    spans = start = ((0, min(2, widest.na[0])),) * n_y + ((min(1, most_delay), 1),) * n_u
    seen = set()
    while spans not in seen:
        seen.add(spans)
        for j in (*range(n_y, n_y + n_u), *range(n_y)):
            progress.report()
            orders = [(0, n + 1) for n in range(widest.na[0])]
            moves = [spans[j], *(orders if j < n_y else _input_moves(spans[j], widest.nb[0]))]
            others = [
                offsets[i] + first + lag
                for i, (first, n) in enumerate(spans)
                for lag in range(n * (i != j))
            ]
            firsts, counts = np.array(moves).T
            own = [*range(offsets[j], offsets[j + 1]), *range(offsets[-1], len(products))]
            variances = _variances(_partialled(products, own, others), firsts, counts, n_y)
            sizes = len(others) + counts
            bic = len(rows) * np.log(variances).sum(axis=1) + np.log(len(rows)) * sizes * n_y
            barred = (4 * sizes > len(rows)) | (firsts > most_delay)
            barred[0] &= spans != start
            spans = _put(spans, j, moves[int(np.argmin(np.where(barred, np.inf, bic)))])
    delays, lengths = zip(*spans, strict=True)
    return Lags(lengths[:n_y], lengths[n_y:], delays[n_y:])


def _partialled(products: Array, own: list[int], others: list[int]) -> Array:
    """The `products` of what the `others` leave unexplained of the `own` columns."""
    known = products[others]
    cross = known[:, own]
    return np.asarray(products[own][:, own] - cross.T @ np.linalg.solve(known[:, others], cross))


def _variances(products: Array, firsts: Indices, counts: Indices, n_y: int) -> Array:
    """Of the last columns' errors, shape (fits, `n_y`), where each fit reads a run of columns."""
    lags = np.arange(counts.max())
    used = lags < counts[:, None]
    at = (firsts[:, None] + lags) * used
    both = used[:, :, None] & used[:, None]
    squares = np.where(both, products[at[:, :, None], at[:, None]], np.eye(len(lags)))
    cross = products[at, -n_y:] * used[:, :, None]
    explained = (cross * np.linalg.solve(squares, cross)).sum(axis=1)
    return np.asarray(np.maximum(products.diagonal()[-n_y:] - explained, 1e-10))


def _widest(record: Record) -> tuple[Lags, Indices]:
    """The deepest lags worth trying, which leave most of the rows, and the rows that they leave."""
    n_u, n_y, usable = record.u.shape[1], record.y.shape[1], len(record.complete([]))
    # Gaps in the outputs limit the order, but need not limit the delay.
    orders = (
        n
        for n in (MAX_ORDER, 5, 3, 2)
        if len(record.complete([Lagged("y", 0, n)])) >= 0.88 * usable
    )
    order = next(orders, 2)
    for reach in (MAX_INPUT_LAG, 20, 10, 5, 2, 1):
        lags = Lags((min(reach, order),) * n_y, (reach + 1,) * n_u, (0,) * n_u)
        rows = record.complete(lags.regressors())
        if len(rows) >= 0.85 * len(record.complete(lags.outputs()[:order])):
            break
    if len(rows) < 3:
        raise WorkbenchError(f"Too few samples for a linear ARX model: {len(rows)} usable rows.")
    return lags, rows


def _misses_moves(record: Record, rows: Indices) -> bool:
    """Whether an input moves mostly before these rows, as in a step test."""
    moves = np.diff(record.u, axis=0, prepend=np.nan) ** 2
    possible = record.complete([Lagged("u", 0, 1), Lagged("y", 0, 1)])
    return bool((moves[rows].sum(axis=0) < 0.5 * moves[possible].sum(axis=0)).any())


def _from_rest(record: Record) -> tuple[Record, Lags, Indices]:
    """The record as if each stretch had rested at its first row, with its `_widest`."""
    known = np.zeros(len(record), dtype=bool)
    known[record.complete([])] = True
    starts = known & np.diff(known, prepend=False)
    reach = int(np.clip(known.sum() // starts.sum() // 4, 1, MAX_INPUT_LAG))
    source = np.repeat(np.arange(len(record)), 1 + reach * starts)
    rested = Record(record.u[source], record.y[source])
    # The fit itself has no such rows, so its output lags must be full by the first move.
    moved = np.flatnonzero((np.abs(np.diff(record.u, axis=0)) > 0).any(axis=1))
    order = int(np.clip(moved[0] + 1 - np.argmax(known), 1, MAX_ORDER))
    n_u, n_y = record.u.shape[1], record.y.shape[1]
    lags = Lags((min(order, reach),) * n_y, (reach + 1,) * n_u, (0,) * n_u)
    real = np.diff(source, append=len(record)) > 0
    return rested, lags, np.flatnonzero(real & known[source])


def _input_moves(span: tuple[int, int], reach: int) -> list[tuple[int, int]]:
    """An input's lags shifted to any delay, and with any other length at a nearby delay."""
    nk, nb = span
    shifted = {(delay, n) for delay in range(reach) for n in (nb, 2)}
    resized = {(nk + shift, n) for shift in range(-2, 3) for n in range(1, MAX_ORDER + 1)}
    return [(delay, n) for delay, n in sorted(shifted | resized) if 0 <= delay <= reach - n]


def _put(values: tuple[T, ...], j: int, value: T) -> tuple[T, ...]:
    return (*values[:j], value, *values[j + 1 :])
