"""From training data to the posterior of their description, one output at a time."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array, Indices
from sysid_workbench.data.sparse import is_sparse
from sysid_workbench.engine.record import Record, bridged
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags
from sysid_workbench.estimation.linear_plant import arx_table
from sysid_workbench.estimation.paths import MAX_DELAY, Paths
from sysid_workbench.estimation.saturation import unclipped
from sysid_workbench.model.preparation import REST_ROWS, TrainingData, check_size
from sysid_workbench.selection.hypotheses import Fitted, Hypotheses
from sysid_workbench.selection.likelihood import Series
from sysid_workbench.selection.priors import KIND, Priors
from sysid_workbench.selection.sampler import Sampler

MAX_ROWS = 4000
"""A longer record is averaged in blocks, as far as its output is smooth, and then cut to this;
with several inputs, to half of it."""
REFUTED = 20.0
"""The log odds at which the data refute the sign that was given for a gain."""
RARE = 5.0
"""The log odds by which a run of integrators alone must beat the run of all kinds."""
PARSIMONY = 0.5
"""What a parameter must bring the chosen path nearer to the posterior's middle, in its spreads."""


class Description(NamedTuple):
    """Of one output, in scaled units and the record's own samples.

    `draws`, shape (draws, inputs), come from the posterior, and `best`, shape (inputs,), stands for
    them, with its `level` and the inputs that `balance` its integrators. `white` is the deviation
    of the white noise. The rest are probabilities.
    """

    draws: Paths
    best: Paths
    level: float
    balance: Array
    white: float
    drifts: float
    may_drift: float
    at_rest: float


def describe(data: TrainingData, noise: str, form: Mapping[str, object]) -> list[Description]:
    """`noise` is the setting of that name, and `form` fixes fields of the `Priors`."""
    check_size(4 * len(data.channels.u.names) + 1, data.n_values)
    n_outputs, found = data.record.y.shape[1], []
    for i, name in enumerate(data.channels.y.names):
        with progress.stage(i / n_outputs, (i + 1) / n_outputs, f"Describing {name}"):
            found.append(_describe(data, i, noise, form))
    return found


def _describe(data: TrainingData, i: int, noise: str, form: Mapping[str, object]) -> Description:
    known, record = data.knowledge, replace(data.record, y=data.record.y[:, [i]])
    series, block = _series(record, known.at_rest is not None)
    order = _main_first(series)
    series, back = replace(series, u=series.u[order]), np.argsort(order)
    given: dict[str, Any] = {name: value for name, value in form.items() if value is not None}
    priors = replace(_priors(data, series, block), noise=noise, **given)
    hypotheses = Hypotheses(series, priors, known.signs(len(order))[order])
    z = _sampled(hypotheses, bool(data.feedback.controlled))

    whitened = hypotheses.whitened(z)
    means, draws = (hypotheses.fitted(whitened, rng) for rng in (None, np.random.default_rng(0)))
    best = _representative(hypotheses, z, means)
    n, rates, part = len(series.y), (best.paths.gain * best.paths.integrates)[0], means.noise
    balance = series.u[:, 0] - best.ramp[0] / n * rates / (rates @ rates + 1e-300)
    lasting, load = part.memory > n / 10, part.load_swings(means.paths[:, 0])
    slow = part.coloured * lasting * (1 - part.through_plant)
    slow = np.hypot(slow, part.drift * n**0.5) + np.abs(means.ramp) * (not rates.any())
    moves = np.ptp(series.u, axis=1) > 0 if record.u.size else np.ones(1)
    tails = hypotheses.tails(z, whitened, draws.paths, np.random.default_rng(1))
    drawn, own = (
        replace(p, gain=(p.gain + tail) * moves, lead=p.lead * moves)
        for p, tail in ((draws.paths, tails), (best.paths, 0.0))
    )
    return Description(
        drawn[:, back].resampled(block),
        own[0, back].resampled(block),
        float(best.level[0]),
        balance[back],
        float(np.median(part.white)),
        float(np.mean(slow > np.maximum(part.white, load.clip(0.1)))),
        float(np.mean(np.hypot(slow, load * lasting) > 2 * part.white)),
        float(np.mean(part.start == 0)),
    )


