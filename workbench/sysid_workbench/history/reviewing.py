"""From one loop's history to its review."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.arrays import Array
from sysid_workbench.control.loop import Loop
from sysid_workbench.control.pid.simc import Gains
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import filled
from sysid_workbench.data.stretches import runs
from sysid_workbench.errors import Cancelled, WorkbenchError, WorkbenchWarning
from sysid_workbench.estimation.control_law import control_law
from sysid_workbench.estimation.threads import one_thread
from sysid_workbench.families.process import ProcessModel
from sysid_workbench.history.experiments import Found, advice, experiments_in
from sysid_workbench.history.oscillation import oscillation
from sysid_workbench.history.process_numbers import process_numbers
from sysid_workbench.history.review import Outcome, Review
from sysid_workbench.history.trend import Trend, compression_error
from sysid_workbench.history.tuning import Tuning, margins_of, proposal, replayed
from sysid_workbench.history.valve import SURE, Stiction, find_stiction
from sysid_workbench.model.model import Model

MAX_ROWS = 3000
"""Of the blocks that a model or a valve is fitted to."""
RESOLUTION = 25
"""A response time spans from so many blocks to twice as many."""
MAX_REPLAY = 20_000
BLUR = 3.0
"""Compression may bend a response by so many times its usual error, which does not average out."""
_COARSE = (
    "The loop follows its setpoint within a sample of this log, which so shows neither its tuning "
    "nor its valve, and little of the plant. Export it with a shorter step."
)
_UNTESTED = (
    "Only the valve's own leaps have moved the plant, so its model is rough, and no tuning is "
    "proposed. Once the valve is mended, step the setpoint."
)


def review_loop(
    data: Dataset,
    tuning: Tuning | Mapping[str, Any] | None = None,
    *,
    input: str | None = None,
    output: str | None = None,
) -> Review:
    """Returns the review of a loop: its valve, its plant, its tuning, and a better one.

    Parameters
    ----------
    data : Dataset
        The loop's history, with its setpoints and, if it is logged, its mode.
    tuning : mapping, optional
        The present settings in the ideal form, as in ``{"Kc": 2, "Ti": 60}``, in the log's units.
        By default they are inferred. With them, the data need no input.
    input, output : str, optional
        The controller's output and its measurement; by default the first of each.
    """
    if isinstance(data, Dataset) and not data.inputs:
        data = _with_input(data, tuning, output)
    trend = Trend.of(data, input, output)
    if np.isnan(trend.r).all():
        raise WorkbenchError(
            f'A review needs the setpoint of "{trend.names[1]}". Give setpoints= to read or to '
            "Dataset. Without one, use find_experiments."
        )
    with one_thread():
        return _reviewed(trend, tuning)


def _reviewed(trend: Trend, given: Tuning | Mapping[str, Any] | None) -> Review:
    tuning, notes = None if trend.is_too_coarse else _inferred(trend), trend.left_out()
    if given is not None:
        inferred, tuning = tuning, Tuning.given(given, tuning.action if tuning else "reverse")
        if inferred and not (inferred.sign == tuning.sign and 0.7 < inferred.Kc / tuning.Kc < 1.4):
            notes.append(
                f"The log shows another tuning than the given one: {inferred}. A control system's "
                "gain is often in per cent of each span, and this one is in the log's units."
            )
    elif not tuning and trend.controlled.any() and not trend.is_too_coarse:
        notes.append("No one PID explains the controller's output. If you know it, give tuning=.")
    tuning = _labelled(tuning, trend)
    swing = oscillation(trend.r - trend.y, trend.controlled, trend.step)
    found, period = experiments_in(trend), swing.period / trend.step if swing else 0.0
    sign = tuning.sign if tuning else 0.0
    valve = None if trend.is_too_coarse else _valve(trend, found, period, sign)
    suspect = None
    if valve and valve.evidence < SURE:
        notes.append(
            f"The valve may stick, by about {valve.band:.2g}. To tell, move it in manual by steps "
            "smaller than that, one way and back."
        )
        valve, suspect = None, valve
    # A tuning needs dynamics that a known move has shown.
    unfit = _COARSE if trend.is_too_coarse else "" if found else _UNTESTED
    if valve and not found:  # Each leap of the valve is a step test.
        found = _busiest(trend, int(period / 4) or RESOLUTION)
    block = max(1, min((each.response for each in found), default=0) // RESOLUTION)
    rows = _within(found, block)

    def behind(own: Stiction | None) -> tuple[Dataset, ...]:
        position = own.position(trend.u) if own else trend.u
        return tuple(trend.alone(a, b, block, position) for a, b in rows)

    experiments = behind(valve)
    first, stop = _longest(trend, block)
    shares = float(trend.automatic.mean()), float(trend.faults["saturation"].mean())
    review = Review(trend.alone(first, stop, block), shares, tuning, swing, valve, experiments)
    if not (experiments and (model := _model(experiments, tuning, valve))):
        return replace(review, notes=(*notes, _COARSE if trend.is_too_coarse else advice(trend)))
    # Without an experiment, a small leap and a high gain look the same.
    doubt = 1.0 if unfit is _UNTESTED else _doubt(trend, rows, valve)
    review = replace(review, model=model, process=process_numbers(model, doubt))
    if unfit:
        return replace(review, notes=(*notes, unfit))
    try:
        loop = Loop(model)
        rival = suspect and _model(behind(suspect), tuning, suspect)
        proposed = _labelled(proposal(loop, tuning, [Loop(rival)] if rival else []), trend)
    except Cancelled:
        raise
    except WorkbenchError as error:
        return replace(review, notes=(*notes, f"No tuning is proposed. {error}"))
    if not proposed:
        notes.append(
            "No tuning is safe on all the plants that the history allows. Run a step test."
        )
    # Each leap that the valve's model mistimes would pass for an upset.
    logged = None if valve else review.excerpt
    named = {"present": tuning, "proposed": proposed}
    outcomes = {name: _outcome(own, loop, model, logged) for name, own in named.items() if own}
    return replace(review, proposed=proposed, outcomes=outcomes, notes=tuple(notes))


def _with_input(
    data: Dataset, given: Tuning | Mapping[str, Any] | None, output: str | None
) -> Dataset:
    """With the controller's output worked out from its tuning, from 0 in each automatic stretch."""
    from scipy.signal import lfilter

    if given is None or data.setpoints is None:
        raise WorkbenchError(
            "Without the controller's output, a review needs the setpoint and the tuning, as in "
            'review_loop(data, {"Kc": 2, "Ti": 60}).'
        )
    data = filled(data)
    trend = Trend.of(
        data.replace(u=np.arange(len(data)), inputs=["controller output"]), None, output
    )
    of_r, of_y, own = Tuning.given(given, "reverse").polynomials(trend.step)
    u = np.full(len(trend.y), np.nan)
    for first, stop in runs(trend.controlled):
        r, y = (each[first:stop] - trend.y[first] for each in (trend.r, trend.y))
        u[first:stop] = lfilter(of_r, own, r) - lfilter(of_y, own, y)
    return trend.data.replace(u=u)


