"""Choosing among the trials: the simplest kind that nothing clearly beats, and a committee."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.errors import Cancelled, DivergenceError, WorkbenchError
from sysid_workbench.estimation.correlation import unexplained
from sysid_workbench.estimation.objective import Objective
from sysid_workbench.estimation.uncertainty import uncertainty
from sysid_workbench.model.linear import ROWS_EACH
from sysid_workbench.model.model import Model
from sysid_workbench.search import trial
from sysid_workbench.search.stages import Search
from sysid_workbench.search.trial import Trial

MARGIN = 0.95
OVER_ADEQUATE = 0.8
"""The margin if a linear model passes its residual tests: slow noise makes luck count for more."""
BLOCKS = 12
COMMITTEE_SIZES = (2, 3, 5, 8, 12)


def clearly_better(search: Search, new: Array | None, old: Array | None) -> bool:
    """By 5 % or more, and by more than its own spread over stretches of the record.

    Among a hundred candidates, one is always a little better by chance.
    """
    if new is None or old is None:
        return old is None and new is not None
    error, measured = search.judge.error, search.measured
    margin = OVER_ADEQUATE if search.linear.adequate else MARGIN
    if not error(new, measured) < margin * error(old, measured):
        return False
    blocks = np.array_split(np.arange(len(measured)), BLOCKS)
    pairs = np.array([[error(y[rows], measured[rows]) for y in (old, new)] for rows in blocks])
    gains = -np.diff(np.log(pairs[np.isfinite(pairs).all(axis=1)]))
    return len(gains) < 3 or bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def estimates(search: Search, tried: Trial | None) -> Array | None:
    return tried.estimates if tried and np.isfinite(search.error(tried)) else None


def best_linear(search: Search) -> Trial:
    """The Box-Jenkins model or else linear ARX, unless another is clearly better; then the smallest
    near the best."""
    if search.trusts_linear:
        return search.trials[1]
    own = search.linear.model
    affordable = search.n_rows >= ROWS_EACH / 3 * own.n_parameters / len(own.outputs)
    simplest = min(search.trials[: 1 + affordable], key=search.error)
    ranked = _no_output_worse(
        search, [t for t in search.ranked(linear=True) if affordable or t is not search.trials[1]]
    )
    if not ranked or not clearly_better(search, ranked[0].estimates, estimates(search, simplest)):
        return simplest
    return _smallest(search, ranked)


def nonlinear(search: Search) -> list[Trial]:
    """The nonlinear candidates, best first, but for a smaller one that is as good."""
    ranked = _no_output_worse(search, search.ranked(linear=False))
    first = [_smallest(search, ranked)] if ranked else []
    return first + [tried for tried in ranked if tried not in first]


def leaves_only_noise(search: Search, tried: Trial) -> bool:
    """Whether the residuals are nearly white and pass their tests, so that a committee could add
    nothing."""
    data, model = max(search.experiments, key=len), tried.models[0]
    try:
        errors = data.y - model.free_run(data)
    except DivergenceError:
        return False
    tested = len(data) >= ROWS_EACH * model.n_parameters / len(data.outputs)
    white = np.nanstd(np.diff(errors, axis=0), axis=0) > np.nanstd(errors, axis=0)
    return bool(tested and white.all()) and not unexplained(
        data.u, data.y, errors / search.judge.std
    )


def with_hidden_drift(search: Search, tried: Trial) -> Model | None:
    """This candidate on all the data, if it shows a drift that the linear model's errors hid."""
    model = _stable_fit(search, tried)
    return model if model and model.findings.drifting else None


def committee(search: Search) -> tuple[list[Trial], Array | None]:
    """The leading candidates whose median does best on the held-back rows, and that median."""
    ranked = search.leaders(max(COMMITTEE_SIZES))
    groups = [ranked[:size] for size in COMMITTEE_SIZES if size <= len(ranked)]
    medians = [
        np.median([t.estimates for t in group if t.estimates is not None], axis=0)
        for group in groups
    ]
    errors = [search.judge.error(median, search.measured) for median in medians]
    if not groups or search.judge.steps:
        return [], None
    # The leaders' errors flatter them, so a larger committee that is nearly as good is safer.
    slack = 1.0 if search.long else 1.15
    chosen = max(i for i, error in enumerate(errors) if error <= slack * min(errors))
    return groups[chosen], medians[chosen]


