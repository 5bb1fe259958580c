"""Starting values for a path: a grid of poles, each with the delay and the gain that suit it
best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.families.process.paths import Form, Path
from sysid_workbench.families.process.sampling import MAX_DELAY
from sysid_workbench.progress import report

MAX_ROWS = 1000
"""The regression for each point of the grid reads about this many rows of an experiment."""


class Guesser:
    """For experiments with these scaled `inputs`, each of which may start `at_rest`."""

    def __init__(self, inputs: Sequence[Array], at_rest: Sequence[bool], delayed: bool) -> None:
        self.inputs, self.at_rest, self.delayed = list(map(_bridged, inputs)), at_rest, delayed
        self.longest = max(map(len, inputs))
        self.most_delay = min(self.longest // 2, MAX_DELAY)

    def best(
        self, form: Form, near: Path, targets: Sequence[Array], reach: int | None = None
    ) -> Path:
        """The path of this form, from the input of `near`, that explains most of the targets."""
        found, j, reach = [], near.input, self.most_delay if reach is None else reach
        for path in self._grid(form, j):
            report()
            runs = [self._undelayed(path, u) for u in self.inputs]
            delays: set[Any] = {None}
            if self.delayed and j is not None:
                delays = {
                    0,
                    int(near.delay or 0),
                    self._delay(runs, targets, form.integrator, reach),
                }
                if form.zero:  # Its leap shows in the changes.
                    delays.add(self._delay(runs, targets, True, reach))
            found.append(self._regressed(path, sorted(delays), runs, targets))
        return min(found, key=lambda each: each[0])[1]

    def response(self, path: Path) -> list[Array]:
        """What a path adds to its output, near enough for a guess at what the others leave."""
        runs = (self._undelayed(path, u) for u in self.inputs)
        shifted = (_delayed(run, path.delay or 0) for run in runs)
        return [path.gain * (run + (path.zero or 0) * _slope(run, path)) for run in shifted]

    def shares(self, inputs: Sequence[int | None], targets: Sequence[Array]) -> list[list[Array]]:
        """For each input, the targets without what a bank of lags of the other inputs explains."""
        taus = np.geomspace(1, self.longest / 6, 5).tolist()
        banks = [
            [self.response(Path(j, (tau,) * n)) for tau in taus for n in (1, 2)] for j in inputs
        ]
        columns = np.array([[np.concatenate(runs) for runs in bank] for bank in banks])
        own = np.repeat(np.eye(len(targets)), list(map(len, targets)), axis=1)
        since = np.concatenate([np.arange(len(target)) for target in targets])
        moving = own[~np.array(self.at_rest)]  # Such an experiment starts with a transient.
        own = np.vstack([own, *(moving * np.exp(-since / tau) for tau in taus)])
        table, y = np.vstack([*columns, own]).T, np.concatenate(targets)
        rows = np.flatnonzero(np.isfinite(y))[:: len(y) // (10 * MAX_ROWS) + 1]
        weights = np.linalg.lstsq(table[rows], y[rows], 1e-3)[0][: -len(own)]
        parts = np.einsum("jbk,jb->jk", columns, weights.reshape(len(inputs), -1))
        ends = np.cumsum(list(map(len, targets)))[:-1]
        return [np.split(y - parts.sum(axis=0) + part, ends) for part in parts]

    def _grid(self, form: Form, j: int | None) -> Iterator[Path]:
        zero, balance = 0.0 if form.zero else None, 0.0 if form.integrator else None
        times = np.geomspace(0.5, self.longest / 2, 24 if form.oscillating else 10).tolist()
        if form.oscillating:
            thirds = [(1.0,), (3.0,)] if form.poles == 3 else [()]
            for tau, damping, third in product(times, (0.08, 0.45), thirds):
                yield Path(j, (tau, *(tau * r for r in third)), 1.0, damping, zero, None, balance)
            return
        ratios: list[Any] = [
            [()],
            [(1.0,)],
            [(1.0, 0.5), (1.0, 0.12)],
            [(1.0, 0.6, 0.3), (1.0, 0.25, 0.1)],
        ]
        for tau, shares in product(times if form.poles else [0.0], ratios[form.poles]):
            yield Path(j, tuple(tau * r for r in shares), 1.0, None, zero, None, balance)

    def _undelayed(self, path: Path, u: Array) -> Array:
        from scipy.signal import lfilter

        if path.input is None:
            return np.zeros(len(u))
        below = np.atleast_1d(np.poly(np.exp(path.poles))).real
        run = lfilter([0.0, below.sum()], below, u[:, path.input] - u[0, path.input])
        return np.asarray(np.cumsum(run) if path.form.integrator else run)

    def _delay(
        self, runs: Sequence[Array], targets: Sequence[Array], changes: bool, reach: int
    ) -> int:
        """That of the best straight-line fit, to the values or to their `changes`, of all delays
        within the `reach` at once."""
        from scipy.fft import irfft, next_fast_len, rfft

        products, energies = np.zeros(reach + 1), np.full(reach + 1, 1e-12)
        for run, target in zip(runs, targets, strict=True):
            if changes:
                run, target = np.diff(run), np.diff(target)
            n, size = len(run), next_fast_len(len(run) + reach)
            centred = np.nan_to_num(target - np.nansum(target) / max(np.isfinite(target).sum(), 1))
            own = irfft(rfft(centred, size) * rfft(run, size).conj(), size)[: min(reach + 1, n)]
            products[: len(own)] += own
            spread = np.cumsum(run**2) - np.cumsum(run) ** 2 / n
            energies[: len(own)] += spread[::-1][: len(own)]
        return int(np.argmax(products**2 / (energies + 1e-3 * energies[0])))

    def _regressed(
        self, path: Path, delays: list[Any], runs: Sequence[Array], targets: Sequence[Array]
    ) -> tuple[float, Path]:
        """Each experiment has a level of its own and, unless it starts at rest, a transient."""
        tables = []
        for run, target, at_rest in zip(runs, targets, self.at_rest, strict=True):
            rows = np.flatnonzero(np.isfinite(target))[:: len(run) // MAX_ROWS + 1]
            poles = path.poles[: 0 if at_rest else None]
            modes = np.exp(np.outer(rows, poles))
            ramp = [rows / len(run)] if path.form.integrator else []
            nuisance = np.column_stack(
                [np.ones(len(rows)), modes.real, modes.imag[:, poles.imag > 0], *ramp]
            )
            pair = run, _slope(run, path) * path.form.zero
            columns = (x[np.maximum(rows - (delay or 0), 0)] for delay in delays for x in pair)
            table = np.column_stack([*columns, target[rows]])
            tables.append(table - nuisance @ np.linalg.lstsq(nuisance, table, 1e-9)[0])
        table = np.vstack(tables)
        products, fits = table.T @ table, []
        for i, delay in enumerate(delays):
            own = slice(2 * i, 2 * i + 2)
            fit = np.linalg.lstsq(products[own, own], products[own, -1], 1e-12)[0]
            fits.append((float(products[-1, -1] - fit @ products[own, -1]), delay, *fit.tolist()))
        left, delay, gain, lead = min(fits)
        return left, replace(
            path,
            gain=1.0 if path.input is None else gain,
            zero=lead / (gain or 1.0) if path.form.zero else None,
            delay=None if delay is None else delay + 0.2,
        )


def _slope(run: Array, path: Path) -> Array:
    """That of a first-order path leaps with the input."""
    return np.asarray(np.diff(run, prepend=run[0]) if path.form.order == 1 else np.gradient(run))


def _delayed(run: Array, delay: float) -> Array:
    rows = np.arange(len(run))
    return np.asarray(np.interp(rows - delay, rows, run))


def _bridged(u: Array) -> Array:
    rows, bridged = np.arange(len(u)), np.zeros(u.shape)
    for j, known in enumerate(np.isfinite(u).T):
        bridged[:, j] = np.interp(rows, rows[known], u[known, j]) if known.any() else 0.0
    return bridged
