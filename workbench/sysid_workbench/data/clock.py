"""Whether sample times are regular, regular with skipped samples, or irregular."""

from collections.abc import Callable, Sequence

import numpy as np

from sysid_workbench.arrays import Array, Indices, Mask
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.remedies import Remedy

JITTER = 0.25
"""How far a time step may be from the sample time, as a share of it, on a regular clock."""


def check_increasing(
    times: Array,
    rows: Indices | None = None,
    spelled: Callable[[int], str] | None = None,
    remedies: Sequence[Remedy] = (),
) -> None:
    """Refuse a time that repeats or goes backwards.

    `rows` are the numbers to call the times by, and `spelled` gives a row's time as its file does.
    """
    steps = np.diff(times)
    if (steps <= 0).any():
        at = int(np.argmax(steps <= 0)) + 1
        fault = "repeats" if steps[at - 1] == 0 else "goes backwards"
        rows = np.arange(len(times)) if rows is None else rows
        now, before = (spelled(rows[i]) if spelled else f"{times[i]:.12g}" for i in (at, at - 1))
        raise WorkbenchError(
            f"The time {fault} in row {rows[at]} ({now} after {before}). "
            "Each row must be later than the one before.",
            *remedies,
        )


def regular_step(times: Array) -> float | None:
    """The sample time of increasing times that only jitter around one rate, or else None."""
    steps = np.diff(times)
    extremes = np.array([steps.min(), steps.max()])
    # Large times, such as seconds since 1970, leave rounding noise in the mean's last digits.
    decimals = int(-np.log10(np.spacing(np.abs(times[[0, -1]]).max()) / len(steps)))
    mean = float(f"{round(float(steps.mean()), decimals) or steps.mean():.12g}")
    # Jitter averages out over a quarter of the record, and a change of rate does not.
    window = max(len(steps) // 4, 1)
    spans = times[window:] - times[:-window]
    local = np.array([spans.min(), spans.max()]) / window
    steady = np.abs(local / mean - 1).max() <= 0.02 + 2 * JITTER / np.sqrt(window)
    if not (steady and np.abs(extremes / mean - 1).max() <= JITTER):
        return None
    # The roundest step that drifts no more over the record than the clock jitters: 1 for 1.00003.
    jitter = min(np.ptp(times - times[0] - steps.mean() * np.arange(len(times))), mean / 2)
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 13))
    return next((step for step in rounded if abs(step - mean) * len(steps) <= jitter), mean)


def sample_numbers(times: Array) -> Indices | None:
    """Each time's place on a regular clock that may skip samples; None if there is no such clock.

    Times that are all multiples of one step are not enough. Skips must look like accidents: few,
    and not following one another as they do when the rate has changed.
    """
    if len(times) < 2 or regular_step(times) is not None:
        return np.arange(len(times))
    steps = np.diff(times)
    skips = steps > 1.5 * np.median(steps)
    if not 0 < skips.mean() <= 0.25 or not _accidental(skips):
        return None
    spans = steps / steps[~skips].mean()
    counts = np.where(skips, np.rint(spans), 1)
    # After a long outage a logger may resume at any phase.
    on_clock = (np.abs(spans - counts) <= JITTER) | (counts >= 5)
    if not on_clock.all() or counts.sum() > 100 * len(times):
        return None
    numbers = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
    unbroken = np.concatenate([[0], np.cumsum(steps[~skips])])
    return None if regular_step(unbroken) is None else numbers


def _accidental(skips: Mask) -> bool:
    """Whether the longest run of skips is one that chance would give."""
    runs = np.diff(np.flatnonzero(np.concatenate([[True], ~skips, [True]]))) - 1
    if len(skips) < 50:
        return bool(runs.max() == 1 and not skips[-1])
    return bool(len(skips) * skips.mean() ** runs.max() > 0.001)
