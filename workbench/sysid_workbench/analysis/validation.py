"""A model's errors beside those of a baseline, with residual tests and notices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from sysid_workbench.analysis.overview import lead
from sysid_workbench.analysis.residuals import ResidualTests, residual_tests
from sysid_workbench.analysis.scores import Errors, Scorable, estimate, kind_of, start_notices
from sysid_workbench.analysis.tables import as_text, write_table
from sysid_workbench.arrays import Array
from sysid_workbench.atomic import Location
from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import DivergenceError, WorkbenchError
from sysid_workbench.export.view import ChannelsView

if TYPE_CHECKING:
    import pandas as pd

MODEL = "model"
COLUMNS = ("output", "run", "model", "RMSE", "fit %", "largest error")


class Validated(Scorable, Protocol):
    """What validation needs of a model."""

    @property
    def description(self) -> str: ...

    @property
    def channels(self) -> ChannelsView: ...


@dataclass(frozen=True, eq=False)
class Run:
    """A model's outputs `steps` ahead or, with None, in free run; all NaN if it diverged."""

    name: str
    steps: int | None
    y: Array
    errors: Errors


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """How a model, and any baseline, did on the same rows of `data`, after the first `window`.

    `residuals` is None if the run that they come from diverged.
    """

    description: str
    data: Dataset
    window: int
    runs: tuple[Run, ...]
    residuals: ResidualTests | None
    notices: tuple[str, ...]
    headline: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([*self.headline, as_text(*self._display())])

    def _repr_html_(self) -> str:
        return lead(self.headline) + as_html(*self._display())

    def errors(self, steps: int | None = None, name: str = MODEL) -> Errors:
        """Returns the figures of a model by its `name`, `steps` ahead or else in free run."""
        for run in self.runs:
            if (run.name, run.steps) == (name, steps):
                return run.errors
        raise WorkbenchError(f'This validation holds no {kind_of(steps)} of "{name}".')

    def estimates(self, steps: int | None = None) -> dict[str, Array]:
        """Returns each model's outputs, shape (samples, outputs), `steps` ahead or in free run."""
        self.errors(steps)
        return {run.name: run.y for run in self.runs if run.steps == steps}

    def to_frame(self) -> "pd.DataFrame":
        """Returns a DataFrame with a row for each output, kind of run and model."""
        import pandas as pd

        rows = [[*names, e.rmse[j], e.fit[j], e.max_error[j]] for names, e, j in self._rows()]
        frame = pd.DataFrame(rows, columns=list(COLUMNS))
        return frame.assign(data="simulated" if self.data.simulated else "measured")

    def save(self, path: Location) -> None:
        """Write the table at `path`, as .csv or .xlsx."""
        write_table(self.to_frame(), path)

    def _rows(self) -> list[tuple[list[str], Errors, int]]:
        return [
            ([self.data.label(output), run.errors.kind, run.name], run.errors, j)
            for j, output in enumerate(self.data.outputs)
            for run in self.runs
        ]

    def _display(self) -> tuple[str, list[Sequence[str]], list[str]]:
        rows: list[Sequence[str]] = [COLUMNS]
        rows += [[*names, *errors.texts(j)] for names, errors, j in self._rows()]
        joins, kind = len(self.data.breaks), " simulated" if self.data.simulated else ""
        parts = f" in {joins + 1} records, each" if joins else ","
        title = (
            f"{self.description}, on {len(self.data) - joins}{kind} samples{parts} "
            f"scored after the first {self.window}"
        )
        remarks = list(self.notices)
        if tests := self.residuals:
            remarks += tests.findings or [
                f"The residuals ({tests.kind}) show no clear correlation with any input."
            ]
        return title, rows, remarks


def compare(
    models: Mapping[str, Scorable], data: Dataset, steps: int | None, window: int
) -> list[Run]:
    """Run each model on aligned data, and score all on the rows that each of them estimates."""
    kind, outputs, diverged = kind_of(steps), {}, {}
    for name, model in models.items():
        try:
            outputs[name] = estimate(model, data, steps, window)
        except DivergenceError as error:
            diverged[name] = Errors.diverged(len(data.outputs), kind, error.sample)
    measured = on_shared_rows(data.y, list(outputs.values()))
    return [
        Run(name, steps, np.full(data.y.shape, np.nan), diverged[name])
        if name in diverged
        else Run(name, steps, outputs[name], Errors.between(measured, outputs[name], kind))
        for name in models
    ]


def on_shared_rows(measured: Array, estimates: Sequence[Array]) -> Array:
    """The measured outputs, with NaN wherever an estimate of that output has none."""
    missing = np.zeros(measured.shape, dtype=bool)
    for y in estimates:
        missing |= np.isnan(y) & ~np.isnan(y).all(axis=0)
    return np.where(missing, np.nan, measured)


def validate(
    model: Validated,
    data: Dataset,
    steps: int,
    window: int | None,
    baselines: Mapping[str, Scorable],
    notices: Sequence[str] = (),
) -> Validation:
    """Compare in free run, one step ahead and `steps` ahead, as far as the model can run."""
    data, models, notices = model.align(data), {MODEL: model, **baselines}, list(notices)
    if window is None:
        window = max(each.window(data) for each in models.values())
    horizons: list[int | None] = [None, 1, steps] if model.can_simulate else [1]
    runs = [
        run
        for horizon in dict.fromkeys(horizons)
        for run in compare(
            {name: m for name, m in models.items() if m is model or m.can_simulate or horizon == 1},
            data,
            horizon,
            window,
        )
    ]
    own = {run.steps: run for run in runs if run.name == MODEL}
    if not model.can_simulate:
        notices.append(
            "This model needs measured outputs: it has no free run, and predicts one step ahead."
        )
    notices += start_notices(model, data, window)
    notices += model.channels.u.excursions(data.u) + model.channels.y.excursions(runs[0].y)

    # Under output noise a right model leaves white errors in free run, and not one step ahead.
    criterion = getattr(getattr(model, "training", None), "criterion", "")
    found = getattr(model, "findings", None)
    closed = bool(found and found.controlled)
    free = criterion == kind_of(None) and None in own and not closed
    tested = own[None] if free else own[1]
    tests = None
    if tested.errors.diverged_at is None:
        tests = residual_tests(data, tested.y, tested.errors.kind, closed)
    headline = tuple(getattr(model, "headline", ()))
    return Validation(model.description, data, window, tuple(runs), tests, tuple(notices), headline)