def final_model(
    search: Search, choices: Sequence[Trial], members: Sequence[Trial], finish: bool
) -> tuple[Trial, Model]:
    """One of the first choices, fitted to all the data; without `finish`, as it stands.

    Beside a committee it is the member that agrees best with the rest.
    """
    if choices[0] is search.trials[0]:
        return choices[0], search.arx
    if choices[0] in search.trials[1:2]:
        return choices[0], search.linear.model
    among = members if members and not search.long else ()
    fits = _sound_fits(search, among or choices[:3]) if finish else iter(())
    if among and (sound := list(fits)):
        probe, std = search.judge.probe, search.judge.std
        median = np.median([probe(model) for tried in among for model in tried.models], axis=0)
        return min(sound, key=lambda fit: float(np.abs((probe(fit[1]) - median) / std).mean()))
    note = "This model was fitted to part of the training data, so its recipe alone gives another."
    if fitted := next(fits, None):
        return fitted
    return choices[0], _dressed(search, _as_it_stands(search, choices[0].models[0]), note)


def _sound_fits(search: Search, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Model]]:
    """A new fit can end in a poor minimum, or be unstable where the validated ones were not."""
    for tried in trials:
        if model := _stable_fit(search, tried):
            errors = [_whole_error(search, each) for each in (model, *tried.models)]
            if errors[0] <= 1.1 * np.median(errors[1:]):
                yield tried, model


def _stable_fit(search: Search, tried: Trial) -> Model | None:
    try:
        with progress.stage(0.0, 0.0), warnings.catch_warnings(action="ignore"):
            model = _on_everything(search, tried)
    except Cancelled:
        raise
    except WorkbenchError:
        return None
    fault = search.fault(replace(tried, overshoot=search.judge.overshoot(model)))
    return None if fault or search.judge.disagrees(model) else model


def _on_everything(search: Search, tried: Trial) -> Model:
    model = tried.models[0]
    if tried is search.trials[1]:
        return search.linear.model
    if not (search.long or search.judge.steps):
        return model.recipe.estimate(search.experiments)  # type: ignore[no-any-return]
    fitted = _continued(search, model, 0.03 * search.budget)
    note = "This model was trained in stages during a search, so its recipe alone gives another."
    return _dressed(search, fitted, note)


def _continued(search: Search, model: Model, allowance: float) -> Model:
    return trial.continued(model, search.experiments, allowance, search.judge.knowledge, False)


def _as_it_stands(search: Search, model: Model) -> Model:
    """With the uncertainty that a search does not stop to work out."""
    run = Objective(
        model.system, model.channels.record(search.judge.folds[0].train), measured=False
    )
    return replace(
        model, uncertainty=model.uncertainty or uncertainty(run, run.start, model.n_parameters)
    )


def _dressed(search: Search, model: Model, note: str) -> Model:
    """A model from part of the data, with the range, baseline and notes of the whole."""
    whole, own, account = search.arx.channels, model.channels, search.arx.training
    u, y = (replace(s, low=w.low, high=w.high) for s, w in ((own.u, whole.u), (own.y, whole.y)))
    training = model.training and replace(
        model.training,
        notes=(*search.arx.notes, note),
        simulated=bool(account and account.simulated),
        findings=search.linear.model.findings if search.judge.steps else model.findings,
    )
    return replace(model, channels=replace(own, u=u, y=y), training=training)


def _whole_error(search: Search, model: Model) -> float:
    try:
        runs = np.concatenate(
            [fold.estimates(model, search.judge.steps) for fold in search.judge.folds]
        )
    except DivergenceError:
        return np.inf
    return search.judge.error(runs, search.measured)


def _smallest(search: Search, ranked: Sequence[Trial]) -> Trial:
    near = [t for t in ranked if search.error(t) <= 1.02 * search.error(ranked[0])]
    return min(near, key=lambda tried: tried.models[0].n_parameters)


def _no_output_worse(search: Search, ranked: list[Trial]) -> list[Trial]:
    """Those that give up no output to linear ARX, if there are any."""
    arx = estimates(search, search.trials[0])
    if arx is None:
        return ranked
    limit, rmse = search.judge.rmse(arx, search.measured), search.judge.rmse
    fair = [
        t
        for t in ranked
        if t.estimates is not None and all(rmse(t.estimates, search.measured) <= limit)
    ]
    return fair or ranked