def _priors(data: TrainingData, series: Series, block: int) -> Priors:
    """Narrowed to what is known, for a `series` whose rows each average a `block` of samples."""
    known, controlled = data.knowledge, bool(data.feedback.controlled)
    # No likelihood can tell a plant's answer within the same row from a controller's.
    reactive = known.loop != "open" and known.delay is None and _may_be_control(series)
    least, most = np.subtract(known.delays(controlled or reactive), 1.0)
    if not (least or data.channels.held or controlled):
        least = -0.5  # An input that is not held acts half a sample sooner.
    most = MAX_DELAY / len(series.u) if known.delay is None else most
    return Priors(
        len(series.y),
        (least / block if least > 0 or block == 1 else 0, most / block),
        _shares(series.u[0] - series.u[0].mean()),
        integrator={"integrating": True, "stable": False}.get(known.plant),
        may_be_unstable=known.plant == "unknown" and known.loop != "open",
        may_be_controlled=known.loop != "open" and most >= 0,
        at_rest=known.at_rest is not None,
    )


def _shares(u: Array) -> dict[float, float]:
    """The share of the input's deviation that passes each lag, up to a twentieth of the record."""
    from scipy.signal import lfilter

    taus = np.geomspace(0.1, max(len(u) / 20, 1), 16)
    left = np.array([lfilter([1 - p], [1, -p], u).std() + 1e-9 for p in np.exp(-1 / taus)])
    return dict(zip(taus, left / left[0], strict=True))


def _sampled(signed: Hypotheses, controlled: bool) -> Array:
    """Draws from the posterior. Gains of either sign are tried too, so that data can refute one."""
    guess = _guess(signed.series)

    def run(hypotheses: Hypotheses) -> Array:
        return _with_rare_kinds(hypotheses, Sampler(hypotheses, *guess).run(), guess, controlled)

    z, free = run(signed), replace(signed, signs=0 * signed.signs)
    if signed.signs.any() and signed.scores(z).max() < free.scores(run(free)).max() - REFUTED:
        raise WorkbenchError(
            "No linear model of these data agrees with what is given as known of the plant. "
            "Check the sign of the gain, the delay, and whether it settles."
        )
    return z


def _with_rare_kinds(
    hypotheses: Hypotheses, z: Array, guess: tuple[Array, complex], controlled: bool
) -> Array:
    """The draws z, or better ones of an integrating or an unstable plant.

    While the likelihood is still weak, slow lags imitate both, and their own particles die out. So
    each gets a run of its own where it is possible: an integrator if a lag is about as slow as the
    record, and an unstable plant under feedback.
    """
    priors, found = hypotheses.priors, hypotheses.priors.paths(z[:, 1:], hypotheses.inputs)
    slow = np.mean((found.tau1[:, 0] > priors.n_rows / 10) & (found.integrates[:, 0] == 0)) > 0.9
    possible = {
        1.0: slow and priors.integrator is None,
        0.0: controlled and z.shape[1] == 2 and priors.may_be_unstable and not priors.integrator,
    }
    for kind in (kind for kind in possible if possible[kind]):
        theirs = Sampler(replace(hypotheses, priors=replace(priors, kind=kind)), *guess).run()
        theirs[:, 1, KIND] = kind
        if np.median(hypotheses.scores(theirs)) > np.median(hypotheses.scores(z)) + RARE * kind:
            z = theirs
    return z


