"""The ways of looking at a fit, which the panels, the report and the exported figures share."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sysid_workbench import plots, progress
from sysid_workbench.analysis.validation import MODEL, Run
from sysid_workbench.data import Dataset
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.frequency import frequency_response
from sysid_workbench.model.intervals import steady_gains
from sysid_workbench.model.model import Model
from sysid_workbench.plots import series, style
from sysid_workbench.plots.regimes import regime_now_timeline, validities_timeline
from sysid_workbench.plots.timeline import Shade, Timeline
from sysid_workbench.qualitative import from_text
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import blame
from sysid_workbench.registry.views import Chart, View
from sysid_workbench.study import markup
from sysid_workbench.study.comparison import Comparison
from sysid_workbench.study.equations import SETTING
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.recordings import OUT, TEST, TRAIN
from sysid_workbench.study.typesetting import DIGITS, typeset

EQUATIONS = "Equations"
OBSERVED = 5000
"""The observer's view covers so many samples."""
_UNFOLDED = 30
_TYPESET = 300
"""More equations than this are shown only as text."""
_PROCESS = {"K": "gain", "tau": "time constant", "theta": "dead time", "zeta": "damping"}
_SHADES = {TEST: (style.ORANGE, series.TEST), OUT: (style.GREY, "left out")}


