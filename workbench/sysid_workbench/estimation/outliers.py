"""Wild samples and dropouts: outputs that leave what the rest of the record predicts, and return.

They count as gaps. That is the skipped-mean loss: squares up to a limit, and constant beyond it.
"""

from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.engine.record import Record, bridged
from sysid_workbench.engine.system import Lagged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.saturation import resolution

LIMIT = 6.0
"""Deviations of the one-step error past which a sample is suspect."""
LEAST = 0.15
"""No error below this share of the output's deviation is worth calling wild."""
BURST = 5
"""The most wild samples in a row, unless they repeat one value, as a dropout does."""
MAX_ROWS = 5000
"""The model that predicts each sample is fitted to this many."""


def find_wild(record: Record) -> Mask:
    """Which outputs are wild, in their shape. The record need not be scaled."""
    wild = np.zeros(record.y.shape, dtype=bool)
    if len(record.complete([])) < 40:
        return wild
    u, y = _robustly_scaled(record.u) if record.u.size else record.u, _robustly_scaled(record.y)
    doubtful = np.column_stack([_stands_out(column) for column in y.T])
    answers = _answers(Record(u, y), doubtful)
    tame = Record(u, np.where(doubtful & ~answers, np.nan, y))
    with suppress(WorkbenchError):
        taps = choose_lags(tame.head(MAX_ROWS)).regressors()
        some = tame.complete(taps)
        some = some[:: len(some) // MAX_ROWS + 1]
        if len(some) > 4 * len(taps):
            for j in range(y.shape[1]):
                wild[:, j] = _Predictor(Record(u, y), tame, taps, some, j).wild()
    return wild & ~answers


def far_from(errors: Array, y: Array, deviation: Array) -> Mask:
    """Which new outputs are wild, from a model's scaled errors on them and their usual
    deviation."""
    wild = np.zeros(y.shape, dtype=bool)
    for j, size in enumerate(np.abs(errors).T):
        known = size[np.isfinite(size)]
        usual = max(1.5 * np.median(known), deviation[j]) if len(known) >= 10 else 2.0
        limit = max(LIMIT * usual, 1.0)
        # A model's own error builds up and dies away; a sensor's fault comes and goes at once.
        gradual = np.abs(np.diff(errors[:, j], prepend=np.nan, append=np.nan)) < limit / 2
        edges = np.diff(size > limit, prepend=False, append=False)
        for first, stop in np.flatnonzero(edges).reshape(-1, 2):
            brief = stop - first <= BURST or np.ptp(y[first:stop, j]) == 0
            wild[first:stop, j] = brief and not gradual[[first, stop]].any()
    return wild


def smoothed(y: Array) -> Array:
    """Each column's running median, which passes over a burst of wild samples."""
    padded = np.pad(bridged(y), ((BURST, BURST), (0, 0)), "reflect")
    return np.asarray(np.median(sliding_window_view(padded, 2 * BURST + 1, axis=0), axis=-1))


class _Predictor:
    """Linear ARX for one output, which repairs the record as it goes."""

    def __init__(
        self, record: Record, tame: Record, taps: list[Lagged], some: Indices, j: int
    ) -> None:
        table, target = (
            np.column_stack([tame.columns(taps, some), np.ones(len(some))]),
            tame.y[some, j],
        )
        weight = np.ones(len(some))
        for _ in range(4):
            self.fit = np.linalg.lstsq(table * weight[:, None], target * weight)[0]
            errors = np.abs(target - table @ self.fit)
            self.deviation = 1.48 * float(np.median(errors))
            weight = 1 / np.hypot(1, errors / (3 * self.deviation + 1e-9))
        self.examples, self.sizes = table[:, :-1], errors
        self.rows, self.taps, self.j = some, taps, j
        y = np.where(np.isnan(tame.y), bridged(tame.y), record.y)  # The other outputs, tamed.
        y[:, j] = record.y[:, j]
        self.record, self.fallback = Record(record.u, y), bridged(tame.y)[:, j]
        calm, every = Record(record.u, bridged(tame.y)), np.arange(len(y))
        parts = np.array_split(every, len(y) // 50_000 + 1)
        estimates = np.concatenate([calm.columns(taps, rows) @ self.fit[:-1] for rows in parts])
        self.usual = np.nan_to_num(np.abs(self.fallback - estimates - self.fit[-1]))

    def wild(self) -> Mask:
        y = self.record.y[:, self.j]
        # A nonlinearity gives long tails, which the median does not show.
        limit = max(LIMIT * self.deviation, 4 * float(np.quantile(self.sizes, 0.9)), LEAST)
        limit = max(limit, 1.5 * resolution(y))  # A coarse sensor's own steps are no fault.
        every, wild = np.arange(len(y)), np.zeros(len(y), dtype=bool)
        estimates = np.concatenate(
            [self._estimate(rows) for rows in np.array_split(every, len(y) // 50_000 + 1)]
        )
        self.misses = np.abs(y - estimates)
        suspects = np.flatnonzero(self.misses > limit).tolist()
        for k in suspects if len(suspects) < 0.4 * len(y) else ():
            if not wild[k] and abs(y[k] - self._estimate(every[k : k + 1])[0]) > limit:
                wild[k : k + self._repair(k, limit)] = True
        return wild if wild.mean() < 0.2 else np.zeros(len(y), dtype=bool)

    def _estimate(self, rows: Indices) -> Array:
        """Where a lag is missing, the neighbours stand in, and only a gross error counts."""
        estimates = self.record.columns(self.taps, rows) @ self.fit[:-1] + self.fit[-1]
        y, nearby = self.record.y[rows, self.j], self.fallback[rows]
        return np.where(np.isnan(estimates), np.where(np.abs(y - nearby) > 2, nearby, y), estimates)

    def _repair(self, k: int, limit: float) -> int:
        """Replace the wild samples from row k on with estimates. Returns how many they are."""
        y = self.record.y[:, self.j]
        stuck = int(np.argmax(np.append(y[k : k + len(y) // 5] != y[k], True)))
        kept, leap = (
            y[k : k + max(stuck, BURST)].copy(),
            abs(y[k] - self._estimate(np.array([k]))[0]),
        )
        # An input's fault makes an error too, but no leap in the output.
        jumps = not abs(y[k] - y[max(k - 1, 0)]) < leap / 2 or not k
        if jumps and leap > LIMIT * self._error_nearby(k, stuck):
            for n in range(1, len(kept) + 1):
                y[k + n - 1] = self._estimate(np.array([k + n - 1]))[0]
                if abs(y[k + n - 1] - kept[n - 1]) < limit / 2:
                    break
                if n >= stuck:
                    after = np.arange(k + n, min(k + n + 1, len(y)))
                    misses = np.abs(y[after] - self._estimate(after))
                    # A kick to the plant carries on, and then the mended record fits worse.
                    worse = misses > self.misses[after] + 2 * self.deviation
                    if not (worse | (misses > np.clip(n * limit, 0.1 * leap, 0.4 * leap))).any():
                        return n
        y[k : k + len(kept)] = kept
        return 0

    def _error_nearby(self, k: int, length: int) -> float:
        """The usual error around row k, or on the rows most like it: a nonlinearity repeats."""
        distances = ((self.examples - self.record.columns(self.taps, np.array([k]))) ** 2).sum(
            axis=1
        )
        distances[np.abs(self.rows - k) <= BURST] = np.inf
        beside = np.append(self.usual[max(k - 15, 0) : k + 1], self.usual[k + length :][:15])
        around = np.quantile(beside, 0.6)
        return 1.5 * float(max(np.median(self.sizes[np.argsort(distances)[:5]]), around))


def _answers(record: Record, doubtful: Mask) -> Mask:
    """Which `doubtful` samples the inputs explain, as a fast plant's answer to a hit.

    How far each sample stands out is regressed on past inputs, with that sample left out.
    """
    found, n_inputs = np.zeros(doubtful.shape, dtype=bool), record.u.shape[1]
    if not (n_inputs and doubtful.any()):
        return found
    rows = np.union1d(
        np.flatnonzero(doubtful.any(axis=1))[:MAX_ROWS], np.arange(len(record))[:MAX_ROWS]
    )
    reach = min(40, len(rows) // (8 * n_inputs))
    taps = [Lagged("u", j, lag) for j in range(n_inputs) for lag in range(reach)]
    table = np.column_stack([np.nan_to_num(record.columns(taps, rows)), np.ones(len(rows))])
    axes, sizes, _ = np.linalg.svd(table, full_matrices=False)
    axes = axes[:, sizes > 1e-8 * sizes[0]]
    leaps = np.nan_to_num(record.y - bridged(np.where(doubtful, np.nan, record.y)))[rows]
    left = (leaps - axes @ (axes.T @ leaps)) / (1 + 1e-9 - (axes**2).sum(axis=1, keepdims=True))
    found[rows] = np.abs(left) < np.abs(leaps) / 2
    return found


def _robustly_scaled(table: Array) -> Array:
    low, middle, high = np.nanquantile(table[:: len(table) // 50_000 + 1], [0.1, 0.5, 0.9], axis=0)
    spread = np.where(high > low, (high - low) / 2.56, np.nanstd(table, axis=0))
    return np.asarray((table - middle) / np.where(spread > 0, spread, 1.0))


def _stands_out(y: Array) -> Mask:
    """Far from the median of its neighbours, or from all the rest: not to be learned from."""
    filled = bridged(y[:, None])[:, 0]
    away = np.abs(y - np.median(sliding_window_view(np.pad(filled, 2, "reflect"), 5), axis=1))
    return np.asarray((away > max(5 * np.nanquantile(away, 0.8), 0.5)) | (np.abs(y) > 8))
