"""What a plot along time shows. Matplotlib draws it here, and the panels draw it in the page."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import is_sparse
from sysid_workbench.data.units import seconds_in
from sysid_workbench.plots import style
from sysid_workbench.plots.thinning import Span, Thinning


@dataclass(frozen=True, eq=False)
class Series:
    """A value for each sample, or NaN. A `name` puts it in the legend, before any `remark`.

    With `upper` values it is a band. "marks" are points whose height means nothing. Sparse values
    are points too, since no line would join them.
    """

    values: Array
    colour: str
    name: str = ""
    look: Literal["solid", "dashed", "dotted", "points", "marks"] = "solid"
    width: float = 1.2
    held: bool = False
    upper: Array | None = None
    remark: str = ""
    layer: float = 2.0
    """Higher ones are drawn over lower ones."""

    def __post_init__(self) -> None:
        if self.look == "solid" and self.upper is None and is_sparse(self.values):
            vars(self)["look"] = "points"


class Shade(NamedTuple):
    """A stretch of time in colour."""

    start: float
    end: float
    colour: str
    name: str


@dataclass(eq=False)
class Strip:
    """One pair of axes. Its `limits` are those of the values, where they are given."""

    label: str
    series: list[Series]
    shades: list[Shade] = field(default_factory=list)
    limits: tuple[float | None, float | None] = (None, None)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Some `strips`, one above the other, on the `clock` of a record."""

    clock: Dataset
    title: str
    strips: list[Strip]

    @property
    def seconds(self) -> float:
        """In the clock's unit of time; 0 if that is unknown."""
        return seconds_in(self.clock.units.get("time", "")) or 0.0

    @property
    def dated(self) -> bool:
        return bool(self.clock.start and self.seconds)

    @property
    def time_label(self) -> str:
        if not (self.clock.start and self.dated):
            return self.clock.label("time")
        return f"date ({zone})" if (zone := self.clock.start.tzname()) else "date"

    def date_at(self, time: float) -> datetime:
        return self._start + timedelta(seconds=time * self.seconds)

    def time_at(self, date: datetime) -> float:
        return (date - self._start).total_seconds() / self.seconds

    def legends(self) -> list[list[Series | Shade]]:
        """For each strip, what its legend names: nothing that one above it has named."""
        seen, legends = {""}, list[list[Series | Shade]]()
        for strip in self.strips:
            legends.append([])
            items: list[Series | Shade] = [*strip.series, *strip.shades]
            for each in items:
                if (text := caption(each)) not in seen:
                    seen.add(text)
                    legends[-1].append(each)
        return legends

    def figure(self, span: Span = None) -> Figure:
        """The rows in `span`, as a Matplotlib figure."""
        shown, count = Thinning(self.clock, span), len(self.strips)
        height = max(3.6, 1.0 + count * (1.8 if count < 5 else 1.1))
        figure = style.new_figure(8.0, height)
        figure.suptitle(style.title(self.title, self.clock.simulated))
        # Shared axes would cost the square of their number, and the limits are known.
        panels: list[Axes] = list(figure.subplots(count, squeeze=False)[:, 0])
        if count > 4:  # Fitting the margins to so many panels would double the time.
            figure.suptitle(figure.get_suptitle(), y=1 - 0.08 / height)
            figure.set_layout_engine(None)
            figure.subplots_adjust(0.27, 0.55 / height, 0.98, 1 - 0.65 / height, hspace=0.4)
        ends = float(shown.time[0]), float(shown.time[-1])
        for axes, strip, legend in zip(panels, self.strips, self.legends(), strict=True):
            style.dress(axes, y=strip.label, width=20 if count > 1 else 30)
            if count > 4:  # The panels are too low for upright names.
                lines = axes.get_ylabel()
                axes.set_ylabel(lines, rotation=0, ha="right", va="center", fontsize="small")
            drawn: dict[Series | Shade, Any] = {s: _draw(axes, s, shown) for s in strip.series}
            drawn |= {shade: _shade(axes, shade) for shade in strip.shades}
            if legend:
                style.legend(axes, [(drawn[each], caption(each)) for each in legend])
            axes.set_ylim(*strip.limits)
            if ends[0] < ends[1]:
                axes.set_xlim(*ends)
            axes.tick_params(labelbottom=axes is panels[-1])
        offset = self._tick_dates(panels, *ends) if self.dated and ends[0] < ends[1] else ""
        panels[-1].set_xlabel(style.plain(", ".join(filter(None, [self.time_label, offset]))))
        return figure

    def _tick_dates(self, panels: list[Axes], *ends: float) -> str:
        """The axes stay in the record's unit of time. Returns what the ticks leave unsaid."""
        tools: Any = dates
        locator = tools.AutoDateLocator(minticks=3, maxticks=8)
        first, last = map(self.date_at, ends)
        ticks = locator.tick_values(first, last)
        ticks = ticks[(ticks >= tools.date2num(first)) & (ticks <= tools.date2num(last))]
        formatter = tools.ConciseDateFormatter(locator)
        labels = formatter.format_ticks(ticks)
        times = [self.time_at(date.replace(tzinfo=None)) for date in tools.num2date(ticks)]
        for axes in panels:
            axes.set_xticks(times, labels)
        return str(formatter.get_offset())

    @property
    def _start(self) -> datetime:
        assert self.clock.start
        return self.clock.start.replace(tzinfo=None)


def extent(series: list[Series]) -> tuple[float, float]:
    """The least and the greatest of the finite values, a little widened, as an axis shows them."""
    values = np.concatenate([each.values for each in series])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    margin = 0.05 * (high - low or abs(high) or 1.0)
    return low - margin, high + margin


def caption(item: Series | Shade) -> str:
    remark = item.remark if isinstance(item, Series) else ""
    return f"{item.name}: {remark}" if remark else item.name


def _draw(axes: Axes, series: Series, shown: Thinning) -> Any:
    if series.upper is not None:
        bounds = shown.band(series.values, series.upper)
        return axes.fill_between(*bounds, color=series.colour, alpha=0.25, linewidth=0)
    look: dict[str, Any] = {"color": series.colour, "zorder": series.layer}
    if series.look in ("points", "marks"):
        marker = "o" if series.look == "points" else "|"
        return axes.plot(*shown.points(series.values), marker, markersize=4, **look)[0]
    time, values, alone = shown.line(series.values)
    if alone.any():
        look |= {"marker": "o", "markersize": 3, "markevery": alone}
    if series.held and not shown.crowded:
        look["drawstyle"] = "steps-post"
    return axes.plot(time, values, linestyle=series.look, linewidth=series.width, **look)[0]


def _shade(axes: Axes, shade: Shade) -> Any:
    # Over the lines, since a long record fills the panel.
    return axes.axvspan(shade.start, shade.end, color=shade.colour, alpha=0.2, lw=0, zorder=3)
