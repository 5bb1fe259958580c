"""The linear ARX model that every other model is compared with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Indices
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.models.interpolation import on_grid
from sysid_workbench.registry.problems import Lags
from sysid_workbench.storable import storable

if TYPE_CHECKING:
    from sysid_workbench.models.model import Model

MAX_ORDER = 8
MAX_INPUT_LAG = 40
MAX_ROWS = 20_000
"""The lags are chosen on this many rows, evenly spread. The coefficients are fitted to all."""


def linear_baseline(train: Dataset | Sequence[Dataset]) -> "Model":
    """A linear ARX model, with the orders and delays that have the least BIC on the same data.

    Irregular records are resampled at their usual step, and the model then runs on any clock.
    """
    from sysid_workbench.models import fitting
    from sysid_workbench.models.multimodel import MultiModel
    from sysid_workbench.models.multimodel_task import MultiModelTask

    train = fitting.experiments_of(train, regular=False)
    irregular = [each for each in train if each.sample_time is None and len(each) > 1]
    if irregular:
        step = float(np.median(np.concatenate([np.diff(each.time) for each in irregular])))
        train = [on_grid(each, step) for each in train]
    with fitting.fitting(None):
        task = MultiModelTask(MultiModel(n_models=1, structure="narx"), train)
        lags = choose_lags(task.record)
        recipe = replace(task.recipe, na=lags.na, nb=lags.nb, nk=lags.nk)
        model = MultiModelTask(recipe, train).fit()
    model = replace(model, training=model.training and replace(model.training, baseline=None))
    return on_any_clock(model) if irregular else model


def on_any_clock(model: "Model") -> "Model":
    """The same model, interpolating records that have another step."""
    return replace(model, channels=replace(model.channels, interpolates=True))


@storable
@dataclass(eq=False, repr=False)
class Baseline:
    """The `linear_baseline` of a model's training data; None if they admit none.

    It is fitted when first read, so that a fit pays nothing for it. Saving and pickling read it,
    and so carry the ARX model in place of the training data.
    """

    model: "Model | None"

    @classmethod
    def pending(cls, experiments: Sequence[Dataset]) -> Self:
        baseline = object.__new__(cls)
        vars(baseline)["experiments"] = list(experiments)
        return baseline

    def __getattr__(self, name: str) -> Any:
        if name != "model":
            raise AttributeError(name)
        if experiments := vars(self).get("experiments"):
            try:
                with progress.stage(0.0, 0.0):
                    self.model = linear_baseline(experiments)
            except Cancelled:
                raise
            except WorkbenchError:
                self.model = None
            vars(self).pop("experiments", None)
        return vars(self)["model"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Baseline, (self.model,)


def choose_lags(record: Record) -> Lags:
    """Descend BIC by changing one channel's lags at a time, so that no combinations are tried."""
    widest, rows = _widest(record)
    variables = widest.regressors()
    table = np.column_stack([record.columns(variables, rows), record.y[rows]])
    table -= table.mean(axis=0)
    products = table.T @ table / len(rows) + 1e-13 * np.eye(table.shape[1])
    place = {variable: i for i, variable in enumerate(variables)}
    targets = list(range(len(variables), table.shape[1]))

    def bic(lags: Lags) -> float:
        kept = [place[variable] for variable in lags.regressors()]
        if 4 * len(kept) > len(rows) and lags != start:
            return np.inf
        cross = products[np.ix_(kept, targets)]
        explained = cross * np.linalg.solve(products[np.ix_(kept, kept)], cross)
        variances = np.maximum(products[targets, targets] - explained.sum(axis=0), 1e-10)
        return float(len(rows) * np.log(variances).sum() + np.log(len(rows)) * cross.size)

    n_u, n_y = len(widest.nb), len(widest.na)
    best = start = Lags((min(2, widest.na[0]),) * n_y, (1,) * n_u, (1,) * n_u)
    while True:
        before = best
        for j in range(n_u):
            progress.report()
            best = min([best, *_input_moves(best, j, widest.nb[j])], key=bic)
        for j in range(n_y):
            orders = range(1, widest.na[j] + 1)
            best = min([best, *(replace(best, na=_put(best.na, j, n)) for n in orders)], key=bic)
        if best == before:
            return best


def _widest(record: Record) -> tuple[Lags, Indices]:
    """The deepest lags worth trying, which leave most of the rows, and the rows that they leave."""
    n_u, n_y, usable = record.u.shape[1], record.y.shape[1], len(record.complete([]))
    for reach in (MAX_INPUT_LAG, 20, 10, 5, 2, 1):
        lags = Lags((min(reach, MAX_ORDER),) * n_y, (reach + 1,) * n_u, (0,) * n_u)
        rows = record.complete(lags.regressors())
        if len(rows) >= 0.85 * usable:
            break
    if len(rows) < 3:
        raise WorkbenchError(f"Too few samples for a linear ARX model: {len(rows)} usable rows.")
    return lags, rows[:: len(rows) // MAX_ROWS + 1]


def _input_moves(lags: Lags, j: int, reach: int) -> Iterator[Lags]:
    """Input j's lags shifted to any delay, and with any other length at a nearby delay."""
    nk, nb = lags.nk[j], lags.nb[j]
    shifted = {(delay, n) for delay in range(reach) for n in (nb, 2)}
    resized = {(nk + shift, n) for shift in range(-2, 3) for n in range(1, MAX_ORDER + 1)}
    for delay, n in sorted(shifted | resized):
        if delay >= 0 and delay + n <= reach:
            yield replace(lags, nk=_put(lags.nk, j, delay), nb=_put(lags.nb, j, n))


def _put(values: tuple[int, ...], j: int, value: int) -> tuple[int, ...]:
    return (*values[:j], value, *values[j + 1 :])
