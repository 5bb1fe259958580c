"""From a user's experiments to a checked, scaled record: the same for every family."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike

from sysid_workbench.arrays import Array
from sysid_workbench.data import Dataset
from sysid_workbench.data.sparse import sparse_columns
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_PARAMETERS, Lagged, too_many_parameters
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.arx_lags import choose_lags, much_better
from sysid_workbench.estimation.budget import Allowance
from sysid_workbench.estimation.feedback import Feedback, as_logged, find_feedback
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.outliers import find_wild
from sysid_workbench.estimation.rest import resting_rows
from sysid_workbench.model.channels import Channels, Scale
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.registry.problems import Lags
from sysid_workbench.remedies import Remedy

Data = Dataset | Sequence[Dataset]
PerChannel = int | Sequence[int]
REST_ROWS = 5


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The `experiments` of a fit, the scaling of their `channels`, and `notes` for the user.

    `knowledge` is what the user knows of the plant. For another scaling, replace the channels. If
    `timed`, the time step follows the inputs. `states` holds what is `known` in the `Record`.
    """

    experiments: Sequence[Dataset]
    channels: Channels
    notes: list[str] = field(default_factory=list)
    timed: bool = False
    knowledge: Knowledge = field(default_factory=Knowledge)
    states: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def record(self) -> Record:
        """The experiments, scaled and joined."""
        return replace(self.channels.record(self.experiments, self.timed), known=self.states)

    @cached_property
    def n_values(self) -> int:
        """The number of complete rows or, with sparse outputs, the fewest values of any output."""
        record = self.record
        if not record.sparse:
            return len(record.complete([]))
        return int((~np.isnan(record.y[~np.isnan(record.u).any(axis=1)])).sum(axis=0).min())

    @cached_property
    def feedback(self) -> Feedback:
        """The inputs that answer to the outputs."""
        loop, n_inputs = self.knowledge.loop, len(self.channels.u.names)
        if (
            loop == "open"
            or not n_inputs
            or any(each.sample_time is None for each in self.experiments)
        ):
            return Feedback()
        found = find_feedback(Record(self.record.u[:, :n_inputs], self.record.y))
        found = as_logged(found, self.experiments)
        return found if found.controlled or loop == "unknown" else Feedback(tuple(range(n_inputs)))

    @cached_property
    def rests(self) -> dict[int, int]:
        """For the first row of each experiment that starts at rest, how many rows it rests."""
        if self.channels.spacing:
            return {}
        firsts = accumulate((len(experiment) + 1 for experiment in self.experiments), initial=0)
        told = self.knowledge.at_rest is not None
        counts = (1 if told else resting_rows(each.u, each.y) for each in self.experiments)
        return {first: count for count, first in zip(counts, firsts, strict=False) if count}

    def delays(self) -> PerChannel:
        """Returns each input's delay: 1, unless the data clearly show another."""
        least, most = self.knowledge.delays(bool(self.feedback.controlled))
        usual = lags_for(self.channels, 2, 2, delay := min(max(least, 1), most))
        with suppress(WorkbenchError):
            found = replace(usual, nk=choose_lags(self.record, (least, most)).nk)
            if much_better(self.record, found, self.record, usual):
                return found.nk
        return delay

    def check(self) -> None:
        """Refuse a channel with too many gaps for any model, and note poor excitation."""
        self.lags(0 if self.channels.spacing else 1, 1, 1)

    def lags(self, na: PerChannel, nb: PerChannel, nk: PerChannel, ne: PerChannel = ()) -> Lags:
        """Returns `na`, `nb`, `nk` and `ne` for each channel, if the data can support them."""
        lags = lags_for(self.channels, na, nb, nk, ne)
        _check_gaps(self.channels, self.record, lags)
        poor = _check_excitation(self.channels, replace(self.record, y=self.record.starts), lags)
        self.notes.extend(note for note in poor if note not in self.notes)
        return lags


