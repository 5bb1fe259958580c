"""From a user's experiments to a checked, scaled record: the same for every family."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sysid_workbench.data import Dataset
from sysid_workbench.engine.record import Record
from sysid_workbench.engine.system import MAX_PARAMETERS, Lagged, too_many_parameters
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.registry.problems import Lags
from sysid_workbench.remedies import Remedy

Data = Dataset | Sequence[Dataset]
PerChannel = int | Sequence[int]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The `experiments` of a fit, the scaling of their `channels`, and `notes` for the user.

    For another scaling, replace the channels. If `timed`, the time step follows the inputs.
    """

    experiments: Sequence[Dataset]
    channels: Channels
    notes: list[str] = field(default_factory=list)
    timed: bool = False

    @cached_property
    def record(self) -> Record:
        """The experiments, scaled and joined."""
        return self.channels.record(self.experiments, self.timed)

    def lags(self, na: PerChannel, nb: PerChannel, nk: PerChannel, ne: PerChannel = ()) -> Lags:
        """Returns `na`, `nb`, `nk` and `ne` for each channel, if the data can support them."""
        lags = lags_for(self.channels, na, nb, nk, ne)
        _check_gaps(self.channels, self.record, lags)
        poor = _check_excitation(self.channels, self.record, lags)
        self.notes.extend(note for note in poor if note not in self.notes)
        return lags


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
    notes = [
        f'The input "{name}" is constant, so the data cannot determine its effect.'
        for name in (() if timed else np.array(u.names)[u.low == u.high])
    ]
    if len(notes) == len(u.names):
        raise WorkbenchError(f"{notes[0]} Log an experiment in which an input varies.")
    return TrainingData(experiments, channels, notes, timed)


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
    if not any(spelt["nb"]):
        raise WorkbenchError("nb is 0 for every input, so the model would have no input.")
    return Lags(**spelt)


def check_size(n_parameters: int, n_values: int) -> None:
    """Refuse `n_parameters` that are past the limit, or that `n_values` cannot determine."""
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
    """Refuse a channel whose gaps leave no row with all its lags, as a slower sensor's do."""
    sides = [(channels.y, record.y, lags.na), (channels.u, record.u, lags.nb)]
    for scale, table, orders in sides:
        for name, column, order in zip(scale.names, table.T, orders, strict=True):
            missing = np.isnan(column)
            if order and missing.mean() > 0.3 and (missing[1:] | missing[:-1]).all():
                raise WorkbenchError(
                    f'"{name}" never has values in two rows running, so no lag of it is known. '
                    "Only a grey box takes such samples as they are.",
                    Remedy("resample", purpose="if its sensor is slower, at that sensor's step"),
                )