@dataclass(frozen=True)
class FitView:
    """One fit, `steps` ahead or in free run, on the data that have this `role`.

    `output` and `input` are the channels for figures that show only one.
    """

    fit: Fit
    steps: int | None = None
    role: str = TEST
    output: str | None = None
    input: str | None = None

    def outputs(self) -> Timeline:
        model, data, band = self.fit.model, self.fit.data(self.role), None
        validation = self.fit.validation(self._steps, self.role)
        if self._steps is None:
            band = self.fit.remember(
                ("band", self.role, validation.window),
                lambda: series.free_run_band(model, data, validation.window),
            )
        return self._dated(_overlaid(data, self._runs(), self._steps, band))

    def errors(self) -> Timeline:
        outputs = {name: run.y for name, run in self._runs().items()}
        return self._dated(series.errors_timeline(self.fit.data(self.role), outputs, self._steps))

    def residuals(self) -> Figure:
        return plots.plot_residuals(self.fit.validation(None, self.role), self.output)

    def validities(self) -> Timeline:
        model, data = self.fit.model, self.fit.data(self.role)
        weights = self.fit.remember(("validities", self.role), lambda: model.validities(data))
        return self._dated(validities_timeline(data, weights))

    def regime_now(self) -> Timeline:
        model, data = self.fit.model.best_single, self.fit.data(self.role)
        table = self.fit.remember(("regime now", self.role), lambda: model.regime_now(data))
        return self._dated(regime_now_timeline(data, table))

    def states(self) -> Timeline:
        data = self.fit.model.align(self.fit.experiment.parts[self.role][0])[:OBSERVED]
        table = self.fit.remember(
            ("states", self.role), lambda: self.fit.model.observer().run(data)
        )
        return series.states_timeline(data, table)

    def step_response(self) -> Figure:
        return plots.plot_step_response(self.fit.model, self.input)

    def steady_state(self) -> Figure:
        return plots.plot_steady_curve(self.fit.model, self.input)

    def bode(self) -> Figure:
        model, measured = self.fit.model, None
        with suppress(WorkbenchError):  # The model has a response even if its data show none.
            parts = [model.align(part) for part in self.fit.experiment.parts[TRAIN]]
            measured = self.fit.remember("response", lambda: frequency_response(parts))
        return plots.plot_bode(model, measured, input=self.input, output=self.output)

    def poles_and_zeros(self) -> Figure:
        return plots.plot_poles(self.fit.model)

    def operating_points(self) -> Figure:
        return plots.plot_process_summary(self.fit.model, table=self._summary)

    def operating_table(self) -> str:
        """HTML with the numbers of `operating_points`."""
        table = self._summary
        keys = [key for key in ("K", "tau", "theta", "zeta") if key in table]
        parts = []
        for output, own in table.groupby("output", sort=False):
            ramps = "integrating" in own and own["integrating"].any()
            heads = [f"{_PROCESS[key]} ({key})" for key in keys]
            rows = [["input", "output near" if ramps else "output rests at", *heads, "match %"]]
            for _, row in own.iterrows():
                cells = (ranged(*(row[k + end] for end in ("", " low", " high"))) for k in keys)
                rows.append([f"{row['u']:.4g}", f"{row['y']:.4g}", *cells, f"{row['match %']:.0f}"])
            title = f"Operating points, {table['input'][0]} → {output}"
            title += "; where it integrates, K is the rate" if ramps else ""
            parts.append(markup.tag("h4", title) + markup.table(rows))
        return "".join(parts)

    def learning(self) -> Figure:
        return plots.plot_learning(self.fit.model)

    def parameters(self) -> str:
        """HTML with each gain and each parameter, and their intervals."""
        model, head = self.fit.model, ["value", "95 % interval"]
        whose = "best single model's parameter" if isinstance(model, Committee) else "parameter"
        every = model.parameters()
        # A network's weights are known only by their places, and mean nothing one by one.
        mute = every.index.str.fullmatch(r".*\[\d+\]") & np.isinf(every["high"])
        tables = [[[whose, *head], *_cells(every[~mute])]]
        with suppress(WorkbenchError):
            at = zip(model.inputs, model.typical_point.u, strict=True)
            gain = f"gain at {', '.join(f'{name} = {value:.4g}' for name, value in at)}"
            tables.insert(0, [[gain, *head], *_cells(model.gains())])
        rest = (
            f"{mute.sum()} inner parameters are not listed: other values would fit as well, and "
            "only their joint effect is known."
        )
        return "".join(markup.table(table) for table in tables if table[1:]) + (
            markup.tag("p", rest, "sysid-help") if mute.any() else ""
        )

    def equations(self) -> str:
        """HTML with what the family says of the model, and then its equations."""
        return str(self.fit.remember("equations", self._equations))

    @property
    def declared(self) -> dict[str, View]:
        """The views that the model's family adds, by name."""
        model = self.fit.model
        if isinstance(model, Committee) or not (views := option(model.family, "views")):
            return {}
        with blame(model.family):
            return {view.name: view for view in views(model)}

    def show_declared(self, name: str) -> Figure | str:
        """One of them, as a figure or as HTML."""
        with blame(self.fit.model.family):
            content = self.declared[name].make()
            if isinstance(content, Chart):
                return plots.plot_chart(content, self.fit.model.best_single)
            if not isinstance(content, Mapping):
                return markup.shown(content)
            rows = [[key, f"{value:.6g}"] for key, value in content.items()]
        return markup.table([["name", "value"], *rows]) if rows else ""

    def sections(self) -> Iterator[str]:
        """HTML for the report: each declared view that is no figure, and the equations."""
        for name in self.declared:
            with suppress(WorkbenchError):
                if name != EQUATIONS and isinstance(html := self.show_declared(name), str):
                    yield markup.tag("h4", name) + html
        yield markup.tag("h4", "Gains and parameters") + self.parameters()
        for name in self.fit.model.inputs:
            with suppress(WorkbenchError):
                yield replace(self, input=name).operating_table()
        yield self.equations()

    def figures(self, only: Sequence[str] | None = None) -> Iterator[tuple[str, Figure]]:
        """Every figure that this model has, by name, for each output and each input, or `only`
        these inputs."""
        inputs, outputs = self.fit.model.inputs, self.fit.model.outputs
        by_input = {
            end: replace(self, input=name)
            for end, name in _numbered(inputs)
            if name in (only or inputs)
        }
        makers: list[tuple[str, Callable[[], Figure | Timeline | str]]] = [
            ("outputs", self.outputs),
            ("errors", self.errors),
            *(
                (f"residuals-{j}", replace(self, output=name).residuals)
                for j, name in enumerate(outputs, 1)
            ),
            ("validities", self.validities),
            ("regime-now", self.regime_now),
            *(
                (re.sub(r"\W+", "-", n.lower()), partial(self.show_declared, n))
                for n in self.declared
            ),
        ]
        for end, view in by_input.items():
            makers += [
                (f"step-response{end}", view.step_response),
                (f"steady-state{end}", view.steady_state),
                (f"operating-points{end}", view.operating_points),
                *(
                    (f"bode{end}{to and '-to' + to}", replace(view, output=name).bode)
                    for to, name in _numbered(outputs)
                ),
            ]
        makers += [("poles-and-zeros", self.poles_and_zeros), ("learning", self.learning)]
        for i, (name, make) in enumerate(makers):
            progress.report(i / len(makers))
            try:
                if not isinstance(figure := make(), str):
                    yield name, figure.figure() if isinstance(figure, Timeline) else figure
            except Cancelled:
                raise
            except WorkbenchError:
                continue  # Each family lacks some of them.

    @property
    def _summary(self) -> Any:
        name = self.input or next(iter(self.fit.model.inputs), None)
        return self.fit.remember(("summary", name), lambda: self.fit.model.process_summary(name))

    @property
    def _steps(self) -> int | None:
        return self.steps if self.fit.model.can_simulate else 1

    def _runs(self) -> dict[str, Run]:
        runs = self.fit.validation(self._steps, self.role).runs
        own = (run for run in runs if run.steps == self._steps)
        return {self.fit.name if run.name == MODEL else run.name: run for run in own}

    def _dated(self, timeline: Timeline) -> Timeline:
        """On the records' own clock, where a model's run joins their pieces end to end."""
        return replace(timeline, clock=self.fit.experiment.joined(self.role))

    def _equations(self) -> str:
        model = self.fit.model
        if isinstance(model, Committee):
            single = Fit(self.fit.number, model.best_single, self.fit.experiment)
            about = (
                f"The committee answers with the median of {len(model.members)} models, which its "
                f"C code holds in full. This is the best single model of the same search: "
                f"{single.model.description}."
            )
            return markup.tag("p", about) + FitView(single).equations()
        own = self.show_declared(EQUATIONS) if EQUATIONS in self.declared else ""
        try:
            equations = _typeset(model.equations())
        except WorkbenchError as error:
            equations = markup.paragraphs([str(error)])
        text = getattr(model.family, SETTING, None)
        typed = typeset(from_text(text).qde.equations) if isinstance(text, str) else ""
        return (
            f"{typed}{own if isinstance(own, str) else ''}{markup.tag('h4', EQUATIONS)}{equations}"
        )


