"""A multimodel as a table: where each regime lies, and what its local model does there."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from sysid_workbench import progress
from sysid_workbench.analysis.tables import as_text
from sysid_workbench.arrays import Array
from sysid_workbench.data.summary import as_html
from sysid_workbench.errors import Cancelled, WorkbenchError
from sysid_workbench.model import intervals
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.extents import Extents, extents
from sysid_workbench.model.matching import experiments_of
from sysid_workbench.model.training import fitted_to_simulation

if TYPE_CHECKING:
    import pandas as pd

    from sysid_workbench.model.model import Model
    from sysid_workbench.model.preparation import Data

NUMBERS = {"K": "gain", "tau": "time constant", "theta": "dead time", "zeta": "damping"}
APART = 0.25
"""The share by which a local gain may differ from the whole model's without a note."""


@dataclass(frozen=True, eq=False, repr=False)
class RegimeTable:
    """A multimodel's regimes, numbered from 1, in the user's units. It prints with a column for
    each.

    Attributes
    ----------
    shares : shape (regimes,); of the samples, those in which each local model counts most
    ranges : a row for each regime and variable, with the `low`, `mean` and `high` of those samples
    dynamics : a row for each regime, output and input, with the columns of `process_summary` for
        that local model alone at its mean inputs, and the whole model's gain there as "blend K"
    channels : the model's names and units
    level : the probability of the intervals
    simulated : whether the data were
    """

    shares: Array
    ranges: "pd.DataFrame"
    dynamics: "pd.DataFrame"
    channels: Channels
    level: float
    simulated: bool

    def __repr__(self) -> str:
        return as_text(self._title, self._rows(), self.notes)

    def _repr_html_(self) -> str:
        return as_html(self._title, self._rows(), self.notes)

    @property
    def notes(self) -> list[str]:
        """What speaks against reading a local model as the plant."""
        table, numbers = self.dynamics, np.arange(len(self.shares)) + 1
        silent = table["K"].isna().groupby("regime").all().reindex(numbers, fill_value=False)
        # Scaled, and against each output's strongest path: a weak one differs by any share.
        unit = (self.channels.y.std[:, None] / self.channels.u.std).ravel()
        own, blend = (table[key] / np.tile(unit, len(numbers)) for key in ("K", "blend K"))
        strongest = blend.abs().groupby(["regime", "output"]).transform("max")
        apart = (own - blend).abs() > APART * strongest
        doubts = (
            (
                self.shares == 0,
                "the local model never counts most in these data. If they are those of training, "
                "use fewer.",
            ),
            (silent & (self.shares > 0), "the local model alone does not settle after a step."),
            (
                apart.groupby("regime").any().reindex(numbers, fill_value=False),
                "the local gain is far from the whole model's. Wide validities mix the local "
                'models, and unless fitting="local", these also make up for one another.',
            ),
        )
        return [
            f"In regime{'s' * int(sum(where) > 1)} {', '.join(map(str, numbers[where]))}, {text}"
            for where, text in doubts
            if any(where)
        ]

    def label(self, key: str) -> str:
        """Returns the name and the unit of the column `key` of `dynamics`."""
        unit = self.channels.units.get("time") if self.channels.sample_time else "samples"
        return NUMBERS[key] + (f" ({unit})" if unit and key in ("tau", "theta") else "")

    @property
    def _title(self) -> str:
        return (
            f"Regimes{' (simulated data)' * self.simulated}, with {100 * self.level:g} % intervals"
        )

    def _rows(self) -> list[list[str]]:
        rows = [
            ["", *(f"regime {i + 1}" for i in range(len(self.shares)))],
            ["share of the data", *(f"{100 * share:.0f} %" for share in self.shares)],
        ]
        for variable, own in self.ranges.groupby("variable", sort=False):
            ends = zip(own["low"], own["high"], strict=True)
            rows.append([str(variable), *(_span(low, high) for low, high in ends)])
        for (output, name), own in self.dynamics.groupby(["output", "input"], sort=False):
            rows += _cells(self, own, f"{name} -> {output}")
        return rows


def _cells(table: RegimeTable, own: "pd.DataFrame", path: str) -> Iterator[list[str]]:
    """The rows of one path. Where it integrates, K is the rate."""
    for key in NUMBERS:
        if key == "K" or own[key].notna().any():
            cells = [
                _ranged(*(row[key + end] for end in ("", " low", " high")))
                + " a unit of time" * (key == "K" and row["integrating"])
                for _, row in own.iterrows()
            ]
            yield [f"gain {path}" if key == "K" else table.label(key), *cells]
    if len(own) > 1 and own["blend K"].notna().any():
        yield ["whole model's gain", *("" if k != k else f"{k:.3g}" for k in own["blend K"])]