class Informed(list[Dataset]):
    """Experiments, with the `knowledge` that the user has of their plant."""

    def __init__(self, experiments: Sequence[Dataset], knowledge: Knowledge) -> None:
        super().__init__(experiments)
        self.knowledge = knowledge


def informed(data: Data, knowledge: Knowledge) -> Informed:
    """Returns the `data` with this `knowledge`, after any rest that it tells of."""
    experiments = experiments_of(data, regular=False)
    if knowledge.delay and knowledge.delay[0] > 0.75 * (longest := max(map(len, experiments))):
        raise WorkbenchError(
            f"A delay of {knowledge.delay[0]} samples leaves too little of a record of {longest} "
            "to show the plant's answer. Check that delay counts samples, or log for longer."
        )
    if knowledge.at_rest is not None:
        experiments = [from_rest(each, knowledge.at_rest) for each in experiments]
    return Informed(experiments, knowledge)


def knowledge_of(data: Data) -> Knowledge:
    return data.knowledge if isinstance(data, Informed) else Knowledge()


def prepare(data: Data, *, centred: bool = True, timed: bool = False) -> TrainingData:
    """Returns a Dataset or a list of them, `data`, checked and scaled to unit deviation.

    They also have zero mean if `centred`. Only a `timed` model, which reads the time step, takes
    irregular records, and can learn from inputs that never move.
    """
    experiments = experiments_of(data, regular=not timed)
    channels = Channels.of(experiments, centred)
    u, y, n_samples = channels.u, channels.y, sum(map(len, experiments))
    if n_samples < 3:
        raise WorkbenchError(f"Too few samples to fit a model: {n_samples}.")
    for name in np.array(y.names)[y.low == y.high]:
        raise WorkbenchError(f'The output "{name}" is constant, so there is nothing to model.')
    for name in () if u.names or timed else channels.spacing:
        raise WorkbenchError(
            f'"{name}" is measured only now and then, and no input shows what it does in between. '
            "Add an input, or keep only the rows that have a value."
        )
    notes = [
        f'The input "{name}" is constant, so the data cannot determine its effect.'
        for name in (() if timed else np.array(u.names)[u.low == u.high])
    ]
    if notes and len(notes) == len(u.names):
        raise WorkbenchError(
            f"{notes[0]} Log an experiment in which an input varies.",
            Remedy("at_rest", purpose="if the plant rested at other inputs before"),
        )
    return TrainingData(experiments, channels, notes, timed, knowledge_of(data))


def from_rest(experiment: Dataset, inputs: ArrayLike) -> Dataset:
    """Returns the `experiment` after a few rows of rest at its first outputs and at these `inputs`,
    shape (inputs,)."""
    if np.size(inputs) not in (1, len(experiment.inputs)):
        raise WorkbenchError(
            f"at_rest needs one number, or one for each of {', '.join(experiment.inputs)}."
        )
    first = np.where(sparse_columns(experiment.y), np.nan, experiment.y[0])
    u = np.insert(experiment.u, [0] * REST_ROWS, inputs, axis=0)
    y = np.insert(experiment.y, [0] * REST_ROWS, first, axis=0)
    time = (
        experiment.time[0] + np.arange(-REST_ROWS, len(experiment)) * experiment.require_regular()
    )
    return experiment.replace(u=u, y=y, time=time if experiment.timed else None)


def without_wild(data: Data) -> tuple[Sequence[Dataset], tuple[int, ...]]:
    """The data with gaps in place of wild outputs, and their rows, counting through experiments."""
    experiments = experiments_of(data, regular=False)
    if any(experiment.sample_time is None for experiment in experiments):
        return experiments, ()
    first = experiments[0]
    raw = Channels(Scale.none(first.inputs), Scale.none(first.outputs), None, {})
    record = raw.record(experiments)
    wild, dense = np.zeros(record.y.shape, dtype=bool), ~sparse_columns(record.y)
    if dense.any():  # No neighbours show whether a sparse value is wild.
        wild[:, dense] = find_wild(Record(record.u, np.ascontiguousarray(record.y[:, dense])))
    if not wild.any():
        return experiments, ()
    ends = np.cumsum([len(experiment) + 1 for experiment in experiments])
    masks = [
        mask[: len(each)] for mask, each in zip(np.split(wild, ends), experiments, strict=False)
    ]
    tamed = [
        e.replace(y=np.where(mask, np.nan, e.y)) for e, mask in zip(experiments, masks, strict=True)
    ]
    return tamed, tuple(np.flatnonzero(np.concatenate(masks).any(axis=1)).tolist())


