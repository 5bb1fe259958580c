"""Forgetting only what new data can teach again.

Plain forgetting loosens every parameter. One that the new data do not show then follows whichever
of the others it was correlated with in training, and its covariance winds up.
"""

from collections.abc import Sequence

import numpy as np

from sysid_workbench.arrays import Array

UNSEEN = 0.05**2
"""A direction is unseen if a sample tells less of it than this share of what one did in training:
it is excited at under a twentieth of the amplitude."""
LOOSEST = 4.0
"""The variance of a direction stays below so many times what one memory's worth of training samples
would leave. So one that is weakly excited is remembered for longer."""
VAGUEST = 0.2**2
"""The most variance, of scaled parameters, that one sample counts as leaving. Forgetting thus keeps
its hold on what no data determine, such as a state's scale, or a pole that a zero cancels."""


def bounded(covariance: Array, noise: float) -> Array:
    """What a `covariance` for each sample counts as, where errors have the variance `noise`."""
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(axes * (variances / (1 + noise * np.abs(variances) / VAGUEST)) @ axes.T)


def span(forgetting: float, n_parameters: int) -> int:
    """Over how many rows the excitation is judged: about the memory, and enough to show it all."""
    memory = 1 / (1 - forgetting)
    return int(np.clip(max(5 * n_parameters, 100), memory, 10 * memory))


def unseen(information: Array, reference: Array, fixed: Sequence[int] = ()) -> Array:
    """An orthonormal basis, in columns, of the directions that a sample's mean `information` does
    not show. `reference` is the covariance that one sample of the training data would leave. The
    parameters at the places `fixed` have no part in them."""
    each = np.eye(len(reference))
    free = np.delete(each, list(fixed), axis=1)
    given = split(reference, each[:, list(fixed)])[0] if fixed else reference
    variances, axes = np.linalg.eigh(free.T @ given @ free)
    root = axes * np.sqrt(np.maximum(variances, 0.0))
    shares, directions = np.linalg.eigh(root.T @ free.T @ information @ free @ root)
    return np.asarray(free @ np.linalg.qr(root @ directions[:, shares < UNSEEN]).Q)


def capped(covariance: Array, before: Array, reference: Array, forgetting: float) -> Array:
    """The covariance, with no direction looser than `LOOSEST` allows or than it was `before`."""
    variances, axes = np.linalg.eigh(reference)
    sizes = np.sqrt(np.maximum(variances, 1e-15 * variances[-1]))
    root, whiten = axes * sizes, (axes / sizes).T
    shares, directions = np.linalg.eigh(whiten @ covariance @ whiten.T)
    along = directions.T @ whiten
    # Fewer samples than parameters cannot determine them, however short the memory.
    allowed = min(LOOSEST * (1 - forgetting), 1 / len(reference))
    most = np.maximum(allowed, np.sum(along @ before * along, axis=1))
    if (shares <= most).all():
        return covariance
    loose = root @ directions * np.sqrt(np.clip(shares, 0.0, most))
    return np.asarray(loose @ loose.T)


def split(covariance: Array, held: Array) -> tuple[Array, Array]:
    """The covariance if nothing moves along the columns of `held`, and the remainder.

    The remainder keeps its correlations, or the sum would be loose where training was firm.
    """
    across, own = covariance @ held, held.T @ covariance @ held
    kept = across @ np.linalg.lstsq(own, across.T)[0]
    return without(covariance - kept, held), (kept + kept.T) / 2


def without(covariance: Array, held: Array) -> Array:
    """The symmetric part of a covariance that is orthogonal to the columns of `held`."""
    for _ in range(2):
        covariance = (covariance - held @ (held.T @ covariance)).T
    return (covariance + covariance.T) / 2
