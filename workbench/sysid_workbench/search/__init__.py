"""`identify`: from data to a model in one call."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress as reporting
from sysid_workbench.data.wrapping import wrapping
from sysid_workbench.errors import Cancelled, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.baseline import with_baseline
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.fitting import unexplained_outputs, with_data_notes
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, from_rest, prepare, without_wild
from sysid_workbench.search import choice, stages
from sysid_workbench.search.result import Identification, table
from sysid_workbench.search.state import Search

EFFORTS = {"quick": 0.12, "normal": 1.0, "thorough": 6.0}
MIN_SAMPLES = 40
NOTHING = (
    "The input explains nothing: in free run on held-back data, no model is clearly better than "
    "the output's mean. Check the columns, or excite the plant more strongly."
)


def identify(
    data: Data,
    effort: str = "normal",
    seed: int = 0,
    *,
    progress: reporting.Callback | bool = True,
    n_jobs: int = -1,
    at_rest: ArrayLike | None = None,
    delay: int | tuple[int, int] | None = None,
    linear: bool = False,
    gain_sign: ArrayLike | None = None,
    plant: str = "unknown",
    loop: str = "unknown",
) -> Identification:
    """Returns the best model among the candidates of every family, with a table of them all.

    They are ranked by their free runs or, under feedback or drift, by their 1-step predictions.

    Parameters
    ----------
    data : a Dataset, or a list of them
        Training data only. Parts of them are held back to rank the candidates.
    effort : "quick", "normal" or "thorough"
        Counted in work, not seconds, so the same seed gives the same result on any number of cores.
    seed : the same one gives the same result
    progress : True for a progress bar, False for none, or a callback as for `MultiModel.fit`
    n_jobs : the number of joblib workers; -1 is all that the backend has
    at_rest : shape (inputs,), the inputs at which the plant rested before the first row
    delay : the samples before it answers an input, or the least and the most
    linear : whether to try linear models only
    gain_sign : 1 or -1; or one for each input, with 0 for unknown
    plant : "stable" or "integrating", if that is known
    loop : "open" or "closed", if it is known whether the data were logged under control

    An interrupt ends the search, and returns the best model so far.
    """
    experiments = experiments_of(data)
    if not isinstance(effort, str) or effort not in EFFORTS:
        raise WorkbenchError(f"effort must be one of {', '.join(EFFORTS)}, not {effort!r}.")
    if not isinstance(seed, Integral) or seed < 0:
        raise WorkbenchError(f"seed must be a whole number from 0 up, not {seed!r}.")
    if not isinstance(n_jobs, Integral) or not n_jobs:
        raise WorkbenchError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
    known = Knowledge(
        at_rest=at_rest, delay=delay, linear=linear, gain_sign=gain_sign, plant=plant, loop=loop
    )
    if (n := sum(int((~each.gaps).sum()) for each in experiments)) < MIN_SAMPLES:
        raise WorkbenchError(f"Too few samples to search: {n}, where {MIN_SAMPLES} are the least.")
    with _receiver(progress) as callback, reporting.watch(_ignore), one_thread():
        with reporting.watch(callback), reporting.stage(0.0, 0.0, "Estimating delays"):
            tamed, wild = without_wild(experiments)
            if known.at_rest is not None:
                tamed = [from_rest(each, known.at_rest) for each in tamed]
            search = Search(replace(prepare(tamed), knowledge=known), EFFORTS[effort], seed, n_jobs)
            noted = partial(with_data_notes, experiments=experiments, wild=wild)
        try:
            with reporting.watch(callback):
                stages.run(search)
                with reporting.stage(0.95, 1.0, "Fitting the winner to all the data"):
                    result = _conclude(search, noted, interrupted=False)
                reporting.report(1.0)
        except (KeyboardInterrupt, Cancelled):
            if len(search.trials) < 2:
                raise
            result = _conclude(search, noted, interrupted=True)
    for note in result.notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=2)
    return result


def _conclude(search: Search, noted: Callable[[Model], Model], interrupted: bool) -> Identification:
    """A nonlinear model must clearly beat the best linear one."""
    notes = [*noted(search.arx).notes, *search.offers.notes]
    if interrupted:
        notes.append("The search was interrupted; this is the best model so far.")
    linear, others = choice.best_linear(search), choice.nonlinear(search)
    members, median = choice.committee(search)
    bar = choice.bar(search, linear)
    choices = [linear]
    if others and choice.clearly_better(search, others[0].estimates, bar):
        choices = others  # A committee stays, since the leader's own lead is partly luck.
    elif not choice.clearly_better(search, median, bar):
        members = []
    if all(map(search.is_linear, members)) or choice.leaves_only_noise(search, choices[0]):
        members = []
    single = choice.estimates(search, choices[0])
    mean = np.broadcast_to(search.arx.channels.y.offset, search.judge.measured.shape)
    runs = [median, single] if members else [single]
    explains = any(choice.clearly_better(search, run, mean) for run in runs)
    if not (explains or search.linear.responds or search.judge.steps):
        if not any(any(wrapping(each)) for each in search.data.experiments):
            notes.append(NOTHING)
        choices, members = [linear] if search.known.binds else search.trials[:1], []
    elif not search.judge.steps and (run := runs[0]) is not None:
        rmse = search.judge.rmse(run, search.judge.measured)
        notes += unexplained_outputs(search.data, rmse / search.judge.std)
    hidden = others and not (search.long or search.judge.steps or interrupted)
    voters = list(members)
    if hidden and (model := choice.with_hidden_drift(search, others[0])):
        notes = [note for note in notes if note != NOTHING]
        tried, members = others[0], []  # The others had no noise model, and so were bent by it.
    elif (
        members
        and not interrupted
        and (taught := choice.representative(search, voters := choice.refitted(search, members)))
    ):
        tried, model = members[taught[0]], taught[1]
    else:
        tried, model = choice.final_model(search, choices, finish=not interrupted)
    model = with_baseline(noted(model), search.arx)
    best: Model | Committee = model
    if members:
        folds = tuple(each for member in members for each in member.models)
        best = Committee(folds if interrupted else choice.forecasting(search, voters), model)
    frame = table(search, tried, members, median, best)
    return Identification(best, model, frame, tuple(notes), interrupted)


def _ignore(share: float, text: str) -> None:
    """Concluding after an interrupt must not reach a callback that would cancel again."""


@contextmanager
def _receiver(progress: reporting.Callback | bool) -> Iterator[reporting.Callback]:
    if not isinstance(progress, bool):
        yield progress
        return
    from tqdm import tqdm  # Its widget would be left in a saved notebook, with no model behind it.

    shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=100, bar_format=shape, leave=False, disable=not progress) as bar:

        def show(share: float, text: str) -> None:
            bar.set_description_str(text, refresh=False)
            bar.update(int(100 * share) - bar.n)

        yield show