def lags_for(
    channels: Channels, na: PerChannel, nb: PerChannel, nk: PerChannel, ne: PerChannel = ()
) -> Lags:
    """Returns the settings `na`, `nb`, `nk` and `ne`, spelt out for each of the `channels`."""
    spelt = {}
    for name, value in ({"na": na, "nb": nb, "nk": nk} | ({"ne": ne} if ne else {})).items():
        names = channels.u.names if name in ("nb", "nk") else channels.y.names
        spelt[name] = (value,) * len(names) if isinstance(value, int) else tuple(value)
        if len(spelt[name]) != len(names):
            raise WorkbenchError(f"{name} needs one number, or one for each of {', '.join(names)}.")
    if not (spelt["nb"] or any(spelt["na"])):
        raise WorkbenchError("na is 0 and the data have no input, so the model would read nothing.")
    if spelt["nb"] and not any(spelt["nb"]):
        raise WorkbenchError("nb is 0 for every input, so the model would have no input.")
    return Lags(**spelt)


def check_size(n_parameters: int, n_values: int, allowance: Allowance | None = None) -> None:
    """Refuse `n_parameters` that are past the limit, or that `n_values` cannot determine.

    A search, which gives an `allowance`, has stricter limits.
    """
    if allowance:
        allowance.check_size(n_parameters, n_values)
    if n_parameters > MAX_PARAMETERS:
        raise too_many_parameters(n_parameters)
    if n_values <= n_parameters:
        raise WorkbenchError(
            f"Too few samples: {n_values} usable values for {n_parameters} parameters. "
            "Log more, or use fewer lags, terms, local models or units."
        )


def _check_excitation(channels: Channels, record: Record, lags: Lags) -> list[str]:
    """Note each input that holds too few frequencies to tell one order from another."""
    notes, order = [], 3  # One sine spans only two lags.
    for j, name in enumerate(channels.u.names):
        variables = [Lagged("u", j, lag) for lag in range(order)]
        rows = record.complete(variables)
        if lags.nb[j] and channels.u.low[j] < channels.u.high[j] and len(rows) > order:
            table = record.columns(variables, rows[:: len(rows) // 20_000 + 1])
            strengths = np.linalg.svd(table - table.mean(axis=0), compute_uv=False)
            if strengths[-1] < 1e-7 * strengths[0]:
                notes.append(
                    f'The input "{name}" holds too few frequencies, so the data cannot determine '
                    "the model. Excite the plant with a richer signal, such as a PRBS."
                )
    return notes


def _check_gaps(channels: Channels, record: Record, lags: Lags) -> None:
    """Refuse a channel whose gaps leave hardly a row with all its lags, as a slow sensor's do."""
    for name, order in zip(channels.y.names, lags.na, strict=True):
        if order and name in channels.spacing:
            raise WorkbenchError(
                f'"{name}" is measured only now and then, so its past values cannot be read from '
                "the record. Fit a model that runs free, such as a process model."
            )
    for name, missing, order in zip(channels.u.names, np.isnan(record.u).T, lags.nb, strict=True):
        if order and missing.mean() > 0.3 and (missing[1:] | missing[:-1]).all():
            raise WorkbenchError(
                f'"{name}" never has values in two rows running, so no lag of it is known.',
                Remedy("resample", purpose="if its sensor is slower, at that sensor's step"),
            )
