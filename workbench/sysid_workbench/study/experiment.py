"""The training and the test data, cut from one record or several."""

import hashlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sysid_workbench.analysis.frequency import FrequencyResponse
from sysid_workbench.data import Dataset
from sysid_workbench.data.dataset import split_row
from sysid_workbench.data.overlap import check_separate
from sysid_workbench.data.sparse import spacings
from sysid_workbench.data.summary import Summary
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model.base import DynamicModel
from sysid_workbench.model.baseline import linear_baseline
from sysid_workbench.model.channels import at_lag
from sysid_workbench.model.frequency import frequency_response
from sysid_workbench.model.matching import check_step
from sysid_workbench.model.model import Model
from sysid_workbench.model.preparation import Data
from sysid_workbench.remedies import Message
from sysid_workbench.study.recordings import OUT, ROLES, TEST, TRAIN, Recording, matched

USUAL_SHARE = 0.7
ENOUGH = 20
"""A score on fewer samples says next to nothing, and no fit can do with fewer."""
_SLIVER = 10
"""A shorter piece that a cut leaves over could hardly start a model, and is left out."""
_OFFERED_LAGS = 10


class Piece(NamedTuple):
    """The rows from `first` up to `stop` of the `record` in that place, which have one `role`."""

    record: int
    first: int
    stop: int
    role: str


