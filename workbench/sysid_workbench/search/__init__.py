"""`identify`: from data to a model in one call."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral

import numpy as np

from sysid_workbench import progress as reporting
from sysid_workbench.errors import Cancelled, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.baseline import Baseline, linear_baseline
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data
from sysid_workbench.search import choice
from sysid_workbench.search.result import Identification, table
from sysid_workbench.search.stages import Search
from sysid_workbench.search.trial import Trial

EFFORTS = {"quick": 0.08, "normal": 1.0, "thorough": 6.0}
MIN_SAMPLES = 40
NOTHING = (
    "The input explains nothing: in free run on held-back data, no model is clearly better than "
    "the output's mean. Check the columns, or excite the plant more strongly."
)
UNSTABLE = (
    "The plant looks unstable, so free runs cannot rank its models. The result is linear ARX: "
    "judge it by its predictions."
)


def identify(
    data: Data,
    effort: str = "normal",
    seed: int = 0,
    *,
    progress: reporting.Callback | bool = True,
    n_jobs: int = -1,
) -> Identification:
    """Returns the best free run among the candidates of every family, with a table of them all.

    Parameters
    ----------
    data : a Dataset, or a list of them
        Training data only. Parts of them are held back to rank the candidates.
    effort : "quick", "normal" or "thorough"
        Counted in work, not seconds, so the same seed gives the same result on any number of cores.
    seed : the same one gives the same result
    progress : True for a progress bar, False for none, or a callback as for `MultiModel.fit`
    n_jobs : the number of joblib workers; -1 is all that the backend has

    An interrupt ends the search, and returns the best model so far.
    """
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise WorkbenchError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise WorkbenchError(f"seed must be a whole number from 0 up, not {seed!r}.")
    if not isinstance(n_jobs, Integral) or not n_jobs:
        raise WorkbenchError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    experiments = experiments_of(data)
    if (n := sum(int((~each.gaps).sum()) for each in experiments)) < MIN_SAMPLES:
        raise WorkbenchError(f"Too few samples to search: {n}, where {MIN_SAMPLES} are the least.")
    with _receiver(progress) as callback, reporting.watch(_ignore), one_thread():
        with reporting.watch(callback), reporting.stage(0.0, 0.0, "Estimating delays"):
            search = Search(
                experiments, linear_baseline(experiments), EFFORTS[effort], seed, n_jobs
            )
        try:
            with reporting.watch(callback):
                search.run()
                with reporting.stage(0.95, 1.0, "Fitting the winner to all the data"):
                    result = _conclude(search, interrupted=False)
                reporting.report(1.0)
        except (KeyboardInterrupt, Cancelled):
            if not search.trials:
                raise
            result = _conclude(search, interrupted=True)
    for note in result.notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=2)
    return result


def _conclude(search: Search, interrupted: bool) -> Identification:
    """A linear model must clearly beat linear ARX, and a nonlinear one the best linear model."""
    notes = [*search.arx.notes, *search.notes]
    if interrupted:
        notes.append("The search was interrupted; this is the best model so far.")
    linear, others = choice.best_linear(search), choice.nonlinear(search)
    members, median = choice.committee(search)
    bar = choice.estimates(search, linear)
    if not choice.clearly_better(search, median, bar):
        members = []
    choices = [linear]
    if others and choice.clearly_better(search, others[0].estimates, bar):
        choices = others
    if all(search.is_linear(member) for member in members):
        members = []
    single = choice.estimates(search, choices[0])
    if members and median is not None:
        # On a short record the leader owes part of its lead to luck; on a long one it does not.
        error = search.judge.error(median, search.measured)
        if error >= (choice.MARGIN if search.long else 1.1) * search.error(choices[0]):
            members = []
    mean = np.broadcast_to(search.arx.channels.y.offset, search.measured.shape)
    if _is_unstable(search, choices[0]):
        notes.append(UNSTABLE)
        choices, members = search.trials[:1], []
    elif not choice.clearly_better(search, median if members else single, mean):
        notes.append(NOTHING)
        choices, members = search.trials[:1], []
    tried, model = choice.final_model(search, choices, members, finish=not interrupted)
    model = _with_baseline(model, search.arx)
    best: Model | Committee = model
    if members:
        best = Committee(tuple(m for member in members for m in member.models), model)
    frame = table(search, tried, members, median)
    return Identification(best, model, frame, tuple(notes), interrupted)


def _is_unstable(search: Search, leader: Trial) -> bool:
    """Whether linear ARX is clearly unstable, and no stable model runs well in its place.

    Under feedback, the best free run of an unstable plant is partly a model of its controller.
    """
    if search.error(leader) < 0.2:
        return False
    return bool(np.abs(search.arx.local_models()[0].poles).max(initial=0.0) > 1.01)


def _with_baseline(model: Model, arx: Model) -> Model:
    return replace(
        model, training=model.training and replace(model.training, baseline=Baseline(arx))
    )


def _ignore(share: float, text: str) -> None:
    """Concluding after an interrupt must not reach a callback that would cancel again."""


@contextmanager
def _receiver(progress: reporting.Callback | bool) -> Iterator[reporting.Callback]:
    if not isinstance(progress, bool):
        yield progress
        return
    from tqdm.auto import tqdm

    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=100, bar_format=shape, leave=False, disable=not progress) as bar:

        def show(share: float, text: str) -> None:
            bar.set_description_str(text, refresh=False)
            bar.update(int(100 * share) - bar.n)

        yield show
