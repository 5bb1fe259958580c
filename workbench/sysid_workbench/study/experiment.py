"""A record, its split into training and test data, and where it came from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sysid_workbench.data import Dataset
from sysid_workbench.data.summary import Summary
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.models.baseline import linear_baseline
from sysid_workbench.models.channels import at_lag
from sysid_workbench.models.model import Model
from sysid_workbench.storable import storable

_OFFERED_LAGS = 10


@storable
@dataclass(frozen=True)
class Origin:
    """How a script gets the same record.

    `kind` is "file", "upload", "example", "plant" or "notebook". `name` is that of the file,
    example, plant or variable, and `options` are the arguments of the call that made the record.
    """

    kind: str = "notebook"
    name: str = "data"
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Experiment:
    """A `record`, resampled if there is a `step`, whose first `share` is for training."""

    record: Dataset
    origin: Origin
    share: float = 0.7
    step: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.record, Dataset):
            raise WorkbenchError(
                f"The workbench takes one Dataset, not a {type(self.record).__name__}. "
                "Make one with wb.read(file, ...) or wb.Dataset(u, y)."
            )
        _ = self.parts  # A faulty split or step is refused here, before it replaces anything.

    @cached_property
    def data(self) -> Dataset:
        return self.record if self.step is None else self.record.resample(self.step)

    @cached_property
    def parts(self) -> tuple[Dataset, Dataset]:
        return self.data.split(self.share)

    @property
    def train(self) -> Dataset:
        return self.parts[0]

    @property
    def test(self) -> Dataset:
        return self.parts[1]

    @cached_property
    def summary(self) -> Summary:
        return self.data.summary()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for experiments that give the same fits and scores."""
        data = self.data
        facts = data.inputs, data.outputs, data.held, data.timed, len(self.train)
        digest = hashlib.sha256(repr(facts).encode())
        for array in (data.u, data.y, data.time):
            digest.update(array.tobytes())
        return digest.hexdigest()

    @cached_property
    def baseline(self) -> Model | None:
        """Linear ARX, fitted to the training data; None if they admit none."""
        try:
            return linear_baseline(self.train)
        except Cancelled:
            raise
        except WorkbenchError:
            return None

    def variables(self, present_outputs: bool) -> list[str]:
        """The lagged channels to offer for indexing or clustering, nearest first."""
        data = self.data
        return [
            at_lag(name, lag)
            for lag in range(_OFFERED_LAGS + 1)
            for name in data.outputs + data.inputs
            if lag or present_outputs or name in data.inputs
        ]