class Source(NamedTuple):
    """A data set, however it is divided: the channels of its first record, and its `digest`."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    digest: str

    @property
    def channels(self) -> tuple[tuple[str, ...], ...]:
        return self.inputs, self.outputs


@dataclass(frozen=True, eq=False)
class Experiment:
    """Some `recordings`, all resampled if there is a `step`.

    While no record and no stretch is marked as a test, the first `share` of the samples trains,
    and the rest tests.
    """

    recordings: tuple[Recording, ...]
    share: float = USUAL_SHARE
    step: float | None = None
    results: WeakKeyDictionary[DynamicModel, dict[Hashable, Any]] = field(
        default_factory=WeakKeyDictionary, init=False, repr=False
    )
    """Each model's runs on these data, which its comparisons share."""

    def __post_init__(self) -> None:
        # A faulty record, split or step is refused here, before it replaces anything.
        for role, purpose in ((TRAIN, "train on"), (TEST, "test on")):
            if not self.count(role):
                raise WorkbenchError(f"That would leave nothing to {purpose}.")

    @cached_property
    def records(self) -> tuple[Dataset, ...]:
        """Each recording in the channels of the first, and on the study's clock."""
        first, *others = (each.data for each in self.recordings)
        records = [first, *(matched(first, other) for other in others)]
        for (_, earlier), (i, later) in combinations(enumerate(records), 2):
            check_separate(earlier, later, self.recordings[i].role == TEST)
        if self.step is not None:
            records = [record.resample(self.step) for record in records]
        for record in records[1:] if records[0].sample_time is not None else ():
            try:
                check_step(record, records[0].sample_time, records[0].units.get("time", ""))
            except WorkbenchError as error:
                raise WorkbenchError("The records do not suit each other.", error) from error
        return tuple(records)

    @property
    def data(self) -> Dataset:
        """The first record, which names the channels."""
        return self.records[0]

    @cached_property
    def marked(self) -> bool:
        """Whether the user has marked the test, so that the `share` does not count."""
        pairs = zip(self.recordings, self.records, strict=True)
        return any(ROLES.index(TEST) in each.roles(record) for each, record in pairs)

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        roles = np.concatenate([*map(Recording.roles, self.recordings, self.records)])
        if not self.marked and len(kept := np.flatnonzero(roles == ROLES.index(TRAIN))):
            roles[kept[split_row(len(kept), self.share) :]] = ROLES.index(TEST)
        ends = np.cumsum([len(record) for record in self.records])
        cut = len(self.recordings) > 1 or self.recordings[0].stretches
        pieces = []
        for i, own in enumerate(np.split(roles, ends[:-1])):
            edges = [0, *(np.flatnonzero(np.diff(own)) + 1).tolist(), len(own)]
            for first, stop in pairwise(edges):
                sliver = cut and stop - first < min(_SLIVER, len(own))
                pieces.append(Piece(i, first, stop, OUT if sliver else ROLES[own[first]]))
        return tuple(pieces)

    def count(self, role: str, record: int | None = None) -> int:
        """How many samples have this role, in one record or in all."""
        return sum(p.stop - p.first for p in self._pieces(role) if record in (None, p.record))

    def measured(self, role: str) -> int:
        """How many of those that train or test have some output, and so are no gap."""
        return self._measured[role]

    @cached_property
    def parts(self) -> dict[str, list[Dataset]]:
        """The unbroken pieces that train, and those that test."""
        return {
            role: [_cut(self.records[p.record], p) for p in self._pieces(role)]
            for role in (TRAIN, TEST)
        }

    @property
    def train(self) -> Data:
        return _lone(self.parts[TRAIN])

    @property
    def test(self) -> Data:
        return _lone(self.parts[TEST])

    def joined(self, role: str) -> Dataset:
        """The parts as one record to plot, with a row of gaps between them, as a model joins them.

        Parts of one record keep their times. Those of several follow one another.
        """
        first, *others = parts = self.parts[role]
        if not others:
            return first
        step = first.sample_time or self.usual_step
        times = [np.append(part.time, part.time[-1] + step / 2) for part in parts]
        if apart := len({piece.record for piece in self._pieces(role)}) > 1:
            for before, time in pairwise(times):
                time += before[-1] + step / 2 - time[0]
        rows = [np.vstack([np.c_[p.u, p.y], np.c_[p.u[:1], p.y[:1]] * np.nan]) for p in parts]
        u, y = np.hsplit(np.vstack(rows)[:-1], [len(first.inputs)])
        whole = first.replace(
            u=u,
            y=y,
            time=np.concatenate(times)[:-1],
            start=None if apart else first.start,
            name="several records" if apart else first.name,
            simulated=any(part.simulated for part in parts),
        )
        whole.timed = first.timed
        return whole

    def recording(self, place: int) -> Recording:
        if place not in range(len(self.recordings)):
            raise WorkbenchError(
                f"The records are numbered from 0 to {len(self.recordings) - 1}, not {place!r}."
            )
        return self.recordings[place]

    @property
    def title(self) -> str:
        more = len(self.records) - 1
        return (self.data.name or "Data") + (f" and {more} more" if more else "")

    @property
    def division(self) -> str:
        """A sentence on which samples train, and which test."""
        train, test, out = (f"{self.count(role):,}" for role in ROLES)
        rest = f" {out} are left out." if self.count(OUT) else ""
        if self._spacing > 1:
            counts = f"{self.measured(TRAIN):,} and {self.measured(TEST):,}"
            rest = f" Of these, {counts} have values.{rest}"
        elif gaps := sum(self.count(role) - self.measured(role) for role in (TRAIN, TEST)):
            rest = f" Of these, {gaps:,} {'is a gap' if gaps == 1 else 'are gaps'}.{rest}"
        if not self.marked:
            return f"The first {train} samples train, and the last {test} test.{rest}"
        return f"{train} samples train, and {test} test.{rest}"

    def check_sizes(self) -> None:
        """Refuse a part that is too small, unless the data are so few that any split would be."""
        sizes = self._measured
        total = sum(len(record) for record in self.records) / self._spacing
        for role, size in sizes.items():
            if size < (least := min(ENOUGH, int((1 - USUAL_SHARE) * total))):
                raise WorkbenchError(
                    f"That would leave {size} measured samples to {role} on, and at least {least} "
                    "are needed."
                )

    @cached_property
    def scant_test(self) -> str:
        """A warning if the test is too short to judge a model by; empty otherwise."""
        if (size := self.measured(TEST)) >= ENOUGH:
            return ""
        return (
            f"Only {size} measured samples test the models, which is too few to judge them by. "
            "Give the test more under Data."
        )

    @cached_property
    def summaries(self) -> tuple[Summary, ...]:
        return tuple(record.summary() for record in self.records)

    def warnings(self, record: int) -> list[Message]:
        """What in one record will trouble a fit, or its test."""
        return [*map(Message, filter(None, [*self.summaries[record].warnings, self.scant_test]))]

    @property
    def usual_step(self) -> float:
        """The first record's median step, in round figures."""
        return float(f"{np.median(np.diff(self.recordings[0].data.time)):.3g}")

    @cached_property
    def fingerprint(self) -> str:
        """Equal for experiments that give the same fits and scores."""
        data, sizes = self.data, [[*map(len, parts)] for parts in self.parts.values()]
        facts = data.inputs, data.outputs, data.held_as_given, data.timed, sizes
        digest = hashlib.sha256(repr(facts).encode())
        for part in self.parts[TRAIN] + self.parts[TEST]:
            for array in (part.u, part.y, part.time, part.setpoints, part.mode):
                digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()

    @cached_property
    def source(self) -> Source:
        data = self.recordings[0].data
        digest = hashlib.sha256(np.nan_to_num(data.y).tobytes())  # Saving keeps no NaN's sign.
        return Source(data.inputs, data.outputs, digest.hexdigest())

    @cached_property
    def response(self) -> FrequencyResponse:
        """The frequency response of the training data."""
        return frequency_response(self.train)

    @cached_property
    def baseline(self) -> Model | None:
        """Linear ARX, fitted as a recipe fits its own; None if the training data admit none."""
        try:
            arx: Model = linear_baseline(self.train, robust=True)
            return arx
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

    def _pieces(self, role: str) -> Iterator[Piece]:
        return (piece for piece in self.pieces if piece.role == role)

    @cached_property
    def _spacing(self) -> float:
        """The rows to a measured sample: 1, unless every output is sparse."""
        found = spacings(self.records)
        return min(found.get(name, 1.0) for name in self.data.outputs)

    @cached_property
    def _measured(self) -> dict[str, int]:
        return {
            role: sum(int((~np.isnan(part.y)).any(axis=1).sum()) for part in parts)
            for role, parts in self.parts.items()
        }


def as_test_of(train: Dataset, record: Dataset) -> Dataset:
    """The record in the training data's names and unit of time, if it can test their models."""
    test = matched(train, record)
    check_separate(train, test)
    return test


def _cut(record: Dataset, piece: Piece) -> Dataset:
    return record if piece.stop - piece.first == len(record) else record[piece.first : piece.stop]


def _lone(parts: list[Dataset]) -> Data:
    return parts[0] if len(parts) == 1 else list(parts)