def _series(record: Record, after_rest: bool) -> tuple[Series, int]:
    """The record as the likelihood reads it, and how many of its rows make one there."""
    y = unclipped(record.y[:, 0])
    u = record.u if record.u.size else np.zeros((len(y), 1))
    stretches = np.split(np.arange(len(y)), np.add(record.breaks, 1, dtype=int, casting="unsafe"))
    for rows in stretches if after_rest else ():
        y[rows[: REST_ROWS - 1]] = np.nan  # One measurement must not count many times.
    y[np.isnan(u).any(axis=1)] = np.nan
    most = max(MAX_ROWS // u.shape[1], MAX_ROWS // 2)
    block = -(-len(y) // most)
    stretches = [part for rows in stretches for part in _unbroken(u, rows)]
    sparse = is_sparse(y)
    while block > 1 and not sparse and np.nanmean((y[block:] - y[:-block]) ** 2) > 0.02:
        block -= 1
    us, ys, edges = [], [], [0]
    for rows in stretches:
        rows = rows[: min(len(rows) // block, most - edges[-1]) * block]
        if len(rows) and not np.isnan(y[rows]).all():
            us.append(bridged(u[rows]).reshape(-1, block, u.shape[1]).mean(axis=1))
            # An output's block ends with the first row of the input's, so that it stays causal.
            late = np.append(np.full(block - 1, np.nan), y[rows])[: len(rows)]
            ys.append(_means(late.reshape(-1, block), sparse))
            edges.append(edges[-1] + len(ys[-1]))
    # Rounded, or the last digits that a change of units leaves would send the sampler another way.
    u, y = np.concatenate(us).T.copy().round(7), np.concatenate(ys).round(7)
    return Series(u, y, np.array(edges)), block


def _means(blocks: Array, sparse: bool) -> Array:
    """Of each row. One value of a `sparse` output stands for its whole block."""
    return np.asarray(
        np.ma.masked_invalid(blocks).mean(1).filled(np.nan) if sparse else blocks.mean(1)
    )


def _unbroken(u: Array, rows: Indices) -> list[Indices]:
    """These rows, cut at each gap in the inputs, after which the plant's state is unknown.

    A gap of up to three rows, across which the inputs hardly change, hides nothing.
    """
    known = rows[~np.isnan(u[rows]).any(axis=1)]
    steps, changes = np.diff(known), np.abs(np.diff(u[known], axis=0)).max(axis=1, initial=0)
    cuts = np.flatnonzero((steps > 4) | ((steps > 1) & (changes > 0.1)))
    return [np.arange(part[0], part[-1] + 1) for part in np.split(known, cuts + 1) if len(part)]


def _may_be_control(series: Series) -> bool:
    """Whether the main input moves in most rows, and smoothly, as a controller's output does."""
    u, moves = series.u[0], np.diff(series.u[0])
    return bool(np.mean(moves != 0) > 0.5 and moves.var() < u.var())


def _main_first(series: Series) -> Indices:
    """The inputs, by how much of the output a bank of lags of each explains."""
    if len(series.u) == 1:
        return np.zeros(1, dtype=int)
    n, known, none = len(series.y), ~np.isnan(series.y), np.zeros(4)
    bank = Paths(1 + none, none, np.geomspace(1, n / 6, 4), none, none, none, none, none)
    columns = np.array([bank.respond(u - u[0])[:, known] for u in series.u])
    table = (columns - columns.mean(axis=-1, keepdims=True)).reshape(-1, known.sum())
    weights = np.linalg.solve(
        table @ table.T + 1e-3 * n * np.eye(len(table)), table @ series.y[known]
    )
    return np.argsort(-np.einsum("jbk,jb->jk", columns, weights.reshape(-1, 4)).std(axis=1))


def _guess(series: Series) -> tuple[Array, complex]:
    """The dead times of linear ARX, and its slowest pole. A long dead time, a sharp resonance or an
    unstable pole is too narrow a peak to be found by chance."""
    record = Record(series.u.T, series.y[:, None])
    with suppress(WorkbenchError):
        lags = choose_lags(record)
        own = arx_table(record, lags)[0, : lags.na[0]]
        slowest = max(np.roots(np.append(1, -own)), key=abs, default=0.5)
        return np.subtract(lags.nk, 1.0), complex(np.log(slowest + 1e-9j))
    return np.zeros(len(series.u)), -1 + 0j


def _representative(hypotheses: Hypotheses, z: Array, means: Fitted) -> Fitted:
    """The one hypothesis that stands for the draws z."""
    chosen = _polished(hypotheses, _central(z, means, hypotheses.priors))
    if hypotheses.scores(chosen)[0] < np.quantile(means.score, 0.02) - len(hypotheses.inputs):
        chosen = _polished(hypotheses, z[np.argmax(means.score)])  # The parts did not go together.
    return hypotheses.fitted(hypotheses.whitened(chosen))


@np.errstate(all="ignore")
def _polished(hypotheses: Hypotheses, z: Array) -> Array:
    """Nearer the peak, by steps so short that only what the data determine well can move."""
    rng, z = np.random.default_rng(0), z[None]
    fitted = hypotheses.fitted(hypotheses.whitened(z))
    for _ in range(8):
        new = hypotheses.improved(z, 0.003 / fitted.residual.clip(0.01, 1), rng, 0.0)
        then = hypotheses.fitted(hypotheses.whitened(new))
        if then.residual < fitted.residual and then.score > fitted.score - 1:
            z, fitted = new, then
    return z


def _central(z: Array, means: Fitted, priors: Priors) -> Array:
    """For each input, the simple path whose step response lies nearest to the draws' median."""
    kinds = [means.paths.integrates[:, 0] > 0, means.paths.tau1[:, 0] < 0]
    usual = np.all([kind == (kind.mean() > 0.7) for kind in kinds], axis=0)
    central = z[usual][np.argmax(means.score[usual])].copy()
    for j in range(z.shape[1] - 1):
        paths = means.paths[:, j]
        acts = paths.gain != 0
        steps = paths.step_responses(np.geomspace(1, min(paths.settling, priors.n_rows), 40))
        misses = np.sqrt(np.mean((steps - np.median(steps, axis=0)) ** 2, axis=1))
        losses = misses / (np.median(misses) + 1e-300) + PARSIMONY * paths.size
        barred = ~usual | (acts != (acts.mean() > 0.5))
        central[1 + j] = z[np.lexsort([losses, barred])[0], 1 + j]
    return np.asarray(central)
