"""What a record holds, and what in it will trouble a fit."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import combinations

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.data.samples import Samples
from sysid_workbench.data.sparse import spacings, true_gaps
from sysid_workbench.data.wrapping import wrapping
from sysid_workbench.remedies import Message, Remedy, worded


@dataclass(frozen=True)
class Channel:
    """The figures of one input or output, over the values that it has."""

    name: str
    role: str
    unit: str
    minimum: float
    maximum: float
    mean: float
    deviation: float
    missing: int


@dataclass(frozen=True)
class Summary:
    """A record's channels, its notes, and warnings as plain sentences."""

    title: str
    channels: tuple[Channel, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([self.title, *table, *map(worded, self._remarks())])

    def _repr_html_(self) -> str:
        return as_html(self.title, self._rows(), self._remarks())

    def _rows(self) -> list[list[str]]:
        rows = [["channel", "role", "unit", "minimum", "maximum", "mean", "deviation", "missing"]]
        for c in self.channels:
            figures = (f"{x:.5g}" for x in (c.minimum, c.maximum, c.mean, c.deviation))
            rows.append([c.name, c.role, c.unit, *figures, str(c.missing)])
        return rows

    def _remarks(self) -> list[str]:
        return [*(Message("Warning:", warning) for warning in self.warnings), *self.notes]


def plain(text: str) -> str:
    """HTML in which the text stays text."""
    # Jupyter typesets what stands between dollar signs, but not across elements.
    return escape(text).replace("$", "<span>$</span>")


def as_html(title: str, rows: Sequence[Sequence[str]], remarks: Iterable[str]) -> str:
    """A titled table whose first row is its header."""

    def tagged(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{plain(text)}</{tag}>" for text in texts)

    body = "".join(f"<tr>{tagged('td', row)}</tr>" for row in rows[1:])
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{tagged("strong", [title])}'
        f"<table><thead><tr>{tagged('th', rows[0])}</tr></thead><tbody>{body}</tbody></table>"
        f"<ul>{tagged('li', map(worded, remarks))}</ul></div>"
    )


def summarize(data: Samples) -> Summary:
    """See `Dataset.summary`."""
    columns = dict(zip(data.inputs + data.outputs, [*data.u.T, *data.y.T], strict=True))
    channels, warnings, varying = [], list(_record_faults(data)), {}
    for name, column in columns.items():
        known = column[~np.isnan(column)]
        role = "input" if name in data.inputs else "output"
        low, high, mean, deviation = (
            float(f(known)) if known.size else np.nan for f in (np.min, np.max, np.mean, np.std)
        )
        unit, missing = data.units.get(name, ""), len(column) - len(known)
        channels.append(Channel(name, role, unit, low, high, mean, deviation, missing))
        if not known.size:
            warnings.append(f'"{name}" has no values.')
        elif low == high:
            warnings.append(f'"{name}" is constant, so the data say nothing about its dynamics.')
        else:
            varying[name] = (column - mean) / deviation
            warnings += _saturation(name, known)
            if role == "input":
                warnings += _poor_excitation(name, known)
            else:
                warnings += spikes(name, column)
    warnings += [*wrapping(data), *_duplicates(varying)]
    return Summary(_title(data), tuple(channels), tuple(warnings), (*data.notes, *_sparse(data)))


def _sparse(data: Samples) -> Iterator[str]:
    for name, spacing in spacings([data]).items():
        yield (
            f'"{name}" has {round(len(data) / spacing):,} values, one in {spacing:.3g} samples. '
            "Models that run free are fitted to them as they are, and estimate the rest."
        )


def _title(data: Samples) -> str:
    title = (
        f"{data.name or 'Dataset'}{' (simulated)' if data.simulated else ''}: {len(data):,} samples"
    )
    if data.sample_time is None:
        return f"{title} at irregular times"
    if data.timed:
        return f"{title}, every {data.sample_time:g} {data.units.get('time', '')}".rstrip()
    return title


def _record_faults(data: Samples) -> Iterator[str]:
    if (gaps := true_gaps(data)).any():
        yield (
            f"There are gaps in {gaps.sum():,} of {len(data):,} samples, "
            f"the first in sample {np.argmax(gaps)}."
        )
    if data.sample_time is None and len(data) > 1:
        yield Message(
            "The times are irregular.", Remedy("resample", purpose="for a model with a fixed step")
        )


def _saturation(name: str, values: Array) -> Iterator[str]:
    """A limit shows as far more samples on an extreme value than on the values next to it."""
    # A record that starts at rest is not saturated.
    values = values[np.argmax(values != values[0]) :]
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 20:
        return
    for side, end, nearby in (("minimum", 0, counts[1:6]), ("maximum", -1, counts[-6:-1])):
        if counts[end] >= max(0.01 * len(values), 5 * nearby.mean()):
            yield (
                f'"{name}" sits at its {side} of {levels[end]:g} in {counts[end]:,} samples: '
                "it may be saturated."
            )


def spikes(name: str, column: Array) -> Iterator[str]:
    """A sensor fault leaps far out of the usual range, and straight back within five samples."""
    known = ~np.isnan(column)
    values = column[known]
    if len(values) < 20:
        return
    stride = len(values) // 20_000 + 1
    low, high = np.quantile(values[::stride], [0.05, 0.95])
    outside = (values < 2 * low - high) | (values > 2 * high - low)
    if low == high or not outside.any():
        return
    moves = np.abs(np.diff(values, prepend=np.inf, append=np.inf))
    leap = max(high - low, 10 * np.quantile(moves[1:-1:stride], 0.9))
    runs = np.flatnonzero(np.diff(outside, prepend=False, append=False)).reshape(-1, 2)
    found = runs[(moves[runs] > leap).all(axis=1) & (runs[:, 1] - runs[:, 0] <= 5), 0]
    if len(found):
        count = "a spike" if len(found) == 1 else f"{len(found):,} spikes, the first"
        yield (
            f'"{name}" has {count} of {values[found[0]]:g} in sample '
            f"{np.flatnonzero(known)[found[0]]}. A few wrong values can ruin a fit: if they are "
            "sensor faults, make them gaps (NaN)."
        )


def _poor_excitation(name: str, values: Array) -> Iterator[str]:
    changes = np.count_nonzero(np.diff(values))
    if changes <= 2:
        yield (
            f'"{name}" changes only {"once" if changes == 1 else "twice"}: that is poor '
            "excitation for a nonlinear model."
        )
    elif len(values) >= 50:
        power = np.abs(np.fft.rfft((values - values.mean()) * np.hanning(len(values)))) ** 2
        peak = int(np.argmax(power))
        # The window spreads one sine over two bins on either side.
        if power[max(peak - 2, 0) : peak + 3].sum() > 0.995 * power.sum():
            yield (
                f'"{name}" is close to a single sine or a slow drift: that is poor excitation, '
                "which cannot determine a model."
            )


def _duplicates(scaled: dict[str, Array]) -> Iterator[str]:
    for (first, a), (second, b) in combinations(scaled.items(), 2):
        # A look at a few rows rules out nearly every pair.
        stride = max(len(a) // 200, 1)
        if _proportional(a[::stride], b[::stride]) is not False and _proportional(a, b):
            yield f'"{second}" duplicates "{first}", up to scale and offset. Leave one out.'


def _proportional(a: Array, b: Array) -> bool | None:
    """Whether one is a straight-line function of the other; None if the rows cannot tell."""
    both = ~np.isnan(a + b)
    if both.sum() < 3 or np.ptp(a[both]) == 0 or np.ptp(b[both]) == 0:
        return None
    return bool(abs(np.corrcoef(a[both], b[both])[0, 1]) > 1 - 1e-5)
