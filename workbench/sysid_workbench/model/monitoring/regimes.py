"""Which of some known models the plant follows now: that with the greatest residual validity."""

from dataclasses import dataclass

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.baseline import Baseline
from sysid_workbench.model.monitoring.reference import Reference
from sysid_workbench.model.regime_now import UNKNOWN
from sysid_workbench.storable import storable

HEALTHY, NONE_FITS = "healthy", "unknown"
EVIDENCE = 12.0
"""Another regime is named once its log-likelihood, over the memory, leads by so much."""


@storable("workbench.MonitorRegimes")
@dataclass(eq=False)
class Regimes:
    """Some models, by their `names`, of which the first is the monitor's own.

    Attributes
    ----------
    references : a run of each
    filters : shape (outputs, models, order); the states that whiten their residuals
    squares : the recent mean square of each one's innovations, in healthy variances
    present : the place of the regime, which is one past the last if none fits
    """

    names: tuple[str, ...]
    references: tuple[Reference, ...]
    filters: Array
    squares: Array
    present: int = 0

    @classmethod
    def fresh(cls, names: tuple[str, ...], references: tuple[Reference, ...]) -> "Regimes":
        """Before the first sample of a record."""
        unused = tuple(Reference(each.model, each.step, each.fed) for each in references)
        filters = np.zeros((len(references[0].model.outputs), len(names), k.ORDER))
        return cls(names, unused, filters, np.ones(len(names)))

    def __post_init__(self) -> None:
        if self.filters.shape[1:] != (len(self.references), k.ORDER):
            raise ValueError("the monitor's tables do not match")

    @property
    def name(self) -> str:
        return (*self.names, NONE_FITS)[self.present]

    @property
    def validities(self) -> dict[str, float]:
        """The reinforced validities of Elfelly et al. (2008), for the recent RMS errors."""
        errors = np.sqrt(self.squares) + k.TINY
        odds = errors.sum() / errors - 1
        return dict(zip(self.names, (odds / odds.sum()).tolist(), strict=True))

    def feed(self, u: Array, y: Array, first: int, own: list[Baseline]) -> list[tuple[int, str]]:
        """Take in samples in the user's units, from the row `first`. Returns each new regime."""
        from scipy.signal import lfilter

        errors, std = (
            np.empty((*y.T.shape, len(self.names))),
            self.references[0].model.channels.y.std,
        )
        for m, reference in enumerate(self.references):
            channels = reference.model.channels
            run = reference.run(channels.u.apply(u), channels.y.apply(y))[:, :, 0]
            errors[:, :, m] = ((y - channels.y.undo(run.T)) / std).T
        for each, filters, baseline in zip(errors, self.filters, own, strict=True):
            k.whiten(each, baseline.laws, filters)
            each /= np.sqrt(baseline.belief[-1, k.VARIANCE])
        tau = max(baseline.tau + baseline.laws[k.TIMING, k.DELAY] for baseline in own)
        memory, margin = max(6 * tau, 60.0), EVIDENCE * max(each.inflation for each in own)
        # The models start at rest, which the plant need not.
        used = ~np.isnan(y).all(axis=1) & (first + np.arange(len(y)) > 5 * tau)
        if not used.any():
            return []
        squares = np.fmin(errors[:, used] ** 2, (2 * UNKNOWN) ** 2)
        squares = np.nanmean(np.where(np.isnan(y[used].T)[:, :, None], np.nan, squares), axis=0)
        kept = 1 - 1 / memory
        recent = lfilter([1 / memory], [1, -kept], squares, 0, kept * self.squares[None])[0]
        self.squares = recent[-1]
        costs = memory * np.log(
            np.column_stack([recent + k.TINY, np.full(len(recent), UNKNOWN**2)])
        )
        rows, at, changes = first + np.flatnonzero(used), 0, []
        while len(later := np.flatnonzero(costs[at:, self.present] - costs[at:].min(1) > margin)):
            at += later[0]
            self.present = int(costs[at].argmin())
            changes.append((int(rows[at]), self.name))
        return changes
