"""Minimal realisations of linear systems, with their poles, zeros and gains."""

from typing import Any

import numpy as np

from sysid_workbench.analysis.view import StateSpaceView
from sysid_workbench.arrays import Array, Indices

Matrices = tuple[Array, Array, Array, Array]

TOLERANCE = 1e-10
"""Directions weaker than this count as none. The matrices must be in scaled units."""
ROUNDING = 1e-13
"""Entries below this are set to zero. Noise of that size in a delay line of 70 samples would
scatter its poles from the origin onto a circle of radius 0.65."""
LEAK = 1e-10
"""An integrator's gain is computed as if it leaked at this rate."""
ENDLESS = 1e-5 / LEAK
"""A scaled gain above this is that of an integrator."""


def scaled(view: StateSpaceView, x: Array, u: Array) -> Matrices:
    """The Jacobians there, with every state, input and output in units of its usual size."""
    (a, b, c, d), per_x = view.jacobians(x, u), view.state_std[:, None]
    per_u, per_y = view.channels.u.std, view.channels.y.std[:, None]
    return a * per_x.T / per_x, b * per_u / per_x, c * per_x.T / per_y, d * per_u / per_y


def minimal(a: Array, b: Array, c: Array, d: Array) -> tuple[Matrices, Indices]:
    """The fewest states with the same response, and the original state that each stands for.

    Each is that state together with the effect of the dropped ones on later outputs.
    """
    return _without_unseen(*_reduced(a, b, c, d), [0.0])


def poles(a: Array, b: Array, c: Array, d: Array) -> Any:
    """Those of the minimal system that are not at the origin, largest first.

    They are found before delay lines are merged, which would blur theirs into a ring.
    """
    values = eigenvalues(_reduced(a, b, c, d)[0][0])
    return values[np.abs(values) > 1e-8]


def wired(a: Array, b: Array, c: Array, d: Array) -> tuple[Matrices, Indices]:
    """Only the states on a path from an input to an output, and which those are."""
    kept = np.flatnonzero(connected(a, c) & connected(a.T, b.T))
    return (a[np.ix_(kept, kept)], b[kept], c[:, kept], d), kept


def connected(a: Array, c: Array) -> Any:
    """Whether any output depends on each state, by the wiring alone."""
    seen = (c != 0).any(axis=0)
    while not np.array_equal(seen, more := seen | (a[seen] != 0).any(axis=0)):
        seen = more
    return seen


def eigenvalues(a: Array) -> Any:
    """Largest first."""
    values = np.linalg.eigvals(a)
    return values[np.argsort(-np.abs(values), kind="stable")]


def gains(a: Array, b: Array, c: Array, d: Array) -> Array:
    """In steady state, shape (outputs, inputs); NaN for an integrator."""
    if np.any(np.abs(np.linalg.eigvals(a) - 1) < 1e-8):
        return np.full(d.shape, np.nan)
    return np.asarray(c @ np.linalg.solve(np.eye(len(a)) - a, b) + d)


def leaky_gains(a: Array, b: Array, c: Array, d: Array, leak: float = LEAK) -> Array:
    """The same if every state leaked at this rate, which gives an integrator a gain."""
    return np.asarray(c @ settled(a, b, leak) + d)


def settled(a: Array, push: Array, leak: float = LEAK) -> Array:
    """The states in which each column of a constant `push` ends, with that leak."""
    try:
        return np.asarray(np.linalg.solve((1 + leak) * np.eye(len(a)) - a, push))
    except np.linalg.LinAlgError:  # Two integrators square the leak, and rounding loses it.
        return settled(a, push, 100 * leak)


def ramps(a: Array, b: Array, c: Array, d: Array) -> tuple[Array, Array]:
    """How many times each output integrates each input, and what is left: the gain, the change in
    a sample, or the change of that. Both have the shape (outputs, inputs)."""
    gain, slow, slower = (leaky_gains(a, b, c, d, leak) for leak in (LEAK, 1e-5, 1e-6))
    twice = np.abs(slower) > 50 * np.abs(slow)
    orders = np.where(np.abs(gain) > ENDLESS, 1 + twice, 0)
    # Two leaks give the rate of a pole that is only nearly 1, since 1/gain is linear in the leak.
    with np.errstate(all="ignore"):
        rate = 99 * LEAK / (1 / leaky_gains(a, b, c, d, 100 * LEAK) - 1 / gain)
    return orders, np.choose(orders, [gain, rate, slower * 1e-12])


