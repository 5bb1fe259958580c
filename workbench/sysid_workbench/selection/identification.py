"""`identify`: from data to a model in one call."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench import progress as reporting
from sysid_workbench.data.sparse import true_gaps
from sysid_workbench.errors import Cancelled, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.model.committee import Committee
from sysid_workbench.model.fitting import unexplained_outputs, with_data_notes
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data, informed, prepare, without_wild
from sysid_workbench.registry.loading import families_with
from sysid_workbench.selection import stages
from sysid_workbench.selection.conclusion import committee, single_model
from sysid_workbench.selection.description import describe
from sysid_workbench.selection.dispatch import warming
from sysid_workbench.selection.equations import chosen, cross_validated, fitted, objection
from sysid_workbench.selection.linear import linear_model, shortfall
from sysid_workbench.selection.progress_bar import receiver
from sysid_workbench.selection.result import Identification, table
from sysid_workbench.selection.search import Search
from sysid_workbench.selection.trial import Trial
from sysid_workbench.selection.weights import Weighed, weigh

EFFORTS = {"quick": 0.12, "normal": 1.0, "thorough": 6.0}
MIN_SAMPLES = 40


def identify(
    data: Data,
    effort: str = "normal",
    seed: int = 0,
    *,
    progress: reporting.Callback | bool = True,
    n_jobs: int = -1,
    equations: Any = None,
    at_rest: ArrayLike | None = None,
    delay: int | tuple[int, int] | None = None,
    linear: bool = False,
    gain_sign: ArrayLike | None = None,
    plant: str = "unknown",
    loop: str = "unknown",
) -> Identification:
    """Returns the best model among the candidates of every family, with a table of them all.

    They are ranked by their free runs on held-back rows.

    Parameters
    ----------
    data : a Dataset, or a list of them
        Training data only. Parts of them are held back to rank the candidates.
    effort : "quick", "normal" or "thorough"
        Counted in work, not seconds, so the same seed gives the same result on any number of cores.
    seed : the same one gives the same result
    progress : True for a progress bar, False for none, or a callback as for `MultiModel.fit`
    n_jobs : the number of joblib workers; -1 is all that the backend has
    equations : the plant's equations, as a `GreyBoxModel` takes them, or such a recipe
        Their model is the best unless another clearly beats it.
    at_rest : shape (inputs,), the inputs at which the plant rested before the first row
    delay : the samples before it answers an input, or the least and the most
    linear : whether to try linear models only
    gain_sign : 1 or -1; or one for each input, with 0 for unknown
    plant : "stable" or "integrating", if that is known
    loop : "open" or "closed", if it is known whether the data were logged under control

    Once the record has been described, an interrupt ends the search with the best model so far.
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
    if (n := sum(int((~true_gaps(each)).sum()) for each in experiments)) < MIN_SAMPLES:
        missing = np.isnan(np.vstack([np.hstack([each.u, each.y]) for each in experiments])).sum(0)
        name = (experiments[0].inputs + experiments[0].outputs)[missing.argmax()]
        gaps = f' "{name}" has no value in {missing.max()} rows.' if missing.any() else ""
        raise WorkbenchError(
            f"Too few samples to search: {n}, where {MIN_SAMPLES} are the least.{gaps}"
        )
    with receiver(progress) as callback, reporting.watch(_ignore), one_thread():
        grey_box, begun = None, 0.0 if equations is None else 0.1
        if equations is not None:  # First, so that a fault in them does not cost a search.
            with reporting.watch(callback), reporting.stage(0.0, begun, "Fitting the equations"):
                grey_box = fitted(equations, experiments, known)
        with reporting.watch(callback), reporting.stage(begun, begun + 0.1):
            tamed, wild = without_wild(experiments)
            prepared = prepare(informed(tamed, known))
            prepared.check()
            with warming(n_jobs):
                described = describe(prepared, "auto", {})
                model = linear_model(prepared, described, "auto", as_difference=False)
                left = shortfall(model, prepared, described)
                families = families_with("candidates")
                search = Search(prepared, model, EFFORTS[effort], seed, n_jobs, families)
            noted = partial(with_data_notes, experiments=experiments, wild=wild)
        own = grey_box and Trial(grey_box.recipe, (grey_box,), fault="The search was interrupted.")
        try:
            with reporting.watch(callback):
                weighed = Weighed([search.reference])
                if grey_box:
                    with reporting.stage(begun + 0.1, 3 * begun + 0.1, "Judging the equations"):
                        own = cross_validated(search, grey_box)
                if left.leaves_room:
                    with reporting.stage(3 * begun + 0.1, 0.95):
                        stages.run(search)
                        reporting.report(text="Trying the best models on unseen thirds")
                        weighed = weigh(search, left.misfits)
                with reporting.stage(0.95, 1.0, "Fitting the winner to all the data"):
                    result = _conclude(search, weighed, own, noted, interrupted=False)
                reporting.report(1.0)
        except (KeyboardInterrupt, Cancelled):
            weighed = weigh(search, left.misfits, retest=False)
            result = _conclude(search, weighed, own, noted, interrupted=True)
    for note in result.notes:
        warnings.warn(note, WorkbenchWarning, stacklevel=2)
    return result


def _conclude(
    search: Search,
    weighed: Weighed,
    own: Trial | None,
    noted: Callable[[Model], Model],
    interrupted: bool,
) -> Identification:
    """`own` is the trial of any equations."""
    members, source = weighed.credible[: 1 if interrupted else None], weighed.credible[0]
    best: Model | Committee
    grey_box, against = (own.models[0], objection(search, weighed, own)) if own else (None, "")
    if own and not against:
        best = grey_box = chosen(search, own)
        source, weighed = own, Weighed([own])
    elif members[1:]:
        source, best = committee(search, members, weighed.held_back)
        best = replace(best, best_single=noted(best.best_single))
    else:
        best = noted(single_model(search, source, weighed.held_back, finish=not interrupted))
    notes = [*best.notes, *search.offers.notes, *([against] if against else [])]
    if weighed.held_back is not None:
        notes += unexplained_outputs(search.data, weighed.held_back / search.validator.std)
    if interrupted:
        notes.append("The search was interrupted; this is the best model so far.")
    frame, unique = table(search, weighed, source, best, own), tuple(dict.fromkeys(notes))
    return Identification(best, best.best_single, frame, unique, interrupted, grey_box)


def _ignore(share: float, text: str) -> None:
    """Concluding after an interrupt must not reach a callback that would cancel again."""
