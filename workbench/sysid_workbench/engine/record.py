"""Scaled experiments joined into one table, and the stretches of it that a system can run over."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.engine.system import Lagged, System


@dataclass(frozen=True, eq=False)
class Record:
    """Scaled inputs `u` and outputs `y`, shape (rows, channels), with NaN in the gaps.

    A row of NaN separates experiments, so that no lag reaches from one into the next. `breaks`
    lists those rows, which a series has no input to show. `x` holds
    estimates of hidden states, where a structure has some. `weight`, shape (rows,), multiplies each
    row's errors. `known` gives named quantities of the system in the user's units, each of shape
    (rows,), with NaN where it is not known. A run that starts there takes them as they are.
    In a `sparse` record some output is measured only now and then, so a run needs no unbroken rows
    of outputs.
    """

    u: Array
    y: Array
    x: Array | None = None
    weight: Array | None = None
    breaks: tuple[int, ...] = ()
    known: Mapping[str, Array] = field(default_factory=dict)
    sparse: bool = False

    def __len__(self) -> int:
        return len(self.u)

    def head(self, n_rows: int) -> "Record":
        """Returns the first `n_rows`."""
        weight = None if self.weight is None else self.weight[:n_rows]
        return replace(self, u=self.u[:n_rows], y=self.y[:n_rows], x=None, weight=weight)

    @cached_property
    def starts(self) -> Array:
        """The outputs from which a run starts, shape (rows, outputs); if `sparse`, bridged."""
        return bridged(self.y) if self.sparse else self.y

    def columns(self, variables: Sequence[Lagged], rows: Indices) -> Array:
        """Returns the `variables` at these `rows`, shape (rows, variables).

        They are NaN before the record starts, and zero for prediction errors.
        """
        table, first = np.zeros((len(rows), len(variables))), rows.min(initial=len(self))
        for j, variable in enumerate(variables):
            if variable.source != "e":
                series, lag = getattr(self, variable.source)[:, variable.channel], variable.lag
                table[:, j] = series[rows - lag if lag <= first else np.maximum(rows - lag, 0)]
                if lag > first:
                    table[rows < lag, j] = np.nan
        return table

    def known_state(self, system: System, row: int) -> dict[int, float]:
        """Returns the scaled entries of a `system`'s state that are known, for a run from `row`."""
        entries = {}
        for i, delay in enumerate(system.delays if self.known else ()):
            kind = system.kind_of(delay)
            if kind in ("hidden", "discrete", "estimate"):
                quantity = system.quantity(system.states[delay.channel].signal)
            else:
                quantity = system.quantity(system.outputs[delay.channel]) if kind == "y" else None
            if quantity and quantity[0] in self.known and row >= delay.lag:
                entries[i] = float(self.known[quantity[0]][row - delay.lag] / quantity[1])
        return {i: value for i, value in entries.items() if np.isfinite(value)}

    def complete(self, variables: Sequence[Lagged]) -> Indices:
        """Returns the rows, shape (n,), with outputs and no gap in reach of the `variables`'
        lags."""
        known = np.ones(len(self), dtype=bool)
        for source in ("u", "y", "x"):
            lags = [v.lag for v in variables if v.source == source] + ([0] if source != "x" else [])
            if lags:
                known &= _unbroken(_known(getattr(self, source)), max(lags) + 1)
        return np.flatnonzero(known)

    def segments(self, system: System, measured: bool, lead: int | None = None) -> list[range]:
        """Returns the stretches that the `system` can run, each after rows that fill its delays.

        A missing input ends a stretch. So does a missing output, if `measured` ones are fed back.
        With a `lead`, each stretch comes after that many rows instead. In a `sparse` record, a
        system that reads past outputs starts once each has had a value.
        """
        lead, y_lag = system.lag if lead is None else lead, system.output_lag
        # A noise model forecasts through a gap, as long as the plant runs on its own outputs.
        fed = bool(system.entries("y") if system.has_noise_model else y_lag) and not self.sparse
        usable = _known(self.u) & _known(self.y) if measured and fed else _known(self.u)
        usable[[row for row in self.breaks if row < len(usable)]] = False
        ready = _unbroken(_known(self.y), y_lag)
        edges = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
        found = []
        for start, stop in edges[edges[:, 1] - edges[:, 0] >= lead].tolist():
            first = start + lead
            if y_lag and self.sparse:
                known = ~np.isnan(self.y[start:stop])
                first = max(first, start + 1 + int(known.argmax(axis=0).max()))
            elif y_lag:
                candidates = np.flatnonzero(ready[first - 1 : stop])
                if not len(candidates):
                    continue
                first += int(candidates[0])
            found.append(range(first, stop))
        return found


def bridged(table: Array) -> Array:
    """With straight lines across the gaps."""
    rows = np.arange(len(table))
    pairs = ((column, ~np.isnan(column)) for column in table.T)
    return np.column_stack(
        [np.interp(rows, rows[k], c[k]) if k.any() else 0.0 * rows for c, k in pairs]
    )


def _known(table: Array) -> Mask:
    known = np.ones(len(table), dtype=bool)
    for column in table.T:  # Far faster than a reduction along the short axis.
        known &= ~np.isnan(column)
    return known


def _unbroken(known: Mask, length: int) -> Mask:
    """Whether each row ends a run of `length` known rows."""
    rows = np.arange(len(known))
    return np.asarray(rows - np.maximum.accumulate(np.where(known, -1, rows)) >= length)