def first_answers(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The samples until each output first answers each input; -1 if it never does.

    What comes before an answer twenty times as large is a fit's noise, and does not count.
    """
    first, largest = np.where(np.abs(d) > 1e-9, 0, -1), np.abs(d)
    for sample in range(1, len(a) + 1):
        answer, b = np.abs(c @ b), a @ b
        first[answer > np.maximum(20 * largest, 1e-9)] = sample
        largest = np.maximum(largest, answer)
    return first


def frequency_response(matrices: Matrices, cycles: Array) -> Any:
    """Returns the response of discrete `matrices` at these `cycles` a sample, shape (frequencies,).

    It is complex, with the shape (frequencies, outputs, inputs).
    """
    from scipy.linalg import schur

    a, b, c, d = matrices
    if not len(a):
        return np.tile(d.astype(complex), (len(cycles), 1, 1))
    if len(c) < b.shape[1]:  # The work grows with the inputs, and the dual system has fewer.
        return frequency_response((a.T, c.T, b.T, d.T), cycles).transpose(0, 2, 1)
    triangle, basis = schur(a, "complex")
    z = (1 + 1e-14) * np.exp(2j * np.pi * cycles)[:, None]
    x = np.tile((basis.conj().T @ b)[:, None], (1, len(z), 1))
    for i in reversed(range(len(a))):  # Back substitution, for all frequencies at once.
        x[i] = (x[i] + np.tensordot(triangle[i, i + 1 :], x[i + 1 :], 1)) / (z - triangle[i, i])
    return np.einsum("on,nfi->foi", c @ basis, x) + d


def zeros(a: Array, b: Array, c: Array, d: Array) -> Any:
    """The finite transmission zeros, by the reduction of Emami-Naeini and Van Dooren (1982)."""
    for _ in range(2):  # The system, and then its dual, until D is square and regular.
        while True:
            left, sizes, _ = np.linalg.svd(d)
            rank = int(np.sum(sizes > TOLERANCE))
            c, d, undriven = left.T[:rank] @ c, left.T[:rank] @ d, left.T[rank:] @ c
            _, sizes, right = np.linalg.svd(undriven)
            if not (lost := int(np.sum(sizes > TOLERANCE))):
                break
            a, b, c = right @ a @ right.T, right @ b, c @ right.T
            c, d = np.vstack([a[:lost, lost:], c[:, lost:]]), np.vstack([b[:lost], d])
            a, b = a[lost:, lost:], b[lost:]
        a, b, c, d = a.T, c.T, b.T, d.T
    return eigenvalues(a - b @ np.linalg.solve(d, c))


def _reduced(a: Array, b: Array, c: Array, d: Array) -> tuple[Matrices, Indices]:
    """Minimal, but for modes at the origin that no output sees."""
    (a, b, c, d), kept = wired(a, b, c, d)
    rows, spread = _spanning(a, b)  # Only the states that the inputs reach.
    a = _rounded(a[rows] @ spread)
    others = [pole for pole in eigenvalues(a) if pole and pole.imag >= 0]
    return _without_unseen((a, b[rows], c @ spread, d), kept[rows], others)


def _without_unseen(matrices: Matrices, kept: Indices, at: list[Any]) -> tuple[Matrices, Indices]:
    """Pole by pole: over a long delay, one test of them all would trade a zero near the origin for
    a ring of poles."""
    a, b, c, d = matrices
    for pole in at:
        while (unseen := _unseen(a, c, pole)).size:
            rows, dropped = _fixing(unseen, first=False)
            effect = _rounded(unseen[rows] @ np.linalg.inv(unseen[dropped]))
            a = _rounded(a[np.ix_(rows, rows)] - effect @ a[np.ix_(dropped, rows)])
            b, c, kept = b[rows] - effect @ b[dropped], c[:, rows], kept[rows]
    return (a, b, c, d), kept


def _spanning(a: Array, b: Array) -> tuple[Indices, Array]:
    """Entries that fix any state reached through b, and the matrix that gives it from them."""
    basis, new = np.empty((len(a), 0)), b
    while new.size and basis.shape[1] < len(a):
        for _ in range(2):  # Once more, for what rounding left.
            new = new - basis @ (basis.T @ new)
        directions, sizes, _ = np.linalg.svd(new, full_matrices=False)
        basis = np.hstack([basis, directions[:, sizes > TOLERANCE]])
        new = a @ directions[:, sizes > TOLERANCE]
    if not basis.size:
        return np.empty(0, dtype=int), basis
    rows, _ = _fixing(basis, first=True)
    return rows, _rounded(basis @ np.linalg.inv(basis[rows]))


def _unseen(a: Array, c: Array, pole: complex) -> Array:
    """A real basis of the modes at this pole that no output sees (Hautus' test)."""
    test = np.vstack([a - (pole if pole.imag else pole.real) * np.eye(len(a)), c])
    reads, free = np.abs(test) > TOLERANCE, np.ones(len(a), dtype=bool)
    # A row that reads one entry alone makes it zero, which spares the work on a delay line.
    while (alone := reads.sum(axis=1) == 1).any():
        free &= ~reads[alone].any(axis=0)
        reads &= free
    _, sizes, directions = np.linalg.svd(test[:, free], full_matrices=False)
    modes = np.zeros((len(a), int(np.sum(sizes <= TOLERANCE))), dtype=test.dtype)
    modes[free] = directions[sizes <= TOLERANCE].conj().T
    if not (pole.imag and modes.size):
        return modes.real
    basis, sizes, _ = np.linalg.svd(np.hstack([modes.real, modes.imag]), full_matrices=False)
    return np.asarray(basis[:, sizes > 1e-3])


def _fixing(basis: Array, first: bool) -> tuple[Indices, Indices]:
    """The entries that stay and those that go: as many as fix a vector in the `basis` are taken
    from the `first` ones and stay, or else from the last ones and go."""
    from scipy.linalg import qr

    preference = np.geomspace(1, 0.01, len(basis))  # Hidden states and outputs come before inputs.
    order = qr(basis.T * (preference if first else preference[::-1]), pivoting=True)[2]
    chosen, others = map(np.sort, np.split(order, [basis.shape[1]]))
    return (chosen, others) if first else (others, chosen)


def _rounded(matrix: Array) -> Array:
    return np.where(np.abs(matrix) < ROUNDING, 0.0, matrix)
