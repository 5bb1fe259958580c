"""What resampling and the summary read of a Dataset, which imports them."""

from datetime import datetime
from typing import Protocol

from sysid_workbench.arrays import Array, Mask


class Samples(Protocol):
    u: Array
    y: Array
    setpoints: Array | None
    mode: Array | None
    time: Array
    sample_time: float | None
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    units: dict[str, str]
    timed: bool
    held: bool
    held_as_given: bool | None
    simulated: bool
    name: str
    notes: tuple[str, ...]
    start: datetime | None

    def __len__(self) -> int: ...

    @property
    def gaps(self) -> Mask: ...