def _labelled(tuning: Tuning | None, trend: Trend) -> Tuning | None:
    return tuning and replace(tuning, channels=trend.names, units=trend.data.units)


def _inferred(trend: Trend) -> Tuning | None:
    if not (law := control_law(np.where(trend.controlled, trend.u, np.nan), trend.y, trend.r)):
        return None
    return replace(Tuning.of(Gains(*law[:4]), trend.step), weight=law.weight)


def _valve(trend: Trend, found: Sequence[Found], period: float, sign: float) -> Stiction | None:
    """It is sought in the experiments, and then wherever the controller travels most."""
    scales = [each.response for each in found] + [period / 4] * bool(period)
    response = int(max(scales, default=0)) or RESOLUTION
    block = max(1, response // RESOLUTION)
    wanted = trend.usable.copy()
    if wanted.sum() > MAX_ROWS * block:
        wanted[:] = False
        for first, stop in _within(found, block, MAX_ROWS // 2):
            wanted[first:stop] = True
        for first, stop in _within(
            _busiest(trend, response), block, MAX_ROWS - wanted.sum() // block
        ):
            wanted[first:stop] = True
    stretches = [(first, stop) for first, stop in runs(wanted) if stop - first >= 20 * block]
    return find_stiction(trend.u, trend.y, stretches, block, sign) if stretches else None


def _busiest(trend: Trend, response: int) -> list[Found]:
    """The usable stretches in pieces, by the variance of the input in each."""
    size, pieces = 500 * max(1, response // RESOLUTION), []
    for first, stop in runs(trend.usable).tolist():
        edges = np.linspace(first, stop, -(-(stop - first) // size) + 1).astype(int).tolist()
        pieces += [
            Found(a, b, response, float(trend.u[a:b].var() * (b - a)))
            for a, b in pairwise(edges)
            if b - a >= size // 10
        ]
    return sorted(pieces, key=lambda each: -each.information)


def _within(found: Sequence[Found], block: int, most: int = MAX_ROWS) -> list[tuple[int, int]]:
    """The rows of the first of these that fit into the `most` blocks."""
    chosen: list[tuple[int, int]] = []
    for each in found:
        if (count := min((each.stop - each.first) // block, most)) >= 20:
            if chosen and count < (each.stop - each.first) // block:
                continue
            chosen.append((each.first, each.first + count * block))
            most -= count
    return chosen


def _longest(trend: Trend, block: int) -> tuple[int, int]:
    """The rows of the longest stretch in automatic or, with none to speak of, the first rows."""
    first, stop = max(runs(trend.controlled).tolist(), key=np.diff, default=(0, 0))
    first, stop = (first, stop) if stop - first >= 20 * block else (0, len(trend.u))
    return first, min(stop, first + MAX_REPLAY * block)


def _model(
    experiments: Sequence[Dataset], tuning: Tuning | None, valve: Stiction | None
) -> Model | None:
    """None unless the gain is surely of the sign that the controller needs: the inverse of the
    controller, which has the other sign, fits any loop that only upsets move."""
    closed = any(each.mode is not None and each.mode.any() for each in experiments)
    bare = (
        [each.replace(setpoints=None, mode=None) for each in experiments] if valve else experiments
    )
    with (
        progress.stage(0.2, 0.9),
        warnings.catch_warnings(action="ignore", category=WorkbenchWarning),
    ):
        try:
            model = ProcessModel().fit(bare, loop="closed" if closed else "open")
            best = model.posterior.best if model.posterior else None
            # An unstable plant's steady gain opposes its controller. This pole stands for a drift.
            if best and tuning and best.tau1.item() < 0 < best.gain.item() * tuning.sign:
                model = ProcessModel().fit(bare, loop="closed", plant="stable")
        except Cancelled:
            raise
        except WorkbenchError:
            return None
    if not (model.posterior and model.can_simulate):
        return None
    signs: Array = np.sign(model.posterior.draws.gain)
    own = np.sign(model.posterior.best.gain.item())
    sure = own and np.mean(signs == own) >= 0.95 and (not tuning or own == tuning.sign)
    return model if sure else None


def _doubt(trend: Trend, rows: Sequence[tuple[int, int]], valve: Stiction | None) -> float:
    """The share by which compression and a valve's band leave the signals themselves in doubt."""
    best = [trend.y[first:stop] for first, stop in rows[:4]]
    blur = BLUR * compression_error(np.concatenate(best)) / np.mean([*map(np.ptp, best)])
    return float(np.hypot(blur, (valve.high - valve.low) / valve.band / 2 if valve else 0.0))


def _outcome(tuning: Tuning, loop: Loop, model: Model, data: Dataset | None) -> Outcome:
    own, worst = margins_of(tuning, loop)
    if data is None or data.setpoints is None or np.isinf(own.peak) or not np.all(data.mode):
        return Outcome(own, worst, None, None)
    if np.isnan(logged := (data.setpoints[:, 0], data.u[:, 0], data.y[:, 0])).any():
        return Outcome(own, worst, None, None)
    return Outcome(own, worst, *replayed(tuning, model, *logged))
