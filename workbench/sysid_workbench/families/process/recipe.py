"""The process-model recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sysid_workbench.arrays import Array
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.estimation.knowledge import Knowledge
from sysid_workbench.estimation.paths import Paths
from sysid_workbench.families.process.building import system_from
from sysid_workbench.families.process.paths import Path
from sysid_workbench.families.process.sampling import paths_of, transfers_of
from sysid_workbench.model.channels import Channels
from sysid_workbench.model.headline import with_intervals
from sysid_workbench.model.model import Model
from sysid_workbench.model.posterior import Posterior
from sysid_workbench.model.preparation import Data, TrainingData, informed, knowledge_of, prepare
from sysid_workbench.registry.settings import setting
from sysid_workbench.registry.views import Transfer, View
from sysid_workbench.selection.description import Description, describe
from sysid_workbench.selection.family import Family
from sysid_workbench.selection.linear import difference_model, is_unstable, model_of, posterior_of

_EITHER = (None, True, False)


@dataclass(frozen=True, kw_only=True)
class ProcessModel(Family):
    """A gain, up to three time constants and a dead time from each input to each output:
    ``K·(1 + tau_zero·s)·exp(-theta·s) / (s·(1 + tau1·s)·(1 + tau2·s)·…)``.

    Whatever is left at None, the data choose: each path gets the simplest form that they support.
    Once `poles` is given, there is a zero or an integrator only if it is asked for, or
    the plant is known to integrate.
    """

    name: ClassVar[str] = "process"
    title: ClassVar[str] = "Process model"
    states_dynamics: ClassVar[bool] = True
    poles: int | None = setting(
        None,
        choices=(None, 0, 1, 2, 3),
        label="Time constants",
        help="How many, beside any integrator.",
    )
    oscillating: bool | None = setting(
        None, choices=_EITHER, help="Whether two of them are a complex pair, with the damping zeta."
    )
    zero: bool | None = setting(
        None, choices=_EITHER, help="Whether there is a zero, as in an inverse response."
    )
    integrator: bool | None = setting(
        None,
        choices=_EITHER,
        help="Whether the output ramps under a constant input; K is its rate.",
    )
    dead_time: bool = setting(True, help="Fit a dead time, which need not be whole samples.")
    at_rest: Any = setting(
        None,
        advanced=True,
        label="Inputs at rest",
        help="The inputs at which the plant rested before the first row.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.poles is not None:
            if isinstance(self.poles, bool) or not (
                isinstance(self.poles, Integral) and 0 <= self.poles <= 3
            ):
                raise WorkbenchError(f"poles must be 0, 1, 2, 3 or None, not {self.poles!r}.")
            vars(self)["poles"] = int(self.poles)
        for name in ("oscillating", "zero", "integrator"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise WorkbenchError(f"{name} must be True, False or None, not {value!r}.")
        if self.poles == 0 and not self.integrator:
            raise WorkbenchError("With poles=0 the model needs integrator=True.")
        if self.oscillating and self.poles in (0, 1):
            raise WorkbenchError("An oscillation takes two poles. Give poles=2 or poles=3.")
        vars(self)["at_rest"] = Knowledge(at_rest=self.at_rest).at_rest

    @property
    def chooses_form(self) -> bool:
        """Whether the data choose the model's form, if the recipe is `bare`."""
        return True

    @property
    def takes_sparse(self) -> bool:
        """Whether `estimate` itself copes with outputs that are measured only now and then."""
        return True

    def estimate(self, data: Data) -> Model:
        """Returns the model of the `data`."""
        known = knowledge_of(data)
        if self.at_rest is not None and known.at_rest is None:
            data = informed(data, replace(known, at_rest=self.at_rest))
        prepared = prepare(data)
        asked = None if self.poles is None and prepared.channels.u.names else False
        told = {"integrating": True, "stable": False}.get(known.plant)
        if None not in (told, self.integrator) and told != self.integrator:
            raise WorkbenchError(
                f'integrator={self.integrator} contradicts plant="{known.plant}". Leave one out.'
            )
        form = {
            "poles": self.poles,
            "oscillating": self.oscillating,
            "zero": asked if self.zero is None else self.zero,
            "integrator": next((x for x in (self.integrator, told) if x is not None), asked),
            "may_be_unstable": asked,
            "delays": None if self.dead_time else (0.0, 0.0),
        }
        return self.transfer_functions(prepared, describe(prepared, self.noise, form))

    def transfer_functions(self, data: TrainingData, described: Sequence[Description]) -> Model:
        """Returns the model of the `data` that are so `described`.

        An unstable plant cannot run on its own, and so becomes a difference equation.
        """
        if is_unstable(described):
            model = difference_model(data, described, self.noise)
            return replace(model, recipe=self, chosen=model.recipe)
        posterior = posterior_of(described)
        plant = self.from_paths(posterior.best, posterior, data.channels)
        return model_of(plant.system, self, data, described, self.noise)

    def from_paths(self, paths: Paths, posterior: Posterior, channels: Channels) -> Model:
        """Returns the model with these `channels` and `paths`, one draw of a `posterior`."""
        return Model(system_from(paths, posterior, channels, self.dead_time), channels, self)

    def summary(self) -> dict[str, Any]:
        """Returns the cells of this recipe in the table of a search."""
        return {"model": "process model"}

    def describe(self, model: Model) -> str:
        """Returns the `model` in a few words."""
        paths = [path for _, path, _ in _numbered(model)]
        if paths[1:]:
            return f"process model, {len(paths)} paths"
        form = paths[0].form
        parts = {
            "integrator": form.integrator,
            f"{form.poles} pole{'s' if form.poles > 1 else ''}": form.poles,
            "oscillating": form.oscillating,
            "zero": form.zero,
            "dead time": paths[0].delay is not None,
        }
        return ", ".join(["process model", *(word for word, has in parts.items() if has)])

    def values(self, model: Model) -> dict[str, float]:
        """Returns K, tau1, theta and so on of the `model`, with several paths each after its
        name."""
        several = len(found := list(_numbered(model))) > 1
        return {
            f"{pair}: {name}" if several else name: value
            for pair, _, numbers in found
            for name, value in numbers.items()
        }

    def drawn_values(self, model: Model) -> dict[str, Array]:
        """Returns the posterior's draws, shape (draws,), of each gain of the `model`, by name.

        They come from all forms; those of an integrator's rate, from all that ramp.
        """
        assert model.posterior
        u, y, found = model.channels.u, model.channels.y, dict[str, Array]()
        names = (name for name in self.values(model) if name.rpartition(": ")[2] == "K")
        for i, paths in enumerate(paths_of(model.system)):
            for path, name in zip(paths, names, strict=False):
                j, ramps = path.input or 0, path.form.integrator
                draws, step = model.posterior.draws[:, i, j], model.sample_time or 1.0
                if u.names[j] not in model.findings.unexcited:
                    unit = y.std[i] / u.std[j] / (step if ramps else 1.0)
                    gains = draws.gain[draws.integrates > 0] if ramps else draws.steady_gain
                    found[name] = gains * unit
        return {name: gains for name, gains in found.items() if gains.size}

    def ranges(self, names: list[str]) -> list[tuple[float, float]]:
        """Returns the least and the most that the values of these `names` can be."""
        signed = (name.rpartition(": ")[2] in ("K", "tau_zero") for name in names)
        return [(-np.inf if each else 0.0, np.inf) for each in signed]

    def sentences(self, model: Model) -> list[str]:
        """Returns each transfer function of the `model`, and its numbers with their intervals."""
        table, lines = model.parameters(), []
        for pair, path, numbers in _numbered(model):
            own = table.reindex([n if n in table.index else f"{pair}: {n}" for n in numbers])
            lead = "its decay is that of " if path.input is None else ""
            lines.append(f"{pair}: {lead}G(s) = {path.text(numbers)}")
            lines += ["  " + line for line in with_intervals(own.set_axis(list(numbers)).dropna())]
        unit = model.channels.units.get("time") if model.sample_time else "samples"
        return lines + ([f"Times are in {unit}."] if unit else [])

    def transfers(self, model: Model) -> list[Transfer]:
        """Returns the difference equation of each path of the `model`."""
        return transfers_of(model.system, model.channels)

    def views(self, model: Model) -> list[View]:
        """Returns what the panels show of the `model` beyond that of any other."""
        return [View("Equations", "", lambda: "\n".join(self.sentences(model)))]


def _numbered(model: Model) -> Iterator[tuple[str, Path, dict[str, float]]]:
    """Each path, after its name and before its numbers in the user's units."""
    u, y = model.channels.u, model.channels.y
    for name, std, own in zip(y.names, y.std.tolist(), paths_of(model.system), strict=True):
        for path in own:
            j = path.input
            pair, per = (
                (name, 1.0) if j is None else (f"{u.names[j]} -> {name}", std / float(u.std[j]))
            )
            yield pair, path, path.in_units(per, model.sample_time or 1.0)
