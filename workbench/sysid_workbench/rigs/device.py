"""What a rig plugin opens: a plant's inputs and outputs, with no clock and no safety."""

from abc import ABC, abstractmethod
from collections.abc import Mapping


class Device(ABC):
    """The base of a connection to a plant. The rig keeps the time, the limits and the log.

    It is called by one thread at a time. No method may wait without a timeout, and any exception
    counts as a lost connection.

    Attributes
    ----------
    inputs, outputs : the names of the channels
    units : by name; the clock counts seconds, unless a simulator gives another unit under "time"
    ranges : the least and the most that the hardware takes of any inputs
    read_only : any inputs that the plant does not let this connection write
    sample_time : a time between samples that suits the plant
    simulated : whether no real plant is behind it. Its time then passes only in `wait`
    tick : a simulator's own step, if a sample must be a whole number of those
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    units: Mapping[str, str] = {}
    ranges: Mapping[str, tuple[float, float]] = {}
    read_only: tuple[str, ...] = ()
    sample_time: float = 1.0
    simulated: bool = False
    tick: float | None = None

    @abstractmethod
    def read(self) -> Mapping[str, float]:
        """Returns every output, and each input that can be read back. A bad value is NaN."""

    @abstractmethod
    def write(self, name: str, value: float) -> None:
        """Set the input of this `name` to a `value`."""

    def rounded(self, name: str, value: float, low: float, high: float) -> float:
        """Returns the nearest to a `value`, from `low` to `high`, that the input `name` takes."""
        return value

    def beat(self) -> None:  # noqa: B027
        """Tell the plant's watchdog that the program is alive. A run calls it in each sample."""

    def wait(self, duration: float) -> None:  # noqa: B027
        """Let a simulated plant run for this `duration`."""

    def close(self) -> None:  # noqa: B027
        """Let go of the plant."""
