"""The part of a study that chooses its data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from sysid_workbench import progress
from sysid_workbench.data import Dataset, examples
from sysid_workbench.data.units import seconds_in
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.preparation import Data
from sysid_workbench.study.experiment import Experiment
from sysid_workbench.study.fits import Fit
from sysid_workbench.study.recordings import TEST, TRAIN, Origin, Recording, Stretch
from sysid_workbench.study.settings import Draft
from sysid_workbench.study.state import State


class DataState(State):
    """Every change keeps the models, and can be undone."""

    @property
    def data(self) -> Dataset:
        """The first record."""
        return self.require_data().data

    @property
    def train(self) -> Data:
        """The training data: a Dataset, or a list of them if they are in several pieces."""
        return self.require_data().train

    @property
    def test(self) -> Data:
        """The test data, in the same way."""
        return self.require_data().test

    @property
    def earlier(self) -> list[Experiment]:
        """The other data at hand: those of earlier models, and those that `open` set aside."""
        every = (*(fit.experiment for fit in self.fits), *self._shelved)
        return list({e.fingerprint: e for e in every if not self.is_current(e)}.values())

    @property
    def knowledge(self) -> Draft:
        """What is known of the plant that gave the present data, as keywords of `identify`."""
        return self._knowledge.of(self.experiment)

    def know(self, knowledge: Draft) -> None:
        """Replace the `knowledge` of the plant that a search is given."""
        self._knowledge = self._knowledge.edited(self.experiment, knowledge)
        self._changed()

    def require_fit(self) -> Fit:
        """Returns the chosen fit; it is an error if there is none."""
        if self.chosen is None:
            raise WorkbenchError("There is no model yet. Fit one under Model.")
        return self.chosen

    def require_data(self) -> Experiment:
        """Returns the experiment; it is an error if there is none."""
        if self.experiment is None:
            raise WorkbenchError("There are no data yet. Open a file or an example under Data.")
        return self.experiment

    def is_current(self, experiment: Experiment) -> bool:
        """Returns whether a result of this `experiment` matches the present data and split."""
        return self.experiment is not None and self.experiment.fingerprint == experiment.fingerprint

    def use(self, data: Dataset, origin: Origin | None = None) -> None:
        """Work on other `data` from some `origin`, in place of every record, with the same share.

        Other columns of the same file keep its resampling and its marks, and the same columns keep
        the other records too.
        """
        recording, before = Recording(data, origin or Origin()), self.experiment
        kept = before and next(filter(None, _keeping(before, recording)), None)
        self._adopt(kept or Experiment((recording,)), f"loading {data.name or 'the data'}")

    def use_experiments(self, experiments: Sequence[Dataset]) -> None:
        """Work on several `experiments`, as from `find_experiments`, in place of every record."""
        named = ((each, Origin("notebook", f"record_{k}")) for k, each in enumerate(experiments, 1))
        experiment = Experiment(tuple(Recording(*each) for each in named))
        experiment.check_sizes()
        self._adopt(experiment, "taking the experiments")

    def add(self, data: Dataset, role: str = TRAIN, origin: Origin | None = None) -> None:
        """Add a record of `data` from some `origin`, whose `role` is "train" or "test".

        Its channels stand for those of the same names, or else for those in the same places.
        """
        recordings = self.require_data().recordings
        added = Recording(data, origin or Origin("notebook", f"record_{len(recordings) + 1}"), role)
        self._divide(f"adding {data.name or 'a record'}", recordings=(*recordings, added))

    def use_test(self, data: Dataset | None, origin: Origin | None = None) -> None:
        """Test on `data` from some `origin`, in place of any test so far; None splits again."""
        origin = origin or Origin("notebook", "test")
        added = () if data is None else (Recording(data, origin, TEST),)
        self._divide("the choice of the test", recordings=(*self._without_test(), *added))

    def use_example(self, name: str) -> None:
        """Work on the example of this `name`."""
        self.use(examples.load(name), Origin("example", name))

    def drive(self, plant: str, *, as_test: bool = False, **options: Any) -> None:
        """Use an example `plant`'s response to `Plant.drive` with these `options`, or `as_test`."""
        use = self.use_test if as_test else self.use
        use(examples.plants()[plant].drive(**options), Origin("plant", plant, options))

    def assign(self, record: int, role: str) -> None:
        """Give all of the `record` in this place, from 0, the `role` "train", "test" or "out"."""
        self._revise(record, "the record's role", role=role, stretches=())

    def mark(self, start: float, end: float, role: str, record: int = 0) -> None:
        """Give the samples from the time `start` to `end` the `role` "train", "test" or "out".

        They are those of the `record` in this place, from 0.
        """
        experiment = self.require_data()
        own, time = experiment.recording(record).stretches, experiment.records[record].time
        if not all(isinstance(each, Real) for each in (start, end)):
            raise WorkbenchError(f"A stretch runs between two times, not {start!r} and {end!r}.")
        if not ((time >= start) & (time <= end)).any():
            raise WorkbenchError(f"No sample lies between {start:g} and {end:g}.")
        stretch = Stretch(float(start), float(end), role)
        self._revise(record, "marking the stretch", stretches=(*own, stretch))

    def remove_record(self, record: int) -> None:
        """Drop the `record` in this place, from 0."""
        experiment = self.require_data()
        name = experiment.recording(record).data.name or "the record"
        recordings = experiment.recordings[:record] + experiment.recordings[record + 1 :]
        if not recordings:
            raise WorkbenchError("A study needs one record. To replace it, load another.")
        # The step and the stretches are in the first record's unit of time, which may now change.
        old, new = (
            seconds_in(each[0].data.units.get("time", ""))
            for each in (experiment.recordings, recordings)
        )
        scale = old / new if old and new else 1.0
        recordings = tuple(each.rescaled(scale) for each in recordings)
        step = experiment.step and experiment.step * scale
        self._divide(f"removing {name}", recordings=recordings, step=step)

    def split(self, share: float) -> None:
        """Train on this `share` of the samples, and test on the rest and on nothing else."""
        self._divide("the split", recordings=self._without_test(), share=share)

    def resample(self, step: float | None) -> None:
        """Put the records on a regular clock with this `step`; None returns to their own."""
        self._divide("the resampling", step=step)

    def return_to(self, experiment: Experiment) -> None:
        """Work again on an `experiment` among the `earlier` ones. The present one joins them."""
        self._adopt(experiment, "the return to earlier data", _shelved=self._shelving(experiment))

    def _shelving(self, coming: Experiment, *others: Experiment) -> tuple[Experiment, ...]:
        """What is set aside when other data come."""
        every = filter(None, (*self._shelved, self.experiment, *others))
        return tuple(
            {e.fingerprint: e for e in every if e.fingerprint != coming.fingerprint}.values()
        )

    def _without_test(self) -> tuple[Recording, ...]:
        first, *others = self.require_data().recordings
        first = replace(first, role=TRAIN) if first.role == TEST else first
        kept = [first, *(each for each in others if each.role != TEST)]
        return tuple(
            replace(each, stretches=tuple(s for s in each.stretches if s.role != TEST))
            for each in kept
        )

    def _revise(self, record: int, what: str, **changes: Any) -> None:
        experiment = self.require_data()
        recordings = list(experiment.recordings)
        recordings[record] = replace(experiment.recording(record), **changes)
        self._divide(what, recordings=tuple(recordings))

    def _divide(self, what: str, **changes: Any) -> None:
        experiment = replace(self.require_data(), **changes)
        experiment.check_sizes()
        self._adopt(experiment, what)

    def _adopt(self, experiment: Experiment, what: str, **values: Any) -> None:
        _ = experiment.summaries, experiment.fingerprint  # Now, so that no redraw waits for them.
        progress.report(1.0)
        self._set(what, experiment, **values)
        self._changed()


def _keeping(before: Experiment, recording: Recording) -> Iterator[Experiment | None]:
    """Experiments on a new first record that keep less and less of the one before."""
    first, *others = before.recordings
    if first.is_read_again_as(recording):
        again = replace(first, data=recording.data, origin=recording.origin)
        if _channels(first.data) == _channels(recording.data):
            yield _if_sound(before, recordings=(again, *others))
        yield _if_sound(before, recordings=(replace(again, role=TRAIN),))
    yield _if_sound(before, recordings=(recording,), step=None)


def _if_sound(experiment: Experiment, **changes: Any) -> Experiment | None:
    try:
        changed = replace(experiment, **changes)
        changed.check_sizes()
    except WorkbenchError:
        return None
    return changed


def _channels(data: Dataset) -> tuple[tuple[str, ...], ...]:
    return data.inputs, data.outputs
