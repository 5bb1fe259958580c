"""Whether a record was logged under control: whether its inputs answer to its outputs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import Lagged
from sysid_workbench.estimation.control_law import control_law

MAX_ROWS = 10_000
ALONE = 0.95
"""A controller that explains this share of an input's moves is all that moves it."""


class Feedback(NamedTuple):
    """The inputs that are `controlled`, and those of them that are `unexcited` by anything else."""

    controlled: tuple[int, ...] = ()
    unexcited: tuple[int, ...] = ()


def find_feedback(record: Record) -> Feedback:
    """In an open loop, an output's noise says nothing of later inputs (Granger, 1969)."""
    record = record.head(MAX_ROWS)
    n_u, n_y = record.u.shape[1], record.y.shape[1]
    order = min(10, len(record.complete([])) // (15 * (n_u + n_y)))
    past_u, past_y = _taps("u", n_u, 1, 2 * order), _taps("y", n_y, 1, order)
    rows = record.complete(past_u + past_y + _taps("y", n_y, 2, 2))
    if not order or len(rows) < 5 * len(past_u + past_y):
        return Feedback()
    noise = np.full(record.y.shape, np.nan)
    noise[rows] = _errors(record.columns(past_u + past_y, rows), record.y[rows])
    laws = {j: _control_law(record, j, rows) for j in range(n_u)}
    answering = _answering(Record(record.u, noise), order) if np.nanstd(noise) > 1e-6 else []
    controlled = [j for j in range(n_u) if laws[j] or j in answering or _integrates(record, j)]
    if not controlled and _is_held_up(record, rows, order):
        controlled = list(range(n_u))
    return Feedback(tuple(controlled), tuple(j for j in controlled if laws[j] == "alone"))


def as_logged(found: Feedback, experiments: Sequence[Dataset]) -> Feedback:
    """What was `found`, corrected by any mode and setpoints, which tell it directly."""
    modes = [np.ones(len(each)) if each.mode is None else each.mode for each in experiments]
    manual, n_inputs = np.concatenate(modes) == 0, len(experiments[0].inputs)
    if manual.all():
        return Feedback() if n_inputs == 1 else found  # Other inputs may have other controllers.
    controlled, unexcited = set(found.controlled), set(found.unexcited)
    if n_inputs == 1 and any(each.mode is not None for each in experiments):
        controlled.add(0)
    logs = [(e.u, e.y, e.setpoints) for e in experiments if e.setpoints is not None]
    if len(logs) == len(experiments):
        u, y, r = (
            np.vstack([np.vstack([x, x[:1] * np.nan]) for x in side])
            for side in zip(*logs, strict=True)
        )
        by_hand = np.concatenate([np.append(mode == 0, True) for mode in modes])
        for j, i in np.ndindex(n_inputs, y.shape[1]):
            if law := control_law(np.where(by_hand, np.nan, u[:, j]), y[:, i], r[:, i]):
                moves = np.where(by_hand[1:], np.diff(u[:, j]), np.diff(r[:, i]))
                # What the law does not explain may be a test signal on top of it.
                alone = law.share > ALONE and not np.nan_to_num(moves).any()
                controlled.add(j)
                unexcited = unexcited | {j} if alone else unexcited - {j}
    return Feedback(tuple(sorted(controlled)), tuple(sorted(unexcited)))


def answers_at_once(record: Record, inputs: Sequence[int], gains: Array) -> bool:
    """Whether the outputs answer these `inputs` within their own row, though there is feedback.

    A controller moves its output against the measurement. So where the surprises of an input and an
    output clearly go together as the `gains`, shape (outputs, inputs), say, the plant has answered.
    """
    record = record.head(MAX_ROWS)
    n_y, n_u = gains.shape
    rows = record.complete(past := _taps("u", n_u, 1, 5) + _taps("y", n_y, 1, 5))
    if len(rows) < 5 * len(past):
        return False
    surprises = _errors(record.columns(past, rows), np.hstack([record.u[rows], record.y[rows]]))
    surprises /= np.linalg.norm(surprises, axis=0) + 1e-9
    deviations = surprises[:, -n_y:].T @ surprises[:, :n_u] * np.sqrt(len(rows))
    agreement = (deviations * np.sign(gains))[:, list(inputs)]
    return bool((agreement.max(axis=0) > 4).all() and agreement.min() > -4)


def _answering(noise: Record, order: int) -> list[int]:
    """The inputs that past noise clearly helps to predict, beyond the inputs' own past.

    Where an input acts at once, its own surprises pass for noise. A band-limited one is foretold by
    those too, but no better than by more of its own past.
    """
    own, heard = _taps("u", noise.u.shape[1], 1, 2 * order), _taps("y", noise.y.shape[1], 1, order)
    rows = noise.complete(own + heard)
    if len(rows) < 4 * len(own + heard):
        return []
    alone, helped = (
        np.mean(_errors(noise.columns(taps, rows), noise.u[rows]) ** 2, axis=0)
        for taps in (own, own + heard)
    )
    # About five deviations of chi-squared, and enough to matter.
    chance = (len(heard) + 10 * np.sqrt(len(heard)) + 10) / (len(rows) - len(own + heard))
    suspects = np.flatnonzero((alone > 1e-12) & (alone > np.exp(max(chance, 0.1)) * helped))
    return [j for j in suspects.tolist() if not _foretells_itself(noise, j, own, heard)]


def _foretells_itself(noise: Record, j: int, own: list[Lagged], heard: list[Lagged]) -> bool:
    """Whether three times as much of its `own` past predicts input j as well as noise does."""
    reach = own[-1].lag
    older = [Lagged("u", j, lag) for lag in range(reach + 1, 3 * reach + 1)]
    rows = noise.complete(own + heard + older)
    if len(rows) < 2 * len(own + older):
        return False
    longer, helped = (
        np.sum(_errors(noise.columns(taps, rows), noise.u[rows, j]) ** 2) / (len(rows) - len(taps))
        for taps in (own + older, own + heard)
    )
    return bool(longer < 1.05 * helped)


def _is_held_up(record: Record, rows: Indices, order: int) -> bool:
    """Whether the plant is clearly unstable, while its record does not grow.

    Under a strong dither, that is the only trace of the controller. Noise can push a pole past 1
    too, but not to the same place in a short and a long model.
    """
    n_u, n_y, rates = record.u.shape[1], record.y.shape[1], []
    for n in (max(order // 3, 1), order):
        table = record.columns(_taps("y", n_y, 1, n) + _taps("u", n_u, 0, 2 * order), rows)
        fit = np.linalg.lstsq(np.column_stack([table, np.ones(len(rows))]), record.y[rows], 1e-8)[0]
        companion = np.eye(n * n_y, k=-n_y)
        companion[:n_y] = fit[: n * n_y].reshape(n_y, n, n_y).transpose(2, 1, 0).reshape(n_y, -1)
        rates.append(np.log(np.abs(np.linalg.eigvals(companion)).max() + 1e-12))
    early, late = (np.ptp(part, axis=0) for part in np.array_split(record.y[rows], 2))
    agree = abs(rates[0] - rates[1]) < 0.1 * rates[1]
    return bool(agree and min(rates) * len(rows) > 15 and (late < 100 * early).all())


def _control_law(record: Record, j: int, rows: Indices) -> str:
    """Whether the moves of input j follow the outputs by a fixed law, on nearly every row.

    The inverse of a plant does that too, but on all rows, and without integral action. A controller
    breaks its law where the "setpoint" moves; if that never happens, it acts "alone".
    """
    moves = record.u[rows, j] - record.u[rows - 1, j]
    if np.mean(moves == 0) > 0.5:
        return ""
    outputs = record.columns(_taps("y", record.y.shape[1], 0, 2), rows)
    own = record.columns([Lagged("u", j, lag) for lag in (1, 2)], rows) @ [[1.0], [-1.0]]
    usual = np.median(np.abs(_errors(own, moves, robust=True)))
    # Integral action adds the setpoint to every move, and a difference takes it out.
    for table, target in ((outputs, moves), (np.diff(outputs, axis=0), np.diff(moves))):
        errors = np.abs(_errors(table, target, robust=True))
        if np.median(errors) < 0.05 * usual:
            if errors.max() > max(3 * usual, 30 * np.quantile(errors, 0.8)):
                return "setpoint"
            changes = np.diff(outputs.reshape(len(rows), -1, 3)).reshape(len(rows), -1)
            integral = _errors(changes, moves).std() > 3 * errors.std() + 1e-6
            return "alone" if integral and table is outputs else ""
    return ""


def _integrates(record: Record, j: int) -> bool:
    """Whether the moves of input j roughly follow the outputs' level, as under integral action.

    The inverse of a plant would need the input's own level too.
    """
    own, outputs = (
        [Lagged("u", j, lag) for lag in range(1, 13)],
        _taps("y", record.y.shape[1], 0, 2),
    )
    rows = record.complete(own + outputs)
    past, y = record.columns(own, rows), record.columns(outputs, rows)
    u, moves = past[:, :3], record.u[rows, j] - past[:, 0]
    if len(rows) < 30 * len(outputs) or np.mean(moves == 0) > 0.5:
        return False
    changes = np.diff(y.reshape(len(rows), -1, 3)).reshape(len(rows), -1)
    law, alone, proportional, inverse = (
        np.abs(_errors(np.hstack(tables), moves, robust=True)).mean() + 1e-9
        for tables in ((np.diff(u), y), (past,), (np.diff(u), changes), (u, y))
    )
    return bool(law < 0.8 * alone and law < 0.95 * proportional and inverse > 0.97 * law)


def _errors(table: Array, target: Array, robust: bool = False) -> Array:
    """Those of a linear fit with a constant. A `robust` one ignores the rows that it fits worst."""
    table, weight = np.column_stack([table, np.ones(len(table))]), np.ones(len(table))
    for _ in range(12 if robust else 1):
        fit = np.linalg.lstsq(table * weight[:, None], (target.T * weight).T, rcond=1e-10)[0]
        errors: Array = target - table @ fit
        if robust:
            weight = 1 / np.hypot(1, errors / (np.median(np.abs(errors)) + 1e-12))
    return errors


def _taps(source: str, n_channels: int, first: int, last: int) -> list[Lagged]:
    return [Lagged(source, j, lag) for j in range(n_channels) for lag in range(first, last + 1)]
