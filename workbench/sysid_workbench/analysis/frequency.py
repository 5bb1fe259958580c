"""The frequency response that a record shows by itself, before any model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.analysis.local_spectra import Local, Spectra, least_lines, local_fit
from sysid_workbench.analysis.periods import Periods, averaged, find_period
from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import plain
from sysid_workbench.errors import WorkbenchError

POINTS = 250
MAX_STRETCHES = 20
WIDTH = 0.03
"""Each estimate reaches at least this share of its frequency to either side."""


@dataclass(frozen=True, eq=False)
class Distortion:
    """What a periodic record holds beside its linear response, at each `frequency` up to the
    highest.

    `output`, `noise` and `nonlinear`, shape (frequencies, outputs), are the amplitudes of one
    period's lines in the outputs' units. The shares, shape (outputs,), are of each output's
    deviation. They come from so many `periods` of `period` samples.
    """

    frequency: Array
    output: Array
    noise: Array
    nonlinear: Array
    noise_share: Array
    nonlinear_share: Array
    period: int
    periods: int


@dataclass(frozen=True, eq=False, repr=False)
class FrequencyResponse:
    """A measured frequency response. That of a nonlinear plant is its best linear approximation.

    Attributes
    ----------
    frequency : shape (frequencies,), in cycles per unit of time
    response : complex, shape (frequencies, outputs, inputs), in the channels' units
    deviation : the standard deviation of each entry of the response
    coherence : shape (frequencies, outputs); the share of an output that the inputs explain
        linearly
    distortion : for a periodic input, its noise and its nonlinear distortion; otherwise None
    data : the first record, for its names and units
    notes : what the user should know
    """

    frequency: Array
    response: Any
    deviation: Array
    coherence: Array
    distortion: Distortion | None
    data: Dataset
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(self.sentences)

    def _repr_html_(self) -> str:
        return "".join(f"<p>{plain(line)}</p>" for line in self.sentences)

    def radius(self, level: float = 0.95) -> Array:
        """Returns how far from the response the truth may lie, with the probability `level`.

        It has the response's shape, and is a distance in the complex plane.
        """
        if not 0 < level < 1:
            raise WorkbenchError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        lines = 9  # The deviation itself comes from about so many, which makes this an F quantile.
        return np.asarray(self.deviation * np.sqrt(lines * ((1 - level) ** (-1 / lines) - 1)))

    @property
    def sentences(self) -> list[str]:
        """What the measurement says, for each output."""
        data, found = self.data, self.distortion
        unit = f"cycles per {data.units.get('time', 'unit of time') if data.timed else 'sample'}"
        lines = ["Frequency response" + (" of simulated data." if data.simulated else ".")]
        if found:
            lines.append(f"{found.periods} periods of {found.period} samples were averaged.")
        for i, name in enumerate(data.outputs):
            lines.append(f'The coherence of "{name}" passes 0.8 {self._coherent(i, unit)}.')
            if found:
                lines.append(_verdict(name, found.noise_share[i], found.nonlinear_share[i]))
        if not found:
            lines.append(
                "Noise and nonlinearity both lower it. A periodic input would tell them apart."
            )
        return [*lines, *self.notes]

    def _coherent(self, output: int, unit: str) -> str:
        """Where the coherence is high. A point whose neighbours are both low is only chance."""
        high = self.coherence[:, output] > 0.8
        if len(high) > 2:
            high &= np.convolve(high, [1, 0, 1], "same") > 0
        if not len(good := self.frequency[high]):
            return "nowhere"
        return (
            f"between {good[0]:.3g} and {good[-1]:.3g} {unit}, at {high.mean():.0%} of the "
            "frequencies"
        )


def measure(
    experiments: Sequence[Dataset], period: int | None, notes: Sequence[str]
) -> FrequencyResponse:
    """Of experiments that share their channels and their step. Periods come from the longest."""
    first, tables = experiments[0], [np.hstack([each.u, each.y]) for each in experiments]
    mean, std = (f(np.vstack(tables), axis=0) for f in (np.nanmean, np.nanstd))
    n_inputs, step = len(first.inputs), first.sample_time or 1.0
    parts = _stretches([(table - mean) / std for table in tables], 4 * least_lines(n_inputs, True))
    u, y = np.split(parts[0], [n_inputs], axis=1)
    if period and 2 * period > len(u):
        raise WorkbenchError(
            f"Two periods take {2 * period} samples, and the longest stretch has {len(u)}."
        )
    period = period or (find_period(u) if 2 * len(u) >= sum(map(len, parts)) else None)
    periods, distortion = averaged(u, y, period) if period else None, None
    if periods and (found := _periodic(periods)):
        frequency, fits, power = found
        distortion = _distortion(periods, power, 1.5 * frequency[-1], step, std[n_inputs:])
    else:
        frequency, fits = _aperiodic(parts, n_inputs)
    response, variance, power, left = map(np.array, zip(*fits, strict=True))
    per = std[n_inputs:, None] / std[:n_inputs]
    coherence = np.clip(1 - left / (power + 1e-300), 0, 1)
    figures = frequency / step, response * per, np.sqrt(variance) * per, coherence
    return FrequencyResponse(*figures, distortion, first, tuple(notes))


def _aperiodic(parts: Sequence[Array], n_inputs: int) -> tuple[Array, list[Local]]:
    stretches = []
    for part in parts:
        u, y = np.split(np.fft.rfft(part, axis=0, norm="ortho")[1:], [n_inputs], axis=1)
        stretches.append(Spectra(np.fft.rfftfreq(len(part))[1:], u, y))
    lines = stretches[0].frequency
    chosen = lines[np.unique(np.geomspace(1, len(lines), POINTS).round().astype(int)) - 1]
    return chosen, _fits(stretches, chosen, True)


def _periodic(periods: Periods) -> tuple[Array, list[Local], Array] | None:
    """Some excited lines, their estimates, and the power of the distortion at every line.

    None if there are too few lines to tell several inputs apart.
    """
    on, single = np.flatnonzero(periods.excited), periods.u.shape[1] == 1
    frequency, u, y = lines = Spectra(periods.frequency[on], periods.u[on], periods.y[on])
    scatter, dense = periods.noise / periods.n, len(on) >= 3 * least_lines(u.shape[1], False)
    if not (dense or (single and len(on))):
        return None
    distortion = np.abs(periods.y) ** 2 - scatter  # Where no input is, all that repeats is that.
    chosen = np.unique(np.linspace(0, len(on) - 1, 4 * POINTS).round().astype(int))
    if dense:
        fits = _fits([lines], frequency[chosen], False)
        columns = np.transpose([fit.left for fit in fits])
        left = np.transpose([np.interp(frequency, frequency[chosen], x) for x in columns])
        distortion[on] = left - scatter[on]
    else:  # Too few to show a smooth response: they hold what the nearest lines with no input do.
        distortion[on], left = 0.0, scatter[on]
        if len(off := np.flatnonzero(~periods.excited)):
            nearest = off[np.argsort(np.abs(on[:, None] - off), axis=1)[:, :6]]
            # The plant filters its distortion as it does its input.
            size, edge = np.abs(y) ** 2, np.abs(nearest[:, :1] - on).argmin(axis=1)
            louder = np.clip(size / (size[edge] + 1e-300), 1, 100)
            left = left + louder * np.maximum(distortion[nearest].mean(axis=1), 0)
    if single:
        ratio, variance, power = (y / u)[..., None], (left / abs(u) ** 2)[..., None], abs(y) ** 2
        fits = [Local(ratio[k], variance[k], power[k] + left[k], left[k]) for k in chosen]
    return frequency[chosen], fits, distortion


def _distortion(
    periods: Periods, power: Array, highest: float, step: float, std: Array
) -> Distortion:
    total, shown = np.abs(periods.y) ** 2 + periods.noise, periods.frequency <= highest
    output, noise, nonlinear = (
        std * np.sqrt(np.maximum(x[shown], 0)) for x in (total, periods.noise, power)
    )
    shares = (np.maximum(x.sum(axis=0), 0) / total.sum(axis=0) for x in (periods.noise, power))
    period = round(1 / periods.frequency[0])
    frequency = periods.frequency[shown] / step
    return Distortion(
        frequency,
        output,
        noise,
        nonlinear,
        np.sqrt(next(shares)),
        np.sqrt(next(shares)),
        period,
        periods.n,
    )


def _fits(stretches: Sequence[Spectra], centres: Array, transient: bool) -> list[Local]:
    lines, fits = stretches[0].frequency, []
    count = least_lines(stretches[0].u.shape[1], transient)
    for i, centre in enumerate(centres):
        progress.report(i / len(centres))
        place = int(np.searchsorted(lines, centre))
        distances = np.sort(np.abs(lines[max(place - count, 0) : place + count] - centre))
        reach = max(1.001 * distances[count - 1], WIDTH * centre if transient else 0.0)
        fits.append(local_fit(stretches, centre, reach, transient))
    return fits


def _stretches(tables: Sequence[Array], least: int) -> list[Array]:
    """The longer ones without a gap, the longest first."""
    parts = []
    for table in tables:
        edges = np.diff(np.isfinite(table).all(axis=1), prepend=False, append=False)
        parts += [table[first:stop] for first, stop in np.flatnonzero(edges).reshape(-1, 2)]
    parts.sort(key=len, reverse=True)
    if not parts or len(parts[0]) < least:
        raise WorkbenchError(f"A frequency response needs {least} samples in a row without a gap.")
    return [part for part in parts[:MAX_STRETCHES] if len(part) >= max(least, len(parts[0]) / 8)]


def _verdict(name: str, noise: float, nonlinear: float) -> str:
    figures = f'Noise is {noise:.1%} of "{name}", and nonlinear distortion {nonlinear:.1%}.'
    if nonlinear < max(noise / 2, 0.005):
        return f"{figures} A linear model will do, at this amplitude."
    gain = 1 - noise / np.hypot(noise, nonlinear)
    return f"{figures} A nonlinear model could take up to {gain:.0%} off a linear one's error."
