"""One output under watch: from a score past its limit, through the verdict, to a new normal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.model.monitoring import diagnosis
from sysid_workbench.model.monitoring import kernels as k
from sysid_workbench.model.monitoring.baseline import Baseline, blank_sums
from sysid_workbench.model.monitoring.diagnosis import EVIDENCE, PASSING, Change, Verdict
from sysid_workbench.storable import storable

DEAD = "dead sensor"
LEAD, SUSPICION = 4.0, 3.0
"""Log Bayes factors: over the next cause to name one early, and over no change to keep looking."""
MOST_STANDING = 6
"""Older faults than these are taken as normal."""
_NO_SCORES = np.empty((0, 0, 0))


class Event(NamedTuple):
    """An alarm of one output, in rows and scaled units. `ended` names the cause that is over."""

    row: int
    cause: str
    onset: int
    input: int = -1
    size: float = np.nan
    ended: str = ""


@storable("workbench.MonitorWatch")
@dataclass(eq=False)
class Watch:
    """The latest `rows` of one output, from the row `first` on, and what has been made of them.

    Attributes
    ----------
    start : the filter's belief before these rows, from which it can go through them again
    memory, filters, sums : those of the kernels
    standing : the faults that have not ended
    refining : whether the last of them began at the first of the rows
    since, due : the rows at which a suspicion arose, and at which it is next judged; else -1
    """

    baseline: Baseline
    fed: bool
    start: Array
    rows: Array
    memory: Array
    filters: Array
    sums: Array
    first: int = 0
    standing: tuple[Change, ...] = ()
    refining: bool = False
    dead: bool = False
    since: int = -1
    due: int = -1

    @classmethod
    def fresh(cls, baseline: Baseline, fed: bool) -> "Watch":
        """One that has seen only the healthy record."""
        rows, memory = blank_rows(0, len(baseline.pivots) - 1)
        return cls(
            baseline, fed, baseline.belief.copy(), rows, memory, *blank_sums(baseline.limits)
        )

    def __post_init__(self) -> None:
        baseline, saved = self.baseline, self.rows
        self._room, memory = blank_rows(2 * baseline.window, len(baseline.pivots) - 1)
        blanks = baseline.belief, memory, *blank_sums(baseline.limits)
        own = self.start, self.memory, self.filters, self.sums
        if any(a.shape != b.shape for a, b in zip(own, blanks, strict=True)):
            raise ValueError("the monitor's tables do not match")
        self._steps = np.zeros((len(self._room), k.GAIN + len(baseline.typical)))
        self._room[: len(saved)] = saved
        self.rows, self._scanned = self._room[: len(saved)], max(len(saved) - 1, 0)
        self._middle, self._filtered = self.start, 0
        self._filter_again()
        self._set_limits()

    def feed(self, y: Array, runs: Array, shocks: Array) -> list[Event]:
        """Take in further samples, as `tabulate` does. Returns the alarms that they raise."""
        events, baseline = list[Event](), self.baseline
        while len(y):
            count = len(self.rows)
            n = min(len(y), len(self._room) - count)
            self.rows = self._room[: count + n]
            arguments = baseline.tau, baseline.frozen, self.memory, self.rows[count:]
            k.tabulate(y[:n], runs[:n], shocks[:n], *arguments)
            self._filter()
            while self._scanned < self._filtered:
                events += self._scan()
            if len(self.rows) == len(self._room):
                self.standing, self.refining = self._refined(baseline.window), False
                self._drop(baseline.window)
                self._filtered -= baseline.window
                self.start = self._middle
            y, runs, shocks = y[n:], runs[n:], shocks[n:]
        return events

    def _filter(self) -> None:
        """Up to the last row but one. It keeps its belief half way, as the next `start`."""
        window = self.baseline.window
        if self._filtered <= window < len(self.rows):
            self._innovate(self._belief, self._filtered, window)
            self._middle, self._filtered = self._belief.copy(), window
        self._innovate(self._belief, self._filtered, stop := max(len(self.rows) - 1, 0))
        self._filtered = stop

    def _innovate(self, belief: Array, first: int, stop: int) -> None:
        k.innovate(self._room[first:], self.baseline.laws, belief, self._steps[first:stop])

    def _filter_again(self) -> None:
        self._belief, self._filtered = self.start.copy(), 0
        self._filter()

    def _drop(self, count: int) -> None:
        """Forget the first rows."""
        kept = len(self.rows) - count
        self._room[:kept], self._steps[:kept] = self.rows[count:], self._steps[count:][:kept]
        self.rows, self._scanned = self._room[:kept], self._scanned - count
        self.first += count

    def _set_limits(self) -> None:
        """No score counts during a suspicion. Less noise counts only after there was more."""
        self._limits = self.baseline.limits.copy()
        if self.due >= 0:
            self._limits[:] = np.inf
        if not any(fault.cause == "noise" for fault in self.standing):
            self._limits[-1, 1] = np.inf

    def _scan(self) -> list[Event]:
        """Go on to the next row at which something is to be decided, and decide it."""
        baseline, first = self.baseline, self._scanned
        stop = self._filtered if self.due < 0 else min(self._filtered, self.due - self.first + 1)
        sums = self._limits, self.filters, self.sums, baseline.frozen, _NO_SCORES
        at = first + k.scan(self._room[first:], self._steps[first:stop], baseline.laws, *sums)
        self._scanned = min(at + 1, stop)
        now = self.first + self._scanned - 1
        if at == stop and now != self.due:
            return []
        repeats = int(self.rows[self._scanned - 1, k.REPEATS])
        if (repeats >= baseline.frozen) != self.dead:
            events = [self._freeze_or_thaw(now, repeats)]
        else:
            self.since = now if self.due < 0 else self.since
            events = self._judge(now, repeats)
        self._set_limits()
        return events

    def _freeze_or_thaw(self, now: int, repeats: int) -> Event:
        self.dead = not self.dead
        if not self.dead:
            return Event(now + 1, "recovery", now, ended=DEAD)
        moved = np.flatnonzero(self.rows[: self._scanned, k.REPEATS] == 0).max(initial=0)
        self.rows[moved : self._scanned, k.RESIDUAL] = np.nan
        self._filter_again()
        self._calm()
        return Event(now + 1, DEAD, min(self.first + int(moved), now - repeats))

    def _calm(self) -> None:
        self.since = self.due = -1
        self.sums[:] = 0.0

    def _judge(self, now: int, repeats: int) -> list[Event]:
        verdict, patience = self._verdict(), self.baseline.patience
        age, cause = self._scanned - verdict.onset, verdict.change.cause
        measured = np.count_nonzero(self._steps[verdict.onset : self._scanned, k.WEIGHT])
        left = max(patience - age, self.since + patience // 6 - now)
        overdue = now - self.since >= patience or (left <= 0 and verdict.evidence >= EVIDENCE)
        clear = verdict.lead >= LEAD and verdict.evidence >= EVIDENCE and now > self.since + 3
        # The loosest causes fit any beginning, so they wait for the plant to settle.
        settled = cause in ("gain", "offset", "recovery") or age >= max(patience // 3, 20)
        ripe = (measured >= 8 and settled) or (overdue and measured > 3)
        if repeats >= max(age / 2, 2) or not ripe or not (clear or overdue):
            if verdict.evidence < SUSPICION:
                self._calm()
            else:
                pause = age // 4 if verdict.evidence >= EVIDENCE else max(age, patience // 2) // 3
                self.due = now + max(min(pause, left if left > 0 else patience // 6), 1)
            return []
        self._calm()
        if verdict.evidence < EVIDENCE:
            return []
        event = self._event(verdict, now)
        self._accept(verdict, int(measured))
        return [] if cause == PASSING else [event]

    @cached_property
    def _faults(self) -> list[Change]:
        return list(diagnosis.faults(self.baseline, self.fed))

    def _verdict(self) -> Verdict:
        baseline, first = self.baseline, max(self._scanned - self.baseline.window, 0)
        rows, steps = self.rows[first:], self._steps[first : self._scanned]
        onsets = diagnosis.likely_onsets(rows, steps, baseline)
        found = diagnosis.statistics(rows, steps, baseline, onsets)
        found = found._replace(onsets=onsets + first)
        verdict = diagnosis.judge(self._faults, found, baseline)
        if not self.standing:
            return verdict
        standing = self._refined(verdict.onset)
        quietest = 1 / float(np.prod([fault.variance for fault in standing]))
        if any(fault.cause == "dynamics" for fault in standing):
            # The signatures miss part of such a fault, and that part is as slow as the plant.
            weight = steps[-baseline.patience :, k.WEIGHT].max()
            ratio = quietest / (weight**2 * self.start[-1, k.LEAST_VARIANCE]) if weight else 1.0
            slow = max(1 - 1.1 / ratio, 0.0) * baseline.tau
            baseline = replace(baseline, inflation=baseline.inflation + slow)
        changes = [replace(c, variance=quietest) if c.cause == "noise" else c for c in self._faults]
        return diagnosis.judge(
            [*changes, *diagnosis.recoveries(standing, baseline)], found, baseline
        )

    def _refined(self, stop: int) -> tuple[Change, ...]:
        """The standing faults, with the size of the last as the rows before `stop` tell it."""
        if not (self.refining and stop):
            return self.standing
        found = diagnosis.statistics(self.rows, self._steps[:stop], self.baseline, np.zeros(1, int))
        last = self.standing[-1].given(found.scores[0], found.information[0])
        if last.cause == "noise":
            self._innovate(belief := self.start.copy(), 0, stop)
            learned = belief[-1, k.VARIANCE] / self.start[-1, k.VARIANCE]
            last = replace(last, variance=last.variance * learned)
        return (*self.standing[:-1], last)

    def _event(self, verdict: Verdict, now: int) -> Event:
        change, jump = verdict.change, verdict.jump
        event = Event(now + 1, change.cause, self.first + verdict.onset, change.input)
        if change.ends:
            ended = dict.fromkeys(self.standing[i].cause for i in change.ends)
            return event._replace(ended=", ".join(ended))
        sizes = jump[list(change.defining)]
        if change.cause == "dynamics":
            lags = 1 + np.resize(k.LAGS, len(sizes)) * self.baseline.tau
            return event._replace(size=-sizes @ lags if len(sizes) == len(k.LAGS) else np.nan)
        if change.defining == (k.SLOPE,):  # A load on an integrator moves it without end.
            return event
        return event._replace(size=sizes[0] if len(sizes) else np.sqrt(verdict.variance))

    def _accept(self, verdict: Verdict, measured: int) -> None:
        """Let the state jump at the onset, so that the next change is one from there."""
        change, typical, n = verdict.change, self.baseline.typical, len(self.baseline.typical)
        standing = [f for i, f in enumerate(self._refined(verdict.onset)) if i not in change.ends]
        self._innovate(self.start, 0, verdict.onset)
        self._drop(verdict.onset)
        self.refining = change.cause not in (PASSING, "recovery")
        if self.refining:
            # No fault is quite of one kind, and the model's own errors change with it.
            factor = diagnosis.squared_up(np.hstack([change.factor, np.diag(typical / 8)]))
            variance = verdict.variance if change.cause == "noise" else 1.0
            change = replace(change, factor=factor, variance=variance)
            standing.append(change)
        self.standing = tuple(standing[-MOST_STANDING:])
        into, own = diagnosis.continuous(self.rows[0], self.baseline), self.start[-1]
        self.start[:n] += (factor := into @ change.factor) @ factor.T
        self.start[n] += into @ change.mean
        own[k.VARIANCE] = max(own[k.VARIANCE] * verdict.variance, own[k.LEAST_VARIANCE])
        own[k.COUNT] = min(max(measured, 30), k.RELEARNED // 2)
        if not standing:
            own[[k.VARIANCE, k.COUNT]] = own[k.LEAST_VARIANCE], k.RELEARNED
        self.rows[0, k.SHOCK] += np.abs(verdict.jump[k.TRANSIENTS : k.NOISE]).max() / 20
        self._filter_again()


def blank_rows(length: int, n_inputs: int) -> tuple[Array, Array]:
    """Room for the `rows` that `tabulate` fills, and its `memory` at the start of a record."""
    memory = np.r_[np.nan, 0.0, np.inf, np.zeros(len(k.LAGS) * n_inputs)]
    return np.zeros((length, k.SIGNATURES + 1 + k.PER_INPUT * n_inputs)), memory