def _span(low: float, high: float) -> str:
    """With as many digits as tell the ends apart."""
    if np.isnan(low):
        return ""
    digits = 3 + int(np.log10(max(abs(low), abs(high)) / (high - low) + 1)) if low < high else 4
    return " to ".join(
        np.format_float_positional(end, digits, fractional=False, trim="-") for end in (low, high)
    )


def _ranged(value: float, low: float, high: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:.3g} ({f'{low:.3g} to {high:.3g}' if np.isfinite(high) else 'undetermined'})"


def regime_table(model: "Model", data: "Data | None", level: float) -> RegimeTable:
    import pandas as pd

    intervals.deviations(level)
    found, channels = _extents(model, data), model.channels
    scales = [(getattr(channels, v.source), v.channel) for v in found.variables]
    offset, std = np.array([(scale.offset[j], scale.std[j]) for scale, j in scales]).T
    ends = offset + std * np.array([found.low, found.mean, found.high])
    shown, numbers = found.n_index or len(scales), range(1, len(found.shares) + 1)
    names = [
        channels.text(v) + (f" ({unit})" if (unit := channels.units.get(scale.names[j])) else "")
        for v, (scale, j) in zip(found.variables[:shown], scales, strict=False)
    ]
    ranges = pd.DataFrame(
        ends[:, :, :shown].reshape(3, -1).T,
        pd.MultiIndex.from_product([numbers, names], names=["regime", "variable"]),
        ["low", "mean", "high"],
    )
    places = {v.channel: at for at, v in enumerate(found.variables) if v.source == "u"}
    rows = []
    for i, means in enumerate(ends[1]):
        with progress.stage(i / len(numbers), (i + 1) / len(numbers)):
            rows += _dynamics(model, i, means[[places[j] for j in sorted(places)]], level)
    columns = [key + end for key in NUMBERS for end in ("", " low", " high")]
    index = [numbers, model.outputs, model.inputs]
    dynamics = pd.DataFrame(
        rows,
        pd.MultiIndex.from_product(index, names=["regime", "output", "input"]),
        ["u", "y", "integrating", *columns, "match %", "blend K"],
    )
    # Finer than this, a dead time is only the tolerance of the fit to a step response.
    grain, delays = (channels.sample_time or 1.0) / 100, ["theta", "theta low", "theta high"]
    dynamics[delays] = (dynamics[delays] / grain).round() * grain
    simulated = fitted_to_simulation(model)
    return RegimeTable(found.shares, ranges, dynamics, channels, level, simulated)


def _extents(model: "Model", data: "Data | None") -> Extents:
    if not model.n_models:
        raise WorkbenchError(f"This model ({model.description}) has no local models.")
    if data is None:
        if model.training and model.training.extents:
            return model.training.extents
        raise WorkbenchError(
            "This model keeps no account of where its regimes lie. Give regime_table the data in "
            "which to find them."
        )
    experiments = [model.align(each) for each in experiments_of(data, regular=True)]
    if not (found := extents(model.system, model.channels.record(experiments))):
        raise WorkbenchError("These local models share no one set of validities.")
    if not found.shares.any():
        raise WorkbenchError(
            "These data have no row with all the past values that the model reads."
        )
    return found


def _dynamics(model: "Model", i: int, u: Array, level: float) -> list[dict[str, Any]]:
    """A row for each output and input, of local model i at the inputs `u`."""
    from sysid_workbench.analysis.local import alone  # It loads SymPy.

    pairs = product(model.outputs, model.inputs)
    rows: dict[tuple[str, str], dict[str, Any]] = {pair: {"integrating": False} for pair in pairs}
    if np.isnan(u).any():
        return list(rows.values())
    # A summary at one point is taken in the middle of the inputs' range.
    scale, local = model.channels.u, model
    half = (scale.across(1.0) - scale.across(0.0)) / 2
    if model.n_models > 1:
        local = replace(model, system=alone(model.system, i), noise=None, start=None, forecast=None)
    around = replace(scale, low=u - half, high=u + half)
    local = replace(local, channels=replace(model.channels, u=around))
    for name in model.inputs:
        try:
            summary = local.process_summary(name, u, 1, level)
        except Cancelled:
            raise
        except WorkbenchError:
            continue  # It does not settle, or does not read this input.
        for found in summary.to_dict("records"):
            rows[found["output"], name].update({str(key): value for key, value in found.items()})
    if model.can_simulate and model.inputs:
        with suppress(WorkbenchError):
            gains = intervals.steady_gains(model.dynamics(), u)
            for row, gain in zip(rows.values(), gains.ravel(), strict=True):
                row["blend K"] = np.nan if row["integrating"] else gain
    return list(rows.values())
