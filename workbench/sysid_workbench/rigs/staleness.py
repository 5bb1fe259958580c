"""Whether a reading is still alive, judged without a model."""

from collections import deque
from itertools import pairwise
from math import inf, isfinite, nan
from statistics import median

from sysid_workbench.rigs.safety import Safety, Values

PATIENCE = 3
"""So many samples in a row without a value stop a run."""
NOISY, STILL = 20, 10
"""Noise shows in so many samples, and a noisy sensor then never repeats a reading so many times."""
LIVELY = 8
"""Nor does one that has changed in so many samples in a row, at last by far over its resolution."""
MOVE, ANSWER = 0.2, 60
"""Any sensor answers within so many samples once every input has crossed this share of its limits.
One that has stood still before is allowed three times as long as it did then."""


class Staleness:
    """Follows the channel of this `name`, sampled every `step`, which `is_input` or an output."""

    def __init__(self, name: str, step: float, is_input: bool = False) -> None:
        self.name, self.step, self._is_input = name, step, is_input
        self._last, self._missing = nan, PATIENCE  # Nothing is written before a first reading.
        self._still = self._longest = self._owed = 0
        self._changes: deque[float] = deque(maxlen=NOISY)
        self._resolution = inf
        self._before: Values = {}
        self._moved: set[str] = set()

    def judge(self, reading: float, written: Values, safety: Safety) -> str:
        """Returns a sentence if this `reading` is stale, under the inputs `written` so far."""
        self._missing = 0 if isfinite(reading) else self._missing + 1
        if self._missing:
            return f'"{self.name}" has no valid reading.' * (self._missing >= PATIENCE)
        if self._is_input:  # It may rest, or jump, for all that is known.
            return ""
        if reading != self._last:
            self._changes.extend([0.0] * min(self._still, NOISY) + [reading - self._last])
            self._resolution = min(self._resolution, abs(reading - self._last))
            self._longest = max(self._longest, self._still)
            self._last, self._still, self._owed = reading, 0, 0
            self._before, self._moved = dict(written), set()
            return ""
        self._still += 1
        frozen = f'"{self.name}" has stayed at {reading:.6g} for {self._still} samples'
        if self.name in safety.stale:
            return f"{frozen}." * (self._still * self.step >= safety.stale[self.name])
        if self._still == STILL and (self._was_noisy() or self._stopped_dead()):
            return f"{frozen}, though it was lively just before."
        for name, (low, high) in safety.limits.items():
            if abs(written.get(name, nan) - self._before.get(name, nan)) >= MOVE * (high - low):
                self._moved.add(name)
        self._owed += len(self._moved) == len(safety.limits)
        if self._owed > max(ANSWER, 3 * self._longest):
            return f"{frozen}, though every input has moved. If that is normal, give stale=."
        return ""

    def _stopped_dead(self) -> bool:
        """A plant that comes to rest ends on its smallest changes."""
        sizes = [abs(change) for change in self._changes][-LIVELY:]
        least = max(self._resolution, 1e-9 * abs(self._last))
        return (
            len(sizes) == LIVELY and all(s > 0 for s in sizes) and median(sizes[-3:]) >= 3 * least
        )

    def _was_noisy(self) -> bool:
        """Its noise must exceed its resolution: a coarse one flickers, and then rests for long."""
        changes = [change for change in self._changes if abs(change) > 0]
        turns = sum(a * b < 0 for a, b in pairwise(changes))
        return (
            len(changes) >= 0.9 * NOISY and turns >= 0.4 * NOISY and len({*map(abs, changes)}) > 2
        )