def _typeset(equations: Any) -> str:
    text = markup.shown(equations)
    if len(equations) > _TYPESET:
        return text
    html = typeset(equations) + markup.folded(
        f"Rounded to {DIGITS} digits. As text, with every digit", text
    )
    if len(equations) > _UNFOLDED:
        return markup.folded(f"{len(equations)} equations, from one sample to the next", html)
    return html


def _numbered(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each name, after the ending that tells its figures from the others'."""
    return [(f"-{i}" if names[1:] else "", name) for i, name in enumerate(names, 1)]


def _cells(frame: Any) -> Iterator[list[str]]:
    for name, (value, low, high) in frame.iterrows():
        label = name if isinstance(name, str) else f"{name[1]} → {name[0]}"
        if abs(value) == inf:
            yield [label, "integrating", ""]
        else:
            yield [
                label,
                f"{value:.5g}",
                "undetermined" if high == inf else f"{low:.4g} to {high:.4g}",
            ]


def ranged(value: float, low: float, high: float) -> str:
    """A value, and its interval in brackets."""
    if value != value:  # Only an output that overshoots has a damping.
        return ""
    value = 0.0 if high < inf and abs(value) < 1e-9 * abs(high) else value  # Only rounding.
    return f"{value:.3g} ({'undetermined' if high == inf else f'{low:.3g} to {high:.3g}'})"


def strongest_inputs(model: Model | Committee, count: int) -> list[str]:
    """Those that move an output most in steady state; the first ones if the model has none."""
    sizes, channels = np.zeros(len(model.inputs)), model.channels
    if len(model.inputs) > count:
        with suppress(WorkbenchError):
            gains = steady_gains(model.dynamics(), model.typical_point.u)
            sizes = np.abs(gains * channels.u.std / channels.y.std[:, None]).max(axis=0)
    return [model.inputs[j] for j in sorted(np.argsort(-sizes, kind="stable")[:count])]


def outputs_of(fit: Fit | None) -> Timeline | None:
    """A fit's run on its test data, if there is a fit and it has one."""
    return FitView(fit).outputs() if fit and fit.name not in fit.comparison.problems else None


def record_timeline(experiment: Experiment, record: int) -> Timeline:
    """One record, shaded where it tests and where it is left out."""
    data = experiment.records[record]
    shades = [
        Shade(
            data.time[piece.first], data.time[min(piece.stop, len(data) - 1)], *_SHADES[piece.role]
        )
        for piece in experiment.pieces
        if piece.record == record and piece.role in _SHADES
    ]
    return series.data_timeline(data, shades)


def record_figures(experiment: Experiment) -> list[tuple[str, Figure]]:
    places = range(len(experiment.records))
    return [
        (f"data-{i + 1}" if i else "data", record_timeline(experiment, i).figure()) for i in places
    ]


def comparison_timeline(
    comparison: Comparison, names: Sequence[str], steps: int | None
) -> Timeline:
    """The outputs of the models of these names, of those that have such a run."""
    standings = {each.name: each for each in comparison.standings}
    runs = {name: run for name in names if (run := standings[name].runs.get(steps))}
    return _overlaid(comparison.experiment.joined(TEST), runs, steps)


def _overlaid(
    data: Dataset, runs: Mapping[str, Run], steps: int | None, band: Any = None
) -> Timeline:
    outputs = {name: run.y for name, run in runs.items()}
    errors = {name: run.errors.rmse for name, run in runs.items()}
    return series.outputs_timeline(data, outputs, steps, band, errors=errors)
