"""The ticks of a run, which do not drift."""

import time
from math import inf
from threading import Event

from sysid_workbench.errors import RigStopped

LATE = 0.5
"""A sample has overrun if its work ends later than this share of a sample after its time."""
PAUSE = 10, 5.0
"""A program that stands still for so many samples, and seconds, does not go on by itself."""


class Clock:
    """Ticks every `period` seconds, counted from the first; for 0, as fast as it can.

    A `real` plant does not wait, so ticks that are over are passed by, and the run counts those
    that it has `skipped`. A simulated one runs slower.
    """

    def __init__(self, period: float, real: bool, stop: Event) -> None:
        self.period, self._real, self._stop = period, real, stop
        self.overruns = self.skipped = 0
        self.worst, self._due = 0.0, time.monotonic()

    def wait(self) -> int:
        """Return at the next tick, or at a stop. The result is how many ticks were skipped."""
        self._note(time.monotonic() - self._due)
        self._due += self.period
        self._stop.wait(max(self._due - time.monotonic(), 0.0))
        late = max(time.monotonic() - self._due, 0.0)
        if not self._real:
            self._due += late * (late > self.period)
            return 0
        if late > max(PAUSE[0] * self.period, PAUSE[1]):
            raise RigStopped(f"The program stood still for {late:.3g} s.")
        skipped = round(late / self.period)
        self._due += skipped * self.period
        self._stop.wait(max(self._due - time.monotonic(), 0.0))
        return skipped

    @property
    def notes(self) -> list[str]:
        """A sentence on the overruns, if there were any."""
        if not (self.overruns or self.skipped):
            return []
        return [
            f"Overruns: {self.overruns} of the samples ended over half a sample time late, by up "
            f"to {self.worst:.3g} s, and {self.skipped} were skipped and are gaps in the log. "
            "Choose a longer sample time."
        ]

    def _note(self, taken: float) -> None:
        if taken > (LATE * self.period if self._real else inf):
            self.overruns, self.worst = self.overruns + 1, max(self.worst, taken)
